"""Markets with the history's own moves in a random order."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from manypaths.core.market import Market


@dataclass(frozen=True)
class Shuffled:
    """Keeps the drift, the tails and the correlation of assets; leaves nothing to time.

    The first `keep` moves stay in place, so that the drift is that of the periods after them.
    """

    history: Market
    keep: int = 0

    @property
    def kind(self) -> str:
        return self.history.kind

    @property
    def assets(self) -> int:
        return self.history.assets

    @cached_property
    def _steps(self) -> np.ndarray:
        values = self.history.values[self.keep :]
        return values[1:] / values[:-1] if self.kind == "prices" else np.diff(values, axis=0)

    def fill(self, out: np.ndarray, rng: np.random.Generator) -> None:
        order = rng.permuted(np.broadcast_to(np.arange(len(self._steps)), (len(out), len(self._steps))), axis=1)
        out[:, : self.keep + 1], out[:, self.keep + 1 :] = self.history.values[: self.keep + 1], self._steps[order]
        join = np.multiply if self.kind == "prices" else np.add
        join.accumulate(out[:, self.keep :], axis=1, out=out[:, self.keep :])
