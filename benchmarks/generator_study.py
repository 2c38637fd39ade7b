"""Measure the figures in docs/generators.md.

python benchmarks/generator_study.py [guard] [invented] [blocks] [checks] [regimes]
python benchmarks/generator_study.py panel PRICES.csv    # dates, then a column for each asset
"""

import sys
from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import manypaths as mp
from manypaths.models import GARCH, GBM, HMM, OU, BlockBootstrap, Copula, MarkovChain, RandomWalk, check_fit

STEPS = 1250
CLUSTERED = GARCH(2e-6, 0.08, 0.9, df=6)
REGIMES = HMM([[0.99, 0.01], [0.03, 0.97]], [5e-4, -1e-3], [0.008, 0.02])


def mean_sharpe(strategy, model, seed, **params):
    steps = STEPS if model.history is None else None
    run = mp.synthetic_backtest(strategy, model, paths=64, steps=steps, seed=seed, params=params, periods_per_year=252)
    return np.nanmean(run.sharpe)


def fitted(fit, market):
    try:
        return fit(market)
    except mp.ModelMismatch:
        return None


def guard(samples=2000):
    print(f"Share of {samples:,} series that OU.fit accepts")
    truths = {
        "random walk": (RandomWalk(0, 1), STEPS),
        "random walk with GARCH shocks": (GARCH(0.02, 0.08, 0.9, df=6, kind="levels"), STEPS),
        "OU, kappa 0.05": (OU(0, 0.05, 1), STEPS),
        "OU, kappa 0.01": (OU(0, 0.01, 1), STEPS),
        "OU, kappa 0.05, one year": (OU(0, 0.05, 1), 250),
    }
    for name, (truth, steps) in truths.items():
        accepted = [fitted(OU.fit, x) is not None for x in truth.simulate(paths=samples, steps=steps, seed=1)]
        print(f"  {name:32}{np.mean(accepted):7.1%}")


def invented(walks=400):
    print(f"Mean Sharpe of a reversion rule on models of {walks} random walks; a refused walk counts as 0")
    print(f"  {'':24}{'rolling 60':>12}{'hindsight':>12}{'fitted':>8}")
    for truth in (GBM(0.01**2 / 2, 0.01), RandomWalk(0, 1)):
        histories = truth.simulate(paths=2 * walks, steps=STEPS, seed=2).reshape(walks, 2, STEPS)
        leaked = [
            mean_sharpe(mp.strategies.mean_reversion, truth, seed, mean=x.mean(), sd=x.std())
            for seed, x in enumerate(histories[:, 0])
        ]
        print(f"  {'the true model':36}{np.mean(leaked):12.3f}")
        for family in (type(truth), OU, GARCH, MarkovChain, HMM, BlockBootstrap, Copula):
            scores = np.full((walks, 2), np.nan)
            for seed, pair in enumerate(histories):
                x = pair[0]
                model = fitted(family.fit, mp.Market(pair.T if family is Copula else x, kind=truth.kind))
                if model is not None:
                    model = model.models[0] if family is Copula else model  # the copula leaves its law unchanged
                    score = partial(mean_sharpe, mp.strategies.mean_reversion, model, seed)
                    scores[seed] = score(window=60), score(mean=x.mean(), sd=x.std())
            rolling, fixed = np.nansum(scores, axis=0) / walks
            name, count = f"{family.__name__}, {truth.kind}", np.isfinite(scores[:, 0]).sum()
            print(f"  {name:24}{rolling:12.3f}{fixed:12.3f}{count:8}")
            if family is OU:
                print(f"  {'  the accepted walks':24}" + "".join(f"{s:12.3f}" for s in np.nanmean(scores, axis=0)))


def blocks(samples=200, steps=2520):
    print(f"Mean Sharpe of a 20/100 crossover on {samples} trending histories, and on bootstraps of them")
    rng, rule = np.random.default_rng(3), {"fast": 20, "slow": 100}
    drift = lfilter([1], [1, -0.99], 1.5e-4 * rng.standard_normal((samples, steps + 500)))[:, 500:]
    histories = 100 * np.exp(np.cumsum(drift + 0.01 * rng.standard_normal((samples, steps)), axis=1))
    held = np.array([mp.strategies.ma_crossover(prices, **rule) for prices in histories])
    earned = (held[:, :-1] * (histories[:, 1:] / histories[:, :-1] - 1))[:, 99:]
    print(f"  {'the histories':24}{np.mean(earned.mean(axis=1) / earned.std(axis=1, ddof=1)) * 252**0.5:6.2f}")
    for option in ({"block": 3}, {"block": 21}, {"block": 100}, {"horizon": 100}, {}):
        models = [BlockBootstrap.fit(prices, **option) for prices in histories]
        sharpes = [mean_sharpe(mp.strategies.ma_crossover, model, seed, **rule) for seed, model in enumerate(models)]
        print(f"  {option or 'default'!s:24}{np.mean(sharpes):6.2f}  blocks of {models[0].block}")


def checks(samples=500):
    print(f"Share of {samples} histories for which keeps_memory is false, and mean share of checks missed")
    pair, reverting = Copula([CLUSTERED, CLUSTERED], 0.5, df=5), OU(0, 0.05, 1)
    cases = {
        "true GBM": (GBM(0, 0.01), None),
        "true GARCH": (CLUSTERED, None),
        "true HMM": (REGIMES, None),
        "true OU": (reverting, None),
        "true copula": (pair, None),
        "GARCH fitted to GARCH": (CLUSTERED, GARCH.fit),
        "GBM fitted to GARCH": (CLUSTERED, GBM.fit),
        "RandomWalk fitted to OU": (reverting, RandomWalk.fit),
        "GBM fitted to echo 0.15": (GARCH(1e-4, 0, 0, echo=0.15), GBM.fit),
    }
    for name, (truth, fit) in cases.items():
        markets = [mp.Market(x, kind=truth.kind) for x in truth.simulate(paths=samples, steps=STEPS, seed=4)]
        reports = [check_fit(fit(m) if fit else truth, m, seed=100 + index) for index, m in enumerate(markets)]
        lost = np.mean([not report.keeps_memory for report in reports])
        print(f"  {name:28}{lost:7.1%}{np.mean([len(r.misses) / len(r.checks) for r in reports]):7.1%}")


def regimes(samples=200):
    print(f"Mean PBO of 20 crossovers on {samples} markets with no edge: plain, and stratified by HMM regimes")
    grid = {"fast": [2, 5, 10, 20], "slow": [30, 40, 60, 80, 100]}
    for name, truth in (("GBM", GBM(0, 0.01)), ("GARCH", CLUSTERED)):
        values = []
        for prices in truth.simulate(paths=samples, steps=STEPS, seed=5):
            trials = mp.search(
                mp.strategies.ma_crossover, mp.Market(prices, periods_per_year=252), grid=grid, cost_bps=0
            )
            labels = HMM.fit(prices).regimes[-len(trials.returns) :]
            values.append([mp.pbo(trials).value, mp.pbo(trials, regimes=labels).value])
        print(f"  {name:8}" + "".join(f"{value:6.2f}" for value in np.mean(values, axis=0)))


def panel(file):
    prices = pd.read_csv(file, index_col=0, parse_dates=True)
    print("History, then the median path")
    for dynamics in ("auto", "none"):
        for family in ("t", "gaussian"):
            found = {c.name: c for c in check_fit(Copula.fit(prices, family=family, dynamics=dynamics)).checks}
            for name in ("mean correlation", "joint crash frequency"):
                print(f"  {dynamics:6}{family:10}{name:24}{found[name].history:8.4f}{found[name].median:8.4f}")


if __name__ == "__main__":
    studies = {study.__name__: study for study in (guard, invented, blocks, checks, regimes)}
    if sys.argv[1:2] == ["panel"] and len(sys.argv) == 3:
        panel(sys.argv[2])
    elif set(sys.argv[1:]) <= set(studies):
        for chosen in sys.argv[1:] or studies:
            studies[chosen]()
    else:
        sys.exit(__doc__)
