"""The strategy on data that it was not chosen on: walk-forward and on paper."""

import numpy as np

from manypaths.core.text import counted
from manypaths.report.blocks import Chart
from manypaths.report.charts import marks
from manypaths.report.charts.canvas import BLUE, GREY, INK, ORANGE, PALE, SKY, SOFT, Canvas
from manypaths.report.words import Document, capital, number, percent


def stitched(*walks: Document) -> Chart:
    def draw(canvas: Canvas) -> None:
        first = walks[0]["curves"]
        axes = canvas.axes("" if marks.is_dated(first["x"]) else "Period out of sample")
        for walk, colour, style in zip(walks, (BLUE, INK), ("-", (0, (3, 1.2))), strict=False):
            label, curve = f"{_name(walk)}: Sharpe {number(walk['sharpe'])}", walk["curves"]
            axes.plot(marks.times(curve["x"]), curve["stitched"], color=colour, linestyle=style, lw=1.2, label=label)
        marks.equity_axis(axes, first["compounds"], *(walk["curves"]["stitched"] for walk in walks))
        marks.time_axis(axes, first["x"], canvas)
        canvas.legend(axes)

    reading = "Each stretch trades the trial that was best before it began, and pays for switching."
    return Chart("The record out of sample", reading, draw)


def folds(walk: Document) -> Chart:
    before, after = (np.array([fold[name] for fold in walk["folds"]], float) for name in ("in_sample", "out_of_sample"))

    def draw(canvas: Canvas) -> None:
        axes, x = canvas.axes("Window, in order of time", "Annual Sharpe"), np.arange(1, len(after) + 1)
        size = 5 if len(x) < 40 else 2
        axes.vlines(x, before, after, color=GREY, linewidth=0.9)
        axes.plot(x, before, "o", color=SOFT, markerfacecolor="white", markersize=size, label="When chosen")
        axes.plot(x, after, "o", color=BLUE, markersize=size, label="Afterwards")
        axes.locator_params(axis="x", integer=True)
        marks.zero_line(axes)
        canvas.legend(axes)

    reading = (
        f"Each window's winner, when it was chosen and on the stretch that followed, where it gained in "
        f"{np.sum(after > 0)} of {len(after)}; short stretches are noisy."
    )
    return Chart(f"{_name(walk)} windows, one by one", reading, draw)


def cross_validated(cpcv: Document, backtest: float | None = None) -> Chart:
    def draw(canvas: Canvas) -> None:
        axes, ordered = canvas.axes("Annual Sharpe", "Path, worst to best"), np.sort(cpcv["sharpe"])
        axes.plot(ordered, np.arange(1, len(ordered) + 1), "o", color=BLUE, label=counted(len(ordered), "path"))
        axes.locator_params(axis="y", integer=True)
        marks.zero_line(axes, vertical=True)
        marks.upright(axes, cpcv["median_sharpe"], "Median", INK, "--")
        marks.upright(axes, backtest, "Backtest", ORANGE, ":")
        canvas.legend(axes)

    reading = (
        "Each path covers the whole history with trials chosen on other parts of it; the paths are not independent."
    )
    return Chart("Cross-validated paths", reading, draw)


def cone(paper: Document, compounds: bool = False) -> Chart:
    curve = paper["cone"]

    def draw(canvas: Canvas) -> None:
        axes, x = canvas.axes(marks.time_label(curve["x"]), "Running total over cash"), marks.times(curve["x"])
        axes.fill_between(x, curve["low"], curve["high"], color=PALE, linewidth=0, label="Predicted 90% range")
        axes.plot(x, curve["median"], color=SOFT, linestyle="--", linewidth=1.1, label="Predicted middle")
        axes.plot(x, curve["paper"], color=BLUE, linewidth=1.8, label="Paper record")
        if stop := paper["stopped_at"]:
            when = np.datetime64(stop[:19]) if marks.is_dated(curve["x"]) else float(stop.split()[-1])
            axes.axvline(marks.times(np.array([when]))[0], color=ORANGE, linestyle=":", label="Signal to stop")
        if compounds:
            marks.shares(axes.yaxis)
        marks.zero_line(axes)
        marks.time_axis(axes, curve["x"], canvas)
        canvas.legend(axes)

    reading = (
        "A record that keeps the promise stays mostly inside the cone; this one's Sharpe beats "
        f"{percent(paper['percentile'])} of those predicted."
    )
    return Chart("The paper record in its predicted cone", reading, draw)


def waterfall(attribution: Document) -> Chart:
    parts, start = attribution["parts"], attribution["backtest"]
    end = "On paper" if "unexplained" in parts else "To expect"

    def draw(canvas: Canvas) -> None:
        steps = ["not measured" if part is None else number(part, sign="+") for part in parts.values()]
        figures = [number(start), *steps, number(attribution["end"])]
        axes = marks.named_rows(canvas, "Annual Sharpe", ["Backtest", *map(capital, parts), end], figures)
        axes.use_sticky_edges = False
        axes.barh([0, len(parts) + 1], [start, attribution["end"] or 0.0], 0.3, color=[GREY, BLUE])
        level = start
        for row, part in enumerate(parts.values(), 1):
            if part:
                axes.plot([level, level + part], [row, row], color=ORANGE if part < 0 else SKY, linewidth=2.5)
                axes.plot([level + part], [row], "<" if part < 0 else ">", color=ORANGE if part < 0 else SKY, ms=7)
                level += part

    reading = (
        f"Each arrow is a gain or a loss in Sharpe; together they lead from the backtest to the figure {end.lower()}."
    )
    return Chart("Where the backtest's Sharpe goes", reading, draw, max(2.9 * (len(parts) > 1), marks.rows_height(3)))


def _name(walk: Document) -> str:
    return "Anchored" if walk["anchored"] else "Rolling"
