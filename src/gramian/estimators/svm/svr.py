"""Support vector regression."""

from itertools import product
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from gramian.estimators.path import Fold, HeldOut, Trial
from gramian.estimators.svm.base import (
    SHARED_ATTRIBUTES,
    SHARED_PARAMETERS,
    BaseSVM,
    require_bounded,
)
from gramian.estimators.svm.memory import check_memory
from gramian.estimators.validation import as_numbers, check_column, check_weights
from gramian.kernels.expansion import n_rows_of
from gramian.runtime.threads import spans
from gramian.solvers.svm.problems import regress


class BaseSVR(RegressorMixin, BaseSVM):
    _along_path = ("C", "epsilon", "nu")
    C: float

    def _tube(self) -> dict[str, Any]:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the targets `y`. A row's weight multiplies its `C`.

        Returns
        -------
        self : the fitted estimator

        Examples
        --------
        >>> gramian.SVR().fit([[0], [1], [2]], [0.0, 1.0, 4.0]).n_features_in_
        1
        """
        last = self._last_coefficients()
        with self._fitting() as (workers, limits, report):
            X = self._check_training_rows(X)
            y = as_numbers(check_column(self, y, n_rows_of(X)))
            weights = check_weights(sample_weight, len(y))
            kept = np.flatnonzero(weights)
            variables = len(kept) * (2 if "nu" in self._tube() else 1)
            check_memory(self, X, len(kept), [variables], workers.count)
            data = self._training_set(X, weights, kept, workers)
            machines = regress(
                data.gram,
                y[kept],
                weights[kept],
                float(self.C),
                limits,
                **self._tube(),
                start=self._start(last, len(y), kept),
                report=report,
            )
            self._keep_one(data, machines)
        return self

    def _path(self, trial: Trial, settings: list[dict[str, Any]]) -> list[list[HeldOut]]:
        """The fits share kernel values only: a start from another C saves no steps here."""
        models = [self._checked_with(setting) for setting in settings]
        gram = self._path_gram(trial)

        def run(job: tuple[BaseSVR, Fold]) -> HeldOut:
            model, (train, test) = job
            problem = trial.y[train], trial.weights[train], model.C, model._path_limits(trial)
            machines = regress(gram, *problem, **model._tube(), rows=train)
            require_bounded(machines)
            scorer, coef = gram if machines.is_float32.all() else gram.exact(), machines.coef
            sums = scorer.product(coef.data, coef.indices.astype(np.int64), test)
            return HeldOut(sums + machines.bias)

        outputs = trial.workers.map(run, list(product(models, trial.folds)))
        return [outputs[part] for part in spans(len(outputs), len(trial.folds))]

    def predict(self, X: Any) -> np.ndarray:
        """Predict the target of each row.

        Returns
        -------
        values : ndarray of shape (n_samples,)

        Examples
        --------
        >>> X = np.linspace(0, 3, 40)[:, None]
        >>> model = gramian.SVR(C=10).fit(X, X[:, 0] ** 2)
        >>> model.predict([[1], [2]]).round().tolist()
        [1.0, 4.0]
        """
        return self._apply(X, lambda scores: scores[0])


class SVR(BaseSVR):
    __doc__ = f"""Epsilon support vector regression.

    Minimises |w|^2 / 2 + C sum max(0, |y - f(x)| - epsilon).

    Parameters
    ----------
    C : float
        Inverse regularisation. `inf` fits every row to within `epsilon`.
    epsilon : float
        Half the width of the tube in which errors are free.
    {SHARED_PARAMETERS}

    Attributes
    ----------
    {SHARED_ATTRIBUTES}

    Examples
    --------
    >>> X = np.linspace(0, 3, 40)[:, None]
    >>> model = gramian.SVR(C=10, epsilon=0.05).fit(X, X[:, 0] ** 2)
    >>> model.predict([[1], [2]]).round().tolist()
    [1.0, 4.0]
    """

    epsilon: float

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel, self.degree, self.gamma, self.coef0 = kernel, degree, gamma, coef0
        self.tol, self.C, self.epsilon, self.shrinking = tol, C, epsilon, shrinking
        self.cache_size, self.verbose, self.max_iter = cache_size, verbose, max_iter
        self.max_time, self.warm_start, self.n_jobs = max_time, warm_start, n_jobs

    def _tube(self) -> dict[str, Any]:
        return {"epsilon": float(self.epsilon)}


class NuSVR(BaseSVR):
    __doc__ = f"""Support vector regression that finds the width of its own tube.

    Parameters
    ----------
    nu : float
        At most this share of rows lies outside the tube, and at least this share supports it.
    C : float
        Inverse regularisation.
    {SHARED_PARAMETERS}

    Attributes
    ----------
    {SHARED_ATTRIBUTES}

    Examples
    --------
    >>> X = np.linspace(0, 3, 40)[:, None]
    >>> model = gramian.NuSVR(nu=0.3, C=10).fit(X, X[:, 0] ** 2)
    >>> model.predict([[1], [2]]).round().tolist()
    [1.0, 4.0]
    """

    nu: float

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.nu, self.C, self.kernel, self.degree = nu, C, kernel, degree
        self.gamma, self.coef0, self.shrinking, self.tol = gamma, coef0, shrinking, tol
        self.cache_size, self.verbose, self.max_iter = cache_size, verbose, max_iter
        self.max_time, self.warm_start, self.n_jobs = max_time, warm_start, n_jobs

    def _tube(self) -> dict[str, Any]:
        # With no limit on C the tube closes to nothing, whatever nu is.
        return {"nu": float(self.nu)} if np.isfinite(self.C) else {"epsilon": 0.0}
