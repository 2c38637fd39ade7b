import dataclasses
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import manypaths as mp
from manypaths.models import GARCH, GBM, MarkovChain, check_fit

THREE = np.array([[0.9, 0.1, 0.0], [0.03, 0.94, 0.03], [0.2, 0.1, 0.7]])
SECOND_ORDER = np.array([[0.9, 0.1], [0.3, 0.7], [0.6, 0.4], [0.15, 0.85]])


@pytest.mark.parametrize(("transitions", "order"), [(THREE, 1), (SECOND_ORDER, 2)])
def test_transitions_are_recovered(transitions, order):
    labels = MarkovChain(transitions).simulate(paths=1, steps=200_000)[0]
    model = MarkovChain.fit(labels, order=order)
    assert model.order == order
    np.testing.assert_allclose(model.transitions, transitions, atol=0.012)
    assert (model.transitions[transitions == 0] == 0).all()


@given(st.integers(0, 10**6), st.integers(2, 3), st.integers(1, 3))
def test_probabilities_are_counted_shares(seed, states, order):
    labels = np.random.default_rng(seed).integers(states, size=700).tolist()
    runs = Counter(tuple(labels[t : t + order + 1]) for t in range(len(labels) - order))
    fitted = MarkovChain.fit_labels(labels, order=order).transitions.reshape((states,) * (order + 1))
    for run, count in runs.items():
        assert fitted[run] == pytest.approx(count / sum(runs[*run[:-1], last] for last in range(states)))


@pytest.mark.parametrize("transitions", [THREE, SECOND_ORDER, np.array([[0.0, 1], [1, 0]])])
def test_an_explicit_chain_starts_in_its_long_run_law(transitions):
    paths = MarkovChain(transitions).simulate(paths=20_000, steps=200)
    shares = [np.bincount(paths[:, step]) / 20_000 for step in (0, 1, 199)]
    np.testing.assert_allclose(shares[:2], [shares[2]] * 2, atol=0.015)


def test_a_fitted_chain_starts_from_the_empirical_distribution():
    paths = MarkovChain.fit(["calm"] * 70 + ["storm"] * 30).simulate(paths=10_000)
    assert paths.shape == (10_000, 100)
    assert (paths[:, 0] == "calm").mean() == pytest.approx(0.7, abs=0.015)


def test_states_never_left_or_never_seen():
    labels = pd.Categorical(["bid", "ask"] * 30 + ["halt"], categories=["bid", "ask", "halt", "auction"])
    model = MarkovChain.fit(labels)
    np.testing.assert_allclose(model.transitions[2], [30 / 61, 30 / 61, 1 / 61, 0])
    assert set(model.simulate(paths=200).ravel()) == {"bid", "ask", "halt"}
    assert "'auction' never occurs" in model.summary()
    assert "never left" in model.summary()


def test_an_unseen_context_borrows_from_a_shorter_one():
    model = MarkovChain.fit_labels(list("abc") * 40, order=2)
    assert model.transitions[1 * 3 + 1].tolist() == [0, 0, 1]  # after b, b: as after b


def test_an_order_that_the_sample_cannot_support_is_refused(rng):
    with pytest.raises(mp.ModelMismatch, match=r"needs 3,840 transitions.*order 2"):
        MarkovChain.fit_labels(rng.integers(4, size=500), order=4)
    with pytest.raises(mp.ModelMismatch, match="fewer buckets"):
        MarkovChain.fit(GBM(0, 0.01).simulate(paths=1, steps=1250)[0], order=3, buckets=5)
    with pytest.raises(mp.ModelMismatch, match="fewer states"):
        MarkovChain.fit_labels(rng.standard_normal(300))


@pytest.mark.parametrize(
    ("labels", "options", "words"),
    [
        (["a", None, "b"], {}, "row 1 is missing"),
        (["a"] * 9, {}, "never changes"),
        ([], {}, "never changes"),
        (["a", "b", "c"], {"labels": ["a", "b"]}, "Row 2"),
        (np.zeros((4, 4)), {}, "one list"),
        ([[1], [2, 3]], {}, "text or numbers"),
    ],
)
def test_bad_labels_are_refused(labels, options, words):
    with pytest.raises(mp.InputError, match=words):
        MarkovChain.fit_labels(labels, **options)


def test_labels_are_told_from_prices_in_whole_ticks(rng):
    assert MarkovChain.fit(rng.integers(1, 4, 500).astype(float)).kind == "labels"
    assert MarkovChain.fit(1000 + rng.choice([-1, 1], 500).cumsum()).kind == "prices"


def test_labels_dated_newest_first_are_put_in_order():
    labels = pd.Series(list("abc") * 20, pd.date_range("2024-01-01", periods=60))
    assert MarkovChain.fit(labels[::-1]).transitions[0].tolist() == [0, 1, 0]


def test_labels_cannot_be_traded_until_they_have_moves():
    chain, rule = MarkovChain(THREE), mp.strategies.mean_reversion
    with pytest.raises(mp.InputError, match="labels"):
        mp.synthetic_backtest(rule, chain, steps=99, params={"window": 9}, periods_per_year=252)
    with pytest.raises(mp.InputError, match="labels"):
        check_fit(chain, np.arange(99.0))
    moves = np.diff(np.log(dataclasses.replace(chain, moves=[-0.01, 0, 0.01]).simulate(paths=5, steps=99)))
    assert np.array_equal(np.rint(100 * moves) + 1, chain.simulate(paths=5, steps=99)[:, 1:])


def test_bucketed_returns_keep_the_moves_and_their_memory():
    prices = GARCH(1e-4, 0, 0, echo=0.3).simulate(paths=1, steps=3000)[0]
    history = np.diff(np.log(prices))
    moves = np.diff(np.log(MarkovChain.fit(prices, buckets=8).simulate(paths=50)))
    assert np.abs(np.subtract.outer(moves[0], history)).min(axis=1).max() < 1e-12
    # A bucket forgets where in it a move fell, so what is kept is the autocovariance of the buckets' means.
    means = pd.Series(history).groupby(pd.qcut(history, 8), observed=True).transform("mean")
    kept = means.cov(means.shift()) / history.var()
    assert kept > 0.2
    assert np.corrcoef(moves[:, 1:].ravel(), moves[:, :-1].ravel())[0, 1] == pytest.approx(kept, abs=0.01)


def test_equal_moves_share_a_bucket(rng):
    model = MarkovChain.fit(mp.Market(rng.choice([-1, 0, 1], 900, p=[0.1, 0.8, 0.1]).cumsum(), kind="levels"))
    assert [set(sample) for sample in model.moves] == [{-1}, {0}, {1}]
    assert "3 buckets, not 5" in model.summary()
