"""Compiled random draws. Each call takes one seed from the caller's generator and expands it with SplitMix64."""

import math

import numpy as np

from manypaths.core.jit import kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_UNIT = 2.0**-53
_TAIL, _AREA = 3.6541528853610088, 0.004928673233974658  # Marsaglia and Tsang's ziggurat of 256 equal layers


def _layer_widths() -> np.ndarray:
    widths = [_AREA / math.exp(-(_TAIL**2) / 2), _TAIL]
    while len(widths) < 256:
        widths.append(math.sqrt(-2 * math.log(_AREA / widths[-1] + math.exp(-(widths[-1] ** 2) / 2))))
    return np.array([*widths, 0.0])


_WIDTH = _layer_widths()
_HEIGHT = np.exp(-(_WIDTH**2) / 2)
_SCALE = _WIDTH * 2.0**-52


def _seed(rng: np.random.Generator) -> np.uint64:
    return np.uint64(rng.bit_generator.random_raw())


def fill_normal(out: np.ndarray, rng: np.random.Generator) -> None:
    """Fill a C-ordered array with standard normal draws."""
    _normals(_seed(rng), out.reshape(-1))


def walk_chain(states: np.ndarray, rng: np.random.Generator, initial: np.ndarray, transitions: np.ndarray) -> None:
    """Fill uint32 (paths, steps) with the states of a Markov chain.

    `transitions` has a row for each context: the last few states, read as the digits of one number. `initial` draws
    the context, whose last state fills step 0.
    """
    contexts = np.searchsorted(_cumulative(initial), rng.random(len(states)), side="right")
    _walk(_seed(rng), contexts, _cumulative(transitions), states)


def _cumulative(probabilities: np.ndarray) -> np.ndarray:
    """Ends on exactly 1, so that rounding cannot reach a state of no probability."""
    sums = probabilities.cumsum(axis=-1)
    return sums / sums[..., -1:]


def fill_members(
    out: np.ndarray, rng: np.random.Generator, states: np.ndarray, members: np.ndarray, edges: np.ndarray
) -> None:
    """For each state s, draw one of `members[edges[s]:edges[s + 1]]`."""
    _pick(_seed(rng), states.reshape(-1), members, edges, out.reshape(-1))


def fill_blocks(
    planes: np.ndarray, rng: np.random.Generator, moves: np.ndarray, starts: int, block: int, geometric: bool
) -> None:
    """Fill (assets, paths, steps) from step 1 with blocks of (assets, periods), the same blocks for every asset."""
    _blocks(_seed(rng), moves, starts, block, geometric, planes)


@kernel(inline="always")
def _bits(state: np.uint64) -> np.uint64:
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@kernel
def _uniform(state: np.uint64) -> np.float64:
    """In [0, 1)."""
    return np.int64(_bits(state) >> np.uint64(11)) * _UNIT


@kernel
def _normals(state: np.uint64, out: np.ndarray) -> None:
    for i in range(len(out)):
        state += _GOLDEN
        bits = _bits(state)
        layer = bits & np.uint64(255)
        x = (np.int64(bits) >> 11) * _SCALE[layer]
        out[i] = x if abs(x) < _WIDTH[layer + np.uint64(1)] else _normal_at_edge(bits)


@kernel
def _normal_at_edge(bits: np.uint64) -> float:
    """The 1.5% of draws that fall outside their layer's rectangle go on with a stream of their own."""
    state = bits
    while True:
        layer = np.int64(bits & np.uint64(255))
        x = (np.int64(bits) >> 11) * _SCALE[layer]
        if abs(x) < _WIDTH[layer + 1]:
            return x
        while layer == 0:
            state += _GOLDEN + _GOLDEN
            excess = -math.log(1 - _uniform(state - _GOLDEN)) / _TAIL
            if -2 * math.log(1 - _uniform(state)) > excess * excess:
                return math.copysign(_TAIL + excess, x)
        state += _GOLDEN + _GOLDEN
        if _HEIGHT[layer] + _uniform(state - _GOLDEN) * (_HEIGHT[layer + 1] - _HEIGHT[layer]) < math.exp(-x * x / 2):
            return x
        bits = _bits(state)


@kernel
def _walk(state: np.uint64, contexts: np.ndarray, cumulative: np.ndarray, out: np.ndarray) -> None:
    rows, count = cumulative.shape
    shifted = np.empty(rows, np.uint32)
    for context in range(rows):
        shifted[context] = context * count % rows
    last = len(out) - 1
    # Two paths at a time, so that one's table look-up overlaps the other's.
    for path in range(0, last + 1, 2):
        one, two = out[path], out[min(path + 1, last)]
        a, b = np.uint64(contexts[path]), np.uint64(contexts[min(path + 1, last)])
        one[0], two[0] = np.int64(a) % count, np.int64(b) % count
        for t in range(1, len(one)):
            state += _GOLDEN + _GOLDEN
            u, v = _uniform(state - _GOLDEN), _uniform(state)
            i = j = np.uint64(0)
            k = np.uint64(0)
            while k < np.uint64(count - 1):
                i += np.uint64(u >= cumulative[a, k])
                j += np.uint64(v >= cumulative[b, k])
                k += np.uint64(1)
            one[np.uint64(t)], two[np.uint64(t)] = i, j
            a, b = shifted[a] + i, shifted[b] + j


@kernel
def _pick(state: np.uint64, states: np.ndarray, members: np.ndarray, edges: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(states)):
        state += _GOLDEN
        first, end = edges[states[i]], edges[states[i] + np.uint64(1)]
        out[i] = members[np.uint64(first + np.int64(_uniform(state) * (end - first)))]


@kernel
def _blocks(state: np.uint64, moves: np.ndarray, starts: int, block: int, geometric: bool, out: np.ndarray) -> None:
    assets, paths, steps = out.shape
    periods = moves.shape[1]
    spread = 1 / math.log1p(-1 / block) if block > 1 else 0.0
    for path in range(paths):
        t = 1
        while t < steps:
            state += _GOLDEN + _GOLDEN
            source = int(_uniform(state) * starts)
            length = 1 + int(math.log(1 - _uniform(state - _GOLDEN)) * spread) if geometric else block
            end = min(steps, t + length)
            while t < end:
                run = min(end - t, periods - source)
                for asset in range(assets):
                    for k in range(run):
                        out[asset, path, np.uint64(t + k)] = moves[asset, np.uint64(source + k)]
                t, source = t + run, 0
