"""The built-in rules. Each is written on the public protocol, as a user would write it.

Windows are in periods. Every rule also takes the overlays: `stop_loss`, `take_profit`, `target_volatility` and
`drawdown_limit`.
"""

import math

import numpy as np
from numba import uint64

from manypaths.backtest.protocol import strategy
from manypaths.core.jit import kernel

__all__ = ["breakout", "cross_sectional_momentum", "ma_crossover", "mean_reversion", "momentum", "pairs"]

_TIE = 1e-11  # running sums carry rounding error; a smaller gap than this, relative to the price, is none


@strategy(compiled=True, each_asset=True)
def ma_crossover(price: np.ndarray, fast: int, slow: int, long_only: bool = False) -> np.ndarray:
    """Long while the fast moving average is above the slow one, and short while it is below.

    >>> ma_crossover([1, 2, 3, 2, 1], fast=1, slow=3).tolist()
    [nan, nan, 1.0, -1.0, -1.0]
    """
    if min(fast, slow) < 1:
        raise ValueError("fast and slow must be at least 1")
    position, first = np.empty(len(price)), max(fast, slow) - 1
    position[:first] = np.nan
    if first >= len(price):
        return position
    by_fast, by_slow, short = 1 / fast, 1 / slow, 0.0 if long_only else -1.0
    new, gaps, last = price[first + 1 :], position[first + 1 :], price[first]
    leaving_fast, leaving_slow = price[first + 1 - fast :], price[first + 1 - slow :]
    for t in range(len(new)):
        gaps[t] = (new[t] - leaving_fast[t]) * by_fast - (new[t] - leaving_slow[t]) * by_slow
    position[first] = _sums(leaving_fast[:fast], last)[0] * by_fast - _sums(leaving_slow[:slow], last)[0] * by_slow
    gaps, new = position[first:], price[first:]
    _accumulate(gaps)
    for t in range(len(gaps)):
        gaps[t] = (1.0 if gaps[t] > 0 else short) if abs(gaps[t]) > _TIE * abs(new[t]) else 0.0
    return position


@kernel(fastmath={"reassoc"})
def _sums(values: np.ndarray, about: float) -> tuple[float, float]:
    """Of the gaps from `about`, and of their squares."""
    total = squares = 0.0
    for index in range(len(values)):
        total += values[index] - about
        squares += (values[index] - about) ** 2
    return total, squares


@kernel
def _accumulate(values: np.ndarray) -> None:
    """A running sum in place, four at a time so that each addition need not wait for the last."""
    total = 0.0
    for block in range(len(values) // 4):
        t = 4 * block
        one, two = values[t], values[t] + values[t + 1]
        three = two + values[t + 2]
        four = three + values[t + 3]
        values[t], values[t + 1], values[t + 2] = total + one, total + two, total + three
        total += four
        values[t + 3] = total
    for t in range(len(values) // 4 * 4, len(values)):
        total += values[t]
        values[t] = total


@strategy(compiled=True, each_asset=True)
def mean_reversion(
    price: np.ndarray,
    entry: float = 2.0,
    exit: float = 0.0,
    window: int = 0,
    mean: float = math.nan,
    sd: float = math.nan,
    long_only: bool = False,
) -> np.ndarray:
    """Fade a move of more than `entry` deviations from the mean, until it is back within `exit` of them.

    The mean and the sample deviation are those of a rolling `window`, or the fixed `mean` and `sd`.

    >>> mean_reversion([0, 3, 1, -1, -3], entry=2, exit=0, mean=0, sd=1).tolist()
    [0.0, -1.0, -1.0, 0.0, 1.0]
    """
    fixed = not (math.isnan(mean) and math.isnan(sd))
    if (window != 0 or not sd > 0 or math.isnan(mean)) if fixed else window < 2:
        raise ValueError("give either a window of at least 2, or both a mean and a positive sd")
    return _fade(price, entry, exit, window, mean, sd, long_only)


@kernel
def _fade(
    series: np.ndarray, entry: float, exit: float, window: int, mean: float, sd: float, long_only: bool
) -> np.ndarray:
    if entry < 0 or exit > entry:
        raise ValueError("entry must be at least 0, and exit at most entry")
    position, first = np.empty(len(series)), max(window - 1, 0)
    position[:first] = np.nan
    if first >= len(series):
        return position
    scores = position[first:]  # z |z|, which orders as z does and needs no square root
    if window:
        _rolling_scores(series, window, scores)
    else:
        for t in range(len(scores)):
            scores[t] = (series[t] - mean) * abs(series[t] - mean) / (sd * sd)
    enter, leave, short = entry * entry, exit * abs(exit), 0.0 if long_only else -1.0
    t, one, end = uint64(0), uint64(1), uint64(len(scores))  # unsigned indices need no check for wrap-around
    while t < end:
        while t < end and abs(scores[t]) <= enter:
            scores[t], t = 0.0, t + one
        if t < end and scores[t] < 0:
            while t < end and scores[t] < -leave:
                scores[t], t = 1.0, t + one
        else:
            while t < end and not scores[t] <= leave:
                scores[t], t = short, t + one
    return position


@kernel(fastmath={"contract"})
def _rolling_scores(series: np.ndarray, window: int, scores: np.ndarray) -> None:
    """Welford's update, slid along the series: its error follows the deviation rather than the price."""
    new, latest, means = series[window:], series[window - 1 :], np.empty(len(scores))
    means[0] = latest[0] + _sums(series[:window], latest[0])[0] / window
    steps, changes, share = means[1:], scores[1:], 1 / window
    for t in range(len(new)):
        steps[t] = (new[t] - series[t]) * share
    _accumulate(means)
    scores[0] = _sums(series[:window], means[0])[1]
    for t in range(len(new)):
        changes[t] = (new[t] - series[t]) * (new[t] - steps[t] + series[t] - means[t])
    _accumulate(scores)
    for t in range(len(scores)):
        gap = latest[t] - means[t]
        known = (scores[t] > 0) & (abs(gap) > _TIE * abs(latest[t]))
        scores[t] = gap * abs(gap) * (window - 1) / scores[t] if known else 0.0


@strategy(compiled=True, each_asset=True)
def momentum(price: np.ndarray, lookback: int, long_only: bool = False) -> np.ndarray:
    """Time-series momentum: long if the price is above its level `lookback` periods ago, short if below.

    >>> momentum([1, 2, 3, 1], lookback=2).tolist()
    [nan, nan, 1.0, -1.0]
    """
    if lookback < 1:
        raise ValueError("lookback must be at least 1")
    position, short = np.full(len(price), np.nan), 0.0 if long_only else -1.0
    now, held = price[lookback:], position[lookback:]
    for t in range(len(now)):
        held[t] = 1.0 if now[t] > price[t] else short if now[t] < price[t] else 0.0
    return position


@strategy(compiled=True, each_asset=True)
def breakout(price: np.ndarray, window: int, exit_window: int = 0, long_only: bool = False) -> np.ndarray:
    """Follow a close beyond the last `window` closes, until one falls back beyond the last `exit_window`.

    Without an `exit_window`, it holds until the opposite breakout.

    >>> breakout([2, 1, 3, 2, 0], window=2).tolist()
    [nan, nan, 1.0, 1.0, -1.0]
    """
    if window < 1 or not 0 <= exit_window <= window:
        raise ValueError("window must be at least 1, and exit_window at most window")
    position, side = np.full(len(price), np.nan), 0.0
    for t in range(window, len(price)):
        if exit_window and side != 0 and _beyond(price, t, exit_window, -side):
            side = 0.0
        if side <= 0 and _beyond(price, t, window, 1.0):
            side = 1.0
        elif side >= 0 and _beyond(price, t, window, -1.0):
            side = -1.0
        position[t] = max(side, 0.0) if long_only else side
    return position


@kernel(inline="always")
def _beyond(price: np.ndarray, t: int, window: int, side: float) -> bool:
    back = 1
    while back <= window and side * (price[t] - price[t - back]) > 0:
        back += 1
    return back > window


@strategy(compiled=True)
def pairs(
    price: np.ndarray, window: int, entry: float = 2.0, exit: float = 0.0, hedge_ratio: float = 1.0
) -> np.ndarray:
    """`mean_reversion` on log(first) - `hedge_ratio` log(second), for two prices. Gross exposure is 1.

    >>> pairs([[1, 1], [1, 1], [2, 1]], window=3, entry=1)[-1].tolist()
    [-0.5, 0.5]
    """
    if price.size != 2 * len(price) or window < 2 or price.min() <= 0:
        raise ValueError("pairs needs the prices of exactly two assets, and a window of at least 2")
    both, position = price.reshape(-1, 2), np.empty((len(price), 2))
    spread = np.empty(len(price))
    for t in range(len(price)):
        spread[t] = math.log(both[t, 0]) - hedge_ratio * math.log(both[t, 1])
    side = _fade(spread, entry, exit, window, math.nan, math.nan, False)
    for t in range(len(price)):
        position[t, 0] = side[t] / (1 + abs(hedge_ratio))
        position[t, 1] = -hedge_ratio * position[t, 0]
    return position


@strategy(compiled=True)
def cross_sectional_momentum(
    price: np.ndarray, lookback: int, top: int = 1, hold: int = 1, skip: int = 0, long_only: bool = False
) -> np.ndarray:
    """Every `hold` periods, buy the `top` assets that rose most over `lookback` and sell those that rose least.

    The latest `skip` periods are left out of the ranking. Gross exposure is 1.

    >>> cross_sectional_momentum([[1, 1, 1], [3, 1, 2]], lookback=1)[-1].tolist()
    [0.5, -0.5, 0.0]
    """
    table = price.reshape(len(price), -1)
    assets = table.shape[1]
    if not (0 <= skip < lookback and hold >= 1 and 1 <= top <= (assets - 1 if long_only else assets // 2)):
        raise ValueError("it needs 0 <= skip < lookback, hold >= 1, and several assets, with top at most half of them")
    position, gains = np.full(table.shape, np.nan), np.empty(assets)
    for t in range(lookback, len(table), hold):
        for asset in range(assets):
            if table[t - lookback, asset] <= 0:
                raise ValueError("it ranks percentage changes, so it needs prices, not levels")
            gains[asset] = table[t - skip, asset] / table[t - lookback, asset]
        for asset in range(assets):
            own, below = gains[asset], 0
            for other in range(assets):
                below += (gains[other] < own) | ((gains[other] == own) & (other < asset))
            weight = (below >= assets - top) - (0.0 if long_only else 1.0) * (below < top)
            for row in range(t, min(t + hold, len(table))):
                position[row, asset] = weight / (top if long_only else 2 * top)
    return position
