"""Returns kept as text in the user attributes of an Optuna trial."""

import base64
import zlib
from collections.abc import Mapping

import numpy as np
import pandas as pd

ATTRIBUTE = "manypaths"


def stored_series(stored: Mapping[str, str]) -> pd.Series:
    """The series that `attach_returns` stored, with its dates if it had any."""

    def unpack(name: str, dtype: str) -> np.ndarray:
        return np.frombuffer(zlib.decompress(base64.b64decode(stored[name])), dtype)

    dates = pd.DatetimeIndex(unpack("dates", "<i8").cumsum().astype("datetime64[us]")) if "dates" in stored else None
    return pd.Series(unpack("values", "<f8"), dates)
