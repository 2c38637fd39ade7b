"""The registry's contents as JSON, and as CSV that a spreadsheet cannot mistake for formulas."""

import csv
import json
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from manypaths import __version__
from manypaths.core.result import plain
from manypaths.core.text import printable
from manypaths.registry import history, listing
from manypaths.registry.database import reading
from manypaths.registry.encoding import from_json, unpack

TABLES = ("runs", "trials")
_RUN_COLUMNS = (
    *("id", "time", "command", "verdict", "winner", "sharpe", "trials", "pbo", "select", "hurdle"),
    *("failed_rules", "seed", "policy", "known_trials", "extra_trials", "data_hash", "source_hash", "versions"),
)
_TRIAL_COLUMNS = ("trial", "first_run", "time", "source_hash", "label", "params", "error")
_FORMULA_MARKS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")  # some spreadsheets act on the full-width forms too


def as_json(path: Path, name: str | None) -> dict[str, Any]:
    """Strict-JSON data: each strategy with its trials, and its runs with their whole results."""
    with reading(path) as db:
        strategies = [listing.describe(db, each, path) for each in _names(db, name)]
        for strategy in strategies:
            strategy["tried"] = list(_tried(db, strategy["name"], path))
            for run in strategy["runs"]:
                run["result"] = _listed(listing.document(db, run["id"]))
    return {"manypaths": __version__, "strategies": plain(strategies)}


def as_table(path: Path, name: str | None, table: str) -> list[list[Any]]:
    """A header, then one row for each run or for each configuration tried."""
    with reading(path) as db:
        if table == "trials":
            columns: tuple[str, ...] = _TRIAL_COLUMNS
            records = [(each, trial) for each in _names(db, name) for trial in _tried(db, each, path)]
        else:
            columns = _RUN_COLUMNS + history.LINKS
            runs = ((each, run) for each in _names(db, name) for run in listing.describe(db, each, path)["runs"])
            records = [(each, run | run["links"]) for each, run in runs]
    return [["name", *columns], *([each, *map(record.get, columns)] for each, record in records)]


def write_csv(rows: list[list[Any]], out: TextIO) -> None:
    """Numbers stay numbers, and text stays text."""
    csv.writer(out, lineterminator="\n").writerows([_cell(value) for value in row] for row in rows)


def _cell(value: Any) -> Any:
    if value is None or isinstance(value, int | float):
        return value
    text = printable(value if isinstance(value, str) else json.dumps(plain(value), ensure_ascii=False))
    # Where the spreadsheet's separator is a semicolon, each one starts a cell of its own.
    parts = (f"'{part}" if part.lstrip(' "').startswith(_FORMULA_MARKS) else part for part in text.split(";"))
    return ";".join(parts)


def _names(db: sqlite3.Connection, name: str | None) -> list[str]:
    return listing.names(db) if name is None else [name]


def _tried(db: sqlite3.Connection, name: str, path: Path) -> Iterator[dict[str, Any]]:
    """Each distinct trial under each set of parameters that gave it."""
    query = """
        SELECT trial_id, trial.run_id, time, source_hash, attempt.label, attempt.params, error, min(attempt.id) AS first
        FROM attempt JOIN trial ON trial.id = trial_id WHERE strategy_id = ?
        GROUP BY trial_id, attempt.params ORDER BY first"""
    for *origin, label, params, error, _ in db.execute(query, (listing.existing(db, name, path),)):
        fields = (*origin, unpack(label), unpack(params), error and from_json(error))
        yield dict(zip(_TRIAL_COLUMNS, fields, strict=True))


def _listed(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return (value.astype(str) if value.dtype.kind in "Mm" else value).tolist()
    if isinstance(value, dict):
        return {key: _listed(item) for key, item in value.items()}
    return [_listed(item) for item in value] if isinstance(value, list) else value
