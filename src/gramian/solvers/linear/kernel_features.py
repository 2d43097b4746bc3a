"""Features whose dot products are the kernel's values, so that a linear solver serves for both."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from gramian.kernels.gram import Gram
from gramian.runtime import memory
from gramian.runtime.blocks import total_over
from gramian.runtime.threads import Workers, spans

_NEGLIGIBLE = 1e-12  # of a typical diagonal entry


class KernelFeatures(NamedTuple):
    rows: np.ndarray  # F, where F F' = K
    centres: np.ndarray  # the rows that span the rest; F[centres] is lower triangular

    def expansion(self, coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rising centres and their coefficients, which score any row as `coef` score F."""
        factor, order = self.rows[self.centres], np.argsort(self.centres)
        coefficients = linalg.solve_triangular(factor, coef.T, trans="T", lower=True).T
        return self.centres[order], np.ascontiguousarray(coefficients[:, order])


def row_products(X: np.ndarray, workers: Workers) -> tuple[np.ndarray, np.ndarray]:
    """Z Z' for Z = X - origin, and that origin. Z is never held whole."""
    origin = X.mean(axis=0, dtype=np.float64)

    def square(columns: slice) -> list[np.ndarray]:
        with np.errstate(over="ignore", invalid="ignore"):
            Z = X[:, columns] - origin[columns]
            return [Z @ Z.T]

    return total_over(square, spans(X.shape[1], max(1024, len(X))), workers)[0], origin


def kernel_features(gram: Gram) -> KernelFeatures:
    """By a pivoted Cholesky factorisation, which stops at the numerical rank of K."""
    who, what = "Logistic regression with a kernel", f"{len(gram):,} rows"
    memory.require(24 * len(gram) ** 2, who, what, "Use fewer rows, or an SVC.")
    everything = np.arange(len(gram))
    K = np.ascontiguousarray(gram.exact().block(everything, everything), np.float64)
    probes = everything[:: len(K) // 32 + 1]
    expected, floor = K[probes], _NEGLIGIBLE * gram.typical_value
    with gram.workers.threaded_blas():
        factor, pivots, rank, _ = linalg.lapack.dpstrf(K.T, floor, lower=False, overwrite_a=True)
    pivots = pivots.astype(np.int64) - 1
    rows = np.zeros((len(K), max(rank, 1)))
    for place, row in enumerate(pivots):
        filled = min(place + 1, rank)
        rows[row, :filled] = factor[:filled, place]
    if not rank or np.abs(rows[probes] @ rows.T - expected).max() > 1e-3 * np.abs(expected).max():
        raise ValueError(
            "Logistic regression needs a positive semidefinite kernel that is not all zero, and "
            "this one is not so on these rows. Use 'rbf', or 'poly' with a coef0 of 0 or more."
        )
    return KernelFeatures(rows, pivots[:rank])
