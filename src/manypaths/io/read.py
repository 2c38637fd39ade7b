"""Files in; trials, markets and series out."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from manypaths.core.errors import InputError, one_of, real_number
from manypaths.core.market import KINDS as MARKET_KINDS
from manypaths.core.market import Market
from manypaths.core.text import listed
from manypaths.core.trials import FailedTrial, Trials
from manypaths.io.convert import as_sweep, per_period, settle_kind
from manypaths.io.formats import as_sheet, open_content
from manypaths.io.gaps import complete_rows, in_order
from manypaths.io.kinds import behaviour
from manypaths.io.params import params_in_labels, read_params
from manypaths.io.reading import read_series, side_by_side
from manypaths.io.sheet import Spelling
from manypaths.io.source import naming


def read_trials(
    *paths: str | Path,
    kind: str | None = None,
    columns: Sequence[str] | None = None,
    periods_per_year: float | None = None,
    params: str | Path | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    capital: float | None = None,
) -> Trials:
    """Read a sweep from tables, trade lists or freqtrade results. `notes` says all that was done to it.

    Parameters
    ----------
    *paths : str or Path
        Files, folders with one file for each trial, or "-" for standard input.
    kind : {"returns", "percent", "equity", "pnl", "levels", "trades"}, optional
        "returns" are fractions per period, "pnl" is money per period and "levels" is a running total of money.
        Omitted, it is read from the numbers; equity curves are refused unless their column is named so.
    columns : sequence of str, optional
        The columns to use. For a long table or a trade list, the column that holds the values.
    periods_per_year : float, optional
        Read from the dates when omitted; required without dates.
    params : str or Path, optional
        A table with one row for each trial. Rows for trials that left no returns count as failed trials.
    date_order : {"dmy", "mdy", "ymd"}, optional
    decimal : {"point", "comma"}, optional
    sheet : str, optional
        The sheet of a workbook, or the member of an archive.
    capital : float, optional
        Starting capital, in the money of the file. It turns profit into returns.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = Path(folder, "sweep.csv")
    ...     _ = file.write_text("month;a;b\\n31.01.2024;1,5%;-2%\\n29.02.2024;-1%;0,5%\\n31.03.2024;2%;1%\\n")
    ...     read_trials(file).returns[0].tolist()
    [0.015, -0.02]
    """
    spelling = Spelling(date_order, decimal, sheet)
    reading = read_series(paths, kind, columns, spelling)
    labels = reading.sheet.frame.columns.tolist()
    if params is None:
        return as_sweep(reading, reading.sheet.params or params_in_labels(labels), [], periods_per_year, capital)
    with naming(params):
        settings = read_params(params, labels, spelling, reading.sheet.notes)
    absent = [] if columns else [label for label in settings if label not in reading.sheet.frame]
    failed = [FailedTrial(label, settings[label], "has parameters but no returns") for label in absent]
    return as_sweep(reading, settings, failed, periods_per_year, capital)


def read_market(
    path: str | Path,
    *,
    kind: str | None = None,
    columns: Sequence[str] | None = None,
    periods_per_year: float | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    minus: str | Path | None = None,
    hedge_ratio: float = 1.0,
) -> Market:
    """Read closing prices: one series, bars, or several assets. Rows with a blank are removed, never filled.

    Parameters
    ----------
    kind : {"prices", "levels"}, optional
        Prices by default, and levels for a spread.
    columns : sequence of str, optional
        The close, or the assets. With `minus`, one name for both files or one for each.
    minus : str or Path, optional
        A second file. The market is then `path` less `hedge_ratio` times this one, on the dates that they share.
    periods_per_year, date_order, decimal, sheet
        As for `read_trials`.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     file = Path(folder, "oil.csv")
    ...     _ = file.write_text("date,oil\\n2024-01,50\\n2024-02,.\\n2024-03,51\\n2024-04,53\\n2024-05,52\\n")
    ...     read_market(file).values.tolist()
    [50.0, 51.0, 53.0, 52.0]
    """
    spelling = Spelling(date_order, decimal, sheet)
    kind = one_of("kind", kind or ("prices" if minus is None else "levels"), MARKET_KINDS)
    wanted = [columns] if isinstance(columns, str) else list(columns or ())
    if minus is None:
        frame, notes = _closes(path, wanted, spelling, declared=kind == "levels")
        with naming(path):
            return Market(complete_rows(frame, notes), kind=kind, periods_per_year=periods_per_year).noted(*notes)
    hedge_ratio = real_number("hedge_ratio", hedge_ratio)
    if kind != "levels" or len(wanted) > 2:
        raise InputError('A spread is one series of kind "levels". Leave out kind, and name one column for each file.')
    legs, notes = [], []
    for file, names in ((path, wanted[:1]), (minus, wanted[-1:])):
        leg, leg_notes = _closes(file, names, spelling, declared=False)
        if leg.shape[1] > 1:
            raise InputError(f"{str(file)!r} has several series: {listed(list(leg))}. Choose one with column.")
        legs.append(leg)
        notes += [f"{Path(file).name!r}: {note}" for note in leg_notes]
    names = [Path(path).name, Path(minus).name]
    both = complete_rows(side_by_side(legs, names).set_axis(names, axis=1), notes)
    notes.append(f"The spread is {names[0]!r} less {hedge_ratio:g} times {names[1]!r}.")
    spread = (both.iloc[:, 0] - hedge_ratio * both.iloc[:, 1]).rename("spread")
    return Market(spread, kind=kind, periods_per_year=periods_per_year).noted(*notes)


def read_returns(
    path: str | Path,
    *,
    kind: str | None = None,
    column: str | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    capital: float | None = None,
) -> tuple[pd.Series, tuple[str, ...]]:
    """One series per period, with notes, from prices, equity, percent, profit, trades or returns.

    `series.attrs["kind"]` is "returns" (fractions), or "pnl" (money) for profit or levels with no `capital`.
    """
    reading = read_series([path], kind, None if column is None else [column], Spelling(date_order, decimal, sheet))
    frame = reading.sheet.frame
    with naming(path):
        if frame.shape[1] > 1:
            raise InputError(f"It has several series where one is needed: {listed(list(frame), 12)}. Choose a column.")
        frame, kind = per_period(reading, frame, settle_kind(reading, prices_allowed=True), capital)
    series = frame.iloc[:, 0]
    series.attrs["kind"] = kind
    return series, tuple(reading.sheet.notes)


def read_frame(
    path: str | Path, *, date_order: str | None = None, decimal: str | None = None, sheet: str | None = None
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """The table as understood, with notes: oldest first, indexed by its dates, text and repeated dates kept."""
    spelling = Spelling(date_order, decimal, sheet)
    with naming(path):
        content, notes = open_content(path, spelling)
        table = as_sheet(content, spelling)
        notes += [*table.notes, *(f"Kept a column as text. {fault}" for fault in table.faults.values())]
        if table.dated and table.frame.index.hasnans:
            raise InputError(f"Row {table.frame.index.isna().argmax() + 1} of the data has no date. Give it one.")
        return in_order(table.frame, notes), tuple(notes)


def _closes(
    path: str | Path, columns: list[str], spelling: Spelling, *, declared: bool
) -> tuple[pd.DataFrame, list[str]]:
    reading = read_series([path], "prices", columns, spelling)
    frame = reading.sheet.frame
    with naming(path):
        if reading.books:
            raise InputError("It lists trades, where prices are needed. Pass the history of the market.")
        seen = behaviour(frame)
        # Volume, or a column of changes, would otherwise be traded as one more asset.
        if not (declared or columns) and seen.drifting.any() and not seen.drifting.all():
            raise InputError(
                f"The values of {listed(seen.labels[~seen.drifting].tolist())} do not behave like prices. "
                f"Choose the prices with --column (columns= in Python): {listed(list(frame), 12)}."
            )
    # "Price=Close, Ticker=AAPL" and "AAPL.Close" are both the asset AAPL.
    assets = [re.sub(r"(?i)(adj\w*[ ._]?)?close(?![a-z])|\w+=", "", label).strip(" ,._-") for label in frame]
    if 1 < len(set(assets)) == len(assets) and all(assets) and all("close" in label.lower() for label in frame):
        frame = frame.set_axis(assets, axis=1)
    return frame, reading.sheet.notes
