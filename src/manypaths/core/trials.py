"""A sweep: the returns of every configuration that was tried, on one calendar."""

import copy
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from manypaths.core.calendar import require_periods_per_year, settle_periods_per_year
from manypaths.core.errors import InputError, one_of, real_number
from manypaths.core.moments import Moments, block_moments
from manypaths.core.table import Table, as_table, frozen

KINDS = ("returns", "percent", "equity", "pnl")
MIN_PERIODS = 3
BORROW_BYTES = 2**28  # a larger matrix is not copied


@dataclass(frozen=True)
class FailedTrial:
    """A configuration that was tried but left no returns. It still counts."""

    label: str
    params: Mapping[str, Any]
    error: str


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Trials:
    """The returns of every configuration tried: periods down, trials across.

    Parameters
    ----------
    returns : array, pandas or polars table
        Copied, unless it is a float64 array over 256 MB; do not change such an array afterwards.
    periods_per_year : float, optional
        Read from the dates when omitted; required without dates.
    kind : {"returns", "percent", "equity", "pnl"}, optional
        What the numbers are. Omitted, they must look like per-period returns.
    params : sequence of mappings or table, optional
        Each trial's parameters, in column order. Named column levels supply them by default.

    Examples
    --------
    >>> Trials([[0.01, 0.0], [-0.02, 0.01], [0.03, -0.02]], periods_per_year=12)
    Trials(3 periods x 2 trials, 12 periods per year)
    """

    returns: np.ndarray
    labels: tuple[Hashable, ...]
    dates: pd.DatetimeIndex | None
    periods_per_year: float
    kind: str  # "returns" compound; "pnl" adds up
    params: tuple[Mapping[str, Any], ...] | None
    notes: tuple[str, ...]
    failed: tuple[FailedTrial, ...] = ()
    zone: Any = None  # whose clock the dates show, where they came with one
    cash_rate: float = 0.0  # annual, and already taken off `returns`
    search: Any = None  # the search that made these trials, where it was ours

    def __init__(
        self,
        returns: Any,
        *,
        periods_per_year: float | None = None,
        kind: str | None = None,
        params: Sequence[Mapping[str, Any]] | pd.DataFrame | None = None,
    ) -> None:
        kind = None if kind is None else one_of("kind", kind, KINDS)
        table = as_returns(as_table(returns), kind)
        check_returns(table, block_moments(table.values), declared=kind is not None)
        per_year, calendar_notes = settle_periods_per_year(periods_per_year, table.dates)
        values = table.values
        vars(self).update(
            returns=frozen(values.copy() if values.nbytes <= BORROW_BYTES else values),
            params=_params(table, params),
            labels=_distinct_labels(table),
            dates=table.dates,
            zone=table.zone,
            periods_per_year=require_periods_per_year(per_year),
            kind="pnl" if kind == "pnl" else "returns",
            notes=(*table.notes, *calendar_notes),
        )

    @classmethod
    def from_vectorbt(cls, portfolio: Any, *, periods_per_year: float | None = None) -> "Trials":
        """Every column of a vectorbt `Portfolio`, annualised by its dates rather than by vectorbt's 365 days."""
        if not callable(getattr(portfolio, "returns", None)):
            raise InputError(f"Expected a vectorbt Portfolio, not {type(portfolio).__name__}.")
        returns = pd.DataFrame(portfolio.returns())
        if any(name is not None for name in returns.columns.names):
            returns.columns.names = [name or f"level {depth}" for depth, name in enumerate(returns.columns.names)]
        trials = cls(returns, periods_per_year=periods_per_year)
        if trials.periods_per_year == 365:
            return trials
        return trials.edited("vectorbt annualises by 365 days unless told otherwise, so its Sharpe ratios may differ.")

    @property
    def periods(self) -> int:
        return len(self.returns)

    @property
    def idle_return(self) -> float:
        """What a period out of the market shows."""
        return -self.cash_rate / self.periods_per_year

    def to_frame(self) -> pd.DataFrame:
        """The returns as a pandas frame."""
        return pd.DataFrame(self.returns, index=self.dates, columns=pd.Index(self.labels, tupleize_cols=False))

    def less_cash(self, cash_rate: float) -> "Trials":
        """Returns in excess of an annual cash rate (0.03 is 3% a year)."""
        if real_number("cash_rate (annual: 0.03 is 3%)", cash_rate, -0.1, 0.5) == 0:
            return self
        if self.kind == "pnl":
            raise InputError("A cash rate cannot be taken off P&L, which has no capital base. Pass returns instead.")
        excess = self.returns - cash_rate / self.periods_per_year
        note = f"Took a cash rate of {cash_rate:.2%} a year off every return."
        return self.edited(note, returns=frozen(excess), cash_rate=self.cash_rate + cash_rate)

    def subset(
        self, *notes: str, rows: slice | np.ndarray = slice(None), columns: np.ndarray | None = None
    ) -> "Trials":
        """Some rows and some columns, by position."""
        returns, labels, params = self.returns[rows], self.labels, self.params
        if columns is not None:
            returns, labels = returns.take(columns, axis=1), tuple(labels[i] for i in columns)
            params = params and tuple(params[i] for i in columns)
        dates = None if self.dates is None else self.dates[rows]
        return self.edited(*notes, returns=frozen(returns), labels=labels, params=params, dates=dates)

    def edited(self, *notes: str, **changes: Any) -> "Trials":
        """A copy with notes added and attributes replaced, for values that are already checked."""
        twin = copy.copy(self)
        vars(twin).update({"notes": (*self.notes, *notes), **changes})
        return twin

    def __repr__(self) -> str:
        shape = f"{self.periods:,} periods x {len(self.labels):,} trials"
        return f"Trials({shape}, {self.periods_per_year:g} periods per year)"


def as_trials(data: Any, periods_per_year: float | None = None) -> Trials:
    """Pass `Trials` through, and check anything else."""
    if not isinstance(data, Trials):
        return Trials(data, periods_per_year=periods_per_year)
    if periods_per_year not in (None, data.periods_per_year):
        raise InputError(f"These trials have {data.periods_per_year:g} periods per year. Set it once, on Trials.")
    return data


def check_returns(table: Table, moments: Moments, *, declared: bool = False) -> None:
    """Refuse a matrix that cannot be scored, or that holds levels where returns belong."""
    if len(table.values) < MIN_PERIODS:
        raise InputError(f"There are only {len(table.values)} rows. Pass a longer record, with periods down the rows.")
    if not np.isfinite(moments.scatter).all():
        table.refuse_non_finite("Trim the trials to the dates they share, or enter 0 for periods out of the market.")
        raise InputError("The numbers are too large to square. Check their units.")
    whole = moments.merged()
    mean, deviation, memory = whole.mean(), whole.deviation(), whole.autocorrelation()
    if not deviation.any():
        raise InputError(
            f"Column {table.labels[0]!r} is constant{', and so is every other' if len(mean) > 1 else ''}, "
            "so it has no Sharpe ratio. Pass returns that vary."
        )
    # Levels remember their last value and returns do not. Short records need their size as evidence too.
    periods = len(table.values)
    like_prices = (mean > 0.5) & (mean > 2 * deviation) & (memory > (0.5 if periods >= 30 else -1)) & (deviation > 0)
    like_running_total = memory > max(0.75, min(0.95, 1 - 15 / periods))
    for column in np.flatnonzero(like_prices & (memory > 0.5) if declared else like_prices | like_running_total)[:1]:
        raise InputError(
            f"Column {table.labels[column]!r} looks like prices or an equity curve, not returns: its mean is "
            f"{mean[column]:.4g} and its lag-1 autocorrelation {memory[column]:.2f}. Use Trials(..., kind='equity') "
            "(--kind equity) for equity curves, and differences for a running total. If these are returns, "
            "say kind='returns'."
        )


def as_returns(table: Table, kind: str | None) -> Table:
    """Turn percent or equity into fractions per period, in place."""
    if kind == "percent":
        table.values = table.values / 100
        table.notes.append("Divided percent returns by 100.")
    if kind == "equity":
        table.refuse_non_finite("Trim the curves to the dates they share.")
        before, after = table.values[:-1], table.values[1:]
        # An account may end at zero, but cannot start there or come back from it.
        for row, column in np.argwhere((after < 0) | (before < 0) | ((before == 0) & (after != 0)))[:1]:
            raise InputError(
                f"Equity is not positive at {table.place(row, column)}, so it has no returns. "
                "For a running total of profit, pass its differences with kind='pnl'."
            )
        table.values = np.divide(after, before, out=np.ones_like(after), where=before > 0) - 1
        table.dates = None if table.dates is None else table.dates[1:]
        table.notes.append("Turned equity curves into returns, which uses up the first row.")
        if not len(table.values):
            raise InputError("One row of equity has no returns. Pass a longer record, with periods down the rows.")
    return table


def _params(table: Table, given: Any) -> tuple[Mapping[str, Any], ...] | None:
    if given is None:
        names = table.label_names
        if not names or None in names:
            return None
        rows: Any = table.labels if len(names) > 1 else [(label,) for label in table.labels]
        return tuple(dict(zip(map(str, names), row, strict=True)) for row in rows)
    records = given.to_dict("records") if isinstance(given, pd.DataFrame) else list(given)
    if len(records) != len(table.labels) or not all(isinstance(record, Mapping) for record in records):
        raise InputError(f"params needs one mapping for each of the {len(table.labels)} trials, in column order.")
    return tuple(dict(record) for record in records)


def _distinct_labels(table: Table) -> tuple[Hashable, ...]:
    if len(set(table.labels)) == len(table.labels):
        return tuple(table.labels)
    table.notes.append("Some trials shared a name; the later ones are numbered.")
    seen: Counter[Hashable] = Counter()
    labels = []
    for label in table.labels:
        seen[label] += 1
        labels.append(label if seen[label] == 1 else f"{label} ({seen[label]})")
    return tuple(labels)


def label_of(params: Mapping[str, Any]) -> str:
    """The name of a configuration, such as ``fast=10, slow=100``."""
    parts = (
        f"{name}={value:.10g}" if isinstance(value, float) else f"{name}={value}" for name, value in params.items()
    )
    return ", ".join(parts) or "default"
