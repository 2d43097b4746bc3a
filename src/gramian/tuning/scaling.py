"""Scaling of rows and of regression targets."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from gramian.kernels.kernel import Matrix, chunks

_FULL = 0.9  # a column with fewer nonzeros lies near 0 already, and keeps its zeros


class Scaling(NamedTuple):
    """x becomes (x - shift) * factor."""

    shift: np.ndarray
    factor: np.ndarray

    def apply(self, X: Matrix) -> Matrix:
        if isinstance(X, np.ndarray):
            scaled = np.subtract(X, self.shift, dtype=np.float64, order="C")
            scaled *= self.factor
            return scaled
        if count := len(moved := np.flatnonzero(self.shift != 0)):
            starts = np.arange(X.shape[0] + 1) * count
            entries = np.tile(self.shift[moved], X.shape[0]), np.tile(moved, X.shape[0]), starts
            X = X - sparse.csr_array(entries, X.shape)
        return sparse.csr_array((X.data * self.factor[X.indices], X.indices, X.indptr), X.shape)

    def undo(self, y: np.ndarray) -> np.ndarray:
        return y / self.factor + self.shift


class Moments(NamedTuple):
    """Each column's weighted mean, standard deviation and share of nonzeros.

    The `unitless` columns, such as a category's indicator, are on a common scale already. Dividing
    a rare one by its deviation would make it outweigh all the others.
    """

    mean: np.ndarray
    deviation: np.ndarray
    filled: np.ndarray
    unitless: np.ndarray

    @classmethod
    def of(cls, X: Matrix, weights: np.ndarray, unitless: np.ndarray | None = None) -> Moments:
        share, width = weights / weights.sum(), X.shape[1]
        if isinstance(X, np.ndarray):
            parts = chunks(X)
            mean = sum(share[rows] @ X[rows] for rows in parts)
            filled = sum(share[rows] @ (X[rows] != 0) for rows in parts)
            variance = sum(share[rows] @ (X[rows] - mean) ** 2 for rows in parts)
        else:
            each = np.repeat(share, np.diff(X.indptr)) * (X.data != 0)
            mean = np.bincount(X.indices, each * X.data, width)
            filled = np.bincount(X.indices, each, width)
            variance = np.bincount(X.indices, each * (X.data - mean[X.indices]) ** 2, width)
            variance += np.where(filled < 1 - 1e-12, 1 - filled, 0) * mean**2
        deviation = np.sqrt(variance)
        constant = deviation <= 1e-13 * np.abs(mean)  # what is left of a constant is rounding
        unitless = np.zeros(width, bool) if unitless is None else unitless
        return cls(np.asarray(mean), np.where(constant, 0, deviation), np.asarray(filled), unitless)

    def scaling(self, kind: str) -> Scaling:
        """ "columns" gives each column a deviation of 1, and "shared" does so on average."""
        deviation = self.deviation[~self.unitless]
        if kind == "shared" and len(deviation):
            deviation = np.full(len(deviation), np.sqrt(np.mean(deviation**2)))
        factor = np.ones(len(self.mean))
        factor[~self.unitless] = 1 / np.where(deviation > 0, deviation, 1)
        shift = np.where(self.filled >= _FULL, self.mean, 0)
        return Scaling(shift, factor)

    def are_alike(self) -> bool:
        """Whether the two kinds of scaling would give much the same rows."""
        varying = self.deviation[(self.deviation > 0) & ~self.unitless]
        return not len(varying) or bool(varying.max() < 1.5 * varying.min())


def target_scaling(y: np.ndarray, weights: np.ndarray) -> Scaling:
    moments = Moments.of(y.reshape(len(y), -1), weights)
    return moments._replace(filled=np.ones(len(moments.mean))).scaling("columns")
