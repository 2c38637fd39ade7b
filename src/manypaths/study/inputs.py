"""The benchmark and the regimes, from the files that a command or a study names."""

from pathlib import Path
from typing import Any

import pandas as pd

from manypaths.core.errors import InputError
from manypaths.core.trials import Trials
from manypaths.io.read import read_frame, read_returns


def benchmark_from(given: str | None, folder: Path, trials: Trials, **spelling: Any) -> tuple[Any, list[str]]:
    """None, "cash", or the file's returns; with the reader's notes."""
    if given is None or given.strip().lower() == "cash":
        return given, []
    series, notes = read_returns(folder / given, **spelling)
    if series.attrs["kind"] == "pnl" and trials.kind == "returns":
        raise InputError(
            f"The benchmark {given!r} holds money and the trials hold returns. Pass its prices or returns."
        )
    series.attrs["file"] = Path(given).name
    return series, [f"Benchmark: {note}" for note in notes]


def regimes_from(given: str | None, folder: Path, trials: Trials, **spelling: Any) -> tuple[Any, list[str]]:
    """None, "auto", the market's hidden-Markov regimes for "hmm", or a file's last column; with the reader's notes."""
    if given is None or given.strip().lower() == "auto":
        return given, []
    if given.strip().lower() == "hmm":
        if trials.search is None:
            raise InputError('Regimes "hmm" are fitted to the market of a study. For an audit, use "auto" or a file.')
        from manypaths.models import HMM

        market = trials.search.market
        labels = pd.Series(HMM.fit(market).regimes)
        return labels if market.dates is None else labels.set_axis(market.dates[1:]), []
    frame, notes = read_frame(folder / given, **spelling)
    return frame.iloc[:, -1], [f"Regimes: {note}" for note in notes]
