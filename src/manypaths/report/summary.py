"""What the terminal, the first screen and a notebook all say about an audit or a run. It needs no arrays."""

from typing import Any

from manypaths.core.text import counted
from manypaths.report.words import Document, beside, number, p_value

LINKS = {
    "historical": "History",
    "synthetic": "Synthetic paths",
    "stress": "Stress",
    "walk_forward": "Walk-forward",
    "paper": "Paper trading",
}
_AUDIT_ONLY = "An audit sees only returns. These links need the strategy and its prices (manypaths run)."
_HEADLINES = {
    "audit": {
        "pass": "It passes the audit, the first of five links.",
        "fail": "It fails the audit.",
        "inconclusive": "The record cannot support a verdict.",
    },
    "paper": {
        "pass": "The paper record shows an edge.",
        "fail": "The paper record says stop.",
        "inconclusive": "On paper, it is too early to tell.",
    },
}


def links_of(document: Document) -> dict[str, Document]:
    """All five links. An audit alone is the first."""
    given = document.get("links") or {"historical": {"status": document["verdict"], "reason": document["reasons"][0]}}
    absent = dict.fromkeys(LINKS, _AUDIT_ONLY) | {"paper": "No paper-trading record has been judged yet."}
    return {name: given.get(name) or {"status": "not_run", "reason": absent[name]} for name in LINKS}


def paper_of(document: Document) -> Document | None:
    """The paper check, once there is one."""
    paper = links_of(document)["paper"]
    return paper if "decision" in paper else None


def headline(document: Document) -> str:
    """How far the verdict reaches. It never says "cleared": that is the registry's stage, which knows earlier runs."""
    verdict, links = document["verdict"], links_of(document)
    if paper_of(document) is not None:
        return _HEADLINES["paper"][verdict]
    if all(links[name]["status"] == "not_run" for name in list(LINKS)[1:]):
        return _HEADLINES["audit"][verdict]
    if verdict == "pass":
        return "It passes the four links before paper trading."
    names = [LINKS[name].lower() for name, link in links.items() if link["status"] == verdict]
    listed = " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]])) or "the evidence"
    return f"It fails on {listed}." if verdict == "fail" else f"There is no verdict on {listed}."


def outvoted(document: Document) -> bool:
    """Whether later links pass where the first does not, which a reader could take for a majority."""
    first, *later = (link["status"] for link in list(links_of(document).values())[:4])
    return first != "pass" and "pass" in later


def subject(document: Document) -> tuple[str, str]:
    """What was judged: its role, and its label."""
    if document["select"] == "blend":
        return "Put forward", f"the equal-weight {document['winner']}"
    role = "Only trial" if document["trials"] == 1 else f"Winner of {document['trials']:,} trials"
    return role, str(document["winner"])


def record(document: Document) -> str:
    periods, per_year = document["periods"], document["periods_per_year"]
    length = f"{counted(periods, 'period')}, {number(periods / per_year, 1)} years"
    return length if document["first"] is None else f"{document['first']} to {document['last']} ({length})"


def hurdle(document: Document) -> str:
    return document["hurdle"] + ("" if document["hurdle_stated"] else " (by default)")


def rules_of(document: Document) -> list[Document]:
    """The first link's rules: the audit's, and the replay on shuffled markets if that was run."""
    replay = links_of(document)["historical"].get("replay_rule")
    return [*document["rules"], *([replay] if replay else [])]


def rule_figure(rule: Document) -> str:
    """The figure that a rule judged; empty if it has none."""
    value, name = rule["value"], rule["name"]
    if value is None:
        return ""
    if isinstance(value, int):
        return f"{value:,}"
    if name in ("luck test", "replay"):
        return f"p {p_value(value)}" if value < 0.001 else f"p = {beside(value, rule['threshold'], 3)}"
    return beside(value, rule["threshold"], 3 if name == "DSR" else 2)


def notes_of(document: Document) -> list[str]:
    """The notes of every part, each once. A paper check's come first, since its verdict is the one shown."""
    paper = (document.get("links") or {}).get("paper")
    return list(dict.fromkeys([*_notes(paper), *_notes(document)]))


def _notes(part: Any) -> list[str]:
    if not isinstance(part, dict):
        return []
    inner = [*part.values(), *part.get("generators", ())]
    own = part.get("notes")
    return [*(own if isinstance(own, list) else ()), *(note for item in inner for note in _notes(item))]
