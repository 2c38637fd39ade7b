"""check_fit and suggest."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.tsa.stattools import acf

import manypaths as mp
from manypaths.models import GARCH, GBM, HMM, OU, BlockBootstrap, Copula, RandomWalk, check_fit, suggest

CLUSTERED = GARCH(2e-6, 0.1, 0.88)


def history(model, steps=2000, seed=7):
    return mp.Market(model.simulate(paths=1, steps=steps, seed=seed)[0], kind=model.kind)


def missed_groups(report):
    return {check.group for check in report.checks if not check.ok}


def test_the_historys_statistics_match_other_libraries():
    market = history(GARCH(1e-5, 0.05, 0.85, echo=0.2))
    x = np.diff(np.log(market.values))
    lags, squares = acf(x, nlags=100), acf((x - x.mean()) ** 2, nlags=20)
    expected = {
        "mean": x.mean(),
        "variance": x.var(ddof=1),
        "skewness": stats.skew(x),
        "kurtosis": stats.kurtosis(x, fisher=False),
        "worst move in deviations": stats.zscore(x).min(),
        "autocorrelation at lag 1": lags[1],
        **{f"variance ratio at {q} periods": 2 * (1 - np.arange(q) / q) @ lags[:q] - 1 for q in (5, 20, 60, 90)},
        "autocorrelation of squares at lag 1": squares[1],
        "autocorrelation of squares at lags 1-20": squares[1:].mean(),
        "deepest drawdown": (1 - market.values / np.maximum.accumulate(market.values)).max(),
    }
    assert {c.name: c.history for c in check_fit(GBM.fit(market), horizon=90).checks} == pytest.approx(expected)


def test_dependence_statistics_match_pandas_and_name_the_odd_pair():
    truth = GBM(0, [0.01] * 3, correlation=[[1, 0, 0], [0, 1, 0.8], [0, 0.8, 1]])
    frame = pd.DataFrame(history(truth).values, columns=["a", "b", "c"])
    moves, pairs = np.log(frame).diff().dropna(), np.triu_indices(3, 1)
    crashes = (moves.rank() <= len(moves) // 20).to_numpy(float)
    found = {check.name: check for check in check_fit(GBM(0, [0.01] * 3), frame).checks}
    assert found["mean correlation"].history == pytest.approx(moves.corr().to_numpy()[pairs].mean())
    assert found["joint crash frequency"].history == pytest.approx((crashes.T @ crashes)[pairs].mean() / len(moves))
    assert (found["correlation of each pair"].ok, found["correlation of each pair"].where) == (False, "'b' and 'c'")


@pytest.mark.parametrize("truth", [CLUSTERED, OU(0, 0.05, 1)], ids=["GARCH", "OU"])
def test_a_true_model_is_seldom_accused(truth):
    reports = [check_fit(truth, history(truth, 300, 1000 + seed), seed=seed) for seed in range(400)]
    assert np.mean([not report.keeps_memory for report in reports]) < 0.03
    assert np.mean([not check.ok for report in reports for check in report.checks]) < 0.025


@pytest.mark.parametrize(
    ("truth", "model", "group"),
    [
        (GBM(0, 0.01), GBM(0, 0.012), "moments"),
        (GBM(0, 0.01, df=4), GBM(0, 0.01), "tails"),
        (OU(0, 0.05, 1), RandomWalk(0, 1), "memory"),
        (RandomWalk(0, 1), OU(0, 0.05, 1), "memory"),
        (GARCH(1e-4, 0, 0, echo=0.15), GBM(0, 0.01), "memory"),
        (CLUSTERED, GBM(0, 0.01), "clustering"),
        (GBM(-0.001, 0.01), GBM(0.001, 0.01), "drawdown"),
    ],
)
def test_each_fault_shows_in_its_group(truth, model, group):
    report = check_fit(model, history(truth))
    assert group in missed_groups(report)
    assert report.keeps_memory == (group != "memory")


def test_assets_with_opposite_faults_do_not_cancel():
    truth = Copula([GARCH(1e-4, 0, 0, echo=echo) for echo in (0.2, -0.2)], 0)
    assert not check_fit(GBM.fit(history(truth))).keeps_memory


def test_one_bad_tick_neither_hides_nor_makes_memory():
    for truth, kept in ((OU(0, 0.1, 1), False), (RandomWalk(0, 1), True)):
        x = history(truth, 4000).values + 60 * (np.arange(4000) == 900)
        assert check_fit(RandomWalk.fit(x)).keeps_memory == kept


@given(st.integers(30, 200), st.integers(0, 1000), st.sampled_from([GBM, BlockBootstrap]), st.integers(1, 3))
def test_a_check_is_ok_when_the_history_is_in_its_range(rows, seed, family, assets):
    report = check_fit(family.fit(history(GBM(0, [0.01] * assets, df=3), rows, seed)), paths=50, horizon=seed + 1)
    for check in report.checks:
        slack = 1e-9 * abs(check.history)
        assert check.low <= check.median <= check.high
        assert (
            check.low - slack <= check.history <= check.high + slack
            if check.ok
            else not (check.low + slack < check.history < check.high - slack)
        )


def test_a_report_is_repeatable_and_plain():
    model = GBM.fit(history(CLUSTERED))
    data = json.loads(json.dumps(check_fit(model, workers=1).to_dict(), allow_nan=False))
    assert data == check_fit(model, workers=3).to_dict() != check_fit(model, seed=1).to_dict()
    assert len(data["reproduces"]) + len(data["misses"]) == len(data["checks"])
    assert repr(check_fit(model)).count("MISS") == len(data["misses"]) > 0


class Bankrupt:
    kind = "prices"

    def fill(self, out, rng):
        out[:] = rng.standard_normal(out.shape)


@pytest.mark.parametrize(
    ("model", "market", "options", "words"),
    [
        (GBM(0, 0.01), None, {}, "pass the market"),
        (GBM(0, 0.01), history(OU(0, 1, 1)), {}, "1 of levels"),
        (GBM(0, 0.01), history(CLUSTERED, 10), {}, "too few"),
        (GBM(0, 0.01), history(CLUSTERED), {"paths": 5}, "at least 50"),
        (Bankrupt(), history(CLUSTERED), {}, "positive"),
        ("garch", history(CLUSTERED), {}, "not a path model"),
    ],
)
def test_what_cannot_be_checked_is_refused(model, market, options, words):
    with pytest.raises(mp.InputError, match=words):
        check_fit(model, market, **options)


@pytest.mark.parametrize(
    "truth",
    [
        GBM(3e-4, 0.01),
        RandomWalk(0, 1),
        OU(0, 0.05, 1),
        CLUSTERED,
        Copula([CLUSTERED] * 2, 0.5, df=4),
        HMM([[0.98, 0.02], [0.02, 0.98]], [0.003, -0.003], [0.008, 0.012]),
    ],
    ids=lambda model: type(model).__name__,
)
def test_the_true_family_is_suggested_first(truth):
    assert suggest(history(truth, 3000))[0].name == type(truth).__name__


def test_suggestions_give_reasons_for_ranks_and_refusals():
    found = suggest(history(CLUSTERED))
    assert "clustering of volatility" in next(entry.reason for entry in found if entry.name == "GBM")
    assert "no evidence of mean reversion" in found.refused["OU"]
    assert json.loads(json.dumps(found.to_dict(), allow_nan=False))["ranked"][0]["model"]["type"] == "GARCH"
    assert "at least 100 rows" in suggest(history(CLUSTERED, 40)).refused["GARCH"]
