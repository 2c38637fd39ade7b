"""Time `read_trials` beside `pandas.read_csv` on one large file: python benchmarks/reading.py [PERIODS TRIALS]"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

import manypaths as mp

REPEATS = 3


def write(file: Path, periods: int, trials: int, form: str) -> None:
    rng = np.random.default_rng(0)
    row = f",{form}" * trials + "\n"
    with file.open("w") as stream:
        stream.write("date," + ",".join(f"t{trial}" for trial in range(trials)) + "\n")
        for day in pd.bdate_range("2010-01-04", periods=periods).strftime("%Y-%m-%d"):
            stream.write(day + row % tuple(rng.normal(0, 0.01, trials).tolist()))


def seconds(read: Callable[[], object]) -> float:
    began = time.perf_counter()
    read()
    return time.perf_counter() - began


def compare(file: Path) -> str:
    readers = (lambda: mp.read_trials(file), lambda: pd.read_csv(file, index_col=0, parse_dates=True))
    # In turns, so that other work on the machine slows both alike.
    ours, theirs = np.min([[seconds(read) for read in readers] for _ in range(REPEATS)], axis=0)
    return f"read_trials {ours:.2f} s, pandas.read_csv {theirs:.2f} s, ratio {ours / theirs:.2f}"


def main(periods: int = 2520, trials: int = 10_000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "sweep.csv")
        write(file, 100, 3, "%r")
        mp.read_trials(file)  # imports and compiled code load once, and are not reading
        for digits, form in (("six decimals", "%.6f"), ("full precision", "%r")):
            write(file, periods, trials, form)
            print(f"{periods:,} x {trials:,}, {digits}, {file.stat().st_size / 1e6:.0f} MB: {compare(file)}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
