"""The chain: history, synthetic paths, stress and walk-forward. The fifth link, paper trading, comes later."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from manypaths.backtest.engine import Backtest
from manypaths.core.execution import Runner
from manypaths.core.market import Market
from manypaths.core.paths import PathSource
from manypaths.core.result import LINKS, Reportable, Result, Verdict, plain, result
from manypaths.core.trials import Trials
from manypaths.evaluate import generators, stress
from manypaths.evaluate.audit import AuditOptions
from manypaths.evaluate.audited import AuditResult
from manypaths.evaluate.gate import MIN_PERIODS, Policy, Rule, as_policy, chance, combined, status_of
from manypaths.evaluate.replay import ReplayResult, replay_search, searched, usual_replays
from manypaths.evaluate.scenarios import Scenario
from manypaths.evaluate.walkforward import CPCVResult, WalkForwardResult, cpcv, walk_forward

_LIGHT_PATHS = 200, 64  # for each generator, and for each stress
_NEXT = {
    "replay": "Do not trade it: it is not shown to time the market. Compare it with buy-and-hold.",
    "synthetic": "Do not trade it: its profit belongs to the one path that history took.",
    "stress": "Find what protects it in the scenarios that break it, and count each new version as a new trial.",
    "walk-forward": "Do not trade it: parameters chosen on the past did not earn in the periods that followed.",
}
_UNSETTLED = {
    "replay": "Give the search what this link asks for, or put the winner forward, and run it again.",
    "synthetic": "Try a shorter, more uniform history. Or export the trials and use audit --name with a benchmark.",
}


@result
class Link(Result):
    """A link with nothing to show but its status."""

    status: Verdict
    reason: str


@result
class HistoricalLink(Link):
    replay: ReplayResult
    replay_p_value: float  # of what was put forward, allowing for trials that could not be replayed
    replay_rule: Rule


@result
class WalkForwardLink(Link):
    rolling: WalkForwardResult
    anchored: WalkForwardResult
    cpcv: CPCVResult


@result
class Validation(Reportable):
    """The audit and the links. It passes when the first four links do: the strategy is then cleared for paper."""

    verdict: Verdict
    reasons: tuple[str, ...]
    next_step: str
    failed_rules: tuple[str, ...]
    audit: AuditResult
    links: Mapping[str, Any]

    def to_dict(self, *, arrays: bool = False) -> dict[str, Any]:
        """The audit's keys, with the chain's verdict, and `links`."""
        own = {name: getattr(self, name) for name in ("verdict", "reasons", "next_step", "failed_rules", "links")}
        return self.audit.to_dict(arrays=arrays) | plain(own, arrays=arrays) | {"type": "Validation"}

    def __repr__(self) -> str:
        rows = [f"  {name}: {link.status}. {link.reason}" for name, link in self.links.items()]
        return "\n".join([f"{self.verdict.upper()}: {self.audit.winner}", *rows, self.next_step])


def validate(
    trials: Trials,
    *,
    benchmark: Any = None,
    cash_rate: float = 0.0,
    extra_trials: int = 0,
    regimes: Any = None,
    policy: Any = "default",
    select: str = "winner",
    scenarios: Sequence[Scenario] = (),
    paths: int | None = None,
    replays: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    executor: Any = None,
) -> Validation:
    """Take the `Trials` of `mp.search` through the first four links. Nothing is recorded; `manypaths run` does that.

    `scenarios` are your own stresses, and the rest are as for `audit` and `replay`. `paths` is for each generator:
    1,000, or 200 for a blend of plain Python rules.

    >>> import manypaths as mp
    >>> spread = mp.models.OU(mu=0, kappa=0.1, sigma=1).simulate(paths=1, steps=1250)[0]
    >>> market = mp.Market(spread, kind="levels", periods_per_year=252)
    >>> trials = mp.search(mp.strategies.mean_reversion, market, grid={"window": [50, 100], "entry": [1, 2]})
    >>> validate(trials, select="blend").verdict
    'pass'
    """
    options = AuditOptions(benchmark, cash_rate, extra_trials, regimes, as_policy(policy), select, seed)
    return Chain(options, scenarios=scenarios, paths=paths, replays=replays).run(trials, Runner(executor, workers))


@dataclass(frozen=True)
class Chain:
    """The settings of every link."""

    options: AuditOptions
    paths: int | None = None
    also: Sequence[Any] = ()
    replays: int | None = None
    scenarios: Sequence[Scenario] = ()
    stress_paths: int | None = None
    break_evens: bool | None = None
    windows: Mapping[str, Any] = field(default_factory=dict)  # for `walk_forward`
    folds: Mapping[str, Any] = field(default_factory=dict)  # for `cpcv`

    def run(self, trials: Trials, runner: Runner, pooled: Trials | None = None, candidates: Any = None) -> Validation:
        """`pooled` adds earlier trials to `trials`; `candidates` are the columns of it that may win."""
        backtest, market = searched(trials)
        judged = trials if pooled is None else pooled.edited(search=trials.search)
        audit = self.options.judge(judged, candidates, runner.workers)
        backtest = replace(backtest, cash_rate=audit.cash_rate)
        foreign = len(audit.sharpes) > len(backtest.configurations)
        links: dict[str, Any] = dict.fromkeys(LINKS, Link(Verdict.NOT_RUN, "The record is too short to go on."))
        links["paper"] = Link(Verdict.NOT_RUN, "No paper-trading record has been judged yet.")
        if audit.periods < MIN_PERIODS or (foreign and audit.select == "blend"):
            reason = audit.reasons[0]
            if audit.periods >= MIN_PERIODS:
                reason = "The blend includes trials of earlier code, data or costs, which cannot be run on new paths."
                links |= dict.fromkeys(LINKS[1:4], Link(Verdict.NOT_RUN, reason))
            links["historical"] = Link(combined([audit.verdict, Verdict.INCONCLUSIVE]), reason)
            return _concluded(audit, links)

        chosen = backtest if audit.params is None else replace(backtest, configurations=(audit.params,))
        links["historical"] = self._historical(audit, backtest, market, runner)
        policy, seed = self.options.policy, self.options.seed
        # Blocks must span the look-back of what is traded, which may be far shorter than the grid's longest.
        horizon = (backtest.start if audit.params is None else chosen.trade(market.values, 0).warm_up) or backtest.start
        # A blend calls its rule once for each trial on every path, which plain Python cannot afford a thousand times.
        light = len(chosen.configurations) > 1 and not chosen.is_compiled
        paths, stress_paths = _LIGHT_PATHS if light else (generators.PATHS, stress.PATHS)
        paths, stress_paths = (paths if self.paths is None else self.paths), self.stress_paths or stress_paths
        compared = generators.compare(
            chosen, market, str(audit.winner), self.also, paths, seed, policy, runner, horizon or None
        )
        links["synthetic"], links["stress"] = compared, Link(Verdict.INCONCLUSIVE, "No generator fits this market.")
        if compared._base is not None:
            source = PathSource(compared._base, stress_paths, stress.stress_steps(chosen, len(market)), seed)
            break_evens = not light if self.break_evens is None else self.break_evens
            links["stress"] = stress.stress(chosen, source, self.scenarios, policy, runner, break_evens)
        links["walk_forward"] = self._walk_forward(audit, trials.less_cash(audit.cash_rate), backtest.cost)
        return _concluded(audit, links)

    def _historical(self, audit: AuditResult, backtest: Backtest, market: Market, runner: Runner) -> HistoricalLink:
        as_blend, limit = audit.select == "blend", self.options.policy.max_replay_p
        # Each further lot of trials of this size is another chance at the same luck, and needs more replays.
        lots, usual = max(1.0, audit.trials / len(backtest.configurations)), usual_replays(backtest)
        replays = min(max(usual, math.ceil(4 * lots / limit)), 50 * usual) if self.replays is None else self.replays
        # A winner with the very returns of an earlier trial is replayed beside it.
        winner = (audit.members or ())[audit.column] if audit.params is None else audit.params
        if winner not in backtest.configurations:
            backtest = replace(backtest, configurations=(*backtest.configurations, winner))
        replayed = replay_search(backtest, market, winner, replays, self.options.seed, runner)
        p = 1 - (1 - (replayed.blend_p_value if as_blend else replayed.p_value)) ** lots
        seen, drawn = (
            (replayed.blend_sharpe, replayed.blend_sharpes) if as_blend else (replayed.sharpe, replayed.best_sharpes)
        )
        status = status_of(p <= limit)
        finding = "Exposure to the market does not" if p <= limit else "Exposure and selection could"
        reason = (
            f"{finding} explain it: on shuffled markets with the same drift, the search times the market as well as "
            f"the {audit.select} {chance(p)} of the time."
        )
        if p > limit and seen > drawn.max():
            status = Verdict.INCONCLUSIVE
            reason = (
                f"No shuffled market matches the {audit.select}, but {replayed.replays:,} replays are too few to show "
                f"that for {audit.trials:,} trials. Raise the number of replays."
            )
        overall = Verdict.INCONCLUSIVE if audit.verdict == Verdict.INCONCLUSIVE else combined([audit.verdict, status])
        summary = reason if audit.verdict == Verdict.PASS else f"{audit.reasons[0]} {reason}"
        return HistoricalLink(overall, summary, replayed, p, Rule("replay", status, True, p, limit, reason))

    def _walk_forward(self, audit: AuditResult, own: Trials, unit_cost: float) -> WalkForwardLink:
        """This search must pass alone, and among earlier trials too, whose switches cost a full reversal each."""
        if audit.select == "blend":
            return self._walked(
                audit._trials.edited(returns=audit.returns[:, None], labels=("blend",), params=None), None
            )
        alone = self._walked(own, None)
        if alone.status == Verdict.PASS and len(audit.sharpes) > len(own.labels):
            together = self._walked(audit._trials, 2 * unit_cost)
            return (
                alone
                if together.status == Verdict.PASS
                else replace(together, reason=f"With earlier trials: {together.reason}")
            )
        return alone

    def _walked(self, trials: Trials, switch_cost: float | None) -> WalkForwardLink:
        trials = trials.edited(notes=())
        rolling, anchored = (
            walk_forward(trials, anchored=kind, switch_cost=switch_cost, **self.windows) for kind in (False, True)
        )
        folds = cpcv(trials, **self.folds)
        return WalkForwardLink(*_judge_walk(rolling, anchored, folds, self.options.policy), rolling, anchored, folds)


def _judge_walk(
    rolling: WalkForwardResult, anchored: WalkForwardResult, folds: CPCVResult, policy: Policy
) -> tuple[Verdict, str]:
    later, earlier = (
        np.mean([getattr(one, name) for one in (rolling, anchored)]) for name in ("sharpe", "in_sample_sharpe")
    )
    passed = later > 0 and later >= policy.min_efficiency * earlier and folds.median_sharpe > 0
    needed = f" ({policy.min_efficiency:.0%} is needed)" * (policy.min_efficiency > 0)
    kept = f", {later / earlier:.0%} of its in-sample Sharpe{needed}" if earlier > 0 else ""
    return status_of(passed), (
        f"Out of sample it earns {rolling.sharpe:.2f} on rolling windows and {anchored.sharpe:.2f} on anchored ones"
        f"{kept}. The median cross-validated path earns {folds.median_sharpe:.2f}."
    )


def _concluded(audit: AuditResult, links: dict[str, Any]) -> Validation:
    """The verdict, with the reasons of whatever decided it first."""
    historical = links["historical"]
    verdict = combined(links[name].status for name in LINKS[:4])
    verdict = Verdict.INCONCLUSIVE if audit.verdict == Verdict.INCONCLUSIVE else verdict
    replayed = historical.replay_rule if isinstance(historical, HistoricalLink) else historical
    checks = {"replay": replayed} | {name.replace("_", "-"): links[name] for name in LINKS[1:4]}
    if verdict == Verdict.PASS:
        step = "Trade it on paper, unchanged, and judge the record with manypaths paper."
        broken = {name for name, outcome in links["stress"].scenarios.items() if not outcome.positive}
        if stress.DELAY in broken:
            step = f"One bar of delay wipes out its edge: first make sure that you can trade at the very close. {step}"
        weak = [links["stress"].reason] * bool(broken)
        return Validation(
            verdict, (audit.reasons[0], *weak, *audit.reasons[1:], replayed.reason), step, (), audit, links
        )
    stopping = tuple(name for name, check in checks.items() if check.status == verdict)
    if audit.verdict == verdict:
        later = stopping if verdict == Verdict.FAIL else ()
        step = audit.next_step
        if "replay" in later and isinstance(historical, HistoricalLink) and audit.blend.verdict == Verdict.PASS:
            step = step if historical.replay.blend_p_value <= audit.policy.max_replay_p else _NEXT["replay"]
        return Validation(verdict, audit.reasons, step, (*audit.failed_rules, *later), audit, links)
    step = (
        _NEXT[stopping[0]]
        if verdict == Verdict.FAIL
        else _UNSETTLED["replay" if stopping[0] == "replay" else "synthetic"]
    )
    reasons = (*(checks[name].reason for name in stopping), *audit.reasons)
    return Validation(verdict, reasons, step, stopping, audit, links)
