"""`manypaths init`, `run`, `paper` and `demo`: a study from its first file to its paper record."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from manypaths.cli import options, reading
from manypaths.cli.output import EXIT_CODES, check_report_path, present, print_json
from manypaths.cli.working import working


def demo(
    html: Annotated[Path, Option("--html", metavar="PATH", help="Where the report goes.")] = Path(
        "manypaths-demo.html"
    ),
    seed: options.Seed = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    as_json: options.Json = False,
) -> None:
    """Take 200 trend rules on the S&P 500 through the whole chain, and write the report."""
    from manypaths.study.demo import run_demo

    check_report_path(html)
    with working(workers, scheduler) as runner:
        document = run_demo(seed or 0, runner)
    present(document, as_json, html)


def init(
    prices: Annotated[Path | None, Argument(help="Your price file.  [default: the one here, or an example]")] = None,
    folder: Annotated[Path, Option("--dir", help="Where the files go.")] = Path(),
    minus: reading.Minus = None,
    kind: options.MarketKind = None,
    column: options.Column = None,
    periods_per_year: options.PeriodsPerYear = None,
    date_order: reading.DateOrder = None,
    decimal: reading.Decimal = None,
    sheet: reading.Sheet = None,
    as_json: options.Json = False,
) -> None:
    """Write a commented study file and a strategy to start from."""
    from manypaths.study.starter import write_starter

    if prices is not None and not prices.suffix and not prices.is_file():
        folder, prices = Path(prices), None
    market = {"kind": kind, "column": column, "periods_per_year": periods_per_year}
    written = write_starter(folder, prices, minus, **market, date_order=date_order, decimal=decimal, sheet=sheet)
    if as_json:
        print_json({"files": list(map(str, written))})
        return
    print(f"Wrote {', '.join(map(str, written))}.")
    print(f"Put your strategy in {written[-1]}, then: manypaths run {written[-2]} --html report.html")


def run(
    study: Annotated[Path, Argument(help="The study file.")],
    benchmark: options.Benchmark = None,
    cash_rate: options.CashRate = None,
    extra_trials: options.ExtraTrials = None,
    regimes: options.Regimes = None,
    policy: options.Policy = None,
    select: options.Select = None,
    kind: options.MarketKind = None,
    column: options.Column = None,
    periods_per_year: options.PeriodsPerYear = None,
    seed: options.Seed = None,
    registry: options.Registry = options.DEFAULT_REGISTRY,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    html: options.Html = None,
    as_json: options.Json = False,
) -> None:
    """Search a grid, audit it and take it through the chain. Always recorded.

    Options outrank the study file.
    """
    from manypaths.registry import Registry
    from manypaths.study.run import run_study

    check_report_path(html, registry, study)
    market = {"kind": kind, "column": column, "periods_per_year": periods_per_year}
    hurdle = {"benchmark": benchmark, "cash_rate": cash_rate, "extra_trials": extra_trials, "regimes": regimes}
    with working(workers, scheduler) as runner:
        document = run_study(
            study, Registry(registry), runner, market, seed=seed, policy=policy, select=select, **hurdle
        )
    present(document, as_json, html)
    raise Exit(EXIT_CODES[document["verdict"]])


def paper(
    name: Annotated[str, Argument(help="A strategy that is cleared for paper trading.")],
    file: Annotated[Path, Argument(help="Its paper returns, equity or fills.")],
    study: Annotated[
        Path | None,
        Option("--study", help="Its study file, with prices up to date: measures execution. Fills need it."),
    ] = None,
    capital: reading.Capital = None,
    kind: options.Kind = None,
    column: Annotated[str | None, Option("--column", help="The column that holds the record.")] = None,
    date_order: reading.DateOrder = None,
    decimal: reading.Decimal = None,
    sheet: reading.Sheet = None,
    registry: options.Registry = options.DEFAULT_REGISTRY,
    html: options.Html = None,
    as_json: options.Json = False,
) -> None:
    """Judge a paper-trading record against what validation promised."""
    from manypaths.registry import Registry
    from manypaths.study.paper import run_paper

    check_report_path(html, registry, file, study)
    spelling = {"date_order": date_order, "decimal": decimal, "sheet": sheet}
    with working():
        document = run_paper(Registry(registry), name, file, study, capital, kind, column, **spelling)
    present(document, as_json, html)
    raise Exit(EXIT_CODES[document["verdict"]])
