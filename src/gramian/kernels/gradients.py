"""The gradients of a sum of distance kernels, at its own centres."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse

from gramian.kernels.cpu.computed import ComputedGram
from gramian.kernels.cpu.points import choose_encoding
from gramian.kernels.curves.base import Pairing
from gramian.kernels.kernel import Kernel, Matrix, dense_rows
from gramian.runtime.threads import Workers


class Gradients:
    """Of coef @ k(centres, x), with one line of `coef` an output. A kink counts as level."""

    def __init__(self, kernel: Kernel, centres: Matrix, coef: np.ndarray, workers: Workers) -> None:
        self._kernel, self._centres, self._coef = kernel, centres, coef
        straight = replace(choose_encoding(kernel, centres), curved=False)
        self._arguments = ComputedGram(straight, centres, np.float64, workers)

    @cached_property
    def _columns(self) -> np.ndarray:
        return np.ascontiguousarray(self._centres.T)

    def at(self, rows: np.ndarray) -> Iterator[np.ndarray]:
        """For each of these centres, outputs x features."""
        kernel, centres = self._kernel, self._centres
        t = self._arguments.block(rows, np.arange(centres.shape[0])) / kernel.curve.stretch
        slopes = kernel.gamma * kernel.curve.derivative(np.maximum(t, 0))
        for x, own in zip(dense_rows(centres, rows), slopes, strict=True):
            pulls = self._coef * own
            totals = pulls.sum(axis=1, keepdims=True)
            if kernel.pairing == Pairing.SQUARED:
                yield 2 * (totals * x - pulls @ centres)
            elif isinstance(centres, np.ndarray):
                above, below = x[:, None] > self._columns, x[:, None] < self._columns
                yield pulls @ (above.view(np.int8) - below.view(np.int8)).astype(np.float64).T
            else:  # sign(x - z) is sign(x), but where z has an entry
                met = x[centres.indices]
                changes = np.sign(met - centres.data) - np.sign(met)
                pattern = centres.indices, centres.indptr
                yield totals * np.sign(x) + pulls @ sparse.csr_array(
                    (changes, *pattern), centres.shape
                )
