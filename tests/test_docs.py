"""The code in the docs and the examples runs."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import pandas as pd
import pytest

import manypaths as mp

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_code_runs_and_its_links_lead_somewhere(page, cli):
    """Python blocks share a namespace, TOML blocks become files, and `console` lines go to the command."""
    text, namespace = page.read_text("utf-8"), {"__name__": "docs"}
    for language, code in re.findall(r"^```(python|toml|console)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if named := re.match(r"# (\S+\.(?:toml|py))\n", code):
            Path(named[1]).write_text(code, "utf-8")
        elif language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        for line in re.findall(r"^\$ manypaths (.*)", code, re.MULTILINE):
            outcome = cli(*shlex.split(line, comments=True))
            assert outcome.code in (0, 1, 3), outcome.err
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists(), target


def test_the_reference_names_everything_public():
    reference = (ROOT / "docs/reference.md").read_text("utf-8")
    assert [name for name in (*mp.__all__, *mp.strategies.__all__, *mp.models.__all__) if name not in reference] == []


@pytest.mark.parametrize(
    ("example", "arguments", "expected"),
    [
        ("ou_spread", [], "Sharpe mean 1.5"),
        ("metals", ["one.csv"], "filtered_crossover"),
        ("brent_wti", ["one.csv", "other.csv"], "HMM"),
        ("equity_momentum", [], "NASDAQ"),
        ("seasonal", ["1"], "Planted effect"),
    ],
)
def test_an_example_runs(example, arguments, expected, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    one = pd.Series(
        mp.models.GBM(mu=0, sigma=0.01).simulate(paths=1, steps=600)[0], pd.bdate_range("2020", periods=600)
    )
    one.rename("close").to_csv("one.csv")
    (one + mp.models.OU(0, 0.1, 0.5).simulate(paths=1, steps=600, seed=1)[0]).rename("close").to_csv("other.csv")
    monkeypatch.setattr(sys, "argv", [example, *arguments])
    runpy.run_path(str(ROOT / f"examples/{example}.py"), run_name="__main__")
    assert expected in capsys.readouterr().out
