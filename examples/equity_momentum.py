"""Time-series momentum on the S&P 500 and NASDAQ closes that ship in `arch` (1999 to 2018)."""

from arch.data import nasdaq, sp500

import manypaths as mp

for name, data in (("S&P 500", sp500), ("NASDAQ", nasdaq)):
    closes = data.load()["Adj Close"]
    grid = {"lookback": range(10, 260, 10), "long_only": [False, True]}
    trials = mp.search(mp.strategies.momentum, closes, grid=grid, cost_bps=2)
    checked = mp.validate(trials)
    found, against_index = checked.audit, mp.audit(trials, benchmark=closes.pct_change().dropna())
    print(
        f"{name}: {checked.verdict} ({', '.join(checked.failed_rules)}). {found.winner}: Sharpe {found.sharpe:.2f}, "
        f"expect {found.expected_sharpe.value:.2f}; PBO {found.pbo.value:.2f}; luck p {found.luck.p_value:.2f} against "
        f"cash and {against_index.luck.p_value:.2f} against the index; "
        f"replay p {checked.links['historical'].replay_p_value:.2f}"
    )
