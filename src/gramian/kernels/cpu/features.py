"""The rows of a linear kernel, for solvers that work on the primal weights w."""

import numpy as np

from gramian.kernels.cpu.panels import Rows
from gramian.kernels.cpu.points import Points
from gramian.runtime.jit import compiled, inlined, inlined_sum, raw
from gramian.runtime.threads import Workers, spans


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


class Features:
    """Z, of `width` columns and about so many stored `entries` a row."""

    def __init__(self, points: Points, workers: Workers) -> None:
        self.rows, self.width, self.entries = points.rows, points.rows.width, points.entries
        self._workers = workers

    def combination(self, weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """weights @ Z[rows]"""
        w = np.zeros(self.width)
        _add_rows(self.rows, rows, weights, w)
        return w

    def scores(self, w: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Z[rows] @ w"""
        out, tasks = np.empty(len(rows)), spans(len(rows), max(1, int(1e6 / (1 + self.entries))))
        self._workers.map(lambda task: _dot_rows(self.rows, rows[task], w, out[task]), tasks)
        return out
