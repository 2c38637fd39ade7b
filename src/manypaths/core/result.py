"""What every result shares: it is frozen, turns into plain data, and has views."""

import dataclasses
import datetime
import math
from collections.abc import Mapping
from enum import Enum, StrEnum
from importlib import import_module
from typing import Any, ClassVar, TypeVar, dataclass_transform

import numpy as np

T = TypeVar("T")
LINKS = ("historical", "synthetic", "stress", "walk_forward", "paper")


class Verdict(StrEnum):
    """How an audit, a link or a whole run ended. Only a link can be `not_run`."""

    PASS = "pass"
    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"
    NOT_RUN = "not_run"

    def __repr__(self) -> str:
        return repr(self.value)


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
def result(cls: type[T]) -> type[T]:
    """Declare a subclass of `Result`."""
    return dataclasses.dataclass(frozen=True, eq=False, repr=False)(cls)


@result
class Result:
    """Fields whose names start with an underscore stay out of `to_dict`."""

    derived: ClassVar[tuple[str, ...]] = ()  # properties that `to_dict` adds
    detail: ClassVar[tuple[str, ...]] = ()  # costly properties that it adds only with the arrays

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    def to_dict(self, *, arrays: bool = False) -> dict[str, Any]:
        """Strict-JSON data: undefined numbers are None. `arrays=True` adds the whole distributions, as NumPy arrays."""
        names = [part.name for part in dataclasses.fields(self) if not part.name.startswith("_")]
        names += [*self.derived, *(self.detail if arrays else ())]
        return plain({"type": type(self).__name__} | {name: getattr(self, name) for name in names}, arrays=arrays)

    def plot(self) -> Any:
        """A matplotlib figure of this result."""
        return _views().figure(self.to_dict(arrays=True))

    def _repr_html_(self) -> str:
        return str(_views().notebook(self))

    def __repr__(self) -> str:
        shown = {name: value for name, value in self.to_dict().items() if isinstance(value, str | int | float)}
        name = shown.pop("type")
        parts = (
            f"{key}={value:.4g}" if isinstance(value, float) else f"{key}={value!r}" for key, value in shown.items()
        )
        return f"{name}({', '.join(parts)})"


@result
class Reportable(Result):
    """A result that fills a report."""

    def to_html(self, path: Any = None) -> str:
        """The report as one offline page, also written to `path` if one is given."""
        return str(_views().page(self.to_dict(arrays=True), path))


def _views() -> Any:
    return import_module("manypaths.report.views")


def plain(value: Any, *, arrays: bool = False) -> Any:
    """Nested dicts, lists, text and finite numbers; arrays are kept as they are or left out."""
    if isinstance(value, Result):
        return value.to_dict(arrays=arrays)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {part.name: getattr(value, part.name) for part in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        kept = ((key, item) for key, item in value.items() if arrays or not isinstance(item, np.ndarray))
        return {str(key): plain(item, arrays=arrays) for key, item in kept}
    if isinstance(value, list | tuple):
        return [plain(item, arrays=arrays) for item in value]
    if isinstance(value, np.ndarray):
        return value if arrays else plain(value.tolist())
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, datetime.date):
        return value.isoformat()
    return value if value is None or isinstance(value, str | int) else str(value)
