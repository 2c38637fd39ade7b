from functools import cache
from html.parser import HTMLParser
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import manypaths as mp
from manypaths.report import views

AWKWARD = ["<script>alert(1)</script>", "$x^$", "[red]a[/red]", "_a & b \\$", "金 {{ 7 * 7 }}"]


@pytest.fixture(scope="session")
def results():
    """A result of each kind that reports differ on."""
    rng, days = np.random.default_rng(0), pd.bdate_range("2019-01-01", periods=900)
    model = mp.models.OU(mu=0, kappa=0.08, sigma=1)
    spread = pd.Series(model.simulate(paths=1, steps=900, seed=1)[0], days)
    grid = {"window": [20, 40, 60], "entry": [1.0, 1.5, 2.0]}
    trials = mp.search(mp.strategies.mean_reversion, mp.Market(spread, kind="levels"), grid=grid, cost_per_unit=0.01)
    passed = mp.validate(trials, paths=100, replays=100)
    noise = pd.DataFrame(rng.normal(0, 0.01, (900, 12)), days)
    losing = pd.Series(rng.normal(-0.3, 0.7, 200), pd.bdate_range("2023-01-02", periods=200))
    return SimpleNamespace(
        model=model,
        trials=trials,
        passed=passed,
        failed=mp.audit(
            mp.Trials(noise), benchmark=pd.Series(rng.normal(0.0004, 0.01, 900), days), regimes="auto", workers=1
        ),
        short=mp.audit(mp.Trials(rng.normal(0.01, 0.04, (36, 4)), periods_per_year=12)),
        single=mp.audit(mp.Trials(rng.normal(0.002, 0.01, 900), periods_per_year=252)),
        blend=mp.audit(trials, select="blend"),
        paper=mp.paper_check(passed, losing),
    )


@pytest.fixture(scope="session")
def document(results):
    """The document of a named result, or of an audit whose winner, and every other text of a user's, is `name`."""

    @cache
    def make(name):
        if name == "paper":
            run, paper = make("passed"), results.paper.to_dict(arrays=True)
            own = {"verdict": paper["status"], "reasons": [paper["reason"]], "next_step": "Stop trading it."}
            recorded = {"name": "fade", "run_id": 3, "stage": "research", "stage_reason": "It failed on paper."}
            recorded |= {"changes": ["The seed changed from 0 to 3."], "provenance": {"data hash": "ab" * 32}}
            return run | own | recorded | {"links": run["links"] | {"paper": paper}}
        if hasattr(results, name):
            return getattr(results, name).to_dict(arrays=True)
        returns = np.random.default_rng(1).normal([0.004, 0, 0, 0], 0.01, (120, 4))
        params = [{name: size, "kind": kind} for kind in (name, "plain") for size in (1, 2)]
        trials = mp.Trials(pd.DataFrame(returns, columns=[name, *"abc"]), periods_per_year=252, params=params)
        return mp.audit(trials).to_dict(arrays=True) | {"name": name, "notes": [name], "provenance": {"file": name}}

    return make


@pytest.fixture(scope="session")
def page(document):
    return cache(lambda name: Parsed(views.page(document(name))))


@pytest.fixture(params=AWKWARD)
def awkward(request):
    return request.param


class Parsed(HTMLParser):
    """A page's source, its tags, and its text within charts and outside them."""

    def __init__(self, source):
        super().__init__()
        self.source, self.tags, self.text, self.chart_text, self.within = source, [], "", "", None
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.within = tag if tag in ("svg", "style") else self.within

    def handle_endtag(self, tag):
        self.within = None if tag == self.within else self.within

    def handle_data(self, data):
        if self.within == "svg":
            self.chart_text += data
        elif self.within is None:
            self.text += data
