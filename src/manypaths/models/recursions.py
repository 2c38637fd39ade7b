"""Compiled steps that turn draws into paths. Each works in place on C-ordered arrays with time along the last axis."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from manypaths.core.jit import kernel

_FUSED = {"contract"}
_LOG_LIMIT = 600.0  # keeps a price positive and finite
_VARIANCE_LIMIT = 400.0  # times the long-run variance; fat shocks in a row would otherwise compound without bound
_ROUNDER = 1.5 * 2**52  # adding it leaves the nearest integer in a float's low bits
_SERIES = tuple(1 / math.factorial(power) for power in range(12, -1, -1))


@contextmanager
def planes(out: np.ndarray, assets: int) -> Iterator[np.ndarray]:
    """Work on `out` as (assets, paths, steps), so that every kernel sees one asset in contiguous rows."""
    if out.ndim == 2 and assets == 1 and out.flags.c_contiguous and out.dtype == np.float64:
        yield out[None]
        return
    scratch = np.empty((assets, *out.shape[:2]))
    yield scratch
    out[...] = scratch.transpose(1, 2, 0).reshape(out.shape)


def integrate(
    moves: np.ndarray, kind: str, start: float, *, phi: float = 1, level: float = 0, drift: float = 0, scale: float = 1
) -> None:
    """Turn (paths, steps) of shocks e into x' = level + phi (x - level) + drift + scale e; in logs, for prices."""
    level = float(start if phi == 1 else level)
    if kind == "prices":
        _recur(moves, math.log(start / level), float(phi), float(drift), float(scale), 0.0)
        _grow(moves.reshape(-1), level)
    else:
        _recur(moves, start - level, float(phi), float(drift), float(scale), level)
    moves[:, 0] = start


@kernel(fastmath=_FUSED)
def _recur(x: np.ndarray, gap: float, phi: float, drift: float, scale: float, level: float) -> None:
    last = len(x) - 1
    # Four paths at a time hide the wait for each sum. Past the end the last path repeats, with the same result.
    for path in range(0, last + 1, 4):
        p, q, r, s = x[path], x[min(path + 1, last)], x[min(path + 2, last)], x[min(path + 3, last)]
        a = b = c = d = gap
        p[0] = q[0] = r[0] = s[0] = level + gap
        for step in range(1, len(p)):
            t = np.uint64(step)
            a = phi * a + (drift + scale * p[t])
            b = phi * b + (drift + scale * q[t])
            c = phi * c + (drift + scale * r[t])
            d = phi * d + (drift + scale * s[t])
            p[t], q[t], r[t], s[t] = level + a, level + b, level + c, level + d


@kernel(fastmath=_FUSED)
def _grow(x: np.ndarray, start: float) -> None:
    """start * exp(x), to the last digit or two. The C library's exp does not vectorise."""
    for i in range(len(x)):
        value = min(max(x[i], -_LOG_LIMIT), _LOG_LIMIT)
        rounded = value * 1.4426950408889634 + _ROUNDER
        twos = rounded - _ROUNDER
        rest = (value - twos * 0.6931471803691238) - twos * 1.9082149292705877e-10
        total = 0.0
        for term in _SERIES:
            total = total * rest + term
        x[i] = start * total * np.int64((np.float64(rounded).view(np.int64) + 1023) << 52).view(np.float64)


@kernel(fastmath=_FUSED)
def cluster(z: np.ndarray, variance: float, omega: float, alpha: float, gamma: float, beta: float, echo: float) -> None:
    """Turn (paths, steps) of unit shocks, from step 1, into GJR-GARCH moves with lag-1 autocorrelation `echo`."""
    for path in range(len(z)):
        row, h, move = z[path], variance, 0.0
        for step in range(1, len(row)):
            t = np.uint64(step)
            shock = row[t]
            move = echo * move + math.sqrt(h) * shock
            row[t] = move
            h = min(omega + h * (beta + shock * shock * (alpha + gamma * (shock < 0))), _VARIANCE_LIMIT * variance)


@kernel(fastmath=_FUSED)
def switch(z: np.ndarray, states: np.ndarray, means: np.ndarray, sigmas: np.ndarray) -> None:
    """Give each unit shock the mean and deviation of its state."""
    for i in range(len(z)):
        z[i] = means[states[i]] + sigmas[states[i]] * z[i]


@kernel(fastmath=_FUSED)
def correlate(z: np.ndarray, factor: np.ndarray) -> None:
    """Multiply (assets, draws) by a lower-triangular matrix. BLAS would start threads of its own."""
    mixed = np.empty(512)
    for first in range(0, z.shape[1], len(mixed)):
        for asset in range(len(z) - 1, -1, -1):
            mixed[:] = 0.0
            for other in range(asset + 1):
                weight, source = factor[asset, other], z[other, first : first + len(mixed)]
                for i in range(len(source)):
                    mixed[i] += weight * source[i]
            target = z[asset, first : first + len(mixed)]
            for i in range(len(target)):
                target[i] = mixed[i]
