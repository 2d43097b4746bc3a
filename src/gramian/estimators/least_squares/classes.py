"""Labels and class weights, for the classifiers that are fitted by least squares."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from gramian.estimators.fitted import Classes
from gramian.estimators.footprint import check_footprint
from gramian.estimators.least_squares.base import BaseLSSVM, LeastSquaresRecord, Task
from gramian.estimators.path import Trial
from gramian.estimators.validation import check_column, check_weights, class_weights, encode_labels
from gramian.kernels.gram import Gram
from gramian.runtime.records import Mask, Vector, require
from gramian.solvers.lssvm.fit import Fitted
from gramian.solvers.lssvm.folds import Tests
from gramian.solvers.lssvm.system import TOLERANCE


class LSClassifierRecord(LeastSquaresRecord):
    classes_: Classes
    class_weight_: Vector
    absent: Mask  # the classes that had no weight

    def __post_init__(self) -> None:
        super().__post_init__()
        fits = len(self.absent) == len(self.classes_) > np.count_nonzero(self.absent) + 1
        require(fits, "classes and weights")


class BaseLSClassifier(ClassifierMixin, BaseLSSVM):
    class_weight: Any

    def _coded(self, labels: np.ndarray, classes: np.ndarray, weights: np.ndarray) -> Task:
        """The task whose targets stand for these labels."""
        raise NotImplementedError

    def _read_task(self, y: Any, sample_weight: Any, n_rows: int) -> Task:
        self.classes_, labels = encode_labels(check_column(self, y, n_rows))
        own = check_weights(sample_weight, n_rows)
        self.class_weight_ = class_weights(self.class_weight, self.classes_, labels, own)
        self._absent = np.bincount(labels, own) * self.class_weight_ == 0
        if np.count_nonzero(~self._absent) < 2:
            raise ValueError(
                "Invalid input - all samples with positive weights belong to the same class, so "
                "there is nothing to separate."
            )
        check_footprint(self, n_rows, 0, len(self.classes_))
        return self._coded(labels, self.classes_, own)

    def _trial_task(self, trial: Trial) -> Task:
        assert trial.classes is not None
        check_footprint(self, len(trial.y), 0, len(trial.classes))
        return self._coded(trial.y, trial.classes, trial.weights)

    def _class_factors(self, task: Task, given: np.ndarray) -> np.ndarray:
        return class_weights(self.class_weight, task.classes, task.labels, given)[task.labels]

    def _factors_vary(self) -> bool:
        """Whether the class factors depend on how much of each class a fold takes away."""
        return isinstance(self.class_weight, str)

    def _alike_folds(self, task: Task, tests: Tests) -> list[np.ndarray]:
        if not self._factors_vary():
            return super()._alike_folds(task, tests)
        taken = np.zeros((tests.folds[-1] + 1, len(task.classes)))
        np.add.at(taken, (tests.folds, task.labels[tests.rows]), task.weights[tests.rows])
        kinds = np.unique(taken, axis=0, return_inverse=True)[1].ravel()[tests.folds]
        return [np.flatnonzero(kinds == kind) for kind in np.unique(kinds)]

    def _absent_from(self, task: Task, given: np.ndarray) -> np.ndarray:
        """Which classes have no weight in a fit that is given these weights."""
        return np.bincount(task.labels, given * self._class_factors(task, given)) == 0

    def _float32_suffices(self, gram: Gram, fitted: Fitted) -> bool:
        rounding_error = gram.rounding_error[fitted.support]
        error = rounding_error.max() * np.sqrt(np.max(fitted.coef**2 @ rounding_error**2))
        return bool(gram.dtype == np.float32 and error < TOLERANCE / 4)
