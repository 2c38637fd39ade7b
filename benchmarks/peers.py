"""Our public calls beside the fastest peer, in one run, with their answers compared.

python benchmarks/peers.py [PREFIX ...]      # in an environment with benchmarks/requirements.txt (Python 3.12)
"""

import itertools
import sys
import time
import warnings
from functools import partial

import numpy as np
import peers_generators
from tables import print_table

import manypaths as mp

ROUNDS, SECONDS = 7, 6


def noise(*shape):
    return np.random.default_rng(0).normal(0, 0.01, shape)


def cscv(periods, trials, blocks):
    from phacker.cscv import cscv as theirs

    returns = noise(periods, trials)

    def compare(*_):
        even = returns[: periods // blocks * blocks]  # phacker drops the rows that do not divide
        ours, peer = mp.pbo(even, blocks=blocks).value, theirs(even, S=blocks)[0]
        assert abs(ours - peer) < 1e-12
        return f"PBO {ours:.4f} on both"

    return lambda: mp.pbo(returns, blocks=blocks), lambda: theirs(returns, S=blocks), compare


def luck():
    import sharpebench

    returns = noise(2520, 1000) + 0.001 * (np.arange(1000) < 5)
    by_trial = np.ascontiguousarray(returns.T)

    def compare(ours, peer):
        theirs = set(np.flatnonzero(peer).tolist())
        assert len(set(ours.survivors) ^ theirs) <= 1
        return f"{len(ours.survivors)} and {len(theirs)} survivors"

    return (
        lambda: mp.luck_test(mp.Trials(returns, periods_per_year=252), replicates=1000),
        lambda: sharpebench.step_down_significant(by_trial, n_boot=1000, block_prob=1 / 21, seed=0),
        compare,
    )


def whole_audit():
    returns = noise(2520, 1000)
    return (
        lambda: mp.audit(mp.Trials(returns, periods_per_year=252)),
        cscv(2520, 1000, 16)[1],
        lambda *_: "one PBO call",
    )


CROSSOVERS = {"slow": range(60, 260, 20), "fast": range(5, 55, 5)}
FADES = {"window": range(20, 220, 20), "entry": np.linspace(1.2, 3, 10)}


def vectorbt_crossovers(price, kernels):
    fast_means = {fast: kernels.rolling_mean(price, fast) for fast in CROSSOVERS["fast"]}
    for slow in CROSSOVERS["slow"]:
        slow_mean = kernels.rolling_mean(price, slow)
        for fast_mean in fast_means.values():
            yield (fast_mean > slow_mean).view(np.int8) - (fast_mean < slow_mean).view(np.int8)


def vectorbt_fades(price, kernels):
    for window in FADES["window"]:
        z = (price - kernels.rolling_mean(price, window)) / kernels.rolling_std(price, window, ddof=1)
        crossed = np.ones_like(z, dtype=bool)
        crossed[1:] = (z[1:] >= 0) != (z[:-1] >= 0)
        for entry in FADES["entry"]:
            side = (z < -entry).view(np.int8) - (z > entry).view(np.int8)
            yield kernels.ffill(np.where(side.view(bool) | crossed, side, np.nan))


def backtest(strategy, grid, positions, engine, layout):
    """Our side also draws the paths and checks the rule; vectorbt is handed them, in the layout that it likes."""
    import vectorbt
    from vectorbt.generic import dispatch as kernels
    from vectorbt.returns import dispatch as scores

    model = mp.models.OU(mu=100, kappa=0.05, sigma=0.01, kind="prices")
    price = np.asarray(model.simulate(paths=1000, steps=1250).T, order=layout)

    def theirs():
        vectorbt.settings["engine"], moves = engine, price[1:] / price[:-1] - 1
        return np.array([scores.sharpe_ratio(held[:-1] * moves, 252.0) for held in positions(price, kernels)])

    def compare(ours, peer):
        # vectorbt scores the warm-up's zeros too, which dilutes a Sharpe by a known amount.
        traded = 1250 - np.array([point[0] for point in itertools.product(*grid.values())])
        per_period = ours.sharpe / 252**0.5
        diluted = per_period / np.sqrt(
            ((traded - 1) / traded + per_period**2 * (1 - traded / 1249)) / traded * 1249**2 / 1248
        )
        gap = np.nanmax(np.abs(diluted * 252**0.5 - np.where(np.isfinite(peer.T), peer.T, np.nan)))
        assert gap < 1e-6
        return f"Sharpes within {gap:.0e}"

    return partial(mp.synthetic_backtest, strategy, model, grid=grid, steps=1250, periods_per_year=252), theirs, compare


def whole_run():
    market = mp.Market(
        mp.models.GARCH(omega=2e-6, alpha=0.08, beta=0.9).simulate(paths=1, steps=2520)[0], periods_per_year=252
    )
    grid = {"fast": range(5, 55, 5), "slow": range(60, 260, 10)}

    def ours():
        return mp.validate(mp.search(mp.strategies.ma_crossover, market, grid=grid, cost_bps=5)).to_dict(arrays=True)

    return ours, WORKLOADS["backtest-zscore"]()[1], lambda *_: "the z-score workload alone"


WORKLOADS = {
    **{
        f"cscv-{t}x{n}-s{s}": partial(cscv, t, n, s)
        for t, n, s in [(1250, 200, 16), (2520, 1000, 16), (2520, 10000, 16), (2520, 200, 20)]
    },
    "luck-stepm": luck,
    "audit-2520x1000": whole_audit,
    "backtest-zscore": partial(backtest, mp.strategies.mean_reversion, FADES, vectorbt_fades, "numba", "F"),
    "backtest-crossover": partial(backtest, mp.strategies.ma_crossover, CROSSOVERS, vectorbt_crossovers, "rust", "C"),
    "run-2520x200": whole_run,
    **peers_generators.WORKLOADS,
}


def seconds(call):
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def measure(name):
    """The best warm time of each side. They take turns, so both meet the same machine."""
    ours, peer, compare = WORKLOADS[name]()
    agreement, times, deadline = compare(ours(), peer()), [], time.perf_counter() + SECONDS
    while len(times) < 2 or (len(times) < ROUNDS and time.perf_counter() < deadline):
        time.sleep(0.2)  # lets the other side's idle threads stop spinning
        times.append((min(seconds(ours), seconds(ours)), seconds(peer)))
    mine, theirs = np.min(times, axis=0)
    return name, f"{mine * 1e3:,.1f}", f"{theirs * 1e3:,.0f}", f"{theirs / mine:.1f}x", agreement


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    names = [name for name in WORKLOADS if name.startswith(tuple(sys.argv[1:]) or "")]
    print_table(["Workload", "Ours, ms", "Peer, ms", "Ratio", "Answers"], map(measure, names))
