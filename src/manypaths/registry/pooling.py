"""One matrix of everything tried under a name, and a count of what cannot be in it."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from manypaths.core.calendar import iso, require_periods_per_year
from manypaths.core.errors import InputError
from manypaths.core.table import frozen
from manypaths.core.trials import MIN_PERIODS, FailedTrial, Trials
from manypaths.registry.encoding import as_microseconds, digest
from manypaths.registry.identity import Known, Match, news
from manypaths.registry.ledger import Addition, Ledger
from manypaths.registry.series import Calendar, Panel, Sweep, positions, shared

KEPT = 0.8  # the share of a record that a warm-up may leave; less is another window
KEPT_FOR_LARGER_SEARCH = 0.5
_STRIP = 32
_SPACING = 1.5  # daily and weekly returns share dates, but not periods

Axes = dict[Panel, np.ndarray]


@dataclass(frozen=True, eq=False)
class Pool:
    """What a sweep is judged against."""

    trials: Trials
    own: np.ndarray  # the column of each given trial
    extra_trials: int
    notes: tuple[str, ...]
    count: int  # distinct columns, failed trials and extra trials together
    covers: int  # the distinct and declared trials that were on record, these included
    cut_short: bool  # earlier trials were searched on periods that this sweep leaves out, beyond a warm-up
    latest: str | None  # the last date on which anything under the name was searched


def pool(ledger: Ledger, given: Trials, source_hash: str | None, declared: int) -> Pool:
    """The given trials among the earlier ones."""
    sweep = Sweep.of_trials(given)
    addition = Addition(ledger, sweep, given.failed, source_hash)
    repeats, frame = addition.repeats, sweep.calendar
    axes = {panel: panel.calendar.ticks_in(frame) for panel in ledger.panels}
    repeated = {match.panel for match in repeats.values()}
    taken = {match.id for match in repeats.values()}
    rest = _rows(ledger.panels, without=taken)

    base = frame.ticks
    if len(repeats) == len(sweep.values):
        # Every one of these trials is on record, so dates that were dropped from them can be put back.
        base = np.union1d(base, reduce(shared, (axes[panel] for panel in repeated)))
    kinds = {frame.kind, *(panel.calendar.kind for panel in repeated)}
    common, joined = _line_up(base, rest, axes, kinds, len(sweep.values))
    others = [Match(panel, row) for panel in joined for row in rest[panel]]

    own_values = _own_values(sweep, repeats, axes, common)
    own_digests = set(map(digest, own_values))
    others, other_values = _distinct(others, axes, common, own_digests)
    total = sum(len(panel.ids) for panel in ledger.panels) + len(sweep.values) - len(repeats)
    apart = sum(len(rows) for panel, rows in rest.items() if panel not in joined)
    alike = total - apart - len(own_digests) - len(others)
    cut = _cut_short(base, axes, repeated, joined)
    recounted = sum(len(rest[panel]) for panel in cut if panel in joined)
    recounted += sum(match.panel in cut for match in repeats.values())
    bypassed = sum(len(rest[panel]) for panel in rest.keys() - joined if _is_fuller(panel.calendar, frame))
    bypassed *= bypassed > len(sweep.values)
    failed = _failures(ledger, without=set(addition.failures.values()))

    restored = len(common) - len(shared(common, frame.ticks))
    left_out = len(frame.ticks) + restored - len(common)
    dates = _dates(given, frame, common)
    span = "" if dates is None else f", {iso(dates[0])} to {iso(dates[-1])}"
    remarks = [
        (len(others), "Earlier trials under this name that are judged together with these: {:,}."),
        (len(failed), "Earlier trials that left no returns and still count: {:,}."),
        (apart, "Earlier trials whose periods do not line up with these, counted as extra trials: {:,}."),
        (bypassed, "Of those, trials with a fuller record that may be of this same history: {:,}."),
        (alike, "Trials with other code or other dates but the same returns here, counted as extra trials: {:,}."),
        (restored, "Periods on record for these same trials, missing here and put back: {:,}."),
        (
            left_out,
            f"Periods left out because earlier trials lack them: {{:,}}. {len(common):,} are judged{span}. "
            "To use them all, run the earlier trials on this data too.",
        ),
        (
            recounted,
            "Trials that were searched on dates left out here, and count twice because a choice of dates is a "
            "search too: {:,}. Run these trials on the whole record.",
        ),
        (declared, "Extra trials declared under this name: {:,}."),
    ]
    notes = tuple(text.format(number) for number, text in remarks if number)

    trials, own = _assembled(given, sweep, repeats, own_values, others, other_values, ledger.known)
    # A search repeats its own columns, in its own order, on its own market.
    search = given.search if trials.labels == given.labels and not restored else None
    trials = trials.edited(dates=dates, failed=(*failed, *given.failed), search=search)
    extra = apart + alike + recounted + declared
    count = len(own_digests) + len(others) + len(trials.failed) + extra
    covers = len(ledger.known) + addition.new_trials + declared
    ends = [calendar.ticks[-1] for calendar in (frame, *(panel.calendar for panel in ledger.panels)) if calendar.dated]
    latest = iso(pd.Timestamp(max(ends), unit="us")) if ends else None
    return Pool(trials, frozen(own), extra, notes, count, covers, bool(recounted or bypassed), latest)


def everything(ledger: Ledger, name: str, periods_per_year: float | None, declared: int) -> Trials:
    """Every trial under a name. One that cannot be a column is listed as failed, so that it still counts."""
    if not ledger.panels:
        raise InputError(f"None of the {len(ledger.known):,} trials of {name!r} has returns. Log some that do.")
    frame = max(ledger.panels, key=lambda panel: (len(panel.ids), len(panel.calendar.ticks))).calendar
    axes = {panel: panel.calendar.ticks_in(frame) for panel in ledger.panels}
    rows = _rows(ledger.panels, without=set())
    common, joined = _line_up(frame.ticks, rows, axes, {frame.kind}, 0)
    members, values = _distinct([Match(panel, row) for panel in joined for row in rows[panel]], axes, common, set())
    columns = [ledger.known[member.id] for member in members]
    failed = _failures(ledger, without=set())
    present = {trial.id for trial in columns}
    absent = [trial for trial in ledger.known.values() if trial.error is None and trial.id not in present]
    why = "Its periods do not line up with the others, or its returns repeat another trial's."
    remarks = [
        (len(frame.ticks) - len(common), "Periods left out because some trials lack them: {:,}."),
        (len(absent), "Trials that cannot be a column of their own, and count as failed trials: {:,}."),
        (declared, "Extra trials declared under this name, to be passed to an audit as extra_trials: {:,}."),
    ]
    per_year = require_periods_per_year(frame.periods_per_year if periods_per_year is None else periods_per_year)
    return Trials(_side_by_side(values), periods_per_year=per_year, kind=frame.kind).edited(
        *(text.format(number) for number, text in remarks if number),
        labels=tuple(_labels(columns, set())),
        params=tuple(trial.params for trial in columns) if any(trial.params for trial in columns) else None,
        dates=pd.DatetimeIndex(common.astype("datetime64[us]")) if frame.dated else None,
        failed=(*failed, *(FailedTrial(str(trial.label), trial.params, why) for trial in absent)),
    )


def _rows(panels: list[Panel], without: set[int]) -> dict[Panel, list[int]]:
    rows = {panel: [row for row, number in enumerate(panel.ids) if number not in without] for panel in panels}
    return {panel: found for panel, found in rows.items() if found}


def _failures(ledger: Ledger, without: set[Any]) -> list[FailedTrial]:
    return [
        FailedTrial(str(trial.label), trial.params, trial.error)
        for trial in ledger.known.values()
        if trial.error is not None and trial.id not in without
    ]


def _line_up(
    base: np.ndarray, rows: dict[Panel, list[int]], axes: Axes, kinds: set[str], own: int
) -> tuple[np.ndarray, set[Panel]]:
    """The common periods and the panels that have them.

    A few short trials must not cut a long record down to their window. Nor may a narrowed grid escape the search
    that it came from, so a larger search is worth more periods than a smaller one.
    """
    step = np.median(np.diff(base))
    fitting = [
        panel
        for panel in sorted(rows, key=lambda panel: (-len(rows[panel]), -len(axes[panel])))
        if panel.calendar.kind in kinds
        and len(axes[panel])
        and 1 / _SPACING < np.median(np.diff(axes[panel])) / step < _SPACING
    ]

    def admit(common: np.ndarray, joined: set[Panel], share: float) -> tuple[np.ndarray, set[Panel], int]:
        joined = set(joined)
        for panel in fitting:
            if len(kept := shared(common, axes[panel])) >= max(MIN_PERIODS, share * len(base)):
                common = kept
                joined.add(panel)
        return common, joined, own + sum(len(rows[panel]) for panel in joined)

    common, joined, size = admit(base, set(), KEPT)
    shorter, more, larger = admit(common, joined, KEPT_FOR_LARGER_SEARCH)
    return (shorter, more) if larger > 2 * size else (common, joined)


def _cut_short(base: np.ndarray, axes: Axes, repeated: set[Panel], joined: set[Panel]) -> set[Panel]:
    """The panels that lose more to the sweep's dates than a warm-up or another market's holidays would take."""
    lost = {panel: np.setdiff1d(axes[panel], base, assume_unique=True) for panel in repeated | joined}
    holed = {panel for panel, ticks in lost.items() if len(ticks) and ticks[-1] > base[0]}
    windowed = {panel for panel, ticks in lost.items() if len(base) < KEPT * (len(base) + len(ticks))}
    return windowed | holed if holed & repeated else windowed


def _is_fuller(earlier: Calendar, frame: Calendar) -> bool:
    """Whether the sweep could be the earlier record, trimmed of undated rows or resampled to longer periods."""
    if len(earlier.ticks) <= len(frame.ticks):
        return False
    inside = (earlier.ticks[0] <= frame.ticks) & (frame.ticks <= earlier.ticks[-1])
    return not (earlier.dated and frame.dated) or bool(inside.mean() > 0.5)


def _own_values(sweep: Sweep, repeats: dict[int, Match], axes: Axes, common: np.ndarray) -> np.ndarray:
    """The sweep on the common periods, as it will be stored: what is already on record stands."""
    ticks = sweep.calendar.ticks
    if not repeats:
        return np.ascontiguousarray(sweep.values[:, positions(ticks, common)])
    values = sweep.values.take(np.searchsorted(ticks, common), axis=1, mode="clip")
    by_panel = defaultdict(list)
    for own, match in repeats.items():
        by_panel[match.panel].append((own, match.row))
    for panel, pairs in by_panel.items():
        stored = np.setdiff1d(common, ticks[news(sweep.calendar, panel.calendar)], assume_unique=True)
        target, source = positions(common, stored), positions(axes[panel], stored)
        for own, row in pairs:
            values[own, target] = panel.values[row, source]
    return values


def _distinct(
    members: list[Match], axes: Axes, common: np.ndarray, seen: set[bytes]
) -> tuple[list[Match], list[np.ndarray]]:
    """Oldest first, those whose returns on the common periods are not yet seen, and those returns."""
    places = {panel: positions(axes[panel], common) for panel in {member.panel for member in members}}
    seen, kept, values = set(seen), [], []
    for member in sorted(members, key=lambda member: member.id):
        returns = member.panel.values[member.row][places[member.panel]]
        if (fingerprint := digest(returns)) not in seen:
            seen.add(fingerprint)
            kept.append(member)
            values.append(returns)
    return kept, values


def _assembled(
    given: Trials,
    sweep: Sweep,
    repeats: dict[int, Match],
    own_values: np.ndarray,
    others: list[Match],
    other_values: list[np.ndarray],
    known: dict[int, Known],
) -> tuple[Trials, np.ndarray]:
    """Columns in the order that they were first recorded, and the place of each given one."""
    earlier = [known[other.id] for other in others]
    labels = [*given.labels, *_labels(earlier, set(map(str, given.labels)))]
    values = [*(own_values[column.row] for column in sweep.columns), *other_values]
    params = [
        column.params or (known[repeats[column.row].id].params if column.row in repeats else {})
        for column in sweep.columns
    ] + [trial.params for trial in earlier]
    newest = max(known, default=0) + 1
    ages = [repeats[row].id if row in repeats else newest + row for row in range(len(own_values))]
    if others or ages != sorted(ages):
        order = np.argsort([*(ages[column.row] for column in sweep.columns), *(t.id for t in earlier)], kind="stable")
    else:
        order = np.arange(len(labels))
    trials = given.edited(
        returns=frozen(_side_by_side([values[index] for index in order])),
        labels=tuple(labels[index] for index in order),
        params=tuple(params[index] for index in order) if given.params or all(params) else None,
    )
    return trials, np.argsort(order)[: len(sweep.columns)]


def _side_by_side(columns: list[np.ndarray]) -> np.ndarray:
    """`numpy.column_stack`, a cache-sized strip at a time."""
    matrix = np.empty((len(columns[0]), len(columns)))
    for start in range(0, len(columns), _STRIP):
        matrix[:, start : start + _STRIP] = np.array(columns[start : start + _STRIP]).T
    return matrix


def _labels(trials: Iterable[Known], used: set[str]) -> Iterable[Hashable]:
    for trial in trials:
        label = trial.label
        if str(label) in used:
            label = f"{trial.label} ({f'run {trial.run_id}' if trial.run_id else 'logged'})"
        while str(label) in used:
            label = f"{label} #{trial.id}"
        used.add(str(label))
        yield label


def _dates(given: Trials, frame: Calendar, common: np.ndarray) -> pd.DatetimeIndex | None:
    """The common periods, at the given trials' own time of day."""
    if given.dates is None or np.array_equal(common, frame.ticks):
        return given.dates
    time_of_day = (as_microseconds(given.dates) - frame.ticks).take(np.searchsorted(frame.ticks, common), mode="clip")
    return pd.DatetimeIndex((common + time_of_day).astype("datetime64[us]"), name=given.dates.name)
