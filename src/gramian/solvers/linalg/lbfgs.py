"""The two-loop recursion of L-BFGS (Nocedal 1980). Unlike SciPy's, it takes a preconditioner."""

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from gramian.runtime.jit import compiled, inlined_sum, raw


@inlined_sum
def _dot(rows: np.ndarray, start: int, vector: np.ndarray, size: int) -> float:
    total = 0.0
    for j in range(size):
        total += rows[start + j] * vector[j]
    return total


@compiled
def _sweep(
    along: np.ndarray,
    by: np.ndarray,
    order: np.ndarray,
    scales: np.ndarray,
    shares: np.ndarray,
    vector: np.ndarray,
) -> None:
    """Either loop of the two-loop recursion: the first starts from shares of zero."""
    size = vector.size
    along, by, vector = raw((along, by, vector))
    for slot in order:
        share = scales[slot] * _dot(along, slot * size, vector, size) - shares[slot]
        shares[slot] = share
        for j in range(size):
            vector[j] -= share * by[slot * size + j]


class History:
    """The last `slots` steps among `size` unknowns, and the change of gradient over each."""

    def __init__(self, slots: int, size: int, dtype: DTypeLike = np.float64) -> None:
        self._steps, self._changes = np.empty((2, slots, size), dtype)
        self._scales, self._count = np.empty(slots), 0

    def __len__(self) -> int:
        return min(self._count, len(self._scales))

    def clear(self) -> None:
        self._count = 0

    def add(self, step: np.ndarray, change: np.ndarray) -> None:
        """Keep the pair, if it shows positive curvature."""
        step, change = step.ravel(), change.ravel()
        if (curvature := step @ change) > 1e-300:
            slot = self._count % len(self._scales)
            self._steps[slot], self._changes[slot], self._scales[slot] = step, change, 1 / curvature
            self._count += 1

    def direction(
        self,
        gradient: np.ndarray,
        inverse: Callable[[np.ndarray], np.ndarray],
        stretch: float | None,
    ) -> np.ndarray:
        """The quasi-Newton step, where `inverse` applies a first guess at the inverse Hessian.

        With a `stretch`, that guess is scaled to so many times what the last step suggests.
        """
        direction = np.negative(gradient, order="C")
        if not self._count:
            return inverse(direction)
        order = np.arange(self._count - len(self), self._count) % len(self._scales)
        shares, backwards = np.zeros(len(self._scales)), order[::-1].copy()
        _sweep(self._steps, self._changes, backwards, self._scales, shares, direction.ravel())
        direction = np.ascontiguousarray(inverse(direction))
        if stretch is not None:
            change = self._changes[order[-1]].reshape(direction.shape)
            direction *= stretch / (self._scales[order[-1]] * np.vdot(change, inverse(change)))
        _sweep(self._changes, self._steps, order, self._scales, shares, direction.ravel())
        return direction
