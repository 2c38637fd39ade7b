"""The spread of two price files through every generator, stress and link.

python examples/brent_wti.py BRENT WTI [REPORT.html]
"""

import sys

import manypaths as mp

spread = mp.read_market(sys.argv[1], minus=sys.argv[2])
grid = {"window": [10, 20, 40, 60, 120, 250], "entry": [1, 1.5, 2, 2.5]}
trials = mp.search(mp.strategies.mean_reversion, spread, grid=grid, cost_per_unit=0.05)
checked = mp.validate(trials)
print(checked.audit, checked, checked.links["stress"], sep="\n\n")
for point in checked.links["stress"].break_evens:
    if point.halves_at is not None:
        print(f"The Sharpe halves at {point.halves_at:.2g} {point.unit}.")

options = {"params": checked.audit.params, "cost_per_unit": 0.05}
print("", mp.compare_generators(mp.strategies.mean_reversion, spread, also=["GARCH", "HMM"], **options), sep="\n")
if len(sys.argv) > 3:
    checked.to_html(sys.argv[3])
