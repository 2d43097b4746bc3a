"""Checks of parameters and data, with errors that name the cause."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from gramian.kernels.curves import KERNELS
from gramian.kernels.kernel import Matrix
from gramian.runtime.dask.collections import gathered

Rule = tuple[Callable[[Any], bool], str]
_MANY_CLASSES = 1000


def _real(value: Any) -> bool:
    return isinstance(value, float | int | Real)


def one_of(*options: str) -> Rule:
    return lambda v: isinstance(v, str) and v in options, " or ".join(map(repr, options))


def either(first: Rule, second: Rule) -> Rule:
    return lambda v: first[0](v) or second[0](v), f"{first[1]} or {second[1]}"


def whole(least: int) -> Rule:
    return (
        lambda v: isinstance(v, int | Integral) and int(v) >= least,
        f"an integer of {least} or more",
    )


NONE: Rule = (lambda v: v is None, "None")
FLAG: Rule = (lambda v: isinstance(v, bool | np.bool_), "True or False")
FINITE: Rule = (lambda v: _real(v) and abs(v) < np.inf, "a finite number")
POSITIVE: Rule = (lambda v: _real(v) and 0 < v < np.inf, "a finite number above 0")
NOT_NEGATIVE: Rule = (lambda v: _real(v) and 0 <= v < np.inf, "a finite number of 0 or more")

# One word means one thing in every estimator, so one table serves them all.
RULES: dict[str, Rule] = {
    "C": (lambda v: _real(v) and v > 0, "a number above 0"),
    "nu": (lambda v: _real(v) and 0 < v <= 1, "a number above 0 and at most 1"),
    "epsilon": NOT_NEGATIVE,
    "kernel": either(one_of(*KERNELS, "precomputed"), (callable, "a function")),
    "degree": whole(0),
    "gamma": either(one_of("scale", "auto"), NOT_NEGATIVE),
    "coef0": FINITE,
    "tol": POSITIVE,
    "shrinking": FLAG,
    # scikit-learn's default is this word, and its parameters are often passed on whole.
    "probability": (lambda v: FLAG[0](v) or one_of("deprecated")[0](v), FLAG[1]),
    "cache_size": POSITIVE,
    "class_weight": either(
        either(NONE, one_of("balanced")), (lambda v: isinstance(v, Mapping), "a dict")
    ),
    "verbose": either(FLAG, whole(0)),
    "max_iter": whole(-1),
    "max_time": either(NONE, (lambda v: _real(v) and v > 0, "a number of seconds above 0")),
    "decision_function_shape": one_of("ovr", "ovo"),
    "multiclass": one_of("ovo", "ovr"),
    "break_ties": FLAG,
    "warm_start": FLAG,
    "n_jobs": either(NONE, (lambda v: isinstance(v, Integral) and v != 0, "a nonzero integer")),
    "random_state": either(
        either(NONE, whole(0)), (lambda v: isinstance(v, np.random.RandomState), "a RandomState")
    ),
}


def check_parameters(estimator: Any, own_rules: Mapping[str, Rule] | None = None) -> None:
    check_by_rules(estimator, {**RULES, **(own_rules or {})})


def check_by_rules(estimator: Any, rules: Mapping[str, Rule]) -> None:
    for name, value in vars(estimator).items():
        if name in rules and not rules[name][0](value):
            raise ValueError(
                f"The {name!r} parameter of {type(estimator).__name__} must be "
                f"{rules[name][1]}. Got {value!r} instead."
            )


def forget_fit(estimator: Any) -> None:
    """Remove the results of an earlier fit: the public ones, and all that its record holds."""
    record_type = getattr(estimator, "record_type", None)
    recorded = record_type.attribute_names().values() if record_type else ()
    for name in list(vars(estimator)):
        if (name[-1] == "_" and name[0] != "_") or name in recorded:
            delattr(estimator, name)


@contextmanager
def replacing_fit(estimator: Any) -> Iterator[None]:
    """Forget the last fit, and bring it back if the new one fails."""
    state = vars(estimator)
    before = dict(state)
    forget_fit(estimator)
    try:
        yield
    except BaseException:
        state.clear()
        state.update(before)
        raise


def check_finite(values: Matrix, name: str) -> None:
    entries = values if isinstance(values, np.ndarray) else values.data
    with np.errstate(over="ignore", invalid="ignore"):
        if entries.dtype.kind != "f" or np.isfinite(entries.sum()) or np.isfinite(entries).all():
            return
    first = int(np.argmin(np.isfinite(entries)))
    if isinstance(values, np.ndarray):
        place: Any = np.unravel_index(first, values.shape)
    else:
        place = np.searchsorted(values.indptr, first, "right") - 1, values.indices[first]
    where = ", ".join(f"{axis} {at}" for axis, at in zip(("row", "column"), place, strict=False))
    what = "NaN" if np.isnan(entries.flat[first]) else "infinity"
    raise ValueError(f"Input {name} contains {what} at {where}. Fill in or remove such values.")


def check_rows(estimator: Any, X: Any, *, reset: bool) -> Matrix:
    """X as a numeric array in its own dtype or as canonical float64 CSR. It is never changed."""
    usual = type(X) in (np.ndarray, sparse.csr_array, sparse.csr_matrix)
    plain = usual and X.ndim == 2 and 0 not in X.shape and X.dtype.kind in "fiub"
    if not plain:
        X = gathered(X)
        X = validate_data(estimator, X, reset=reset, accept_sparse="csr", ensure_all_finite=False)
    if sparse.issparse(X):
        X = sparse.csr_array(X, dtype=np.float64)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    elif X.dtype.kind not in "fiub" or X.dtype.itemsize > 8:
        X = X.astype(np.float64)
    check_finite(X, "X")
    if plain and reset:
        estimator.n_features_in_ = X.shape[1]
    elif plain and (
        X.shape[1] != estimator.n_features_in_ or hasattr(estimator, "feature_names_in_")
    ):
        validate_data(estimator, X, reset=False, skip_check_array=True)
    return X


def check_symmetric(K: np.ndarray) -> None:
    """Refuse a matrix that is plainly not symmetric. A sample of its rows shows that."""
    step = len(K) // 32 + 1
    rows, columns = K[::step], K[:, ::step].T
    if np.abs(rows - columns).max() > 0.1 * np.abs(rows).max():
        raise ValueError(
            "The kernel matrix of the training rows must be symmetric, but it is far from that. "
            "Its rows and its columns must be the same rows, in the same order."
        )


def check_column(estimator: Any, y: Any, n_rows: int) -> np.ndarray:
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )
    if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "fiubU"):
        y = column_or_1d(gathered(y), warn=True)
    _check_length(y, "y", n_rows)
    check_finite(y, "y")
    if y.dtype == object:
        check_present(y, "y")
    return y


def check_present(y: np.ndarray, name: str) -> None:
    for row, value in enumerate(y):
        # NaN differs from itself, and pandas's NA will not even say whether it does.
        if value is None or not (isinstance(same := value == value, bool | np.bool_) and same):
            raise ValueError(
                f"Input {name} contains a missing value ({value!r}) at row {row}. "
                "Fill in or remove such values."
            )


def _check_length(values: np.ndarray, name: str, n_rows: int) -> None:
    if len(values) != n_rows:
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: {n_rows} and {len(values)}."
        )


def as_numbers(y: np.ndarray) -> np.ndarray:
    try:
        y = y.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"A regression target must be numbers, but y is not: {error}") from None
    check_finite(y, "y")
    return y


def check_targets(estimator: Any, y: Any, n_rows: int) -> np.ndarray:
    """Regression targets in float64: one a row, or rows x targets if `y` has columns."""
    y = y if y is None else np.asarray(y.toarray() if sparse.issparse(y) else gathered(y))
    if y is None or y.ndim != 2 or not y.shape[1]:
        return as_numbers(check_column(estimator, y, n_rows))
    check_finite(y, "y")
    return np.column_stack([as_numbers(check_column(estimator, column, n_rows)) for column in y.T])


def check_two_classes(totals: np.ndarray) -> None:
    """`totals` holds each class's weight."""
    if np.count_nonzero(totals) < 2:
        raise ValueError(
            "Invalid input - all samples with positive weights belong to the same class, so "
            "there is nothing to separate."
        )


def encode_labels(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's index into them."""
    if y.dtype == object:
        for row, label in enumerate(y):
            if not isinstance(label, str) and isinstance(y[0], str):
                raise ValueError(f"Input y mixes text with {label!r} at row {row}.")
    if y.dtype.kind not in "iubU":
        check_classification_targets(y)
    classes, labels = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise ValueError(
            f"The number of classes has to be greater than one; got 1 class, {classes.tolist()}."
        )
    if len(classes) >= _MANY_CLASSES and len(y) < 2 * len(classes):
        raise ValueError(
            f"y has {len(classes):,} classes in {len(y):,} rows, so it looks like an identifier "
            "or a measurement, not a label. Choose another target, or use regression."
        )
    return classes, labels.astype(np.int64, copy=False)


def check_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    """float64 weights. As in scikit-learn's SVMs, a negative one counts as 0."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = np.asarray(gathered(sample_weight), np.float64)
    weights = np.full(n_rows, weights) if weights.ndim == 0 else weights
    if weights.ndim != 1:
        raise ValueError(f"sample_weight must have one dimension, not the shape {weights.shape}.")
    _check_length(weights, "sample_weight", n_rows)
    check_finite(weights, "sample_weight")
    if weights.max() <= 0:
        raise ValueError(
            "Invalid input - all samples have zero or negative weights. "
            "Some sample weights must be non-zero and positive."
        )
    return np.maximum(weights, 0)


def class_weights(
    given: Any, classes: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The factor for each class. "balanced" evens the totals of those that have any weight."""
    if given is None:
        return np.ones(len(classes))
    if isinstance(given, str):
        totals = np.bincount(labels, weights, len(classes))
        share = totals.sum() / np.count_nonzero(totals)
        return np.divide(share, totals, out=np.zeros(len(totals)), where=totals > 0)
    names = classes.tolist()
    unnamed, unknown = [c for c in names if c not in given], [c for c in given if c not in names]
    if unnamed and unknown:
        raise ValueError(f"class_weight names {unknown}, which y lacks, and leaves out {unnamed}.")
    for name, value in given.items():
        if not NOT_NEGATIVE[0](value):
            raise ValueError(f"class_weight[{name!r}] must be {NOT_NEGATIVE[1]}, not {value!r}.")
    return np.array([given.get(name, 1.0) for name in names], np.float64)
