import os
import pty
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import manypaths as mp

DATES = pd.bdate_range("2015-01-01", periods=2000, name="date")
SPREAD = pd.Series(mp.models.OU(0, 0.1, 1).simulate(paths=1, steps=2000)[0], DATES, name="spread")
QUICK = "\n[synthetic]\npaths = 64\n[stress]\npaths = 50\nbreak_evens = false\n"
STUDY = """name = "fade"
[market]
file = "spread.csv"
kind = "levels"
[strategy]
use = "mean_reversion"
cost_per_unit = 0.01
[strategy.grid]
window = [5, 100]
entry = { from = 1, to = 2.0, step = 0.5 }
"""


@pytest.fixture
def run(cli):
    SPREAD[:1400].to_csv("spread.csv")

    def run(study=STUDY, *options, quick=QUICK):
        Path("study.toml").write_text(study + quick)
        return cli("run", "study.toml", "--json", *options)

    return run


@pytest.fixture
def sweep(cli, rng):
    frame = pd.DataFrame(rng.normal(0, 0.01, (1000, 30)), DATES[:1000]).add_prefix("rule ")
    frame.to_csv("noise.csv")
    frame.assign(good=rng.normal(0.002, 0.01, 1000)).to_csv("edge.csv")
    frame[:40].to_csv("short.csv")
    return frame


def test_audit_exit_codes_and_keys(cli, sweep):
    assert [cli("audit", name).code for name in ("edge.csv", "noise.csv", "missing.csv", "short.csv")] == [0, 1, 2, 3]
    found, expected = cli("audit", "noise.csv", "--json").json, mp.audit(sweep)
    assert (found["verdict"], found["winner"], found["trials"], found["periods"]) == ("fail", expected.winner, 30, 1000)
    assert (found["sharpe"], found["luck"]["p_value"]) == pytest.approx((expected.sharpe, expected.luck.p_value))
    assert not Path(".manypaths").exists()
    assert "good" in cli("audit", "edge.csv").out


def test_every_audit_option_has_its_effect(cli, sweep):
    (100 * (1 + pd.read_csv("edge.csv", index_col=0)["good"] + sweep["rule 0"].to_numpy() / 9).cumprod()).to_csv(
        "index.csv"
    )
    pd.Series(np.repeat(["calm", "wild"], 500), sweep.index, name="regime").to_csv("regimes.csv")

    def audit(*options):
        return cli("audit", "edge.csv", "--json", *options).json

    plain = audit()
    assert audit("--benchmark", "index.csv")["verdict"] == "fail"
    assert audit("--benchmark", "index.csv")["hurdle"] == "the benchmark index.csv"
    assert audit("--cash-rate", 0.05)["sharpe"] < plain["sharpe"]
    assert audit("--extra-trials", 100)["trials"] == 131
    assert audit("--regimes", "regimes.csv")["pbo"]["stratified"]
    assert audit("--policy", "strict")["policy"]["min_dsr"] == 0.95
    assert audit("--select", "blend")["sharpe"] == plain["blend"]["sharpe"]
    assert audit("--periods-per-year", 63)["sharpe"] == pytest.approx(plain["sharpe"] / 2)
    assert audit("--seed", 1)["luck"]["critical_sharpe"] != plain["luck"]["critical_sharpe"]
    assert audit("--column", "good")["trials"] == 1
    assert audit("--workers", 1) == plain


def test_a_table_of_totals_is_not_taken_for_returns(cli, rng):
    pd.DataFrame({"fast": np.repeat([5, 10, 20], 20), "total": rng.normal(0, 0.3, 60)}).to_csv(
        "totals.csv", index=False
    )
    assert "one row for each trial" in cli("audit", "totals.csv").err


def test_a_report_never_overwrites_data(cli, sweep):
    before = Path("edge.csv").read_bytes()
    assert [cli("audit", "noise.csv", "--html", target).code for target in ("edge.csv", "nowhere/r.html")] == [2, 2]
    assert Path("edge.csv").read_bytes() == before


def test_a_named_audit_remembers_the_whole_search(cli, sweep):
    first = cli("audit", "noise.csv", "--name", "n", "--json", "--seed", 4).json
    sweep[[first["winner"]]].to_csv("winner.csv")
    assert cli("audit", "winner.csv").code == 0
    again = cli("audit", "winner.csv", "--name", "n", "--json").json
    assert (again["verdict"], again["trials"], again["seed"]) == ("fail", 30, 4)
    assert again["luck"]["p_value"] == first["luck"]["p_value"]
    assert "seed from 4 to 5" in cli("audit", "noise.csv", "--name", "n", "--json", "--seed", 5).json["changes"][0]
    assert any(
        "not counted here: n" in note for note in cli("audit", "noise.csv", "--name", "m", "--json").json["notes"]
    )


def test_a_chosen_window_does_not_undo_a_failure(cli, sweep):
    assert cli("audit", "noise.csv", "--name", "n").code == 1
    (sweep[:500] + 0.004 * (np.arange(30) == 0)).to_csv("window.csv")
    assert cli("audit", "window.csv").code == 0
    assert cli("audit", "window.csv", "--name", "n").code == 3


def test_an_audit_clears_for_paper_only_with_a_stated_hurdle(cli, sweep, rng):
    pd.Series(rng.normal(0.003, 0.01, 300), DATES[1000:1300], name="return").to_csv("paper.csv")
    assert cli("audit", "edge.csv", "--name", "e", "--json").json["stage"] == "research"
    refused = cli("paper", "e", "paper.csv")
    assert refused.code == 2
    assert "no explicit benchmark" in refused.err
    assert cli("audit", "edge.csv", "--name", "e", "--benchmark", "cash", "--json").json["stage"] == "cleared for paper"
    judged = cli("paper", "e", "paper.csv", "--json")
    assert (judged.code, judged.json["stage"], judged.json["links"]["stress"]["status"]) == (0, "paper", "not_run")


def test_from_a_study_to_a_live_candidate(cli, run):
    first = run()
    assert (first.code, first.json["trials"], first.json["stage"]) == (0, 6, "cleared for paper")
    assert [link["status"] for link in first.json["links"].values()] == ["pass"] * 4 + ["not_run"]
    SPREAD.to_csv("spread.csv")
    held = pd.Series(mp.strategies.mean_reversion(SPREAD, **first.json["params"]), DATES)[1400:]
    trades = held.diff().fillna(held)
    pd.DataFrame({"quantity": trades, "price": SPREAD[1400:] + 0.03 * np.sign(trades)})[trades != 0].to_csv("fills.csv")
    assert "--study" in cli("paper", "fade", "fills.csv").err
    judged = cli("paper", "fade", "fills.csv", "--study", "study.toml", "--json", "--html", "paper.html").json
    assert (judged["stage"], judged["links"]["paper"]["execution"]["slippage"]) == (
        "live candidate",
        pytest.approx(0.03),
    )
    assert cli("registry", "show", "fade", "--html", "again.html").code == 0
    assert all("fade" in Path(page).read_text("utf-8") for page in ("paper.html", "again.html"))
    (-held.shift() * SPREAD.diff()).dropna().rename("pnl").to_csv("bad.csv")
    stopped = cli("paper", "fade", "bad.csv", "--kind", "pnl", "--json")
    assert (stopped.code, stopped.json["stage"]) == (1, "research")


def test_narrowing_the_grid_changes_nothing(cli, run, rng):
    pd.Series(rng.standard_normal(1400).cumsum(), DATES[:1400], name="spread").to_csv("spread.csv")
    first = run().json
    narrow = STUDY.split("window =")[0] + "".join(f"{name} = [{value}]\n" for name, value in first["params"].items())
    again = run(narrow).json
    assert first["verdict"] == "fail"
    for key in ("verdict", "winner", "trials", "luck", "pbo", "links"):
        assert again[key] == first[key]
    assert cli("registry", "show", "fade", "--json").json["trials"] == 6


def test_editing_the_code_counts_again_and_a_comment_does_not(run):
    study = STUDY.replace('"mean_reversion"', '"rules.py:rule"')
    code = "import manypaths as mp\ndef rule(x, window, entry):\n    print('noisy')\n"
    code += "    return mp.strategies.mean_reversion(x, entry, {}, window)\n"
    counts = []
    for source in (code.format(0), code.format(0) + "# a comment\n", code.format(0.2)):
        Path("rules.py").write_text(source)
        counts.append(run(study).json["trials"])
    assert counts == [6, 6, 12]
    assert run(study, "--select", "blend").json["verdict"] == "inconclusive"


def test_the_optional_sections_have_their_effect(run):
    study = STUDY.replace(
        "[strategy.grid]", 'where = "entry < window and entry != 2"\nparams = { exit = 0.1 }\n[strategy.grid]'
    )
    sections = """
[gate]
max_pbo = 0.4
replays = 50
regimes = "hmm"
[synthetic]
paths = 70
also = "HMM"
[stress]
paths = 50
scenarios = [{ name = "storm", volatility = 3, model = { kappa = 0.02 } }]
[walk_forward]
train = 700
test = 300
groups = 6
"""
    found = run(study, quick=sections).json
    links = found["links"]
    assert (found["trials"], found["params"]["exit"], found["policy"]["max_pbo"], found["pbo"]["stratified"]) == (
        4,
        0.1,
        0.4,
        True,
    )
    assert (links["historical"]["replay"]["replays"], links["walk_forward"]["cpcv"]["splits"]) == (50, 15)
    assert (links["synthetic"]["generators"][-1]["name"], links["synthetic"]["generators"][0]["run"]["paths"]) == (
        "HMM",
        70,
    )
    assert links["stress"]["scenarios"]["storm"]["drawdown_multiple"] > 3
    assert len(links["walk_forward"]["rolling"]["folds"]) == 2


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("cost_per_unit = 0.01", "", "needs cost_per_unit"),
        ("cost_per_unit", "cost_per_units", "Did you mean 'cost_per_unit'?"),
        ("0.01", '"low"', "strategy.cost_per_unit"),
        ("0.01", "-1", "at least 0"),
        ('name = "fade"', "", "name is missing"),
        ('"fade"', "fade", "not valid TOML"),
        ("spread.csv", "gone.csv", "gone.csv"),
        ("mean_reversion", "magic", "no built-in strategy 'magic'"),
        ("mean_reversion", "broken.py:rule", "broken.py fails at line 2: NameError"),
        ("mean_reversion", "peeking.py:rule", "looks ahead"),
        ("mean_reversion", "peeking.py:other", "no function 'other'"),
        ("step = 0.5", "step = 0", "step must lead"),
        ("step = 0.5", "step = 1e-12", "past the limit"),
        ("[strategy.grid]", "where = \"__import__('os')\"\n[strategy.grid]", "must compare two parameters"),
        ("[strategy.grid]", "[gate]\nmax_bpo = 1\n[strategy.grid]", "no threshold 'max_bpo'"),
        ("window =", "windows =", "no parameter 'windows'"),
    ],
)
def test_a_bad_study_names_its_fault_and_records_nothing(run, old, new, message):
    Path("broken.py").write_text("x = 1\nundefined\n")
    Path("peeking.py").write_text("def rule(x, window, entry):\n    return x.mean() - x\n")
    outcome = run(STUDY.replace(old, new))
    assert (outcome.code, outcome.out) == (2, "")
    assert message in outcome.err
    assert not Path(".manypaths/registry.db").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_study_as_windows_saves_it(cli, run, encoding):
    text = (STUDY + QUICK).replace("[market]", "[Market]  # März, café").replace("file =", "File =")
    Path("saved.toml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert cli("run", "saved.toml", "--json", "--registry", "other.db").json["links"] == run().json["links"]


def test_init_runs_unedited_and_overwrites_nothing(cli):
    (100 + SPREAD[:600]).rename("Close").to_csv("my prices.csv")
    assert cli("init").code == 0
    assert cli("run", "study.toml", "--json").json["trials"] == 24
    Path("rules.py").write_text("mine")
    assert cli("init").code == 2
    assert Path("rules.py").read_text() == "mine"


def test_init_takes_a_spread_of_two_files(cli):
    for name, closes in {"a.csv": 100 + SPREAD[:600], "b.csv": 100 + SPREAD[:600] / 2}.items():
        closes.rename("Close").to_csv(name)
    assert cli("init", "a.csv", "--minus", "b.csv", "--dir", "pair").code == 0
    assert cli("run", "pair/study.toml", "--json").json["kind"] == "pnl"


def test_the_demo_writes_a_report_and_exits_0_on_a_fail(cli):
    outcome = cli("demo", "--json")
    assert (outcome.code, outcome.json["verdict"], outcome.json["trials"]) == (0, "fail", 200)
    assert outcome.json["links"]["synthetic"]["generators"][0]["run"]["paths"] == 1000
    assert os.listdir() == ["manypaths-demo.html"]


def test_help_imports_nothing_heavy():
    for command in ([], ["audit"], ["run"]):
        shown = subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "manypaths", *command, "--help"],
            capture_output=True,
            text=True,
            check=True,
        )
        assert "Usage" in shown.stdout
        assert not {"numba", "pandas"} & {line.split("|")[-1].strip() for line in shown.stderr.splitlines()}


def test_progress_shows_on_a_terminal_only(run):
    assert run().err == ""
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "manypaths", "run", "study.toml", "--json"]
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ) as process:
        os.close(theirs)
        shown = b""
        while process.poll() is None:
            try:
                shown += os.read(ours, 65536)
            except OSError:
                break
    assert b"%" in shown
