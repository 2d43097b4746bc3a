"""Which settings the automatic search tries: ranges on a logarithmic lattice, set by the data."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from inspect import signature
from typing import Any

import numpy as np

from gramian.estimators.low_rank import LOW_RANK_RULES, LowRankModel
from gramian.estimators.path import Trial
from gramian.estimators.validation import check_by_rules
from gramian.kernels.curves import KERNELS
from gramian.kernels.curves.base import Pairing
from gramian.kernels.kernel import Matrix, default_gamma
from gramian.tuning.pipelines import last_step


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


# Exact least squares costs rows^3, where the other families cost rows^2 or less.
_CUBIC, _ORDINARY = Sizes(5000, 12_000, 2500), Sizes(20_000, math.inf)
_ITERATED = Sizes(10_000, math.inf)  # the folds of a network share no work

MANY_ROWS = 200_000  # up to here an exact SVM is more accurate than landmarks, and quick enough
LANDMARK_ROWS = 50_000  # on which the settings of a fit on landmarks are tried


def _family(estimator: Any) -> str:
    names = {cls.__name__ for cls in type(estimator).__mro__}
    if names & {"LSSVC", "LSSVR", "KernelFisher"}:
        return "least squares"
    if "NetworkModel" in names:
        return "network"
    return "logistic" if any(name.startswith("Logistic") for name in names) else "other"


def suits_one_thread(estimators: list[Any], shape: tuple[int, ...]) -> bool:
    """Small networks spend their time in Python, where threads only hinder one another."""
    small = len(shape) == 2 and shape[0] <= 1500 and shape[0] * shape[1] <= 50_000
    own = (_family(e) == "network" and getattr(e, "estimator", None) is None for e in estimators)
    return small and all(own)


def sizes_for(estimator: Any) -> Sizes:
    estimator = last_step(estimator)[1]
    if _family(estimator) == "network":
        return _ITERATED
    kernel = getattr(estimator, "kernel", "linear")
    return _CUBIC if _family(estimator) != "other" and kernel != "linear" else _ORDINARY


def refit_growth(model: Any, n_searched: int, n_rows: int) -> float:
    """About how many times as long a fit on `n_rows` takes as one on `n_searched`."""
    model = last_step(model)[1]
    if landmarks := landmarks_for(model, n_rows):
        return (landmarks / (landmarks_for(model, n_searched) or n_searched)) ** 2 * (
            n_rows / n_searched
        )
    is_linear = getattr(model, "kernel", "linear") == "linear"
    power = 1.1 if is_linear else 2.3 if sizes_for(model) is _CUBIC else 1.9
    return float((n_rows / n_searched) ** power)


def landmarks_for(
    estimator: Any, n_rows: int, n_outputs: int = 1, *, in_passes: bool = False
) -> int | None:
    """How many landmarks a fit on so many rows would take, if any."""
    if not isinstance(estimator, LowRankModel):
        return None
    check_by_rules(estimator, LOW_RANK_RULES)
    return estimator._centres_for(n_rows, n_outputs, in_passes=in_passes)


def exact_bytes(estimator: Any, n_rows: int) -> int:
    """The least memory of an exact fit that stores its kernel matrix whole, and otherwise 0."""
    if not isinstance(estimator, LowRankModel) or estimator.kernel == "linear":
        return 0
    in_pairs = getattr(estimator, "multiclass", None) == "ovo"
    return 0 if in_pairs else estimator._entry_bytes() * n_rows**2


def most_rows(estimators: list[Any], n_rows: int, sampled: bool) -> list[float]:
    """For each of a list, the rows up to which it is worth fitting."""
    limits = [sizes_for(estimator).fit for estimator in estimators]
    low_rank = [
        (sampled or n_rows > MANY_ROWS or e.get_params().get("n_centers") != "auto")
        and landmarks_for(e, n_rows)
        for e in estimators
    ]
    if not any(low_rank):
        return limits
    return [
        math.inf if low else MANY_ROWS if _is_kernel_svm(estimator) else limit
        for estimator, low, limit in zip(estimators, low_rank, limits, strict=True)
    ]


def _is_kernel_svm(estimator: Any) -> bool:
    return _family(estimator) == "other" and getattr(estimator, "kernel", "linear") != "linear"


def open_parameters(estimator: Any, fixed: Collection[str]) -> set[str]:
    """Those at their defaults and not named in `fixed`. In a pipeline, they are its last step's."""
    prefix, estimator = last_step(estimator)
    fixed = {name.removeprefix(prefix) for name in fixed}
    defaults = signature(type(estimator)).parameters
    return {
        name
        for name, value in estimator.get_params(deep=False).items()
        if name in defaults and name not in fixed and np.isscalar(value)
        if value == defaults[name].default
    }


def axes_for(
    estimator: Any, fixed: Collection[str], trial: Trial, spread: float
) -> dict[str, Axis]:
    """The ranges for the rows that the last step sees. `spread` is the target's deviation, or 1."""
    left_open, (prefix, estimator) = open_parameters(estimator, fixed), last_step(estimator)
    if _family(estimator) == "network":
        axes = _network_axes(estimator, trial)
    else:
        axes = _kernel_axes(estimator, trial.X, trial.weights, spread)
    if getattr(estimator, "C", None) == "deprecated":  # scikit-learn's alpha is 1 / C
        C = axes.pop("C")
        axes["alpha"] = replace(C, origin=1 / C.origin, ratio=0.1)
        left_open -= set() if "C" in left_open else {"alpha"}
    return {name: replace(axis, prefix=prefix) for name, axis in axes.items() if name in left_open}


def _network_axes(estimator: Any, trial: Trial) -> dict[str, Axis]:
    n_rows = len(trial.y)
    usual = estimator._usual_centres(n_rows, 2 if trial.classes is None else len(trial.classes))
    most = max(0, math.log2(min(n_rows / 2, 4 * usual, 1000) / usual))
    centres = Axis(usual, 2, (0,), -3, most, whole=True)
    if hasattr(estimator, "softness"):
        softness = {"softness": Axis(0.1, 5, (-1, 0), -3, 1)}
        return softness | ({"n_centers": centres} if estimator.estimator is None else {})
    # Stopping early regularises too, and one descent passes all the shorter ones.
    steps = Axis(30, 3, (-1, 0, 1), -2, 2, whole=True)
    return {
        "n_centers": replace(centres, refine=True),
        "C": Axis(100, 20, (0,), -3, 3),
        "max_iter": steps,
    }


def _kernel_axes(estimator: Any, X: Matrix, weights: np.ndarray, spread: float) -> dict[str, Axis]:
    kernel, family = getattr(estimator, "kernel", "linear"), _family(estimator)
    pairing, curve = KERNELS[kernel if kernel in list(KERNELS) else "linear"]
    curved = "gamma" in curve.parameters
    # For the linear kernel this is one over a typical squared norm, which is the unit of its C.
    gamma = default_gamma(kernel if curved else "rbf", X, weights)
    unit = gamma if kernel == "linear" else 1.0
    if not 1 <= weights.mean() <= 30:  # weights in this range are taken to count rows
        unit /= weights.mean()
    if family == "other":
        C = Axis(unit * spread, 10, (0, 1, 2), -3, 4, True)
    else:
        C = Axis(unit, 10, (0, 1, 2) if family == "least squares" else (1, 2, 3), -3, 6, True)
    axes = {
        "C": C,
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
