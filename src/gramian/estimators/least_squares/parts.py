"""Least squares on many rows: a low-rank trend, and exact fits to what it leaves, part by part."""

import numpy as np

from gramian.kernels.build import build_gram
from gramian.kernels.columns import columns_to_keep, narrowed, widened
from gramian.kernels.expansion import KernelExpansion
from gramian.kernels.kernel import Matrix
from gramian.kernels.partition import PartitionedExpansion
from gramian.runtime.threads import Workers
from gramian.solvers.lssvm.dual import DualSystem
from gramian.solvers.lssvm.system import Solution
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
    used = columns_to_keep(X)
    cells = partition(narrowed(X, used), np.flatnonzero(ridge < np.inf), part_size, rng)
    normals = cells.normals if used is None else widened(cells.normals, used, X.shape[1])

    def solve(rows: np.ndarray) -> tuple[Matrix, Solution, np.ndarray]:
        centres, probed = X[rows].astype(np.float64, copy=False), -(-len(rows) // 4)
        system = DualSystem(build_gram(trend.kernel, centres, workers), np.arange(len(rows)))
        solution = system.solve(residuals[:, rows], ridge[rows], probed)
        truth, weights = residuals[:, rows[-probed:]], 1 / ridge[rows[-probed:]]
        held_out = truth - solution.coef[:, -probed:] / solution.diagonal
        return centres, solution, np.array([truth * held_out, held_out**2]).sum(axis=1) @ weights

    solved = workers.map(solve, cells.rows)
    # Where the trend leaves little but noise, the parts fit noise. So they are shrunk by the
    # factor that suits their leave-one-out predictions.
    agreement, size = np.sum([sums for _, _, sums in solved], axis=0)
    factor = min(max(agreement / size, 0.0), 1.0) if size > 0 else 1.0
    parts = [
        KernelExpansion(factor * own.bias, factor * own.coef, None, trend.kernel, centres, False)
        for centres, own, _ in solved
    ]
    whole = PartitionedExpansion(0 * trend.bias, trend, normals, cells.cuts, parts)
    return whole, max(own.gap for _, own, _ in solved)
