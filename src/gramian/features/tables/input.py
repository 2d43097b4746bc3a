"""Taking in a table: its form, its columns by name, and what it holds that training did not."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from itertools import islice
from typing import Any

import numpy as np
from sklearn.utils.validation import check_array, validate_data

# Rows by column and category. The empty category is a missing cell.
Surprises = Counter[tuple[str, str]]

_gathered: ContextVar[Surprises | None] = ContextVar("surprises", default=None)
_MOST_EXAMPLES = 1000


def quoted(names: Iterable[Any], limit: int = 10) -> str:
    """Quote the first few names for a message.

    Returns
    -------
    str

    Examples
    --------
    >>> quoted("abc", limit=2)
    "'a', 'b', ..."
    """
    shown = [repr(str(name)[:40]) for name in islice(names, limit + 1)]
    return ", ".join(shown[:limit]) + ", ..." * (len(shown) > limit)


def as_table(estimator: Any, X: Any, *, reset: bool, unused: Iterable[int] = ()) -> Any:
    """Take X as an array of numbers, or a frame with the columns of training, in their order.

    This sets or checks `n_features_in_` and `feature_names_in_`. A frame may lack the columns at
    the positions `unused`.

    Returns
    -------
    ndarray or pandas.DataFrame

    Examples
    --------
    >>> from sklearn.base import BaseEstimator
    >>> as_table(BaseEstimator(), [[1, 2]], reset=True)
    array([[1, 2]])
    """
    X = as_frame_if_mixed(X)
    if hasattr(X, "iloc") and X.ndim == 2:
        whole = [*estimator.keep, *estimator.drop]
        known = None if reset else getattr(estimator, "feature_names_in_", None)
        if not reset and known is None and X.shape[1] == estimator.n_features_in_:
            known = X.columns
        return _as_frame(estimator, with_vectors_spread(X, whole, known), reset, unused)
    if not (type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.kind in "fiub"):
        X = check_array(X, ensure_all_finite=False, estimator=estimator, input_name="X")
    if reset:
        estimator.n_features_in_ = X.shape[1]
    elif X.shape[1] != estimator.n_features_in_ or hasattr(estimator, "feature_names_in_"):
        validate_data(estimator, X, reset=False, skip_check_array=True)
    return X if X.dtype.kind in "fiub" and X.dtype.itemsize <= 8 else X.astype(np.float64)


def as_frame_if_mixed(X: Any) -> Any:
    """Make a pandas frame of a Polars or Arrow table, or of rows with more than numbers in them.

    Returns
    -------
    pandas.DataFrame or array-like
        Other rows are an array, or are left as they are.

    Examples
    --------
    >>> as_frame_if_mixed([[1.5, "a"]])[0].tolist()
    [1.5]
    """
    if hasattr(X, "iloc"):
        return X
    if hasattr(X, "to_pandas"):
        return X.to_pandas()
    array = np.asarray(X) if isinstance(X, list | tuple) else X
    if not isinstance(array, np.ndarray) or array.ndim != 2 or array.dtype.kind not in "OUSM":
        return array
    if array.dtype.kind != "M":
        with suppress(TypeError, ValueError):
            return array.astype(np.float64)
        array = np.array(X, dtype=object)
    import pandas as pd

    return pd.DataFrame(array).infer_objects()


def with_vectors_spread(X: Any, whole: Sequence[Any] = (), known: Any = None) -> Any:
    """Apply `frame_vectors.spread_vectors` to a frame that has more than numbers.

    Returns
    -------
    pandas.DataFrame
        Or anything else as it was given.
    """
    if getattr(X, "ndim", 0) != 2 or not hasattr(X, "iloc"):
        return X
    if known is None and all(dtype.kind in "fiub" for dtype in set(X.dtypes)):
        return X
    if known is not None and list(X.columns) == list(known):
        return X
    from gramian.features.tables.frame_vectors import spread_vectors

    return spread_vectors(X, whole, known)


def _as_frame(estimator: Any, X: Any, reset: bool, unused: Iterable[int]) -> Any:
    if not X.size:
        raise ValueError(f"X has the shape {X.shape}, but needs at least one row and one column.")
    given, known = list(X.columns), getattr(estimator, "feature_names_in_", None)
    if not any(isinstance(name, str) for name in given) or not (reset or known is not None):
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        return X.set_axis(range(len(given)) if known is None else known, axis=1)
    given = list(map(str, given))
    wanted = given if known is None or reset else list(known)
    counts, spare = Counter(given), {wanted[at] for at in unused}
    if repeated := [name for name in dict.fromkeys(wanted) if counts[name] > 1]:
        raise ValueError(f"More than one column of X is named {quoted(repeated)}. Rename them.")
    if missing := [name for name in wanted if name not in counts and name not in spare]:
        raise ValueError(
            f"X lacks columns that the model needs: {quoted(missing)}. It has {quoted(given)}."
        )
    if reset:
        estimator.feature_names_in_ = np.array(given, dtype=object)
        estimator.n_features_in_ = len(given)
    if list(X.columns) == wanted:
        return X
    X = X.set_axis(given, axis=1)
    return X[[name for name in wanted if name in counts]].reindex(columns=wanted)


def as_numbers(table: Any) -> np.ndarray | None:
    """Give the table as an array, if its columns are all of NumPy's own types of number.

    Returns
    -------
    ndarray or None

    Examples
    --------
    >>> as_numbers(np.array([["a"]])) is None
    True
    """
    if isinstance(table, np.ndarray):
        return table if table.dtype.kind in "fiub" else None
    if not all(isinstance(t, np.dtype) and t.kind in "fiub" for t in set(table.dtypes)):
        return None
    return check_array(table, ensure_all_finite=False)


@contextmanager
def one_warning() -> Iterator[Surprises]:
    """Count what is new to a model over all the block's predictions, and warn at its end.

    Yields
    ------
    Counter
        The rows so far, by column and category.

    Examples
    --------
    >>> with one_warning() as found:
    ...     found.total()
    0
    """
    if (outer := _gathered.get()) is not None:
        yield outer
        return
    found: Surprises = Counter()
    token = _gathered.set(found)
    try:
        yield found
    finally:
        _gathered.reset(token)
    if found:
        warnings.warn(_describe(found), stacklevel=3)


@contextmanager
def counted_already() -> Iterator[None]:
    """Warn of nothing in the block, which is a second pass over the same rows.

    Yields
    ------
    None

    Examples
    --------
    >>> with counted_already():
    ...     report("town", ["leeds"], [2])
    """
    token = _gathered.set(Counter())
    try:
        yield
    finally:
        _gathered.reset(token)


def report(name: Any, categories: Iterable[str], counts: Iterable[int]) -> None:
    """Add to the surprises of the enclosing `one_warning`.

    Examples
    --------
    >>> with counted_already(), one_warning() as found:
    ...     report("town", ["leeds"], [2])
    >>> found
    Counter({('town', 'leeds'): 2})
    """
    with one_warning() as found:
        for category, count in zip(categories, counts, strict=True):
            # A stream of new categories must not fill the memory.
            full = category and len(found) >= _MOST_EXAMPLES
            found[str(name), "..." if full else category] += int(count)


def _describe(found: Surprises) -> str:
    unseen = Counter({key: count for key, count in found.items() if key[1]})
    gaps, parts = found - unseen, []
    if unseen:
        examples = [f"{key[:40]!r} in {name!r}" for (name, key), _ in unseen.most_common(3)]
        parts.append(
            f"{_cells(unseen)} of categories that training never saw, such as "
            f"{', '.join(examples)}, counted as rare or unknown"
        )
    if gaps:
        parts.append(
            f"{_cells(gaps)} missing in columns that training had complete "
            f"({quoted((name for name, _ in gaps), 5)}), filled with the training average"
        )
    return "; ".join(parts)


def _cells(counts: Surprises) -> str:
    return f"{counts.total():,} cell{'s' * (counts.total() != 1)}"
