"""A table as understood: named columns of numbers or text, indexed by its dates."""

import re
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from manypaths.core.errors import InputError, one_of
from manypaths.core.text import listed
from manypaths.io import names
from manypaths.io.dates import CLOCK, ORDERS, local_or_universal, looks_like_date, numeric_dates, parse_dates
from manypaths.io.grid import SEP, Grid, spread
from manypaths.io.header import distinct, join_levels, read_header
from manypaths.io.layout import find_table
from manypaths.io.numbers import MARKS, is_missing, parse_numbers, reread_with_other_mark, settle_mark


@dataclass
class Spelling:
    """The options that settle what a file leaves unclear."""

    date_order: str | None = None
    decimal: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.date_order is not None:
            self.date_order = one_of("date_order", self.date_order, ORDERS)
        if self.decimal is not None:
            self.decimal = one_of("decimal", {".": "point", ",": "comma"}.get(self.decimal, self.decimal), MARKS)


@dataclass
class Sheet:
    """A frame with distinct text labels, in the order of the file, and what else the file said about its columns."""

    frame: pd.DataFrame
    notes: list[str] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)  # columns of numbers kept as text, and why
    fractions: set[str] = field(default_factory=set)  # had percent signs, and are already divided by 100
    says_percent: set[str] = field(default_factory=set)
    params: dict[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def dated(self) -> bool:
        return isinstance(self.frame.index, pd.DatetimeIndex)

    def numeric(self) -> list[str]:
        """The columns that are meant to hold numbers."""
        kinds = zip(self.frame.columns.tolist(), self.frame.dtypes.tolist(), strict=True)
        return [label for label, dtype in kinds if dtype.kind == "f" or label in self.faults]

    def numbers(self, labels: list[str]) -> pd.DataFrame:
        """These columns, refused if one holds anything but numbers. A fault in an unused column does no harm."""
        numeric = set(self.numeric())
        for label in labels:
            if label in self.faults or label not in numeric:
                raise InputError(self.faults.get(label, f"Column {label!r} does not hold numbers. Choose another."))
        return self.frame[labels]


def from_grid(grid: Grid, spelling: Spelling) -> Sheet:
    """Understand rows of text."""
    layout = find_table(grid.rows)
    header = read_header(layout)
    rows, labels = layout.rows, distinct(header.labels)
    notes = [*header.notes, *layout.notes]
    numeric = [column for column, kind in enumerate(layout.types) if kind in ("number", "empty")]
    mark = spelling.decimal
    if mark is None:
        evidence = (row.split(SEP) for row in chain(spread(rows, 50), rows))
        mark, mark_notes = settle_mark(([cells[column] for column in numeric] for cells in evidence), grid.delimiter)
        notes += mark_notes
    parsed = parse_numbers(rows, numeric, mark)
    if spelling.decimal is None and (others := reread_with_other_mark(parsed, rows, numeric, mark)):
        notes.append(f"Read {listed([labels[column] for column in others])} with the other decimal mark.")
    sheet = Sheet(pd.DataFrame(parsed.values, columns=[labels[column] for column in numeric], copy=False), notes)
    sheet.fractions = {labels[numeric[place]] for place in parsed.percent}
    sheet.says_percent = {labels[column] for column in header.says_percent}
    sheet.params = dict(zip(labels, header.params, strict=True)) if header.params else {}
    for place, (row, cell) in parsed.unread.items():
        if layout.types[numeric[place]] == "number" or not np.isnan(parsed.values[:, place]).all():
            sheet.faults[labels[numeric[place]]] = (
                f"Line {layout.lines[row]} has {cell[:60]!r} in column {labels[numeric[place]]!r}, which is not a "
                f"number like the others there (the decimal mark is a {mark}). Correct it, or leave the cell empty."
            )
    text = sorted({*range(len(labels))} - {*numeric} | {numeric[place] for place in parsed.unread})
    spare = {labels[c] for place, c in enumerate(numeric) if not header.labels[c] and c not in text
             and np.isnan(parsed.values[:, place]).all()}  # fmt: skip
    if text or spare:
        words = pd.DataFrame(_text_columns(rows, text), index=[labels[column] for column in text], dtype=object).T
        both = pd.concat([sheet.frame.drop(columns=words.columns, errors="ignore"), words], axis=1)
        sheet.frame = both[[label for label in labels if label not in spare]]
    unnamed = {label for label, given in zip(labels, header.labels, strict=True) if not given}
    dated = layout.key is not None and layout.types[layout.key] == "date"
    return _indexed(sheet, labels[layout.key or 0] if dated else None, unnamed, spelling)


def from_frame(frame: pd.DataFrame, spelling: Spelling) -> Sheet:
    """Understand a frame from a file whose columns have types."""
    if frame.empty:
        raise InputError("It has no rows. Export it again.")
    if isinstance(frame.columns, pd.DatetimeIndex) or all(looks_like_date(str(name)) for name in frame.columns):
        raise InputError("The dates run across the columns. Transpose the table: periods down, series across.")
    columns = [label if isinstance(label, tuple) else (label,) for label in frame.columns]
    labels, params = join_levels(columns, frame.columns.names if frame.columns.nlevels > 1 else [None])
    if frame.columns.nlevels == 1 and frame.columns.name and frame.columns.dtype.kind in "iuf":
        labels, params = join_levels(columns, frame.columns.names)
    index = [] if isinstance(frame.index, pd.RangeIndex) else [str(name or "") for name in frame.index.names]
    given = [*index, *(label.strip() for label in labels)]
    labels = distinct(given)
    frame = frame.set_axis(labels[len(index) :], axis=1)
    frame = frame.rename_axis(labels[: len(index)]).reset_index() if index else frame
    sheet = Sheet(frame, params=dict(zip(labels[len(index) :], params, strict=True)) if params else {})
    key = None
    for label, dtype in zip(labels, frame.dtypes.tolist(), strict=True):
        if dtype != np.float64:
            frame[label] = _plain_column(frame[label], label, sheet)
            if key is None and frame[label].dtype.kind != "f" and _holds_dates(frame[label]):
                key = label
    return _indexed(sheet, key, {label for label, name in zip(labels, given, strict=True) if not name}, spelling)


def dates_in(column: pd.Series, spelling: Spelling) -> tuple[pd.DatetimeIndex, list[str]] | None:
    """The dates in a column whose name says that it has some."""
    if column.dtype.kind == "M":
        return pd.DatetimeIndex(column).as_unit("us"), []
    if column.dtype.kind == "f":
        found = numeric_dates(column.to_numpy(), named=True)
        return found and (found[0], [f"Read column {column.name!r} as dates in {found[1]}."])
    if not _holds_dates(column):
        return None
    cells = column.fillna("")
    return parse_dates(cells.mask(cells.isin(["Open", "open"]), "").tolist(), spelling.date_order)


def _text_columns(rows: list[str], columns: list[int]) -> np.ndarray:
    split = (row.split(SEP, columns[-1] + 1) for row in rows) if columns else ()
    cells = np.array([cells[column].strip() for cells in split for column in columns], object)
    cells[cells == ""] = None
    return cells.reshape(len(rows), len(columns)).T


def _plain_column(column: pd.Series, label: str, sheet: Sheet) -> pd.Series:
    """A typed column as floats, dates with no zone, or text."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        moments, note = local_or_universal(
            column.dt.tz_localize(None).to_numpy(), column.dt.tz_convert(None).to_numpy()
        )
        sheet.notes.append(note)
        return pd.Series(moments, column.index)
    if column.dtype.kind == "M":
        return column
    if column.dtype.kind in "iuf":
        return pd.Series(column.to_numpy(np.float64, na_value=np.nan), column.index)
    text = column.astype(object).map(str, na_action="ignore").astype(object).where(column.notna(), None)
    present = text.mask(text.map(lambda cell: cell is None or is_missing(cell.strip())).astype(bool))
    numbers = pd.to_numeric(present, errors="coerce").astype(float)
    unread = present[present.notna() & numbers.isna()]
    if len(unread) and numbers.count() > len(unread):
        sheet.faults[label] = f"Column {label!r} has {unread.iloc[0][:60]!r} among its numbers. Correct it."
    return text if len(unread) else numbers


def _holds_dates(column: pd.Series) -> bool:
    cells = spread(column.dropna().tolist(), 9) if column.dtype.kind != "M" else []
    return column.dtype.kind == "M" or 2 * sum(looks_like_date(cell.strip()) for cell in cells) > len(cells)


def _indexed(sheet: Sheet, key: str | None, unnamed: set[str], spelling: Spelling) -> Sheet:
    """Move the dates into the index, and drop a column that only numbers the rows."""
    frame = sheet.frame
    first = frame.columns[0]
    found, used = _find_dates(frame, key, unnamed, spelling)
    if first not in used and frame.shape[1] > 1 and _numbers_rows(frame[first], first in unnamed, found is not None):
        used.append(first)
        sheet.notes.append(f"Left out {first!r}, which numbers the rows.")
    for label in [] if found else names.named(frame.columns[:40], "dates?( and)?( time)?|datetime|timestamp"):
        if label not in used and frame[label].notna().any():
            cell = str(frame[label].dropna().iloc[0])[:60]
            raise InputError(f"The dates in column {label!r}, like {cell!r}, cannot be read. Write them as 2024-01-31.")
    sheet.frame = frame.drop(columns=used)
    if found is not None:
        sheet.frame.index = found[0].rename(used[0])
        sheet.notes += found[1]
    if not sheet.frame.shape[1]:
        raise InputError("It has dates but no values. Add one column for each series.")
    return sheet


def _numbers_rows(column: pd.Series, unnamed: bool, dated: bool) -> bool:
    """Whether the first column is a counter, which must not be taken for a series."""
    if column.dtype.kind != "f" or len(column) < 3 or not (column.abs() < 1e18).all():
        return False
    if names.is_named(str(column.name), f"{names.STEP}|rownames|id|#"):
        return column.is_unique and (column.is_monotonic_increasing or _counts_rows(column))
    return _counts_rows(column) and (unnamed or (not dated and bool((np.diff(column) == 1).all())))


def _counts_rows(column: pd.Series) -> bool:
    values = column.to_numpy()
    return bool(np.isfinite(values).all() and (values % 1 == 0).all() and values.min() >= 0) and (
        column.is_unique and (column.is_monotonic_increasing or column.is_monotonic_decreasing)
    )


def _find_dates(
    frame: pd.DataFrame, key: str | None, unnamed: set[str], spelling: Spelling
) -> tuple[tuple[pd.DatetimeIndex, list[str]] | None, list[str]]:
    """The dates and their notes, with the columns that they came from."""
    labels = frame.columns.tolist()
    # Dates stand at one end of a wide table.
    ends = labels if len(labels) <= 40 else labels[:20] + labels[-20:]
    parts = {unit: found[0] for unit in ("year", "month", "day") if (found := names.named(ends, unit))}
    if key is None and {"year", "month"} <= parts.keys() and re.match(r"\d{4}", str(frame[parts["year"]].iloc[0])):
        spelt = frame[list(parts.values())].map(lambda part: f"{part:.0f}" if isinstance(part, float) else str(part))
        return parse_dates(spelt.agg("-".join, axis=1).tolist(), "ymd"), list(parts.values())
    dates = None
    for label in [key] if key else names.named(ends, names.DATE):
        if dates := dates_in(frame[label], spelling):
            key = label
            break
    if dates is None and frame[labels[0]].dtype.kind == "f" and len(labels) > 1:
        key, column = labels[0], frame[labels[0]]
        packed = numeric_dates(column.to_numpy(), named=key in unnamed and _counts_rows(column))
        dates = packed and (packed[0], [f"Read column {key!r} as dates in {packed[1]}."])
    if dates is None or key is None:
        return None, []
    for label in ends:
        if label != key and (clock := _clock_in(frame[label], label, key)) is not None:
            return (dates[0].normalize() + clock, dates[1]), [key, label]
    return dates, [key]


def _clock_in(column: pd.Series, label: str, key: str) -> pd.TimedeltaIndex | None:
    """Times of day that stand in a column of their own."""
    if names.is_named(label, r".*(duration|held|holding).*") or column.isna().any():
        return None
    if names.is_named(label, r".*\b(exit|close)\b.*") != names.is_named(key, r".*\b(exit|close)\b.*"):
        return None
    if column.dtype.kind == "f":
        if not names.is_named(label, "time") or not column.between(0, 235_959).all() or (column % 1).any():
            return None
        column = (column * (100 if column.max() < 2400 else 1)).map("{:06.0f}".format)
    elif column.dtype.kind == "M" or not re.fullmatch(CLOCK, column.iloc[0]):
        return None
    return parse_dates(("1970-01-01 " + column).tolist(), None)[0] - pd.Timestamp(0).as_unit("us")
