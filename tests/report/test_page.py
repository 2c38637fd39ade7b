import re

import matplotlib
import numpy as np
import pandas as pd
import pytest

import manypaths as mp
from manypaths.report import views, words


@pytest.mark.parametrize("name", ["passed", "failed", "short", "single", "blend", "paper"])
def test_a_page_says_what_its_document_does(name, document, page):
    facts, text = document(name), page(name).text
    expected = [facts["next_step"], *facts["reasons"], *facts["notes"], str(facts["winner"]), facts["hurdle"]]
    expected += [f"{value:.2f}" for value in (facts["sharpe"], facts["expected_sharpe"]["value"])]
    assert [part for part in expected if part not in text] == []
    assert f"mp-verdict mp-{facts['verdict']}" in page(name).source
    assert not re.search(r"\b(None|nan|inf)\b", text + page(name).chart_text)


def test_every_link_that_ran_has_its_section_and_every_anchor_a_target(document, page):
    source = page("paper").source
    assert re.findall(r'<section id="(\w+)"', source) == ["backtest", *document("paper")["links"]]
    for name in ("paper", "failed"):
        ids = re.findall(r' id="([^"]+)"', page(name).source)
        assert len(ids) == len(set(ids))
        assert set(re.findall(r'(?:href="|url\()#([^")]+)', page(name).source)) <= set(ids)


def test_an_audit_does_not_pass_for_a_whole_run(page):
    header = page("single").source.split("</header>")[0]
    assert "the first of five links" in header
    assert header.count("not run") == 4
    assert "What was not run" in page("single").text


def test_changes_and_the_stage_stand_beside_the_verdict(page):
    banner = page("paper").source.split('class="mp-verdict')[1].split("</div>")[0]
    assert "The seed changed from 0 to 3." in banner
    assert "It failed on paper." in banner


def test_an_overruled_link_says_why_and_later_passes_do_not_rescue_it(document):
    run, doubt = document("passed"), "Earlier trials have no returns on these dates."
    links = run["links"] | {"historical": run["links"]["historical"] | {"status": "inconclusive", "reason": doubt}}
    source = views.page(run | {"links": links, "verdict": "inconclusive"})
    assert doubt in source
    assert source.count("does not make up for the first link") == 3
    assert "Every link must pass" in source.split("</header>")[0]


def test_a_paper_check_on_fills_shows_their_execution(document, results):
    closes = pd.Series(results.model.simulate(paths=1, steps=100, seed=2)[0], pd.bdate_range("2024-01-01", periods=100))
    fills = pd.DataFrame({"quantity": [1, -1], "price": closes.iloc[[40, 80]]})
    market = mp.Market(closes, kind="levels")
    filled = mp.compare_fills(fills, mp.strategies.mean_reversion, market, params={"window": 20}, cost_per_unit=0.01)
    paper = mp.paper_check(results.blend, filled).to_dict(arrays=True)
    links = {"historical": {"status": "pass", "reason": "As audited."}, "paper": paper}
    source = views.page(document("blend") | {"links": links, "verdict": paper["status"]})
    assert f"Missed</th><td>{filled.missed}<" in source
    assert "Predicted 90% range" in source
    assert source.split("</header>")[0].count("not run") == 3


def test_charts_are_labelled_for_what_they_hold(page):
    assert "Running P&L" in page("passed").chart_text
    assert all(label in page("failed").chart_text for label in ("Growth of 1", "Benchmark", "2021", "Plain PBO"))
    assert "Period" in page("single").chart_text
    assert "PBO" not in page("single").chart_text + page("blend").chart_text


def test_names_come_out_as_typed(awkward, page):
    assert f"Winner of 4 trials: {awkward}" in page(awkward).text
    assert f"Winner: {awkward}" in page(awkward).chart_text
    assert page(awkward).chart_text.count(awkward) >= 3  # the legends, and the parameter's axis
    assert "script" not in page(awkward).tags


def test_control_characters_are_spelt_out(page):
    shown = page("a\x1b[2J\u202e\x00b")
    assert "a\\x1b[2J\\u202e\\x00b" in shown.text
    assert not set("\x1b\u202e\x00") & set(shown.source)


def test_the_file_is_the_same_whatever_the_users_matplotlib_settings(document, page, tmp_path):
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black", "font.size": 30}):
        views.page(document("single"), tmp_path / "report.html")
        assert matplotlib.rcParams["font.size"] == 30
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == page("single").source


def test_a_document_without_arrays_is_refused(results):
    with pytest.raises(mp.InputError, match="arrays=True"):
        views.page(results.failed.to_dict())


@pytest.mark.parametrize("case", ["idle", "ruined", "tiny", "explosive"])
def test_degenerate_records_are_drawn(case, rng):
    returns = rng.normal(0.001, 0.01, (8 if case == "tiny" else 300, 3))
    if case == "idle":
        returns = np.c_[np.zeros(300), returns[:, :2] - 0.01]
    if case == "ruined":
        returns[150] = -1
    result = mp.audit(mp.Trials(returns * 4 + 0.05 if case == "explosive" else returns, periods_per_year=252))
    source = result.to_html()
    assert f"mp-verdict mp-{result.verdict}" in source
    assert not re.search(r"\b(None|nan|inf)\b", source)
    assert ("Growth of 1 (log scale)" in source) == (case in ("explosive", "idle"))


def test_the_page_stays_small_at_ten_thousand_trials(rng):
    returns = pd.DataFrame(rng.normal(0, 0.01, (640, 10_000)), pd.bdate_range("2020-01-01", periods=640))
    params = [{"fast": fast, "slow": slow} for fast in range(100) for slow in range(100)]
    assert len(mp.audit(mp.Trials(returns, params=params)).to_html().encode()) < 2_000_000


def test_rounding_never_hides_which_side_a_figure_is_on():
    assert [words.percent(share) for share in (0, 0.001, 0.999, 1, None)] == ["0%", "<1%", ">99%", "100%", "n/a"]
    assert words.beside(0.4996, 0.5, 2) == "0.4996"
    assert words.number(-0.001) == "0.00"
