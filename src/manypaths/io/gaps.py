"""Missing values and repeated dates. Nothing is ever filled in: rows are cut, or a trial is set aside and counted."""

import numpy as np
import pandas as pd

from manypaths.core.calendar import iso
from manypaths.core.errors import InputError
from manypaths.core.text import counted, listed

MISSING_CODES = (-99.99, -999.0, -999.99, -9999.0)
LEAST_SPAN = 0.5  # of the median trial's rows: what late starts and early ends must leave
LEAST_ROWS = 0.8  # of the shared span: what gaps must leave


def blank_codes(frame: pd.DataFrame, notes: list[str], *, money: bool) -> pd.DataFrame:
    """Blank a code such as -99.99 where it cannot be a real loss: it repeats, or lies far from all other values."""
    values = frame.to_numpy()
    suspects = np.flatnonzero(np.fmin.reduce(values, initial=0) <= max(MISSING_CODES))
    blank = np.zeros(values.shape if len(suspects) else 0, bool)
    for column in suspects:
        series = values[:, column]
        coded = np.isin(series, MISSING_CODES)
        rest = series[~coded & (np.abs(series) < 1e100)]
        for code in np.unique(series[coded]):
            hits = series == code
            far = not len(rest) or rest.min() > 0 or rest.mean() - code > 5 * rest.std()
            if (hits[2:] & hits[1:-1] & hits[:-2]).any() or (far and not money):
                blank[hits, column] = True
    if not blank.any():
        return frame
    notes.append(f"Read {counted(int(blank.sum()), 'cell')} holding a code such as -99.99 as missing.")
    return frame.mask(blank)


def in_order(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Oldest first. One row a day is a daily record, whatever time of day it was stamped."""
    if not isinstance(frame.index, pd.DatetimeIndex):
        return frame
    if not frame.index.dropna().is_monotonic_increasing:
        # Reversing first keeps the rows of one date in their true order.
        frame = frame.iloc[::-1] if frame.index.dropna().is_monotonic_decreasing else frame.sort_index(kind="stable")
        notes.append("Sorted the rows by date, oldest first.")
    stamps = frame.index.dropna().unique()
    # A stamp late in the evening may be the next day's midnight in another time zone.
    if len(stamps) > 2 and not stamps.is_normalized and stamps.normalize().is_unique and stamps.hour.max() < 22:
        frame = frame.set_axis(frame.index.normalize())
        notes.append("Dropped the time of day, as there is one row a day.")
    return frame


def one_row_a_date(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Keep a repeated date once. Where its rows disagree, the value is unknown and so blank."""
    if not isinstance(frame.index, pd.DatetimeIndex):
        return frame
    if frame.index.hasnans:
        for row in np.flatnonzero(frame.index.isna() & frame.notna().any(axis=1))[:1]:
            raise InputError(f"Row {row + 1} of the data has values but no date. Give it one, or delete the row.")
        frame = frame[frame.index.notna()]
    frame = in_order(frame, notes)
    if frame.index.is_unique:
        return frame
    repeated = frame[frame.index.duplicated(keep=False)].groupby(level=0)
    low, high = repeated.min(), repeated.max()
    disputed = low.index[(low < high).any(axis=1)]
    single = frame[~frame.index.duplicated()].copy()
    if len(disputed) > max(1, 0.01 * len(single)):
        raise InputError(
            f"{len(disputed):,} dates, the first {iso(disputed[0])}, appear more than once with different values. "
            "Add the time of day or a column that names each series; for a list of trades, pass --kind trades."
        )
    single.loc[low.index] = low.where(low == high)
    notes.append(f"Kept each repeated date once, which removed {counted(len(frame) - len(single), 'row')}.")
    if len(disputed):
        notes.append(f"The rows of {listed([iso(date) for date in disputed])} disagree, so those values are blank.")
    return single


def complete_rows(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """The rows on which every column has a value."""
    present = ~np.isnan(frame.to_numpy())
    for column in np.flatnonzero(~present.any(axis=0))[:1]:
        raise InputError(f"Column {frame.columns[column]!r} has no values. Delete it, or choose others with --column.")
    whole = present.all(axis=1)
    if whole.all():
        return frame
    if not whole.any():
        raise InputError("No row has a value in every column. Pass series that cover the same dates.")
    some = present.any(axis=1)
    first, last = np.flatnonzero(whole)[[0, -1]]
    if empty := int((~some).sum()):
        notes.append(f"Removed {counted(empty, 'row')} with no value; nothing was filled in.")
    parts = {"at the start": slice(first), "in the middle": slice(first, last), "at the end": slice(last, None)}
    for where, rows in parts.items():
        partial = some[rows] & ~whole[rows]
        if partial.any():
            lacking = frame.columns[~present[rows][partial].all(axis=0)].tolist()
            notes.append(
                f"Removed {counted(int(partial.sum()), 'row')} {where} for every column, as "
                f"{listed(lacking)} had blanks there; nothing was filled in."
            )
    return frame[whole]


def unusable_trials(frame: pd.DataFrame) -> dict[str, str]:
    """The trials whose blanks would cost the others too many rows, each with the reason."""
    present = ~np.isnan(frame.to_numpy())
    if present.all():
        return {}
    present = present[present.any(axis=1)]
    counts = present.sum(axis=0)
    reasons = dict.fromkeys(np.flatnonzero(counts == 0).tolist(), "has no values")
    if not len(present):
        raise InputError("It has no values. Give it one row for each period.")
    usable = np.flatnonzero(counts)
    typical = np.sort(counts[usable])[len(usable) // 2]
    starts, ends = present.argmax(axis=0), len(present) - present[::-1].argmax(axis=0)
    first, last, shared = 0, len(present), np.ones(len(present), bool)
    # Rows that most trials lack are nobody's calendar, and losing them is no cost.
    usual = present[:, usable].mean(axis=1) >= 0.5
    for column in usable[np.argsort(-counts[usable], kind="stable")].tolist():
        start, end, rows = max(first, starts[column]), min(last, ends[column]), shared & present[:, column]
        if usual[start:end].sum() < LEAST_SPAN * typical:
            reasons[column] = f"has values in only {counts[column]:,} rows"
        elif rows.sum() < LEAST_ROWS * usual[start:end].sum():
            reasons[column] = f"is blank in {ends[column] - starts[column] - counts[column]:,} rows inside its record"
        else:
            first, last, shared = start, end, rows
    if 2 * (len(reasons) - (len(counts) - len(usable))) >= len(usable):
        column = next(column for column in reasons if counts[column])
        raise InputError(
            f"The trials share too few rows: {frame.columns[column]!r} {reasons[column]}. If a blank means a period "
            "out of the market, write 0 there; otherwise pass trials that cover the same dates."
        )
    return {frame.columns[column]: reason for column, reason in sorted(reasons.items())}


def note_holes(frame: pd.DataFrame, notes: list[str]) -> None:
    """Say where the calendar itself has a hole."""
    if isinstance(frame.index, pd.DatetimeIndex) and len(frame) > 3:
        days = np.diff(frame.index.to_numpy()) / np.timedelta64(1, "D")
        if holes := int((days > max(10, 3 * np.median(days))).sum()):
            notes.append(
                f"The dates have {counted(holes, 'gap')}; the longest is {days.max():,.0f} days, "
                f"after {iso(frame.index[days.argmax()])}. Each counts as one period."
            )
