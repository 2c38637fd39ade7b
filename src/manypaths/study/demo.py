"""A whole study on the S&P 500 closes that ship in `arch`."""

from typing import Any

import pandas as pd

from manypaths.backtest import strategies
from manypaths.backtest.search import search
from manypaths.core.execution import Runner
from manypaths.core.market import Market
from manypaths.evaluate.chain import validate
from manypaths.registry import data_hash
from manypaths.study.recording import provenance

GRID = {"fast": range(5, 55, 5), "slow": range(60, 260, 10)}
COST_BPS = 2


def example_prices() -> pd.Series:
    from arch.data import sp500

    return sp500.load()["Adj Close"].rename("Close")


def run_demo(seed: int, runner: Runner) -> dict[str, Any]:
    market, where = Market(example_prices()), {"workers": runner.workers, "executor": runner.executor}
    trials = search(strategies.ma_crossover, market, grid=GRID, cost_bps=COST_BPS, **where)
    facts = {
        "data file": "S&P 500 daily closes (Yahoo Finance, as shipped in arch)",
        "data hash": data_hash(market.values, market.dates),
        "strategy": "ma_crossover",
        "costs": f"cost_bps = {COST_BPS}",
    }
    document = validate(trials, seed=seed, **where).to_dict(arrays=True)
    return document | {"name": "S&P 500 moving-average crossovers", "provenance": provenance(seed, **facts)}
