"""Positions into returns, and returns into scores. One file, since the cache misses edits to helpers elsewhere."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

from manypaths.core.jit import REORDER, kernel
from manypaths.core.moments import FLAT

# The columns of an overlay row; NaN switches one off.
STOP, TARGET, VOLATILITY, WINDOW, LEVERAGE, DRAWDOWN = range(6)


class Terms(NamedTuple):
    """How positions are booked."""

    compounds: bool  # prices; levels add up
    assets: int
    cost: float  # for each unit of change in position
    cash: float  # per period, taken off every return
    delay: int  # periods between a decision and its fill
    start: int  # the first move that is scored; -1 for the end of each rule's own warm-up


@kernel(inline="always")
def _held(value: Any) -> float:
    return np.float64(value) if value == value else 0.0


@kernel
def warm_up(positions: np.ndarray, assets: int) -> int:
    """Rows of flattened positions before the first that holds a number."""
    for index in range(len(positions)):
        if positions[index] == positions[index]:
            return index // assets
    return len(positions) // assets


@kernel(fastmath=REORDER)
def earn(positions: np.ndarray, moves: np.ndarray, terms: Terms, out: np.ndarray) -> None:
    """Fill `out` with each period's return after costs. Both inputs are flattened by row."""
    assets, cost, lag = terms.assets, terms.cost, min(terms.delay, len(out))
    out[:lag] = 0.0
    earned, moved = out[lag:], moves[lag * assets :]
    if assets > 1:
        for t in range(len(earned)):
            total = 0.0
            for index in range(t * assets, (t + 1) * assets):
                now, before = _held(positions[index]), _held(positions[index - assets]) if t else 0.0
                total += now * moved[index] - cost * abs(now - before)
            earned[t] = total
    elif cost == 0:
        for t in range(len(earned)):
            earned[t] = _held(positions[t]) * moved[t]
    elif len(earned):
        earned[0] = _held(positions[0]) * moved[0] - cost * abs(_held(positions[0]))
        later, earned, moved = positions[1:], earned[1:], moved[1:]
        for t in range(len(earned)):
            now = _held(later[t])
            earned[t] = now * moved[t] - cost * abs(now - _held(positions[t]))


@kernel(fastmath=REORDER)
def settle(returns: np.ndarray, terms: Terms) -> float:
    """End the record at ruin, in place, and give its per-period Sharpe: 0 if constant, at most 0 if ruined."""
    count = len(returns)
    if count < 2:
        return np.nan
    anchor, total, squares, wiped = returns[0], 0.0, 0.0, 0
    for t in range(count):
        shifted = returns[t] - anchor
        total += shifted
        squares += shifted * shifted
        wiped += returns[t] <= -1.0
    ruined = terms.compounds and wiped > 0
    if ruined:
        last = 0
        while not returns[last] <= -1.0:
            last += 1
        returns[last], returns[last + 1 :] = -1.0, 0.0
        anchor, total, squares = 0.0, 0.0, 0.0
        for t in range(last + 1):
            total += returns[t]
            squares += returns[t] * returns[t]
    if not math.isfinite(squares):
        return np.nan
    mean, deviation = anchor + total / count, math.sqrt(abs(squares - total * total / count) / (count - 1))
    sharpe = (mean - terms.cash) / deviation if deviation > FLAT * abs(mean) else 0.0
    return min(sharpe, 0.0) if ruined else sharpe


@kernel
def overlaid(positions: np.ndarray, moves: np.ndarray, terms: Terms, overlay: np.ndarray) -> np.ndarray:
    """Flattened positions after stops and targets, then volatility targeting, then drawdown sizing."""
    out, assets = positions.astype(np.float64), terms.assets
    for asset in range(assets):
        held, moved = out[asset::assets], moves[asset::assets]
        if not (math.isnan(overlay[STOP]) and math.isnan(overlay[TARGET])):
            _stop(held, moved, terms.compounds, overlay[STOP], overlay[TARGET])
        if not math.isnan(overlay[VOLATILITY]):
            _target_volatility(held, moved, overlay[VOLATILITY], int(overlay[WINDOW]), overlay[LEVERAGE])
    if not math.isnan(overlay[DRAWDOWN]):
        _size_by_drawdown(out, moves, terms, overlay[DRAWDOWN])
    return out


@kernel
def _stop(held: np.ndarray, moves: np.ndarray, compounds: bool, stop: float, target: float) -> None:
    """Leave at the first close past either level, and stay out until the signal changes side."""
    side, change, stopped = 0.0, 0.0, False
    for t in range(len(held)):
        wanted = np.sign(_held(held[t]))
        if wanted != side:
            side, change, stopped = wanted, 0.0, False
        elif side != 0:
            change += moves[t - 1] * (1 + change if compounds else 1.0)
            stopped = stopped or side * change <= -stop or side * change >= target
        if stopped:
            held[t] = 0.0


@kernel
def _target_volatility(held: np.ndarray, moves: np.ndarray, target: float, window: int, most: float) -> None:
    squares = 0.0
    for t in range(len(held)):
        if t > 0:
            squares += moves[t - 1] ** 2 - (moves[t - 1 - window] ** 2 if t > window else 0.0)
        held[t] *= min(most, target / math.sqrt(max(squares, 1e-300) / window)) if t >= window else np.nan


@kernel
def _size_by_drawdown(held: np.ndarray, moves: np.ndarray, terms: Terms, limit: float) -> None:
    """Size by the drawdown of the rule at full size, which can recover while the account is out."""
    full = np.empty(len(moves) // terms.assets)
    earn(held, moves, Terms(terms.compounds, terms.assets, 0.0, 0.0, 0, 0), full)
    depth = 0.0
    for t in range(len(full)):
        depth = max(0.0, depth - full[t] * (1 - depth if terms.compounds else 1.0))
        for index in range((t + 1) * terms.assets, (t + 2) * terms.assets):
            held[index] *= max(0.0, 1 - depth / limit)


@kernel
def risks(returns: np.ndarray, compounds: bool) -> np.ndarray:
    """For each row: the deepest drawdown, the growth per period (in logs if it compounds), the longest spell down."""
    out = np.empty((3, len(returns)))
    for path, row in enumerate(returns):
        depth = deepest = total = 0.0
        wealth, spell, longest = 1.0, 0, 0
        for value in row:
            depth = max(0.0, depth - value * (1 - depth if compounds else 1.0))
            deepest, spell = max(deepest, depth), spell + 1 if depth > 1e-12 else 0
            longest, total, wealth = max(longest, spell), total + value, wealth * (1 + value)
        out[0, path], out[2, path] = deepest, longest
        out[1, path] = (np.log(max(wealth, 0.0)) if compounds else total) / len(row)
    return out


@intrinsic
def _typed_row(context: Any, row: Any, template: Any) -> Any:
    """A tuple like `template`, with its numbers taken from a row of floats."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data, items = context.make_array(row)(context, builder, values[0]).data, []
        for index, kind in enumerate(template):
            if isinstance(kind, types.Number | types.Boolean):
                number = builder.load(builder.gep(data, [context.get_constant(types.intp, index)]))
                items.append(context.cast(builder, number, types.float64, kind))
            else:
                items.append(builder.extract_value(values[1], index))
                context.nrt.incref(builder, kind, items[-1])
        return context.make_tuple(builder, template, items)

    return template(row, template), build


@kernel
def drive(
    rule: Any,
    template: tuple[Any, ...],
    numbers: np.ndarray,
    overlays: np.ndarray | None,
    paths: np.ndarray,
    terms: Terms,
    drift: np.ndarray,
    sharpes: np.ndarray,
    summed: np.ndarray,
) -> None:
    """Trade each row of `numbers` on each path. The returns are added to `summed`, unless that is empty."""
    assets, periods = terms.assets, paths.shape[1] - 1
    moves, earning, returns = np.empty(periods * assets), np.empty(periods * assets), np.empty(periods)
    for path in range(len(paths)):
        series = paths[path]
        before = series.reshape(-1)
        after = before[assets:]
        for index in range(len(moves)):
            moves[index] = after[index] / before[index] - 1 if terms.compounds else after[index] - before[index]
        for index in range(len(moves)):
            earning[index] = moves[index] - drift[index]
        for configuration in range(len(numbers)):
            positions = rule(series, *_typed_row(numbers[configuration], template)).ravel()
            if len(positions) != len(before):
                raise ValueError("the rule did not return one position for each row")
            if overlays is None:
                earn(positions, earning, terms, returns)
                first = warm_up(positions, assets) if terms.start < 0 else terms.start
            else:
                sized = overlaid(positions, moves, terms, overlays[configuration])
                earn(sized, earning, terms, returns)
                first = warm_up(sized, assets) if terms.start < 0 else terms.start
            sharpes[path, configuration] = settle(returns[first:], terms)
            if len(summed):
                into = summed[path]
                for t in range(periods):
                    into[t] += returns[t]
