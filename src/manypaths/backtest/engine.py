"""A strategy, its configurations and its costs, ready to trade any path."""

import math
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numba
import numpy as np

from manypaths.backtest import kernels
from manypaths.backtest.protocol import Strategy, describe_error
from manypaths.core.errors import InputError, real_number, whole_number
from manypaths.core.market import moves
from manypaths.core.table import frozen

# Any strategy takes these, unless it has a parameter of the same name. In the order of `kernels.overlaid`.
OVERLAYS = ("stop_loss", "take_profit", "target_volatility", "volatility_window", "max_leverage", "drawdown_limit")
_VOLATILITY_WINDOW, _MAX_LEVERAGE = 60, 3.0
_compiling = threading.Lock()


def cost_rate(kind: str, strategy: Strategy, cost_bps: float | None, cost_per_unit: float | None) -> float:
    """The cost of one unit of change in position."""
    given, name, other = (cost_bps, "cost_bps", cost_per_unit)
    if kind == "levels":
        given, name, other = (cost_per_unit, "cost_per_unit", cost_bps)
    if other:
        raise InputError(f"The market holds {kind}, whose trading cost is given as {name}.")
    rate = real_number(name, given or 0, 0) / (1e4 if kind == "prices" else 1)
    if rate and strategy.output == "returns":
        raise InputError(f"{strategy.name} returns no positions to charge. Set {name} to 0 and charge costs inside it.")
    return rate


@dataclass(frozen=True)
class Traded:
    """One configuration on one path. `output` is its positions, or a black box's own returns."""

    output: np.ndarray
    returns: np.ndarray
    warm_up: int


@dataclass(frozen=True)
class Backtest:
    """`start` is the first move that is scored; None scores each configuration from the end of its own warm-up."""

    strategy: Strategy
    configurations: tuple[Mapping[str, Any], ...]
    kind: str
    assets: int
    periods_per_year: float
    cost: float = 0.0
    cash_rate: float = 0.0
    delay: int = 0
    start: int | None = None
    drift: tuple[float, ...] = ()  # for each asset, taken off every move that a position earns

    @cached_property
    def terms(self) -> kernels.Terms:
        cash, start = self.cash_rate / self.periods_per_year, -1 if self.start is None else self.start
        return kernels.Terms(self.kind == "prices", self.assets, float(self.cost), cash, self.delay, int(start))

    @cached_property
    def calls(self) -> list[tuple[dict[str, Any], np.ndarray | None]]:
        """Each configuration's arguments for the rule, and its overlay row if it has one."""
        names = [name for name in OVERLAYS if name not in self.strategy.parameters]
        if self.strategy.output == "returns":
            names = []
        return [
            (
                self.strategy.arguments({name: value for name, value in params.items() if name not in names}),
                self._overlay({name: params[name] for name in names if params.get(name) is not None}),
            )
            for params in self.configurations
        ]

    @property
    def is_compiled(self) -> bool:
        """Whether whole batches of paths run without Python."""
        return self.strategy.compiled and not (self.strategy.each_asset and self.assets > 1)

    def trade(self, series: np.ndarray, configuration: int, moved: np.ndarray | None = None) -> Traded:
        """Raises whatever the rule raises."""
        arguments, overlay = self.calls[configuration]
        output = self.strategy.run(series, arguments)
        if self.strategy.output == "returns":
            return Traded(output, np.where(np.isnan(output[1:]), 0, output[1:]), kernels.warm_up(output[1:], 1))
        moved = moves(series, self.kind).ravel() if moved is None else moved
        held = output.reshape(-1) if output.flags.writeable else output.flatten()
        if overlay is not None:
            held = kernels.overlaid(held, moved, self.terms, overlay)
        returns = np.empty(len(series) - 1)
        kernels.earn(held, moved - self._drifts(len(returns)) if self.drift else moved, self.terms, returns)
        return Traded(held.reshape(output.shape), returns, kernels.warm_up(held, self.assets))

    def score(self, paths: np.ndarray, blend: bool) -> tuple[np.ndarray, np.ndarray, dict[int, str]]:
        """Annual Sharpes (paths, configurations), the blend's returns if asked for, and errors by configuration.

        A configuration that raises on a path scores NaN there.
        """
        sharpes = np.full((len(paths), len(self.calls)), np.nan)
        summed = np.zeros((len(paths) if blend else 0, paths.shape[1] - 1))
        errors: dict[int, str] = {}
        if not (self.is_compiled and self._score_compiled(paths, sharpes, summed)):
            summed[:] = 0
            self._score_in_python(paths, sharpes, summed, errors)
        return sharpes * math.sqrt(self.periods_per_year), summed / len(self.calls), errors

    def _score_in_python(
        self, paths: np.ndarray, sharpes: np.ndarray, summed: np.ndarray, errors: dict[int, str]
    ) -> None:
        for path, series in enumerate(paths):
            moved = moves(series, self.kind).ravel()
            for configuration in range(len(self.calls)):
                try:
                    traded = self.trade(series, configuration, moved)
                except (Exception, SystemExit) as error:
                    errors[configuration], sharpes[path, configuration] = describe_error(error), np.nan
                    continue
                first = traded.warm_up if self.start is None else self.start
                sharpes[path, configuration] = kernels.settle(traded.returns[first:], self.terms)
                if len(summed):
                    summed[path] += traded.returns

    def _score_compiled(self, paths: np.ndarray, sharpes: np.ndarray, summed: np.ndarray) -> bool:
        """False if the rule raised, so that the slow route can find out where."""
        paths, rule = frozen(np.ascontiguousarray(paths)), self.strategy.fast
        for columns, template, numbers, overlays in self._groups:
            scores = np.empty((len(paths), len(columns)))
            call = (template, numbers, overlays, paths, self.terms, self._drifts(paths.shape[1] - 1), scores, summed)
            key = (id(template), paths.ndim)
            if key not in self._drivers:
                self._drivers[key] = _driver(rule, paths[0], *call)
            try:
                self._drivers[key](rule, *call)
            except Exception:
                return False
            sharpes[:, columns] = scores
        return True

    def _drifts(self, periods: int) -> np.ndarray:
        return np.tile(self.drift or (0.0,) * self.assets, periods)

    @cached_property
    def _drivers(self) -> dict[tuple[int, int], Any]:
        return {}

    @cached_property
    def _groups(self) -> list[tuple[list[int], tuple[Any, ...], np.ndarray, np.ndarray | None]]:
        """Configurations that differ only in their numbers, which one compiled call can run."""
        members: dict[tuple[Any, ...], list[int]] = {}
        for index, (arguments, overlay) in enumerate(self.calls):
            kinds = (type(value) if isinstance(value, Real) else id(value) for value in arguments.values())
            members.setdefault((overlay is None, *kinds), []).append(index)
        groups = []
        for (bare, *_), columns in members.items():
            rows = [tuple(self.calls[index][0].values()) for index in columns]
            numbers = np.array([[float(v) if isinstance(v, Real) else 0.0 for v in row] for row in rows])
            groups.append((columns, rows[0], numbers, None if bare else np.array([self.calls[i][1] for i in columns])))
        return groups

    def _overlay(self, given: dict[str, Any]) -> np.ndarray | None:
        if not given:
            return None
        values = {name: real_number(name, value, 0, exclusive=True) for name, value in given.items()}
        for name in ("stop_loss", "drawdown_limit", "target_volatility") if self.kind == "prices" else ():
            if values.get(name, 0) > 1:
                raise InputError(f"{name} is a fraction, so 0.05 is 5%; {values[name]:g} would be {values[name]:.0%}.")
        if "target_volatility" in values:
            values["target_volatility"] /= math.sqrt(self.periods_per_year)
            values["volatility_window"] = whole_number(
                "volatility_window", given.get("volatility_window", _VOLATILITY_WINDOW), 2
            )
            values.setdefault("max_leverage", _MAX_LEVERAGE if self.kind == "prices" else math.inf)
        elif values.keys() & {"volatility_window", "max_leverage"}:
            raise InputError(
                "volatility_window and max_leverage belong to volatility targeting. Add target_volatility."
            )
        return np.array([values.get(name, np.nan) for name in OVERLAYS], dtype=np.float64)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}


def _driver(rule: Any, series: np.ndarray, template: tuple[Any, ...], *rest: Any) -> Any:
    """`kernels.drive` for rules of this signature. Typed by signature rather than by rule, it is cached on disk."""
    with _compiling:
        takes = tuple(map(numba.typeof, (series, *template)))
        rule.compile(takes)
        kind = numba.types.FunctionType(rule.overloads[takes].signature)
        return kernels.drive.compile((kind, *map(numba.typeof, (template, *rest))))
