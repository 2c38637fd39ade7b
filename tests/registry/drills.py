"""Writers in other processes, for the tests and for the longer benchmark."""

import os
import random
import signal
import sqlite3
import time
from contextlib import closing

import numpy as np

from manypaths import Trials
from registry.sweeps import noise, result

WIDTH = 20
_TEMPLATE = Trials(noise(periods=2000, trials=WIDTH))


def sweep(seed):
    return _TEMPLATE.edited(returns=np.random.default_rng(seed).normal(0, 0.01, _TEMPLATE.returns.shape))


def record(registry, seed, name=None):
    document = result(trials=WIDTH, tag=seed)
    return registry.record(
        name or f"s{seed}", command="audit", document=document, trials=sweep(seed), seed=0, policy=None
    )


def in_child(work):
    """Fork, and return the child's id. It exits with 0 only if `work` returns."""
    if child := os.fork():
        return child
    try:
        work()
        os._exit(0)
    finally:
        os._exit(1)


def exit_code(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def record_at_once(registry, writers, each):
    """Every writer records under one name, and logs too. Returns their exit codes."""

    def write(writer):
        for seed in range(writer * each, (writer + 1) * each):
            record(registry, seed, "shared")
            registry.log("loop", {"seed": seed}, sweep(seed).returns[:, 0], periods_per_year=252)

    children = [in_child(lambda writer=writer: write(writer)) for writer in range(writers)]
    return [exit_code(child) for child in children]


def kill_while_recording(registry, kills):
    """Returns the acknowledged (run id, seed) pairs, and how many kills fell inside a write."""
    chance, acknowledged, inside = random.Random(0), [], 0
    for kill in range(kills):
        reader, writer = os.pipe()

        def write(first=1000 * kill, writer=writer):
            os.write(writer, b"started\n")
            for seed in range(first, first + 1000):
                os.write(writer, f"{record(registry, seed)} {seed}\n".encode())

        child = in_child(write)
        os.close(writer)
        with open(reader) as lines:
            lines.readline()
            if kill % 2:  # half of the kills are aimed, since checking a growing file soon takes most of the time
                deadline = time.monotonic() + 10
                while not os.path.exists(f"{registry.path}-journal") and time.monotonic() < deadline:
                    time.sleep(0.0002)
            time.sleep(chance.uniform(0, 0.004 if kill % 2 else 0.08))
            os.kill(child, signal.SIGKILL)
            assert exit_code(child) == -signal.SIGKILL
            acknowledged += [tuple(map(int, line.split())) for line in lines]
        inside += os.path.exists(f"{registry.path}-journal")
        registry.overview()
    return acknowledged, inside


def assert_whole(registry, acknowledged):
    """The file is sound, has every acknowledged run, and has all of any run that it has."""
    present = []
    for strategy in registry.overview():
        (run,) = registry.describe(strategy["name"])["runs"]
        seed = registry.document(run["id"])["tag"]
        np.testing.assert_array_equal(registry.trials(strategy["name"]).returns, sweep(seed).returns)
        present.append((run["id"], seed))
    assert set(acknowledged) <= set(present)
    with closing(sqlite3.connect(registry.path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert db.execute("PRAGMA foreign_key_check").fetchall() == []
        assert db.execute("SELECT count(*) FROM attempt").fetchone() == (WIDTH * len(present),)
