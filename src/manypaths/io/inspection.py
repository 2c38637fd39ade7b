"""How a file is understood, as plain data."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from manypaths.core.calendar import iso, settle_periods_per_year
from manypaths.core.errors import InputError
from manypaths.core.result import plain
from manypaths.core.text import counted, listed
from manypaths.io.gaps import complete_rows, unusable_trials
from manypaths.io.kinds import CUMULATIVE, describe, guess_kind, mixed
from manypaths.io.reading import read_series, spacing
from manypaths.io.sheet import Spelling


def inspect_files(
    paths: Sequence[str | Path],
    kind: str | None,
    columns: Sequence[str] | None,
    periods_per_year: float | None,
    spelling: Spelling,
) -> dict[str, Any]:
    """Every row that has a value, before the columns are cut to the rows that they share."""
    reading = read_series(paths, kind, columns, spelling)
    sheet, notes, kind = reading.sheet, reading.sheet.notes, reading.kind
    frame = sheet.frame.dropna(how="all")
    if frame.empty:
        raise InputError("There are no values. Give the file one row for each period.")
    if kind is None:
        guess = guess_kind(sheet, reading.sources, spacing(frame))
        kind = guess.kind
        notes += [describe(guess), *([mixed(guess)] if guess.odd else [])]
    try:
        dropped = {} if kind == "prices" else unusable_trials(frame)
        if dropped:
            notes.append(f"An audit sets aside {listed(list(dropped))} for their blanks, and counts them as tried.")
        shared = len(complete_rows(frame.drop(columns=list(dropped)), []))
    except InputError as error:
        shared = 0
        notes.append(str(error))
    if empty := len(sheet.frame) - len(frame):
        notes.append(f"Removed {counted(empty, 'row')} with no value; nothing was filled in.")
    if 0 < shared < len(frame):
        notes.append(f"Some columns have blanks, so other commands use only the {shared:,} rows that they all share.")
    try:
        per_year, calendar_notes = settle_periods_per_year(periods_per_year, frame.index if sheet.dated else None)
    except InputError as error:
        if periods_per_year is not None:
            raise
        per_year, calendar_notes = None, [str(error)]
    if per_year is None and not sheet.dated:
        calendar_notes.append("There are no dates, so other commands need --periods-per-year.")
    last = frame.iloc[-1].tolist()
    if kind == "percent":
        last = [value if label in sheet.fractions else value / 100 for label, value in zip(frame, last, strict=True)]
    found = {
        "kind": "trades" if kind == "trades" else "prices" if kind in CUMULATIVE else "returns",
        "read_as": kind,
        "rows": len(frame),
        "shared_rows": shared,
        "columns": frame.columns.tolist(),
        "first": iso(frame.index[0]) if sheet.dated else None,
        "last": iso(frame.index[-1]) if sheet.dated else None,
        "last_row": last,
        "periods_per_year": per_year,
    }
    if reading.books:
        found |= {"trades": [len(book.profit) for book in reading.books], "total_profit": frame.sum().tolist()}
    return dict(plain(found | {"notes": [*notes, *calendar_notes]}))
