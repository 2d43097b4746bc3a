"""A whole fit: every output of a code, with robust rounds and pruning if they are wanted."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from gramian.kernels.gram import Gram
from gramian.runtime.threads import Workers
from gramian.solvers.lssvm import pruning, robust
from gramian.solvers.lssvm.primal import PrimalSystem
from gramian.solvers.lssvm.system import MakeSystem, Solution, System, Targets, spread


class Fitted(NamedTuple):
    support: np.ndarray
    coef: np.ndarray | sparse.csr_array  # outputs x support; sparse if outputs skip rows
    bias: np.ndarray
    primal_coef: np.ndarray | None
    gap: float


def _fitter(
    make: MakeSystem, targets: Targets, workers: Workers, *, again: bool = False
) -> Callable[[np.ndarray], Fitted]:
    """The function from the rows' ridges to their fit. `again` keeps kernel values for it."""
    everything, systems = np.arange(targets.values.shape[1]), dict[int, System]()

    def solve(ridge: np.ndarray, part: slice) -> tuple[np.ndarray, Solution]:
        rows = targets.trains_on(part, everything)
        if not len(rows):
            return rows, Solution(np.empty((1, 0)), np.zeros(1))
        system = systems.get(part.start) or make(rows)
        if again and not targets.partial:
            systems[part.start] = system
        return rows, system.solve(targets.of(part, rows), ridge[rows])

    def fit(ridge: np.ndarray) -> Fitted:
        rows, solutions = zip(*workers.map(partial(solve, ridge), targets.parts()), strict=True)
        coef, primal_coef = solutions[0].coef, None
        if targets.partial:
            values = np.concatenate([solution.coef[0] for solution in solutions])
            entries = values, np.concatenate(rows), np.cumsum([0, *map(len, rows)])
            coef = sparse.csr_array(entries, (len(rows), len(everything)))
        if known := [s.primal_coef for s in solutions if s.primal_coef is not None]:
            primal_coef = np.vstack(
                [0 * known[0] if s.primal_coef is None else s.primal_coef for s in solutions]
            )
        bias = np.concatenate([solution.bias for solution in solutions])
        return Fitted(everything, coef, bias, primal_coef, max(s.gap for s in solutions))

    return fit


def fit_plain(make: MakeSystem, targets: Targets, ridge: np.ndarray, workers: Workers) -> Fitted:
    return _fitter(make, targets, workers)(ridge)


def robust_factors(
    name: str,
    make: MakeSystem,
    targets: Targets,
    ridge: np.ndarray,
    labels: np.ndarray | None,
    workers: Workers,
) -> tuple[np.ndarray, bool]:
    """The factor on each row's weight, shared by all outputs, and whether the rounds converged."""
    fit, floor = _fitter(make, targets, workers, again=True), 1e-8 * spread(targets.values)

    def sizes(factors: np.ndarray) -> np.ndarray:
        coef = fit(ridge / factors).coef
        coef = coef if isinstance(coef, np.ndarray) else abs(coef).max(axis=0).toarray()
        residuals = np.atleast_2d(coef) * (ridge / factors)
        return robust.relative_sizes(residuals, 1 / ridge, floor, labels)

    return robust.settle(name, sizes, len(ridge))


def fit_pruned(gram: Gram, targets: Targets, ridge: np.ndarray, count: int) -> Fitted:
    """The best model, on all the rows, that uses only `count` of them as vectors."""
    values = targets.values.astype(np.float64)
    vectors = pruning.choose_vectors(gram, values, ridge, count)
    features, basis = pruning.span_features(gram, vectors)
    fitted = fit_plain(partial(PrimalSystem, features, gram.workers), targets, ridge, gram.workers)
    assert fitted.primal_coef is not None
    return Fitted(vectors, fitted.primal_coef @ basis.T, fitted.bias, None, fitted.gap)
