"""The Matern curves of smoothness 1/2, 3/2 and 5/2, for t = gamma |x - z|^2.

With r = sqrt(2 nu t), they are exp(-r) times 1, 1 + r and 1 + r + r^2 / 3. The first is the
Laplace kernel of the Euclidean distance.
"""

import math
from typing import Any, override

import numpy as np

from gramian.kernels.curves.base import Curve, Formula
from gramian.runtime.jit import inlined
from gramian.runtime.simd import exp2, square_root, where_greater

_FURTHEST = 2500.0  # of r^2; the value there is under 1e-18, and the polynomial cannot overflow
_TO_BASE_2 = -1 / math.log(2)


class Matern(Curve):
    def __init__(self, degree: int) -> None:
        """`degree` is that of the polynomial, which is nu - 1/2."""
        self.degree, self.stretch, self.has_cusp = degree, 2.0 * degree + 1, degree == 0

    def _polynomial(self, r: Any) -> Any:
        return 1 if self.degree == 0 else r + 1 if self.degree == 1 else (r * (1 / 3) + 1) * r + 1

    @override
    def plain(self, t: np.ndarray, degree: int) -> np.ndarray:
        r = np.sqrt(np.minimum(self.stretch * t, _FURTHEST))
        return np.asarray(self._polynomial(r) * np.exp(-r))

    @override
    def derivative(self, t: np.ndarray) -> np.ndarray:
        r = np.sqrt(np.minimum(self.stretch * t, _FURTHEST))
        if self.has_cusp:  # a row's own peak has no slope, on the mean of its sides
            return np.divide(np.exp(-r), -2 * r, out=np.zeros_like(r), where=r > 1e-3)
        return np.asarray(np.exp(-r) * (-1.5 if self.degree == 1 else (1 + r) * (-5 / 6)))

    @staticmethod
    @inlined
    def vector(formula: Formula, t: Any) -> Any:
        t = where_greater(_FURTHEST, t, t, _FURTHEST)
        r = square_root(where_greater(t, 0.0, t, 0.0))
        linear, square = 1.0 * (formula.degree > 0), (formula.degree > 1) / 3
        return ((r * square + linear) * r + 1.0) * exp2(r * _TO_BASE_2)

    @override
    def symbolic(self, t: Any, degree: int) -> Any:
        r = (t * self.stretch).then("Clip", 0, _FURTHEST).then("Sqrt")
        return (r * -1).then("Exp") * self._polynomial(r)
