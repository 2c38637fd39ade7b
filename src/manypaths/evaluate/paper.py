"""Judge a paper-trading record against what validation promised, by rules that stay valid when checked every day."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp, ndtr, ndtri

from manypaths.core.calendar import infer_periods_per_year, iso
from manypaths.core.errors import InputError
from manypaths.core.moments import block_moments, even_edges
from manypaths.core.result import Result, Verdict, result
from manypaths.core.table import as_table
from manypaths.core.trials import MIN_PERIODS, check_returns
from manypaths.evaluate import curves
from manypaths.evaluate.attribution import Attribution, down_to_paper
from manypaths.evaluate.fills import Execution
from manypaths.evaluate.gate import Policy, as_policy
from manypaths.stats.sharpe import record_of

_STOPPING_ODDS = 25  # 20 would hold wrong stops to 5% for normal returns; the rest is room for other shapes
_FIRST_LOOK, _FEWEST_TO_PASS = 10, 24  # periods
_CLOSURE = pd.Timedelta(days=14)  # markets shut for no longer
_LEAST_EDGE = 0.25  # annual Sharpe looked for, where less was promised
# Rival Sharpes with their weights in the evidence, in multiples of the promise: short of it, and above zero.
_IF_WORSE, _IF_REAL = {1: 0.8, 2: 0.1, 5: 0.1}, {1: 0.8, 2: 0.15, 4: 0.05}
_RESIZED, _OTHER_UNITS = 3.0, 20.0  # multiples of the backtest's volatility: worth a note, and a refusal


@result
class PaperResult(Result):
    """`decision` is "continue", "stop" or "too early to tell". Sharpe figures are annual.

    The evidence figures are likelihood ratios: `evidence_against` the promise, and `evidence_for` any edge at all.
    """

    status: Verdict
    decision: str
    reason: str
    periods: int
    years: float
    sharpe: float
    promised_sharpe: float
    percentile: float  # of this Sharpe among those predicted for a record of this length
    predicted_low: float
    predicted_high: float  # with `predicted_low`, their 90% range
    evidence_against: float  # the highest so far
    evidence_for: float
    stopped_at: str | None
    attribution: Attribution
    execution: Execution | None
    cone: dict[str, Any]  # the running total, and its predicted 5%, 50% and 95% points
    notes: tuple[str, ...]
    returns: np.ndarray  # as given, before any cash rate
    dates: np.ndarray | None

    def __repr__(self) -> str:
        return f"{self.decision.upper()}: {self.reason}"


@dataclass(frozen=True)
class Shadow:
    """What the strategy should have earned over the paper period, and what its market did; both dated."""

    theoretical: pd.Series
    market: pd.Series


def paper_check(promise: Any, record: Any, *, policy: Any = None) -> PaperResult:
    """Should paper trading continue, stop, or is it too early to tell?

    Parameters
    ----------
    promise : the result of `audit` or `validate`
    record : per-period returns, or the result of `compare_fills`
        Before any cash rate. Dated rows within the backtest are left out.
    policy : optional
        By default, the promise's own.

    Examples
    --------
    >>> import manypaths as mp
    >>> rng = np.random.default_rng(0)
    >>> promise = mp.audit(mp.Trials(rng.normal(0.001, 0.01, 2520), periods_per_year=252))
    >>> paper_check(promise, rng.normal(-0.003, 0.01, 250)).decision
    'stop'
    """
    if not hasattr(promise, "next_step"):
        raise InputError(f"promise must be the result of mp.audit or mp.validate, not {type(promise).__name__}.")
    document = promise.to_dict(arrays=True)
    return judge_paper(document, record, as_policy(document["policy"] if policy is None else policy))


def judge_paper(promise: Mapping[str, Any], record: Any, policy: Policy, shadow: Shadow | None = None) -> PaperResult:
    """`promise` is a stored audit or run."""
    execution = record if isinstance(record, Execution) else None
    per_year, cash = promise["periods_per_year"], promise["cash_rate"] / promise["periods_per_year"]
    paper, dates, notes = _fresh(record if execution is None else execution.paper_returns, promise)
    paper = paper - cash
    backtest, expected, root = promise["returns"], promise["expected_sharpe"], math.sqrt(per_year)
    memory = max(_memory(backtest), _memory(paper))
    edge = max(expected["value"], _LEAST_EDGE) / root
    claimed = expected["value"] / root
    worse = {claimed - shortfall * edge: weight for shortfall, weight in _IF_WORSE.items()}
    against = np.maximum.accumulate(evidence(paper, claimed, worse, memory))
    real = float(evidence(paper, 0.0, {k * edge: weight for k, weight in _IF_REAL.items()}, memory)[-1])
    sharpe, years = record_of(paper, per_year).annual_sharpe, len(paper) / per_year
    crossed = np.flatnonzero(against >= _STOPPING_ODDS)
    stopped_at = None if not len(crossed) else f"period {crossed[0] + 1}" if dates is None else iso(dates[crossed[0]])
    status, decision, reason = _decide(sharpe, expected["value"], len(paper), years, stopped_at, real, policy)
    if promise["kind"] == "returns" and paper.min() + cash <= -1:
        status, decision, reason = (
            Verdict.FAIL,
            "stop",
            "The record loses all its capital in one period.",
        )
    if execution is not None and execution.trades > execution.missed:
        reason += (
            f" Of {execution.trades:,} trades, {execution.missed:,} were missed. On average the rest were "
            f"{execution.mean_delay:.1f} periods late and slipped {execution.slippage:.3g} {execution.slippage_unit}."
        )
    volatility = float(paper.std(ddof=1)) if len(paper) >= _FEWEST_TO_PASS else float(backtest.std(ddof=1))
    if not 1 / _RESIZED < (size := volatility / backtest.std(ddof=1)) < _RESIZED:
        notes.append(f"The record's volatility is {size:,.2f} times the backtest's. Check its units and position size.")

    doubt = (expected["high"] - expected["low"]) / (2 * ndtri(0.95))
    spread, reach = math.sqrt(doubt**2 + memory / years), float(ndtri(0.95))
    if shadow is None and execution is not None:
        shadow = Shadow(execution.theoretical_returns, execution.market_returns)
    ideal, market = _over(shadow, dates, cash, notes)
    extra = None if execution is None else execution.extra_cost
    return PaperResult(
        status=status,
        decision=decision,
        reason=reason,
        periods=len(paper),
        years=years,
        sharpe=sharpe,
        promised_sharpe=expected["value"],
        percentile=float(ndtr((sharpe - expected["value"]) / spread)),
        predicted_low=expected["value"] - reach * spread,
        predicted_high=expected["value"] + reach * spread,
        evidence_against=float(against[-1]),
        evidence_for=real,
        stopped_at=stopped_at,
        attribution=down_to_paper(
            promise["attribution"], paper, per_year, ideal, market if promise["benchmark"] is None else None, extra
        ),
        execution=execution,
        cone=_cone(paper, dates, volatility, claimed, doubt / root, memory),
        notes=(*notes, *(() if execution is None else execution.notes)),
        returns=paper + cash,
        dates=None if dates is None else dates.to_numpy(),
    )


def evidence(returns: np.ndarray, claimed: float, rivals: Mapping[float, float], memory: float = 1.0) -> np.ndarray:
    """After each period, the weighted likelihood ratio of rival per-period Sharpes to the claimed one.

    It rests on the sum over the root sum of squares, so the size of the positions does not matter. While the claim
    holds, it reaches x with a chance of about 1 / x at most, however often it is looked at.
    """
    count = np.arange(1, len(returns) + 1)
    scaled = np.cumsum(returns) / np.sqrt(np.maximum(np.cumsum(returns**2), 1e-300) / count)
    # The likelihood ratio of Student's statistic, to second order in the Sharpes.
    curvature = count / 2 - scaled**2 / count / 4
    logs = [
        math.log(weight) + ((rival - claimed) * scaled - (rival**2 - claimed**2) * curvature) / memory
        for rival, weight in rivals.items()
    ]
    return np.where(count >= _FIRST_LOOK, np.exp(np.minimum(logsumexp(logs, axis=0), 700)), 1.0)


def _memory(returns: np.ndarray) -> float:
    """How much autocorrelation inflates the variance of a long sum; never taken below 1."""
    rho = record_of(returns, 1).autocorrelation
    rho = min(rho, 0.9) if rho > 2 / math.sqrt(len(returns)) else 0.0
    return (1 + rho) / (1 - rho)


def _decide(
    sharpe: float, promised: float, periods: int, years: float, stopped_at: str | None, real: float, policy: Policy
) -> tuple[Verdict, str, str]:
    record = f"Over {periods:,} periods the paper Sharpe is {sharpe:.2f}, against a promise of {promised:.2f}."
    if stopped_at is not None:
        return Verdict.FAIL, "stop", f"{record} By {stopped_at} it had fallen further behind than chance allows."
    needed = 1 / policy.max_paper_p
    if years < policy.min_paper_years or periods < _FEWEST_TO_PASS:
        length = f"{policy.min_paper_years:g} years and {_FEWEST_TO_PASS} periods"
        return Verdict.INCONCLUSIVE, "too early to tell", f"{record} A record must span {length} before it can pass."
    odds = f"The evidence for an edge is {min(real, 1e6):,.1f} to 1, and {needed:g} to 1 is needed."
    if real >= needed:
        return Verdict.PASS, "continue", f"{record} {odds}"
    return Verdict.INCONCLUSIVE, "too early to tell", f"{record} {odds}"


def _fresh(record: Any, promise: Mapping[str, Any]) -> tuple[np.ndarray, pd.DatetimeIndex | None, list[str]]:
    """The part of the record that the backtest never saw."""
    table = as_table(record)
    if table.values.shape[1] > 1:
        raise InputError(f"The paper record has {table.values.shape[1]} columns. Pass one series of returns.")
    table.refuse_non_finite("Enter 0 for a period out of the market.")
    last = max(promise["last"] or "", promise.get("searched_until") or "")
    if table.dates is not None and last:
        new = (table.dates if "T" in last else table.dates.normalize()) > pd.Timestamp(last)
        if not new.all():
            table.notes.append(f"Left out {np.sum(~new):,} rows up to {last}, which the backtest had seen.")
            table.values, table.dates = table.values[new], table.dates[new]
    if len(table.values) < MIN_PERIODS:
        raise InputError(
            f"The paper record has {len(table.values)} periods after the backtest's end, and needs {MIN_PERIODS}. "
            "Paper trading counts only on data that the backtest never saw."
        )
    if table.values.any():
        check_returns(table, block_moments(table.values))
    size = np.median(np.abs(table.values[table.values != 0])) / promise["returns"].std() if table.values.any() else 0
    if promise["kind"] == "returns" and size > _OTHER_UNITS:
        raise InputError(
            f"The paper record's moves are {size:,.0f} times the backtest's. Pass fractions, or say --kind percent."
        )
    if table.dates is not None and len(table.dates) >= _FIRST_LOOK:
        found, spacing = infer_periods_per_year(table.dates)
        if not 0.65 < found / promise["periods_per_year"] < 1.5:
            raise InputError(
                f"The paper record has {found:g} periods a year ({spacing}) and the backtest "
                f"{promise['periods_per_year']:g}. Give it the backtest's spacing, with 0 for idle periods."
            )
    if table.dates is not None and (gaps := table.dates[1:] - table.dates[:-1]).max() > max(
        _CLOSURE, 3 * gaps.median()
    ):
        raise InputError(
            f"The paper record has nothing between {iso(table.dates[gaps.argmax()])} and "
            f"{iso(table.dates[gaps.argmax() + 1])}. Pass the whole record, with 0 for periods out of the market."
        )
    return table.values[:, 0], table.dates, table.notes


def _over(
    shadow: Shadow | None, dates: pd.DatetimeIndex | None, cash: float, notes: list[str]
) -> tuple[np.ndarray | None, np.ndarray | None]:
    if shadow is None:
        return None, None
    if dates is None or (ideal := shadow.theoretical.reindex(dates)).isna().mean() > 0.1:
        notes.append("The prices do not cover the paper record's dates, so execution and exposure are not measured.")
        return None, None
    return ideal.fillna(0).to_numpy() - cash, shadow.market.reindex(dates).fillna(0).to_numpy() - cash


def _cone(
    paper: np.ndarray, dates: Any, volatility: float, sharpe: float, doubt: float, memory: float
) -> dict[str, Any]:
    count = even_edges(len(paper), min(len(paper), curves.POINTS))[1:]
    middle, reach = (
        sharpe * volatility * count,
        ndtri(0.95) * volatility * np.sqrt(count * memory + (doubt * count) ** 2),
    )
    return curves.thinned(dates, False, paper=paper) | {"low": middle - reach, "median": middle, "high": middle + reach}
