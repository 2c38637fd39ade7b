"""Generate, trade and score paths in short chunks, so that only the scores are ever held."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from manypaths.backtest import kernels
from manypaths.backtest.engine import Backtest
from manypaths.core.errors import InputError
from manypaths.core.execution import Runner
from manypaths.core.moments import even_edges
from manypaths.core.paths import PathSource

MAX_SCORES = 200_000_000  # paths x configurations
CURVES = 12
_STEPS_PER_TASK, _CALLS_PER_TASK = 8_000_000, 100
_DRAW_COST = 8  # drawing a path takes about as long as trading it this many times


@dataclass(frozen=True)
class Scores:
    """Annual Sharpes of each configuration; with `blend`, also the figures of their equal-weight average."""

    sharpe: np.ndarray  # (paths, configurations)
    errors: dict[int, str]
    blend_sharpe: np.ndarray
    max_drawdown: np.ndarray
    annual_return: np.ndarray
    years_under_water: np.ndarray
    first_returns: np.ndarray  # of the first few paths


def score_paths(backtest: Backtest, source: PathSource, runner: Runner, *, blend: bool, label: str = "") -> Scores:
    count = len(backtest.configurations)
    if source.paths * count > MAX_SCORES:
        raise InputError(
            f"{source.paths:,} paths of {count:,} configurations are past the limit of {MAX_SCORES:,} scores. "
            "Use fewer paths or a coarser grid."
        )
    work = _ScorePaths(backtest, source, blend)
    parts = runner.map(work, _tasks(backtest, source), label=label, holds_gil=not backtest.is_compiled)
    errors = {index: error for part in parts for index, error in part[3].items()}
    sharpe, figures, returns = (np.concatenate([part[side] for part in parts]) for side in range(3))
    blend_sharpe, drawdown, annual, spell = np.ascontiguousarray(figures.T)
    return Scores(sharpe, errors, blend_sharpe, drawdown, annual, spell, returns)


def figures_of(returns: np.ndarray, backtest: Backtest) -> np.ndarray:
    """(paths, 4): annual Sharpe, deepest drawdown, annual return, and the longest spell under water in years."""
    terms, per_year = backtest.terms, backtest.periods_per_year
    sharpe = np.array([kernels.settle(row, terms) for row in returns]) * math.sqrt(per_year)
    drawdown, growth, spell = kernels.risks(returns, terms.compounds)
    with np.errstate(over="ignore"):
        annual = np.expm1(growth * per_year) if terms.compounds else growth * per_year
    return np.column_stack([sharpe, drawdown, annual, spell / per_year])


def _tasks(backtest: Backtest, source: PathSource) -> list[range]:
    """Ranges of paths: whole batches, or parts of one where a batch would take too long."""
    count, batch = len(backtest.configurations), source.batch_size
    if backtest.is_compiled:
        size = _STEPS_PER_TASK // (source.steps * source.assets * (count + _DRAW_COST))
        size = min(size, max(batch, source.paths // 8))
    else:
        size = _CALLS_PER_TASK // count
    if size >= batch:
        edges = [*range(0, source.paths, size // batch * batch), source.paths]
    else:
        cuts = even_edges(batch, -(-batch // max(size, 1)))[:-1]
        starts = np.add.outer(np.arange(0, source.paths, batch), cuts).ravel()
        edges = [*starts[starts < source.paths].tolist(), source.paths]
    return [range(*span) for span in pairwise(edges)]


@dataclass(frozen=True)
class _ScorePaths:
    backtest: Backtest
    source: PathSource
    blend: bool

    def __call__(self, rows: range) -> tuple[np.ndarray, np.ndarray, np.ndarray, dict[int, str]]:
        size, start = self.source.batch_size, self.backtest.start or 0
        sharpes, figures, curves, errors = [], [], [], {}
        for batch in range(rows.start // size, -(-rows.stop // size)):
            first = max(rows.start, batch * size)
            paths = self.source.draw(batch)[first - batch * size : rows.stop - batch * size]
            if not (np.isfinite(paths).all() and (self.backtest.kind == "levels" or paths.min() > 0)):
                raise InputError(
                    f"{type(self.source.model).__name__} drew a path that is not finite, or a price that is not "
                    "positive. Use milder parameters or fewer steps."
                )
            sharpe, returns, failed = self.backtest.score(paths, self.blend)
            returns = np.ascontiguousarray(returns[:, start:])
            scored = figures_of(returns, self.backtest) if self.blend else np.empty((0, 4))
            if self.blend:
                scored[np.isnan(sharpe).any(axis=1)] = np.nan
            sharpes.append(sharpe)
            figures.append(scored)
            curves.append(returns[: max(0, CURVES - first)].copy())
            errors.update(failed)
        return np.concatenate(sharpes), np.concatenate(figures), np.concatenate(curves), errors
