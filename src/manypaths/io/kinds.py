"""What the numbers are, from how they behave: levels remember their last value, and returns do not."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from manypaths.core.errors import InputError
from manypaths.core.text import counted, listed
from manypaths.io import names
from manypaths.io.sheet import Sheet

KINDS = ("returns", "percent", "equity", "pnl", "prices", "levels", "trades")
CUMULATIVE = ("equity", "prices", "levels")
# No strategy is this volatile, so numbers that are must be in larger units.
MOST_ANNUAL_VOLATILITY, MOST_PERIOD_VOLATILITY = 3.0, 0.35
_SAY = "Pass --kind (kind= in Python):"


@dataclass
class Guess:
    """A kind, the evidence for it, and the columns that behave otherwise."""

    kind: str
    why: str
    odd: list[str] = field(default_factory=list)


@dataclass
class Behaviour:
    """One entry for each column that varies."""

    labels: np.ndarray
    deviation: np.ndarray
    lowest: np.ndarray
    price_like: np.ndarray  # positive, and stays near its last value
    wandering: np.ndarray  # stays near its last value, whatever its sign
    drifting: np.ndarray  # does so less surely: evidence about a whole table, not about one column in it
    unclear: np.ndarray  # large and positive, but forgets its last value
    surely_prices: np.ndarray  # on evidence enough to overrule a declared kind
    surely_running: np.ndarray


def behaviour(frame: pd.DataFrame) -> Behaviour:
    """Measure every column, ignoring its blanks."""
    values = frame.to_numpy()
    step = max(1, 250_000 // max(1, len(values)))
    measures = np.hstack([_measure(values[:, at : at + step]) for at in range(0, values.shape[1], step)])
    varies = measures[2] > 1e-12 * np.abs(measures[1])
    count, mean, deviation, lowest, memory, positive = measures[:, varies]
    short = count < 30
    wandering = memory > np.clip(1 - 15 / count, 0.75, 0.95)
    # Oil has closed below zero, and an account may end at it.
    large = (mean > 0.5) & ((lowest > 0) | (positive > 0.9) & wandering)
    steady = (lowest > 0) & (mean > 2 * deviation) & (memory > 0.5)
    price_like = large & (short & (mean > 5 * deviation) | (memory > 0.3)) | steady | wandering & (lowest > 0)
    unclear, sure = large & ~price_like, large & steady
    labels = frame.columns.to_numpy()[varies]
    drifting = price_like | (memory > np.clip(1 - 20 / count, 0.65, 0.75))
    return Behaviour(labels, deviation, lowest, price_like, wandering | price_like, drifting, unclear, sure, wandering)


def _measure(values: np.ndarray) -> np.ndarray:
    values = np.ascontiguousarray(values)
    present = ~np.isnan(values)
    if present.all() and len(values):
        count, mean = np.full(values.shape[1], len(values)), values.mean(axis=0)
        centred = values - mean
        steps = np.diff(centred, axis=0)
    else:
        count = np.maximum(present.sum(axis=0), 1)
        mean = np.nansum(values, axis=0) / count
        # Close up each column, so that neighbours across a blank are compared.
        order = np.argsort(~present, axis=0, kind="stable")
        centred = np.take_along_axis(np.where(present, values - mean, 0), order, 0)
        steps = np.diff(centred, axis=0) * np.take_along_axis(present, order, 0)[1:]
    variance = np.einsum("ij,ij->j", centred, centred) / count
    change = np.einsum("ij,ij->j", steps, steps) / count
    memory = 1 - np.divide(change, 2 * variance, out=np.ones_like(change), where=variance > 0)
    lowest = np.fmin.reduce(values, initial=np.inf)
    return np.array([count, mean, np.sqrt(variance), lowest, memory, (values > 0).sum(axis=0) / count])


def guess_kind(sheet: Sheet, sources: list[str], periods_per_year: float | None) -> Guess:
    """The kind that most columns show. `sources` are the names of the columns in the file."""
    seen = behaviour(sheet.frame)
    if not len(seen.labels):
        if len(sheet.frame) < 3:
            raise InputError(
                f"It has only {counted(len(sheet.frame), 'row')}. Pass a longer record, with periods down the rows."
            )
        return Guess("prices" if sheet.frame.min().min() > 0.5 else "returns", "of their size alone: none varies")

    def all_named(pattern: str) -> bool:
        return all(names.is_named(source, pattern) for source in sources)

    if seen.unclear.mean() >= 0.5:
        raise InputError(
            f"Column {seen.labels[seen.unclear][0]!r} is always positive, like prices, but does not stay near its last "
            f"value as they do. {_SAY} prices, equity, percent or pnl. From growth factors such as 1.01, subtract 1."
        )
    if seen.drifting.mean() > 0.5 and all_named(names.RETURNS):
        raise InputError(
            f"Column {sources[0]!r} is named as returns, but each value stays near the last, as in an equity curve. "
            f"{_SAY} returns, percent, equity, or levels for a running total."
        )
    if seen.drifting.mean() > 0.5:
        odd = seen.labels[~seen.drifting].tolist()
        if seen.price_like[seen.drifting].all() and not all_named(f"{names.RUNNING_PROFIT}|{names.PROFIT}|cum.*"):
            kind = "equity" if all_named(names.EQUITY) else "prices"
            return Guess(kind, "they are positive and each stays near the last", odd)
        return Guess("levels", "each stays near the last, as a spread or a running total does", odd)
    odd = seen.labels[seen.wandering | seen.unclear].tolist()
    if 1 < len(sources) <= 12 and len(names.named(sources, names.RETURNS)) == 1:
        odd += [label for label in seen.labels if label in sources and "ret" not in label.lower() and label not in odd]
    if sheet.fractions.issuperset(seen.labels):
        return Guess("returns", "they have percent signs", odd)
    if all_named(names.PROFIT) and not sheet.says_percent.issuperset(seen.labels):
        return Guess("pnl", "of the column's name", odd)
    plain = ~seen.wandering & np.array([label not in sheet.fractions for label in seen.labels])
    deviation = float(np.quantile(seen.deviation[plain], 0.5, method="lower")) if plain.any() else 0.0
    most = MOST_PERIOD_VOLATILITY
    if periods_per_year is not None:
        most = min(most, MOST_ANNUAL_VOLATILITY / min(periods_per_year, 365) ** 0.5)
    if sheet.says_percent.issuperset(seen.labels) and most / 10 < deviation <= 100 * most:
        return Guess("percent", "the header says so", odd)
    if deviation <= most and 2 * (seen.lowest[plain] < -1).sum() <= plain.sum():
        # A position or a signal, scored as if it were returns, would win the sweep.
        outsize = plain & (seen.deviation > max(most, 10 * deviation))
        odd += [label for label in seen.labels[outsize] if label not in odd]
        return Guess("returns", "they are small and do not stay near the last", odd)
    if deviation > 50 * most or (seen.lowest[plain] < -100).any():
        return Guess("pnl", f"a typical move of {deviation:.3g} is too large even for percent", odd)
    return Guess("percent", f"moves of about {deviation:.3g} are too large for fractions", odd)


def describe(guess: Guess) -> str:
    """The note that states a guess."""
    what = {"returns": "returns (0.01 is 1%)", "percent": "percent returns", "pnl": "profit and loss"}
    return f"Took the numbers for {what.get(guess.kind, guess.kind)}, because {guess.why}; --kind overrides this."


def mixed(guess: Guess) -> str:
    """Say that some columns are of another kind."""
    how = "do not behave like the other columns, which are levels"
    if guess.kind not in CUMULATIVE:
        how = "look like prices, equity, a rate or a signal, not like the returns beside them"
    return f"The values of {listed(guess.odd)} {how}. Choose columns with --column, or state the kind with --kind."
