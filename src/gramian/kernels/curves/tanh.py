"""The sigmoid kernel's curve."""

import math
from typing import Any, override

import numpy as np

from gramian.kernels.curves.base import Curve, Formula
from gramian.runtime.jit import inlined
from gramian.runtime.simd import exp2, magnitude, where_greater

_TWICE_LOG2_E = 2 / math.log(2)


class Tanh(Curve):
    parameters = ("gamma", "coef0")

    @override
    def plain(self, t: np.ndarray, degree: int) -> np.ndarray:
        return np.tanh(t)

    @staticmethod
    @inlined
    def vector(formula: Formula, t: Any) -> Any:
        decay = exp2(magnitude(t) * -_TWICE_LOG2_E)
        return where_greater(t, 0.0, 1.0 - decay, decay - 1.0) / (1.0 + decay)

    @override
    def symbolic(self, t: Any, degree: int) -> Any:
        return t.then("Tanh")

    @override
    def is_definite(self, coef0: float) -> bool:
        return False
