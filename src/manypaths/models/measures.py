"""The statistics on which a history is compared with a model's paths."""

import math
from dataclasses import dataclass

import numpy as np

from manypaths.core.jit import REORDER, kernel
from manypaths.models.reversion import CLIP

CRASH = 0.05  # an asset crashes on this share of its worst periods
_MOST_PAIRED = 50  # assets; past it the pairs are too many to keep for every path
_SLOW_LAGS = 20
_FIXED = 8  # columns of `_describe` before the variance ratios


@dataclass(frozen=True)
class Measure:
    """One statistic. `values` is (paths, columns), with a column for each asset or pair, or just one."""

    name: str
    group: str
    values: np.ndarray
    positive: bool = False  # so it is judged on a log scale
    noise: np.ndarray | None = None  # how much changing volatility widens its sampling error


def measure(paths: np.ndarray, kind: str, spans: list[int]) -> list[Measure]:
    """Every statistic of (paths, steps, assets). Moves are log returns for prices, and changes for levels."""
    series = np.array(paths.transpose(0, 2, 1), order="C")
    if kind == "prices":
        np.log(series, out=series)
    table = np.empty((*series.shape[:2], _FIXED + 2 * (len(spans) + 1)))
    _describe(series.reshape(-1, series.shape[2]), np.array([2, *spans]), CLIP, table.reshape(-1, table.shape[2]))
    mean, variance, skewness, kurtosis, worst, fast, slow, drawdown, *rest = np.moveaxis(table, 2, 0)
    ratios, noises = rest[::2], rest[1::2]
    return [
        Measure("mean", "moments", mean),
        Measure("variance", "moments", variance, positive=True),
        Measure("skewness", "moments", skewness),
        Measure("kurtosis", "tails", kurtosis, positive=True),
        Measure("worst move in deviations", "tails", worst),
        Measure("autocorrelation at lag 1", "memory", ratios[0] - 1, noise=noises[0]),
        *(
            Measure(f"variance ratio at {span} periods", "memory", ratio, positive=True, noise=noise)
            for span, ratio, noise in zip(spans, ratios[1:], noises[1:], strict=True)
        ),
        Measure("autocorrelation of squares at lag 1", "clustering", fast),
        Measure(f"autocorrelation of squares at lags 1-{_SLOW_LAGS}", "clustering", slow),
        Measure("deepest drawdown", "drawdown", drawdown, positive=True),
        *(_dependence(np.diff(series)) if series.shape[1] > 1 else []),
    ]


def _dependence(moves: np.ndarray) -> list[Measure]:
    assets = moves.shape[1]
    pairs = correlations(moves)[:, *np.triu_indices(assets, 1)]
    return [
        Measure("mean correlation", "dependence", pairs.mean(axis=1, keepdims=True)),
        *([Measure("correlation of each pair", "dependence", pairs)] if 2 < assets <= _MOST_PAIRED else []),
        Measure("joint crash frequency", "dependence", joint_crashes(moves)[:, None]),
    ]


def correlations(moves: np.ndarray) -> np.ndarray:
    """A matrix for each of (paths, assets, periods)."""
    scatter = np.empty((len(moves), moves.shape[1], moves.shape[1]))
    _scatter(np.ascontiguousarray(moves - moves.mean(axis=2, keepdims=True)), scatter)
    size = np.sqrt(np.einsum("pii->pi", scatter)).clip(1e-150)
    return scatter / size[:, :, None] / size[:, None, :]


def joint_crashes(moves: np.ndarray) -> np.ndarray:
    """How often both of a pair crash in one period, averaged over pairs, for each of (paths, assets, periods)."""
    assets, rank = moves.shape[1], int(CRASH * moves.shape[2])
    crashing = (moves < np.partition(moves, rank, axis=2)[:, :, rank, None]).sum(axis=1)
    return (crashing * (crashing - 1)).mean(axis=1) / (assets * (assets - 1))


@kernel(fastmath=REORDER)
def _scatter(centred: np.ndarray, out: np.ndarray) -> None:
    """Each path's matrix of products. Called from our threads, those of BLAS fight them for the cores."""
    for path in range(len(centred)):
        for i in range(centred.shape[1]):
            for j in range(i + 1):
                one, other, total = centred[path, i], centred[path, j], 0.0
                for t in range(len(one)):
                    total += one[t] * other[t]
                out[path, i, j] = out[path, j, i] = total


@kernel(fastmath=REORDER)
def _describe(series: np.ndarray, spans: np.ndarray, clip: float, table: np.ndarray) -> None:
    n = series.shape[1] - 1
    z, squares = np.empty(n), np.empty(n)
    for row in range(len(series)):
        x, out = series[row], table[row]
        mean, scatter = (x[n] - x[0]) / n, 0.0
        for t in range(n):
            z[t] = x[t + 1] - x[t] - mean
            scatter += z[t] * z[t]
        scale = math.sqrt(n / scatter) if scatter > 0 else 0.0
        third = fourth = 0.0
        for t in range(n):
            z[t] *= scale
            squares[t] = z[t] * z[t] - 1
            third += z[t] * z[t] * z[t]
            fourth += squares[t] * squares[t]
        peak, drawdown, worst = x[0], 0.0, 0.0
        fast = slow = recent = 0.0
        for t in range(n):
            peak = max(peak, x[t + 1])
            drawdown, worst = max(drawdown, peak - x[t + 1]), min(worst, z[t])
            fast += squares[t] * squares[t - 1] if t else 0.0
            slow += squares[t] * recent
            recent += squares[t] - (squares[t - _SLOW_LAGS] if t >= _SLOW_LAGS else 0.0)
        spread = max(fourth, 1e-9)
        out[0], out[1], out[2], out[3], out[4] = mean, scatter / (n - 1), third / n, fourth / n + 1, worst
        out[5], out[6], out[7] = fast / spread, slow / spread / _SLOW_LAGS, drawdown
        _variance_ratios(z, spans, clip, out[_FIXED:])


@kernel(fastmath=REORDER)
def _variance_ratios(z: np.ndarray, spans: np.ndarray, clip: float, out: np.ndarray) -> None:
    """For each span, the ratio of standardised moves `z` (which it clips), and then that ratio's noise."""
    n, total, scatter = len(z), 0.0, 1e-300
    for t in range(n):
        z[t] = min(max(z[t], -clip), clip)
        total += z[t]
    once, twice = np.zeros(n + 1), np.zeros(n + 2)  # running sums, and theirs
    for t in range(n):
        z[t] -= total / n
        scatter += z[t] * z[t]
        once[t + 1] = once[t] + z[t]
        twice[t + 2] = twice[t + 1] + once[t + 1]
    for k, span in enumerate(spans):
        # Lo and MacKinlay's ratio is 1 + 2 sum(z past) / sum(z^2), where `past` weighs lag j by 1 - j / span.
        cross = plain = weighted = 0.0
        for t in range(n):
            past = once[t] - (twice[t + 1] - twice[max(t + 1 - span, 0)]) / span
            cross += z[t] * past
            plain += past * past
            weighted += past * past * z[t] * z[t]
        out[2 * k] = 1 + 2 * cross / scatter
        out[2 * k + 1] = math.sqrt(weighted / plain * n / scatter) if weighted > 0 else 1.0
