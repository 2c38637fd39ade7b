"""A strategy on many paths from one generator: the distribution that its history is one draw from."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from manypaths.backtest.engine import Backtest, cost_rate
from manypaths.backtest.grid import Grid, configurations
from manypaths.backtest.paths import Scores, figures_of, score_paths
from manypaths.backtest.protocol import as_strategy
from manypaths.backtest.search import sweep
from manypaths.core.calendar import require_periods_per_year
from manypaths.core.errors import InputError
from manypaths.core.execution import Runner
from manypaths.core.market import Market
from manypaths.core.paths import PathModel, PathSource, steps_for
from manypaths.core.result import Result, result
from manypaths.core.trials import label_of
from manypaths.stats.sharpe import DSRResult, TrackRecord

NOT_A_SELECTION_TEST = (
    "Paths fitted to a history share its luck: they show the spread of outcomes, not whether an edge is real."
)
UPPER_TAIL = 0.95
_LEVELS = (0.05, 0.5, 0.95)


@dataclass(frozen=True)
class Spread:
    """A distribution over paths. `low` and `high` are its 5% and 95% points; each `_error` is a Monte Carlo one."""

    mean: float
    sd: float
    low: float
    median: float
    high: float
    low_error: float
    median_error: float
    high_error: float

    @classmethod
    def of(cls, values: np.ndarray) -> "Spread":
        values = values[np.isfinite(values)]
        if len(values) < 2:
            only = float(values[0]) if len(values) else math.nan
            return cls(only, math.nan, only, only, only, math.nan, math.nan, math.nan)
        levels = np.array(_LEVELS)
        reach = np.sqrt(levels * (1 - levels) / len(values))  # of the share of paths below a quantile
        below, points, above = np.quantile(values, np.clip([levels - reach, levels, levels + reach], 0, 1))
        return cls(float(values.mean()), float(values.std(ddof=1)), *points.tolist(), *((above - below) / 2).tolist())


@result
class SyntheticResult(Result):
    """One entry for each path. With a grid, `sharpe` has a column for each configuration and the rest are the winner's.

    Sharpe and return are annual. Drawdown and return are fractions of equity for prices, and units for levels.
    """

    derived = ("paths", "summary", "positive_share", "ruined_share", "percentile", "placement", "haircut")

    model: str
    kind: str
    steps: int
    seed: int
    winner: str
    sharpe: np.ndarray
    max_drawdown: np.ndarray
    annual_return: np.ndarray
    years_under_water: np.ndarray  # the longest spell
    sample_returns: np.ndarray  # of the first dozen paths
    historical_sharpe: float | None
    historical_returns: np.ndarray | None
    notes: tuple[str, ...]
    labels: tuple[str, ...] = ()
    dsr: DSRResult | None = None  # of a grid's winner, for a record as long as one path

    @property
    def paths(self) -> int:
        return len(self.sharpe)

    @property
    def _own(self) -> np.ndarray:
        return self.sharpe if self.sharpe.ndim == 1 else self.sharpe[:, self.labels.index(self.winner)]

    @property
    def summary(self) -> dict[str, Spread]:
        figures = {name: getattr(self, name) for name in ("max_drawdown", "annual_return", "years_under_water")}
        return {name: Spread.of(values) for name, values in ({"sharpe": self._own} | figures).items()}

    @property
    def positive_share(self) -> float:
        return float(np.mean(self._own > 0))

    @property
    def ruined_share(self) -> float:
        return float(np.mean(self.annual_return <= -1)) if self.kind == "prices" else 0.0

    @property
    def percentile(self) -> float | None:
        """The share of paths that did worse than history."""
        return None if self.historical_sharpe is None else float(np.mean(~(self._own >= self.historical_sharpe)))

    @property
    def placement(self) -> str | None:
        if (share := self.percentile) is None:
            return None
        return "below the median" if share < 0.5 else "bulk" if share <= UPPER_TAIL else "upper tail"

    @property
    def haircut(self) -> float | None:
        """The share of the historical Sharpe that the median path does not earn."""
        if self.historical_sharpe is None or self.historical_sharpe <= 0:
            return None
        return 1 - Spread.of(self._own).median / self.historical_sharpe

    def __repr__(self) -> str:
        spread = Spread.of(self._own)
        history = "" if self.placement is None else f"; history {self.historical_sharpe:.2f}, {self.placement}"
        return (
            f"SyntheticResult({self.winner} on {self.paths:,} {self.model} paths: Sharpe mean {spread.mean:.2f}, "
            f"sd {spread.sd:.2f}, 90% from {spread.low:.2f} to {spread.high:.2f}{history})"
        )


def synthetic_backtest(
    strategy: Any,
    model: PathModel,
    *,
    paths: int = 1000,
    steps: int | None = None,
    seed: int = 0,
    params: Mapping[str, Any] | None = None,
    grid: Grid | None = None,
    where: Callable[..., Any] | None = None,
    cost_bps: float | None = None,
    cost_per_unit: float | None = None,
    periods_per_year: float | None = None,
    workers: int | None = None,
    executor: Any = None,
) -> SyntheticResult:
    """Trade a strategy on the paths of `model.simulate(paths=, steps=, seed=)`, without holding them in memory.

    `steps` and `periods_per_year` default to those of the model's history. Each configuration is scored from the
    end of its own warm-up. The grid and the costs are as for `search`.

    >>> import manypaths as mp
    >>> spread = mp.models.OU(mu=0.02, kappa=0.048, sigma=1.05)
    >>> params = {"entry": 2, "exit": 0, "mean": 0.02, "sd": 3.39}
    >>> run = synthetic_backtest(mp.strategies.mean_reversion, spread, steps=1250, params=params, periods_per_year=252)
    >>> print(f"{run.sharpe.mean():.1f} {run.sharpe.std():.1f}")
    1.5 0.3
    """
    source, runner = PathSource(model, paths, steps_for(model, steps), seed), Runner(executor, workers)
    points, fixed = configurations(grid, params, where)
    backtest = backtest_for(
        strategy, source, [fixed | point for point in points], cost_bps, cost_per_unit, periods_per_year
    )
    labels = tuple(label_of(point or fixed) for point in points)
    swept = sweep(backtest, source.draw(0)[0], runner, keep=False)
    if grid is None:
        return on_paths(replace(backtest, start=int(swept.warm_ups[0])), source, runner, labels[0])

    working = replace(backtest, configurations=tuple(backtest.configurations[index] for index in swept.working))
    scores = score_paths(working, source, runner, blend=False, label="Synthetic search")
    sharpe = scores.sharpe
    if swept.errors:
        sharpe = np.full((paths, len(points)), np.nan)
        sharpe[:, swept.working] = scores.sharpe
    known = np.nan_to_num(scores.sharpe)
    best = swept.working[int(known.mean(axis=0).argmax())]
    chosen = replace(backtest, configurations=(backtest.configurations[best],), start=int(swept.warm_ups[best]))
    run = on_paths(chosen, source, runner, labels[best])
    record = TrackRecord(
        annual_sharpe=float(known.mean(axis=0).max()),
        periods=source.steps - 1 - int(swept.warm_ups[best]),
        periods_per_year=backtest.periods_per_year,
    )
    spread = math.sqrt(known.var(axis=1, ddof=1).mean()) if known.shape[1] > 1 else 0.0
    notes = [
        f"This was a search of {len(points):,} trials. Count them: pass extra_trials={len(points)} to a later audit."
    ]
    errors = swept.errors | {swept.working[index]: error for index, error in scores.errors.items()}
    for index in list(errors)[:1]:
        notes.append(
            f"{len(errors):,} trials failed on some paths and score NaN there. {labels[index]}: {errors[index]}."
        )
    return replace(
        run, sharpe=sharpe, labels=labels, dsr=DSRResult(record, len(points), spread), notes=(*run.notes, *notes)
    )


def backtest_for(
    strategy: Any,
    source: PathSource | Market,
    points: list[Mapping[str, Any]],
    cost_bps: float | None,
    cost_per_unit: float | None,
    periods_per_year: float | None,
) -> Backtest:
    drawn_by = source.model if isinstance(source, PathSource) else source
    rule, kind, history = as_strategy(strategy), drawn_by.kind, getattr(drawn_by, "history", None)
    if kind not in ("prices", "levels"):
        raise InputError(f'A model\'s kind must be "prices" or "levels", not {kind!r}.')
    if periods_per_year is None and history is not None:
        periods_per_year = history.periods_per_year
    cost = cost_rate(kind, rule, cost_bps, cost_per_unit)
    return Backtest(rule, tuple(points), kind, source.assets, require_periods_per_year(periods_per_year), cost)


def on_paths(backtest: Backtest, source: PathSource, runner: Runner, winner: str, name: str = "") -> SyntheticResult:
    """The average of the backtest's configurations (usually there is one) on every path, and on the history."""
    name = name or type(source.model).__name__
    scores: Scores = score_paths(backtest, source, runner, blend=True, label=f"{name} paths")
    notes = []
    if failures := int(np.isnan(scores.blend_sharpe).sum()):
        why = next(iter(scores.errors.values()), "its returns were not finite")
        notes.append(f"The strategy failed on {failures:,} paths, which score NaN and count as losses: {why}.")
    historical_sharpe, historical_returns = None, None
    if isinstance(history := getattr(source.model, "history", None), Market):
        notes.append(NOT_A_SELECTION_TEST)
        sharpes, returns, _ = backtest.score(history.values[None], blend=True)
        if np.isfinite(sharpes).all():
            historical_returns = returns[0, backtest.start or 0 :].copy()
            historical_sharpe = float(figures_of(historical_returns[None], backtest)[0, 0])
    return SyntheticResult(
        model=name,
        kind=backtest.kind,
        steps=source.steps,
        seed=source.seed,
        winner=winner,
        sharpe=scores.blend_sharpe,
        max_drawdown=scores.max_drawdown,
        annual_return=scores.annual_return,
        years_under_water=scores.years_under_water,
        sample_returns=scores.first_returns,
        historical_sharpe=historical_sharpe,
        historical_returns=historical_returns,
        notes=tuple(notes),
    )
