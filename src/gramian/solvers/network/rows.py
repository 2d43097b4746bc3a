"""Training rows made ready for networks, and the units that a fit starts from."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from gramian.kernels.kernel import Matrix, dense_rows, squared_norms
from gramian.runtime.threads import Workers
from gramian.solvers.kmeans import distinct_rows, find_centres
from gramian.solvers.network.units import Units, lift

_FLOAT32_ENTRIES = 1 << 14  # with fewer, float32 saves no time worth having
_WIDE = 256  # features; with so many, the k-means of the start is worth doing in float32
_FLOAT32_EXPONENT = 1e3  # float32 keeps four decimals of a difference of terms this large
_CENTRES_A_CLASS = 3


class Start(NamedTuple):
    units: Units
    movable: np.ndarray  # not a rare class's units, which the many rows would take for themselves


def _rare_classes(labels: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """Those whose weight is worth under half of one of `count` centres, the heaviest first."""
    shares = np.bincount(labels, weights) / weights.sum()
    rare = np.flatnonzero((shares > 0) & (shares * count < 0.5))
    return rare[np.argsort(-shares[rare], kind="stable")][: count // 2]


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
        large = X.shape[1] >= 16 and np.prod(X.shape) >= _FLOAT32_ENTRIES
        self._float32_may_do = bool(large and 1e-12 < self.spread < 1e12 and not sparse.issparse(X))
        self._float32_may_do = self._float32_may_do and self._longest(np.float32) < 1e30
        if not self._float32_may_do and not (
            self._longest(np.float64) < 1e280 and self.spread > 1e-280
        ):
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
        is_float32 = self._float32_may_do and largest < _FLOAT32_EXPONENT
        return self._lifted_in(np.float32 if is_float32 else np.float64)

    def _take(self, ids: np.ndarray) -> Matrix:
        """Some of the distinct rows, measured from the origin."""
        if self._float32_may_do and self._wide:
            return self._lifted_in(np.float32)[self.distinct[ids], :-2]
        return lift(self.X[self.distinct[ids]], self.origin)[:, :-2].copy()

    def _centres(
        self, ids: np.ndarray, totals: np.ndarray, count: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Of some distinct rows, given the weights of all."""
        take = lambda some: self._take(ids[some])  # noqa: E731
        centres = find_centres(take, totals[ids], count, rng, self.workers)
        return centres.astype(np.float64, copy=False)

    def starting_units(
        self,
        weights: np.ndarray,
        count: int,
        gamma: float | None,
        rng: np.random.Generator,
        labels: np.ndarray | None = None,
    ) -> Start:
        """k-means centres, each with the distance to the nearest other as its deviation.

        With `gamma`, the widths keep their proportions, and that is their geometric mean. A class
        of `labels` that is too rare to be sure of a centre gets units of its own, as wide as it is.
        """
        rare = np.empty(0, np.int64) if labels is None else _rare_classes(labels, weights, count)
        each = int(np.clip(count // (8 * max(1, len(rare))), 1, _CENTRES_A_CLASS))
        owned, radii, free = [], [], np.ones(len(self.distinct), bool)
        for label in rare:
            totals = np.bincount(self._places, weights * (labels == label))
            ids = np.flatnonzero(totals)
            owned.append(own := self._centres(ids, totals, each, rng))
            rows, free[ids] = self._take(ids).astype(np.float64), False
            nearest = squared_norms(rows) + (squared_norms(own) - 2 * rows @ own.T).min(axis=1)
            radii.append(np.average(nearest, weights=totals[ids]))
        rest = count - sum(map(len, owned))
        ids = np.flatnonzero(free) if free.sum() >= rest else np.arange(len(free))
        common = self._centres(ids, np.bincount(self._places, weights), rest, rng)

        lengths = squared_norms(common)
        distances = lengths + lengths[:, None] - 2 * common @ common.T
        np.fill_diagonal(distances, np.inf if len(common) > 1 else self.spread)
        variances = [distances.min(axis=1)]
        for own, radius in zip(owned, radii, strict=True):
            apart = squared_norms(own) + (lengths - 2 * own @ common.T).min(axis=1)
            # New rows lie further out than the few that placed the centres, and one has no radius.
            variances.append(np.maximum(2 * radius, apart / 16))
        centres = np.vstack([common, *owned])
        least = 1e-12 * (squared_norms(centres) + self.spread)
        gammas = 0.5 / np.maximum(np.concatenate(variances), least)
        if gamma is not None:
            gammas *= max(gamma, 1e-12 / self.spread) / np.exp(np.log(gammas).mean())
        return Start(Units(centres, gammas), np.arange(len(gammas)) < len(common))
