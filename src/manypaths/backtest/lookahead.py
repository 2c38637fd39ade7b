"""Catch a rule that peeks, by changing the future and watching its past positions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from manypaths.backtest.engine import Backtest, Traded
from manypaths.core.errors import InputError, LookAheadError
from manypaths.core.execution import Runner
from manypaths.core.random import stream
from manypaths.core.trials import label_of

_CONFIGURATIONS, _CUTS_IN_ALL, _CUTS_FOR_LEADER = 32, 40, 16
_JUMP = 6  # deviations
_COIN_FLIPS, _CERTAIN = 40_000, 5  # periods, and standard errors


def check_look_ahead(
    backtest: Backtest, series: np.ndarray, working: Sequence[int], leader: int, runner: Runner
) -> None:
    """Probe the leading configuration hard, and enough of the others to cover every parameter value."""
    if backtest.strategy.built_in:
        return
    chosen = dict.fromkeys([leader, *working[:: max(1, len(working) // _CONFIGURATIONS)]])
    seen = {item for index in chosen for item in _items(backtest, index)}
    for index in working:
        if len(chosen) < 4 * _CONFIGURATIONS and not seen.issuperset(items := _items(backtest, index)):
            chosen[index] = None
            seen.update(items)
    cuts = max(3, _CUTS_IN_ALL // len(chosen))
    tasks = [(index, max(cuts, _CUTS_FOR_LEADER) if index == leader else cuts) for index in chosen]
    runner.map(
        _Probe(backtest, series, leader), tasks, label="Look-ahead check", holds_gil=not backtest.strategy.compiled
    )


def _items(backtest: Backtest, index: int) -> list[tuple[str, str]]:
    return [(name, repr(value)) for name, value in backtest.configurations[index].items()]


@dataclass(frozen=True)
class _Probe:
    backtest: Backtest
    series: np.ndarray
    leader: int

    def __call__(self, task: tuple[int, int]) -> None:
        index, count = task
        rng, base = stream(0, "look-ahead", index), self.backtest.trade(self.series, index)
        name = f"{self.backtest.strategy.name} ({label_of(self.backtest.configurations[index])})"
        if _first_difference(base.output, self.backtest.trade(self.series, index).output) is not None:
            raise InputError(f"{name} gives different results on the same series. Seed its random numbers inside it.")
        is_box = self.backtest.strategy.output == "returns"
        for cut in self._cuts(base, count, rng):
            for future in self._futures(cut, rng):
                other = self._try(future, index)
                row = None if other is None else _first_difference(base.output[: cut + 1], other.output[: cut + 1])
                if row is not None:
                    raise LookAheadError(
                        f"{name} looks ahead: its result at row {row} changed when only the rows after {cut} did. "
                        "Look for a shift the wrong way, a statistic of the whole series, a centred window, a "
                        "backward fill, or a negative index."
                        + " Each return belongs in the row where its period ends."
                        * is_box
                    )
        if is_box and index == self.leader and self._knows_the_move(index, rng):
            raise LookAheadError(
                f"{name} looks ahead: it profits from the size of pure coin flips. Either it trades before the close "
                "is known, so shift its positions one row later, or it fills stops at prices that the closes skipped."
            )

    def _cuts(self, base: Traded, count: int, rng: np.random.Generator) -> list[int]:
        """Rows where the rule trades, where it holds, and anywhere: a peek may matter only in some states."""
        rows = np.arange(min(base.warm_up, len(self.series) - 2), len(self.series) - 1)
        held = np.nan_to_num(base.output).reshape(len(self.series), -1)
        pools = [rows[(held[rows] != held[rows - 1]).any(axis=1)], rows, rows[held[rows].any(axis=1)]]
        picks = [int(rng.choice(pool if len(pool := pools[turn % 3]) else rows)) for turn in range(count)]
        return [*picks, base.warm_up // 2] if base.warm_up and count > 3 else picks

    def _futures(self, cut: int, rng: np.random.Generator) -> list[np.ndarray]:
        """The same past, then a jump and a lasting drift: once up, once down."""
        steps = self._steps()
        noise = rng.permutation(steps)[: len(steps) - cut]
        push = np.cumsum(np.append(_JUMP, np.full(len(noise) - 1, min(0.5, 100 / len(noise)))))
        push = np.multiply.outer(push, steps.std(axis=0) * rng.choice([-1, 1], steps.shape[1:]))
        return [self._joined(cut, side * (push + np.cumsum(noise, axis=0))) for side in (1, -1)]

    def _knows_the_move(self, index: int, rng: np.random.Generator) -> bool:
        """On coin-flip markets, only a position that has seen the move earns more when the move is larger."""
        sizes, scores = np.abs(self._steps()), []
        if prices := self.backtest.kind == "prices":
            sizes *= np.minimum(1, 0.01 / sizes.std(axis=0))  # so that log returns are as good as linear
            sizes = np.minimum(sizes, 0.5)
        for _ in range(min(max(_COIN_FLIPS // len(sizes), 2), 24)):
            moves = rng.permutation(sizes) * rng.choice([-1, 1], sizes.shape)
            traded = self._try(self._joined(0, np.cumsum(np.log1p(moves) if prices else moves, axis=0)), index)
            if traded is not None:
                size = np.abs(moves).reshape(len(moves), -1).sum(axis=1)
                scores.append((traded.returns - traded.returns.mean()) * (size - size.mean()))
        pooled = np.concatenate([[0.0], *scores])
        return bool(pooled.sum() > _CERTAIN * np.linalg.norm(pooled))

    def _steps(self) -> np.ndarray:
        return np.diff(np.log(self.series) if self.backtest.kind == "prices" else self.series, axis=0)

    def _joined(self, cut: int, change: np.ndarray) -> np.ndarray:
        last = self.series[cut]
        future = last * np.exp(np.clip(change, -30, 30)) if self.backtest.kind == "prices" else last + change
        return np.concatenate([self.series[: cut + 1], future])

    def _try(self, series: np.ndarray, index: int) -> Traded | None:
        try:
            return self.backtest.trade(series, index)
        except Exception:  # a rule may refuse a made-up future; that is not peeking
            return None


def _first_difference(one: np.ndarray, other: np.ndarray) -> int | None:
    if np.array_equal(one, other, equal_nan=True):
        return None
    one, other = np.nan_to_num(one), np.nan_to_num(other)
    rows = np.argwhere(np.abs(one - other) > 1e-7 * np.abs(one).max())
    return int(rows[0, 0]) if len(rows) else None
