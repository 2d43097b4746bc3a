"""The primal form, for few features: ridge regression about the weighted mean."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import linalg

from gramian.kernels.kernel import Matrix, dense_rows
from gramian.runtime.threads import Workers, spans
from gramian.solvers.lssvm.factors import Cholesky, solve_symmetric
from gramian.solvers.lssvm.system import Factored, Solution, System, spread


class PrimalSystem(System):
    def __init__(self, X: Matrix, workers: Workers, rows: np.ndarray) -> None:
        self.X, self.workers, self.rows = X, workers, rows

    def factors(self, ridge: np.ndarray) -> Iterator["PrimalFactored"]:
        yield PrimalFactored(self, ridge)

    def solve(self, targets: np.ndarray, ridge: np.ndarray, probed: int = 0) -> Solution:
        factored = PrimalFactored(self, ridge)
        diagonal = factored.diagonal(len(ridge) - probed) if probed else None
        return factored.solve(targets)._replace(diagonal=diagonal)

    def scores(self, solution: Solution, rows: np.ndarray) -> np.ndarray:
        assert solution.planes is not None
        return (self.X[rows] @ solution.planes.T + solution.bias).T


class PrimalFactored(Factored):
    """With Z the centred rows and P = diag(1 / ridge), the matrix is A = Z'PZ + I."""

    def __init__(self, system: PrimalSystem, ridge: np.ndarray) -> None:
        self._system, self._pull, width = system, 1 / ridge, system.X.shape[1]
        self._shares = self._pull / self._pull.sum()
        self._height = max(256, (1 << 18) // width)
        self._everything = np.arange(len(ridge))
        self._centre = dense_rows(system.X, system.rows[:1])[0].astype(np.float64)
        self._centre += self._total(lambda Z, at: self._shares[at] @ Z, self._everything)
        self._matrix = self._total(self._scatter, self._everything) + np.eye(width)
        self._factor = self._factorise()

    def _factorise(self) -> Cholesky:
        # Large dependent columns can drown the identity. The gap shows what more ridge costs.
        for extra in 0, 1e-15, 1e-13, 1e-11:
            try:
                matrix = self._matrix + np.diag(extra * self._matrix.diagonal())
                return Cholesky(matrix, self._system.workers)
            except linalg.LinAlgError:
                continue
        raise linalg.LinAlgError("the normal equations are singular")

    def _scatter(self, Z: np.ndarray, at: np.ndarray) -> np.ndarray:
        Z *= np.sqrt(self._pull[at, None])
        return Z.T @ Z

    def _each(self, function: Callable[..., np.ndarray], ids: np.ndarray) -> Iterator[np.ndarray]:
        """`function(Z[at], at)` for runs `at` of the ids, so that Z is never held whole."""
        system = self._system

        def run(part: slice) -> np.ndarray:
            return function(dense_rows(system.X, system.rows[ids[part]]) - self._centre, ids[part])

        parts = spans(len(ids), self._height)
        for wave in spans(len(parts), 2 * system.workers.count):
            yield from system.workers.map(run, parts[wave])

    def _total(self, function: Callable[..., np.ndarray], ids: np.ndarray) -> np.ndarray:
        return np.asarray(sum(self._each(function, ids)))

    def _project(self, planes: np.ndarray, ids: np.ndarray) -> np.ndarray:
        return np.hstack(list(self._each(lambda Z, _: planes @ Z.T, ids)))

    def solve(self, targets: np.ndarray) -> Solution:
        everything, bias = self._everything, targets[:, 0].copy()
        planes, rest = np.zeros((len(targets), len(self._centre))), targets - targets[:, :1]
        # The normal equations square the condition number. Further rounds win the digits back.
        for _ in range(6):
            offset = rest @ self._shares
            bias, rest = bias + offset, rest - offset[:, None]
            pulled = rest * self._pull
            slope = self._total(lambda Z, at, pulled=pulled: pulled[:, at] @ Z, everything)
            step = self._factor.solve(slope - planes)
            moved = self._project(step, everything)
            planes, rest = planes + step, rest - moved
            if (gap := float((np.abs(moved).max(axis=1) / spread(targets)).max())) < 1e-9:
                break
        return Solution(rest * self._pull, bias - planes @ self._centre, planes, gap)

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
