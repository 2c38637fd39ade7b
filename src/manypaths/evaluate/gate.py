"""The thresholds, and how rules add up to a verdict."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from manypaths.core.errors import InputError, one_of, real_number
from manypaths.core.result import Verdict
from manypaths.stats.sharpe import DSR_HURDLE

MIN_PERIODS, MIN_ACTIVE = 48, 30


@dataclass(frozen=True, kw_only=True)
class Policy:
    """What a strategy must show. `min_dsr` and `min_sharpe` bind only when given.

    Parameters
    ----------
    max_pbo, max_luck_p, min_dsr, min_sharpe
        The audit. PBO must be below its threshold; the Sharpe is annual.
    max_replay_p
        The search repeated on shuffled markets.
    min_positive_paths
        The share of paths with a positive Sharpe, on each generator that binds.
    min_stress_survival, max_stress_drawdown
        The share of hurting scenarios that must be exceeded by those still positive; and the drawdown allowed in
        the rest, as a multiple of the unstressed one.
    min_efficiency
        Walk-forward Sharpe out of sample over that in sample.
    max_paper_p, min_paper_years
        The chance that a dead strategy ever passes on paper, and the shortest record that can pass.

    Examples
    --------
    >>> Policy(max_pbo=0.2).max_luck_p
    0.05
    """

    max_pbo: float = 0.5
    max_luck_p: float = 0.05
    min_dsr: float | None = None
    min_sharpe: float | None = None
    max_replay_p: float = 0.05
    min_positive_paths: float = 0.7
    min_stress_survival: float = 0.5
    max_stress_drawdown: float = 8.0
    min_efficiency: float = 0.0
    max_paper_p: float = 0.1
    min_paper_years: float = 0.5

    def __post_init__(self) -> None:
        bounds = {"min_sharpe": 100, "max_stress_drawdown": 1e6, "min_paper_years": 100, "min_efficiency": 10}
        for part in fields(self):
            value = getattr(self, part.name)
            if part.name.endswith("_p"):
                vars(self)[part.name] = real_number(part.name, value, 1e-4, 0.49)
            elif value is not None or part.default is not None:
                vars(self)[part.name] = real_number(part.name, value, 0, bounds.get(part.name, 1))

    @property
    def name(self) -> str:
        return next((name for name, policy in NAMED.items() if policy == self), "custom")


NAMED = {"default": Policy(), "strict": Policy(min_dsr=DSR_HURDLE)}


def as_policy(policy: Any) -> Policy:
    """A `Policy`, the name of one, or a mapping of thresholds."""
    if isinstance(policy, Policy):
        return policy
    if not isinstance(policy, Mapping):
        return NAMED[one_of("policy", "default" if policy is None else policy, NAMED)]
    known = [part.name for part in fields(Policy)]
    for name in policy.keys() - known:
        raise InputError(f"A policy has no threshold {name!r}. Its thresholds: {', '.join(known)}.")
    return Policy(**policy)


@dataclass(frozen=True)
class Rule:
    """One check. One that does not bind is shown but decides nothing."""

    name: str
    status: Verdict
    binds: bool
    value: float | None
    threshold: float | None
    reason: str


def status_of(passed: Any) -> Verdict:
    return Verdict.PASS if passed else Verdict.FAIL


def combined(statuses: Iterable[Verdict]) -> Verdict:
    """Any failure fails; otherwise only a clean sweep passes."""
    seen = set(statuses)
    return Verdict.FAIL if Verdict.FAIL in seen else Verdict.PASS if seen == {Verdict.PASS} else Verdict.INCONCLUSIVE


def chance(p_value: float) -> str:
    """A p-value as a percentage, with the digits that it needs."""
    return "under 0.1%" if p_value < 0.001 else f"{p_value:.1%}" if p_value < 0.1 else f"{p_value:.0%}"
