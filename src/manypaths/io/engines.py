"""Sweeps from backtesting.py and Optuna. Neither package is imported: their objects are only called."""

import copy
import functools
import warnings
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from manypaths.backtest.grid import configurations
from manypaths.core.attached import ATTRIBUTE, as_stored, stored_series
from manypaths.core.errors import InputError, one_of
from manypaths.core.execution import Runner
from manypaths.core.table import as_table
from manypaths.core.trials import KINDS, FailedTrial, Trials, label_of
from manypaths.io.convert import as_sweep
from manypaths.io.reading import Reading, side_by_side
from manypaths.io.sheet import Sheet

T = TypeVar("T")


class _Point(dict[str, Any]):
    """backtesting.py's constraints read parameters as attributes."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


def from_backtesting(
    backtest: Any,
    grid: Mapping[str, Any] | None = None,
    *,
    constraint: Callable[[Any], bool] | None = None,
    periods_per_year: float | None = None,
    workers: int | None = None,
    executor: Any = None,
    **axes: Any,
) -> Trials:
    """Run a backtesting.py `Backtest` over a grid and keep every equity curve, where `optimize` keeps one.

    Give the grid and `constraint` as you would to `optimize`, or the grid as a mapping. The result holds the
    return of each bar, as a fraction of equity. A run that raises an error counts as a failed trial.

    Examples
    --------
    >>> from backtesting import Backtest, Strategy
    >>> from backtesting.test import GOOG
    >>> class Hold(Strategy):
    ...     size = 0.5
    ...     def init(self): pass
    ...     def next(self): self.position or self.buy(size=self.size)
    >>> from_backtesting(Backtest(GOOG[:100], Hold), size=[0.3, 0.9]).labels
    ('size=0.3', 'size=0.9')
    """
    if isinstance(backtest, type) or not all(callable(getattr(backtest, name, None)) for name in ("run", "optimize")):
        raise InputError(f"Expected a backtesting.py Backtest, not {type(backtest).__name__}.")
    for name in axes.keys() & {"maximize", "method", "max_tries", "return_heatmap", "random_state"}:
        raise InputError(f"The whole grid is run and the audit picks the winner, so leave out {name}.")
    if not isinstance(grid, Mapping | None):
        raise InputError('grid must map names to their values, such as {"fast": [10, 20]}.')
    points = [
        point for point in configurations({**(grid or {}), **axes})[0] if not constraint or constraint(_Point(point))
    ]
    if not points:
        raise InputError("`constraint` excludes every combination in the grid. It must be true for those to keep.")
    with warnings.catch_warnings():
        # An open trade is marked to market in the equity curve, which is all that is used here.
        warnings.filterwarnings("ignore", "Some trades remain open")
        runner = Runner(executor, workers)
        outcomes = runner.map(functools.partial(_run, backtest), points, label="Backtests", holds_gil=True)
    params = {label_of(point): point for point in points}
    return _sweep(dict(zip(params, outcomes, strict=True)), params, "equity", periods_per_year)


def _run(backtest: Any, point: dict[str, Any]) -> pd.Series | str:
    try:
        # `run` keeps its result on the object, which threads must not share.
        equity = copy.copy(backtest).run(**point)["_equity_curve"]["Equity"]
    except Exception as error:  # the user's strategy may raise anything
        return f"raised {type(error).__name__}: {error}"
    return pd.Series(equity.to_numpy(float, copy=True), as_table(equity).dates)


def attach_returns(trial: Any, returns: T, *, kind: str | None = None) -> T:
    """Store a series with its dates on an Optuna trial, for `from_optuna`, and hand it back unchanged.

    The series is per-period returns (0.01 is 1%) unless `kind` says "percent", "equity" or "pnl". It is kept as text
    in the trial's user attributes, so it survives any storage and any number of worker processes.

    Examples
    --------
    >>> import optuna
    >>> trial = optuna.create_study().ask()
    >>> attach_returns(trial, [0.01, -0.02, 0.005])
    [0.01, -0.02, 0.005]
    """
    if not callable(getattr(trial, "set_user_attr", None)):
        raise InputError(f"Expected the Optuna trial that the objective receives, not {type(trial).__name__}.")
    table = as_table(returns)
    if (np.abs(table.values) > 1e150).any():
        raise InputError("The series has an infinite value. Check for a division by zero.")
    if table.values.shape[1] != 1:
        raise InputError(f"A trial has one series of returns, not {table.values.shape[1]}. Pass the portfolio's.")
    trial.set_user_attr(ATTRIBUTE, as_stored(table, kind and one_of("kind", kind, KINDS)))
    return returns


def from_optuna(study: Any, *, periods_per_year: float | None = None) -> Trials:
    """Every trial of an Optuna study, with the returns that `attach_returns` stored.

    A trial with no returns, or one stopped before its record was complete, counts as a failed trial.

    Examples
    --------
    >>> import optuna
    >>> def objective(trial):
    ...     noise = np.random.default_rng(trial.suggest_int("seed", 0, 999)).normal(0, 0.01, 100)
    ...     return attach_returns(trial, noise).mean()
    >>> study = optuna.create_study()
    >>> study.optimize(objective, n_trials=3)
    >>> from_optuna(study, periods_per_year=252)
    Trials(100 periods x 3 trials, 252 periods per year)
    """
    if not callable(getattr(study, "get_trials", None)):
        raise InputError(f"Expected an Optuna Study, not {type(study).__name__}.")
    trials = {f"trial {each.number}": each for each in study.get_trials(deepcopy=False) if each.state.name != "WAITING"}
    stored = {label: each.user_attrs[ATTRIBUTE] for label, each in trials.items() if ATTRIBUTE in each.user_attrs}
    if not stored:
        raise InputError("No trial has returns. Call mp.attach_returns(trial, returns) in the objective, and run it.")
    if len(kinds := {each["kind"] for each in stored.values()}) > 1:
        raise InputError("The trials' returns were attached with different kinds. Use one kind for the whole study.")
    series = {label: stored_series(each) for label, each in stored.items()}
    finished = [len(each) for label, each in series.items() if trials[label].state.name == "COMPLETE"]
    needed = min(finished) if finished else max(map(len, series.values()))
    outcomes: dict[str, pd.Series | str] = {}
    for label, trial in trials.items():
        state = {"PRUNED": "was pruned", "FAIL": "failed", "RUNNING": "is still running"}.get(trial.state.name)
        whole = label in series and len(series[label]) >= needed
        outcomes[label] = series[label] if whole else state or "has no returns attached"
    return _sweep(outcomes, {label: each.params for label, each in trials.items()}, kinds.pop(), periods_per_year)


def _sweep(
    outcomes: Mapping[str, pd.Series | str],
    params: Mapping[str, Mapping[str, Any]],
    kind: str | None,
    periods_per_year: float | None,
) -> Trials:
    """Each outcome is a series, or the reason that there is none."""
    failed = [FailedTrial(label, params[label], why) for label, why in outcomes.items() if isinstance(why, str)]
    frames = {label: each.to_frame(label) for label, each in outcomes.items() if not isinstance(each, str)}
    if not frames:
        raise InputError(f"Every trial failed. The first, {failed[0].label!r}, {failed[0].error}")
    sheet = Sheet(side_by_side(list(frames.values()), list(frames)))
    return as_sweep(Reading(sheet, kind, list(frames)), params, failed, periods_per_year)
