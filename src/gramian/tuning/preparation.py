"""How rows reach a search: tables through `TableFeatures`, and all else as it is."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import get_tags

from gramian.estimators.validation import check_rows
from gramian.features.tables import TableFeatures
from gramian.features.tables_input import as_table


def why_unprepared(X: Any, estimators: list[Any]) -> str | None:
    if sparse.issparse(X):
        return "sparse rows"
    if any(get_tags(estimator).input_tags.pairwise for estimator in estimators):
        return "a precomputed kernel"
    picks = any(map(_picks_columns, estimators))
    return "an estimator that picks its own columns" if picks else None


def training_table(tuned: Any, X: Any, estimators: list[Any]) -> tuple[Any, TableFeatures | None]:
    """X, checked, and the unfitted transformer for it, if it is to be prepared."""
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
    features = getattr(tuned, "table_", None)
    if features is None or (features._is_plain and sparse.issparse(X)):
        X = check_rows(tuned, X, reset=False)
        return X, X.shape[1] if isinstance(X, np.ndarray) else 1 + X.nnz // X.shape[0]
    X = features._read(as_table(tuned, X, reset=False, unused=features._unused))
    return X, X.shape[1] if features._is_plain else len(features._unitless)


def expand(tuned: Any, rows: Any) -> Any:
    features = getattr(tuned, "table_", None)
    return rows if features is None else features._expand(rows)
