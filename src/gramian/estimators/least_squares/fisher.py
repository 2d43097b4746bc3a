"""The kernel Fisher discriminant, as a classifier and a transformer."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from scipy.special import log_softmax, softmax
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from gramian.estimators.kernel_model import TrainingSet
from gramian.estimators.least_squares.base import Task
from gramian.estimators.least_squares.classes import BaseLSClassifier, LSClassifierRecord
from gramian.estimators.low_rank import LOW_RANK_RULES, Landmarks
from gramian.estimators.path import HeldOut, Trial
from gramian.estimators.validation import (
    NONE,
    check_parameters,
    either,
    one_of,
    whole,
)
from gramian.kernels.build import build_gram
from gramian.kernels.gram import Gram
from gramian.runtime.records import Count, Floats2D, Vector, require
from gramian.runtime.threads import Workers
from gramian.solvers import fisher
from gramian.solvers.low_rank.losses import SquaredLoss
from gramian.solvers.low_rank.squares import solve_squares
from gramian.solvers.lssvm.fit import Fitted
from gramian.solvers.lssvm.system import MakeSystem, Targets

_RULES = {"regularizer": one_of("kernel", "identity"), "n_components": either(NONE, whole(1))}


class FisherRecord(LSClassifierRecord):
    eigenvalues_: Vector
    means_: Floats2D
    priors_: Vector
    temperature_: Annotated[float, lambda temperature: 0 < temperature < np.inf]
    n_features_out: Count

    def __post_init__(self) -> None:
        super().__post_init__()
        k, count = len(self.classes_), self.n_outputs
        require(self.means_.shape == (k, count), "classes and means")
        require(0 < self.n_features_out <= count < k, "projections and classes")
        require(np.array_equal(self.priors_ > 0, ~self.absent), "priors and weights")


class KernelFisher(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseLSClassifier):
    """The kernel Fisher discriminant (Mika et al. 1999), for two classes or more.

    Its projections a . k(X, x) maximise a'Ba / a'(N + R / C)a, where B and N are the scatter of
    the kernel's columns between and within classes. Rows are classified by linear discriminant
    analysis of the projections.

    Parameters
    ----------
    C : float
        Inverse regularisation. It must be finite.
    kernel, degree, gamma, coef0, n_jobs
        As in `SVC`.
    regularizer : {"kernel", "identity"}
        R: the kernel matrix, which penalises |w|^2 as an SVM does, or I, which penalises |a|^2.
    n_components : int or None
        How many projections `transform` gives. None is all, one fewer than the classes.
        Classification always uses all.
    class_weight : dict, "balanced" or None
        A factor on the weight of each class's rows, and so on its prior. Only the ratios of the
        factors matter.
    n_centers, landmarks, random_state
        As in `LSSVC`.

    Attributes
    ----------
    support_, support_vectors_, dual_coef_, intercept_, coef_, gamma_
        As in `SVC`, with one line of `dual_coef_` a projection.
    eigenvalues_ : array
        Each projection's ratio of scatters, largest first.
    means_ : array, classes x projections
    priors_ : array
        Each class's share of the weight.
    temperature_ : float
        What `decision_function` is divided by to give log-odds. It minimises the log loss of
        training rows that are left out one at a time.
    optimality_gap_, n_centers_
        As in `LSSVC`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = gramian.KernelFisher(C=10).fit(X, y)
    >>> model.predict(X[[0, 60, 120]]).tolist()
    [0, 1, 2]
    >>> model.transform(X).shape
    (150, 2)
    """

    record_type = FisherRecord
    regularizer: str
    n_components: int | None
    _finish = staticmethod(fisher.finish_fold)

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        regularizer: str = "kernel",
        n_components: int | None = None,
        class_weight: Any = None,
        n_centers: int | str | None = "auto",
        landmarks: str = "uniform",
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.C, self.kernel, self.degree, self.gamma = C, kernel, degree, gamma
        self.coef0, self.regularizer, self.n_components = coef0, regularizer, n_components
        self.class_weight, self.n_centers, self.landmarks = class_weight, n_centers, landmarks
        self.random_state, self.n_jobs = random_state, n_jobs

    def _check_settings(self) -> None:
        check_parameters(self, {**LOW_RANK_RULES, **_RULES})
        if np.inf == self.C:
            raise ValueError(
                "C=inf leaves no scatter within classes that can be separated, and the "
                "discriminant divides by it. Use a finite C."
            )

    def _read_task(self, y: Any, sample_weight: Any, n_rows: int) -> Task:
        task = super()._read_task(y, sample_weight, n_rows)
        most = int(np.count_nonzero(~self._absent)) - 1
        self._n_features_out = int(self.n_components or most)
        if self._n_features_out > most:
            raise ValueError(
                f"n_components={self.n_components} is too many: {most + 1} classes give at most "
                f"{most}. Lower it, or leave it at None."
            )
        return task

    def _class_bytes(self, n_rows: int, n_features: int, n_classes: int) -> int:
        fit = self._kernel_bytes(n_rows, n_classes, n_classes, 72 * n_classes * n_rows)
        return fit + 64 * n_classes**2  # the scatter and its eigenvectors

    def _coded(self, labels: np.ndarray, classes: np.ndarray, weights: np.ndarray) -> Task:
        return Task(Targets(np.arange(len(classes))[:, None] == labels), weights, labels, classes)

    def _class_factors(self, task: Task, given: np.ndarray) -> np.ndarray:
        factors = super()._class_factors(task, given)
        # A mean above 1 would act as a larger C, at which the scores drown the priors.
        return factors * (given.sum() / total) if (total := (given * factors).sum()) else factors

    def _factors_vary(self) -> bool:
        return self.class_weight is not None

    def _suits_primal(self, X: Any, targets: Targets, values_of_C: Sequence[float]) -> bool:
        return self.regularizer == "kernel" and super()._suits_primal(X, targets, values_of_C)

    def _steps_to_try(self, X: Any, n_outputs: int) -> int:
        return 0  # the temperature needs leverages, which only a factorisation gives

    def _entry_bytes(self) -> int:
        # The identity regulariser also holds K's columns and their products.
        return super()._entry_bytes() + (0 if self.regularizer == "kernel" else 16)

    def _training_set(
        self, X: Any, weights: np.ndarray, kept: np.ndarray, workers: Workers, **options: bool
    ) -> TrainingSet:
        if self.regularizer == "identity":  # |a|^2 depends on where the origin is
            options = {"centre": False, "exact": True}
        return super()._training_set(X, weights, kept, workers, **options)

    def _solve(self, make: MakeSystem, gram: Gram, task: Task, ridge: np.ndarray) -> Fitted:
        problem = task.targets.values, ridge, task.weights
        if self.regularizer == "kernel":
            fitted, found, self.temperature_ = fisher.fit_fisher(make, *problem)
        else:
            columns = fisher.KernelColumns(gram, 1 / (self.C * ridge))
            fitted, found, self.temperature_ = fisher.fit_fisher(columns.make, *problem)
            fitted = columns.expand(fitted)
        return self._projected(fitted, found)

    def _solve_on(self, landmarks: Landmarks, task: Task, weights: np.ndarray) -> Fitted:
        problem = landmarks.problem(task.targets.values.T, weights, [self.C], SquaredLoss())
        rows = task.labels, weights, task.weights, landmarks.data.kept
        fitted, found, self.temperature_ = fisher.fit_on_landmarks(problem, *rows, landmarks.rng)
        return self._projected(fitted, found)

    def _needs_all_rows(self) -> str | None:
        return (
            "regularizer='identity'"
            if self.regularizer == "identity"
            else super()._needs_all_rows()
        )

    def _projected(self, fitted: Fitted, found: fisher.Discriminants) -> Fitted:
        turn, self.means_, self.priors_, self.eigenvalues_ = found
        primal_coef = None if fitted.primal_coef is None else turn @ fitted.primal_coef
        return fitted._replace(
            coef=turn @ fitted.coef, bias=turn @ fitted.bias, primal_coef=primal_coef
        )

    def _float32_suffices(self, gram: Gram, fitted: Fitted) -> bool:
        # A projection's error counts against the spread of its class means, or 1 if that is less.
        spread = np.sqrt(1 + self.eigenvalues_)[:, None]
        return super()._float32_suffices(gram, fitted._replace(coef=fitted.coef / spread))

    def _landmark_scores(
        self, landmarks: Landmarks, task: Task, weights: np.ndarray, rising: list[float], X: Any
    ) -> np.ndarray:
        problem = landmarks.problem(task.targets.values.T, weights, rising, SquaredLoss())
        fits = list(solve_squares(problem, landmarks.rng))
        totals = np.bincount(task.labels, weights, len(task.classes))
        pairs = zip(fits, self._test_scores(landmarks.data, fits, X), strict=True)
        return np.array([fisher.finish_fold(-fit.crossed, totals, each) for fit, each in pairs])

    def _exact_path(self, trial: Trial, values_of_C: list[float]) -> list[list[HeldOut]]:
        path = super()._exact_path
        if self.regularizer != "identity":
            return path(trial, values_of_C)
        # Each fold has its own columns, so only the values of C share any work.
        by_fold = [path(replace(trial, folds=[fold]), values_of_C) for fold in trial.folds]
        return [[fold[at][0] for fold in by_fold] for at in range(len(values_of_C))]

    def _trial_maker(self, trial: Trial, primal: bool) -> MakeSystem:
        if self.regularizer == "kernel":
            return super()._trial_maker(trial, primal)
        kernel = trial.grams.kernel(self.kernel, self.gamma, self.degree, self.coef0)
        gram = build_gram(kernel, trial.X, trial.workers, centre=False, exact=True)
        given = trial.weights * np.bincount(trial.folds[0].train, minlength=len(trial.y))
        weights = given * self._class_factors(self._trial_task(trial), given)
        return fisher.KernelColumns(gram, weights).make

    def _held_out(self, task: Task, scores: np.ndarray, given: np.ndarray) -> list[HeldOut]:
        return [
            HeldOut(task.classes[each.argmax(0)], _as_decision(each), evidence=fisher.damp(each).T)
            for each in scores
        ]

    def _evidence(self, X: Any) -> np.ndarray:
        return self._apply(X, lambda projections: fisher.damp(self._scores(projections)).T)

    def _scores(self, projections: np.ndarray) -> np.ndarray:
        return fisher.decide(projections, self.means_, self.priors_)

    def _log_odds(self, projections: np.ndarray) -> np.ndarray:
        return np.where(self._absent, -np.inf, self._scores(projections).T / self.temperature_)

    def _probabilities(self, projections: np.ndarray) -> np.ndarray:
        return np.asarray(softmax(self._log_odds(projections), axis=1))

    def transform(self, X: Any) -> np.ndarray:
        """Project each row, in units of the regularised spread within a class.

        Returns
        -------
        projections : ndarray of shape (n_samples, n_components)

        Examples
        --------
        >>> model = gramian.KernelFisher().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])
        >>> model.transform([[0], [2], [5]]).shape
        (3, 1)
        """
        return self._apply(X, lambda projections: projections[: self._n_features_out].T)

    def decision_function(self, X: Any) -> np.ndarray:
        """Score each row. The largest score is predicted.

        With two classes there is one score a row, which is positive for the second.

        Returns
        -------
        scores : ndarray of shape (n_samples,) or (n_samples, n_classes)

        Examples
        --------
        >>> model = gramian.KernelFisher().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])
        >>> (model.decision_function([[0.5], [4.5]]) > 0).tolist()
        [False, True]
        """
        return self._apply(X, lambda projections: _as_decision(self._scores(projections)))

    def predict(self, X: Any) -> np.ndarray:
        """Predict the most probable class of each row.

        Returns
        -------
        labels : ndarray of shape (n_samples,)

        Examples
        --------
        >>> model = gramian.KernelFisher().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])
        >>> model.predict([[0.5], [4.5]]).tolist()
        ['a', 'b']
        """
        return self._apply(X, lambda each: self.classes_[self._probabilities(each).argmax(axis=1)])

    def predict_proba(self, X: Any) -> np.ndarray:
        """Estimate each class's probability, as the softmax of the scores at `temperature_`.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)

        Examples
        --------
        >>> model = gramian.KernelFisher().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])
        >>> model.predict_proba([[0.5], [4.5]]).argmax(axis=1).tolist()
        [0, 1]
        """
        return self._apply(X, self._probabilities)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Give the logarithm of `predict_proba`.

        Returns
        -------
        log_probabilities : ndarray of shape (n_samples, n_classes)

        Examples
        --------
        >>> model = gramian.KernelFisher().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])
        >>> np.allclose(np.exp(model.predict_log_proba([[1]])), model.predict_proba([[1]]))
        True
        """
        return self._apply(X, lambda projections: log_softmax(self._log_odds(projections), axis=1))


def _as_decision(scores: np.ndarray) -> np.ndarray:
    return scores[1] - scores[0] if len(scores) == 2 else scores.T
