"""What a kernel is made of: a pairing of two rows, and a curve that is applied to it."""

from abc import ABC, abstractmethod
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np


class Pairing(IntEnum):
    DOT = 0  # x.z
    SQUARED = 1  # |x - z|^2
    ABSOLUTE = 2  # |x - z|_1


class Formula(NamedTuple):
    """A kernel as compiled code takes it: curve(factor * (pairing + own(x) + own(z)) + offset)."""

    pairing: int
    curve: int
    degree: int
    factor: float
    offset: float


class Curve(ABC):
    """A function of t = gamma * pairing + coef0. Of a distance, it must fall from 1 at t = 0."""

    parameters: tuple[str, ...] = ("gamma",)  # those of gamma, coef0 and degree that it uses
    stretch = 1.0  # `vector` gets t times this, which is positive for a dot product
    degree = 1  # what `Formula.degree` holds, unless it is among the parameters
    has_cusp = False  # whether it falls as sqrt(t) at 0, which magnifies any error in t

    @abstractmethod
    def plain(self, t: np.ndarray, degree: int) -> np.ndarray:
        """In NumPy. This is the definition, against which the other two forms are tested."""

    @staticmethod
    @abstractmethod
    def vector(formula: Formula, t: Any) -> Any:
        """On a vector of `runtime.simd`. It must be decorated with `inlined`."""

    @abstractmethod
    def symbolic(self, t: Any, degree: int) -> Any:
        """On a `Value` of an ONNX graph."""

    def derivative(self, t: np.ndarray) -> np.ndarray:
        """With respect to t, for the curves of distances."""
        raise NotImplementedError

    def is_definite(self, coef0: float) -> bool:
        """Whether every Gram matrix is positive semidefinite."""
        return True

    def rounding(self, size: np.ndarray, summing: float, degree: int) -> np.ndarray:
        """The error of a value in ulps of 1, if a dot product's t of this size has `summing` ulps.

        This default suits a curve whose values and slopes are at most 1.
        """
        return 2 + size * summing
