"""Options that settle how a file is read, for every command that takes one."""

from pathlib import Path
from typing import Annotated

from typer import Option

DateOrder = Annotated[
    str | None,
    Option("--date-order", metavar="dmy|mdy|ymd", help="Order of a date like 01/02/03, where it is unclear."),
]
Decimal = Annotated[
    str | None, Option("--decimal", metavar="point|comma", help="The decimal mark, where 1,234 could be either.")
]
Sheet = Annotated[str | None, Option("--sheet", help="The sheet of a workbook, or the member of an archive.")]
Params = Annotated[Path | None, Option("--params", metavar="FILE", help="A table of parameters, one row per trial.")]
Minus = Annotated[Path | None, Option("--minus", metavar="FILE", help="Use the spread over this second file.")]
Capital = Annotated[float | None, Option("--capital", help="Starting capital, to turn P&L or trades into returns.")]
