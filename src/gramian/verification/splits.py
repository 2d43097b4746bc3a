"""Splitters that keep a test honest: by identity, and into enrolled samples and probes."""

from collections.abc import Iterator
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_random_state

from gramian.estimators.validation import check_present

Split = tuple[np.ndarray, np.ndarray]


class _Splitter(BaseCrossValidator):
    n_splits: int
    random_state: Any

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Count the splits, whatever the data.

        Returns
        -------
        n_splits : int
        """
        return checked_count(self.n_splits, "n_splits")

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[Split]:
        """Two arrays of row indices for each split. The identities are `groups`, or else `y`.

        Yields
        ------
        first, second : the rows to train on or to enrol, and the rows to test or to probe with.
        """
        owners = owners_of(y if groups is None else groups, X)
        generator = check_random_state(self.random_state)
        for _ in range(self.get_n_splits()):
            first = self._first_part(owners, generator)
            yield np.flatnonzero(first), np.flatnonzero(~first)

    def _first_part(self, owners: np.ndarray, generator: np.random.RandomState) -> np.ndarray:
        raise NotImplementedError


class IdentitySplit(_Splitter):
    """Random splits into training and test rows, with no identity on both sides.

    `test_size` is a share of the identities, or their number.

    Examples
    --------
    >>> who = np.array(["ann", "ann", "bo", "bo", "cy", "cy", "di", "di"])
    >>> train, test = next(gramian.metrics.IdentitySplit().split(np.zeros((8, 1)), who))
    >>> len(test), set(who[train]) & set(who[test])
    (4, set())
    """

    def __init__(self, n_splits: int = 10, *, test_size: float = 0.5, random_state: Any = 0):
        self.n_splits, self.test_size, self.random_state = n_splits, test_size, random_state

    def _first_part(self, owners: np.ndarray, generator: np.random.RandomState) -> np.ndarray:
        n_identities = owners.max() + 1
        n_test = _how_many(self.test_size, n_identities, "test_size")
        if not n_test:
            raise ValueError("test_size is 0; give a share of the identities, or their number")
        return generator.permutation(n_identities)[owners] >= n_test


class GallerySplit(_Splitter):
    """Random splits into rows to enrol and probes.

    `strangers`, a share of the identities or their number, are not enrolled, so all their rows are
    probes. Every other identity enrols `n_enrolled` rows, or all that it has if they are fewer.

    Examples
    --------
    >>> who = np.array(["ann", "ann", "bo", "bo", "cy", "cy", "di", "di"])
    >>> enrolled, probes = next(gramian.metrics.GallerySplit().split(np.zeros((8, 1)), who))
    >>> len(enrolled), len(probes)
    (2, 6)
    """

    def __init__(
        self,
        n_splits: int = 10,
        *,
        n_enrolled: int = 1,
        strangers: float = 0.5,
        random_state: Any = 0,
    ):
        self.n_splits, self.n_enrolled = n_splits, n_enrolled
        self.strangers, self.random_state = strangers, random_state

    def _first_part(self, owners: np.ndarray, generator: np.random.RandomState) -> np.ndarray:
        counts, n_enrolled = np.bincount(owners), checked_count(self.n_enrolled, "n_enrolled")
        if counts.max() <= n_enrolled:
            raise ValueError(
                f"no identity has more than n_enrolled={n_enrolled} rows, so none would be left "
                "to probe with; enrol fewer, or add samples"
            )
        n_strangers = _how_many(self.strangers, len(counts), "strangers")
        known = generator.permutation(len(counts)) >= n_strangers
        order = np.lexsort((generator.random_sample(len(owners)), owners))
        turn = np.empty_like(order)  # each row's place among its identity's shuffled rows
        turn[order] = np.arange(len(owners)) - np.repeat(counts.cumsum() - counts, counts)
        return known[owners] & (turn < n_enrolled)


def checked_identities(identities: ArrayLike | None, X: Any = None) -> np.ndarray:
    """One identity, never a missing one, for each row of `X`."""
    values = np.asarray(identities)
    if values.ndim != 1 or not len(values):
        raise ValueError(f"give one identity for each row, not an array of shape {values.shape}")
    if X is not None and (n_rows := X.shape[0] if hasattr(X, "shape") else len(X)) != len(values):
        raise ValueError(f"there are {n_rows} rows but {len(values)} identities; give one a row")
    # As objects, since NumPy would turn a NaN in a list of texts into "nan".
    check_present(np.asarray(identities, object), "identities")
    return values


def owners_of(identities: ArrayLike | None, X: Any = None) -> np.ndarray:
    """Each row's index into the sorted identities."""
    values = checked_identities(identities, X)
    try:
        return np.unique(values, return_inverse=True)[1]
    except TypeError:
        raise ValueError("the identities mix text and numbers; give them all as text") from None


def checked_count(count: Any, name: str) -> int:
    if not isinstance(count, Integral) or int(count) < 1:
        raise ValueError(f"{name} must be a whole number of at least 1, not {count!r}")
    return int(count)


def _how_many(size: Any, n_identities: int, name: str) -> int:
    """A share or a count of identities as a count. A share above 0 is at least one identity."""
    if isinstance(size, Integral) and int(size) >= 0:
        count = int(size)
    elif isinstance(size, Real) and 0 <= float(size) < 1:
        count = max(int(float(size) > 0), min(round(float(size) * n_identities), n_identities - 1))
    else:
        raise ValueError(f"{name} must be a share below 1 or a number of identities, not {size!r}")
    if count >= n_identities:
        raise ValueError(
            f"{name}={size!r} takes {count} of the {n_identities} identities and leaves none; "
            "lower it, or add identities"
        )
    return count
