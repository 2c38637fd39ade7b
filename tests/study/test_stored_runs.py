"""A real run and its first paper record, stored in format version 1, must serve every later release."""

import lzma
from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture
def stored(cli):
    Path("old.db").write_bytes(lzma.decompress(Path(__file__).with_name("cleared_in_version_1.db.xz").read_bytes()))
    return lambda *arguments: cli(*arguments, "--registry", "old.db")


@pytest.mark.parametrize(("run", "expected"), [(1, "cointegration lost"), (2, "too early to tell")])
def test_its_reports_are_drawn_again(stored, run, expected):
    assert stored("registry", "show", "fade", "--run", run, "--html", "again.html").code == 0
    page = Path("again.html").read_text("utf-8")
    assert expected in page
    assert "window=12, entry=0.5" in page


def test_its_paper_record_continues(stored):
    months = pd.date_range("2014-05-31", periods=24, freq="ME", name="date")
    pd.Series([1.2, -0.3, 0.8] * 8, months, name="pnl").to_csv("more.csv")
    judged = stored("paper", "fade", "more.csv", "--kind", "pnl", "--json").json
    assert (judged["links"]["paper"]["periods"], judged["stage"]) == (36, "live candidate")
