"""How far a strategy has come, worked out from its runs."""

from dataclasses import dataclass, field

from manypaths.core.result import LINKS
from manypaths.registry.history import Run

RESEARCH, CLEARED, PAPER, LIVE = "research", "cleared for paper", "paper", "live candidate"


@dataclass(frozen=True)
class Stage:
    """`reason` says why the strategy is no further; `run_id` is the run that cleared it, None in research."""

    stage: str
    reason: str
    run_id: int | None = None


def stage(history: list[Run], trials: int) -> Stage:
    """The stage after these runs, with `trials` distinct trials now on record."""
    gate = _Gate()
    for run in history:
        gate.take(run)
    if gate.cleared and (added := trials - gate.cleared["known_trials"]) > 0:
        since = f"Run {gate.cleared['id']} cleared it, but the search has gone on (trials added since: {added:,})."
        return Stage(RESEARCH, f"{since} Run or audit it again.")
    return gate.now


@dataclass
class _Gate:
    now: Stage = field(default_factory=lambda: Stage(RESEARCH, "No run or audit is recorded under this name."))
    cleared: Run | None = None
    failed_link: str = ""  # the first, as words
    failed_search: int | None = None  # the first, among those that left out no dates
    failed_on_paper: Run | None = None
    stopped: list[Run] = field(default_factory=list)  # the cleared runs whose candidates then failed on paper
    declared: int = 0

    def take(self, run: Run) -> None:
        self.declared = max(self.declared, run["extra_trials"])
        for link in _failed_links(run)[:1]:
            self.failed_link = self.failed_link or f"the {link} link failed in run {run['id']}"
        if run["verdict"] == "fail" and not run["cut_short"]:
            self.failed_search = self.failed_search or run["id"]
        if run["command"] == "paper":
            self._take_paper(run)
        elif obstacle := self._obstacle(run):
            self._stop(obstacle)
        elif not self._confirms(run):
            if run["command"] == "audit" and (obstacle := self._audit_obstacle(run)):
                self._stop(obstacle)
            else:
                self._clear(run)

    def _obstacle(self, run: Run) -> str:
        """What keeps any run or audit from clearing."""
        if run["verdict"] == "inconclusive":
            return " ".join([f"Run {run['id']} was inconclusive.", *run["reasons"][:1]])
        if run["verdict"] == "fail" or _failed_links(run):
            rules = ", ".join(run["failed_rules"] or _failed_links(run))
            return f"Run {run['id']} failed: {rules}." if rules else f"Run {run['id']} failed."
        if run["counted_trials"] < (due := run["known_trials"] + self.declared):
            return (
                f"Run {run['id']} passed on a count of {run['counted_trials']:,} trials, but {due:,} were on record "
                "when it finished. Run it again."
            )
        if run["cut_short"] and self.failed_search:
            return (
                f"Run {run['id']} passed, but leaves out dates that were searched before, and run "
                f"{self.failed_search} failed. Run these trials on the whole record."
            )
        if self.failed_on_paper and any(same_strategy(run, other) for other in self.stopped):
            return (
                f"The paper link failed in run {self.failed_on_paper['id']}, and run {run['id']} repeats the same "
                "backtest. Only a changed strategy can be cleared again."
            )
        return ""

    def _audit_obstacle(self, run: Run) -> str:
        if self.failed_link:
            return f"Audit {run['id']} passed, but {self.failed_link}. After that, only a passing `run` clears it."
        if not run["hurdle_stated"]:
            return (
                f"Audit {run['id']} passed, but with no explicit benchmark. "
                "Audit it again with --benchmark FILE, or --benchmark cash."
            )
        return ""

    def _confirms(self, run: Run) -> bool:
        """Passing again with the same candidate neither loses a paper record nor trades a run for an audit."""
        if not (self.cleared and _same_candidate(run, self.cleared)):
            return False
        if run["command"] == self.cleared["command"]:
            return self.now.stage != CLEARED or (run["command"] == "audit" and not run["hurdle_stated"])
        return run["command"] == "audit"

    def _clear(self, run: Run) -> None:
        reason = f"Run {run['id']} passed. Next, judge a paper-trading record with `manypaths paper`."
        if self.failed_on_paper:
            reason += f" An earlier version failed on paper in run {self.failed_on_paper['id']}."
        self.cleared, self.now = run, Stage(CLEARED, reason, run["id"])

    def _stop(self, reason: str) -> None:
        self.cleared, self.now = None, Stage(RESEARCH, reason)

    def _take_paper(self, run: Run) -> None:
        if run["links"]["paper"] == "fail":
            self.failed_on_paper = run
            self.stopped.append(self.cleared or run)
            self._stop(f"The paper link failed in run {run['id']}.")
        # Another process may have cleared another candidate while this record was being judged.
        elif self.cleared and _same_candidate(run, self.cleared) and run["trials"] == self.cleared["trials"]:
            missing = ", ".join(link for link in LINKS if run["links"][link] != "pass")
            if run["links"]["paper"] != "pass":
                name, reason = PAPER, f"The paper record of run {run['id']} is inconclusive. Keep paper trading."
            elif missing:
                name, reason = PAPER, f"Run {run['id']} passed on paper, but a live candidate also needs: {missing}."
            else:
                name, reason = LIVE, f"All five links have passed, the last in run {run['id']}."
            self.now = Stage(name, reason, self.cleared["id"])


def _failed_links(run: Run) -> list[str]:
    return [link for link, status in run["links"].items() if status == "fail"]


def same_strategy(run: Run, other: Run) -> bool:
    """The same thing would be traded. With the code known, widening the grid around it does not make it new."""
    if run["source_hash"] is None or run["source_hash"] != other["source_hash"]:
        return _same_candidate(run, other)
    return run["select"] == other["select"] and (run["select"] == "blend" or run["winner"] == other["winner"])


def _same_candidate(run: Run, other: Run) -> bool:
    return all(run[name] == other[name] for name in ("known_trials", "winner", "select"))
