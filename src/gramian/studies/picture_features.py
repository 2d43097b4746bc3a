"""Which description of a folder's pictures tells their classes apart best."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import gramian
from gramian.io.dataset import Dataset
from gramian.io.pictures.files import reshaped, shrunk

_TRIAL_ROWS = 1000
_COLOUR_SIDE = 32
_EDGE_SETTINGS = {"deskew", "cells", "ink"}


@dataclass(frozen=True)
class Description:
    """Pictures, and the settings of the `ImageFeatures` to pass them through. None is pixels."""

    words: str
    data: Dataset
    edges: Mapping[str, Any] | None

    @property
    def image(self) -> Any:
        return None if self.edges is None else self.data.layout.image_shape


def as_rows(data: Dataset, image: tuple[int, int] | None = None) -> Dataset:
    """Pictures in grey of the size `image`, or else as they are, but small if in colour."""
    shape = data.layout.image_shape
    assert shape is not None
    small = shrunk(shape, _COLOUR_SIDE) if len(shape) == 3 else shape
    return reshaped(data, image or small)


def describe(data: Dataset, settings: Mapping[str, Any], seed: int) -> Description:
    """The best for a validated least-squares SVM on a sample. A tie goes to the earlier."""
    shape = data.layout.image_shape
    assert shape is not None
    grey = reshaped(data, shape[:2])
    if _EDGE_SETTINGS & settings.keys():
        return Description("their edges", grey, {})
    candidates = [
        Description("the edges of one figure", grey, {}),
        Description("the edges of the whole picture", grey, {"deskew": False, "ink": "light"}),
        Description("their pixels" + " in colour" * (len(shape) == 3), as_rows(data), None),
    ]
    rows = _sample(data.y, seed)
    return min(candidates, key=lambda candidate: _error(candidate, rows, seed))


def _sample(y: np.ndarray, seed: int) -> np.ndarray:
    """At most `_TRIAL_ROWS` rows, from few enough classes for each to have several."""
    rng = np.random.default_rng(seed)
    classes, codes = np.unique(y, return_inverse=True)
    rows = np.flatnonzero(rng.permutation(len(classes))[codes] < _TRIAL_ROWS // 10)
    return np.sort(rng.permutation(rows)[:_TRIAL_ROWS])


def _error(candidate: Description, rows: np.ndarray, seed: int) -> float:
    data = candidate.data.take(rows)
    X = data.X
    if len(set(data.y)) < 2:
        return 0
    if candidate.edges is not None:
        X = gramian.ImageFeatures(candidate.image, **candidate.edges).fit_transform(X)
    with warnings.catch_warnings(action="ignore"):
        tuned = gramian.Tuned(gramian.LSSVC(), scale="shared", random_state=seed).fit(X, data.y)
    return tuned.validation_error_ or 0
