"""Does a model's market look like the history that it imitates?"""

import math
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from manypaths.core.errors import InputError, whole_number
from manypaths.core.execution import Runner
from manypaths.core.market import Market, as_market
from manypaths.core.paths import PathModel, PathSource
from manypaths.core.result import result
from manypaths.models.base import Summarised
from manypaths.models.measures import Measure, measure

MIN_ROWS = 30
_FALSE_ALARMS = 0.015  # of each check, and of the memory checks together
_PATHS = (50, 100_000)
_SPANS, _SLOW_SPAN = (5, 20, 60), 250


@dataclass(frozen=True)
class Check:
    """One statistic: the history's value, and the range that the model's paths allow it.

    With several assets, `where` names the asset or pair that lies furthest out.
    """

    name: str
    group: str  # moments, tails, memory, clustering, drawdown or dependence
    history: float
    low: float
    median: float
    high: float
    ok: bool
    where: str = ""


@result
class FitReport(Summarised):
    """Which of a history's statistics a model reproduces. Moves are log returns for prices, changes for levels."""

    derived = ("reproduces", "misses", "keeps_memory")

    model: str
    paths: int
    seed: int
    checks: tuple[Check, ...]

    @property
    def reproduces(self) -> tuple[str, ...]:
        """The names of the checks that the history passes."""
        return tuple(check.name for check in self.checks if check.ok)

    @property
    def misses(self) -> tuple[str, ...]:
        """The names of the others."""
        return tuple(check.name for check in self.checks if not check.ok)

    @property
    def keeps_memory(self) -> bool:
        """Whether the paths keep the history's serial dependence in the mean, which a timing rule lives on."""
        return all(check.ok for check in self.checks if check.group == "memory")

    def summary(self) -> str:
        """A table of the checks."""
        width = max(len(check.name) for check in self.checks)
        lines = [
            f"{self.model} reproduces {len(self.reproduces)} of {len(self.checks)} statistics, on {self.paths:,} paths",
            f"  {'':<{width}}  {'history':>10}  {'paths from':>10}  {'to':>10}",
        ]
        for check in self.checks:
            figures = "  ".join(f"{value:>10.3g}" for value in (check.history, check.low, check.high))
            lines.append(
                f"  {check.name:<{width}}  {figures}  {'ok' if check.ok else 'MISS':<4}  {check.where}".rstrip()
            )
        return "\n".join(lines)


def check_fit(
    model: PathModel,
    market: Any = None,
    *,
    paths: int = 200,
    seed: int = 0,
    horizon: int | None = None,
    workers: int | None = None,
) -> FitReport:
    """Compare a history (by default the model's own) with paths of the same length from any model.

    `horizon`, the strategy's look-back in periods, sets the longest variance ratio. A true model misses each check
    1.5% of the time, and loses `keeps_memory` as often.

    >>> from manypaths.models import GARCH, GBM
    >>> prices = GARCH(omega=2e-6, alpha=0.1, beta=0.88).simulate(paths=1, steps=2520)[0]
    >>> report = check_fit(GBM.fit(prices))
    >>> "kurtosis" in report.misses, "variance" in report.reproduces, report.keeps_memory
    (True, True, True)
    """
    source = PathSource(model, whole_number("paths", paths, *_PATHS), MIN_ROWS, seed)
    history = _history(source, market)
    source = replace(source, steps=len(history))
    slow = _SLOW_SPAN if horizon is None else whole_number("horizon", horizon)
    spans = sorted({min(span, len(history) // 4) for span in (*_SPANS, slow) if span > 2})

    def measured(batch: int) -> list[Measure]:
        drawn = source.draw(batch)
        if not (np.isfinite(drawn.max()) and drawn.min() > (0 if history.kind == "prices" else -math.inf)):
            raise InputError(
                f"{type(model).__name__} drew values from {drawn.min():g} to {drawn.max():g}. Its fill must write a "
                'finite number at every step, and a positive one unless its kind is "levels".'
            )
        return measure(drawn.reshape(len(drawn), len(history), -1), history.kind, spans)

    parts = [measure(history.values.reshape(1, len(history), -1), history.kind, spans)]
    parts += Runner(workers=workers).map(measured, source.batches)
    scales = [_Scale.of(pieces) for pieces in zip(*parts, strict=True)]
    memory = _limit([scale for scale in scales if scale.measure.group == "memory"])
    checks = (scale.check(memory if scale.measure.group == "memory" else _limit([scale]), history) for scale in scales)
    return FitReport(type(model).__name__, paths, seed, tuple(checks))


def _history(source: PathSource, market: Any) -> Market:
    model = source.model
    if model.kind == "labels":
        raise InputError("check_fit compares prices or levels, and this chain draws labels. Fit it to an mp.Market.")
    if market is None and (market := getattr(model, "history", None)) is None:
        raise InputError("This model was not fitted to a history, so pass the market to compare it with.")
    history = as_market(market, model.kind)
    if (history.kind, history.assets) != (model.kind, source.assets):
        raise InputError(
            f"The model draws {source.assets} series of {model.kind}, and the market holds {history.assets} of "
            f"{history.kind}. Fit the model to this market."
        )
    if len(history) < MIN_ROWS:
        raise InputError(f"{len(history)} rows are too few to check a model. Pass at least {MIN_ROWS}.")
    return history


@dataclass(frozen=True)
class _Scale:
    """How far out each path lies on one statistic. The history, row 0, is treated as one more path."""

    measure: Measure
    centre: np.ndarray
    below: np.ndarray  # the history's unit of distance on each side
    above: np.ndarray
    distances: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, pieces: tuple[Measure, ...]) -> "_Scale":
        first, values = pieces[0], np.concatenate([piece.values for piece in pieces])
        if first.positive:
            values = np.log(np.maximum(values, 1e-12 * values.max(axis=0) + 1e-300))
        # Clustered volatility alone makes autocorrelations noisier. That is not memory in the mean.
        noise = np.concatenate([np.ones_like(p.values) if p.noise is None else p.noise for p in pieces])
        centre = np.median(values, axis=0)
        gaps = (values - centre) / noise
        rounding = 1e-9 * np.abs(values).max(axis=0) + 1e-300
        below, above = np.maximum(np.quantile(gaps, [0.05, 0.95], axis=0) * [[-1], [1]], rounding)
        return cls(first, centre, below * noise[0], above * noise[0], np.maximum(-gaps / below, gaps / above), values)

    def check(self, limit: float, history: Market) -> Check:
        found, column = self.measure, int(self.distances[0].argmax())
        figures = self.centre[column] + limit * np.array([-self.below[column], 0, self.above[column]])
        seen = self.values[:, column]
        figures = np.array([seen[0], *figures.clip(seen.min(), seen.max())])
        if found.positive:
            figures = np.exp(figures)
        if found.group == "drawdown" and history.kind == "prices":
            figures = -np.expm1(-figures)
        names = [repr(name) for name in history.names]
        places = map(" and ".join, combinations(names, 2)) if found.group == "dependence" else names
        where = list(places)[column] if len(self.centre) > 1 else ""
        value, low, median, high = figures.tolist()
        return Check(found.name, found.group, value, low, median, high, bool(self.distances[0, column] <= limit), where)


def _limit(family: list[_Scale]) -> float:
    """The distance that few paths pass on any statistic of the family, for any asset."""
    furthest = np.sort(np.max([scale.distances[1:].max(axis=1) for scale in family], axis=0))
    return max(float(furthest[-max(1, int(_FALSE_ALARMS * (len(furthest) + 1)))]), 1.0)
