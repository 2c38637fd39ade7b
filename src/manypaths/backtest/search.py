"""Trade every configuration of a grid on the history."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from manypaths.backtest import kernels
from manypaths.backtest.engine import Backtest, cost_rate
from manypaths.backtest.grid import Grid, configurations
from manypaths.backtest.lookahead import check_look_ahead
from manypaths.backtest.protocol import as_strategy, describe_error
from manypaths.backtest.shuffle import Shuffled
from manypaths.core.calendar import require_periods_per_year
from manypaths.core.errors import InputError
from manypaths.core.execution import Runner
from manypaths.core.market import Market, as_market, moves
from manypaths.core.paths import PathSource
from manypaths.core.trials import MIN_PERIODS, FailedTrial, Trials, label_of

MAX_RETURNS = 500_000_000  # periods x configurations
_WARM_UP_PROBES = 16


@dataclass(frozen=True)
class Search:
    """What it takes to repeat a search: `backtest` has one configuration for each column of the trials."""

    backtest: Backtest
    market: Market


def search(
    strategy: Any,
    market: Any,
    *,
    grid: Grid | None = None,
    params: Mapping[str, Any] | None = None,
    where: Callable[..., Any] | None = None,
    cost_bps: float | None = None,
    cost_per_unit: float | None = None,
    workers: int | None = None,
    executor: Any = None,
) -> Trials:
    """Backtest every configuration, over the periods when all of them could trade.

    Parameters
    ----------
    market : Market, or dated prices
    grid : mapping of names to their values, or a list of points
    params : mapping, optional
        Parameters that stay fixed.
    where : callable, optional
        Keeps the points for which it is true, such as ``lambda fast, slow: fast < slow``.
    cost_bps, cost_per_unit : float
        Charged on each change of position: basis points for prices, units of the series for levels. Default 0.

    Examples
    --------
    >>> import manypaths as mp
    >>> prices = mp.models.GBM(mu=0.0003, sigma=0.01).simulate(paths=1, steps=1000)[0]
    >>> grid = {"fast": [10, 20], "slow": [100, 200]}
    >>> search(mp.strategies.ma_crossover, mp.Market(prices, periods_per_year=252), grid=grid, cost_bps=5)
    Trials(800 periods x 4 trials, 252 periods per year)
    """
    rule, market, runner = as_strategy(strategy), as_market(market), Runner(executor, workers)
    points, fixed = configurations(grid, params, where)
    if len(points) * len(market) > MAX_RETURNS:
        raise InputError(
            f"{len(points):,} configurations of {len(market):,} periods are past the limit of {MAX_RETURNS:,} returns. "
            "Use a coarser grid or longer bars."
        )
    backtest = Backtest(
        rule,
        tuple(fixed | point for point in points),
        market.kind,
        market.assets,
        require_periods_per_year(market.periods_per_year),
        cost_rate(market.kind, rule, cost_bps, cost_per_unit),
    )
    swept = sweep(backtest, market.values, runner)
    start = common_start(backtest, market, swept)
    returns, notes = swept.returns[swept.working, start:], list(market.notes)
    if market.kind == "prices":
        ruined = np.flatnonzero(returns.min(axis=1) <= -1)
        for row in ruined:
            kernels.settle(returns[row], backtest.terms)
        notes += [f"{len(ruined):,} trials lost everything; each stays flat afterwards."] * bool(len(ruined))
    if not returns.any():
        raise InputError(f"{rule.name} never trades on this market, in any configuration. Check its thresholds.")
    if start:
        notes.append(f"Left out the first {start:,} periods, before every trial had warmed up.")
    failed = tuple(
        FailedTrial(label_of(points[index] or fixed), backtest.configurations[index], error)
        for index, error in swept.errors.items()
    )
    if failed:
        notes.append(f"{len(failed):,} trials failed and still count. The first, {failed[0].label}: {failed[0].error}.")
    if swept.gaps:
        notes.append(f"{swept.gaps:,} trials gave NaN after their warm-up; those periods count as out of the market.")
    if cost_bps is None and cost_per_unit is None and rule.output == "positions":
        notes.append("No trading cost was given, so none is charged.")
    kept = tuple(backtest.configurations[index] for index in swept.working)
    dates = None if market.dates is None else market.dates[start + 1 :]
    labels = [label_of(points[index] or fixed) for index in swept.working]
    trials = Trials(
        pd.DataFrame(returns.T, columns=labels, copy=False),
        periods_per_year=backtest.periods_per_year,
        kind="returns" if market.kind == "prices" else "pnl",
        params=kept,
    )
    made_by = Search(replace(backtest, configurations=kept, start=start), market)
    return trials.edited(*notes, dates=dates, zone=market.zone, failed=failed, search=made_by)


@dataclass(frozen=True)
class Swept:
    """Every configuration on one series. Arrays have a row for each, failed or not."""

    returns: np.ndarray
    warm_ups: np.ndarray
    first_trades: np.ndarray
    sharpes: np.ndarray  # per period
    errors: dict[int, str]
    working: list[int]
    gaps: int


def sweep(backtest: Backtest, series: np.ndarray, runner: Runner, *, keep: bool = True) -> Swept:
    """Run each configuration with every check on. Refuses a rule that always fails or that looks ahead."""
    count, compiled = len(backtest.calls), backtest.strategy.compiled
    size = max(1, 2_000_000 // series.size) if compiled else max(1, min(16, count // 16))
    chunks = [range(first, min(first + size, count)) for first in range(0, count, size)]
    parts = runner.map(_Sweep(backtest, series, keep), chunks, label="Search", holds_gil=not compiled)
    errors = {index: error for _, _, part in parts for index, error in part.items()}
    if len(errors) == count:
        which = "every configuration; the first" if count > 1 else "this configuration"
        label = label_of(backtest.configurations[0])
        raise InputError(f"{backtest.strategy.name} fails on {which} ({label}): {errors[0].rstrip('.')}.")
    returns, facts = (np.concatenate([part[side] for part in parts]) for side in (0, 1))
    working = [index for index in range(count) if index not in errors]
    check_look_ahead(backtest, series, working, int(np.nanargmax(facts[:, 2])), runner)
    warm_ups, first_trades = facts[:, :2].T.astype(np.int64)
    return Swept(returns, warm_ups, first_trades, facts[:, 2], errors, working, int(facts[:, 3].sum()))


@dataclass(frozen=True)
class _Sweep:
    backtest: Backtest
    series: np.ndarray
    keep: bool

    def __call__(self, chunk: range) -> tuple[np.ndarray, np.ndarray, dict[int, str]]:
        periods, moved = len(self.series) - 1, moves(self.series, self.backtest.kind).ravel()
        returns, facts = np.zeros((len(chunk), periods * self.keep)), np.tile([0, 0, np.nan, 0], (len(chunk), 1))
        errors: dict[int, str] = {}
        for row, index in enumerate(chunk):
            try:
                traded = self.backtest.trade(self.series, index, moved)
                if traded.warm_up > periods - MIN_PERIODS:
                    raise InputError(f"its warm-up lasts through all {periods + 1:,} rows")
                if self.keep:
                    returns[row] = traded.returns
                sharpe = kernels.settle(traded.returns[traded.warm_up :], self.backtest.terms)
                if np.isnan(sharpe):
                    raise InputError(f"it returned infinite {self.backtest.strategy.output}")
            except (Exception, SystemExit) as error:
                errors[index] = describe_error(error)
                if "numba cannot compile" in errors[index] and len(set(errors.values())) == 1 and len(errors) > 1:
                    return returns, facts, dict.fromkeys(chunk, errors[index])  # each further try would recompile
                continue
            built_in = self.backtest.strategy.built_in
            first = traded.warm_up if built_in else _first_trade(traded.returns)
            gaps = not built_in and np.isnan(traded.output[traded.warm_up + 1 :]).any()
            facts[row] = traded.warm_up, first, sharpe, gaps
        return returns, facts, errors


def _first_trade(returns: np.ndarray) -> int:
    first = int(np.argmax(returns != 0))
    return first if returns[first] else len(returns)


def common_start(backtest: Backtest, market: Market, swept: Swept) -> int:
    """The longest warm-up. Leading NaN or zeros are one only if they last as long on shuffled markets.

    A rule that merely waits for its first signal starts at a different time on each.
    """
    if backtest.strategy.built_in:
        return int(swept.warm_ups.max())
    source, found = PathSource(Shuffled(market), _WARM_UP_PROBES, len(market), 0), 0
    shuffled = np.concatenate([source.draw(batch) for batch in source.batches])
    for index in sorted(swept.working, key=lambda index: -swept.first_trades[index]):
        blanks, starts = [int(swept.warm_ups[index])], [int(swept.first_trades[index])]
        for series in shuffled:
            if min(starts) <= found or (len(blanks) == 3 and 0 < min(blanks) == max(blanks)):
                break
            with suppress(Exception):
                traded = backtest.trade(series, index)
                blanks, starts = [*blanks, traded.warm_up], [*starts, _first_trade(traded.returns)]
        starts.sort()
        if 0 < min(blanks) == max(blanks):
            found = max(found, blanks[0])
        elif len(starts) > 2 and starts[2] - starts[0] <= 1 + starts[0] // 10 and starts[0] < len(market) // 2:
            found = max(found, starts[0])
    return found
