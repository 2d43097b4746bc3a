"""An inverse Hessian for sparse rows and many classes: a diagonal, and the closest contests whole.

A row adds about v p_a p_c (e_a - e_c)(e_a - e_c)' (x) x x' to the Hessian for each rival c of its
likeliest class a. With a small ridge, the few contests that no weights can settle give the large
eigenvalues. A diagonal spreads those over the features, and so stalls every other direction.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg, sparse

from gramian.solvers.linear.design import SparseDesign
from gramian.solvers.linear.objective import Objective, Point

_MOST_CONTESTS = 2000
_ENOUGH = 0.998  # of all the contests' curvature


def contest_inverse(
    objective: Objective, point: Point, count: int
) -> Callable[[np.ndarray], np.ndarray]:
    """By Woodbury's identity, for the Hessian D + U'U with a line of U for each of `count`."""
    design = objective.design
    assert isinstance(design, SparseDesign)
    X, (firsts, sets) = design.matrix, design.distinct
    rows, weights = np.arange(design.n_rows), objective.weights[: design.n_rows]
    p = np.hstack([point.residuals(part) for part in design.parts])[:, : len(rows)] / weights
    p[objective.labels, rows] += 1
    # Equal rows have equal probabilities, so they share their contests.
    p, X, rows = np.maximum(p[:, firsts], 1e-14), X[firsts], rows[: len(firsts)]
    leaders = p.argmax(axis=0)
    curvatures = p * (p[leaders, rows] * np.bincount(sets, weights))
    curvatures[leaders, rows] = 0
    count = min(count, _MOST_CONTESTS, curvatures.size - 1)
    closest = np.argpartition(-curvatures, count, axis=None)[:count]
    closest = closest[np.argsort(-curvatures.flat[closest])]
    count = min(
        count, 1 + int(np.sum(np.cumsum(curvatures.flat[closest]) < _ENOUGH * curvatures.sum()))
    )
    rivals, held = np.divmod(closest[:count], len(rows))

    lines = X[held].multiply(np.sqrt(curvatures[rivals, held])[:, None]).tocsr()
    U = _in_class(lines, rivals, len(p)) - _in_class(lines, leaders[held], len(p))
    curvatures[rivals, held] *= 1e-7  # what is left keeps the subtraction below from cancelling
    curvatures[leaders, rows] = curvatures.sum(axis=0)
    # As in `diagonal_inverse`, correlation leaves most directions little of the spread.
    scales = 1 / ((X.power(2).T @ curvatures.T).T.ravel() / 10 + objective.ridge)
    V = sparse.csr_array((U.data * scales[U.indices], U.indices, U.indptr), U.shape)
    middle = (V @ U.T).toarray(order="F")
    middle[np.diag_indices(count)] += 1
    factor, back = linalg.cho_factor(middle, overwrite_a=True, check_finite=False)[0], V.T

    def apply(gradient: np.ndarray) -> np.ndarray:
        flat, solve = gradient.ravel(), linalg.blas.dtrsv
        step = scales * flat - back @ solve(factor, solve(factor, V @ flat, trans=1))
        step = step.reshape(gradient.shape)
        return step - step.mean(axis=0)

    return apply


def _in_class(lines: sparse.csr_array, classes: np.ndarray, n_classes: int) -> sparse.csr_array:
    """Each line moved to its class's block of the unknowns."""
    count, width = lines.shape
    columns = lines.indices + width * np.repeat(classes, np.diff(lines.indptr))
    return sparse.csr_array((lines.data, columns, lines.indptr), (count, n_classes * width))
