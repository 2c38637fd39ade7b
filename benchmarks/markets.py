"""Markets whose truth is known, each with the search that a researcher would run on it."""

import numpy as np
from families import VOLATILITY, garch_shocks, wandering_drift

import manypaths as mp

PERIODS = 1510
CROSSOVERS = {"fast": range(5, 55, 5), "slow": range(60, 260, 10)}
FADES = {"window": range(20, 220, 20), "entry": np.linspace(1.0, 2.8, 10)}
RISING = 0.06  # a Sharpe near 1 for buy-and-hold


def on_prices(shocks, strategy=mp.strategies.ma_crossover, grid=CROSSOVERS, **params):
    market = mp.Market(100 * np.cumprod(1 + VOLATILITY * shocks), periods_per_year=252)
    return mp.search(strategy, market, grid=grid, params=params, cost_bps=1, workers=1)


def on_levels(levels, grid=FADES, **params):
    market = mp.Market(levels, kind="levels", periods_per_year=252)
    return mp.search(mp.strategies.mean_reversion, market, grid=grid, params=params, cost_per_unit=0.01, workers=1)


def with_hindsight(levels):
    """Fixed thresholds from the history's own mean and deviation, as the textbook rule has them."""
    grid = {"entry": np.linspace(1, 2.5, 7), "exit": [0, 0.25, 0.5]}
    return on_levels(levels, grid, mean=levels.mean(), sd=levels.std())


def spread(rng):
    return mp.models.OU(0.02, 0.048, 1.05).simulate(paths=1, steps=1250, seed=int(rng.integers(2**31)))[0]


NO_EDGE = {
    "driftless, trend rules": lambda rng: on_prices(rng.standard_normal(PERIODS)),
    "rising, long-only trend rules": lambda rng: on_prices(RISING + rng.standard_normal(PERIODS), long_only=True),
    "rising, long-only contrarian rules": lambda rng: on_prices(
        RISING + rng.standard_normal(PERIODS), mp.strategies.mean_reversion, FADES, long_only=True
    ),
    "GARCH, trend rules": lambda rng: on_prices(garch_shocks(rng, PERIODS).clip(-40, 40)),
    "random-walk spread, rolling rules": lambda rng: on_levels(rng.standard_normal(1250).cumsum()),
    "random-walk spread, hindsight thresholds": lambda rng: with_hindsight(rng.standard_normal(1250).cumsum()),
}
EDGES = {
    "trending prices": lambda rng: on_prices(wandering_drift(rng, PERIODS) + rng.standard_normal(PERIODS)),
    "reverting spread, rolling rules": lambda rng: on_levels(spread(rng)),
    "reverting spread, fixed thresholds": lambda rng: with_hindsight(spread(rng)),
}
