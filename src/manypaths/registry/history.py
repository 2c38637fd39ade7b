"""The runs under one name, and the terms on which they were made."""

import json
import platform
import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, pairwise
from typing import Any

from manypaths import __version__
from manypaths.core.errors import InputError, one_of, whole_number
from manypaths.core.result import LINKS, Verdict, plain
from manypaths.registry.database import Damaged
from manypaths.registry.encoding import digest

COMMANDS = ("audit", "run", "paper")
_PACKAGES = ("numpy", "scipy", "pandas", "numba", "arch", "statsmodels")

Run = dict[str, Any]


@dataclass(frozen=True)
class Terms:
    """The seed and policy to use, and a sentence for every change ever made under the name."""

    seed: int
    policy: dict[str, Any] | None
    changes: tuple[str, ...]


def runs(db: sqlite3.Connection, strategy: int | None) -> list[Run]:
    """Oldest first, as plain data."""
    found = []
    query = "SELECT id, digest, facts FROM run WHERE strategy_id = ? ORDER BY id"
    for number, fingerprint, facts in db.execute(query, (strategy,)):
        if digest(str(facts).encode()) != fingerprint:
            raise Damaged(f"run {number} fails its checksum")
        found.append({"id": number} | json.loads(facts))
    return found


def append(db: sqlite3.Connection, strategy: int | None, run: Run) -> int:
    """Store a run's facts, and return its id."""
    facts = json.dumps(run, separators=(",", ":"))
    fields = (strategy, run["data_hash"], run["source_hash"], digest(facts.encode()), facts)
    return db.execute("INSERT INTO run VALUES (NULL, ?, ?, ?, ?, ?)", fields).lastrowid or 0


def declared(history: list[Run]) -> int:
    """The largest number of extra trials ever declared: a smaller one later cannot take it back."""
    return max((run["extra_trials"] for run in history), default=0)


def summary(command: str, document: Mapping[str, Any]) -> dict[str, Any]:
    """What listings and the stage need of a result."""
    statuses = [status.value for status in Verdict]
    try:
        links = {} if command == "audit" else {link: document["links"][link]["status"] for link in LINKS}
        found = {
            "verdict": one_of("verdict", links["paper"] if command == "paper" else document["verdict"], statuses[:3]),
            "trials": whole_number("trials", document["trials"]),
            "pbo": (document.get("pbo") or {}).get("value"),
            "links": {link: one_of(f"links.{link}.status", status, statuses) for link, status in links.items()},
            "hurdle_stated": bool(document.get("hurdle_stated")),
            "failed_rules": [str(rule) for rule in document.get("failed_rules") or ()],
            "reasons": [str(reason) for reason in document.get("reasons") or ()],
        }
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError(f"This is not the result of {command!r} ({error!r}). Pass result.to_dict().") from None
    return plain(found | {name: document.get(name) for name in ("winner", "sharpe", "select", "hurdle", "settings")})


@cache
def versions() -> dict[str, str]:
    """What produced the numbers."""
    from importlib import metadata

    found = {"manypaths": __version__, "python": platform.python_version()}
    return found | {name: package.version for name in _PACKAGES for package in metadata.distributions(name=name)}


def as_policy(policy: object, what: str = "policy") -> dict[str, Any] | None:
    """The policy as it will come back from the file."""
    try:
        if policy is None or isinstance(policy, dict):
            return json.loads(json.dumps(policy, allow_nan=False))
    except (TypeError, ValueError):
        pass
    raise InputError(f"{what} must be None or a dict of names and finite numbers or text, not {policy!r}.")


def terms(history: list[Run], asked: Mapping[str, Any]) -> Terms:
    """The terms of the next run. What it does not ask for stays as it was."""
    latest: Run = _in_force(history)[-1] if history else {"seed": 0, "policy": None}
    coming = latest | {name: value for name, value in asked.items() if value is not None}
    made = _changes("This run", latest, coming) if history else []
    return Terms(coming["seed"], coming["policy"], (*changes(history), *made))


def changes(history: list[Run]) -> list[str]:
    """Every recorded change of seed, policy, selection, hurdle or settings."""
    steps = pairwise(_in_force(history))
    return [change for before, after in steps for change in _changes(f"Run {after['id']}", before, after)]


def _in_force(history: list[Run]) -> list[Run]:
    """A paper record only repeats the selection, hurdle and settings of the run that it is judged against."""

    def carry(before: Run, run: Run) -> Run:
        return (
            run | {name: before.get(name) for name in ("select", "hurdle", "settings")}
            if run["command"] == "paper"
            else run
        )

    return list(accumulate(history, carry))


def _changes(who: str, before: Run, after: Run) -> list[str]:
    found = [
        f"{who} changed the {word} from {before[name]} to {after[name]}."
        for name, word in (("seed", "seed"), ("select", "selection"), ("hurdle", "hurdle"))
        if before[name] != after[name] and None not in (before[name], after[name])
    ]
    for name in ("policy", "settings"):
        old, new = before.get(name) or {}, after.get(name) or {}
        edits = [
            f"{key} from {_setting(old, key)} to {_setting(new, key)}"
            for key in old | new
            if old.get(key, ...) != new.get(key, ...)
        ]
        found += [f"{who} changed the {name}: {'; '.join(edits)}."] * bool(edits)
    return found


def _setting(policy: Mapping[str, Any], name: str) -> str:
    return json.dumps(policy[name]) if name in policy else "its default"
