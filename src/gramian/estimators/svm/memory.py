"""What a support vector machine's fit may take in memory, and its refusal if that is too much."""

import mmap
from bisect import bisect
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier, is_regressor

from gramian.kernels.expansion import n_rows_of
from gramian.runtime import memory

_A_VARIABLE = 400  # bytes: the dual's vectors, their shrunken copies and a round's temporaries
_STORES = 1 << 30  # the most kernel values that one problem keeps, however much room there is
_LIBRARIES = 300 << 20


def _row_bytes(kernel: Any, X: Any, n_kept: int) -> tuple[float, float]:
    """The bytes of the rows and their copies: those in proportion to n, and those to n^2."""
    n_rows = n_rows_of(X)
    if callable(kernel):
        return 0, 8 * n_rows**2 + 8 * n_kept**2 * (n_kept < n_rows)
    owner = X
    while getattr(owner, "base", None) is not None:
        owner = owner.base
    own = 12 * X.nnz if sparse.issparse(X) else X.nbytes * (not isinstance(owner, mmap.mmap))
    if kernel == "precomputed":
        as_it_is = n_kept == n_rows and X.dtype == np.float64 and X.flags.c_contiguous
        return 0, own + 8 * n_kept**2 * (not as_it_is)
    # The solver's float32 rows, then the model's in float64 and float32, should all be supports.
    copies = 28 * X.nnz if sparse.issparse(X) else 16 * X.size
    return own + (copies + own * (n_kept < n_rows)) * n_kept / n_rows, 0


def check_memory(model: Any, X: Any, n_kept: int, sizes: list[int], threads: int) -> None:
    """Refuse a fit that may not fit. `sizes` are the variables of its largest problems, falling."""
    linear, square = _row_bytes(model.kernel, X, n_kept)

    def needed(share: float, threads: int) -> float:
        """For this share of the rows. Each thread may hold a problem."""
        stores = min(2 * memory.working_memory(threads), _STORES)
        held = [share * size for size in sizes[:threads]]
        problems = sum(_A_VARIABLE * size + min(stores, 16 * size**2) for size in held)
        return share * linear + share**2 * square + problems

    limit = memory.share(1)
    libraries = min(_LIBRARIES, limit / 4)
    room = limit - libraries
    if needed(1, threads) <= room:
        return
    n_rows = n_rows_of(X)
    rows = bisect(range(1, n_rows), room, key=lambda count: needed(count / n_rows, threads))
    remedies = [f"at most {rows:,} rows"]
    if fewer := [count for count in range(1, threads) if needed(1, count) <= room]:
        remedies.insert(0, f"n_jobs={fewer[-1]}")
    if is_classifier(model) or is_regressor(model):
        other = "LSSVC" if is_classifier(model) else "LSSVR"
        named = " with a named kernel" * bool(square)
        remedies.append(f"{other}(n_centers=...){named}, which can read the rows in passes")
    total, remedy = needed(1, threads) + libraries, f"Use {', or '.join(remedies)}."
    raise memory.refusal(total, type(model).__name__, f"{n_rows:,} rows", remedy)
