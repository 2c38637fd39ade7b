"""Stress scenarios, as edits of any model's own paths. The random numbers stay the same."""

import dataclasses
import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from manypaths.core.errors import InputError, real_number, whole_number
from manypaths.core.jit import kernel
from manypaths.core.market import moves
from manypaths.core.paths import PathModel, PathSource

_JUMP_SHARE, _JUMP_SIZE = 0.02, 5.0
_WORST_RETURN = -0.95
_REFERENCE_PATHS = 64
_LEVEL_EDITS = ("reversion_lost", "mean_shift", "mean_drift")
_ASSET_EDITS = ("correlation_added", "correlation_lost", "wander")


@dataclass(frozen=True)
class Scenario:
    """One way for the future to differ. The defaults change nothing.

    Parameters
    ----------
    model : path model or mapping, optional
        Another generator, or edits of the base one's parameters, such as ``{"sigma": 2}``.
    volatility, costs : float
        Multiples.
    drift_lost, memory_lost, reversion_lost : float
        Shares, where 1 is all of it. More than 1 of the drift reverses it.
    mean_shift, mean_drift : float
        For reverting levels, in their own standard deviations: at once, or spread over the path.
    fat_tails : bool
        One move in fifty is five times its size, at the same variance.
    correlation_added, correlation_lost, wander : float
        For several assets. Shares of each move's variance that become common, its own, or fresh noise.
    delay : int
        Periods between each decision and its fill.

    Examples
    --------
    >>> Scenario("storm", volatility=3, costs=2).volatility
    3
    """

    name: str
    _: KW_ONLY
    model: Any = None
    volatility: float = 1
    drift_lost: float = 0
    memory_lost: float = 0
    reversion_lost: float = 0
    mean_shift: float = 0
    mean_drift: float = 0
    fat_tails: bool = False
    correlation_added: float = 0
    correlation_lost: float = 0
    wander: float = 0
    costs: float = 1
    delay: int = 0

    def __post_init__(self) -> None:
        real_number("volatility", self.volatility, 0, 100, exclusive=True)
        real_number("costs", self.costs, 0)
        whole_number("delay", self.delay, 0)
        for name in ("drift_lost", "mean_shift", "mean_drift"):
            real_number(name, getattr(self, name), -100, 100)
        for name in ("memory_lost", "reversion_lost", *_ASSET_EDITS):
            real_number(name, getattr(self, name), 0, 1)

    @property
    def edits_paths(self) -> bool:
        return dataclasses.replace(self, model=None, costs=1, delay=0) != Scenario(self.name)

    def applied(self, base: PathSource, habits: "Habits") -> PathSource:
        model = self.model or base.model
        if isinstance(model, Mapping):
            try:
                model = dataclasses.replace(base.model, **model)  # type: ignore[type-var]
            except TypeError as error:
                raise InputError(f"Scenario {self.name!r} cannot edit {type(base.model).__name__}: {error}.") from None
        source = dataclasses.replace(base, model=model)
        if (model.kind, source.assets) != (base.model.kind, base.assets):
            raise InputError(f"The model of scenario {self.name!r} must draw the same kind and number of series.")
        if not self.edits_paths:
            return source
        habits = habits if model is base.model else Habits.of(source)
        for names, applies, needs in (
            (_LEVEL_EDITS, habits.reverts, "levels that revert"),
            (_ASSET_EDITS, base.assets > 1, "several assets"),
        ):
            for name in names:
                if getattr(self, name) and not applies:
                    raise InputError(f"Scenario {self.name!r} sets {name}, which needs {needs}. Remove it.")
        return dataclasses.replace(base, model=_Stressed(model, self, habits))


@dataclass(frozen=True)
class Habits:
    """A model's paths as x' = level + persistence (x - level) + drift + shock, for each asset."""

    persistence: np.ndarray  # 1 where it does not revert
    level: np.ndarray
    drift: np.ndarray
    shock_sd: np.ndarray

    @classmethod
    def of(cls, source: PathSource) -> "Habits":
        source = dataclasses.replace(source, paths=_REFERENCE_PATHS)
        paths = np.concatenate([source.draw(batch) for batch in source.batches]).reshape(
            -1, source.steps, source.assets
        )
        before, changes = (
            paths[:, :-1].reshape(-1, source.assets),
            moves(paths, source.model.kind, 1).reshape(-1, source.assets),
        )
        gaps = before - before.mean(axis=0)
        speed = -(gaps * changes).mean(axis=0) / np.maximum(gaps.var(axis=0), 1e-300)
        speed = np.where((source.model.kind == "levels") & (speed * source.steps > 2), speed, 0.0)
        level = before.mean(axis=0) + changes.mean(axis=0) / np.where(speed > 0, speed, np.inf)
        return cls(
            1 - speed, level, np.where(speed > 0, 0.0, changes.mean(axis=0)), (changes + speed * gaps).std(axis=0)
        )

    @property
    def reverts(self) -> bool:
        return bool((self.persistence < 1).any())

    @property
    def stationary_sd(self) -> np.ndarray:
        """0 where a series does not revert."""
        return self.shock_sd / np.sqrt(np.where(self.persistence < 1, 1 - self.persistence**2, np.inf))


@dataclass(frozen=True)
class _Stressed:
    base: PathModel
    scenario: Scenario
    habits: Habits

    @property
    def kind(self) -> str:
        return self.base.kind

    @property
    def assets(self) -> int:
        return len(self.habits.level)

    def fill(self, out: np.ndarray, rng: np.random.Generator) -> None:
        self.base.fill(out, rng)
        paths, habits, edit = out.reshape(len(out), -1, self.assets), self.habits, self.scenario
        shocks = _shocks(paths, self.kind == "prices", habits.persistence, habits.level, habits.drift)
        _rebuild(
            paths,
            np.ascontiguousarray(self._edited(shocks, rng)),
            self.kind == "prices",
            float(edit.volatility),
            1 - (1 - habits.persistence) * (1 - edit.reversion_lost),
            habits.level + edit.mean_shift * habits.stationary_sd,
            edit.mean_drift * habits.stationary_sd / paths.shape[1],
            habits.drift * (1 - edit.drift_lost),
        )

    def _edited(self, shocks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        edit, periods, sizes = self.scenario, shocks.shape[1], self.habits.shock_sd
        if edit.memory_lost:
            shocks = _mixed(shocks, shocks.take(rng.permutation(periods), axis=1), edit.memory_lost)
        if edit.correlation_lost:  # each asset borrows from another path, and so keeps its own memory
            apart = np.stack(
                [np.roll(shocks[..., a], (a + 1, a * periods // self.assets), (0, 1)) for a in range(self.assets)], -1
            )
            shocks = _mixed(shocks, apart, edit.correlation_lost)
        if edit.correlation_added:
            shocks = _mixed(shocks, rng.standard_normal((len(shocks), periods, 1)) * sizes, edit.correlation_added)
        if edit.wander:
            shocks = _mixed(shocks, rng.standard_normal(shocks.shape) * sizes, edit.wander)
        if edit.fat_tails:
            jumps = np.where(rng.random((len(shocks), periods, 1)) < _JUMP_SHARE, _JUMP_SIZE, 1.0)
            shocks = shocks * (jumps / math.sqrt(1 + _JUMP_SHARE * (_JUMP_SIZE**2 - 1)))
        return shocks


def _mixed(shocks: np.ndarray, other: np.ndarray, share: float) -> np.ndarray:
    return math.sqrt(1 - share) * shocks + math.sqrt(share) * other


@kernel
def _shocks(
    paths: np.ndarray, prices: bool, persistence: np.ndarray, level: np.ndarray, drift: np.ndarray
) -> np.ndarray:
    shocks = np.empty((len(paths), paths.shape[1] - 1, paths.shape[2]))
    for path in range(len(paths)):
        for a in range(paths.shape[2]):
            for t in range(shocks.shape[1]):
                before, after = paths[path, t, a], paths[path, t + 1, a]
                moved = after / before - 1 if prices else after - level[a] - persistence[a] * (before - level[a])
                shocks[path, t, a] = moved - drift[a]
    return shocks


@kernel
def _rebuild(
    paths: np.ndarray,
    shocks: np.ndarray,
    prices: bool,
    volatility: float,
    persistence: np.ndarray,
    level: np.ndarray,
    level_step: np.ndarray,
    drift: np.ndarray,
) -> None:
    for path in range(len(paths)):
        for a in range(paths.shape[2]):
            value = paths[path, 0, a]
            for t in range(shocks.shape[1]):
                move = drift[a] + volatility * shocks[path, t, a]
                if prices:
                    value = max(value * (1 + max(move, _WORST_RETURN)), 1e-100)
                else:
                    value = persistence[a] * value + ((1 - persistence[a]) * (level[a] + t * level_step[a]) + move)
                paths[path, t + 1, a] = value
