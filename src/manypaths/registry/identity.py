"""Which of a sweep's trials have been seen before.

Two trials are the same when their code is not known to differ and their returns agree on the dates that they share.
Names and column order play no part. In doubt a trial is new, since a count that is too high cannot flatter.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from manypaths.registry.encoding import digest
from manypaths.registry.series import Calendar, Panel, Sweep, positions, shared

# Saving a file again rounds its numbers. This much of a typical return moves a daily Sharpe by 0.002 a year at most.
TOLERANCE = 1e-4
_SKETCHES = 4
_NEAREST = 16


@dataclass(frozen=True)
class Known:
    """A distinct trial, as it was first recorded."""

    id: int
    run_id: int | None
    time: str
    source_hash: str | None
    key: bytes
    label: Hashable
    params: Mapping[str, Any]
    error: str | None

    def may_come_from(self, source_hash: str | None) -> bool:
        """Returns exported from a run and audited as a file have no source, and are still that run's trials."""
        return source_hash is None or self.source_hash in (None, source_hash)


class Match(NamedTuple):
    """Where the earlier record of a trial is."""

    panel: Panel
    row: int

    @property
    def id(self) -> int:
        return self.panel.ids[self.row]


def match(sweep: Sweep, panels: list[Panel], known: Mapping[int, Known], source_hash: str | None) -> dict[int, Match]:
    """The earlier trial that each row of the sweep repeats, if any; no earlier trial serves two rows."""
    labels = [column.label for column in sweep.first_columns()]
    offers = []
    for panel in panels:
        rows = [row for row, number in enumerate(panel.ids) if known[number].may_come_from(source_hash)]
        names = {known[panel.ids[row]].label: row for row in rows}
        for own, row, exact in _agreeing(sweep, panel, rows, [names.get(label) for label in labels]):
            earlier = known[panel.ids[row]]
            rank = (earlier.source_hash != source_hash, not exact, earlier.label != labels[own], earlier.id, own)
            offers.append((rank, own, Match(panel, row)))
    matches: dict[int, Match] = {}
    taken = set()
    for _, own, offer in sorted(offers, key=lambda entry: entry[0]):
        if own not in matches and offer.id not in taken:
            matches[own] = offer
            taken.add(offer.id)
    return matches


def news(sweep: Calendar, earlier: Calendar) -> np.ndarray:
    """A mask of the sweep's periods that add to the earlier record of the same trial."""
    ticks = earlier.ticks_in(sweep)
    fresh = ~np.isin(sweep.ticks, ticks)
    # What was a record's edge, with its entry cost or its unfinished bar, gives way to the longer record's value.
    fresh |= (sweep.ticks == ticks[0]) & (sweep.ticks[0] < ticks[0])
    fresh |= (sweep.ticks == ticks[-1]) & (sweep.ticks[-1] > ticks[-1])
    return fresh


def _agreeing(sweep: Sweep, panel: Panel, rows: list[int], namesakes: list[Any]) -> Iterator[tuple[int, int, bool]]:
    """(row of the sweep, row of the panel, whether bit for bit) for each pair that agrees."""
    ours, theirs = sweep.calendar.ticks, panel.calendar.ticks_in(sweep.calendar)
    common = shared(ours, theirs)
    if not rows or len(common) < max(3, min(len(ours), len(theirs)) / 2):
        return
    waiting = np.ones(len(sweep.values), bool)
    if len(common) == len(ours) == len(theirs):
        by_digest = defaultdict(list)
        for row in rows:
            by_digest[digest(panel.values[row])].append(row)
        for own, fingerprint in enumerate(sweep.digests):
            waiting[own] = fingerprint not in by_digest
            yield from ((own, row, True) for row in by_digest.get(fingerprint, ()))
    if not waiting.any():
        return
    # The edge of the shorter record may differ: see `news`.
    inner = common[int(ours[0] != theirs[0]) : len(common) - int(ours[-1] != theirs[-1])]
    new, old = sweep.values[:, positions(ours, inner)], panel.values[:, positions(theirs, inner)]
    slack = TOLERANCE * np.sqrt(np.einsum("ij,ij->i", new, new) / len(inner))
    for own, near in _near(new, old, np.array(rows), slack, waiting):
        for row in {*near, namesakes[own]} - {None}:
            # Sitting out the same dates says nothing about two trials that both trade on others.
            telling = slack[own] > 0 or not (sweep.values[own].any() and panel.values[row].any())
            if telling and np.abs(new[own] - old[row]).max() <= slack[own]:
                yield own, row, False


def _near(
    new: np.ndarray, old: np.ndarray, rows: np.ndarray, slack: np.ndarray, waiting: np.ndarray
) -> Iterator[tuple[int, list[int]]]:
    """The likeliest partners of each waiting row, from a few projections instead of every pair."""
    weights = np.random.default_rng(0).standard_normal((new.shape[1], _SKETCHES))
    weights /= np.abs(weights).sum(axis=0)  # so a projection moves by no more than the largest difference
    ours, theirs = new @ weights, (old @ weights)[rows]
    order = np.argsort(theirs[:, 0], kind="stable")
    rows, theirs = rows[order], theirs[order]
    first = np.ascontiguousarray(theirs[:, 0])
    low, high = np.searchsorted(first, ours[:, 0] - slack), np.searchsorted(first, ours[:, 0] + slack, "right")
    for own in np.flatnonzero(waiting & (high > low)).tolist():
        distance = np.abs(theirs[low[own] : high[own]] - ours[own]).max(axis=1)
        close = np.flatnonzero(distance <= slack[own])
        if len(close):
            yield own, rows[low[own] + close[np.argsort(distance[close], kind="stable")[:_NEAREST]]].tolist()
