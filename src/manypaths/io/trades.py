"""Trades as daily profit on a whole calendar. Idle days are real zeros: leaving them out would inflate the Sharpe."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from manypaths.core.calendar import infer_periods_per_year, iso
from manypaths.core.errors import InputError
from manypaths.core.text import counted, listed
from manypaths.io import names
from manypaths.io.series import series_keys
from manypaths.io.sheet import Sheet, Spelling, dates_in
from manypaths.io.source import check_shape, choose

_WHEN = r"(date ?time|date|time|timestamp|ts|at)( utc)?"
_CLOSED = rf"(exit|exited|close|closed|closing|sell) {_WHEN}|{_WHEN} (closed?|exit|out)"
_OPENED = rf"(entry|entered|open|opened|opening|buy) {_WHEN}|{_WHEN} (open|opened|entry|in)"
_NUMBER = r"(trade|deal|ticket|order|position) (#|id|no|num|number)|trade|deal|ticket"
_SIDE = r"type|side|direction|action|buy sell"
_COSTS = r"commissions?|comm fee|fees?|swap|taxes|(entry|exit) fees"


@dataclass
class Book:
    """The closed trades of one trial."""

    label: str
    closed: pd.DatetimeIndex
    profit: np.ndarray
    first: pd.Timestamp
    last: pd.Timestamp
    whole: bool = False  # the engine stated the period, so nothing is known outside it
    capital: float | None = None
    params: dict[str, Any] = field(default_factory=dict)


def is_trade_list(sheet: Sheet, kind: str | None) -> bool:
    """Whether the rows are trades rather than periods: by the names of the columns, or by having no rhythm."""
    if not sheet.dated or sheet.frame.shape[1] > 100:
        return False
    labels = [str(sheet.frame.index.name), *sheet.frame]
    if names.named(labels, "high|low"):
        return False
    if names.named(labels, r"(entry|exit) (price|date|time|timestamp)|trade (#|id|no|num|number)"):
        return not _is_calendar(sheet.frame.index) or bool(names.named(sheet.numeric(), names.PROFIT))
    if not (profits := names.named(sheet.numeric(), names.PROFIT)):
        return False
    if names.named(labels, f"{_CLOSED}|{_NUMBER}"):
        return True
    if kind is not None or _is_calendar(sheet.frame.index) or _is_long(sheet.frame.drop(columns=profits)):
        return False
    return all(names.is_named(label, f"{names.PROFIT}|{names.BESIDE}|lots") for label in sheet.numeric()) or bool(
        names.named(labels, _SIDE)
    )


def _is_calendar(stamps: pd.DatetimeIndex) -> bool:
    """Whether there is one row for each period of some regular spacing."""
    distinct = stamps.dropna().unique().sort_values()
    if len(distinct) < max(3, 0.95 * len(stamps)):
        return False
    if not distinct.normalize().is_unique:
        return bool(distinct.diff().value_counts().iloc[0] > len(distinct) / 2)
    per_year, spacing = infer_periods_per_year(distinct)
    return per_year > 220 or spacing not in ("irregular", "most days")


def _is_long(frame: pd.DataFrame) -> bool:
    """Whether some columns name series that each have a row for most dates between their first and last."""
    sides = [label for label in names.named(frame, _SIDE) if _starts(frame[label], "buy|sell|long|short").all()]
    if frame.index.is_unique or not (keys := series_keys(frame.drop(columns=sides), frame.index)):
        return False
    places = pd.Series(pd.factorize(frame.index, sort=True)[0]).groupby([frame[key].to_numpy() for key in keys])
    return bool(len(frame) >= 0.8 * (places.max() - places.min() + 1).sum())


def _starts(column: pd.Series, pattern: str) -> np.ndarray:
    return column.astype(str).str.lower().str.match(pattern, na=False).to_numpy(bool)


def read_books(sheet: Sheet, label: str, columns: list[str], spelling: Spelling) -> list[Book]:
    """One book for the list, or one for each trial that it names."""
    if not sheet.dated:
        raise InputError("A list of trades needs the date on which each closed. Add that column.")
    frame, notes = sheet.frame, sheet.notes
    column = _profit_column(sheet, columns)
    opened, closed = (_dates(sheet, pattern, spelling) for pattern in (_OPENED, _CLOSED))
    profit = sheet.numbers([column])[column].to_numpy() + _costs(sheet, column)
    counts = _closing_rows(sheet, closed, profit)
    if (unfinished := counts & (closed.isna() | np.isnan(profit))).any():
        notes.append(
            f"Left out {counted(int(unfinished.sum()), 'row')} with no closing date or no profit, such as open trades; "
            f"they show a profit of {np.nansum(profit[unfinished]):,.10g}."
        )
    counts &= ~unfinished
    if not counts.any():
        raise InputError(f"No row has both a closing date and a profit in {column!r}. Export the closed trades.")
    if not (np.abs(profit[counts]) < 1e150).all():
        raise InputError(f"Column {column!r} has an infinite profit. Correct it.")
    notes.append(f"Read {counted(int(counts.sum()), 'trade')}, with the profit in {column!r}.")
    first, last = opened.append(closed).min(), closed.max()
    if owners := names.named(frame, names.TRIAL):
        codes, labels = pd.factorize(frame[owners[0]], use_na_sentinel=False)
        labels = [f"{name:g}" if isinstance(name, float) else str(name) for name in labels]
        notes.append(f"Took each {owners[0]!r} as one trial.")
    else:
        codes, labels = np.zeros(len(frame), int), [label]
        _check_total(sheet, float(profit[counts].sum()))
    rows = pd.Series(np.flatnonzero(counts)).groupby(codes[counts]).agg(list)
    owned = [np.array(rows.get(code, []), int) for code in range(len(labels))]
    return [Book(name, closed[own], profit[own], first, last) for name, own in zip(labels, owned, strict=True)]


def daily_profit(books: list[Book], notes: list[str]) -> pd.DataFrame:
    """Each book's profit on every day from the first entry to the last exit."""
    first, last = min(book.first for book in books), max(book.last for book in books)
    check_shape((last - first).days, len(books))
    days = pd.date_range(first.normalize(), last.normalize(), unit="us")
    profit = np.zeros((len(days), len(books)))
    for column, book in enumerate(books):
        np.add.at(profit[:, column], days.searchsorted(book.closed.normalize()), book.profit)
        if book.whole:
            profit[(days < book.first.normalize()) | (days > book.last), column] = np.nan
    frame = pd.DataFrame(profit, days)
    weekends = any(book.whole or (book.closed.day_of_week > 4).any() for book in books)
    notes.append(
        f"Booked each profit on the day its trade closed, over every {'day' if weekends else 'weekday'} from "
        f"{iso(days[0])} to {iso(days[-1])}, with 0 for idle days. Swings inside a trade are not seen."
    )
    return frame if weekends else frame[days.day_of_week < 5]


def _profit_column(sheet: Sheet, columns: list[str]) -> str:
    numeric = sheet.numeric()
    found = [choose(str(name), numeric, "column") for name in columns] or names.named(numeric, names.PROFIT)
    found = [label for label in found if columns or label not in sheet.fractions]
    found = names.named(found, r".*\bnet\b.*") or found or (numeric if len(numeric) == 1 else [])
    if len(found) != 1:
        raise InputError(
            f"It is a list of trades with no one column of profit. Pass --column with one of {listed(numeric, 20)}."
        )
    return found[0]


def _dates(sheet: Sheet, pattern: str, spelling: Spelling) -> pd.DatetimeIndex:
    """The dates named so, else those of the index."""
    key = str(sheet.frame.index.name)
    if not names.is_named(key, pattern):
        # Some statements head both the opening and the closing time alike.
        twin = [f"{key} (2)"] if pattern == _CLOSED and f"{key} (2)" in sheet.frame else []
        for label in names.named(sheet.frame, pattern) + twin:
            if found := dates_in(sheet.frame[label], spelling):
                return found[0]
    return pd.DatetimeIndex(sheet.frame.index)


def _costs(sheet: Sheet, profit: str) -> np.ndarray | float:
    """A broker's statement lists costs as signed cash beside a gross profit; a backtester's profit is net of them."""
    found = [] if names.is_named(profit, r".*\bnet\b.*") else names.named(sheet.numeric(), _COSTS)
    costs = sheet.numbers(found).fillna(0)
    signed = [label for label in found if costs[label].sum() < 0 or names.is_named(label, "swap")]
    if signed:
        sheet.notes.append(f"Added {listed(signed)} to {profit!r}. If it is net of them already, name it 'Net profit'.")
    if unsigned := [label for label in found if label not in signed and costs[label].any()]:
        sheet.notes.append(f"Took {profit!r} to be net of {listed(unsigned)}. If it is not, subtract them first.")
    return costs[signed].to_numpy().sum(axis=1) if signed else 0.0


def _closing_rows(sheet: Sheet, closed: pd.DatetimeIndex, profit: np.ndarray) -> np.ndarray:
    """Each trade once: not the entry row that repeats its profit, and not a deposit."""
    frame = sheet.frame
    counts = np.ones(len(frame), bool)
    for label in names.named(frame, _SIDE):
        if (transfers := _starts(frame[label], "balance|deposit|withdraw|credit")).any():
            counts &= ~transfers
            sheet.notes.append(f"Left out {counted(int(transfers.sum()), 'row')} of deposits or withdrawals.")
        entries, exits = _starts(frame[label], "entry"), _starts(frame[label], "exit")
        if entries.any() and exits.any() and np.isin(profit[entries], profit[exits]).mean() > 0.5:
            sheet.notes.append("Counted each profit once, on its exit row; the entry row repeats it.")
            return counts & ~entries
    for label in names.named(frame, _NUMBER):
        rows = pd.DataFrame({"trade": frame[label].to_numpy(), "profit": profit}).iloc[closed.argsort(kind="stable")]
        if rows.duplicated(keep=False).mean() > 0.9 and rows.groupby("trade").size().max() == 2:
            sheet.notes.append("Counted each profit once, on the later of the two rows that show it.")
            return counts & ~rows.duplicated(keep="last").sort_index().to_numpy()
    return counts


def _check_total(sheet: Sheet, total: float) -> None:
    for label in names.named(sheet.numeric(), names.RUNNING_PROFIT)[:1]:
        running = pd.to_numeric(sheet.frame[label], errors="coerce").dropna()
        rounding = 0.005 * len(running) + 1e-6 * abs(total)
        if len(running) and (running.iloc[[0, -1]] - total).abs().min() > rounding:
            sheet.notes.append(
                f"The trades add up to {total:,.10g}, which is not where {label!r} ends. Check the file."
            )
