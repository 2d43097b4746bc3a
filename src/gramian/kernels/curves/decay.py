"""exp(-t), the curve of the RBF and Laplacian kernels."""

import math
from typing import Any, override

import numpy as np

from gramian.kernels.curves.base import Curve, Formula, Pairing
from gramian.runtime.jit import inlined
from gramian.runtime.simd import exp2, where_greater

_DOT = int(Pairing.DOT)


class Decay(Curve):
    stretch = -1 / math.log(2)

    @override
    def plain(self, t: np.ndarray, degree: int) -> np.ndarray:
        return np.exp(-t)

    @override
    def derivative(self, t: np.ndarray) -> np.ndarray:
        return -np.exp(-t)

    @staticmethod
    @inlined
    def vector(formula: Formula, t: Any) -> Any:
        if formula.pairing == _DOT:  # only by cancellation can a distance come out below zero
            t = where_greater(t, 0.0, 0.0, t)
        return exp2(t)

    @override
    def symbolic(self, t: Any, degree: int) -> Any:
        return (t * -1).then("Exp")
