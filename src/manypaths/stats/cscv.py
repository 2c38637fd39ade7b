"""Combinatorially symmetric cross-validation on block sums.

Each split is screened in float32, eight trials at a time, by s|s|/w, which orders trials as their score does.
Any trial that the screen cannot separate from the winner is rescored in float64, so the ranks are exact.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from manypaths.core.execution import Runner
from manypaths.core.jit import kernel
from manypaths.core.moments import FLAT
from manypaths.core.random import stream

SHARPE, SORTINO, MEAN = range(3)
TIE = 1e-12  # scores this close, relative to their size, differ only by rounding
_LANES = 32
_PAD = -1e6  # a block sum that ranks below every real trial
_TILE_CELLS = 1_500_000
_CELLS_PER_TASK = 20_000_000
_TILE_SIDE = 128


@dataclass(frozen=True)
class Blocks:
    """What CSCV needs of a matrix. `spread` is each block's scatter (Sharpe) or its squared losses (Sortino)."""

    metric: int
    count: np.ndarray
    total: np.ndarray
    spread: np.ndarray


@dataclass(frozen=True)
class Splits:
    """The splits that hold block 0 in sample, as bit masks; their complements are scored with them.

    Block b is bit (blocks - 1 - b), so that descending masks are in the order of `itertools.combinations`.
    A tile is (lefts, where each left's splits begin, rights), and stands for every `left | right`.
    """

    blocks: int
    pairs: int
    right_bits: int
    tiles: tuple[tuple[np.ndarray, np.ndarray, np.ndarray], ...]

    def masks(self) -> np.ndarray:
        """Every in-sample mask, complements included."""
        first = np.empty(self.pairs, np.int64)
        for lefts, starts, rights in self.tiles:
            first[starts[:, None] + np.arange(len(rights))] = lefts[:, None] | rights
        return np.concatenate([first, first[::-1] ^ (2**self.blocks - 1)])


@lru_cache(maxsize=8)
def all_splits(blocks: int) -> Splits:
    half = blocks // 2
    halves = np.arange(2**half - 1, -1, -1)
    lefts = halves[: 2 ** (half - 1)]
    needed = half - np.bitwise_count(lefts).astype(np.int64)
    sizes = np.array([math.comb(half, k) for k in range(half)])[needed]
    starts = np.cumsum(sizes) - sizes
    tiles = tuple(
        (lefts[needed == k] << half, starts[needed == k], halves[np.bitwise_count(halves) == k]) for k in range(half)
    )
    return Splits(blocks, int(sizes.sum()), 2**half - 1, tiles)


def sampled_splits(blocks: int, pairs: int, seed: int) -> Splits:
    bits = stream(seed, "splits").permuted(np.tile(np.arange(blocks - 1), (pairs, 1)), axis=1)[:, : blocks // 2 - 1]
    lefts = (np.int64(1) << bits).sum(axis=1) | (1 << (blocks - 1))
    return Splits(blocks, pairs, 0, ((lefts, np.arange(pairs), np.zeros(1, np.int64)),))


def cross_validate(blocks: Blocks, splits: Splits, workers: int | None = None) -> np.ndarray:
    """Rows: each split's winner, its out-of-sample rank, its in-sample score and its out-of-sample score."""
    trials = blocks.total.shape[1]
    screen, exact, irregular = _prepare(blocks.metric, blocks.count, blocks.total, blocks.spread)
    out = np.empty((4, 2 * splits.pairs))
    across = max(1, min(_TILE_SIDE, _TILE_CELLS // trials))
    down = max(1, min(2 * _TILE_SIDE, _CELLS_PER_TASK // (across * (trials + 100 * len(irregular)))))
    tasks = [
        (lefts[i : i + down], starts[i : i + down] + j, rights[j : j + across])
        for lefts, starts, rights in splits.tiles
        for i in range(0, len(lefts), down)
        for j in range(0, len(rights), across)
    ]
    tasks.sort(key=lambda task: -len(task[0]) * len(task[2]))
    shared = (splits.right_bits, blocks.metric, blocks.count, screen, exact, irregular, out)
    Runner(workers=workers).map(lambda task: _score_tile(*task, *shared), tasks)
    return out


def mean_scores(blocks: Blocks, masks: np.ndarray, workers: int | None = None) -> np.ndarray:
    """The average score of all trials on the blocks of each mask."""
    step = max(1, _CELLS_PER_TASK // (10 * blocks.total.shape[1]))
    parts = Runner(workers=workers).map(
        lambda i: _mean_scores(blocks.metric, blocks.count, blocks.total, blocks.spread, masks[i : i + step]),
        range(0, len(masks), step),
    )
    return np.concatenate(parts)


@kernel
def _prepare(
    metric: int, count: np.ndarray, total: np.ndarray, spread: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Scaled sums for the screen, sums for exact scores, and the trials that the screen cannot be trusted with."""
    blocks, trials = total.shape
    screen = np.empty((blocks, 2, -(-trials // _LANES) * _LANES))
    exact, sizes = np.empty((trials, blocks, 3)), np.zeros(trials)
    largest = 1e-300
    for block in range(blocks):
        for trial in range(screen.shape[2]):
            screen[block, 0, trial], screen[block, 1, trial] = _PAD, 1.0
        for trial in range(trials):
            mean = total[block, trial] / count[block]
            exact[trial, block, 0], exact[trial, block, 1] = total[block, trial], spread[block, trial]
            exact[trial, block, 2] = mean
            sizes[trial] += spread[block, trial] + mean * total[block, trial]
            largest = max(largest, sizes[trial])
    irregular, found = np.empty(trials, np.int64), 0
    for trial in range(trials):
        size = largest if metric == MEAN or sizes[trial] == 0 else sizes[trial]
        flat, flat_and_earning = 0, False
        for block in range(blocks):
            squares = exact[trial, block, 0] * exact[trial, block, 2]
            if metric != MEAN and exact[trial, block, 1] <= (100 * FLAT) ** 2 * squares + 1e-18 * size:
                flat += 1
                flat_and_earning |= squares != 0 or exact[trial, block, 1] != 0
        # Such a trial can have a half with a mean and no risk, where the score is set by convention.
        if 2 * flat >= blocks and flat_and_earning:
            irregular[found] = trial
            found += 1
            continue
        scale = 1 / math.sqrt(size)
        for block in range(blocks):
            weight = exact[trial, block, 1]
            if metric == SHARPE:
                weight += exact[trial, block, 0] * exact[trial, block, 2]
            screen[block, 0, trial] = exact[trial, block, 0] * scale
            screen[block, 1, trial] = 1.0 / blocks if metric == MEAN else weight / size
    return screen, exact, irregular[:found]


@kernel(forceinline=True)
def _finish(metric: int, count: float, mean: float, spread: float) -> float:
    if metric == MEAN:
        return mean
    if metric == SORTINO:
        return mean / math.sqrt(spread / count) if spread > 0 else (math.inf if mean > 0 else 0.0)
    deviation = math.sqrt(spread / (count - 1))
    return mean / deviation if deviation > FLAT * abs(mean) else 0.0


@kernel(forceinline=True)
def _exact(metric: int, count: np.ndarray, exact: np.ndarray, trial: int, members: np.ndarray, side: int) -> float:
    rows = total = spread = 0.0
    for k in range(members.shape[1]):
        block = members[side, k]
        rows += count[block]
        total += exact[trial, block, 0]
        spread += exact[trial, block, 1]
    mean = total / rows
    if metric == SHARPE:
        for k in range(members.shape[1]):
            block = members[side, k]
            spread += count[block] * (exact[trial, block, 2] - mean) ** 2
    return float(_finish(metric, rows, mean, spread))


@kernel(forceinline=True)
def _beats(score: float, other: float, metric: int) -> bool:
    size = min(abs(score), abs(other)) + (0.0 if metric == MEAN else 0.01)
    return score > other + TIE * size


@kernel
def _subset_sums(screen: np.ndarray, mask: int, bits: int, scratch: np.ndarray, out: np.ndarray) -> None:
    """Sums and weights over the blocks of `mask`, then over the rest of `bits`."""
    blocks, _, width = screen.shape
    for side in range(2):
        chosen = mask ^ (bits * side)
        for part in range(2):
            for trial in range(width):
                scratch[trial] = 1e-30 * part  # so that a half with no trades has key 0
            for block in range(blocks):
                if chosen >> (blocks - 1 - block) & 1:
                    for trial in range(width):
                        scratch[trial] += screen[block, part, trial]
            for trial in range(width):
                out[2 * side + part, trial] = scratch[trial]


@kernel(forceinline=True)
def _band(key: float, root_rows: float) -> tuple[np.float32, np.float32]:
    """The keys that float32 rounding could have moved past this one."""
    root = math.copysign(math.sqrt(abs(key)), key)
    slack = 8e-7 * abs(root) + 3e-7 * root_rows
    return np.float32((root - slack) * abs(root - slack)), np.float32((root + slack) * abs(root + slack))


@kernel(forceinline=True)
def _ordered(bits: np.int32) -> np.int32:
    """Map a float's bits to an integer of the same order, and back. An integer maximum vectorises."""
    return np.int32(bits ^ (bits >> 31 & 0x7FFFFFFF))


@kernel(forceinline=True)
def _screen(left: np.ndarray, right: np.ndarray, j: int, side: int, keys: np.ndarray) -> np.float32:
    top = np.int32(-(2**31))
    for trial in range(keys.shape[1]):
        total = left[2 * side, trial] + right[j, 2 * side, trial]
        key = total * abs(total) / (left[2 * side + 1, trial] + right[j, 2 * side + 1, trial])
        keys[side, trial] = key
        top = max(top, _ordered(np.float32(key).view(np.int32)))
    return np.int32(_ordered(top)).view(np.float32)


@kernel(forceinline=True)
def _at_least(keys: np.ndarray, side: int, low: np.float32) -> tuple[np.int32, np.int32]:
    """How many keys reach `low`, and the sum of their positions."""
    found = place = np.int32(0)
    for trial in range(keys.shape[1]):
        hit = np.int32(-np.int32(keys[side, trial] >= low))
        found = np.int32(found - hit)
        place = np.int32(place + (hit & np.int32(trial)))
    return found, place


@kernel(forceinline=True)
def _below(keys: np.ndarray, side: int, low: np.float32, high: np.float32) -> tuple[np.int32, np.int32]:
    under_low = under_high = np.int32(0)
    for trial in range(keys.shape[1]):
        under_low = np.int32(under_low + np.int32(keys[side, trial] < low))
        under_high = np.int32(under_high + np.int32(keys[side, trial] <= high))
    return under_low, under_high


@kernel
def _score_tile(
    lefts: np.ndarray,
    starts: np.ndarray,
    rights: np.ndarray,
    right_bits: int,
    metric: int,
    count: np.ndarray,
    screen: np.ndarray,
    exact: np.ndarray,
    irregular: np.ndarray,
    out: np.ndarray,
) -> None:
    blocks, _, width = screen.shape
    trials, root_rows = len(exact), math.sqrt(count.sum())
    scratch, members = np.empty(width), np.empty((2, blocks // 2), np.uint64)
    left, keys = np.empty((4, width), np.float32), np.empty((2, width), np.float32)
    right = np.empty((len(rights), 4, width), np.float32)
    close = np.empty(trials, np.int64)
    for j in range(len(rights)):
        _subset_sums(screen, rights[j], right_bits, scratch, right[j])
    for i in range(len(lefts)):
        _subset_sums(screen, lefts[i], (2**blocks - 1) ^ right_bits, scratch, left)
        for j in range(len(rights)):
            inside = 0
            for block in range(blocks):
                held = (lefts[i] | rights[j]) >> (blocks - 1 - block) & 1
                members[1 - held, held * inside + (1 - held) * (block - inside)] = block
                inside += held
            tops = _screen(left, right, j, 0, keys), _screen(left, right, j, 1, keys)
            for side in range(2):
                low, _ = _band(tops[side], root_rows)
                found, winner = _at_least(keys, side, low)
                if found == 1 and not len(irregular):
                    best = _exact(metric, count, exact, winner, members, side)
                else:
                    winner, best = -1, 0.0
                    for k in range(_gather(keys, side, low, np.float32(np.inf), irregular, close)):
                        score = _exact(metric, count, exact, close[k], members, side)
                        if winner < 0 or _beats(score, best, metric):
                            winner, best = close[k], score
                later = _exact(metric, count, exact, winner, members, 1 - side)
                low, high = _band(keys[1 - side, winner], root_rows)
                if (
                    keys[1 - side, winner] < -0.5 * _PAD**2
                ):  # the winner is irregular, so the screen says nothing of its rank
                    low, high = np.float32(-np.inf), np.float32(np.inf)
                under_low, under_high = _below(keys, 1 - side, low, high)
                rank = max(0, under_low - (width - trials) - len(irregular)) + 1.0
                if under_high - under_low > 1 or len(irregular):
                    rank -= 0.5  # the winner ties with itself below
                    for k in range(_gather(keys, 1 - side, low, high, irregular, close)):
                        score = _exact(metric, count, exact, close[k], members, 1 - side)
                        rank += 1.0 if _beats(later, score, metric) else 0.0 if _beats(score, later, metric) else 0.5
                split = starts[i] + j if side == 0 else out.shape[1] - 1 - starts[i] - j
                out[0, split], out[1, split], out[2, split], out[3, split] = winner, rank, best, later


@kernel
def _gather(
    keys: np.ndarray, side: int, low: np.float32, high: np.float32, irregular: np.ndarray, close: np.ndarray
) -> int:
    """List, in column order, the trials in the band and the irregular ones."""
    found = passed = 0
    for trial in range(len(close)):
        odd = passed < len(irregular) and irregular[passed] == trial
        passed += odd
        if odd | ((keys[side, trial] >= low) & (keys[side, trial] <= high)):
            close[found] = trial
            found += 1
    return found


@kernel(fastmath={"reassoc"})
def _mean_scores(
    metric: int, count: np.ndarray, total: np.ndarray, spread: np.ndarray, masks: np.ndarray
) -> np.ndarray:
    blocks, trials = total.shape
    out, means, spreads = np.empty(len(masks)), np.empty(trials), np.empty(trials)
    for index, mask in enumerate(masks):
        rows = 0.0
        for trial in range(trials):
            means[trial] = spreads[trial] = 0.0
        for block in range(blocks):
            if mask >> (blocks - 1 - block) & 1:
                share, per_row = count[block] / (rows + count[block]), 1 / count[block]
                between = rows * share if metric == SHARPE else 0.0
                rows += count[block]
                for trial in range(trials):
                    gap = total[block, trial] * per_row - means[trial]
                    means[trial] += gap * share
                    spreads[trial] += spread[block, trial] + between * gap * gap
        scores = 0.0
        for trial in range(trials):
            scores += _finish(metric, rows, means[trial], spreads[trial])
        out[index] = scores / trials
    return out
