"""The compiled draws and recursions, against SciPy and NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, special, stats

from manypaths.models import GBM, RandomWalk
from manypaths.models.draws import fill_normal
from manypaths.models.recursions import integrate
from manypaths.models.shocks import apply_law, checked_law, normal_to_mixing, t_to_normal


def test_normal_draws_are_normal_out_to_the_tails_and_independent(rng):
    z = np.empty(8_000_000)
    fill_normal(z, rng)
    edges = np.array([-np.inf, *np.linspace(-4.5, 4.5, 181), np.inf])
    assert stats.chisquare(np.histogram(z, edges)[0], len(z) * np.diff(special.ndtr(edges))).pvalue > 0.001
    for series in (z, z * z - 1):
        for lag in (1, 2, 1250):
            assert abs(series[lag:] @ series[:-lag] / (series @ series)) < 4 / len(z) ** 0.5


@given(st.integers(1, 9), st.floats(-0.9, 1), st.sampled_from(["prices", "levels"]))
def test_the_recursion_is_a_linear_filter(paths, phi, kind):
    shocks = np.random.default_rng(paths).standard_normal((paths, 50))
    into, back = (np.log, np.exp) if kind == "prices" else (np.asarray, np.asarray)
    driven = 0.01 + 0.3 * shocks
    driven[:, 0] = into(5.0) - into(2.0)
    integrate(shocks, kind, 5.0, phi=phi, level=2.0, drift=0.01, scale=0.3)
    np.testing.assert_allclose(shocks, back(into(2.0) + signal.lfilter([1], [1, -phi], driven)), rtol=1e-11, atol=1e-11)


@pytest.mark.parametrize("df", [2.5, 5, 40])
def test_tabulated_laws_match_scipy(df):
    z = np.linspace(-6, 6, 1001)
    t, mixing = z.copy(), z.copy()
    apply_law(t, df, None)
    np.testing.assert_allclose(t, stats.t.ppf(special.ndtr(z), df) * (1 - 2 / df) ** 0.5, rtol=1e-3, atol=1e-6)
    normal_to_mixing(mixing, df)
    np.testing.assert_allclose(mixing, np.sqrt(df / stats.chi2.isf(special.ndtr(z), df)), rtol=1e-3)
    back = stats.t.ppf(special.ndtr(z[200:-200]), df)
    t_to_normal(back, df)
    np.testing.assert_allclose(back, z[200:-200], atol=1e-3)


def test_resampled_shocks_draw_every_residual_equally(rng):
    residuals, z = checked_law(None, rng.exponential(size=40))["residuals"], rng.standard_normal(200_000)
    apply_law(z, None, residuals)
    values, counts = np.unique(z, return_counts=True)
    assert np.array_equal(values, residuals)
    assert stats.chisquare(counts).pvalue > 0.001


def test_gbm_grows_at_mu_and_its_log_at_mu_less_half_the_variance():
    last = GBM(0.002, 0.05, start=1).simulate(paths=40_000, steps=101)[:, -1]
    assert last.mean() == pytest.approx(np.exp(0.2), rel=0.01)
    assert stats.kstest(np.log(last), "norm", (100 * (0.002 - 0.05**2 / 2), 0.5)).pvalue > 0.001


@pytest.mark.parametrize("family", [GBM, RandomWalk])
def test_walks_recover_their_parameters(family):
    correlation = [[1, 0.7, -0.3], [0.7, 1, 0], [-0.3, 0, 1]]
    truth = family([5e-4, 0, -5e-4], [0.01, 0.02, 0.015], correlation=correlation)
    model = family.fit(truth.simulate(paths=1, steps=200_000)[0])
    np.testing.assert_allclose(model.mu, truth.mu, atol=1.5e-4)
    np.testing.assert_allclose(model.sigma, truth.sigma, rtol=0.01)
    np.testing.assert_allclose(model.correlation, correlation, atol=0.01)
