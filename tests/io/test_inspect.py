"""The inspect command, on files of our own and on vendors' files."""

import json

import numpy as np
import pandas as pd
import pytest

from manypaths import read_trials


def test_bars(cli, bars, write):
    found = cli("inspect", write(bars), "--json").json
    assert found.pop("notes")
    assert found == {
        "kind": "prices",
        "read_as": "prices",
        "rows": 120,
        "shared_rows": 120,
        "columns": ["Close"],
        "first": "2021-01-04",
        "last": "2021-06-18",
        "last_row": [bars["Close"].iloc[-1]],
        "periods_per_year": 252,
    }


def test_percent_with_a_blank(cli, sweep, write):
    sweep.iloc[-1, 0] = np.nan
    found = cli("inspect", write(100 * sweep), "--json").json
    assert (found["kind"], found["read_as"], found["rows"], found["shared_rows"]) == ("returns", "percent", 120, 119)
    assert found["last_row"] == [None, *map(pytest.approx, sweep.iloc[-1, 1:])]


def test_no_dates(cli, sweep, write):
    found = cli("inspect", write(sweep, index=False), "--json").json
    assert found["first"] is found["periods_per_year"] is None


def test_a_files_text_stays_text(cli, sweep, write):
    shown = cli("inspect", write(sweep.rename(columns={"a": "[red]\x1b[2Ja"})))
    assert shown.code == 0 and "[red]\\x1b[2Ja" in shown.out and "\x1b" not in shown.out


def test_bad_input_exits_2(cli, sweep, write):
    refused = cli("inspect", write(sweep), "--column", "z", "--json")
    assert (refused.code, refused.out) == (2, "")
    assert "no column 'z'. Choose from 'a', 'b', 'c'" in refused.err


def test_vendor_tables(cli, real_data):
    for entry in json.loads((real_data / "expected.json").read_text()):
        found = cli("inspect", real_data / entry["file"], "--json", *entry.get("options", [])).json
        assert (found["kind"], found["rows"]) == (entry["kind"], entry["rows"]), entry
        assert found["first"].startswith(entry["first"]) and found["last"].startswith(entry["last"]), entry
        assert len(found["columns"]) == entry.get("columns", 1), entry
        assert "last_close" not in entry or found["last_row"] == [entry["last_close"]], entry


def test_the_same_indices_as_percent_and_as_fractions(real_data):
    names = ("edhec_percent_dayfirst.csv", "edhec_performanceanalytics.csv.gz")
    percent, fractions = (read_trials(real_data / "matrices" / name).returns[:60] for name in names)
    np.testing.assert_allclose(percent, fractions, atol=1e-12)


def test_vendor_backtests_keep_their_total(cli, real_data):
    for file in (real_data / "backtests").iterdir():
        if file.suffix == ".json":
            stated = [each["profit_total_abs"] for each in json.loads(file.read_text())["strategy"].values()]
        elif file.suffix == ".fthypt":
            stated = [json.loads(line)["results_metrics"]["profit_total_abs"] for line in file.read_text().splitlines()]
        else:
            table = (
                pd.read_excel(file, "List of trades", engine="openpyxl")
                if file.suffix == ".xlsx"
                else pd.read_csv(file)
            )
            stated = [pytest.approx(table["Cumulative P&L USD"].iloc[-1], abs=0.011)]  # each row is rounded to a cent
        found = cli("inspect", file, "--json").json
        assert found["kind"] == "trades"
        assert found["total_profit"] == (stated if file.suffix in (".csv", ".xlsx") else pytest.approx(stated)), file
