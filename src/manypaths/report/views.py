"""The views of a result: a page, a figure and a notebook cell. All are drawn from documents, never recomputed."""

import re
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from manypaths.core.errors import InputError
from manypaths.core.result import Result
from manypaths.report import html, sections, summary, tables
from manypaths.report.blocks import Remarks, Section
from manypaths.report.charts.canvas import sheet
from manypaths.report.words import Document, clipped

_REPORTS = ("AuditResult", "Validation")


def page(document: Document, path: Any = None) -> str:
    """The report of an audit or a run, also written to `path` if one is given."""
    if document.get("type") not in _REPORTS or "curves" not in document:
        raise InputError("A report needs the result of mp.audit or mp.validate, as to_dict(arrays=True) gives it.")
    text = html.render("page.html", document=document, sections=sections.of_report(document))
    if path is not None:
        Path(path).expanduser().write_text(text, encoding="utf-8", newline="\n")
    return text


def figure(document: Document) -> Figure:
    """The result's charts on one figure, which pyplot does not know of: save it with `savefig`."""
    if document["type"] in _REPORTS:
        role, label = summary.subject(document)
        heading = f"{document['verdict'].upper()}. {summary.headline(document)} {role}: {clipped(label, 120)}"
        return sheet(sections.overview(document), heading)
    if not (charts := sections.charts_in(sections.of_result(document) or [])):
        raise InputError(f"This {document['type']} has nothing to plot. Print it, or read its figures with to_dict().")
    return sheet(charts)


def notebook(result: Result) -> str:
    """HTML to embed. An audit or a run shows its first screen, which needs no arrays and so comes at once."""
    if type(result).__name__ in _REPORTS:
        return html.render("notebook.html", document=result.to_dict(), sections=[])
    document = result.to_dict(arrays=True)
    blocks = sections.of_result(document) or [tables.facts(document)]
    if notes := summary.notes_of(document):
        blocks.append(Remarks("Notes", notes))
    title = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", document["type"].removesuffix("Result"))
    section = Section("", title, document.get("status"), [document.get("reason", "")], blocks)
    return html.render("notebook.html", document=None, sections=[section])
