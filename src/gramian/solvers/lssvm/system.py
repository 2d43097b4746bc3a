"""What the dual and the primal form of the equations have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

TOLERANCE = 1e-3  # the error that an answer may have, relative to the scale of its targets


class Solution(NamedTuple):
    coef: np.ndarray  # a, with residuals = a * ridge
    bias: np.ndarray
    primal_coef: np.ndarray | None = None  # outputs x features, in the primal form
    gap: float = 0.0  # how far the equations are from holding, relative to the targets' spread
    diagonal: np.ndarray | None = None  # the end of Q's diagonal, if it was asked for


class Factored(ABC):
    """The equations at one ridge. Q is the matrix that takes targets to coefficients."""

    @abstractmethod
    def solve(self, targets: np.ndarray) -> Solution: ...

    @abstractmethod
    def diagonal(self, start: int = 0) -> np.ndarray:
        """Q's diagonal from `start`. Left out, row i has the residual a_i / Q_ii (Cawley 2006)."""

    @abstractmethod
    def fold_residuals(self, coef: np.ndarray, fold: np.ndarray) -> np.ndarray:
        """a[fold] @ inv(Q[fold, fold]): the residuals of these rows, if all are left out."""

    def error(self, solution: Solution, targets: np.ndarray) -> np.ndarray:
        """For each output, what working in float32 has cost."""
        return np.zeros(len(targets))


class System(ABC):
    """The equations over some of the rows, ready for any ridge."""

    rows: np.ndarray

    @abstractmethod
    def factors(self, ridge: np.ndarray) -> Iterator[Factored]:
        """The quickest factorisation, then, if asked, a more accurate one that replaces it."""

    @abstractmethod
    def solve(self, targets: np.ndarray, ridge: np.ndarray, probed: int = 0) -> Solution:
        """As accurately as float64 allows, and with Q's diagonal at the last `probed` rows."""

    @abstractmethod
    def scores(self, solution: Solution, rows: np.ndarray) -> np.ndarray:
        """The solution's outputs at any rows, the system's own or not."""


MakeSystem = Callable[[np.ndarray], System]


class Targets(NamedTuple):
    values: np.ndarray  # outputs x all rows
    partial: bool = False  # whether 0 means that an output does not train on a row

    def parts(self) -> list[slice]:
        """The groups of outputs that train on the same rows, and so share a factorisation."""
        count = len(self.values)
        return [slice(j, j + 1) for j in range(count)] if self.partial else [slice(0, count)]

    def trains_on(self, part: slice, rows: np.ndarray) -> np.ndarray:
        return rows[self.values[part.start, rows] != 0] if self.partial else rows

    def of(self, part: slice, rows: np.ndarray) -> np.ndarray:
        return self.values[part].take(rows, axis=1).astype(np.float64, copy=False)


def middle_of(targets: np.ndarray) -> np.ndarray:
    """A value amid each output's targets. Taking it out first saves an offset's digits."""
    sample = np.sort(targets[:, :: targets.shape[1] // 63 + 1], axis=1)
    return sample[:, sample.shape[1] // 2]


def spread(targets: np.ndarray) -> np.ndarray:
    """Half the range of each output's targets, or 1 where they are all equal."""
    half = np.ptp(targets, axis=1) / 2
    return np.where(half > 0, half, 1.0)
