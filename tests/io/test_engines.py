"""The adapters, against the real packages."""

import os
import subprocess
import sys

import numpy as np
import optuna
import pandas as pd
import pytest
from backtesting import Backtest, Strategy

from manypaths import InputError, Trials, attach_returns, from_backtesting, from_optuna


def test_vectorbt(bars, write):
    # In a process of its own with numba off, since compiling vectorbt takes half a minute.
    command = [sys.executable, __file__, write(bars)]
    ran = subprocess.run(command, env=os.environ | {"NUMBA_DISABLE_JIT": "1"}, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr


def check_vectorbt(bars):
    import vectorbt as vbt

    columns = pd.MultiIndex.from_tuples([(5, 20), (10, 40)], names=["fast", "slow"])
    close = bars["Close"]
    held = np.column_stack([close.rolling(fast).mean() > close.rolling(slow).mean() for fast, slow in columns])
    size = pd.DataFrame(held.astype(float), close.index, columns)
    portfolio = vbt.Portfolio.from_orders(close, size, size_type="targetpercent", freq="1D")
    trials = Trials.from_vectorbt(portfolio)
    np.testing.assert_allclose(trials.returns, size.shift().mul(close.pct_change(), axis=0).fillna(0), atol=1e-12)
    assert trials.params == ({"fast": 5, "slow": 20}, {"fast": 10, "slow": 40})
    assert list(trials.dates) == list(close.index)
    sharpe = trials.returns.mean(axis=0) / trials.returns.std(axis=0, ddof=1)
    np.testing.assert_allclose(sharpe * 365**0.5, portfolio.sharpe_ratio())
    assert trials.periods_per_year == 252


class Breakout(Strategy):
    enter, leave = 10, 5

    def init(self):
        if self.enter == 13:
            raise ValueError("unlucky")

    def next(self):
        close = self.data.Close
        if not self.position and close[-1] >= close[-self.enter :].max():
            self.buy()
        elif close[-1] <= close[-self.leave :].min():
            self.position.close()


@pytest.mark.filterwarnings("ignore:Some trades remain open")
def test_backtesting_keeps_every_curve_and_counts_failures(bars):
    backtest = Backtest(bars, Breakout, cash=100_000, commission=0.001)
    trials = from_backtesting(backtest, enter=[4, 10, 13], leave=[3, 5], constraint=lambda p: p.leave < p.enter)
    assert trials.params == ({"enter": 4, "leave": 3}, {"enter": 10, "leave": 3}, {"enter": 10, "leave": 5})
    assert [trial.params["enter"] for trial in trials.failed] == [13, 13]
    assert "unlucky" in trials.failed[0].error
    stated = [backtest.run(**params)["Return [%]"] / 100 for params in trials.params]
    np.testing.assert_allclose((1 + trials.returns).prod(axis=0) - 1, stated)
    assert list(trials.dates) == list(bars.index[1:])
    with pytest.raises(InputError, match=r"Every trial failed.*typo"):
        from_backtesting(backtest, {"typo": [1, 2]})


def test_optuna_counts_pruned_and_failed_trials_through_a_database(sweep, tmp_path):
    def objective(trial):
        returns = sweep[trial.suggest_categorical("rule", ["a", "b", "c"])]
        if trial.number == 1:
            attach_returns(trial, returns[:40])
            raise optuna.TrialPruned
        if trial.number == 2:
            raise ZeroDivisionError
        attach_returns(trial, returns)
        if trial.number == 3:
            raise optuna.TrialPruned
        return returns.mean()

    storage = f"sqlite:///{tmp_path / 'study.db'}"
    study = optuna.create_study(study_name="s", storage=storage, sampler=optuna.samplers.RandomSampler(0))
    study.optimize(objective, n_trials=6, catch=ZeroDivisionError)
    study.enqueue_trial({"rule": "a"})
    trials = from_optuna(optuna.load_study(study_name="s", storage=storage))
    assert trials.labels == ("trial 0", "trial 3", "trial 4", "trial 5")
    assert [(trial.label, trial.error) for trial in trials.failed] == [("trial 1", "was pruned"), ("trial 2", "failed")]
    np.testing.assert_array_equal(trials.returns, sweep[[params["rule"] for params in trials.params]])
    assert list(trials.dates) == list(sweep.index)


def test_optuna_refuses_equity_unless_it_is_declared(sweep):
    def study_of(kind):
        study = optuna.create_study()
        study.optimize(lambda trial: attach_returns(trial, (1 + sweep["a"]).cumprod(), kind=kind).iloc[-1], n_trials=2)
        return study

    with pytest.raises(InputError, match="kind='equity'"):
        from_optuna(study_of(None))
    np.testing.assert_allclose(from_optuna(study_of("equity")).returns[:, 0], sweep["a"][1:], atol=1e-12)


def test_optuna_with_no_returns_says_how_to_attach_them():
    study = optuna.create_study()
    study.optimize(lambda trial: 0.0, n_trials=1)
    with pytest.raises(InputError, match="attach_returns"):
        from_optuna(study)


@pytest.mark.parametrize("adapter", [Trials.from_vectorbt, from_backtesting, from_optuna])
def test_the_wrong_object_is_refused(adapter, sweep):
    with pytest.raises(InputError, match="not DataFrame"):
        adapter(sweep)


if __name__ == "__main__":
    check_vectorbt(pd.read_csv(sys.argv[1], index_col=0, parse_dates=True))
