"""`manypaths audit`: the verdict on a sweep that was run elsewhere."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from manypaths.cli import options, reading
from manypaths.cli.output import EXIT_CODES, check_report_path, present
from manypaths.cli.working import working


def audit(
    files: Annotated[
        list[Path], Argument(help="The returns of every trial: tables, a folder of them, or - for stdin.")
    ],
    name: Annotated[str | None, Option("--name", help="Record it, and count every trial under this name.")] = None,
    benchmark: options.Benchmark = None,
    cash_rate: options.CashRate = None,
    extra_trials: options.ExtraTrials = None,
    regimes: options.Regimes = None,
    policy: options.Policy = None,
    select: options.Select = None,
    kind: options.Kind = None,
    column: options.Column = None,
    periods_per_year: options.PeriodsPerYear = None,
    params: reading.Params = None,
    capital: reading.Capital = None,
    date_order: reading.DateOrder = None,
    decimal: reading.Decimal = None,
    sheet: reading.Sheet = None,
    seed: options.Seed = None,
    registry: options.Registry = options.DEFAULT_REGISTRY,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    html: options.Html = None,
    as_json: options.Json = False,
) -> None:
    """Judge a sweep that was run elsewhere: is its winner luck?"""
    from manypaths.io.read import read_trials
    from manypaths.registry import Registry
    from manypaths.study.sweep import audit_sweep

    check_report_path(html, registry, *files)
    table: dict[str, Any] = {"kind": kind, "columns": column, "params": params, "capital": capital, "sheet": sheet}
    asked: dict[str, Any] = {
        "benchmark": benchmark,
        "cash_rate": cash_rate,
        "extra_trials": extra_trials,
        "regimes": regimes,
    }
    asked |= {"policy": policy, "select": select, "seed": seed, "date_order": date_order}
    with working(workers, scheduler):
        trials = read_trials(*files, periods_per_year=periods_per_year, date_order=date_order, decimal=decimal, **table)
        document = audit_sweep(
            trials, files, Registry(registry), name, whole=html is not None, workers=workers, **asked
        )
    present(document, as_json, html)
    raise Exit(EXIT_CODES[document["verdict"]])
