"""The strategy on histories that did not happen: synthetic and stressed."""

from collections.abc import Sequence

import numpy as np

from manypaths.evaluate import curves
from manypaths.report.blocks import Chart
from manypaths.report.charts import marks
from manypaths.report.charts.canvas import BLUE, INK, ORANGE, SKY, SOFT, Canvas
from manypaths.report.words import Document, amount, capital, clipped, number, percent, size

_RANGES = "The dot is the median path, the bar the middle half and the line nine in ten"


def among_paths(run: Document) -> Chart:
    compounds, history = run["kind"] == "prices", run["historical_returns"]

    def draw(canvas: Canvas) -> None:
        axes = canvas.axes("Period")
        drawn = curves.thinned(None, compounds, paths=np.nan_to_num(run["sample_returns"]))
        usable = drawn["paths"][np.isfinite(run["sample_returns"]).all(axis=1)]
        marks.bundle(axes, drawn["x"], usable, f"{len(usable)} {clipped(run['model'], 24)} paths", alpha=0.9)
        shown = [usable]
        if history is not None:
            real = curves.thinned(None, compounds, history=history)
            axes.plot(real["x"], real["history"], color=BLUE, linewidth=1.9, label="History")
            shown.append(real["history"])
        marks.equity_axis(axes, compounds, *shown)
        axes.margins(x=0)
        canvas.legend(axes)

    if history is None:
        return Chart("The strategy on synthetic paths", "These are the first paths drawn, not a selection.", draw)
    reading = (
        "If the history runs above most of these paths, the backtest had a kind one: its Sharpe beats "
        f"{percent(run['percentile'])} of all {run['paths']:,}."
    )
    return Chart("The history among synthetic paths", reading, draw)


def distribution(run: Document) -> Chart:
    def draw(canvas: Canvas) -> None:
        axes = canvas.axes("Annual Sharpe", "Share of paths")
        marks.histogram(axes, _own_sharpes(run), f"{run['paths']:,} paths")
        marks.zero_line(axes, vertical=True)
        marks.upright(axes, run["summary"]["sharpe"]["median"], "Median", INK, "--")
        marks.upright(axes, run["historical_sharpe"], "History")
        canvas.legend(axes)

    reading = (
        f"The Sharpe of {clipped(run['winner'], 60)} is positive on {percent(run['positive_share'])} of the paths."
    )
    return Chart("The Sharpe across the paths", reading, draw)


def side_by_side(generators: Sequence[Document], figure: str) -> Chart:
    """`figure` is "sharpe" or "max_drawdown". Every generator must have run."""
    runs, is_sharpe = [one["run"] for one in generators], figure == "sharpe"
    compounds = runs[0]["kind"] == "prices"

    def draw(canvas: Canvas) -> None:
        medians = [run["summary"][figure]["median"] for run in runs]
        figures = [f"median {number(median) if is_sharpe else size(median, compounds)}" for median in medians]
        label = "Annual Sharpe" if is_sharpe else "Deepest drawdown" + ", in units of P&L" * (not compounds)
        axes = marks.named_rows(canvas, label, [one["name"] for one in generators], figures)
        for binds, colour, name in ((True, BLUE, "Binds"), (False, SOFT, "Shown only")):
            rows = [row for row, one in enumerate(generators) if one["binds"] == binds]
            marks.ranges(axes, rows, [runs[row][figure] for row in rows], colour, name, filled=binds)
        if is_sharpe:
            marks.upright(axes, runs[0]["historical_sharpe"], "History", ORANGE, "--")
        elif compounds:
            marks.shares(axes.xaxis)
        canvas.legend(axes)

    height = max(2.9, marks.rows_height(len(runs)))
    if is_sharpe:
        return Chart("The Sharpe on each generator", f"{_RANGES}; only those that bind decide the link.", draw, height)
    reading = "Each path's deepest fall from a peak; size the position for the right-hand ends of these lines."
    return Chart("The drawdown on each generator", reading, draw, height)


def fit(report: Document) -> Chart:
    checks = report["checks"]

    def draw(canvas: Canvas) -> None:
        names = [capital(check["name"]) for check in checks]
        figures = [amount(check["history"]) + " (miss)" * (not check["ok"]) for check in checks]
        axes = marks.named_rows(canvas, "", names, figures)
        axes.hlines(range(len(checks)), -1, 1, color=SKY, linewidth=5, label="The paths' range")
        for ok, sign, colour, label in ((True, "o", BLUE, "History, inside"), (False, "X", ORANGE, "History, outside")):
            if rows := [row for row, check in enumerate(checks) if check["ok"] == ok]:
                axes.plot([_place(checks[row]) for row in rows], rows, sign, color=colour, markersize=7, label=label)
        axes.set_xlim(-2.2, 2.2)
        axes.set_xticks([-2, -1, 0, 1, 2], ["far below", "low", "median", "high", "far above"])
        canvas.legend(axes)

    reading = (
        f"{clipped(report['model'], 40)} reproduces {len(report['reproduces'])} of {len(checks)} statistics: those on "
        "which the history lies within the range of its paths."
    )
    return Chart("Does the model look like the history?", reading, draw, marks.rows_height(len(checks)))


def scenarios(stress: Document) -> Chart:
    outcomes = in_order(stress)

    def draw(canvas: Canvas) -> None:
        names, figures = [one["name"] for one in outcomes], [f"mean {number(one['sharpe'])}" for one in outcomes]
        axes = marks.named_rows(canvas, "Annual Sharpe", names, figures)
        for positive, colour, label in ((True, BLUE, "Stays positive"), (False, ORANGE, "Breaks")):
            rows = [row for row, one in enumerate(outcomes) if one["positive"] == positive]
            # A path on which the strategy raised scores 0, as it does in the mean.
            marks.ranges(axes, rows, [np.nan_to_num(outcomes[row]["sharpes"]) for row in rows], colour, label, positive)
        canvas.legend(axes)

    reading = f"{_RANGES}, over at most five years; a scenario breaks it when the mean is not clearly above zero."
    return Chart("The Sharpe under each stress", reading, draw, marks.rows_height(len(outcomes)))


def in_order(stress: Document) -> list[Document]:
    """The unstressed outcome, then the scenarios from worst to mildest."""
    return [stress["base"], *sorted(stress["scenarios"].values(), key=lambda one: one["sharpe"] or 0.0)]


def _own_sharpes(run: Document) -> np.ndarray:
    sharpe = run["sharpe"]
    return sharpe if sharpe.ndim == 1 else sharpe[:, list(run["labels"]).index(run["winner"])]


def _place(check: Document) -> float:
    """-1 and 1 are the ends of the paths' range."""
    history, median = check["history"] or 0.0, check["median"] or 0.0
    reach = abs((check["high" if history > median else "low"] or 0.0) - median)
    distance = abs(history - median) / reach if reach else 2.0 * (history != median)
    # A narrow miss is moved clear of the range, so that it is never mistaken for a fit.
    return float(np.sign(history - median) * (min(distance, 1) if check["ok"] else np.clip(distance, 1.1, 2)))
