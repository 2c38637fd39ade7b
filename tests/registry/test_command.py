import csv
import io
import json
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from manypaths import Trials
from registry.sweeps import judge, noise

HOSTILE = ["=1+1", "+cmd|' /C calc'!A0", "-2+3", "@SUM(A1)", "\t=1", " =1", "a;=1", 'b;"=1', "x\r\n=1", "\x1b[2J"]


@pytest.fixture
def filled(registry):
    judge(registry, noise(), name="gold", verdict="fail", data_hash="d", fields={"sharpe": -0.5})
    dates = np.array(["2020-01-01"], "datetime64[ns]")
    judge(registry, noise(), name="gold", links={}, seed=3, fields={"curve": np.array([1.0, np.nan]), "dates": dates})
    judge(registry, noise(trials=3), name="gold 2", data_hash="d", extra_trials=4)
    return registry


def test_an_empty_registry_lists_nothing_and_makes_no_file(cli, tmp_path):
    assert "Nothing is recorded" in cli("registry", "list").out
    assert cli("registry", "list", "--json").json == {"strategies": []}
    assert cli("registry", "show", "gold").code == 2
    assert list(tmp_path.iterdir()) == []


def test_list_and_show(cli, filled):
    assert " ".join(cli("registry", "list").out.splitlines()[1].split()).startswith("gold cleared for paper 8 2 pass")
    shown = cli("registry", "show", "gold", "--json").json
    assert (shown["trials"], shown["stage"], shown["same_data"]) == (8, "cleared for paper", ["gold 2"])
    assert [(run["verdict"], run["seed"]) for run in shown["runs"]] == [("fail", 0), ("pass", 3)]
    assert shown["runs"][0]["versions"]["numpy"] == np.__version__
    text = cli("registry", "show", "gold").out
    assert "Run 2 changed the seed from 0 to 3." in text
    assert "Also searched on the same data: gold 2" in text
    assert "3, and 4 declared" in cli("registry", "show", "gold 2").out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["show", "glod"], "Did you mean 'gold'"),
        (["show", "gold", "--run", "3"], "has no run 3"),
        (["show", "gold", "--html", ".manypaths/registry.db"], "the registry itself"),
        (["export", "-o", ".manypaths/../.manypaths/registry.db"], "the registry itself"),
        (["export", "--format", "xml"], "'json', 'csv'"),
        (["export", "--table", "runs", "--json"], "one or the other"),
        (["export", "nobody"], "Nothing is recorded under"),
        (["export", ""], "printable characters"),
        (["list", "--registry", "."], "not a file"),
    ],
)
def test_mistakes_are_explained(cli, filled, arguments, words):
    before = filled.path.read_bytes()
    outcome = cli("registry", *arguments)
    assert (outcome.code, outcome.out) == (2, "")
    assert words in outcome.err
    assert filled.path.read_bytes() == before


@pytest.mark.parametrize(("which", "verdict"), [([], "pass"), (["--run", 1], "fail")])
def test_a_stored_result_is_handed_to_the_report(cli, filled, monkeypatch, tmp_path, which, verdict):
    def page(document, path):
        path.write_text(f"{document['verdict']} {document['pbo']['logits'].sum()}")

    monkeypatch.setitem(sys.modules, "manypaths.report.views", SimpleNamespace(page=page))
    assert cli("registry", "show", "gold", "--html", "again.html", *which).code == 0
    assert (tmp_path / "again.html").read_text() == f"{verdict} 5.0"


def test_json_export_is_strict_and_whole(cli, filled, tmp_path):
    exported = cli("registry", "export").json
    gold, other = exported["strategies"]
    assert [trial["params"] for trial in other["tried"]] == [{"lookback": n} for n in (10, 11, 12)]
    assert len(gold["tried"]) == 8
    whole = gold["runs"][1]["result"]
    assert (whole["pbo"]["logits"], whole["curve"]) == ([-1, 0, 1, 2, 3], [1, None])
    assert whole["dates"][0].startswith("2020-01-01T")
    cli("registry", "export", "gold", "-o", "gold.json")
    assert json.loads((tmp_path / "gold.json").read_text())["strategies"] == [gold]


def test_csv_export_keeps_numbers_as_numbers(cli, filled, tmp_path):
    cli("registry", "export", "-o", "runs.csv")
    rows = list(csv.DictReader((tmp_path / "runs.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["name"], row["sharpe"], row["stress"]) for row in rows] == [
        ("gold", "-0.5", ""),
        ("gold", "1.25", "pass"),
        ("gold 2", "1.25", ""),
    ]


def test_users_text_stays_text(cli, registry):
    name = "=x'); DROP TABLE run; -- [bold]"
    trials = Trials(noise(trials=len(HOSTILE)).set_axis(HOSTILE, axis=1))
    for text in HOSTILE:
        judge(registry, trials, name=name, fields={"winner": text, "hurdle": text, "reasons": [text]})
    shown = cli("registry", "show", name).out
    assert name in shown
    assert all(line.isprintable() for line in shown.split("\n"))
    for table in ("runs", "trials"):
        text = cli("registry", "export", "--table", table).out
        assert len(text.splitlines()) == len(HOSTILE) + 1
        for separator in ",;\t":
            cells = [cell for row in csv.reader(io.StringIO(text), delimiter=separator) for cell in row]
            assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]


def test_list_and_show_import_neither_numba_nor_pandas(filled):
    script = """
import sys
from manypaths.cli.main import app
for command in (["list"], ["show", "gold"], ["show", "gold", "--json"]):
    app(["registry", *command, "--registry", sys.argv[1]], standalone_mode=False)
sys.exit(sorted({"numba", "pandas"} & set(sys.modules)) or None)"""
    done = subprocess.run([sys.executable, "-c", script, filled.path], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
