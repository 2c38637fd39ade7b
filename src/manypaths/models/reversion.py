"""Whether a series reverts to a mean, and how fast. Every generator that makes levels revert asks here first."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

SIGNIFICANCE = 0.05
MIN_ROWS = 30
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
    before, after = x[:-1] - x[:-1].mean(), x[1:] - x[1:].mean()
    n, scatter = len(before), float(before @ before)
    raw = float(before @ after) / scatter if scatter else 1.0
    phi = (n * raw + 1) / max(n - 3, 1)  # Kendall: least squares makes reversion look faster than it is
    level = x[:-1].mean() + ((x[-1] - x[0]) / n / (1 - phi) if phi < 1 else 0.0)
    return Reversion(unit_root_p_value(x), raw, phi, float(level), after - phi * before)


def kappa_bias(kappa: float, transitions: int) -> float:
    """How much least squares overstates an OU speed per observation (Tang and Chen)."""
    return (2.5 + math.exp(kappa) + math.exp(2 * kappa) / 2) / transitions


def unit_root_p_value(x: np.ndarray) -> float:
    """Augmented Dickey-Fuller test with a constant.

    It takes the larger of the usual and White's standard error: a walk whose volatility changes fools the usual one.
    """
    if len(x) < MIN_ROWS:
        return 1.0
    from statsmodels.tsa.adfvalues import mackinnonp

    lags = min(int(4 * (len(x) / 100) ** 0.25), 16)
    x = (x - x.mean()) / x.std()
    changes = sliding_window_view(np.diff(x), lags + 1)
    design = np.column_stack([x[lags:-1], np.ones(len(changes)), changes[:, :-1]])
    inverse = np.linalg.pinv(design.T @ design, hermitian=True)
    slopes = inverse @ (design.T @ changes[:, -1])
    squares = (changes[:, -1] - design @ slopes) ** 2
    usual = squares.sum() / (len(design) - design.shape[1]) * inverse[0, 0]
    error = math.sqrt(max(usual, squares @ (design @ inverse[0]) ** 2, 1e-20))
    return float(mackinnonp(slopes[0] / error, "c"))


def level_shift(x: np.ndarray) -> int | None:
    """The row at which the mean of a reverting series breaks, if it does."""
    before, after = x[:-1] - x[:-1].mean(), x[1:] - x[1:].mean()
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
