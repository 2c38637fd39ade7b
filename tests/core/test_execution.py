import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from distributed import Client

import manypaths as mp
from manypaths.core.execution import Runner, progress_to

MODEL = mp.models.OU(0, 0.1, 1)
MARKET = mp.Market(MODEL.simulate(paths=1, steps=400)[0], kind="levels", periods_per_year=252)
GRID = {"window": [20, 40], "entry": [1, 1.5]}


def plain_rule(level, window, entry):
    return -np.clip((level - np.convolve(level, np.ones(window) / window)[: len(level)]) / entry, -1, 1)


def numbers(rule=mp.strategies.mean_reversion, **where):
    trials = mp.search(rule, MARKET, grid=GRID, **where)
    options = {"paths": 150, "steps": 200, "periods_per_year": 252, "seed": 3, **where}
    stressed = mp.stress_test(rule, MODEL, params={"window": 20, "entry": 1}, **options | {"paths": 20})
    parts = [
        trials.returns,
        mp.synthetic_backtest(rule, MODEL, grid=GRID, **options).sharpe,
        mp.replay(trials, replays=70, **where).best_sharpes,
        *(outcome.sharpes for outcome in stressed.scenarios.values()),
    ]
    return np.concatenate([part.ravel() for part in parts])


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A real scheduler and two worker processes on loopback."""
    port, folder = free_port(), tmp_path_factory.mktemp("cluster")
    address, dask = f"tcp://127.0.0.1:{port}", [sys.executable, "-m", "dask"]
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    commands = [
        ["scheduler", "--port", str(port), *local],
        *[["worker", address, "--nthreads", "1", "--no-nanny", *local]] * 2,
    ]
    processes = [subprocess.Popen([*dask, *command], cwd=folder, stderr=subprocess.DEVNULL) for command in commands]
    try:
        with Client(address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            yield client, address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.mark.parametrize("rule", [mp.strategies.mean_reversion, plain_rule], ids=["compiled", "plain"])
def test_the_numbers_do_not_depend_on_what_runs_them(cluster, rule):
    expected = numbers(rule, workers=1)
    np.testing.assert_array_equal(numbers(rule, workers=5), expected)
    with ThreadPoolExecutor(3) as threads, ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as processes:
        for executor in (threads, processes, cluster[0]):
            np.testing.assert_array_equal(numbers(rule, executor=executor), expected)


def test_a_studys_own_strategy_travels_to_the_cluster(cluster, cli, tmp_path):
    np.savetxt(tmp_path / "spread.csv", MARKET.values, header="spread", comments="")
    (tmp_path / "helpers.py").write_text("def fade(gap):\n    return -gap.clip(-1, 1)\n")
    (tmp_path / "rules.py").write_text("from helpers import fade\n\ndef rule(x, mean):\n    return fade(x - mean)\n")
    (tmp_path / "study.toml").write_text(
        'name = "s"\nmarket = { file = "spread.csv", kind = "levels", periods_per_year = 252 }\n'
        'strategy = { use = "rules.py:rule", cost_per_unit = 0, grid = { mean = [0, 1] } }\n'
        "synthetic = { paths = 64 }\nstress = { paths = 50, break_evens = false }\n"
    )
    remote = cli("run", "study.toml", "--json", "--scheduler", cluster[1], "--registry", "remote.db").json
    local = cli("run", "study.toml", "--json", "--registry", "local.db").json
    assert remote["links"] == local["links"]


def test_a_worker_killed_in_mid_run_changes_nothing(cluster):
    client, _, workers = cluster
    options = {"grid": GRID, "paths": 1500, "steps": 200, "periods_per_year": 252}

    def kill_one(label, done, total):
        if label == "Synthetic search" and 3 <= done < total / 2:
            workers[0].kill()

    with progress_to(kill_one):
        found = mp.synthetic_backtest(plain_rule, MODEL, executor=client, **options).sharpe
    assert workers[0].wait(5) == -signal.SIGKILL
    np.testing.assert_array_equal(found, mp.synthetic_backtest(plain_rule, MODEL, workers=1, **options).sharpe)


def test_an_unreachable_scheduler_is_a_clear_error(cli):
    outcome = cli("demo", "--scheduler", f"tcp://127.0.0.1:{free_port()}")
    assert outcome.code == 2
    assert "No Dask scheduler answers" in outcome.err


def test_slow_python_work_spreads_over_processes():
    def slow(chunk):
        time.sleep(0.1)
        return chunk, os.getpid()

    chunks, pids = zip(*Runner(workers=2).map(slow, range(40), holds_gil=True), strict=True)
    assert chunks == tuple(range(40))
    assert len(set(pids)) > 1


def test_calls_from_several_threads_agree():
    found = []
    threads = [threading.Thread(target=lambda: found.append(numbers())) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    np.testing.assert_array_equal(found, [numbers()] * 4)


SCRIPT = """
import os, numpy as np, manypaths as mp
def work(paths=300):
    model = mp.models.OU(0, 0.1, 1)
    grid = {"window": range(20, 120)}
    rule = mp.strategies.mean_reversion
    run = mp.synthetic_backtest(rule, model, grid=grid, paths=paths, steps=1000, periods_per_year=252)
    return mp.audit(mp.Trials(run.sample_returns.T, periods_per_year=252)).luck.critical_sharpe
first = work()
"""


def test_a_forked_child_gets_the_same_numbers():
    ending = """
    if (pid := os.fork()) == 0:
        os._exit(0 if work() == first else 1)
    raise SystemExit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    """
    assert subprocess.run([sys.executable, "-c", SCRIPT + textwrap.dedent(ending)], timeout=200).returncode == 0


def test_ctrl_c_stops_long_work():
    script = SCRIPT + "print('ready', flush=True)\nwork(1_500_000)\n"
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        time.sleep(1)
        process.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in process.communicate(timeout=20)[1]


def test_work_past_a_limit_is_refused_before_it_starts():
    with pytest.raises(mp.InputError, match="past the limit"):
        mp.synthetic_backtest(
            mp.strategies.mean_reversion, MODEL, grid=GRID, paths=10**8, steps=100, periods_per_year=252
        )
    with pytest.raises(mp.InputError, match="executor must be"):
        numbers(executor="dask")
