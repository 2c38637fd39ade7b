"""Settle the kind of a reading, and turn it into per-period returns or profit."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from manypaths.core.calendar import iso
from manypaths.core.errors import InputError, real_number
from manypaths.core.table import as_table
from manypaths.core.text import counted, listed
from manypaths.core.trials import FailedTrial, Trials, as_returns
from manypaths.io.gaps import complete_rows, unusable_trials
from manypaths.io.kinds import CUMULATIVE, behaviour, describe, guess_kind, mixed
from manypaths.io.reading import Reading, spacing


def as_sweep(
    reading: Reading,
    params: Mapping[str, Mapping[str, Any]],
    failed: Sequence[FailedTrial],
    periods_per_year: float | None,
    capital: float | None = None,
) -> Trials:
    """Trials on the rows that they share. One with too many blanks joins `failed`, and so still counts."""
    sheet = reading.sheet
    if periods_per_year is not None:
        periods_per_year = real_number("periods_per_year", periods_per_year, 0, exclusive=True)
    if reading.kind is None and not sheet.dated:
        _refuse_summary(sheet.frame)
    unusable = unusable_trials(sheet.frame)
    failed = [*failed, *(FailedTrial(label, params.get(label, {}), why) for label, why in unusable.items())]
    if failed:
        sheet.notes.append(
            f"Set aside {counted(len(failed), 'trial')}, still counted as tried: "
            f"{listed([trial.label for trial in failed])} ({failed[0].label!r} {failed[0].error})."
        )
    kind = settle_kind(reading, prices_allowed=False, periods_per_year=periods_per_year)
    frame, kind = per_period(reading, sheet.frame.drop(columns=list(unusable)), kind, capital)
    rows = [params.get(label, {}) for label in frame] if params else None
    trials = Trials(frame, kind=kind, periods_per_year=periods_per_year, params=rows)
    return trials.edited(notes=(*sheet.notes, *trials.notes), failed=tuple(failed))


def _refuse_summary(frame: pd.DataFrame) -> None:
    """A column that runs through a few whole numbers again and again is a parameter."""
    for label in frame.columns[((frame > 0) & (frame % 1 == 0)).all()][:50]:
        if 1 < frame[label].nunique() <= len(frame) / 3:
            raise InputError(
                f"It looks like one row for each trial, with {label!r} as a parameter. An audit needs each trial's "
                "return in every period: dates down, trials across (in vectorbt, portfolio.returns())."
            )


def settle_kind(reading: Reading, *, prices_allowed: bool, periods_per_year: float | None = None) -> str:
    """The declared kind, checked against the numbers; or else the kind that they show, stated in the notes."""
    sheet = reading.sheet
    if reading.kind in ("returns", "percent", "pnl"):
        seen = behaviour(sheet.frame)
        # A cash rate is a return that stays near its last value too, but it never moves far.
        widest_rate = {"returns": 0.02, "percent": 2, "pnl": 0}[reading.kind]
        if (levels := seen.surely_prices | seen.surely_running & (seen.deviation > widest_rate)).any():
            raise InputError(
                f"The values of {listed(seen.labels[levels].tolist())} each stay near the last, so they are not "
                f"{reading.kind} for each period. Pass --kind equity (kind='equity') for prices or equity curves, "
                "or --kind levels for a running total."
            )
        if doubtful := seen.labels[seen.surely_running].tolist():
            sheet.notes.append(f"Took {listed(doubtful)} for returns as asked, though they move like a cash rate.")
    if reading.kind is not None:
        return reading.kind
    guess = guess_kind(sheet, reading.sources, spacing(sheet.frame) or periods_per_year)
    # An equity curve and a running total of profit can look alike, and give different returns.
    if guess.kind == "levels" or (guess.kind == "prices" and not prices_allowed):
        raise InputError(
            f"The values of {listed(sheet.frame.columns.drop(guess.odd).tolist(), 2)} look like "
            f"prices or equity curves, not returns: {guess.why}. "
            "Pass --kind equity (kind='equity') for equity curves, or --kind levels for a running total of profit."
        )
    if guess.odd:
        raise InputError(mixed(guess))
    sheet.notes.append(describe(guess))
    return guess.kind


def per_period(reading: Reading, frame: pd.DataFrame, kind: str, capital: float | None) -> tuple[pd.DataFrame, str]:
    """The complete rows of `frame` as "returns" or "pnl"."""
    notes = reading.sheet.notes
    capitals = _capitals(reading, frame, kind, capital)
    if capitals is not None and kind != "levels":
        # Before any row is cut, since the profit in those rows changed the account too.
        return complete_rows(_on_capital(frame, capitals, notes), notes), "returns"
    frame = complete_rows(frame, notes)
    if kind == "percent":
        notes.append("Divided percent returns by 100.")
        return frame / np.array([1 if label in reading.sheet.fractions else 100 for label in frame]), "returns"
    if kind not in CUMULATIVE:
        return frame, "returns" if kind == "returns" else "pnl"
    if len(frame) < 2:
        raise InputError("One row has no change. Pass a longer record, with periods down the rows.")
    if kind == "levels":
        notes.append("Took the change from each row to the next as profit, which uses up the first row.")
        changes = frame.diff().iloc[1:]
        return (changes, "pnl") if capitals is None else (_on_capital(changes, capitals, notes), "returns")
    table = as_returns(as_table(frame), "equity")
    notes += table.notes
    return pd.DataFrame(table.values, frame.index[1:], frame.columns), "returns"


def _capitals(reading: Reading, frame: pd.DataFrame, kind: str, capital: float | None) -> np.ndarray | None:
    if capital is not None:
        if kind not in ("pnl", "levels", "trades"):
            raise InputError(f"capital turns profit into returns, but these are {kind}. Drop it, or pass --kind pnl.")
        return np.full(frame.shape[1], real_number("capital", capital, 0, exclusive=True))
    stated = {label: book.capital for label, book in zip(reading.sheet.frame, reading.books, strict=False)}
    if stated and all(stated.values()):
        return np.array([stated[label] for label in frame], float)
    return None


def _on_capital(profit: pd.DataFrame, capitals: np.ndarray, notes: list[str]) -> pd.DataFrame:
    """Each period's profit over the account at its start."""
    account = capitals + np.nancumsum(profit.to_numpy(), axis=0)
    for row, column in np.argwhere(account <= 0)[:1]:
        when = iso(profit.index[row]) if isinstance(profit.index, pd.DatetimeIndex) else f"row {row + 1}"
        raise InputError(
            f"{profit.columns[column]!r} has lost all its capital of {capitals[column]:,.10g} by {when}, so it has no "
            "returns. Pass a larger --capital."
        )
    amounts = f"{capitals[0]:,.10g}" if np.ptp(capitals) == 0 else "each trial's own"
    notes.append(f"Turned profit into returns on the running account, from a starting capital of {amounts}.")
    return profit / np.vstack([capitals, account[:-1]])
