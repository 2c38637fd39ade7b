"""Trials' returns on their calendars, in memory and in the file."""

import sqlite3
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from manypaths.registry.database import Damaged
from manypaths.registry.encoding import as_microseconds, as_rows, digest

_DAY = 86_400_000_000


@dataclass(frozen=True, eq=False)
class Calendar:
    """`ticks` are microseconds where there are dates, and row numbers where there are none."""

    ticks: np.ndarray
    dated: bool
    periods_per_year: float | None
    kind: str

    @classmethod
    def of(cls, periods: int, dates: Any, periods_per_year: float | None, kind: str) -> "Calendar":
        if dates is None:
            return cls(np.arange(periods), False, periods_per_year, kind)
        ticks = as_microseconds(dates)
        # One engine stamps a daily bar at midnight and another at the close; it is the same bar.
        days = ticks - ticks % _DAY
        return cls(days if np.diff(days).all() else ticks, True, periods_per_year, kind)

    def ticks_in(self, other: "Calendar") -> np.ndarray:
        """These periods on the other's axis. Without dates on both sides, only equal lengths line up."""
        if self.dated and other.dated:
            return self.ticks
        return other.ticks if len(other.ticks) == len(self.ticks) else other.ticks[:0]

    def at(self, ticks: np.ndarray) -> "Calendar":
        return Calendar(ticks, self.dated, self.periods_per_year, self.kind)


@dataclass(frozen=True, eq=False)
class Panel:
    """Stored trials that share a calendar: one row of `values` for each of `ids`."""

    calendar: Calendar
    ids: list[int]
    values: np.ndarray


class Column(NamedTuple):
    """One column of a sweep; exact duplicates share a `row`."""

    label: Hashable
    params: Mapping[str, Any]
    row: int


@dataclass(frozen=True, eq=False)
class Sweep:
    """Trials on their way in: one row of `values` for each distinct series."""

    calendar: Calendar
    values: np.ndarray
    digests: list[bytes]
    columns: list[Column]

    @classmethod
    def of(
        cls, returns: np.ndarray, calendar: Calendar, labels: Sequence[Hashable], params: Sequence[Mapping] | None
    ) -> "Sweep":
        values = as_rows(returns)
        row_of: dict[bytes, int] = {}
        rows = [row_of.setdefault(digest(series), len(row_of)) for series in values]
        if len(row_of) < len(rows):
            values = values[np.unique(rows, return_index=True)[1]]
        return cls(calendar, values, list(row_of), list(map(Column, labels, params or [{}] * len(rows), rows)))

    @classmethod
    def of_trials(cls, trials: Any) -> "Sweep":
        calendar = Calendar.of(trials.periods, trials.dates, trials.periods_per_year, trials.kind)
        return cls.of(trials.returns, calendar, trials.labels, trials.params)

    def first_columns(self) -> list[Column]:
        """The column that names each row."""
        first: dict[int, Column] = {}
        for column in self.columns:
            first.setdefault(column.row, column)
        return list(first.values())


def save(db: sqlite3.Connection, calendar: Calendar, pieces: Iterable[tuple[int, np.ndarray]]) -> None:
    """Append returns, given as (trial id, values on `calendar`)."""
    dates = calendar.ticks.astype("<i8").tobytes() if calendar.dated else None
    fields = (len(calendar.ticks), calendar.periods_per_year, calendar.kind, dates)
    fingerprint = _calendar_digest(*fields)
    db.execute("INSERT OR IGNORE INTO calendar VALUES (NULL, ?, ?, ?, ?, ?)", (fingerprint, *fields))
    (calendar_id,) = db.execute("SELECT id FROM calendar WHERE digest = ?", (fingerprint,)).fetchone()
    rows = ((trial_id, calendar_id, digest(values), values.data) for trial_id, values in pieces)
    db.executemany("INSERT INTO piece VALUES (NULL, ?, ?, ?, ?)", rows)


def load(db: sqlite3.Connection, trial_ids: Iterable[int]) -> list[Panel]:
    """Everything known of these trials' returns, grouped by calendar."""
    by_history: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for trial_id in trial_ids:
        found = db.execute("SELECT calendar_id FROM piece WHERE trial_id = ? ORDER BY id", (trial_id,))
        by_history[tuple(calendar_id for (calendar_id,) in found)].append(trial_id)
    if () in by_history:
        raise Damaged("a trial has lost its returns")
    calendars = {number: _calendar(db, number) for number in set().union(*by_history)}
    return [_panel(db, ids, [calendars[number] for number in history]) for history, ids in by_history.items()]


def _panel(db: sqlite3.Connection, ids: list[int], parts: list[Calendar]) -> Panel:
    ticks = reduce(np.union1d, (part.ticks for part in parts))
    places = [positions(ticks, part.ticks) for part in parts]
    values = np.empty((len(ids), len(ticks)), "<f8")
    for row, trial_id in zip(values, ids, strict=True):
        pieces = db.execute("SELECT digest, returns FROM piece WHERE trial_id = ? ORDER BY id", (trial_id,))
        for place, (fingerprint, returns) in zip(places, pieces, strict=True):
            if not isinstance(returns, bytes) or digest(returns) != fingerprint:
                raise Damaged("a trial's returns fail their checksum")
            row[place] = np.frombuffer(returns, "<f8")
    return Panel(parts[-1].at(ticks), ids, values)


def _calendar(db: sqlite3.Connection, number: int) -> Calendar:
    query = "SELECT digest, periods, periods_per_year, kind, dates FROM calendar WHERE id = ?"
    found = db.execute(query, (number,)).fetchone()
    if found is None or _calendar_digest(*found[1:]) != found[0]:
        raise Damaged("stored dates fail their checksum")
    _, periods, periods_per_year, kind, dates = found
    ticks = np.arange(periods) if dates is None else np.frombuffer(dates, "<i8")
    return Calendar(ticks, dates is not None, periods_per_year, kind)


def _calendar_digest(periods: int, periods_per_year: float | None, kind: str, dates: bytes | None) -> bytes:
    return digest(f"{periods} {float(periods_per_year or 0).hex()} {kind} ".encode() + (dates or b""))


def shared(ticks: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The periods that both have."""
    return np.intersect1d(ticks, others, assume_unique=True)


def positions(ticks: np.ndarray, wanted: np.ndarray) -> slice | np.ndarray:
    """Where some of `ticks` are; a slice where they are adjacent, so that indexing copies nothing."""
    found = np.searchsorted(ticks, wanted)
    return slice(found[0], found[-1] + 1) if len(found) and found[-1] - found[0] + 1 == len(found) else found
