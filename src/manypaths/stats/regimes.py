"""Regime labels, and CSCV blocks that each hold their share of every regime."""

from typing import Any

import numpy as np
import pandas as pd

from manypaths.core.errors import InputError
from manypaths.core.moments import even_edges
from manypaths.core.table import as_dates

TREND_YEARS = 0.5


def trend_regimes(moves: np.ndarray, periods_per_year: float) -> np.ndarray:
    """Label each period "bull" or "bear" by the half-year before it.

    The period's own move is left out: labels that contain it push PBO on noise far above one half.
    """
    window = max(2, min(round(TREND_YEARS * periods_per_year), len(moves) // 4))
    level = np.concatenate([np.zeros(window + 1), np.cumsum(moves)[:-1]])
    return np.where(level[window:] >= level[:-window], "bull", "bear")


def as_labels(regimes: Any, periods: int, dates: pd.DatetimeIndex | None) -> np.ndarray:
    """One label for each period; a dated series is matched by date."""
    if isinstance(regimes, str):
        raise InputError(
            f"regimes={regimes!r} is not a set of labels. Pass one for each period, or use 'auto' in audit."
        )
    if (
        isinstance(regimes, pd.Series)
        and len(regimes)
        and dates is not None
        and (own := as_dates(regimes.index)) is not None
    ):
        if own.has_duplicates:
            raise InputError("The regime labels repeat a date. Keep one label for each period.")
        regimes = regimes.set_axis(own).reindex(dates)
    labels = np.asarray(regimes)
    if labels.shape != (periods,):
        raise InputError(f"regimes needs one label for each of the {periods:,} periods, not shape {labels.shape}.")
    for row in np.flatnonzero(pd.isna(labels))[:1]:
        raise InputError(f"Row {row} has no regime label. Label every period.")
    return labels


def stratified_blocks(labels: np.ndarray, blocks: int) -> tuple[np.ndarray, np.ndarray]:
    """(rows, edges): block k takes the k-th contiguous share of each regime's periods."""
    codes, names = pd.factorize(labels)
    if len(names) * blocks > len(labels):
        raise InputError(
            f"{len(names):,} regimes in {len(labels):,} periods cannot be shared among {blocks} blocks. "
            "Use a few broad labels, such as bull and bear."
        )
    block_of = np.empty(len(labels), np.int64)
    placed = 0
    for code in range(len(names)):
        rows = np.flatnonzero(codes == code)
        # Each regime's remainder goes where the last one's stopped, which keeps the blocks even.
        block_of[rows] = np.repeat(np.arange(blocks), np.roll(np.diff(even_edges(len(rows), blocks)), placed % blocks))
        placed += len(rows)
    return np.argsort(block_of, kind="stable"), np.concatenate([[0], np.cumsum(np.bincount(block_of))])
