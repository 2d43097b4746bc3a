"""Rows that are one observation: exact copies, and replicates that share a key.

Held out apart from its copies, a row is predicted from itself, and validation picks a model that
only memorises.
"""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from gramian.features.tables.identifiers import names_a_key
from gramian.features.tables.input import as_frame_if_mixed, as_numbers
from gramian.kernels.kernel import Matrix, chunks

_FEWEST_GROUPS = 6
_FEW_VALUES, _OFTEN = 50, 10  # so few distinct rows, each so often, are the levels of a design
_LARGEST = 0.1  # of the rows: a commoner row is a usual value, such as all zeros
# The most of the variance that may lie within groups.
_NEAR_COPIES, _ONE_TARGET = 0.25, 0.1


class Key(NamedTuple):
    """A column's position, and a number for each row's value in it."""

    position: int
    codes: np.ndarray


def find_key(
    table: Any, names: Sequence[str], y: np.ndarray, classify: bool, kept: Collection[int] = ()
) -> Key | None:
    """A column named like a key, whose many small groups are near copies with one target.

    `y` has class numbers or a regression's targets.
    """
    named = [at for at, name in enumerate(names) if name.strip() and names_a_key(name)]
    if not set(named) - set(kept) or len(named) == len(names) or sparse.issparse(table):
        return None
    cells, found = getattr(table, "iloc", table), []
    for at in named:
        codes = _codes(cells[:, at], gaps_differ=True)
        sizes = np.bincount(codes)
        many = np.count_nonzero(sizes > 1) >= _FEWEST_GROUPS and sizes.max() <= len(y) / 4
        if many and at not in kept and _share_targets(codes, y, classify):
            others = [column for column in range(len(names)) if column not in named]
            if _are_near_copies(codes, cells[:, others]):
                found.append(Key(at, codes))
    return min(found, key=lambda key: key.codes.max(), default=None)


def find_copies(X: Any, y: np.ndarray, classify: bool, key: Key | None) -> np.ndarray | None:
    """A number for each row that its copies share, or None if no row has any."""
    copies = _exact_copies(X, y, classify)
    if key is None or copies is None:
        return copies if key is None else key.codes
    n_rows = len(y)
    links = sparse.coo_array((np.ones(n_rows), (copies, n_rows + key.codes)), (2 * n_rows,) * 2)
    return np.unique(connected_components(links, directed=False)[1][copies], return_inverse=True)[1]


def describe(copies: np.ndarray, key_name: str | None) -> str:
    sizes = np.bincount(copies)
    what = "are copies of each other" if key_name is None else f"share their {key_name!r}"
    return f"Rows that {what} ({sizes[sizes > 1].sum():,}) were held out together."


def _codes(column: Any, gaps_differ: bool = False) -> np.ndarray:
    import pandas as pd

    column = pd.Series(column)
    try:
        codes, values = pd.factorize(column)
    except TypeError:  # cells such as lists
        codes, values = pd.factorize(column.astype(str))
    gaps = codes < 0
    codes[gaps] = len(values) + np.arange(gaps.sum()) * gaps_differ
    return np.asarray(codes, np.int64)


def _variance_within(codes: np.ndarray, values: np.ndarray) -> float:
    """As a share of the whole variance: about 1 if the groups mean nothing. NaN if unknown."""
    known = np.isfinite(values)
    codes, values = codes[known], values[known]
    sizes = np.bincount(codes)
    if not len(values) or np.ptp(values) == 0 or sizes.max() < 2:
        return np.nan
    values = values / np.abs(values).max()
    means = np.bincount(codes, values) / np.maximum(sizes, 1)
    within = ((values - means[codes]) ** 2).sum() / (len(values) - np.count_nonzero(sizes))
    return float(within / values.var(ddof=1))


def _impurity_within(codes: np.ndarray, labels: np.ndarray) -> float:
    """The same for categories: how often a row differs from one of its group, over any other."""

    def others_like(values: np.ndarray) -> np.ndarray:
        found = np.unique_all(values)
        return np.asarray(found.counts[found.inverse_indices] - 1)

    by_chance, fellows = 1 - others_like(labels).mean() / (len(labels) - 1), others_like(codes)
    if not (by_chance and fellows.any()):
        return np.nan
    alike = others_like(codes * (labels.max() + 1) + labels)
    return float((1 - np.mean(alike[fellows > 0] / fellows[fellows > 0])) / by_chance)


def _ranks(values: np.ndarray) -> np.ndarray:
    """So that one wild cell decides nothing."""
    return np.where(np.isnan(values), np.nan, np.searchsorted(np.sort(values), values))


def _share_targets(codes: np.ndarray, y: np.ndarray, classify: bool) -> bool:
    if classify:
        return _impurity_within(codes, y) <= 2 * _ONE_TARGET
    return any(_variance_within(codes, _ranks(t)) <= _ONE_TARGET for t in y.reshape(len(y), -1).T)


def _are_near_copies(codes: np.ndarray, table: Any) -> bool:
    cells, shares = getattr(table, "iloc", table), []
    for at in range(0, table.shape[1], table.shape[1] // 100 + 1):
        if (column := cells[:, at]).dtype.kind in "fiub":
            values = np.asarray(column.astype(np.float64))
            shares.append(_variance_within(codes, _ranks(values)))
        else:
            shares.append(_impurity_within(codes, _codes(column)))
    # The median, since a replicate's number or time differs within every group.
    known = [share for share in shares if not np.isnan(share)]
    return bool(known) and np.sort(known)[(len(known) - 1) // 2] <= _NEAR_COPIES


def _exact_copies(X: Any, y: np.ndarray, classify: bool) -> np.ndarray | None:
    is_text, X = len(getattr(X, "shape", ())) < 2, as_matrix(X)
    codes = np.unique(_hashes(X), return_inverse=True)[1]
    n_rows, sizes = len(codes), np.bincount(codes)
    if len(sizes) == n_rows or (len(sizes) < _FEW_VALUES and n_rows > _OFTEN * len(sizes)):
        return None
    if not _share_targets(codes, y, classify):
        return None
    # Columns shuffled apart hold no copies, so their equal rows show how many merely coincide.
    # That says nothing of a lone column, where texts and fractions are taken not to coincide.
    if not (is_text or (X.shape[1] == 1 and isinstance(X, np.ndarray) and (X % 1).any())):
        by_chance = n_rows - len(np.unique(_hashes(X, shuffled=True)))
        if n_rows - len(sizes) <= 2 * by_chance:
            return None
    common = sizes[codes] > max(_LARGEST * n_rows, _OFTEN)
    codes = np.unique(np.where(common, n_rows + np.arange(n_rows), codes), return_inverse=True)[1]
    return codes if codes.max() < n_rows - 1 else None


def as_matrix(X: Any) -> Matrix:
    """Any rows as numbers that are equal where the cells are. A column of numbers stays itself."""
    if sparse.issparse(X):
        return sparse.csr_array(X)
    if len(getattr(X, "shape", ())) < 2:
        return _codes(list(X))[:, None]
    X = as_frame_if_mixed(X)
    X = X if hasattr(X, "iloc") else np.reshape(X, (len(X), -1))
    if (values := as_numbers(X)) is not None:
        return values
    columns = (getattr(X, "iloc", X)[:, at] for at in range(X.shape[1]))
    return np.column_stack(
        [c.astype(np.float64) if c.dtype.kind in "fiub" else _codes(c) for c in columns]
    )


def _hashes(X: Matrix, shuffled: bool = False) -> np.ndarray:
    """A sum of mixed bits for each row. `shuffled` first deals each column's cells anew."""
    n_rows, rng = X.shape[0], np.random.default_rng(0)
    hashes = np.zeros(n_rows, np.uint64)
    if not isinstance(X, np.ndarray):
        rows, columns = np.repeat(np.arange(n_rows), np.diff(X.indptr)), X.indices
        if shuffled:
            rows = (rng.permutation(n_rows)[rows] + _salts(columns) % n_rows) % n_rows
        np.add.at(hashes, rows.astype(np.intp), _bits(X.data) * _salts(columns))
        return hashes
    salts = _salts(np.arange(X.shape[1]))
    if not shuffled:
        return np.concatenate([_bits(X[rows]) @ salts for rows in chunks(X)])
    for column, salt in zip(X.T, salts, strict=True):
        hashes += rng.permutation(_bits(column)) * salt
    return hashes


def _bits(values: np.ndarray) -> np.ndarray:
    # Round numbers differ only in their high bits, which a product would push out.
    bits = np.add(values, 0.0, dtype=np.float64, order="C").view(np.uint64)
    return bits ^ (bits >> 41)


def _salts(columns: np.ndarray) -> np.ndarray:
    """An odd number for each column that looks random."""
    mixed = (columns.astype(np.uint64) + 1) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> 29)) * np.uint64(0xBF58476D1CE4E5B9)
    return mixed ^ (mixed >> 32) | 1
