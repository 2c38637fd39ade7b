import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import manypaths as mp
from manypaths.core.moments import block_moments, even_edges


def hours(days, per_day):
    return pd.DatetimeIndex(np.add.outer(days.to_numpy(), np.arange(per_day) * np.timedelta64(1, "h")).ravel())


@pytest.mark.parametrize(
    ("dates", "per_year"),
    [
        (pd.date_range("2015-01-31", periods=60, freq="ME"), 12),
        (pd.period_range("2015-01", periods=60, freq="Q"), 4),
        (pd.date_range("2015-01-02", periods=100, freq="W-FRI"), 52),
        (pd.bdate_range("2015-01-01", periods=600).delete(slice(0, None, 29)), 252),
        (pd.date_range("2015-01-01", periods=600), 365),
        (hours(pd.bdate_range("2015-01-01", periods=40), 7), 7 * 252),
        (pd.date_range("2015-03-01", periods=24 * 300, freq="h", tz="Europe/Berlin"), 24 * 365),
    ],
)
def test_periods_per_year_come_from_the_dates(rng, dates, per_year):
    trials = mp.Trials(pd.Series(rng.normal(0, 0.01, len(dates)), dates))
    assert trials.periods_per_year == pytest.approx(per_year, rel=1e-3)
    assert any("Inferred" in note for note in trials.notes)


def test_every_container_gives_the_same_trials(rng):
    frame = pd.DataFrame(rng.normal(0, 0.01, (60, 3)), pd.bdate_range("2020-01-01", periods=60), list("abc"))
    for data in (frame.iloc[::-1], pl.from_pandas(frame.rename_axis("date").reset_index()), (1 + frame).cumprod()):
        is_equity = isinstance(data, pd.DataFrame) and data.min().min() > 0
        trials = mp.Trials(data, kind="equity" if is_equity else None)
        np.testing.assert_allclose(trials.returns, frame[int(is_equity) :], atol=1e-15)
        assert (trials.labels, trials.dates[-1]) == (("a", "b", "c"), frame.index[-1])


def test_later_edits_do_not_reach_the_trials(rng):
    returns = rng.normal(0, 0.01, (50, 2))
    trials = mp.Trials(returns, periods_per_year=12)
    returns[:] = np.nan
    assert np.isfinite(trials.returns).all()


def spoiled(frame, value):
    frame.iloc[7, 1] = value
    return frame


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda frame: frame.to_numpy(), "252 is never assumed"),
        (lambda frame: spoiled(frame, np.nan), r"nan in column 'b', row 7 \(2020-01-10\)"),
        (lambda frame: spoiled(frame, np.inf), "inf in column 'b', row 7"),
        (lambda frame: 100 * (1 + frame).cumprod(), "kind='equity'"),
        (lambda frame: frame.cumsum(), "running total"),
        (lambda frame: frame * 0 + 0.001, "constant"),
        (lambda frame: frame.T, "Transpose"),
        (lambda frame: frame[:2], "only 2 rows"),
        (lambda frame: frame[:5], "too few"),
        (lambda frame: pd.concat([frame, frame[:1]]), "appears twice"),
        (lambda frame: frame.assign(b="x"), "'b' does not hold numbers"),
    ],
)
def test_bad_trials_are_refused_with_the_cause(rng, spoil, message):
    frame = pd.DataFrame(rng.normal(0, 0.01, (500, 3)), pd.bdate_range("2020-01-01", periods=500), list("abc"))
    with pytest.raises(mp.InputError, match=message):
        mp.audit(spoil(frame))


def test_a_market_refuses_what_has_no_returns():
    with pytest.raises(mp.InputError, match='kind="levels"'):
        mp.Market([20, 18, -37, 10])
    with pytest.raises(mp.InputError, match="row 1"):
        mp.Market([50, np.nan, 51, 52])
    assert mp.Market([20, 18, -37, 10], kind="levels").moves().tolist() == [-2, -55, 47]


@given(st.integers(0, 99), st.integers(4, 90), st.integers(1, 4), st.sampled_from([0, 1e6]))
def test_block_moments_equal_numpy(seed, rows, blocks, mean):
    values = np.random.default_rng(seed).normal(mean, 1, (rows, 3))
    moments = block_moments(values, even_edges(rows, blocks))
    np.testing.assert_allclose(moments.total, [part.sum(axis=0) for part in np.array_split(values, blocks)], atol=1e-9)
    np.testing.assert_allclose(moments.deviation(), values.std(axis=0, ddof=1), rtol=1e-8)


def test_leaving_out_idle_dates_does_not_raise_the_sharpe(rng):
    days = pd.bdate_range("2000-11-01", "2020-10-31")
    winter = pd.Series(rng.normal(0.001, 0.01, len(days)), days).where(days.month.isin([11, 12, 1, 2]))
    assert mp.audit(winter.dropna()).sharpe == pytest.approx(mp.audit(winter.fillna(0)).sharpe, rel=0.05)
    assert mp.Trials(winter.fillna(0).drop(days[500:1500])).periods_per_year == 252
