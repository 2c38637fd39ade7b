"""Estimate and decode a Gaussian hidden Markov model. statsmodels is too slow to refit in every study."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from manypaths.core.jit import kernel

_LEAST_SIGMA = 0.05  # of the series' own; a regime would otherwise collapse on to repeated zeros
_SCOUTING, _ITERATIONS = 25, 400
_TOLERANCE = 1e-8  # gain in log-likelihood for each move
_TINY = 1e-200


class Estimate(NamedTuple):
    log_likelihood: float
    initial: np.ndarray
    transitions: np.ndarray
    mu: np.ndarray
    sigma: np.ndarray


def estimate(x: np.ndarray, states: int) -> Estimate | None:
    """The best fit to standardised moves from several starts; None if a regime stays empty."""
    scouts = [_improve(x, start, _SCOUTING) for start in _starts(x, states)]
    for scout in sorted(filter(None, scouts), key=lambda fit: -fit.log_likelihood):
        if fit := _improve(x, scout, _ITERATIONS):
            return fit
    return None


def log_likelihood(x: np.ndarray, *parameters: np.ndarray) -> float:
    """Given initial, transitions, mu and sigma."""
    return float(_forward(x, *parameters, *np.empty((2, len(x), len(parameters[0])))))


def decode(
    x: np.ndarray, initial: np.ndarray, transitions: np.ndarray, mu: np.ndarray, sigma: np.ndarray
) -> np.ndarray:
    scores = -(((x[:, None] - mu) / sigma) ** 2) / 2 - np.log(sigma)
    with np.errstate(divide="ignore"):
        scores[0] += np.log(initial)
        return _viterbi(scores, np.log(transitions))


def _starts(x: np.ndarray, states: int) -> Iterator[Estimate]:
    """Regimes first guessed from local volatility, from local drift, and from single moves."""
    for signal, window in ((np.abs(x), 21), (x, 21), (np.abs(x), 1), (x, 1)):
        groups = np.array_split(x[np.argsort(np.convolve(signal, np.ones(window), "same"), kind="stable")], states)
        stay = 0.95 if window > 1 else 0.5
        yield Estimate(
            -math.inf,
            np.full(states, 1 / states),
            stay * np.eye(states) + (1 - stay) / states,
            np.array([group.mean() for group in groups]),
            np.array([max(group.std(), 0.2) for group in groups]),
        )


def _improve(x: np.ndarray, fit: Estimate, iterations: int) -> Estimate | None:
    density, weights = np.empty((2, len(x), len(fit.mu)))
    for _ in range(iterations):
        score = _forward(x, *fit[1:], density, weights)
        flows, sums = _backward(x, fit.transitions, density, weights)
        if not (math.isfinite(score) and sums[0].min() > 0.5):
            return None
        # One step from the last move back to the first makes the regimes' shares stationary. Paths then keep the
        # history's drift and variance, and a regime entered once is not a trap.
        flows += np.outer(weights[-1], weights[0])
        mu = sums[1] / sums[0]
        sigma = np.sqrt(np.maximum(sums[2] / sums[0] - mu**2, _LEAST_SIGMA**2))
        settled = abs(score - fit.log_likelihood) < _TOLERANCE * len(x)
        fit = Estimate(score, sums[0] / len(x), flows / flows.sum(axis=1)[:, None], mu, sigma)
        if settled:
            break
    return fit


@kernel
def _forward(
    x: np.ndarray,
    initial: np.ndarray,
    transitions: np.ndarray,
    mu: np.ndarray,
    sigma: np.ndarray,
    density: np.ndarray,
    filtered: np.ndarray,
) -> float:
    """The log-likelihood. Fills each move's densities, scaled by its likelihood, and its filtered probabilities."""
    states, logs, inverse = len(mu), np.log(sigma), 1 / sigma
    total, product = -len(x) * math.log(2 * math.pi) / 2, 1.0
    for t in range(len(x)):
        peak = -math.inf
        for j in range(states):
            density[t, j] = -(((x[t] - mu[j]) * inverse[j]) ** 2) / 2 - logs[j]
            peak = max(peak, density[t, j])
        likelihood = 0.0
        for j in range(states):
            density[t, j] = 1.0 if density[t, j] == peak else math.exp(density[t, j] - peak) + _TINY
            prior = initial[j] if t == 0 else 0.0
            for i in range(states if t else 0):
                prior += filtered[t - 1, i] * transitions[i, j]
            filtered[t, j] = prior * density[t, j]
            likelihood += filtered[t, j]
        for j in range(states):
            filtered[t, j] /= likelihood
            density[t, j] /= likelihood
        total, product = total + peak, product * likelihood
        if product < 1e-50:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)


@kernel
def _backward(
    x: np.ndarray, transitions: np.ndarray, density: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Smooth the filtered `weights` in place. Returns expected transitions, and each regime's sums of 1, x and x^2."""
    states = len(transitions)
    flows, sums = np.zeros((states, states)), np.zeros((3, states))
    ahead, future = np.ones(states), np.ones(states)
    for t in range(len(x) - 1, -1, -1):
        for i in range(states if t < len(x) - 1 else 0):
            future[i] = 0.0
            for j in range(states):
                term = transitions[i, j] * ahead[j]
                future[i] += term
                flows[i, j] += weights[t, i] * term
        for i in range(states):
            weights[t, i] *= future[i]
            ahead[i] = density[t, i] * future[i]
            sums[0, i] += weights[t, i]
            sums[1, i] += weights[t, i] * x[t]
            sums[2, i] += weights[t, i] * x[t] * x[t]
    return flows, sums


@kernel
def _viterbi(scores: np.ndarray, log_transitions: np.ndarray) -> np.ndarray:
    periods, states = scores.shape
    source, path = np.zeros((periods, states), np.int64), np.zeros(periods, np.int64)
    for t in range(1, periods):
        for j in range(states):
            best = -math.inf
            for i in range(states):
                if scores[t - 1, i] + log_transitions[i, j] > best:
                    best, source[t, j] = scores[t - 1, i] + log_transitions[i, j], i
            scores[t, j] += best
    for j in range(states):
        if scores[-1, j] > scores[-1, path[-1]]:
            path[-1] = j
    for t in range(periods - 1, 0, -1):
        path[t - 1] = source[t, path[t]]
    return path
