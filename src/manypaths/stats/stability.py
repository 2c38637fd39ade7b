"""Whether the winner stands on a plateau of the parameter grid or on a spike."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from manypaths.core.result import Result, result

PLATEAU = 0.7  # of the winner's Sharpe, kept by its neighbours


@result
class Stability(Result):
    """The winner beside its nearest trials in parameter space. `shape` is "plateau", "spike" or "no gain"."""

    shape: str
    neighbours: int
    neighbour_sharpe: float  # their mean, annual
    retained: float  # that, as a share of the winner's Sharpe
    parameters: dict[str, np.ndarray]  # each varying parameter's value in every trial
    sharpes: np.ndarray  # of every trial
    winner: int  # its place in those


def stability(params: Sequence[Mapping[str, Any]], sharpes: np.ndarray, winner: int) -> Stability | None:
    """None where no numeric parameter varies."""
    table = pd.DataFrame(list(params))
    distance, columns = np.zeros(len(table)), {}
    for name, column in table.items():
        numeric = column.dtype.kind in "fiu" or all(isinstance(v, Real) and not isinstance(v, bool) for v in column)
        values = column.to_numpy(float) if numeric else np.array([str(value) for value in column])
        levels, steps = np.unique(values, return_inverse=True)
        if len(levels) > 1:
            columns[str(name)] = values
            # A step along a number leads to a neighbour; another category is another strategy.
            apart = np.abs(steps - steps[winner])
            distance = np.maximum(distance, apart if numeric else np.where(apart, np.inf, 0))
    reachable = np.sort(distance[(distance > 0) & np.isfinite(distance)])
    if not len(reachable):
        return None
    # On a grid that is the surrounding ring; after a random search, the few nearest.
    near = (distance > 0) & (distance <= reachable[min(len(columns), len(reachable)) - 1])
    around, best = float(sharpes[near].mean()), float(sharpes[winner])
    shape = "no gain" if best <= 0 else "plateau" if around >= PLATEAU * best else "spike"
    return Stability(
        shape, int(near.sum()), around, around / best if best > 0 else np.nan, columns, sharpes.copy(), winner
    )
