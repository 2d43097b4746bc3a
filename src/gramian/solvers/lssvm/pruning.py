"""Pruning: choose the vectors that matter most, and express every row by way of those."""

import numpy as np
from scipy import linalg

from gramian.kernels.gram import Gram
from gramian.runtime.threads import Workers, spans
from gramian.solvers.linalg import blas
from gramian.solvers.linalg.factors import BLOCK, solve_symmetric
from gramian.solvers.lssvm.dual import DualFactored, DualSystem
from gramian.solvers.lssvm.system import spread


def choose_vectors(gram: Gram, targets: np.ndarray, ridge: np.ndarray, count: int) -> np.ndarray:
    """Drop the rows of least a_i^2 / Q_ii, about 5% at a time, until `count` are left."""
    kept = np.arange(len(gram))
    factored = DualFactored(DualSystem(gram, kept), ridge, np.float64)
    coef = factored.solve(targets / spread(targets)[:, None]).coef
    Q = factored.block(kept)
    del factored
    while len(kept) > count:
        loss = np.sum(coef**2, axis=0) / np.maximum(np.abs(Q.diagonal()), 1e-300)
        order = np.argsort(loss, kind="stable")
        gone, stay = np.split(order, [min(len(kept) // 20 + 1, len(kept) - count)])
        stay.sort()
        Q, coef = _delete(Q, coef, gone, stay, gram.workers)
        kept = kept[stay]
    return kept


def _delete(
    Q: np.ndarray, coef: np.ndarray, gone: np.ndarray, stay: np.ndarray, workers: Workers
) -> tuple[np.ndarray, np.ndarray]:
    """Q and a as a refit on the rows that stay would give them: a Schur complement."""
    across = Q[np.ix_(stay, gone)]
    shares = solve_symmetric(Q[np.ix_(gone, gone)], across, workers)
    shares, smaller = np.ascontiguousarray(shares), np.empty((len(stay), len(stay)))

    def update(rows: slice) -> None:
        np.take(Q[stay[rows]], stay, axis=1, out=smaller[rows], mode="clip")
        blas.subtract_product(smaller[rows], shares[rows], across)

    workers.map(update, spans(len(stay), BLOCK))
    return smaller, coef[:, stay] - coef[:, gone] @ shares.T


def span_features(gram: Gram, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every row in an orthonormal basis of the vectors' span, and that basis by the vectors."""
    gram, rows = gram.exact(), np.arange(len(gram))
    with gram.workers.threaded_blas():
        sizes, directions = linalg.eigh(gram.block(vectors, vectors))
    # An indefinite kernel has no norm to penalise, so its eigenvalues count by their size.
    real = np.abs(sizes) > 1e-12 * np.abs(sizes).max()
    basis = directions[:, real] / np.sqrt(np.abs(sizes[real]))
    if not real.any():
        basis = np.zeros((len(vectors), 1))
    parts = gram.workers.map(lambda s: gram.block(rows[s], vectors) @ basis, spans(len(rows), 512))
    return np.vstack(parts), basis
