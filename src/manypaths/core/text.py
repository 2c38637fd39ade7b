"""Users' text made safe to show, and the phrases that messages share."""

import unicodedata
from collections.abc import Sequence
from typing import Any

_JOINERS = "\u200c\u200d"  # invisible, but part of the spelling in Persian and in emoji


def printable(text: Any) -> str:
    """Control characters are spelt out, so that they cannot drive a terminal or reorder a sentence."""
    return "".join(
        ascii(mark)[1:-1]
        if unicodedata.category(mark) in ("Cc", "Cf", "Cs", "Zl", "Zp") and mark not in _JOINERS
        else mark
        for mark in str(text)
    )


def listed(names: Sequence[object], most: int = 4) -> str:
    """A few names for a message, quoted so that control characters stay inert."""
    shown = ", ".join(repr(str(name)[:80]) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def counted(count: int, noun: str) -> str:
    """Such as "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
