"""Fills the templates."""

from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup

from manypaths import __version__
from manypaths.core.text import counted
from manypaths.report import summary, words
from manypaths.report.charts.canvas import svg
from manypaths.report.words import Document

_SIGNS = {"pass": "✓", "fail": "✕", "inconclusive": "?", "not_run": "○"}


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values).lstrip()


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("manypaths.report"),
        autoescape=True,
        finalize=lambda value: value if isinstance(value, Markup) else words.printable(value),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        summary=summary,
        words=words,
        signs=_SIGNS,
        version=__version__,
        newline=Markup("\n"),
        svg=svg,
        sharpe_bars=_sharpe_bars,
    )
    return environment


def _sharpe_bars(document: Document) -> list[dict[str, Any]]:
    """The backtest's Sharpe, the one to expect and any paper record's, placed on one scale that includes zero."""
    expected = document["expected_sharpe"]
    low, high = expected["low"], expected["high"]
    remark = f"90% range {words.number(low)} to {words.number(high)}, if the market stays as it was."
    bars = [
        {"key": "backtest", "label": "In the backtest", "value": document["sharpe"]},
        {"key": "expected", "label": "To expect live", "value": expected["value"], "remark": remark},
    ]
    if (paper := summary.paper_of(document)) is not None:
        bars[1]["label"] = "Expected before paper"
        label = f"On paper, over {counted(paper['periods'], 'period')}"
        bars.append({"key": "paper", "label": label, "value": paper["sharpe"]})
    values = [value or 0.0 for value in (0, low, high, *(bar["value"] for bar in bars))]
    least, span = min(values), max(values) - min(values) or 1

    def between(*ends: float | None) -> str:
        left, right = sorted(end or 0.0 for end in ends)
        return f"left: {(left - least) / span:.1%}; width: {(right - left) / span:.1%}"

    bars[1]["range"] = between(low, high)
    return [bar | {"bar": between(0, bar["value"]), "zero": between(0, 0)} for bar in bars]
