"""Bootstrap block lengths by Politis and White (2004), with Patton's correction (2009)."""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_QUIET_LAGS = 5


class BlockLengths(NamedTuple):
    """In periods; the stationary bootstrap's is a mean length."""

    stationary: float
    circular: float


def politis_white(series: np.ndarray) -> BlockLengths:
    """The lengths that best estimate the variance of the series' mean, from 1 to min(3 sqrt n, n / 3)."""
    n = len(series)
    widest = math.ceil(math.sqrt(n)) + _QUIET_LAGS
    size = 1 << (n + widest + _QUIET_LAGS).bit_length()
    covariances = np.fft.irfft(np.abs(np.fft.rfft(series - series.mean(), size)) ** 2)[: widest + _QUIET_LAGS + 1] / n
    quiet = np.abs(covariances[2:]) < 2 * math.sqrt(math.log10(n) / n) * covariances[0]
    runs = np.flatnonzero(sliding_window_view(quiet, _QUIET_LAGS).all(axis=1))
    width = min(2 * (runs[0] + 1), widest) if len(runs) else widest
    window = np.minimum(1, 2 * (1 - np.arange(width + 1) / width))
    longest = math.ceil(min(3 * math.sqrt(n), n / 3))
    return BlockLengths(*(min(max(b, 1.0), longest) for b in block_lengths(window * covariances[: width + 1], n)))


def block_lengths(covariances: np.ndarray, n: int) -> BlockLengths:
    """The best lengths for `n` observations with these autocovariances at lags 0, 1, 2 and so on."""
    bias = 2 * float(np.arange(len(covariances)) @ covariances)
    variance = float(2 * covariances.sum() - covariances[0])
    stationary = ((bias / variance) ** 2 * n) ** (1 / 3) if variance else 1.0
    return BlockLengths(stationary, stationary * 1.5 ** (1 / 3))
