"""Sparse rows without their empty columns, in time and memory that ignore how many those are."""

from typing import Any

import numpy as np
from scipy import sparse

_WIDE = 1 << 14  # columns; fewer cost too little to be worth dropping


def occurring(X: Any) -> np.ndarray:
    """The rising numbers of the columns in which a CSR matrix stores anything; at least one."""
    if not X.nnz:
        return np.arange(1)
    if X.shape[1] > X.nnz:
        return np.unique(X.indices)
    return np.flatnonzero(np.bincount(X.indices))


def columns_to_keep(X: Any) -> np.ndarray | None:
    """Those that occur, if X is sparse and they are few of very many. Otherwise None."""
    if not sparse.issparse(X) or X.shape[1] <= _WIDE:
        return None
    used = occurring(X)
    return used if len(used) < X.shape[1] / 4 else None


def _look_up(columns: np.ndarray, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's place among the `used`, and whether it is there at all."""
    places = np.searchsorted(used, columns)
    return places, used.take(places, mode="clip") == columns


def narrowed(X: Any, used: np.ndarray | None) -> Any:
    """`X[:, used]`, for rising columns. None is all of them."""
    if used is None:
        return X
    if isinstance(X, np.ndarray) or X.shape[1] <= 32 * X.nnz:  # SciPy's way visits every column
        return X[:, used]
    places, found = _look_up(X.indices, used)
    kept = np.flatnonzero(found)
    entries = X.data[kept], places[kept], np.searchsorted(kept, X.indptr)
    return sparse.csr_array(entries, (X.shape[0], len(used)))


def widened(X: Any, used: np.ndarray | None, width: int) -> Any:
    """Undo `narrowed`, with zeros in the other columns."""
    if used is None:
        return X
    X = sparse.csr_array(X)
    columns = used[X.indices].astype(X.indices.dtype if width < 2**31 else np.int64)
    return sparse.csr_array((X.data, columns, X.indptr), (X.shape[0], width))


def folded(X: Any, used: np.ndarray | None) -> Any:
    """`narrowed`, and last the length of the rest: distances to rows without a rest are kept."""
    if used is None:
        return X
    X = sparse.csr_array(X, dtype=np.float64)
    others = np.where(_look_up(X.indices, used)[1], 0, X.data) ** 2
    owners = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
    rest = np.sqrt(np.bincount(owners, others, X.shape[0]))
    return sparse.hstack((narrowed(X, used), sparse.csr_array(rest[:, None])), "csr")
