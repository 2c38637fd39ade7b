"""What every generator promises, a user's own included."""

import dataclasses
import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import manypaths as mp
from manypaths.models import GARCH, GBM, HMM, OU, BlockBootstrap, Copula, MarkovChain, RandomWalk, check_fit, simulate

ROWS = 600
DATES = pd.bdate_range("2020-01-01", periods=ROWS)


@cache
def market(name):
    clustered = GARCH(4e-6, 0.1, 0.86, mu=4e-4, df=6, start=50)
    reverting = OU(3, 0.1, 1, start=-2)
    model = {
        "prices": clustered,
        "levels": reverting,
        "walk": RandomWalk(0.02, 1, start=-7),
        "reverting prices": OU(20, 0.1, 0.05, kind="prices"),
        "panel": Copula([clustered, GBM(0, 0.02), GBM(0, 0.01, start=3)], 0.5, df=5),
        "spreads": Copula([reverting, RandomWalk(0, 2)], -0.4),
    }[name]
    return mp.Market(pd.DataFrame(model.simulate(paths=1, steps=ROWS, seed=11)[0], index=DATES), kind=model.kind)


FITS = {
    "OU": (OU.fit, ["levels", "reverting prices"]),
    "OU resampled": (partial(OU.fit, shocks="resampled"), ["levels"]),
    "OU uncertain": (partial(OU.fit, uncertainty=True), ["levels", "reverting prices"]),
    "GBM": (GBM.fit, ["prices", "panel"]),
    "RandomWalk": (RandomWalk.fit, ["walk", "spreads"]),
    "GARCH": (GARCH.fit, ["prices", "levels", "walk"]),
    "GJR t": (partial(GARCH.fit, shocks="t", asymmetric=True), ["prices"]),
    "MarkovChain": (MarkovChain.fit, ["prices", "levels", "walk"]),
    "MarkovChain 2": (partial(MarkovChain.fit, order=2), ["prices"]),
    "HMM": (HMM.fit, ["prices", "levels", "walk"]),
    "BlockBootstrap": (BlockBootstrap.fit, ["prices", "levels", "walk", "panel", "spreads"]),
    "stationary": (partial(BlockBootstrap.fit, scheme="stationary"), ["prices", "panel"]),
    "Copula": (Copula.fit, ["panel", "spreads"]),
    "Copula kernel": (partial(Copula.fit, family="gaussian", marginals="kernel", dynamics="garch"), ["panel"]),
}
CASES = [(name, data) for name, (_, markets) in FITS.items() for data in markets]


@cache
def fitted(name, data):
    return FITS[name][0](market(data))


@pytest.fixture(params=CASES, ids="-".join)
def model(request):
    return fitted(*request.param)


def test_paths_are_in_the_units_of_the_history_and_begin_at_its_start(model):
    history = model.history.values
    paths = model.simulate(paths=50)
    assert paths.shape == (50, *history.shape)
    assert (paths[:, 0] == history[0]).all()
    assert np.isfinite(paths).all()
    assert model.kind == "levels" or paths.min() > 0
    assert len(np.unique(paths.reshape(50, -1), axis=0)) == 50


def test_paths_keep_the_drift_and_the_volatility(model):
    def moves(values):
        return np.diff(np.log(values) if model.kind == "prices" else values, axis=1)

    paths, history = moves(model.simulate(paths=600)), moves(model.history.values[None])[0]
    np.testing.assert_allclose(np.median(paths.std(axis=1), axis=0), history.std(axis=0), rtol=0.12)
    assert (np.abs(paths.mean(axis=(0, 1)) - history.mean(axis=0)) < 0.012 * history.std(axis=0)).all()


def test_a_seed_fixes_the_paths_whatever_runs_them(model):
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    paths = model.simulate(paths=150, steps=40, seed=3, workers=1)
    with ThreadPoolExecutor(3) as pool:
        assert np.array_equal(paths, model.simulate(paths=150, steps=40, seed=3, executor=pool))
    assert np.array_equal(paths, pickle.loads(pickle.dumps(model)).simulate(paths=150, steps=40, seed=3, workers=4))
    assert not np.array_equal(paths, model.simulate(paths=150, steps=40, seed=4))
    assert np.array_equal(state, np.random.get_state()[1])  # noqa: NPY002


@given(st.sampled_from(CASES), st.integers(1, 140), st.integers(1, 70), st.sampled_from([2, 3, 17, 1301]))
def test_more_paths_leave_the_first_unchanged(case, paths, more, steps):
    model = fitted(*case)
    few = model.simulate(paths=paths, steps=steps)
    assert len(few) == paths
    assert np.array_equal(few, model.simulate(paths=paths + more, steps=steps)[:paths])


def test_a_model_is_frozen_and_its_copy_draws_the_same_paths(model):
    with pytest.raises(dataclasses.FrozenInstanceError):
        model.notes = ()
    values = [getattr(model, part.name) for part in dataclasses.fields(model)]
    assert not any(value.flags.writeable for value in values if isinstance(value, np.ndarray))
    np.testing.assert_allclose(dataclasses.replace(model).simulate(paths=5), model.simulate(paths=5), atol=1e-8)


def test_a_model_describes_itself(model):
    assert repr(model).startswith(f"{type(model).__name__} fitted to {ROWS} {model.kind}")
    assert "<pre>" in model._repr_html_()
    assert json.loads(json.dumps(model.to_dict(), allow_nan=False))["kind"] == model.kind


@pytest.mark.parametrize(
    ("original", "edit"),
    [
        (OU(0, 0.05, 1), {"kappa": 0.01}),
        (OU(0, 0.05, 1), {"df": 5}),
        (RandomWalk(0, 1), {"sigma": 2}),
        (GARCH(0.02, 0.08, 0.9, kind="levels"), {"alpha": 0.05, "df": 5}),
        (HMM([[0.99, 0.01], [0.02, 0.98]], [0, 0], [1, 2], kind="levels"), {"transitions": [[0.9, 0.1], [0.1, 0.9]]}),
        (MarkovChain([[0.5, 0.5]] * 2, moves=[-1, 1], kind="levels"), {"transitions": [[0.52, 0.48], [0.48, 0.52]]}),
        (BlockBootstrap(np.sin(np.arange(200.0) ** 2), 10, kind="levels"), {"reversion": 0.05}),
        (Copula([OU(0, 0.1, 1, sample_size=200), RandomWalk(0, 1)], 0.5), {"df": 8, "correlation": 0.6}),
    ],
)
def test_an_edited_copy_keeps_the_random_numbers_common(original, edit):
    edited = dataclasses.replace(original, **edit)
    before, after = (np.diff(each.simulate(paths=20, steps=300), axis=1).ravel() for each in (original, edited))
    assert np.corrcoef(before, after)[0, 1] > 0.85
    assert not np.allclose(before, after)


@pytest.mark.parametrize("family", [GARCH, HMM, MarkovChain, BlockBootstrap])
@pytest.mark.parametrize("unit", [1e-7, 1e9])
def test_the_units_of_levels_do_not_matter(family, unit):
    levels = market("levels")
    scaled = family.fit(mp.Market(levels.values * unit, kind="levels")).simulate(paths=3) / unit
    np.testing.assert_allclose(scaled, family.fit(levels).simulate(paths=3), atol=0.05)


@pytest.mark.parametrize("family", [GBM, GARCH, HMM, MarkovChain, BlockBootstrap, Copula])
def test_a_negative_price_points_to_levels(family):
    prices = market("panel" if family is Copula else "prices").values.copy()
    prices[400] = -36.98
    with pytest.raises(mp.InputError, match=r'row 400 is -36.98.*kind="levels"'):
        family.fit(prices)


@pytest.mark.parametrize("family", [OU, GBM, RandomWalk, GARCH, HMM, MarkovChain, BlockBootstrap])
def test_a_series_with_no_randomness_is_refused(family):
    steady = np.arange(1.0, 301) if family in (OU, RandomWalk) else 1.001 ** np.arange(300)
    with pytest.raises(mp.ModelMismatch, match="no randomness"):
        family.fit(steady)


@pytest.mark.parametrize("family", [OU, GARCH, HMM, MarkovChain])
def test_a_model_of_one_series_refuses_several_and_a_short_one(family):
    with pytest.raises(mp.ModelMismatch, match="Copula"):
        family.fit(market("panel"))
    with pytest.raises(mp.ModelMismatch, match="at least"):
        family.fit(market("prices").values[:8])


@pytest.mark.parametrize(
    "extreme",
    [GBM(0, 3), GBM(5, 0.1), GARCH(1, 0.5, 0.49, df=2.1), BlockBootstrap([-9.0, -8.0, -9.5, 1.0], 2)],
    ids=lambda model: type(model).__name__,
)
def test_prices_stay_positive_and_finite_under_any_parameters(extreme):
    paths = extreme.simulate(paths=20, steps=5000)
    assert paths.min() > 0
    assert np.isfinite(paths).all()


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda: OU(0, 0, 1), "kappa"),
        (lambda: OU(0, 0.1, 1, df=4, residuals=[1, 2]), "not both"),
        (lambda: GBM(0, "high"), "sigma"),
        (lambda: GBM([0, 0], [1, 1, 1]), "2 entries for 3"),
        (lambda: GBM(0, [1, 1, 1], correlation=-0.9), "eigenvalue"),
        (lambda: GARCH(1e-6, 0.2, 0.8), "long-run"),
        (lambda: GARCH(1e-6, 0.1, 0.8, reversion=0.1), "Only levels"),
        (lambda: HMM([[0.9, 0.2], [0.5, 0.5]], [0, 0], [1, 1]), "Row 0"),
        (lambda: HMM([[0.5, 0.5]] * 2, [0], [1, 1]), "each regime"),
        (lambda: MarkovChain([[0.5, 0.5]] * 3), "shape"),
        (lambda: MarkovChain([[0.5, 0.5]] * 2, labels=["a", "a"]), "repeats"),
        (lambda: MarkovChain([[0.5, 0.5]] * 2, initial=[1]), "initial"),
        (lambda: BlockBootstrap([0.1, np.nan, 0.2], 1), "nan"),
        (lambda: BlockBootstrap(np.full(500, 0.5), 5), "not percent"),
        (lambda: Copula([GBM(0, 1)], 0.5), "at least two"),
        (lambda: Copula([GBM(0, 1), OU(0, 1, 1)], 0.5), "mixes"),
        (lambda: GBM(0, 1).simulate(paths=3), "pass steps"),
        (lambda: GBM(0, 1).simulate(paths=0, steps=5), "paths"),
        (lambda: GBM(0, 1).simulate(paths=10**7, steps=10**6), "GB"),
        (lambda: simulate(GBM, steps=5), "not the class"),
    ],
)
def test_bad_parameters_are_refused_by_name(build, words):
    with pytest.raises(mp.InputError, match=words):
        build()


class Coin:
    kind = "levels"

    def fill(self, out, rng):
        out[:] = rng.choice([-1.0, 1.0], out.shape).cumsum(axis=1)


def test_a_users_model_is_simulated_checked_and_traded():
    paths = simulate(Coin(), paths=70, steps=400)
    assert np.array_equal(paths[:5], simulate(Coin(), paths=5, steps=400))
    assert "kurtosis" in check_fit(Coin(), market("walk")).misses
    rule = mp.strategies.mean_reversion
    run = mp.synthetic_backtest(rule, Coin(), paths=70, steps=400, params={"window": 20}, periods_per_year=252)
    assert run.sharpe.shape == (70,)
