import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

import manypaths as mp
from manypaths.stats.haircut import adjust
from manypaths.stats.sharpe import lo_factor


def record(sharpe, periods, per_year, skew=0.0, kurtosis=3.0, **more):
    return mp.TrackRecord(
        annual_sharpe=sharpe, periods=periods, periods_per_year=per_year, skew=skew, raw_kurtosis=kurtosis, **more
    )


@pytest.mark.parametrize(
    ("figures", "published"),
    [
        ((0.458, 24, 1), 0.982),
        ((0.458, 24, 1, -2.448, 10.164), 0.913),
        ((0.458, 36, 1, -2.448, 10.164), 0.953),
        ((1, 252, 252), 0.841),
        ((0.5, 24, 1), 0.988),
    ],
)
def test_probabilistic_sharpe_matches_published_values(figures, published):
    assert mp.probabilistic_sharpe(record(*figures)) == pytest.approx(published, abs=0.001)


@pytest.mark.parametrize(
    ("per_year", "shape", "years"), [(252, (), 2.73), (52, (), 2.83), (12, (), 3.24), (12, (-0.72, 5.78), 59.895 / 12)]
)
def test_minimum_track_record_matches_published_values(per_year, shape, years):
    found = mp.min_track_record_years(record(2, 100, per_year, *shape), annual_benchmark=1)
    assert found == pytest.approx(years, abs=0.0001 if shape else 0.005)


def test_no_track_record_is_long_enough_for_a_loser():
    assert mp.min_track_record_years(record(-0.2, 100, 12)) == math.inf


@pytest.mark.parametrize(
    ("trials", "shape", "published"), [(100, (-3, 10), 0.9004), (46, (-3, 10), 0.9505), (88, (), 0.9505)]
)
def test_deflated_sharpe_matches_the_papers_example(trials, shape, published):
    dsr = mp.deflated_sharpe(record(2.5, 1250, 250, *shape), extra_trials=trials - 1, annual_sharpe_sd=0.5**0.5)
    assert dsr.value == pytest.approx(published, abs=5e-5)
    assert dsr.breaking_trials == (47 if shape else 89)
    if trials == 100:
        assert dsr.threshold / 250**0.5 == pytest.approx(0.1132, abs=5e-5)


def test_expected_maximum_and_minimum_backtest_length():
    found = [mp.expected_max_sharpe(n, annual_sharpe_sd=1) for n in (1, 2, 10, 100, 1000, 10000)]
    assert found == pytest.approx([0, 0.51975534, 1.5745983, 2.5306029, 3.2551215, 3.8606649], abs=1e-5)
    assert mp.min_backtest_years(45, annual_sharpe=1) == pytest.approx(5, abs=0.01)
    assert mp.min_backtest_years(7, annual_sharpe=1) == pytest.approx(2, abs=0.1)
    assert [mp.expected_max_sharpe(100, annual_sharpe_sd=sd) for sd in (0.01, 0.05)] == pytest.approx(
        [0.025, 0.127], abs=1e-3
    )


def test_deflated_sharpe_from_returns_equals_the_formula(rng):
    returns = rng.standard_t(5, (700, 30)) * 0.01 + 0.0004
    sharpes = returns.mean(0) / returns.std(0, ddof=1)
    best, s = returns[:, sharpes.argmax()], sharpes.max()
    hurdle = sharpes.std(ddof=1) * (
        0.4227843 * stats.norm.ppf(1 - 1 / 30) + 0.5772157 * stats.norm.ppf(1 - 1 / 30 / math.e)
    )
    spread = 1 - stats.skew(best) * s + (stats.kurtosis(best, fisher=False) - 1) / 4 * s**2
    dsr = mp.deflated_sharpe(mp.Trials(returns, periods_per_year=252))
    assert dsr.value == pytest.approx(stats.norm.cdf((s - hurdle) * math.sqrt(699 / spread)), abs=1e-6)
    assert dsr.threshold == pytest.approx(hurdle * 252**0.5, rel=1e-6)


def test_one_trial_is_not_deflated_but_lost_trials_are_with_a_labelled_proxy(rng):
    trials = mp.Trials(rng.normal(0.0008, 0.01, 1000), periods_per_year=252)
    assert mp.deflated_sharpe(trials).value == pytest.approx(mp.probabilistic_sharpe(trials))
    lost = mp.deflated_sharpe(trials, extra_trials=999)
    assert lost.threshold == pytest.approx(3.255 * (252 / 1000) ** 0.5, abs=0.001)
    assert "proxy" in lost.notes[0]


def test_a_trial_that_never_trades_scores_zero_and_counts(rng):
    returns = np.column_stack([rng.normal(0.001, 0.01, (500, 4)), np.zeros(500)])
    dsr = mp.deflated_sharpe(mp.Trials(returns, periods_per_year=252))
    assert dsr.trials == 5
    assert 0 < dsr.value < 1


def test_a_constant_series_has_no_sharpe():
    with pytest.raises(mp.InputError, match="constant"):
        mp.probabilistic_sharpe(pd.Series(0.001, pd.bdate_range("2020-01-01", periods=250)))


def test_excess_kurtosis_is_refused():
    with pytest.raises(mp.InputError, match="not excess"):
        record(1, 100, 12, kurtosis=0)


def test_correlated_trials_are_not_discounted_twice(rng):
    """The expected best of 16 no-edge trials at correlation 0.5 is 1.25 standard errors."""
    found = []
    for _ in range(150):
        returns = 0.01 * (rng.standard_normal((252, 1)) + rng.standard_normal((252, 16)))
        found.append(mp.deflated_sharpe(mp.Trials(returns, periods_per_year=252)).threshold)
    assert np.mean(found) == pytest.approx(1.25, abs=0.06)


@pytest.mark.parametrize(
    ("rho", "published"),
    [
        (0.9, [1.03, 1.05, 1.07, 1.1, 1.21, 1.41, 1.6, 1.77, 2.67, 3.7]),
        (0.5, [1.15, 1.28, 1.39, 1.6, 2.12, 2.91, 3.53, 4.06, 6.49, 9.15]),
        (0.2, [1.29, 1.52, 1.73, 2.07, 2.88, 4.04, 4.93, 5.68, 9.14, 12.92]),
        (-0.2, [1.58, 1.99, 2.33, 2.9, 4.17, 5.95, 7.31, 8.45, 13.67, 19.35]),
    ],
)
def test_lo_table_2(rho, published):
    assert [lo_factor(rho, q) for q in (2, 3, 4, 6, 12, 24, 36, 48, 125, 250)] == pytest.approx(published, abs=0.0051)


def test_harvey_liu_exhibits():
    cut = mp.haircuts(record(1, 120, 12, autocorrelation=0.1), extra_trials=99)
    assert cut.sharpe == pytest.approx(0.912, abs=0.0005)
    bonferroni = cut.bonferroni
    assert (bonferroni.p_value, bonferroni.sharpe, bonferroni.haircut) == pytest.approx(
        (0.465, 0.232, 0.746), abs=0.002
    )
    for t, published in ((2.99, [0.266, 0.5, 0.616]), (4.7, [0.109, 0.192, 0.23])):
        fund = record(t / (594 / 12) ** 0.5, 594, 12)
        found = [mp.haircuts(fund, extra_trials=n - 1).independent.haircut for n in (10, 50, 100)]
        assert found == pytest.approx(published, abs=0.003)
    student = mp.haircuts(record(0.75, 240, 12), extra_trials=199)
    assert (student.independent.p_value, student.independent.sharpe) == pytest.approx((0.169, 0.308), abs=0.001)


def test_harvey_liu_hurdles():
    """The papers use the normal law, which Student's is on a long record."""
    long = record(1, 10**7, 10**7)
    assert mp.haircuts(long, extra_trials=315).bonferroni.critical_sharpe == pytest.approx(3.78, abs=0.005)
    for months, published in (
        (120, (0.516, 0.992)),
        (240, (0.365, 0.702)),
        (480, (0.258, 0.496)),
        (1000, (0.179, 0.344)),
    ):
        t = np.array([mp.haircuts(long, extra_trials=n).bonferroni.critical_sharpe for n in (0, 299)])
        assert t * 10 / (12 * months) ** 0.5 == pytest.approx(published, abs=0.005)
    normal = mp.haircuts(record(0.75, 20 * 10**6, 10**6), extra_trials=199).independent
    assert (normal.p_value, normal.sharpe) == pytest.approx((0.15, 0.32), abs=0.005)


def test_published_adjusted_p_values():
    six = np.array([0.005, 0.009, 0.0128, 0.0135, 0.045, 0.06])
    assert adjust(six, "bonferroni", 6) == pytest.approx([0.03, 0.054, 0.0768, 0.081, 0.27, 0.36])
    assert adjust(six, "holm", 6) == pytest.approx([0.03, 0.045, 0.0512, 0.0512, 0.09, 0.09])
    assert adjust(six, "benjamini_yekutieli", 6) == pytest.approx([0.0496] * 4 + [0.1323, 0.147], abs=5e-5)
    ten = np.array([0.0466, 0.0085, 0.0271, 0.0005, 0.03, 0.0084, 0.0, 0.0, 0.006, 0.0128])
    rejected = [
        list(np.flatnonzero(adjust(ten, m, 10) <= 0.05) + 1) for m in ("bonferroni", "holm", "benjamini_yekutieli")
    ]
    assert rejected == [[4, 7, 8], [4, 7, 8, 9], [2, 4, 6, 7, 8, 9]]


@given(st.lists(st.floats(1e-6, 0.999), min_size=1, max_size=20), st.integers(0, 10))
def test_adjustments_match_statsmodels(p, lost):
    names = {"independent": "sidak", "bonferroni": "bonferroni", "holm": "holm", "benjamini_yekutieli": "fdr_by"}
    for ours, theirs in names.items():
        with np.errstate(divide="ignore"):
            expected = multipletests(p + [1] * lost, method=theirs)[1][: len(p)]
        assert adjust(np.array(p), ours, len(p) + lost) == pytest.approx(expected)


def test_losing_trials_do_not_soften_the_haircut(rng):
    returns = rng.normal(0, 0.01, (1000, 50)) + np.r_[0.001, np.full(49, -0.003)]
    cut = mp.haircuts(mp.Trials(returns, periods_per_year=252))
    assert cut.benjamini_yekutieli.p_value >= cut.holm.p_value == pytest.approx(cut.bonferroni.p_value)
