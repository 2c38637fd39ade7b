"""How often the audit is wrong, on sweeps whose truth is known. Prints the tables of docs/error-rates.md.

python benchmarks/calibration.py [verdicts|forecasts|paper] [--runs N] [--seed S]

The method was tuned on seeds below 1,000; the published tables use the default seed.
"""

import argparse
import itertools
import math

import families
import numpy as np
from scipy.optimize import brentq
from scipy.special import log_ndtr
from tables import print_table

import manypaths as mp
from manypaths.evaluate.paper import judge_paper


def gates(family, rng, run):
    returns, _, per_year = family(rng)
    found = mp.audit(mp.Trials(returns, periods_per_year=per_year), seed=run, workers=1)
    winner, low_pbo = found.verdict == "pass", math.nan if found.pbo is None else found.pbo.value < 0.5
    return found.luck.p_value <= 0.05, winner, winner or found.blend.verdict == "pass", low_pbo, found.dsr.value >= 0.95


def verdicts(runs, seed):
    columns = ["Luck test", "Winner", "Winner or blend", "PBO < 0.5 alone", "DSR >= 0.95 alone"]
    groups = {"No edge": families.NO_EDGE, "Real edge": families.EDGES, "Beyond its reach": families.BEYOND_REACH}
    for title, group in groups.items():
        rates = {}
        for name, family in group.items():
            rng = np.random.default_rng([seed, *name.encode()])
            rates[name] = np.mean([gates(family, rng, run) for run in range(runs)], axis=0)
        if group is families.NO_EDGE:
            rates["**pooled**"] = np.nanmean(list(rates.values()), axis=0)
        print_table(
            [title, *columns],
            [[name, *(f"{rate:.1%}".replace("nan%", "-") for rate in row)] for name, row in rates.items()],
        )


def cross_validated(trials, sharpes):
    """The mean out-of-sample Sharpe of each split's winner, kept between 0 and the backtest's."""
    return np.clip(mp.pbo(trials, blocks=10, workers=1).out_of_sample.mean(), min(0, sharpes.max()), sharpes.max())


def conditional(trials, sharpes):
    """Median-unbiased given that this trial won (Andrews, Kitagawa and McCloskey), within 3 standard errors."""
    best, error = sharpes.argmax(), math.sqrt(trials.periods_per_year / trials.periods)
    centred = trials.returns - trials.returns.mean(axis=0)
    centred /= np.linalg.norm(centred, axis=0)
    correlation, others = np.delete(centred[:, best] @ centred, best), np.delete(sharpes, best)
    floor = np.max((others - correlation * sharpes[best]) / (1 - correlation))

    def beyond_half(truth):
        return log_ndtr((truth - sharpes[best]) / error) - log_ndtr((truth - floor) / error) - math.log(0.5)

    lowest = sharpes[best] - 3 * error
    return lowest if beyond_half(lowest) > 0 else brentq(beyond_half, lowest, sharpes[best] + error)


def forecast_errors(cases, runs, rng):
    rows = []
    for (kind, sharpe, periods, count), _ in itertools.product(cases, range(runs)):
        returns, truth, per_year = families.edge(kind, sharpe, rng, periods, count)
        trials = mp.Trials(returns, periods_per_year=per_year)
        sharpes = returns.mean(axis=0) / returns.std(axis=0, ddof=1) * math.sqrt(per_year)
        ours, true = mp.expected_sharpe(trials), truth[sharpes.argmax()]
        rivals = cross_validated(trials, sharpes), conditional(trials, sharpes), sharpes.max() / 2, sharpes.max()
        width = (ours.high - ours.low) / (3.29 * math.sqrt(per_year / periods))
        rows.append(
            [
                *((guess - true) ** 2 for guess in (ours.value, *rivals)),
                ours.low <= true <= ours.high,
                width,
                ours.value,
            ]
        )
    means = np.mean(rows, axis=0)
    return [
        *(f"{math.sqrt(square):.2f}" for square in means[:5]),
        f"{means[5]:.0%}",
        f"{means[6]:.2f}x",
        f"{means[7]:.2f}",
    ]


def forecasts(runs, seed):
    sizes, rng = ((504, 1260, 3780), (20, 200)), np.random.default_rng(seed)
    groups = {
        "needle, tenth, plateau, hill": (
            itertools.product(("needle", "tenth", "plateau", "hill"), (0, 0.5, 1, 2), *sizes),
            50,
        ),
        "bell, cost slope, half losers": (
            itertools.product(("bell", "cost slope", "half losers"), (0.5, 1, 2), *sizes),
            50,
        ),
        "losing plateaus": ([("plateau", -1, 1260, 200), ("plateau", -0.5, 3780, 20)], 10),
    }
    header = [
        "Families",
        "Ours",
        "Cross-validated",
        "Conditional",
        "Halved",
        "Backtest",
        "Covers",
        "Width",
        "Mean forecast",
    ]
    print_table(
        header, [[name, *forecast_errors(cases, max(1, runs // part), rng)] for name, (cases, part) in groups.items()]
    )


def paper(runs, seed):
    rng, rows = np.random.default_rng(seed), []
    shapes = {
        "normal": rng.standard_normal,
        "GARCH": lambda periods: families.garch_shocks(rng, periods),
        "option selling": lambda periods: families.no_edge("option selling", rng, periods, 1)[0][:, 0] / 0.00516,
    }
    for (shape, draw), promised in itertools.product(shapes.items(), (0.5, 1, 2)):
        promise = mp.audit(mp.Trials(0.01 * draw(2520), periods_per_year=252, kind="returns")).to_dict(arrays=True)
        promise["expected_sharpe"] = {"value": promised, "low": promised, "high": promised}
        kept, dead = ([0.01 * (draw(2520) + sharpe / 252**0.5) for _ in range(runs)] for sharpe in (promised, 0))
        stops = [judge_paper(promise, record, mp.Policy()).stopped_at for record in dead]
        delay = np.median([math.inf if stop is None else int(stop.split()[1]) / 252 for stop in stops])
        five, alive = (
            [judge_paper(promise, record[:1260], mp.Policy()).decision for record in group] for group in (dead, kept)
        )
        shares = alive.count("stop"), five.count("stop"), alive.count("continue"), five.count("continue")
        wrong, caught, passed, fooled = (f"{share / runs:.1%}" for share in shares)
        rows.append(
            [shape, promised, wrong, caught, "over 10" if delay == math.inf else f"{delay:.1f}", passed, fooled]
        )
    print_table(
        [
            "Returns",
            "Promise",
            "Kept: stopped",
            "Dead: stopped",
            "Dead: median years to stop",
            "Kept: passes",
            "Dead: passes",
        ],
        rows,
    )


if __name__ == "__main__":
    studies = {"verdicts": verdicts, "forecasts": forecasts, "paper": paper}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", nargs="?", choices=studies)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=2027)
    asked = parser.parse_args()
    for name in [asked.study] if asked.study else studies:
        studies[name](asked.runs, asked.seed)
