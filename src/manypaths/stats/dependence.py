"""A sweep cut into blocks long enough to be treated as independent of each other."""

import math
from dataclasses import dataclass, fields
from itertools import pairwise

import numpy as np

from manypaths.core.blocklength import politis_white
from manypaths.core.errors import InputError
from manypaths.core.moments import Moments, block_moments

MIN_PERIODS = 8
_MOST_BLOCKS, _FEWEST_BLOCKS = 512, 12
_MOST_SUMS = 2**24  # very wide sweeps get fewer, longer blocks
_CELLS_AT_ONCE = 2**22
_POOLED_TRIALS = 512
# A test's size suffers more from bias than from noise, so it wants longer blocks than a variance estimate does.
_LENGTHEN = 1.6


@dataclass(frozen=True)
class Hedge:
    """Each trial's exposure to a benchmark, by least squares."""

    benchmark: np.ndarray
    betas: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray, benchmark: np.ndarray) -> "Hedge":
        centred = benchmark - benchmark.mean()
        return cls(benchmark, centred @ values / (centred @ centred))


def fine_edges(periods: int, trials: int) -> np.ndarray:
    if periods < MIN_PERIODS:
        raise InputError(
            f"{periods} periods are too few to judge: at least {MIN_PERIODS} are needed. Pass a longer record, and "
            "check that periods run down the rows."
        )
    length = -(-periods // max(128, min(_MOST_BLOCKS, _MOST_SUMS // trials)))
    return np.append(np.arange(0, periods, length), periods)


def hedged_moments(values: np.ndarray, edges: np.ndarray, hedge: Hedge | None, workers: int | None = None) -> Moments:
    """Block moments of the returns less their exposure, without a second copy of the matrix."""
    if hedge is None:
        return block_moments(values, edges, workers=workers)
    step = max(1, _CELLS_AT_ONCE // (int(edges[1]) * values.shape[1]))
    parts = []
    for first, last in pairwise([*range(0, len(edges) - 1, step), len(edges) - 1]):
        rows = slice(edges[first], edges[last])
        left = values[rows] - np.outer(hedge.benchmark[rows], hedge.betas)
        parts.append(block_moments(left, edges[first : last + 1] - edges[first], workers=workers))
    return Moments(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Moments)))


def independent_blocks(fine: Moments, leader: np.ndarray, length: int | None = None) -> Moments:
    """Join fine blocks into ones of `length` periods, by default as long as the sweep's memory asks.

    `leader` is the best trial's series, whose own memory counts even if the others have none.
    """
    size = int(fine.count[0])
    wanted = length or min(
        max(_LENGTHEN * politis_white(leader).circular, _pooled_length(fine)), len(leader) / _FEWEST_BLOCKS
    )
    factor = max(1, round(wanted / size))
    return fine if factor == 1 else fine.merged(np.arange(len(fine.count)) // factor)


def unit_sums(blocks: Moments) -> np.ndarray:
    """(blocks, trials): each block's total about the trial's mean, in its standard deviations; 0 if constant."""
    deviation = blocks.deviation()
    scale = np.divide(1, deviation, out=np.zeros_like(deviation), where=deviation > 0)
    return (blocks.total - np.outer(blocks.count, blocks.mean())) * scale


def _pooled_length(fine: Moments) -> float:
    """Three times the longest span at which neighbouring stretches of the trials still move together.

    Pooling the trials reveals memory that is too faint, or too slow, to show in any one of them.
    """
    trials = fine.total.shape[1]
    sums = unit_sums(fine.columns(np.arange(0, trials, -(-trials // _POOLED_TRIALS))))
    span, length = float(fine.count[0]), 1.0
    while len(sums) >= 2 * _FEWEST_BLOCKS:
        products = np.einsum("ij,ij->i", sums[1:], sums[:-1])
        variance = np.einsum("ij,ij->", sums, sums) / len(sums)
        together = products.mean() + variance / len(sums)  # centring pulls the products below zero
        if together > max(4 * products.std() / math.sqrt(len(products)), 0.03 * variance):
            length = 3 * span
        sums, span = sums[: len(sums) // 2 * 2].reshape(-1, 2, sums.shape[1]).sum(axis=1), 2 * span
    return length
