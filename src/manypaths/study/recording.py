"""Judge a sweep against everything recorded under its name, and record it."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import numpy as np

from manypaths.core.result import Reportable, Verdict
from manypaths.core.trials import Trials
from manypaths.evaluate.audit import AuditOptions
from manypaths.evaluate.gate import Policy, as_policy
from manypaths.registry import Registry
from manypaths.registry.history import versions
from manypaths.registry.pooling import Pool

_MOST_TO_UNMIX = 2000


@dataclass(frozen=True)
class Entry:
    """What a run is recorded as. A seed or policy of None keeps the name's own."""

    registry: Registry
    name: str
    command: str
    seed: int | None
    policy: Policy | None
    data_hash: str
    source_hash: str | None = None
    provenance: dict[str, str] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)  # whatever else can move a verdict; changes are shown

    def judge(
        self, trials: Trials, options: AuditOptions, how: Callable[[AuditOptions, Pool], Reportable]
    ) -> dict[str, Any]:
        """The recorded document, with the stage that it leads to."""
        registry, name = self.registry, self.name
        asked = None if self.policy is None else dataclasses.asdict(self.policy)
        terms = registry.terms(name, seed=self.seed, policy=asked)
        policy = as_policy(terms.policy)
        pool = registry.pool(name, trials, source_hash=self.source_hash, extra_trials=options.extra_trials)
        settled = dataclasses.replace(options, seed=terms.seed, policy=policy, extra_trials=pool.extra_trials)
        document = how(settled, pool).to_dict(arrays=True)
        if document["verdict"] == Verdict.PASS and (doubt := self._doubt(trials, settled, pool, document)):
            document = _withheld(document, doubt)
        notes = [*document["notes"], *(note for note in pool.notes if note not in document["notes"])]
        if others := registry.others_on_same_data(name, self.data_hash, trials):
            notes.append(f"Also searched on this data, and not counted here: {', '.join(others)}.")
        settings = {"periods_per_year": round(trials.periods_per_year)} | self.settings
        document["settings"] = {key: value for key, value in settings.items() if value}
        shown = {key: document[key] for key in ("select", "hurdle", "settings")}
        changes = registry.terms(name, seed=self.seed, policy=asked, **shown).changes
        hashes = {"data hash": self.data_hash} | ({"source hash": self.source_hash} if self.source_hash else {})
        document |= {"name": name, "notes": notes, "changes": list(changes), "searched_until": pool.latest}
        document["provenance"] = provenance(terms.seed, **self.provenance, **hashes)
        run_id = registry.record(
            name,
            command=self.command,
            document=document,
            trials=trials,
            seed=terms.seed,
            policy=dataclasses.asdict(policy),
            data_hash=self.data_hash,
            source_hash=self.source_hash,
            extra_trials=options.extra_trials,
            pool=pool,
        )
        return staged(document, registry, run_id)

    def _doubt(self, trials: Trials, options: AuditOptions, pool: Pool, document: dict[str, Any]) -> str | None:
        """Why a pass among the pooled trials cannot stand."""
        # Dates that are put back reach the audit, but not the links, which trade the market as it is given.
        cut_short = pool.cut_short or (self.command == "run" and pool.trials.periods > trials.periods)
        if cut_short and any(run["verdict"] == Verdict.FAIL for run in self.registry.describe(self.name)["runs"]):
            return "It passes, but leaves out dates on which an earlier search under this name failed."
        earlier = np.setdiff1d(np.arange(len(pool.trials.labels)), pool.own)
        if (
            self.command == "audit"
            and document["select"] == "winner"
            and _is_mix(document["returns"], pool.trials, earlier)
        ):
            return "The winner is a mix of earlier trials under this name, and a hand-picked mix would pass anything."
        pooled = pool.trials.dates
        if pooled is not None and trials.dates is not None and pooled[-1] < trials.dates[-1]:
            alone = dataclasses.replace(options, extra_trials=0).judge(trials)
            if alone.verdict != Verdict.PASS:
                return "It passes on the dates that all trials share, but not once its latest periods are included."
        return None


def _is_mix(winner: np.ndarray, trials: Trials, earlier: np.ndarray) -> bool:
    """Whether several of these columns, and no single one, add up to the winner. Too many would fit anything."""
    if not 1 < len(earlier) <= min(0.8 * len(winner), _MOST_TO_UNMIX):
        return False
    others, winner = trials.returns[-len(winner) :, earlier], winner - winner.mean()
    others -= others.mean(axis=0)
    alone = (winner @ others) ** 2 / np.maximum((others**2).sum(axis=0), 1e-300)
    left = winner - others @ np.linalg.lstsq(others, winner)[0]
    return bool(left @ left < 1e-4 * (winner @ winner) < winner @ winner - alone.max())


def _withheld(document: dict[str, Any], doubt: str) -> dict[str, Any]:
    status = Verdict.INCONCLUSIVE.value
    if "links" in document:
        document["links"]["historical"] |= {"status": status, "reason": doubt}
    step = "Judge the whole sweep on the whole record, and put forward its winner or its blend."
    return document | {
        "verdict": status,
        "reasons": [doubt, *document["reasons"]],
        "next_step": step,
        "failed_rules": ["earlier runs"],
    }


def provenance(seed: int, **facts: str) -> dict[str, str]:
    """What it takes to reproduce a run."""
    packages = ", ".join(f"{package} {version}" for package, version in versions().items())
    return {**facts, "seed": str(seed), "versions": packages, "time": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"}


def staged(document: dict[str, Any], registry: Registry, run_id: int) -> dict[str, Any]:
    stage = registry.stage(document["name"])
    return document | {"run_id": run_id, "stage": stage.stage, "stage_reason": stage.reason}
