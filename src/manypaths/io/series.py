"""From a table to its series: pivot a long table, pick the close of bars, and drop what is not a series."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd

from manypaths.core.errors import InputError
from manypaths.core.text import counted, listed
from manypaths.io import names
from manypaths.io.header import distinct, join_levels
from manypaths.io.sheet import Sheet, Spelling, dates_in
from manypaths.io.source import SAME_CELLS, check_shape, choose

_CLOSES = (r"adj(usted)? ?close", r"close last|clos(e|ing)", r"last|settle(ment)?", r"price")
_OTHER_FIELDS = r"open(ing)?|high|low|volume|vol"
_NOT_CLOSE = r".*\b(time|date|open|opening|high|low)\b.*"
_RESULTS = {
    None: (names.RETURNS, names.EQUITY, names.PROFIT),
    "returns": (names.RETURNS,),
    "percent": (names.RETURNS,),
    "equity": (names.EQUITY,),
    "prices": (),
    "levels": (names.RUNNING_PROFIT, names.EQUITY),
    "pnl": (names.PROFIT,),
}


def select_series(sheet: Sheet, columns: Sequence[str] | None, kind: str | None) -> tuple[Sheet, list[str]]:
    """A sheet of numbers with one column for each series, and the names of the columns that they came from."""
    if not sheet.numeric():
        raise InputError(f"It has no column of numbers, only {listed(list(sheet.frame))}. " + SAME_CELLS)
    if long := _pivot(sheet, columns, kind):
        return long
    if columns:
        chosen = list(dict.fromkeys(choose(str(name), list(sheet.frame), "column") for name in columns))
        if others := len(set(sheet.numeric()) - set(chosen)):
            sheet.notes.append(f"Used {listed(chosen)} as asked, and left out {counted(others, 'other column')}.")
        return replace(sheet, frame=sheet.numbers(chosen)), chosen
    numeric = sheet.numeric()
    chosen = _main_columns(sheet, numeric, kind)
    if text := sheet.frame.columns.difference(numeric, sort=False).tolist():
        if len(chosen) > 1 and (dates := [label for label in text if _has_own_dates(sheet, label)]):
            raise InputError(f"Column {dates[0]!r} has dates of its own. Put the series on one column of dates.")
        sheet.notes.append(f"Left out {counted(len(text), 'column')} of text: {listed(text)}.")
    return replace(sheet, frame=sheet.numbers(chosen)), chosen


def _has_own_dates(sheet: Sheet, label: str) -> bool:
    """Whether a second column of dates heads further series, as in exports that set pairs side by side."""
    labels, numeric = list(sheet.frame), set(sheet.numeric())
    place = labels.index(label)
    if not (numeric & set(labels[:place]) and numeric & set(labels[place:])):
        return False
    own = dates_in(sheet.frame[label], Spelling())
    return own is not None and not own[0].equals(sheet.frame.index)


def _main_columns(sheet: Sheet, numeric: list[str], kind: str | None) -> list[str]:
    """Every column, unless the table is one backtest's record or a table of bars."""
    if len(numeric) == 1:
        return numeric
    known = "|".join((names.RETURNS, names.EQUITY, names.PROFIT, names.BESIDE))
    if len(numeric) <= 30 and all(names.is_named(label, known) or _is_setting(sheet, label) for label in numeric):
        for pattern in _RESULTS[kind]:
            if len(found := names.named(numeric, pattern)) == 1:
                sheet.notes.append(f"Took {found[0]!r} as the record, and left out the columns beside it.")
                return found
    if kind in ("returns", "percent", "pnl"):
        return numeric
    # Curves such as "source=close, n=5" and "source=open, n=5" are all trials.
    if (closes := _named_closes(sheet, numeric)) and (len(closes) == 1 or kind in (None, "prices")):
        if len(closes) == 2 and _all_named(closes, r".*\b(bid|ask)\b.*"):
            raise InputError(f"It has both a bid and an ask. Pass --column with one of {listed(closes)}.")
        sheet.notes.append(f"Took {listed(closes)} as the close; --column chooses another.")
        return closes
    if close := _close_by_shape(sheet, numeric):
        sheet.notes.append(
            f"Took {close!r} as the close: it lies within the high and low, and the next open follows it."
        )
        return [close]
    quotes = names.named(numeric[:12], r"(open|opening|high|low|bid|ask)( price)?") if kind != "equity" else []
    if len(quotes) > 1 and all(_is_price(sheet, label) for label in quotes):
        raise InputError(f"It has quotes or bars but no clear close. Pass --column with one of {listed(numeric, 12)}.")
    if len(numeric) <= 12 and 0 < len(extras := names.named(numeric, "volume|open interest")) < len(numeric):
        prices = [label for label in numeric if label not in extras]
        if all(_is_price(sheet, label) for label in prices):
            sheet.notes.append(f"Left out {listed(extras)}, which is not a price.")
            return prices
    return numeric


def _all_named(labels: list[str], pattern: str) -> bool:
    return len(names.named(labels, pattern)) == len(labels)


def _is_setting(sheet: Sheet, label: str) -> bool:
    """Whether a column repeats one parameter. A column of zeros is a trial that never traded."""
    return sheet.frame[label].nunique() == 1 and bool((sheet.frame[label] != 0).all())


def _is_price(sheet: Sheet, label: str) -> bool:
    return label in sheet.faults or (sheet.frame[label] > 0).sum() > 0.98 * sheet.frame[label].count()


def _has_range(sheet: Sheet, numeric: list[str]) -> bool:
    """Whether a high stays above a low, as in the bars of a spread, which need not be positive."""
    bounds = [
        label for name in ("high", "low") for label in names.named(numeric, name)[:1] if label not in sheet.faults
    ]
    return len(bounds) == 2 and (sheet.frame[bounds[0]] < sheet.frame[bounds[1]]).mean() < 0.02


def _named_closes(sheet: Sheet, numeric: list[str]) -> list[str]:
    """One close for each asset. A field counts only beside another field of the same asset."""
    hint = re.compile("clos|last|settle|price", re.IGNORECASE)
    if not any(hint.search(label) for label in numeric):
        return []

    def assets(pattern: str) -> dict[str, str]:
        field = re.compile(rf"\b({pattern})\b")
        rest = {label: field.sub("", names.words(label), 1) for label in numeric if field.search(names.words(label))}
        return {
            " ".join(re.sub(r"\b(price|px)\b", "", words).split()): label for label, words in reversed(rest.items())
        }

    fields = [assets(pattern) for pattern in _CLOSES]
    barred = set(assets(_OTHER_FIELDS)) | (fields[0].keys() & fields[1].keys()) | {""} & fields[1].keys()
    closes = []
    for asset in sorted(barred):
        found = [field[asset] for field in fields if asset in field and not names.is_named(field[asset], _NOT_CLOSE)]
        if len(found) > 1 and sheet.frame[found[0]].equals(sheet.frame[found[1]]):
            del found[0]  # nothing was adjusted
        closes += found[:1]
    if not any(_is_price(sheet, label) for label in closes) and not _has_range(sheet, numeric):
        return []
    # Bars named by source, such as "adj high", leave the plain close as the one that matters.
    plain = [label for label in closes if names.is_named(label, "|".join(_CLOSES))]
    return sorted(set(plain[:1] if len(plain) > 1 else closes), key=numeric.index)


def _close_by_shape(sheet: Sheet, numeric: list[str]) -> str | None:
    """Among four neighbouring columns, two bound the others, and one of those starts where the other ended."""
    labels = [label for label in numeric if label not in sheet.faults]
    if not 4 <= len(labels) <= 12:
        return None
    table = (sheet.frame[labels].sort_index(kind="stable") if sheet.dated else sheet.frame[labels]).to_numpy()[-5000:]
    for first in range(len(labels) - 3):
        bars = table[:, first : first + 4]
        bars = bars[((bars > 0) & (bars < 1e100)).all(axis=1)]
        if len(bars) < max(5, 0.8 * len(table)):
            continue
        for high, low, start, end in permutations(range(4)):
            inside = (bars[:, high] >= bars.max(axis=1)) & (bars[:, low] <= bars.min(axis=1))
            opening = np.abs(bars[1:, start] - bars[:-1, end]).mean()
            reverse = np.abs(bars[1:, end] - bars[:-1, start]).mean()
            narrow = (bars[:, high] - bars[:, low]).mean() < 6 * np.abs(np.diff(bars[:, end])).mean()
            if inside.mean() > 0.85 and narrow and opening < 0.75 * reverse:
                return labels[first + end]
    return None


def _pivot(sheet: Sheet, columns: Sequence[str] | None, kind: str | None) -> tuple[Sheet, list[str]] | None:
    """A long table has a row for each period of each series, and columns that say which series it is."""
    frame, numeric = sheet.frame, sheet.numeric()
    if sheet.dated:
        periods = frame.index
        if periods.nunique() > 0.75 * len(frame) and not _repeating(frame, names.named(list(frame)[:40], names.SERIES)):
            return None
    elif frame.shape[1] <= 40 and (owners := _repeating(frame, names.named(frame, names.SERIES))):
        steps = names.named(numeric, names.STEP)
        periods = pd.Index(frame[steps[0]] if steps else frame.groupby(owners[0], dropna=False).cumcount())
        frame, numeric = frame.drop(columns=steps[:1]), [label for label in numeric if label not in steps[:1]]
    else:
        return None
    if frame.shape[1] > 200 or not (keys := series_keys(frame, periods)):
        return None
    groups = frame.groupby(keys, sort=False, dropna=False)
    fixed = [label for label in frame if label in keys or groups[label].nunique(dropna=False).max() == 1]
    varying = [label for label in numeric if label not in fixed]
    asked = [label for label in varying for name in columns or () if label.casefold() == str(name).strip().casefold()]
    values = asked or (_main_columns(sheet, varying, kind) if varying else [])
    if len(values) != 1:
        raise InputError(
            f"It is a long table. Pass --column with the one that holds the values: {listed(numeric, 12)}."
        )
    owner = groups.ngroup().to_numpy()
    settings = frame[fixed].iloc[np.unique(owner, return_index=True)[1]].astype(object)
    settings = settings.map(lambda cell: int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    by_name = len(keys) == 1 and (keys[0] not in numeric or names.is_named(keys[0], names.SERIES))
    rows = list(settings[keys].itertuples(index=False, name=None))
    labels = distinct(join_levels(rows, [None] if by_name else keys)[0])
    # A repeat within one series gets a row of its own, for the rule on repeated dates to judge.
    repeat = pd.Series(owner).groupby([owner, periods.to_numpy()], dropna=False).cumcount()
    row, stamps = pd.MultiIndex.from_arrays([periods, repeat]).factorize()
    check_shape(len(stamps), len(labels))
    matrix = np.full((len(stamps), len(labels)), np.nan)
    matrix[row, owner] = sheet.numbers(values).to_numpy()[:, 0]
    wide = Sheet(pd.DataFrame(matrix, stamps.get_level_values(0), labels), sheet.notes)
    wide.frame = wide.frame if sheet.dated else wide.frame.sort_index().reset_index(drop=True)
    wide.fractions = set(labels) if values[0] in sheet.fractions else set()
    wide.says_percent = set(labels) if values[0] in sheet.says_percent else set()
    if (described := settings.drop(columns=keys if by_name else [])).shape[1]:
        wide.params = dict(zip(labels, described.to_dict("records"), strict=True))
    wide.notes.append(f"Read a long table: {values[0]!r} for each {' and '.join(map(repr, keys))}.")
    if wanted := [name for name in columns or () if str(name).strip().casefold() != values[0].casefold()]:
        wide = select_series(wide, wanted, kind)[0]
    return wide, values


def _repeating(frame: pd.DataFrame, labels: list[str]) -> list[str]:
    return [label for label in labels if _is_label(frame[label]) and 1 < frame[label].nunique() <= len(frame) / 3]


def _is_label(column: pd.Series) -> bool:
    return column.dtype.kind != "f" or bool(column.notna().all() and (column.round() == column).all())


def series_keys(frame: pd.DataFrame, periods: pd.Index) -> list[str]:
    """The fewest columns that tell apart the rows of one period, if any do."""
    counts = {label: frame[label].nunique(dropna=False) for label in frame}
    candidates = [label for label, count in counts.items() if 1 < count <= len(frame) / 2]
    candidates.sort(key=lambda label: (not names.is_named(label, names.SERIES), frame[label].dtype.kind == "f"))
    codes = pd.factorize(periods, use_na_sentinel=False)[0]
    keys: list[str] = []
    found, widest = len(np.unique(codes)), periods.value_counts(dropna=False).max()
    for label in candidates:
        finer = pd.factorize(codes * counts[label] + pd.factorize(frame[label], use_na_sentinel=False)[0])[0]
        series = frame.groupby([*keys, label], dropna=False).ngroups
        # A column of values also tells rows apart, but makes far more "series" than one period has rows.
        if finer.max() + 1 > found and series <= 2 * widest:
            keys, codes, found = [*keys, label], finer, finer.max() + 1
    return keys if found >= 0.95 * len(frame) else []
