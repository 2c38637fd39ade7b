"""Markov chains of any order, on labels or on bucketed moves."""

import math
from dataclasses import KW_ONLY
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from manypaths.core.errors import InputError, ModelMismatch, whole_number
from manypaths.core.execution import Runner
from manypaths.core.market import Market
from manypaths.core.paths import PathSource, steps_for
from manypaths.core.result import result
from manypaths.models.base import Row, history_for
from manypaths.models.draws import Chain, fill_members
from manypaths.models.dynamics import Driven, split
from manypaths.models.parameters import array, initial_law, probabilities
from manypaths.models.recursions import planes
from manypaths.models.simulation import draw_all

_PER_PARAMETER = 5  # transitions wanted for each free probability
_BUCKETS = 5
_MOST_ORDER = 20


@result
class MarkovChain(Driven):
    """A chain whose next state depends on the last `order` states. Its paths are labels, or with `moves` a market.

    Parameters
    ----------
    transitions : array, (states ** order, states)
        A row for each context: the last states, oldest first, read as the digits of the row's number.
    initial : array, optional
        The probability of each context at step 0. By default the chain's long-run one.
    labels : sequence, optional
        The states' names; 0, 1, 2 and so on by default.
    moves : a number or a sample for each state, optional
        Log returns for prices, changes for levels. A period in a state draws one of that state's moves.
    kind, start, reversion, level
        With `moves`. Levels close the fraction `reversion` of their gap to `level` in each period.

    Examples
    --------
    >>> chain = MarkovChain.fit_labels(["bull", "bull", "bull", "bear"] * 50, order=3)
    >>> sorted(chain.simulate(paths=1, steps=4)[0].tolist())
    ['bear', 'bull', 'bull', 'bull']
    >>> MarkovChain([[0.6, 0.4], [0.4, 0.6]], moves=[-0.01, 0.01]).simulate(paths=2, steps=5)[:, 0].tolist()
    [100.0, 100.0]
    """

    bulky = ("moves",)
    derived = ("order",)

    transitions: np.ndarray
    _: KW_ONLY
    initial: Any = None
    labels: Any = None
    moves: Any = None
    periods: int | None = None  # of the labels that it was fitted to: the default length of a path

    def __post_init__(self) -> None:
        transitions = probabilities("transitions", self.transitions, 2)
        contexts, count = transitions.shape
        if count < 2 or contexts < count or count ** round(math.log(contexts, count)) != contexts:
            raise InputError(
                f"transitions has shape {transitions.shape}. Give a column for each of at least two states, and "
                "states ** order rows."
            )
        labels, moves = _per_state("labels", self.labels, count), _per_state("moves", self.moves, count)
        if labels is not None and len(set(map(repr, labels))) < count:
            raise InputError(f"labels repeats a name: {labels}. Give each state its own.")
        if moves is not None:
            moves = tuple(array("moves", sample, 0, 1).reshape(-1) for sample in moves)
            for sample in moves:
                sample.flags.writeable = False
        initial = None if self.initial is None else initial_law(self.initial, transitions)
        if self.kind == "labels":  # a chain of labels that has just been given moves
            vars(self)["kind"] = "prices"
        dynamics = {"kind": "labels"} if moves is None else self._dynamics(1)
        self._settle(transitions=transitions, initial=initial, labels=labels, moves=moves, **dynamics)

    @classmethod
    def fit(cls, market: Any, *, order: int = 1, buckets: int | None = None) -> "MarkovChain":
        """Fit the moves of a `Market` or a bare series of prices, in `buckets` of equal count (by default up to 5).

        Levels revert only if the history is shown to. Text, categories, booleans and a few whole numbers that keep
        recurring are labels, and go to `fit_labels`.
        """
        order = whole_number("order", order, 1, _MOST_ORDER)
        if buckets is None and _holds_labels(market):
            return cls.fit_labels(market, order=order)
        market = history_for("MarkovChain", market, least=2 * _PER_PARAMETER + 2, single=True)
        innovations, fields = split(market, echoing=True)
        moves = innovations[:, 0]
        if buckets is None:
            buckets = max([2, *(count for count in range(2, _BUCKETS + 1) if _needed(count, order) <= len(moves))])
        _refuse_order(whole_number("buckets", buckets, 2, len(moves)), order, len(moves), "buckets")
        codes = _bucket(moves, buckets)
        count = int(codes.max()) + 1
        if count < buckets:
            fields["notes"] += (f"So many moves are equal that they fill {count} buckets, not {buckets}.",)
        # Joining the end to the start makes the buckets' shares stationary, so paths keep the history's drift.
        transitions, initial, notes = _count(np.concatenate([codes, codes[:order]]), count, order, wrapped=True)
        fields["notes"] += notes
        return cls(transitions, initial=initial, moves=[moves[codes == code] for code in range(count)], **fields)

    @classmethod
    def fit_labels(cls, sequence: Any, *, order: int = 1, labels: Any = None) -> "MarkovChain":
        """Fit a sequence of labels, such as regimes or book states. `labels` may list states that it never shows.

        Paths start from the sequence's own frequencies. A context that is never left borrows from a shorter one.
        """
        order = whole_number("order", order, 1, _MOST_ORDER)
        codes, labels, notes = _encode(sequence, labels)
        seen, periods = len(np.unique(codes)), len(codes)
        if seen < 2:
            raise ModelMismatch("The sequence never changes state, so it has no chain to fit. Pass a longer one.")
        notes += [f"State {labels[code]!r} never occurs." for code in np.setdiff1d(range(len(labels)), codes)]
        if order > 1 or len(labels) ** 2 > max(periods, 100):
            _refuse_order(len(labels), order, periods - order, "states")
        elif periods <= _needed(seen, 1):
            notes.append(f"{periods} labels are few for {seen} states, so the probabilities are rough.")
        transitions, initial, borrowed = _count(codes, len(labels), order, wrapped=False)
        return cls(transitions, initial=initial, labels=labels, periods=periods, notes=(*notes, *borrowed))

    @property
    def order(self) -> int:
        """How many past states the next one depends on."""
        return round(math.log(*self.transitions.shape))

    @cached_property
    def _chain(self) -> Chain:
        return Chain(initial_law(self.initial, self.transitions), self.transitions)

    @cached_property
    def _members(self) -> tuple[np.ndarray, np.ndarray]:
        return np.concatenate(self.moves), np.cumsum([0, *map(len, self.moves)])

    def fill(self, out: np.ndarray, rng: np.random.Generator) -> None:
        if self.moves is None:
            raise InputError(
                "This chain draws labels, which cannot be traded or compared with a market. Call its own simulate, "
                "give each state its moves, or fit an mp.Market."
            )
        with planes(out, 1) as moves:
            states = np.empty(moves.shape[1:], np.uint32)
            self._chain.fill(states, rng)
            fill_members(moves, rng, states, *self._members)
            self._integrate(moves)

    def simulate(
        self,
        *,
        paths: int = 1000,
        steps: int | None = None,
        seed: int = 0,
        workers: int | None = None,
        executor: Any = None,
    ) -> np.ndarray:
        """(paths, steps) of labels; with `moves`, of prices or levels that start at step 0."""
        if self.moves is not None:
            return super().simulate(paths=paths, steps=steps, seed=seed, workers=workers, executor=executor)
        steps = steps_for(self, self.periods if steps is None else steps)
        source = PathSource(self._chain, paths, steps, seed)
        codes = draw_all(source, Runner(executor, workers), np.int32)
        return codes if self.labels is None else pd.Index(self.labels, tupleize_cols=False).to_numpy()[codes]

    def _rows(self) -> list[Row]:
        count = self.transitions.shape[1]
        names = self.labels or range(count)
        rows: list[Row] = [("states", count, ""), ("order", self.order, "periods")]
        if self.order == 1:
            rows += [(f"after {name!r}", row, "") for name, row in zip(names[:6], self.transitions, strict=False)]
        if self.moves is None:
            return [*rows, ("labels", [repr(name) for name in names], "")]
        means = [float(sample.mean()) for sample in self.moves]
        return [*rows, ("mean move", means, f"{self._unit} per period, by state"), *self._dynamics_rows()]


def _per_state(name: str, value: Any, count: int) -> tuple[Any, ...] | None:
    if value is None:
        return None
    if isinstance(value, str) or not np.iterable(value) or len(entries := tuple(value)) != count:
        raise InputError(f"{name} must have one entry for each of the {count} states.")
    return tuple(entry.item() if isinstance(entry, np.generic) else entry for entry in entries)


def _as_series(sequence: Any) -> pd.Series | None:
    if isinstance(sequence, pd.DataFrame):
        return sequence.iloc[:, 0] if sequence.shape[1] == 1 else None
    if isinstance(sequence, Market | str | dict | set) or not np.iterable(sequence):
        return None
    try:
        return pd.Series(sequence.to_pandas() if hasattr(sequence, "to_pandas") else sequence)
    except (TypeError, ValueError):
        return None


def _holds_labels(data: Any) -> bool:
    series = _as_series(data)
    if series is None or series.empty:
        return False
    held = pd.api.types.infer_dtype(series)
    if held == "integer" or (held == "floating" and (series.dropna() % 1 == 0).all()):
        # Prices in whole ticks visit far more values than this
        return series.nunique() ** 2 * _PER_PARAMETER <= max(len(series), 50)
    if held == "string":
        return bool(pd.to_numeric(series, errors="coerce").isna().all())
    return held in ("categorical", "boolean")


def _encode(sequence: Any, labels: Any) -> tuple[np.ndarray, tuple[Any, ...], list[str]]:
    series = _as_series(sequence)
    if series is None:
        raise InputError("Pass the labels as one list, array or series, oldest first.")
    for row in np.flatnonzero(series.isna())[:1]:
        raise InputError(f"The label in row {row} is missing. Drop the row, or give gaps a label of their own.")
    notes = []
    if isinstance(series.index, pd.DatetimeIndex) and not series.index.is_monotonic_increasing:
        series, notes = series.sort_index(kind="stable"), ["Sorted the labels by date, oldest first."]
    try:
        states = pd.Categorical(series).categories if labels is None else pd.Index(list(labels)).unique()
        codes = states.get_indexer(series)
    except TypeError:
        raise InputError("Labels must be text or numbers, one for each period; labels= is a list of them.") from None
    for row in np.flatnonzero(codes < 0)[:1]:
        raise InputError(f"Row {row} holds {series.iloc[row]!r}, which labels does not list. Add it there.")
    return codes.astype(np.int64), tuple(states.tolist()), notes


def _bucket(moves: np.ndarray, buckets: int) -> np.ndarray:
    """Buckets of equal count, except that equal moves stay together."""
    _, value, ties = np.unique(moves, return_inverse=True, return_counts=True)
    middle = (ties.cumsum() - ties / 2) / len(moves)
    return np.unique((middle * buckets).astype(np.int64), return_inverse=True)[1][value]


def _needed(count: int, order: int) -> int:
    return int(_PER_PARAMETER * count**order * (count - 1))


def _refuse_order(count: int, order: int, transitions: int, what: str) -> None:
    if transitions < _needed(count, order):
        most = max([0, *(lower for lower in range(1, order) if _needed(count, lower) <= transitions)])
        raise ModelMismatch(
            f"Order {order} with {count:,} {what} needs {_needed(count, order):,} transitions, {_PER_PARAMETER} for "
            f"each probability, and there are {max(transitions, 0):,}. Use {f'order {most}, ' if most else ''}"
            f"fewer {what} or a longer history."
        )


def _count(
    codes: np.ndarray, count: int, order: int, *, wrapped: bool
) -> tuple[np.ndarray, np.ndarray, tuple[str, ...]]:
    """Transition probabilities, the contexts' frequencies, and a note on contexts that are never left."""
    transitions, runs = np.bincount(codes, minlength=count)[None] / len(codes), codes
    for length in range(1, order + 1):
        contexts, runs = runs, runs[:-1] * count + codes[length:]
        tally = np.bincount(runs, minlength=count ** (length + 1)).reshape(-1, count)
        left = tally.sum(axis=1, keepdims=True)
        transitions = np.where(left > 0, tally / np.maximum(left, 1), np.tile(transitions, (count, 1)))
    visits = np.bincount(contexts[:-1] if wrapped else contexts, minlength=len(transitions))
    source = "the states' overall frequencies" if order == 1 else "a shorter context"
    stuck = int(((left[:, 0] == 0) & (visits > 0)).sum())
    notes = ("The last context occurs nowhere else, so it is never left. Its row is taken from " + source + ".",)
    return transitions, visits / visits.sum(), notes if stuck else ()
