"""The Sharpe ratio to expect live: the winner's, with selection taken out by empirical Bayes.

A trial's Sharpe is the sweep's average plus its own lead over that average. Choosing the best trial inflates the
lead alone, so the lead is judged against the leads of the other trials, once their noise is taken out.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import log_ndtr

from manypaths.core.errors import whole_number
from manypaths.core.moments import Moments, block_moments
from manypaths.core.random import stream
from manypaths.core.result import Result, result
from manypaths.core.trials import Trials, as_trials
from manypaths.stats.dependence import fine_edges, independent_blocks, unit_sums
from manypaths.stats.sharpe import record_of

# Before any data, an annual Sharpe or a lead is Student-t about 0 at this scale, so a strong record escapes it.
_PRIOR_SCALE = 1.0
_RESOLUTION = 0.35  # standard errors: taking noise out of the leads cannot place them more finely
_REFITS, _DRAWS = 30, 200
_LEADS = np.linspace(-9, 5, 85)  # candidate true leads, in standard errors from the winner's observed one
_ERRORS = np.linspace(-5, 5, 61)


@result
class ExpectedSharpe(Result):
    """The annual Sharpe to expect if the market stays as it was, with a 90% interval for that true figure."""

    value: float
    low: float
    high: float
    backtest: float


@dataclass(frozen=True)
class _Belief:
    """A distribution on a set of points."""

    points: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, weights: np.ndarray) -> "_Belief":
        return cls(points, weights / weights.sum())

    def plus(self, other: "_Belief") -> "_Belief":
        return _Belief(np.add.outer(self.points, other.points).ravel(), np.outer(self.weights, other.weights).ravel())

    def mixed(self, other: "_Belief", share: float) -> "_Belief":
        return _Belief(
            np.append(self.points, other.points), np.append(self.weights * (1 - share), other.weights * share)
        )

    def summary(self, backtest: float) -> ExpectedSharpe:
        order = np.argsort(self.points)
        low, high = np.interp([0.05, 0.95], np.cumsum(self.weights[order]), self.points[order])
        value = min(float(self.points @ self.weights), backtest)  # the prior may lower a result, never raise it
        return ExpectedSharpe(value, min(float(low), value), max(float(high), value), backtest)


def expected_sharpe(trials: Any, *, extra_trials: int = 0, seed: int = 0) -> ExpectedSharpe:
    """The best trial's annual Sharpe with the effect of choosing it taken out, and a 90% interval.

    `extra_trials`, whose returns are gone, count as independent trials with no edge.

    >>> noise = np.random.default_rng(0).normal(0, 0.01, (1260, 200))
    >>> forecast = expected_sharpe(Trials(noise, periods_per_year=252))
    >>> forecast.backtest > 1, abs(forecast.value) < 0.3
    (True, True)
    """
    return forecast(as_trials(trials), None, whole_number("extra_trials", extra_trials, 0), seed)


def forecast(
    trials: Trials, winner: int | None, extra_trials: int, seed: int, workers: int | None = None
) -> ExpectedSharpe:
    """The forecast for one column, by default the best."""
    fine = block_moments(trials.returns, fine_edges(*trials.returns.shape), workers=workers)
    sharpes, live = fine.sharpe() * math.sqrt(trials.periods_per_year), fine.deviation() > 0
    winner = int(sharpes.argmax()) if winner is None else winner
    if not live[winner]:
        return ExpectedSharpe(0.0, 0.0, 0.0, 0.0)
    series = trials.returns[:, winner]
    blocks = independent_blocks(fine, series)
    # A winner's own skew is flattered by its selection, so it may widen the error but not narrow it.
    error = max(
        record_of(series, trials.periods_per_year).standard_error, math.sqrt(trials.periods_per_year / len(series))
    )
    own = int(np.count_nonzero(live[:winner]))
    belief = _from_sweep(sharpes[live], own, error, blocks if live.all() else blocks.columns(live), seed)
    if lost := extra_trials + len(trials.failed):
        belief = belief.mixed(_among_noise(sharpes[winner], error, lost), lost / (lost + len(sharpes) - 1))
    return belief.summary(float(sharpes[winner]))


def _from_sweep(sharpes: np.ndarray, winner: int, error: float, blocks: Moments, seed: int) -> _Belief:
    noise = unit_sums(blocks)
    noise *= error / math.sqrt(blocks.count.sum() * (1 - 1 / len(noise)))
    common = noise.mean(axis=1)
    noise -= common[:, None]
    errors = np.sqrt(np.einsum("ij,ij->j", noise, noise))
    average = sharpes.mean() + _ERRORS * math.sqrt(common @ common)
    belief = _Belief.of(average, _bell(_ERRORS) * _prior(average))
    leads, spread = sharpes - sharpes.mean(), math.sqrt(np.mean(errors**2))
    if spread < 1e-6 * error:  # one trial, or copies of it
        return _Belief(belief.points + leads[winner], belief.weights)
    noise /= np.maximum(errors, 1e-150)
    # The winner's near copies share its luck, so they are little evidence for it.
    weights = _independent_share(noise, seed) * (1 - np.clip(noise[:, winner] @ noise, 0, 1) ** 2) ** 2
    weights[winner] = 0
    return belief.plus(_lead(leads[winner], errors[winner], leads, spread, weights))


def _lead(observed: float, error: float, others: np.ndarray, spread: float, weights: np.ndarray) -> _Belief:
    """The winner's true lead. Its prior is the others' deconvolved leads, plus one trial's worth of the wide prior."""
    unit = max(error, spread)
    error, spread, leads = max(error, unit / 6), max(spread, unit / 6), observed + unit * _LEADS
    prior = wide = _prior(leads) * (leads[1] - leads[0])
    if (near := (others > leads[0]) & (weights > 0)).any():
        others = np.minimum(others[near], leads[-1])
        counts, edges = np.histogram(others, 60, (leads[0], leads[-1]), weights=weights[near])
        likelihood = _bell(((edges[1:] + edges[:-1])[:, None] / 2 - leads) / spread)
        # Starting from one shared lead, the fit spreads out only as far as the data push it.
        prior = _bell((leads - np.median(others)) / (_RESOLUTION * spread)) + 0.05 * wide
        for _ in range(_REFITS):
            prior = prior * ((counts / (likelihood @ prior + 1e-300)) @ likelihood) + wide
    blur = _bell((leads[:, None] - leads) / (_RESOLUTION * spread))
    return _Belief.of(leads, blur / blur.sum(axis=0) @ (prior * _bell((observed - leads) / error)))


def _among_noise(observed: float, error: float, lost: int) -> _Belief:
    """The winner's true Sharpe, had it been found among this many trials with no edge."""
    points = observed + error * _ERRORS
    wide = _prior(points) * (points[1] - points[0]) * _bell(_ERRORS)
    return _Belief.of(np.append(points, 0.0), np.append(wide, lost * _bell(np.array(observed / error))))


def _independent_share(noise: np.ndarray, seed: int) -> float:
    """What one of these unit-length columns is worth beside an independent one, judged by their typical maximum."""
    draws = stream(seed, "expected Sharpe").standard_normal((_DRAWS, len(noise)), np.float32)
    typical = np.median((draws @ noise.astype(np.float32)).max(axis=1))
    return float(np.clip(math.log(0.5) / log_ndtr(float(typical)), 1, noise.shape[1]) / noise.shape[1])


def _prior(sharpe: np.ndarray) -> np.ndarray:
    """Student's density at four degrees of freedom."""
    return 3 / 8 / _PRIOR_SCALE * (1 + (sharpe / _PRIOR_SCALE) ** 2 / 4) ** -2.5


def _bell(z: np.ndarray) -> np.ndarray:
    return np.exp(-0.5 * z * z)
