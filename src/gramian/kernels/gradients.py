"""The gradients of a sum of kernels of the Euclidean distance, at its own centres."""

from dataclasses import replace

import numpy as np

from gramian.kernels.cpu.computed import ComputedGram
from gramian.kernels.cpu.points import choose_encoding
from gramian.kernels.kernel import Kernel, Matrix, dense_rows
from gramian.runtime.threads import Workers


class Gradients:
    """Of coef @ k(centres, x), with one line of `coef` an output. A cusp counts as level."""

    def __init__(self, kernel: Kernel, centres: Matrix, coef: np.ndarray, workers: Workers) -> None:
        self._kernel, self._centres, self._coef = kernel, centres, coef
        straight = replace(choose_encoding(kernel, centres), curved=False)
        self._arguments = ComputedGram(straight, centres, np.float64, workers)

    def at(self, rows: np.ndarray) -> np.ndarray:
        """Outputs x these centres x features."""
        kernel, centres, X = self._kernel, self._centres, dense_rows(self._centres, rows)
        t = self._arguments.block(rows, np.arange(centres.shape[0])) / kernel.curve.stretch
        slopes = 2 * kernel.gamma * kernel.curve.derivative(np.maximum(t, 0))
        return np.stack([(slopes @ a)[:, None] * X - slopes * a @ centres for a in self._coef])
