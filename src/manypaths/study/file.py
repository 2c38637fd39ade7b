"""The study file: what it may hold, and its mistakes in plain words."""

import difflib
import operator
import re
import tomllib
from collections.abc import Callable, Mapping
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from manypaths.backtest.grid import MAX_CONFIGURATIONS
from manypaths.core.errors import InputError
from manypaths.io.grid import open_text
from manypaths.io.source import naming

MAX_BYTES = 2**20
_COMPARISONS = {
    "<=": operator.le,
    ">=": operator.ge,
    "!=": operator.ne,
    "==": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
}


def _lower_keys(table: Any) -> Any:
    if not isinstance(table, dict):
        return table
    lowered = {key.strip().lower().replace("-", "_"): value for key, value in table.items()}
    if len(lowered) < len(table):
        raise ValueError("it has the same key twice, in different letter case")
    return lowered


def _spelled_out(values: Any) -> Any:
    """A list, one value, or a range with both its ends."""
    if not isinstance(values, dict):
        return values if isinstance(values, list) else [values]
    span = {"step": 1} | _lower_keys(values)
    if span.keys() != {"from", "to", "step"} or not all(type(value) in (int, float) for value in span.values()):
        raise ValueError("a range has numbers for from, to and step, such as { from = 5, to = 50, step = 5 }")
    first, last, step = (Decimal(str(span[key])) for key in ("from", "to", "step"))
    if not all(number.is_finite() for number in (first, last, step)) or step == 0 or (last - first) / step < 0:
        raise ValueError("the step must lead from `from` to `to`")
    if (count := int((last - first) / step) + 1) > MAX_CONFIGURATIONS:
        raise ValueError(f"it has {count:,} values, past the limit of {MAX_CONFIGURATIONS:,}; use a coarser step")
    number = int if type(span["from"]) is type(span["step"]) is int else float
    return [number(first + index * step) for index in range(count)]


Texts = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]
Count = Annotated[int, Field(ge=0)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        table = _lower_keys(table)
        if isinstance(table, dict) and cls.model_config["extra"] == "forbid":
            for key in table.keys() - cls.model_fields.keys():
                close = difflib.get_close_matches(key, cls.model_fields, 1)
                hint = f"Did you mean {close[0]!r}?" if close else f"It takes: {', '.join(cls.model_fields)}"
                raise ValueError(f"it has no key {key!r}. {hint}")
        return table

    def given(self, *names: str) -> dict[str, Any]:
        """Those of these keys that the file sets."""
        return {name: getattr(self, name) for name in names if name in self.model_fields_set}


class MarketSection(Section):
    file: str
    column: Texts | None = None
    kind: str | None = None
    periods_per_year: float | None = None
    minus: str | None = None
    hedge_ratio: float = 1.0
    date_order: str | None = None
    decimal: str | None = None
    sheet: str | None = None


class StrategySection(Section):
    use: str
    cost_bps: float | None = None
    cost_per_unit: float | None = None
    params: dict[str, Any] = {}
    grid: dict[str, Annotated[list[Any], BeforeValidator(_spelled_out)]] = {}
    where: Texts = []

    def keeps(self) -> Callable[..., bool] | None:
        """The `where` conditions as a function. They are parsed, never evaluated."""
        conditions = [self._condition(text) for texts in self.where for text in re.split(r"\s+and\s+", texts)]
        return (lambda **point: all(holds(point) for holds in conditions)) if conditions else None

    def _condition(self, text: str) -> Callable[[Mapping[str, Any]], bool]:
        parts = [part.strip() for part in re.split(f"({'|'.join(_COMPARISONS)})", text)]
        known = {*self.grid, *self.params}
        if len(parts) != 3 or not all(side in known or re.fullmatch(r"-?\d+\.?\d*", side) for side in parts[::2]):
            raise InputError(
                f'where = {text!r} must compare two parameters, or one and a number, such as "fast < slow".'
            )
        return lambda point: _COMPARISONS[parts[1]](*(point[s] if s in known else float(s) for s in parts[::2]))


class SyntheticSection(Section):
    paths: Annotated[int, Field(ge=50)] | None = None
    also: Texts = []


class StressSection(Section):
    paths: Annotated[int, Field(ge=50)] | None = None
    break_evens: bool | None = None
    scenarios: list[Annotated[dict[str, Any], BeforeValidator(_lower_keys)]] = []


class WalkForwardSection(Section):
    train: Count | None = None
    test: Count | None = None
    gap: Count | None = None
    groups: Count | None = None
    test_groups: Count | None = None
    horizon: Count | None = None
    embargo: Count | None = None


class GateSection(Section):
    """Any other key is a threshold of the policy."""

    model_config = ConfigDict(extra="allow")

    policy: str | None = None
    select: str | None = None
    benchmark: str | None = None
    cash_rate: float | None = None
    extra_trials: Count | None = None
    regimes: str | None = None
    replays: Count | None = None


class Study(Section):
    name: str
    seed: Count | None = None
    market: MarketSection
    strategy: StrategySection
    synthetic: SyntheticSection = SyntheticSection()
    stress: StressSection = StressSection()
    walk_forward: WalkForwardSection = WalkForwardSection()
    gate: GateSection = GateSection()


def read_study(path: Path) -> Study:
    if not path.is_file():
        raise InputError(f"There is no study file {str(path)!r}. `manypaths init` writes one.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"{str(path)!r} is past the limit of 1 MB for a study file. Pass the .toml file, not the data."
        )
    with naming(path), path.open("rb") as stream:
        text = open_text(stream)[1].read()
    try:
        return Study.model_validate(tomllib.loads(text))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"{str(path)!r} is not valid TOML: {error}. Text goes in straight quotes, and paths use forward slashes."
        ) from None
    except ValidationError as error:
        problems = [
            f"{'.'.join(map(str, found['loc'])) or 'the top level'}"
            + (" is missing" if found["type"] == "missing" else f": {found['msg'].removeprefix('Value error, ')}")
            for found in error.errors()[:3]
        ]
        raise InputError(
            f"In {str(path)!r}, {'; '.join(problems)}".rstrip(".") + "." * (problems[-1][-1] != "?")
        ) from None
