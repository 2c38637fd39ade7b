"""How often the whole chain is wrong, on markets whose truth is known. Prints a table of docs/error-rates.md.

python benchmarks/end_to_end.py [NAME ...] [--markets N] [--seed S]

The links' thresholds were chosen on seeds below 1,000; the published table uses the default seed.
"""

import argparse
from collections import Counter

import markets
import numpy as np
from tables import print_table

from manypaths.core.execution import Runner
from manypaths.evaluate.audit import AuditOptions
from manypaths.evaluate.chain import Chain


def outcome(trials, stopped):
    """Whether the audit, and then the chain, passes the winner, and the winner or the blend."""
    audit = AuditOptions().judge(trials, workers=1)
    cleared = {"winner": audit.verdict == "pass", "blend": audit.blend.verdict == "pass"}
    # A failed audit fails the run, and break-evens decide nothing, so neither needs the time.
    for select in filter(cleared.get, cleared):
        run = Chain(AuditOptions(select=select), break_evens=False).run(trials, Runner(workers=1))
        if run.verdict == "pass":
            return cleared["winner"], True, select == "winner", True
    if any(cleared.values()):
        stopped.update(run.failed_rules)
    return cleared["winner"], any(cleared.values()), False, False


def row(name, search, count, seed):
    stopped = Counter()
    rates = np.mean(
        [outcome(search(np.random.default_rng([seed, market])), stopped) for market in range(count)], axis=0
    )
    return [name, *(f"{rate:.1%}" for rate in rates), ", ".join(f"{link} {n}" for link, n in stopped.most_common())]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="parts of the markets' names")
    parser.add_argument("--markets", type=int, default=200)
    parser.add_argument("--seed", type=int, default=2028)
    asked = parser.parse_args()
    header = ["Audit: winner", "Audit: either", "Run: winner", "Run: either", "Stopped after the audit by"]
    for title, group in {"Real edge": markets.EDGES, "No edge": markets.NO_EDGE}.items():
        names = [name for name in group if not asked.names or any(part in name for part in asked.names)]
        print_table([title, *header], (row(name, group[name], asked.markets, asked.seed) for name in names))
