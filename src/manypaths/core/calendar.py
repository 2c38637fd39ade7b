"""Periods per year, read from the dates."""

import numpy as np
import pandas as pd

from manypaths.core.errors import InputError, real_number

_YEAR_DAYS = 365.25
_USUAL_COUNTS = {1: "yearly", 2: "half-yearly", 4: "quarterly", 12: "monthly", 26: "fortnightly", 52: "weekly"}
_MANY_HOLES = 3
_CLOSURE_DAYS = 10  # a longer gap in daily data is a hole in the record, not part of its rhythm


def infer_periods_per_year(dates: pd.DatetimeIndex) -> tuple[float, str]:
    """Periods per year of sorted, distinct dates, with the name of their spacing."""
    if len(dates) < 2:
        raise InputError("One date cannot show the spacing of the periods. Pass periods_per_year.")
    days, bars = np.unique(dates.to_numpy().astype("datetime64[D]"), return_counts=True)
    if len(days) > 0.9 * len(dates):
        return _days_per_year(days)
    if len(days) < 3:
        raise InputError("Under three days of intraday data cannot show the trading hours. Pass periods_per_year.")
    days_per_year, spacing = _days_per_year(days)
    per_day = float(bars[1:-1].mean())  # the first and last day are often cut short
    return round(days_per_year * per_day, 2), f"intraday, {per_day:.4g} a day, {spacing}"


def _days_per_year(days: np.ndarray) -> tuple[float, str]:
    gaps = np.diff(days).astype(float)
    typical = float(np.median(gaps))
    observed = _YEAR_DAYS / gaps[gaps <= max(_CLOSURE_DAYS, 2.5 * typical)].mean()
    holes = gaps[gaps > max(_CLOSURE_DAYS, 2.5 * typical)]
    # One outage leaves the rhythm as it was. Many mean that idle periods were left out, and they still take time.
    if len(holes) >= _MANY_HOLES and holes.sum() > 0.1 * gaps.sum():
        return round(_YEAR_DAYS / float(gaps.mean()), 2), "rows over the years that they span, as many dates are absent"
    if typical > 1:
        for count, spacing in _USUAL_COUNTS.items():
            if abs(observed / count - 1) < 0.07:
                return float(count), spacing
        return round(_YEAR_DAYS / float(gaps.mean()), 2), "irregular"
    weekdays = len(np.unique(days.astype(np.int64) % 7))
    if weekdays == 7 and observed > 350:
        return 365.0, "seven days a week"
    if 235 <= observed <= 265 or (weekdays <= 5 and observed > 265):
        return 252.0, "weekdays"
    return round(float(observed), 2), "most days"


def settle_periods_per_year(given: float | None, dates: pd.DatetimeIndex | None) -> tuple[float | None, list[str]]:
    """The caller's figure, else the dates', else None; with a note on where it came from."""
    if given is not None:
        given = real_number("periods_per_year", given, 0, exclusive=True)
    if dates is None:
        return given, []
    try:
        inferred, spacing = infer_periods_per_year(dates)
    except InputError:
        if given is None:
            raise
        return given, []
    if given is None:
        return inferred, [f"Inferred {inferred:g} periods per year from the dates ({spacing})."]
    if abs(given / inferred - 1) > 0.1:
        return given, [f"Using {given:g} periods per year as given, although the dates show {inferred:g} ({spacing})."]
    return given, []


def require_periods_per_year(value: float | None) -> float:
    """Refuse to annualise without a calendar."""
    if value is None:
        raise InputError(
            "There are no dates to show how many periods make a year, and 252 is never assumed. "
            "Give the data a date index, or pass periods_per_year (--periods-per-year on the command line)."
        )
    return real_number("periods_per_year", value, 0, exclusive=True)


def iso(moment: pd.Timestamp) -> str:
    """A date as ISO text, with the time only where it has one."""
    return str(moment.date().isoformat() if moment == moment.normalize() else moment.isoformat())
