"""Sweeps whose truth is known. Each function returns (returns, true annual Sharpes, periods per year)."""

from functools import partial

import numpy as np
from scipy.signal import lfilter

VOLATILITY = 0.01


def factor_noise(rng, periods, trials, correlation):
    common = rng.standard_normal((periods, 1))
    return correlation**0.5 * common + (1 - correlation) ** 0.5 * rng.standard_normal((periods, trials))


def smooth_noise(rng, periods, trials):
    """Neighbours on a one-dimensional grid are nearly the same trial."""
    loadings = np.exp(-0.5 * ((np.linspace(0, 1, trials) - np.linspace(0, 1, 12)[:, None]) / 0.12) ** 2)
    shared = rng.standard_normal((periods, 12)) @ (loadings / np.linalg.norm(loadings, axis=0))
    return 0.95**0.5 * shared + 0.05**0.5 * rng.standard_normal((periods, trials))


def garch_shocks(rng, periods):
    shocks, variance = rng.standard_t(6, periods) / 1.5**0.5, 1.0
    for t in range(periods):
        shocks[t] *= variance**0.5
        variance = 0.02 + 0.08 * shocks[t] ** 2 + 0.9 * variance
    return shocks


def wandering_drift(rng, periods, size=0.19):
    return lfilter([size * (1 - 0.99**2) ** 0.5], [1, -0.99], rng.standard_normal(periods + 500))[500:]


def crossover_returns(shocks):
    """200 long-short moving-average rules on the prices that these shocks make, after 250 periods of warm-up."""
    sums = np.append(0, np.cumsum(np.cumprod(1 + VOLATILITY * shocks)))
    mean = {window: (sums[250:-1] - sums[250 - window : -1 - window]) / window for window in range(5, 251, 5)}
    sides = [np.sign(mean[fast] - mean[slow]) for fast in range(5, 55, 5) for slow in range(60, 260, 10)]
    return np.column_stack(sides) * shocks[250:, None]


def _padded(rng, shape):
    """A few trials with no edge among many steady losers, which drives PBO towards 0."""
    return rng.standard_normal(shape) - 0.25 * (np.arange(shape[1]) >= 10)


def _wandering(rng, shape):
    return rng.standard_normal(shape) + np.column_stack([wandering_drift(rng, shape[0], 0.1) for _ in range(shape[1])])


_NO_EDGE = {
    "independent": lambda rng, shape: rng.standard_normal(shape),
    "correlated": lambda rng, shape: factor_noise(rng, *shape, 0.8),
    "fat tails": lambda rng, shape: rng.standard_t(4, shape),
    "autocorrelated": lambda rng, shape: lfilter([1], [1, -0.3], rng.standard_normal(shape), axis=0),
    "option selling": lambda rng, shape: 0.3 * rng.standard_normal(shape) + 0.06 - 3 * (rng.random(shape) < 0.02),
    "rare trades": lambda rng, shape: rng.standard_normal(shape) * (rng.random(shape) < 0.02),
    "crossovers": lambda rng, shape: crossover_returns(rng.standard_normal(shape[0] + 250)),
    "padded with losers": _padded,
    "crossovers, GARCH": lambda rng, shape: crossover_returns(garch_shocks(rng, shape[0] + 250)),
    "correlated, autocorrelated": lambda rng, shape: lfilter([1], [1, -0.3], factor_noise(rng, *shape, 0.8), axis=0),
    "means wandering for months": _wandering,
    "smoothed over 5 days": lambda rng, shape: lfilter(np.ones(5), 5**0.5, rng.standard_normal(shape), axis=0),
}


def no_edge(kind, rng, periods=1260, trials=200, per_year=252):
    return VOLATILITY * _NO_EDGE[kind](rng, (periods, trials)), np.zeros(trials), per_year


def edge(kind, sharpe, rng, periods=1260, trials=200, per_year=252):
    position = np.linspace(0, 1, trials)
    truth, noise = {
        "needle": (np.arange(trials) == 0, 0),
        "tenth": (np.arange(trials) < trials // 10, 0),
        "plateau": (np.ones(trials), 0.8),
        "hill": (np.exp(-0.5 * ((position - 0.5) / 0.2) ** 2), None),
        "bell": (0.5 * rng.standard_normal(trials), 0.3),
        "cost slope": (0.5 - 2 * position**2, 0.5),
        "half losers": (np.where(position < 0.5, 0.3, -2.0), 0),
    }[kind]
    shocks = smooth_noise(rng, periods, trials) if noise is None else factor_noise(rng, periods, trials, noise)
    return VOLATILITY * (shocks + sharpe * truth / per_year**0.5), sharpe * truth, per_year


_MONTHLY_OPTIONS = partial(no_edge, "option selling", periods=60, per_year=12)
NO_EDGE = {kind: partial(no_edge, kind) for kind in _NO_EDGE} | {
    "one year, daily": partial(no_edge, "independent", periods=252, trials=50),
    "five years, monthly": partial(no_edge, "independent", periods=60, trials=50, per_year=12),
    "ten years, monthly, autocorrelated": partial(no_edge, "autocorrelated", periods=120, trials=50, per_year=12),
    "four years, monthly, fat tails": partial(no_edge, "fat tails", periods=48, trials=20, per_year=12),
    "five years, monthly, option selling": partial(_MONTHLY_OPTIONS, trials=50),
    "one trial": partial(no_edge, "independent", trials=1),
    "one trial, autocorrelated": partial(no_edge, "autocorrelated", trials=1),
}
EDGES = {
    f"{kind}, Sharpe {sharpe}": partial(edge, kind, sharpe)
    for kind, sharpe in {"needle": 1.5, "tenth": 1.0, "plateau": 1.0, "hill": 1.0}.items()
}

# No edge, but the record does not hold the evidence that would show it.
BEYOND_REACH = {
    "one trial, option selling, five years, monthly": partial(_MONTHLY_OPTIONS, trials=1),
    "one trial, mean wandering for months": partial(no_edge, "means wandering for months", trials=1),
}
