"""Which settings the automatic search tries: ranges on a logarithmic lattice, set by the data."""

import math
from collections.abc import Collection
from dataclasses import replace
from inspect import signature
from typing import Any

import numpy as np

from gramian.estimators.low_rank import LOW_RANK_RULES, LowRankModel
from gramian.estimators.path import Trial
from gramian.estimators.search_space import (
    HINGE_C,
    LOGISTIC_C,
    Axis,
    SearchSpace,
    Sizes,
    kernel_space,
)
from gramian.estimators.validation import check_by_rules
from gramian.tuning.pipelines import last_step

MANY_ROWS = 200_000  # up to here an exact SVM is more accurate than landmarks, and quick enough
LANDMARK_ROWS = 50_000  # on which the settings of a fit on landmarks are tried


def space_of(estimator: Any) -> SearchSpace:
    """That which the estimator, or a pipeline's last step, states. A foreign one is like an SVM."""
    estimator = last_step(estimator)[1]
    if hasattr(estimator, "_search_space"):
        own: SearchSpace = estimator._search_space()
        return own
    from sklearn.linear_model import LogisticRegression

    is_logistic = isinstance(estimator, LogisticRegression)
    return kernel_space(estimator, LOGISTIC_C if is_logistic else HINGE_C)


def suits_one_thread(estimators: list[Any], shape: tuple[int, ...]) -> bool:
    """Where small fits spend their time in Python, threads only hinder one another."""
    small = len(shape) == 2 and shape[0] <= 1500 and shape[0] * shape[1] <= 50_000
    return small and all(space_of(estimator).is_python_bound for estimator in estimators)


def scales_columns(estimator: Any) -> bool:
    """A pipeline's earlier steps may need the scaling that its last one does not."""
    return last_step(estimator)[1] is estimator and space_of(estimator).scales_columns


def sizes_for(estimator: Any) -> Sizes:
    return space_of(estimator).sizes


def refit_growth(model: Any, n_searched: int, n_rows: int) -> float:
    """About how many times as long a fit on `n_rows` takes as one on `n_searched`."""
    model, ratio = last_step(model)[1], n_rows / n_searched
    if landmarks := landmarks_for(model, n_rows):
        return (landmarks / (landmarks_for(model, n_searched) or n_searched)) ** 2 * ratio
    return float(ratio ** space_of(model).growth)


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
    is_linear = [getattr(estimator, "kernel", "linear") == "linear" for estimator in estimators]
    return [
        math.inf if low else limit if linear else min(limit, MANY_ROWS)
        for low, linear, limit in zip(low_rank, is_linear, limits, strict=True)
    ]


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
    axes = space_of(estimator).axes(trial, spread)
    if getattr(estimator, "C", None) == "deprecated":  # scikit-learn's alpha is 1 / C
        C = axes.pop("C")
        axes["alpha"] = replace(C, origin=1 / C.origin, ratio=0.1)
        left_open -= set() if "C" in left_open else {"alpha"}
    return {name: replace(axis, prefix=prefix) for name, axis in axes.items() if name in left_open}
