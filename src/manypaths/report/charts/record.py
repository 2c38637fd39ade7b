"""The backtest as it was run: its equity, and its place among the trials."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.ticker import MaxNLocator

from manypaths.core.text import counted
from manypaths.report.blocks import Chart
from manypaths.report.charts import marks
from manypaths.report.charts.canvas import BLUE, INK, ORANGE, SAND, SKY, Canvas, tick
from manypaths.report.words import Document, amount, clipped, number

_MOST_LEVELS, _MOST_POINTS, _MOST_LABELS = 24, 120, 6
_DIVERGING = LinearSegmentedColormap.from_list("sharpe", [ORANGE, SAND, "#f7f7f7", SKY, BLUE])


def equity(audit: Document) -> Chart:
    curves, count = audit["curves"], len(audit["sharpes"])
    compounds, is_blend = curves["compounds"], audit["select"] == "blend"
    others = curves["others"] if count > 1 else ()
    rival = next((name for name in ("benchmark", "market") if name in curves), None)

    def draw(canvas: Canvas) -> None:
        above, below = canvas.stacked(marks.time_label(curves["x"]), "", "Drawdown")
        x = marks.times(curves["x"])
        name = "Blend" if is_blend else f"Winner: {clipped(audit['winner'], canvas.letters // 2 - 2)}"
        above.plot(x, curves["selected"], color=BLUE, linewidth=1.9, zorder=4, label=name)
        if count > 1 and not is_blend:
            above.plot(x, curves["blend"], color=INK, linewidth=1.1, linestyle=(0, (1, 1.2)), label="Blend of all")
        if count > 1:
            every = np.unique(np.r_[0 : len(x) : 1 + len(x) // int(canvas.width * 36), len(x) - 1])
            marks.bundle(above, x[every], curves["others"][:, every], "Trials")
        if rival:
            label = "Benchmark" if rival == "benchmark" else "Market, held"
            above.plot(x, curves[rival], color=ORANGE, linewidth=1.1, linestyle=(0, (4, 1.5)), label=label)
        marks.equity_axis(above, compounds, curves["selected"], np.asarray(others), curves.get(rival, ()))
        below.fill_between(x, -curves["drawdown"], color=SKY, edgecolor=BLUE, linewidth=0.5)
        below.set_ylim(top=0)
        if compounds:
            marks.shares(below.yaxis)
        for axes in (above, below):
            marks.time_axis(axes, curves["x"], canvas)
        canvas.legend(above)

    reading = "The lower panel is how far it stood below its last peak."
    if count > 1:
        shown = (
            f"all {count:,} trials"
            if len(others) == count
            else f"{len(others)} of the {count:,} trials, from best to worst"
        )
        caution = "" if is_blend else ", of which the winner was picked with hindsight"
        reading = (
            f"Grey lines are {shown}{caution}; the lower panel is the {audit['select']}'s fall from its last peak."
        )
    title = "The only trial" if count == 1 else f"The {audit['select']} among the trials"
    return Chart(title, reading, draw, height=3.8, wide=True)


def sharpes(audit: Document) -> Chart:
    def draw(canvas: Canvas) -> None:
        axes = canvas.axes("Annual Sharpe in the backtest", "Share of trials")
        marks.histogram(axes, audit["sharpes"], counted(len(audit["sharpes"]), "trial"))
        marks.zero_line(axes, vertical=True)
        marks.upright(axes, audit["sharpe"], audit["select"].capitalize())
        marks.upright(axes, audit["expected_sharpe"]["value"], "To expect", INK, "--")
        canvas.legend(axes)

    reading = (
        "The best of many trials is partly the luckiest, so the Sharpe to expect is pulled back from the backtest's."
    )
    return Chart("The Sharpe of every trial", reading, draw)


def parameter_map(stability: Document) -> Chart:
    """Over the two parameters with the most values. A cell averages its trials: their best would flatter."""
    values, winner, scores = stability["parameters"], stability["winner"], stability["sharpes"]
    shown = sorted(values, key=lambda name: -len(np.unique(values[name])))[:2]
    names = [name for name in values if name in shown]
    places, labels = zip(*(_levels(values[name], len(names) == 1) for name in names), strict=True)
    shape = tuple(len(levels) for levels in labels)
    cells = np.ravel_multi_index(places, shape)
    counts = np.bincount(cells, minlength=int(np.prod(shape)))
    means = (np.bincount(cells, scores, len(counts)) / np.where(counts, counts, np.nan)).reshape(shape)
    label = f"Winner: {number(scores[winner])}"

    def draw(canvas: Canvas) -> None:
        titles = [clipped(name, 28) for name in names]
        if len(names) == 1:
            axes = canvas.axes(titles[0], "Annual Sharpe")
            axes.plot(means, "o-", color=BLUE, markersize=3.5, label="Mean of trials" if counts.max() > 1 else "Trials")
            marks.zero_line(axes)
            _star(axes, places[0][winner], scores[winner], label)
        else:
            left = 0.36 + 0.075 * max(3, *(len(text) for text in labels[1]))
            axes = canvas.axes(*titles, left=left, right=0.8)
            _heat(canvas, axes, means, "Annual Sharpe")
            _star(axes, places[0][winner], places[1][winner], label)
            _name_levels(axes.yaxis, labels[1], 10)
        _name_levels(axes.xaxis, labels[0], min(_MOST_LABELS, 36 // max(len(text) + 1 for text in labels[0])))
        canvas.legend(axes)

    around = f"the {counted(stability['neighbours'], 'nearest trial')} average {number(stability['neighbour_sharpe'])}"
    found = {
        "plateau": f"The winner stands on a plateau, so small changes matter little: {around}",
        "spike": f"The winner stands on a spike, a sign of luck: {around}",
        "no gain": f"No trial gains, and {around}",
    }[stability["shape"]]
    pooled = f"; each {'cell' if len(names) > 1 else 'point'} is the mean of up to {counts.max():,} trials" * int(
        counts.max() > 1
    )
    return Chart("The parameter map", f"{found}{pooled}.", draw)


def exit_map(exits: Document) -> Chart:
    def draw(canvas: Canvas) -> None:
        axes = canvas.axes("Take profit", "Stop loss", left=0.75, right=0.8)
        _heat(canvas, axes, exits["sharpe"], "Sharpe of one trade")
        best = np.unravel_index(np.argmax(exits["sharpe"]), exits["sharpe"].shape)
        _star(axes, best[0], best[1], f"Best: {number(exits['best_sharpe'])}")
        for axis, name in ((axes.xaxis, "take_profits"), (axes.yaxis, "stop_losses")):
            _name_levels(axis, [tick(float(f"{level:.3g}")) for level in exits[name]], _MOST_LABELS)
        canvas.legend(axes)

    reading = "Each cell is the mean profit of one trade over its deviation: not annual, and before costs."
    return Chart("Where to exit", reading, draw, height=3.4)


def _levels(values: np.ndarray, alone: bool) -> tuple[np.ndarray, list[str]]:
    """Each trial's place along one parameter, and the name of each place. Many values share places."""
    levels, places = np.unique(values, return_inverse=True)
    if len(levels) > (_MOST_POINTS if alone else _MOST_LEVELS):
        count = _MOST_POINTS if alone else min(_MOST_LEVELS, max(4, round(len(values) ** 0.5 / 1.5)))
        groups = np.arange(len(levels)) * count // len(levels)
        middles = [int(np.median(np.flatnonzero(groups == group))) for group in range(count)]
        levels, places = levels[middles], groups[places]
    if levels.dtype.kind != "f":
        return places, [clipped(level, 16) for level in levels]
    return places, [f"{level:.4g}" if abs(level) < 1000 else amount(level) for level in levels]


def _name_levels(axis: Any, labels: list[str], most: int) -> None:
    places = range(0, len(labels), -(-len(labels) // max(most, 2)))
    axis.set_ticks(list(places), [labels[place] for place in places], parse_math=False)


def _heat(canvas: Canvas, axes: Axes, grid: np.ndarray, label: str) -> None:
    """`grid` is (x, y). White is zero, whatever the range, and a dash marks a loss without the help of colour."""
    reach = float(np.abs(marks.finite(grid)).max(initial=0.05))
    across, up = (np.arange(length + 1) - 0.5 for length in grid.shape)
    mesh = axes.pcolormesh(
        across, up, grid.T, cmap=_DIVERGING, norm=Normalize(-reach, reach), edgecolors="face", lw=0.3
    )
    mesh.set_rasterized(grid.size > 4 * _MOST_LEVELS**2)
    for where, sign, name in ((grid < 0, "_", "Loses"), (np.isnan(grid), ".", "No distinct trial")):
        if where.any():
            axes.plot(*np.nonzero(where), sign, color=INK, markersize=3.5, markeredgewidth=0.7, label=name)
    strip, steps = canvas.scale(label), np.linspace(-reach, reach, 22)
    strip.pcolormesh([0, 1], steps, np.linspace(-1, 1, 21)[:, None], cmap=_DIVERGING, edgecolors="face", lw=0.3)
    strip.set_xticks([])
    strip.yaxis.tick_right()
    strip.yaxis.set_major_locator(MaxNLocator(5, symmetric=True, steps=[1, 2, 5, 10]))
    strip.yaxis.set_label_coords(4.6, 0.5)
    strip.spines[:].set_visible(False)


def _star(axes: Axes, x: Any, y: Any, label: str) -> None:
    look = {"markerfacecolor": "white", "markeredgecolor": INK, "markersize": 12, "clip_on": False, "zorder": 5}
    axes.plot([x], [y], "*", label=label, **look)  # type: ignore[arg-type]
