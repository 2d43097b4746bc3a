"""Weighted k-means. On `distinct_rows`, a row of weight 2 acts as two equal rows, in any order.

scikit-learn's `KMeans` does not promise that, and would bring a second pool of threads.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from gramian.kernels.kernel import Matrix, dense_rows, squared_norms
from gramian.runtime.threads import Workers, spans

_ROWS_A_CENTRE = 30  # more would move the centres little
_STEPS = 10
_FEW_CENTRES = 32  # so few sum their rows sooner by a dense product than by a sparse one


def distinct_rows(X: Matrix) -> tuple[np.ndarray, np.ndarray]:
    """One of each set of equal rows, in an order fixed by their values, and each row's set."""
    direction = np.random.default_rng(0).normal(size=X.shape[1])
    with np.errstate(over="ignore", invalid="ignore"):
        # Not BLAS, which may round equal rows differently.
        keys = X @ direction if sparse.issparse(X) else np.einsum("ij,j->i", X, direction)
    _, first, places = np.unique(keys, return_index=True, return_inverse=True)
    return first, places


def find_centres(
    take: Callable[[np.ndarray], Matrix],
    weights: np.ndarray,
    count: int,
    rng: np.random.Generator,
    workers: Workers,
) -> np.ndarray:
    """`count` centres, or every row if there are no more. `take` gives rows that lie about 0."""
    rows = np.arange(len(weights))
    if len(rows) <= count:
        return np.array(dense_rows(take(rows), slice(None)))
    if len(rows) > (most := max(_ROWS_A_CENTRE * count, 1000)):
        # Priority sampling: heavy rows are sure to be kept.
        priorities = weights / (1 - rng.random(len(rows)))
        ranked = np.argpartition(-priorities, most)
        rows = np.sort(ranked[:most])
        weights = np.maximum(weights[rows], priorities[ranked[most]])
    X = take(rows)
    centres, used = np.zeros((count, X.shape[1]), X.dtype), np.arange(X.shape[1])
    if not isinstance(X, np.ndarray) and X.nnz:  # centres are dense, and most columns may be empty
        used = np.flatnonzero(np.bincount(X.indices))
        X = X[:, used]
    seeds = dense_rows(X, _spread_seeds(X, weights, count, rng))
    centres[:, used] = move_centres(X, weights, seeds, _STEPS, workers)
    return centres


def move_centres(
    X: Matrix, weights: np.ndarray, centres: np.ndarray, n_steps: int, workers: Workers
) -> np.ndarray:
    """Lloyd's steps, in place. A centre that no row is nearest to stays where it is."""
    count, n_rows = len(centres), len(weights)
    typed, starts = weights.astype(X.dtype), np.arange(n_rows + 1)
    last = None
    for _ in range(n_steps):
        owners = _nearest(X, centres, workers)
        if last is not None and np.array_equal(owners, last):
            break
        if isinstance(X, np.ndarray) and count <= _FEW_CENTRES:
            members = (owners == np.arange(count)[:, None]) * typed
        else:
            members = sparse.csc_array((typed, owners, starts), (count, n_rows))
        totals, last = np.bincount(owners, weights, count), owners
        used = totals > 0
        centres[used] = dense_rows(members @ X, used) / totals[used, None]
    return centres


def _spread_seeds(
    X: Matrix, weights: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """k-means++: each seed is drawn by its squared distance from the earlier ones."""
    lengths = squared_norms(X)
    seeds, nearest = np.empty(count, np.int64), np.full(len(weights), np.inf)
    chances = weights
    for number, draw in enumerate(rng.random(count)):
        edges = np.cumsum(chances)
        seed = seeds[number] = min(np.searchsorted(edges, draw * edges[-1]), len(edges) - 1)
        distances = lengths + lengths[seed] - 2 * (X @ dense_rows(X, slice(seed, seed + 1))[0])
        nearest = np.minimum(nearest, np.maximum(distances, 1e-300))
        nearest[seed] = 0
        chances = weights * nearest
    return seeds


def _nearest(X: Matrix, centres: np.ndarray, workers: Workers) -> np.ndarray:
    columns, halves = np.ascontiguousarray(centres.T), np.einsum("ij,ij->i", centres, centres) / 2
    nearest = lambda rows: (X[rows] @ columns - halves).argmax(axis=1)  # noqa: E731
    return np.concatenate(workers.map(nearest, spans(X.shape[0], 1024)))
