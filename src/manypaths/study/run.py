"""From a study file to a recorded verdict."""

import dataclasses
import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from manypaths.backtest.grid import configurations, identity
from manypaths.backtest.protocol import Strategy
from manypaths.backtest.search import search
from manypaths.core.errors import InputError
from manypaths.core.execution import Runner
from manypaths.core.market import Market
from manypaths.core.trials import Trials
from manypaths.evaluate.audit import AuditOptions
from manypaths.evaluate.chain import Chain
from manypaths.evaluate.gate import Policy, as_policy
from manypaths.evaluate.scenarios import Scenario
from manypaths.io.read import read_market
from manypaths.registry import Registry, data_hash
from manypaths.registry.pooling import Pool
from manypaths.study.file import Study, read_study
from manypaths.study.inputs import benchmark_from, regimes_from
from manypaths.study.recording import Entry
from manypaths.study.rules import load_strategy


@dataclass(frozen=True)
class Subject:
    """A study's market and strategy, loaded."""

    study: Study
    folder: Path
    market: Market
    strategy: Strategy
    costs: dict[str, Any]
    source_hash: str  # of the code and the costs

    @classmethod
    def of(cls, path: Path, **overrides: Any) -> "Subject":
        """`overrides` replace keys of the file's `[market]` section."""
        study, folder = read_study(path), path.parent
        where = study.market.model_dump() | {key: value for key, value in overrides.items() if value is not None}
        file, minus, columns = where.pop("file"), where.pop("minus"), where.pop("column")
        market = read_market(folder / file, minus=minus and folder / minus, columns=columns, **where)
        costs, key = (
            study.strategy.given("cost_bps", "cost_per_unit"),
            "cost_bps" if market.kind == "prices" else "cost_per_unit",
        )
        if key not in costs:
            raise InputError(
                f"The market holds {market.kind}, so [strategy] needs {key}: the cost of trading, even if 0."
            )
        strategy, code = load_strategy(study.strategy.use, folder)
        source = hashlib.sha256(f"{code} {key} {float(costs[key])!r}".encode()).hexdigest()[:32]
        return cls(study, folder, market, strategy, costs, source)


def run_study(path: Path, registry: Registry, runner: Runner, market: dict[str, Any], **asked: Any) -> dict[str, Any]:
    """Search, audit and the chain. `asked` holds the command's options, which outrank the file's `[gate]` and seed."""
    subject = Subject.of(path, **market)
    study, history = subject.study, data_hash(subject.market.values, subject.market.dates)
    gate = {"seed": study.seed, **study.gate.model_dump()} | {
        key: value for key, value in asked.items() if value is not None
    }
    policy, chain = _policy(gate["policy"], study.gate.model_extra or {}), _chain(study, gate["replays"])
    earlier = registry.configurations(study.name, source_hash=subject.source_hash, data_hash=history)
    trials, own = _search(subject, earlier, runner)
    benchmark, notes = benchmark_from(gate["benchmark"], Path() if asked.get("benchmark") else subject.folder, trials)
    regimes, more = regimes_from(gate["regimes"], Path() if asked.get("regimes") else subject.folder, trials)
    options = AuditOptions(
        benchmark, gate["cash_rate"] or 0.0, gate["extra_trials"] or 0, regimes, select=gate["select"] or "winner"
    )

    def through_the_chain(settled: AuditOptions, pool: Pool) -> Any:
        return dataclasses.replace(chain, options=settled).run(
            trials, runner, pool.trials.edited(*notes, *more), pool.own[own]
        )

    costs = ", ".join(f"{key} = {value:g}" for key, value in subject.costs.items())
    facts = {"study": path.name, "data file": study.market.file, "strategy": study.strategy.use, "costs": costs}
    settings = {key: gate[key] for key in ("benchmark", "regimes", "replays")}
    settings |= study.model_dump(include={"synthetic", "stress", "walk_forward"}, exclude_defaults=True)
    settings["market"] = {key: value for key, value in market.items() if value is not None}
    entry = Entry(registry, study.name, "run", gate["seed"], policy, history, subject.source_hash, facts, settings)
    return entry.judge(trials, options, through_the_chain)


def _search(subject: Subject, earlier: list[dict[str, Any]], runner: Runner) -> tuple[Trials, list[int]]:
    """This grid and every earlier point of the same code and data, so that a narrowed grid faces the whole search.

    Also gives the columns of this grid's own points.
    """
    section = subject.study.strategy
    points, fixed = configurations(section.grid, section.params, section.keeps())
    asked = {identity(fixed | point): fixed | point for point in points}
    everything = {identity(point): point for point in earlier} | asked
    shared = {name: value for name, value in fixed.items() if all(point.get(name) == value for point in earlier)}
    grid = [{name: value for name, value in point.items() if name not in shared} for point in everything.values()]
    trials = search(
        subject.strategy,
        subject.market,
        grid=grid,
        params=shared,
        workers=runner.workers,
        executor=runner.executor,
        **subject.costs,
    )
    own = [column for column, params in enumerate(trials.params or ()) if identity(params) in asked]
    if not own:
        error = next(failed.error for failed in trials.failed if identity(failed.params) in asked)
        raise InputError(f"{subject.strategy.name} fails on every configuration of this grid: {error}.")
    if again := len(everything) - len(asked):
        trials = trials.edited(f"Searched {again:,} earlier configurations again; they count, but cannot win.")
    return trials, own


def _policy(name: str | None, thresholds: dict[str, Any]) -> Policy | None:
    if name is None and not thresholds:
        return None
    return as_policy(dataclasses.asdict(as_policy(name)) | thresholds)


def _chain(study: Study, replays: int | None) -> Chain:
    known = [part.name for part in dataclasses.fields(Scenario)]
    for scenario in study.stress.scenarios:
        if (
            not isinstance(scenario.get("name"), str)
            or scenario.keys() - known
            or not isinstance(scenario.get("model", {}), dict)
        ):
            raise InputError(f"Each of [[stress.scenarios]] needs a name, and may set: {', '.join(known[1:])}.")
    return Chain(
        AuditOptions(),
        paths=study.synthetic.paths,
        also=study.synthetic.also,
        replays=replays,
        scenarios=[Scenario(**scenario) for scenario in study.stress.scenarios],
        stress_paths=study.stress.paths,
        break_evens=study.stress.break_evens,
        windows=study.walk_forward.given("train", "test", "gap"),
        folds=study.walk_forward.given("groups", "test_groups", "horizon", "embargo"),
    )
