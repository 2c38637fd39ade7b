"""Is it luck, and does the choice among the trials hold up?"""

import numpy as np
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from manypaths.core.text import counted
from manypaths.report.blocks import Chart
from manypaths.report.charts import marks
from manypaths.report.charts.canvas import BLUE, INK, ORANGE, PALE, SAND, SKY, SOFT, Canvas, tick
from manypaths.report.words import Document, beside, number, percent
from manypaths.stats.sharpe import DSR_HURDLE

_DOTS, _QUANTILES = 700, 200


def luck(test: Document, who: str = "winner") -> Chart:
    hedged = " after exposure to the benchmark" * test["against_benchmark"]

    def draw(canvas: Canvas) -> None:
        axes = canvas.axes(f"Annual Sharpe{hedged}", "Share of searches")
        marks.histogram(axes, test["best_by_luck"], "Best by luck alone")
        marks.upright(axes, test["critical_sharpe"], "The bar", INK, "--")
        marks.upright(axes, test["sharpe"], who.capitalize())
        canvas.legend(axes)

    reading = (
        f"This is the best that {counted(test['trials'], 'such trial')} would show with no edge; the {who} must lie "
        f"right of the bar, which luck passes {100 * test['level']:g}% of the time."
    )
    return Chart("What luck alone would find", reading, draw)


def replay(replayed: Document, who: str = "winner") -> Chart:
    own, theirs = ("blend_sharpe", "blend_sharpes") if who == "blend" else ("sharpe", "best_sharpes")

    def draw(canvas: Canvas) -> None:
        axes = canvas.axes("Annual Sharpe from timing, drift taken out", "Share of markets")
        marks.histogram(axes, replayed[theirs], f"{who.capitalize()}s on shuffled markets")
        marks.upright(axes, replayed[own], f"Real {who}")
        canvas.legend(axes)

    reading = (
        f"The search was repeated on {replayed['replays']:,} markets with the same moves in another order; "
        f"a {who} with real timing lies to the right of nearly all of theirs."
    )
    return Chart("The same search on shuffled markets", reading, draw)


def deflation(dsr: Document, least: float | None = None) -> Chart:
    hurdle = DSR_HURDLE if least is None else least

    def draw(canvas: Canvas) -> None:
        axes = canvas.axes("Number of trials (log scale)", "Deflated Sharpe Ratio")
        axes.plot(dsr["by_trials"]["trials"], dsr["by_trials"]["value"], color=BLUE)
        here = f"At {counted(dsr['trials'], 'trial')}: {beside(dsr['value'], hurdle, 3)}"
        axes.plot([dsr["trials"]], [dsr["value"]], "o", color=BLUE, markersize=7, clip_on=False, label=here)
        axes.axhline(hurdle, color=INK, linestyle="--", linewidth=1.1, label=f"Hurdle: {hurdle:g}")
        axes.set(xscale="log", ylim=(0, 1.03))
        axes.xaxis.set_major_locator(LogLocator(numticks=7))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter(FuncFormatter(tick))
        canvas.legend(axes)

    reading = "The confidence that the Sharpe is more than the best of so many tries; it falls as more are counted"
    if (breaking := dsr["breaking_trials"]) == 1:
        reading += f", and is below {DSR_HURDLE} even with no search"
    elif breaking is not None:
        reading += f", and is below {DSR_HURDLE} from {breaking:,} trials"
    return Chart("The Deflated Sharpe Ratio against the trial count", f"{reading}.", draw)


def logits(pbo: Document) -> Chart:
    values = pbo["logits"]

    def draw(canvas: Canvas) -> None:
        axes = canvas.axes("Logit of the winner's rank out of sample", "Share of splits")
        # Zero is an edge, and a logit of exactly zero counts as overfit, so it falls on the left.
        side = np.linspace(0, max(float(np.abs(values).max()), 0.1) * 1.02, min(14, pbo["trials"] + 2))
        bad, good = values[values <= 0], values[values > 0]
        marks.histogram(axes, bad, f"Median or worse: {percent(pbo['value'])}", -side[::-1], SAND, len(values))
        for patch in axes.patches:
            patch.set(hatch="////", edgecolor=ORANGE, linewidth=0)
        marks.histogram(axes, good, f"Better: {percent(1 - pbo['value'])}", side, SKY, len(values))
        axes.set_xlim(-side[-1], side[-1])
        marks.zero_line(axes, vertical=True)
        canvas.legend(axes)

    reading = (
        f"Each of {pbo['splits']:,} splits picks the best trial on half the history and ranks it on the other half; "
        "the hatched share is the Probability of Backtest Overfitting (PBO)."
    )
    return Chart("Where each split's winner ranks afterwards", reading, draw)


def against_noise(pbo: Document, limit: float = 0.5, plain: Document | None = None) -> Chart:
    low, high = pbo["no_edge_range"]

    def draw(canvas: Canvas) -> None:
        axes = canvas.axes("Blocks that the history is cut into", "PBO")
        counts = [int(count) for count in pbo["by_blocks"]]
        axes.axhspan(low, high, color=PALE, linewidth=0, label=f"No edge: {number(low)} to {number(high)}")
        axes.axhline(limit, color=INK, linestyle="--", linewidth=1.1, label=f"Limit: {number(limit)}")
        axes.plot(counts, list(pbo["by_blocks"].values()), ".-", color=BLUE, linewidth=0.9, clip_on=False)
        here = f"{'Stratified ' * pbo['stratified']}PBO: {beside(pbo['value'], limit, 2)}"
        axes.plot([pbo["blocks"]], [pbo["value"]], "o", color=BLUE, markersize=8, clip_on=False, label=here)
        if plain:
            label = f"Plain PBO: {number(plain['value'])}"
            axes.plot([plain["blocks"]], [plain["value"]], "D", color=ORANGE, clip_on=False, label=label)
        axes.set(ylim=(0, 1), xticks=sorted({*counts, pbo["blocks"]}))
        canvas.legend(axes)

    place = "below it" if pbo["value"] < low else "above it" if pbo["value"] > high else "inside it, as noise would be"
    reading = f"Nine in ten sweeps like this one with no edge have a PBO in the grey band; this one is {place}."
    return Chart("PBO against its range on pure noise", reading, draw)


def degradation(pbo: Document) -> Chart:
    def draw(canvas: Canvas) -> None:
        axes = canvas.axes(f"{_score(pbo)} in sample", "Out of sample")
        # Neighbouring splits are alike, so a stride would not be a fair sample.
        some = np.random.default_rng(0).permutation(pbo["splits"])[:_DOTS]
        x, y = pbo["in_sample"][some], pbo["out_of_sample"][some]
        label = "Splits" if len(some) == pbo["splits"] else f"{len(some)} of the splits"
        axes.plot(x, y, "o", color=BLUE, alpha=0.35, markersize=3, markeredgewidth=0, label=label)
        if len(known := marks.finite(x)):
            ends = [known.min(), known.max()]
            axes.plot(ends, ends, color=INK, linestyle="--", linewidth=1.1, label="As good as in sample")
        marks.zero_line(axes)
        canvas.legend(axes)

    reading = (
        f"Winners below zero lost money afterwards ({percent(pbo['probability_of_loss'])} of splits); a downward "
        "slope is normal, since the two halves share one total."
    )
    return Chart("What each split's winner keeps", reading, draw)


def dominance(pbo: Document) -> Chart:
    def draw(canvas: Canvas) -> None:
        axes = canvas.axes(f"{_score(pbo)} out of sample", "Share of splits below")
        levels = np.linspace(0, 1, _QUANTILES)
        for name, label, colour, style in (
            ("out_of_sample", "Picking the best", BLUE, "-"),
            ("average_out_of_sample", "The average trial", SOFT, "--"),
        ):
            if len(scores := marks.finite(pbo[name])):
                points = np.quantile(scores, levels, method="inverted_cdf")
                axes.plot(points, levels, color=colour, linestyle=style, label=label)
        marks.shares(axes.yaxis)
        marks.zero_line(axes, vertical=True)
        canvas.legend(axes)

    ahead = float(np.mean(np.sort(pbo["out_of_sample"]) > np.sort(pbo["average_out_of_sample"])))
    found = f"here it does over {percent(ahead)} of its height, which falls short of dominance"
    if pbo["dominance"]["first_order"]:
        found = "here it does throughout (first-order dominance)"
    elif pbo["dominance"]["second_order"]:
        found = "here it does on balance (second-order dominance)"
    reading = f"Choosing pays where the solid curve lies to the right of the dashed one; {found}."
    return Chart("Picking the best against not picking", reading, draw)


def overfitting(pbo: Document, limit: float = 0.5, plain: Document | None = None) -> list[Chart]:
    return [logits(pbo), against_noise(pbo, limit, plain), degradation(pbo), dominance(pbo)]


def _score(pbo: Document) -> str:
    metric = {"sharpe": "Sharpe", "sortino": "Sortino"}.get(pbo["metric"], "score")
    return f"{'Annual' if pbo['annual'] else 'Per-period'} {metric}" if metric != "score" else "Score"
