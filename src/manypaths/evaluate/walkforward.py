"""Choose on one part of the history and trade on another: walk-forward, and combinatorial purged cross-validation."""

import math
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from manypaths.core.errors import InputError, real_number, whole_number
from manypaths.core.moments import block_moments, even_edges, sharpe_per_period
from manypaths.core.result import Result, result
from manypaths.core.trials import Trials, as_trials
from manypaths.evaluate import curves
from manypaths.evaluate.prepare import without_warm_up

MAX_SELECTIONS = 5000
_TRAIN_SHARE, _FOLDS = 0.4, 12


@dataclass(frozen=True)
class Fold:
    """Rows are counted from 0, and each range leaves out its end. Sharpe figures are annual."""

    train: tuple[int, int]
    test: tuple[int, int]
    winner: Any
    in_sample: float
    out_of_sample: float


@result
class WalkForwardResult(Result):
    """`returns` is the stitched out-of-sample record, after the cost of switching; `sharpe` is its annual Sharpe."""

    derived = ("efficiency", "switches")
    detail = ("curves",)

    anchored: bool
    sharpe: float
    in_sample_sharpe: float  # the mean over the folds
    switch_costs: float  # in all, in the units of the returns
    folds: tuple[Fold, ...]
    returns: np.ndarray
    notes: tuple[str, ...]
    _trials: Trials

    @property
    def efficiency(self) -> float | None:
        """Sharpe out of sample over that in sample; None if there was none in sample."""
        return self.sharpe / self.in_sample_sharpe if self.in_sample_sharpe > 0 else None

    @property
    def switches(self) -> int:
        return sum(one.winner != other.winner for one, other in zip(self.folds[:-1], self.folds[1:], strict=True))

    @property
    def curves(self) -> dict[str, Any]:
        trials = self._trials
        dates = None if trials.dates is None else trials.dates[-len(self.returns) :]
        return curves.thinned(dates, trials.kind == "returns", stitched=self.returns - trials.idle_return)


def walk_forward(
    trials: Any,
    *,
    train: int | None = None,
    test: int | None = None,
    gap: int = 1,
    anchored: bool = False,
    switch_cost: float | None = None,
) -> WalkForwardResult:
    """Again and again, pick the best trial of the last `train` periods and hold it for the next `test`.

    Parameters
    ----------
    train, test : int, optional
        In periods. By default 40% of the record, and a twelfth of the rest.
    gap : int
        Periods dropped from the end of each training window.
    anchored : bool
        Train on everything so far, instead of on a rolling window.
    switch_cost : float, optional
        The return lost at each change of trial. For a search of ours, it defaults to the cost of the actual trade.

    Examples
    --------
    >>> returns = np.random.default_rng(0).normal(0, 0.01, (1000, 20))
    >>> returns[:, 3] += 0.004
    >>> {fold.winner for fold in walk_forward(Trials(returns, periods_per_year=252)).folds}
    {3}
    """
    trials = without_warm_up(as_trials(trials))
    periods, gap = trials.periods, whole_number("gap", gap, 0)
    train = whole_number("train", max(3 + gap, round(_TRAIN_SHARE * periods)) if train is None else train, 3 + gap)
    if train > periods - 2:
        raise InputError(f"Training on {train:,} of the {periods:,} periods leaves too few to test on. Shorten train.")
    test = -(-(periods - train) // _FOLDS) if test is None else whole_number("test", test)
    starts = np.arange(train, periods, test)
    _within_limit(len(starts), "Lengthen test")
    windows = [(0 if anchored else int(start) - train, int(start) - gap) for start in starts]
    picks = _Selector(trials, [edge for window in windows for edge in window])
    switching, root = _Switching(trials, switch_cost), math.sqrt(trials.periods_per_year)
    folds, pieces, paid, held = [], [], 0.0, None
    for start, window in zip(starts.tolist(), windows, strict=True):
        column, score = picks.best([window])
        piece = trials.returns[start : start + test, column].copy()
        cost = 0.0 if held in (None, column) else switching.cost(held, column, start)
        piece[0], paid, held = piece[0] - cost, paid + cost, column
        later = float(sharpe_per_period(piece)[0] * root) if len(piece) > 1 else math.nan
        folds.append(Fold(window, (start, start + len(piece)), trials.labels[column], score, later))
        pieces.append(piece)
    stitched = np.concatenate(pieces)
    notes = ["No switch_cost was given, so changing trial is free."] * (switch_cost is None and trials.search is None)
    return WalkForwardResult(
        anchored=bool(anchored),
        sharpe=float(sharpe_per_period(stitched)[0] * root),
        in_sample_sharpe=float(np.mean([fold.in_sample for fold in folds])),
        switch_costs=paid,
        folds=tuple(folds),
        returns=stitched,
        notes=(*trials.notes, *notes),
        _trials=trials,
    )


@result
class CPCVResult(Result):
    """Each path covers the whole history out of sample. The paths share returns, so they are not independent."""

    derived = ("splits", "paths", "median_sharpe")

    sharpe: np.ndarray  # (paths,) annual
    returns: np.ndarray  # (paths, periods)
    path_splits: np.ndarray  # (paths, groups): which split, counted from 0, supplies each group
    winners: np.ndarray  # (splits,) columns
    training: tuple[tuple[tuple[int, int], ...], ...]  # each split's row ranges, after purge and embargo

    @property
    def splits(self) -> int:
        return len(self.winners)

    @property
    def paths(self) -> int:
        return len(self.sharpe)

    @property
    def median_sharpe(self) -> float:
        return float(np.median(self.sharpe))


def cpcv(
    trials: Any, *, groups: int = 10, test_groups: int = 2, horizon: int = 1, embargo: int | None = None
) -> CPCVResult:
    """Combinatorial purged cross-validation of "pick the best Sharpe".

    Row t's outcome is taken to span t to t + `horizon`; training rows whose span touches a test row's are purged.
    `embargo` more periods (by default 1% of the record) are dropped after each test group.

    >>> returns = np.random.default_rng(0).normal(0, 0.01, (600, 20))
    >>> folds = cpcv(Trials(returns, periods_per_year=252), groups=6, test_groups=2)
    >>> folds.splits, folds.paths
    (15, 5)
    """
    trials = without_warm_up(as_trials(trials))
    periods, horizon = trials.periods, whole_number("horizon", horizon, 0)
    groups = whole_number("groups", groups, 2, periods)
    _within_limit(math.comb(groups, whole_number("test_groups", test_groups, 1, groups - 1)), "Use fewer groups")
    after = horizon + (periods // 100 if embargo is None else whole_number("embargo", embargo, 0))
    edges, tests = even_edges(periods, groups).tolist(), list(combinations(range(groups), test_groups))
    training = []
    for held_out in tests:
        starts = [0, *(edges[group + 1] + after for group in held_out)]
        stops = [*(edges[group] - horizon for group in held_out), periods]
        training.append(tuple((start, stop) for start, stop in zip(starts, stops, strict=True) if start < stop))
        if sum(stop - start for start, stop in training[-1]) < 2:
            raise InputError("The purge and the embargo leave nothing to train on. Shorten horizon or embargo.")
    picks = _Selector(trials, [edge for ranges in training for span in ranges for edge in span])
    winners = np.array([picks.best(ranges)[0] for ranges in training])
    path_splits = np.array([[split for split, held in enumerate(tests) if group in held] for group in range(groups)]).T
    returns = trials.returns[np.arange(periods), np.repeat(winners[path_splits], np.diff(edges), axis=1)]
    sharpe = sharpe_per_period(returns.T) * math.sqrt(trials.periods_per_year)
    return CPCVResult(sharpe, returns, path_splits, winners, tuple(training))


def _within_limit(selections: int, remedy: str) -> None:
    if selections > MAX_SELECTIONS:
        raise InputError(f"{selections:,} selections are past the limit of {MAX_SELECTIONS:,}. {remedy}.")


class _Selector:
    """The best trial on any union of row ranges, from one pass over the matrix."""

    def __init__(self, trials: Trials, edges: list[int]) -> None:
        self.edges, self.root = np.unique([0, *edges, trials.periods]), math.sqrt(trials.periods_per_year)
        self.moments = block_moments(trials.returns, self.edges)

    def best(self, ranges: Any) -> tuple[int, float]:
        inside = np.any([(self.edges[:-1] >= start) & (self.edges[1:] <= stop) for start, stop in ranges], axis=0)
        sharpes = self.moments.blocks(inside).sharpe()
        return int(sharpes.argmax()), float(sharpes.max() * self.root)


class _Switching:
    def __init__(self, trials: Trials, flat: float | None) -> None:
        self.trials, self.flat = trials, None if flat is None else real_number("switch_cost", flat, 0)

    def cost(self, old: int, new: int, row: int) -> float:
        """The trade from the old trial's position to the new one's, less what the new one's returns already pay."""
        search, params = self.trials.search, self.trials.params
        if self.flat is not None or search is None or params is None or not search.backtest.cost:
            return self.flat or 0.0
        backtest, series, at = search.backtest, search.market.values, row + search.backtest.start
        left, taken = (
            np.nan_to_num(backtest.trade(series, backtest.configurations.index(params[c])).output) for c in (old, new)
        )
        return float(backtest.cost * (np.abs(taken[at] - left[at - 1]).sum() - np.abs(taken[at] - taken[at - 1]).sum()))
