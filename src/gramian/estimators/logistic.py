"""Logistic regression, linear or with a kernel."""

import warnings
from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from gramian.estimators import validation
from gramian.estimators.fitted import Classes
from gramian.estimators.footprint import check_footprint
from gramian.estimators.kernel_model import call_kernel
from gramian.estimators.low_rank import LOW_RANK_RULES, Landmarks, LowRankModel, LowRankRecord
from gramian.estimators.path import Fold, HeldOut, Trial
from gramian.estimators.search_space import LOGISTIC_C, SearchSpace, kernel_space
from gramian.estimators.validation import POSITIVE, Rule, one_of, whole
from gramian.kernels.columns import columns_to_keep, narrowed
from gramian.kernels.cpu.gram import StoredGram
from gramian.kernels.curves import KERNELS
from gramian.kernels.expansion import LinearExpansion, n_rows_of
from gramian.kernels.gram import read_only
from gramian.kernels.kernel import Matrix, dense_rows
from gramian.runtime.blocks import RowBlocks
from gramian.runtime.records import Count, Vector, require
from gramian.runtime.threads import Workers
from gramian.solvers.linear.descent import ConjugateGradient, QuasiNewton
from gramian.solvers.linear.fit import Fit, Problem, descent_bytes
from gramian.solvers.linear.kernel_features import kernel_features
from gramian.solvers.linear.neuron import Schedule
from gramian.solvers.linear.outputs import as_decision, log_probabilities, winners
from gramian.solvers.low_rank.fit import LowRankFit
from gramian.solvers.low_rank.losses import LogisticLoss

_RULES: dict[str, Rule] = {
    "solver": one_of("auto", "cg", "adam"),
    "multiclass": one_of("multinomial", "ovr"),
    "max_iter": whole(1),
    "loss": one_of("cross_entropy", "squared"),
    "epochs": whole(1),
    "batch_size": whole(1),
    "learning_rate": POSITIVE,
    "validation_fraction": (
        lambda v: validation.NOT_NEGATIVE[0](v) and v < 1,
        "a number of 0 or more and below 1",
    ),
}


class LogisticRecord(LowRankRecord):
    classes_: Classes
    against_rest: bool
    loss_curve_: Vector
    validation_loss_curve_: Vector | None
    n_iter_: Count

    def __post_init__(self) -> None:
        super().__post_init__()
        k = len(self.classes_)
        require(self.n_outputs == (1 if k == 2 else k), "classes and intercepts")


class LogisticClassifier(ClassifierMixin, LowRankModel):
    """Logistic regression.

    Minimises |w|^2 / 2 + C sum -log p(y | x). The intercept is not penalised.

    Parameters
    ----------
    C : float
        Inverse regularisation. `inf` is none.
    solver : {"auto", "cg", "adam"}
        "auto" reaches the optimum whatever the units of X. "cg" is nonlinear conjugate gradient.
        "adam" trains a sigmoid neuron on minibatches for a fixed number of epochs.
    multiclass : {"multinomial", "ovr"}
        One softmax over the classes, or one model for each class against the rest.
    kernel, degree, gamma, coef0
        As for `SVC`, but linear by default. The kernel must be positive semidefinite.
    tol : float
        Stop once the objective is estimated to be within this share of its minimum.
    max_iter : int
        The most steps for "auto" and "cg".
    class_weight : dict, "balanced" or None
        A factor on the weight of each class's rows.
    loss : {"cross_entropy", "squared"}
        "squared" is the squared error of the probabilities, and needs "adam".
    epochs, batch_size, learning_rate, validation_fraction
        For "adam": passes over the rows, rows a step, step size, and the share of rows held out.
    random_state : int, RandomState or None
        Seeds the split and the shuffles of "adam". None is the same as 0.
    n_centers, landmarks
        As in `LSSVC`. The linear kernel needs none for rows that are in memory.
    n_jobs : int or None
        Threads. None is all that the process may use.

    Attributes
    ----------
    coef_, intercept_
        One row for two classes, and otherwise one a class. `coef_` needs the linear kernel.
    loss_curve_
        After each step or epoch, the objective over C times the total weight: the mean loss plus
        its share of the penalty. For "ovr", the sum over the classes.
    validation_loss_curve_
        After each epoch, the mean loss on the held-out rows. None if there are none.
    n_centers_
        The number of landmarks, or None if the model is exact.
    n_iter_
        The length of `loss_curve_`.
    support_, support_vectors_, dual_coef_
        The expansion, for any kernel but the linear one.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = gramian.LogisticClassifier(C=10).fit(X, y)
    >>> model.predict(X[[0, 60, 120]]).tolist()
    [0, 1, 2]
    >>> model.coef_.shape
    (3, 4)
    """

    record_type = LogisticRecord

    def __init__(
        self,
        *,
        C: float = 1.0,
        solver: str = "auto",
        multiclass: str = "multinomial",
        kernel: Any = "linear",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-7,
        max_iter: int = 2000,
        class_weight: Any = None,
        loss: str = "cross_entropy",
        epochs: int = 100,
        batch_size: int = 32,
        learning_rate: float = 1e-3,
        validation_fraction: float = 0.0,
        random_state: Any = None,
        n_centers: int | str | None = "auto",
        landmarks: str = "uniform",
        n_jobs: int | None = None,
    ) -> None:
        self.C, self.solver, self.multiclass, self.kernel = C, solver, multiclass, kernel
        self.degree, self.gamma, self.coef0, self.tol = degree, gamma, coef0, tol
        self.max_iter, self.class_weight, self.loss = max_iter, class_weight, loss
        self.epochs, self.batch_size, self.learning_rate = epochs, batch_size, learning_rate
        self.validation_fraction, self.random_state = validation_fraction, random_state
        self.n_centers, self.landmarks, self.n_jobs = n_centers, landmarks, n_jobs

    def _check_settings(self) -> None:
        validation.check_parameters(self, {**LOW_RANK_RULES, **_RULES})
        if self.loss == "squared" and self.solver != "adam":
            raise ValueError(f"loss='squared' needs solver='adam', not {self.solver!r}.")

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the labels `y`. A row's weight, times its class's, multiplies its loss.

        Returns
        -------
        self : the fitted estimator

        Examples
        --------
        >>> model = gramian.LogisticClassifier().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])
        >>> model.classes_.tolist()
        ['a', 'b']
        """
        self._check_settings()
        with validation.replacing_fit(self), Workers(self.n_jobs) as workers:
            X = self._check_rows_or_blocks(X)
            y = validation.check_column(self, y, n_rows_of(X))
            self.classes_, labels = validation.encode_labels(y)
            own, n_classes = validation.check_weights(sample_weight, len(y)), len(self.classes_)
            weights = self._weighted(self.classes_, labels, own)
            kept = np.flatnonzero(weights)
            self._check_footprint(X, len(kept), n_classes)

            def solve(rows: Matrix) -> Fit:
                problem = self._problem(rows, labels[kept], weights[kept], n_classes, workers)
                return next(self._fits(problem, [self.C]))

            if self._choose_centres(X, weights, n_classes):
                fit = self._fit_on_landmarks(X, labels, own, weights, workers)
            elif self.kernel == "linear":
                fit = solve(X if len(kept) == len(y) else X[kept])
                self._hold(LinearExpansion(fit.intercepts, self._widened(fit.coef)))
            else:
                data = self._training_set(X, own, kept, workers, exact=True)
                features = kernel_features(data.gram)
                fit = solve(features.rows)
                self._keep(data, *features.expansion(fit.coef), fit.intercepts, False)
            self.loss_curve_, self.validation_loss_curve_ = fit.curve, fit.held_out_curve
            self.n_iter_, self._against_rest = len(fit.curve), self.multiclass == "ovr"
        self._warn_if_short(fit)
        return self

    def _fit_on_landmarks(
        self, X: Any, labels: np.ndarray, own: np.ndarray, weights: np.ndarray, workers: Workers
    ) -> Fit:
        validation.check_two_classes(np.bincount(labels, weights))
        landmarks = self._place_landmarks(X, own, weights, labels, workers)
        (found,) = self._solve_on(landmarks, labels, weights, len(self.classes_), [self.C])
        self._keep(landmarks.data, np.arange(found.coef.shape[1]), found.coef, found.bias, False)
        return Fit(found.coef, found.bias, np.array(found.curve), found.gap)

    def _solve_on(
        self,
        landmarks: Landmarks,
        labels: np.ndarray,
        weights: np.ndarray,
        n_classes: int,
        rising: list[float],
    ) -> list[LowRankFit]:
        outputs = np.arange(n_classes)[n_classes == 2 :]
        loss = LogisticLoss(joint=len(outputs) > 1 and self.multiclass != "ovr")
        problem = landmarks.problem(labels[:, None] == outputs, weights, rising, loss)
        return list(problem.solutions(self._tolerance(), self.max_iter, landmarks.rng))

    def _tolerance(self) -> float:
        """Landmarks cost far more accuracy than this, and each further digit costs many passes."""
        return max(self.tol, 1e-5) if self.n_centers_ else self.tol

    def _entry_bytes(self) -> int:
        return 24

    def _check_footprint(self, X: Any, n_rows: int, n_classes: int) -> None:
        if isinstance(X, RowBlocks):  # even the linear kernel then takes landmarks
            check_footprint(copy(self).set_params(kernel="rbf"), n_rows, 0, n_classes)
        else:
            check_footprint(self, n_rows, X.shape[1] if self.kernel == "linear" else 0, n_classes)

    def _class_bytes(self, n_rows: int, n_features: int, n_classes: int) -> int:
        outputs = 1 if n_classes == 2 else n_classes
        width = n_features if self.kernel == "linear" else n_rows
        if self.solver == "adam":
            needed = outputs * (24 * n_rows + 48 * width)
        else:
            needed = descent_bytes(n_rows, width, outputs, self.multiclass == "ovr")
        if self.kernel == "linear":
            return needed
        return self._kernel_bytes(n_rows, outputs, n_classes, needed)

    def _needs_all_rows(self) -> str | None:
        return f"solver={self.solver!r}" if self.solver != "auto" else super()._needs_all_rows()

    def _weighted(self, classes: np.ndarray, labels: np.ndarray, own: np.ndarray) -> np.ndarray:
        return own * validation.class_weights(self.class_weight, classes, labels, own)[labels]

    def _problem(
        self, X: Matrix, labels: np.ndarray, weights: np.ndarray, n_classes: int, workers: Workers
    ) -> Problem:
        return Problem(X, labels, weights, n_classes, self.multiclass == "ovr", workers)

    def _fits(self, problem: Problem, values_of_C: Sequence[float]) -> Iterator[Fit]:
        if self.solver != "adam":
            search = QuasiNewton if self.solver == "auto" else ConjugateGradient
            return problem.minimise(search, values_of_C, self.tol, self.max_iter)
        seed = check_random_state(self.random_state or 0).randint(2**31 - 1)
        schedule = Schedule(
            self.epochs, self.batch_size, self.learning_rate, self.validation_fraction, seed
        )
        return (problem.train(C, self.loss == "squared", schedule) for C in values_of_C)

    def _warn_if_short(self, fit: Fit) -> None:
        if fit.gap <= self._tolerance():
            return
        if fit.gap == np.inf:
            message = "The classes are separable, so C=inf has no optimum. Use a finite C."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
            return
        if len(fit.curve) >= self.max_iter:
            remedy = "use solver='auto'" if self.solver == "cg" else "lower C"
            cause = f"The solver stopped at max_iter={self.max_iter}: raise it, or {remedy}."
        else:
            cause = "Rounding ended the solver's progress: raise tol, lower C, or scale X."
        gap = f"The estimated gap to the optimum is {fit.gap:.3g}, for tol={self.tol:g}."
        warnings.warn(f"{cause} {gap}", ConvergenceWarning, stacklevel=3)

    def _search_space(self) -> SearchSpace:
        return kernel_space(self, LOGISTIC_C, factorises=True)

    def _held_out(self, scores: np.ndarray, classes: np.ndarray) -> HeldOut:
        probabilities = np.exp(log_probabilities(scores, self.multiclass == "ovr"))
        return HeldOut(classes[winners(scores)], as_decision(scores), probabilities)

    def _landmark_path(self, trial: Trial, fold: Fold, rising: list[float]) -> list[HeldOut]:
        labels, classes = trial.y[fold.train], trial.classes
        assert classes is not None
        weights = self._weighted(classes, labels, trial.weights[fold.train])
        validation.check_two_classes(np.bincount(labels, weights))
        check_footprint(self, len(labels), 0, len(classes))
        landmarks = self._fold_landmarks(trial, fold, weights, len(classes))
        fits = self._solve_on(landmarks, labels, weights, len(classes), rising)
        scores = self._test_scores(landmarks.data, fits, trial.X[fold.test])
        return [self._held_out(each, classes) for each in scores]

    def _exact_path(self, trial: Trial, values_of_C: list[float]) -> list[list[HeldOut]]:
        rising, rows, classes = sorted(set(values_of_C)), self._path_rows(trial), trial.classes
        assert classes is not None
        check_footprint(self, len(trial.y), rows.shape[1], len(classes))

        def follow(fold: Fold) -> list[HeldOut]:
            labels, held_out = trial.y[fold.train], rows[fold.test]
            weights = self._weighted(classes, labels, trial.weights[fold.train])
            kept = np.flatnonzero(weights)
            problem = self._problem(
                rows[fold.train[kept]], labels[kept], weights[kept], len(classes), trial.workers
            )
            scores = ((held_out @ f.coef.T + f.intercepts).T for f in self._fits(problem, rising))
            return [self._held_out(each, classes) for each in scores]

        by_fold = trial.workers.map(follow, trial.folds)
        return [[outputs[rising.index(C)] for outputs in by_fold] for C in values_of_C]

    def _path_rows(self, trial: Trial) -> Matrix:
        """One factorisation serves all folds, since an optimum lies in its own rows' span."""
        if self.kernel == "linear":
            return narrowed(trial.X, columns_to_keep(trial.X))
        if self.kernel in list(KERNELS):
            kernel = trial.grams.kernel(self.kernel, self.gamma, self.degree, self.coef0)
            return kernel_features(trial.grams.computed(kernel)).rows
        K = call_kernel(self.kernel, trial.X, trial.X) if callable(self.kernel) else trial.X
        K = np.ascontiguousarray(K, np.float64)
        return kernel_features(StoredGram(K, trial.workers)).rows

    def predict(self, X: Any) -> np.ndarray:
        """Predict the likeliest class of each row.

        Returns
        -------
        labels : ndarray of shape (n_samples,)

        Examples
        --------
        >>> model = gramian.LogisticClassifier().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])
        >>> model.predict([[0.5], [4.5]]).tolist()
        ['a', 'b']
        """
        return self._apply(X, lambda scores: self.classes_[winners(scores)])

    def decision_function(self, X: Any) -> np.ndarray:
        """Score each row: with two classes, by the log odds of the second.

        Returns
        -------
        scores : ndarray of shape (n_samples,) or (n_samples, n_classes)

        Examples
        --------
        >>> model = gramian.LogisticClassifier().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])
        >>> (model.decision_function([[0.5], [4.5]]) > 0).tolist()
        [False, True]
        """
        return self._apply(X, as_decision)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Give the logarithm of `predict_proba`, which is finite even where that rounds to 0.

        Returns
        -------
        log_probabilities : ndarray of shape (n_samples, n_classes)

        Examples
        --------
        >>> model = gramian.LogisticClassifier().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])
        >>> np.allclose(np.exp(model.predict_log_proba([[1]])), model.predict_proba([[1]]))
        True
        """
        return self._apply(X, lambda scores: log_probabilities(scores, self._against_rest))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Estimate each class's probability. Those of "ovr" are scaled to sum to 1.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)

        Examples
        --------
        >>> model = gramian.LogisticClassifier().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])
        >>> model.predict_proba([[0.5], [4.5]]).argmax(axis=1).tolist()
        [0, 1]
        """
        logs = self.predict_log_proba(X)
        return np.exp(logs, out=logs)

    @property
    def coef_(self) -> np.ndarray:
        """With the linear kernel, the weight of each feature in each output. Read-only."""
        return read_only(dense_rows(self._primal_weights(), slice(None)))
