"""The views of a result: a page."""

from pathlib import Path
from typing import Any

from manypaths.report import html
from manypaths.report.words import Document


def page(document: Document, path: Any = None) -> str:
    """The report of an audit or a run, also written to `path` if one is given."""
    text = html.render("page.html", document=document, sections=[])
    if path is not None:
        Path(path).write_text(text, encoding="utf-8")
    return text
