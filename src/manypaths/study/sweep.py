"""From a sweep that was read from files to a verdict, recorded if it has a name."""

import dataclasses
from pathlib import Path
from typing import Any

from manypaths.core.trials import Trials
from manypaths.evaluate.audit import AuditOptions
from manypaths.evaluate.gate import as_policy
from manypaths.registry import Registry, data_hash
from manypaths.study.inputs import benchmark_from, regimes_from
from manypaths.study.recording import Entry, provenance


def audit_sweep(
    trials: Trials,
    files: list[Path],
    registry: Registry,
    name: str | None,
    *,
    whole: bool,
    workers: int | None,
    **asked: Any,
) -> dict[str, Any]:
    """`asked` holds the command's options, None where not given. `whole` adds what a report needs."""
    benchmark, notes = benchmark_from(asked["benchmark"], Path(), trials, date_order=asked["date_order"])
    regimes, more = regimes_from(asked["regimes"], Path(), trials, date_order=asked["date_order"])
    given = {key: asked[key] for key in ("cash_rate", "extra_trials", "select", "seed") if asked[key] is not None}
    options = dataclasses.replace(AuditOptions(benchmark, regimes=regimes, policy=as_policy(asked["policy"])), **given)
    facts = {"data file": ", ".join(file.name for file in files[:5])}
    if name is None:
        document = options.judge(trials.edited(*notes, *more), workers=workers).to_dict(arrays=whole)
        if whole:
            document["provenance"] = provenance(
                options.seed, **facts, **{"data hash": data_hash(trials.returns, trials.dates)}
            )
        return document
    policy, settings = asked["policy"] and options.policy, {key: asked[key] for key in ("benchmark", "regimes")}
    entry = Entry(
        registry, name, "audit", asked["seed"], policy, data_hash(trials.returns, trials.dates), None, facts, settings
    )
    return entry.judge(
        trials, options, lambda terms, pool: terms.judge(pool.trials.edited(*notes, *more), pool.own, workers)
    )
