"""Least squares on many rows: a low-rank trend, and exact fits to what it leaves, part by part."""

import numpy as np

from gramian.kernels.build import build_gram
from gramian.kernels.expansion import KernelExpansion
from gramian.kernels.kernel import Matrix
from gramian.kernels.partition import PartitionedExpansion
from gramian.runtime.threads import Workers
from gramian.solvers.lssvm.dual import DualSystem
from gramian.solvers.partition import partition


def fit_parts(
    trend: KernelExpansion,
    X: Matrix,
    targets: np.ndarray,
    ridge: np.ndarray,
    part_size: int,
    rng: np.random.Generator,
    workers: Workers,
) -> tuple[PartitionedExpansion, float]:
    """The model, and the worst gap of any part's equations. A row with no weight has ridge inf."""
    residuals = targets - trend.apply(X, np.transpose, workers).T
    cells = partition(X, np.flatnonzero(ridge < np.inf), part_size, rng)

    def solve(rows: np.ndarray) -> tuple[KernelExpansion, float]:
        centres = X[rows].astype(np.float64, copy=False)
        gram = build_gram(trend.kernel, centres, workers)
        solution = DualSystem(gram, np.arange(len(rows))).solve(residuals[:, rows], ridge[rows])
        part = KernelExpansion(solution.bias, solution.coef, None, trend.kernel, centres, False)
        return part, solution.gap

    parts, gaps = zip(*workers.map(solve, cells.rows), strict=True)
    whole = PartitionedExpansion(0 * trend.bias, trend, cells.normals, cells.cuts, list(parts))
    return whole, max(gaps)
