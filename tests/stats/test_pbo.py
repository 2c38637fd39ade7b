import itertools
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import rankdata

import manypaths as mp
from manypaths.stats.regimes import stratified_blocks, trend_regimes


def sharpe(half):
    deviation = half.std(axis=0, ddof=1)
    return np.divide(half.mean(axis=0), deviation, out=np.zeros(half.shape[1]), where=np.ptp(half, axis=0) > 0)


def sortino(half):
    risk, mean = np.sqrt(np.mean(np.minimum(half, 0) ** 2, axis=0)), half.mean(axis=0)
    return np.divide(mean, risk, out=np.where(mean > 0, np.inf, 0.0), where=risk > 0)


SCORES = {"sharpe": sharpe, "sortino": sortino, "mean": lambda half: half.mean(axis=0)}


def brute_force(returns, blocks, score=sharpe, pieces=None):
    pieces = pieces or np.array_split(np.arange(len(returns)), blocks)
    rows = []
    for chosen in itertools.combinations(range(blocks), blocks // 2):
        inside = np.isin(np.arange(len(returns)), np.concatenate([pieces[k] for k in chosen]))
        first, later = score(returns[inside]), score(returns[~inside])
        winner = np.argmax(first.round(11))
        rank = rankdata(later.round(11))[winner]
        rows.append((winner, math.log(rank / (len(later) + 1 - rank)), first[winner], later[winner], later.mean()))
    return np.array(rows).T


def assert_matches(result, expected):
    winners, logits, first, later, average = expected
    np.testing.assert_array_equal(result.winners, winners)
    np.testing.assert_allclose(result.logits, logits, atol=1e-12)
    np.testing.assert_allclose(result.in_sample, first, rtol=1e-8, atol=1e-12)
    np.testing.assert_allclose(result.out_of_sample, later, rtol=1e-8, atol=1e-12)
    sampled = result.trials > 1000  # the average alone is then taken on a sample of the trials
    np.testing.assert_allclose(result.average_out_of_sample, average, rtol=1e-8, atol=0.005 if sampled else 1e-12)
    assert result.value == np.mean(logits <= 0)


def awkward(name, rng):
    returns = rng.normal(0, 0.01, (203, 41 if name == "odd" else 40))
    if name == "ties":
        return rng.integers(-1, 2, (43, 70)) / 64
    if name == "duplicates":
        returns[:, 20:] = returns[:, :20]
    if name == "near duplicates":
        returns = returns[:, :1] + 1e-7 * returns
    if name == "dead":
        returns[:, ::3] = 0
        returns[:150, 1] = 0
    if name == "dead wins":
        returns -= 0.01
        returns[:, [4, 9]] = 0
    if name == "constant halves":
        returns[:160, :10] = 0.001
        returns[:, 11] = -0.002
    if name == "huge mean":
        returns += 1e4
    if name == "unlike scales":
        returns *= 10.0 ** rng.integers(-30, 30, 40)
    return returns


CASES = ["even", "odd", "ties", "duplicates", "near duplicates", "dead", "dead wins", "constant halves", "huge mean"]


@pytest.mark.parametrize("name", [*CASES, "unlike scales"])
def test_equals_brute_force_split_for_split(name, rng):
    returns = awkward(name, rng)
    if name == "near duplicates":
        returns = returns[:, :8]
    trials = mp.Trials(returns, periods_per_year=1, kind="returns")
    assert_matches(mp.pbo(trials, blocks=8), brute_force(returns, 8))


@pytest.mark.parametrize("metric", ["sortino", "mean"])
@pytest.mark.parametrize("name", ["even", "ties", "duplicates", "dead", "dead wins", "constant halves"])
def test_other_metrics_equal_brute_force(metric, name, rng):
    returns = awkward(name, rng)
    assert_matches(mp.pbo(returns, blocks=6, metric=metric), brute_force(returns, 6, SCORES[metric]))


def test_sixteen_blocks_equal_brute_force(rng):
    returns = rng.normal(0, 0.01, (100, 5))
    assert_matches(mp.pbo(returns), brute_force(returns, 16))


def test_wide_sweep_equals_brute_force(rng):
    returns = rng.normal(0, 0.01, (400, 30_000))
    assert_matches(mp.pbo(returns, blocks=4), brute_force(returns, 4))


@given(st.integers(0, 2**32), st.sampled_from([2, 4, 6]), st.integers(2, 70), st.floats(0.1, 1))
def test_sparse_sweeps_equal_brute_force(seed, blocks, trials, activity):
    rng = np.random.default_rng(seed)
    returns = rng.normal(0, 0.01, (50, trials)) * (rng.random((50, trials)) < activity)
    returns[0, 0] = 0.01
    assert_matches(mp.pbo(returns, blocks=blocks), brute_force(returns, blocks))


@pytest.mark.parametrize("metric", [sharpe, lambda one: one.mean() / one.std(ddof=1)])
def test_callable_metric_by_matrix_or_by_trial(metric, rng):
    returns = rng.normal(0, 0.01, (101, 7))
    assert_matches(mp.pbo(returns, blocks=6, metric=metric), brute_force(returns, 6))


def test_callable_metric_sees_halves_in_time_order(rng):
    def drawdown(half):
        level = half.cumsum(axis=0)
        return (level - np.maximum.accumulate(level)).min(axis=0)

    returns = rng.normal(0, 0.01, (101, 7))
    assert_matches(mp.pbo(returns, blocks=6, metric=drawdown), brute_force(returns, 6, drawdown))


def test_diagnostics_follow_their_definitions(rng):
    returns = rng.normal(0, 0.01, (600, 12))
    returns[:, 0] += 0.003
    strong, noise = mp.pbo(returns, blocks=8), mp.pbo(returns[:, 1:] - returns[:, 1:].mean(axis=0), blocks=8)
    slope, intercept = np.polyfit(strong.in_sample, strong.out_of_sample, 1)
    assert (strong.degradation_slope, strong.degradation_intercept) == pytest.approx((slope, intercept))
    assert (strong.probability_of_loss, noise.probability_of_loss, noise.value) == (0, 1, 1)
    assert strong.dominance.first_order and strong.dominance.second_order
    assert not noise.dominance.first_order and not noise.dominance.second_order


@given(st.integers(0, 2**32))
def test_dominance_matches_the_distribution_functions(seed):
    returns = np.random.default_rng(seed).normal(0, 0.01, (120, 6)) + np.r_[0.002, np.zeros(5)]
    result = mp.pbo(returns, blocks=6)
    chosen, average = result.out_of_sample, result.average_out_of_sample
    grid = np.r_[chosen, average][:, None]
    first = (average <= grid).mean(axis=1) - (chosen <= grid).mean(axis=1)
    second = np.maximum(grid - average, 0).mean(axis=1) - np.maximum(grid - chosen, 0).mean(axis=1)
    assert result.dominance.first_order == (first.min() >= 0 and first.max() > 0)
    assert result.dominance.second_order == (second.min() >= -1e-15 and second.max() > 0)


def test_a_steady_winner_has_a_finite_logit(rng):
    returns = rng.normal(0, 0.01, (320, 4))
    returns[:, 2] += 0.05
    result = mp.pbo(returns)
    np.testing.assert_allclose(result.logits, math.log(4))
    assert (result.value, result.splits) == (0, 12_870)


def test_rank_direction_of_the_paper():
    wobble = np.array([[1.0], [-1.0]]) / math.sqrt(2)
    returns = np.vstack([wobble + np.array([0.5, 1.1, 0.7]), wobble + np.array([0.6, 0.7, 1.3])]) / 100
    result = mp.pbo(returns, blocks=2)
    assert (result.winners[0], result.logits[0], result.in_sample[0]) == (1, 0, pytest.approx(1.1))


@pytest.mark.parametrize(("blocks", "splits"), [(4, 6), (12, 924), (24, 2_704_156)])
def test_split_counts(blocks, splits, rng):
    assert mp.pbo(rng.normal(0, 0.01, (96, 2)), blocks=blocks).splits == splits


def test_many_blocks_are_sampled_with_the_seed(rng):
    returns = rng.normal(0, 0.01, (1000, 30))
    first, again, other = (mp.pbo(returns, blocks=40, seed=seed) for seed in (1, 1, 2))
    assert "Sampled 20,000 splits" in first.notes[0]
    assert np.array_equal(first.logits, again.logits) and not np.array_equal(first.logits, other.logits)
    slow = mp.pbo(returns[:120, :3], blocks=26, metric=sharpe)
    np.testing.assert_allclose(mp.pbo(returns[:120, :3], blocks=26).logits, slow.logits)


def test_worker_count_changes_nothing(rng):
    returns = rng.normal(0, 0.01, (1000, 1100))
    assert np.array_equal(mp.pbo(returns, workers=1).out_of_sample, mp.pbo(returns, workers=5).out_of_sample)


def test_noise_averages_one_half_plain_and_stratified(rng):
    plain, stratified = [], []
    for _ in range(150):
        market = rng.normal(0, 0.01, 800)
        returns = np.sign(rng.normal(size=(40, 20))).repeat(20, axis=0) * market[:, None]
        plain.append(mp.pbo(returns, blocks=10).value)
        stratified.append(mp.pbo(returns, blocks=10, regimes=trend_regimes(market, 252)).value)
    assert np.mean(plain) == pytest.approx(0.5, abs=0.05)
    assert np.mean(stratified) == pytest.approx(0.5, abs=0.05)


def test_stratified_blocks_share_each_regime_in_runs(rng):
    labels = np.repeat(["bull", "bear", "bull"], [200, 101, 110])
    rows, edges = stratified_blocks(labels, 8)
    pieces = np.split(rows, edges[1:-1])
    assert sorted(rows) == list(range(411)) and np.ptp(np.diff(edges)) <= 1
    assert all(np.sum(labels[piece] == "bear") in (12, 13) and np.sum(np.diff(piece) > 1) <= 2 for piece in pieces)
    returns = rng.normal(0, 0.01, (411, 9))
    assert_matches(mp.pbo(returns, blocks=8, regimes=labels), brute_force(returns, 8, pieces=pieces))


def test_no_edge_range_covers_the_pbo_of_noise(rng):
    sweeps = [mp.pbo(rng.normal(0, 0.01, (500, 20)), blocks=10) for _ in range(300)]
    truth = np.quantile([sweep.value for sweep in sweeps], [0.05, 0.95])
    assert sweeps[0].no_edge_range == pytest.approx(truth, abs=0.08)


def test_other_block_counts(rng):
    returns = rng.normal(0, 0.01, (100, 8))
    assert mp.pbo(returns).across_blocks([6, 60]) == {6: mp.pbo(returns, blocks=6).value}


def test_scores_are_annual_where_the_calendar_is_known(rng):
    returns = rng.normal(0, 0.01, (100, 8))
    annual = mp.pbo(mp.Trials(returns, periods_per_year=12))
    np.testing.assert_allclose(annual.in_sample, mp.pbo(returns).in_sample * math.sqrt(12))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda x: x, {"blocks": 15}, "even"),
        (lambda x: x, {"blocks": 100}, "limit"),
        (lambda x: x, {"blocks": 2.5}, "whole number"),
        (lambda x: x, {"metric": "calmar"}, "sortino"),
        (lambda x: x, {"regimes": ["a", "b"]}, "one label for each"),
        (lambda x: x[:10], {}, "10 rows are too few"),
        (lambda x: x[:, :1], {}, "at least 2 columns"),
        (lambda x: np.where(np.arange(300)[:, None] == 7, [0, np.nan, 0], x), {}, "column 1, row 7"),
        (lambda x: np.where(np.arange(300)[:, None] == 0, [0, 0, np.inf], x), {}, "column 2, row 0"),
        (lambda x: np.cumprod(1 + x, axis=0), {}, "kind"),
        (lambda x: np.cumsum(x, axis=0), {}, "kind"),
        (lambda x: x * 0 + 0.001, {}, "constant"),
        (lambda x: pd.DataFrame(x, index=pd.bdate_range("2020", periods=300)).T, {}, "Transpose"),
    ],
)
def test_bad_input_is_refused_with_its_cause(change, options, message, rng):
    with pytest.raises(mp.InputError, match=message):
        mp.pbo(change(rng.normal(0, 0.01, (300, 3))), **options)


# Bailey, Borwein, Lopez de Prado and Zhu: (annual Sharpe of one trial, periods, trials, PBO by extreme-value theory).
ACCURACY_TABLE = [
    (1, 500, 500, 0.994),
    (1, 1000, 500, 0.87),
    (1, 2500, 500, 0.476),
    (1, 500, 100, 0.926),
    (1, 1000, 100, 0.713),
    (1, 2500, 100, 0.288),
    (1, 500, 50, 0.859),
    (1, 1000, 50, 0.626),
    (1, 2500, 50, 0.22),
    (1, 500, 10, 0.608),
    (1, 1000, 10, 0.36),
    (1, 2500, 10, 0.086),
    (2, 500, 500, 0.601),
    (2, 1000, 500, 0.204),
    (2, 2500, 500, 0.002),
    (2, 500, 100, 0.405),
    (2, 1000, 100, 0.099),
    (2, 2500, 100, 0.001),
    (2, 500, 50, 0.312),
    (2, 1000, 50, 0.066),
    (2, 2500, 50, 0.0),
    (2, 500, 10, 0.137),
    (2, 1000, 10, 0.023),
    (3, 500, 500, 0.148),
    (3, 1000, 500, 0.005),
    (3, 500, 100, 0.068),
    (3, 1000, 100, 0.002),
    (3, 500, 50, 0.045),
    (3, 1000, 50, 0.001),
    (3, 500, 10, 0.015),
    (3, 1000, 10, 0.001),
    (0, 1000, 10, 1.0),
]


@pytest.mark.parametrize(("annual_sharpe", "periods", "trials", "published"), ACCURACY_TABLE)
def test_published_accuracy_table(annual_sharpe, periods, trials, published, rng):
    values = []
    for _ in range(300 if trials == 10 else 60 if trials < 500 else 20):
        returns = rng.standard_normal((periods, trials))
        returns = (returns - returns.mean(axis=0)) / returns.std(axis=0)
        returns[:, -1] += annual_sharpe / math.sqrt(365.25 * 5 / 7)
        values.append(mp.pbo(returns, blocks=10).value)
    assert np.mean(values) == pytest.approx(published, abs=0.03)
