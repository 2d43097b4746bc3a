"""The primal form, for few features: ridge regression about the weighted mean."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import linalg

from gramian.kernels.kernel import Matrix, dense_rows
from gramian.runtime.threads import Workers, spans
from gramian.solvers.linalg.factors import cholesky_with_jitter, solve_symmetric
from gramian.solvers.lssvm.system import Factored, Solution, System, middle_of, spread

_SMALL_GAP = 1e-9
_NEAR = 30  # deviations; a centre this near the origin can be taken out of products afterwards


class PrimalSystem(System):
    def __init__(self, X: Matrix, workers: Workers, rows: np.ndarray) -> None:
        self.X, self.workers, self.rows = X, workers, rows

    def factors(self, ridge: np.ndarray) -> Iterator[PrimalFactored]:
        yield PrimalFactored(self, ridge)

    def solve(self, targets: np.ndarray, ridge: np.ndarray, probed: int = 0) -> Solution:
        factored = PrimalFactored(self, ridge)
        diagonal = factored.diagonal(len(ridge) - probed) if probed else None
        return factored.solve(targets)._replace(diagonal=diagonal)

    def scores(self, solution: Solution, rows: np.ndarray) -> np.ndarray:
        assert solution.primal_coef is not None
        return (self.X[rows] @ solution.primal_coef.T + solution.bias).T


class PrimalFactored(Factored):
    """With Z the centred rows and P = diag(1 / ridge), the matrix is A = Z'PZ + I."""

    def __init__(self, system: PrimalSystem, ridge: np.ndarray) -> None:
        self._system, self._pull, width = system, 1 / ridge, system.X.shape[1]
        self._shares = self._pull / self._pull.sum()
        self._everything = np.arange(len(ridge))
        self._all_rows = np.array_equal(system.rows, np.arange(system.X.shape[0]))
        self._centre, self._near = np.zeros(width), True
        self._centre = self._total(lambda X, at: self._shares[at] @ X, self._everything, 1)

        def moments(Z: np.ndarray, at: Any) -> np.ndarray:
            with np.errstate(over="ignore", invalid="ignore"):  # each thread has its own
                return np.vstack((self._shares[at] @ Z, self._scatter(Z, at)))

        with np.errstate(over="ignore", invalid="ignore"):
            sums = self._total(moments, self._everything)
        if not np.abs(sums).max() < 1e290:
            raise linalg.LinAlgError("the squares of X overflow")
        missed, total = sums[0], self._pull.sum()  # by rounding, in the first centre
        self._centre += missed
        self._matrix = sums[1:] - np.outer(total * missed, missed)
        deviations = np.sqrt(np.abs(self._matrix.diagonal()) / total)
        self._near = bool(np.all(np.abs(self._centre) <= _NEAR * deviations))
        self._matrix.ravel()[:: width + 1] += 1
        # Large dependent columns can drown the identity. The gap shows what more ridge costs.
        jitters = np.outer([0, 1e-15, 1e-13, 1e-11], self._matrix.diagonal())
        self._factor = cholesky_with_jitter(self._matrix.copy(), jitters, system.workers)

    def _scatter(self, Z: np.ndarray, at: np.ndarray) -> np.ndarray:
        Z *= np.sqrt(self._pull[at, None])
        return Z.T @ Z

    def _each(
        self, function: Callable[..., np.ndarray], ids: np.ndarray, n_outputs: int = 0
    ) -> Iterator[np.ndarray]:
        """`function(Z[at], at)` for runs `at` of the ids, so that Z is never held whole.

        For products with `n_outputs`, rows that lie near the origin come as they are.
        """
        system, width = self._system, len(self._centre)

        def run(part: slice) -> np.ndarray:
            at = part if ids is self._everything else ids[part]
            rows = at if self._all_rows else system.rows[at]
            if n_outputs and self._near:
                return function(system.X[rows], at)
            return function(dense_rows(system.X, rows) - self._centre, at)

        # Each run of the scatter adds a whole matrix.
        height = max(256 if n_outputs else min(2 * width, 1024), (1 << 17) // (width + n_outputs))
        parts = spans(len(ids), height)
        for wave in spans(
            len(parts), (16 if n_outputs or width < 256 else 2) * system.workers.count
        ):
            yield from system.workers.map(run, parts[wave])

    def _total(self, function: Callable[..., np.ndarray], *over: Any) -> np.ndarray:
        return np.asarray(sum(self._each(function, *over)))

    def _project(self, primal_coef: np.ndarray, ids: np.ndarray) -> np.ndarray:
        return np.hstack(list(self._each(lambda Z, _: primal_coef @ Z.T, ids)))

    def _take_from(self, rest: np.ndarray, step: np.ndarray, offset: np.ndarray) -> np.ndarray:
        """Take a step's outputs from the residuals, in place, and give [Z 1]' P rest."""
        unmoved = self._centre * self._near
        offset, moves = (offset - step @ unmoved)[:, None], step.any()

        def visit(Z: Matrix, at: slice) -> np.ndarray:
            own = rest[:, at]
            own -= step @ Z.T + offset if moves else offset
            pulled = own * self._pull[at]
            return np.column_stack((pulled @ Z, pulled.sum(axis=1)))

        sums = self._total(visit, self._everything, len(rest))
        sums[:, :-1] -= sums[:, -1:] * unmoved
        return sums

    def solve(self, targets: np.ndarray) -> Solution:
        bias, scale, total = middle_of(targets), spread(targets), self._pull.sum()
        rest, offset = targets - bias[:, None], np.zeros(len(targets))
        primal_coef, step = np.zeros((2, len(targets), len(self._centre)))
        # The normal equations square the condition number. Further rounds win the digits back.
        for _ in range(7):
            primal_coef, bias, sums = (
                primal_coef + step,
                bias + offset,
                self._take_from(rest, step, offset),
            )
            slope, offset = sums[:, :-1] - primal_coef, sums[:, -1] / total
            step = self._factor.solve(slope)
            # The next step would move row i by no more than the root of its energy over P_ii.
            moved = np.sqrt(np.abs(np.vecdot(step / scale[:, None], slope / scale[:, None])))
            gap = float((moved / np.sqrt(self._pull.min()) + np.abs(offset) / scale).max())
            if primal_coef.any() and not gap < _SMALL_GAP:
                moves = self._project(step, self._everything) + offset[:, None]
                gap = float((np.abs(moves).max(axis=1) / scale).max())
            if gap < _SMALL_GAP and (primal_coef.any() or not gap):
                break
        rest *= self._pull
        return Solution(rest, bias - primal_coef @ self._centre, primal_coef, gap)

    def _variance(self, Z: np.ndarray, _: object = None) -> np.ndarray:
        return np.einsum("ij,ij->i", self._factor.solve(Z), Z) + 1 / self._pull.sum()

    def variance(self, X: Matrix) -> np.ndarray:
        """Of the fitted function at new rows, in units in which a row's noise is its ridge."""
        return self._variance(dense_rows(X, slice(None)) - self._centre)

    def diagonal(self, start: int = 0) -> np.ndarray:
        variance = np.hstack(list(self._each(self._variance, self._everything[start:])))
        return self._pull[start:] * (1 - self._pull[start:] * variance)

    def fold_residuals(self, coef: np.ndarray, fold: np.ndarray) -> np.ndarray:
        """Take the fold out of the normal equations, which gain a last line for the bias."""
        pull, workers = self._pull[fold], self._system.workers
        if len(fold) <= len(self._centre):
            Z = np.vstack(list(self._each(lambda Z, _: Z, fold)))
            covariance = self._factor.solve(Z) @ Z.T + 1 / self._pull.sum()
            Q = np.diag(pull) - pull[:, None] * covariance * pull
            return solve_symmetric(Q, coef[:, fold], workers)
        bordered = lambda Z: np.column_stack((Z, np.ones(len(Z))))  # noqa: E731
        matrix = linalg.block_diag(self._matrix, self._pull.sum())
        matrix -= self._total(lambda Z, at: self._scatter(bordered(Z), at), fold)
        slope = self._total(lambda Z, at: coef[:, at] @ bordered(Z), fold)
        change = solve_symmetric(matrix, slope, workers)
        return coef[:, fold] / pull + self._project(change[:, :-1], fold) + change[:, -1:]
