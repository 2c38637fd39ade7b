"""`manypaths audit`: the verdict on a sweep that was run elsewhere."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from manypaths.cli import options, reading
from manypaths.cli.output import EXIT_CODES
from manypaths.cli.working import check_report_path, present, working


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
    from manypaths.evaluate.audit import AuditOptions
    from manypaths.evaluate.gate import as_policy
    from manypaths.io.read import read_trials
    from manypaths.study.inputs import benchmark_from, regimes_from

    check_report_path(html, registry, *files)
    with working(workers, scheduler):
        gate = as_policy(policy)
        spelling: dict[str, Any] = {"date_order": date_order, "decimal": decimal}
        trials = read_trials(
            *files,
            kind=kind,
            columns=column,
            periods_per_year=periods_per_year,
            params=params,
            capital=capital,
            sheet=sheet,
            **spelling,
        )
        hurdle, notes = benchmark_from(benchmark, Path(), trials, date_order=date_order)
        labels, more = regimes_from(regimes, Path(), trials, date_order=date_order)
        notes += more
        asked = AuditOptions(hurdle, cash_rate or 0.0, extra_trials or 0, labels, gate, select or "winner", seed or 0)
        if name is None and html is None:
            document = asked.judge(trials.edited(*notes), workers=workers).to_dict()
        else:
            from manypaths.registry import Registry, data_hash
            from manypaths.study.recording import Entry, provenance

            facts, history = (
                {"data file": ", ".join(file.name for file in files[:5])},
                data_hash(trials.returns, trials.dates),
            )
            if name is None:
                document = asked.judge(trials.edited(*notes), workers=workers).to_dict(arrays=True)
                document["provenance"] = provenance(asked.seed, **facts, **{"data hash": history})
            else:
                entry = Entry(
                    Registry(registry),
                    name,
                    "audit",
                    seed,
                    gate if policy else None,
                    history,
                    None,
                    facts,
                    {"benchmark": benchmark, "regimes": regimes},
                )
                document = entry.judge(
                    trials, asked, lambda terms, pool: terms.judge(pool.trials.edited(*notes), pool.own, workers)
                )
    present(document, as_json, html)
    raise Exit(EXIT_CODES[document["verdict"]])
