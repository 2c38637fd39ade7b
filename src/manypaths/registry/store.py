"""The registry's public face."""

import os
import unicodedata
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from manypaths.core.errors import InputError, one_of, real_number, whole_number
from manypaths.core.text import printable
from manypaths.registry import history, ledger, listing, stages
from manypaths.registry.database import reading, writing
from manypaths.registry.encoding import is_exact, pack, pack_document, unpack
from manypaths.registry.history import Terms
from manypaths.registry.ledger import Addition, Ledger
from manypaths.registry.series import Sweep
from manypaths.registry.stages import Stage

if TYPE_CHECKING:  # pandas and numba load only where returns are handled
    from manypaths.core.trials import Trials
    from manypaths.registry.pooling import Pool

MAX_NAME = 200


class Registry:
    """Every trial and verdict under each strategy's name, in one SQLite file that is only ever appended to.

    The file is made by the first write. Any number of threads and processes may share it.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     registry = Registry(f"{folder}/registry.db")
    ...     registry.log("trend", {"lookback": 10}, [0.01, -0.02, 0.03], periods_per_year=12)
    ...     registry.log("trend", {"lookback": 20}, [0.02, 0.01, -0.01], periods_per_year=12)
    ...     registry.trials("trend").labels
    ('lookback=10', 'lookback=20')
    """

    def __init__(self, path: str | os.PathLike[str] = ".manypaths/registry.db") -> None:
        try:
            self.path = Path(path).expanduser().resolve()  # a loop may change directory
        except (OSError, RuntimeError, TypeError, ValueError) as error:
            raise InputError(f"{path!r} cannot be the path of a registry ({error}). Give a file's path.") from None

    def __repr__(self) -> str:
        return f"Registry({str(self.path)!r})"

    def log(
        self,
        name: str,
        params: Mapping[str, Any],
        returns: Any,
        *,
        periods_per_year: float | None = None,
        kind: str | None = None,
    ) -> None:
        """Record one trial of a search that runs elsewhere.

        `returns` is an array or a dated Series, or None for a trial that failed; `kind` is as for `Trials`.
        Returns that cannot be used raise `InputError`, after the trial has been counted as failed.
        """
        from manypaths.registry.capture import log

        if not isinstance(params, Mapping):
            raise InputError(f"params must be a dict such as {{'lookback': 20}}, not {type(params).__name__}.")
        # Failures without parameters cannot be told apart, so each one counts.
        words = {"unnamed": f"trial {uuid.uuid4().hex[:8]}", "error": "left no returns"}
        if refusal := log(self.path, _name(name), params, returns, periods_per_year, kind, **words):
            raise InputError(refusal)

    def optuna_callback(self, name: str, *, periods_per_year: float | None = None) -> Callable[..., None]:
        """A callback for `study.optimize` that logs each finished trial; pruned and failed ones count too.

        The objective hands over its returns with `attach_returns`. Call it as `callback(study)` to log a study
        that has already run.
        """
        from manypaths.registry.capture import optuna_callback

        if periods_per_year is not None:
            real_number("periods_per_year", periods_per_year, 0, exclusive=True)
        return optuna_callback(self.path, _name(name), periods_per_year)

    def trials(self, name: str, *, periods_per_year: float | None = None) -> "Trials":
        """Every distinct trial under the name, on their common dates, ready for `audit`."""
        from manypaths.registry.pooling import everything

        with reading(self.path) as db:
            strategy = listing.existing(db, _name(name), self.path)
            earlier, declared = Ledger.whole(db, strategy), history.declared(history.runs(db, strategy))
        return everything(earlier, name, periods_per_year, declared)

    def terms(
        self,
        name: str,
        *,
        seed: int | None = None,
        policy: dict[str, Any] | None = None,
        select: str | None = None,
        hurdle: str | None = None,
        settings: dict[str, Any] | None = None,
    ) -> Terms:
        """The seed and policy of the next run, with every change so far. None leaves a term as it stands."""
        seed = None if seed is None else whole_number("seed", seed, 0)
        asked = {"seed": seed, "policy": history.as_policy(policy), "select": select, "hurdle": hurdle}
        asked["settings"] = history.as_policy(settings, "settings")
        with reading(self.path) as db:
            return history.terms(history.runs(db, ledger.strategy_id(db, _name(name))), asked)

    def configurations(self, name: str, *, source_hash: str | None, data_hash: str | None) -> list[dict[str, Any]]:
        """The parameters of every trial recorded with this source and data, oldest first."""
        query = """
            SELECT params FROM attempt JOIN run ON run.id = run_id
            WHERE strategy_id = ? AND source_hash = ? AND data_hash = ? GROUP BY params ORDER BY min(attempt.id)"""
        hashes = (_hash("source_hash", source_hash), _hash("data_hash", data_hash))
        with reading(self.path) as db:
            found = [unpack(text) for (text,) in db.execute(query, (ledger.strategy_id(db, _name(name)), *hashes))]
        return list({pack(params, sort=True): params for params in found if is_exact(params)}.values())

    def pool(self, name: str, trials: "Trials", *, source_hash: str | None = None, extra_trials: int = 0) -> "Pool":
        """These trials together with everything tried before under the name. Nothing is written.

        `extra_trials` is what this run declares; the largest number ever declared is the one that counts.
        """
        from manypaths.registry.pooling import pool

        extra_trials = whole_number("extra_trials", extra_trials, 0)
        with reading(self.path) as db:
            strategy = ledger.strategy_id(db, _name(name))
            earlier, declared = Ledger.whole(db, strategy), history.declared(history.runs(db, strategy))
        return pool(earlier, _raw(trials), _hash("source_hash", source_hash), max(declared, extra_trials))

    def record(
        self,
        name: str,
        *,
        command: str,
        document: Mapping[str, Any],
        trials: "Trials | None" = None,
        seed: int,
        policy: dict[str, Any] | None,
        data_hash: str | None = None,
        source_hash: str | None = None,
        extra_trials: int = 0,
        pool: "Pool | None" = None,
    ) -> int:
        """Append a run with its own trials, all or nothing, and return its id.

        A run clears nothing if more trials are on record than it counted: those in its `pool`, where that is given,
        and otherwise the document's `trials`.
        """
        name, command = _name(name), one_of("command", command, history.COMMANDS)
        summary = history.summary(command, document)
        facts = {"command": command, **summary} | {
            "seed": whole_number("seed", seed, 0),
            "policy": history.as_policy(policy),
            "counted_trials": summary["trials"] if pool is None else pool.covers,
            "cut_short": pool is not None and pool.cut_short,
            "extra_trials": whole_number("extra_trials", extra_trials, 0),
            "data_hash": _hash("data_hash", data_hash),
            "source_hash": _hash("source_hash", source_hash),
            "versions": history.versions(),
        }
        body = pack_document(document)
        sweep = None if trials is None else Sweep.of_trials(_raw(trials))
        with writing(self.path) as db:
            # Trials are matched and counted under the lock, so `known_trials` includes any concurrent run's.
            strategy = ledger.strategy_id(db, name, create=True)
            earlier = Ledger({}, []) if trials is None else Ledger.whole(db, strategy)
            addition = Addition(earlier, sweep, () if trials is None else trials.failed, source_hash)
            known = ledger.count(db, strategy) + addition.new_trials
            run_id = history.append(db, strategy, {"time": ledger.now(), **facts, "known_trials": known})
            db.execute("INSERT INTO document VALUES (?, ?)", (run_id, body))
            addition.write(db, strategy, run_id)
        return run_id

    def document(self, run_id: int) -> dict[str, Any]:
        """A run's whole result, as it was recorded."""
        with reading(self.path) as db:
            return listing.document(db, whole_number("run_id", run_id, most=2**63 - 1))

    def stage(self, name: str) -> Stage:
        """One of "research", "cleared for paper", "paper" and "live candidate", with the reason."""
        with reading(self.path) as db:
            strategy = ledger.strategy_id(db, _name(name))
            return stages.stage(history.runs(db, strategy), ledger.count(db, strategy))

    def others_on_same_data(self, name: str, data_hash: str | None, trials: "Trials | None" = None) -> list[str]:
        """Other names that were run on this data, or that hold the very returns of one of `trials`."""
        digests = []
        if trials is not None:
            sweep = Sweep.of_trials(_raw(trials))
            digests = [found for found, values in zip(sweep.digests, sweep.values, strict=True) if values.any()]
        with reading(self.path) as db:
            return listing.neighbours(db, _name(name), [_hash("data_hash", data_hash)], digests)

    def overview(self) -> list[dict[str, Any]]:
        """Each strategy's name, stage, counts and last verdict, in alphabetical order."""
        with reading(self.path) as db:
            return [listing.headline(db, name) for name in listing.names(db)]

    def describe(self, name: str) -> dict[str, Any]:
        """A strategy's trial count, stage, changes of terms and runs, as plain data."""
        with reading(self.path) as db:
            return listing.describe(db, _name(name), self.path)


def _name(name: object) -> str:
    if not isinstance(name, str) or not name.strip() or printable(name) != name or len(name) > MAX_NAME:
        raise InputError(f"A strategy's name must be 1 to {MAX_NAME} printable characters, not {name!r:.80}.")
    return unicodedata.normalize("NFC", name.strip())  # names that look the same must share a count


def _hash(what: str, value: object) -> str | None:
    if value is None or (isinstance(value, str) and value.isprintable()):
        return value
    raise InputError(f"{what} must be text or None, not {value!r:.80}.")


def _raw(trials: object) -> "Trials":
    from manypaths.core.trials import Trials

    if not isinstance(trials, Trials):
        raise InputError(f"Expected Trials, not {type(trials).__name__}. Wrap the returns in mp.Trials(...).")
    if trials.cash_rate:
        raise InputError("The registry holds returns before any cash rate. Take it off after pooling.")
    return trials
