"""Checks for the parameters that models are built from."""

import math
from typing import Any

import numpy as np

from manypaths.core.errors import InputError, real_number


def array(name: str, value: Any, *dimensions: int) -> np.ndarray:
    """A finite float copy of `value`, with one of these numbers of dimensions."""
    try:
        values = np.array(value, dtype=np.float64, order="C")
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of numbers with rows of equal length.") from None
    if values.ndim not in dimensions or not values.size:
        raise InputError(f"{name} must have {' or '.join(map(str, dimensions))} dimensions, not shape {values.shape}.")
    for place in np.argwhere(~np.isfinite(values))[:1]:
        raise InputError(f"{name} has a {values[tuple(place)]} at {place.tolist()}. Every entry must be finite.")
    return values


def per_asset(
    name: str, value: Any, assets: int, least: float = -math.inf, most: float = math.inf, *, exclusive: bool = False
) -> Any:
    """A float for one asset, else an array with an entry for each; a single number serves them all."""
    entries = np.asarray(value, dtype=object).reshape(-1).tolist()
    if len(entries) not in (1, assets):
        raise InputError(f"{name} has {len(entries)} entries for {assets} assets. Give one, or one for each asset.")
    numbers = [real_number(name, entry, least, most, exclusive=exclusive) for entry in entries]
    return numbers[0] if assets == 1 else np.resize(numbers, assets)


def of_asset(value: Any, asset: int) -> float:
    """One asset's entry of what `per_asset` returned."""
    return value if isinstance(value, float) else float(value[asset])


def checked_start(start: Any, kind: str, assets: int = 1) -> Any:
    """Where paths begin: by default 100 for prices and 0 for levels."""
    if kind == "prices":
        return per_asset("start", 100.0 if start is None else start, assets, 0, exclusive=True)
    return per_asset("start", 0.0 if start is None else start, assets)


def probabilities(name: str, value: Any, dimensions: int) -> np.ndarray:
    """Rows that sum to 1."""
    values = array(name, value, dimensions)
    rows = np.atleast_2d(values)
    for row in np.flatnonzero((rows < 0).any(axis=1) | (np.abs(rows.sum(axis=1) - 1) > 1e-6))[:1]:
        raise InputError(f"Row {row} of {name} is {rows[row].tolist()}. Give probabilities that sum to 1.")
    return values / values.sum(axis=-1, keepdims=True)


def initial_law(initial: Any, transitions: np.ndarray) -> np.ndarray:
    """The probabilities of a chain's first context; by default, its long-run ones."""
    contexts, count = transitions.shape
    if initial is not None:
        initial = probabilities("initial", initial, 1)
        if len(initial) != contexts:
            raise InputError(f"initial has {len(initial)} entries. Give one for each of {contexts} transition rows.")
        return initial
    # Staying put half the time leaves the long-run law as it is, and lets a periodic chain reach it.
    law = np.full(contexts, 1 / contexts)
    if contexts == count:
        step = (transitions + np.eye(count)) / 2
        for _ in range(60):
            step = step @ step
            step /= step.sum(axis=1, keepdims=True)
        return law @ step
    for _ in range(10_000):
        law, before = (law + (law[:, None] * transitions).reshape(count, -1).sum(axis=0)) / 2, law
        if np.abs(law - before).sum() < 1e-12:
            break
    return law


def correlation_matrix(value: Any, assets: int) -> np.ndarray:
    """A valid matrix, from a matrix, from one number for every pair, or from None for independence."""
    matrix = array("correlation", 0.0 if value is None else value, 0, 2)
    if matrix.ndim == 0:
        matrix = np.where(np.eye(assets, dtype=bool), 1.0, real_number("correlation", float(matrix), -1, 1))
    if matrix.shape != (assets, assets):
        raise InputError(f"correlation has shape {matrix.shape} for {assets} assets. Give a row and column for each.")
    if not (np.allclose(matrix, matrix.T) and np.allclose(np.diag(matrix), 1)):
        raise InputError("correlation must be symmetric with ones on its diagonal. Pass correlations, not covariances.")
    if (least := np.linalg.eigvalsh(matrix)[0]) < -1e-9:
        raise InputError(f"No assets can have this correlation (an eigenvalue is {least:.3g}). Move it towards 0.")
    return matrix


def cholesky(correlation: np.ndarray) -> np.ndarray:
    """The lower factor; assets that move as one are allowed."""
    jitter = 1e-8
    return np.ascontiguousarray(np.linalg.cholesky((1 - jitter) * correlation + jitter * np.eye(len(correlation))))
