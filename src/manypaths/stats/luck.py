"""The luck test: a studentized block bootstrap of the best result in a whole search."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit

from manypaths.core.errors import real_number, whole_number
from manypaths.core.jit import kernel
from manypaths.core.moments import Moments
from manypaths.core.random import stream
from manypaths.core.result import Result, result
from manypaths.core.trials import Trials, as_trials
from manypaths.stats.benchmark import benchmark_returns
from manypaths.stats.dependence import Hedge, fine_edges, hedged_moments, independent_blocks

REPLICATES, MAX_REPLICATES = 2000, 100_000
_MIN_ACTIVE = 10  # a resample of fewer trades often has none, and so no deviation
_CELLS_AT_ONCE = 2**20
_ROUNDING = 1e-7  # what hedging leaves of a trial that is the benchmark itself


@result
class LuckResult(Result):
    """How often a search like this one, with no edge, does as well.

    Sharpe figures are annual. With a benchmark they are alpha over the deviation left after exposure to it.
    """

    p_value: float  # of the winner, allowing for every other trial
    sharpe: float
    critical_sharpe: float  # what the best of these trials must reach at `level`
    survivors: tuple[Hashable, ...]  # by step-down testing, best first
    blend_p_value: float
    blend_sharpe: float
    level: float
    trials: int
    effective_trials: float  # independent trials that would set the same hurdle; information only
    block_length: int
    replicates: int
    against_benchmark: bool
    p_values: np.ndarray  # each trial's, family-wise
    best_by_luck: np.ndarray  # the best Sharpe of each replicate


def luck_test(
    trials: Any,
    *,
    benchmark: Any = None,
    extra_trials: int = 0,
    level: float = 0.05,
    replicates: int = REPLICATES,
    block_length: int | None = None,
    seed: int = 0,
    workers: int | None = None,
) -> LuckResult:
    """Test whether the best trial has any edge, allowing for all the trials at their real correlation.

    Parameters
    ----------
    trials : Trials or dated table
    benchmark : returns, optional
        One for each period; a dated series is matched by date. The test is then on alpha.
    extra_trials : int
        Trials whose returns are gone. They count as independent ones.
    block_length : int, optional
        In periods. By default it is chosen from the data.

    Examples
    --------
    >>> returns = np.random.default_rng(0).normal(0, 0.01, (1000, 50))
    >>> returns[:, 7] += 0.002
    >>> luck_test(Trials(returns, periods_per_year=252)).survivors
    (7,)
    """
    trials = as_trials(trials)
    hurdle = None if benchmark is None else benchmark_returns(benchmark, trials)
    return judge_luck(trials, hurdle, None, extra_trials, level, replicates, block_length, seed, workers)


def judge_luck(
    trials: Trials,
    benchmark: np.ndarray | None,
    winner: int | None,
    extra_trials: int,
    level: float,
    replicates: int,
    block_length: int | None,
    seed: int,
    workers: int | None,
) -> LuckResult:
    """The test, for the given winner or else the trial with the best statistic. The blend is one more column."""
    level = real_number("level", level, 0, 0.5, exclusive=True)
    replicates = whole_number("replicates", replicates, math.ceil(1 / level), MAX_REPLICATES)
    lost = whole_number("extra_trials", extra_trials, 0, 10**12) + len(trials.failed)
    periods, count = trials.returns.shape
    if block_length is not None:
        whole_number("block_length", block_length, most=periods // 4)
    blend = trials.returns.mean(axis=1, keepdims=True)
    sweep, average = (_Tested.of(values, benchmark, trials, count, workers) for values in (trials.returns, blend))
    winner = int(sweep.sharpe.argmax()) if winner is None else winner
    leader = trials.returns[:, winner]
    if benchmark is not None:
        leader = leader - Hedge.fit(leader, benchmark).betas * benchmark
    blocks = independent_blocks(sweep.moments, leader, block_length)
    length = int(blocks.count[0])

    t = np.append(sweep.sharpe, average.sharpe) * math.sqrt(periods)
    testable = np.append(sweep.testable, average.testable)
    # Hansen's rule: a trial this far below zero is no contender, and must not raise the hurdle.
    contending = testable & (t >= min(-math.sqrt(2 * math.log(math.log(periods))), t[testable].max(initial=-np.inf)))
    order = np.flatnonzero(contending)[np.argsort(t[contending], kind="stable")]
    bootstrap = _Bootstrap(blocks.count, replicates, seed, benchmark)
    beaten = bootstrap.step_down(blocks, independent_blocks(average.moments, leader, length), order, t)

    p = np.ones(count + 1)
    p[order] = bootstrap.with_lost((1 + beaten) / (1 + replicates), t[order], lost)
    p[order] = np.maximum.accumulate(p[order][::-1])[::-1]
    p[t <= 0] = 1.0
    annual = math.sqrt(trials.periods_per_year / periods)
    survivors = (column for column in order[::-1] if column < count and p[column] <= level)
    return LuckResult(
        p_value=float(p[winner]),
        sharpe=float(t[winner] * annual),
        critical_sharpe=bootstrap.critical(level, lost) * annual,
        survivors=tuple(trials.labels[column] for column in survivors),
        blend_p_value=float(p[count]),
        blend_sharpe=float(t[count] * annual),
        level=level,
        trials=count + lost,
        effective_trials=min(bootstrap.effective_count(), count) + lost,
        block_length=length,
        replicates=replicates,
        against_benchmark=benchmark is not None,
        p_values=p[:count],
        best_by_luck=bootstrap.best_with_lost(lost) * annual,
    )


@dataclass(frozen=True)
class _Tested:
    """Columns as the test sees them: after exposure to the benchmark, if there is one."""

    moments: Moments
    sharpe: np.ndarray
    testable: np.ndarray

    @classmethod
    def of(
        cls, values: np.ndarray, benchmark: np.ndarray | None, trials: Trials, count: int, workers: int | None
    ) -> "_Tested":
        hedge = None if benchmark is None else Hedge.fit(values, benchmark)
        moments = hedged_moments(values, fine_edges(len(values), count), hedge, workers)
        whole = moments.merged()
        floor = 0.0 if hedge is None else _ROUNDING * np.abs(hedge.betas) * hedge.benchmark.std()
        varies = whole.deviation() > floor
        active = trades_at_least(values, trials.idle_return, _MIN_ACTIVE)
        return cls(moments, np.where(varies, whole.sharpe(), 0.0), varies & active)


def trades_at_least(values: np.ndarray, idle: float, periods: int) -> np.ndarray:
    """Whether each column is away from `idle` in this many periods."""
    enough = np.count_nonzero(values[-4 * periods :] != idle, axis=0) >= periods
    for column in np.array_split(doubtful := np.flatnonzero(~enough), 1 + len(doubtful) * len(values) // 2**23):
        enough[column] = np.count_nonzero(values[:, column] != idle, axis=0) >= periods
    return enough


class _Bootstrap:
    """Whole blocks drawn with replacement, the same ones for every trial; each replicate has its own deviation."""

    def __init__(self, count: np.ndarray, replicates: int, seed: int, benchmark: np.ndarray | None) -> None:
        rng, blocks = stream(seed, "luck test"), len(count)
        self.periods, self.rng = float(count.sum()), rng
        self.weights = _tally(rng.integers(0, blocks, (replicates, blocks), dtype=np.uint16))
        self.sizes = self.weights @ count.astype(np.float32)
        # Few blocks measure the memory roughly; Student's correction allows for that.
        freedom = (blocks - 1) / max(1 - blocks / self.periods, 1e-6)
        widen = blocks / (blocks - 1) * freedom / rng.chisquare(freedom, replicates)
        if benchmark is not None:
            widen *= 1 + benchmark.mean() ** 2 / benchmark.var()  # the exposure is an estimate too
        self.scale = np.sqrt(self.sizes * widen).astype(np.float32)
        self.best = np.full(replicates, -np.inf, np.float32)
        self.tail_scale = 1.0

    def step_down(self, sweep: Moments, blend: Moments, order: np.ndarray, t: np.ndarray) -> np.ndarray:
        """For each column of `order`, weakest first: in how many replicates it or a weaker one reaches its t."""
        beaten, count = np.zeros(len(order), np.int64), sweep.total.shape[1]
        for part in np.array_split(np.arange(len(order)), 1 + len(order) * len(self.best) // _CELLS_AT_ONCE):
            if not len(part):
                continue
            sums = _standardised(sweep.count, sweep.total, sweep.scatter, np.minimum(order[part], count - 1))
            sums[:, order[part] == count] = _standardised(
                blend.count, blend.total, blend.scatter, np.zeros(1, np.int64)
            )
            drawn = (sums.reshape(-1, sums.shape[2]) @ self.weights.T).reshape(2, len(part), -1)
            beaten[part] = _count_beaten(drawn, self.sizes, self.scale, t[order[part]].astype(np.float32), self.best)
            strongest = drawn[0, -32:]
            self.tail_scale = float(np.quantile(strongest, 0.99) / stdtrit(self.periods - 1, 0.99))
        self.best[np.isinf(self.best)] = 0  # no trial could be tested
        return beaten

    def _tail(self, t: Any) -> Any:
        """The chance that one trial like the strongest ones, but with no edge, reaches t."""
        return stdtr(self.periods - 1, -t / max(1.0, self.tail_scale))

    def with_lost(self, p: Any, t: Any, lost: int) -> Any:
        return 1 - (1 - p) * np.exp(lost * np.log1p(-np.minimum(self._tail(t), 0.999))) if lost else p

    def best_with_lost(self, lost: int) -> np.ndarray:
        if not lost:
            return self.best.astype(np.float64)
        tails = -np.expm1(-self.rng.exponential(size=len(self.best)) / lost)
        return np.maximum(self.best, -stdtrit(self.periods - 1, tails) * max(1.0, self.tail_scale))

    def critical(self, level: float, lost: int) -> float:
        """The t above which the p-value is at most `level`."""
        best, low, high = np.sort(self.best), 0.0, 1e3
        for _ in range(45):
            middle = (low + high) / 2
            p = (1 + len(best) - np.searchsorted(best, middle)) / (1 + len(best))
            low, high = (low, middle) if self.with_lost(p, middle, lost) <= level else (middle, high)
        return high

    def effective_count(self) -> float:
        return max(1.0, math.log(0.9) / math.log1p(-max(float(self._tail(np.quantile(self.best, 0.9))), 1e-15)))


@kernel
def _tally(draws: np.ndarray) -> np.ndarray:
    weights = np.zeros(draws.shape, np.float32)
    for replicate in range(len(draws)):
        for block in draws[replicate]:
            weights[replicate, block] += 1
    return weights


@kernel
def _standardised(count: np.ndarray, total: np.ndarray, scatter: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """(2, columns, blocks): block sums of the returns and of their squares, at mean 0 and variance 1."""
    out, periods = np.empty((2, len(columns), len(count)), np.float32), count.sum()
    means, variances = np.zeros(len(columns)), np.zeros(len(columns))
    for block in range(len(count)):
        for index, column in enumerate(columns):
            means[index] += total[block, column] / periods
    for block in range(len(count)):
        for index, column in enumerate(columns):
            gap = total[block, column] - count[block] * means[index]
            variances[index] += (scatter[block, column] + gap * gap / count[block]) / periods
    for block in range(len(count)):
        for index, column in enumerate(columns):
            gap = total[block, column] - count[block] * means[index]
            out[0, index, block] = gap / math.sqrt(variances[index])
            out[1, index, block] = (scatter[block, column] + gap * gap / count[block]) / variances[index]
    return out


@kernel
def _count_beaten(
    drawn: np.ndarray, sizes: np.ndarray, scale: np.ndarray, t: np.ndarray, best: np.ndarray
) -> np.ndarray:
    """Turn `drawn[0]` into t-statistics, raising the running `best` of each replicate column by column."""
    beaten = np.zeros(len(t), np.int64)
    for column in range(len(t)):
        sums, squares, observed, reached = drawn[0, column], drawn[1, column], t[column], np.int32(0)
        for replicate in range(len(best)):
            spread = squares[replicate] * sizes[replicate] - sums[replicate] * sums[replicate]
            value = sums[replicate] * scale[replicate] / np.sqrt(max(spread, np.float32(1e-6)))
            sums[replicate] = value
            top = value if value > best[replicate] else best[replicate]
            best[replicate] = top
            reached += np.int32(top >= observed)
        beaten[column] = reached
    return beaten
