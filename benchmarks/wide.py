"""Every public feature, through Python and through the command, at small, usual and ten times the usual size.

python benchmarks/wide.py [python|command|limits|report|floors|cluster]
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from tables import print_table

import manypaths as mp
from manypaths.report.views import page

SCALES = (0.1, 1, 10)
rules = mp.strategies


def best_time(call, rounds=3):
    times = []
    while len(times) < rounds and sum(times[1:]) < 2:
        began = time.perf_counter()
        call()
        times.append(time.perf_counter() - began)
    return min(times)


def noise(periods, trials):
    return np.random.default_rng(0).normal(0, 0.01, (int(periods), int(trials)))


def dated(values, spacing="B"):
    return pd.DataFrame(values, pd.date_range("1925-01-01", periods=len(values), freq=spacing, name="date"))


def daily(returns):
    return mp.Trials(returns, periods_per_year=252)


@cache
def market(periods=2520, assets=1):
    shocks = noise(periods, assets) + (noise(periods + 1, 1)[1:] if assets > 1 else 0)
    return mp.Market(100 * np.cumprod(1 + shocks, axis=0), periods_per_year=252)


@cache
def spread(periods=2520):
    return mp.Market(
        mp.models.OU(0, 0.2, 1).simulate(paths=1, steps=int(periods))[0], kind="levels", periods_per_year=252
    )


def crossovers(count):
    return {"fast": range(2, 2 + max(2, int(count) // 10)), "slow": range(210, 260, 5)}


def numpy_rule(price, lookback):
    return np.r_[np.full(lookback, np.nan), np.sign(price[lookback:] - price[:-lookback])]


def pandas_rule(price, lookback):
    return np.sign(price - pd.Series(price).rolling(lookback).mean())


def on_sweep(function, **options):
    return lambda n: partial(function, daily(noise(2520, 200 * n)), **options)


def auditing(make):
    return lambda n: partial(lambda returns: mp.audit(daily(returns)), make(n))


def on_paths(rule, params, assets=1, paths=1000):
    return lambda n: partial(
        mp.synthetic_backtest,
        rule,
        mp.models.BlockBootstrap.fit(market(2520, assets)),
        params=params,
        paths=int(paths * n),
    )


def fitted(name, history):
    return lambda n: lambda: getattr(mp.models, name).fit(history(2520 * n)).simulate(paths=1000)


def searched(count):
    return mp.search(rules.ma_crossover, market(), grid=crossovers(count), cost_bps=5)


PYTHON = {
    **{
        f"{f.__name__}, 2,520 x 200n": on_sweep(f)
        for f in (
            mp.pbo,
            mp.deflated_sharpe,
            mp.haircuts,
            mp.luck_test,
            mp.expected_sharpe,
            mp.walk_forward,
            mp.cpcv,
            mp.audit,
        )
    },
    "pbo by Sortino, 2,520 x 200n": on_sweep(mp.pbo, metric="sortino"),
    "audit with a benchmark, 2,520 x 200n": on_sweep(mp.audit, benchmark=noise(2521, 1)[1:, 0], regimes="auto"),
    "audit, intraday 100,000n x 20": lambda n: partial(mp.audit, dated(noise(100_000 * n, 20), "5min")),
    "audit, wide and short 120 x 5,000n": auditing(lambda n: noise(120, 5000 * n)),
    "audit, float32 2,520 x 1,000n": auditing(lambda n: noise(2520, 1000 * n).astype(np.float32)),
    "audit, Fortran order 2,520 x 1,000n": auditing(lambda n: np.asfortranarray(noise(2520, 1000 * n))),
    "audit, DataFrame 2,520 x 1,000n": auditing(lambda n: dated(noise(2520, 1000 * n))),
    "audit, each trial twice, 2,520 x 1,000n": auditing(lambda n: np.tile(noise(2520, 500 * n), 2)),
    "report of an audit, 2,520 x 200n": lambda n: lambda: mp.audit(daily(noise(2520, 200 * n))).to_html(),
    "search, 200n crossovers": lambda n: partial(searched, 200 * n),
    "search, 200n pandas rules": lambda n: partial(
        mp.search, pandas_rule, market(), grid={"lookback": range(2, 2 + int(200 * n))}
    ),
    "replay, 200n crossovers": lambda n: partial(mp.replay, searched(200 * n)),
    "1,000n paths, crossover": on_paths(rules.ma_crossover, {"fast": 20, "slow": 100}),
    "1,000n paths, breakout with overlays": on_paths(
        rules.breakout, {"window": 50, "stop_loss": 0.05, "target_volatility": 0.1}
    ),
    "1,000n paths, NumPy rule": on_paths(numpy_rule, {"lookback": 50}),
    "1,000n paths, pandas rule": on_paths(pandas_rule, {"lookback": 50}),
    "100n paths, cross-sectional on 50 assets": on_paths(
        rules.cross_sectional_momentum, {"lookback": 60, "top": 5, "hold": 21}, 50, 100
    ),
    "100n paths, crossover on each of 50 assets": on_paths(rules.ma_crossover, {"fast": 20, "slow": 100}, 50, 100),
    "fit OU, 2,520n rows, 1,000 paths": fitted("OU", spread),
    **{
        f"fit {name}, 2,520n rows, 1,000 paths": fitted(name, market)
        for name in ("GBM", "GARCH", "MarkovChain", "HMM", "BlockBootstrap")
    },
    "fit Copula, 2,520n rows x 5, 1,000 paths": fitted("Copula", lambda periods: market(periods, 5)),
    "suggest, 2,520n rows": lambda n: partial(mp.models.suggest, market(2520 * n)),
    "stress_test, 256n paths": lambda n: partial(
        mp.stress_test, rules.mean_reversion, mp.models.OU.fit(spread()), params={"window": 60}, paths=int(256 * n)
    ),
    "compare_generators, 2,520n rows": lambda n: partial(
        mp.compare_generators, rules.mean_reversion, spread(2520 * n), params={"window": 20}
    ),
    "validate, 200n crossovers": lambda n: partial(mp.validate, searched(200 * n)),
    "validate the blend, 200n crossovers": lambda n: partial(mp.validate, searched(200 * n), select="blend"),
    "optimal_exits, 441n pairs": lambda n: partial(
        mp.optimal_exits, mp.models.OU(0, 0.1, 1), entry=-2, stop_losses=np.linspace(0, 9, int(21 * n))
    ),
    "paper_check, 1,000n periods": lambda n: partial(
        mp.paper_check, mp.audit(daily(noise(2520, 20))), noise(1000 * n, 1)
    ),
}


def process(*command):
    """Seconds and peak megabytes of a new process."""
    began = time.perf_counter()
    child = subprocess.Popen([sys.executable, *map(str, command)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    assert child.returncode in (0, 1, 3), command
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def commands(n):
    """Write the files for one size, and give each command's arguments."""
    sweep = dated(noise(2520, 200 * n) + 0.002 * (np.arange(int(200 * n)) == 0)).add_prefix("t")
    sweep.to_csv("sweep.csv", float_format="%.6f")
    dated(market(2520 * n).values).set_axis(["close"], axis=1).to_csv("prices.csv")
    dated(market().values).set_axis(["close"], axis=1).to_csv("usual.csv")
    dated(noise(2520 + 1000 * n, 1) + 0.002)[2520:].set_axis(["return"], axis=1).to_csv("paper.csv")
    grid = "\n".join(f"{name} = {list(values)}" for name, values in crossovers(200 * n).items())
    study = f'name = "s{n}"\n[market]\nfile = "usual.csv"\n'
    study += '[strategy]\nuse = "ma_crossover"\ncost_bps = 5\n[strategy.grid]\n'
    Path("study.toml").write_text(study + grid)
    return {
        "--help": ["--help"],
        "inspect, 2,520 x 200n": ["inspect", "sweep.csv"],
        "audit, 2,520 x 200n": ["audit", "sweep.csv"],
        "audit --name": ["audit", "sweep.csv", "--name", n, "--benchmark", "cash"],
        "audit --html": ["audit", "sweep.csv", "--html", "report.html"],
        "paper, 1,000n periods": ["paper", n, "paper.csv"],
        "registry show": ["registry", "show", n],
        "run, 200n crossovers": ["run", "study.toml"],
        "simulate, 100 GARCH paths of 2,520n rows": ["simulate", "prices.csv", "--model", "garch", "--paths", 100],
        "demo": ["demo"],
    }


def python():
    rows = ([name, *(f"{best_time(make(n)) * 1e3:,.0f}" for n in SCALES)] for name, make in PYTHON.items())
    print_table(["Python, warm, ms", *(f"n = {n}" for n in SCALES)], rows)


def command():
    rows = {}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for n in SCALES:
            calls = {name: ["-m", "manypaths", *arguments] for name, arguments in commands(n).items()}
            for name, call in (
                calls | {"import pandas, numba, scipy.special": ["-c", "import pandas, numba, scipy.special"]}
            ).items():
                rows.setdefault(name, []).append(f"{min(process(*call)[0] for _ in range(2)):.2f}")
        os.chdir("/")
    print_table(["Whole process, s", *(f"n = {n}" for n in SCALES)], ([name, *times] for name, times in rows.items()))


def limits():
    start = "import numpy as np, manypaths as mp; "
    start += "noise = lambda *shape: np.random.default_rng(0).normal(0, 0.01, shape); "
    audit = "mp.audit(mp.Trials(noise({}, {}), periods_per_year=252)).to_dict()"
    paths = "mp.synthetic_backtest(mp.strategies.mean_reversion, mp.models.OU(0, 0.05, 1), params={'window': 60}, "
    cases = {
        "A million paths of 1,250 steps": (paths + "paths=10**6, steps=1250, periods_per_year=252)", 0),
        "Audit, 2,520 x 100,000": (audit.format(2520, 100_000), 2520 * 100_000),
        "Audit, 1,000,000 x 200": (audit.format(10**6, 200), 200 * 10**6),
        "CSCV, 2,520 x 1,000, 24 blocks": ("mp.pbo(noise(2520, 1000), blocks=24)", 2520 * 1000),
        "CSCV, 2,520 x 10,000": ("mp.pbo(noise(2520, 10000))", 2520 * 10_000),
    }
    rows = ((name, cells * 8 / 2**20, *process("-c", start + code)) for name, (code, cells) in cases.items())
    print_table(
        ["Whole process", "Input, MB", "Peak, MB", "Seconds"],
        ((name, f"{size:,.0f}", f"{peak:,.0f}", f"{took:.1f}") for name, size, took, peak in rows),
    )


def report():
    def timed(trials):
        found = [mp.audit(daily(noise(2520, trials))) for _ in range(3)]  # each keeps what it has computed
        whole = best_time(lambda: found.pop().to_html())
        document = mp.audit(daily(noise(2520, trials))).to_dict(arrays=True)
        return (
            f"{trials:,}",
            f"{len(page(document).encode()) / 1e6:.2f}",
            f"{best_time(partial(page, document)):.2f}",
            f"{whole:.2f}",
        )

    print_table(["Trials", "Page, MB", "Drawing, s", "All of to_html, s"], map(timed, (200, 10_000)))


def floors():
    """On one core, in nanoseconds for each value."""
    from manypaths.backtest.strategies import _accumulate
    from manypaths.core.moments import block_moments
    from manypaths.models.draws import fill_normal

    returns, out, rng = noise(2520, 10_000), np.empty((10_000, 1250)), np.random.Generator(np.random.SFC64(0))
    model, blocks = mp.models.OU(100, 0.05, 1), mp.models.BlockBootstrap.fit(spread(1250), block=21)
    grid = {"fast": range(5, 55, 5), "slow": range(60, 260, 20)}
    small, scores = noise(2520, 1000), np.ones(1000, np.float32)
    left, right = np.ones((2002, 504), np.float32), np.ones((504, 2000), np.float32)

    def each(call, values):
        return f"{best_time(call) / values * 1e9:.2f}"

    draws, fill = each(lambda: fill_normal(out, rng), out.size), each(lambda: np.ones(out.shape), out.size)
    backtest = partial(
        mp.synthetic_backtest, rules.ma_crossover, model, grid=grid, steps=1250, periods_per_year=252, workers=1
    )
    rows = [
        (
            "Block sums, per return",
            each(lambda: block_moments(returns, workers=1), returns.size),
            each(returns.max, returns.size),
            "one NumPy pass over the matrix",
        ),
        (
            "CSCV, per split and trial",
            each(lambda: mp.pbo(small, workers=1), 12_870_000),
            each(np.tile(scores, 50).max, 50_000),
            "one NumPy maximum, in cache",
        ),
        (
            "Luck test, per replicate and trial",
            each(partial(mp.luck_test, daily(small)), 2_000_000),
            each(lambda: left @ right, 2_000_000),
            "its matrix product (both on all cores)",
        ),
        (
            "OU paths, per step",
            each(lambda: model.simulate(paths=10_000, steps=1250, workers=1), out.size),
            draws,
            "its normal draws alone",
        ),
        (
            "Bootstrap paths, per step",
            each(lambda: blocks.simulate(paths=10_000, workers=1), out.size),
            fill,
            "filling a new array",
        ),
        (
            "Crossover backtest, per step",
            each(backtest, 125_000_000),
            each(partial(_accumulate, np.zeros(25_000)), 25_000),
            "its running sum alone",
        ),
    ]
    print_table(["Kernel", "Ours, ns", "Floor, ns", "The floor is"], rows)


def cluster():
    from distributed import Client, LocalCluster

    from manypaths.core.execution import progress_to

    job = partial(
        mp.synthetic_backtest,
        rules.ma_crossover,
        mp.models.OU(100, 0.05, 1),
        grid=crossovers(200),
        paths=20_000,
        steps=1250,
        periods_per_year=252,
    )
    tasks = {}
    with progress_to(lambda label, done, total: tasks.update({label: total})):
        alone = best_time(partial(job, workers=1), 2)
    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as local, Client(local) as client:
        remote, empty = (
            best_time(partial(job, executor=client), 2),
            best_time(lambda: client.gather(client.map(abs, range(1000), pure=False))),
        )
    count = sum(tasks.values())
    rows = [
        ("One thread", f"{alone:.1f} s in {count:,} chunks of {alone / count * 1e3:.0f} ms"),
        ("Local threads", f"{best_time(job, 2):.1f} s"),
        ("Two Dask workers", f"{remote:.1f} s"),
        ("An empty Dask task", f"{empty:.1f} ms"),
    ]
    print_table(["20,000 paths x 200 configurations", "Time"], rows)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("python", "command", "limits", "report", "floors", "cluster"):
        {study.__name__: study for study in (python, command, limits, report, floors, cluster)}[part]()
