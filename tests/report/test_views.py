import re

import matplotlib
import numpy as np
import pytest
from matplotlib._pylab_helpers import Gcf

import manypaths as mp
from manypaths.report import views

PICTURED = {
    "audit": lambda r: r.failed,
    "validation": lambda r: r.passed,
    "pbo": lambda r: mp.pbo(r.trials.returns, blocks=6),
    "dsr": lambda r: r.failed.dsr,
    "luck": lambda r: r.failed.luck,
    "stability": lambda r: r.passed.audit.stability,
    "replay": lambda r: r.passed.links["historical"].replay,
    "comparison": lambda r: r.passed.links["synthetic"],
    "synthetic": lambda r: r.passed.links["synthetic"].generators[0].run,
    "grid": lambda r: mp.synthetic_backtest(
        mp.strategies.mean_reversion, r.model, grid={"window": [20, 40]}, paths=30, steps=200, periods_per_year=252
    ),
    "fit": lambda r: r.passed.links["synthetic"].generators[-1].fit,
    "stress": lambda r: r.passed.links["stress"],
    "walk-forward": lambda r: r.passed.links["walk_forward"].rolling,
    "cpcv": lambda r: r.passed.links["walk_forward"].cpcv,
    "paper": lambda r: r.paper,
    "undated paper": lambda r: mp.paper_check(r.single, np.random.default_rng(0).normal(-0.004, 0.01, 100)),
    "exits": lambda r: mp.optimal_exits(r.model, entry=-2),
}


@pytest.mark.parametrize("name", PICTURED)
def test_a_result_plots_and_shows_itself_leaving_no_state(name, results):
    result, settings, figures = PICTURED[name](results), dict.copy(matplotlib.rcParams), Gcf.get_num_fig_managers()
    figure = result.plot()
    assert figure.axes
    assert all(axes.has_data() for axes in figure.axes)
    assert ("mp-verdict" if name in ("audit", "validation") else "<svg") in views.notebook(result)
    assert (dict.copy(matplotlib.rcParams), Gcf.get_num_fig_managers()) == (settings, figures)


def test_a_figure_shows_in_a_notebook_with_names_as_typed(document):
    figure = views.figure(document("$x^$"))
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert "Winner: $x^$" in [text.get_text() for text in figure.axes[0].get_legend().get_texts()]


def test_the_hatched_share_of_the_logits_is_the_pbo(rng):
    result = mp.pbo(rng.normal(0, 0.01, (200, 3)), blocks=8)
    assert (result.logits == 0).any()
    overfit, rest = (patch.get_data().values.sum() for patch in result.plot().axes[0].patches)
    assert (overfit, rest) == pytest.approx((result.value, 1 - result.value))


def test_the_star_is_on_the_winners_cell(results):
    audit = results.passed.audit
    axes = audit.stability.plot().axes[0]
    ((x, y),) = axes.lines[-1].get_xydata().astype(int)
    named = {axes.get_xlabel(): axes.get_xticklabels()[x], axes.get_ylabel(): axes.get_yticklabels()[y]}
    assert {name: float(label.get_text()) for name, label in named.items()} == dict(audit.params)
    assert axes.collections[0].get_array()[y, x] == pytest.approx(audit.sharpe)


def test_a_result_with_no_picture_says_so_and_still_has_a_table(results):
    expected = results.single.expected_sharpe
    with pytest.raises(mp.InputError, match="ExpectedSharpe has nothing to plot"):
        expected.plot()
    assert f"{expected.value:.3g}" in expected._repr_html_()


def test_a_notebook_view_styles_nothing_but_itself(results):
    (style,) = re.findall(r"<style.*?>(.*?)</style>", results.failed.luck._repr_html_(), re.DOTALL)
    style = re.sub(r"/\*.*?\*/|\([^()]*\)", "", style, flags=re.DOTALL)
    selectors = [one.strip() for group in re.findall(r"([^{}]+)\{", style) for one in group.split(",")]
    assert len(selectors) > 50
    assert [one for one in selectors if not one.startswith((".manypaths", "@"))] == []
