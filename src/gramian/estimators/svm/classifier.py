"""The fit and the predictions that SVC and NuSVC share."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from gramian.estimators.fitted import Classes, Fitted
from gramian.estimators.footprint import check_footprint
from gramian.estimators.kernel_model import TrainingSet
from gramian.estimators.svm.base import BaseSVM, SVMRecord
from gramian.estimators.svm.memory import check_memory
from gramian.estimators.svm.scores import ScoreReader
from gramian.estimators.validation import (
    check_column,
    check_weights,
    class_weights,
    encode_labels,
)
from gramian.kernels.expansion import n_rows_of
from gramian.runtime.records import Vector, require
from gramian.runtime.threads import Workers
from gramian.solvers import calibration
from gramian.solvers.sampling import deal_folds
from gramian.solvers.svm import multiclass
from gramian.solvers.svm import problems as svm
from gramian.solvers.svm.budget import Limits
from gramian.solvers.svm.multiclass import Coding, Fit, class_pairs
from gramian.solvers.svm.tournament import Tournament, worth_a_tournament


def _offers_probabilities(model: Any) -> bool:
    if not (model._wants_probabilities() or len(getattr(model, "probA_", ()))):
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class SVCRecord(SVMRecord):
    classes_: Classes
    class_weight_: Vector | None = None
    against_rest: bool
    probA_: Vector  # noqa: N815
    probB_: Vector  # noqa: N815

    def __post_init__(self) -> None:
        super().__post_init__()
        k, dual = len(self.classes_), self.expansion.dual()
        assert dual is not None
        require(len(self.n_support_) == k, "classes and counts")
        if k == 2 or self.against_rest:
            require(self.n_outputs == (1 if k == 2 else k), "classes and intercepts")
            require(dual.counts is None and self.against_rest == (k > 2), "classes and coding")
        else:
            require(np.array_equal(dual.counts, self.n_support_), "coefficients and counts")  # type: ignore[arg-type]
        require(len(self.probA_) == len(self.probB_) in (0, self.n_outputs), "sigmoids")


class BaseSVC(ClassifierMixin, BaseSVM):
    """As in LIBSVM, a pair scores positive for its first class; with two classes, the second."""

    record_type: ClassVar[type[Fitted]] = SVCRecord

    probability: bool
    class_weight: Any
    decision_function_shape: str
    break_ties: bool
    multiclass: str
    random_state: Any

    def _solver(self, coding: Coding, own: np.ndarray, weights: np.ndarray, limits: Limits) -> Fit:
        """`own` are the rows' weights before the classes' are applied, and `weights` after."""
        raise NotImplementedError

    def _wants_probabilities(self) -> bool:
        return self.probability != "deprecated" and bool(self.probability)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the labels `y`. A row's weight, times its class's, multiplies its penalty.

        Returns
        -------
        self : the fitted estimator

        Examples
        --------
        >>> model = gramian.SVC().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])
        >>> model.classes_.tolist()
        ['a', 'b']
        """
        last, last_classes = self._last_coefficients(), getattr(self, "classes_", ())
        with self._fitting() as (workers, limits, report):
            X = self._check_training_rows(X)
            self.classes_, labels = encode_labels(check_column(self, y, n_rows_of(X)))
            own, n_classes = check_weights(sample_weight, len(labels)), len(self.classes_)
            self.class_weight_ = class_weights(self.class_weight, self.classes_, labels, own)
            weights = own * self.class_weight_[labels]
            kept = np.flatnonzero(weights)
            self._against_rest = self.multiclass == "ovr" and n_classes > 2
            self._check_classes(labels[kept])
            check_footprint(self, len(kept), getattr(self, "n_features_in_", 0), n_classes)
            coding = Coding(labels[kept], n_classes, self._against_rest)
            fit = self._solver(coding, own[kept], weights[kept], limits)
            largest = np.sort(coding.sizes.sum(axis=1))[::-1][: workers.count].tolist()
            check_memory(self, X, len(kept), largest, workers.count)
            data = self._training_set(X, own, kept, workers)

            start = folds = None
            same_shape = last is not None and last.shape == (len(coding.sides), len(labels))
            if last is not None and same_shape and np.array_equal(last_classes, self.classes_):
                start = last[:, kept] * self._sign()
            if self._wants_probabilities():
                shuffler = check_random_state(0 if self.random_state is None else self.random_state)
                folds = deal_folds(labels[kept], shuffler.permutation(len(kept)), multiclass.FOLDS)
            machines, sigmoids = multiclass.fit_all(
                data.gram, coding, weights[kept], fit, start=start, folds=folds, report=report
            )
            self.probA_, self.probB_ = sigmoids.T.copy()
            self._keep_all(data, labels[kept], coding, machines)
        return self

    def _check_classes(self, labels: np.ndarray) -> None:
        if not len(labels) or labels.min() == labels.max():
            raise ValueError(
                "Invalid input - all samples with positive weights belong to the same class, so "
                "there is nothing to separate (and a specified nu is infeasible)."
            )

    def _class_bytes(self, n_rows: int, n_features: int, n_classes: int) -> int:
        # A class's first ten rows or so support all its machines, and are copied several times.
        coefficients = n_classes * (16 * n_rows + 80 * min(n_rows, 10 * n_classes))
        # Primal weights on more features than this are most likely sparse.
        primal = 24 * min(n_features, 1000) * (self.kernel == "linear")
        machines = n_classes * (n_classes - 1) // 2 if self.multiclass == "ovo" else n_classes
        return coefficients + machines * (400 + primal)

    def _sign(self) -> float:
        return -1.0 if len(self.classes_) == 2 else 1.0

    def _keep_all(
        self, data: TrainingSet, labels: np.ndarray, coding: Coding, machines: svm.Machines
    ) -> None:
        support, dual_coef = coding.compact(machines.coef)
        self._note_outcome(machines, len(support) / len(labels))
        self.margin_, self.optimality_gap_ = machines.margin, machines.gap
        self.n_iter_ = np.minimum(machines.steps, 2**31 - 1).astype(np.int32)
        self.n_support_ = np.bincount(labels[support], minlength=coding.n_classes).astype(np.int32)
        sign, is_float32 = self._sign(), bool(machines.is_float32.all())
        counts = None if self._against_rest or coding.n_classes == 2 else self.n_support_
        self._keep(data, support, sign * dual_coef, sign * machines.bias, is_float32, counts=counts)

    def score_reader(self) -> ScoreReader:
        """Make the object that turns the machines' scores into classes and decisions.

        Returns
        -------
        reader : ScoreReader

        Examples
        --------
        >>> model = gramian.SVC().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])
        >>> model.score_reader().chooser()(np.array([[-1.0, 2.0]])).tolist()
        [0, 1]
        """
        self._check_fitted()
        return ScoreReader(
            len(self.classes_), self._against_rest, self.break_ties, self.decision_function_shape
        )

    def predict(self, X: Any) -> np.ndarray:
        """Predict the class of each row.

        Returns
        -------
        labels : ndarray of shape (n_samples,)

        Examples
        --------
        >>> model = gramian.SVC().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])
        >>> model.predict([[0.5], [4.5]]).tolist()
        ['a', 'b']
        """
        choose = self.score_reader().chooser()
        X, expansion = self._check_new_rows(X), self._expansion
        with Workers(self.n_jobs) as workers:
            # With probabilities, `predict` must see the very scores that `predict_proba` does.
            by_pairs = len(self.classes_) > 2 and not (self._against_rest or len(self.probA_))
            if by_pairs and worth_a_tournament(expansion, len(self.classes_), n_rows_of(X)):
                if "tournament" not in expansion.cache:
                    expansion.cache["tournament"] = Tournament(expansion, self.n_support_, workers)
                return expansion.cache["tournament"].winners(X, self.classes_, choose, workers)
            return expansion.apply(X, lambda scores: self.classes_[choose(scores)], workers)

    def decision_function(self, X: Any) -> np.ndarray:
        """Score each row.

        With two classes there is one score a row, which is positive for the second. With more there
        is one a class, or one a pair if `decision_function_shape` is "ovo".

        Returns
        -------
        scores : ndarray of shape (n_samples,) or (n_samples, n_scores)

        Examples
        --------
        >>> model = gramian.SVC().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])
        >>> (model.decision_function([[0.5], [4.5]]) > 0).tolist()
        [False, True]
        """
        return self._apply(X, self.score_reader().decision)

    def _evidence(self, X: Any) -> np.ndarray:
        return self._apply(X, self.score_reader().evidence)

    @available_if(_offers_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Estimate each class's probability. The largest is always that of `predict`'s class.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)

        Examples
        --------
        >>> X, y = [[0], [1], [4], [5]], ["a", "a", "b", "b"]
        >>> model = gramian.SVC(probability=True).fit(X, y)
        >>> model.predict_proba([[0.5], [4.5]]).argmax(axis=1).tolist()
        [0, 1]
        """
        choose = self.score_reader().chooser()
        if not len(self.probA_):
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        pairs, unseen = class_pairs(len(self.classes_)), self.n_support_ == 0

        def decide(scores: np.ndarray) -> np.ndarray:
            binary = calibration.apply_sigmoids(self._sign() * scores, self.probA_, self.probB_)
            if self._against_rest:
                binary = np.maximum(binary, 1e-15)
                probabilities = (binary / binary.sum(axis=0)).T
            else:
                probabilities = calibration.couple(binary, *pairs)
                if unseen.any():  # coupling leaves a little for a class that had no weight
                    probabilities[:, unseen] = 1e-15
                    probabilities /= probabilities.sum(axis=1, keepdims=True)
            return calibration.agree_with(probabilities, choose(scores))

        return self._apply(X, decide)

    @available_if(_offers_probabilities)
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Give the logarithm of `predict_proba`.

        Returns
        -------
        log_probabilities : ndarray of shape (n_samples, n_classes)

        Examples
        --------
        >>> X, y = [[0], [1], [4], [5]], ["a", "a", "b", "b"]
        >>> model = gramian.SVC(probability=True).fit(X, y)
        >>> np.allclose(np.exp(model.predict_log_proba([[1]])), model.predict_proba([[1]]))
        True
        """
        return np.log(self.predict_proba(X))
