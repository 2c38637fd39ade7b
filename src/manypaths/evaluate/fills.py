"""Paper fills beside the trades that the strategy asked for."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from manypaths.backtest.engine import Backtest
from manypaths.backtest.grid import configurations
from manypaths.core.calendar import iso
from manypaths.core.errors import InputError, real_number
from manypaths.core.market import Market, as_market
from manypaths.core.result import Result, result
from manypaths.core.table import as_table, in_zone
from manypaths.evaluate.synthetic import backtest_for

_LONGEST_DELAY = 5  # periods; a later fill counts as a missed trade and an unasked one
_SMALLEST_TRADE = 0.02  # of the largest position
_HEADINGS = {
    "quantity": ("quantity", "qty", "size", "shares", "units", "contracts", "amount", "filled"),
    "price": ("price", "fill price", "filled price", "avg price", "average price", "execution price"),
    "side": ("side", "action", "direction", "buy/sell"),
    "fee": ("fee", "fees", "commission", "commissions"),
    "asset": ("asset", "symbol", "ticker", "instrument"),
}
_SIDES = {"buy": 1, "b": 1, "bot": 1, "bought": 1, "cover": 1, "sell": -1, "s": -1, "sld": -1, "sold": -1, "short": -1}


@result
class Execution(Result):
    """How the fills differ from the theoretical trades. Slippage is against the close that gave the signal."""

    trades: int  # that the strategy asked for
    missed: int
    unasked: int  # periods with fills that answer no trade
    mean_delay: float  # periods
    slippage: float  # a cost is positive
    slippage_unit: str
    extra_cost: float  # per period: fees and prices off the close, beyond the backtest's costs
    notes: tuple[str, ...]
    _returns: pd.DataFrame

    @property
    def paper_returns(self) -> pd.Series:
        """Marked to each close, with idle periods included."""
        return self._returns["paper"]

    @property
    def theoretical_returns(self) -> pd.Series:
        return self._returns["theoretical"]

    @property
    def market_returns(self) -> pd.Series:
        return self._returns["market"]


def compare_fills(
    fills: pd.DataFrame,
    strategy: Any,
    market: Any,
    *,
    params: Mapping[str, Any] | None = None,
    capital: float | None = None,
    cost_bps: float | None = None,
    cost_per_unit: float | None = None,
) -> Execution:
    """Measure slippage, missed fills and delay, and rebuild the paper returns. Pass the result to `paper_check`.

    Parameters
    ----------
    fills : DataFrame
        Indexed by time, with `quantity` and `price`; optionally `side` (else quantities are signed), `fee`, `asset`.
    market : Market
        Dated closes through the paper period, and far enough back for the strategy to warm up.
    capital : float
        The account's starting equity. Required for prices.

    Examples
    --------
    >>> import manypaths as mp
    >>> closes = pd.Series([100, 99, 101, 102, 103.0], pd.bdate_range("2024-01-01", periods=5))
    >>> fills = pd.DataFrame({"quantity": [10], "price": [101.101]}, closes.index[[2]])
    >>> round(compare_fills(fills, mp.strategies.momentum, closes, params={"lookback": 2}, capital=1010).slippage)
    10
    """
    market, fixed = as_market(market), configurations(None, params)[1]
    backtest = backtest_for(strategy, market, [fixed], cost_bps, cost_per_unit, market.periods_per_year)
    return execution_of(fills, backtest, market, capital)


def is_fills(frame: pd.DataFrame) -> bool:
    return {"quantity", "price"} <= _columns(frame).keys()


def theoretical(backtest: Backtest, market: Market) -> tuple[np.ndarray, pd.DataFrame]:
    """The average position of the backtest's configurations, and its returns beside the market's."""
    if market.dates is None:
        raise InputError("Paper trades are matched to prices by date, so the market needs dates.")
    held, earned, count = np.zeros((len(market), market.assets)), np.zeros(len(market) - 1), len(backtest.calls)
    for index in range(count):
        traded = backtest.trade(market.values, index)
        held, earned = (
            held + np.nan_to_num(traded.output).reshape(len(market), -1) / count,
            earned + traded.returns / count,
        )
    moved = market.moves().reshape(len(earned), -1).mean(axis=1)
    return held, pd.DataFrame({"theoretical": earned, "market": moved}, market.dates[1:])


def execution_of(
    fills: pd.DataFrame, backtest: Backtest, market: Market, capital: float | None, after: str | None = None
) -> Execution:
    """`after` is the backtest's last date: trades asked for from then on count, even before the first fill."""
    if backtest.strategy.output == "returns":
        raise InputError("A black box shows no trades to compare fills with. Pass the paper returns instead.")
    if market.kind == "prices" and capital is None:
        raise InputError("Fills need the account's starting equity to become returns. Pass capital (--capital).")
    wanted, returns = theoretical(backtest, market)
    closes, dates = market.values.reshape(len(market), -1), returns.index.insert(0, market.dates[0])  # type: ignore[index]
    rows, assets, quantity, price, fee = _parsed(fills, market, dates)
    bought, spent = np.zeros((2, *closes.shape))
    np.add.at(bought, (rows, assets), quantity)
    np.add.at(spent, (rows, assets), quantity * price)
    friction = (spent - bought * closes).sum(axis=1) + np.bincount(rows, fee, len(closes))
    profit = np.append(0, (np.cumsum(bought, axis=0)[:-1] * np.diff(closes, axis=0)).sum(axis=1))
    # As in the backtest, the cost of a trade falls in the period that follows it.
    profit -= np.append(0, friction[:-1])
    profit[-1] -= friction[-1]
    equity, worth = np.ones(len(closes)), np.abs(bought)
    if market.kind == "prices":
        equity, worth = real_number("capital", capital, 0, exclusive=True) + np.cumsum(profit), worth * closes
        if equity.min() <= 0:
            raise InputError(f"The account runs out of money on {iso(dates[np.argmax(equity <= 0)])}. Check capital.")
    first = int(rows.min()) if after is None else min(int(rows.min()), int(dates.searchsorted(pd.Timestamp(after))) + 1)
    if first >= len(closes) - 1:
        raise InputError("The prices end at the first fill. Extend the price file through the paper period.")
    returns["paper"] = profit[1:] / equity[:-1]
    extra = (friction - backtest.cost * worth.sum(axis=1)) / equity
    asked = np.diff(wanted[first:], axis=0, prepend=np.zeros((1, market.assets)))
    asked[np.abs(asked) < _SMALLEST_TRADE * np.abs(wanted).max()] = 0
    delays, slips, unasked = _matched(asked, bought[first:], spent[first:], closes[first:], market.kind)
    trades = int(np.count_nonzero(asked))
    return Execution(
        trades=trades,
        missed=trades - len(delays),
        unasked=unasked,
        mean_delay=float(np.mean(delays)) if delays else np.nan,
        slippage=float(np.mean(slips)) if slips else np.nan,
        slippage_unit="bps" if market.kind == "prices" else "per unit",
        extra_cost=float(extra.sum() / (len(closes) - 1 - first)),
        notes=(f"Rebuilt the paper returns from {len(rows):,} fills, marked to each close from {iso(dates[first])}.",),
        _returns=returns.iloc[first:],
    )


def _matched(
    asked: np.ndarray, bought: np.ndarray, spent: np.ndarray, closes: np.ndarray, kind: str
) -> tuple[list[int], list[float], int]:
    """Each trade takes the first unused fill on its side, from its own period on."""
    free, delays, slips = bought != 0, [], []
    for row, asset in np.argwhere(asked):
        side, window = np.sign(asked[row, asset]), slice(row, row + _LONGEST_DELAY + 1)
        for delay in np.flatnonzero(free[window, asset] & (np.sign(bought[window, asset]) == side))[:1]:
            free[row + delay, asset] = False
            gap = side * (spent[row + delay, asset] / bought[row + delay, asset] - closes[row, asset])
            delays.append(int(delay))
            slips.append(float(gap / closes[row, asset] * 1e4 if kind == "prices" else gap))
    return delays, slips, int(free.sum())


def _columns(frame: pd.DataFrame) -> dict[str, Any]:
    spelled = {str(name).strip().lower().replace("_", " "): name for name in frame.columns}
    return {role: spelled[name] for role, names in _HEADINGS.items() for name in reversed(names) if name in spelled}


def _parsed(fills: Any, market: Market, dates: pd.DatetimeIndex) -> tuple[np.ndarray, ...]:
    """Each fill's market row, asset, signed quantity, price and fee."""
    if not (
        isinstance(fills, pd.DataFrame) and len(fills) and is_fills(fills) and isinstance(fills.index, pd.DatetimeIndex)
    ):
        raise InputError("Fills need a date for each row, and columns named quantity and price.")
    columns, times = _columns(fills), in_zone(fills, market.zone).index.tz_localize(None)
    numbers = pd.DataFrame({role: fills[columns[role]].to_numpy() for role in ("quantity", "price")})
    table = as_table(numbers.assign(fee=fills[columns["fee"]].fillna(0).to_numpy() if "fee" in columns else 0.0))
    table.refuse_non_finite("Every fill needs a quantity and a price.")
    quantity, price, fee = table.values.T
    if "side" in columns:
        quantity = np.abs(quantity) * _looked_up(fills[columns["side"]], _SIDES, "side")
    assets = np.zeros(len(fills), np.int64)
    if market.assets > 1:
        if "asset" not in columns:
            raise InputError("The market has several assets, so the fills need a column named asset or symbol.")
        assets = _looked_up(fills[columns["asset"]], {str(n).lower(): i for i, n in enumerate(market.names)}, "asset")
    elif "asset" in columns and fills[columns["asset"]].nunique() > 1:
        raise InputError("The fills name several assets and the market has one. Keep this strategy's fills only.")
    rows = dates.searchsorted(times.normalize() if (dates == dates.normalize()).all() else times)
    if rows.max() >= len(dates) or times.min() < dates[0]:
        raise InputError(
            f"The fills run from {iso(times.min())} to {iso(times.max())}, and the prices from {iso(dates[0])} to "
            f"{iso(dates[-1])}. Extend the prices through the paper period."
        )
    return rows, assets, quantity, price, np.abs(fee)


def _looked_up(column: pd.Series, meanings: Mapping[str, int], what: str) -> np.ndarray:
    found = column.astype(str).str.strip().str.lower().map(meanings)
    for text in column[found.isna().to_numpy()][:1]:
        raise InputError(f"A fill has the {what} {text!r}, which is not one of: {', '.join(meanings)}.")
    return found.to_numpy(np.int64)
