"""Gram operators of many kernels over the same rows, which share the pairing of those rows."""

import math
import threading
from dataclasses import replace

import numpy as np

from gramian.kernels.build import build_gram
from gramian.kernels.cpu import tiles
from gramian.kernels.cpu.computed import ComputedGram
from gramian.kernels.cpu.gram import CpuGram, StoredGram
from gramian.kernels.curves.base import Pairing
from gramian.kernels.kernel import Kernel, Matrix, resolve_gamma
from gramian.runtime import costs
from gramian.runtime.memory import working_memory
from gramian.runtime.threads import Workers, spans


class GramFamily:
    def __init__(self, X: Matrix, weights: np.ndarray, workers: Workers) -> None:
        self._X, self._weights, self._workers = X, weights, workers
        self._paired: dict[tuple[Pairing, float, np.dtype], tuple[np.ndarray, float]] = {}
        self._lock = threading.Lock()

    def kernel(self, name: str, gamma: float | str, degree: int, coef0: float) -> Kernel:
        """The named kernel, with "scale" or "auto" worked out over all the rows."""
        gamma = resolve_gamma(name, gamma, self._X, self._weights)
        return Kernel(name, gamma, int(degree), float(coef0))

    def computed(self, kernel: Kernel) -> ComputedGram:
        return build_gram(kernel, self._X, self._workers)

    def stored(self, gram: ComputedGram) -> CpuGram:
        """A `computed` operator with all its values in memory, or itself if they would not fit."""
        kernel = gram.encoding.kernel
        if len(gram) ** 2 * gram.dtype.itemsize > working_memory(self._workers.count):
            return gram
        if gram.features or gram.value_cost < costs.WORTH_STORING or not kernel.gamma:
            return StoredGram.of(gram)
        arguments, gamma = self._arguments(gram)
        K = tiles.empty_block(len(gram), len(gram), gram.dtype)
        formula = gram.encoding.formula._replace(factor=kernel.gamma / gamma)
        nothing = np.zeros(K.shape[1], K.dtype)

        def apply(rows: slice) -> None:
            K[rows] = arguments[rows]
            tiles.finish(formula, nothing[rows], nothing, K[rows])

        self._workers.map(apply, spans(len(K), max(1, (1 << 17) // len(K))))
        return StoredGram(K, self._workers, gram)

    def _arguments(self, gram: ComputedGram) -> tuple[np.ndarray, float]:
        """What the kernel's curve is applied to, at some gamma, and that gamma."""
        kernel = gram.encoding.kernel
        with self._lock:
            if (key := (kernel.pairing, kernel.curve.stretch, gram.dtype)) not in self._paired:
                # A power of two rounds nothing, so it is no matter which gamma came first.
                even = replace(kernel, gamma=2.0 ** math.frexp(kernel.gamma)[1])
                encoding = replace(gram.encoding, kernel=even, curved=False)
                straight = ComputedGram(encoding, self._X, gram.dtype.type, self._workers)
                self._paired[key] = StoredGram.of(straight).values, even.gamma
            return self._paired[key]
