"""Scaling of rows and of regression targets."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np
from scipy import sparse

from gramian.features.outliers import occurring
from gramian.kernels.kernel import Matrix, chunks
from gramian.runtime.records import Finite, Indices, Record, require, rises

_FULL = 0.9  # a column with fewer nonzeros lies near 0 already, and keeps its zeros


class Scaling(Record):
    """x becomes (x - shift) * factor.

    For very wide sparse rows, `shift` and `factor` have an entry for each of `columns`, and then
    one for all the others.
    """

    shift: Finite
    factor: Finite
    columns: Indices | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        size = len(self.shift) if self.columns is None else len(self.columns) + 1
        require(len(self.shift) == len(self.factor) == size > 0, "shifts and factors")

    def fits(self, width: int) -> bool:
        return len(self.shift) == width if self.columns is None else rises(self.columns, width)

    def apply(self, X: Matrix) -> Matrix:
        if isinstance(X, np.ndarray):
            whole = self.whole(X.shape[-1])
            scaled = np.subtract(X, whole.shift, dtype=np.float64, order="C")
            scaled *= whole.factor
            return scaled
        if count := len(moved := np.flatnonzero(self.shift != 0)):
            starts = np.arange(X.shape[0] + 1) * count
            columns = moved if self.columns is None else self.columns[moved]
            entries = np.tile(self.shift[moved], X.shape[0]), np.tile(columns, X.shape[0]), starts
            X = X - sparse.csr_array(entries, X.shape)
        factors = self.factor[self._places(X.indices)]
        return sparse.csr_array((X.data * factors, X.indices, X.indptr), X.shape)

    def undo(self, y: np.ndarray) -> np.ndarray:
        whole = self if self.columns is None else self.whole(y.shape[-1])
        return y / whole.factor + whole.shift

    def whole(self, width: int) -> Scaling:
        """With an entry for every column."""
        if self.columns is None:
            return self
        places = self._places(np.arange(width))
        return Scaling(self.shift[places], self.factor[places])

    def _places(self, columns: np.ndarray) -> np.ndarray:
        if self.columns is None:
            return columns
        at = np.searchsorted(self.columns, columns)
        return np.where(np.append(self.columns, -1)[at] == columns, at, len(self.columns))


class Step(Protocol):
    def apply(self, X: Matrix) -> Matrix: ...


type Steps = Sequence[Step]


def through(steps: Steps, X: Matrix) -> Matrix:
    for step in steps:
        X = step.apply(X)
    return X


class Moments(NamedTuple):
    """Each column's weighted mean, standard deviation and share of nonzeros.

    The `unitless` columns, such as a category's indicator, are on a common scale already. Dividing
    a rare one by its deviation would make it outweigh all the others.
    """

    mean: np.ndarray
    deviation: np.ndarray
    filled: np.ndarray
    unitless: np.ndarray
    columns: np.ndarray | None = None  # as in `Scaling`

    @classmethod
    def of(cls, X: Matrix, weights: np.ndarray, unitless: np.ndarray | None = None) -> Moments:
        share, width, columns = weights / weights.sum(), X.shape[1], None
        if isinstance(X, np.ndarray):
            parts = chunks(X)
            mean = sum(share[rows] @ X[rows] for rows in parts)
            filled = sum(share[rows] @ (X[rows] != 0) for rows in parts)
            variance = sum(share[rows] @ (X[rows] - mean) ** 2 for rows in parts)
        else:
            used, at = occurring(X)
            if len(used) < width:
                width, columns = len(used) + 1, used.astype(np.int64)
            each = np.repeat(share, np.diff(X.indptr)) * (X.data != 0)
            mean = np.bincount(at, each * X.data, width)
            filled = np.bincount(at, each, width)
            variance = np.bincount(at, each * (X.data - mean[at]) ** 2, width)
            variance += np.where(filled < 1 - 1e-12, 1 - filled, 0) * mean**2
        deviation = np.sqrt(variance)
        constant = deviation <= 1e-13 * np.abs(mean)  # what is left of a constant is rounding
        unitless = np.zeros(width, bool) if unitless is None else unitless
        deviation = np.where(constant, 0, deviation)
        return cls(np.asarray(mean), deviation, np.asarray(filled), unitless, columns)

    def scaling(self, kind: str) -> Scaling:
        """ "columns" gives each column a deviation of 1, and "shared" does so on average."""
        deviation = self.deviation[~self.unitless]
        if kind == "shared" and len(deviation):
            deviation = np.full(len(deviation), np.sqrt(np.mean(deviation**2)))
        factor = np.ones(len(self.mean))
        factor[~self.unitless] = 1 / np.where(deviation > 0, deviation, 1)
        shift = np.where(self.filled >= _FULL, self.mean, 0.0)
        return Scaling(shift, factor, self.columns)

    def are_alike(self) -> bool:
        """Whether the two kinds of scaling would give much the same rows."""
        varying = self.deviation[(self.deviation > 0) & ~self.unitless]
        return not len(varying) or bool(varying.max() < 1.5 * varying.min())


def target_scaling(y: np.ndarray, weights: np.ndarray) -> Scaling:
    moments = Moments.of(y.reshape(len(y), -1), weights)
    return moments._replace(filled=np.ones(len(moments.mean))).scaling("columns")
