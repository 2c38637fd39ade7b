"""Compiled random draws. Each call takes one seed from the caller's generator and expands it with SplitMix64."""

import math

import numpy as np

from manypaths.core.jit import kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_UNIT = 2.0**-53
_PRICE_LIMIT = 1e150  # keeps a price positive and finite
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


class Chain:
    """Draws the states of a Markov chain.

    `transitions` has a row for each context: the last few states, read as the digits of one number. `initial` draws
    the first context, whose last state fills step 0.
    """

    kind = "labels"

    def __init__(self, initial: np.ndarray, transitions: np.ndarray) -> None:
        self.initial = initial
        self._first = _cumulative(initial)
        self._thresholds = (_cumulative(transitions) * 2.0**32).round().astype(np.uint64)

    def fill(self, out: np.ndarray, rng: np.random.Generator) -> None:
        """Fill (paths, steps), in place if it holds 32-bit integers."""
        direct = out.dtype in (np.int32, np.uint32)
        states = out.view(np.uint32) if direct else np.empty(out.shape, np.uint32)
        contexts = self._first.searchsorted(rng.random(len(states)), side="right")
        _words(_seed(rng), states.reshape(-1))
        _walk(contexts.astype(np.uint64), self._thresholds, states)
        if not direct:
            out[:] = states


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
    planes: np.ndarray,
    rng: np.random.Generator,
    table: np.ndarray,
    *,
    starts: int,
    block: int,
    geometric: bool,
    compound: bool,
) -> None:
    """Fill (assets, paths, steps) from step 1 with the same blocks of every row of `table`, less its first column.

    With `compound` the rows are prices, and each block is scaled to carry on from the step before it.
    """
    _blocks(_seed(rng), table, starts, block, geometric, compound, planes)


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
def _words(state: np.uint64, out: np.ndarray) -> None:
    """Fill uint32 with random bits."""
    for i in range(len(out) // 2):
        bits = _bits(state + np.uint64(i + 1) * _GOLDEN)
        out[2 * i], out[2 * i + 1] = bits, bits >> np.uint64(32)
    out[-1] = _bits(state)


@kernel
def _walk(contexts: np.ndarray, thresholds: np.ndarray, out: np.ndarray) -> None:
    """Replace random words with states: a word's state is the number of its context's thresholds that it reaches."""
    rows, count = thresholds.shape
    flat, width, one = thresholds.reshape(-1), np.uint64(count), np.uint64(1)
    shifted = np.empty(rows * count, np.uint64)  # where the row that follows each (context, state) begins
    for cell in range(len(shifted)):
        shifted[cell] = cell % rows * count
    last = len(out) - 1
    # Four paths at a time, so that their look-ups overlap. Past the end the last path repeats, with the same result.
    for path in range(0, last + 1, 4):
        lanes = (path, min(path + 1, last), min(path + 2, last), min(path + 3, last))
        p, q, r, s = out[lanes[0]], out[lanes[1]], out[lanes[2]], out[lanes[3]]
        a, b, c, d = contexts[lanes[0]], contexts[lanes[1]], contexts[lanes[2]], contexts[lanes[3]]
        p[0], q[0], r[0], s[0] = a % width, b % width, c % width, d % width
        a, b, c, d = a * width, b * width, c * width, d * width
        for step in range(1, len(p)):
            t = np.uint64(step)
            i = j = m = n = k = np.uint64(0)
            while k < width - one:
                i += np.uint64(p[t] >= flat[a + k])
                j += np.uint64(q[t] >= flat[b + k])
                m += np.uint64(r[t] >= flat[c + k])
                n += np.uint64(s[t] >= flat[d + k])
                k += one
            p[t], q[t], r[t], s[t] = i, j, m, n
            a, b, c, d = shifted[a + i], shifted[b + j], shifted[c + m], shifted[d + n]


@kernel
def _pick(state: np.uint64, states: np.ndarray, members: np.ndarray, edges: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(states)):
        state += _GOLDEN
        first, end = edges[states[i]], edges[states[i] + np.uint64(1)]
        out[i] = members[np.uint64(first + np.int64(_uniform(state) * (end - first)))]


@kernel
def _blocks(
    state: np.uint64, table: np.ndarray, starts: int, block: int, geometric: bool, compound: bool, out: np.ndarray
) -> None:
    assets, paths, steps = out.shape
    periods = table.shape[1] - 1
    spread = 1 / math.log1p(-1 / block) if block > 1 else 0.0
    origin = state
    for asset in range(assets):
        state, values = origin, table[asset]
        for path in range(paths):
            t, row = 1, out[asset, path]
            level = row[0]
            while t < steps:
                state += _GOLDEN + _GOLDEN
                source = int(_uniform(state) * starts)
                length = 1 + int(math.log(1 - _uniform(state - _GOLDEN)) * spread) if geometric else block
                end = min(steps, t + length)
                while t < end:
                    run = min(end - t, periods - source)
                    scale = min(max(level, 1 / _PRICE_LIMIT), _PRICE_LIMIT) / values[source] if compound else 1.0
                    for k in range(run):
                        row[np.uint64(t + k)] = scale * values[np.uint64(source + 1 + k)]
                    t, source, level = t + run, 0, scale * values[source + run]
