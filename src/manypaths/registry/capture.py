"""Trials that arrive one at a time from an optimiser's loop."""

import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from manypaths.core.attached import ATTRIBUTE, stored_series
from manypaths.core.calendar import settle_periods_per_year
from manypaths.core.errors import InputError, one_of
from manypaths.core.moments import block_moments
from manypaths.core.table import as_table
from manypaths.core.trials import KINDS, MIN_PERIODS, FailedTrial, as_returns, check_returns, label_of
from manypaths.registry import ledger
from manypaths.registry.database import writing
from manypaths.registry.encoding import pack, trial_key, unpack
from manypaths.registry.ledger import Addition, Ledger
from manypaths.registry.series import Calendar, Sweep

_WITHOUT_RETURNS = {"PRUNED": "was pruned", "FAIL": "failed", "COMPLETE": "has no returns attached"}


def log(
    path: Path,
    name: str,
    params: Mapping[str, Any],
    returns: Any,
    periods_per_year: float | None,
    kind: str | None,
    *,
    unnamed: str,
    error: str,
) -> str | None:
    """Append one trial. If its returns cannot be used it counts as failed, and the reason is returned."""
    params = unpack(pack(params))
    label = label_of(params) if params else unnamed
    sweep, refusal = None, None
    try:
        sweep = None if returns is None else _checked(label, params, returns, periods_per_year, kind)
    except InputError as caught:
        error, refusal = str(caught), f"The trial {label!r} was logged as failed. {caught}"
    with writing(path, recheck=False) as db:
        strategy = ledger.strategy_id(db, name, create=True)
        alike = Ledger.like(db, strategy, trial_key(label, params), sweep.digests[0] if sweep else None)
        Addition(alike, sweep, [] if sweep else [FailedTrial(label, params, error)], None).write(db, strategy, None)
    return refusal


def optuna_callback(path: Path, name: str, periods_per_year: float | None) -> Callable[[Any, Any], None]:
    logged: set[tuple[str, int]] = set()

    def callback(study: Any, _latest: Any = None) -> None:
        # Optuna calls nothing for a trial whose error stopped the study, so each call catches up with them all.
        study_name = study.study_name
        for trial in study.get_trials(deepcopy=False):
            if (study_name, trial.number) in logged or (state := trial.state.name) not in _WITHOUT_RETURNS:
                continue
            # A pruned trial's returns stop early, and would cut every other trial's record short.
            stored = trial.user_attrs.get(ATTRIBUTE) if state == "COMPLETE" else None
            returns, kind = (stored_series(stored), stored["kind"]) if stored else (None, None)
            words = {"unnamed": f"{study_name} trial {trial.number}", "error": _WITHOUT_RETURNS[state]}
            refusal = log(path, name, trial.params, returns, periods_per_year, kind, **words)
            logged.add((study_name, trial.number))
            if state == "COMPLETE" and not stored:
                refusal = "A trial without returns counts as failed. Call mp.attach_returns(trial, returns)."
            if refusal:
                warnings.warn(refusal, stacklevel=2)

    return callback


def _checked(label: str, params: Mapping[str, Any], returns: Any, per_year: float | None, kind: str | None) -> Sweep:
    """As `Trials` checks a sweep, except that one trial may never trade, and may leave its calendar for later."""
    kind = None if kind is None else one_of("kind", kind, KINDS)
    table = as_returns(as_table(returns), kind)
    values = table.values
    if values.shape[1] != 1:
        raise InputError(f"A trial has one series of returns, not {values.shape[1]:,}. Log each column by itself.")
    table.refuse_non_finite("Drop the warm-up with .dropna(), or enter 0 for periods out of the market.")
    if len(values) < MIN_PERIODS or np.ptp(values) > 1e-15 or abs(values[0, 0]) > 0.5:
        check_returns(table, block_moments(values), declared=kind is not None)
    per_year, _ = settle_periods_per_year(per_year, table.dates)
    calendar = Calendar.of(len(values), table.dates, per_year, "pnl" if kind == "pnl" else "returns")
    return Sweep.of(values, calendar, [label], [params])
