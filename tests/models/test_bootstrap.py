import numpy as np
import pytest
from arch.bootstrap import optimal_block_length
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

import manypaths as mp
from manypaths.core.blocklength import block_lengths, politis_white
from manypaths.models import GBM, BlockBootstrap

ROWS = 60


def rows_drawn(block, scheme, kind="prices", paths=40, steps=200):
    """Each move of the history is its own row number, in thousandths."""
    drawn = BlockBootstrap(np.arange(ROWS) / 1000, block, scheme=scheme, kind=kind).simulate(paths=paths, steps=steps)
    rows = 1000 * np.diff(np.log(drawn) if kind == "prices" else drawn)
    np.testing.assert_allclose(rows, np.rint(rows), atol=1e-8)
    return np.rint(rows).astype(int)


@given(st.integers(1, 30), st.sampled_from(["moving", "circular"]), st.sampled_from(["prices", "levels"]))
def test_blocks_are_whole_stretches_of_the_history(block, scheme, kind):
    steps = np.diff(rows_drawn(block, scheme, kind))[:, np.arange(1, 199) % block != 0]
    assert ((steps % ROWS if scheme == "circular" else steps) == 1).all()


@pytest.mark.parametrize(("scheme", "starts"), [("moving", ROWS - 9), ("circular", ROWS), ("stationary", ROWS)])
def test_blocks_start_anywhere_they_can(scheme, starts):
    counts = np.bincount(rows_drawn(10, scheme, paths=20_000, steps=2)[:, 0])
    assert len(counts) == starts
    assert stats.chisquare(counts).pvalue > 0.001


def test_stationary_blocks_end_with_the_same_chance_at_every_step():
    seams = np.diff(rows_drawn(8, "stationary", paths=20_000, steps=30)) % ROWS != 1
    np.testing.assert_allclose(seams.mean(axis=0), (1 - 1 / ROWS) / 8, atol=0.01)


@pytest.mark.parametrize("scheme", ["moving", "circular", "stationary"])
def test_assets_are_drawn_in_whole_rows(scheme):
    prices = GBM(0, 0.01).simulate(paths=1, steps=300)[0]
    paths = BlockBootstrap.fit(np.column_stack([prices, 7 / prices]), block=9, scheme=scheme).simulate(paths=20)
    np.testing.assert_allclose(paths.prod(axis=2), 7)


@pytest.mark.parametrize(
    ("rho", "n", "published"),
    [(0.7, 200, 11.47), (0.7, 800, 18.2), (0.1, 200, 2.01), (0.1, 800, 3.2), (-0.4, 200, 5.66), (-0.4, 800, 8.99)],
)
def test_block_lengths_of_patton_politis_and_white(rho, n, published):
    assert block_lengths(rho ** np.arange(500), n).stationary == pytest.approx(published, abs=0.006)


def test_the_estimated_length_is_near_that_of_arch(rng):
    series = signal.lfilter([1], [1, -0.6], rng.standard_normal((5000, 20)), axis=0)
    ours = np.mean([politis_white(column) for column in series.T], axis=0)
    np.testing.assert_allclose(ours, optimal_block_length(series).mean(), rtol=0.1)


def test_the_default_block_keeps_the_trend_that_short_blocks_erase(rng):
    drift = signal.lfilter([1], [1, -0.99], 2e-4 * rng.standard_normal(20_000))
    prices = np.exp(np.cumsum(drift - drift.mean() + 0.01 * rng.standard_normal(20_000)))

    def sharpe(paths):
        held = np.array([mp.strategies.ma_crossover(path, fast=20, slow=100) for path in paths])
        earned = (held[:, :-1] * np.diff(np.log(paths)))[:, 99:]
        return earned.mean() / earned.std()

    short, default = (BlockBootstrap.fit(prices, horizon=100, block=block) for block in (3, None))
    assert sharpe(short.simulate(paths=30)) < 0.25 * sharpe(prices[None]) < sharpe(default.simulate(paths=30)) / 3
    assert "understate" in short.summary()
    assert "300 periods: three times the look-back" in default.summary()


def test_blocks_are_kept_short_enough_for_paths_to_vary():
    prices = GBM(0, 0.01).simulate(paths=1, steps=501)[0]
    assert BlockBootstrap.fit(prices, horizon=200).block == 100
    with pytest.raises(mp.InputError, match="over half"):
        BlockBootstrap.fit(prices, block=300)
