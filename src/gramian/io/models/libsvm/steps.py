"""What a model from LIBSVM needs beyond Gramian's own estimators."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.utils import check_array

from gramian.estimators.fitted import Fitted, Recorded
from gramian.estimators.svm.classifier import SVCRecord
from gramian.estimators.svm.scores import ScoreReader
from gramian.estimators.svm.svc import SVC
from gramian.estimators.validation import check_finite
from gramian.kernels.kernel import Matrix, squared_norms
from gramian.runtime.records import Count, Indices, require
from gramian.solvers.svm.multiclass import votes
from gramian.tuning.scaling import Scaling


class _RowsRecord(Fitted):
    width_: Annotated[int, lambda width: width > 0]
    first_index_: Count
    scaling: Scaling | None

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.scaling is None or self.scaling.fits(self.width_), "scaling and features")


class LibsvmRows(TransformerMixin, Recorded):
    """Rows of any width as LIBSVM sees them, after svm-scale if there is a range file.

    A model file shows only the first `width_` features to exist. Its vectors are 0 in any later
    ones, which matter only by their length: that is the output's last column.
    """

    record_type = _RowsRecord
    width_: int
    first_index_: int
    _scaling: Scaling | None

    def fit(self, X: Any, y: Any = None) -> Self:
        raise ValueError("A model from a LIBSVM file cannot be refitted. Fit a new estimator.")

    def transform(self, X: Any) -> Matrix:
        X = check_array(X, accept_sparse="csr", dtype=np.float64, ensure_all_finite=False)
        check_finite(X, "X")
        if sparse.issparse(X):
            X = sparse.csr_array(X, copy=True)
            X.sum_duplicates()
            X.resize((X.shape[0], max(X.shape[1], self.width_)))
        else:
            self._check_width(X)
        known, length = X[:, : self.width_], np.sqrt(squared_norms(X[:, self.width_ :]))[:, None]
        if self._scaling is not None:  # svm-scale drops the features that it has no range for
            known, length = self._scaling.apply(known), np.zeros_like(length)
        if sparse.issparse(X):
            return sparse.hstack((known, sparse.csr_array(length)), "csr")
        return np.hstack((known, length))

    def _check_width(self, X: np.ndarray) -> None:
        """A table may have a column too many, such as its target, which is no feature."""
        sizes = f"The rows have {X.shape[1]} columns, and the LIBSVM model uses {self.width_}"
        if X.shape[1] < self.width_:
            raise ValueError(f"{sizes}. Add the missing ones.")
        extra = X[:, self.width_ :]
        remedy = "If one is the target or a row's name, remove it."
        if self._scaling is not None:
            extra = extra[:, np.ptp(extra, axis=0) > 0]  # a range file omits constant features
        if (np.count_nonzero(extra, axis=0) > max(2, len(X) / 4)).any():
            raise ValueError(f"{sizes}, but the later ones are far from empty. {remedy}")
        if extra.any():
            warnings.warn(f"{sizes}; all are taken as features. {remedy}", stacklevel=2)


@dataclass(frozen=True)
class _OrderedReader(ScoreReader):
    order: np.ndarray

    def chooser(self) -> Callable[[np.ndarray], np.ndarray]:
        if self.break_ties:
            return super().chooser()
        return lambda scores: self.order[votes(scores, self.n_classes)[self.order].argmax(axis=0)]


class _LibsvmSVCRecord(SVCRecord):
    tie_order_: Indices | None = None  # into `classes_`; a new fit forgets it

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.tie_order_ is not None:
            require(sorted(self.tie_order_) == [*range(len(self.classes_))], "ties and classes")


class LibsvmSVC(SVC):
    """A classifier whose tied votes go to the class that its file lists first, as in LIBSVM."""

    record_type = _LibsvmSVCRecord

    def score_reader(self) -> ScoreReader:
        reader, order = super().score_reader(), getattr(self, "tie_order_", None)
        return reader if order is None else _OrderedReader(**vars(reader), order=order)
