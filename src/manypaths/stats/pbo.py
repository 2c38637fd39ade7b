"""The Probability of Backtest Overfitting, and the diagnostics that come with it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from manypaths.core.errors import InputError, one_of, whole_number
from manypaths.core.execution import Runner
from manypaths.core.jit import kernel
from manypaths.core.moments import block_moments, even_edges
from manypaths.core.random import stream
from manypaths.core.result import Result, result
from manypaths.core.table import Table, as_table, frozen
from manypaths.core.trials import Trials, check_returns
from manypaths.stats import cscv
from manypaths.stats.regimes import as_labels, stratified_blocks

Metric = Callable[[np.ndarray], Any]

METRICS = {"sharpe": cscv.SHARPE, "sortino": cscv.SORTINO, "mean": cscv.MEAN}
MAX_EXHAUSTIVE_BLOCKS = 24
MAX_BLOCKS = 62
SAMPLED_SPLITS = 20_000
MAX_SPLIT_TRIALS = 10**11
_AVERAGED_TRIALS = 1000
_NOISE_SWEEPS, _NOISE_PAIRS, _NOISE_PIECES, _NOISE_TRIALS = 200, 100, 512, 500


@dataclass(frozen=True)
class Dominance:
    """Whether the winners' out-of-sample scores dominate the average trial's."""

    first_order: bool
    second_order: bool


@result
class PBOResult(Result):
    """One entry per split, in the order of `itertools.combinations` unless the splits were sampled.

    Scores are annual where the periods per year are known (`annual` is True), and per period otherwise.
    """

    derived = ("probability_of_loss", "degradation_slope", "degradation_intercept", "splits", "dominance")
    detail = ("average_out_of_sample", "no_edge_range", "by_blocks")

    value: float
    blocks: int
    trials: int
    metric: str
    stratified: bool
    annual: bool
    logits: np.ndarray
    winners: np.ndarray
    in_sample: np.ndarray
    out_of_sample: np.ndarray
    notes: tuple[str, ...]
    _study: "_Study"

    @property
    def splits(self) -> int:
        return len(self.logits)

    @property
    def probability_of_loss(self) -> float:
        """The share of splits whose winner scores below zero out of sample."""
        return float(np.mean(self.out_of_sample < 0))

    @property
    def degradation_slope(self) -> float:
        """Slope of the out-of-sample score on the in-sample one. It is near -1 even for a real, steady winner."""
        return self._line[0]

    @property
    def degradation_intercept(self) -> float:
        return self._line[1]

    @cached_property
    def _line(self) -> tuple[float, float]:
        finite = np.isfinite(self.in_sample) & np.isfinite(self.out_of_sample)
        x, y = self.in_sample[finite], self.out_of_sample[finite]
        if len(x) < 2 or np.ptp(x) == 0:
            return math.nan, math.nan
        slope = float(np.mean((x - x.mean()) * (y - y.mean())) / x.var())
        return slope, float(y.mean() - slope * x.mean())

    @cached_property
    def average_out_of_sample(self) -> np.ndarray:
        """Each split's mean out-of-sample score over all trials: what picking at random would get.

        Over 1,000 trials, it is taken on 1,000 that are evenly spaced by Sharpe.
        """
        return frozen(self._study.average_out_of_sample())

    @cached_property
    def dominance(self) -> Dominance:
        chosen, average = np.sort(self.out_of_sample), np.sort(self.average_out_of_sample)
        with np.errstate(invalid="ignore"):
            lead = np.where(np.isclose(chosen, average, rtol=1e-9, atol=1e-14), 0, chosen - average)
            # For samples of one size, the two orders compare quantiles and their running sums.
            first, second = (bool(gap.min() >= 0 and gap.max() > 0) for gap in (lead, np.cumsum(lead)))
        return Dominance(first, second)

    @cached_property
    def no_edge_range(self) -> tuple[float, float]:
        """The 5th and 95th percentile of Sharpe-ranked PBO on sweeps with this one's correlation and no edge."""
        low, high = np.quantile(self._study.on_noise(), [0.05, 0.95])
        return float(low), float(high)

    @cached_property
    def by_blocks(self) -> dict[int, float]:
        """PBO at other block counts."""
        return self.across_blocks((4, 6, 8, 10, 12, 14, 16))

    def across_blocks(self, counts: Sequence[int]) -> dict[int, float]:
        """PBO at each block count that the record is long enough for."""
        study = self._study
        return {
            count: self.value if count == self.blocks else study.with_blocks(count).run().value
            for count in counts
            if 2 * count <= len(study.values)
        }


def pbo(
    returns: Any,
    *,
    blocks: int = 16,
    metric: str | Metric = "sharpe",
    regimes: Any = None,
    seed: int = 0,
    workers: int | None = None,
    executor: Any = None,
) -> PBOResult:
    """The share of half-and-half splits in which the in-sample best trial is no better than the median out of sample.

    Parameters
    ----------
    returns : Trials or matrix
        Per-period returns, periods down. The columns are taken as given.
    blocks : int
        An even number of contiguous blocks. Above 24, 20,000 splits are sampled with `seed`.
    metric : {"sharpe", "sortino", "mean"} or callable
        A callable maps a (periods, trials) half to one score for each trial, or one trial's returns to its score.
    regimes : labels, optional
        One for each period. Every block then holds its share of each regime.
    executor : optional
        Runs a callable metric. The built-in ones always run on local threads.

    Examples
    --------
    >>> returns = np.random.default_rng(0).normal(0, 0.01, (1000, 20))
    >>> returns[:, 3] += 0.005
    >>> pbo(returns).value
    0.0
    """
    if isinstance(returns, Trials):
        table, per_year = Table(returns.returns, returns.labels, returns.dates), returns.periods_per_year
    else:
        table, per_year = as_table(returns), None
    if table.values.shape[1] < 2:
        raise InputError("PBO ranks trials against each other, so it needs at least 2 columns. Pass the whole sweep.")
    labels = None if regimes is None else as_labels(regimes, len(table.values), table.dates)
    metric = metric if callable(metric) else one_of("metric", metric, METRICS)
    study = _Study(
        table.values, per_year, metric, labels, whole_number("seed", seed, 0), Runner(executor, workers), blocks
    )
    if per_year is None:
        check_returns(table, study.moments)
    return study.run(*table.notes)


class _Study:
    """One matrix cut into blocks."""

    def __init__(
        self,
        values: np.ndarray,
        per_year: float | None,
        metric: str | Metric,
        labels: np.ndarray | None,
        seed: int,
        runner: Runner,
        blocks: int,
    ) -> None:
        self.values, self.per_year, self.metric, self.labels = values, per_year, metric, labels
        self.seed, self.runner = seed, runner
        self.splits = _splits(blocks, len(values), values.shape[1], seed)
        if labels is None:
            self.rows, self.edges = np.arange(len(values)), even_edges(len(values), blocks)
        else:
            self.rows, self.edges = stratified_blocks(labels, blocks)
        self.moments = block_moments(values, self.edges, rows=self.rows, workers=runner.workers)

    def with_blocks(self, blocks: int) -> "_Study":
        return _Study(self.values, self.per_year, self.metric, self.labels, self.seed, self.runner, blocks)

    @cached_property
    def sums(self) -> cscv.Blocks:
        spread = self.moments.scatter
        if self.metric == "sortino":
            values = frozen(self.values)
            spread = np.array([_squared_losses(values, self.rows[a:b]) for a, b in pairwise(self.edges)])
        return cscv.Blocks(METRICS[str(self.metric)], self.moments.count, self.moments.total, spread)

    @cached_property
    def called(self) -> np.ndarray:
        """What `cscv.cross_validate` gives, and then each split's average score, for a callable metric."""
        block_of = np.empty(len(self.values), np.int64)
        block_of[self.rows] = np.repeat(np.arange(self.splits.blocks), np.diff(self.edges))
        work = _CallMetric(self.values, self.splits.blocks - 1 - block_of, self.metric)
        masks = self.splits.masks()[: self.splits.pairs]
        chunks = np.array_split(masks, -(-len(masks) // 8))
        both = np.concatenate(self.runner.map(work, chunks, label="CSCV", holds_gil=True))
        return np.concatenate([both[:, 0], both[::-1, 1]]).T

    @property
    def annualiser(self) -> float:
        if self.per_year is None or callable(self.metric):
            return 1.0
        return self.per_year if self.metric == "mean" else math.sqrt(self.per_year)

    def run(self, *notes: str) -> PBOResult:
        custom, trials = callable(self.metric), self.values.shape[1]
        scored = self.called if custom else cscv.cross_validate(self.sums, self.splits, self.runner.workers)
        if not self.splits.right_bits:
            notes = (
                *notes,
                f"Sampled {scored.shape[1]:,} splits of {self.splits.blocks} blocks with seed {self.seed}.",
            )
        logits = np.log(scored[1] / (trials + 1 - scored[1]))
        return PBOResult(
            value=float(np.mean(logits <= 0)),
            blocks=self.splits.blocks,
            trials=trials,
            metric=getattr(self.metric, "__name__", "custom") if custom else str(self.metric),
            stratified=self.labels is not None,
            annual=self.per_year is not None and not custom,
            logits=logits,
            winners=scored[0].astype(np.int64),
            in_sample=scored[2] * self.annualiser,
            out_of_sample=scored[3] * self.annualiser,
            notes=notes,
            _study=self,
        )

    def average_out_of_sample(self) -> np.ndarray:
        if callable(self.metric):
            return self.called[4]
        sums, trials = self.sums, self.values.shape[1]
        if trials > _AVERAGED_TRIALS:
            ranks = ((np.arange(_AVERAGED_TRIALS) + 0.5) * trials / _AVERAGED_TRIALS).astype(np.int64)
            sample = np.argsort(self.moments.sharpe())[ranks]
            sums = cscv.Blocks(sums.metric, sums.count, sums.total.take(sample, 1), sums.spread.take(sample, 1))
        return cscv.mean_scores(sums, self.splits.masks()[::-1].copy(), self.runner.workers) * self.annualiser

    def on_noise(self) -> list[float]:
        """PBO of Gaussian block sums that have the trials' covariance and mean zero."""
        periods, blocks = len(self.values), self.splits.blocks
        # The range hardly moves with the trial count once there are hundreds, so a sample of them serves.
        columns = stream(self.seed, "no-edge trials").permutation(self.values.shape[1])[:_NOISE_TRIALS]
        pieces = block_moments(self.values.take(columns, axis=1), even_edges(periods, min(periods, _NOISE_PIECES)))
        centred = (pieces.total - np.outer(pieces.count, pieces.mean())) / math.sqrt(blocks)
        count, spread = np.full(blocks, periods / blocks), np.tile(pieces.merged().scatter / blocks, (blocks, 1))
        weights = stream(self.seed, "no-edge PBO").standard_normal((_NOISE_SWEEPS * blocks, len(centred)))
        totals = (weights @ centred).reshape(_NOISE_SWEEPS, blocks, -1)

        def one(index: int) -> float:
            sums = cscv.Blocks(cscv.SHARPE, count, totals[index], spread)
            ranks = cscv.cross_validate(sums, cscv.sampled_splits(blocks, _NOISE_PAIRS, index), 1)[1]
            return float(np.mean(2 * ranks <= len(columns) + 1))

        return Runner(workers=self.runner.workers).map(one, range(_NOISE_SWEEPS))


def _splits(blocks: int, periods: int, trials: int, seed: int) -> cscv.Splits:
    if whole_number("blocks", blocks, 2) % 2:
        raise InputError(f"blocks must be even, so that the two halves match, not {blocks}. 16 is usual.")
    if blocks > MAX_BLOCKS:
        raise InputError(f"{blocks} blocks are past the limit of {MAX_BLOCKS}. Use fewer; 16 is usual.")
    if periods < 2 * blocks:
        raise InputError(
            f"{periods} rows are too few for {blocks} blocks of at least 2 rows. "
            "Use fewer blocks or a longer record, and check that periods run down the rows."
        )
    if blocks > MAX_EXHAUSTIVE_BLOCKS:
        return cscv.sampled_splits(int(blocks), SAMPLED_SPLITS // 2, seed)
    if (count := math.comb(blocks, blocks // 2)) * trials > MAX_SPLIT_TRIALS:
        raise InputError(
            f"{count:,} splits of {trials:,} trials are past the limit of {MAX_SPLIT_TRIALS:.0e} scores. "
            "Use fewer blocks, or 26 or more, whose splits are sampled."
        )
    return cscv.all_splits(int(blocks))


@dataclass(frozen=True)
class _CallMetric:
    values: np.ndarray
    bit_of_row: np.ndarray
    metric: Any

    def __call__(self, masks: np.ndarray) -> np.ndarray:
        out = np.empty((len(masks), 2, 5))
        for index, mask in enumerate(masks):
            inside = (mask >> self.bit_of_row & 1).astype(bool)
            halves = self.scores(self.values[inside]), self.scores(self.values[~inside])
            for side in (0, 1):
                winner, later = int(np.argmax(halves[side])), halves[1 - side]
                rank = np.sum(later < later[winner]) + (np.sum(later == later[winner]) + 1) / 2
                out[index, side] = winner, rank, halves[side][winner], later[winner], later.mean()
        return out

    def scores(self, half: np.ndarray) -> np.ndarray:
        scores = np.asarray(self.metric(half), dtype=np.float64)
        if scores.ndim == 0:
            scores = np.array([self.metric(column) for column in half.T], dtype=np.float64)
        if scores.shape != half.shape[1:]:
            raise InputError(f"The metric must give one score for each trial, not shape {scores.shape}. Use axis=0.")
        scores = np.where(half.any(axis=0), scores, 0.0)
        for column in np.flatnonzero(np.isnan(scores))[:1]:
            raise InputError(f"The metric is NaN for column {column} in one half. Return a number for every trial.")
        return scores


@kernel
def _squared_losses(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    losses = np.zeros(values.shape[1])
    for t in rows:
        for trial in range(len(losses)):
            losses[trial] += min(values[t, trial], 0.0) ** 2
    return losses
