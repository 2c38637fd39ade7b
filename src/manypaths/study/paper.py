"""Judge a paper-trading file against the run that cleared its strategy, and record the result."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from manypaths.backtest.engine import Backtest
from manypaths.core.calendar import iso
from manypaths.core.errors import InputError
from manypaths.core.result import LINKS, Verdict
from manypaths.evaluate.fills import Execution, execution_of, is_fills, theoretical
from manypaths.evaluate.gate import as_policy
from manypaths.evaluate.paper import Shadow, judge_paper
from manypaths.evaluate.synthetic import backtest_for
from manypaths.io.read import read_frame, read_returns
from manypaths.registry import Registry
from manypaths.study.recording import staged
from manypaths.study.run import Subject

_SAME = 1e-4  # a file saved again with fewer digits
_NEXT = {
    Verdict.PASS: "Keep checking it as the record grows; size any live trading by the cautious generator's drawdown.",
    Verdict.FAIL: "Stop trading it. The attribution shows where the promised Sharpe went.",
    Verdict.INCONCLUSIVE: "Keep trading it on paper, unchanged, and check again as often as you like.",
}


def run_paper(
    registry: Registry,
    name: str,
    file: Path,
    study: Path | None,
    capital: float | None,
    kind: str | None,
    column: str | None,
    **spelling: Any,
) -> dict[str, Any]:
    runs, stage = registry.describe(name)["runs"], registry.stage(name)
    if stage.run_id is None:
        raise InputError(f"{name!r} is not cleared for paper trading. {stage.reason}")
    promise, terms = registry.document(stage.run_id), registry.terms(name)
    subject = None if study is None else Subject.of(study, **promise.get("settings", {}).get("market", {}))
    backtest = None if subject is None else _cleared_backtest(subject, promise)
    record: Any
    shadow = None
    frame, notes = read_frame(file, **spelling) if kind is None and column is None else (None, ())
    if frame is not None and is_fills(frame):
        if subject is None or backtest is None:
            raise InputError("Fills are compared with the strategy's own trades. Pass --study, with prices up to date.")
        record = execution_of(frame, backtest, subject.market, capital, promise["last"])
    else:
        record, notes = read_returns(file, kind=kind, column=column, capital=capital, **spelling)
        if record.attrs["kind"] == "pnl" and promise["kind"] == "returns":
            raise InputError(
                "The record holds money and the backtest returns. Pass the starting equity with --capital."
            )
        if subject is not None and backtest is not None:
            returns = theoretical(backtest, subject.market)[1]
            shadow = Shadow(returns["theoretical"], returns["market"])
    changes = list(terms.changes)
    for run in [run for run in runs if run["command"] == "paper"][-1:]:
        earlier = registry.document(run["id"])
        judged = earlier["links"]["paper"]
        if run["verdict"] != Verdict.FAIL and _candidate(earlier) == _candidate(promise):
            record, replaced = _with_earlier(record, judged)
            changes = list(dict.fromkeys([*changes, *earlier["changes"], *replaced]))
        elif judged["dates"] is not None:  # a strategy that was changed after a paper record has seen that too
            seen = iso(pd.Timestamp(judged["dates"][-1]))
            promise["searched_until"] = max(seen, promise.get("searched_until") or "")
    paper = judge_paper(promise, record, as_policy(terms.policy), shadow)
    links = promise.get("links") or {
        link: {"status": "not_run", "reason": "An audit has no strategy to run."} for link in LINKS
    }
    if "links" not in promise:
        links["historical"] = {"status": promise["verdict"], "reason": promise["reasons"][0]}
    document = promise | {
        "type": "Validation",
        "verdict": paper.status.value,
        "decision": paper.decision,
        "reasons": [paper.reason],
        "next_step": _NEXT[paper.status],
        "failed_rules": ["paper"] * (paper.status == Verdict.FAIL),
        "links": links | {"paper": paper.to_dict(arrays=True)},
        "notes": [*(f"Paper record: {note}" for note in dict.fromkeys((*notes, *paper.notes))), *promise["notes"]],
        "changes": changes,
        "provenance": promise.get("provenance", {}) | {"paper file": file.name},
    }
    run_id = registry.record(name, command="paper", document=document, seed=terms.seed, policy=terms.policy)
    return staged(document | {"name": name}, registry, run_id)


def _candidate(document: dict[str, Any]) -> tuple[Any, ...]:
    return document["winner"], document["select"], document.get("provenance", {}).get("source hash")


def _with_earlier(record: Any, earlier: dict[str, Any]) -> tuple[Any, list[str]]:
    """The whole record so far, so that a good stretch is not judged alone. One that disagrees replaces it, openly."""
    new = record.paper_returns if isinstance(record, Execution) else record
    replaced = ["A paper record replaced an earlier one that it does not continue."]
    if earlier["dates"] is None or not isinstance(new.index, pd.DatetimeIndex):
        old = earlier["returns"]
        return record, [] if len(new) >= len(old) and np.allclose(
            new[: len(old) - 1], old[:-1], atol=_SAME
        ) else replaced
    old = pd.Series(earlier["returns"], pd.DatetimeIndex(earlier["dates"]))
    shared = old.index[:-1].intersection(new.index)  # its last period may have been unfinished
    if not np.allclose(new[shared], old[shared], atol=_SAME):
        return record, replaced
    if old.index.difference(new.index).empty:
        return record, []
    if isinstance(record, Execution):
        raise InputError(f"The paper record began on {iso(old.index[0])}. Pass every fill since then.")
    return new.combine_first(old), []


def _cleared_backtest(subject: Subject, promise: dict[str, Any]) -> Backtest:
    if promise.get("provenance", {}).get("source hash") != subject.source_hash:
        raise InputError("This study's code or costs are not those that were cleared. Restore them, or run it again.")
    points = [promise["params"]] if promise["select"] == "winner" else promise["members"]
    costs = subject.costs.get("cost_bps"), subject.costs.get("cost_per_unit")
    return backtest_for(subject.strategy, subject.market, points, *costs, promise["periods_per_year"])
