"""Gram operators: "this block of K" and "K times this vector", however K is held."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from gramian.kernels.cpu import tiles
from gramian.kernels.cpu.panels import Rows
from gramian.kernels.cpu.points import Frame, diagonal_and_roughness, encode_own
from gramian.kernels.cpu.row_cache import RowCache, RowSource
from gramian.kernels.curves.base import Formula
from gramian.kernels.kernel import Matrix
from gramian.runtime.jit import compiled, raw
from gramian.runtime.simd import aligned_empty, padded
from gramian.runtime.threads import Workers, spans

Solve = Callable[[np.ndarray], np.ndarray]


def read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view


class Gram(ABC):
    """A symmetric kernel matrix. Rows and columns are named by int64 arrays, repeats allowed."""

    workers: Workers
    dtype: np.dtype
    diagonal: np.ndarray
    roughness: np.ndarray  # rounding moves K[i, j] by about roughness[i] * roughness[j]
    value_cost: float  # rough seconds to compute one value
    is_definite: bool = True  # False if K may well have negative eigenvalues
    row_source: RowSource | None = None  # present where single rows come cheaply

    def __len__(self) -> int:
        return len(self.diagonal)

    @cached_property
    def typical_value(self) -> float:
        """The size of an ordinary diagonal entry; never zero."""
        sizes = np.abs(self.diagonal[:: len(self) // 255 + 1])
        return float(np.sort(sizes)[len(sizes) // 2] or np.abs(self.diagonal).max() or 1.0)

    @cached_property
    def is_bounded(self) -> bool:
        """Whether every row has the value 1 with itself, as with a kernel of distances."""
        return bool(np.allclose(self.diagonal, 1, atol=1e-3))

    @abstractmethod
    def fill(self, rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
        """Write K[rows, columns] into `out`, whose lines are padded to whole SIMD vectors."""

    @abstractmethod
    def product(self, weights: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """weights @ K[rows, columns], summed in float64."""

    @abstractmethod
    def exact(self) -> Gram:
        """The same matrix in float64."""

    def exact_product(
        self, weights: np.ndarray, rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        """`product` in float64 for a few columns, cheaper than making `exact()` for it."""
        return self.exact().product(weights, rows, columns)

    def products(self, weights: sparse.csr_array, columns: np.ndarray) -> np.ndarray:
        """weights @ K[:, columns] for sparse weights of outputs x all rows, in float64."""
        rows = np.unique(weights.indices).astype(np.int64)
        return weights[:, rows] @ self.block(rows, columns).astype(np.float64)

    def block(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        out = tiles.empty_block(len(rows), len(columns), self.dtype)
        self.fill(rows, columns, out)
        return out[:, : len(columns)]

    def product_cost(self, n_rows: float, n_columns: float) -> float:
        return n_rows * n_columns * self.value_cost

    def ridge_cost(self, n_rows: float) -> float:
        return n_rows**2 * (self.value_cost + 3e-9 + n_rows * 1e-11)

    def ridge_size(self, n_rows: int) -> int:
        """The side of the matrix that `ridge_solver` factorises."""
        return n_rows

    def ridge_solver(self, rows: np.ndarray, ridge: float) -> Solve:
        """A function that solves (K[rows, rows] + ridge I) x = b, for b of several columns."""
        return self._cholesky(self.block(rows, rows), ridge)

    def _cholesky(self, matrix: np.ndarray, ridge: float) -> Solve:
        matrix = np.ascontiguousarray(matrix, np.float64)
        matrix.ravel()[:: len(matrix) + 1] += ridge
        if len(matrix) > 1000:
            with self.workers.threaded_blas():
                factor, failed = linalg.lapack.dpotrf(matrix.T, True, False, True)
        else:
            factor, failed = linalg.lapack.dpotrf(matrix.T, True, False, True)
        if failed:
            raise linalg.LinAlgError("the matrix is not positive definite")
        return lambda right: linalg.lapack.dpotrs(factor, right, True)[0]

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


class ComputedGram(Gram):
    """K computed on demand from the rows of X."""

    def __init__(self, frame: Frame, X: Matrix, dtype: type, workers: Workers) -> None:
        self.points = encode_own(frame, X, dtype, workers)
        self.frame, self.workers, self._X = self.points.frame, workers, X
        self.dtype = self.points.dtype
        self.is_definite = frame.kernel.is_definite
        self.value_cost = tiles.value_cost(self.points)
        self.diagonal, self.roughness = diagonal_and_roughness(self.points, self.points.sizes)
        self._exact: Gram | None = None
        self._lock = threading.Lock()
        if tiles.uses_panels(self.points):
            nothing = read_only(np.empty((0, 0), dtype))
            self.row_source = RowSource(self.frame.formula, self.points.rows, nothing, 0)

    def fill(self, rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
        self.filler(columns)(rows, out)

    def filler(self, columns: np.ndarray) -> Callable[[np.ndarray, np.ndarray], None]:
        packed = tiles.Columns(self.points, columns)
        return lambda rows, out: tiles.fill_block(self.points, rows, packed, out, self.workers)

    def product(self, weights: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        points = self.points
        return tiles.product(
            tiles.as_weights(weights), points, rows, points, columns, self.workers
        )[0]

    def products(self, weights: sparse.csr_array, columns: np.ndarray) -> np.ndarray:
        rows = np.unique(weights.indices).astype(np.int64)
        compact = tiles.as_weights(weights[:, rows].sorted_indices())
        return tiles.product(compact, self.points, rows, self.points, columns, self.workers)

    def exact_product(
        self, weights: np.ndarray, rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        kernel, Z = self.frame.kernel, self._X[columns]

        def run(part: slice) -> np.ndarray:
            return weights[part] @ kernel(self._X[rows[part]], Z)

        # The copies of a run of dense rows should stay in the cache.
        size = max(64, (1 << 17) // Z.shape[1]) if isinstance(Z, np.ndarray) else 2048
        return sum(self.workers.map(run, spans(len(rows), size)), start=np.zeros(len(columns)))

    def exact(self) -> Gram:
        if self.dtype == np.float64:
            return self
        with self._lock:
            if self._exact is None:
                self._exact = type(self)(self.frame, self._X, np.float64, self.workers)
        return self._exact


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


class StoredGram(Gram):
    """K held in memory: a user's own matrix, or all the values of another operator."""

    value_cost = 1e-9

    def __init__(self, K: np.ndarray, workers: Workers, origin: Gram | None = None) -> None:
        self.workers, self.dtype, self._origin = workers, K.dtype, origin
        self.row_source = _stored_source(K)
        self.values = self.row_source.stored  # read-only; its lines may be padded
        self.diagonal = K.diagonal().astype(np.float64)
        if origin is None:
            self.roughness = np.sqrt(np.abs(self.diagonal) * np.finfo(K.dtype).eps)
        else:
            self.roughness, self.is_definite = origin.roughness, origin.is_definite

    @classmethod
    def of(cls, gram: Gram) -> StoredGram:
        """Compute all of `gram` once."""
        everything = np.arange(len(gram))
        K = tiles.empty_block(len(gram), len(gram), gram.dtype)
        if gram.value_cost < 6e-9:  # as quick to compute as to copy across the diagonal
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

    def fill(self, rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
        gather(self.values, rows, columns, out)

    def product(self, weights: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        out = np.zeros(len(columns))
        _add_rows(self.values, weights, rows, columns, out)
        return out

    def exact(self) -> Gram:
        return self if self.dtype == np.float64 or self._origin is None else self._origin.exact()

    def exact_product(
        self, weights: np.ndarray, rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        if self._origin is None:
            return self.product(weights, rows, columns)
        return self._origin.exact_product(weights, rows, columns)
