"""Unit shocks. Every law is an increasing function of a normal draw, so a change of law keeps the random numbers."""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from manypaths.core.errors import InputError, real_number
from manypaths.core.jit import kernel
from manypaths.models.parameters import array

LAWS = ("normal", "t", "resampled")

# Functions are tabulated at equal steps of x / (2 + |x|), which covers the whole line and is finest in the middle.
_CELLS = 4096
_WARPED = np.linspace(-1, 1, _CELLS + 1).clip(-1 + 1e-9, 1 - 1e-9)
_GRID = 2 * _WARPED / (1 - np.abs(_WARPED))
_RAREST = 1e-16


def checked_law(df: Any, residuals: Any) -> dict[str, Any]:
    """A model's `df` and `residuals`; the residuals come back sorted, with mean 0 and deviation 1."""
    if df is not None and residuals is not None:
        raise InputError("Shocks are Student-t (df) or resampled (residuals), not both. Set the other to None.")
    if df is not None:
        df = real_number("df", df, 2, exclusive=True)
    if residuals is not None:
        residuals = np.sort(array("residuals", residuals, 1))
        if residuals[0] == residuals[-1]:
            raise InputError("residuals must hold at least two different values. Pass None for normal shocks.")
        residuals = (residuals - residuals.mean()) / residuals.std()
    return {"df": df, "residuals": residuals}


def describe_law(df: float | None, residuals: np.ndarray | None) -> str:
    if residuals is not None:
        return f"resampled from {len(residuals):,} residuals"
    return "normal" if df is None else f"Student-t with {df:.3g} degrees of freedom"


def apply_law(z: np.ndarray, df: float | None, residuals: np.ndarray | None) -> None:
    """Turn standard normal draws into shocks of mean 0 and deviation 1, in place."""
    if residuals is not None:
        transform(z, _table("probability", 0.0))
        _quantiles(z.reshape(-1), residuals)
    elif df is not None:
        transform(z, _table("t", df), math.sqrt(1 - 2 / df))


def normal_to_t(z: np.ndarray, df: float) -> None:
    transform(z, _table("t", df))


def t_to_normal(x: np.ndarray, df: float) -> None:
    transform(x, _table("normal", df))


def normal_to_mixing(z: np.ndarray, df: float) -> None:
    """Into sqrt(df / chi-square): the common factor that makes a normal vector Student-t."""
    transform(z, _table("mixing", df))


def transform(x: np.ndarray, table: np.ndarray, scale: float = 1.0) -> None:
    _interpolate(x.reshape(-1), table, scale)


@lru_cache(maxsize=128)
def _table(name: str, df: float) -> np.ndarray:
    from scipy import special

    tail = np.maximum(special.stdtr(df, -np.abs(_GRID)) if name == "normal" else special.ndtr(-np.abs(_GRID)), _RAREST)
    if name == "probability":
        return special.ndtr(_GRID)
    if name == "mixing":
        halves = np.where(_GRID > 0, special.gammaincinv(df / 2, tail), special.gammainccinv(df / 2, tail))
        return np.sqrt(df / 2 / halves)
    lower = tail[: _CELLS // 2]
    left = special.ndtri(lower) if name == "normal" else special.stdtrit(df, lower)
    return np.concatenate([left, [0.0], -left[::-1]])


@kernel(fastmath={"contract"})
def _interpolate(x: np.ndarray, table: np.ndarray, scale: float) -> None:
    for i in range(len(x)):
        x[i] = (x[i] / (2 + abs(x[i])) + 1) * (_CELLS / 2)
    for i in range(len(x)):
        cell = min(np.uint64(np.int64(x[i])), np.uint64(_CELLS - 1))
        low = table[cell]
        x[i] = scale * (low + (x[i] - np.int64(cell)) * (table[cell + np.uint64(1)] - low))


@kernel
def _quantiles(u: np.ndarray, ordered: np.ndarray) -> None:
    for i in range(len(u)):
        u[i] = ordered[np.uint64(min(int(u[i] * len(ordered)), len(ordered) - 1))]
