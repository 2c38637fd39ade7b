import numpy as np
import pandas as pd
import pytest
from scipy import stats

import manypaths as mp
from manypaths.evaluate.gate import Policy
from manypaths.evaluate.paper import evidence, judge_paper

DATES = pd.bdate_range("2010-01-01", periods=4000)


@pytest.fixture(scope="module")
def promise():
    return mp.audit(pd.Series(np.random.default_rng(1).normal(0.001, 0.01, 2520), DATES[:2520]))


def decisions(promise, sharpe, draw, runs=300):
    document = promise.to_dict(arrays=True)
    return [judge_paper(document, 0.01 * (draw(1260) + sharpe / 252**0.5), Policy()).decision for _ in range(runs)]


def test_a_kept_promise_is_rarely_stopped(rng, promise):
    for draw in (rng.standard_normal, lambda n: rng.standard_t(4, n) / 2**0.5):
        assert decisions(promise, promise.expected_sharpe.value, draw).count("stop") <= 0.065 * 300


def test_a_dead_strategy_is_stopped_and_rarely_passed(rng, promise):
    found = decisions(promise, 0, rng.standard_normal)
    assert found.count("stop") > 0.5 * 300
    assert found.count("continue") < 0.03 * 300


def test_evidence_is_the_likelihood_ratio_of_students_t(rng):
    returns = rng.normal(0.15, 1, 200)
    t = stats.ttest_1samp(returns, 0).statistic
    exact = stats.nct.pdf(t, 199, 0.1 * 200**0.5) / stats.nct.pdf(t, 199, 0.02 * 200**0.5)
    assert evidence(returns, 0.02, {0.1: 1})[-1] == pytest.approx(exact, rel=0.02)
    assert evidence(100 * returns, 0.02, {0.1: 1})[-1] == pytest.approx(exact, rel=0.02)


def test_only_a_long_and_good_record_passes(rng, promise):
    good = rng.normal(0.004, 0.01, 300)
    assert mp.paper_check(promise, good[:100]).status == "inconclusive"
    assert (mp.paper_check(promise, good).status, mp.paper_check(promise, good).decision) == ("pass", "continue")
    assert mp.paper_check(promise, np.zeros(300)).status != "pass"
    assert mp.paper_check(promise, np.r_[-good, good, good]).decision == "stop"  # a stop is not undone by later luck


def test_the_percentile_is_uniform_when_the_truth_is_as_forecast(rng, promise):
    document, expected = promise.to_dict(arrays=True), promise.expected_sharpe
    truths = rng.normal(expected.value, (expected.high - expected.low) / 3.29, 200)
    places = [
        judge_paper(document, rng.normal(0.01 * truth / 252**0.5, 0.01, 500), Policy()).percentile for truth in truths
    ]
    assert stats.kstest(places, "uniform").pvalue > 0.01


def test_the_backtests_own_dates_do_not_count(rng, promise):
    record = pd.Series(rng.normal(0.001, 0.01, 4000), DATES)
    with pytest.raises(mp.InputError, match="never saw"):
        mp.paper_check(promise, record[:2520])
    assert mp.paper_check(promise, record[2000:2600]).periods == 80
    with pytest.raises(mp.InputError, match="spacing"):
        mp.paper_check(promise, record[2520::5])
    with pytest.raises(mp.InputError, match="percent"):
        mp.paper_check(promise, 100 * record[2520:])
    with pytest.raises(mp.InputError, match="equity"):
        mp.paper_check(promise, (1 + record[2520:]).cumprod())


@pytest.fixture(scope="module")
def spread():
    closes = pd.Series(mp.models.OU(0, 0.1, 1).simulate(paths=1, steps=2000)[0], DATES[:2000])
    params = {"mean": 0, "sd": 2.2, "entry": 1}
    trials = mp.search(
        mp.strategies.mean_reversion, mp.Market(closes[:1500], kind="levels"), params=params, cost_per_unit=0.05
    )
    held = pd.Series(mp.strategies.mean_reversion(closes, **params), closes.index)[1500:]
    trades = held.diff().fillna(held)
    fills = pd.DataFrame({"quantity": trades, "price": closes[1500:] + 0.05 * np.sign(trades)})[trades != 0]

    def compare(fills):
        market = mp.Market(closes, kind="levels")
        return mp.compare_fills(fills, mp.strategies.mean_reversion, market, params=params, cost_per_unit=0.05)

    return mp.audit(trials), closes, fills, compare


def test_perfect_fills_give_the_theoretical_returns(spread):
    promise, _, fills, compare = spread
    execution = compare(fills)
    assert (execution.trades, execution.missed, execution.unasked, execution.mean_delay) == (len(fills), 0, 0, 0)
    assert (execution.slippage, execution.extra_cost) == pytest.approx((0.05, 0))
    np.testing.assert_allclose(execution.paper_returns[1:-1], execution.theoretical_returns[1:-1], atol=1e-12)
    assert mp.paper_check(promise, execution).attribution.parts["execution"] == pytest.approx(0, abs=0.01)


def test_late_dear_and_missed_fills_are_measured_and_attributed(spread):
    promise, closes, fills, compare = spread
    late = pd.DataFrame({"Side": np.where(fills.quantity > 0, "Buy", "SELL"), "Qty": fills.quantity.abs(), "Fee": 0.3})
    late = late.assign(Price=closes.shift(-1)).set_axis(fills.index + pd.offsets.BDay() + pd.Timedelta(hours=15))
    execution = compare(
        pd.concat([fills[:1].set_axis(["Qty", "Price"], axis=1).assign(Side=late.Side.iloc[0]), late[1:-3]])
    )
    assert execution.missed == 3
    assert execution.mean_delay == pytest.approx(1, abs=0.1)
    checked = mp.paper_check(promise, execution)
    attribution = checked.attribution
    assert attribution.parts["costs"] < -0.2
    assert attribution.backtest + sum(attribution.parts.values()) == pytest.approx(checked.sharpe, abs=1e-12)
    assert attribution.parts["selection"] == pytest.approx(promise.expected_sharpe.value - promise.sharpe)


def test_bad_fills_are_refused(spread):
    _, _, fills, compare = spread
    for bad, message in [
        (fills.assign(side="hold"), "side 'hold'"),
        (fills.drop(columns="price"), "quantity and price"),
        (fills.shift(2000, freq="D"), "Extend the prices"),
        (fills.assign(price=np.nan), "needs a quantity and a price"),
    ]:
        with pytest.raises(mp.InputError, match=message):
            compare(bad)
