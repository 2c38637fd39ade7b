"""What the commands print, and how they exit."""

import json
from typing import Any

EXIT_CODES = {"pass": 0, "fail": 1, "inconclusive": 3}
EXIT_BAD_INPUT, EXIT_FAULT, EXIT_INTERRUPTED = 2, 70, 130


def print_json(document: Any) -> None:
    """Strict JSON, alone on stdout."""
    print(json.dumps(document, indent=2, allow_nan=False))
