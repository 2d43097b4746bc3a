"""What the compiled solvers ask of a Gram operator, and the operator of a stored matrix."""

from abc import abstractmethod
from collections.abc import Callable
from typing import override

import numpy as np

from gramian.kernels.cpu import tiles
from gramian.kernels.cpu.panels import Rows
from gramian.kernels.cpu.row_cache import RowCache, RowSource
from gramian.kernels.curves.base import Formula
from gramian.kernels.gram import Gram, read_only
from gramian.runtime import costs
from gramian.runtime.jit import compiled, raw
from gramian.runtime.simd import aligned_empty, padded
from gramian.runtime.threads import Workers, spans


class CpuGram(Gram):
    """An operator that writes its values into aligned arrays in main memory."""

    row_source: RowSource | None = None  # present where single rows come cheaply

    @abstractmethod
    def fill(self, rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
        """Write K[rows, columns] into `out`, whose lines are padded to whole SIMD vectors."""

    @override
    @abstractmethod
    def exact(self) -> CpuGram: ...

    @override
    def cached(self, rows: np.ndarray) -> CpuGram:
        return self

    @override
    def stored_if_cheaper(self, sizes: np.ndarray, support_share: float = 0.1) -> CpuGram:
        return self

    @override
    def block(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        out = tiles.empty_block(len(rows), len(columns), self.dtype)
        self.fill(rows, columns, out)
        return out[:, : len(columns)]

    def row_cache(self, size: int) -> RowCache:
        """An empty cache for blocks of up to `size` rows. It replaces this thread's last one."""
        stride = padded(size, self.dtype)
        source = self.row_source or _stored_source(np.empty((0, 0), self.dtype))
        packed = stride * (source.points.width + 1)
        room = scratch_array(self.workers, "block", packed + stride * size, self.dtype)
        state = np.zeros(2, np.int64)
        return RowCache(source, room[:packed], room[packed:], np.full(size, -1), state)

    def filler(self, columns: np.ndarray) -> Callable[[np.ndarray, np.ndarray], None]:
        """`fill` for these columns, to be called with many sets of rows."""
        return lambda rows, out: self.fill(rows, columns, out)


def scratch_array(workers: Workers, purpose: str, count: int, dtype: np.dtype) -> np.ndarray:
    """Room that this thread reuses from one call to the next, since fresh pages are slow."""
    room, needed = workers.scratch.pop(purpose, None), count * dtype.itemsize
    if room is None or room.nbytes < needed:
        del room
        room = aligned_empty(needed // 6 + 1, np.float64)  # pages take memory only once written
    workers.scratch[purpose] = room
    return room.view(dtype)[:count]


def _stored_source(K: np.ndarray) -> RowSource:
    nothing = np.empty(0, K.dtype)
    starts = np.empty(0, np.int64)
    points = Rows(nothing, np.empty(0, np.int32), starts, nothing, 0, starts, 1, False)
    return RowSource(Formula(0, 0, 0, 0.0, 0.0), points, read_only(K), K.shape[1])


@compiled
def gather(K: np.ndarray, rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    (n_rows, stride), n_columns, width = out.shape, columns.size, K.shape[1]
    K, rows, columns, out = raw((K, rows, columns, out))
    for r in range(n_rows):
        line = rows[r] * width
        for c in range(stride):
            out[r * stride + c] = K[line + columns[c]] if c < n_columns else 0


@compiled
def _add_rows(
    K: np.ndarray, weights: np.ndarray, rows: np.ndarray, columns: np.ndarray, out: np.ndarray
) -> None:
    for r in range(rows.size):
        for c in range(columns.size):
            out[c] += weights[r] * K[rows[r], np.uint64(columns[c])]


class StoredGram(CpuGram):
    """K held in memory: a user's own matrix, or all the values of another operator."""

    value_cost = costs.STORED_VALUE

    def __init__(self, K: np.ndarray, workers: Workers, origin: CpuGram | None = None) -> None:
        self.workers, self.dtype, self._origin = workers, K.dtype, origin
        self.row_source = _stored_source(K)
        self.values = self.row_source.stored  # read-only; its lines may be padded
        self.diagonal = K.diagonal().astype(np.float64)
        if origin is None:
            self.rounding_error = np.sqrt(np.abs(self.diagonal) * np.finfo(K.dtype).eps)
        else:
            self.rounding_error, self.is_definite = origin.rounding_error, origin.is_definite

    @classmethod
    def of(cls, gram: CpuGram) -> StoredGram:
        """Compute all of `gram` once."""
        everything = np.arange(len(gram))
        K = tiles.empty_block(len(gram), len(gram), gram.dtype)
        if gram.value_cost < costs.MIRRORED_VALUE:
            gram.fill(everything, everything, K)
            return cls(K, gram.workers, gram)
        bands = spans(len(gram), 512 if len(gram) > 4000 else 256 if len(gram) > 400 else 64)[::-1]

        def compute(band: slice) -> None:
            values = gram.block(everything[band], everything[: band.stop])
            K[band, : band.stop] = values
            for square in spans(band.start, 128):
                K[square, band] = values[:, square].T

        gram.workers.map(compute, bands)
        return cls(K, gram.workers, gram)

    @override
    def fill(self, rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
        gather(self.values, rows, columns, out)

    @override
    def product(self, weights: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        out = np.zeros(len(columns))
        _add_rows(self.values, weights, rows, columns, out)
        return out

    @override
    def exact(self) -> CpuGram:
        return self if self.dtype == np.float64 or self._origin is None else self._origin.exact()

    @override
    def exact_product(
        self, weights: np.ndarray, rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        if self._origin is None:
            return self.product(weights, rows, columns)
        return self._origin.exact_product(weights, rows, columns)
