"""The errors that a caller can fix, and the argument checks that raise them."""

import math
from collections.abc import Collection
from numbers import Integral, Real


class InputError(ValueError):
    """The caller can fix this by changing an argument or a file."""


class ModelMismatch(InputError):
    """The series does not behave as the model assumes."""


class LookAheadError(InputError):
    """A strategy's past positions change when only the future does."""


def whole_number(name: str, value: object, least: int = 1, most: int | None = None) -> int:
    """Return `value` as an int, or refuse it by name."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    if most is not None and int(value) > most:
        raise InputError(f"{name} is {int(value):,}, past the limit of {most:,}. Ask for fewer.")
    return int(value)


def real_number(
    name: str, value: object, least: float = -math.inf, most: float = math.inf, *, exclusive: bool = False
) -> float:
    """Return `value` as a finite float within the bounds, or refuse it by name."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number, not {value!r}.")
    number = float(value)
    if number < least or (exclusive and number == least):
        raise InputError(f"{name} must be {'above' if exclusive else 'at least'} {least:g}, not {number:g}.")
    if number > most or (exclusive and number == most):
        raise InputError(f"{name} must be {'below' if exclusive else 'at most'} {most:g}, not {number:g}.")
    return number


def one_of(name: str, value: object, choices: Collection[str]) -> str:
    """Return the choice that `value` spells, in any letter case, or refuse it by name."""
    choice = value.strip().lower() if isinstance(value, str) else None
    if choice is None or choice not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return choice
