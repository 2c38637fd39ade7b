"""One strategy on every generator that suits its market, and what their disagreement means."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from manypaths import models
from manypaths.backtest.engine import Backtest
from manypaths.backtest.grid import configurations
from manypaths.backtest.search import common_start, sweep
from manypaths.core.errors import InputError, one_of
from manypaths.core.execution import Runner
from manypaths.core.market import Market, as_market
from manypaths.core.paths import PathModel, PathSource
from manypaths.core.result import Result, Verdict, result
from manypaths.core.trials import label_of
from manypaths.evaluate.gate import Policy, as_policy, status_of
from manypaths.evaluate.synthetic import NOT_A_SELECTION_TEST, SyntheticResult, backtest_for, on_paths

PATHS = 1000
_APART = 0.3  # annual Sharpe between two generators' medians that counts as disagreement
_DEEPER = 1.25  # and the same for their drawdowns, as a ratio
_BINDS = "Binds: it keeps this market's serial dependence."
_MISFIT = "Shown only: it fails its memory checks."
_NULL = "A null: it is not built to keep slow memory."
_ADDED = "Shown only: it was added to the line-up."
_ASSUMPTION_OF = {"memory": "memory", "clustering": "regimes", "tails": "tails", "dependence": "correlation"}


@dataclass(frozen=True)
class Generator:
    """One generator's part in the comparison. `run` and `fit` are None if it could not be fitted."""

    name: str
    binds: bool
    role: str
    fit: models.FitReport | None
    run: SyntheticResult | None
    parameters: str


@result
class Comparison(Result):
    """`cautious` names the generator with the deepest drawdowns: size risk by it."""

    status: Verdict
    reason: str
    generators: tuple[Generator, ...]
    disagreement: str
    cautious: str | None
    caveat: str
    _base: PathModel | None  # the first that binds, else the first that fits

    def __repr__(self) -> str:
        rows = [f"  {one.run or one.name}: {one.role}" for one in self.generators]
        return "\n".join([f"{self.status.upper()}: {self.reason}", *rows, self.disagreement])


def compare_generators(
    strategy: Any,
    market: Any,
    *,
    params: Any = None,
    also: Sequence[Any] = (),
    paths: int = PATHS,
    seed: int = 0,
    cost_bps: float | None = None,
    cost_per_unit: float | None = None,
    policy: Any = "default",
    workers: int | None = None,
    executor: Any = None,
) -> Comparison:
    """Fit every generator that suits the market, check each, and trade fixed parameters on its paths.

    `also` adds generators, by name ("HMM") or as models of your own. They are shown and do not bind.

    >>> import manypaths as mp
    >>> spread = mp.models.OU(mu=0, kappa=0.1, sigma=1).simulate(paths=1, steps=1250)[0]
    >>> market = mp.Market(spread, kind="levels", periods_per_year=252)
    >>> compared = compare_generators(mp.strategies.mean_reversion, market, params={"window": 60})
    >>> compared.status, [one.name for one in compared.generators if one.binds]
    ('pass', ['OU', 'BlockBootstrap', 'MarkovChain'])
    """
    market, fixed, runner = as_market(market), configurations(None, params)[1], Runner(executor, workers)
    backtest = backtest_for(strategy, market, [fixed], cost_bps, cost_per_unit, market.periods_per_year)
    backtest = replace(
        backtest, start=common_start(backtest, market, sweep(backtest, market.values, runner, keep=False))
    )
    return compare(backtest, market, label_of(fixed), also, paths, seed, as_policy(policy), runner)


def compare(
    backtest: Backtest,
    market: Market,
    winner: str,
    also: Sequence[Any],
    paths: int,
    seed: int,
    policy: Policy,
    runner: Runner,
    horizon: int | None = None,
) -> Comparison:
    horizon = (backtest.start or None) if horizon is None else horizon
    generators, fitted = [], []
    check = partial(models.check_fit, market=market, seed=seed, horizon=horizon, workers=runner.workers)
    for name, (model, role) in _line_up(market, also).items():
        options: Any = {"BlockBootstrap": {"horizon": horizon}, "OU": {"shocks": "resampled"}}.get(name, {})
        try:
            model = getattr(models, name).fit(market, **options) if model is None else model
            report = check(model)
            if name == "BlockBootstrap" and not report.keeps_memory:  # the memory may outlast its blocks
                model = models.BlockBootstrap.fit(market, horizon=2 * model.block)
                report = check(model)
        except InputError as error:
            generators.append(Generator(name, False, f"Not run. {error}", None, None, ""))
            continue
        role = _MISFIT if role == _BINDS and not report.keeps_memory else role
        binds = role == _BINDS
        run = on_paths(backtest, PathSource(model, paths, len(market), seed), runner, winner, name)
        generators.append(
            Generator(name, binds, role, report, run, model.summary() if hasattr(model, "summary") else "")
        )
        fitted.append((not binds, model))
    runs = {one.name: one.run for one in generators if one.run is not None}
    cautious = max(runs, key=lambda name: runs[name].summary["max_drawdown"].high, default=None)
    advice = f" Drawdowns are deepest on {cautious}, so size risk by that." * (cautious is not None)
    return Comparison(
        *_judge(generators, policy),
        generators=tuple(generators),
        disagreement=(_disagreement(generators) + advice).strip(),
        cautious=cautious,
        caveat=NOT_A_SELECTION_TEST,
        _base=min(fitted, key=lambda pair: pair[0])[1] if fitted else None,
    )


def _line_up(market: Market, also: Sequence[Any]) -> dict[str, tuple[Any, str]]:
    """Each generator's model (None if it is to be fitted) and role, fixed by the kind of market before any result.

    A price's edge lies in slow memory, which only long blocks keep. A level's lies in its reversion, which all keep.
    """
    roles = {
        ("levels", True): {"OU": _BINDS, "BlockBootstrap": _BINDS, "MarkovChain": _BINDS, "RandomWalk": _NULL},
        ("levels", False): {"Copula": _BINDS, "BlockBootstrap": _BINDS, "RandomWalk": _NULL},
        ("prices", True): {"BlockBootstrap": _BINDS, "GARCH": _NULL, "MarkovChain": _NULL, "GBM": _NULL},
        ("prices", False): {"BlockBootstrap": _BINDS, "Copula": _NULL, "GBM": _NULL},
    }[market.kind, market.assets == 1]
    line_up: dict[str, tuple[Any, str]] = {name: (None, role) for name, role in roles.items()}
    known = {name.lower(): name for name in models.__all__ if hasattr(getattr(models, name), "fit")}
    for number, added in enumerate([also] if isinstance(also, str) else also, 1):
        if isinstance(added, str):
            name = known[one_of("also", added, known)]
            line_up.setdefault(name, (None, _ADDED))
        else:
            line_up[f"{type(added).__name__} (your model {number})"] = added, _ADDED
    return line_up


def _judge(generators: list[Generator], policy: Policy) -> tuple[Verdict, str]:
    binding = [one.run for one in generators if one.binds and one.run is not None]
    if not binding:
        return (
            Verdict.INCONCLUSIVE,
            "No generator reproduces this market's serial dependence, so paths cannot judge it.",
        )
    worst = min(binding, key=lambda run: run.positive_share)
    spread = worst.summary["sharpe"]
    reason = (
        f"It earns a positive Sharpe on {worst.positive_share:.0%} of {worst.model} paths"
        f"{', the hardest of those that bind' * (len(binding) > 1)} ({policy.min_positive_paths:.0%} are needed); "
        f"nine in ten lie between {spread.low:.2f} and {spread.high:.2f}."
    )
    if worst.ruined_share > 0.01:
        return Verdict.FAIL, f"{reason} It is ruined on {worst.ruined_share:.0%} of them."
    return status_of(worst.positive_share >= policy.min_positive_paths), reason


def _disagreement(generators: list[Generator]) -> str:
    ran = [(one, one.run.summary) for one in generators if one.run is not None]
    if len(ran) < 2:
        return ""
    gaps, drivers = [], []
    for figure, what in (("sharpe", "median Sharpe"), ("max_drawdown", "median drawdown")):
        medians = np.nan_to_num([summary[figure].median for _, summary in ran])
        low, high = ran[int(medians.argmin())][0], ran[int(medians.argmax())][0]
        form = ".0%" if figure == "max_drawdown" and high.run and high.run.kind == "prices" else ".2f"
        if np.ptp(medians) > _APART if figure == "sharpe" else medians.max() > _DEEPER * medians.min():
            gaps.append(
                f"The {what} is {medians.max():{form}} on {high.name} and {medians.min():{form}} on {low.name}."
            )
            drivers.append(_driver(low, high))
    if not gaps:
        return "The generators agree, so the result does not hang on any one assumption."
    return f"{' '.join(gaps)} The likely driver is {'; and for the drawdown, '.join(dict.fromkeys(drivers))}."


def _driver(one: Generator, other: Generator) -> str:
    """The assumption on which two generators differ: by their fit checks, or else by how they are built."""
    first, second = (
        {check.group for check in side.fit.checks if not check.ok} | ({"memory"} if side.role == _NULL else set())
        for side in (one, other)
        if side.fit
    )
    names = [name for group, name in _ASSUMPTION_OF.items() if group in first ^ second]
    if "memory" in first & second:
        return " or ".join([*names, "how much of the memory each keeps"])
    return f"{names[0]}, which one keeps and the other does not" if names else "memory too faint for the fit checks"
