"""Judge a sweep against everything recorded under its name, and record it."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from manypaths.core.result import Reportable, Verdict
from manypaths.core.trials import Trials
from manypaths.evaluate.audit import AuditOptions
from manypaths.evaluate.gate import Policy, as_policy
from manypaths.registry import Registry
from manypaths.registry.history import versions
from manypaths.registry.pooling import Pool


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
        if document["verdict"] == Verdict.PASS and (doubt := self._doubt(trials, settled, pool)):
            document = _withheld(document, doubt)
        notes = [*document["notes"], *(note for note in pool.notes if note not in document["notes"])]
        if others := registry.others_on_same_data(name, self.data_hash, trials):
            notes.append(f"Also searched on this data, and not counted here: {', '.join(others)}.")
        changes = registry.terms(
            name, seed=self.seed, policy=asked, select=document["select"], hurdle=document["hurdle"]
        ).changes
        hashes = {"data hash": self.data_hash} | ({"source hash": self.source_hash} if self.source_hash else {})
        document |= {"name": name, "notes": notes, "changes": list(changes)}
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

    def _doubt(self, trials: Trials, options: AuditOptions, pool: Pool) -> str | None:
        """Why a pass on the pooled dates cannot stand."""
        if pool.cut_short and any(run["verdict"] == Verdict.FAIL for run in self.registry.describe(self.name)["runs"]):
            return "It passes, but leaves out dates on which an earlier search under this name failed."
        pooled = pool.trials.dates
        if pooled is not None and trials.dates is not None and pooled[-1] < trials.dates[-1]:
            alone = dataclasses.replace(options, extra_trials=0).judge(trials)
            if alone.verdict != Verdict.PASS:
                return "It passes on the dates that all trials share, but not once its latest periods are included."
        return None


def _withheld(document: dict[str, Any], doubt: str) -> dict[str, Any]:
    status = Verdict.INCONCLUSIVE.value
    if "links" in document:
        document["links"]["historical"] |= {"status": status, "reason": doubt}
    step = "Bring every trial under this name onto the whole record, and judge them together."
    return document | {
        "verdict": status,
        "reasons": [doubt, *document["reasons"]],
        "next_step": step,
        "failed_rules": ["dates"],
    }


def provenance(seed: int, **facts: str) -> dict[str, str]:
    """What it takes to reproduce a run."""
    packages = ", ".join(f"{package} {version}" for package, version in versions().items())
    return {**facts, "seed": str(seed), "versions": packages, "time": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC"}


def staged(document: dict[str, Any], registry: Registry, run_id: int) -> dict[str, Any]:
    stage = registry.stage(document["name"])
    return document | {"run_id": run_id, "stage": stage.stage, "stage_reason": stage.reason}
