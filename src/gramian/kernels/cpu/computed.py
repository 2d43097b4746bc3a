"""The Gram operator that computes kernel values on demand."""

import threading
from collections.abc import Callable
from typing import override

import numpy as np
from scipy import sparse

from gramian.kernels.cpu import tiles
from gramian.kernels.cpu.cached import CachedGram
from gramian.kernels.cpu.cross import CrossGram
from gramian.kernels.cpu.gram import CpuGram, StoredGram
from gramian.kernels.cpu.points import Encoding, Storage, diagonal_and_rounding_error, encode_own
from gramian.kernels.cpu.row_cache import RowSource
from gramian.kernels.gram import read_only
from gramian.kernels.kernel import Matrix
from gramian.runtime import costs
from gramian.runtime.memory import working_memory
from gramian.runtime.threads import Workers, spans

_CACHE_BYTES = 512 << 20  # of all the threads' kernel caches


class ComputedGram(CpuGram):
    """K computed on demand from the rows of X."""

    def __init__(self, encoding: Encoding, X: Matrix, dtype: type, workers: Workers) -> None:
        self.points = encode_own(encoding, X, dtype, workers)
        self.encoding, self.workers, self._X = self.points.encoding, workers, X
        self.dtype = self.points.dtype
        self.is_definite = encoding.kernel.is_definite
        self.value_cost = tiles.value_cost(self.points)
        self.diagonal, self.rounding_error = diagonal_and_rounding_error(
            self.points, self.points.sizes
        )
        self._exact: CpuGram | None = None
        self._lock = threading.Lock()
        if tiles.uses_panels(self.points):
            nothing = read_only(np.empty((0, 0), dtype))
            self.row_source = RowSource(self.encoding.formula, self.points.rows, nothing, 0)

    @override
    def fill(self, rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
        self.filler(columns)(rows, out)

    @override
    def filler(self, columns: np.ndarray) -> Callable[[np.ndarray, np.ndarray], None]:
        packed = tiles.Columns(self.points, columns)
        return lambda rows, out: tiles.fill_block(self.points, rows, packed, out, self.workers)

    @override
    def product(self, weights: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        points = self.points
        return tiles.product(
            tiles.as_weights(weights), points, rows, points, columns, self.workers
        )[0]

    @override
    def products(self, weights: sparse.csr_array, columns: np.ndarray) -> np.ndarray:
        rows = np.unique(weights.indices).astype(np.int64)
        compact = tiles.as_weights(weights[:, rows].sorted_indices())
        return tiles.product(compact, self.points, rows, self.points, columns, self.workers)

    @override
    def exact_product(
        self, weights: np.ndarray, rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        kernel, Z = self.encoding.kernel, self._X[columns]

        def run(part: slice) -> np.ndarray:
            return weights[part] @ kernel(self._X[rows[part]], Z)

        # The copies of a run of dense rows should stay in the cache.
        size = max(64, (1 << 17) // Z.shape[1]) if isinstance(Z, np.ndarray) else 2048
        return sum(self.workers.map(run, spans(len(rows), size)), start=np.zeros(len(columns)))

    @override
    def exact(self) -> CpuGram:
        if self.dtype == np.float64:
            return self
        with self._lock:
            if self._exact is None:
                self._exact = type(self)(self.encoding, self._X, np.float64, self.workers)
        return self._exact

    @override
    def cached(self, rows: np.ndarray) -> CpuGram:
        threads, line = self.workers.count, len(rows) * self.dtype.itemsize
        room = min(max(_CACHE_BYTES // threads, 64 << 20), working_memory(threads) // 2)
        capacity = min(len(rows), room // line)
        packable = (
            self.encoding.storage == Storage.INVERTED or line * self.points.rows.width <= room
        )
        if self.value_cost < costs.WORTH_CACHING or capacity < min(len(rows), 512) or not packable:
            return self
        return CachedGram(self, rows, capacity)

    @override
    def stored_if_cheaper(self, sizes: np.ndarray, support_share: float = 0.1) -> CpuGram:
        if self.row_source or len(self) ** 2 * self.dtype.itemsize > working_memory():
            return self
        at_once = len(self) ** 2 * (self.value_cost / 2 + costs.WRITTEN_VALUE)
        return (
            StoredGram.of(self) if at_once <= self._on_demand_cost(sizes, support_share) else self
        )

    def cross(self, dtype: type) -> CrossGram:
        """The operator of other rows against this one's."""
        return CrossGram(self.encoding, self._X, dtype)

    def _on_demand_cost(self, sizes: np.ndarray, support_share: float) -> float:
        """Rough seconds for the kernel values of SVMs of these sizes."""
        storage = self.encoding.storage
        rounds = costs.INDEXED_WORKING_SETS if storage == Storage.INVERTED else costs.WORKING_SETS
        # For BLAS, each round gathers all the rows afresh.
        packing = sizes * self.points.entries * costs.PACKED_ENTRY * (storage == Storage.MATRIX)
        rows_used = np.minimum(sizes, 200 + sizes * support_share)
        return float(np.sum(sizes * rows_used * self.value_cost + (rounds + packing)))
