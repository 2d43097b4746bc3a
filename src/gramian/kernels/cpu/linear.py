"""The Gram operator of the linear kernel, which multiplies by way of w = X' weights."""

import numpy as np

from gramian.kernels.cpu.panels import Rows
from gramian.kernels.gram import ComputedGram, Solve
from gramian.kernels.kernel import dense_rows
from gramian.runtime.jit import compiled, inlined, inlined_sum, raw
from gramian.runtime.threads import spans

_DIRECT = 150  # rows; so few are quick to factorise as they are, which is also more accurate


@inlined_sum
def dot_row(points: Rows, row: int, w: np.ndarray) -> float:
    start, stop, total = points.starts[row], points.starts[row + 1], 0.0
    if points.full:
        for k in range(start, stop):
            total += points.values[k] * w[k - start]
    else:
        for k in range(start, stop):
            total += points.values[k] * w[points.columns[k]]
    return total


@inlined
def add_row(points: Rows, row: int, weight: float, w: np.ndarray) -> None:
    start, stop = points.starts[row], points.starts[row + 1]
    if points.full:
        for k in range(start, stop):
            w[k - start] += weight * points.values[k]
    else:
        for k in range(start, stop):
            w[points.columns[k]] += weight * points.values[k]


@compiled
def _add_rows(points: Rows, rows: np.ndarray, weights: np.ndarray, w: np.ndarray) -> None:
    for k in range(rows.size):
        add_row(raw(points), rows[k], weights[k], raw(w))


@compiled
def _dot_rows(points: Rows, rows: np.ndarray, w: np.ndarray, out: np.ndarray) -> None:
    for k in range(rows.size):
        out[k] = dot_row(raw(points), rows[k], raw(w))


class LinearGram(ComputedGram):
    @property
    def width(self) -> int:
        return self.points.rows.width

    def _tasks(self, count: int) -> list[slice]:
        return spans(count, max(1, int(1e6 / (1 + self.points.entries))))

    def combination(self, weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """w, the weighted sum of some points."""
        w = np.zeros(self.width)
        _add_rows(self.points.rows, rows, weights, w)
        return w

    def scores(self, w: np.ndarray, rows: np.ndarray) -> np.ndarray:
        out = np.empty(len(rows))
        self.workers.map(
            lambda task: _dot_rows(self.points.rows, rows[task], w, out[task]),
            self._tasks(len(rows)),
        )
        return out

    def product(self, weights: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self.scores(self.combination(weights, rows), columns)

    def product_cost(self, n_rows: float, n_columns: float) -> float:
        return ((n_rows + n_columns) * (8 + self.points.entries) + self.width) * 7e-10

    def ridge_cost(self, n_rows: float) -> float:
        if n_rows <= max(self.width, _DIRECT):
            return super().ridge_cost(n_rows)
        return self.width * (n_rows * 3e-9 + self.width * (2.5 * n_rows + self.width) * 1e-11)

    def ridge_size(self, n_rows: int) -> int:
        return min(n_rows, self.width)

    def ridge_solver(self, rows: np.ndarray, ridge: float) -> Solve:
        if len(rows) <= max(self.width, _DIRECT):
            return super().ridge_solver(rows, ridge)

        def scatter(part: slice) -> np.ndarray:
            Z = dense_rows(self.points.matrix, rows[part])
            return Z.T @ Z

        total = np.zeros((self.width, self.width))
        parts = spans(len(rows), max(512, (1 << 18) // self.width))
        for wave in spans(len(parts), 16):
            total += sum(self.workers.map(scatter, parts[wave]))
        # The subtraction below loses as many digits as this ratio has.
        refinements = int(np.clip(np.log10(1 + total.trace() / ridge) // 5, 0, 2))
        solve_narrow = self._cholesky(total, ridge)

        def through(middle: Solve, right: np.ndarray) -> np.ndarray:
            """Z middle(Z' right)."""
            W = np.column_stack([self.combination(side.copy(), rows) for side in right.T])
            return np.column_stack([self.scores(w.copy(), rows) for w in middle(W).T])

        def solve(right: np.ndarray) -> np.ndarray:
            # Woodbury: (Z Z' + r I)^-1 = (I - Z (Z'Z + r I)^-1 Z') / r
            x = (right - through(solve_narrow, right)) / ridge
            for _ in range(refinements):
                rest = right - ridge * x - through(lambda W: W, x)
                x += (rest - through(solve_narrow, rest)) / ridge
            return x

        return solve
