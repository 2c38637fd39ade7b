"""The seasonal rule of Bailey, Borwein, Lopez de Prado and Zhu, and how PBO moves with the number of trials.

python examples/seasonal.py [MARKETS]
"""

import sys

import numpy as np
import pandas as pd

import manypaths as mp

DATES = pd.bdate_range("2010-01-01", periods=1000)
DAY_OF_MONTH = DATES.to_series().groupby(DATES.to_period("M")).cumcount().to_numpy() + 1
GRID = {"entry": range(1, 23), "hold": range(1, 21), "stop": range(1, 11), "side": [1, -1]}


@mp.strategy(compiled=True)
def monthly_trade(level, entry, hold, stop, side):
    """One trade a month from business day `entry`, for `hold` days or until it loses `stop` daily deviations."""
    position = np.zeros(len(level))
    for first in range(len(level) - 1):
        if DAY_OF_MONTH[first + 1] == entry:
            for t in range(first, min(first + hold, len(level))):
                if side * (level[t] - level[first]) < -stop:
                    break
                position[t] = side
    return position


def described(values):
    low, high = np.quantile(values, [0.05, 0.95])
    return f"{np.mean(values):.2f} ({low:.2f} to {high:.2f})"


markets, rng = int(sys.argv[1]) if len(sys.argv) > 1 else 40, np.random.default_rng(0)
for name, effect in (("No effect", 0), ("Planted effect", 0.25)):
    audits = []
    for _ in range(markets):
        levels = pd.Series(rng.standard_normal(1000) + effect * (DAY_OF_MONTH <= 5), DATES).cumsum()
        audits.append(mp.audit(mp.search(monthly_trade, mp.Market(levels, kind="levels"), grid=GRID)))
    print(
        f"{name}: Sharpe {described([one.sharpe for one in audits])}, "
        f"PBO {described([one.pbo.value for one in audits])}, "
        f"expect {described([one.expected_sharpe.value for one in audits])}, "
        f"{sum(one.verdict == 'pass' for one in audits)} of {markets} pass"
    )

for name, sharpe in (("Noise", 0), ("One Sharpe-1 trial among noise", 1)):
    means = []
    for count in (2, 10, 100, 1000):
        edge = sharpe / 252**0.5 * (np.arange(count) == 0)
        values = [mp.pbo(0.01 * (rng.standard_normal((1260, count)) + edge)).value for _ in range(5 * markets)]
        means.append(f"{np.mean(values):.2f} at {count}")
    print(f"{name}: mean PBO {', '.join(means)} trials")
