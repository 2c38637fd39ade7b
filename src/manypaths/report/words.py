"""Numbers and users' text as every view prints them."""

import math
from collections.abc import Mapping
from typing import Any

from manypaths.core.text import printable

Document = Mapping[str, Any]

UNDEFINED = "n/a"


def clipped(text: Any, most: int) -> str:
    """Printable text of at most this many characters."""
    text = printable(text)
    return text if len(text) <= most else text[: most - 3] + "..."


def defined(value: float | None) -> bool:
    return value is not None and math.isfinite(value)


def number(value: float | None, places: int = 2, sign: str = "") -> str:
    if value is None or not defined(value):
        return UNDEFINED
    return f"{value:{sign}z,.{places}f}" if abs(value) < 1e9 else f"{value:{sign}.3g}"


def amount(value: float | None) -> str:
    """Three significant digits, for a figure of any scale."""
    if value is None or not defined(value):
        return UNDEFINED
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:z.3g}"


def percent(value: float | None, places: int = 0) -> str:
    """A share that is not quite none, or not quite all, is never rounded to either."""
    if value is None or not defined(value):
        return UNDEFINED
    step = 10.0 ** -(places + 2)
    if 0 < value < step / 2:
        return f"<{step:.{places}%}"
    if 1 - step / 2 <= value < 1:
        return f">{1 - step:.{places}%}"
    return f"{number(100 * value, places)}%"


def size(value: float | None, compounds: bool) -> str:
    """A return or a drawdown: a share of equity, or units of P&L."""
    return percent(value, 1) if compounds else amount(value)


def p_value(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else number(value, 3)


def beside(value: float, threshold: float, places: int) -> str:
    """With as many more places as it takes to tell the value from its threshold."""
    while value != threshold and places < 6 and number(value, places) == number(threshold, places):
        places += 1
    return number(value, places)


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def status_word(status: str) -> str:
    return status.replace("_", " ")
