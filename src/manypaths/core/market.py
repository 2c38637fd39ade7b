"""The history that a strategy trades."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from manypaths.core.calendar import settle_periods_per_year
from manypaths.core.errors import InputError, one_of
from manypaths.core.table import as_table, frozen

KINDS = ("prices", "levels")
MIN_ROWS = 4
_BAR_FIELDS = {"open", "high", "close", "adj close", "volume"}


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Market:
    """Closing values, oldest first: one series, or one column for each asset.

    Parameters
    ----------
    close : array, pandas or polars table
    kind : {"prices", "levels"}
        Prices are positive and earn percentage changes. Levels, such as a spread, earn differences.
    periods_per_year : float, optional
        Read from the dates when omitted. Only what is annualised needs it.

    Examples
    --------
    >>> Market([100, 110, 99, 99]).moves().round(2).tolist()
    [0.1, -0.1, 0.0]
    """

    values: np.ndarray  # (rows,) or (rows, assets)
    kind: str
    names: tuple[Hashable, ...]
    dates: pd.DatetimeIndex | None
    zone: Any  # whose clock the dates show, where they came with one
    periods_per_year: float | None
    notes: tuple[str, ...]

    def __init__(self, close: Any, *, kind: str = "prices", periods_per_year: float | None = None) -> None:
        kind = one_of("kind", kind, KINDS)
        table = as_table(close)
        values = table.values
        if len(values) < MIN_ROWS:
            raise InputError(f"There are only {len(values)} rows. Pass a longer history, with periods down the rows.")
        names = {str(part).strip().lower() for label in table.labels for part in np.ravel(np.array(label, object))}
        if len(table.labels) > 1 and len(names & _BAR_FIELDS) > 1:
            raise InputError(
                "These columns are the fields of bars, and would be traded as separate assets. Pass the closes alone, "
                "such as frame['Close']."
            )
        table.refuse_non_finite("Drop the rows with no close; do not fill them with zeros.")
        if kind == "prices":
            for row, column in np.argwhere(values <= 0)[:1]:
                raise InputError(
                    f"The price in {table.place(row, column)} is {values[row, column]:g}, so it has no percentage "
                    'return. Use kind="levels" (--kind levels) for a spread or a price that goes negative; '
                    "if these are returns, compound them into prices."
                )
        for column in np.flatnonzero(np.ptp(values, axis=0) == 0)[:1]:
            raise InputError(f"Column {table.labels[column]!r} is constant. Drop it, or pass a series that moves.")
        per_year, calendar_notes = settle_periods_per_year(periods_per_year, table.dates)
        vars(self).update(
            values=frozen((values[:, 0] if values.shape[1] == 1 else values).copy()),
            kind=kind,
            names=tuple(table.labels),
            dates=table.dates,
            zone=table.zone,
            periods_per_year=per_year,
            notes=(*table.notes, *calendar_notes),
        )

    @property
    def assets(self) -> int:
        return len(self.names)

    def moves(self) -> np.ndarray:
        """What one unit held earns in each period: returns for prices, differences for levels."""
        return moves(self.values, self.kind)

    def noted(self, *notes: str) -> "Market":
        """A copy whose notes begin with these."""
        twin = object.__new__(Market)
        vars(twin).update(vars(self), notes=(*notes, *self.notes))
        return twin

    def __len__(self) -> int:
        return len(self.values)

    def __repr__(self) -> str:
        return f"Market({len(self):,} {self.kind} x {self.assets} asset{'s' * (self.assets > 1)})"


def as_market(data: Any, kind: str = "prices") -> Market:
    """Pass a `Market` through, and read anything else as `kind`."""
    return data if isinstance(data, Market) else Market(data, kind=kind)


def moves(values: np.ndarray, kind: str, axis: int = 0) -> np.ndarray:
    """Returns of prices, or differences of levels, along the time axis."""
    series = np.moveaxis(values, axis, 0)
    return np.moveaxis(series[1:] / series[:-1] - 1 if kind == "prices" else series[1:] - series[:-1], 0, axis)
