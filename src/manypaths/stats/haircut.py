"""Harvey and Liu's (2015) haircuts, on the sweep's own p-values."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import digamma, stdtr, stdtrit

from manypaths.core.errors import real_number
from manypaths.core.result import Result, result
from manypaths.stats.sharpe import TrackRecord, best_of

METHODS = ("independent", "bonferroni", "holm", "benjamini_yekutieli")


@dataclass(frozen=True)
class Haircut:
    """One correction: the adjusted p-value, the annual Sharpe it implies, the share lost, and the Sharpe needed."""

    p_value: float
    sharpe: float
    haircut: float
    critical_sharpe: float


@result
class HaircutResult(Result):
    """`sharpe` is annual, after Lo's correction if that lowers it; `p_value` is its own, two-sided."""

    sharpe: float
    p_value: float
    trials: int
    independent: Haircut
    bonferroni: Haircut
    holm: Haircut
    benjamini_yekutieli: Haircut


def haircuts(trials: Any, *, extra_trials: int = 0, level: float = 0.05) -> HaircutResult:
    """What is left of the best annual Sharpe after each classical correction for multiple tests.

    `trials` is the sweep, or the winner's `TrackRecord`. Losing trials, and the `extra_trials` whose returns are
    gone, enter with a p-value of 1.

    >>> winner = TrackRecord(annual_sharpe=1, periods=120, periods_per_year=12, autocorrelation=0.1)
    >>> round(haircuts(winner, extra_trials=99).bonferroni.sharpe, 2)
    0.23
    """
    record, sharpes, lost = best_of(trials, extra_trials)
    return cut(record, np.delete(sharpes, sharpes.argmax()), lost, real_number("level", level, 0, 1, exclusive=True))


def cut(record: TrackRecord, others: np.ndarray, lost: int, level: float) -> HaircutResult:
    root_years, freedom = math.sqrt(record.periods / record.periods_per_year), record.periods - 1
    sharpe = min(record.adjusted_sharpe, record.annual_sharpe)  # chance negative autocorrelation must not flatter
    # Trials of one sweep share their autocorrelation, so all take the winner's correction.
    scale = sharpe / record.annual_sharpe if record.annual_sharpe else 1.0
    p = np.minimum(1, 2 * stdtr(freedom, -np.append(sharpe, others * scale) * root_years))
    count = len(p) + lost

    def sharpe_at(p_value: float) -> float:
        return float(-stdtrit(freedom, p_value / 2)) / root_years + 0.0

    def one(method: str) -> Haircut:
        adjusted = adjust(p, method, count)
        left = min(sharpe, sharpe_at(adjusted[0])) if adjusted[0] > 0 else sharpe
        needed = _threshold(method, level, count, int(np.sum(adjusted <= level)))
        return Haircut(float(adjusted[0]), left, 1 - left / sharpe if sharpe > 0 else 0.0, sharpe_at(needed) / scale)

    return HaircutResult(sharpe, float(p[0]), count, *map(one, METHODS))


def adjust(p: np.ndarray, method: str, count: int) -> np.ndarray:
    """Adjusted p-values, where `count` may exceed their number and the rest are 1."""
    order = np.argsort(p, kind="stable")
    rising, rank = p[order], np.arange(1, len(p) + 1)
    if method == "independent":
        adjusted = -np.expm1(count * np.log1p(-np.minimum(rising, 1 - 1e-16)))
    elif method == "bonferroni":
        adjusted = count * rising
    elif method == "holm":
        adjusted = np.maximum.accumulate((count - rank + 1) * rising)
    else:
        adjusted = np.minimum.accumulate((count * _harmonic(count) * rising / rank)[::-1])[::-1]
    return np.minimum(1, adjusted)[np.argsort(order)]


def _threshold(method: str, level: float, count: int, rejected: int) -> float:
    """The largest unadjusted p-value that the method accepts as a discovery in this sweep."""
    return {
        "independent": -math.expm1(math.log1p(-level) / count),
        "bonferroni": level / count,
        "holm": level / (count - max(rejected, 1) + 1),
        "benjamini_yekutieli": level * max(rejected, 1) / (count * _harmonic(count)),
    }[method]


def _harmonic(count: int) -> float:
    return float(digamma(count + 1) + np.euler_gamma)
