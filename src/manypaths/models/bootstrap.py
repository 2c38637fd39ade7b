"""The block bootstrap."""

import math
from dataclasses import KW_ONLY
from functools import cached_property
from typing import Any

import numpy as np

from manypaths.core.blocklength import politis_white
from manypaths.core.errors import InputError, one_of, whole_number
from manypaths.core.result import result
from manypaths.models.base import Row, history_for
from manypaths.models.draws import fill_blocks
from manypaths.models.dynamics import Driven, split
from manypaths.models.parameters import array
from manypaths.models.recursions import planes

SCHEMES = ("circular", "stationary", "moving")
_HORIZONS_PER_BLOCK = 3
_MOST_GROWTH = 150
# Longer blocks replay enough of a random walk to reward a rule that was set with hindsight.
_ROOTS_PER_BLOCK = {"prices": 4, "levels": 2}
_FEWEST_BLOCKS = 5  # with fewer, paths are near copies of the history and their spread is too narrow


@result
class BlockBootstrap(Driven):
    """Paths stitched from blocks of the history's own moves, in whole rows for several assets.

    Parameters
    ----------
    moves : array, (periods,) or (periods, assets)
        Log returns for prices. For levels, the changes left after `reversion`.
    block : int
        Periods in a block; their mean number under the stationary scheme.
    scheme : {"circular", "stationary", "moving"}
        Moving blocks never wrap round, so they under-sample both ends of the history.
    kind, start, reversion, level
        Levels close the fraction `reversion` of their gap to `level` in each period.

    Examples
    --------
    >>> from manypaths.models import GBM
    >>> prices = GBM(mu=0.0003, sigma=0.01).simulate(paths=1, steps=2520)[0]
    >>> model = BlockBootstrap.fit(prices, horizon=100)
    >>> model.block, model.simulate(paths=10).shape
    (300, (10, 2520))
    """

    bulky = ("moves",)

    moves: np.ndarray
    block: int
    _: KW_ONLY
    scheme: str = "circular"

    def __post_init__(self) -> None:
        moves, block = array("moves", self.moves, 1, 2), whole_number("block", self.block)
        if 2 * block > len(moves):
            raise InputError(
                f"A block of {block:,} is over half of the {len(moves):,} moves, so every path would be much the "
                "history itself. Use a shorter block or a longer history."
            )
        scheme = one_of("scheme", self.scheme, SCHEMES)
        self._settle(moves=moves, block=block, scheme=scheme, **self._dynamics(moves[0].size))
        if self.kind == "prices" and np.abs(moves.cumsum(axis=0)).max() > _MOST_GROWTH:
            raise InputError(
                f"These moves compound to a factor beyond e^{_MOST_GROWTH}. Pass log returns as fractions, not "
                'percent, or kind="levels".'
            )

    @classmethod
    def fit(
        cls, market: Any, *, horizon: int | None = None, block: int | None = None, scheme: str = "circular"
    ) -> "BlockBootstrap":
        """Resample a `Market`, or a bare series or frame of prices.

        `horizon` is the strategy's look-back in periods: the default block spans three, since a rule has no edge
        while its look-back straddles a seam. Levels revert on the paths only if the history is shown to revert.
        """
        horizon = None if horizon is None else whole_number("horizon", horizon)
        moves, fields = split(history_for("BlockBootstrap", market, least=2 * _FEWEST_BLOCKS + 1))
        notes = []
        if block is None:
            block, reason = _default_block(moves, horizon, fields["kind"])
            notes.append(f"Chose blocks of {block:,} periods: {reason}.")
        if horizon is not None and whole_number("block", block) < 2 * horizon:
            notes.append(
                f"Blocks are under twice the look-back of {horizon:,}, so paths understate a slow rule's edge."
            )
        fields["notes"] += tuple(notes)
        return cls(moves[:, 0] if moves.shape[1] == 1 else moves, block, scheme=scheme, **fields)

    @property
    def assets(self) -> int:
        return int(self.moves[0].size)

    @cached_property
    def _table(self) -> np.ndarray:
        """A row for each asset. Scaling stretches of the prices spares a sum and an exponential at every step."""
        moves = np.insert(self.moves.reshape(len(self.moves), -1), 0, 0.0, axis=0).T.copy()
        return np.exp(moves.cumsum(axis=1)) if self.kind == "prices" else moves

    def fill(self, out: np.ndarray, rng: np.random.Generator) -> None:
        starts = len(self.moves) - (self.block - 1 if self.scheme == "moving" else 0)
        geometric, compound = self.scheme == "stationary", self.kind == "prices"
        with planes(out, self.assets) as drawn:
            drawn[:, :, 0] = np.reshape(self.start, (-1, 1))
            fill_blocks(
                drawn, rng, self._table, starts=starts, block=self.block, geometric=geometric, compound=compound
            )
            if not compound:
                self._integrate(drawn)

    def _rows(self) -> list[Row]:
        return [
            ("scheme", self.scheme, ""),
            ("block", self.block, self._years(self.block, -1, "periods")),
            ("moves", len(self.moves), "periods"),
            *self._dynamics_rows(),
        ]


def _default_block(moves: np.ndarray, horizon: int | None, kind: str) -> tuple[int, str]:
    periods = len(moves)
    # Politis-White sees only short memory: it gives 2 or 3 days for returns with a slow trend.
    wanted = [
        (max(politis_white(series).circular for series in moves.T), "the Politis-White length"),
        (math.sqrt(periods), "the root of the history's length, to keep volatility clusters"),
        (_ROOTS_PER_BLOCK[kind] * math.sqrt(periods), "long enough for a slow rule, as no horizon was given")
        if horizon is None
        else (_HORIZONS_PER_BLOCK * horizon, f"three times the look-back of {horizon:,}"),
    ]
    block, reason = max(wanted)
    if block > periods // _FEWEST_BLOCKS:
        return periods // _FEWEST_BLOCKS, "a fifth of the history, the longest that leaves the paths varied"
    return math.ceil(block), reason
