"""What a strategy is: a function from a series to the position held after each close."""

import functools
import inspect
import sys
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from manypaths.core.errors import InputError, one_of, real_number
from manypaths.core.jit import kernel
from manypaths.core.table import frozen


class Strategy:
    """A trading rule. Call it with a series and its parameters to see its positions."""

    def __init__(self, function: Callable[..., Any], compiled: bool, output: str, each_asset: bool) -> None:
        function = getattr(function, "py_func", function)
        self.function, self.compiled, self.each_asset = function, compiled, each_asset
        self.output = one_of("output", output, ("positions", "returns"))
        self.name = str(getattr(function, "__name__", type(function).__name__))
        self.__doc__, self.__module__ = function.__doc__, getattr(function, "__module__", __name__)
        parameters = list(inspect.signature(function).parameters.values())
        if not parameters:
            raise InputError(f"{self.name} must take the series as its first argument.")
        self.open_ended = any(part.kind is part.VAR_KEYWORD for part in parameters)
        self.parameters = {p.name: p for p in parameters[1:] if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}
        if self.output == "returns" and (compiled or each_asset):
            raise InputError('A strategy with output="returns" is a black box: drop compiled= and each_asset=.')

    @property
    def built_in(self) -> bool:
        return self.__module__ == "manypaths.backtest.strategies"

    @functools.cached_property
    def fast(self) -> Any:
        """A user's rule is not cached on disk: the cache would miss an edit to its helpers."""
        return kernel(self.function, cache=self.built_in)

    @functools.cached_property
    def checked(self) -> Any:
        """The compiled rule with its indices checked, so that reading past the end is an error, not a wrong number."""
        return self.fast if self.built_in else kernel(self.function, cache=False, boundscheck=True)

    def arguments(self, params: Mapping[str, Any]) -> dict[str, Any]:
        """Every parameter's value, in order; a compiled rule's annotations fix the number types."""
        for name in params.keys() - self.parameters.keys() if not self.open_ended else ():
            known = ", ".join(self.parameters) or "none"
            raise InputError(f"{self.name} has no parameter {name!r}. Its parameters: {known}.")
        values = {}
        for name, part in self.parameters.items():
            if name not in params and part.default is part.empty:
                raise InputError(f"{self.name} needs a value for {name!r}. Add it to the grid or to params.")
            value = params.get(name, part.default)
            values[name] = _typed(name, value, part.annotation) if self.compiled and name in params else value
        return {**params, **values} if self.open_ended else values

    def run(self, series: np.ndarray, arguments: Mapping[str, Any]) -> np.ndarray:
        """The rule's output for one path, as floats of the series' length."""
        if self.each_asset and series.ndim == 2:
            columns = [self.run(np.ascontiguousarray(column), arguments) for column in series.T]
            return np.column_stack(columns) / len(columns)
        if self.compiled:
            given = self.checked(frozen(series), *arguments.values())
        else:
            with np.errstate(all="ignore"):
                given = self.function(series.copy(), **arguments)
        if given is None:
            raise InputError(f"{self.name} returned None, not its {self.output}. Add a return statement.")
        out = np.ascontiguousarray(given, dtype=np.float64)
        if out.shape[1:] == (1,):  # a frame of one column
            out = out[:, 0]
        if self.output == "returns":
            out = np.append(np.nan, out) if out.shape == (len(series) - 1,) else out
        if out.shape != (shape := series.shape[:1] if self.output == "returns" else series.shape):
            raise InputError(
                f"{self.name} returned shape {out.shape} where {shape} is needed. "
                + ("Give a column for each asset." if out.ndim < len(shape) else "Put NaN in the rows of its warm-up.")
            )
        return out

    def __call__(self, series: Any, *values: Any, **params: Any) -> np.ndarray:
        named = dict(zip(self.parameters, values, strict=False)) | params
        return self.run(np.ascontiguousarray(series, dtype=np.float64), self.arguments(named))

    def __reduce__(self) -> str | tuple[Any, ...]:
        if self.built_in and getattr(sys.modules[self.__module__], self.name, None) is self:
            return self.name
        return Strategy, (self.function, self.compiled, self.output, self.each_asset)

    def __repr__(self) -> str:
        return f"Strategy({self.name}: {', '.join(self.parameters)})"


def strategy(
    function: Callable[..., Any] | None = None,
    *,
    compiled: bool = False,
    output: str = "positions",
    each_asset: bool = False,
) -> Any:
    """Mark a function `(series, **parameters)` as a strategy.

    It gets a 1-D array (2-D for several assets) and returns the position held after each close: a fraction of equity
    for prices, a number of units for levels, and NaN during its warm-up.

    Parameters
    ----------
    compiled : bool
        Compile it with numba, which is many times faster on synthetic paths.
    output : {"positions", "returns"}
        "returns" marks a black box, such as another backtester, that gives each period's return after its own costs.
    each_asset : bool
        The rule takes one series; on several assets it trades each with an equal share of equity.

    Examples
    --------
    >>> @strategy
    ... def above(price, level):
    ...     return price > level
    >>> above([1, 3, 2], level=1.5).tolist()
    [0.0, 1.0, 1.0]
    """
    if function is None:
        return functools.partial(strategy, compiled=compiled, output=output, each_asset=each_asset)
    if not callable(function) or isinstance(function, Strategy):
        raise InputError(f"@mp.strategy goes once on a function, not on {function!r}.")
    return Strategy(function, compiled, output, each_asset)


def as_strategy(rule: Any) -> Strategy:
    """Pass a `Strategy` through, and take any other function as a plain one."""
    if isinstance(rule, Strategy):
        return rule
    if not callable(rule):
        raise InputError(f"Expected a strategy, such as mp.strategies.ma_crossover or your own function, not {rule!r}.")
    return Strategy(rule, False, "positions", False)


def describe_error(error: BaseException) -> str:
    """One line on why a rule failed."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()] or [""]
    if type(error).__module__.startswith("numba"):
        detail = " ".join(lines[1:3]) or lines[0]
        return f"numba cannot compile it ({detail[:300]}). Fix that, or drop compiled=True"
    if isinstance(error, InputError):
        return lines[0]
    own = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if Path(frame.filename).parent != Path(__file__).parent
    ]
    where = f" at line {own[0].lineno}" if own else ""
    hint = ". The series is an undated NumPy array: wrap it in pd.Series(...)" * ("'numpy.ndarray' object" in lines[0])
    return f"{type(error).__name__}{where}: {lines[0][:300]}{hint}"


def _typed(name: str, value: Any, annotation: Any) -> Any:
    if annotation in (int, "int"):
        if not real_number(name, value, -(2**53), 2**53).is_integer():
            raise InputError(f"{name} must be a whole number, not {value!r}.")
        return int(value)
    if annotation in (float, "float"):
        return real_number(name, value)
    if annotation in (bool, "bool") and not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be true or false, not {value!r}.")
    return value.item() if isinstance(value, np.generic) else value
