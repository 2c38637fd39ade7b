"""The registry against the real search and audit, whose warm-ups and costs synthetic matrices do not have."""

import numpy as np
import pytest

import manypaths as mp
from registry.sweeps import count, judge, noise

PRICES = 100 * (1 + noise(periods=1200)[10]).cumprod()
GRID = {"fast": [5, 10, 20], "slow": [50, 100, 200]}


def search(prices=PRICES, cost_bps=5, **grid):
    return mp.search(mp.strategies.ma_crossover, mp.Market(prices), grid=GRID | grid, cost_bps=cost_bps)


@pytest.mark.parametrize("rows", [slice(None), slice(None, 900), slice(400, None)])
def test_one_configuration_searched_again_gets_the_audit_of_the_whole_grid(registry, rows):
    first = mp.audit(judge(registry, search(), source_hash="a").trials)
    pool = judge(registry, search(PRICES.iloc[rows], fast=[10], slow=[50]), source_hash="a")
    again = mp.audit(pool.trials, extra_trials=pool.extra_trials)
    assert (again.trials, again.periods, again.winner, count(registry)) == (9, first.periods, first.winner, 9)
    assert (again.pbo.value, again.luck.p_value) == (first.pbo.value, first.luck.p_value)


def test_grown_prices_add_nothing_and_other_costs_count_again(registry):
    judge(registry, search(PRICES.iloc[:1000]), source_hash="a")
    grown = search()
    pool = judge(registry, grown, source_hash="a")
    assert (pool.count, pool.trials.search) == (9, grown.search)
    np.testing.assert_array_equal(pool.trials.returns, grown.returns)
    assert judge(registry, search(cost_bps=0), source_hash="b").count == 18
