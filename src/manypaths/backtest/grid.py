"""A grid of parameters, spelled out."""

import inspect
import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from manypaths.core.errors import InputError

MAX_CONFIGURATIONS = 1_000_000

Grid = Mapping[str, Any] | Iterable[Mapping[str, Any]]


def configurations(
    grid: Grid | None, params: Mapping[str, Any] | None = None, where: Callable[..., Any] | None = None
) -> tuple[tuple[dict[str, Any], ...], dict[str, Any]]:
    """(each distinct point of the grid that `where` keeps, the fixed parameters)."""
    if not isinstance(params, Mapping | None):
        raise InputError(f"params must map each name to one value, not {params!r}.")
    fixed = {name: _plain(value) for name, value in (params or {}).items()}
    points = _product(grid or {}) if isinstance(grid, Mapping | None) else _listed(grid)
    for name in points[0].keys() & fixed.keys():
        raise InputError(f"{name!r} is both in the grid and in params. Keep it in one.")
    if where is not None:
        points = [point for point in points if _keeps(where, fixed | point)]
        if not points:
            raise InputError("`where` excludes every combination in the grid. It must be true for those to keep.")
    return tuple({identity(point): point for point in points}.values()), fixed


def identity(params: Mapping[str, Any]) -> tuple[tuple[str, Any], ...]:
    """Equal for equal configurations, whatever their order or number types."""
    items = ((name, value if isinstance(value, int | float | str) else repr(value)) for name, value in params.items())
    return tuple(sorted(items, key=lambda item: item[0]))


def _product(grid: Mapping[str, Any]) -> list[dict[str, Any]]:
    axes = {}
    for name, values in grid.items():
        if isinstance(values, str) or not isinstance(values, Iterable):
            values = [values]
        axes[name] = values if hasattr(values, "__len__") else list(itertools.islice(values, MAX_CONFIGURATIONS + 1))
        if not len(axes[name]):
            raise InputError(f"The grid has no values for {name!r}. Give it at least one.")
    _within_limit(math.prod(map(len, axes.values())))
    rows = itertools.product(*([_plain(value) for value in values] for values in axes.values()))
    return [dict(zip(axes, row, strict=True)) for row in rows]


def _listed(grid: Any) -> list[dict[str, Any]]:
    points = list(itertools.islice(grid, MAX_CONFIGURATIONS + 1)) if isinstance(grid, Iterable) else []
    if not points or not all(isinstance(point, Mapping) for point in points):
        raise InputError(
            'grid must map names to their values, such as {"fast": [10, 20]}, or be a list of such points.'
        )
    _within_limit(len(points))
    return [{name: _plain(value) for name, value in point.items()} for point in points]


def _within_limit(count: int) -> None:
    if count > MAX_CONFIGURATIONS:
        raise InputError(f"The grid has {count:,} points, past the limit of {MAX_CONFIGURATIONS:,}. Use coarser steps.")


def _keeps(where: Callable[..., Any], params: Mapping[str, Any]) -> bool:
    try:
        asks = inspect.signature(where).parameters
        everything = any(part.kind is part.VAR_KEYWORD for part in asks.values())
        return bool(where(**{name: value for name, value in params.items() if everything or name in asks}))
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"`where` failed: {error}. Write it like `lambda fast, slow: fast < slow`.") from None


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value
