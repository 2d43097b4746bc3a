"""Choosing the landmarks."""

from functools import partial

import numpy as np
from scipy import sparse

from gramian.kernels.build import build_gram
from gramian.kernels.gram import Gram
from gramian.kernels.kernel import Kernel, Matrix, dense_rows
from gramian.runtime.blocks import RowBlocks
from gramian.runtime.threads import Workers, spans
from gramian.solvers.kmeans import move_centres

CHOICES = ("uniform", "kmeans", "entropy")
_POOL = 6  # rows a landmark, from which k-means and the entropy choose
_LLOYD_STEPS = 4
_A_CLASS = 10  # landmarks; chance all but never misses a class that expects so many


def draw_rows(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Rising numbers of so many rows, drawn by weight without repeats."""
    with np.errstate(divide="ignore"):
        turns = rng.exponential(size=len(weights)) / weights
    count = min(count, int(np.count_nonzero(weights)))
    return np.sort(np.argpartition(turns, count - 1)[:count])


def rows_of_rare_classes(
    weights: np.ndarray, labels: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Rising numbers of a few rows of each class that a draw of `count` rows might miss."""
    totals = np.bincount(labels, weights)
    rare = totals * count < _A_CLASS * totals.sum()
    rows = np.flatnonzero(rare[labels] & (weights > 0))
    rows = rows[np.lexsort((rng.exponential(size=len(rows)) / weights[rows], labels[rows]))]
    ranks = np.arange(len(rows)) - np.searchsorted(labels[rows], labels[rows])
    rows = rows[ranks < np.clip(count // (2 * np.count_nonzero(totals)), 1, _A_CLASS)]
    # With more classes than landmarks, the heaviest come first.
    return np.sort(rows[np.argsort(-totals[labels[rows]], kind="stable")[:count]])


def choose_landmarks(
    rows: RowBlocks,
    weights: np.ndarray,
    labels: np.ndarray | None,
    kernel: Kernel,
    count: int,
    choice: str,
    rng: np.random.Generator,
    workers: Workers,
) -> tuple[Matrix, np.ndarray]:
    """The landmarks, and the number of each one's row; -1 for one that is no row."""
    choose = partial(_by_choice, rows, kernel, choice, rng, workers)
    if labels is None or not len(sure := rows_of_rare_classes(weights, labels, count, rng)):
        return choose(weights, count)
    others, own = weights.copy(), rows.take(sure)
    others[sure] = 0
    if len(sure) == count or not others.any():
        return own, sure
    centres, ids = choose(others, count - len(sure))
    ids = np.concatenate((ids, sure))
    order = np.argsort(ids, kind="stable")
    if sparse.issparse(centres):
        return sparse.vstack((centres, own), "csr")[order], ids[order]
    return np.vstack((centres, dense_rows(own, slice(None))))[order], ids[order]


def _by_choice(
    rows: RowBlocks,
    kernel: Kernel,
    choice: str,
    rng: np.random.Generator,
    workers: Workers,
    weights: np.ndarray,
    count: int,
) -> tuple[Matrix, np.ndarray]:
    ids = draw_rows(weights, count * (1 if choice == "uniform" else _POOL), rng)
    pool = rows.take(ids)
    if len(ids) <= count:
        return pool, ids
    order = rng.permutation(len(ids))
    if choice == "entropy":
        chosen = np.sort(spread_out(build_gram(kernel, pool, workers, centre=False), order, count))
        return pool[chosen], ids[chosen]
    # Near the origin and of size 1, float32 can tell the nearest centre.
    origin = 0.0 if sparse.issparse(pool) else np.median(pool[:255].astype(np.float64), axis=0)
    near = pool if sparse.issparse(pool) else pool - origin
    size = float(abs(near).max()) or 1.0
    near = (near / size).astype(np.float32)
    seeds = np.array(dense_rows(near, order[:count]))
    centres = move_centres(near, np.ones(len(ids)), seeds, _LLOYD_STEPS, workers)
    return centres.astype(np.float64) * size + origin, np.full(count, -1)


def spread_out(gram: Gram, order: np.ndarray, count: int) -> np.ndarray:
    """Fixed-size LS-SVM's choice: swaps that raise the Renyi entropy, -log(mean K).

    The first rows of `order` start as the chosen ones, and each later one challenges the next of
    those in turn. A few challenge at once, which leaves the sums below a little stale.
    """
    chosen, waiting, everything = order[:count].copy(), order[count:], np.arange(len(gram))
    crowding = gram.product(np.ones(count), chosen, everything)  # each row's sum of K with chosen
    for batch in spans(len(waiting), int(np.clip(count // 16, 1, 256))):
        new, places = waiting[batch], np.arange(batch.start, batch.stop) % count
        old = chosen[places]
        rises = 2 * (crowding[new] - crowding[old] - gram.block(new, old).diagonal())
        if not (better := rises + gram.diagonal[new] + gram.diagonal[old] < 0).any():
            continue
        moved, signs = np.r_[new[better], old[better]], np.repeat([1.0, -1.0], better.sum())
        change = gram.product(signs, moved, everything)
        if signs @ (2 * crowding + change)[moved] < 0:
            chosen[places[better]], crowding = new[better], crowding + change
    return chosen
