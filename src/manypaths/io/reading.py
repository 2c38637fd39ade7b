"""One reader for every command: files become series on one calendar, with their kind."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from manypaths.core.calendar import infer_periods_per_year, iso
from manypaths.core.errors import InputError, one_of
from manypaths.core.text import counted
from manypaths.io.formats import as_sheet, open_content
from manypaths.io.freqtrade import read_freqtrade
from manypaths.io.gaps import blank_codes, note_holes, one_row_a_date
from manypaths.io.header import distinct
from manypaths.io.kinds import KINDS
from manypaths.io.series import select_series
from manypaths.io.sheet import Sheet, Spelling
from manypaths.io.source import choose, naming
from manypaths.io.trades import Book, daily_profit, is_trade_list, read_books

_ENDINGS = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods", ".parquet", ".feather", ".npy", ".npz", ".json", ".fthypt")
_PACKED = (".gz", ".bz2", ".xz", ".zip")


@dataclass
class Reading:
    """Series of numbers, oldest first and one row a date, with their blanks still in."""

    sheet: Sheet
    kind: str | None  # as declared, or "trades"
    sources: list[str] = field(default_factory=list)  # the file's own names for the columns that were read
    books: list[Book] = field(default_factory=list)


def read_series(
    paths: Sequence[str | Path], kind: str | None, columns: Sequence[str] | None, spelling: Spelling
) -> Reading:
    """Read files, or the files of folders, and set them side by side."""
    kind = None if kind is None else one_of("kind", kind, KINDS)
    wanted = [columns] if isinstance(columns, str) else list(columns or ())
    files = [file for path in paths for file in _files(path)]
    if not files:
        raise InputError("There is no file to read. Pass a file, or a folder with one file for each trial.")
    stems = [_stem(file) for file in files]
    if len(set(stems)) < len(stems):
        stems = [f"{Path(file).parent.name}/{stem}" for file, stem in zip(files, stems, strict=True)]
    parts = []
    for file, stem in zip(files, stems, strict=True):
        with naming(file):
            parts.append(_read_one(file, stem, kind, wanted, spelling))
    notes = parts[0].sheet.notes if len(parts) == 1 else _shared_notes(parts, stems)
    if any(part.books for part in parts):
        return _join_books(parts, stems, notes)
    reading = parts[0] if len(parts) == 1 else _join(parts, stems, notes)
    note_holes(reading.sheet.frame, notes)
    return reading


def spacing(frame: pd.DataFrame) -> float | None:
    """Periods per year, where the dates show it."""
    try:
        return infer_periods_per_year(frame.index)[0] if isinstance(frame.index, pd.DatetimeIndex) else None
    except InputError:
        return None


def side_by_side(frames: list[pd.DataFrame], names: Sequence[object]) -> pd.DataFrame:
    """Join on the dates. Tables of unlike periods would otherwise be compared on the few dates that they share."""
    dated = [isinstance(frame.index, pd.DatetimeIndex) for frame in frames]
    if not all(dated):
        if any(dated) or len({len(frame) for frame in frames}) > 1:
            raise InputError(
                f"{str(names[dated.index(False)])!r} has no dates, so its rows cannot be matched with the "
                "others'. Give every series dates, or give them all the same rows and no dates."
            )
        return pd.concat(frames, axis=1)
    rates = {str(name): rate for name, frame in zip(names, frames, strict=True) if (rate := spacing(frame))}
    if rates and max(rates.values()) > 1.6 * min(rates.values()):
        slow, fast = min(rates, key=rates.__getitem__), max(rates, key=rates.__getitem__)
        raise InputError(
            f"{slow!r} has {rates[slow]:g} periods a year and {fast!r} has {rates[fast]:g}. Bring them to one "
            "frequency, with a row for every idle period."
        )
    return pd.concat(frames, axis=1, sort=True)


def _files(path: str | Path) -> list[str | Path]:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected the path of a file, not {type(path).__name__}. Data in memory needs no reader.")
    if str(path) == "-" or not os.path.isdir(path):
        return [path]
    visible = (file for file in Path(path).iterdir() if not file.name.startswith((".", "~$")))
    return sorted(file for file in visible if file.suffix.lower() in _ENDINGS + _PACKED and ".meta." not in file.name)


def _stem(path: str | Path) -> str:
    name = Path(path)
    while name.suffix.lower() in _ENDINGS + _PACKED:
        name = Path(name.stem)
    return "input" if str(path) == "-" else name.name


def _read_one(path: str | Path, stem: str, kind: str | None, columns: list[str], spelling: Spelling) -> Reading:
    content, notes = open_content(path, spelling)
    if isinstance(content, str):
        books = read_freqtrade(content, notes)
        if columns:
            chosen = {choose(str(name), [book.label for book in books], "strategy") for name in columns}
            books = [book for book in books if book.label in chosen]
        return Reading(Sheet(pd.DataFrame(), notes), "trades", books=books)
    sheet = as_sheet(content, spelling)
    del content
    sheet.notes[:0] = notes
    if kind == "trades" or is_trade_list(sheet, kind):
        if kind not in (None, "trades", "pnl"):
            raise InputError(f"Its rows are trades, not {kind} for each period. Leave out --kind.")
        return Reading(sheet, "trades", books=read_books(sheet, stem, columns, spelling))
    sheet, sources = select_series(sheet, columns, kind)
    frame = one_row_a_date(blank_codes(sheet.frame, sheet.notes, money=kind == "pnl"), sheet.notes)
    values = frame.to_numpy()
    largest = np.fmax(np.fmax.reduce(values, initial=0), -np.fmin.reduce(values, initial=0))
    for column in np.flatnonzero(largest > 1e150)[:1]:
        row = int(np.nanargmax(np.abs(values[:, column])))
        when = f"on {iso(frame.index[row])}" if sheet.dated else f"in row {row + 1}"
        raise InputError(
            f"Column {frame.columns[column]!r} has {frame.iat[row, column]} {when}. Correct it, or blank the cell."
        )
    if sheet.fractions.intersection(frame):
        sheet.notes.append("Divided the numbers with a percent sign by 100.")
    sheet.frame = frame
    return Reading(sheet, kind, sources)


def _shared_notes(parts: list[Reading], stems: list[str]) -> list[str]:
    """Each note once, with the files that it is true of."""
    owners: dict[str, list[str]] = {}
    for part, stem in zip(parts, stems, strict=True):
        for note in part.sheet.notes:
            owners.setdefault(note, []).append(stem)
    notes = [
        f"{repr(files[0]) if len(files) == 1 else f'{len(files)} files'}: {note}" for note, files in owners.items()
    ]
    more = [f"{counted(len(notes) - 20, 'more note')} on single files; `manypaths inspect FILE` shows each."]
    return [f"Joined {len(parts):,} files.", *notes[:20], *(more if notes[20:] else [])]


def _labels(groups: list[list[str]], stems: list[str]) -> list[str]:
    """Columns keep their names if those differ. Otherwise their file names them."""
    own = [label for group in groups for label in group]
    if len(groups) == 1 or len(set(own)) == len(own):
        return distinct(own)
    pairs = zip(groups, stems, strict=True)
    return distinct([stem if len(group) == 1 else f"{stem}: {label}" for group, stem in pairs for label in group])


def _join(parts: list[Reading], stems: list[str], notes: list[str]) -> Reading:
    sheets = [part.sheet for part in parts]
    labels = _labels([list(sheet.frame) for sheet in sheets], stems)
    joined = Sheet(side_by_side([sheet.frame for sheet in sheets], stems).set_axis(labels, axis=1), notes)
    for label, (sheet, own) in zip(labels, ((part, own) for part in sheets for own in part.frame), strict=True):
        joined.fractions.update([label] * (own in sheet.fractions))
        joined.says_percent.update([label] * (own in sheet.says_percent))
        if own in sheet.params:
            joined.params[label] = sheet.params[own]
    return Reading(joined, parts[0].kind, [source for part in parts for source in part.sources])


def _join_books(parts: list[Reading], stems: list[str], notes: list[str]) -> Reading:
    if tables := [stem for part, stem in zip(parts, stems, strict=True) if not part.books]:
        raise InputError(f"{tables[0]!r} is a table of periods, but other files list trades. Pass one sort at a time.")
    books = [book for part in parts for book in part.books]
    labels = _labels([[book.label for book in part.books] for part in parts], stems)
    sheet = Sheet(daily_profit(books, notes).set_axis(labels, axis=1), notes)
    sheet.params = {label: book.params for label, book in zip(labels, books, strict=True) if book.params}
    return Reading(sheet, "trades", books=books)
