"""Ordinary sequences of commands that must not turn a fail into a pass, or must show that they did."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

DATES = pd.bdate_range("2005-01-03", periods=4000, name="date")
STUDY = """name = "s"
market = { file = "prices.csv" }
strategy = { use = "momentum", cost_bps = 0, grid = { lookback = [1, 50] } }
synthetic = { paths = 64 }
stress = { paths = 50, break_evens = false }
"""


def save(name, values, first=0):
    pd.DataFrame(values, DATES[first : first + len(values)]).add_prefix("t").to_csv(name)


def save_prices(moves, first=0):
    pd.Series(100 * np.cumprod(1 + moves), DATES[: len(moves)], name="close")[first:].to_csv("prices.csv")


def echoing(rng, periods, echo=0.3):
    shocks = rng.normal(0, 0.01, periods + 1)
    return shocks[1:] + echo * shocks[:-1]


@pytest.fixture
def cleared(cli, rng):
    save_prices(echoing(rng, 1000))
    Path("study.toml").write_text(STUDY)
    assert cli("run", "study.toml", "--json").json["stage"] == "cleared for paper"


def test_a_good_stretch_of_paper_trading_is_not_judged_alone(cli, cleared, rng):
    record = np.r_[rng.normal(0.001, 0.01, 40), rng.normal(-0.004, 0.01, 150), rng.normal(0.004, 0.01, 140)]
    save("first.csv", record[:40], 1000)
    save("last.csv", record[190:], 1190)
    save("rest.csv", record[40:], 1040)
    assert cli("paper", "s", "first.csv").code == 3
    assert "has nothing between" in cli("paper", "s", "last.csv").err
    whole = cli("paper", "s", "rest.csv", "--json").json
    assert (whole["verdict"], whole["links"]["paper"]["periods"]) == ("fail", 330)
    Path("study.toml").write_text(STUDY.replace("[1, 50]", "[1, 50, 40]"))
    assert cli("run", "study.toml", "--json").json["stage"] == "research"


def test_a_paper_record_that_replaces_another_says_so(cli, cleared, rng):
    for _ in range(2):
        save("paper.csv", rng.normal(0.002, 0.01, 60), 1000)
        changes = cli("paper", "s", "paper.csv", "--json").json["changes"]
    assert "replaced an earlier one" in changes[0]


def test_changed_settings_stand_beside_the_verdict(cli, cleared):
    Path("study.toml").write_text(STUDY + "walk_forward = { train = 500 }\n")
    (change,) = cli("run", "study.toml", "--json", "--periods-per-year", 365).json["changes"]
    assert "periods_per_year from 252 to 365" in change
    assert "walk_forward" in change


def test_trimming_the_prices_does_not_undo_a_failed_link(cli, rng):
    moves = echoing(rng, 2000)
    save_prices(moves)
    Path("study.toml").write_text(STUDY + "gate = { min_efficiency = 5 }\n")
    assert cli("run", "study.toml").code == 1
    save_prices(moves, 1000)
    Path("study.toml").write_text(STUDY + 'gate = { policy = "default" }\n')
    assert cli("run", "study.toml", "--registry", "fresh.db").code == 0
    assert cli("run", "study.toml").code == 3


def test_a_hand_picked_mix_of_earlier_trials_does_not_pass(cli, rng):
    noise = rng.normal(0, 0.01, (1260, 100))
    save("all.csv", noise)
    save("mix.csv", noise[:, noise.mean(axis=0).argsort()[-5:]].mean(axis=1).round(6))
    assert cli("audit", "all.csv", "--name", "n").code == 1
    again = cli("audit", "mix.csv", "--name", "n", "--json").json
    assert (again["verdict"], "hand-picked" in again["reasons"][0]) == ("inconclusive", True)


def test_rows_that_any_backtest_saw_are_not_paper_trading(cli, rng):
    save("a.csv", rng.normal(0, 0.01, (2000, 5)))
    later = rng.normal(0, 0.01, (2400, 2)) + np.array([0.002, 0])
    save("b.csv", later)
    save("paper.csv", later[:, 0])
    cli("audit", "a.csv", "--name", "n")
    assert cli("audit", "b.csv", "--name", "n", "--benchmark", "cash", "--json").json["stage"] == "cleared for paper"
    assert "never saw" in cli("paper", "n", "paper.csv").err
