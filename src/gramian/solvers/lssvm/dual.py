"""The dual form: (K + diag(ridge)) a + b = y, with sum(a) = 0 (Suykens & Vandewalle 1999)."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from scipy import linalg

from gramian.kernels.gram import Gram
from gramian.runtime.threads import spans
from gramian.solvers.linalg.factors import BLOCK, Cholesky, PivotedLU, solve_symmetric
from gramian.solvers.lssvm.system import Factored, Solution, System, middle_of, spread

_FLOAT32_ROWS = 1000  # with no more than these, float32 saves no time worth having
_SMALL_GAP = 1e-10  # the gap at which refinement stops
_PROBES = 48
_ROWS_AN_OUTPUT = 30


class LowerHalf:
    """K[rows, rows] as bands of rows that end at the diagonal."""

    def __init__(self, gram: Gram, rows: np.ndarray) -> None:
        self._workers, self._spans = gram.workers, spans(len(rows), BLOCK)[::-1]
        self._bands = gram.workers.map(lambda s: gram.block(rows[s], rows[: s.stop]), self._spans)

    def write(self, constant: float, out: np.ndarray) -> None:
        """Put K + constant in the lower triangle of `out`."""

        def copy(index: int) -> None:
            rows = self._spans[index]
            np.add(self._bands[index], constant, out=out[rows, : rows.stop], casting="same_kind")

        self._workers.map(copy, range(len(self._bands)))

    def product(self, coef: np.ndarray) -> np.ndarray:
        """coef @ K"""
        out = np.zeros_like(coef)

        def across(index: int) -> np.ndarray:
            rows, band = self._spans[index], self._bands[index]
            out[:, rows] = coef[:, : rows.stop] @ band.T
            return coef[:, rows] @ band[:, : rows.start]

        above = np.zeros_like(coef)
        for wave in spans(len(self._bands), 16):
            for part in self._workers.map(across, range(wave.start, wave.stop)):
                above[:, : part.shape[1]] += part
        return out + above


class DualFactored(Factored):
    """With H = K + diag(ridge) and u = inv(H) 1, Q is inv(H) - u u' / sum(u)."""

    def __init__(self, system: DualSystem, ridge: np.ndarray, dtype: type) -> None:
        self._system, self._ridge, self.is_float32 = system, ridge, dtype == np.float32
        self._factor = self._factorise(dtype)
        self._u = self._factor.solve(np.ones((1, len(ridge))))[0]

    def _factorise(self, dtype: type) -> Cholesky | PivotedLU:
        gram, rows = self._system.gram, self._system.rows
        H: np.ndarray = np.empty((len(rows), len(rows)), dtype)
        # A ridge lost in rounding would leave equal rows singular.
        sizes = np.maximum(np.abs(gram.diagonal[rows]), 1e-16 * gram.typical_value)
        ridge = np.maximum(self._ridge, 2e-15 * sizes)
        # A free bias ignores a constant in K. This one keeps slow subnormal numbers away.
        constant = 1e-6 * float(sizes.min())

        def filled() -> np.ndarray:
            self._system.values(dtype).write(constant, H)
            H.ravel()[:: len(H) + 1] += ridge
            return H

        try:
            return Cholesky(filled(), gram.workers)
        except linalg.LinAlgError:
            if self.is_float32:
                raise
        return PivotedLU(filled(), gram.workers)

    def solve(self, targets: np.ndarray) -> Solution:
        u, middle = self._u, middle_of(targets)
        free = self._factor.solve(targets - middle[:, None])
        bias = free.sum(axis=1) / u.sum()
        return Solution(free - bias[:, None] * u, bias + middle)

    def diagonal(self, start: int = 0) -> np.ndarray:
        return self._factor.inverse_diagonal(start) - self._u[start:] ** 2 / self._u.sum()

    def block(self, ids: np.ndarray) -> np.ndarray:
        """Q[ids, ids]"""
        Q, u = self._factor.inverse_block(ids), self._u[ids]
        for rows in spans(len(ids), BLOCK):
            Q[rows] -= np.outer(u[rows] / self._u.sum(), u)
        return Q

    def fold_residuals(self, coef: np.ndarray, fold: np.ndarray) -> np.ndarray:
        return solve_symmetric(self.block(fold), coef[:, fold], self._system.gram.workers)

    def error(self, solution: Solution, targets: np.ndarray) -> np.ndarray:
        """How far the equations miss in float64, on a sample and on the rows that round worst."""
        if not self.is_float32:
            return super().error(solution, targets)
        gram, rows, (coef, bias, *_) = self._system.gram, self._system.rows, solution
        worst = np.argpartition(gram.rounding_error[rows], -8)[-8:]
        probes = np.union1d(np.linspace(0, len(rows) - 1, _PROBES).astype(np.int64), worst)
        fitted = coef @ gram.exact().block(rows, rows[probes]) + bias[:, None]
        return np.abs(fitted + (coef * self._ridge - targets)[:, probes]).max(axis=1)

    def explained(self, values: np.ndarray) -> np.ndarray:
        """z' inv(A) z for each line k of `values`, where z = [k; 1] and A is H with its border."""
        solved = self._factor.solve(values)
        return np.einsum("ij,ij->i", solved, values) - (1 - solved.sum(axis=1)) ** 2 / self._u.sum()


class DualSystem(System):
    def __init__(self, gram: Gram, rows: np.ndarray) -> None:
        self.gram, self.rows = gram, rows
        self._values: dict[type, LowerHalf] = {}

    def values(self, dtype: type) -> LowerHalf:
        """Kernel values in this precision or better."""
        if np.float64 not in self._values and dtype not in self._values:
            self._values.clear()
            gram = self.gram if dtype == np.float32 else self.gram.exact()
            self._values[dtype] = LowerHalf(gram, self.rows)
        return next(iter(self._values.values()))

    def _float32_may_do(self, ridge: np.ndarray) -> bool:
        gram = self.gram
        if gram.dtype != np.float32 or len(self.rows) <= _FLOAT32_ROWS or not gram.is_definite:
            return False
        # Independent roundings have a norm of about sqrt(n) times their size.
        rounding = np.sqrt(len(ridge)) * np.mean(gram.rounding_error[self.rows] ** 2)
        return bool(rounding < ridge.min() and ridge.max() < 1e20)

    def factors(self, ridge: np.ndarray) -> Iterator[DualFactored]:
        if self._float32_may_do(ridge):
            with suppress(linalg.LinAlgError):
                yield DualFactored(self, ridge, np.float32)
        yield DualFactored(self, ridge, np.float64)

    def solve(self, targets: np.ndarray, ridge: np.ndarray, probed: int = 0) -> Solution:
        self.values(np.float64)
        middle = middle_of(targets)
        # With many outputs, the rounds that refine float32 cost more than it saves.
        many = len(targets) * _ROWS_AN_OUTPUT > len(ridge)
        for factored in [DualFactored(self, ridge, np.float64)] if many else self.factors(ridge):
            solution = self._refined(factored, targets - middle[:, None], ridge)
            if solution.gap <= _SMALL_GAP or not factored.is_float32:
                diagonal = factored.diagonal(len(ridge) - probed) if probed else None
                break
            del factored  # before the next one takes its memory
        # Rounding in the kernel values themselves is an error that no residual shows.
        errors = self.gram.exact().rounding_error[self.rows]
        unseen = np.median(errors) * np.linalg.norm(solution.coef * errors, axis=1) / 4
        gap = max(solution.gap, float((unseen / spread(targets)).max()))
        return Solution(solution.coef, solution.bias + middle, gap=gap, diagonal=diagonal)

    def _refined(self, factored: Factored, targets: np.ndarray, ridge: np.ndarray) -> Solution:
        """Correct a solution by its float64 residuals, for as long as that pays."""
        K, scale = self.values(np.float64), spread(targets)[:, None]
        best = Solution(np.zeros_like(targets), np.zeros(len(targets)), gap=np.inf)
        rest = targets
        while True:
            step = factored.solve(rest)
            coef, bias = best.coef + step.coef, best.bias + step.bias
            rest = targets - K.product(coef) - coef * ridge - bias[:, None]
            last, gap = best.gap, float(np.abs(rest / scale).max())
            if gap < last:
                best = Solution(coef, bias, gap=gap)
            if not _SMALL_GAP < gap < last / 4:
                return best

    def scores(self, solution: Solution, rows: np.ndarray) -> np.ndarray:
        gram = self.gram if np.float32 in self._values else self.gram.exact()
        parts = gram.workers.map(
            lambda part: solution.coef @ gram.block(rows[part], self.rows).T,
            spans(len(rows), 2 * BLOCK),
        )
        return np.hstack(parts) + solution.bias[:, None]
