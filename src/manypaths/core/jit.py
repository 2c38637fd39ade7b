"""The one numba policy: no GIL, cached on disk where a disk can be written."""

from collections.abc import Callable
from typing import Any

import numba

# Lets sums vectorise while NaN and infinity keep their meaning.
REORDER = {"reassoc", "nsz", "contract"}


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile a function. Keep its jitted helpers in its own file: the cache does not notice edits elsewhere."""
    if function is None:
        return lambda function: kernel(function, **options)
    options = {"nogil": True, "error_model": "numpy", "cache": True, **options}
    try:
        return numba.njit(function, **options)
    except RuntimeError:  # nowhere to write the cache
        return numba.njit(function, **{**options, "cache": False})
