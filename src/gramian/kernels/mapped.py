"""A linear map of the rows, and the expansion that is fitted to what it gives."""

from typing import override

import numpy as np
from scipy import sparse

from gramian.kernels.columns import narrowed
from gramian.kernels.expansion import Expansion
from gramian.kernels.kernel import Matrix
from gramian.runtime.records import Count, Finite, Floats2D, Indices, Record, require, rises
from gramian.runtime.threads import Workers


class LinearMap(Record):
    """x becomes x[columns] * scales, and then that @ mixing. Only mixing fills sparse rows in."""

    n_inputs: Count
    columns: Indices
    scales: Finite
    mixing: Floats2D | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        count = len(self.columns)
        require(rises(self.columns, self.n_inputs) and len(self.scales) == count, "scales")
        require(self.mixing is None or len(self.mixing) == count, "columns and their mixing")

    @property
    def n_outputs(self) -> int:
        return len(self.columns) if self.mixing is None else self.mixing.shape[1]

    def apply(self, X: Matrix) -> Matrix:
        X = narrowed(X, self.columns)
        if isinstance(X, np.ndarray):
            X = np.multiply(X, self.scales, order="C")
        else:
            X = sparse.csr_array((X.data * self.scales[X.indices], X.indices, X.indptr), X.shape)
        return X if self.mixing is None else X @ self.mixing


class MappedExpansion(Expansion):
    """The scores of `inner` on the mapped rows."""

    map: LinearMap
    inner: Expansion

    def __post_init__(self) -> None:
        super().__post_init__()
        shape = len(self.inner.bias), self.inner.n_features
        require(shape == (len(self.bias), self.map.n_outputs), "metric and support vectors")

    @property
    @override
    def n_features(self) -> int:
        return self.map.n_inputs

    @override
    def dual(self) -> None:
        return None

    @override
    def prepare(self, workers: Workers) -> None:
        self.inner.prepare(workers)

    @override
    def _batch_size(self, X: Matrix) -> int:
        return self.inner._batch_size(X)

    @override
    def _sums(self, X: Matrix, workers: Workers) -> np.ndarray:
        return self.inner.scores(self.map.apply(X), workers)
