import numpy as np
import pandas as pd
import pytest
from arch.bootstrap import SPA, StepM
from scipy import stats
from scipy.signal import lfilter

import manypaths as mp
from manypaths.stats.stability import stability


def daily(returns):
    return mp.Trials(returns, periods_per_year=252)


def pass_rate(draw, runs=200, **options):
    return np.mean(
        [mp.luck_test(daily(draw()), replicates=400, seed=run, **options).p_value <= 0.05 for run in range(runs)]
    )


@pytest.mark.parametrize("seed", range(3))
def test_agrees_with_spa_and_stepm_in_arch(seed):
    rng = np.random.default_rng(seed)
    returns = rng.normal(0, 0.01, (1000, 20)) + rng.normal(0, 0.005, (1000, 1))
    options = {"block_size": 2, "reps": 1000, "seed": seed}
    spa = SPA(np.zeros(1000), -returns - 0.0002, **options)
    spa.compute()
    assert mp.luck_test(daily(returns + 0.0002)).p_value == pytest.approx(spa.pvalues["consistent"], abs=0.06)
    returns[:, :4] += 0.002
    stepm = StepM(np.zeros(1000), -returns, **options)
    stepm.compute()
    assert sorted(mp.luck_test(daily(returns)).survivors) == sorted(stepm.superior_models)


def test_the_hurdle_is_that_of_the_known_maximum(rng):
    test = mp.luck_test(daily(rng.normal(0, 0.01, (2520, 100))), replicates=5000)
    assert test.critical_sharpe == pytest.approx(stats.norm.ppf(0.95**0.01) / 10**0.5, rel=0.03)
    assert 70 < test.effective_trials <= 100
    copies = rng.normal(0, 0.01, (2520, 1)) + rng.normal(0, 1e-4, (2520, 100))
    test = mp.luck_test(daily(copies), replicates=5000)
    assert test.critical_sharpe == pytest.approx(1.645 / 10**0.5, rel=0.1)
    assert test.effective_trials < 1.5


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.standard_normal((500, 20)),
        lambda rng: lfilter([1], [1, -0.3], rng.standard_normal((500, 20)), axis=0),
        lambda rng: 0.3 * rng.standard_normal((1260, 20)) + 0.06 - 3 * (rng.random((1260, 20)) < 0.02),
    ],
    ids=["independent", "autocorrelated", "option selling"],
)
def test_noise_rarely_passes(rng, draw):
    assert pass_rate(lambda: 0.01 * draw(rng)) <= 0.085


def test_hopeless_trials_do_not_hide_a_good_one(rng):
    means, sizes = np.r_[0.13, np.full(19, -1)], np.r_[1, np.full(19, 4)]
    assert pass_rate(lambda: 0.01 * (means + sizes * rng.standard_normal((500, 20)))) == pytest.approx(0.906, abs=0.06)


def test_step_down_ends_when_every_trial_wins(rng):
    test = mp.luck_test(daily(rng.normal(0, 0.01, (1000, 6)) + np.linspace(0.0015, 0.004, 6)))
    assert set(test.survivors) == set(range(6))
    assert test.p_value == 1 / 2001


def test_a_quiet_trial_is_seen_among_loud_ones(rng):
    returns = rng.normal(0, 0.05, (1000, 10))
    quiet = rng.normal(0, 0.001, 1000)
    returns[:, 0] = quiet - quiet.mean() + 4.02 * quiet.std() / 1000**0.5
    assert mp.luck_test(daily(returns)).p_value < 0.01


@pytest.mark.parametrize("extra", [0, 300])
def test_the_p_value_and_the_critical_sharpe_tell_one_story(rng, extra):
    for seed in range(20):
        test = mp.luck_test(daily(rng.normal(0.0007, 0.01, (600, 10))), extra_trials=extra, seed=seed)
        if test.blend_sharpe < test.sharpe:
            assert (test.p_value <= 0.05) == (test.sharpe >= test.critical_sharpe)


def test_extra_trials_cost_what_independent_ones_would(rng):
    returns = rng.normal(0, 0.01, (2000, 500))
    whole, alone = mp.luck_test(daily(returns)), mp.luck_test(daily(returns[:, :1]), extra_trials=499)
    assert alone.trials == 500
    assert alone.critical_sharpe == pytest.approx(whole.critical_sharpe, rel=0.12)


def test_exposure_to_the_benchmark_is_not_an_edge(rng):
    market = rng.normal(0.0015, 0.01, 1500)
    returns = np.outer(market, rng.uniform(0.5, 1, 20)) + rng.normal(0, 0.003, (1500, 20))
    returns[:, 0] = market
    assert mp.luck_test(daily(returns)).p_value < 0.01
    assert pass_rate(lambda: market[:, None] + rng.normal(0, 0.003, (1500, 20)), benchmark=market) <= 0.085
    assert mp.luck_test(daily(returns), benchmark=market).p_values[0] == 1
    returns[:, 3] += 0.0005
    test = mp.luck_test(daily(returns), benchmark=market)
    line = stats.linregress(market, returns[:, 3])
    assert test.survivors[0] == 3
    assert test.sharpe == pytest.approx(line.intercept / (returns[:, 3] - line.slope * market).std(ddof=1) * 252**0.5)


def test_a_daily_benchmark_is_compounded_onto_weekly_trials(rng):
    days = pd.bdate_range("2015-01-05", periods=1500)
    market = pd.Series(rng.normal(0.001, 0.01, 1500), days)
    weekly = (1 + market).resample("W-FRI").prod() - 1
    trials = mp.Trials(pd.DataFrame({"a": weekly + rng.normal(0, 0.01, 300), "b": rng.normal(0, 0.02, 300)}))
    assert mp.luck_test(trials, benchmark=market).sharpe == pytest.approx(mp.luck_test(trials, benchmark=weekly).sharpe)
    with pytest.raises(mp.InputError, match="covers them"):
        mp.luck_test(trials, benchmark=market.iloc[:1000])
    with pytest.raises(mp.InputError, match="benchmark must be one series of returns"):
        mp.luck_test(trials, benchmark=100 * (1 + market).cumprod())


def test_scale_order_and_workers_change_nothing(rng):
    returns = rng.normal(0.0003, 0.01, (800, 30))
    state, base = np.random.get_state()[1].copy(), mp.luck_test(daily(returns), seed=4)  # noqa: NPY002
    assert mp.luck_test(daily(returns[:, ::-1] * 0.1), seed=4, workers=1).p_value == base.p_value
    assert mp.luck_test(daily(returns), seed=5).critical_sharpe != base.critical_sharpe
    assert np.array_equal(np.random.get_state()[1], state)  # noqa: NPY002


def test_blocks_lengthen_with_memory(rng):
    noise = rng.normal(0, 0.01, (2000, 20))
    lengths = [mp.luck_test(daily(lfilter([1], [1, -rho], noise, axis=0))).block_length for rho in (0, 0.3, 0.6)]
    assert lengths[0] <= 8 < lengths[1] < lengths[2]


def forecasts(rng, truth, runs=60, periods=1260):
    rows = []
    for _ in range(runs):
        returns = 0.01 * (rng.standard_normal((periods, len(truth))) + truth / 252**0.5)
        found, true = mp.expected_sharpe(daily(returns)), truth[(returns.mean(0) / returns.std(0)).argmax()]
        rows.append((found.value - true, found.backtest - true, found.low <= true <= found.high))
    return np.array(rows, float)


@pytest.mark.parametrize(
    "truth", [np.zeros(100), np.full(50, -1.0), np.linspace(-2, 0.5, 60), np.r_[3.5, np.zeros(50)]]
)
def test_expected_sharpe_takes_selection_out(rng, truth):
    error, raw_error, covered = forecasts(rng, truth).T
    assert abs(error.mean()) < 0.25
    assert np.mean(error**2) < max(0.5 * np.mean(raw_error**2), 0.3)
    assert covered.mean() > 0.78


def test_lost_trials_lower_the_forecast_of_a_lone_winner(rng):
    returns = rng.normal(0, 0.01, (1260, 500))
    winner = daily(returns[:, returns.mean(0).argmax()])
    assert mp.expected_sharpe(winner, extra_trials=499).value < 0.4 < 1 < mp.expected_sharpe(winner).value


def test_the_forecast_never_beats_the_backtest(rng):
    found = mp.expected_sharpe(daily(rng.normal(-0.001, 0.01, 300)))
    assert found.low <= found.value <= found.backtest < 0


def test_a_plateau_is_told_from_a_spike():
    params = [{"a": a, "b": b, "side": side} for side in "xy" for a in range(5) for b in (1, 10, 100)]
    sharpes = np.r_[np.full(15, 0.9), np.full(15, -5.0)]
    sharpes[7] = 1
    found = stability(params, sharpes, 7)
    assert (found.shape, found.neighbours, found.retained) == ("plateau", 8, pytest.approx(0.9))
    sharpes[7] = 2
    assert stability(params, sharpes, 7).shape == "spike"
    assert stability([{"side": "x"}, {"side": "y"}], np.ones(2), 0) is None
