"""Numbers as people write them: decimal commas, thousands marks, percent and currency signs, brackets."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from manypaths.core.errors import InputError
from manypaths.io.grid import SEP

MARKS = ("point", "comma")
_MISSING = re.compile(
    r"|[.?]|\.\.\.?|[-\u2013\u2014]+|-?nan|n[./]?[ad]\.?|nat|<na>|null|none|nil|missing|\\n"
    r"|#n/a.*|#(div/0|value|ref|num|null|name)[!?]|#na",
    re.IGNORECASE,
)
_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₽₩₿]|USDT?|EUR|GBP|JPY|CHF|CAD|AUD|BTC|kr|zł)"
_NUMBER = re.compile(
    rf"(?P<open>\()? ?(?P<sign>[+-])? ?{_CURRENCY}? ?(?P<inner>[+(-])? ?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]{0,400}[0-9])?[.,]?)(?:[eE](?P<power>[+-]?[0-9]{1,3}))?"
    rf" ?(?P<unit>[%KMB])? ?{_CURRENCY}?(?P<close>[)-])? ?(?P<percent>%)?"
)
_USUAL = re.compile(r"-?[0-9]+(\.[0-9]*)?")
_TYPOGRAPHY = str.maketrans("\u2212\u2013\u2019", "--'")
_POWERS = {None: 0, "%": -2, "K": 3, "M": 6, "B": 9}
_DIGITS = {
    mark: re.compile(
        rf"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{group}' ][0-9]{{2,3}})*[{group}' ][0-9]{{3}})(?:[{sign}][0-9]*)?"
    )
    for mark, sign, group in (("point", ".", ","), ("comma", ",", "."))
}
_PLAIN = {"point": str.maketrans("", "", ",' "), "comma": str.maketrans(",", ".", ".' ")}
_CELLS_AT_ONCE = 250_000


def is_missing(cell: str) -> bool:
    """Whether a stripped cell says that there is no value."""
    return _MISSING.fullmatch(cell) is not None


def number(cell: str, mark: str) -> float | None:
    """The value of a cell under one decimal mark: NaN if it is missing, None if it is not a number.

    >>> number("(1.234,5)", "comma"), number("2.5%", "point"), number("1,23", "point")
    (-1234.5, 0.025, None)
    """
    if "_" not in cell and (mark == "point" or "." not in cell):
        try:
            return float(cell if mark == "point" else cell.replace(",", "."))
        except ValueError:
            pass
    cell = cell.strip()
    if is_missing(cell):
        return math.nan
    parts = _NUMBER.fullmatch(cell if cell.isascii() else unicodedata.normalize("NFKC", cell).translate(_TYPOGRAPHY))
    if parts is None or not _DIGITS[mark].fullmatch(parts["digits"]):
        return None
    signs = "".join(parts[name] or "" for name in ("open", "sign", "inner", "close"))
    if signs not in ("", "+", "-", "()"):
        return None
    power = int(parts["power"] or 0) + _POWERS[parts["unit"] or parts["percent"]]
    # Shifting the exponent, not dividing, gives 2.5% exactly the value of 0.025.
    value = float(f"{parts['digits'].translate(_PLAIN[mark])}e{power}")
    return value if signs in ("", "+") else -value


def is_number(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark."""
    if _USUAL.fullmatch(cell):
        return True
    return any((value := number(cell, mark)) is not None and not math.isnan(value) for mark in MARKS)


def settle_mark(rows: Iterable[Sequence[str]], delimiter: str) -> tuple[str, list[str]]:
    """The decimal mark, from the cells that only one of the two can read."""
    votes: Counter[str] = Counter()
    unclear = ""
    for cells in rows:
        for cell in cells:
            if "." in cell or "," in cell:
                fits = [mark for mark in MARKS if number(cell, mark) is not None]
                if len(fits) == 1:
                    votes[fits[0]] += 1
                elif fits and not is_missing(cell.strip()) and "," not in unclear:
                    unclear = cell.strip()
            if votes.total() == 200:
                break
        if votes.total() == 200:
            break
    if votes["comma"] > votes["point"]:
        return "comma", ["Read commas as decimal marks."]
    if votes or not unclear:
        return "point", []
    # Semicolons are the delimiter of countries that write a thousand as 1.000.
    if "," in unclear or delimiter == ";":
        raise InputError(
            f"The mark in {unclear!r} could be a decimal mark or a thousands mark, and no other number settles it. "
            "Pass --decimal point or --decimal comma (decimal= in Python)."
        )
    return "point", [f"Read the point in numbers like {unclear!r} as a decimal mark; --decimal comma changes that."]


@dataclass
class Numbers:
    """Some columns as floats. Both collections hold positions in `values`."""

    values: np.ndarray
    percent: set[int] = field(default_factory=set)  # written with a percent sign, and now fractions
    unread: dict[int, tuple[int, str]] = field(default_factory=dict)  # the first row and cell that is no number


def parse_numbers(rows: list[str], columns: list[int], mark: str) -> Numbers:
    """Parse the given columns of rows that all have them."""
    parsed = Numbers(np.empty((len(rows), len(columns))))
    signed = np.zeros(parsed.values.shape, bool)
    wanted = np.array(columns, np.int64)
    step = max(1, _CELLS_AT_ONCE // max(1, len(columns)))
    for start in range(0, len(rows) if columns else 0, step):
        chunk = rows[start : start + step]
        try:
            parsed.values[start : start + step] = _plain_numbers(chunk, wanted, mark)
        except pa.ArrowInvalid:
            for position, row in enumerate(chunk, start):
                every = row.split(SEP)
                cells = [every[column] for column in columns]
                values = [number(cell, mark) for cell in cells]
                parsed.values[position] = values
                if "%" in row:
                    signed[position] = ["%" in cell for cell in cells]
                for place in [place for place, value in enumerate(values) if value is None]:
                    parsed.unread.setdefault(place, (position, cells[place].strip()))
    for place in np.flatnonzero(signed.any(axis=0)).tolist():
        parsed.percent.add(place)
        # A bare 1.2 among percentages could be 1.2% or 120%.
        for bare in np.flatnonzero(~signed[:, place] & (np.abs(parsed.values[:, place]) > 0))[:1].tolist():
            parsed.unread.setdefault(place, (bare, rows[bare].split(SEP)[columns[place]].strip()))
    return parsed


def reread_with_other_mark(parsed: Numbers, rows: list[str], columns: list[int], mark: str) -> list[int]:
    """Mend the columns that were pasted in from another locale: most of their cells fit only the other mark."""
    places = list(parsed.unread)
    again = parse_numbers(rows, [columns[place] for place in places], MARKS[mark == "point"])
    mended = []
    for position, place in enumerate(places):
        before, after = (np.count_nonzero(np.abs(v) > 0) for v in (parsed.values[:, place], again.values[:, position]))
        if position not in again.unread and after > 2 * before:
            parsed.values[:, place] = again.values[:, position]
            del parsed.unread[place]
            mended.append(columns[place])
    return mended


def _plain_numbers(rows: list[str], columns: np.ndarray, mark: str) -> np.ndarray:
    """Arrow's parser, for rows with nothing worse than blanks. It is exact, and as fast on 17 digits as on 6."""
    if mark == "comma":
        rows = [row.replace(".", "!").replace(",", ".") for row in rows]
    split = pc.split_pattern(pa.array(rows, pa.large_string()), SEP)
    cells = split.values.take((split.offsets.to_numpy()[:-1, None] + columns).ravel())
    try:
        values = cells.cast(pa.float64())
    except pa.ArrowInvalid:
        cells = pc.ascii_trim_whitespace(cells)
        blank = pc.is_in(cells, pa.array(["", ".", "NA", "#N/A", "null"], cells.type))
        values = pc.if_else(blank, None, cells).cast(pa.float64())
    return values.to_numpy(zero_copy_only=False).reshape(len(rows), -1)
