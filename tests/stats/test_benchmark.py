import numpy as np
import pandas as pd
import pytest

import manypaths as mp
from manypaths.stats.benchmark import benchmark_returns

DAYS = pd.bdate_range("2005-01-03", "2019-12-31")


def follows(rng, market, dates):
    return mp.Trials(pd.Series(market.to_numpy() + rng.normal(0, market.std() / 5, len(market)), dates))


@pytest.mark.parametrize(
    "stamps",
    [
        lambda ends: ends,
        lambda ends: ends.to_period("M"),
        lambda ends: ends.to_period("M").to_timestamp(),
        lambda ends: ends + pd.offsets.Day() - pd.offsets.BMonthEnd(),
    ],
    ids=["month end", "period", "first of the month", "last weekday"],
)
def test_a_month_is_matched_however_it_is_stamped(rng, stamps):
    daily = pd.Series(rng.normal(0, 0.01, len(DAYS)), DAYS)
    monthly = (1 + daily).resample("ME").prod() - 1
    trials = follows(rng, monthly, stamps(monthly.index))
    for benchmark in (daily, monthly, monthly.to_period("M")):
        np.testing.assert_allclose(benchmark_returns(benchmark, trials)[1:], monthly[1:], atol=1e-12)


def test_a_day_is_matched_whatever_its_time_and_an_hour_whatever_its_zone(rng):
    daily = pd.Series(rng.normal(0, 0.01, len(DAYS)), DAYS)
    at_the_close = daily.shift(16, freq="h").mask(DAYS[0] == DAYS)
    np.testing.assert_allclose(
        benchmark_returns(at_the_close, follows(rng, daily[1:], DAYS[1:])), daily[1:], atol=1e-12
    )
    hourly = pd.Series(rng.normal(0, 0.01, 2000), pd.date_range("2020-01-01", periods=2000, freq="h", tz="UTC"))
    trials = follows(rng, hourly, hourly.index.tz_convert("Asia/Tokyo"))
    np.testing.assert_allclose(benchmark_returns(hourly.tz_convert("America/Lima"), trials), hourly, atol=1e-12)
    with pytest.raises(mp.InputError, match="3 periods later"):
        benchmark_returns(hourly, follows(rng, hourly[:-10], hourly.index[3:-7]))


def test_an_array_that_is_one_row_out_is_refused(rng):
    market = rng.normal(0, 0.01, 501)
    with pytest.raises(mp.InputError, match="out of step"):
        mp.audit(mp.Trials(market[1:] + rng.normal(0, 0.005, 500), periods_per_year=252), benchmark=market[:-1])
