"""What every model that is a kernel expansion shares: its Gram operator and its predictions."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.utils.metadata_routing import AutoRequestMixin
from sklearn.utils.validation import check_is_fitted

from gramian.estimators.fitted import Fitted, Recorded
from gramian.estimators.validation import check_finite, check_rows, check_symmetric
from gramian.kernels.build import build_gram, overflow_error
from gramian.kernels.columns import columns_to_keep, narrowed, widened
from gramian.kernels.cpu.gram import CpuGram, StoredGram
from gramian.kernels.curves import KERNELS
from gramian.kernels.expansion import (
    Decide,
    Expansion,
    GivenExpansion,
    KernelExpansion,
    LinearExpansion,
    n_rows_of,
    unpacked,
)
from gramian.kernels.kernel import Kernel, Matrix, dense_rows, resolve_gamma
from gramian.kernels.partition import PartitionedExpansion
from gramian.runtime.dask.collections import by_partition, gathered, is_dask
from gramian.runtime.records import Count, Indices, require
from gramian.runtime.threads import Workers

_SMALL_SPARSE = 1 << 20  # entries; these are made dense, so both forms give identical models


@dataclass
class TrainingSet:
    X: Any  # as validated, with every row
    kept: np.ndarray  # the rows of positive weight, which are the rows of `gram`
    gram: CpuGram
    kernel: Kernel | None  # None if the user gives the kernel values
    whole_shape: tuple[int, int] | None = None  # if X has only the rows of `gram`, that of all


def call_kernel(function: Any, training_rows: Any, X: Any) -> np.ndarray:
    K = function(X, training_rows)
    K = np.ascontiguousarray(K.toarray() if sparse.issparse(K) else K, np.float64)
    if K.shape != (expected := (n_rows_of(X), n_rows_of(training_rows))):
        raise ValueError(f"The kernel function must return the shape {expected}, not {K.shape}.")
    check_finite(K, "from the kernel function")
    return K


class UserKernel(NamedTuple):
    """A kernel function, as a map from rows to their values against the training rows."""

    function: Any
    training_rows: Any

    def __call__(self, X: Any) -> np.ndarray:
        return call_kernel(self.function, self.training_rows, X)


def as_users_sparse(matrix: Any) -> Any:
    """CSR, as the array or the matrix class that scikit-learn is set to return."""
    as_array = get_config().get("sparse_interface") == "sparray"
    return sparse.csr_array(matrix) if as_array else sparse.csr_matrix(matrix)


class KernelRecord(Fitted):
    expansion: Expansion
    support_: Indices | None = None
    shape_fit_: tuple[Count, ...] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not _calls_a_function(self.expansion):
            width = self.expansion.n_features
            require(width == self.n_features_in_, "support vectors and features")
        if (dual := self.expansion.dual()) is not None:
            known = self.support_ is not None and len(self.support_) == dual.dual_coef.shape[1]
            require(known and self.shape_fit_, "support vectors and training rows")

    @property
    def n_outputs(self) -> int:
        return len(self.expansion.bias)


def _calls_a_function(expansion: Expansion) -> bool:
    return getattr(expansion, "values", None) is not None


class KernelModel(AutoRequestMixin, Recorded):
    """A subclass fits an `Expansion`, and says what its scores mean."""

    record_type: ClassVar[type[Fitted]] = KernelRecord

    kernel: Any
    degree: int
    gamma: float | str
    coef0: float
    n_jobs: int | None
    _used: np.ndarray | None = None  # during a fit, the columns that its rows were narrowed to

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "_expansion" in vars(self)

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
        self._used = columns_to_keep(X)
        return narrowed(X, self._used)

    def _widened(self, X: Any) -> Any:
        return X if self._used is None else widened(X, self._used, self.n_features_in_)

    def _training_set(
        self, X: Any, weights: np.ndarray, kept: np.ndarray, workers: Workers, **options: bool
    ) -> TrainingSet:
        """Fix the kernel, `gamma` by way of `weights`, and make its operator over `kept`."""
        everything = len(kept) == len(weights)
        if self.kernel not in list(KERNELS):
            K = call_kernel(self.kernel, X, X) if callable(self.kernel) else X
            K = np.ascontiguousarray(K if everything else K[np.ix_(kept, kept)], np.float64)
            check_symmetric(K)
            return TrainingSet(X, kept, StoredGram(K, workers), None)
        rows = dense_rows(X, slice(None)) if np.prod(X.shape) <= _SMALL_SPARSE else X
        kernel = self._resolve_kernel(rows, weights)
        rows = rows if everything else rows[kept]
        return TrainingSet(X, kept, build_gram(kernel, rows, workers, **options), kernel)

    def _resolve_kernel(self, X: Matrix, weights: np.ndarray) -> Kernel:
        gamma = 1.0
        if self.kernel != "linear":
            gamma = resolve_gamma(self.kernel, self.gamma, self._widened(X), weights)
        kernel = Kernel(self.kernel, gamma, int(self.degree), float(self.coef0))
        if self.gamma == "scale" and not 0 < gamma < np.inf:
            raise overflow_error(kernel)
        return kernel

    def _keep(
        self,
        data: TrainingSet,
        support: np.ndarray,
        dual_coef: Any,
        bias: np.ndarray,
        is_float32: bool,
        coef: Matrix | None = None,
        counts: np.ndarray | None = None,
    ) -> None:
        """Store the expansion over the rows `support` of `data.gram`. This completes a fit.

        A solver that knows the linear kernel's primal `coef` gives it, and the bias that suits it.
        `counts` are as in `DualExpansion`.
        """
        X = data.X
        self.support_ = data.kept[support].astype(np.int32 if data.kept.max() < 2**31 else np.int64)
        self.shape_fit_ = data.whole_shape or (tuple(X.shape) if hasattr(X, "shape") else (len(X),))
        if data.kernel is None:
            values: Any = UserKernel(self.kernel, X) if callable(self.kernel) else None
            n_rows = self.shape_fit_[0]
            self._hold(GivenExpansion(bias, dual_coef, counts, self.support_, n_rows, values))
            return
        centres = X[support if data.whole_shape else self.support_]
        if sparse.issparse(X):
            centres, dual_coef = as_users_sparse(centres), as_users_sparse(dual_coef)
        else:
            centres = np.ascontiguousarray(centres, np.float64)
        if data.gram.features and coef is None:
            coef, bias = data.gram.primal(centres, unpacked(dual_coef, counts), bias)
        if self._used is not None:
            self.shape_fit_ = self.shape_fit_[0], self.n_features_in_
            centres = as_users_sparse(self._widened(centres))
        terms = KernelExpansion(bias, dual_coef, counts, data.kernel, centres, is_float32)
        self._hold(terms if coef is None else LinearExpansion(bias, self._widened(coef), terms))
        if len(support) > 300:  # so that a large model's first prediction is as quick as the rest
            self._expansion.prepare(data.gram.workers)

    def _hold(self, expansion: Expansion) -> None:
        """Predictions read only the expansion. The public attributes show its arrays."""
        self.__dict__.pop("_used", None)
        self._expansion, self.intercept_, dual = expansion, expansion.bias, expansion.dual()
        self.gamma_: float | None = None
        if dual is not None:
            self.dual_coef_ = dual.dual_coef
            self.support_vectors_: Any = np.empty((0, 0))
        if isinstance(dual, KernelExpansion):
            self.support_vectors_ = dual.centres
            self.gamma_ = None if dual.kernel.is_linear else dual.kernel.gamma
        elif isinstance(expansion, PartitionedExpansion):
            self.gamma_ = expansion.trend.kernel.gamma

    @classmethod
    def from_record(cls, record: Any, **parameters: Any) -> Self:
        model = super().from_record(record, **parameters)
        model._hold(record.expansion)
        return model

    def __getstate__(self) -> dict[str, Any]:
        # joblib would write these arrays a second time.
        shown = "dual_coef_", "intercept_", "support_vectors_"
        return {k: v for k, v in super().__getstate__().items() if k not in shown}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self.__sklearn_is_fitted__():
            self._hold(self._expansion)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)

    def _check_new_rows(self, X: Any) -> Any:
        self._check_fitted()
        if _calls_a_function(self._expansion):
            return X.tocsr() if sparse.issparse(X) else gathered(X)
        return check_rows(self, X, reset=False)

    def _apply(self, X: Any, decide: Decide) -> np.ndarray:
        """`decide` on the scores of X, which it gets as outputs x rows, a batch at a time."""
        if is_dask(X):
            self._check_fitted()
            return by_partition(partial(self._apply, decide=decide), X)
        X = self._check_new_rows(X)
        with Workers(self.n_jobs) as workers:
            return self._expansion.apply(X, decide, workers)

    def _primal_weights(self) -> Any:
        if not isinstance(expansion := vars(self).get("_expansion"), LinearExpansion):
            raise AttributeError("coef_ is only available after fitting with a linear kernel")
        return expansion.coef

    @property
    def coef_(self) -> Matrix:
        """With the linear kernel, the weight of each feature in each output. Read-only."""
        coef = self._primal_weights()
        if sparse.issparse(self.support_vectors_):
            coef = as_users_sparse(coef.copy())
            coef.data.flags.writeable = False
        else:
            coef = dense_rows(coef, slice(None)).view()
            coef.flags.writeable = False
        return coef
