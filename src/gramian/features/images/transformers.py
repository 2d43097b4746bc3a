"""The transformer from flattened greyscale images to gradient-direction features."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.preprocessing import normalize
from sklearn.utils.validation import check_is_fitted

from gramian.estimators.fitted import Fitted, Recorded
from gramian.estimators.validation import (
    FLAG,
    Rule,
    check_parameters,
    check_rows,
    one_of,
    replacing_fit,
    whole,
)
from gramian.features.images.alignment import ink_of, whole_windows, windows_on_ink
from gramian.features.images.gradients import N_DIRECTIONS, SIDE, pooled_gradients, pooling_weights
from gramian.runtime.records import Count
from gramian.runtime.threads import Workers, spans

# A batch of this many pixels stays in the cache.
_BATCH_PIXELS = 1 << 17

_RULES: dict[str, Rule] = {
    "shape": (
        lambda v: isinstance(v, tuple | list) and len(v) == 2 and all(map(whole(1)[0], v)),
        "(height, width), two integers of 1 or more",
    ),
    "deskew": FLAG,
    "mirror": FLAG,
    "cells": (lambda v: whole(1)[0](v) and v <= SIDE, f"an integer from 1 to {SIDE}"),
    "ink": one_of("auto", "light", "dark"),
}


class _ImageRecord(Fitted):
    n_features_in_: Count


class ImageFeatures(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Recorded):
    """Describe each greyscale image by the directions of its edges.

    The ink is centred, set upright and brought to one size. Its gradients are split among eight
    directions, and each direction is averaged around the points of a grid. The features are the
    square roots of those averages' shares of their total, so a row has length 1 whatever the
    image's brightness and contrast. A blank image gives zeros. The output is float32.

    Parameters
    ----------
    shape : (height, width). Each row of X is one image, flattened row by row.
    deskew : whether to undo the ink's position, slant and size. Turn it off for images that are
        not one figure on a plain background.
    cells : the grid's points along each side. There are ``8 * cells**2`` features.
    ink : "light" or "dark": what differs from the background. With "auto", each image decides,
        so that an image and its negative have the same features.
    n_jobs : the number of threads. The default is all that the process may use.

    Examples
    --------
    >>> digits = gramian.datasets.load_digits()
    >>> gramian.ImageFeatures((20, 20)).fit_transform(digits.X[:5]).shape
    (5, 512)
    """

    record_type = _ImageRecord

    def __init__(
        self,
        shape: tuple[int, int],
        *,
        deskew: bool = True,
        cells: int = 8,
        ink: str = "auto",
        n_jobs: int | None = None,
    ) -> None:
        self.shape = shape
        self.deskew = deskew
        self.cells = cells
        self.ink = ink
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check that the rows of `X` are images of `shape`. Nothing is learnt from their pixels.

        Returns
        -------
        self : this transformer.
        """
        with replacing_fit(self):
            self._images(X, reset=True)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The features of each row, ordered by cell down, then direction, then cell across.

        Returns
        -------
        features : ndarray of shape (n_samples, 8 * cells**2)
        """
        check_is_fitted(self)
        X = self._images(X, reset=False)
        height, width = self.shape
        weights = pooling_weights(self.cells)
        features = np.empty((X.shape[0], self._n_features_out), np.float32)

        def describe(rows: slice) -> None:
            pixels = X[rows].toarray() if sparse.issparse(X) else X[rows]
            ink = ink_of(pixels.reshape(-1, height, width), self.ink)
            windows = windows_on_ink(ink) if self.deskew else whole_windows(ink)
            pooled = pooled_gradients(ink, windows, weights).reshape(len(ink), -1)
            total = pooled.sum(axis=1, keepdims=True)
            features[rows] = self._from_shares(pooled / np.where(total > 0, total, 1))

        batch = max(1, _BATCH_PIXELS // max(height * width, SIDE**2))
        with Workers(self.n_jobs) as workers:
            workers.map(describe, spans(X.shape[0], batch))
        return features

    def _from_shares(self, shares: np.ndarray) -> np.ndarray:
        return np.sqrt(shares)

    @property
    def _n_features_out(self) -> int:
        return N_DIRECTIONS * self.cells**2

    def _images(self, X: Any, *, reset: bool) -> Any:
        check_parameters(self, _RULES)
        if getattr(X, "ndim", 2) > 2:
            raise ValueError(
                f"X has the shape {X.shape}, but each row must be one greyscale image. "
                "Flatten the images with X.reshape(len(X), -1)."
            )
        X = check_rows(self, X, reset=reset)
        height, width = self.shape
        if X.shape[1] != height * width:
            raise ValueError(
                f"An image of {height} x {width} has {height * width:,} pixels, but the data have "
                f"{X.shape[1]:,} feature(s). Give the true height and width of greyscale images."
            )
        return X


class PhotoFeatures(ImageFeatures):
    """`ImageFeatures` for photographs, such as faces: the whole frame, with no search for ink.

    Parameters
    ----------
    shape, cells, n_jobs : as in `ImageFeatures`.
    mirror : whether an image and its mirror image get the same features. A face that is turned a
        little to the left then matches one that is turned to the right.

    Examples
    --------
    >>> photo = np.random.default_rng(0).random((32, 32))
    >>> both = np.stack([photo, photo[:, ::-1]]).reshape(2, -1)
    >>> first, mirrored = gramian.PhotoFeatures((32, 32)).fit_transform(both)
    >>> np.allclose(first, mirrored, atol=1e-4)
    True
    """

    deskew, ink = False, "light"

    def __init__(
        self,
        shape: tuple[int, int],
        *,
        cells: int = 8,
        mirror: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.shape, self.cells, self.mirror, self.n_jobs = shape, cells, mirror, n_jobs

    def _from_shares(self, shares: np.ndarray) -> np.ndarray:
        features = np.sqrt(shares)
        if not self.mirror:
            return features
        grid = features.reshape(len(features), self.cells, N_DIRECTIONS, self.cells)
        mirrored = (N_DIRECTIONS // 2 - np.arange(N_DIRECTIONS)) % N_DIRECTIONS
        return normalize((grid + grid[:, :, mirrored, ::-1]).reshape(features.shape))
