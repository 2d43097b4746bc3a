"""Novelty detection with the one-class support vector machine."""

from typing import Annotated, Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from gramian.estimators.svm.base import (
    SHARED_ATTRIBUTES,
    SHARED_PARAMETERS,
    BaseSVM,
    OneMachineRecord,
)
from gramian.estimators.svm.memory import check_memory
from gramian.estimators.validation import check_weights
from gramian.kernels.expansion import n_rows_of
from gramian.runtime.records import Vector
from gramian.solvers.svm.problems import enclose


class OneClassRecord(OneMachineRecord):
    offset_: Annotated[Vector, lambda offset: len(offset) == 1]


class OneClassSVM(OutlierMixin, BaseSVM):
    __doc__ = f"""Separates the training rows from the origin of the kernel's feature space.

    Parameters
    ----------
    nu : float
        At most this share of the training rows, by weight, lies outside, and at least this share
        supports the boundary.
    {SHARED_PARAMETERS}

    Attributes
    ----------
    {SHARED_ATTRIBUTES}
    offset_ : array of one value
        `score_samples` less `decision_function`.

    Notes
    -----
    Here `margin_` is the boundary's distance from the origin.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> gramian.OneClassSVM(nu=0.05, gamma=0.1).fit(X).predict([[0, 0], [6, 6]]).tolist()
    [1, -1]
    """

    record_type = OneClassRecord
    nu: float

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool = False,
        max_iter: int = -1,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel, self.degree, self.gamma, self.coef0 = kernel, degree, gamma, coef0
        self.tol, self.nu, self.shrinking, self.cache_size = tol, nu, shrinking, cache_size
        self.verbose, self.max_iter, self.max_time = verbose, max_iter, max_time
        self.warm_start, self.n_jobs = warm_start, n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the boundary of the rows of X. `y` is ignored.

        Returns
        -------
        self : the fitted estimator

        Examples
        --------
        >>> model = gramian.OneClassSVM(nu=0.1, gamma=0.1).fit([[0], [1], [2], [3]])
        >>> model.support_.tolist()
        [0, 3]
        """
        last = self._last_coefficients()
        with self._fitting() as (workers, limits, report):
            X = self._check_training_rows(X)
            weights = check_weights(sample_weight, n_rows_of(X))
            kept = np.flatnonzero(weights)
            check_memory(self, X, len(kept), [len(kept)], workers.count)
            data = self._training_set(X, weights, kept, workers, centre=False)
            start = self._start(last, len(weights), kept)
            machines = enclose(data.gram, weights[kept], float(self.nu), limits, start, report)
            self._keep_one(data, machines)
            self.offset_ = -self.intercept_
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Score each row: positive inside the boundary, and negative outside.

        Returns
        -------
        scores : ndarray of shape (n_samples,)

        Examples
        --------
        >>> model = gramian.OneClassSVM(nu=0.1, gamma=0.1).fit([[0], [1], [2], [3]])
        >>> (model.decision_function([[1.5], [9]]) > 0).tolist()
        [True, False]
        """
        return self._apply(X, lambda scores: scores[0])

    def score_samples(self, X: Any) -> np.ndarray:
        """Give `decision_function` without its offset. Unusual rows score low.

        Returns
        -------
        scores : ndarray of shape (n_samples,)

        Examples
        --------
        >>> model = gramian.OneClassSVM(nu=0.1, gamma=0.1).fit([[0], [1], [2], [3]])
        >>> model.score_samples([[100]]).round(3).tolist()
        [0.0]
        """
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """Mark each row with 1 inside the boundary, and -1 outside.

        Returns
        -------
        labels : ndarray of shape (n_samples,)

        Examples
        --------
        >>> model = gramian.OneClassSVM(nu=0.1, gamma=0.1).fit([[0], [1], [2], [3]])
        >>> model.predict([[1.5], [9]]).tolist()
        [1, -1]
        """
        return self._apply(X, lambda scores: np.where(scores[0] > 0, 1, -1).astype(np.intp))
