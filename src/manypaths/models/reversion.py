"""Whether a series reverts to a mean, and how fast. Every generator that makes levels revert asks here first."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

SIGNIFICANCE = 0.025  # a walk that passes hands a reversion rule an edge that is not there
MIN_ROWS = 30
CLIP = 5.0  # deviations; memory is measured on clipped moves, or one bad tick would decide it
_ECHO_T = 2.5
_SHIFT_T = 4.0  # the largest of all break dates' t-statistics passes this in under 1% of unbroken series


@dataclass(frozen=True)
class Reversion:
    """An AR(1) fit: x' = level + phi (x - level) + residual."""

    p_value: float  # of a unit root
    raw_phi: float  # least squares
    phi: float  # corrected for bias
    level: float
    residuals: np.ndarray

    def shown_at(self, significance: float = SIGNIFICANCE) -> bool:
        return self.p_value <= significance and abs(self.phi) < 1


def fit_reversion(x: np.ndarray) -> Reversion:
    before, after = _lagged(x)
    scatter = float(before @ before)
    return _with_slope(x, unit_root_p_value(x), float(before @ after) / scatter if scatter else 1.0)


def _with_slope(x: np.ndarray, p_value: float, raw: float) -> Reversion:
    n = len(x) - 1
    phi = (n * raw + 1) / max(n - 3, 1)  # Kendall: least squares makes reversion look faster than it is
    level = x[:-1].mean() + ((x[-1] - x[0]) / n / (1 - phi) if phi < 1 else 0.0)
    before, after = _lagged(x)
    return Reversion(p_value, raw, phi, float(level), after - phi * before)


def _lagged(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each value and the next one, both about their own means."""
    return x[:-1] - x[:-1].mean(), x[1:] - x[1:].mean()


def echo_of(moves: np.ndarray) -> float:
    """The lag-1 autocorrelation, or 0 unless it stands clear of its error under changing volatility."""
    reach = CLIP * moves.std()
    centred = (moves - moves.mean()).clip(-reach, reach)
    centred -= centred.mean()
    products = centred[1:] * centred[:-1]
    shown = abs(products.sum()) > _ECHO_T * math.sqrt(products @ products)
    return float(products.sum() / (centred @ centred)) if shown else 0.0


def beside_echo(x: np.ndarray, fit: Reversion) -> Reversion:
    """The slow part of an AR(2), for a model that adds the fast part itself.

    AR(1) takes a bounce between bid and ask for reversion. A model that then adds the bounce would count it twice.
    """
    if not echo_of(fit.residuals):
        return fit
    gap = x - x.mean()
    first, second = np.linalg.lstsq(np.column_stack([gap[1:-1], gap[:-2]]), gap[2:])[0]
    if first**2 + 4 * second < 0:  # a cycle, which has no slow part
        return fit
    return _with_slope(x, fit.p_value, (first + math.sqrt(first**2 + 4 * second)) / 2)


def kappa_bias(kappa: float, transitions: int) -> float:
    """How much least squares overstates an OU speed per observation (Tang and Chen)."""
    return (2.5 + math.exp(kappa) + math.exp(2 * kappa) / 2) / transitions


def unit_root_p_value(x: np.ndarray) -> float:
    """Augmented Dickey-Fuller test with a constant, by weighted least squares.

    It takes the larger of the usual and White's standard error: a walk whose volatility changes fools the usual one.
    Dividing each row by the volatility before it wins back the power that this costs on a spread with wild spells.
    """
    if len(x) < MIN_ROWS or not np.ptp(np.diff(x)):
        return 1.0
    from statsmodels.tsa.adfvalues import mackinnonp

    lags = min(int(4 * (len(x) / 100) ** 0.25), 16)
    x = (x - x.mean()) / x.std()
    changes = sliding_window_view(np.diff(x), lags + 1)
    design = np.column_stack([x[lags:-1], np.ones(len(changes)), changes[:, :-1]])
    scale = trailing_deviation(np.diff(x))[lags:]
    design, target = design / scale[:, None], changes[:, -1] / scale
    inverse = np.linalg.pinv(design.T @ design, hermitian=True)
    slopes = inverse @ (design.T @ target)
    squares = (target - design @ slopes) ** 2
    usual = squares.sum() / (len(design) - design.shape[1]) * inverse[0, 0]
    error = math.sqrt(max(usual, squares @ (design @ inverse[0]) ** 2, 1e-20))
    return float(mackinnonp(slopes[0] / error, "c"))


def trailing_deviation(changes: np.ndarray) -> np.ndarray:
    """What the changes before each one say of its size, with a floor for stale spells."""
    squares = (changes - changes.mean()) ** 2
    variance = pd.Series(np.append(squares.mean(), squares[:-1])).ewm(alpha=0.06, adjust=False).mean().to_numpy()
    return np.sqrt(variance + 0.1 * np.median(variance) + 1e-4 * squares.mean() + 1e-100)


def level_shift(x: np.ndarray) -> int | None:
    """The row at which the mean of a reverting series breaks, if it does."""
    before, after = _lagged(x)
    n, scatter = len(before), before @ before
    residuals = after - (before @ after) / scatter * before
    rows = np.arange(max(n // 10, 1), n - n // 10)
    # The t-statistic of a step at each row, added to the regression.
    spread = rows * (n - rows) / n - np.cumsum(before)[rows - 1] ** 2 / scatter
    explained = np.cumsum(residuals)[rows - 1] ** 2 / np.maximum(spread, 1e-9)
    best = int(explained.argmax())
    return int(rows[best]) + 1 if explained[best] * n > _SHIFT_T**2 * (residuals @ residuals) else None


def shift_notes(x: np.ndarray, name: str) -> list[str]:
    if (row := level_shift(x)) is None:
        return []
    return [
        f"The mean of {name} shifts near row {row:,}, by {(x[row:].mean() - x[:row].mean()) / x.std():+.1f} "
        "deviations. Paths revert to one mean and will not repeat such a shift: stress the mean, or fit the later part."
    ]
