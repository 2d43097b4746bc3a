"""What an estimator tells a search, through `_search_space()`: which settings, on how many rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from gramian.estimators.path import Trial
from gramian.kernels.curves import KERNELS
from gramian.kernels.curves.base import Pairing
from gramian.kernels.kernel import default_gamma


@dataclass(frozen=True)
class Axis:
    """Position p stands for `origin * ratio**p` or, with no ratio, for the integer p itself."""

    origin: float
    ratio: float | None
    first: tuple[int, ...]  # the positions to begin with
    lowest: float
    highest: float
    refine: bool = False  # whether half positions are worth trying
    whole: bool = False  # whether values are rounded to integers
    prefix: str = ""  # of the parameter's name, in a pipeline

    def value(self, position: float) -> float:
        if self.ratio is None:
            return int(position)
        value = float(f"{self.origin * self.ratio**position:.3g}")
        return max(1, round(value)) if self.whole else value


@dataclass(frozen=True)
class Sizes:
    """How many rows a family is worth searching on, and worth fitting when there are others."""

    search: int
    fit: float
    first: int = 5000  # the rows of the broad first stage


# A factorisation of K costs rows^3, where the other methods cost rows^2 or less.
CUBIC, ORDINARY = Sizes(5000, 12_000, 2500), Sizes(20_000, math.inf)
LINEAR_GROWTH = 1.1


@dataclass(frozen=True)
class SearchSpace:
    # From the rows and the target's deviation (1 for classes) to the range of each parameter.
    axes: Callable[[Trial, float], dict[str, Axis]]
    sizes: Sizes
    growth: float  # the power of the number of rows by which a fit's time grows
    is_python_bound: bool = False  # whether small fits spend their time holding the GIL
    scales_columns: bool = False  # whether a fit chooses its own scaling, so a search need not


# The ranges of C, in the unit that suits the kernel and the weights.
HINGE_C = Axis(1, 10, (0, 1, 2), -3, 4, refine=True)
SQUARED_C = Axis(1, 10, (0, 1, 2), -3, 6, refine=True)
LOGISTIC_C = Axis(1, 10, (1, 2, 3), -3, 6, refine=True)


def kernel_space(estimator: Any, C: Axis, *, factorises: bool = False) -> SearchSpace:
    """For an estimator with some of SVC's and SVR's parameters. Without a kernel, it is linear."""
    kernel = getattr(estimator, "kernel", "linear")
    axes = partial(_kernel_axes, kernel, C)
    if kernel == "linear":
        return SearchSpace(axes, ORDINARY, LINEAR_GROWTH)
    return SearchSpace(axes, CUBIC, 2.3) if factorises else SearchSpace(axes, ORDINARY, 1.9)


def _kernel_axes(kernel: Any, C: Axis, trial: Trial, spread: float) -> dict[str, Axis]:
    X, weights = trial.X, trial.weights
    pairing, curve = KERNELS[kernel if kernel in list(KERNELS) else "linear"]
    curved = "gamma" in curve.parameters
    # For the linear kernel this is one over a typical squared norm, which is the unit of its C.
    gamma = default_gamma(kernel if curved else "rbf", X, weights)
    unit = gamma if kernel == "linear" else 1.0
    if not 1 <= weights.mean() <= 30:  # weights in this range are taken to count rows
        unit /= weights.mean()
    if C is HINGE_C:  # this loss grows with the targets' unit, and the penalty with its square
        unit *= spread
    axes = {
        "C": replace(C, origin=C.origin * unit),
        "epsilon": Axis(0.1 * spread, 3, (0,), -4, 2),
        "nu": Axis(0.2, 2, (-1, 0, 1), -4, 2),
    }
    if curved:
        # In few dimensions the rows are dense enough to show detail far finer than their spread,
        # and a wide kernel gives no hint of it.
        narrowest = 0 if pairing == Pairing.DOT else 4 if X.shape[1] <= 4 else 2
        axes["gamma"] = Axis(gamma, 4, tuple(range(-1, narrowest + 1)), -6, 8, True)
    if "degree" in curve.parameters:
        axes["degree"] = Axis(0, None, (2, 3), 1, 8)
    return axes
