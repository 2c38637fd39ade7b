"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

DEFAULT_REGISTRY = Path(".manypaths/registry.db")

Json = Annotated[bool, Option("--json", help="Print strict JSON, and nothing else, on stdout.")]
Html = Annotated[Path | None, Option("--html", metavar="PATH", help="Write the report to this file.")]
Seed = Annotated[int | None, Option("--seed", min=0, help="Seed of every random draw.  [default: 0]")]
Kind = Annotated[
    str | None,
    Option("--kind", help="What the numbers are: returns, percent, equity or pnl for trials; prices or levels."),
]
MarketKind = Annotated[str | None, Option("--kind", help="prices (default), or levels for a spread.")]
Column = Annotated[list[str] | None, Option("--column", help="Use only this column; repeat it for several.")]
PeriodsPerYear = Annotated[float | None, Option("--periods-per-year", help="Periods in a year.  [default: from dates]")]
Benchmark = Annotated[
    str | None, Option("--benchmark", metavar="FILE|cash", help="The hurdle: a file of prices or returns, or cash.")
]
CashRate = Annotated[float | None, Option("--cash-rate", help="Annual cash rate; 0.03 is 3%.  [default: 0]")]
ExtraTrials = Annotated[int | None, Option("--extra-trials", min=0, help="Trials tried whose returns are gone.")]
Regimes = Annotated[
    str | None,
    Option("--regimes", metavar="FILE|auto", help="Stratify PBO by these labels, or by bull and bear periods."),
]
Policy = Annotated[str | None, Option("--policy", help="default, or strict to make the Deflated Sharpe Ratio bind.")]
Select = Annotated[str | None, Option("--select", help="Put forward the winner (default) or the blend of all trials.")]
Registry = Annotated[Path, Option("--registry", metavar="PATH", help="The registry file.")]
Workers = Annotated[int | None, Option("--workers", min=1, help="Size of the local pool.  [default: all cores]")]
Scheduler = Annotated[str | None, Option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler.")]
