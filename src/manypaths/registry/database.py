"""One transaction on the registry file, with SQLite's errors turned into advice.

The file keeps a rollback journal rather than a write-ahead log: it stays one file that can be copied, works on
shared drives that honour locks, and a large sweep is written once instead of twice.
"""

import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from manypaths.core.errors import InputError
from manypaths.registry.schema import APPLICATION_ID, STEPS

PATIENCE_SECONDS = 300.0
_WAIT_SECONDS = 0.25  # SQLite's own wait ignores Ctrl-C, so it is short and repeated
_BROKEN_SCHEMA = ("no such", "table ", "foreign key mismatch", "unsupported file format")
_ELSEWHERE = "choose another path (--registry)"

_found_sound: set[Path] = set()


class Damaged(Exception):
    """Stored bytes are not what was written."""


@contextmanager
def reading(path: Path) -> Iterator[sqlite3.Connection]:
    """A consistent view of the file. One that does not exist yet reads as empty, and is not made."""
    with _explained(path):
        if path.exists():
            with closing(_connect(path, "rw")) as db:  # "rw" lets SQLite undo the write of a killed process
                _patiently(db, "BEGIN", "PRAGMA schema_version")
                if found := _version(db, path):
                    _upgrade(db, found)  # never committed, so reading changes nothing
                    yield db
                    return
        with closing(_opened(":memory:")) as db:
            _upgrade(db, 0)
            yield db


@contextmanager
def writing(path: Path, *, recheck: bool = True) -> Iterator[sqlite3.Connection]:
    """All or nothing, alone in the file. Without `recheck`, a file that this process found sound is trusted."""
    with _explained(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(_connect(path, "rwc")) as db:
            _patiently(db, "PRAGMA foreign_keys = ON", "PRAGMA synchronous = EXTRA", "BEGIN EXCLUSIVE")
            found = _version(db, path)
            if recheck or path not in _found_sound:
                if db.execute("PRAGMA integrity_check(1)").fetchone()[0] != "ok":
                    raise Damaged("it fails SQLite's integrity check")
                _found_sound.add(path)
            _upgrade(db, found)
            yield db
            db.execute("COMMIT")


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is not a file. Give the path of the registry itself, such as {path / 'registry.db'}.")
    uri = re.sub(r"^file://(?!/)", "file:////", path.as_uri())  # SQLite takes no host, so a share's goes in the path
    if path.with_name(f"{path.name}-wal").exists() and path.exists():
        # Closing a writable connection would fold another program's log into its file.
        with closing(_opened(f"{uri}?mode=ro")) as db:
            _version(db, path)
    return _opened(f"{uri}?mode={mode}")


def _opened(uri: str) -> sqlite3.Connection:
    db = sqlite3.connect(uri, uri=True, isolation_level=None, timeout=_WAIT_SECONDS)
    db.text_factory = bytes.decode  # so that damaged text raises an error that can be told apart
    return db


def _patiently(db: sqlite3.Connection, *statements: str) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    for statement in statements:
        while True:
            try:
                db.execute(statement)
                break
            except sqlite3.OperationalError as error:
                if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise


def _version(db: sqlite3.Connection, path: Path) -> int:
    (owner,), (found,) = db.execute("PRAGMA application_id").fetchone(), db.execute("PRAGMA user_version").fetchone()
    if owner != APPLICATION_ID:
        if path.stat().st_size:
            raise _foreign(path)
        return 0
    if found > len(STEPS):
        raise InputError(
            f"{path} was written by a newer manypaths (format {found}; this one reads up to {len(STEPS)}), and was "
            "left untouched. Upgrade with: pip install --upgrade manypaths"
        )
    if found < 1:
        raise Damaged("it has no format number")
    return int(found)


def _upgrade(db: sqlite3.Connection, found: int) -> None:
    for version, statements in enumerate(STEPS[found:], found + 1):
        for statement in statements:
            db.execute(statement)
        db.execute(f"PRAGMA user_version = {version}")


def _foreign(path: Path) -> InputError:
    return InputError(
        f"{path} is not a manypaths registry, or its header is damaged. It was left untouched: {_ELSEWHERE}."
    )


def _damaged(path: Path, cause: Exception) -> InputError:
    return InputError(
        f"The registry {path} is damaged ({cause}), and was left untouched. Restore it from a backup. "
        "A new registry would start every trial count at zero: declare what was tried with --extra-trials."
    )


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (Damaged, UnicodeDecodeError) as error:
        raise _damaged(path, error) from None
    except OSError as error:
        raise InputError(f"Cannot use the registry {path}: {error}. Check its folder, or {_ELSEWHERE}.") from None
    except sqlite3.Error as error:
        match _code(error):
            case sqlite3.SQLITE_NOTADB:
                raise _foreign(path) from None
            case sqlite3.SQLITE_CORRUPT:
                raise _damaged(path, error) from None
            case sqlite3.SQLITE_ERROR if str(error).startswith(_BROKEN_SCHEMA):
                raise _damaged(path, error) from None
            case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
                remedy = "The disk is full or failing. Earlier runs are safe: free some space and try again."
            case sqlite3.SQLITE_BUSY:
                remedy = "Another program is holding the file. Close it and try again."
            case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_PERM:
                remedy = f"Check the permissions of the file and its folder, or {_ELSEWHERE}."
            case sqlite3.SQLITE_TOOBIG:
                remedy = "One result or series is over SQLite's limit of 1 GB. Use fewer paths or periods."
            case _:
                raise
        raise InputError(f"Cannot use the registry {path} ({error}), so nothing was added to it. {remedy}") from None
