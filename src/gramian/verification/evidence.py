"""What training pairs show, summed a run at a time and shared by all the methods that are tried."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from gramian.runtime.threads import Workers, spans
from gramian.verification import loops
from gramian.verification.pairs import Pairs
from gramian.verification.scorer import Axes

MOST_COMPONENTS = 1024
_LARGEST_EIGENPROBLEM = 2048


def find_axes(X: np.ndarray, scale: bool, n_components: int, rng: np.random.Generator) -> Axes:
    """Principal axes, or fewer if the rows have fewer. 0 leaves the features as they are."""
    most = 20_000 if X.shape[1] <= _LARGEST_EIGENPROBLEM else _LARGEST_EIGENPROBLEM
    X = X if len(X) <= most else X[np.sort(rng.choice(len(X), most, replace=False))]
    # Differences need no mean, and a mean of few rows would keep much of each.
    mean = X.mean(axis=0, dtype=np.float64) if n_components else np.zeros(X.shape[1])
    factors = np.ones(X.shape[1])
    if scale:
        deviations = X.std(axis=0, dtype=np.float64)
        varies = deviations > 1e-13 * np.abs(X[0].astype(np.float64))
        np.divide(1, deviations, out=factors, where=varies)
    axes = Axes(mean, factors, None)
    if not n_components:
        return axes
    Z = axes.centred(X)
    wide = len(Z) < Z.shape[1]
    variances, vectors = np.linalg.eigh(Z @ Z.T if wide else Z.T @ Z)
    count = max(1, min(n_components, np.count_nonzero(variances > 1e-12 * variances[-1])))
    variances, vectors = variances[::-1][:count], vectors[:, ::-1][:, :count]
    basis = Z.T @ (vectors / np.sqrt(np.maximum(variances, 1e-300))) if wide else vectors
    return Axes(mean, factors, np.ascontiguousarray(basis))


class Groups(NamedTuple):
    """Sets of rows that each belong to one identity."""

    sizes: np.ndarray
    means: np.ndarray
    scatter: np.ndarray  # of the rows about their groups' means


class Evidence:
    """For rows Z in C order, and the `pairs` among them."""

    def __init__(
        self, Z: np.ndarray, pairs: Pairs, owners: np.ndarray | None, workers: Workers
    ) -> None:
        self.Z, self.pairs, self._owners, self.workers = Z, pairs, owners, workers
        self._kept: dict[Any, Any] = {}

    def only(self, chosen: np.ndarray) -> Evidence:
        return Evidence(self.Z, self.pairs.only(chosen), None, self.workers)

    def once(self, key: Any, compute: Callable[[], Any]) -> Any:
        """Keep what several settings of a method have in common."""
        if key not in self._kept:
            self._kept[key] = compute()
        return self._kept[key]

    def _mean(self, same: bool, term: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        """Of `term`, which sums over a run of pairs."""
        first, second, _ = self.pairs.only(self.pairs.same == same)
        runs, total = spans(len(first), 1024), np.zeros(1)
        for wave in spans(len(runs), 8):
            total = sum(
                self.workers.map(lambda run: term(first[run], second[run]), runs[wave]), total
            )
        return total / len(first)

    def _gap_sums(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        loops.add_gaps(self.Z, first, second, sums := np.zeros(self.Z.shape[1]))
        return sums

    def _products(self, first: np.ndarray, second: np.ndarray, signed: bool = True) -> np.ndarray:
        differences = self.Z[first]
        differences -= self.Z[second]
        if not signed:
            np.abs(differences, out=differences)
        return differences.T @ differences

    @cached_property
    def gaps(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean of |a - b| for pairs of one identity, and for those of two."""
        return self._mean(True, self._gap_sums), self._mean(False, self._gap_sums)

    @cached_property
    def gap_products(self) -> np.ndarray:
        """The mean of |a - b| |a - b|', with the two kinds weighing alike."""
        unsigned = partial(self._products, signed=False)
        return (self._mean(True, unsigned) + self._mean(False, unsigned)) / 2

    @cached_property
    def same_scatter(self) -> np.ndarray:
        """The mean of (a - b)(a - b)'."""
        return self._mean(True, self._products)

    @cached_property
    def different_scatter(self) -> np.ndarray:
        return self._mean(False, self._products)

    @cached_property
    def groups(self) -> Groups:
        """The identities or, where only pairs are known, each pair of one identity."""
        if self._owners is None:
            first, second, _ = self.pairs.only(self.pairs.same)
            means = (self.Z[first] + self.Z[second]) / 2
            return Groups(np.full(len(first), 2), means, self.same_scatter * len(first) / 2)
        _, owners, sizes = np.unique(self._owners, return_inverse=True, return_counts=True)
        members = sparse.csr_array((1 / sizes[owners], (owners, np.arange(len(owners)))))
        means = members @ self.Z
        residuals = self.Z - means[owners]
        return Groups(sizes, means, residuals.T @ residuals)

    def useful_columns(self, width: int) -> np.ndarray:
        """Among the first so many, those that differ more between identities than within one.

        A column also goes if it varies ten times more within identities than most, and separates
        them worse than most: it would drown the others.
        """
        same, different = (gaps[:width] for gaps in self.gaps)
        ratios = different / np.maximum(same, 1e-300 + 1e-12 * different)
        loud = (same > 10 * np.median(same)) & (ratios < np.median(ratios))
        useful = np.flatnonzero((different > same) & ~loud)
        return useful if len(useful) else np.arange(width)
