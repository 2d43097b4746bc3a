"""What every model that is a kernel expansion shares: its Gram operator and its predictions."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import AutoRequestMixin
from sklearn.utils.validation import check_is_fitted

from gramian.estimators.validation import check_finite, check_rows, check_symmetric
from gramian.kernels.build import build_gram, overflow_error, sum_into_planes
from gramian.kernels.columns import columns_to_keep, narrowed, widened
from gramian.kernels.cpu.gram import CpuGram, StoredGram
from gramian.kernels.cpu.linear import LinearGram
from gramian.kernels.curves import KERNELS
from gramian.kernels.expansion import (
    Decide,
    Expansion,
    GivenExpansion,
    KernelExpansion,
    LinearExpansion,
    n_rows_of,
)
from gramian.kernels.kernel import Kernel, Matrix, dense_rows, resolve_gamma
from gramian.runtime.dask.collections import by_partition, gathered, is_dask
from gramian.runtime.threads import Workers

_SMALL_SPARSE = 1 << 20  # entries; these are made dense, so both forms give identical models


@dataclass
class TrainingSet:
    X: Any  # as validated, with every row
    kept: np.ndarray  # the rows of positive weight, which are the rows of `gram`
    gram: CpuGram
    whole_shape: tuple[int, int] | None = None  # if X has only the rows of `gram`, that of all


def call_kernel(function: Any, training_rows: Any, X: Any) -> np.ndarray:
    K = function(X, training_rows)
    K = np.ascontiguousarray(K.toarray() if sparse.issparse(K) else K, np.float64)
    if K.shape != (expected := (n_rows_of(X), n_rows_of(training_rows))):
        raise ValueError(f"The kernel function must return the shape {expected}, not {K.shape}.")
    check_finite(K, "from the kernel function")
    return K


def as_users_sparse(matrix: Any) -> Any:
    """CSR, as the array or the matrix class that scikit-learn is set to return."""
    as_array = get_config().get("sparse_interface") == "sparray"
    return sparse.csr_array(matrix) if as_array else sparse.csr_matrix(matrix)


def require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"the model's {what} do not fit together")


class KernelModel(AutoRequestMixin, BaseEstimator):
    """A subclass fits `dual_coef_` and `intercept_`, and says how to read them in `_weights`."""

    kernel: Any
    degree: int
    gamma: float | str
    coef0: float
    n_jobs: int | None
    dual_coef_: Any
    intercept_: np.ndarray
    _derived: dict[str, Any]  # made from the fitted state when first needed, and never saved

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "intercept_" in vars(self)

    def _check_training_rows(self, X: Any) -> Any:
        """Very wide sparse rows lose their empty columns, which `_widened` gives back."""
        if callable(self.kernel):
            return gathered(X)
        if self.kernel == "precomputed" and sparse.issparse(X):
            raise TypeError("Sparse precomputed kernels are not supported: pass a dense array.")
        X = check_rows(self, X, reset=True)
        if self.kernel == "precomputed" and X.shape[0] != X.shape[1]:
            raise ValueError(
                f"Precomputed matrix must be a square matrix, not {X.shape[0]} x {X.shape[1]}."
            )
        self._derived = {"used": columns_to_keep(X)}
        return narrowed(X, self._used())

    def _used(self) -> np.ndarray | None:
        """During a fit, the columns that its rows were narrowed to."""
        return getattr(self, "_derived", {}).get("used")

    def _widened(self, X: Any) -> Any:
        return X if self._used() is None else widened(X, self._used(), self.n_features_in_)

    def _training_set(
        self, X: Any, weights: np.ndarray, kept: np.ndarray, workers: Workers, **options: bool
    ) -> TrainingSet:
        """Fix the kernel, `gamma` by way of `weights`, and make its operator over `kept`."""
        self._kernel = (self.kernel, int(self.degree), float(self.coef0))
        everything = len(kept) == len(weights)
        if self.kernel not in list(KERNELS):
            self.gamma_ = None
            K = call_kernel(self.kernel, X, X) if callable(self.kernel) else X
            K = np.ascontiguousarray(K if everything else K[np.ix_(kept, kept)], np.float64)
            check_symmetric(K)
            return TrainingSet(X, kept, StoredGram(K, workers))
        rows = dense_rows(X, slice(None)) if np.prod(X.shape) <= _SMALL_SPARSE else X
        self.gamma_ = self._resolve_gamma(rows, weights)
        rows = rows if everything else rows[kept]
        return TrainingSet(X, kept, build_gram(self._named_kernel(), rows, workers, **options))

    def _resolve_gamma(self, X: Matrix, weights: np.ndarray) -> float | None:
        if self.kernel == "linear":
            return None
        gamma = resolve_gamma(self.kernel, self.gamma, self._widened(X), weights)
        if self.gamma == "scale" and not 0 < gamma < np.inf:
            raise overflow_error(Kernel(self.kernel, gamma, self.degree))
        return gamma

    def _named_kernel(self) -> Kernel:
        name, degree, coef0 = self._kernel
        return Kernel(name, 1.0 if self.gamma_ is None else self.gamma_, degree, coef0)

    def _keep(
        self,
        data: TrainingSet,
        support: np.ndarray,
        dual_coef: np.ndarray,
        bias: np.ndarray,
        single: bool,
        planes: np.ndarray | None = None,
    ) -> None:
        """Store the expansion over the rows `support` of `data.gram`. This completes a fit.

        A solver that knows the linear kernel's `planes` gives them, and the bias that suits them.
        """
        X = data.X
        self.support_ = data.kept[support].astype(np.int32 if data.kept.max() < 2**31 else np.int64)
        self.shape_fit_ = data.whole_shape or (tuple(X.shape) if hasattr(X, "shape") else (len(X),))
        rows = support if data.whole_shape else self.support_
        self.dual_coef_, self._single = dual_coef, single
        self._training_rows = X if callable(self.kernel) else None
        self._planes: Any = planes
        if isinstance(data.gram, StoredGram):
            self.support_vectors_ = np.empty((0, 0))
        elif sparse.issparse(X):
            self.support_vectors_ = as_users_sparse(X[rows])
            self.dual_coef_ = as_users_sparse(dual_coef)
        else:
            self.support_vectors_ = np.ascontiguousarray(X[rows], np.float64)
        if isinstance(data.gram, LinearGram) and planes is None:
            centres = self.support_vectors_
            self._planes, bias = sum_into_planes(data.gram, centres, self._weights(), bias)
        if self._used() is not None:
            self.shape_fit_ = self.shape_fit_[0], self.n_features_in_
            self.support_vectors_ = as_users_sparse(self._widened(self.support_vectors_))
            self._planes = None if self._planes is None else self._widened(self._planes)
        self.intercept_, self._derived = bias, {}
        if len(support) > 300:  # so that a large model's first prediction is as quick as the rest
            self._expansion().prepare(data.gram.workers)

    def _weights(self) -> sparse.csr_array:
        """Outputs x support vectors."""
        return sparse.csr_array(self.dual_coef_)

    def _expansion(self) -> Expansion:
        if "expansion" not in self._derived:
            self._derived["expansion"] = self._build_expansion()
        return self._derived["expansion"]

    def _build_expansion(self) -> Expansion:
        kernel, bias = self._kernel[0], self.intercept_
        if self._planes is not None:
            return LinearExpansion(self._planes, bias)
        if kernel in list(KERNELS):
            centres, weights = self.support_vectors_, self._weights()
            return KernelExpansion(self._named_kernel(), centres, weights, bias, self._single)
        values: Any = (
            partial(call_kernel, kernel, self._training_rows) if callable(kernel) else lambda K: K
        )
        return GivenExpansion(values, self.shape_fit_[0], self.support_, self._weights(), bias)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    def _check_new_rows(self, X: Any) -> Any:
        self._check_fitted()
        if callable(self._kernel[0]):
            return X.tocsr() if sparse.issparse(X) else gathered(X)
        return check_rows(self, X, reset=False)

    def _apply(self, X: Any, decide: Decide) -> np.ndarray:
        """`decide` on the scores of X, which it gets as outputs x rows, a batch at a time."""
        if is_dask(X):
            self._check_fitted()
            return by_partition(partial(self._apply, decide=decide), X)
        X = self._check_new_rows(X)
        with Workers(self.n_jobs) as workers:
            return self._expansion().apply(X, decide, workers)

    @property
    def coef_(self) -> Matrix:
        """With the linear kernel, the weight of each feature in each output. Read-only."""
        if not self.__sklearn_is_fitted__() or self._planes is None:
            raise AttributeError("coef_ is only available after fitting with a linear kernel")
        if sparse.issparse(self.support_vectors_):
            coef = as_users_sparse(self._planes.copy())
            coef.data.flags.writeable = False
        else:
            coef = dense_rows(self._planes, slice(None)).view()
            coef.flags.writeable = False
        return coef

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in super().__getstate__().items() if k != "_derived"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self.__sklearn_is_fitted__():
            self._derived = {}

    def _check_state(self) -> None:
        """Make a model read from a file usable. Compiled code trusts what is checked here."""
        self._derived = {}
        name, outputs, count = self._kernel[0], len(self.intercept_), len(self.support_)
        require(name in (*KERNELS, "precomputed"), "kernel and the known kernels")
        require({"gamma_", "_single"} <= vars(self).keys(), "kernel and its settings")
        weights = self._weights()
        require(weights.shape == (outputs, count), "coefficients and support vectors")
        require(weights.dtype == self.intercept_.dtype == np.float64, "number types")
        if name == "precomputed":
            inside = (self.support_ >= 0) & (self.support_ < self.n_features_in_)
            require(inside.all(), "support vectors and training rows")
        else:
            shape = (count, self.n_features_in_)
            require(self.support_vectors_.shape == shape, "support vectors and features")
        planes = (outputs, self.n_features_in_) if name == "linear" else None
        require(getattr(self._planes, "shape", None) == planes, "planes and features")
