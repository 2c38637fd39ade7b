"""Estimate a copula, and smooth a marginal."""

import math

import numpy as np

from manypaths.models.parameters import cholesky
from manypaths.models.shocks import normal_to_t

_DF_RANGE = (2.0, 100.0)
_SMOOTHED_SIZE = 32_768
_GOLDEN = (math.sqrt(5) - 1) / 2


def fit_dependence(shocks: np.ndarray, *, student: bool) -> tuple[np.ndarray, float | None]:
    """The correlation and degrees of freedom of the copula of (assets, periods), from their ranks alone."""
    from scipy import optimize, special, stats

    scores = special.ndtri(stats.rankdata(shocks, axis=1) / (shocks.shape[1] + 1))
    gaussian = np.corrcoef(scores)
    if not student:
        return gaussian, None
    best = optimize.minimize_scalar(
        lambda log_df: -_profile(scores, gaussian, math.exp(log_df))[0],
        bounds=np.log(_DF_RANGE),
        method="bounded",
        options={"xatol": 0.02},
    )
    df = round(math.exp(best.x), 1)
    return _profile(scores, gaussian, df)[1], df


def _profile(scores: np.ndarray, correlation: np.ndarray, df: float) -> tuple[float, np.ndarray]:
    """A t copula's log-likelihood per period at its best correlation, and that correlation."""
    x, assets = scores.copy(), len(scores)
    normal_to_t(x, df)
    for _ in range(4):
        correlation = _unit_diagonal((x / (df + _distances(x, cholesky(correlation)))) @ x.T)
    factor = cholesky(correlation)
    constant = math.lgamma((df + assets) / 2) + (assets - 1) * math.lgamma(df / 2) - assets * math.lgamma((df + 1) / 2)
    joint = -(df + assets) / 2 * np.log1p(_distances(x, factor) / df).mean() - np.log(np.diag(factor)).sum()
    return constant + joint + (df + 1) / 2 * assets * np.log1p(x * x / df).mean(), correlation


def _distances(x: np.ndarray, factor: np.ndarray) -> np.ndarray:
    return np.square(np.linalg.inv(factor) @ x).sum(axis=0)


def nearest_correlation(matrix: np.ndarray) -> np.ndarray:
    """A valid correlation matrix close to a symmetric one."""
    values, vectors = np.linalg.eigh(matrix)
    return _unit_diagonal((vectors * values.clip(1e-8)) @ vectors.T)


def _unit_diagonal(scatter: np.ndarray) -> np.ndarray:
    return scatter / np.sqrt(np.outer(np.diag(scatter), np.diag(scatter)))


def kernel_smoothed(shocks: np.ndarray) -> np.ndarray:
    """A dense, even sample of the shocks' Gaussian kernel density, at Silverman's bandwidth."""
    from scipy import special

    spread = np.subtract(*np.percentile(shocks, [75, 25])) / 1.34
    width = 0.9 * min(shocks.std(), spread or math.inf) * len(shocks) ** -0.2
    copies = max(4, _SMOOTHED_SIZE // len(shocks))
    # Each shock takes evenly spaced quantiles of its kernel, offset from its neighbour's.
    offsets = (0.5 + _GOLDEN * np.arange(len(shocks))) % 1
    return (np.sort(shocks)[:, None] + width * special.ndtri((np.arange(copies) + offsets[:, None]) / copies)).ravel()
