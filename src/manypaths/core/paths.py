"""The protocol that a path generator follows, and the batches in which paths are drawn."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from manypaths.core.errors import InputError, whole_number
from manypaths.core.random import stream

MAX_PATHS = 100_000_000
MAX_PATH_VALUES = 200_000_000  # steps x assets of a single path
_BATCH_VALUES, _BATCH_PATHS = 80_000, 64


class PathModel(Protocol):
    """Anything that can draw paths.

    A model may also have `assets` (1 if absent) and `history`, the `Market` that it was fitted to.
    """

    @property
    def kind(self) -> str:
        """Either "prices" or "levels"."""

    def fill(self, out: np.ndarray, rng: np.random.Generator) -> None:
        """Fill `out`, (paths, steps) or (paths, steps, assets), using only `rng`. Step 0 is the start."""


@dataclass(frozen=True)
class PathSource:
    """Paths in fixed batches, each with its own stream, so path i depends on the seed and not on the path count."""

    model: PathModel
    paths: int
    steps: int
    seed: int

    def __post_init__(self) -> None:
        if not callable(getattr(self.model, "fill", None)) or not hasattr(self.model, "kind"):
            raise InputError(
                f"{type(self.model).__name__} is not a path model: it needs `kind` and `fill(out, rng)`. "
                "Fit one, such as mp.models.BlockBootstrap.fit(market)."
            )
        if isinstance(self.model, type):
            raise InputError(f"Pass a fitted model, {self.model.__name__}.fit(market), not the class.")
        whole_number("paths", self.paths, most=MAX_PATHS)
        whole_number("steps", self.steps, 2, MAX_PATH_VALUES // self.assets)
        whole_number("seed", self.seed, 0)

    @property
    def assets(self) -> int:
        return int(getattr(self.model, "assets", 1))

    @property
    def path_shape(self) -> tuple[int, ...]:
        return (self.steps,) if self.assets == 1 else (self.steps, self.assets)

    @property
    def batch_size(self) -> int:
        return max(1, min(_BATCH_PATHS, _BATCH_VALUES // (self.steps * self.assets)))

    @property
    def batches(self) -> range:
        return range(-(-self.paths // self.batch_size))

    def rows(self, batch: int) -> slice:
        """Which of all the paths this batch holds."""
        return slice(batch * self.batch_size, min((batch + 1) * self.batch_size, self.paths))

    def draw(self, batch: int, out: np.ndarray | None = None) -> np.ndarray:
        """The paths of one batch, written into `out` if it is given."""
        rows, size = self.rows(batch), self.batch_size
        whole = out if out is not None and len(out) == size else np.empty((size, *self.path_shape))
        self.model.fill(whole, stream(self.seed, "paths", batch))
        if out is None:
            return whole[: rows.stop - rows.start]
        if out is not whole:
            out[:] = whole[: len(out)]
        return out


def steps_for(model: Any, steps: int | None) -> int:
    """The caller's path length, else that of the model's history."""
    if steps is not None:
        return steps
    if getattr(model, "history", None) is None:
        raise InputError("This model was not fitted to a history, so pass steps: the length of each path.")
    return len(model.history)
