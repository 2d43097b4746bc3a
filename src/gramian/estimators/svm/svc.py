"""Support vector classification."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from gramian.estimators.fitted import Classes, Fitted
from gramian.estimators.footprint import check_footprint
from gramian.estimators.kernel_model import TrainingSet
from gramian.estimators.path import HeldOut, Trial
from gramian.estimators.svm.base import BaseSVM, SVMRecord, documented
from gramian.estimators.svm.memory import check_memory
from gramian.estimators.svm.scores import ScoreReader, held_out_along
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
        """Fit to the labels `y`. A row's weight, times its class's, multiplies its penalty."""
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
        """What turns the machines' scores into classes and decisions."""
        self._check_fitted()
        return ScoreReader(
            len(self.classes_), self._against_rest, self.break_ties, self.decision_function_shape
        )

    def predict(self, X: Any) -> np.ndarray:
        """The class of each row."""
        choose, X, expansion = (
            self.score_reader().chooser(),
            self._check_new_rows(X),
            self._expansion,
        )
        with Workers(self.n_jobs) as workers:
            # With probabilities, `predict` must see the very scores that `predict_proba` does.
            by_pairs = len(self.classes_) > 2 and not (self._against_rest or len(self.probA_))
            if by_pairs and worth_a_tournament(expansion, len(self.classes_), n_rows_of(X)):
                if "tournament" not in expansion.cache:
                    expansion.cache["tournament"] = Tournament(expansion, self.n_support_, workers)
                return expansion.cache["tournament"].winners(X, self.classes_, choose, workers)
            return expansion.apply(X, lambda scores: self.classes_[choose(scores)], workers)

    def decision_function(self, X: Any) -> np.ndarray:
        """With two classes, one score a row. With more, one a class, or one a pair for "ovo"."""
        return self._apply(X, self.score_reader().decision)

    def _evidence(self, X: Any) -> np.ndarray:
        return self._apply(X, self.score_reader().evidence)

    @available_if(_offers_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's probability for each class. The largest is always `predict`'s class."""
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
        """The logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))


_CLASSIFIER_PARAMETERS = """probability : bool
        Also fit `predict_proba`, on five-fold scores. This never changes `predict`.
    class_weight : dict, "balanced" or None
        A factor on the weight of each class's rows.
    multiclass : {"ovo", "ovr"}
        One machine for each pair of classes, or for each class against the rest.
    decision_function_shape : {"ovr", "ovo"}
        For one-vs-one machines: one score a class, or one a pair.
    break_ties : bool
        Settle tied votes by the scores, and not by the order of the classes.
    random_state : int, RandomState or None
        Seeds the folds for `probability`. None is the same as 0."""


@documented
class SVC(BaseSVC):
    __doc__ = f"""The support vector classifier.

    Minimises |w|^2 / 2 + C sum max(0, 1 - y f(x)).

    Parameters
    ----------
    C : float
        Inverse regularisation. `inf` is the hard margin.
    {_CLASSIFIER_PARAMETERS}
    <shared>

    Attributes
    ----------
    <fitted>
    """

    _along_path = ("C",)
    C: float

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        multiclass: str = "ovo",
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.C, self.kernel, self.degree, self.gamma = C, kernel, degree, gamma
        self.coef0, self.shrinking, self.probability, self.tol = coef0, shrinking, probability, tol
        self.cache_size, self.class_weight, self.verbose = cache_size, class_weight, verbose
        self.max_iter, self.decision_function_shape = max_iter, decision_function_shape
        self.break_ties, self.random_state, self.multiclass = break_ties, random_state, multiclass
        self.max_time, self.warm_start, self.n_jobs = max_time, warm_start, n_jobs

    def _solver(self, coding: Coding, own: np.ndarray, weights: np.ndarray, limits: Limits) -> Fit:
        C = float(self.C)
        return lambda gram, problems, _, report: svm.classify(gram, problems, C, limits, report)

    def _path(self, trial: Trial, settings: list[dict[str, Any]]) -> list[list[HeldOut]]:
        assert trial.classes is not None
        k = len(trial.classes)
        against_rest = self.multiclass == "ovr" and k > 2
        reader = ScoreReader(k, against_rest, self.break_ties, self.decision_function_shape)
        Cs = [float(self._checked_with(setting).C) for setting in settings]
        gram = self._path_gram(trial)
        return held_out_along(gram, trial, Cs, self.class_weight, reader, self._path_limits(trial))


@documented
class NuSVC(BaseSVC):
    __doc__ = f"""The support vector classifier, set by its share of margin errors.

    Parameters
    ----------
    nu : float
        At most this share of rows violates the margin, and at least this share supports it.
    {_CLASSIFIER_PARAMETERS}
    <shared>

    Attributes
    ----------
    <fitted>
    """

    nu: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        multiclass: str = "ovo",
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.nu, self.kernel, self.degree, self.gamma = nu, kernel, degree, gamma
        self.coef0, self.shrinking, self.probability, self.tol = coef0, shrinking, probability, tol
        self.cache_size, self.class_weight, self.verbose = cache_size, class_weight, verbose
        self.max_iter, self.decision_function_shape = max_iter, decision_function_shape
        self.break_ties, self.random_state, self.multiclass = break_ties, random_state, multiclass
        self.max_time, self.warm_start, self.n_jobs = max_time, warm_start, n_jobs

    def _solver(self, coding: Coding, own: np.ndarray, weights: np.ndarray, limits: Limits) -> Fit:
        largest = coding.largest_nu(weights)
        # Class weights alone must not make a nu infeasible, since scikit-learn accepts it.
        largest = np.where(self.nu <= largest, largest, np.maximum(largest, coding.largest_nu(own)))
        if self.nu > largest.min() * (1 + 1e-12):
            exponent = np.floor(np.log10(largest.min())) - 3
            feasible = np.floor(largest.min() / 10**exponent + 1e-9) * 10**exponent
            raise ValueError(
                f"The specified nu is infeasible for classes of these sizes: nu={self.nu}, but the "
                f"largest feasible nu is {feasible:.4g}. Lower nu, or use class_weight='balanced'."
            )
        shares = np.minimum(self.nu / largest, 1.0)
        return lambda gram, problems, numbers, report: svm.classify_nu(
            gram, problems, shares[numbers], limits, report
        )
