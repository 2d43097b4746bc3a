"""The polynomial kernel's curve, and the linear kernel's."""

from typing import Any, override

import numpy as np

from gramian.kernels.curves.base import Curve, Formula
from gramian.runtime.jit import inlined
from gramian.runtime.simd import filled


class Power(Curve):
    parameters: tuple[str, ...] = ("degree", "gamma", "coef0")

    @override
    def plain(self, t: np.ndarray, degree: int) -> np.ndarray:
        return t**degree

    @staticmethod
    @inlined
    def vector(formula: Formula, t: Any) -> Any:
        result, exponent = filled(t, 1.0), formula.degree
        while exponent > 0:
            if exponent & 1:
                result = result * t
            t = t * t
            exponent >>= 1
        return result

    @override
    def symbolic(self, t: Any, degree: int) -> Any:
        """By squaring, which is several times faster than Pow."""
        if degree < 2:
            return t if degree else t * 0 + 1
        half = self.symbolic(t * t, degree // 2)
        return half * t if degree % 2 else half

    @override
    def is_definite(self, coef0: float) -> bool:
        return coef0 >= 0

    @override
    def rounding(self, size: np.ndarray, summing: float, degree: int) -> np.ndarray:
        return size**degree * (1 + degree * summing)


class Identity(Power):
    """The first power of the pairing alone."""

    parameters = ()
