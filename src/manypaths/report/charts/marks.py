"""The marks that several charts share."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from manypaths.report.charts.canvas import BLUE, GREY, INK, PALE, SKY, SOFT, Canvas, tick
from manypaths.report.words import clipped, defined, number

ROW = 0.38  # inches for each row of a chart with named rows
_BINS = 36
_LOG_FROM = 8  # times between the lowest equity and the highest


def finite(values: Any) -> np.ndarray:
    values = np.asarray(values, dtype=float).ravel()
    return values[np.isfinite(values)]


def histogram(axes: Axes, values: Any, label: str, edges: Any = None, colour: str = SKY, total: int = 0) -> None:
    """Heights are shares of `total`, by default of the values."""
    values = finite(values)
    if len(values):
        edges = _BINS if edges is None and np.ptp(values) > 1e-9 else edges
        counts, edges = np.histogram(values, values[0] + np.array([-0.02, 0.02]) if edges is None else edges)
        axes.stairs(counts / (total or len(values)), edges, fill=True, color=colour, label=label)
    shares(axes.yaxis)


def shares(axis: Any) -> None:
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{tick(100 * value)}%"))


def upright(axes: Axes, value: float | None, label: str, colour: str = BLUE, style: Any = "-") -> None:
    """A vertical line, whose legend gives its value."""
    if value is not None and defined(value):
        axes.axvline(value, color=colour, linestyle=style, linewidth=1.8, label=f"{label}: {number(value)}")


def zero_line(axes: Axes, level: float = 0, *, vertical: bool = False) -> None:
    (axes.axvline if vertical else axes.axhline)(level, color=SOFT, linewidth=0.7, zorder=1.5)


def bundle(axes: Axes, x: np.ndarray, curves: np.ndarray, label: str, alpha: float = 0.55) -> None:
    """Many thin grey curves, under one label."""
    lines = [np.column_stack([x, curve]) for curve in curves]
    axes.add_collection(LineCollection(lines, colors=GREY, linewidths=0.6, alpha=alpha, label=label, zorder=1))
    axes.autoscale_view()


def is_dated(x: np.ndarray) -> bool:
    return np.asarray(x).dtype.kind == "M"


def times(x: np.ndarray) -> np.ndarray:
    """Dates or period numbers, as positions."""
    return dates.date2num(x) if is_dated(x) else np.asarray(x, dtype=float)


def time_label(x: np.ndarray) -> str:
    return "" if is_dated(x) else "Period"


def time_axis(axes: Axes, x: np.ndarray, canvas: Canvas) -> None:
    first, last = times(x)[[0, -1]]
    axes.set_xlim(first, last if last > first else first + 1)
    if is_dated(x):
        locator = dates.AutoDateLocator(minticks=3, maxticks=max(7, int(canvas.width * 1.4)))
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))


def equity_axis(axes: Axes, compounds: bool, *curves: np.ndarray) -> None:
    """A log scale where growth is large, since a linear one would hide the early years and inflate the late ones."""
    values = np.concatenate([finite(curve) for curve in curves] + [[float(compounds)]])
    logged = compounds and values.min() > 0 and values.max() > _LOG_FROM * values.min()
    axes.set_ylabel("Growth of 1" + " (log scale)" * bool(logged) if compounds else "Running P&L", va="top")
    if logged:
        axes.set_yscale("log")
        few = values.max() < 300 * values.min()
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if few else (1,), numticks=12 if few else 6))
        axes.yaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_major_formatter(FuncFormatter(tick))
    axes.grid(axis="y")
    zero_line(axes, float(compounds))


def rows_height(count: int) -> float:
    return 0.95 + ROW * count


def named_rows(canvas: Canvas, x: str, names: Sequence[str], figures: Sequence[str]) -> Axes:
    """Row i is at y = i, from the top, under its name and figure: names of any length then cost no margin."""
    axes = canvas.axes(x, left=0.16)
    axes.set_ylim(len(names) - 0.65, -0.65)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)
    look: dict[str, Any] = {"transform": axes.get_yaxis_transform(), "va": "bottom", "size": 8.5, "color": INK}
    look["bbox"] = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
    for row, (name, figure) in enumerate(zip(names, figures, strict=True)):
        axes.text(0, row - 0.19, clipped(name, canvas.letters - len(figure) - 4), **look)
        axes.text(1, row - 0.19, figure, ha="right", **look)
    axes.hlines(range(len(names)), 0, 1, transform=axes.get_yaxis_transform(), color=PALE, linewidth=0.6, zorder=0)
    zero_line(axes, vertical=True)
    return axes


def ranges(axes: Axes, rows: Sequence[int], samples: Sequence[Any], colour: str, label: str, filled: bool) -> None:
    """For each row: the middle 90% as a line, the middle half as a bar, and the median as a dot."""
    drawn = [(row, values) for row, sample in zip(rows, samples, strict=True) if len(values := finite(sample))]
    if not drawn:
        return
    y = [row for row, _ in drawn]
    low, lower, median, upper, high = np.array([np.quantile(v, [0.05, 0.25, 0.5, 0.75, 0.95]) for _, v in drawn]).T
    axes.hlines(y, low, high, color=colour, linewidth=1.2)
    axes.hlines(y, lower, upper, color=colour, linewidth=4.5)
    face = colour if filled else "white"
    axes.plot(median, y, "o", color=colour, markerfacecolor=face, markersize=7.5, label=label)
