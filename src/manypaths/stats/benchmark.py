"""Line a benchmark up with the trials. One that is a period out of step would hedge nothing, and pass mere exposure."""

import math
from typing import Any

import numpy as np
import pandas as pd

from manypaths.core.calendar import iso
from manypaths.core.errors import InputError
from manypaths.core.table import in_zone
from manypaths.core.trials import Trials

_PERIODS = {1: "Y", 4: "Q", 12: "M", 52: "W"}
_SAMPLED_TRIALS, _SAMPLED_ROWS = 32, 20_000


def benchmark_returns(benchmark: Any, trials: Trials) -> np.ndarray:
    """The benchmark's excess return in each of the trials' periods."""
    if isinstance(benchmark, str):
        raise InputError(f"benchmark must be a series of returns, not {benchmark!r}.")
    if isinstance(benchmark, pd.Series) and isinstance(benchmark.index, pd.DatetimeIndex) and trials.dates is not None:
        benchmark = benchmark[benchmark.notna().cummax()]  # `pct_change` starts with a blank
    try:
        series = Trials(in_zone(benchmark, trials.zone), periods_per_year=trials.periods_per_year)
    except InputError as error:
        cause = str(error).partition(" Use Trials(")[0]
        raise InputError(f"The benchmark must be one series of returns, such as prices.pct_change(). {cause}") from None
    if np.ptp(series.returns, axis=1).any():  # vectorbt repeats its benchmark for every trial
        raise InputError(f"The benchmark has {len(series.labels)} different columns. Pass one series of returns.")
    values, exposure = series.returns[:, 0], _Exposure(trials)
    if trials.dates is not None and series.dates is not None:
        values = max(_readings(values, series.dates, trials.dates, trials), key=exposure.at)
    elif len(values) != trials.periods:
        raise InputError(
            f"The benchmark has {len(values):,} returns and the trials {trials.periods:,}. "
            "Give both a date index, or the same periods."
        )
    if np.ptp(values) == 0:
        raise InputError("The benchmark is constant over the trials' dates. For a fixed rate, use cash_rate.")
    exposure.refuse_shifted(values, reach=1 if trials.periods_per_year <= 366 else 24)
    return values + trials.idle_return


def _readings(
    values: np.ndarray, dates: pd.DatetimeIndex, wanted: pd.DatetimeIndex, trials: Trials
) -> list[np.ndarray]:
    """The ways to read the stamps: as the ends of periods and, for weeks and longer, as the names of calendar ones."""
    if trials.periods_per_year <= 366 and wanted.normalize().is_unique:
        dates, wanted = dates.normalize(), wanted.normalize()
    stamps: list[Any] = [(dates, wanted)]
    if (period := _PERIODS.get(round(trials.periods_per_year))) and wanted.to_period(period).is_unique:
        stamps.append([side.to_period(period).to_timestamp(how="end").normalize() for side in (dates, wanted)])
    readings, refusals = [], []
    for own, theirs in stamps:
        try:
            readings.append(_on_dates(values, own, theirs, trials.kind == "returns"))
        except InputError as error:
            refusals.append(error)
    if not readings:
        raise refusals[0]
    return readings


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


class _Exposure:
    """How closely a sample of the trials moves with a series."""

    def __init__(self, trials: Trials) -> None:
        sample = trials.returns[-_SAMPLED_ROWS:, :: -(-len(trials.labels) // _SAMPLED_TRIALS)]
        centred = sample - sample.mean(axis=0)
        self.units = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300)

    def at(self, series: np.ndarray, shift: int = 0) -> float:
        """The root mean square of their correlations, with the series moved this many periods later."""
        centred = np.roll(series[-_SAMPLED_ROWS:] - series[-_SAMPLED_ROWS:].mean(), shift)
        return math.sqrt(np.mean((centred @ self.units) ** 2) / max(centred @ centred, 1e-300))

    def refuse_shifted(self, series: np.ndarray, reach: int) -> None:
        shift = max(range(-reach, reach + 1), key=lambda shift: self.at(series, shift))
        best, now = self.at(series, shift), self.at(series)
        if best > max(2 * now, 0.3, 4.5 / math.sqrt(len(self.units))):
            raise InputError(
                f"The benchmark is out of step with the trials: they correlate {now:.2f} as given, and {best:.2f} with "
                f"the benchmark {abs(shift)} period{'s' * (abs(shift) > 1)} {'later' if shift > 0 else 'earlier'}. "
                "Date every return at the end of its period, in one time zone."
            )
