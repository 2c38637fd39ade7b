"""`manypaths inspect`: show how a file is understood."""

from typing import Annotated, Any

from typer import Argument

from manypaths.cli import options, reading
from manypaths.cli.output import print_json
from manypaths.core.text import printable

_SHOWN_COLUMNS = 12


def inspect(
    files: Annotated[list[str], Argument(metavar="FILE...", help="Tables, trade lists or results; - reads stdin.")],
    kind: options.Kind = None,
    column: options.Column = None,
    periods_per_year: options.PeriodsPerYear = None,
    date_order: reading.DateOrder = None,
    decimal: reading.Decimal = None,
    sheet: reading.Sheet = None,
    as_json: options.Json = False,
) -> None:
    """Show how a file is understood."""
    from manypaths.io.inspection import inspect_files
    from manypaths.io.sheet import Spelling

    found = inspect_files(files, kind, column, periods_per_year, Spelling(date_order, decimal, sheet))
    if as_json:
        print_json(found)
    else:
        print("\n".join(map(printable, _lines(found))))


def _lines(found: dict[str, Any]) -> list[str]:
    detail = "" if found["read_as"] == found["kind"] else f" ({found['read_as']})"
    span = f", {found['first']} to {found['last']}" if found["first"] else ""
    per_year = "unknown" if found["periods_per_year"] is None else f"{found['periods_per_year']:g}"
    lines = [
        f"Kind              {found['kind']}{detail}",
        f"Rows              {found['rows']:,}{span}",
        f"Periods per year  {per_year}",
        f"Columns           {len(found['columns']):,}",
        "",
    ]
    shown = found["columns"][:_SHOWN_COLUMNS]
    width = max(map(len, shown))
    for place, name in enumerate(shown):
        if "trades" in found:
            value = f"{found['trades'][place]:,} trades, total profit {found['total_profit'][place]:,.10g}"
        else:
            value = "last " + ("blank" if found["last_row"][place] is None else f"{found['last_row'][place]:.10g}")
        lines.append(f"  {name:<{width}}  {value}")
    if more := len(found["columns"]) - len(shown):
        lines.append(f"  and {more:,} more")
    return [*lines, "", *(f"- {note}" for note in found["notes"])]
