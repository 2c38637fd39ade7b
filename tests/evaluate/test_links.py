import dataclasses
import json
import math

import numpy as np
import pandas as pd
import pytest

import manypaths as mp
from manypaths.core.paths import PathSource
from manypaths.evaluate.scenarios import Habits

SPREAD = mp.models.OU(mu=0.02, kappa=0.048, sigma=1.05)
RULE = mp.strategies.mean_reversion
WORKED = {"params": {"entry": 2, "exit": 0, "mean": 0.02, "sd": 3.39}, "steps": 1250, "periods_per_year": 252}


def daily(returns):
    return mp.Trials(returns, periods_per_year=252)


def levels(values):
    return mp.Market(values, kind="levels", periods_per_year=252)


def test_the_worked_example():
    run = mp.synthetic_backtest(RULE, SPREAD, paths=2000, **WORKED)
    assert (run.sharpe.mean(), run.sharpe.std()) == pytest.approx((1.52, 0.31), abs=0.025)
    np.testing.assert_array_equal(mp.synthetic_backtest(RULE, SPREAD, paths=50, **WORKED).sharpe, run.sharpe[:50])


def test_path_figures_equal_a_direct_calculation():
    model = mp.models.GBM(mu=0.0004, sigma=0.02)
    run = mp.synthetic_backtest(lambda price: np.ones(len(price)), model, paths=5, steps=505, periods_per_year=252)
    paths = model.simulate(paths=5, steps=505)
    depth = 1 - paths / np.maximum.accumulate(paths, axis=1)
    np.testing.assert_allclose(run.max_drawdown, depth.max(axis=1))
    np.testing.assert_allclose(run.annual_return, np.sqrt(paths[:, -1] / paths[:, 0]) - 1)
    longest = [np.diff(np.r_[np.flatnonzero(row == 0), 505]).max() - 1 for row in depth]
    np.testing.assert_allclose(run.years_under_water * 252, longest)


def test_monte_carlo_errors_match_the_scatter_between_seeds():
    spreads = [
        mp.synthetic_backtest(RULE, SPREAD, paths=300, seed=seed, **WORKED).summary["sharpe"] for seed in range(40)
    ]
    assert np.mean([one.low_error for one in spreads]) == pytest.approx(np.std([one.low for one in spreads]), rel=0.35)


def test_history_is_placed_among_its_paths():
    market = levels(SPREAD.simulate(paths=1, steps=1250, seed=5)[0])
    run = mp.synthetic_backtest(RULE, mp.models.OU.fit(market), params={"window": 60}, cost_per_unit=0.1)
    history = mp.audit(mp.search(RULE, market, params={"window": 60}, cost_per_unit=0.1)).sharpe
    assert run.historical_sharpe == pytest.approx(history)
    assert run.percentile == np.mean(run.sharpe < history)
    assert run.haircut == pytest.approx(1 - np.median(run.sharpe) / history)
    assert "not whether an edge is real" in run.notes[0]


def test_a_search_over_paths_is_deflated_and_counted():
    options = WORKED | {"params": {"mean": 0.02, "sd": 3.39}, "paths": 200}
    run = mp.synthetic_backtest(RULE, SPREAD, grid={"entry": [0.5, 2, 3]}, **options)
    assert run.sharpe.shape == (200, 3)
    np.testing.assert_allclose(run.sharpe[:, 1], mp.synthetic_backtest(RULE, SPREAD, paths=200, **WORKED).sharpe)
    assert (run.winner, run.dsr.trials) == ("entry=0.5", 3)
    assert run.dsr.value < run.dsr.probabilistic_sharpe


def test_ruined_paths_end_and_never_score_above_zero():
    run = mp.synthetic_backtest(
        lambda p: np.full(len(p), 12), mp.models.GBM(mu=0.01, sigma=0.03), steps=2000, paths=100, periods_per_year=252
    )
    assert 0.2 < run.ruined_share < 1
    assert run.sharpe[run.annual_return == -1].max() == 0


def test_the_worked_example_under_stress():
    edits = {"sigma": ({"sigma": 2}, 2.04), "kappa": ({"kappa": 0.01}, 0.96), "mu": ({"mu": 1}, 1.48)}
    own = [mp.Scenario(name, model=edit) for name, (edit, _) in edits.items()]
    stressed = mp.stress_test(
        RULE, SPREAD, scenarios=[*own, mp.Scenario("twice", model={"sigma": 2.1})], paths=1000, **WORKED
    )
    assert [stressed.scenarios[name].sharpe for name in edits] == pytest.approx(
        [s for _, s in edits.values()], abs=0.04
    )
    assert stressed.scenarios["mean shifted"].sharpe == pytest.approx(0.4, abs=0.06)
    assert stressed.scenarios["cointegration lost"].sharpe == pytest.approx(0, abs=0.06)
    edited, dialled = (stressed.scenarios[name].sharpes for name in ("twice", "volatility doubled"))
    assert np.corrcoef(edited, dialled)[0, 1] > 0.9  # path for path, as the random numbers are common
    assert stressed.status == "pass"
    assert mp.stress_test(RULE, SPREAD, policy={"max_stress_drawdown": 2}, **WORKED).status == "fail"


def test_the_cost_break_even_is_where_the_sharpe_is_zero():
    found = {point.dial: point for point in mp.stress_test(RULE, SPREAD, cost_per_unit=0.2, **WORKED).break_evens}
    at_zero = mp.synthetic_backtest(RULE, SPREAD, cost_per_unit=0.2 * found["costs"].zero_at, paths=128, **WORKED)
    assert at_zero.sharpe.mean() == pytest.approx(0, abs=0.01)
    assert found["costs"].halves_at < found["costs"].zero_at
    assert found["volatility"].zero_at is None


def test_a_fragile_edge_fails_and_mild_scenarios_cannot_save_it():
    bounce = mp.models.OU(0, 3, 1)
    mild = [mp.Scenario(f"mild {n}", costs=1.1 + n / 100) for n in range(9)]
    options = {"steps": 1250, "periods_per_year": 252, "cost_per_unit": 0.3, "scenarios": mild}
    stressed = mp.stress_test(lambda x: -np.sign(x), bounce, **options)
    assert stressed.base.positive
    assert not stressed.scenarios["a bar of delay"].positive
    assert stressed.status == "fail"


def stressed_moves(model, **edits):
    source = PathSource(model, 20, 1000, 0)
    paths = mp.Scenario("x", **edits).applied(source, Habits.of(source)).draw(0)
    return (paths[:, 1:] / paths[:, :-1] - 1).reshape(-1, source.assets)


def test_each_dial_does_what_it_says(rng):
    shocks = rng.multivariate_normal([0.001, 0.001], 1e-4 * np.array([[1, 0.5], [0.5, 1]]), 4000)
    shocks[1:] += 0.4 * shocks[:-1]
    model = mp.models.BlockBootstrap.fit(100 * np.cumprod(1 + shocks, axis=0))

    def figures(**edits):
        moves = pd.DataFrame(stressed_moves(model, **edits))
        return np.array([moves[0].mean() * 1000, moves[0].std() * 100, moves[0].autocorr(), moves[0].corr(moves[1])])

    drift, size, memory, correlation = figures()
    for edits, expected in [
        ({"volatility": 2}, [drift, 2 * size, memory, correlation]),
        ({"drift_lost": 1}, [0, size, memory, correlation]),
        ({"memory_lost": 0.5}, [drift, size, memory / 2, correlation]),
        ({"correlation_lost": 1}, [drift, size, memory, 0]),
        ({"correlation_added": 0.5}, [drift, size, memory / 2, (1 + correlation) / 2]),
        ({"wander": 0.5}, [drift, size, memory / 2, correlation / 2]),
    ]:
        found = figures(**edits)
        assert found[0] == pytest.approx(expected[0], abs=0.25)
        assert found[1:] == pytest.approx(expected[1:], abs=0.04)
    assert pd.Series(stressed_moves(model, fat_tails=True)[:, 0]).kurt() > 8
    with pytest.raises(mp.InputError, match="levels that revert"):
        figures(mean_shift=1)


def test_replay_does_not_reward_a_rising_market(rng):
    luck, replayed = [], []
    for _ in range(40):
        market = mp.Market(np.cumprod(1 + rng.normal(0.0015, 0.01, 800)), periods_per_year=252)
        trials = mp.search(mp.strategies.momentum, market, grid={"lookback": [20, 50, 100]}, params={"long_only": True})
        luck.append(mp.luck_test(trials, replicates=200).p_value)
        replayed.append(mp.replay(trials, replays=99).p_value)
    assert np.mean(np.array(luck) <= 0.05) > 0.7
    assert np.mean(np.array(replayed) <= 0.05) < 0.15
    assert 0.35 < np.mean(replayed) < 0.75


def test_which_generators_bind_follows_the_market(rng):
    prices = mp.Market(np.cumprod(1 + rng.normal(0, 0.01, 1000)), periods_per_year=252)
    compared = mp.compare_generators(mp.strategies.momentum, prices, params={"lookback": 50}, paths=100, also=["hmm"])
    assert {one.name: one.binds for one in compared.generators} == {
        "BlockBootstrap": True,
        "GARCH": False,
        "MarkovChain": False,
        "GBM": False,
        "HMM": False,
    }
    walk = rng.standard_normal(1250).cumsum()
    walked = mp.compare_generators(RULE, levels(walk), params={"window": 60}, paths=200)
    assert walked.generators[0].run is None
    assert "no evidence of mean reversion" in walked.generators[0].role
    assert walked.status == "fail"


def test_a_disagreement_is_traced_to_memory():
    compared = mp.compare_generators(
        RULE, levels(SPREAD.simulate(paths=1, steps=1250)[0]), params={"window": 100}, paths=200
    )
    assert "RandomWalk" in compared.disagreement
    assert "memory" in compared.disagreement
    assert compared.cautious == "RandomWalk"


@pytest.mark.parametrize("anchored", [False, True])
def test_walk_forward_equals_a_plain_loop(rng, anchored):
    returns, stitched, held = rng.normal(0, 0.01, (230, 12)), [], None
    for start in range(60, 230, 25):
        train = returns[0 if anchored else start - 60 : start - 3]
        best = (train.mean(0) / train.std(0)).argmax()
        stitched += [returns[start, best] - 0.002 * (held not in (None, best)), *returns[start + 1 : start + 25, best]]
        held = best
    found = mp.walk_forward(daily(returns), train=60, test=25, gap=3, anchored=anchored, switch_cost=0.002)
    np.testing.assert_allclose(found.returns, stitched)
    assert found.switch_costs == pytest.approx(0.002 * found.switches)
    assert found.efficiency == pytest.approx(found.sharpe / np.mean([fold.in_sample for fold in found.folds]))


def test_a_switch_pays_for_the_real_trade(rng):
    closes = np.cumprod(1 + rng.normal(0, 0.01, 600))
    grid = {"side": [1, -1]}
    trials = mp.search(
        lambda price, side: np.full(len(price), side), mp.Market(closes, periods_per_year=252), grid=grid, cost_bps=10
    )
    found = mp.walk_forward(trials, train=30, test=20)
    assert found.switches > 3
    assert found.switch_costs == pytest.approx(0.002 * found.switches)


@pytest.mark.parametrize("options", [{"test": 0}, {"train": 500}, {"gap": -1}, {"train": 5, "gap": 4}])
def test_bad_windows_are_refused(rng, options):
    with pytest.raises(mp.InputError):
        mp.walk_forward(daily(rng.normal(0, 0.01, (100, 3))), **options)


def test_cpcv_paths_match_the_book(rng):
    returns = rng.normal(0, 0.01, (600, 9))
    found = mp.cpcv(daily(returns), groups=6, test_groups=2)
    assert (found.splits, found.paths) == (15, 5)
    assert (found.path_splits[:2] + 1).tolist() == [[1, 1, 2, 3, 4, 5], [2, 6, 6, 7, 8, 9]]
    assert found.training[6] == ((0, 99), (207, 299), (407, 600))
    train = np.vstack([returns[start:stop] for start, stop in found.training[6]])
    np.testing.assert_array_equal(found.returns[1, 300:400], returns[300:400, (train.mean(0) / train.std(0)).argmax()])


def test_no_training_span_touches_a_test_span(rng):
    found = mp.cpcv(daily(rng.normal(0, 0.01, (12, 2))), groups=2, test_groups=1, horizon=3, embargo=0)
    assert found.training == (((9, 12),), ((0, 3),))


@pytest.mark.parametrize(
    ("forecast", "half_life", "take", "best", "at_2_and_4"),
    [
        *[(0, 5, 1.5, 3.8102, 0.4268), (0, 10, 1.5, 2.0741, 0.1865), (0, 25, 2, 0.507, 0.0676)],
        *[(0, 50, 2.5, 0.215, 0.0326), (0, 100, 2.5, 0.0994, 0.016), (5, 5, 6, 12.8988, 4.5185)],
        *[(5, 10, 5, 9.7662, 2.2129), (5, 25, 3.5, 2.6175, 0.6256), (5, 50, 4, 0.8178, 0.2882)],
        *[(5, 100, 5, 0.3536, 0.1396), (10, 5, 10, 20.8875, 4.2053), (10, 10, 9.5, 18.1785, 4.2974)],
        *[(10, 25, 5.5, 8.257, 1.3922), (10, 50, 5, 1.8798, 0.5735), (10, 100, 6.5, 0.6828, 0.2682)],
    ],
)
def test_exit_maps_match_the_reference(forecast, half_life, take, best, at_2_and_4):
    kappa = math.log(2) / half_life
    model = mp.models.OU(forecast, kappa, math.sqrt(2 * kappa / -math.expm1(-2 * kappa)))
    found = mp.optimal_exits(model, entry=0)
    assert (found.best_sharpe, found.sharpe[4, 8], found.best_take_profit) == pytest.approx(
        (best, at_2_and_4, take), abs=1e-3
    )


def test_exits_match_simulation_on_the_short_side():
    model = dataclasses.replace(SPREAD, start=4.0)
    profit = 4 - model.simulate(paths=40_000, steps=21)[:, 1:]
    out = (profit > 3) | (profit < -2)
    out[:, -1] = True
    booked = profit[np.arange(len(profit)), out.argmax(axis=1)]
    found = mp.optimal_exits(model, entry=4, side="short", take_profits=[3], stop_losses=[2], max_periods=20)
    assert found.best_sharpe == pytest.approx(booked.mean() / booked.std(), abs=0.02)


def test_the_chain_passes_a_real_spread_and_stops_mere_exposure(rng):
    spread = mp.search(
        RULE, levels(SPREAD.simulate(paths=1, steps=1250)[0]), grid={"window": [10, 200], "entry": [1, 3]}
    )
    passed = mp.validate(spread, paths=200)
    assert passed.verdict == "pass"
    links = json.loads(json.dumps(passed.to_dict(), allow_nan=False))["links"]
    assert [link["status"] for link in links.values()] == ["pass"] * 4 + ["not_run"]
    assert mp.validate(spread, paths=200, policy={"min_efficiency": 5}).failed_rules == ("walk-forward",)
    assert mp.validate(spread, paths=200, extra_trials=400).verdict == "pass"
    too_few = mp.validate(spread, paths=200, replays=20, policy={"max_replay_p": 0.01})
    assert (too_few.verdict, "number of replays" in too_few.reasons[0]) == ("inconclusive", True)

    rising = mp.Market(np.cumprod(1 + rng.normal(0.0015, 0.01, 1500)), periods_per_year=252)
    exposed = mp.validate(
        mp.search(mp.strategies.momentum, rising, params={"lookback": 200, "long_only": True}), paths=200
    )
    assert (exposed.audit.verdict, exposed.verdict, exposed.failed_rules[0]) == ("pass", "fail", "replay")


def test_a_pass_that_dies_with_delay_says_so_first(rng):
    bouncing = SPREAD.simulate(paths=1, steps=2000)[0] + rng.standard_normal(2000)
    trials = mp.search(lambda x: np.r_[0, -np.sign(np.diff(x))], levels(bouncing), cost_per_unit=0.05)
    checked = mp.validate(trials, paths=100, policy={"max_stress_drawdown": 20})
    assert checked.verdict == "pass"
    assert checked.next_step.startswith("One bar of delay")


def test_a_blend_of_plain_rules_runs_lighter():
    trials = mp.search(
        lambda x, mean: np.sign(mean - x), levels(SPREAD.simulate(paths=1, steps=600)[0]), grid={"mean": [0, 1]}
    )
    links = mp.validate(trials, select="blend").links
    assert (links["synthetic"].generators[1].run.paths, links["stress"].paths, links["stress"].break_evens) == (
        200,
        64,
        (),
    )


def test_several_assets_go_through_the_chain(rng):
    market = mp.Market(np.cumprod(1 + rng.normal(0, 0.01, (500, 4)), axis=0), periods_per_year=252)
    checked = mp.validate(
        mp.search(mp.strategies.cross_sectional_momentum, market, grid={"lookback": [20, 60]}), paths=60, replays=40
    )
    assert [one.name for one in checked.links["synthetic"].generators] == ["BlockBootstrap", "Copula", "GBM"]
    assert {"correlations raised", "correlations broken", "cointegration lost"} < checked.links[
        "stress"
    ].scenarios.keys()


def test_a_short_history_stops_at_the_first_link(rng):
    checked = mp.validate(mp.search(RULE, levels(rng.standard_normal(45)), params={"window": 5, "entry": 1}))
    assert [link.status for link in checked.links.values()] == ["inconclusive"] + ["not_run"] * 4
    assert checked.verdict == "inconclusive"
    with pytest.raises(mp.InputError, match=r"mp\.search"):
        mp.validate(daily(rng.normal(0, 0.01, (100, 2))))
