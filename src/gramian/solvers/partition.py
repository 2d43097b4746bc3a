"""Many rows cut into cells of equal size, each with the nearest rows around it."""

import math
from typing import NamedTuple

import numpy as np

from gramian.kernels.kernel import Matrix

_OVERLAP = 1.5  # a part's rows for each row in its cell
_SAMPLE_ROWS = 2000
_POWER_STEPS = 8


class Partition(NamedTuple):
    normals: np.ndarray  # as in `PartitionedExpansion`
    cuts: np.ndarray
    rows: list[np.ndarray]  # of each part; those in its own cell come last, in random order


def partition(X: Matrix, rows: np.ndarray, part_size: int, rng: np.random.Generator) -> Partition:
    """Cut again and again across the leading principal axis."""
    count = math.ceil(_OVERLAP * len(rows) / part_size)
    found = Partition(np.zeros((count - 1, X.shape[1])), np.zeros(count - 1), [])

    def divide(rows: np.ndarray, outside: np.ndarray, first: int, stop: int) -> None:
        """`outside` is how far each row lies beyond the cell's walls. Ties keep a random order."""
        nearest = np.argsort(outside, kind="stable")[: part_size * (stop - first)]
        rows, outside = rows[nearest], outside[nearest]
        if stop - first == 1:
            found.rows.append(rows[::-1])
            return
        middle, inside = (first + stop) // 2, max(1, int(np.count_nonzero(outside == 0)))
        own = X[rows]
        normal = _leading_axis(own[: min(inside, _SAMPLE_ROWS)], rng)
        along = own @ normal
        cut = _cut(np.sort(along[:inside]), (middle - first) / (stop - first))
        found.normals[middle - 1], found.cuts[middle - 1] = normal, cut
        del own
        divide(rows, np.maximum(outside, along - cut), first, middle)
        divide(rows, np.maximum(outside, cut - along), middle, stop)

    divide(rng.permutation(rows), np.zeros(len(rows)), 0, count)
    return found


def _cut(along: np.ndarray, share: float) -> float:
    """Midway between two distinct values, so that rounding moves no row to the other side."""
    below = along[int(share * (len(along) - 1))]
    clear = 1e-9 * (abs(below) + along[-1] - along[0])
    above = along[min(np.searchsorted(along, below + clear, "right"), len(along) - 1)]
    return float(max((below + above) / 2, below + clear / 2))


def _leading_axis(X: Matrix, rng: np.random.Generator) -> np.ndarray:
    mean, axis = np.full(X.shape[0], 1 / X.shape[0]) @ X, rng.normal(size=X.shape[1])
    for _ in range(_POWER_STEPS):
        along = X @ axis - mean @ axis
        pulled = along @ X - along.sum() * mean
        axis = pulled if pulled.any() else axis
        axis = axis / np.abs(axis).max()
    return np.asarray(axis / np.linalg.norm(axis))
