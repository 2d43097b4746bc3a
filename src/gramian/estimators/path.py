"""A path: held-out outputs for many settings and folds, in a family's cheapest way.

An estimator with a shortcut has two methods. `_path_parameters(trial)` names the parameters that
the shortcut covers on these rows, if any. `_path(trial, settings)` returns one list of `HeldOut`
for each dict of settings, one entry a fold, equal to what refitting on each fold's training rows
would give. Its other parameters are its own, and it must leave the estimator unchanged, since
searches call it from several threads. Any other estimator is simply refitted.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gramian.kernels.family import GramFamily
from gramian.kernels.kernel import Matrix
from gramian.runtime.threads import Workers


class Fold(NamedTuple):
    """Rows as rising int64 indices. Together they need not be all the rows."""

    train: np.ndarray
    test: np.ndarray


class HeldOut(NamedTuple):
    """A fold's outputs on its test rows."""

    predictions: np.ndarray  # as `predict` gives them
    decision: np.ndarray | None = None  # as `decision_function` gives them
    probabilities: np.ndarray | None = None  # where the model has its own
    evidence: np.ndarray | None = None  # what to calibrate, if there is better than `decision`


@dataclass
class Trial:
    """Validated rows, already scaled, and the folds on which settings are to be scored."""

    X: Matrix
    y: np.ndarray  # float64 targets, or each row's index into `classes`
    classes: np.ndarray | None  # the user's labels, which `class_weight` names
    weights: np.ndarray  # all positive
    folds: list[Fold]
    workers: Workers
    # If given, a closed form may hold out each set of rows that share a number here, and train on
    # the rest of their fold too. That is nearer to the final fit, which trains on all the rows.
    units: np.ndarray | None = None

    @cached_property
    def grams(self) -> GramFamily:
        return GramFamily(self.X, self.weights, self.workers)

    @cached_property
    def cache(self) -> dict[Any, Any]:
        """For what a path learns from these rows that its later calls can use again."""
        return {}
