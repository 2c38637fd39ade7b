"""Make a sweep fit to judge: the periods when every trial could trade, and each distinct trial once."""

import numpy as np

from manypaths.core.jit import kernel
from manypaths.core.moments import block_moments
from manypaths.core.trials import Trials

_BUSY = 0.2  # a trial that trades less often may be idle at the start by chance


def without_warm_up(trials: Trials) -> Trials:
    """Cut the leading rows in which some trial shows the zeros of an indicator's warm-up."""
    waiting = np.flatnonzero(trials.returns[0] == trials.idle_return)
    if trials.search is not None or not len(waiting):
        return trials
    periods = trials.periods
    lead, longest_rest, active = _idleness(trials.returns, waiting, trials.idle_return)
    busy = active >= np.maximum(_BUSY * (periods - lead), 2)
    # One trial shows a warm-up by never resting so long again; a sweep shows it by starting idle as one.
    alone = busy & (lead > 2 * longest_rest + 8 * (longest_rest > 0))
    together = busy & (len(waiting) >= max(2, 0.9 * len(trials.labels))) & (np.median(lead) >= 5)
    start = int(lead[(alone & (lead <= periods // 2)) | (together & (lead <= periods // 3))].max(initial=0))
    notes = [f"Left out the first {start:,} periods, in which some trials were still warming up (all zeros)."] * (
        start > 0
    )
    if late := int(np.sum(alone & (lead > start))):
        notes.append(f"{late:,} trials first trade after half of the record; their zeros before that stay in.")
    return trials.subset(*notes, rows=slice(start, None)) if notes else trials


def distinct(trials: Trials, workers: int | None = None) -> tuple[Trials, np.ndarray]:
    """The trials with exact duplicates dropped, and where each original column went."""
    moments, values = block_moments(trials.returns, workers=workers), trials.returns
    # Equal columns have equal sums, so only columns with equal sums need comparing.
    prints = (moments.total * np.sqrt(np.arange(2, len(moments.count) + 2))[:, None]).sum(axis=0) + moments.steps.sum(
        axis=0
    )
    _, group, sizes = np.unique(prints, return_inverse=True, return_counts=True)
    twin = np.arange(len(prints))
    originals: dict[int, list[int]] = {}
    for column in np.flatnonzero(sizes[group] > 1).tolist():
        earlier = originals.setdefault(group[column], [])
        twin[column] = next((other for other in earlier if np.array_equal(values[:, other], values[:, column])), column)
        if twin[column] == column:
            earlier.append(column)
    kept, place = np.unique(twin, return_inverse=True)
    if len(kept) == len(twin):
        return trials, place
    note = f"Exact duplicates count once: dropped {len(twin) - len(kept):,} of the {len(twin):,} trials."
    return trials.subset(note, columns=kept), place


@kernel
def _idleness(values: np.ndarray, columns: np.ndarray, idle: float) -> np.ndarray:
    """For each column: its leading idle periods, its longest later rest, and its active periods."""
    out, resting = np.zeros((3, len(columns)), np.int64), np.zeros(len(columns), np.int64)
    for row in values:
        for index, column in enumerate(columns):
            resting[index] = resting[index] + 1 if row[column] == idle else 0
            out[2, index] += row[column] != idle
            which = 1 if out[2, index] else 0
            out[which, index] = max(out[which, index], resting[index])
    return out
