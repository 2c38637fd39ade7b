"""Dates in any common spelling. Day or month first is settled by the whole column, or refused."""

import datetime
import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from manypaths.core.errors import InputError

ORDERS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}
_MONTH_NAMES = (
    "january januar janvier enero gennaio janeiro januari janner",
    "february februar fevrier febrero febbraio fevereiro februari",
    "march marz mars marzo marco maart mrz mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dicembre dezembro",
)
_MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for length in (3, 4, len(name))
    if name[:length] != "jui"
}
_FILLER = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\b|(?<=\d)(st|nd|rd|th)\b|\b(de|of)\b|(?<=\d{4})m(?=\d)")
CLOCK = r"\d{1,2}:\d{2}(?::\d{2}(?:[.,]\d+)?)?(?: ?[AaPp][Mm])?"
_STAMP = (
    rf"^(?P<day>.*?)(?:(?:T|,? +)(?P<clock>{CLOCK}|\d{{6}})"
    r" ?(?:Z|[A-Z]{3,4})?(?P<offset>[+-]\d{1,2}(?::?\d{2})?)?(?: [A-Za-z_/]+)?)?$"
)
_SHAPES = re.compile(
    r"\d{4}([-/. ]) ?\d{1,2}\1 ?\d{1,2}\.?|\d{1,2}([-/.]) ?\d{1,2}\2 ?(\d{2}|\d{4})|\d{1,2} \d{1,2} \d{4}"
    r"|(1[6-9]|2[01])\d\d[-/](0?[1-9]|1[0-2])|\d{1,2}[-/](1[6-9]|2[01])\d\d"
    r"|\d{4} ?[年년] ?\d{1,2} ?[月월]( ?\d{1,2} ?[日일])?|\d{4}m\d{1,2}|\d{4}[- ]?q[1-4]|q[1-4][- ]?\d{4}",
    re.IGNORECASE,
)
_ISO = re.compile(r"(?:[0-9-]{10}/)?([0-9]{4})-([0-9]{2})-([0-9]{2})")  # pandas writes a week as first/last
_EPOCH = datetime.date(1970, 1, 1).toordinal()
_DAY = 86_400_000_000  # microseconds


def looks_like_date(cell: str) -> bool:
    """Whether a cell has the shape of a date. A bare number has not."""
    if _ISO.fullmatch(cell):
        return True
    parts = re.match(_STAMP, cell) if 5 < len(cell) < 60 else None
    if parts is None:
        return False
    day = parts["day"]
    if _SHAPES.fullmatch(day) or (parts["clock"] and re.fullmatch(r"\d{8}", day)):
        return True
    numbers, words = _tokens(day)
    return len(words) == 1 and words[0] in _MONTHS and _to_day(day, "dmy") is not None and len(numbers[-1]) > 1


def date_mask(cells: Sequence[str]) -> np.ndarray:
    """`looks_like_date` for a long column, asked once for each distinct day."""
    days = pd.Series(cells, dtype="string[pyarrow]").str.replace(
        r"\d{1,2}:\d{2}(:\d{2}([.,]\d+)?)?", "0:00", regex=True
    )
    codes, distinct = pd.factorize(days)
    return np.array([looks_like_date(day) for day in distinct.tolist()], bool)[codes]


def parse_dates(cells: Sequence[str], order: str | None) -> tuple[pd.DatetimeIndex, list[str]]:
    """Dates from text; an empty cell gives NaT.

    >>> parse_dates(["01/02/2024", "13/02/2024"], None)[0].strftime("%d %b").tolist()
    ['01 Feb', '13 Feb']
    """
    text = pa.array(cells, pa.string())
    filled = pc.not_equal(text, "")
    parts = pc.extract_regex(text.filter(filled), f"(?s){_STAMP}")
    day, clock, offset = (parts.field(name).dictionary_encode() for name in ("day", "clock", "offset"))
    days, notes = _settle_order(day.dictionary.to_pylist(), order)
    local = days[day.indices.to_numpy()] * _DAY
    local += np.array([_to_clock(text) for text in clock.dictionary.to_pylist()], np.int64)[clock.indices.to_numpy()]
    shifts = np.array([_to_offset(text) for text in offset.dictionary.to_pylist()], np.int64)
    if shifts.any():
        local, note = local_or_universal(local, local - shifts[offset.indices.to_numpy()])
        notes.append(note)
    moments = np.full(len(cells), np.datetime64("NaT"), "datetime64[us]")
    moments[filled.to_numpy(zero_copy_only=False)] = local.astype("datetime64[us]")
    return pd.DatetimeIndex(moments), notes


def local_or_universal(local: np.ndarray, universal: np.ndarray) -> tuple[np.ndarray, str]:
    """Local time keeps a daily bar on its own date, but repeats an hour when the clocks go back."""
    if np.array_equal(np.unique(local, return_inverse=True)[1], np.unique(universal, return_inverse=True)[1]):
        return local, "Kept the local times and dropped their time zone."
    return universal, "Converted the times to UTC, because the local times repeat or run out of order."


def numeric_dates(values: np.ndarray, *, named: bool) -> tuple[pd.DatetimeIndex, str] | None:
    """Dates written as numbers, with the name of their form. A column with no date's name needs more evidence."""
    known = values[~np.isnan(values)]
    if not len(known) or not np.isfinite(known).all():
        return None
    low, high, steps = known.min(), known.max(), np.diff(known)
    whole = bool((known % 1 == 0).all())
    ordered = whole and len(known) > 2 and low < high and bool((steps >= 0).all() or (steps <= 0).all())
    for form, spelling in (("%Y%m%d%H%M%S", "YYYYMMDDhhmmss"), ("%Y%m%d%H%M", "YYYYMMDDhhmm"), ("%Y%m%d", "YYYYMMDD"),
                           ("%Y%m", "YYYYMM"), ("%Y", "years")):  # fmt: skip
        scale = 1 if form == "%Y" else 10 ** (len(spelling) - 4)
        evidence = named or (low < high if form != "%Y" else ordered and bool((np.abs(steps) == 1).all()))
        if whole and evidence and low >= 1700 * scale and high < 2200 * scale:
            codes, distinct = pd.factorize(values)
            dates = pd.to_datetime([f"{value:.0f}" for value in distinct], format=form, errors="coerce")
            if not dates.hasnans:
                return dates.take(codes, fill_value=pd.NaT).as_unit("us"), spelling
            if named and dates.notna().mean() > 0.9:
                raise InputError(f"{distinct[dates.isna()][0]:.0f} is not a date in the form {spelling}. Correct it.")
    strides = known[2:] - known[:-2]  # a trade's exit may be listed above its entry
    onward = not len(strides) or max((strides >= 0).mean(), (strides <= 0).mean()) > 0.7
    if (
        named
        and onward
        and low >= 3654
        and high < 73_051
        and not (ordered and low < 20_000 and (np.abs(steps) == 1).all())
    ):
        seconds = np.round((values - 25_569) * 86_400)
        return pd.to_datetime(seconds, unit="s").as_unit("us"), "spreadsheet serial numbers"
    for unit, scale in (("seconds", 1), ("milliseconds", 10**3), ("microseconds", 10**6), ("nanoseconds", 10**9)):
        if (named or ordered) and low >= (-2e9 if named else 3e8) * scale and 1e8 * scale <= high < 4.2e9 * scale:
            return pd.to_datetime(np.round(values * (1e6 / scale)), unit="us").as_unit("us"), f"Unix {unit}"
    return None


def _settle_order(days: list[str], order: str | None) -> tuple[np.ndarray, list[str]]:
    """Day numbers of the distinct spellings, which come in the order of the file."""
    open_to_order = [day for day in days if re.match(r"\d{1,2}\D+\d{1,2}\D+\d+$", day)]
    short_years = any(re.search(r"^\d\d?\D.*\D\d\d$|^[^\W\d].*\D\d\d$", day) for day in days)
    notes = ["Read two-digit years as the latest such year that is not in the future."] if short_years else []
    tried = [order] if order else list(ORDERS) if open_to_order else ["dmy"]
    readings = {name: [_to_day(day, name) for day in days] for name in tried}
    valid = {name: np.array(found, np.int64) for name, found in readings.items() if None not in found}
    if not valid:
        best = min(readings, key=lambda name: readings[name].count(None))
        how = f" when read {ORDERS[best]}" if open_to_order else ""
        raise InputError(
            f"{days[readings[best].index(None)][:60]!r} is not a date{how}. Correct it, or write dates as 2024-01-31."
        )
    reason = "the only order that fits every date"
    if len({found.tobytes() for found in valid.values()}) > 1:
        valid, reason = _most_regular(valid), "the only order that spaces the dates evenly"
        if len(valid) != 1:
            raise InputError(
                f"Dates such as {open_to_order[-1]!r} could be day first or month first, and nothing in the file "
                "settles it. Pass --date-order dmy, mdy or ymd (date_order= in Python)."
            )
    name, found = next(iter(valid.items()))
    if 0 < len(open_to_order) < len(days) and not _in_order(found):
        raise InputError(
            f"The dates are spelt in two ways and run out of order, as when a spreadsheet swaps day and month in "
            f"some but not in {open_to_order[0]!r}. Export them again as 2024-01-31."
        )
    if open_to_order and not order:
        notes.append(f"Read dates such as {open_to_order[-1]!r} {ORDERS[name]}: {reason}.")
    return found, notes


def _in_order(days: np.ndarray) -> bool:
    steps = np.diff(days)
    return bool((steps >= 0).all() or (steps <= 0).all())


def _most_regular(readings: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The first of each month, read the wrong way round, is twelve days in January and then a year's gap."""
    if min(len(np.unique(days)) for days in readings.values()) < 6:
        return readings
    readings = {name: days for name, days in readings.items() if _in_order(days)} or readings
    gaps = {name: np.diff(np.unique(days)) for name, days in readings.items()}
    unevenness = {name: gap.max() / np.median(gap) for name, gap in gaps.items()}
    return {name: days for name, days in readings.items() if unevenness[name] < 10 * min(unevenness.values())}


def _tokens(day: str) -> tuple[list[str], list[str]]:
    if not day.isascii():
        day = unicodedata.normalize("NFKD", re.sub("[年月日년월일]", " ", day))
        day = "".join(letter for letter in day if not unicodedata.combining(letter))
    day = _FILLER.sub(" ", day.lower())
    return re.findall(r"[0-9]+", day), re.findall(r"[^\W\d_]+", day)


def _to_day(day: str, order: str) -> int | None:
    """Days since 1970. A month or a quarter stands on its first day."""
    numbers, words = (list(plain.groups()), []) if (plain := _ISO.fullmatch(day)) else _tokens(day)
    if len(numbers) == 1 and len(numbers[0]) == 8 and not words:
        numbers = [numbers[0][:4], numbers[0][4:6], numbers[0][6:]]
    if not numbers or any(len(part) in (3, 5) or len(part) > 5 for part in numbers):
        return None
    if len(numbers[0]) == 4:
        order = "ymd"
    if len(words) == 1 and words[0] in _MONTHS and len(numbers) <= 2:
        year, *rest = numbers if order == "ymd" else numbers[::-1]
        month, date = _MONTHS[words[0]], int(rest[0]) if rest else 1
    elif len(numbers) == 2 and words in ([], ["q"]):
        year, part = numbers if len(numbers[0]) == 4 else numbers[::-1]
        month, date = 3 * int(part) - 2 if words else int(part), 1
    elif len(numbers) == 3 and not words:
        year, month, date = numbers[order.index("y")], int(numbers[order.index("m")]), int(numbers[order.index("d")])
    else:
        return None
    full = int(year)
    if len(year) == 2:
        full += 2000 if 2000 + full <= datetime.date.today().year + 1 else 1900
    try:
        return datetime.date(full, month, date).toordinal() - _EPOCH if full >= 1000 else None
    except ValueError:
        return None


def _to_clock(text: str) -> int:
    """Microseconds since midnight."""
    if not text:
        return 0
    digits = text.lower().rstrip("apm ").replace(",", ".")
    hour, minute, second, *_ = [*digits.split(":"), "0"] if ":" in digits else (digits[:2], digits[2:4], digits[4:])
    if int(hour) > 24 or int(minute) > 59 or float(second) >= 61:
        raise InputError(f"{text!r} is not a time of day. Correct it.")
    hours = int(hour) % 12 + 12 * ("p" in text.lower()) if text[-1] in "mM" else int(hour)
    return (hours * 60 + int(minute)) * 60_000_000 + round(float(second) * 1e6)


def _to_offset(text: str) -> int:
    digits = text[1:].replace(":", "") or "0"
    minutes = int(digits) * 60 if len(digits) <= 2 else int(digits[:-2]) * 60 + int(digits[-2:])
    return (-minutes if text[:1] == "-" else minutes) * 60_000_000
