"""What the commands print, and how they exit."""

import json
from pathlib import Path
from typing import Any

from manypaths.core.errors import InputError

EXIT_CODES = {"pass": 0, "fail": 1, "inconclusive": 3}
EXIT_BAD_INPUT, EXIT_FAULT, EXIT_INTERRUPTED = 2, 70, 130


def print_json(document: Any) -> None:
    """Strict JSON, alone on stdout."""
    print(json.dumps(document, indent=2, allow_nan=False))


def check_report_path(html: Path | None, *precious: Path | None) -> None:
    """Refuse before the work starts, rather than lose it at the end."""
    if html is None:
        return
    if html.is_dir() or not html.resolve().parent.is_dir():
        raise InputError(f"The report cannot be written to {html}. Give a file name in a folder that exists.")
    is_input = html.resolve() in (path.resolve() for path in precious if path is not None)
    if is_input or (html.is_file() and html.stat().st_size and html.suffix.lower() not in (".html", ".htm")):
        raise InputError(f"The report would overwrite {html}. Give it a name that ends in .html.")


def present(document: dict[str, Any], as_json: bool, html: Path | None) -> None:
    from manypaths.core.result import plain

    if html is not None:
        from manypaths.report.views import page

        page(document, html)
    summary = plain(document) | ({} if html is None else {"report": str(html)})
    if as_json:
        print_json(summary)
        return
    from manypaths.report.terminal import show

    show(summary)
    if html is not None:
        print(f"Report: {html}")
