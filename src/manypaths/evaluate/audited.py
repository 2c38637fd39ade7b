"""What an audit found."""

import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from manypaths.core.calendar import iso
from manypaths.core.result import Reportable, Verdict, result
from manypaths.core.trials import Trials
from manypaths.evaluate import curves
from manypaths.evaluate.attribution import Attribution, attribute
from manypaths.evaluate.gate import Policy, Rule
from manypaths.stats.expected import ExpectedSharpe
from manypaths.stats.haircut import HaircutResult
from manypaths.stats.luck import LuckResult
from manypaths.stats.pbo import PBOResult
from manypaths.stats.regimes import trend_regimes
from manypaths.stats.sharpe import DSRResult, min_backtest_years, min_track_record_years
from manypaths.stats.stability import Stability

_SHOWN_TRIALS = 40
_LARGEST_FRACTION_SD = 0.25  # returns that vary more than this in one period are in other units


@dataclass(frozen=True)
class Blend:
    """The equal-weight average of all the trials: its annual Sharpe, and its verdict were it put forward."""

    verdict: Verdict
    sharpe: float
    p_value: float
    expected_sharpe: ExpectedSharpe
    trials: int


@result
class AuditResult(Reportable):
    """The figures are those of the winner or, with `select="blend"`, of the blend. Sharpe figures are annual."""

    derived = (
        *("periods", "periods_per_year", "first", "last", "kind", "cash_rate", "policy_name", "failed_rules"),
        *("adjusted_sharpe", "annual_return", "max_drawdown", "min_track_record_years", "min_backtest_years"),
        "attribution",
    )
    detail = ("dates", "curves", "members")

    verdict: Verdict
    winner: Hashable
    sharpe: float
    select: str
    params: Mapping[str, Any] | None
    hurdle: str
    hurdle_stated: bool
    reasons: tuple[str, ...]
    next_step: str
    trials: int  # the count that the penalty used
    rules: tuple[Rule, ...]
    pbo: PBOResult | None  # stratified when there are regimes
    plain_pbo: PBOResult | None  # beside a stratified one
    dsr: DSRResult
    luck: LuckResult
    expected_sharpe: ExpectedSharpe
    blend: Blend
    haircuts: HaircutResult
    stability: Stability | None
    policy: Policy
    seed: int
    notes: tuple[str, ...]
    column: int  # of the best trial, in `sharpes`
    sharpes: np.ndarray
    returns: np.ndarray  # per period, over cash
    benchmark: np.ndarray | None
    _trials: Trials
    _regimes: np.ndarray | None

    @property
    def periods(self) -> int:
        return self._trials.periods

    @property
    def periods_per_year(self) -> float:
        return self._trials.periods_per_year

    @property
    def cash_rate(self) -> float:
        return self._trials.cash_rate

    @property
    def dates(self) -> np.ndarray | None:
        return None if self._trials.dates is None else self._trials.dates.to_numpy()

    @property
    def first(self) -> str | None:
        return None if self._trials.dates is None else iso(self._trials.dates[0])

    @property
    def last(self) -> str | None:
        return None if self._trials.dates is None else iso(self._trials.dates[-1])

    @property
    def kind(self) -> str:
        """Either "returns", which compound, or "pnl", which adds up."""
        return "returns" if compounds(self._trials, self.returns) else "pnl"

    @property
    def members(self) -> tuple[Mapping[str, Any], ...] | None:
        """The parameters of each trial in a blend that was put forward."""
        return self._trials.params if self.select == "blend" else None

    @property
    def policy_name(self) -> str:
        return self.policy.name

    @property
    def failed_rules(self) -> tuple[str, ...]:
        return tuple(rule.name for rule in self.rules if rule.binds and rule.status == self.verdict != Verdict.PASS)

    @property
    def adjusted_sharpe(self) -> float:
        """After Lo's correction for autocorrelation."""
        return self.dsr.record.adjusted_sharpe

    @property
    def annual_return(self) -> float:
        """Compound growth, which can be negative beside a positive Sharpe; for P&L, the yearly total."""
        end, years = float(self._equity[-1]), self.periods / self.periods_per_year
        return (
            math.exp(min(math.log(end) / years, 700) if end else -math.inf) - 1
            if self.kind == "returns"
            else end / years
        )

    @property
    def max_drawdown(self) -> float:
        return float(curves.drawdown(self._equity, self.kind == "returns").max())

    @property
    def min_track_record_years(self) -> float:
        return min_track_record_years(self.dsr.record)

    @property
    def min_backtest_years(self) -> float:
        return min_backtest_years(self.trials, annual_sharpe=self.sharpe) if self.sharpe > 0 else math.inf

    @property
    def attribution(self) -> Attribution:
        market = market_moves(self._trials, self.benchmark)
        regimes = self._regimes
        if regimes is None and market is not None:
            regimes = trend_regimes(market, self.periods_per_year)[-self.periods :]
        market = None if market is None else market[-self.periods :]
        return attribute(self.returns, self.periods_per_year, self.expected_sharpe.value, market, regimes)

    @property
    def curves(self) -> dict[str, Any]:
        """Equity of what was judged, of the blend, of the benchmark or market, and of trials from best to worst."""
        values, order = self._trials.returns, np.argsort(-self.sharpes)
        shown = order[np.unique(np.linspace(0, len(order) - 1, _SHOWN_TRIALS).astype(int))]
        market = market_moves(self._trials, self.benchmark)
        series = {
            "selected": self.returns,
            "blend": values.mean(axis=1),
            "benchmark" if self.benchmark is not None else "market": None
            if market is None
            else market[-self.periods :],
            "others": values[:, shown].T,
        }
        cash = self._trials.idle_return
        return curves.thinned(
            self.dates, self.kind == "returns", **{k: v if v is None else v - cash for k, v in series.items()}
        )

    @property
    def _equity(self) -> np.ndarray:
        return curves.equity(self.returns - self._trials.idle_return, self.kind == "returns")

    def to_dict(self, *, arrays: bool = False) -> dict[str, Any]:
        document = super().to_dict(arrays=arrays)
        return document | {"pbo": document["pbo"] or {"value": None}}

    def __repr__(self) -> str:
        figures = f"Sharpe {self.sharpe:.2f}, expect {self.expected_sharpe.value:.2f}, {self.trials:,} trials"
        return "\n".join([f"{self.verdict.upper()}: {self.winner} ({figures})", *self.reasons, self.next_step])


def market_moves(trials: Trials, benchmark: np.ndarray | None) -> np.ndarray | None:
    """The benchmark's excess returns, or else those of the searched market, warm-up included."""
    if benchmark is not None or trials.search is None:
        return benchmark
    market = trials.search.market
    moves = market.moves().reshape(len(market) - 1, -1).mean(axis=1) + trials.idle_return
    if trials.dates is None or market.dates is None:
        return moves if len(moves) >= trials.periods else None
    # Trials pooled with earlier ones may end sooner than this market, or hold dates that it lacks.
    end = market.dates.searchsorted(trials.dates[-1])
    return moves[:end] if market.dates[1 : end + 1][-trials.periods :].equals(trials.dates) else None


def compounds(trials: Trials, series: np.ndarray) -> bool:
    return trials.kind == "returns" and bool(trials.search is not None or series.std() < _LARGEST_FRACTION_SD)
