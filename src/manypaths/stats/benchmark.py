"""Line a benchmark up with the trials."""

from typing import Any

import numpy as np
import pandas as pd

from manypaths.core.calendar import iso
from manypaths.core.errors import InputError
from manypaths.core.trials import Trials


def benchmark_returns(benchmark: Any, trials: Trials) -> np.ndarray:
    """The benchmark's excess return in each of the trials' periods."""
    if isinstance(benchmark, str):
        raise InputError(f"benchmark must be a series of returns, not {benchmark!r}.")
    try:
        series = Trials(benchmark, periods_per_year=trials.periods_per_year)
    except InputError as error:
        raise InputError(f"The benchmark must be one series of returns (for prices, their changes). {error}") from None
    if len(series.labels) > 1:
        raise InputError(f"The benchmark has {len(series.labels)} columns. Pass one series of returns.")
    values = series.returns[:, 0]
    if trials.dates is not None and series.dates is not None:
        values = _on_dates(values, series.dates, trials.dates, trials.kind == "returns")
    elif len(values) != trials.periods:
        raise InputError(
            f"The benchmark has {len(values):,} returns and the trials {trials.periods:,}. "
            "Give both a date index, or the same periods."
        )
    if np.ptp(values) == 0:
        raise InputError("The benchmark is constant over the trials' dates. For a fixed rate, use cash_rate.")
    return values + trials.idle_return


def _on_dates(values: np.ndarray, dates: pd.DatetimeIndex, wanted: pd.DatetimeIndex, compound: bool) -> np.ndarray:
    """Returns from each wanted date to the next: a skipped date's move is kept, and a market holiday earns 0."""
    last = np.searchsorted(dates.to_numpy(), wanted.to_numpy(), side="right")
    stale = np.append(last[0] == 0, np.diff(last) == 0)
    closed = np.convolve(stale, np.ones(5), "same")[: len(stale)] > 4.5
    if last[min(1, len(last) - 1)] == 0 or closed.any() or stale.mean() > 0.35:
        row = int(np.argmax(closed if closed.any() else stale))
        raise InputError(
            f"The benchmark ({iso(dates[0])} to {iso(dates[-1])}) has no return for {int(stale.sum()):,} of the "
            f"trials' dates, such as {iso(wanted[row])}. Pass one that covers them, at least as often."
        )
    before = np.searchsorted(dates.to_numpy(), (wanted[0] - (wanted[1:] - wanted[:-1]).min()).to_numpy(), side="right")
    if compound and values.min() <= -1:
        raise InputError("The benchmark loses 100% or more in one period. Pass returns as fractions, not percent.")
    level = np.append(0, np.cumsum(np.log1p(values) if compound else values))
    moves = np.diff(level[np.append(before, last)])
    return np.expm1(moves) if compound else moves
