"""The Gram operator of the linear kernel, which multiplies by way of w = X' weights."""

from dataclasses import replace
from typing import override

import numpy as np
from scipy import sparse

from gramian.kernels.columns import widened
from gramian.kernels.cpu.computed import ComputedGram
from gramian.kernels.cpu.features import Features
from gramian.kernels.cpu.gram import CpuGram
from gramian.kernels.cpu.points import Encoding, Storage, encode
from gramian.kernels.gram import Solve
from gramian.kernels.kernel import Matrix, dense_rows
from gramian.runtime import costs
from gramian.runtime.threads import Workers, spans

_DIRECT = 150  # rows; so few are quick to factorise as they are, which is also more accurate


class LinearGram(ComputedGram):
    features: Features

    def __init__(self, encoding: Encoding, X: Matrix, dtype: type, workers: Workers) -> None:
        super().__init__(encoding, X, dtype, workers)
        self.features = Features(self.points, workers)

    @override
    def cached(self, rows: np.ndarray) -> CpuGram:
        return self

    @override
    def _on_demand_cost(self, sizes: np.ndarray, support_share: float) -> float:
        if sizes.max() > max(1000, 10 * self.features.entries):
            return 0.0  # such problems are solved on w, with no kernel values
        # Beyond a thousand rows it takes many more rounds, in float64.
        return super()._on_demand_cost(sizes, support_share) * (3 if sizes.max() > 1000 else 1)

    @override
    def product(self, weights: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return self.features.scores(self.features.combination(weights, rows), columns)

    @override
    def primal(
        self, centres: Matrix, weights: sparse.csr_array, bias: np.ndarray
    ) -> tuple[Matrix, np.ndarray]:
        # Summing centred rows keeps a large offset from swamping w.
        storage = Storage.INVERTED if self.encoding.storage == Storage.INVERTED else Storage.MATRIX
        encoding = replace(self.encoding, storage=storage, bands=1)
        w = weights @ encode(encoding, centres, np.float64, self.workers).matrix
        return widened(w, encoding.used, centres.shape[1]), bias - w @ encoding.shift

    @override
    def product_cost(self, n_rows: float, n_columns: float) -> float:
        entries = (n_rows + n_columns) * (8 + self.features.entries) + self.features.width
        return entries * costs.STREAMED_ENTRY

    @override
    def ridge_cost(self, n_rows: float) -> float:
        if n_rows <= max(width := self.features.width, _DIRECT):
            return super().ridge_cost(n_rows)
        products = width * (2.5 * n_rows + width) * costs.RIDGE_FLOP
        return width * (n_rows * costs.GATHERED_ENTRY + products)

    @override
    def ridge_size(self, n_rows: int) -> int:
        return min(n_rows, self.features.width)

    @override
    def ridge_solver(self, rows: np.ndarray, ridge: float) -> Solve:
        features, width = self.features, self.features.width
        if len(rows) <= max(width, _DIRECT):
            return super().ridge_solver(rows, ridge)

        def scatter(part: slice) -> np.ndarray:
            Z = dense_rows(self.points.matrix, rows[part])
            return Z.T @ Z

        total = np.zeros((width, width))
        parts = spans(len(rows), max(512, (1 << 18) // width))
        for wave in spans(len(parts), 16):
            total += sum(self.workers.map(scatter, parts[wave]))
        # The subtraction below loses as many digits as this ratio has.
        refinements = int(np.clip(np.log10(1 + total.trace() / ridge) // 5, 0, 2))
        solve_narrow = self._cholesky(total, ridge)

        def through(middle: Solve, right: np.ndarray) -> np.ndarray:
            """Z middle(Z' right)."""
            W = np.column_stack([features.combination(side.copy(), rows) for side in right.T])
            return np.column_stack([features.scores(w.copy(), rows) for w in middle(W).T])

        def solve(right: np.ndarray) -> np.ndarray:
            # Woodbury: (Z Z' + r I)^-1 = (I - Z (Z'Z + r I)^-1 Z') / r
            x = (right - through(solve_narrow, right)) / ridge
            for _ in range(refinements):
                rest = right - ridge * x - through(lambda W: W, x)
                x += (rest - through(solve_narrow, rest)) / ridge
            return x

        return solve
