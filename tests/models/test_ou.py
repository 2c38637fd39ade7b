"""OU, and the guard that keeps every generator from inventing mean reversion."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.tsa.adfvalues import mackinnonp

import manypaths as mp
from manypaths.models import GARCH, GBM, HMM, OU, BlockBootstrap, Copula, MarkovChain, RandomWalk
from manypaths.models.reversion import kappa_bias, trailing_deviation, unit_root_p_value


def accepted(histories):
    models = []
    for history in histories:
        with suppress(mp.ModelMismatch):
            models.append(OU.fit(history))
    return models


def test_one_step_has_the_exact_deviation_not_the_variance():
    step = OU(0, 0.05, 2, start=10).simulate(paths=100_000, steps=2)[:, 1]
    assert step.std() == pytest.approx(1.951, abs=0.015)
    assert step.mean() == pytest.approx(10 * np.exp(-0.05), abs=0.02)


def test_a_fast_process_has_no_euler_error():
    x = OU(0, 0.5, 1).simulate(paths=1, steps=400_000)[0]
    assert (x.var(), np.corrcoef(x[1:], x[:-1])[0, 1]) == pytest.approx((1, np.exp(-0.5)), rel=0.01)


@pytest.mark.parametrize("truth", [OU(2, 0.05, 1.5), OU(-1, 0.7, 0.2), OU(30, 0.1, 0.02, kind="prices")])
def test_parameters_are_recovered(truth):
    model = OU.fit(mp.Market(truth.simulate(paths=1, steps=100_000)[0], kind=truth.kind))
    assert model.mu == pytest.approx(truth.mu, abs=0.1 * truth.stationary_sd)
    assert model.kappa == pytest.approx(truth.kappa, rel=0.06)
    assert model.sigma == pytest.approx(truth.sigma, rel=0.01)


@pytest.mark.parametrize(
    ("kappa", "n", "bias", "tolerance"),
    [
        (0.05, 1250, 0.0032830852, 0.0004),
        (0.05, 250, 0.016415426, 0.002),
        (0.01, 250, 0.016080603, 0.004),
        (0.5, 250, 0.022031449, 0.002),
    ],
)
def test_least_squares_has_the_bias_of_tang_and_chen(kappa, n, bias, tolerance):
    assert kappa_bias(kappa, n) == pytest.approx(bias, rel=1e-7)
    x = OU(0, kappa, 1).simulate(paths=8000, steps=n + 401)[:, 400:]
    before = x[:, :-1] - x[:, :-1].mean(axis=1, keepdims=True)
    slopes = (before * x[:, 1:]).sum(axis=1) / (before * before).sum(axis=1)
    assert -np.log(slopes).mean() - kappa == pytest.approx(bias, abs=tolerance)


def test_true_samples_are_accepted_and_their_speed_is_unbiased():
    models = accepted(OU(0, 0.05, 1).simulate(paths=400, steps=1250))
    assert len(models) >= 0.95 * 400
    assert np.mean([model.kappa for model in models]) == pytest.approx(0.05, abs=0.0015)


@pytest.mark.parametrize("shocks", ["normal", "fat", "calming", "compounding"])
def test_random_walks_are_refused(rng, shocks):
    moves = rng.standard_t(3, (300, 1250)) if shocks == "fat" else rng.standard_normal((300, 1250))
    if shocks == "calming":
        moves[:, :200] *= 5
    walks = moves.cumsum(axis=1)
    assert len(accepted(np.exp(0.02 * walks) if shocks == "compounding" else walks)) <= 30


def test_reversion_is_seen_through_wild_spells():
    wild = GARCH(0.02, 0.1, 0.89, df=5, kind="levels", reversion=0.03)
    assert len(accepted(wild.simulate(paths=100, steps=1250))) >= 85


def test_the_unit_root_test_matches_weighted_least_squares(rng):
    x = pd.Series(rng.standard_t(5, 100).cumsum())
    design = pd.concat([x.shift(), *(x.diff().shift(lag) for lag in range(1, 5))], axis=1)[5:].to_numpy()
    fit = sm.WLS(x.diff()[5:].to_numpy(), sm.add_constant(design), trailing_deviation(np.diff(x))[4:] ** -2).fit()
    expected = mackinnonp(fit.params[1] / max(fit.bse[1], fit.HC0_se[1]), "c")
    assert unit_root_p_value(x.to_numpy()) == pytest.approx(expected)


def test_a_refusal_names_a_model_that_suits(rng):
    with pytest.raises(mp.ModelMismatch, match=r"no evidence of mean reversion.*RandomWalk"):
        OU.fit(np.cumsum(0.1 + rng.standard_normal(1000)))
    with pytest.raises(mp.ModelMismatch, match="pass the levels"):
        OU.fit(rng.standard_normal(1000))


def test_a_level_shift_is_refused_or_noted():
    shifted = OU(0, 0.1, 1).simulate(paths=20, steps=1500) + 5 * (np.arange(1500) > 700)
    models = accepted(shifted)
    assert models
    assert all("shifts near row" in " ".join(model.notes) for model in models)


def test_the_half_life_is_in_periods_whatever_the_calendar():
    x = OU(0, 0.05, 1).simulate(paths=1, steps=2000)[0]
    bare, daily = OU.fit(x), OU.fit(mp.Market(x, kind="levels", periods_per_year=252))
    assert bare.half_life == daily.half_life
    assert f"{daily.half_life:.4g} periods ({daily.half_life / 252:.4g} years)" in daily.summary()


def test_resampled_residuals_keep_fat_tails():
    x = OU(0, 0.1, 1, df=4).simulate(paths=1, steps=3000)[0]
    normal, fat = (np.diff(OU.fit(x, shocks=law).simulate(paths=50)).ravel() for law in ("normal", "resampled"))
    assert abs(stats.kurtosis(normal)) < 0.1
    assert stats.kurtosis(fat) == pytest.approx(stats.kurtosis(np.diff(x)), rel=0.3)


def test_uncertainty_doubles_the_variance_of_a_refitted_speed():
    x = OU(0, 0.2, 1).simulate(paths=1, steps=1000)[0]
    sure, unsure = (accepted(OU.fit(x, uncertainty=doubt).simulate(paths=300)) for doubt in (False, True))
    assert np.var([m.kappa for m in unsure]) / np.var([m.kappa for m in sure]) == pytest.approx(2, abs=0.5)


@pytest.mark.parametrize("family", [GARCH, HMM, MarkovChain, BlockBootstrap])
def test_real_reversion_is_kept(family):
    x = OU(5, 0.1, 1).simulate(paths=1, steps=4000)[0]
    paths = family.fit(mp.Market(x, kind="levels")).simulate(paths=100)
    assert (paths.mean(), paths.std()) == pytest.approx((x.mean(), x.std()), rel=0.07)


def test_a_bounce_is_not_counted_as_reversion():
    truth = GARCH(1, 0, 0, echo=-0.4, kind="levels", reversion=0.03)
    market = mp.Market(truth.simulate(paths=1, steps=30_000)[0], kind="levels")
    model = GARCH.fit(market)
    assert (model.reversion, model.echo) == pytest.approx((0.03, -0.4), rel=0.15)
    assert "too fast" in " ".join(OU.fit(market).notes)


@pytest.mark.parametrize("truth", [GBM(5e-5, 0.01), RandomWalk(0, 1)], ids=["prices", "levels"])
@pytest.mark.parametrize("family", [None, OU, GARCH, HMM, MarkovChain, BlockBootstrap, Copula])
def test_no_generator_invents_an_edge_on_random_walks(truth, family):
    family = family or type(truth)
    walks = 30 if family in (GARCH, HMM) else 120
    total = 0.0
    for seed, pair in enumerate(truth.simulate(paths=2 * walks, steps=1250).reshape(walks, 2, -1)):
        with suppress(mp.ModelMismatch):
            if family is Copula:
                model = Copula.fit(mp.Market(pair.T, kind=truth.kind), family="gaussian").models[0]
            else:
                model = family.fit(mp.Market(pair[0], kind=truth.kind))
            options = {"paths": 32, "seed": seed, "params": {"window": 60}, "periods_per_year": 252}
            total += mp.synthetic_backtest(mp.strategies.mean_reversion, model, **options).sharpe.mean()
    assert total / walks < 0.1
