import numpy as np
import optuna
import pandas as pd
import pytest

import manypaths as mp
from registry.sweeps import count, judge, noise


def test_a_logged_loop_can_be_audited(registry):
    frame = noise()
    for _ in range(2):
        for lookback in frame:
            registry.log("s", {"lookback": np.int64(lookback)}, frame[lookback].iloc[lookback:])
        registry.log("s", {"lookback": 0}, None)
    trials = registry.trials("s")
    np.testing.assert_array_equal(trials.returns, frame.iloc[17:])
    assert trials.dates.equals(frame.index[17:])
    assert (trials.labels[0], trials.params[0], trials.periods_per_year) == ("lookback=10", {"lookback": 10}, 252)
    assert [failure.params for failure in trials.failed] == [{"lookback": 0}]
    assert count(registry) == judge(registry, trials).count == count(registry) == 9


def test_a_loop_on_grown_data_adds_nothing_and_one_on_other_data_does(registry):
    for returns, expected in [(noise()[10].iloc[:200], 1), (noise()[10], 1), (noise()[11], 2)]:
        registry.log("s", {"lookback": 10}, returns)
        assert count(registry) == expected
    assert registry.trials("s").labels == ("lookback=10", "lookback=10 (logged)")


def test_trials_that_cannot_be_columns_still_count(registry):
    for number, periods in enumerate([100, 100, 99]):
        registry.log("s", {"n": number}, noise(periods, seed=number).to_numpy()[:, 0])
    with pytest.raises(mp.InputError, match="periods_per_year"):
        registry.trials("s")
    trials = registry.trials("s", periods_per_year=12)
    assert (trials.labels, [failure.label for failure in trials.failed]) == (("n=0", "n=1"), ["n=2"])


def test_a_trial_may_never_trade_or_be_an_equity_curve(registry):
    returns = noise()[10]
    registry.log("s", {"n": 0}, 0 * returns + 100, kind="equity")
    registry.log("s", {"n": 1}, (1 + returns).cumprod(), kind="equity")
    np.testing.assert_allclose(registry.trials("s").returns, np.c_[0 * returns, returns][1:], atol=1e-15)


def test_failures_without_parameters_each_count(registry):
    for _ in range(3):
        registry.log("s", {}, None)
    assert count(registry) == 3
    with pytest.raises(mp.InputError, match="None of the 3 trials"):
        registry.trials("s")


@pytest.mark.parametrize(
    ("returns", "words"),
    [
        (noise()[10].shift(), "dropna"),
        (100 * (1 + noise()[10]).cumprod(), "looks like prices"),
        (np.full(50, 1e4), "constant"),
        (noise(), "one series"),
        (0.73, "shape"),
        ([0.0, 0.0], "only 2 rows"),
    ],
)
def test_unusable_returns_are_refused_but_the_trial_is_not_lost(registry, returns, words):
    with pytest.raises(mp.InputError, match=f"logged as failed.*{words}"):
        registry.log("s", {"n": 1}, returns)
    assert count(registry) == 1


def test_intraday_stamps_are_kept(registry):
    returns = noise()[10].set_axis(pd.date_range("2020-01-01 09:30", periods=300, freq="h"))
    registry.log("s", {"n": 1}, returns)
    assert registry.trials("s").dates.equals(returns.index)


def test_every_optuna_trial_counts(registry):
    frame = noise()

    def objective(trial):
        lookback = trial.suggest_int("lookback", 10, 17)
        if lookback == 10:
            raise ZeroDivisionError
        if lookback == 11:
            mp.attach_returns(trial, frame[lookback].iloc[:250])
            raise optuna.TrialPruned
        return 0.0 if lookback == 12 else mp.attach_returns(trial, 100 * frame[lookback], kind="percent").mean()

    study = optuna.create_study()
    for lookback in frame:
        study.enqueue_trial({"lookback": lookback})
    with pytest.raises(ZeroDivisionError):
        study.optimize(objective, n_trials=1, callbacks=[registry.optuna_callback("s")])
    with pytest.warns(UserWarning, match="attach_returns"):
        study.optimize(objective, n_trials=7, callbacks=[registry.optuna_callback("s")])
        registry.optuna_callback("s")(study)
    trials = registry.trials("s")
    np.testing.assert_allclose(trials.returns, frame.loc[:, 13:])
    assert trials.dates.equals(frame.index)
    assert [failure.error for failure in trials.failed] == ["failed", "was pruned", "has no returns attached"]
    assert count(registry) == 8
