"""What a user would put together from scikit-learn and SciPy, where it has no such estimator."""

from typing import Any, Self

import numpy as np
from joblib import parallel_config
from scipy import linalg, sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.cluster import KMeans
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.model_selection import GridSearchCV
from threadpoolctl import threadpool_limits


def scale_gamma(X: Any) -> float:
    variance = X.multiply(X).mean() - X.mean() ** 2 if sparse.issparse(X) else X.var()
    return float(1 / (X.shape[1] * variance))


class ForkedSearch(GridSearchCV):
    """Its jobs are forked, since joblib's usual workers take seconds to start and then linger."""

    def fit(self, X: Any, y: Any = None, **options: Any) -> Any:
        with parallel_config("multiprocessing"), threadpool_limits(1):
            return super().fit(X, y, **options)


class OnSigns(ClassifierMixin, BaseEstimator):
    """A regressor as a classifier, with a target of 1 or -1 for each class."""

    def __init__(self, regressor: Any) -> None:
        self.regressor = regressor

    def fit(self, X: Any, y: np.ndarray, sample_weight: Any = None) -> Self:
        self.classes_ = np.unique(y)
        signs = np.where(y[:, None] == self.classes_, 1.0, -1.0)
        self.regressor_ = clone(self.regressor).fit(X, signs, sample_weight=sample_weight)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.regressor_.predict(X).argmax(axis=1)]


class PlainFisher(ClassifierMixin, BaseEstimator):
    """One Cholesky solve for the class indicators, and then LDA of the fitted values."""

    def __init__(self, C: float = 1.0) -> None:
        self.C = C

    def fit(self, X: Any, y: np.ndarray, sample_weight: Any = None) -> Self:
        self.classes_, labels = np.unique(y, return_inverse=True)
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        self.rows_, self.gamma_ = X, scale_gamma(X)
        members = np.eye(len(self.classes_))[labels]
        totals, ridge = weights @ members, 1 / (self.C * weights)
        targets = (members - totals / totals.sum())[:, 1:]
        H = rbf_kernel(X, gamma=self.gamma_)
        H.flat[:: len(H) + 1] += ridge
        coef = linalg.cho_solve(linalg.cho_factor(H.T, overwrite_a=True), targets)
        fitted = targets - coef * ridge[:, None]
        means = (members.T * weights) @ fitted / totals[:, None]
        rest = fitted - means[labels]
        within = (rest.T * weights @ rest + fitted.T @ coef / self.C) / totals.sum()
        planes = linalg.solve(within, means.T)
        self.coef_ = coef @ planes
        self.bias_ = np.log(totals) - np.einsum("ij,ji->i", means, planes) / 2
        return self

    def predict(self, X: Any) -> np.ndarray:
        scores = rbf_kernel(X, self.rows_, self.gamma_) @ self.coef_ + self.bias_
        return self.classes_[scores.argmax(axis=1)]


class PlainNetwork(RegressorMixin, BaseEstimator):
    """k-means centres, each as wide as its neighbour is far, and then ridge regression."""

    def __init__(self, n_centers: int) -> None:
        self.n_centers = n_centers

    def fit(self, X: Any, y: np.ndarray, sample_weight: Any = None) -> Self:
        means = KMeans(self.n_centers, max_iter=10, random_state=0)
        self.centres_ = means.fit(X, sample_weight=sample_weight).cluster_centers_
        distances = euclidean_distances(self.centres_, squared=True)
        np.fill_diagonal(distances, np.inf)
        self.gammas_ = 0.5 / distances.min(axis=1)
        self.ridge_ = Ridge(0.01).fit(self._values(X), y, sample_weight=sample_weight)
        return self

    def _values(self, X: Any) -> np.ndarray:
        return np.exp(-self.gammas_ * euclidean_distances(X, self.centres_, squared=True))

    def predict(self, X: Any) -> np.ndarray:
        return self.ridge_.predict(self._values(X))
