import numpy as np
import pandas as pd
import pytest
from scipy.signal import fftconvolve

import manypaths as mp

rules = mp.strategies


def market(seed, assets=1):
    moves = np.random.default_rng(seed).normal(0, 0.01, (600, assets))
    return mp.Market(100 * np.cumprod(1 + moves, axis=0), periods_per_year=252)


def on_series(rule, **options):
    return mp.strategy(lambda price, n: rule(pd.Series(price), n), **options)


PEEKERS = {
    "wrong shift": lambda p, n: np.sign(p.shift(-1) - p),
    "full-sample mean": lambda p, n: np.sign(p.mean() - p),
    "full-sample deviation": lambda p, n: np.sign(p.diff(n)) / p.pct_change().std() / 100,
    "centred window": lambda p, n: np.sign(p.rolling(n, center=True).mean() - p),
    "only while long": lambda p, n: (p > p.rolling(n).mean()) & (p.shift(-1) > p),
    "only before a crash": lambda p, n: -1.0 * (p.shift(-1) / p < 0.975),
    "only in one configuration": lambda p, n: np.sign(p.diff(n)).shift(-(n == 20)),
    "backward fill": lambda p, n: np.sign(p.diff(n).bfill()),
    "wrap-around": lambda p, n: np.sign(p - np.roll(p, n)),
    "full-sample maximum": lambda p, n: p / p.max(),
}
HONEST = {
    "rolling": lambda p, n: -((p - p.rolling(n).mean()) / p.rolling(n).std()).clip(-1, 1),
    "expanding": lambda p, n: np.sign(p - p.expanding(n).mean()),
    "exponential": lambda p, n: np.sign(p - p.ewm(span=n).mean()),
    "calendar": lambda p, n: (p.index % 21 < n / 3).astype(float),
    "fft": lambda p, n: np.tanh(p - fftconvolve(p, np.ones(n) / n)[: len(p)]),
    "seeded": lambda p, n: np.random.default_rng(n).choice([-1, 1], len(p)),
    "built-in crossover": lambda p, n: rules.ma_crossover(p, 3, n),
    "built-in reversion": lambda p, n: rules.mean_reversion(p, window=n, entry=1),
    "built-in breakout": lambda p, n: rules.breakout(p, n, 4),
    "built-in momentum": lambda p, n: rules.momentum(p, n),
}


@pytest.mark.parametrize("name", PEEKERS)
@pytest.mark.parametrize("seed", range(3))
def test_peeking_is_caught(name, seed):
    with pytest.raises(mp.LookAheadError, match="looks ahead"):
        mp.search(on_series(PEEKERS[name]), market(seed), grid={"n": [10, 20, 30]})


@pytest.mark.parametrize("name", HONEST)
@pytest.mark.parametrize("seed", range(2))
def test_honest_rules_are_never_accused(name, seed):
    assert len(mp.search(on_series(HONEST[name]), market(seed), grid={"n": [10, 20, 30]}).labels) == 3


def test_several_assets():
    assert mp.search(lambda price: rules.pairs(price, 20), market(0, 2)).periods == 580
    assert mp.search(lambda price: rules.cross_sectional_momentum(price, 20, hold=5), market(0, 4)).periods == 579
    with pytest.raises(mp.LookAheadError):
        mp.search(lambda price: pd.DataFrame(price).pct_change().shift(-1).rank(axis=1) - 2.5, market(0, 4))


def test_a_black_box_is_checked_too():
    def box(shift):
        return on_series(lambda p, n: np.sign(p.diff(n)).shift(shift) * p.pct_change(), output="returns")

    honest = mp.search(box(1), market(0), grid={"n": [1, 5]})
    np.testing.assert_allclose(honest.returns, mp.search(rules.momentum, market(0), grid={"lookback": [1, 5]}).returns)
    for shift, n in ((0, 1), (0, 5), (0, 40), (-1, 5)):
        with pytest.raises(mp.LookAheadError):
            mp.search(box(shift), market(0), params={"n": n})


def box(held, shift, cost=0.0, logs=False):
    def returns(p, n):
        position = held(p, n).fillna(0)
        return position.shift(shift) * (np.log(p).diff() if logs else p.pct_change()) - cost * position.diff().abs()

    return on_series(returns, output="returns")


SIGNALS = {
    "sign": lambda p, n: np.sign(p - p.rolling(n).mean()),
    "long only": lambda p, n: (p > p.rolling(n).mean()) * 1.0,
    "smooth": lambda p, n: np.tanh(p.pct_change(n) * 20),
    "fade": lambda p, n: -np.sign(p.diff(n)) * 0.01 / p.pct_change().rolling(n).std(),
}


@pytest.mark.parametrize("terms", [{}, {"logs": True}, {"cost": 0.002}], ids=["plain", "logs", "costs"])
@pytest.mark.parametrize("signal", SIGNALS)
def test_a_black_box_is_refused_only_without_its_shift(signal, terms):
    assert len(mp.search(box(SIGNALS[signal], 1, **terms), market(0), grid={"n": [10, 50]}).labels) == 2
    if signal != "fade":  # unshifted, that one only loses
        with pytest.raises(mp.LookAheadError, match="shift its positions"):
            mp.search(box(SIGNALS[signal], 0, **terms), market(0), grid={"n": [10, 50]})


def test_a_black_box_may_earn_interest():
    assert mp.search(
        on_series(lambda p, n: 0.001 + p.pct_change() / n, output="returns"), market(0), params={"n": 9}
    ).periods


def test_a_vectorbt_strategy_runs_unchanged():
    import vectorbt as vbt

    @mp.strategy(output="returns")
    def crossover(price, fast):
        close = pd.Series(price)
        above = close.rolling(fast).mean() > close.rolling(50).mean()
        return vbt.Portfolio.from_signals(close, above, ~above, fees=0.001, sl_stop=0.02, freq="1D").returns()

    assert mp.search(crossover, market(1), grid={"fast": [5, 10]}).periods > 500


def test_synthetic_backtests_check_first():
    with pytest.raises(mp.LookAheadError):
        mp.synthetic_backtest(lambda x: np.sign(x.mean() - x), mp.models.OU(0, 0.1, 1), steps=200, periods_per_year=252)


def test_an_unseeded_rule_is_told_to_seed():
    with pytest.raises(mp.InputError, match="Seed"):
        mp.search(lambda price: np.random.default_rng().random(len(price)), market(0))


def test_a_rule_cannot_damage_the_market():
    def scribbling(price):
        price -= price[0]
        return np.sign(price)

    history = market(0)
    mp.search(scribbling, history)
    np.testing.assert_array_equal(history.values, market(0).values)
