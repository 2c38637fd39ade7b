import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import manypaths as mp


def daily(returns):
    return mp.Trials(returns, periods_per_year=252)


@pytest.fixture
def noise(rng):
    return rng.normal(0, 0.01, (1260, 50))


@pytest.fixture
def needle(noise):
    return noise + 0.0015 * (np.arange(50) == 7)


@pytest.fixture
def plateau(rng, noise):
    """A strong shared edge, and no trial better than another over the whole record."""
    return noise - noise.mean(axis=0) + rng.normal(0.0025, 0.01, (1260, 1))


def test_a_real_edge_passes_with_the_contracts_keys(needle):
    result = mp.audit(daily(needle))
    assert (result.verdict, result.winner, result.trials) == ("pass", 7, 50)
    assert result.sharpe == pytest.approx(needle[:, 7].mean() / needle[:, 7].std(ddof=1) * 252**0.5)
    data = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert (data["periods"], data["periods_per_year"], data["hurdle"]) == (1260, 252, "cash")
    assert data["pbo"]["value"] == mp.pbo(needle).value
    assert data["dsr"]["value"] == mp.deflated_sharpe(daily(needle)).value
    assert data["luck"]["p_value"] == mp.luck_test(daily(needle)).p_value
    assert data["expected_sharpe"]["value"] == mp.expected_sharpe(daily(needle)).value < result.sharpe


def test_noise_padded_with_losers_fails_despite_its_pbo(noise):
    result = mp.audit(daily(noise - 0.003 * (np.arange(50) >= 5)))
    assert result.pbo.value < 0.05
    assert (result.verdict, result.failed_rules) == ("fail", ("luck test",))
    assert any("ranking is stable" in reason for reason in result.reasons)


def test_a_real_edge_with_an_arbitrary_winner_points_to_the_blend(plateau):
    result = mp.audit(daily(plateau))
    assert (result.verdict, result.failed_rules, result.blend.verdict) == ("fail", ("PBO",), "pass")
    assert result.dsr.value > 0.95
    assert "edge looks real but the choice" in " ".join(result.reasons)
    assert "blend" in result.next_step
    blend, average = mp.audit(daily(plateau), select="blend"), plateau.mean(axis=1)
    assert blend.verdict == "pass"
    assert blend.sharpe == pytest.approx(average.mean() / average.std(ddof=1) * 252**0.5)
    assert blend.luck.critical_sharpe == result.luck.critical_sharpe


def test_a_blend_of_hand_picked_trials_cannot_pass(rng):
    returns = rng.normal(0, 0.01, (1260, 1000))
    lucky = daily(returns[:, returns.mean(axis=0).argsort()[-10:]])
    assert mp.audit(lucky, select="blend", extra_trials=990).verdict == "inconclusive"
    assert mp.audit(lucky, extra_trials=990).verdict == "fail"


@pytest.mark.parametrize(("periods", "verdict"), [(8, "inconclusive"), (47, "inconclusive"), (48, "pass")])
def test_a_short_record_is_inconclusive(noise, periods, verdict):
    returns = noise[:periods, :5] + [0.02, 0, 0, 0, 0]
    assert mp.audit(mp.Trials(returns, periods_per_year=12)).verdict == verdict


@pytest.mark.parametrize("cash_rate", [0, 0.02])
def test_a_winner_that_rarely_trades_is_inconclusive(noise, cash_rate):
    noise[:, 0] = 0.05 * (np.arange(1260) % 44 == 0)
    result = mp.audit(daily(noise), cash_rate=cash_rate)
    assert (result.winner, result.verdict) == (0, "inconclusive")
    assert "29 periods" in result.reasons[0]


def test_duplicates_count_once(needle):
    result = mp.audit(daily(np.hstack([needle, needle[:, :12]])))
    assert result.trials == 50
    assert result.pbo.value == mp.audit(daily(needle)).pbo.value
    assert any("dropped 12 of the 62" in note for note in result.notes)
    single = mp.audit(daily(np.tile(needle[:, 7:8], 9)))
    assert (single.trials, single.pbo, single.verdict, single.to_dict()["pbo"]) == (1, None, "pass", {"value": None})


def test_warm_up_zeros_are_cut(needle):
    padded = np.where(np.arange(1260)[:, None] < 4 * np.arange(50), 0, needle)
    result, clean = mp.audit(daily(padded)), mp.audit(daily(needle[196:]))
    assert (result.periods, result.dsr.value) == (1064, clean.dsr.value)
    assert any("first 196 periods" in note for note in result.notes)
    benchmark = needle[:, 0] + needle[:, 1]
    assert (
        mp.audit(daily(padded), benchmark=benchmark).luck.sharpe
        == mp.audit(daily(needle[196:]), benchmark=benchmark[196:]).luck.sharpe
    )


@pytest.mark.parametrize("share", [0.02, 0.5])
def test_idle_days_are_not_warm_up(rng, noise, share):
    assert mp.audit(daily(noise * (rng.random(noise.shape) < share))).periods == 1260


def test_the_cash_rate_is_annual_and_comes_off_everything(needle):
    assert mp.audit(daily(np.tile([0.011, -0.009], 126)), cash_rate=0.01).sharpe == pytest.approx(1.52, abs=0.005)
    with_rate, by_hand = mp.audit(daily(needle), cash_rate=0.05), mp.audit(daily(needle - 0.05 / 252))
    for figure in (
        lambda r: r.pbo.value,
        lambda r: r.dsr.value,
        lambda r: r.luck.sharpe,
        lambda r: r.expected_sharpe.value,
    ):
        assert figure(with_rate) == pytest.approx(figure(by_hand))
    assert with_rate.hurdle == "cash at 5.00% a year"


def test_growth_stands_beside_the_sharpe():
    result = mp.audit(mp.Trials(np.tile([0.1, -0.1], 6), periods_per_year=12))
    assert (result.sharpe, result.annual_return) == pytest.approx((0, -0.0585), abs=1e-4)


def test_losers_keep_their_sign(noise):
    result = mp.audit(daily(noise[:, :2] - [0.001, 0.002]))
    assert (result.winner, result.verdict, result.luck.p_value) == (0, "fail", 1)
    assert result.expected_sharpe.value == pytest.approx(result.sharpe)
    assert result.sharpe < 0


def test_a_benchmark_moves_the_luck_test_alone(rng, needle):
    market = needle[:, 7] + rng.normal(0, 0.002, 1260)
    market += needle[:, 7].mean() * 0.04
    against, plain = mp.audit(daily(needle), benchmark=market), mp.audit(daily(needle), benchmark="cash")
    assert (against.verdict, against.hurdle, plain.verdict) == ("fail", "the benchmark", "pass")
    assert (against.sharpe, against.pbo.value, against.dsr.value) == (plain.sharpe, plain.pbo.value, plain.dsr.value)
    assert against.hurdle_stated
    assert plain.hurdle_stated


def test_regimes_make_the_stratified_pbo_bind(rng, noise):
    dates = pd.bdate_range("2019-01-01", periods=1260)
    labels = pd.Series(np.repeat(["a", "b", "a"], 420), dates)
    result = mp.audit(pd.DataFrame(noise, dates), regimes=labels)
    assert result.rules[1].value == result.pbo.value == mp.pbo(noise, regimes=labels.to_numpy()).value
    assert result.plain_pbo.value == mp.pbo(noise).value != result.pbo.value
    assert [part.regime for part in result.attribution.by_regime] == ["a", "b"]
    assert mp.audit(daily(noise), regimes="auto", benchmark=rng.normal(0, 0.01, 1260)).pbo.stratified
    with pytest.raises(mp.InputError, match="Pass a benchmark"):
        mp.audit(daily(noise), regimes="auto")


def test_policies(noise):
    trials = daily(noise - noise.mean(axis=0) + np.linspace(-0.002, 0.0012, 50))
    assert mp.audit(trials).verdict == "pass"
    assert mp.audit(trials, policy="strict").failed_rules == ("DSR",)
    assert mp.audit(trials, policy=mp.Policy(min_sharpe=3)).failed_rules == ("Sharpe",)
    assert mp.audit(trials, policy={"max_pbo": 0}).failed_rules == ("PBO",)
    for bad in ("lenient", {"max_bpo": 1}, {"max_luck_p": 5}):
        with pytest.raises(mp.InputError):
            mp.audit(trials, policy=bad)


@given(st.integers(0, 999), st.integers(8, 120), st.integers(1, 6), st.sampled_from([0.05, 0.5, 1]))
def test_any_small_sweep_gets_a_verdict_and_strict_json(seed, periods, trials, activity):
    rng = np.random.default_rng(seed)
    returns = rng.normal(0.001, 0.01, (periods, trials)).round(2) * (rng.random((periods, trials)) < activity)
    try:
        result = mp.audit(mp.Trials(returns, periods_per_year=12, kind="returns"))
    except mp.InputError:
        return
    json.dumps(result.to_dict(), allow_nan=False)
    assert result.to_dict(arrays=True)["curves"]["selected"].shape == (result.periods,)
    assert result.expected_sharpe.low <= result.expected_sharpe.value <= result.sharpe + 1e-9
    assert result.verdict != "pass" or (result.periods >= 48 and result.luck.p_value <= 0.05)
