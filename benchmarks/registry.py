"""Speed, size and durability of the registry. Run `python benchmarks/registry.py [PART...]`."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from manypaths import Registry, Trials, audit

# The drills are the tests' own, run here for longer.
sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from registry import drills
from registry.sweeps import noise, result


def seconds(work, *arguments, **options):
    began = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - began


def record(registry, name, trials):
    registry.record(name, command="audit", document=result(), trials=trials, seed=0, policy=None)


def speed(folder):
    frame = noise(periods=2520, trials=10_000)
    trials, table = Trials(frame), pa.Table.from_pandas(frame.rename(columns=str))
    times = {"Parquet, defaults": [], "Parquet, no dictionary or compression": [], "record": []}
    for _ in range(3):
        registry = Registry(folder / "speed.db")
        registry.path.unlink(missing_ok=True)
        plain = {"use_dictionary": False, "compression": None}
        times["Parquet, defaults"].append(seconds(pq.write_table, table, folder / "a.parquet"))
        times["Parquet, no dictionary or compression"].append(seconds(pq.write_table, table, folder / "b.pq", **plain))
        times["record"].append(seconds(record, registry, "s", trials))
    for what, taken in times.items():
        print(f"{what}: {min(taken):.2f} s (best of 3)")
    size = registry.path.stat().st_size
    print(f"size: {size / 1e6:.0f} MB, {size / trials.returns.nbytes:.3f} of raw")
    print(f"record the same again: {seconds(record, registry, 's', trials):.2f} s,", end=" ")
    print(f"{(registry.path.stat().st_size - size) / 1e6:.1f} MB more")
    for what, other in [("the winner alone", frame.iloc[:, :1]), ("all, rounded", frame.round(7))]:
        print(f"pool {what}: {seconds(registry.pool, 's', Trials(other)):.2f} s")
    loop = Registry(folder / "loop.db")
    taken = [seconds(loop.log, "s", {"n": n}, frame.iloc[:, n]) for n in range(3000)]
    print(f"log: {1e3 * np.median(taken[:500]):.1f} ms at first, {1e3 * np.median(taken[-500:]):.1f} ms at trial 3,000")


def listing(folder):
    registry = Registry(folder / "listing.db")
    for run in range(1000):
        record(registry, "s", Trials(noise(periods=60, trials=20, seed=run % 10)))
    for command in (["--help"], ["registry", "list"], ["registry", "show", "s"], ["registry", "show", "s", "--json"]):
        line = [sys.executable, "-m", "manypaths", *command, *(["--registry", registry.path] if command[1:] else [])]
        best = min(seconds(subprocess.run, line, check=True, capture_output=True) for _ in range(5))
        print(f"manypaths {' '.join(command)}: {best:.2f} s at 1,000 runs (whole process, best of 5)")


def durability(folder):
    registry = Registry(folder / "shared.db")
    assert drills.record_at_once(registry, writers=8, each=10) == [0] * 8
    shared, loop = registry.describe("shared"), registry.describe("loop")
    assert (len(shared["runs"]), shared["trials"], loop["trials"]) == (80, 80 * drills.WIDTH, 80)
    print("8 processes at once: all 80 runs and 80 logged trials are there")
    registry = Registry(folder / "killed.db")
    acknowledged, inside = drills.kill_while_recording(registry, kills=100)
    drills.assert_whole(registry, acknowledged)
    print(f"100 kills, {inside} inside a write: sound, with all {len(acknowledged)} acknowledged runs and no half run")


def narrowing(folder):
    """Fail a sweep of noise, then audit only its winner: as it is, or without its ten worst days."""
    alone, pooled, failures = np.zeros(2, int), np.zeros(2, int), 0
    for seed in range(100):
        registry, frame = Registry(folder / f"{seed}.db"), noise(periods=1000, trials=50, seed=seed)
        if (first := audit(Trials(frame))).verdict != "fail":
            continue
        failures += 1
        record(registry, "s", Trials(frame))
        winner = frame[first.winner]
        for way, again in enumerate([Trials(winner), Trials(winner.drop(winner.nsmallest(10).index))]):
            pool = registry.pool("s", again)
            alone[way] += audit(again).verdict == "pass"
            pooled[way] += audit(pool.trials, extra_trials=pool.extra_trials).verdict == "pass"
    print(f"of {failures} failed sweeps, the winner [as it is, trimmed] passes {alone} alone and {pooled} pooled")


if __name__ == "__main__":
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    for part in (speed, listing, durability, narrowing):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as scratch:
                part(Path(scratch))
