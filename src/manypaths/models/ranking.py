"""Rank the generators that suit a history."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from manypaths.core.errors import ModelMismatch
from manypaths.core.market import Market
from manypaths.core.result import result
from manypaths.models.base import Model, Summarised, history_for
from manypaths.models.bootstrap import BlockBootstrap
from manypaths.models.checks import MIN_ROWS, FitReport, check_fit
from manypaths.models.copula import Copula
from manypaths.models.garch import GARCH
from manypaths.models.hmm import HMM
from manypaths.models.markov import MarkovChain
from manypaths.models.ou import OU
from manypaths.models.walks import GBM, RandomWalk

_GROUPS = {
    "memory": "the serial dependence that a timing rule trades on",
    "moments": "the moments",
    "tails": "the tails",
    "clustering": "the clustering of volatility",
    "drawdown": "the drawdown",
    "dependence": "how the assets move together",
}


@dataclass(frozen=True)
class Suggestion:
    """A fitted model, its check against the history, and why it ranks where it does."""

    name: str
    reason: str
    model: Any
    report: FitReport


@result
class Suggestions(Summarised):
    """A sequence of suggestions, best first. `refused` says why each other model would not fit."""

    ranked: tuple[Suggestion, ...]
    refused: dict[str, str]

    def __getitem__(self, place: int) -> Suggestion:
        return self.ranked[place]

    def __iter__(self) -> Iterator[Suggestion]:
        return iter(self.ranked)

    def __len__(self) -> int:
        return len(self.ranked)

    def summary(self) -> str:
        """The ranking, with reasons."""
        lines = [f"{place}. {entry.name}: {entry.reason}" for place, entry in enumerate(self, 1)]
        return "\n".join([*lines, *(f"Not {name}: {why}" for name, why in self.refused.items())])


def suggest(
    market: Any, *, horizon: int | None = None, paths: int = 200, seed: int = 0, workers: int | None = None
) -> Suggestions:
    """Fit every generator that applies to a `Market` (or to bare prices), check each, and rank them.

    Models that keep the history's memory come first, then those with fewer misses, then the simpler. `horizon` is
    the strategy's look-back in periods.

    >>> spread = OU(mu=0, kappa=0.05, sigma=1).simulate(paths=1, steps=2000)[0]
    >>> suggest(Market(spread, kind="levels"))[0].name
    'OU'
    """
    market = history_for("Ranking models", market, least=MIN_ROWS)
    found, refused = [], {}
    for name, fit in _candidates(market, horizon).items():
        try:
            model = fit(market)
        except ModelMismatch as error:
            refused[name] = str(error)
            continue
        report = check_fit(model, paths=paths, seed=seed, horizon=horizon, workers=workers)
        found.append(Suggestion(name, _reason(model, report), model, report))
    if not found:
        raise ModelMismatch(refused["BlockBootstrap"])
    found.sort(key=lambda entry: (not entry.report.keeps_memory, len(entry.report.misses)))
    return Suggestions(tuple(found), refused)


def _candidates(market: Market, horizon: int | None) -> dict[str, Callable[[Market], Any]]:
    """Simplest first. OU leads only for levels: one random walk in forty passes its test."""
    ou = partial(OU.fit, shocks="resampled")
    fits: dict[str, Callable[[Market], Any]]
    if market.assets > 1:
        walk = GBM if market.kind == "prices" else RandomWalk
        fits = {walk.__name__: walk.fit, "Copula": Copula.fit}
    else:
        fits = {"GBM": GBM.fit, "OU": ou} if market.kind == "prices" else {"OU": ou, "RandomWalk": RandomWalk.fit}
        fits |= {"GARCH": GARCH.fit, "HMM": HMM.fit, "MarkovChain": MarkovChain.fit}
    return {**fits, "BlockBootstrap": partial(BlockBootstrap.fit, horizon=horizon)}


def _reason(model: Model, report: FitReport) -> str:
    missed = {group: [c.name for c in report.checks if c.group == group and not c.ok] for group in _GROUPS}
    faults = "; ".join(f"{_GROUPS[group]} ({', '.join(names)})" for group, names in missed.items() if names)
    reason = f"Reproduces {len(report.reproduces)} of {len(report.checks)} statistics."
    if faults:
        reason += f" Misses {faults}."
    if isinstance(model, BlockBootstrap):
        reason += " It replays the history, so it fits almost by construction and repeats the history's luck."
    return reason
