"""Where the table is in a grid: its rows of data, the header above them, and the titles and footers to leave out."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from manypaths.core.errors import InputError
from manypaths.core.text import counted
from manypaths.io.dates import date_mask, looks_like_date
from manypaths.io.grid import SEP, cells_of, count_cells, spread
from manypaths.io.numbers import is_missing, is_number, number
from manypaths.io.source import SAME_CELLS, check_shape

_COUNT = re.compile(r"[0-9]+(\.0+)?")
_PACKED_DATE = re.compile(r"(1[7-9]|2[01])\d\d(0[1-9]|1[0-2])(\d\d)?")
_USUAL_COLUMN = re.compile(rf"(-?[0-9]++\.?[0-9]*+({SEP}|$))++")
_SAMPLE_CELLS = 20_000


@dataclass
class Layout:
    """The data rows, each at least `len(types)` cells wide."""

    rows: list[str]
    lines: list[int]  # where each row stands in the file, from 1
    types: list[str]  # of each column: "date", "number", "text" or "empty"
    key: int | None  # the column of dates or row numbers, which every data row fills
    above: list[list[str]]  # the rows over the data that may be its header, top first
    skipped: int  # other rows over the data
    notes: list[str]
    detached: bool = False  # an empty row parts the data from the rows above


def find_table(rows: list[str]) -> Layout:
    """Judge each column from a sample, then find the rows that fit those columns."""
    used = [position for position, row in enumerate(rows) if row.strip()]
    filled = [rows[position] for position in used]
    if not filled:
        raise InputError("It has no rows. Export it again.")
    width = max(Counter(row.count(SEP) + 1 for row in spread(filled, 31)[::-1]).items(), key=lambda item: item[1])[0]
    check_shape(len(filled), width)
    sample = [cells_of(row) for row in spread(filled, min(300, max(5, _SAMPLE_CELLS // width)))]
    # Titles and headers say nothing of the columns, and in a short file they would outvote the data.
    sample = [cells for cells in sample if len(cells) == width]
    sample = [cells for cells in sample if any(is_number(cell) or looks_like_date(cell) for cell in cells)]
    if not sample:
        return _labels_alone(filled, used, width)
    types = [_column_type(column) for column in zip(*sample, strict=True)]
    key = _key_column(types, sample)
    numeric = [column for column, kind in enumerate(types) if kind == "number" and column != key]
    fits = _fitting_rows(filled, types, key, numeric)
    start = _first_row(filled, fits, key, numeric, sample)
    kept, notes = _body(filled, used, fits, start, numeric, key)
    above = _rows_above(rows, used[start])
    body, lines = [filled[position] for position in kept], [used[position] + 1 for position in kept]
    if empty := lines[-1] - lines[0] - (kept[-1] - kept[0]):
        notes.append(f"Left out {counted(empty, 'empty row')}.")
    _even_out(body, lines, width, max(map(len, above), default=0))
    return Layout(body, lines, types, key, above, start - len(above), notes, not rows[used[start] - 1].strip())


def misspelt_date(cell: str) -> bool:
    """Whether a cell that is no date has the digits of one, unlike "Total" or "5 years"."""
    return sum(map(str.isdigit, cell)) >= max(5, len(cell) / 2)


def no_date(line: int, cell: str) -> InputError:
    """The refusal of a row of numbers that cannot be placed in time."""
    return InputError(f"Line {line} has numbers but {cell[:60]!r} in place of a date. Correct it, or delete the row.")


def _labels_alone(rows: list[str], used: list[int], width: int) -> Layout:
    """A table of text, such as regime labels. Its first row is its header unless the same words recur."""
    if len(rows) < 4:
        raise InputError("It has no rows of numbers or dates. Give it one row for each period, below a header.")
    start = int(rows[0] not in rows[1:])
    body, lines = rows[start:], [position + 1 for position in used[start:]]
    _even_out(body, lines, width, width)
    return Layout(body, lines, ["text"] * width, None, [cells_of(row) for row in rows[:start]], 0, [])


def _column_type(cells: tuple[str, ...]) -> str:
    if _USUAL_COLUMN.fullmatch(SEP.join(cells)):
        return "number"
    present = [cell for cell in cells if not is_missing(cell)]
    if not present:
        return "empty"
    if 2 * sum(map(is_number, present)) >= len(present):
        return "number"
    return "date" if 2 * sum(map(looks_like_date, present)) >= len(present) else "text"


def _key_column(types: list[str], sample: list[list[str]]) -> int | None:
    dated = [column for column, kind in enumerate(types) if kind == "date"]
    if dated:
        return max(dated, key=lambda column: sum(looks_like_date(cells[column]) for cells in sample[-20:]))
    counts = [cells[0] for cells in sample if _COUNT.fullmatch(cells[0])]
    if len(types) == 1 or len(counts) < max(3, 0.75 * len(sample)):
        return None
    steps = [float(after) - float(before) for before, after in pairwise(counts)]
    packed = sum(bool(_PACKED_DATE.fullmatch(cell)) for cell in counts) > 0.8 * len(counts)
    return 0 if packed or min(steps) > 0 or max(steps) < 0 else None


def _cell(row: str, column: int) -> str:
    cells = row.split(SEP, column + 1)
    return cells[column].strip() if column < len(cells) else ""


def _tally(row: str, columns: list[int]) -> tuple[int, int]:
    """How many of these cells are numbers, and how many are words."""
    cells = cells_of(row)
    present = [cells[column] for column in columns[:50] if column < len(cells) and not is_missing(cells[column])]
    numbers = sum(map(is_number, present))
    return numbers, len(present) - numbers


def _fitting_rows(rows: list[str], types: list[str], key: int | None, numeric: list[int]) -> np.ndarray:
    """Which rows could be data, judged by one cell each."""
    if key is not None and types[key] == "date":
        return date_mask([_cell(row, key) for row in rows])
    if key is not None:
        return np.array([is_number(_cell(row, key)) for row in rows])
    if not numeric:
        raise InputError(f"It has no column of numbers or dates. {SAME_CELLS}")
    cells = (_cell(row, numeric[0]) for row in rows)
    fits = np.array([is_number(cell) or is_missing(cell) for cell in cells])
    return fits & np.array([row.count(SEP) >= numeric[0] for row in rows])


def _first_row(rows: list[str], fits: np.ndarray, key: int | None, numeric: list[int], sample: list[list[str]]) -> int:
    def holds_numbers(position: int) -> bool:
        numbers, words = _tally(rows[position], numeric)
        return not numeric or numbers >= max(1, words)

    start = next((int(position) for position in np.flatnonzero(fits) if holds_numbers(int(position))), None)
    if start is None:
        raise InputError("It has no rows of numbers. Give it one row for each period, below a header.")
    if key is None:
        headless = start == 0 or _tally(rows[start - 1], numeric)[1] < len(numeric[:50]) / 2
        return start + (headless and start + 1 < len(rows) and _numbers_are_names(rows[start], numeric, sample))
    # Dated rows with no values yet are data, and so is a first row whose values are misspelt.
    while start and fits[start - 1] and rows[start - 1].count(SEP) == rows[start].count(SEP):
        start -= 1
    return start


def _numbers_are_names(row: str, numeric: list[int], sample: list[list[str]]) -> bool:
    """With no dates, a header such as 0,1,2 or 10,20,50 differs from the data only in its values."""
    cells = cells_of(row)
    columns = [column for column in numeric[:50] if column < len(cells)]
    others = [other for other in sample if other != cells]
    if len(others) < 3 or len({cells[column] for column in columns}) < len(numeric[:50]):
        return False
    first, *rest = np.array([[number(line[column], "point") for column in columns] for line in (cells, *others)], float)
    first, below = np.nan_to_num(first, posinf=0, neginf=0), np.nan_to_num(rest, posinf=0, neginf=0)
    if len(columns) == 1:
        return cells[columns[0]] == "0" and bool((below > 0).all())
    # Prices and accounts also start on round numbers, but the next row is close to them.
    starts_levels = (first > 0).all() and (np.abs(below[0] / 2 - first / 2) < 0.15 * first).all()
    if all(cells[column].isdigit() for column in columns) and np.mean(below % 1 != 0) > 0.3:
        return not starts_levels
    with np.errstate(over="ignore", invalid="ignore"):
        return bool(np.mean(np.abs(first - np.median(below, axis=0)) > 3 * np.ptp(below, axis=0)) > 0.6)


def _body(
    rows: list[str], used: list[int], fits: np.ndarray, start: int, numeric: list[int], key: int | None
) -> tuple[list[int], list[str]]:
    """Walk the interruptions between data rows: remarks, a repeated header, or the start of another table."""
    keep = fits.copy()
    keep[:start] = False
    fitting = np.flatnonzero(keep)
    if not len(fitting):
        raise InputError("It has a header but no rows of numbers. Export it again.")
    header = set(rows[max(0, start - 3) : start])
    notes, remarks = [], []
    for gap in np.flatnonzero(np.diff(fitting) > 1):
        odd = range(fitting[gap] + 1, fitting[gap + 1])
        tallies = {position: _tally(rows[position], numeric) for position in odd}
        headings = [p for p, (numbers, words) in tallies.items() if words > max(numbers, len(numeric[:50]) / 2)]
        if key is not None and headings:
            resumed = _cell(rows[odd.stop], key)
            restarts = len(odd) > len(headings) and any(_cell(row, key) == resumed for row in rows[start : odd.start])
            if restarts or rows[headings[-1]] not in header:
                keep[odd.start :] = False
                notes.append(f"Read only the first table: another starts at line {used[odd.start] + 1}.")
                break
        for position, (numbers, words) in tallies.items():
            if rows[position] in header or (not numbers and (key is not None or rows[position].startswith("#"))):
                remarks.append(used[position] + 1)
            elif key is not None and not (words or _cell(rows[position], key).lower() in ("", "open")):
                raise no_date(used[position] + 1, _cell(rows[position], key))
            else:
                keep[position] = True  # whoever uses its cells will name the fault
    else:
        if footer := len(rows) - 1 - fitting[-1]:
            after = fitting[-1] + 1
            if key is not None and misspelt_date(cell := _cell(rows[after], key)) and _tally(rows[after], numeric)[0]:
                raise no_date(used[after] + 1, cell)
            first = " ".join(cells_of(rows[after])).strip()[:40]
            notes.append(f"Left out {counted(footer, 'row')} below the table, starting {first!r}.")
    if remarks:
        notes.append(f"Left out {counted(len(remarks), 'row')} of text inside the table, first on line {remarks[0]}.")
    return np.flatnonzero(keep).tolist(), notes


def _rows_above(rows: list[str], start: int) -> list[list[str]]:
    above: list[list[str]] = []
    for row in reversed(rows[max(0, start - 100) : start]):
        if row.strip():
            above.append(cells_of(row))
        elif above:
            break
    return above[::-1]


def _even_out(rows: list[str], lines: list[int], width: int, header_width: int) -> None:
    """A row with cells missing or to spare may have its values under the wrong names."""
    for position, count in enumerate(map(count_cells, rows)):
        if count == width:
            continue
        used = rows[position].rstrip().count(SEP) + 1
        if used > max(width, header_width if width > 2 else 0) or (1 < used == count < width and not _padded(rows)):
            raise InputError(
                f"Line {lines[position]} has {counted(count, 'cell')} where the other rows have {width}. {SAME_CELLS}"
            )
        rows[position] += SEP * (width - count)


def _padded(rows: list[str]) -> bool:
    """Whether the rows end in a spare delimiter, which a short row may simply lack."""
    return sum(row.rstrip(" ").endswith(SEP) for row in spread(rows, 9)) > 0.6 * min(9, len(rows))
