"""One pass over a returns matrix, giving the per-block sums that every statistic is built from."""

from dataclasses import dataclass, fields
from itertools import pairwise

import numpy as np

from manypaths.core.execution import Runner
from manypaths.core.jit import kernel
from manypaths.core.table import frozen

# A deviation this small beside the mean is rounding error: the series is constant.
FLAT = 1e-12
_CELLS_PER_TASK = 500_000


@dataclass(frozen=True)
class Moments:
    """Sums over blocks of rows. `count` is (blocks,) and the others are (blocks, trials)."""

    count: np.ndarray
    total: np.ndarray
    scatter: np.ndarray  # squared deviations from the block's own mean
    steps: np.ndarray  # squared changes from one row to the next

    @property
    def squares(self) -> np.ndarray:
        return self.scatter + self.total**2 / self.count[:, None]

    def merged(self, groups: np.ndarray | None = None) -> "Moments":
        """Join the blocks that share a group number (by default, all of them)."""
        groups = np.zeros(len(self.count), np.int64) if groups is None else groups
        return Moments(*_merge(self.count, self.total, self.scatter, self.steps, groups))

    def columns(self, which: np.ndarray) -> "Moments":
        return Moments(self.count, *(getattr(self, part.name)[:, which] for part in fields(self)[1:]))

    def blocks(self, which: np.ndarray) -> "Moments":
        return Moments(*(getattr(self, part.name)[which] for part in fields(self)))

    def mean(self) -> np.ndarray:
        return self.total.sum(axis=0) / self.count.sum()

    def deviation(self) -> np.ndarray:
        """Sample standard deviation of each trial; 0 for a constant one."""
        whole = self.merged()
        deviation = np.sqrt(whole.scatter[0] / (whole.count[0] - 1))
        return np.where(deviation > FLAT * np.abs(whole.mean()), deviation, 0.0)

    def sharpe(self) -> np.ndarray:
        """Per-period Sharpe of each trial; 0 for a constant one."""
        deviation = self.deviation()
        return np.divide(self.mean(), deviation, out=np.zeros_like(deviation), where=deviation > 0)

    def autocorrelation(self) -> np.ndarray:
        """Lag-1 autocorrelation of each trial, from its squared changes; 0 for a constant one."""
        scatter = self.deviation() ** 2 * (self.count.sum() - 1)
        return 1 - np.divide(self.steps.sum(axis=0), 2 * scatter, out=np.ones_like(scatter), where=scatter > 0)


def even_edges(rows: int, blocks: int) -> np.ndarray:
    """Block boundaries as `numpy.array_split` cuts them."""
    size, extra = divmod(rows, blocks)
    steps = np.arange(blocks + 1)
    return steps * size + np.minimum(steps, extra)


def block_moments(
    values: np.ndarray, edges: np.ndarray | None = None, *, rows: np.ndarray | None = None, workers: int | None = None
) -> Moments:
    """Moments of a C-ordered float64 matrix, whose block k is `rows[edges[k]:edges[k + 1]]` (by default, in order)."""
    rows = np.arange(len(values)) if rows is None else rows
    if edges is None:
        edges = even_edges(len(values), min(len(values), 16))
    values, blocks = frozen(values), len(edges) - 1
    sums = np.empty((3, blocks, values.shape[1]))
    tasks = even_edges(blocks, min(blocks, max(1, values.size // _CELLS_PER_TASK)))
    Runner(workers=workers).map(lambda span: _sum_blocks(values, rows, edges, *span, sums), list(pairwise(tasks)))
    return Moments(np.diff(edges).astype(np.float64), *sums)


def sharpe_per_period(values: np.ndarray) -> np.ndarray:
    """Mean over sample deviation of each column (or of one series); 0 where it is constant."""
    return block_moments(np.ascontiguousarray(values, dtype=np.float64).reshape(len(values), -1)).sharpe()


@kernel
def _sum_blocks(
    values: np.ndarray, rows: np.ndarray, edges: np.ndarray, first: int, last: int, sums: np.ndarray
) -> None:
    for block in range(first, last):
        total, scatter, steps = sums[0, block], sums[1, block], sums[2, block]
        # Deviations from the block's first row stay accurate when the mean dwarfs the deviation.
        anchor = values[rows[edges[block]]]
        for trial in range(len(anchor)):
            total[trial] = scatter[trial] = steps[trial] = 0.0
        for t in rows[edges[block] : edges[block + 1]]:
            row, before = values[t], values[max(t - 1, 0)]
            for trial in range(len(row)):
                shifted, step = row[trial] - anchor[trial], row[trial] - before[trial]
                total[trial] += shifted
                scatter[trial] += shifted * shifted
                steps[trial] += step * step
        count = edges[block + 1] - edges[block]
        for trial in range(len(anchor)):
            scatter[trial] = abs(scatter[trial] - total[trial] * total[trial] / count)
            total[trial] += count * anchor[trial]


@kernel
def _merge(
    count: np.ndarray, total: np.ndarray, scatter: np.ndarray, steps: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    size = 0
    for group in groups:
        size = max(size, group + 1)
    counts, sums = np.zeros(size), np.zeros((3, size, total.shape[1]))
    for block, group in enumerate(groups):
        counts[group] += count[block]
        for trial in range(total.shape[1]):
            sums[0, group, trial] += total[block, trial]
            sums[2, group, trial] += steps[block, trial]
    for block, group in enumerate(groups):
        for trial in range(total.shape[1]):
            gap = total[block, trial] / count[block] - sums[0, group, trial] / counts[group]
            sums[1, group, trial] += scatter[block, trial] + count[block] * gap * gap
    return counts, sums[0], sums[1], sums[2]
