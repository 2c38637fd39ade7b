"""Trials that arrive one at a time from an optimiser's loop."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from manypaths.core.calendar import settle_periods_per_year
from manypaths.core.errors import InputError
from manypaths.core.table import as_table
from manypaths.core.trials import MIN_PERIODS, Trials
from manypaths.registry.series import Calendar, Sweep


def one_trial(label: str, params: Mapping[str, Any], returns: Any, periods_per_year: float | None) -> Sweep:
    """Checked as `Trials` checks a sweep, except that it may never trade, and may leave its calendar for later."""
    if isinstance(returns, Trials):
        if returns.cash_rate:
            raise InputError("Log returns before any cash rate is taken off them.")
        values, dates, kind = returns.returns, returns.dates, returns.kind
        per_year: float | None = returns.periods_per_year
    else:
        table = as_table(returns)
        values, dates, kind = table.values, table.dates, "returns"
        per_year, _ = settle_periods_per_year(periods_per_year, dates)
        if len(values) < MIN_PERIODS or not (np.ptp(values) == 0 and abs(values[0, 0]) < 0.5):
            Trials(returns, periods_per_year=per_year or 1)
    if values.shape[1] != 1:
        raise InputError(f"A trial has one series of returns, not {values.shape[1]:,}. Log each column by itself.")
    return Sweep.of(values, Calendar.of(len(values), dates, per_year, kind), [label], [params])
