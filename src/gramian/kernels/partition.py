"""An expansion in parts: hyperplanes cut the space into cells, and each cell has its own sum."""

from collections.abc import Iterator
from functools import cached_property
from typing import override

import numpy as np

from gramian.kernels.columns import columns_to_keep, narrowed
from gramian.kernels.expansion import Expansion, KernelExpansion
from gramian.kernels.kernel import Matrix, dense_rows
from gramian.runtime.records import Finite, FloatMatrix, require
from gramian.runtime.threads import Workers


class PartitionedExpansion(Expansion):
    """A row's score is the `trend`'s, plus that of the part whose cell it lies in.

    The parts from `first` up to `stop` are divided at middle = (first + stop) // 2. A row belongs
    to the later ones if its product with `normals[middle - 1]` is over `cuts[middle - 1]`.
    """

    trend: KernelExpansion
    normals: FloatMatrix
    cuts: Finite
    parts: list[KernelExpansion]

    def __post_init__(self) -> None:
        super().__post_init__()
        shapes = {(len(each.bias), each.n_features) for each in (self.trend, *self.parts)}
        require(shapes == {(len(self.bias), self.n_features)}, "parts")
        require(self.normals.shape[0] == len(self.cuts) == len(self.parts) - 1, "parts and cuts")

    @property
    @override
    def n_features(self) -> int:
        return int(self.normals.shape[1])

    @override
    def dual(self) -> None:
        return None

    @override
    def prepare(self, workers: Workers) -> None:
        self.trend.prepare(workers)

    @override
    def _batch_size(self, X: Matrix) -> int:
        """Each part should get enough rows to fill a panel."""
        return max(8192, (1 << 22) // max(self.n_features, len(self.bias)))

    @cached_property
    def _used(self) -> np.ndarray | None:
        return columns_to_keep(self.normals)

    @cached_property
    def _normals(self) -> np.ndarray:
        return dense_rows(narrowed(self.normals, self._used), slice(None))

    def _cells(
        self, X: Matrix, rows: np.ndarray, first: int, stop: int
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Each part that has any of these rows, and those."""
        if not len(rows):
            return
        if stop - first == 1:
            yield first, rows
            return
        middle = (first + stop) // 2
        later = X[rows] @ self._normals[middle - 1] > self.cuts[middle - 1]
        yield from self._cells(X, rows[~later], first, middle)
        yield from self._cells(X, rows[later], middle, stop)

    @override
    def _sums(self, X: Matrix, workers: Workers) -> np.ndarray:
        sums = self.trend.scores(X, workers)

        def add(cell: tuple[int, np.ndarray]) -> None:
            sums[:, cell[1]] += self.parts[cell[0]].scores(X[cell[1]], workers)

        cells = self._cells(narrowed(X, self._used), np.arange(X.shape[0]), 0, len(self.parts))
        workers.map(add, list(cells))
        return sums
