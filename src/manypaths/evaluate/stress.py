"""What breaks a strategy: the same parameters and random numbers in a harsher market."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.optimize import brentq

from manypaths.backtest.engine import Backtest
from manypaths.backtest.grid import configurations
from manypaths.backtest.paths import Scores, score_paths
from manypaths.backtest.search import sweep
from manypaths.core.errors import InputError, whole_number
from manypaths.core.execution import Runner
from manypaths.core.paths import PathModel, PathSource, steps_for
from manypaths.core.result import Result, Verdict, result
from manypaths.evaluate.gate import Policy, as_policy, status_of
from manypaths.evaluate.scenarios import Habits, Scenario
from manypaths.evaluate.synthetic import backtest_for

PATHS = 256
YEARS = 5  # a broken rule's drawdown keeps growing with time, so its limit needs a fixed horizon
DELAY = "a bar of delay"
_HURT = 0.02  # of the unstressed Sharpe
_LADDER_PATHS, _PRECISION = 128, 0.1
# For each dial: its unit, and sizes from harmless to extreme.
_LADDERS: dict[str, tuple[str, tuple[float, ...]]] = {
    "volatility": ("times the volatility", (1, 2, 4, 8)),
    "drift_lost": ("of the drift lost", (0, 0.5, 1)),
    "memory_lost": ("of the memory lost", (0, 0.5, 0.75, 1)),
    "reversion_lost": ("of the reversion speed lost", (0, 0.5, 0.8, 0.95, 1)),
    "mean_shift": ("deviations of shift in the mean", (0, 1, 2, 4, 8)),
    "mean_drift": ("deviations of drift in the mean", (0, 2, 4, 16, 64)),
    "correlation_added": ("of the variance made common", (0, 0.5, 0.95)),
    "correlation_lost": ("of the correlation lost", (0, 0.5, 1)),
    "wander": ("of the variance made fresh noise", (0, 0.25, 0.5, 1)),
    "costs": ("times the costs", (1, 3, 10, 100, 1000)),
    "delay": ("periods of delay", (0, 1, 4, 16, 64)),
}


@dataclass(frozen=True)
class Outcome:
    """One scenario: the mean annual Sharpe over its paths, and the median of their deepest drawdowns."""

    name: str
    sharpe: float
    sharpe_error: float  # Monte Carlo
    max_drawdown: float
    drawdown_multiple: float  # of the unstressed one
    hurts: bool
    positive: bool  # by more than twice the Monte Carlo error
    sharpes: np.ndarray


@dataclass(frozen=True)
class BreakEven:
    """The sizes of one stress at which the mean Sharpe halves and reaches zero; None if not by `limit`."""

    dial: str
    unit: str
    halves_at: float | None
    zero_at: float | None
    limit: float
    sizes: tuple[float, ...]
    sharpes: tuple[float, ...]


@result
class StressResult(Result):
    """`scenarios` maps each name to its `Outcome`."""

    status: Verdict
    reason: str
    model: str
    paths: int
    base: Outcome
    scenarios: dict[str, Outcome]
    break_evens: tuple[BreakEven, ...]

    def __repr__(self) -> str:
        rows = [f"  {one.name}: Sharpe {one.sharpe:.2f}" for one in (self.base, *self.scenarios.values())]
        return "\n".join([f"{self.status.upper()}: {self.reason}", *rows])


def stress_test(
    strategy: Any,
    model: PathModel,
    *,
    params: Mapping[str, Any] | None = None,
    scenarios: Sequence[Scenario] = (),
    paths: int = PATHS,
    steps: int | None = None,
    seed: int = 0,
    cost_bps: float | None = None,
    cost_per_unit: float | None = None,
    periods_per_year: float | None = None,
    policy: Any = "default",
    workers: int | None = None,
    executor: Any = None,
) -> StressResult:
    """Trade fixed parameters in the default scenarios for this model and in your own, and find each break-even.

    Paths span five years by default. The other arguments are those of `synthetic_backtest`.

    >>> import manypaths as mp
    >>> spread, params = mp.models.OU(mu=0.02, kappa=0.048, sigma=1.05), {"mean": 0.02, "sd": 3.39}
    >>> slow = mp.Scenario("slow", model={"kappa": 0.01})
    >>> stressed = stress_test(
    ...     mp.strategies.mean_reversion, spread, params=params, scenarios=[slow], steps=1250, periods_per_year=252
    ... )
    >>> round(stressed.scenarios["slow"].sharpe, 1)
    1.0
    """
    source, runner = PathSource(model, paths, steps_for(model, steps), seed), Runner(executor, workers)
    fixed = configurations(None, params)[1]
    backtest = backtest_for(strategy, source, [fixed], cost_bps, cost_per_unit, periods_per_year)
    start = int(sweep(backtest, source.draw(0)[0], runner, keep=False).warm_ups[0])
    backtest = replace(backtest, start=start)
    source = replace(source, steps=stress_steps(backtest, source.steps)) if steps is None else source
    return stress(backtest, source, scenarios, as_policy(policy), runner)


def stress_steps(backtest: Backtest, history: int) -> int:
    """The warm-up and five years, or the length of the history if that is less."""
    return min(history, (backtest.start or 0) + round(YEARS * backtest.periods_per_year) + 1)


def stress(
    backtest: Backtest,
    source: PathSource,
    own: Sequence[Scenario],
    policy: Policy,
    runner: Runner,
    break_evens: bool = True,
) -> StressResult:
    whole_number("paths", source.paths, 10)
    if isinstance(own, Mapping | Scenario) or not all(isinstance(scenario, Scenario) for scenario in own):
        raise InputError('scenarios must be a list of mp.Scenario, such as [mp.Scenario("storm", volatility=3)].')
    bench = _Bench(backtest, source, Habits.of(source), runner)
    defaults = _defaults(backtest, bench.habits)
    if len({scenario.name for scenario in (*defaults, *own)}) < len(defaults) + len(own):
        raise InputError("Two scenarios share a name, or one has a default scenario's. Give each its own.")
    unstressed = bench.run(Scenario("unstressed"))
    base = _outcome("unstressed", unstressed, unstressed)
    outcomes = {
        scenario.name: _outcome(scenario.name, bench.run(scenario), unstressed) for scenario in (*defaults, *own)
    }
    status, reason = _judge(base, outcomes, defaults, policy)
    dials = [dial for dial in _LADDERS if any(getattr(one, dial) != getattr(Scenario(""), dial) for one in defaults)]
    short = replace(bench, source=replace(source, paths=min(source.paths, _LADDER_PATHS)))
    level = float(np.nan_to_num(base.sharpes[:_LADDER_PATHS]).mean())
    points = (
        tuple(short.break_even(dial, level) for dial in dials) if break_evens and base.positive and level > 0 else ()
    )
    return StressResult(status, reason, type(source.model).__name__, source.paths, base, outcomes, points)


def _defaults(backtest: Backtest, habits: Habits) -> list[Scenario]:
    scenarios = [Scenario("volatility doubled", volatility=2), Scenario("tails fattened", fat_tails=True)]
    if habits.reverts:
        scenarios += [
            Scenario("reversion weakened", reversion_lost=0.8),
            Scenario("mean shifted", mean_shift=2),
            Scenario("mean drifting", mean_drift=4),
            Scenario("cointegration lost", reversion_lost=1),
        ]
    else:
        scenarios += [Scenario("drift removed", drift_lost=1), Scenario("memory halved", memory_lost=0.5)]
    if backtest.assets > 1:
        scenarios += [
            Scenario("correlations raised", correlation_added=0.5),
            Scenario("correlations broken", correlation_lost=1),
        ]
        scenarios += [] if habits.reverts else [Scenario("cointegration lost", wander=0.25)]
    scenarios += [Scenario("costs tripled", costs=3)] * (backtest.cost > 0)
    return scenarios + [Scenario(DELAY, delay=1)] * (backtest.strategy.output == "positions")


@dataclass(frozen=True)
class _Bench:
    backtest: Backtest
    source: PathSource
    habits: Habits
    runner: Runner

    def run(self, scenario: Scenario) -> Scores:
        if (scenario.costs != 1 and not self.backtest.cost) or (
            scenario.delay and self.backtest.strategy.output == "returns"
        ):
            raise InputError(
                f"Scenario {scenario.name!r} would change nothing: multiplying costs needs a cost above 0, and a "
                "delay needs a strategy that returns positions."
            )
        backtest = replace(self.backtest, cost=self.backtest.cost * scenario.costs, delay=scenario.delay)
        source = scenario.applied(self.source, self.habits)
        return score_paths(backtest, source, self.runner, blend=True, label=f"Stress: {scenario.name}")

    def break_even(self, dial: str, unstressed: float) -> BreakEven:
        unit, ladder = _LADDERS[dial]
        curve = {ladder[0]: unstressed}

        def measure(size: float) -> float:
            size = round(size) if dial == "delay" else size
            if size not in curve:
                sized: dict[str, Any] = {dial: size}
                curve[size] = float(np.nan_to_num(self.run(Scenario("break-evens", **sized)).blend_sharpe).mean())
            return curve[size]

        for milder, size in pairwise(ladder):
            if measure(size) <= 0:
                brentq(measure, milder, size, rtol=_PRECISION)  # for the points that it adds to the curve
                break
        sizes = tuple(sorted(curve))
        halves, zero = (_crossing(curve, level, whole=dial == "delay") for level in (unstressed / 2, 0))
        return BreakEven(dial, unit, halves, zero, ladder[-1], sizes, tuple(curve[size] for size in sizes))


def _crossing(curve: dict[float, float], level: float, whole: bool) -> float | None:
    sizes = sorted(curve)
    for before, after in pairwise(sizes):
        if curve[after] <= level:
            size = before + (after - before) * (curve[before] - level) / (curve[before] - curve[after])
            return math.ceil(size) if whole else size
    return None


def _outcome(name: str, scores: Scores, base: Scores) -> Outcome:
    """A path on which the strategy raised scores 0."""
    sharpes, unstressed = np.nan_to_num(scores.blend_sharpe), np.nan_to_num(base.blend_sharpe)
    root, drop = math.sqrt(len(sharpes)), unstressed - sharpes
    drawdown, usual = (float(np.median(np.nan_to_num(one.max_drawdown, nan=np.inf))) for one in (scores, base))
    error = float(sharpes.std(ddof=1) / root)
    return Outcome(
        name=name,
        sharpe=float(sharpes.mean()),
        sharpe_error=error,
        max_drawdown=drawdown,
        drawdown_multiple=drawdown / usual if usual else math.inf if drawdown else 1.0,
        hurts=bool(drop.mean() > max(2 * drop.std(ddof=1) / root, _HURT * abs(unstressed.mean()))),
        positive=bool(sharpes.mean() > 2 * error),
        sharpes=scores.blend_sharpe,
    )


def _judge(
    base: Outcome, outcomes: dict[str, Outcome], defaults: list[Scenario], policy: Policy
) -> tuple[Verdict, str]:
    if not base.positive:
        return Verdict.FAIL, f"It has no edge even on unstressed paths, where its mean Sharpe is {base.sharpe:.2f}."
    hurting = [outcome for outcome in outcomes.values() if outcome.hurts]
    if not hurting:
        return Verdict.PASS, f"None of the {len(outcomes)} scenarios hurts it."
    broken = [outcome for outcome in hurting if not outcome.positive]
    reason = f"The Sharpe stays positive in {len(hurting) - len(broken)} of the {len(hurting)} scenarios that hurt"
    if not broken:
        return Verdict.PASS, f"{reason}; the worst is {min(hurting, key=lambda one: one.sharpe).name}."
    # No rule can profit once all reversion is gone, so that scenario is judged on its drawdown alone.
    hopeless = {scenario.name for scenario in defaults if scenario.reversion_lost == 1}
    counted = [outcome for outcome in hurting if outcome.name not in hopeless]
    # The default scenarios must pass alone too, or adding mild ones would buy a pass.
    standard = [outcome for outcome in counted if outcome.name in {scenario.name for scenario in defaults}]
    survival = min((np.mean([one.positive for one in group]) for group in (counted, standard) if group), default=1.0)
    deepest = max(outcome.drawdown_multiple for outcome in broken)
    reason += (
        f". These break it: {'; '.join(outcome.name for outcome in broken)}. Its drawdown is then up to {deepest:.1f} "
        f"times the usual, and {policy.max_stress_drawdown:g} times is allowed."
    )
    survives = survival > policy.min_stress_survival or survival == 1
    return status_of(survives and deepest <= policy.max_stress_drawdown), reason
