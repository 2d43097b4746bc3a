"""Support vector classification."""

from typing import Any

import numpy as np

from gramian.estimators.path import HeldOut, Trial
from gramian.estimators.svm.base import SHARED_ATTRIBUTES, SHARED_PARAMETERS
from gramian.estimators.svm.classifier import BaseSVC
from gramian.estimators.svm.scores import ScoreReader, held_out_along
from gramian.solvers.svm import problems as svm
from gramian.solvers.svm.budget import Limits
from gramian.solvers.svm.multiclass import Coding, Fit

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


class SVC(BaseSVC):
    __doc__ = f"""The support vector classifier.

    Minimises |w|^2 / 2 + C sum max(0, 1 - y f(x)).

    Parameters
    ----------
    C : float
        Inverse regularisation. `inf` is the hard margin.
    {_CLASSIFIER_PARAMETERS}
    {SHARED_PARAMETERS}

    Attributes
    ----------
    {SHARED_ATTRIBUTES}

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = gramian.SVC(C=10).fit(X, y)
    >>> model.predict(X[[0, 60, 120]]).tolist()
    [0, 1, 2]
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


class NuSVC(BaseSVC):
    __doc__ = f"""The support vector classifier, set by its share of margin errors.

    Parameters
    ----------
    nu : float
        At most this share of rows violates the margin, and at least this share supports it.
    {_CLASSIFIER_PARAMETERS}
    {SHARED_PARAMETERS}

    Attributes
    ----------
    {SHARED_ATTRIBUTES}

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = gramian.NuSVC(nu=0.2).fit(X, y)
    >>> model.predict(X[[0, 60, 120]]).tolist()
    [0, 1, 2]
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
