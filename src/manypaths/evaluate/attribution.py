"""Where the backtest's Sharpe goes on its way to the paper record."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from manypaths.stats.sharpe import record_of


@dataclass(frozen=True)
class InRegime:
    regime: str
    share: float  # of the periods
    sharpe: float


@dataclass(frozen=True)
class Attribution:
    """Annual Sharpe points. `backtest` plus the `parts` equals `end`; a part that cannot be measured is None.

    `end` is the paper record's Sharpe or, before there is one, the Sharpe to expect.
    """

    backtest: float
    parts: dict[str, float | None]
    end: float
    beta: float | None  # to the benchmark or market
    from_market: float | None  # the part of the backtest's Sharpe that this exposure earned
    by_regime: tuple[InRegime, ...]


def attribute(
    returns: np.ndarray, periods_per_year: float, expected: float, market: np.ndarray | None, regimes: np.ndarray | None
) -> Attribution:
    sharpe, beta, from_market = record_of(returns, periods_per_year).annual_sharpe, None, None
    if market is not None and market.std() > 0 and returns.std() > 0:
        beta = float((market - market.mean()) @ returns / (len(market) * market.var()))
        from_market = beta * float(market.mean() / returns.std(ddof=1)) * math.sqrt(periods_per_year)
    by_regime = []
    if regimes is not None:
        codes, names = pd.factorize(regimes)
        for code, name in enumerate(names):
            if len(part := returns[codes == code]) > 2:
                share = len(part) / len(returns)
                by_regime.append(InRegime(str(name), share, record_of(part, periods_per_year).annual_sharpe))
    return Attribution(sharpe, {"selection": expected - sharpe}, expected, beta, from_market, tuple(by_regime))


def down_to_paper(
    backtest: Mapping[str, Any],
    paper: np.ndarray,
    periods_per_year: float,
    theoretical: np.ndarray | None = None,
    market: np.ndarray | None = None,
    extra_cost: float | None = None,
) -> Attribution:
    """Extend a backtest's attribution, given as plain data, to a paper record.

    `theoretical` and `market` are the strategy's and the market's excess returns over the paper periods.
    `extra_cost` is what fees and slippage took per period, beyond the costs that the backtest charges.
    """
    record, root = record_of(paper, periods_per_year), math.sqrt(periods_per_year)
    parts: dict[str, float | None] = {"selection": backtest["parts"]["selection"]}
    parts |= dict.fromkeys(("market exposure", "costs", "execution"))
    reference = paper if theoretical is None else theoretical
    if market is not None and backtest["beta"] is not None and reference.std() > 0:
        helped = backtest["beta"] * market.mean() / reference.std(ddof=1) * root
        parts["market exposure"] = float(helped - backtest["from_market"])
    if extra_cost is not None and paper.std() > 0:
        parts["costs"] = float(-extra_cost / paper.std(ddof=1) * root)
    if theoretical is not None:
        ideal = record_of(theoretical, periods_per_year).annual_sharpe
        parts["execution"] = record.annual_sharpe - ideal - (parts["costs"] or 0.0)
    parts["unexplained"] = record.annual_sharpe - backtest["backtest"] - sum(part or 0.0 for part in parts.values())
    by_regime = tuple(InRegime(**regime) for regime in backtest["by_regime"])
    return Attribution(
        backtest["backtest"], parts, record.annual_sharpe, backtest["beta"], backtest["from_market"], by_regime
    )
