"""Checks of the rows, names and pair labels that verifiers and galleries take."""

from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from gramian.estimators import validation
from gramian.kernels.kernel import dense_rows
from gramian.runtime import memory

RATE: validation.Rule = (
    lambda v: isinstance(v, Real) and 0 < float(v) < 1,
    "a rate between 0 and 1, such as 0.01 for 1%",
)
LARGEST_VALUE = 1e100


def check_vectors(owner: Any, X: Any, *, reset: bool) -> np.ndarray:
    """X as dense rows. After fitting, one vector counts as a row."""
    if not reset and not sparse.issparse(X) and np.ndim(X) == 1 and len(X):
        X = np.asarray(X)[None]
    X = validation.check_rows(owner, X, reset=reset)
    if sparse.issparse(X):
        what, remedy = "sparse rows made dense", "Reduce them first, for example with TruncatedSVD."
        memory.require(24 * X.shape[0] * X.shape[1], type(owner).__name__, what, remedy)
    X = dense_rows(X, slice(None))
    if X.dtype == np.float64 and max(X.max(), -X.min()) > LARGEST_VALUE:
        raise ValueError(
            f"X has values beyond {LARGEST_VALUE:g}, whose distances overflow. Scale X."
        )
    return X


def as_names(names: Any, n_rows: int, what: str) -> list[Any]:
    """One Python value a row. A single name serves all the rows."""
    if names is None:
        raise ValueError(f"{what} are needed: one for each row.")
    values = np.asarray(names, None if hasattr(names, "dtype") else object)
    values = values.ravel() if values.shape == (n_rows, 1) else values
    values = np.broadcast_to(values, n_rows) if values.ndim == 0 else values
    if values.shape != (n_rows,):
        raise ValueError(f"There are {n_rows} rows, but {what} has the shape {values.shape}.")
    if values.dtype.kind in "fO":
        validation.check_present(values, what)
    if values.dtype != object:
        return list(values.tolist())
    return [name.item() if isinstance(name, np.generic) else name for name in values]


def number_names(names: list[Any], known: dict[Any, int]) -> np.ndarray:
    """Each name's number in `known`, to which new names are added."""
    try:
        return np.array([known.setdefault(name, len(known)) for name in names], np.int64)
    except TypeError as error:
        raise ValueError(f"A name must be text or a number ({error}).") from None


def lack_of_pairs(owners: np.ndarray) -> str | None:
    """Why rows of these identities cannot teach a verifier, if they cannot."""
    if not owners.any():
        return "All the rows have one identity. A verifier needs two or more."
    if np.bincount(owners).max() < 2:
        return (
            f"No identity has two samples ({len(owners):,} rows have {len(owners):,} identities), "
            "so nothing shows how one identity varies. Add samples, or check the labels."
        )
    return None


def check_same(same: Any, n_pairs: int) -> np.ndarray:
    values = np.asarray(same)
    if values.shape != (n_pairs,):
        raise ValueError(f"There are {n_pairs} pairs, but same has the shape {values.shape}.")
    kinds = set(values.tolist())
    if not (kinds <= {0, 1} or kinds <= {-1, 1}):
        found = ", ".join(sorted(map(repr, kinds))[:5])
        raise ValueError(
            f"same must be True or 1 for one identity and False or 0 for two: {found}."
        )
    if len(kinds) < 2:
        kind = "of one identity" if 1 in kinds else "of two identities"
        raise ValueError(f"Every pair is {kind}. A verifier needs pairs of both kinds.")
    return np.asarray(values == 1)
