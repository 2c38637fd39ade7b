"""Claims about vendor data, which the repository does not hold."""

import numpy as np
import pandas as pd
import pytest

import manypaths as mp
from manypaths.models import GARCH, GBM, OU, BlockBootstrap, Copula, check_fit
from manypaths.models.garch import estimate


@pytest.fixture
def read(real_data):
    return lambda name: pd.read_csv(real_data / name, index_col=0, parse_dates=True)


def test_the_garch_benchmark_of_fiorentini_calzolari_and_panattoni(real_data):
    percent = pd.read_csv(real_data / "markets/dem2gbp.csv").iloc[:, -1].to_numpy()
    fit = estimate(percent)
    np.testing.assert_allclose(fit.params, [-0.00619041, 0.0107613, 0.153134, 0.805974], rtol=0, atol=1e-6)
    assert fit.loglikelihood == pytest.approx(-1106.608, abs=0.001)
    errors = np.sqrt(np.diag(fit.model.compute_param_cov(fit.params.to_numpy(), robust=False)))
    np.testing.assert_allclose(errors, [0.00846212, 0.00285271, 0.0265228, 0.0335527], rtol=0, atol=1e-5)
    model = GARCH.fit(np.exp(np.append(0, percent.cumsum() / 100)))
    assert (1e4 * model.omega, model.alpha, model.beta) == pytest.approx((0.0107613, 0.153134, 0.805974), abs=1e-6)


@pytest.mark.parametrize("kind", ["prices", "levels"])
def test_gold_does_not_revert(read, kind):
    with pytest.raises(mp.ModelMismatch, match="no evidence"):
        OU.fit(mp.Market(read("metals/yahoo_gold_futures.csv")["Close"].dropna(), kind=kind))


@pytest.mark.parametrize("rows", [1250, 2520, 10_000])
def test_the_brent_wti_spread_reverts(read, rows):
    spread = (read("markets/eia_brent_daily.csv") - read("markets/eia_wti_daily.csv")).dropna()[-rows:]
    assert 1 < OU.fit(spread).half_life < 60
    assert BlockBootstrap.fit(mp.Market(spread, kind="levels")).reversion > 0


def test_the_negative_day_of_wti_points_to_levels(read):
    with pytest.raises(mp.InputError, match=r'2020-04-20.*kind="levels"'):
        GBM.fit(read("markets/eia_wti_daily.csv"))


def test_the_t_copula_is_closer_to_the_joint_crashes_of_twenty_stocks(read):
    panel = read("markets/panel_20_stocks_skfolio.csv.gz")
    t, gaussian = (
        {check.name: check for check in check_fit(Copula.fit(panel, family=family), paths=50).checks}
        for family in ("t", "gaussian")
    )
    crashes = "joint crash frequency"
    assert abs(t[crashes].median - t[crashes].history) < abs(gaussian[crashes].median - t[crashes].history)
    assert t["mean correlation"].ok
