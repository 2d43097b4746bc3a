"""The linear kernel by conjugate gradients, for rows and features that are both many.

It solves the dual equations within the plane sum(a) = 0, with the ridge as the preconditioner.
A step costs two products with X, and nothing of rows x rows or features x features is held.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from gramian.kernels.kernel import Matrix
from gramian.runtime import costs
from gramian.runtime.threads import Workers
from gramian.solvers.linear.design import Design, design_for, whole_vectors
from gramian.solvers.lssvm.system import Factored, MakeSystem, Solution, System, middle_of, spread

_SETTLED = 1e-7  # the gap at which the steps end
_FEWEST_STEPS = 40  # fewer seldom suffice
MOST_STEPS = 10_000  # where no factorisation would fit in memory
_MOST_PLANE_ENTRIES = 1 << 27


def steps_worth_trying(X: Matrix, n_outputs: int) -> int:
    """As many as cost half a factorisation, or 0 if those are too few to be of use."""
    (small, large), dense = sorted(X.shape), isinstance(X, np.ndarray)
    by_blas = dense or X.shape[0] > X.shape[1]
    a_value = large * costs.SCATTER_FLOP if by_blas else costs.SPARSE_SCATTER_VALUE
    direct = small**2 * (a_value + small * costs.BLOCKED_CHOLESKY_FLOP)
    if dense:
        an_entry = costs.CG_DENSE_ENTRY + n_outputs * costs.CG_DENSE_PRODUCT
    else:
        an_entry = costs.SPARSE_ENTRY + n_outputs * costs.CG_SPARSE_PRODUCT
    unknowns = n_outputs * (X.shape[0] + min(X.shape[1], X.size / 4))
    step = costs.ROUND + X.size * an_entry + unknowns * costs.VECTOR_ENTRY
    steps = int(direct / step / 2)
    return steps if steps >= _FEWEST_STEPS and n_outputs * X.shape[1] < _MOST_PLANE_ENTRIES else 0


def _primal_weights(design: Design, coef: np.ndarray) -> np.ndarray:
    padded = np.zeros((len(coef), whole_vectors(design.n_rows)))
    padded[:, : design.n_rows] = coef

    def pull(part: slice) -> np.ndarray:
        own = np.ascontiguousarray(padded[:, part.start : whole_vectors(part.stop)])
        return design.pull_back(own, part)

    W, *others = design.map(pull, design.parts, design.n_rows * design.row_cost)
    for other in others:
        W += other
    W[:, -1] = 0
    return W


def _scores(design: Design, W: np.ndarray) -> np.ndarray:
    parts = design.map(design.scorer(W, np.float64), design.parts, design.n_rows * design.row_cost)
    return np.hstack(parts)[:, : design.n_rows]


def _ratios(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    """As a column. An output that is solved already has 0 over 0."""
    return np.divide(above, below, out=np.zeros_like(above), where=below > 0)[:, None]


class IterativeSystem(System):
    """After so many `steps` it gives way to the `direct` equations, if there are any."""

    def __init__(
        self, X: Matrix, workers: Workers, steps: int, direct: MakeSystem | None, rows: np.ndarray
    ) -> None:
        self._X, self._workers, self._steps, self._make = X, workers, steps, direct
        self.rows = rows

    @cached_property
    def _direct(self) -> System:
        assert self._make is not None
        return self._make(self.rows)

    def factors(self, ridge: np.ndarray) -> Iterator[Factored]:
        return self._direct.factors(ridge)

    def scores(self, solution: Solution, rows: np.ndarray) -> np.ndarray:
        return self._direct.scores(solution, rows)

    def solve(self, targets: np.ndarray, ridge: np.ndarray, probed: int = 0) -> Solution:
        if not probed and "_direct" not in vars(self):
            with np.errstate(over="ignore", invalid="ignore"):
                solution = self._iterate(targets, ridge)
            if solution.gap <= 2 * _SETTLED or self._make is None:
                return solution
        return self._direct.solve(targets, ridge, probed)

    def _iterate(self, targets: np.ndarray, ridge: np.ndarray) -> Solution:
        pull, middle, scale = 1 / ridge, middle_of(targets), spread(targets)
        whole = np.array_equal(self.rows, np.arange(self._X.shape[0]))
        X = self._X if whole else self._X[self.rows]
        design = design_for(X, pull, len(targets), self._workers)
        shares, wanted = pull / pull.sum(), (targets - middle[:, None]) / scale[:, None]
        coef, direction = np.zeros((2, *targets.shape))
        rest, size = wanted.copy(), np.zeros(len(targets))
        for step in range(self._steps):
            self._workers.check()
            rest -= (rest @ shares)[:, None]  # the bias takes this
            worst, pace = np.abs(rest).max(), step / self._steps / 2
            # Under half the pace that would settle in time, a factorisation is better begun now.
            behind = self._make and step >= max(20, self._steps // 4) and worst > _SETTLED**pace
            if behind or not worst > _SETTLED:
                break
            last, size = size, np.vecdot(rest, pulled := rest * pull)
            direction = pulled + _ratios(size, last) * direction
            image = _scores(design, _primal_weights(design, direction)) + direction * ridge
            length = _ratios(size, np.vecdot(direction, image))
            coef += length * direction
            rest -= length * image
        # The steps' own residuals drift from the true ones.
        W = _primal_weights(design, coef)
        rest = wanted - _scores(design, W) - coef * ridge
        W[:, -1] = rest @ shares
        primal_coef, bias = design.coef_and_intercepts(W * scale[:, None])
        gap = float(np.abs(rest - W[:, -1:]).max())
        return Solution(coef * scale[:, None], bias + middle, primal_coef, gap)
