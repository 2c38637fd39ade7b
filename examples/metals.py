"""Trend following on one price file: 200 crossovers, and a rule with seven parameters for contrast.

python examples/metals.py PRICES [COLUMN]
"""

import sys

import numpy as np

import manypaths as mp


@mp.strategy
def filtered_crossover(price, fast, slow, confirm, long_only):
    """A crossover that trades only while momentum over `confirm` periods agrees with it."""
    trend = mp.strategies.ma_crossover(price, fast, slow, long_only)
    return trend * (trend == np.nan_to_num(mp.strategies.momentum(price, confirm)))


SIMPLE = {"fast": range(5, 55, 5), "slow": range(60, 260, 10)}
COMPLEX = {
    "fast": [5, 20, 50],
    "slow": [60, 150, 250],
    "confirm": [10, 40, 120],
    "long_only": [False, True],
    "stop_loss": [0.02, 0.05, 0.1],
    "take_profit": [0.05, 0.15, 0.5],
    "target_volatility": [None, 0.15],
}

market = mp.read_market(sys.argv[1], columns=sys.argv[2:])
for rule, grid in ((mp.strategies.ma_crossover, SIMPLE), (filtered_crossover, COMPLEX)):
    trials = mp.search(rule, market, grid=grid, cost_bps=5)
    found = mp.audit(trials, regimes="auto")
    low, high = found.plain_pbo.no_edge_range
    print(
        f"{rule.name}, {found.trials} trials: Sharpe {found.sharpe:.2f}, expect {found.expected_sharpe.value:.2f}; "
        f"PBO {found.plain_pbo.value:.2f} plain and {found.pbo.value:.2f} stratified "
        f"(no edge: {low:.2f} to {high:.2f}); "
        f"luck p {found.luck.p_value:.3f}; audit {found.verdict}"
    )
