"""Training rows made ready for networks, and the units that a fit starts from."""

import numpy as np
from scipy import sparse

from gramian.kernels.kernel import Matrix, dense_rows
from gramian.runtime.threads import Workers
from gramian.solvers.kmeans import distinct_rows, find_centres
from gramian.solvers.network.units import Units, lift

_SINGLE_ENTRIES = 1 << 14  # with fewer, float32 saves no time worth having
_WIDE = 256  # features; with so many, the k-means of the start is worth doing in float32
_SINGLE_EXPONENT = 1e3  # float32 keeps four decimals of a difference of terms this large


class Rows:
    """Any number of networks can be fitted to these. Their units are measured from `origin`."""

    def __init__(self, X: Matrix, workers: Workers) -> None:
        self.X, self.workers, self._wide = (
            X,
            workers,
            X.shape[1] >= _WIDE and not sparse.issparse(X),
        )
        self.distinct, self._places = distinct_rows(X)
        # Medians, so that one wild row costs the others no digits.
        sample = X[self.distinct[:: len(self.distinct) // (32 if self._wide else 256) + 1]]
        self.origin = np.zeros(X.shape[1])
        if not sparse.issparse(X):
            self.origin = np.median(sample.astype(np.float64), axis=0)
        lengths = dense_rows(lift(sample, self.origin)[:, -2:], slice(None))[:, 0]
        self.spread = float(np.median(np.sort(lengths)[1:])) if len(lengths) > 1 else 1.0
        self._lifted: dict[type, Matrix] = {}
        large = X.shape[1] >= 16 and np.prod(X.shape) >= _SINGLE_ENTRIES
        self._single = bool(large and 1e-12 < self.spread < 1e12 and not sparse.issparse(X))
        self._single = self._single and self._longest(np.float32) < 1e30
        if not self._single and not (self._longest(np.float64) < 1e280 and self.spread > 1e-280):
            raise ValueError("The squared distances between rows of X overflow or vanish. Scale X.")

    def _longest(self, dtype: type) -> float:
        return float(self._lifted_in(dtype)[:, -2:].max())

    def _lifted_in(self, dtype: type) -> Matrix:
        if dtype not in self._lifted:
            self._lifted[dtype] = lift(self.X, self.origin, dtype)
        return self._lifted[dtype]

    def lifted_for(self, units: Units) -> Matrix:
        """The lifted rows, in float32 if that will do for these units."""
        largest = -units.lines()[:, -1].min()
        single = self._single and largest < _SINGLE_EXPONENT
        return self._lifted_in(np.float32 if single else np.float64)

    def starting_units(
        self, weights: np.ndarray, count: int, gamma: float | None, rng: np.random.Generator
    ) -> Units:
        """k-means centres, each with the distance to the nearest other as its deviation.

        With `gamma`, the widths keep their proportions, and that is their geometric mean.
        """

        def take(ids: np.ndarray) -> Matrix:
            if self._single and self._wide:
                return self._lifted_in(np.float32)[self.distinct[ids], :-2]
            return lift(self.X[self.distinct[ids]], self.origin)[:, :-2].copy()

        centres = find_centres(take, np.bincount(self._places, weights), count, rng, self.workers)
        centres = centres.astype(np.float64, copy=False)
        lengths = np.einsum("ij,ij->i", centres, centres)
        distances = lengths + lengths[:, None] - 2 * centres @ centres.T
        np.fill_diagonal(distances, np.inf if len(centres) > 1 else self.spread)
        gammas = 0.5 / np.maximum(distances.min(axis=1), 1e-12 * (lengths + self.spread))
        if gamma is not None:
            gammas *= max(gamma, 1e-12 / self.spread) / np.exp(np.log(gammas).mean())
        return Units(centres, gammas)
