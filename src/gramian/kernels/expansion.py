"""Fitted models as expansions: scores = weights @ k(centres, x) + bias."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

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
from gramian.kernels.curves.base import Pairing
from gramian.kernels.kernel import Kernel, Matrix, dense_rows
from gramian.runtime.threads import Workers, serially, spans

Decide = Callable[[np.ndarray], np.ndarray]
_FEW_ROWS = 8  # so few would leave most lanes of a panel idle
_SCORE_ERROR = 5e-4  # the most that float32 kernel values may move a score
_SIZES = 2.0 ** np.arange(-40, 80, 0.25)


class Expansion(ABC):
    def __init__(self, bias: np.ndarray, width: int) -> None:
        self.bias = bias
        # Neither a batch's scores nor its copy of the input grows with the number of rows.
        self._least_rows = 128 if len(bias) <= 1 << 17 else _FEW_ROWS
        self._batch_rows = int(np.clip((1 << 20) // max(len(bias), width), self._least_rows, 8192))

    @abstractmethod
    def _sums(self, X: Any, workers: Workers) -> np.ndarray:
        """Outputs x rows, without the bias."""

    def prepare(self, workers: Workers) -> None:  # noqa: B027
        """Do once what every prediction needs."""

    def _map(self, workers: Workers) -> Callable[..., Any]:
        return workers.map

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


class KernelExpansion(Expansion):
    """`single` says that float32 kernel values are accurate enough for these weights.

    That holds for rows like the training rows. Those far from the origin are scored in float64.
    """

    def __init__(
        self,
        kernel: Kernel,
        centres: Matrix,
        weights: sparse.csr_array,
        bias: np.ndarray,
        single: bool,
    ) -> None:
        dense = isinstance(centres, np.ndarray)
        super().__init__(bias, centres.shape[1] // 2 if dense else 0)
        self.kernel, self.centres, self.weights = kernel, centres, weights
        self.dtype = np.float32 if single else np.float64
        self._ids = np.arange(centres.shape[0])
        self._points: dict[type, Points] = {}
        self._columns: dict[np.dtype, tiles.Columns] = {}

    def prepare(self, workers: Workers) -> None:
        if len(self._ids):
            centres = self.encoded(self.dtype, workers)
            if centres.encoding.storage == Storage.INVERTED:
                self._packed(centres)

    def cost(self, n_rows: int, n_centres: float = 0, n_weights: float = 0) -> float:
        """Rough seconds for so many rows, with all or some of the terms; 0 before `prepare`."""
        if not (points := self._points.get(self.dtype)):
            return 0.0
        terms = n_centres or len(points), n_weights or self.weights.nnz
        return n_rows * tiles.product_cost(points, *terms)

    def encoded(self, dtype: type, workers: Workers) -> Points:
        if dtype not in self._points:
            encoding = choose_encoding(self.kernel, self.centres)
            self._points[dtype] = encode_own(encoding, self.centres, dtype, workers)
        return self._points[dtype]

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
        centres = self._points[self.dtype]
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
        if centres.dtype not in self._columns:
            self._columns[centres.dtype] = tiles.Columns(centres, self._ids)
        return self._columns[centres.dtype]


class LinearExpansion(Expansion):
    """The linear kernel's expansion, summed once into one w an output."""

    def __init__(self, w: Matrix, bias: np.ndarray) -> None:
        self._used = columns_to_keep(w) if w.shape[0] * w.shape[1] > 1 << 20 else None
        w = narrowed(w, self._used)
        small = w.shape[0] * w.shape[1] <= 1 << 24
        self._w = np.ascontiguousarray(dense_rows(w, slice(None)).T) if small else w.T
        super().__init__(bias, w.shape[1] if isinstance(w, np.ndarray) else 0)

    def _batch_size(self, X: Matrix) -> int:
        """A batch is worth a thread only from a few million products, and float64 needs no copy."""
        if X.dtype != np.float64:
            return self._batch_rows
        entries = X.shape[1] if isinstance(X, np.ndarray) else 1 + X.nnz // X.shape[0]
        return max(self._least_rows, min((1 << 22) // entries, (1 << 20) // len(self.bias)))

    def _sums(self, X: Matrix, workers: Workers) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            return np.ascontiguousarray(
                dense_rows(narrowed(X, self._used) @ self._w, slice(None)).T
            )


class GivenExpansion(Expansion):
    """For kernel values that the user supplies, against all `n_rows` training rows."""

    def __init__(
        self,
        values: Callable[[Any], Matrix],
        n_rows: int,
        support: np.ndarray,
        weights: sparse.csr_array,
        bias: np.ndarray,
    ) -> None:
        super().__init__(bias, n_rows // 16)
        self._values, self._support, self._weights = values, support, weights

    def _map(self, workers: Workers) -> Callable[..., Any]:
        # The user's function may not be safe on two threads.
        return serially

    def _sums(self, X: Any, workers: Workers) -> np.ndarray:
        K = dense_rows(self._values(X)[:, self._support], slice(None))
        return self._weights @ K.T.astype(np.float64)
