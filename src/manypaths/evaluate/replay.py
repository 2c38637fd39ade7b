"""Repeat the whole search on shuffled markets, where there is drift to ride but nothing to time."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from manypaths.backtest.engine import Backtest
from manypaths.backtest.paths import figures_of, score_paths
from manypaths.backtest.shuffle import Shuffled
from manypaths.core.errors import InputError, whole_number
from manypaths.core.execution import Runner
from manypaths.core.market import Market
from manypaths.core.moments import block_moments
from manypaths.core.paths import PathSource
from manypaths.core.result import Result, result
from manypaths.core.trials import Trials
from manypaths.evaluate.prepare import distinct

_COMPILED_REPLAYS, _PLAIN_REPLAYS = 1000, 200


@result
class ReplayResult(Result):
    """The real winner and blend among those of the shuffled markets. Sharpe figures are annual.

    They measure timing alone: the market's average move is taken off what each position earns, except in a black box.
    The two p-values are adjusted together, so that trying both gains nothing.
    """

    derived = ("replays", "typical_sharpe")

    p_value: float
    sharpe: float
    blend_p_value: float
    blend_sharpe: float
    best_sharpes: np.ndarray
    blend_sharpes: np.ndarray

    @property
    def replays(self) -> int:
        return len(self.best_sharpes)

    @property
    def typical_sharpe(self) -> float:
        """What this search finds by selection alone."""
        return float(np.median(self.best_sharpes))


def replay(
    trials: Trials, *, replays: int | None = None, seed: int = 0, workers: int | None = None, executor: Any = None
) -> ReplayResult:
    """Repeat the search that made `trials` on shuffles of its market: 1,000 if it is compiled, else 200.

    >>> import manypaths as mp
    >>> spread = mp.models.OU(mu=0, kappa=0.1, sigma=1).simulate(paths=1, steps=1250)[0]
    >>> market = mp.Market(spread, kind="levels", periods_per_year=252)
    >>> trials = mp.search(mp.strategies.mean_reversion, market, grid={"window": [50, 100], "entry": [1, 2]})
    >>> replay(trials).p_value < 0.01
    True
    """
    backtest, market = searched(trials)
    winner = trials.params[int(block_moments(trials.returns).sharpe().argmax())] if trials.params else {}
    return replay_search(backtest, market, winner, replays, seed, Runner(executor, workers))


def searched(trials: Any) -> tuple[Backtest, Market]:
    """The distinct configurations of one of our own searches, and its market."""
    if not isinstance(trials, Trials) or trials.search is None:
        raise InputError("This needs the strategy itself, so pass the Trials that mp.search returned.")
    points = distinct(trials)[0].params or ()
    return replace(trials.search.backtest, configurations=points), trials.search.market


def usual_replays(backtest: Backtest) -> int:
    return _COMPILED_REPLAYS if backtest.is_compiled else _PLAIN_REPLAYS


def replay_search(
    backtest: Backtest, market: Market, winner: Mapping[str, Any], replays: int | None, seed: int, runner: Runner
) -> ReplayResult:
    replays = usual_replays(backtest) if replays is None else replays
    start = backtest.start or 0
    # Exposure earns the same drift on every shuffle, so it would only add noise to the comparison.
    drift = tuple(np.atleast_1d(market.moves()[start:].mean(axis=0)).tolist())
    backtest = replace(backtest, drift=drift, cash_rate=0.0)
    source = PathSource(Shuffled(market, start), whole_number("replays", replays, 20), len(market), seed)
    scores = score_paths(backtest, source, runner, blend=True, label="Search replay")
    real, returns, _ = backtest.score(market.values[None], blend=True)
    column = backtest.configurations.index(winner)
    blend = float(figures_of(np.ascontiguousarray(returns[:, start:]), backtest)[0, 0])
    sharpe, best = float(real[0, column]), _best_on_scale_of(column, np.vstack([real, scores.sharpe]))[1:]
    shares = [_share_matching(np.append(seen, drawn)) for seen, drawn in ((sharpe, best), (blend, scores.blend_sharpe))]
    rarest = np.minimum(*shares)
    p, blend_p = (float(np.mean(rarest <= share[0])) for share in shares)
    return ReplayResult(p, sharpe, blend_p, blend, np.nan_to_num(best), np.nan_to_num(scores.blend_sharpe))


def _best_on_scale_of(column: int, sharpes: np.ndarray) -> np.ndarray:
    """Each row's best score once every trial has this one's mean and spread, so that noisy trials do not drown it."""
    known = np.nan_to_num(sharpes)
    mean, spread = known.mean(axis=0), np.maximum(known.std(axis=0), 1e-6)
    return mean[column] + spread[column] * np.fmax.reduce((sharpes - mean) / spread, axis=1)


def _share_matching(values: np.ndarray) -> np.ndarray:
    """For each value, the share of all that are at least as large. A replay that failed counts as a match."""
    values = np.where(np.isnan(values), values[0], values)
    return 1 - np.searchsorted(np.sort(values), values - 1e-9) / len(values)
