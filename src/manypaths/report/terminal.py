"""The summary that a command prints: one screen, and no slow import."""

import os
import sys
import textwrap
import unicodedata

from manypaths.core.text import counted, printable
from manypaths.report import summary
from manypaths.report.words import Document, clipped, number, status_word

WIDTH, ROWS = 80, 27  # the command may add a line or two
_INDENT = 9
_LONGEST_NAME = 200
_NOTE_ROWS = 4  # that the later reasons leave free
_COLOURS = {"pass": 32, "fail": 31, "inconclusive": 33}


def show(document: Document) -> None:
    """Print the summary of an audit, a run or a paper check."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    text = "\n".join(lines(document)).encode(encoding, "backslashreplace").decode(encoding)
    if sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM", "dumb") != "dumb":
        word = document["verdict"].upper()
        text = f"\x1b[1;{_COLOURS[document['verdict']]}m{word}\x1b[0m{text.removeprefix(word)}"
    print(text)


def lines(document: Document) -> list[str]:
    """The verdict, its changes, first reason and next step always show; other reasons and notes as they fit."""
    first, *later = document["reasons"]
    top = [*_verdict(document), "", *_figures(document), "", *_row("Why", first)]
    end = _row("Next", document["next_step"])
    if document.get("stage"):
        end += _row("Stage", f"{document['stage']}. {document.get('stage_reason') or ''}")
    reasons = [_row("", reason) for reason in later]
    notes = [_row("Note", note) for note in summary.notes_of(document)]
    room = ROWS - len(top) - len(end)
    if _height(reasons) + _height(notes) > room:
        room -= 1  # for the line that counts the rest
    shown_reasons = _fitting(reasons, room - min(_height(notes), _NOTE_ROWS))
    shown_notes = _fitting(notes, room - _height(shown_reasons))
    left = {"more reason": len(reasons) - len(shown_reasons), "more note": len(notes) - len(shown_notes)}
    rest = " and ".join(counted(count, noun) for noun, count in left.items() if count)
    blocks = [top, *shown_reasons, end, *shown_notes, _row("", f"({rest} in --json and the report)") if rest else []]
    return [line for block in blocks for line in block]


def _verdict(document: Document) -> list[str]:
    name = f"{clipped(document['name'], _LONGEST_NAME)}: " if document.get("name") else ""
    role, label = summary.subject(document)
    rows = _wrapped(f"{document['verdict'].upper()}  ", name + summary.headline(document))
    for change in document.get("changes") or ():
        rows += _row("Changed", change)
    return rows + _wrapped("", f"{role}: {clipped(label, _LONGEST_NAME)}")


def _figures(document: Document) -> list[str]:
    expected, blend = document["expected_sharpe"], document["blend"]
    sharpe = (
        f"{number(document['sharpe'])} in the backtest; expect {number(expected['value'])} "
        f"(90% range {number(expected['low'])} to {number(expected['high'])})"
    )
    rows = _row("Record", summary.record(document)) + _row("Hurdle", summary.hurdle(document)) + _row("Sharpe", sharpe)
    if (paper := summary.paper_of(document)) is not None:
        rows += _row("Paper", f"Sharpe {number(paper['sharpe'])} over {counted(paper['periods'], 'period')}")
    tests = [
        f"{rule['name']} {figure} ({rule['status'] if rule['binds'] else 'not binding'})"
        for rule in summary.rules_of(document)
        if (figure := summary.rule_figure(rule))
    ]
    rows += _listed("Tests", tests)
    if document["select"] == "winner" and blend["trials"] > 1:
        average = f"Sharpe {number(blend['sharpe'])} for the average of all trials (audit: {blend['verdict']})"
        rows += _row("Blend", average)
    links = summary.links_of(document)
    if not document.get("links"):
        return [*rows, *_row("Links", f"history: {document['verdict']}; the other four: not run")]
    statuses = [f"{summary.LINKS[name].lower()}: {status_word(link['status'])}" for name, link in links.items()]
    return rows + _listed("Links", statuses)


def _listed(label: str, items: list[str]) -> list[str]:
    """Lines break between the items, never within one."""
    glued = "; ".join(item.replace(" ", "\xa0") for item in items)
    return [line.replace("\xa0", " ") for line in _row(label, glued)]


def _row(label: str, text: str) -> list[str]:
    return _wrapped(label.ljust(_INDENT), text)


def _wrapped(lead: str, text: str) -> list[str]:
    text = printable(text)
    for width in range(WIDTH - 1, WIDTH // 2 - 1, -1):  # narrower, where characters take two columns
        rows = textwrap.wrap(text, width, initial_indent=lead, subsequent_indent=" " * _INDENT, break_on_hyphens=False)
        if all(len(row) + sum(unicodedata.east_asian_width(mark) in "WF" for mark in row) < WIDTH for row in rows):
            break
    return rows


def _height(blocks: list[list[str]]) -> int:
    return sum(map(len, blocks))


def _fitting(blocks: list[list[str]], room: int) -> list[list[str]]:
    """The first blocks, whole."""
    count = 0
    while count < len(blocks) and (room := room - len(blocks[count])) >= 0:
        count += 1
    return blocks[:count]
