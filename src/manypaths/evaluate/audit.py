"""The verdict on a sweep."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from manypaths.core.errors import InputError, one_of
from manypaths.core.execution import Runner
from manypaths.core.moments import block_moments
from manypaths.core.result import Verdict
from manypaths.core.table import in_zone
from manypaths.core.trials import Trials, as_trials
from manypaths.evaluate import explain
from manypaths.evaluate.audited import AuditResult, Blend, compounds, market_moves
from manypaths.evaluate.gate import Policy, as_policy
from manypaths.evaluate.prepare import distinct, without_warm_up
from manypaths.stats.benchmark import benchmark_returns
from manypaths.stats.expected import forecast
from manypaths.stats.haircut import cut
from manypaths.stats.luck import REPLICATES, judge_luck
from manypaths.stats.pbo import pbo
from manypaths.stats.regimes import as_labels, trend_regimes
from manypaths.stats.sharpe import deflate, record_of
from manypaths.stats.stability import stability

BLOCKS = 16


def audit(
    trials: Any,
    *,
    benchmark: Any = None,
    cash_rate: float = 0.0,
    extra_trials: int = 0,
    regimes: Any = None,
    policy: Any = "default",
    select: str = "winner",
    seed: int = 0,
    workers: int | None = None,
    executor: Any = None,
) -> AuditResult:
    """Judge the best trial of a sweep: is it luck, does the choice hold up, and what Sharpe should you expect?

    Parameters
    ----------
    trials : Trials or dated table
    benchmark : returns or "cash", optional
        With a series of returns, the luck test is on what is left after exposure to it.
    cash_rate : float
        Annual; 0.03 is 3%. It is taken off every return.
    extra_trials : int
        Trials that were tried but whose returns are gone.
    regimes : labels or "auto", optional
        Stratifies PBO. "auto" reads bull and bear periods from the benchmark, or from the market of a search.
    policy : "default", "strict" or Policy
    select : {"winner", "blend"}
        What is put forward: the best trial, or the equal-weight average of all of them.
    workers, executor
        An audit is matrix work that always runs on local threads, whatever the executor.

    Examples
    --------
    >>> returns = np.random.default_rng(0).normal(0, 0.01, (1260, 50))
    >>> audit(Trials(returns, periods_per_year=252)).verdict
    'fail'
    >>> returns[:, 7] += 0.002
    >>> checked = audit(Trials(returns, periods_per_year=252))
    >>> checked.verdict, checked.winner
    ('pass', 7)
    """
    options = AuditOptions(benchmark, cash_rate, extra_trials, regimes, as_policy(policy), select, seed)
    return options.judge(as_trials(trials), workers=Runner(executor, workers).workers)


@dataclass(frozen=True)
class AuditOptions:
    """The arguments of `audit`."""

    benchmark: Any = None
    cash_rate: float = 0.0
    extra_trials: int = 0
    regimes: Any = None
    policy: Policy = Policy()  # noqa: RUF009 (it is frozen)
    select: str = "winner"
    seed: int = 0

    def judge(self, given: Trials, candidates: Any = None, workers: int | None = None) -> AuditResult:
        """Only the columns in `candidates` may win; all of them count."""
        as_blend, policy = one_of("select", self.select, ("winner", "blend")) == "blend", self.policy
        trials, place = distinct(without_warm_up(given), workers)
        trials = trials.less_cash(self.cash_rate)
        benchmark, regimes = self._aligned(given, trials)
        per_year, count = trials.periods_per_year, len(trials.labels)
        sharpes = block_moments(trials.returns, workers=workers).sharpe() * math.sqrt(per_year)
        eligible = np.arange(len(place)) if candidates is None else np.asarray(candidates)
        chosen = int(eligible[sharpes[place[eligible]].argmax()])
        best = int(place[chosen])

        replicates = max(REPLICATES, math.ceil(10 / policy.max_luck_p))
        luck = judge_luck(
            trials, benchmark, best, self.extra_trials, policy.max_luck_p, replicates, None, self.seed, workers
        )
        lost, blocks = luck.trials - count, min(BLOCKS, trials.periods // 4 * 2)
        plain = pbo(trials, blocks=blocks, workers=workers) if count > 1 else None
        binding = (
            plain if regimes is None or plain is None else pbo(trials, blocks=blocks, regimes=regimes, workers=workers)
        )
        file = getattr(self.benchmark, "attrs", {}).get("file", "")
        hurdle = f"the benchmark {file}".strip() if benchmark is not None else "cash"
        hurdle += f" at {trials.cash_rate:.2%} a year" * (benchmark is None and trials.cash_rate != 0)

        own, average = trials.returns[:, best].copy(), trials.returns.mean(axis=1)
        # Trials that raised in our own search were not dropped for their results; any others may have been.
        missing = self.extra_trials if trials.search is not None else lost
        winner_case, blend_case = (
            explain.Case(
                is_blend=series is average,
                periods=trials.periods,
                active=int(np.count_nonzero(np.abs(series - trials.idle_return) > 1e-12 * abs(trials.idle_return))),
                ruined=compounds(trials, series) and (series - trials.idle_return).min() <= -1 + 1e-12,
                missing=missing,
                hurdle=hurdle,
                luck=luck,
                pbo=binding,
                dsr=deflate(record_of(series, per_year), sharpes, lost),
            )
            for series in (own, average)
        )
        alone = trials.edited(returns=average[:, None], labels=("blend",), failed=())
        blend = Blend(
            verdict=explain.verdict_of(blend_case.rules(policy)),
            sharpe=blend_case.dsr.sharpe,
            p_value=luck.blend_p_value,
            expected_sharpe=forecast(alone, 0, missing, self.seed),
            trials=count,
        )
        case = blend_case if as_blend else winner_case
        rules = case.rules(policy)
        notes = [*trials.notes, *case.dsr.notes]
        notes += [f"Counted {lost:,} more trials that left no returns, as independent ones."] * (lost > 0)
        notes += [f"The record is too short for {BLOCKS} blocks, so PBO uses {blocks}."] * (
            blocks < BLOCKS and count > 1
        )
        if trials.kind == "returns" and not compounds(trials, own):
            notes.append(
                "The numbers are too large to be fractions of equity, so curves add them up. Are they percent?"
            )
        return AuditResult(
            verdict=explain.verdict_of(rules),
            winner=f"blend of {count:,} trials" if as_blend else given.labels[chosen],
            sharpe=case.dsr.sharpe,
            select=case.who,
            params=None if as_blend or given.params is None else given.params[chosen],
            hurdle=hurdle,
            hurdle_stated=self.benchmark is not None,
            reasons=explain.reasons_for(rules),
            next_step=explain.next_step(rules, blend.verdict == Verdict.PASS, benchmark is None),
            trials=luck.trials,
            rules=rules,
            pbo=binding,
            plain_pbo=None if binding is plain else plain,
            dsr=case.dsr,
            luck=replace(luck, p_value=luck.blend_p_value, sharpe=luck.blend_sharpe) if as_blend else luck,
            expected_sharpe=blend.expected_sharpe
            if as_blend
            else forecast(trials, best, self.extra_trials, self.seed, workers),
            blend=blend,
            haircuts=cut(case.dsr.record, sharpes if as_blend else np.delete(sharpes, best), lost, policy.max_luck_p),
            stability=None if trials.params is None else stability(trials.params, sharpes, best),
            policy=policy,
            seed=self.seed,
            notes=tuple(notes),
            column=best,
            sharpes=sharpes,
            returns=average if as_blend else own,
            benchmark=benchmark,
            _trials=trials,
            _regimes=regimes,
        )

    def _aligned(self, given: Trials, trials: Trials) -> tuple[np.ndarray | None, np.ndarray | None]:
        """The benchmark's returns and the regime labels, for the periods that are judged."""
        benchmark, regimes = self.benchmark, self.regimes
        if benchmark is not None:
            is_cash = isinstance(benchmark, str) and benchmark.strip().lower() == "cash"
            benchmark = None if is_cash else benchmark_returns(_trimmed(benchmark, given, trials), trials)
        if isinstance(regimes, str) and regimes.strip().lower() == "auto":
            if (market := market_moves(trials, benchmark)) is None:
                raise InputError(
                    'regimes="auto" reads bull and bear periods from a market. Pass a benchmark, or labels.'
                )
            return benchmark, trend_regimes(market, trials.periods_per_year)[-trials.periods :]
        if regimes is not None:
            regimes = as_labels(_trimmed(in_zone(regimes, trials.zone), given, trials), trials.periods, trials.dates)
        return benchmark, regimes


def _trimmed(series: Any, given: Trials, trials: Trials) -> Any:
    """A series with one entry for each of the given periods, or for each move of the market, loses the warm-up too."""
    if isinstance(series, str) or not hasattr(series, "__len__"):
        return series
    if trials.dates is not None and isinstance(getattr(series, "index", None), pd.DatetimeIndex | pd.PeriodIndex):
        return series
    lengths = (given.periods, *(() if given.search is None else (len(given.search.market) - 1,)))
    return getattr(series, "iloc", series)[-trials.periods :] if len(series) in lengths else series
