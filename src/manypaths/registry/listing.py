"""What the registry holds, as plain data. Nothing here reads returns."""

import difflib
import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from manypaths.core.errors import InputError
from manypaths.registry import history, ledger, stages
from manypaths.registry.encoding import unpack_document


def names(db: sqlite3.Connection) -> list[str]:
    return [name for (name,) in db.execute("SELECT name FROM strategy ORDER BY name")]


def existing(db: sqlite3.Connection, name: str, path: Path) -> int:
    """The strategy's id, or a refusal that says where it was looked for."""
    if (strategy := ledger.strategy_id(db, name)) is None:
        close = difflib.get_close_matches(name, names(db), 1)
        hint = f"Did you mean {close[0]!r}?" if close else "`manypaths registry list` shows what is."
        raise InputError(f"Nothing is recorded under {name!r} in {path}. {hint}")
    return strategy


def headline(db: sqlite3.Connection, name: str) -> dict[str, Any]:
    strategy = ledger.strategy_id(db, name)
    runs, trials = history.runs(db, strategy), ledger.count(db, strategy)
    last = runs[-1] if runs else {}
    counts = {"name": name, "stage": stages.stage(runs, trials).stage, "trials": trials, "runs": len(runs)}
    return counts | {"last_verdict": last.get("verdict"), "last_run": last.get("time")}


def describe(db: sqlite3.Connection, name: str, path: Path) -> dict[str, Any]:
    strategy = existing(db, name, path)
    runs, trials = history.runs(db, strategy), ledger.count(db, strategy)
    stage = stages.stage(runs, trials)
    return {
        "name": name,
        "trials": trials,
        "extra_trials": history.declared(runs),
        "stage": stage.stage,
        "reason": stage.reason,
        "cleared_by": stage.run_id,
        "changes": history.changes(runs),
        "same_data": neighbours(db, name, {run["data_hash"] for run in runs}, ()),
        "runs": runs,
    }


def document(db: sqlite3.Connection, run_id: int) -> dict[str, Any]:
    found = db.execute("SELECT body FROM document WHERE run_id = ?", (run_id,)).fetchone()
    if found is None:
        raise InputError(f"There is no run {run_id}. `manypaths registry show NAME` lists a strategy's runs.")
    return unpack_document(found[0])


def neighbours(
    db: sqlite3.Connection, name: str, data_hashes: Iterable[str | None], digests: Iterable[bytes]
) -> list[str]:
    """Other names with a run on any of this data, or with any of these series of returns."""
    by_data = "SELECT DISTINCT name FROM run JOIN strategy ON strategy.id = strategy_id WHERE data_hash = ?"
    by_returns = """
        SELECT name FROM piece JOIN trial ON trial.id = trial_id JOIN strategy ON strategy.id = strategy_id
        WHERE digest = ?"""
    found = {other for value in data_hashes for (other,) in db.execute(by_data, (value,))}
    found |= {other for value in digests for (other,) in db.execute(by_returns, (value,))}
    return sorted(found - {name})
