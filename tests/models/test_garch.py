import dataclasses

import numpy as np
import pytest
from arch import arch_model
from scipy import stats

import manypaths as mp
from manypaths.models import GARCH, RandomWalk


def returns(prices):
    return np.diff(np.log(prices))


def test_paths_follow_the_variance_recursion_of_arch():
    model = GARCH(0.05, 0.04, 0.85, gamma=0.12, mu=0.1, kind="levels")
    moves = np.diff(model.simulate(paths=1, steps=1000)[0])
    shocks = np.diff(RandomWalk(0, 1).simulate(paths=1, steps=1000)[0])
    filtered = arch_model(moves, o=1).fix([0.1, 0.05, 0.04, 0.12, 0.85])
    np.testing.assert_allclose(filtered.std_resid[200:], shocks[200:], atol=1e-8)


@pytest.mark.parametrize(
    ("truth", "shocks"),
    [
        (GARCH(2e-6, 0.08, 0.9), "normal"),
        (GARCH(3e-6, 0.02, 0.88, gamma=0.12, df=6), "t"),
        (GARCH(3e-6, 0.1, 0.85, echo=0.2, df=8), "resampled"),
    ],
)
def test_parameters_are_recovered(truth, shocks):
    model = GARCH.fit(truth.simulate(paths=1, steps=30_000)[0], shocks=shocks)
    for name in ("alpha", "beta", "gamma", "echo"):
        assert getattr(model, name) == pytest.approx(getattr(truth, name), abs=0.02)
    assert model.omega == pytest.approx(truth.omega, rel=0.25)
    assert model.df == (pytest.approx(6, abs=0.6) if shocks == "t" else None)
    assert (model.gamma == 0) == (truth.gamma == 0)


def test_asymmetry_can_be_forced_either_way():
    prices = GARCH(3e-6, 0.02, 0.88, gamma=0.12).simulate(paths=1, steps=3000)[0]
    assert GARCH.fit(prices, asymmetric=False).gamma == 0 < GARCH.fit(prices, asymmetric=True).gamma
    with pytest.raises(mp.InputError, match="asymmetric"):
        GARCH.fit(prices, asymmetric="gjr")


@pytest.mark.parametrize("shocks", ["normal", "t", "resampled"])
def test_paths_keep_the_samples_drift_not_the_likelihoods(rng, shocks):
    stormy = np.arange(3000) % 500 >= 400
    moves = np.where(stormy, -0.0035, 0.0011) + np.where(stormy, 0.03, 0.006) * rng.standard_normal(3000)
    assert abs(arch_model(100 * moves).fit(disp="off").params["mu"] / 100 - moves.mean()) > 5e-4
    paths = GARCH.fit(np.exp(np.append(0, moves.cumsum())), shocks=shocks).simulate(paths=2000)
    assert returns(paths).mean() == pytest.approx(moves.mean(), abs=4e-5)


@pytest.mark.parametrize("trouble", ["rising", "falling", "outlier", "stale", "none"])
def test_awkward_histories_give_paths_with_their_variance(rng, trouble):
    moves = rng.standard_normal(2000)
    moves *= {
        "rising": np.exp(np.linspace(0, 4, 2000)),
        "falling": np.exp(np.linspace(4, 0, 2000)),
        "outlier": np.where(np.arange(2000) == 700, 25 / moves[700], 1),
        "stale": rng.random(2000) < 0.2,
        "none": 1,
    }[trouble]
    model = GARCH.fit(mp.Market(moves.cumsum(), kind="levels"))
    assert model.persistence <= 0.998 + 1e-12
    assert 0.75 < np.median(np.diff(model.simulate(paths=400)).var(axis=1)) / moves.var() < 1.4


def test_t_shocks_have_unit_variance():
    moves = np.diff(GARCH(4, 0, 0, df=5, kind="levels").simulate(paths=1, steps=100_000)[0])
    assert stats.kstest(moves, "t", (5, 0, 2 * (3 / 5) ** 0.5)).pvalue > 0.001


def test_four_times_omega_doubles_every_move():
    model = GARCH(2e-6, 0.08, 0.9, echo=0.1, df=4)
    stressed = dataclasses.replace(model, omega=8e-6)
    calm, wild = (returns(each.simulate(paths=9, steps=500)) for each in (model, stressed))
    np.testing.assert_allclose(wild, 2 * calm, atol=1e-12)
