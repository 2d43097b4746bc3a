"""What one pass sums over a block of rows. Nothing here outlives a tile of kernel values."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gramian.kernels.cpu.cross import CrossGram
from gramian.kernels.kernel import Matrix
from gramian.runtime.blocks import total_over
from gramian.runtime.threads import Workers, spans
from gramian.solvers.low_rank.losses import Loss

_SLAB_ROWS = 4096
_BAND = 512


@dataclass
class Basis:
    """A row's features are its kernel values with the landmarks, less their `means`, and then 1.

    Coefficients are features x outputs.
    """

    kernel: CrossGram
    means: np.ndarray

    @property
    def dtype(self) -> Any:
        return self.kernel.dtype

    def scorer(self, coef: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """From a tile to rows x outputs."""
        weights = np.ascontiguousarray(coef[:-1], self.dtype)
        bias = coef[-1] - self.means @ weights
        return lambda K: K @ weights + bias


def _tasks(weights: np.ndarray, size: int) -> list[Any]:
    """Runs of the rows that have weight."""
    if weights.all():
        return spans(len(weights), size)
    rows = np.flatnonzero(weights)
    return [rows[run] for run in spans(len(rows), size)]


def loss_sums(
    basis: Basis,
    loss: Loss,
    coef: np.ndarray,
    X: Matrix,
    targets: np.ndarray,
    weights: np.ndarray,
    *,
    workers: Workers,
) -> tuple[float, np.ndarray, np.ndarray]:
    """The loss, its gradient, and the targets' products with its slopes (outputs x outputs)."""
    score, n_outputs = basis.scorer(coef), coef.shape[1]

    def run(rows: Any) -> tuple[float, np.ndarray, np.ndarray]:
        y, w = targets[rows], weights[rows]
        scores, gradient = np.empty((len(w), n_outputs)), np.zeros(coef.shape[::-1])
        for tile, K in basis.kernel.tiles(X[rows], workers):
            scores[tile] = score(K)
            slopes = loss.slopes(scores[tile], y[tile]) * w[tile, None]
            gradient[:, :-1] += slopes.T.astype(K.dtype) @ K
        slopes = loss.slopes(scores, y) * w[:, None]
        gradient[:, -1] = slopes.astype(basis.dtype).sum(axis=0, dtype=np.float64)  # as rounded
        return w @ loss(scores, y), gradient.T, y.T @ slopes

    nothing = 0.0, np.zeros(coef.shape), np.zeros((n_outputs,) * 2)
    value, gradient, crossed = total_over(run, _tasks(weights, 4096), workers) or nothing
    gradient[:-1] -= np.outer(basis.means, gradient[-1])
    return value, gradient, crossed


def normal_matrix(
    basis: Basis, loss: Loss, coef: np.ndarray, X: Matrix, weights: np.ndarray, *, workers: Workers
) -> tuple[np.ndarray]:
    """The lower triangle of the features' products, each row by its weight and curvature."""
    width, score = len(basis.means) + 1, basis.scorer(coef)
    matrix, room = np.zeros((width, width)), np.empty((_SLAB_ROWS, width), basis.dtype)
    means = basis.means.astype(basis.dtype)

    def add_slab(block: Matrix, w: np.ndarray) -> None:
        slab = room[: len(w)]

        def fill(part: slice) -> None:
            for tile, K in basis.kernel.tiles(block[part], workers):
                factors, lines = w[part][tile], slab[part][tile]
                factors = factors if loss.is_quadratic else factors * loss.curvatures(score(K))
                np.subtract(K, means, out=lines[:, :-1])
                lines[:, -1] = 1
                lines *= np.sqrt(factors).astype(K.dtype)[:, None]

        def multiply(band: slice) -> None:
            part = slab[:, band]
            matrix[band, : band.start] += part.T @ slab[:, : band.start]
            matrix[band, band] += part.T @ part

        workers.map(fill, spans(len(w), 512))
        workers.map(multiply, spans(width, _BAND)[::-1])

    for rows in _tasks(weights, _SLAB_ROWS):
        add_slab(X[rows], weights[rows])
    return (matrix,)
