"""Equity curves thinned to what a chart can show."""

from typing import Any

import numpy as np

from manypaths.core.moments import even_edges

POINTS = 600


def equity(returns: np.ndarray, compounds: bool) -> np.ndarray:
    """Along the last axis: the growth of 1, or the running total."""
    return np.cumprod(np.maximum(1 + returns, 0), axis=-1) if compounds else np.cumsum(returns, axis=-1)


def drawdown(curve: np.ndarray, compounds: bool) -> np.ndarray:
    """How far below its peak a curve is: a fraction, or units."""
    peak = np.maximum(np.maximum.accumulate(curve), 1.0 if compounds else 0.0)
    return 1 - curve / peak if compounds else peak - curve


def thinned(dates: Any, compounds: bool, **returns: np.ndarray | None) -> dict[str, Any]:
    """`x` (dates, or period numbers), each named series' curve at those points, and the first one's drawdown."""
    curves = {name: equity(series, compounds) for name, series in returns.items() if series is not None}
    first = next(iter(curves.values()))
    edges = even_edges(first.shape[-1], min(first.shape[-1], POINTS))
    rows = edges[1:] - 1
    chart = {"x": rows + 1 if dates is None else np.asarray(dates)[rows], "compounds": compounds}
    if first.ndim == 1:
        chart["drawdown"] = np.maximum.reduceat(drawdown(first, compounds), edges[:-1])
    return chart | {name: np.ascontiguousarray(curve[..., rows]) for name, curve in curves.items()}
