"""Where to take profit and where to stop, for a position in an OU process (Carr and Lopez de Prado, 2014)."""

import math
from typing import Any

import numpy as np
from scipy.special import ndtr

from manypaths.core.errors import InputError, one_of, real_number, whole_number
from manypaths.core.result import Result, result
from manypaths.models import OU

_MESH = np.arange(21) / 2  # in deviations of one step
_MOST_CELLS, _WIDEST_BAND = 10_000, 200


@result
class ExitMap(Result):
    """Mean over deviation of one trade's profit: per trade, not annual, and before costs. Levels are in units."""

    derived = ("best_sharpe", "best_take_profit", "best_stop_loss")

    take_profits: np.ndarray
    stop_losses: np.ndarray
    sharpe: np.ndarray  # (take_profits, stop_losses)

    @property
    def best_sharpe(self) -> float:
        return float(self.sharpe.max())

    @property
    def best_take_profit(self) -> float:
        return float(self.take_profits[self.sharpe.max(axis=1).argmax()])

    @property
    def best_stop_loss(self) -> float:
        return float(self.stop_losses[self.sharpe.max(axis=0).argmax()])


def optimal_exits(
    model: OU,
    *,
    entry: float,
    side: str = "long",
    take_profits: Any = None,
    stop_losses: Any = None,
    max_periods: int = 101,
) -> ExitMap:
    """Score every pair of exits for a position opened at the level `entry`, by quadrature rather than simulation.

    The trade ends at the first close past either level, or after `max_periods`. The levels default to 0 to 10
    deviations of one step. Shocks are taken as normal.

    >>> model = OU(mu=5, kappa=math.log(2) / 5, sigma=1.07)
    >>> exits = optimal_exits(model, entry=0)
    >>> print(f"{exits.best_sharpe:.1f} at {exits.best_take_profit:.0f} and {exits.best_stop_loss:.0f}")
    12.9 at 6 and 10
    """
    if not isinstance(model, OU) or model.kind != "levels":
        raise InputError("Optimal exits need an OU model of levels, such as mp.models.OU.fit(spread).")
    phi = math.exp(-model.kappa)
    step = model.stationary_sd * math.sqrt(1 - phi**2)
    direction = 1 if one_of("side", side, ("long", "short")) == "long" else -1
    forecast, periods = (
        direction * (model.mu - real_number("entry", entry)) / step,
        whole_number("max_periods", max_periods, most=10_000),
    )
    takes, stops = (
        _levels(name, given, step) for name, given in (("take_profits", take_profits), ("stop_losses", stop_losses))
    )
    if takes.size * stops.size > _MOST_CELLS:
        raise InputError(
            f"{takes.size * stops.size:,} pairs of exits are past the limit of {_MOST_CELLS:,}. Use fewer."
        )
    nodes = np.polynomial.legendre.leggauss(max(48, math.ceil(3 * (takes.max() + stops.max()) / step)))
    sharpe = np.array(
        [[_trade_sharpe(forecast, phi, take / step, -stop / step, periods, nodes) for stop in stops] for take in takes]
    )
    return ExitMap(takes, stops, sharpe)


def _levels(name: str, given: Any, step: float) -> np.ndarray:
    if given is None:
        return _MESH * step
    levels = np.array([real_number(name, level, 0, _WIDEST_BAND / 2 * step) for level in np.ravel(given).tolist()])
    if not len(levels):
        raise InputError(f"{name} is empty. Give at least one level.")
    return levels


def _trade_sharpe(forecast: float, phi: float, top: float, bottom: float, periods: int, nodes: Any) -> float:
    """Work back from the last period: the first two moments of the profit from each level, and from the entry."""
    inside = (top + bottom) / 2 + (top - bottom) / 2 * nodes[0]
    mean = (1 - phi) * forecast + phi * np.append(inside, 0.0)
    staying = _density(inside - mean[:, None]) * nodes[1] * (top - bottom) / 2
    above, below = ndtr(mean - top), ndtr(bottom - mean)
    at_top, at_bottom = _density(top - mean), _density(bottom - mean)
    leaving = np.column_stack(
        [
            mean * (above + below) + at_top - at_bottom,
            (mean**2 + 1) * (above + below) + (mean + top) * at_top - (mean + bottom) * at_bottom,
        ]
    )
    moments = np.column_stack([mean, mean**2 + 1])
    for _ in range(periods - 1):
        moments = leaving + staying @ moments[:-1]
    first, second = moments[-1]
    return float(first / math.sqrt(max(second - first**2, 1e-12)))


def _density(z: np.ndarray) -> np.ndarray:
    return np.exp(-0.5 * z * z) / math.sqrt(2 * math.pi)
