import numpy as np
import pandas as pd
import pytest
from scipy import stats

import manypaths as mp
from manypaths.models import GARCH, GBM, OU, Copula, RandomWalk, check_fit
from manypaths.models.dependence import kernel_smoothed

CORRELATION = np.array([[1, 0.7, -0.3], [0.7, 1, 0.0], [-0.3, 0.0, 1]])


@pytest.mark.parametrize("df", [None, 3])
def test_shocks_have_the_joint_law_of_scipy_and_their_own_marginals(rng, df):
    z = np.diff(Copula([RandomWalk(0, 1)] * 3, CORRELATION, df=df).simulate(paths=1, steps=400_001)[0], axis=0)
    assert stats.kstest(z[:, 2], "norm").pvalue > 0.001
    reference = stats.multivariate_t(shape=CORRELATION, df=df or np.inf).rvs(400_000, random_state=rng)
    for share in (0.01, 0.2):
        ours, theirs = ((x < np.quantile(x, share, axis=0)).astype(float) for x in (z, reference))
        assert (np.abs(ours.T @ ours - theirs.T @ theirs) <= 5 * np.sqrt(theirs.T @ theirs + 1)).all()


@pytest.mark.parametrize("df", [None, 4])
def test_dependence_and_dynamics_are_recovered(df):
    models = [OU(1, 0.1, 2), RandomWalk(0, 1, df=5), GARCH(0.05, 0.1, 0.85, kind="levels")]
    market = mp.Market(Copula(models, CORRELATION, df=df).simulate(paths=1, steps=10_000)[0], kind="levels")
    model = Copula.fit(market)
    assert [type(each) for each in model.models] == [OU, RandomWalk, GARCH]
    assert (model.models[0].kappa, model.models[2].alpha) == pytest.approx((0.1, 0.1), abs=0.02)
    np.testing.assert_allclose(model.correlation, CORRELATION, atol=0.03)
    assert model.df > 30 if df is None else model.df == pytest.approx(df, abs=0.5)
    assert not check_fit(model, paths=100).misses


def test_paths_keep_the_correlation_that_shared_volatility_gives(rng):
    stormy = (np.arange(3000) % 500 < 80)[:, None]
    moves = 0.01 * rng.standard_normal((3000, 3)) + np.where(stormy, 0.03, 0.002) * rng.standard_normal((3000, 1))
    model = Copula.fit(np.exp(moves.cumsum(axis=0)))
    drawn = np.diff(np.log(model.simulate(paths=100)), axis=1)
    np.testing.assert_allclose(np.mean([np.corrcoef(x.T) for x in drawn], axis=0), np.corrcoef(moves.T), atol=0.04)
    assert "Moved the copula's correlations" in model.summary()


def test_only_the_t_copula_reproduces_joint_crashes():
    prices = Copula([GBM(0, 0.01)] * 5, 0.3, df=3).simulate(paths=1, steps=3000)[0]
    assert "joint crash frequency" in check_fit(Copula.fit(prices, family="gaussian")).misses
    assert "joint crash frequency" in check_fit(Copula.fit(prices, family="t")).reproduces


def test_smoothed_shocks_follow_scipys_kernel_density(rng):
    shocks = rng.uniform(size=50)
    density = stats.gaussian_kde(shocks, 0.9 * 50**-0.2 * shocks.std() / shocks.std(ddof=1))
    smoothed = kernel_smoothed(shocks)
    for point in (-0.1, 0.2, 0.5, 1.05):
        assert (smoothed < point).mean() == pytest.approx(density.integrate_box_1d(-np.inf, point), abs=0.001)


def test_kernel_marginals_go_beyond_the_moves_that_were_seen():
    prices = GBM(0, [0.01, 0.02], correlation=0.5).simulate(paths=1, steps=200)[0]
    models = (Copula.fit(prices, marginals=law, dynamics="none") for law in ("empirical", "kernel"))
    empirical, kernel = (np.diff(np.log(model.simulate(paths=200)[:, :, 0])) for model in models)
    assert len(np.unique(empirical.round(9))) <= 199 < 10_000 < len(np.unique(kernel.round(9)))
    assert kernel.min() < empirical.min()


def test_assets_that_move_as_one_are_allowed():
    prices = GBM(0, 0.01).simulate(paths=1, steps=400)[0]
    drawn = np.diff(np.log(Copula.fit(np.column_stack([prices, 2 * prices])).simulate(paths=1)[0]), axis=0)
    assert np.corrcoef(drawn.T)[0, 1] > 0.999


def test_refusals_name_the_column_or_the_remedy(rng):
    frame = pd.DataFrame({"basis": OU(0, 0.2, 1).simulate(paths=1, steps=500)[0], "trend": rng.random(500).cumsum()})
    with pytest.raises(mp.ModelMismatch, match=r"column 'trend'.*no evidence"):
        Copula.fit(mp.Market(frame, kind="levels"), dynamics="ou")
    with pytest.raises(mp.ModelMismatch, match="more columns"):
        Copula.fit(frame["trend"])
    with pytest.raises(mp.ModelMismatch, match="two rows for each asset"):
        Copula.fit(GBM(0, [0.01] * 40).simulate(paths=1, steps=60)[0])
