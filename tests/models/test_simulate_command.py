from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import manypaths as mp
from manypaths.cli.simulate import MODELS
from manypaths.models import GARCH, GBM, OU

DATES = pd.bdate_range("2021-01-04", periods=300, name="date")


def save(model, name, columns=("close",), dates=DATES):
    pd.DataFrame(model.simulate(paths=1, steps=len(dates))[0], dates, list(columns)).round(4).to_csv(name)


@pytest.fixture
def run(cli):
    save(GARCH(4e-6, 0.1, 0.86), "prices.csv")
    save(OU(0, 0.2, 1), "spread.csv")
    save(GBM(0, [0.01, 0.02], correlation=0.5), "pair.csv", ["gold", "silver"])
    return lambda line, *more: cli("simulate", *line.split(), *more)


@pytest.mark.parametrize("name", MODELS)
def test_every_model_writes_the_librarys_paths(run, name):
    kind = "levels" if name in ("ou", "random-walk") else "prices"
    file = "spread.csv" if kind == "levels" else "pair.csv" if name == "copula" else "prices.csv"
    outcome = run(f"{file} --model {name} --kind {kind} --paths 70 --seed 5 --json")
    assert (outcome.code, outcome.json["model"]["type"], outcome.json["paths"]) == (0, MODELS[name], 70)
    assert outcome.json["fit"]["reproduces"]
    expected = getattr(mp.models, MODELS[name]).fit(mp.read_market(file, kind=kind)).simulate(paths=70, seed=5)
    written = pd.read_parquet("paths.parquet")
    assert np.array_equal(written.iloc[:, 3:].to_numpy().reshape(expected.shape), expected)


def test_a_long_csv_numbers_its_paths_across_batches(run):
    outcome = run("pair.csv --model GBM --paths 1100 --steps 4 --out p.csv")
    assert "Wrote 1,100 paths of 4 steps to p.csv" in outcome.out
    written = pd.read_csv("p.csv")
    assert list(written) == ["path", "step", "date", "gold", "silver"]
    assert written["path"].tolist() == np.repeat(np.arange(1100), 4).tolist()
    assert written["date"][4:6].tolist() == ["2021-01-04", "2021-01-05"]
    expected = GBM.fit(mp.read_market("pair.csv")).simulate(paths=1100, steps=4)
    np.testing.assert_allclose(written["silver"], expected[:, :, 1].ravel(), rtol=1e-13)


def test_a_wide_file_has_a_column_for_each_path(run):
    run("prices.csv --model block-bootstrap --paths 3 --wide --out w.csv")
    assert list(pd.read_csv("w.csv")) == ["date", "path_0", "path_1", "path_2"]
    assert mp.read_market("w.csv").values.shape == (300, 3)
    assert "no dates" in run("pair.csv --model gbm --paths 2 --steps 301 --wide").out
    assert list(pd.read_parquet("paths.parquet")) == ["step", "gold_0", "gold_1", "silver_0", "silver_1"]


def test_intraday_times_are_kept(run):
    save(GBM(0, 0.001), "hours.csv", dates=pd.date_range("2024-01-01", periods=200, freq="h", name="date"))
    run("hours.csv --model gbm --paths 1 --periods-per-year 8760 --out h.csv")
    assert pd.read_csv("h.csv")["date"][1] == "2024-01-01 01:00:00"


def test_without_a_model_the_best_is_used(run):
    found = run("spread.csv --kind levels --paths 2 --json").json
    assert found["model"]["type"] == found["ranking"][0]["name"] == "OU"


def test_a_spread_is_built_from_two_files(run):
    found = run("pair.csv --column gold --column close --minus prices.csv --hedge-ratio 0.25 --model hmm --json").json
    assert (found["model"]["kind"], found["model"]["start"]) == ("levels", 75)


def test_options_reach_the_fit(run):
    assert run("prices.csv --model bootstrap --paths 2 --horizon 10 --json").json["model"]["block"] == 30
    model = run("prices.csv --model garch --paths 2 --set shocks=t --set asymmetric=True --json").json["model"]
    assert model["df"] > 2
    assert model["gamma"] != 0


def test_paths_that_lose_the_historys_memory_say_so(run):
    assert "lack the history's serial dependence" in run("spread.csv --kind levels --model random-walk --paths 2").out


def test_column_names_stay_text(run):
    save(GBM(0, [0.01] * 3), "names.csv", ["=SUM(A1)", "step", "red\x1b[31m"])
    outcome = run("names.csv --model copula --paths 2 --out n.csv")
    assert outcome.code == 0
    assert "\x1b" not in outcome.out
    assert Path("n.csv").read_text().splitlines()[0] == r"path,step,date,'=SUM(A1),step_,red\x1b[31m"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("prices.csv --model arima", "no model 'arima'"),
        ("prices.csv --model ou", "no evidence of mean reversion"),
        ("spread.csv --model gbm --kind prices", "--kind levels"),
        ("pair.csv --model garch", "one series"),
        ("prices.csv --model hmm --set colour=red", "NAME is states"),
        ("prices.csv --model hmm --set states=many", "whole number"),
        ("prices.csv --set states=3", "--model"),
        ("prices.csv --out paths.xlsx", ".parquet or .csv"),
        ("prices.csv --out nowhere/paths.csv", "does not exist"),
        ("prices.csv --out prices.csv", "history itself"),
        ("prices.csv --model gbm --paths 90000000 --steps 9000000", "GB"),
        ("prices.csv --model gbm --paths 200000 --steps 2 --wide", "columns"),
        ("spread.csv --minus prices.csv --out prices.csv", "history itself"),
        ("missing.csv", "missing.csv"),
    ],
)
def test_bad_input_is_explained_and_leaves_no_file(run, line, words):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    outcome = run(line)
    assert outcome.code == 2
    assert words in outcome.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
