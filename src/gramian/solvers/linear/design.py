"""The training rows, moved near the origin and ending in a 1, held in parts for threads to share.

Coefficients are outputs x `width`, the intercept last. Scores are outputs x rows of one part,
padded to whole SIMD vectors.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from gramian.kernels.gram import read_only
from gramian.kernels.kernel import Matrix, chunks, dense_rows
from gramian.runtime import costs
from gramian.runtime.simd import NARROW_BYTES, aligned_empty
from gramian.runtime.threads import Workers, spans
from gramian.solvers.kmeans import distinct_rows
from gramian.solvers.linear import sparse_loops
from gramian.solvers.linear.sparse_loops import Entries

ROW_MULTIPLE = NARROW_BYTES // 4
MANY_OUTPUTS = 1000  # with so many, the scores of all the rows are never held at once
_SMALL = 50_000  # entries; so few stay dense and in float64
_FEW_OUTPUTS, _CACHE_BYTES = 8, 1 << 20


def whole_vectors(count: int) -> int:
    return count + -count % ROW_MULTIPLE


def dense_square_cost(width: int) -> float:
    """Rough seconds to add x x' for one row."""
    return width * (costs.OUTER_PRODUCT_ENTRY + width * costs.OUTER_PRODUCT_FLOP)


class Design(ABC):
    """Costs are rough seconds on one thread, so that choices never depend on the clock."""

    shift: np.ndarray  # subtracted from the used columns
    used: np.ndarray | slice = slice(None)
    width: int
    density = 1.0  # the share of the entries that products read
    parts: list[slice]
    quick_dtype: type  # for products, until the solver asks for float64
    row_cost: float  # of scoring one row and pulling it back
    square_cost: float  # of one row in `squares`

    def __init__(self, shape: tuple[int, ...], workers: Workers) -> None:
        (self.n_rows, self.n_features), self.workers = shape, workers

    def _split(self, most_rows: float, outputs: int) -> None:
        if outputs >= MANY_OUTPUTS:
            most_rows = min(most_rows, max(64, (1 << 22) // outputs))
        count = -(-self.n_rows // int(most_rows))
        if self.n_rows * self.row_cost > costs.WORTH_THREADS:
            count += count % 2
        self.parts = spans(self.n_rows, whole_vectors(-(-self.n_rows // count)))

    def map(self, function: Callable[[Any], Any], items: Sequence[Any], cost: float) -> list[Any]:
        """On threads, if that repays waking them."""
        if cost > costs.WORTH_THREADS:
            return self.workers.map(function, items)
        return [function(item) for item in items]

    def each_part(self, function: Callable[[slice], Any], cost: float) -> Iterator[Any]:
        """`map` over the parts, with few results held at a time."""
        for wave in spans(len(self.parts), max(16, 4 * self.workers.count)):
            yield from self.map(function, self.parts[wave], cost)

    def coef_and_intercepts(self, W: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weights and intercepts for the rows as they were given."""
        coef = np.zeros((len(W), self.n_features))
        coef[:, self.used] = W[:, :-1]
        return coef, W[:, -1] - W[:, :-1] @ self.shift

    @abstractmethod
    def scorer(self, W: np.ndarray, dtype: type) -> Callable[[slice], np.ndarray]:
        """The function from a part to its scores."""

    @abstractmethod
    def pull_back(self, R: np.ndarray, part: slice, squared: bool = False) -> np.ndarray:
        """R times the part's rows, or their squared entries."""

    @abstractmethod
    def take(self, rows: np.ndarray, dtype: type) -> np.ndarray:
        """A dense copy of some rows."""

    @property
    @abstractmethod
    def leverages(self) -> np.ndarray:
        """Each row's shares of the columns' sums of squares, added up: large for outliers."""

    def squares(self, rows: np.ndarray, weights: np.ndarray, dtype: type) -> np.ndarray:
        """The weighted sum of x x' over some rows. Only its lower triangle is certain."""
        scaled = self.take(rows, dtype)
        scaled *= np.sqrt(weights).astype(dtype)[:, None]
        return scaled.T @ scaled


class DenseDesign(Design):
    def __init__(self, X: np.ndarray, weights: np.ndarray, outputs: int, workers: Workers) -> None:
        super().__init__(X.shape, workers)
        self._X, self.width = X, X.shape[1] + 1
        an_entry = costs.DENSE_ENTRY + outputs * costs.DENSE_PRODUCT
        self.row_cost = costs.DENSE_ROW + outputs * costs.DENSE_OUTPUT + self.width * an_entry
        self.square_cost = dense_square_cost(self.width)
        self._split(max(256, 4 * outputs, (1 << 19) // (self.width + 2 * outputs)), outputs)
        # Any point amid the rows will do, since the intercept is free.
        step = self.n_rows // 256 + 1
        self.shift = weights[::step] @ X[::step] / weights[::step].sum()
        self.quick_dtype = np.float32 if X.size * outputs > _SMALL else np.float64
        if not self._store():
            self.quick_dtype = np.float64
            self._store()

    def _store(self) -> bool:
        """Keep the moved rows, and say whether float32 can hold the sums of their squares."""
        shape = whole_vectors(self.n_rows), self.width
        self._stored: np.ndarray = np.empty(shape, self.quick_dtype)
        self._stored[self.n_rows :] = 0

        def fill(part: slice) -> float:
            with np.errstate(over="ignore"):
                block = self._move(part, self._stored[part])
            return max(float(block.max()), -float(block.min()))

        largest = max(self.map(fill, self.parts, self._X.size * costs.CENTRED_ENTRY))
        if self.quick_dtype == np.float64:
            check_size(largest)
        return largest < 1e12 or self.quick_dtype == np.float64

    def _move(self, rows: slice | np.ndarray, out: np.ndarray) -> np.ndarray:
        np.subtract(self._X[rows], self.shift, out=out[:, :-1], casting="same_kind")
        out[:, -1] = 1
        return out

    def _block(self, part: slice, dtype: Any) -> np.ndarray:
        if dtype == self.quick_dtype:
            return self._stored[part.start : whole_vectors(part.stop)]
        # Most fits need float64 for one last pass, so each thread keeps only its latest part.
        scratch, count = self.workers.scratch, part.stop - part.start
        if scratch.get("moved", (None,))[:2] != (self, part):
            block = np.empty((whole_vectors(count), self.width))
            block[count:] = 0
            self._move(part, block[:count])
            scratch["moved"] = self, part, block
        return scratch["moved"][2]

    def scorer(self, W: np.ndarray, dtype: type) -> Callable[[slice], np.ndarray]:
        W = W.astype(dtype, copy=False)
        return lambda part: W @ self._block(part, dtype).T

    def pull_back(self, R: np.ndarray, part: slice, squared: bool = False) -> np.ndarray:
        block = self._block(part, R.dtype)
        return R @ (block * block if squared else block)

    def take(self, rows: np.ndarray, dtype: type) -> np.ndarray:
        if dtype == self.quick_dtype:
            return self._stored.take(rows, axis=0)
        return self._move(rows, np.empty((len(rows), self.width)))

    @cached_property
    def leverages(self) -> np.ndarray:
        rows = self._stored[: self.n_rows]
        factors = 1 / (np.einsum("ij,ij->j", rows, rows) + 1e-30)
        return np.concatenate([rows[part] ** 2 @ factors for part in self.parts], dtype=np.float64)


class SparseDesign(Design):
    def __init__(self, X: Matrix, outputs: int, workers: Workers) -> None:
        super().__init__(X.shape, workers)
        starts, columns, values = _entries_of(X, workers)
        largest = max(values.max(initial=0), -values.min(initial=0))
        check_size(largest)
        counts = np.zeros(self.n_features + 1)
        marks = Entries(starts, columns, read_only(np.ones(len(values))))
        sparse_loops.pull_one(marks, np.ones(self.n_rows), counts)
        counts = counts[:-1]
        if np.count_nonzero(counts) < 0.7 * len(counts):
            self.used = np.flatnonzero(counts)
            columns = (np.cumsum(counts > 0) - 1).astype(np.uint32)[columns]
            counts = counts[self.used]
        self.width, self.shift = len(counts) + 1, np.zeros(len(counts))
        # A column without zeros, such as a timestamp, can be moved at no cost in sparsity.
        if (full := counts == self.n_rows).any():
            self.shift[full] = np.bincount(columns, values)[np.flatnonzero(full)] / self.n_rows
            values = values - self.shift[columns]
        self._entries = Entries(starts, read_only(columns), read_only(values))
        each = len(values) / self.n_rows
        self.density = each / self.width
        self._in_fours = outputs <= _FEW_OUTPUTS and self.width * NARROW_BYTES > _CACHE_BYTES
        self.quick_dtype = np.float32 if outputs > 1 and largest < 1e12 else np.float64
        an_entry = costs.SPARSE_ENTRY + outputs * costs.SPARSE_PRODUCT
        self.row_cost = costs.SPARSE_ROW + outputs * costs.SPARSE_OUTPUT + each * an_entry
        by_pairs = each * (costs.SPARSE_OUTER_ENTRY + each * costs.SPARSE_OUTER_PAIR)
        self.square_cost = min(by_pairs, dense_square_cost(self.width))
        # Each part makes a gradient of its own, which must be a small share of its work.
        self._split(max(64, costs.USUAL_TASK / self.row_cost, 8 * self.width / (each + 1)), outputs)

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """The rows, with their last 1."""
        starts, columns, values = self._entries
        X = sparse.csr_array((values, columns, starts), (self.n_rows, self.width - 1))
        return sparse.hstack((X, sparse.csr_array(np.ones((self.n_rows, 1)))), "csr")

    @cached_property
    def distinct(self) -> tuple[np.ndarray, np.ndarray]:
        return distinct_rows(self.matrix)

    @cached_property
    def _squared(self) -> Entries:
        return self._entries._replace(values=read_only(self._entries.values**2))

    @cached_property
    def leverages(self) -> np.ndarray:
        totals, out = np.full(self.width, 1e-30), np.ones(self.n_rows)
        sparse_loops.pull_one(self._squared, out, totals)
        sparse_loops.score_one(self._squared, 1 / totals, out)
        return out

    def scorer(self, W: np.ndarray, dtype: type) -> Callable[[slice], np.ndarray]:
        lanes = self._in_lanes(W, dtype) if len(W) > 1 else W
        many = sparse_loops.score_fours if self._in_fours else sparse_loops.score_many

        def score(part: slice) -> np.ndarray:
            entries, count = _rows_of(self._entries, part), whole_vectors(part.stop - part.start)
            out: np.ndarray = np.zeros((count, lanes.shape[1] if len(W) > 1 else 1), dtype)
            if len(W) > 1:
                many(entries, lanes, out)
            else:
                sparse_loops.score_one(entries, W[0], out[:, 0])
            return np.ascontiguousarray(out[:, : len(W)].T)

        return score

    def pull_back(self, R: np.ndarray, part: slice, squared: bool = False) -> np.ndarray:
        entries = _rows_of(self._squared if squared else self._entries, part)
        if len(R) == 1:
            out = np.zeros((1, self.width))
            sparse_loops.pull_one(entries, R[0], out[0])
            return out
        out = self._zero_lanes(self.width, len(R), R.dtype)
        many = sparse_loops.pull_fours if self._in_fours else sparse_loops.pull_many
        many(entries, self._in_lanes(R, R.dtype), out)
        return out[:, : len(R)].T

    def _zero_lanes(self, count: int, outputs: int, dtype: Any) -> np.ndarray:
        multiple = 4 if self._in_fours else NARROW_BYTES // np.dtype(dtype).itemsize
        stride = outputs + -outputs % multiple
        out = aligned_empty(count * stride, dtype).reshape(count, stride)
        out[:] = 0
        return out

    def _in_lanes(self, A: np.ndarray, dtype: Any) -> np.ndarray:
        """A transposed, with its lines padded to whole sets of lanes."""
        out = self._zero_lanes(A.shape[1], len(A), dtype)
        out[:, : len(A)] = A.T
        return out

    def take(self, rows: np.ndarray, dtype: type) -> np.ndarray:
        out: np.ndarray = np.zeros((len(rows), self.width), dtype)
        sparse_loops.copy_rows(self._entries, rows, out)
        return out

    def squares(self, rows: np.ndarray, weights: np.ndarray, dtype: type) -> np.ndarray:
        if self.square_cost == dense_square_cost(self.width):
            return super().squares(rows, weights, dtype)
        out = np.zeros((self.width, self.width))
        sparse_loops.add_squares(self._entries, rows, weights.astype(np.float64), out)
        return out


def design_for(X: Matrix, weights: np.ndarray, outputs: int, workers: Workers) -> Design:
    """The layout that suits the share of zeros, however X came."""
    size = X.shape[0] * X.shape[1]
    if isinstance(X, np.ndarray):
        sample = X[:: len(X) // 64 + 1]
        share = np.count_nonzero(sample) / sample.size
    else:
        share = X.nnz / size
    # BLAS is furthest from its best with a few outputs, so skipping zeros pays soonest there.
    if size > _SMALL and share < (0.4 if 1 < outputs <= 32 else 0.25):
        return SparseDesign(X, outputs, workers)
    return DenseDesign(dense_rows(X, slice(None)), weights, outputs, workers)


def check_size(largest: float) -> None:
    if not largest < 1e140:
        raise ValueError(
            f"X has values as large as {largest:.1e}, whose squares overflow. "
            "Scale X (with StandardScaler, say)."
        )


def _rows_of(entries: Entries, part: slice) -> Entries:
    return Entries(entries.starts[part.start : part.stop + 1], entries.columns, entries.values)


def _entries_of(X: Matrix, workers: Workers) -> Entries:
    if not isinstance(X, np.ndarray):
        X = X if X.has_sorted_indices else X.sorted_indices()
        columns, values = X.indices.astype(np.uint32), np.ascontiguousarray(X.data, np.float64)
        return Entries(X.indptr.astype(np.int64), read_only(columns), read_only(values))

    def plain(part: slice) -> np.ndarray:
        return read_only(np.ascontiguousarray(X[part], np.float64))

    starts, parts = np.zeros(len(X) + 1, np.int64), chunks(X)
    workers.map(lambda part: sparse_loops.count_nonzeros(plain(part), starts[1:][part]), parts)
    np.cumsum(starts, out=starts)
    out = Entries(starts, np.empty(starts[-1], np.uint32), np.empty(starts[-1]))
    workers.map(lambda part: sparse_loops.copy_nonzeros(plain(part), _rows_of(out, part)), parts)
    return Entries(starts, read_only(out.columns), read_only(out.values))
