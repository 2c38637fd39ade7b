"""Inference on one Sharpe ratio: the probabilistic and deflated ratios, and the record lengths they imply."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtr, ndtri

from manypaths.core.errors import InputError, real_number, whole_number
from manypaths.core.moments import FLAT, block_moments
from manypaths.core.result import Result, result
from manypaths.core.trials import Trials, as_trials

DSR_HURDLE = 0.95
_MOST_TRIALS = 10**15


@dataclass(frozen=True, kw_only=True)
class TrackRecord:
    """Summary figures of one return series, named so that their units cannot be confused.

    `skew`, `raw_kurtosis` (3 for a normal) and `autocorrelation` (at lag 1) describe the per-period returns.

    >>> record = TrackRecord(annual_sharpe=1.0, periods=252, periods_per_year=252)
    >>> round(probabilistic_sharpe(record), 3)
    0.841
    """

    annual_sharpe: float
    periods: int
    periods_per_year: float
    skew: float = 0.0
    raw_kurtosis: float = 3.0
    autocorrelation: float = 0.0

    def __post_init__(self) -> None:
        real_number("annual_sharpe", self.annual_sharpe)
        whole_number("periods", self.periods, 2)
        real_number("periods_per_year", self.periods_per_year, 0, exclusive=True)
        real_number("autocorrelation", self.autocorrelation, -1, 1, exclusive=True)
        real_number("skew", self.skew)
        real_number("raw_kurtosis (3 for a normal, not excess kurtosis)", self.raw_kurtosis, 1 - 1e-9)
        if self._variance <= 0 and self.raw_kurtosis < 1 + self.skew**2 - 1e-6:
            raise InputError("No returns have this skew with so low a kurtosis. Pass raw kurtosis: 3 for a normal.")

    @property
    def per_period(self) -> float:
        return self.annual_sharpe / math.sqrt(self.periods_per_year)

    @property
    def _variance(self) -> float:
        return 1 - self.skew * self.per_period + (self.raw_kurtosis - 1) / 4 * self.per_period**2

    @property
    def standard_error(self) -> float:
        """Of the annual Sharpe, allowing for skew and kurtosis but not for autocorrelation."""
        return math.sqrt(max(self._variance, 1e-12) * self.periods_per_year / (self.periods - 1))

    @property
    def adjusted_sharpe(self) -> float:
        """The annual Sharpe after Lo's (2002) correction, for returns that follow an AR(1)."""
        return self.per_period * lo_factor(self.autocorrelation, self.periods_per_year)


def record_of(returns: np.ndarray, periods_per_year: float) -> TrackRecord:
    """The figures of one checked series; a constant one scores 0."""
    centred = returns - returns.mean()
    spread = math.sqrt(centred @ centred / len(returns))
    if spread <= FLAT * abs(returns.mean()):
        return TrackRecord(annual_sharpe=0.0, periods=len(returns), periods_per_year=periods_per_year)
    z = centred / spread
    squares = z * z
    return TrackRecord(
        annual_sharpe=float(returns.mean() / spread * math.sqrt(periods_per_year * (1 - 1 / len(z)))),
        periods=len(z),
        periods_per_year=periods_per_year,
        skew=float(squares @ z / len(z)),
        raw_kurtosis=float(squares @ squares / len(z)),
        autocorrelation=float(z[1:] @ z[:-1] / len(z)),
    )


def lo_factor(autocorrelation: float, periods: float) -> float:
    """What turns a one-period Sharpe into that over `periods`; their square root without autocorrelation."""
    rho = autocorrelation
    lagged = rho / (1 - rho) * (periods - (1 - rho ** max(1, round(periods))) / (1 - rho)) if periods > 1 else 0.0
    return periods / math.sqrt(max(periods + 2 * lagged, 1e-12))


def probabilistic_sharpe(record: Any, *, annual_benchmark: float = 0.0) -> float:
    """One minus the p-value of "the true annual Sharpe is at most `annual_benchmark`", with no allowance for search.

    `record` is a `TrackRecord`, a dated return series, or `Trials` with one column.

    >>> fund = TrackRecord(annual_sharpe=1.59, periods=24, periods_per_year=12, skew=-2.448, raw_kurtosis=10.164)
    >>> round(probabilistic_sharpe(fund), 2)
    0.91
    """
    record = _as_record(record)
    return float(
        ndtr((record.annual_sharpe - real_number("annual_benchmark", annual_benchmark)) / record.standard_error)
    )


def min_track_record_years(record: Any, *, annual_benchmark: float = 0.0, confidence: float = 0.95) -> float:
    """Years of such returns before their Sharpe is shown to beat the benchmark; infinite if it does not.

    >>> record = TrackRecord(annual_sharpe=2, periods=252, periods_per_year=252)
    >>> round(min_track_record_years(record, annual_benchmark=1), 2)
    2.73
    """
    record = _as_record(record)
    z = ndtri(real_number("confidence", confidence, 0.5, 1, exclusive=True))
    lead = record.annual_sharpe - real_number("annual_benchmark", annual_benchmark)
    if lead <= 0:
        return math.inf
    return float(1 + (record.periods - 1) * (z * record.standard_error / lead) ** 2) / record.periods_per_year


def expected_max_sharpe(trials: int, *, annual_sharpe_sd: float) -> float:
    """The best annual Sharpe expected of this many independent trials with no edge and this spread.

    >>> round(expected_max_sharpe(100, annual_sharpe_sd=0.5), 2)
    1.27
    """
    count = whole_number("trials", trials, most=_MOST_TRIALS)
    return real_number("annual_sharpe_sd", annual_sharpe_sd, 0) * _expected_max(count)


def min_backtest_years(trials: int, *, annual_sharpe: float) -> float:
    """Years of history below which this many independent trials are expected to reach this Sharpe by luck.

    >>> round(min_backtest_years(45, annual_sharpe=1), 1)
    5.0
    """
    target = real_number("annual_sharpe", annual_sharpe, 0, exclusive=True)
    return (expected_max_sharpe(trials, annual_sharpe_sd=1) / target) ** 2


def _expected_max(count: int) -> float:
    if count == 1:
        return 0.0
    return float(-(1 - np.euler_gamma) * ndtri(1 / count) - np.euler_gamma * ndtri(1 / (count * math.e)))


@result
class DSRResult(Result):
    """The Deflated Sharpe Ratio of Bailey and Lopez de Prado (2014). Sharpe figures are annual."""

    derived = ("value", "threshold", "sharpe", "probabilistic_sharpe", "breaking_trials")
    detail = ("by_trials",)

    record: TrackRecord
    trials: int
    sharpe_sd: float  # across the trials
    notes: tuple[str, ...] = ()

    @property
    def sharpe(self) -> float:
        return self.record.annual_sharpe

    @property
    def threshold(self) -> float:
        """The best Sharpe that this many trials with no edge are expected to show."""
        return self.sharpe_sd * _expected_max(self.trials)

    @property
    def value(self) -> float:
        return self._at(self.trials)

    @property
    def probabilistic_sharpe(self) -> float:
        """The same figure had there been no search."""
        return self._at(1)

    @property
    def breaking_trials(self) -> int | None:
        """The first trial count at which the ratio is below 0.95; None if no count takes it there."""
        if self._at(_MOST_TRIALS) >= DSR_HURDLE:
            return None
        passing, failing = 0, _MOST_TRIALS
        while failing - passing > 1:
            middle = (passing + failing) // 2
            passing, failing = (middle, failing) if self._at(middle) >= DSR_HURDLE else (passing, middle)
        return failing

    @property
    def by_trials(self) -> dict[str, np.ndarray]:
        """The ratio over a range of trial counts."""
        counts = np.unique(np.geomspace(1, min(max(1000, 100 * self.trials), _MOST_TRIALS), 60).astype(np.int64))
        return {"trials": counts, "value": np.array([self._at(count) for count in counts.tolist()])}

    def _at(self, trials: int) -> float:
        return probabilistic_sharpe(self.record, annual_benchmark=self.sharpe_sd * _expected_max(trials))


def deflated_sharpe(trials: Any, *, extra_trials: int = 0, annual_sharpe_sd: float | None = None) -> DSRResult:
    """The best trial's probabilistic Sharpe against the best Sharpe that luck alone would give.

    Parameters
    ----------
    trials : Trials, dated table or TrackRecord
        The whole sweep, or the winner's summary figures.
    extra_trials : int
        Other trials, whose returns are gone.
    annual_sharpe_sd : float, optional
        The standard deviation (not the variance) of all the trials' annual Sharpes. By default, the sweep's own.

    Examples
    --------
    >>> winner = TrackRecord(annual_sharpe=2.5, periods=1250, periods_per_year=250, skew=-3, raw_kurtosis=10)
    >>> round(deflated_sharpe(winner, extra_trials=99, annual_sharpe_sd=0.5**0.5).value, 4)
    0.9004
    """
    record, sharpes, lost = best_of(trials, extra_trials)
    return deflate(record, sharpes, lost, annual_sharpe_sd)


def best_of(trials: Any, extra_trials: int) -> tuple[TrackRecord, np.ndarray, int]:
    """The best trial's record, every trial's annual Sharpe, and the count of trials that left no returns."""
    lost = whole_number("extra_trials", extra_trials, 0, _MOST_TRIALS // 1000)
    if isinstance(trials, TrackRecord):
        return trials, np.array([trials.annual_sharpe]), lost
    trials = as_trials(trials)
    sharpes = block_moments(trials.returns).sharpe() * math.sqrt(trials.periods_per_year)
    record = record_of(trials.returns[:, int(sharpes.argmax())], trials.periods_per_year)
    return record, sharpes, lost + len(trials.failed)


def deflate(record: TrackRecord, sharpes: np.ndarray, lost: int, sharpe_sd: float | None = None) -> DSRResult:
    count = len(sharpes) + lost
    if sharpe_sd is not None:
        return DSRResult(record, count, real_number("annual_sharpe_sd", sharpe_sd, 0))
    spread = float(sharpes.std(ddof=1)) if len(sharpes) > 1 else 0.0
    # A few kept trials, often the best ones, say little of how widely the lost ones were spread.
    if lost > len(sharpes) - 1 and spread < (noise := math.sqrt(record.periods_per_year / record.periods)):
        note = f"Most trials left no returns, so the DSR takes their spread as that of noise, {noise:.2f}: a proxy."
        return DSRResult(record, count, noise, (note,))
    return DSRResult(record, count, spread)


def _as_record(data: Any) -> TrackRecord:
    if isinstance(data, TrackRecord):
        return data
    trials: Trials = as_trials(data)
    if len(trials.labels) > 1:
        raise InputError(f"This takes one return series, not {len(trials.labels)}. For a sweep, use deflated_sharpe.")
    return record_of(trials.returns[:, 0], trials.periods_per_year)
