"""Turn an array, a pandas object or a polars frame into one matrix with its dates and labels."""

import datetime
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from manypaths.core.calendar import iso
from manypaths.core.errors import InputError

_ISO_DATE = r"\d{4}-\d{2}(-\d{2}([ T].*)?)?"


@dataclass
class Table:
    """Periods down, oldest first. `values` is C-ordered float64 and may be the caller's own memory."""

    values: np.ndarray
    labels: Sequence[Hashable]
    dates: pd.DatetimeIndex | None = None
    label_names: tuple[Hashable, ...] = ()
    notes: list[str] = field(default_factory=list)
    zone: Any = None  # whose clock the dates show, where they came with one

    def place(self, row: int, column: int) -> str:
        """Name a cell for an error message."""
        date = "" if self.dates is None else f" ({iso(self.dates[row])})"
        return f"column {self.labels[column]!r}, row {row}{date}"

    def refuse_non_finite(self, remedy: str) -> None:
        """Raise for the first NaN or infinity."""
        for row, column in np.argwhere(~np.isfinite(self.values))[:1]:
            raise InputError(f"There is a {self.values[row, column]} in {self.place(row, column)}. {remedy}")


def as_table(data: Any) -> Table:
    """Convert at the edge; what is not numbers in time order is refused."""
    if type(data).__module__.partition(".")[0] in ("polars", "pyarrow") and hasattr(data, "to_pandas"):
        data = data.to_pandas()
    if type(data).__module__.startswith("vectorbt"):
        raise InputError("This is a vectorbt object. Pass mp.Trials.from_vectorbt(portfolio), or portfolio.returns().")
    if isinstance(data, pd.Series | dict):
        try:
            data = pd.DataFrame(data)
        except ValueError as error:
            raise InputError(f"The data are not a table: {error}. Pass an array or a frame.") from None
    if isinstance(data, pd.DataFrame):
        return _from_frame(data)
    values = _as_floats(data)
    if values.ndim not in (1, 2) or not values.size:
        raise InputError(
            f"Expected a series, or a table with periods down and series across, not shape {values.shape}."
        )
    values = values.reshape(len(values), -1)
    return Table(values, range(values.shape[1]))


def _as_floats(data: Any) -> np.ndarray:
    try:
        values = np.ma.filled(data.astype(float), np.nan) if np.ma.isMaskedArray(data) else np.asarray(data)
        if values.dtype.kind in "cmM":
            raise TypeError(f"they are of type {values.dtype}")
        return np.asarray(values, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"The data are not a table of real numbers: {error}. Pass an array or a frame.") from None


def _from_frame(frame: pd.DataFrame) -> Table:
    if frame.empty:
        raise InputError("The table is empty. Pass periods down and one column for each series.")
    if as_dates(frame.columns) is not None and as_dates(frame.index) is None:
        raise InputError("The dates run across the columns. Transpose the table: periods down, series across.")
    notes, zone = [], getattr(frame.index, "tz", None)
    if zone is not None and frame.index.tz_localize(None).has_duplicates:
        zone = "UTC"
    dates = as_dates(frame.index)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind in "fiub":
            continue
        column = frame.iloc[:, position]
        if dates is None and (dates := as_dates(pd.Index(column))) is not None:
            notes.append(f"Took the dates from column {column.name!r}.")
            date_column = position
        elif dtype.kind != "O" or (pd.to_numeric(column, errors="coerce").isna() & column.notna()).any():
            raise InputError(f"Column {column.name!r} does not hold numbers. Drop it, or make it the date index.")
    if notes:
        frame = frame.iloc[:, np.arange(frame.shape[1]) != date_column]
        if frame.empty:
            raise InputError("The table has dates but no numbers. Add one column for each series.")
    values = _as_floats(frame.to_numpy(dtype=np.float64, na_value=np.nan))
    if dates is not None:
        _refuse_bad_dates(dates)
        if not dates.is_monotonic_increasing:
            order = dates.argsort()
            values, dates = values[order], dates[order]
            notes.append("Sorted the rows by date, oldest first.")
    return Table(values, frame.columns.tolist(), dates, tuple(frame.columns.names), notes, zone)


def as_dates(index: pd.Index) -> pd.DatetimeIndex | None:
    first = index[0]
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    elif isinstance(first, str) and index.astype(str).str.fullmatch(_ISO_DATE).all():
        index = pd.to_datetime(index, format="ISO8601", utc=True, errors="coerce")
    elif not isinstance(first, datetime.date):
        return None
    dates = index if isinstance(index, pd.DatetimeIndex) else pd.to_datetime(index, utc=True, errors="coerce")
    local = dates.tz_localize(None)
    # Local time keeps a daily bar on its own date, but repeats an hour when the clocks go back.
    return (dates.tz_convert(None) if dates.tz is not None and local.has_duplicates else local).as_unit("us")


def _refuse_bad_dates(dates: pd.DatetimeIndex) -> None:
    if dates.hasnans:
        raise InputError(f"Row {int(np.argmax(dates.isna()))} has no valid date. Give it one, or drop the row.")
    if dates.has_duplicates:
        raise InputError(f"The date {iso(dates[dates.duplicated()][0])} appears twice. Keep one row for each period.")


def in_zone(dated: Any, zone: Any) -> Any:
    """A pandas object with its times on that zone's clock, if both have a zone and it has several times a day."""
    index = getattr(dated, "index", None)
    if zone is None or getattr(index, "tz", None) is None or (index == index.normalize()).all():  # type: ignore[union-attr]
        return dated
    return dated.tz_convert(zone)


def frozen(values: np.ndarray) -> np.ndarray:
    """A read-only view, which leaves the caller's own array writable."""
    view = values.view()
    view.flags.writeable = False
    return view
