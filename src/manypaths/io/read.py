"""Files in; trials, markets and series out."""

import sys
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from manypaths.core.market import Market
from manypaths.core.trials import Trials


def read_frame(path: str | Path, *, date_order: str | None = None) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """The table as understood, indexed by its dates."""
    frame = pd.read_csv(sys.stdin if path == "-" else path)
    if frame.dtypes.iloc[0].kind not in "fi":
        frame.index = pd.to_datetime(frame.pop(frame.columns[0]), dayfirst=date_order == "dmy")
    return frame, ()


def read_trials(
    *paths: str | Path,
    kind: str | None = None,
    columns: Sequence[str] | None = None,
    periods_per_year: float | None = None,
    params: str | Path | None = None,
    date_order: str | None = None,
) -> Trials:
    """Read a sweep."""
    frame = pd.concat([read_frame(path, date_order=date_order)[0] for path in paths], axis=1)
    table = None if params is None else pd.read_csv(params)
    return Trials(frame[list(columns or frame)], kind=kind, periods_per_year=periods_per_year, params=table)


def read_market(
    path: str | Path,
    *,
    kind: str | None = None,
    columns: Sequence[str] | None = None,
    periods_per_year: float | None = None,
    date_order: str | None = None,
    minus: str | Path | None = None,
    hedge_ratio: float = 1.0,
) -> Market:
    """Read closing prices."""
    frame = read_frame(path, date_order=date_order)[0]
    frame = frame[list(columns or [name for name in frame if name.lower() == "close"] or frame)].dropna()
    if minus is not None:
        other = read_market(minus, kind="levels", date_order=date_order)
        frame, kind = frame.sub(hedge_ratio * pd.Series(other.values, other.dates), axis=0).dropna(), "levels"
    return Market(frame, kind=kind or "prices", periods_per_year=periods_per_year)


def read_returns(
    path: str | Path, *, kind: str | None = None, column: str | None = None, date_order: str | None = None
) -> tuple[pd.Series, tuple[str, ...]]:
    """One series of per-period returns."""
    frame, notes = read_frame(path, date_order=date_order)
    series = frame[column or frame.columns[-1]].dropna()
    if kind in ("prices", "equity") or (kind is None and series.min() > 0.5):
        series = series.pct_change().iloc[1:]
    return series / (100 if kind == "percent" else 1), notes
