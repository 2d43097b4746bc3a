"""Least-squares support vector classification and regression."""

from functools import partial
from numbers import Real
from typing import Annotated, Any

import numpy as np
from scipy import sparse
from sklearn.base import RegressorMixin

from gramian.estimators.kernel_model import TrainingSet, UserKernel, call_kernel
from gramian.estimators.least_squares.base import LeastSquaresRecord, Task
from gramian.estimators.least_squares.classes import BaseLSClassifier, LSClassifierRecord
from gramian.estimators.least_squares.residuals import HeldOutResiduals
from gramian.estimators.path import HeldOut, Trial
from gramian.estimators.validation import (
    check_targets,
    check_weights,
)
from gramian.kernels.build import build_gram
from gramian.kernels.cpu.gram import StoredGram
from gramian.kernels.expansion import GivenExpansion, KernelExpansion, in_batches
from gramian.kernels.gram import Gram
from gramian.kernels.kernel import dense_rows
from gramian.runtime.records import Vector, array_of, require
from gramian.runtime.threads import Workers
from gramian.solvers.lssvm import codes, intervals
from gramian.solvers.lssvm.fit import Fitted
from gramian.solvers.lssvm.system import Targets

_PARAMETERS = """C : float
        Inverse regularisation. `inf` meets every target exactly.
    kernel, degree, gamma, coef0, n_jobs
        As in `SVC`.
    robust : {"huber", "hampel", "logistic", "myriad"} or None
        Refit until the weights settle, each time lowering those of rows with large residuals.
    n_vectors : int or None
        Prune the model to this many vectors.
    n_centers : int, "auto" or None
        Fit on so many landmarks, in memory that does not grow with the rows. None is exact.
        "auto" is exact up to 20,000 rows, or fewer if memory is short, and takes 4,000 beyond.
    landmarks : {"uniform", "kmeans", "entropy"}
        Random rows, k-means centres, or rows spread out to raise their Renyi entropy.
    part_size : int or None
        With more rows than this, fit a trend on landmarks ("auto" is a quarter as many), and fit
        what it leaves exactly, in overlapping parts of so many rows.
    random_state : int or RandomState
        Seeds the landmarks."""

_ATTRIBUTES = """support_, support_vectors_, dual_coef_, intercept_, coef_, gamma_
        As in `SVC`, with one line of `dual_coef_` an output.
    n_centers_ : int or None
        The number of landmarks, or None if the model is exact.
    optimality_gap_ : float
        How far the equations are from holding, relative to the spread of the targets.
    robust_weights_ : array with one value a row
        With `robust`, the factor on each row's weight. Outliers have small ones."""


class LSSVCRecord(LSClassifierRecord):
    code_: Annotated[np.ndarray, array_of("if", 2)]

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.code_.shape == (len(self.classes_), self.n_outputs), "classes and code")


class LSSVC(BaseLSClassifier, HeldOutResiduals):
    __doc__ = f"""The least-squares support vector classifier.

    Each output minimises |w|^2 / 2 + C / 2 sum (y - f(x))^2, for targets y of 1 and -1.

    Parameters
    ----------
    {_PARAMETERS}
    class_weight : dict, "balanced" or None
        A factor on the weight of each class's rows.
    multiclass : {{"ovr", "ovo", "moc", "ecoc"}}
        One output a class, one a pair, the fewest possible, or an error-correcting code.

    Attributes
    ----------
    {_ATTRIBUTES}
    code_ : array, classes x outputs
        Each class's targets; 0 where an output does not train on it.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = gramian.LSSVC(C=10).fit(X, y)
    >>> model.predict(X[[0, 60, 120]]).tolist()
    [0, 1, 2]
    """

    record_type = LSSVCRecord
    multiclass: str

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        class_weight: Any = None,
        multiclass: str = "ovr",
        robust: str | None = None,
        n_vectors: int | None = None,
        n_centers: int | str | None = "auto",
        landmarks: str = "uniform",
        part_size: int | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.C, self.kernel, self.degree, self.gamma = C, kernel, degree, gamma
        self.coef0, self.class_weight, self.multiclass = coef0, class_weight, multiclass
        self.robust, self.n_vectors, self.n_centers = robust, n_vectors, n_centers
        self.landmarks, self.part_size = landmarks, part_size
        self.random_state, self.n_jobs = random_state, n_jobs

    def _read_task(self, y: Any, sample_weight: Any, n_rows: int) -> Task:
        task = super()._read_task(y, sample_weight, n_rows)
        self.code_ = task.code
        return task

    def _class_bytes(self, n_rows: int, n_features: int, n_classes: int) -> int:
        outputs = codes.code_length(self.multiclass, n_classes)
        if self.multiclass == "ovo":  # each pair is solved apart, on its own rows
            return 9 * outputs * (n_rows + n_classes)
        return self._kernel_bytes(n_rows, outputs, n_classes, 64 * outputs * n_rows)

    def _coded(self, labels: np.ndarray, classes: np.ndarray, weights: np.ndarray) -> Task:
        code = codes.make_code(self.multiclass, len(classes))
        return Task(
            Targets(code.T.take(labels, axis=1), not code.all()), weights, labels, classes, code
        )

    def _held_out(self, task: Task, scores: np.ndarray, given: np.ndarray) -> list[HeldOut]:
        absent = self._absent_from(task, given)
        decisions = [codes.decode(task.code, outputs, absent) for outputs in scores]
        return [HeldOut(task.classes[codes.winners(each)], each) for each in decisions]

    def _decode(self, scores: np.ndarray) -> np.ndarray:
        return codes.decode(self.code_, scores, self._absent)

    def decision_function(self, X: Any) -> np.ndarray:
        """Score each row. The largest score is predicted.

        With two classes there is one score a row, which is positive for the second.

        Returns
        -------
        scores : ndarray of shape (n_samples,) or (n_samples, n_classes)

        Examples
        --------
        >>> model = gramian.LSSVC().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])
        >>> (model.decision_function([[0.5], [4.5]]) > 0).tolist()
        [False, True]
        """
        return self._apply(X, self._decode)

    def predict(self, X: Any) -> np.ndarray:
        """Predict the class of each row.

        Returns
        -------
        labels : ndarray of shape (n_samples,)

        Examples
        --------
        >>> model = gramian.LSSVC().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])
        >>> model.predict([[0.5], [4.5]]).tolist()
        ['a', 'b']
        """

        def choose(rows: np.ndarray) -> np.ndarray:
            return self.classes_[codes.winners(self._decode(rows.T))]

        self._check_fitted()
        # A short code has far fewer outputs than classes, so its batches are too long to decode.
        size = max(128, (1 << 20) // len(self.classes_))
        return self._apply(X, lambda scores: in_batches(choose, scores.T, size))


class LSSVRRecord(LeastSquaresRecord):
    flat: bool  # whether y had no columns
    ridge: Vector | None  # of each vector; None after pruning, and with landmarks

    def __post_init__(self) -> None:
        super().__post_init__()
        require(not self.flat or self.n_outputs == 1, "targets and intercepts")
        if self.ridge is not None:
            require(self.ridge.shape == np.shape(self.support_), "weights and rows")  # type: ignore[arg-type]


class LSSVR(RegressorMixin, HeldOutResiduals):
    __doc__ = f"""Least-squares support vector regression, on one target or several.

    Minimises |w|^2 / 2 + C / 2 sum (y - f(x))^2: kernel ridge regression with a free bias.

    Parameters
    ----------
    {_PARAMETERS}

    Attributes
    ----------
    {_ATTRIBUTES}

    Examples
    --------
    >>> X = np.linspace(0, 3, 40)[:, None]
    >>> model = gramian.LSSVR(C=100).fit(X, X[:, 0] ** 2)
    >>> model.predict([[1], [2]]).round().tolist()
    [1.0, 4.0]
    """

    record_type = LSSVRRecord

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        robust: str | None = None,
        n_vectors: int | None = None,
        n_centers: int | str | None = "auto",
        landmarks: str = "uniform",
        part_size: int | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.C, self.kernel, self.degree, self.gamma = C, kernel, degree, gamma
        self.coef0, self.robust, self.n_vectors = coef0, robust, n_vectors
        self.n_centers, self.landmarks, self.random_state = n_centers, landmarks, random_state
        self.part_size, self.n_jobs = part_size, n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _read_task(self, y: Any, sample_weight: Any, n_rows: int) -> Task:
        y = check_targets(self, y, n_rows)
        self._flat, values = y.ndim == 1, np.ascontiguousarray(np.atleast_2d(y.T))
        return Task(Targets(values), check_weights(sample_weight, n_rows))

    def _trial_task(self, trial: Trial) -> Task:
        return Task(Targets(np.atleast_2d(trial.y.T)), trial.weights)

    def _held_out(self, task: Task, scores: np.ndarray, given: np.ndarray) -> list[HeldOut]:
        return [HeldOut(HeldOutResiduals._shaped(self, outputs)) for outputs in scores]

    def _shaped(self, outputs: np.ndarray) -> np.ndarray:
        return outputs[0] if self._flat else outputs.T

    def _complete(self, data: TrainingSet, fitted: Fitted, ridge: np.ndarray | None) -> None:
        self._ridge = ridge
        super()._complete(data, fitted, ridge)

    def predict(self, X: Any) -> np.ndarray:
        """Predict the target of each row. The result has columns if `y` had.

        Returns
        -------
        values : ndarray of shape (n_samples,) or (n_samples, n_targets)

        Examples
        --------
        >>> X = np.linspace(0, 3, 40)[:, None]
        >>> model = gramian.LSSVR(C=100).fit(X, X[:, 0] ** 2)
        >>> model.predict([[1], [2]]).round().tolist()
        [1.0, 4.0]
        """
        return self._apply(X, self._shaped)

    def predict_interval(self, X: Any, coverage: float = 0.95) -> tuple[np.ndarray, np.ndarray]:
        """Predict an interval for each row.

        Intervals widen away from the training rows, and are scaled by the leave-one-out residuals,
        so the noise need not be Gaussian. Each call costs about two fits: pass all rows at once.

        Parameters
        ----------
        coverage : float between 0 and 1
            About the probability that the interval holds a new row's target.

        Returns
        -------
        lower, upper : ndarray of shape (n_samples,) or (n_samples, n_targets)

        Examples
        --------
        >>> X = np.linspace(0, 3, 40)[:, None]
        >>> model = gramian.LSSVR(C=100).fit(X, X[:, 0] ** 2)
        >>> lower, upper = model.predict_interval([[2]], coverage=0.9)
        >>> bool(lower[0] < 4 < upper[0])
        True
        """
        if not (isinstance(coverage, Real) and 0 < coverage < 1):
            raise ValueError(f"coverage must be a number between 0 and 1, not {coverage!r}.")
        centre, expansion = self.predict(X), self._expansion
        precomputed = isinstance(expansion, GivenExpansion) and expansion.values is None
        if self._ridge is None or precomputed:
            raise ValueError(
                "Intervals need all the training rows, which a model lacks if it is pruned, "
                "low-rank or has a precomputed kernel."
            )
        X, coef = self._check_new_rows(X), dense_rows(self.dual_coef_, slice(None))
        with Workers(self.n_jobs) as workers:
            factored, variance = self._uncertainty(self._ridge, workers)
            half_widths = intervals.calibrate(factored, coef, self._ridge, float(coverage))
            variances = in_batches(variance, X, 256)
        half = self._shaped(half_widths(variances))
        return centre - half, centre + half

    def _uncertainty(self, ridge: np.ndarray, workers: Workers) -> intervals.Uncertainty:
        dual, vectors = self._expansion.dual(), self.support_vectors_
        if isinstance(dual, GivenExpansion) and isinstance(dual.values, UserKernel):
            (kernel, training), support = dual.values, dual.support
            values = lambda rows: call_kernel(kernel, training, rows)[:, support]  # noqa: E731
            gram: Gram = StoredGram(np.ascontiguousarray(values(training)[support]), workers)
            own = lambda rows: call_kernel(kernel, rows, rows).diagonal()  # noqa: E731
            return intervals.in_dual(gram, ridge, values, own)
        assert isinstance(dual, KernelExpansion)
        named = dual.kernel
        primal = named.is_linear and vectors.shape[1] < len(ridge) and bool(ridge.all())
        # A fit by steps may have done without a factorisation, which intervals cannot.
        self._check_memory(vectors, Targets(ridge[None]), primal, workers)
        if primal:
            return intervals.in_primal(vectors, ridge, workers)
        gram = build_gram(named, vectors, workers, centre=False, exact=True)
        like = (
            sparse.csr_array if sparse.issparse(vectors) else partial(dense_rows, rows=slice(None))
        )
        values = lambda rows: named(like(rows), vectors)  # noqa: E731
        return intervals.in_dual(gram, ridge, values, lambda rows: named(rows, rows).diagonal())
