import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import manypaths as mp

rules = mp.strategies


@pytest.fixture
def prices(rng):
    return pd.Series(100 * np.cumprod(1 + rng.normal(0.0003, 0.01, 800)), pd.bdate_range("2020-01-01", periods=800))


@pytest.fixture
def panel(rng):
    return pd.DataFrame(
        100 * np.cumprod(1 + rng.normal(0, 0.01, (400, 4)), axis=0), pd.bdate_range("2020-01-01", periods=400)
    )


def walk(seed, length=300):
    return 100 * np.cumprod(1 + np.random.default_rng(seed).normal(0, 0.02, length))


def fade(z, entry, exit):
    side, out = 0, []
    for value in z:
        if (side > 0 and value >= -exit) or (side < 0 and value <= exit):
            side = 0
        if side == 0 and abs(value) > entry:
            side = -np.sign(value)
        out.append(np.nan if np.isnan(value) else side)
    return np.array(out)


@given(st.integers(0, 999), st.integers(1, 60), st.integers(1, 320), st.booleans())
def test_crossover_equals_pandas(seed, fast, slow, long_only):
    price = pd.Series(walk(seed))
    expected = np.sign(price.rolling(fast).mean() - price.rolling(slow).mean()).clip(0 if long_only else -1)
    np.testing.assert_array_equal(rules.ma_crossover(price, fast, slow, long_only), expected)


@given(st.integers(0, 999), st.integers(3, 80), st.sampled_from([0.6, 1.3, 2]), st.sampled_from([-0.4, 0, 0.3]))
def test_mean_reversion_equals_pandas(seed, window, entry, exit):
    price = pd.Series(walk(seed) + 1e6)
    z = (price - price.rolling(window).mean()) / price.rolling(window).std()
    np.testing.assert_array_equal(rules.mean_reversion(price, entry, exit, window), fade(z, entry, exit))
    fixed = rules.mean_reversion(price, entry, exit, mean=1e6 + 100, sd=7)
    np.testing.assert_array_equal(fixed, fade((price - 1e6 - 100) / 7, entry, exit))


@given(st.integers(0, 999), st.integers(1, 60))
def test_momentum_and_breakout_equal_pandas(seed, window):
    price = pd.Series(walk(seed))
    np.testing.assert_array_equal(rules.momentum(price, window), np.sign(price.diff(window)))
    past = price.shift().rolling(window)
    signal = (price > past.max()).astype(float) - (price < past.min())
    np.testing.assert_array_equal(
        rules.breakout(price, window)[window:], signal.replace(0, np.nan).ffill().fillna(0)[window:]
    )


def test_breakout_leaves_on_its_exit_window():
    assert rules.breakout([1, 2, 1, 5, 6, 5.5, 5.6], window=3, exit_window=1)[3:].tolist() == [1, 1, 0, 0]


def test_a_flat_stretch_gives_no_signal():
    price = np.r_[walk(0, 100), np.full(100, 77.7)]
    assert not rules.ma_crossover(price, 5, 20)[130:].any()
    assert not rules.mean_reversion(price, window=20, entry=1)[130:].any()


def test_rules_for_several_assets(panel):
    ranks = panel.pct_change(20).rank(axis=1)
    expected = ((ranks == 4).astype(float) - (ranks == 1)) / 2
    np.testing.assert_array_equal(rules.cross_sectional_momentum(panel, 20)[20:], expected[20:])
    side = rules.mean_reversion(np.log(panel[0]) - 3 * np.log(panel[1]), window=30)
    np.testing.assert_allclose(rules.pairs(panel[[0, 1]], 30, hedge_ratio=3), np.outer(side, [0.25, -0.75]))
    each = [mp.search(rules.momentum, panel[c], params={"lookback": 9}, cost_bps=5).returns for c in panel]
    together = mp.search(rules.momentum, panel, params={"lookback": 9}, cost_bps=5).returns
    np.testing.assert_allclose(together, np.mean(each, axis=0), atol=1e-15)


def test_returns_equal_vectorbts(prices):
    import vectorbt as vbt

    held = pd.Series(0.7 * rules.ma_crossover(prices, 10, 50), prices.index).fillna(0)
    ours = mp.search(lambda price: 0.7 * rules.ma_crossover(price, 10, 50), prices).to_frame().iloc[:, 0]
    theirs = vbt.Portfolio.from_orders(prices, held, size_type="targetpercent", freq="1D").returns()
    np.testing.assert_allclose(ours, theirs[ours.index], atol=1e-12)


def test_a_position_earns_the_next_move_and_pays_for_its_change():
    def fixed(price):
        return np.array([1, 1, -1, 0, 0.5, 0.5])

    closes = [100, 110, 99, 108.9, 100, 90]
    on_prices = mp.search(fixed, mp.Market(closes, periods_per_year=12), cost_bps=100)
    np.testing.assert_allclose(on_prices.returns[:, 0], [0.09, -0.1, -0.12, -0.01, -0.055])
    on_levels = mp.search(fixed, mp.Market(closes, kind="levels", periods_per_year=12), cost_per_unit=1)
    np.testing.assert_allclose(on_levels.returns[:, 0], [9, -11, -11.9, -1, -5.5])
    with pytest.raises(mp.InputError, match="cost_per_unit"):
        mp.search(fixed, mp.Market(closes, kind="levels", periods_per_year=12), cost_bps=5)


@pytest.mark.parametrize("filler", [np.nan, 0.0])
def test_trials_are_compared_once_all_can_trade(prices, filler):
    def trend(price, lookback):
        return np.r_[np.full(lookback, filler), np.sign(price[lookback:] - price[:-lookback])]

    trials = mp.search(trend, prices, grid={"lookback": [10, 50, 200]})
    assert trials.periods == 599
    assert trials.dates[0] == prices.index[201]
    assert any("200 periods" in note for note in trials.notes)


def test_waiting_for_a_rare_signal_is_not_warm_up(prices):
    def after_a_fall(price, size):
        return np.r_[0, np.diff(np.log(price)) < -size]

    assert mp.search(after_a_fall, prices, grid={"size": [0.001, 0.027]}).periods > 790


def test_failed_trials_are_counted_and_reported(prices):
    def fragile(price, lookback):
        if lookback == 13:
            raise ZeroDivisionError("unlucky")
        return rules.momentum(price, lookback) * (np.inf if lookback == 15 else 1)

    trials = mp.search(fragile, prices, grid={"lookback": [10, 13, 15, 20, 900]})
    assert trials.labels == ("lookback=10", "lookback=20")
    assert [failed.params["lookback"] for failed in trials.failed] == [13, 15, 900]
    assert "unlucky" in trials.failed[0].error
    assert mp.audit(trials).trials == 5


def test_ruin_ends_the_record_and_fails_the_audit():
    closes = np.cumprod(1 + np.r_[np.tile([0.03, 0.01], 200), -0.4, np.tile([0.03, 0.01], 50)])
    trials = mp.search(lambda price: np.full(len(price), 3), mp.Market(closes, periods_per_year=252))
    assert trials.returns[399, 0] == -1
    assert not trials.returns[400:].any()
    assert mp.audit(trials).failed_rules == ("ruin",)


def test_grids_exclude_deduplicate_and_refuse(prices):
    grid = {"fast": [10, 20, 20, 50], "slow": np.array([20, 50.0])}
    trials = mp.search(rules.ma_crossover, prices, grid=grid, where=lambda fast, slow: fast < slow)
    assert trials.labels == ("fast=10, slow=20", "fast=10, slow=50", "fast=20, slow=50")
    for bad, message in [
        ({"fast": range(10**5), "slow": range(10**5)}, "past the limit"),
        ({"fast": [], "slow": [5]}, "no values for 'fast'"),
        ({"fast": [5]}, "needs a value for 'slow'"),
        ({"fast": [5], "slow": [9], "slwo": [1]}, "no parameter 'slwo'"),
        ({"fast": [2.5], "slow": [9]}, "whole number"),
        ({"fast": [0], "slow": [9]}, "at least 1"),
    ]:
        with pytest.raises(mp.InputError, match=message):
            mp.search(rules.ma_crossover, prices, grid=bad)


def test_overlays_by_hand():
    def returns(closes, **overlay):
        market = mp.Market(closes, kind="levels", periods_per_year=1)
        return mp.search(lambda x: np.array([1, 1, 1, 1, -1, -1.0]), market, params=overlay).returns[:, 0].tolist()

    assert returns([0, -1, -3, 5, 9, 8], stop_loss=2.5) == [-1, -2, 0, 0, 1]
    assert returns([0, 1, 3, 5, 9, 8], take_profit=3) == [1, 2, 0, 0, 1]
    assert returns([0, -1, -3, 5, 9, 8], drawdown_limit=4) == [-1, -1.5, 2, 4, 1]
    assert returns([0, 2, 4, 6, 8, 4], target_volatility=1, volatility_window=2) == [1, 1, 2]


def test_volatility_targeting_reaches_its_target(prices):
    trials = mp.search(rules.momentum, prices, params={"lookback": 20}, grid={"target_volatility": [0.05, 0.2]})
    assert trials.returns.std(axis=0) * 252**0.5 == pytest.approx([0.05, 0.2], rel=0.08)


@pytest.mark.parametrize("overlay", [{}, {"stop_loss": 0.03, "target_volatility": 0.1, "drawdown_limit": 0.2}])
def test_compiled_plain_and_searched_scores_agree(overlay):
    def trend(price, lookback, size, style):
        held = np.full(len(price), np.nan)
        held[lookback:] = size * np.sign(price[lookback:] - price[:-lookback]) * (1 if style == "follow" else -1)
        return held

    model = mp.models.GBM(mu=0.0003, sigma=0.01)
    grid = {"lookback": [5, 30], "size": [0.5], "style": ["follow", "fade"]}
    options = {"paths": 70, "steps": 300, "grid": grid, "params": overlay, "cost_bps": 10, "periods_per_year": 252}
    compiled, plain = (mp.synthetic_backtest(mp.strategy(trend, compiled=c), model, **options) for c in (True, False))
    np.testing.assert_allclose(compiled.sharpe, plain.sharpe, rtol=1e-10)
    market = mp.Market(model.simulate(paths=70, steps=300)[69], periods_per_year=252)
    last = mp.search(
        trend, market, params={"lookback": 30, "size": 0.5, "style": "fade", **overlay}, cost_bps=10
    ).returns
    assert compiled.sharpe[69, 3] == pytest.approx(last.mean() / last.std(ddof=1) * 252**0.5)


def test_a_compiled_rule_that_reads_past_the_end_is_refused(prices):
    @mp.strategy(compiled=True)
    def careless(price):
        held = np.zeros(len(price))
        for t in range(len(price)):
            held[t] = price[t + 1] > price[t]
        return held

    with pytest.raises(mp.InputError, match="IndexError"):
        mp.search(careless, prices)


def test_a_rule_that_numba_cannot_compile_names_the_remedy(prices):
    with pytest.raises(mp.InputError, match="drop compiled=True"):
        mp.search(mp.strategy(lambda price, n: pd.Series(price).diff(n), compiled=True), prices, grid={"n": range(50)})


def test_a_compiled_rule_that_raises_on_some_paths_is_reported():
    @mp.strategy(compiled=True)
    def picky(price):
        if price[5] > 1.03 * price[0]:
            raise ValueError("too high")
        return np.ones(len(price))

    model = mp.models.GBM(mu=0, sigma=0.01)
    run = mp.synthetic_backtest(picky, model, paths=100, steps=50, periods_per_year=252)
    paths = model.simulate(paths=100, steps=50)
    np.testing.assert_array_equal(np.isnan(run.sharpe), paths[:, 5] > 1.03 * paths[:, 0])
    assert "too high" in run.notes[0]


def test_nan_until_the_first_signal_is_not_warm_up(prices):
    def held_after_a_jump(price, size):
        moves = pd.Series(price).pct_change()
        return np.sign(moves.where(moves.abs() > size)).ffill().to_frame()

    assert prices.pct_change().abs().gt(0.028).argmax() > 50
    assert mp.search(held_after_a_jump, prices, grid={"size": [0.001, 0.028]}).periods > 790


def test_slips_that_would_mislead_are_refused(prices):
    with pytest.raises(mp.InputError, match="fields of bars"):
        mp.search(
            rules.momentum, pd.DataFrame({"Close": prices, "Volume": prices[::-1].to_numpy()}), params={"lookback": 5}
        )
    with pytest.raises(mp.InputError, match="is a fraction"):
        mp.search(rules.momentum, prices, params={"lookback": 5, "stop_loss": 5})
    with pytest.raises(mp.InputError, match=r"at line \d+: .*pd\.Series"):
        mp.search(lambda price: price.rolling(5), prices)
    with pytest.raises(mp.InputError, match="SystemExit"):
        mp.search(lambda price: sys.exit(0), prices)
