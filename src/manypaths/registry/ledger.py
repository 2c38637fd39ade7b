"""The distinct trials under one name: reading them, and appending to them."""

import datetime
import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from manypaths.registry import series
from manypaths.registry.database import Damaged
from manypaths.registry.encoding import from_json, pack, trial_key, unpack
from manypaths.registry.identity import Known, Match, match, news
from manypaths.registry.series import Panel, Sweep

_COLUMNS = "id, run_id, time, source_hash, key, label, params, error"
_RECENT = 32


def now() -> str:
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")


def strategy_id(db: sqlite3.Connection, name: str, *, create: bool = False) -> int | None:
    if create:
        db.execute("INSERT OR IGNORE INTO strategy (name) VALUES (?)", (name,))
    found = db.execute("SELECT id FROM strategy WHERE name = ?", (name,)).fetchone()
    if found and not isinstance(found[0], int):
        raise Damaged("a strategy has no id")
    return found and found[0]


def count(db: sqlite3.Connection, strategy: int | None) -> int:
    """Distinct trials, failed ones included."""
    return int(db.execute("SELECT count(*) FROM trial WHERE strategy_id = ?", (strategy,)).fetchone()[0])


def known_trials(db: sqlite3.Connection, strategy: int | None) -> dict[int, Known]:
    """Every distinct trial by id, oldest first."""
    return _known(db.execute(f"SELECT {_COLUMNS} FROM trial WHERE strategy_id = ? ORDER BY id", (strategy,)))


def _known(rows: Iterable[Any]) -> dict[int, Known]:
    return {
        number: Known(number, run, time, source, key, unpack(label), unpack(params), error and from_json(error))
        for number, run, time, source, key, label, params, error in rows
    }


@dataclass(frozen=True)
class Ledger:
    """Earlier trials, with their returns."""

    known: dict[int, Known]
    panels: list[Panel]

    @classmethod
    def of(cls, db: sqlite3.Connection, known: dict[int, Known]) -> "Ledger":
        return cls(known, series.load(db, (number for number, trial in known.items() if trial.error is None)))

    @classmethod
    def whole(cls, db: sqlite3.Connection, strategy: int | None) -> "Ledger":
        return cls.of(db, known_trials(db, strategy))

    @classmethod
    def like(cls, db: sqlite3.Connection, strategy: int | None, key: bytes, fingerprint: bytes | None) -> "Ledger":
        """The few trials with the same parameters or returns, so that logging does not slow as a loop goes on."""
        query = f"""
            SELECT {_COLUMNS} FROM trial WHERE id IN (
                SELECT * FROM (SELECT id FROM trial WHERE strategy_id = :strategy AND key = :key
                               ORDER BY id DESC LIMIT :recent)
                UNION SELECT trial_id FROM piece CROSS JOIN trial ON trial.id = trial_id
                      WHERE digest = :digest AND strategy_id = :strategy)"""
        values = {"strategy": strategy, "key": key, "digest": fingerprint, "recent": _RECENT}
        return cls.of(db, _known(db.execute(query, values)))

    def repeats(self, sweep: Sweep | None, source_hash: str | None) -> dict[int, Match]:
        return {} if sweep is None else match(sweep, self.panels, self.known, source_hash)

    def repeated_failures(self, failed: Sequence[Any], source_hash: str | None) -> dict[bytes, int | None]:
        """For each distinct failure, by key, the earlier one that it repeats."""
        earlier = {
            trial.key: number
            for number, trial in sorted(self.known.items(), key=lambda item: item[1].source_hash == source_hash)
            if trial.error is not None and trial.may_come_from(source_hash)
        }
        keys = (trial_key(failure.label, failure.params) for failure in failed)
        return {key: earlier.get(key) for key in keys}


class Addition:
    """What a sweep and its failures add to a ledger."""

    def __init__(self, ledger: Ledger, sweep: Sweep | None, failed: Sequence[Any], source_hash: str | None) -> None:
        self.sweep, self.failed, self.source_hash = sweep, failed, source_hash
        self.repeats = ledger.repeats(sweep, source_hash)
        self.failures = ledger.repeated_failures(failed, source_hash)
        fresh_rows = len(sweep.values) - len(self.repeats) if sweep else 0
        self.new_trials = fresh_rows + list(self.failures.values()).count(None)

    def write(self, db: sqlite3.Connection, strategy: int | None, run_id: int | None) -> None:
        origin = (strategy, run_id, now(), self.source_hash)

        def new_trial(tried: Any, error: str | None = None) -> int:
            fields = (trial_key(tried.label, tried.params), pack(tried.label), pack(tried.params), error)
            return db.execute("INSERT INTO trial VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", origin + fields).lastrowid or 0

        attempts: list[tuple[Any, Any]] = []
        if sweep := self.sweep:
            ids = [
                self.repeats[column.row].id if column.row in self.repeats else new_trial(column)
                for column in sweep.first_columns()
            ]
            self._save_returns(db, sweep, ids)
            attempts += [(ids[column.row], column) for column in sweep.columns]
        failures = dict(self.failures)
        for failure in self.failed:
            key = trial_key(failure.label, failure.params)
            failures[key] = failures[key] or new_trial(failure, json.dumps(str(failure.error)))
            attempts.append((failures[key], failure))
        rows = ((number, run_id, pack(tried.label), pack(tried.params)) for number, tried in attempts)
        db.executemany("INSERT INTO attempt VALUES (NULL, ?, ?, ?, ?)", rows)

    def _save_returns(self, db: sqlite3.Connection, sweep: Sweep, ids: list[int]) -> None:
        by_panel: dict[Panel | None, list[int]] = defaultdict(list)
        for row in range(len(ids)):
            by_panel[self.repeats[row].panel if row in self.repeats else None].append(row)
        for panel, rows in by_panel.items():
            wanted = slice(None) if panel is None else news(sweep.calendar, panel.calendar)
            if len(ticks := sweep.calendar.ticks[wanted]):
                series.save(db, sweep.calendar.at(ticks), ((ids[row], sweep.values[row][wanted]) for row in rows))
