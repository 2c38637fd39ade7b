"""Users' text, made safe to show."""

import unicodedata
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
