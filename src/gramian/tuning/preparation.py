"""How rows reach a search: tables through `TableFeatures`, and all else as it is."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import validate_data

from gramian.estimators.validation import check_rows
from gramian.features.tables.input import as_frame_if_mixed, as_numbers, as_table
from gramian.features.tables.transformer import TableFeatures
from gramian.tuning.pipelines import GivenRows, last_step

_PROBE_ROWS = 1000


def why_unprepared(X: Any, estimators: list[Any]) -> str | None:
    if sparse.issparse(X):
        return "sparse rows"
    if any(get_tags(estimator).input_tags.pairwise for estimator in estimators):
        return "a precomputed kernel"
    picks = any(map(_picks_columns, estimators))
    return "an estimator that picks its own columns" if picks else None


def is_verbatim(X: Any, estimators: list[Any]) -> bool:
    """Whether the rows mean something that any change of their values would spoil."""
    kernels = (getattr(last_step(estimator)[1], "kernel", None) for estimator in estimators)
    pairwise = any(get_tags(estimator).input_tags.pairwise for estimator in estimators)
    return isinstance(X, GivenRows) or pairwise or any(map(callable, kernels))


def _go_as_given(tuned: Any, X: Any, y: Any, estimators: list[Any]) -> bool:
    """Pipelines get the rows as they are, unless preparation is asked for or plainly needed."""
    picks = all(map(_picks_columns, estimators))
    if y is None or not (picks or all(isinstance(e, Pipeline) for e in estimators)):
        return False
    if tuned.scale not in ("auto", False) or tuned.keep or tuned.drop:
        return False
    if any(get_tags(estimator).input_tags.pairwise for estimator in estimators):
        return False
    if picks or sparse.issparse(X) or len(getattr(table := as_frame_if_mixed(X), "shape", ())) != 2:
        return True
    if (values := as_numbers(table)) is not None and not np.isnan(values).any():
        return True
    # Text or gaps that a pipeline cannot take itself are prepared as for any estimator.
    rows = np.arange(0, len(table), len(table) // _PROBE_ROWS + 1)
    if values is not None:
        rows = np.union1d(rows, np.isnan(values).argmax(axis=0))
    try:
        for estimator in estimators:
            clone(estimator).fit(GivenRows(X)[rows].X, np.asarray(y)[rows])
    except TypeError, ValueError:
        return False
    return True


def training_table(
    tuned: Any, X: Any, y: Any, estimators: list[Any]
) -> tuple[Any, TableFeatures | None]:
    """X, checked, and the unfitted transformer for it, if it is to be prepared.

    `y` is None for a sample of rows in blocks, which are always prepared.
    """
    if _go_as_given(tuned, X, y, estimators):
        validate_data(tuned, X, skip_check_array=True)
        return GivenRows(X), None
    if (reason := why_unprepared(X, estimators)) is None:
        return as_table(tuned, X, reset=True), TableFeatures(keep=tuned.keep, drop=tuned.drop)
    if tuned.drop:
        raise ValueError(f"drop does not apply to {reason}. Remove the columns beforehand.")
    try:
        return check_rows(tuned, X, reset=True), None
    except ValueError as error:
        error.add_note(f"Tuned encodes no text and fills in nothing for {reason}.")
        raise


def _picks_columns(estimator: Any) -> bool:
    """Preparation would move the columns that a `ColumnTransformer` knows by position."""
    return any(hasattr(part, "transformers") for part in estimator.get_params().values())


def rows_to_predict(tuned: Any, X: Any) -> tuple[Any, int]:
    """X in a form that can be cut into batches for `expand`, and the entries that a row becomes."""
    encoding = None if tuned.table_ is None else tuned.table_.to_record()
    if encoding is None or (encoding.is_plain and sparse.issparse(X)):
        X = check_rows(tuned, X, reset=False)
        return X, X.shape[1] if isinstance(X, np.ndarray) else 1 + X.nnz // X.shape[0]
    X = encoding.read(as_table(tuned, X, reset=False, unused=encoding.unused))
    return X, len(encoding.unitless)


def expand(tuned: Any, rows: Any) -> Any:
    return rows if tuned.table_ is None else tuned.table_.to_record().expand(rows)
