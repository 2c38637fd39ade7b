"""The tables of a registry file. A released step never changes: a new format is one more step."""

APPLICATION_ID = int.from_bytes(b"MPth")

_TABLES = {
    "strategy": """
        id INTEGER PRIMARY KEY,
        name TEXT NOT NULL UNIQUE""",
    # Enough of each run to list it and to judge the stage without opening its document.
    "run": """
        id INTEGER PRIMARY KEY,
        strategy_id INTEGER NOT NULL REFERENCES strategy,
        data_hash TEXT,
        source_hash TEXT,
        digest BLOB NOT NULL,           -- of `facts`: like every digest, the first 16 bytes of a SHA-256
        facts TEXT NOT NULL             -- JSON: time, command, verdict, links, counts, seed, policy, versions""",
    "document": """
        run_id INTEGER PRIMARY KEY REFERENCES run,
        body BLOB NOT NULL              -- .npz: the result as JSON, and its arrays""",
    # One row for each distinct trial, as it was first seen. The honest count is a count of these rows.
    "trial": """
        id INTEGER PRIMARY KEY,
        strategy_id INTEGER NOT NULL REFERENCES strategy,
        run_id INTEGER REFERENCES run,  -- NULL when logged from a loop
        time TEXT NOT NULL,             -- ISO 8601, UTC
        source_hash TEXT,
        key BLOB NOT NULL,              -- digest of the parameters, or of the label where there are none
        label TEXT NOT NULL,            -- tagged JSON
        params TEXT NOT NULL,           -- tagged JSON
        error TEXT                      -- JSON text; NULL when the trial has returns""",
    # One row for each time that a trial was tried, under the label and parameters that it had then.
    "attempt": """
        id INTEGER PRIMARY KEY,
        trial_id INTEGER NOT NULL REFERENCES trial,
        run_id INTEGER REFERENCES run,
        label TEXT NOT NULL,
        params TEXT NOT NULL""",
    "calendar": """
        id INTEGER PRIMARY KEY,
        digest BLOB NOT NULL UNIQUE,
        periods INTEGER NOT NULL,
        periods_per_year REAL,
        kind TEXT NOT NULL,
        dates BLOB                      -- little-endian int64 microseconds since 1970; NULL when undated""",
    # A trial's returns are the union of its pieces, and a later piece wins a date that two share.
    "piece": """
        id INTEGER PRIMARY KEY,
        trial_id INTEGER NOT NULL REFERENCES trial,
        calendar_id INTEGER NOT NULL REFERENCES calendar,
        digest BLOB NOT NULL,           -- of `returns`
        returns BLOB NOT NULL           -- little-endian float64""",
}

_VERSION_1 = [
    f"PRAGMA application_id = {APPLICATION_ID}",
    *(f"CREATE TABLE {table} ({columns}\n)" for table, columns in _TABLES.items()),
    "CREATE INDEX run_by_strategy ON run (strategy_id)",
    "CREATE INDEX run_by_data ON run (data_hash, strategy_id)",
    "CREATE INDEX trial_by_key ON trial (strategy_id, key)",
    "CREATE INDEX attempt_by_run ON attempt (run_id)",
    "CREATE INDEX piece_by_trial ON piece (trial_id)",
    "CREATE INDEX piece_by_digest ON piece (digest)",
    *(
        f"CREATE TRIGGER {table}_no_{action.lower()} BEFORE {action} ON {table} "
        "BEGIN SELECT RAISE(ABORT, 'the registry is append-only'); END"
        for table in _TABLES
        for action in ("UPDATE", "DELETE")
    ),
]

STEPS = [_VERSION_1]
