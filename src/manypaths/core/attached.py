"""Returns kept as text in the user attributes of an Optuna trial."""

import base64
import zlib
from collections.abc import Mapping

import numpy as np
import pandas as pd

from manypaths.core.table import Table

ATTRIBUTE = "manypaths"


def as_stored(table: Table, kind: str | None) -> dict[str, str | None]:
    """One series and its dates, as text that survives any storage."""

    def pack(values: np.ndarray) -> str:
        return base64.b64encode(zlib.compress(values.tobytes())).decode()

    stored = {"kind": kind, "values": pack(table.values.astype("<f8"))}
    if table.dates is not None:
        # Steps between dates repeat, so they pack to almost nothing.
        stored["dates"] = pack(np.diff(table.dates.to_numpy().astype(np.int64), prepend=0).astype("<i8"))
    return stored


def stored_series(stored: Mapping[str, str]) -> pd.Series:
    """The series that `attach_returns` stored, with its dates if it had any."""

    def unpack(name: str, dtype: str) -> np.ndarray:
        return np.frombuffer(zlib.decompress(base64.b64decode(stored[name])), dtype)

    dates = pd.DatetimeIndex(unpack("dates", "<i8").cumsum().astype("datetime64[us]")) if "dates" in stored else None
    return pd.Series(unpack("values", "<f8"), dates)
