"""Which rows are like those that a verifier learnt from. Its distance holds for no others.

Rows that share what training never showed, such as the room around a face, lie close together
whoever they are.
"""

import warnings
from dataclasses import replace
from typing import Self

import numpy as np
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from gramian.runtime.records import Floats2D, Record, Vector, require
from gramian.runtime.threads import spans
from gramian.verification.scorer import Axes

_MOST_ROWS, _N_DIRECTIONS, _N_FOLDS = 1000, 24, 5
_RIDGE = 0.003  # of the total variance
# As multiples of the median among held-out identities: how far off a picture may lie, and how
# little its pattern of edges may resemble the mean picture's.
_FURTHEST, _LEAST_ALIKE = 1.42, 0.55


class Familiar(Record):
    """Rows whose distance from `mean` is at most `reach`, and correlation at least `likeness`."""

    mean: Vector
    factors: Vector
    discounts: Floats2D  # features x directions in which rows vary anyway, and which count less
    reach: float = np.inf
    likeness: float = -1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(len(self.mean) == len(self.factors) == len(self.discounts), "limits and features")

    @classmethod
    def of_vectors(cls, X: np.ndarray, axes: Axes) -> Self:
        """Nothing is known of what vectors mean, so only those far beyond all others are out."""
        region = cls(axes.mean, axes.factors, np.empty((X.shape[1], 0)))
        return replace(region, reach=2 * region._radii(X[:: len(X) // 5000 + 1]).max() or np.inf)

    @classmethod
    def of_pictures(cls, X: np.ndarray, owners: np.ndarray) -> Self:
        """From the pictures' features. A minority that is framed otherwise stays outside."""
        step = len(X) // _MOST_ROWS + 1
        X, owners = X[::step].astype(np.float64), owners[::step]
        usual = cls._limited(X, owners, 0).strangeness(X) <= 1
        return cls._limited(X[usual], owners[usual], _N_DIRECTIONS)

    @classmethod
    def _around(cls, X: np.ndarray, n_directions: int) -> Self:
        mean, discounts = X.mean(axis=0), np.empty((X.shape[1], 0))
        if n_directions and (ridge := _RIDGE * np.square(X - mean).sum()):
            _, sizes, directions = randomized_svd(X - mean, n_directions, n_iter=2, random_state=0)
            discounts = directions.T * sizes / np.sqrt(sizes**2 + ridge)
        return cls(mean, np.ones(len(mean)), discounts)

    @classmethod
    def _limited(cls, X: np.ndarray, owners: np.ndarray, n_directions: int) -> Self:
        region, folds = cls._around(X, n_directions), np.unique_inverse(owners)[1] % _N_FOLDS
        if not folds.any():
            return region
        radii, correlations = np.empty((2, len(X)))
        for held in folds == np.unique(folds)[:, None]:
            rest = cls._around(X[~held], n_directions)
            radii[held], correlations[held] = rest._radii(X[held]), rest._correlations(X[held])
        # Pictures that vary much among themselves get wider limits.
        radius, far = np.quantile(radii, [0.5, 0.8])
        alike, unlike = np.quantile(correlations, [0.5, 0.2])
        likeness = min(_LEAST_ALIKE * alike, alike - 2.5 * (alike - unlike))
        return replace(
            region,
            reach=float(max(_FURTHEST * radius, radius + 2.5 * (far - radius))) or np.inf,
            likeness=float(likeness) if likeness > 0.2 else -1.0,
        )

    def _radii(self, X: np.ndarray) -> np.ndarray:
        centred = Axes(self.mean, self.factors, None).centred(X)
        squares = np.einsum("ij,ij->i", centred, centred)
        return np.sqrt(np.maximum(squares - np.square(centred @ self.discounts).sum(axis=1), 0))

    def _correlations(self, X: np.ndarray) -> np.ndarray:
        rows, mean = (normalize(A - A.mean(axis=1, keepdims=True)) for A in (X, self.mean[None]))
        return np.asarray(rows @ mean[0])

    def strangeness(self, X: np.ndarray) -> np.ndarray:
        """For each row, a number that is over 1 if it lies outside."""
        with np.errstate(over="ignore", invalid="ignore"):
            ratios = self._radii(X) / self.reach
        if self.likeness > -1:
            ratios = np.maximum(ratios, (1 - self._correlations(X)) / (1 - self.likeness))
        return np.asarray(ratios)

    def refused(self, X: np.ndarray, pictures: bool) -> np.ndarray:
        """A mask of the rows outside, with a warning."""
        ratios = np.concatenate([self.strangeness(X[rows]) for rows in spans(len(X), 1024)])
        outside = ~(ratios <= 1)
        # Among many well-framed pictures, an unusual face or two lie just outside by chance.
        if outside.mean() > 0.05 or not (ratios <= (1.2 if pictures else 1)).all():
            which = f"{outside.sum():,} of {len(X):,}, first at {outside.argmax()} counting from 0"
            warnings.warn(
                f"Pictures framed unlike those that the verifier learnt from ({which}) match "
                "nobody. Crop them as those were cropped."
                if pictures
                else f"Rows far beyond all that the verifier learnt from ({which}) match nobody. "
                "Check their units and their source.",
                stacklevel=5,
            )
        return outside
