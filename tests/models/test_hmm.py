import numpy as np
import pytest
from hmmlearn.hmm import GaussianHMM
from hypothesis import given
from hypothesis import strategies as st

import manypaths as mp
from manypaths.models import GBM, HMM

TWO = HMM([[0.99, 0.01], [0.03, 0.97]], [1e-3, -2e-3], [0.008, 0.02])
THREE = HMM([[0.97, 0.02, 0.01], [0.03, 0.94, 0.03], [0.02, 0.05, 0.93]], [5e-4, 0, -1e-3], [0.005, 0.012, 0.03])
BY_MEAN = HMM([[0.95, 0.05], [0.1, 0.9]], [0.004, -0.008], [0.005, 0.006])


def returns(prices):
    return np.diff(np.log(prices))[:, None]


@given(st.integers(0, 10**6), st.integers(2, 4))
def test_likelihood_and_regimes_match_hmmlearn(seed, states):
    rng = np.random.default_rng(seed)
    initial, *transitions = rng.dirichlet(np.ones(states), states + 1)
    model = HMM(transitions, rng.normal(0, 0.01, states), rng.uniform(0.002, 0.03, states), initial=initial)
    prices = GBM(0, 0.02, df=2.5).simulate(paths=1, steps=400, seed=seed)[0]
    peer = GaussianHMM(states)
    peer.startprob_, peer.transmat_ = initial, model.transitions
    peer.means_, peer.covars_ = model.mu[:, None], model.sigma[:, None] ** 2
    assert model.log_likelihood(prices) == pytest.approx(peer.score(returns(prices)), rel=1e-9)
    assert np.array_equal(model.decode(prices), peer.predict(returns(prices)))


def test_the_fit_is_as_likely_as_hmmlearns_best():
    prices = TWO.simulate(paths=1, steps=2500)[0]
    percent = 100 * returns(prices)
    best = max(GaussianHMM(2, n_iter=200, tol=1e-5, random_state=s).fit(percent).score(percent) for s in range(3))
    # hmmlearn also fits the first regime, which is worth up to the log of its share.
    assert HMM.fit(prices).log_likelihood() - len(percent) * np.log(100) == pytest.approx(best, abs=2)


@pytest.mark.parametrize("truth", [TWO, THREE, BY_MEAN])
def test_parameters_are_recovered(truth):
    model = HMM.fit(truth.simulate(paths=1, steps=40_000)[0], states=len(truth.mu))
    np.testing.assert_allclose(model.transitions, truth.transitions, atol=0.012)
    np.testing.assert_allclose(model.sigma, truth.sigma, rtol=0.03)
    assert (np.abs(model.mu - truth.mu) < 0.05 * truth.sigma).all()


def test_regimes_label_each_move_calmest_first(rng):
    stormy = np.arange(2000) % 400 < 100
    model = HMM.fit(np.exp(np.append(0, np.cumsum(np.where(stormy, 0.03, 0.01) * rng.standard_normal(2000)))))
    assert (model.regimes == stormy).mean() > 0.97
    assert not model.regimes.flags.writeable


def test_a_regime_entered_once_is_not_a_trap(rng):
    moves = np.where(np.arange(2000) < 1600, 0.005, 0.03) * rng.standard_normal(2000)
    paths = HMM.fit(np.exp(moves.cumsum())).simulate(paths=3000)
    assert np.diff(np.log(paths)).var() == pytest.approx(moves.var(), rel=0.08)


def test_regimes_that_may_be_noise_are_noted_and_carry_no_trend(rng):
    model = HMM.fit(GBM(0, 0.01).simulate(paths=1, steps=1500)[0])
    assert "may be noise" in model.summary()
    assert model.mu[0] == model.mu[1]
    stale = np.exp(np.cumsum(0.01 * rng.standard_normal(1500) * (rng.random(1500) < 0.5)))
    assert "single moves" in HMM.fit(stale).summary()


def test_decoding_needs_a_market_of_the_models_kind():
    with pytest.raises(mp.InputError, match="not fitted"):
        TWO.decode()
    with pytest.raises(mp.InputError, match="one series of prices"):
        TWO.decode(mp.Market([1, 2, 3, 5], kind="levels"))
