"""Where a chart is drawn, how it looks, and how it becomes SVG or a figure."""

import io
import math
import re
import textwrap
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from manypaths.core.text import printable
from manypaths.report.blocks import Chart

INK, SOFT, GREY, PALE = "#1b2430", "#566170", "#aab3bf", "#e4e8ed"
BLUE, SKY, ORANGE, SAND = "#1f5fa8", "#a9c6e6", "#b8500a", "#f1c49c"
NARROW, WIDE = 4.3, 8.95  # inches, so that text is the same size in both

_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a trial may be called $x^$
    "svg.fonttype": "none",
    "font.size": 9,
    "text.color": INK,
    "axes.edgecolor": GREY,
    "axes.labelcolor": SOFT,
    "axes.labelsize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": PALE,
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.4,
    "lines.markersize": 5,
    "path.simplify_threshold": 0.25,
}
_LEFT, _RIGHT, _BOTTOM, _LEGEND_ROW, _GAP = 0.68, 0.16, 0.46, 0.19, 0.14  # inches
_LETTER = 0.072  # inches, on average
_DIGITS = re.compile(r"(?<=\.\d\d)\d+")  # finer than a hundredth of a point
_LOCK = threading.RLock()  # matplotlib's settings are global while a chart borrows them


@dataclass(frozen=True)
class Canvas:
    """One chart's rectangle in a figure, in inches. Fixed margins draw twice as fast as a layout engine."""

    figure: Figure
    left: float
    bottom: float
    width: float
    height: float

    def axes(self, x: str = "", y: str = "", *, left: float = _LEFT, right: float = _RIGHT) -> Axes:
        """Axes with these labels, under two rows for a legend."""
        return self._axes(left, _BOTTOM, self.width - left - right, self._inner, x, y)

    def stacked(self, x: str, upper: str, lower: str) -> tuple[Axes, Axes]:
        """A tall panel over a short one. Only the lower one labels x."""
        width, short = self.width - _LEFT - _RIGHT, self._inner * 0.27
        above = self._axes(_LEFT, _BOTTOM + short + _GAP, width, self._inner - short - _GAP, "", upper)
        above.tick_params(labelbottom=False)
        return above, self._axes(_LEFT, _BOTTOM, width, short, x, lower)

    def scale(self, label: str) -> Axes:
        """The strip for a colour scale, to the right of axes that left 0.8 inches for it."""
        return self._axes(self.width - 0.7, _BOTTOM, 0.12, self._inner, "", label)

    def legend(self, axes: Axes) -> None:
        """Above the axes, where it hides no data. It is in one row if that fits, and otherwise in two."""
        handles, labels = axes.get_legend_handles_labels()
        if not labels:
            return
        fits = sum(len(label) * _LETTER + 0.5 for label in labels) < self.width
        wide, high = self.figure.get_size_inches()
        axes.legend(
            handles,
            labels,
            loc="lower left",
            bbox_to_anchor=((self.left + 0.02) / wide, (self.bottom + _BOTTOM + self._inner + 0.06) / high),
            bbox_transform=self.figure.transFigure,
            ncols=len(labels) if fits else math.ceil(len(labels) / 2),
            frameon=False,
            fontsize=8.5,
            borderpad=0,
            borderaxespad=0,
            columnspacing=1.2,
            handlelength=1.9,
            handletextpad=0.5,
            labelspacing=0.3,
        )

    @property
    def letters(self) -> int:
        """About how many fit across."""
        return int(self.width / _LETTER)

    @property
    def _inner(self) -> float:
        return self.height - _BOTTOM - 2 * _LEGEND_ROW - 0.04

    def _axes(self, left: float, bottom: float, width: float, height: float, x: str, y: str) -> Axes:
        wide, high = self.figure.get_size_inches()
        axes = self.figure.add_axes(
            ((self.left + left) / wide, (self.bottom + bottom) / high, width / wide, height / high)
        )
        axes.tick_params(length=2.5, color=GREY, labelcolor=SOFT, labelsize=8.5)
        for axis, inches in ((axes.xaxis, width / 0.6), (axes.yaxis, height / 0.35)):
            axis.set_major_locator(MaxNLocator(min(8, max(4, round(inches))), steps=[1, 2, 5, 10]))
            axis.set_major_formatter(FuncFormatter(tick))
        # Placed by hand, or matplotlib would measure every tick label to place them.
        axes.set_xlabel(x)
        axes.set_ylabel(y, va="top")
        axes.xaxis.set_label_coords(0.5, -0.26 / height)
        axes.yaxis.set_label_coords((0.02 - left) / width, 0.5)
        axes.set_title("", y=1)
        return axes


def tick(value: float, _: Any = None) -> str:
    """Short enough for a fixed margin."""
    for scale, suffix in ((1e15, None), (1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"), (1e-3, ""), (1e-14, None)):
        if abs(value) >= scale:
            text = f"{value:.2g}" if suffix is None else f"{value / max(scale, 1):.4g}{suffix}"
            return text.replace("-", "−")  # noqa: RUF001
    return "0"


@contextmanager
def _styled(salt: str | None = None) -> Iterator[None]:
    """Our look, whatever the user's settings, which are put back. `salt` keeps two charts' SVG ids apart."""
    with _LOCK, matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        matplotlib.rcParams["svg.hashsalt"] = salt
        yield


def svg(chart: Chart, wide: bool = False) -> Markup:
    """An element to put inline. Its text stays text, which matplotlib escapes."""
    width, out = WIDE if wide else NARROW, io.StringIO()
    with _styled(f"{chart.title}{width}"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")  # browsers have it
        figure = Figure((width, chart.height), frameon=False)
        chart.draw(Canvas(figure, 0, 0, width, chart.height))
        FigureCanvasSVG(figure).print_svg(out, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    text = out.getvalue()
    # The style sheet would reach the whole page, and every chart uses the same group names.
    text = re.sub(r"<style.*?</style>", "", text[text.index("<svg") :], count=1, flags=re.DOTALL)
    text = re.sub(r'<g id="[^"]*"', "<g", text)
    text = re.sub(r'(?<=<path d=")[^"]*', lambda path: _DIGITS.sub("", " ".join(path[0].split())), text)
    return Markup(re.sub(r"\n +", "\n", text))


class _Shown(Figure):
    """A notebook shows it without pyplot ever having been imported."""

    def _repr_png_(self) -> bytes:
        out = io.BytesIO()
        self.savefig(out, format="png", dpi=110)
        return out.getvalue()


def sheet(charts: Sequence[Chart], heading: str = "") -> Figure:
    """The charts on one figure, two abreast, each under its title and how to read it."""
    margin, line = 0.2, 0.155
    rows: list[list[Chart]] = []
    for chart in charts:
        if rows and len(rows[-1]) == 1 and not (chart.wide or rows[-1][0].wide):
            rows[-1].append(chart)
        else:
            rows.append([chart])
    full = NARROW if len(charts) == 1 and not charts[0].wide else WIDE
    readings = {chart.title: textwrap.wrap(printable(chart.reading), 140 if chart.wide else 66) for chart in charts}
    captions = [0.24 + line * max(len(readings[chart.title]) for chart in row) for row in rows]
    heights = [
        caption + max(chart.height for chart in row) + margin for caption, row in zip(captions, rows, strict=True)
    ]
    headings = textwrap.wrap(printable(heading), int(full * 9.5))
    top = sum(heights)
    with _styled():
        figure = _Shown((full + 2 * margin, top + margin + 0.24 * len(headings) + 0.1 * bool(headings)))

        def write(left: float, height: float, text: str, **look: Any) -> None:
            wide, high = figure.get_size_inches()
            figure.text(left / wide, height / high, text, va="top", **look)

        write(margin, figure.get_figheight() - margin, "\n".join(headings), size=12, weight="bold")
        for row, caption, height in zip(rows, captions, heights, strict=True):
            for place, chart in enumerate(row):
                left = margin + place * (WIDE - NARROW)
                write(left, top, printable(chart.title), size=10, weight="bold")
                write(left, top - 0.21, "\n".join(readings[chart.title]), size=8.5, color=SOFT)
                chart.draw(
                    Canvas(figure, left, top - caption - chart.height, WIDE if chart.wide else NARROW, chart.height)
                )
            top -= height
    return figure
