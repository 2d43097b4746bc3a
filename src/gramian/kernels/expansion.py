"""Fitted models as expansions: scores = weights @ k(centres, x) + bias."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, override

import numpy as np
from scipy import sparse

from gramian.kernels.columns import columns_to_keep, narrowed
from gramian.kernels.cpu import tiles
from gramian.kernels.cpu.points import (
    Points,
    Storage,
    choose_encoding,
    diagonal_and_rounding_error,
    encode,
    encode_own,
)
from gramian.kernels.curves import KERNELS
from gramian.kernels.curves.base import Pairing
from gramian.kernels.kernel import Kernel, Matrix, dense_rows
from gramian.runtime.records import Count, FloatMatrix, Indices, Record, Vector, require
from gramian.runtime.threads import Workers, serially, spans

Decide = Callable[[np.ndarray], np.ndarray]
_FEW_ROWS = 8  # so few would leave most lanes of a panel idle
_SCORE_ERROR = 5e-4  # the most that float32 kernel values may move a score
_SIZES = 2.0 ** np.arange(-40, 80, 0.25)


class Expansion(Record, ABC):
    bias: Annotated[Vector, len]  # one for each output

    @property
    @abstractmethod
    def n_features(self) -> int:
        """The columns of the rows that it scores."""

    @abstractmethod
    def dual(self) -> DualExpansion | None:
        """The same function as a sum over centres, if that is known."""

    @abstractmethod
    def _sums(self, X: Any, workers: Workers) -> np.ndarray:
        """Outputs x rows, without the bias."""

    def prepare(self, workers: Workers) -> None:
        """Do once what every prediction needs."""

    def _map(self, workers: Workers) -> Callable[..., Any]:
        return workers.map

    @cached_property
    def cache(self) -> dict[Any, Any]:
        """For what predictions derive from the fields, when they first need it."""
        return {}

    @property
    def _copied_width(self) -> int:
        """The float64 values of a row that scoring it copies."""
        return 0

    @cached_property
    def _least_rows(self) -> int:
        return 128 if len(self.bias) <= 1 << 17 else _FEW_ROWS

    @cached_property
    def _batch_rows(self) -> int:
        """Neither a batch's scores nor its copy of the input grows with the number of rows."""
        return min(
            max((1 << 20) // max(len(self.bias), self._copied_width), self._least_rows), 8192
        )

    def _batch_size(self, X: Any) -> int:
        return self._batch_rows

    def scores(self, X: Any, workers: Workers) -> np.ndarray:
        """Outputs x rows, for one batch."""
        scores = self._sums(X, workers)
        scores += self.bias[:, None]
        if not np.isfinite(scores.sum()):
            raise ValueError(
                "The kernel overflows on rows of X. Scale them as the training rows were."
            )
        return scores

    def apply(self, X: Any, decide: Decide, workers: Workers) -> np.ndarray:
        """`decide(scores)`, a batch of rows at a time. It turns outputs x rows into rows first."""
        self.prepare(workers)
        work = lambda batch: decide(self.scores(batch, workers))  # noqa: E731
        return in_batches(work, X, self._batch_size(X), self._map(workers))


def in_batches(
    work: Callable[[Any], np.ndarray], X: Any, size: int, spread: Callable[..., Any] = serially
) -> np.ndarray:
    """Stack `work(batch)` over batches of X's rows, which `spread` maps over."""
    n_rows = n_rows_of(X)
    if n_rows <= size:
        return np.ascontiguousarray(work(X))
    lock = threading.Lock()
    out: list[np.ndarray] = []

    def run(rows: slice) -> None:
        result = work(X[rows])
        with lock:
            if not out:
                out.append(np.empty((n_rows, *result.shape[1:]), result.dtype))
        out[0][rows] = result

    spread(run, spans(n_rows, -(-n_rows // -(-n_rows // size))))
    return out[0]


def n_rows_of(X: Any) -> int:
    return int(X.shape[0]) if hasattr(X, "shape") else len(X)


def unpacked(dual_coef: Matrix, counts: np.ndarray | None) -> sparse.csr_array:
    """Outputs x centres, from the fields of a `DualExpansion`."""
    if counts is None:
        return sparse.csr_array(dual_coef)
    lines, k = dense_rows(dual_coef, slice(None)), len(counts)
    line, column = np.nonzero(lines != 0)
    own = np.repeat(np.arange(k), counts)[column]
    first, second = np.minimum(own, line), np.maximum(own, line + 1)
    pair = first * (2 * k - first - 3) // 2 + second - 1
    shape = (k * (k - 1) // 2, lines.shape[1])
    return sparse.csr_array((lines[line, column], (pair, column)), shape)


class DualExpansion(Expansion):
    """A sum over centres. `dual_coef` is outputs x centres, unless there are `counts`.

    Then the outputs are the pairs of k classes, in LIBSVM's layout: the centres are in order of
    class, `counts` of each, and a centre's column has its k - 1 weights against the other classes.
    """

    dual_coef: FloatMatrix
    counts: Indices | None

    def __post_init__(self) -> None:
        super().__post_init__()
        outputs, n_centres = self.dual_coef.shape
        if (counts := self.counts) is not None:
            require(len(counts) == outputs + 1 and counts.min() >= 0, "classes and counts")
            require(sum(counts.tolist()) == n_centres, "coefficients and counts")
            outputs = outputs * (outputs + 1) // 2
        require(outputs == len(self.bias), "coefficients and intercepts")

    @override
    def dual(self) -> DualExpansion:
        return self

    @cached_property
    def weights(self) -> sparse.csr_array:
        """Outputs x centres."""
        return unpacked(self.dual_coef, self.counts)


class KernelExpansion(DualExpansion):
    """`is_float32` says that float32 kernel values are accurate enough for these weights.

    That holds for rows like the training rows. Those far from the origin are scored in float64.
    """

    kernel: Kernel
    centres: FloatMatrix
    is_float32: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        kernel = self.kernel
        require(kernel.name in KERNELS, "kernel and the known kernels")
        require(0 <= kernel.gamma < np.inf and kernel.degree >= 0, "kernel and its settings")
        count = self.centres.shape[0]
        require(count == self.dual_coef.shape[1], "coefficients and support vectors")

    @property
    @override
    def n_features(self) -> int:
        return int(self.centres.shape[1])

    @property
    @override
    def _copied_width(self) -> int:
        return self.n_features // 2 if isinstance(self.centres, np.ndarray) else 0

    @cached_property
    def dtype(self) -> type[np.floating]:
        return np.float32 if self.is_float32 else np.float64

    @cached_property
    def _ids(self) -> np.ndarray:
        return np.arange(self.centres.shape[0])

    @override
    def prepare(self, workers: Workers) -> None:
        if len(self._ids):
            _ = self.weights  # before the threads all want them
            centres = self.encoded(self.dtype, workers)
            if centres.encoding.storage == Storage.INVERTED:
                self._packed(centres)

    def cost(self, n_rows: int, n_centres: float = 0, n_weights: float = 0) -> float:
        """Rough seconds for so many rows, with all or some of the terms; 0 before `prepare`."""
        if not (points := self.cache.get(self.dtype)):
            return 0.0
        terms = n_centres or len(points), n_weights or self.weights.nnz
        return n_rows * tiles.product_cost(points, *terms)

    def encoded(self, dtype: type, workers: Workers) -> Points:
        if dtype not in self.cache:
            encoding = choose_encoding(self.kernel, self.centres)
            self.cache[dtype] = encode_own(encoding, self.centres, dtype, workers)
        return self.cache[dtype]

    @override
    def _sums(self, X: Matrix, workers: Workers) -> np.ndarray:
        if not len(self._ids):
            return np.zeros((len(self.bias), X.shape[0]))
        centres = self.encoded(self.dtype, workers)
        points = encode(centres.encoding, X, self.dtype, workers)
        sums = self._sums_at(centres, points, workers)
        if self.dtype == np.float32 and not (
            points.sizes.max() <= self.reach and np.isfinite(sums.sum())
        ):
            far = np.flatnonzero(~(points.sizes <= self.reach) | ~np.isfinite(sums.sum(axis=0)))
            if self.kernel.pairing != Pairing.DOT:  # a row that is near no centre scores 0 anyway
                slight = points.sizes[far] * abs(centres.encoding.formula.factor) < 1e4
                far = far[~(slight & (np.abs(sums[:, far]).max(axis=0) < 1e-12))]
            if len(far):
                centres = self.encoded(np.float64, workers)
                points = encode(centres.encoding, X[far], np.float64, workers)
                sums[:, far] = self._sums_at(centres, points, workers)
        return sums

    @cached_property
    def reach(self) -> float:
        """The largest size of a point that `dtype` scores well enough. It needs `prepare`."""
        if self.dtype == np.float64:
            return np.inf
        centres = self.cache[self.dtype]
        own, theirs = (diagonal_and_rounding_error(centres, s)[1] for s in (_SIZES, centres.sizes))
        # Roundings are independent. A distance counts only between points of like rounding error.
        is_dot = self.kernel.pairing == Pairing.DOT
        terms = self.weights.data * (theirs[self.weights.indices] if is_dot else 1)
        norm = np.sqrt(np.add.reduceat(np.append(terms**2, 0), self.weights.indptr[:-1]).max())
        fine = (own if is_dot else own**2) * norm <= _SCORE_ERROR
        # That bound is loose, and the fit has found ordinary rows good enough by trial.
        fine |= own <= min(2 * np.median(theirs), 3e-3)
        return float(_SIZES[fine].max(initial=0))

    def _sums_at(self, centres: Points, points: Points, workers: Workers) -> np.ndarray:
        rows = np.arange(len(points))
        if len(rows) > _FEW_ROWS and centres.encoding.storage != Storage.INVERTED:
            weights = tiles.as_weights(self.weights)
            return tiles.product(weights, centres, self._ids, points, rows, workers)
        columns = self._packed(centres)

        def run(part: slice) -> np.ndarray:
            K = tiles.empty_block(len(rows[part]), len(centres), centres.dtype)
            columns.fill(points, rows[part], K)
            return self.weights @ K[:, : len(centres)].T.astype(np.float64, order="C")

        return np.hstack(workers.map(run, spans(len(rows), max(8, (1 << 17) // len(centres)))))

    def _packed(self, centres: Points) -> tiles.Columns:
        if (key := ("packed", centres.dtype)) not in self.cache:
            self.cache[key] = tiles.Columns(centres, self._ids)
        return self.cache[key]


class LinearExpansion(Expansion):
    """The linear kernel's expansion, summed once into the primal weights `coef`."""

    coef: FloatMatrix  # outputs x features
    terms: KernelExpansion | None = None  # what was summed, unless the solver was a primal one

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.coef.shape[0] == len(self.bias), "coefficients and intercepts")
        if (terms := self.terms) is not None:
            same = (len(terms.bias), terms.n_features) == self.coef.shape
            require(same and terms.kernel.is_linear, "coefficients and support vectors")

    @property
    @override
    def n_features(self) -> int:
        return int(self.coef.shape[1])

    @override
    def dual(self) -> KernelExpansion | None:
        return self.terms

    @cached_property
    def _used(self) -> np.ndarray | None:
        return columns_to_keep(self.coef) if len(self.bias) * self.n_features > 1 << 20 else None

    @cached_property
    def _w(self) -> Any:
        """Used features x outputs."""
        w = narrowed(self.coef, self._used)
        small = w.shape[0] * w.shape[1] <= 1 << 24
        return np.ascontiguousarray(dense_rows(w, slice(None)).T) if small else w.T

    @property
    @override
    def _copied_width(self) -> int:
        return self._w.shape[0] if isinstance(self.coef, np.ndarray) else 0

    @override
    def prepare(self, workers: Workers) -> None:
        _ = self._w  # before the threads all want it

    @override
    def _batch_size(self, X: Matrix) -> int:
        """A batch is worth a thread only from a few million products, and float64 needs no copy."""
        if X.dtype != np.float64:
            return self._batch_rows
        entries = X.shape[1] if isinstance(X, np.ndarray) else 1 + X.nnz // X.shape[0]
        return max(self._least_rows, min((1 << 22) // entries, (1 << 20) // len(self.bias)))

    @override
    def _sums(self, X: Matrix, workers: Workers) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            return np.ascontiguousarray(
                dense_rows(narrowed(X, self._used) @ self._w, slice(None)).T
            )


class GivenExpansion(DualExpansion):
    """For kernel values that the user supplies, against all `n_rows` training rows."""

    support: Indices  # the training rows that are centres
    n_rows: Count
    values: Callable[[Any], Any] | None = None  # None if the rows to score are the values

    def __post_init__(self) -> None:
        super().__post_init__()
        support = self.support
        require(len(support) == self.dual_coef.shape[1], "coefficients and support vectors")
        inside = (support >= 0) & (support < self.n_rows)
        require(inside.all(), "support vectors and training rows")

    @property
    @override
    def n_features(self) -> int:
        return self.n_rows

    @property
    @override
    def _copied_width(self) -> int:
        return self.n_rows // 16

    @override
    def _map(self, workers: Workers) -> Callable[..., Any]:
        # The user's function may not be safe on two threads.
        return serially

    @override
    def _sums(self, X: Any, workers: Workers) -> np.ndarray:
        K = X if self.values is None else self.values(X)
        return self.weights @ dense_rows(K[:, self.support], slice(None)).T.astype(np.float64)
