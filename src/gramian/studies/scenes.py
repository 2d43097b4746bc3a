"""What studies need of a cube: a split that does not leak, and maps."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from gramian.io.dataset import Dataset, Scene, listing
from gramian.io.model_file import Model
from gramian.io.rasters import overlap
from gramian.studies import targets
from gramian.studies.prediction import classify_cube
from gramian.tuning import spatial


def split_scene(data: Dataset, test_size: float, seed: int) -> tuple[np.ndarray, np.ndarray, str]:
    """Split a cube's labelled pixels so that no window reaches across.

    About `test_size` of each class is held out in blocks. Rows whose windows would share a pixel
    with a test row's are in neither part. Every class has training rows.

    Returns
    -------
    train, test : arrays of row indices.
    description : a sentence that describes the split.

    Examples
    --------
    >>> truth = np.repeat([[1, 2]], 32, axis=0).repeat(16, axis=1)
    >>> cube = truth[:, :, None] + np.random.default_rng(0).normal(0, 0.1, (32, 32, 3))
    >>> np.savez("scene.npz", cube=cube, gt=truth)
    >>> train, test, description = split_scene(gramian.read("scene.npz"), 0.5, seed=0)
    >>> len(train) + len(test)
    1024
    """
    positions, y, window = _scene(data).positions, targets.require_target(data), _window(data)
    if not 0 < test_size < 1:
        raise ValueError(f"the share to hold out must lie between 0 and 1, not {test_size}")
    fold = spatial.spatial_split(positions, y, window, test_size, seed)
    if fold is None:
        raise ValueError(
            f"the labelled pixels lie too close together to hold any out with a window of {window};"
            " use a smaller --window, or label more of the scene"
        )
    side, n_buffer = spatial.block_side(positions, window), len(y) - sum(map(len, fold))
    description = f"Split by spatial blocks of up to {side} x {side} pixels"
    if window > 1:
        description += (
            f", with a buffer of {window - 1} pixels so that no training and test windows overlap "
            f"({n_buffer:,} labelled pixels lie in the buffer and are not used)"
        )
    if len(untested := np.setdiff1d(y, y[fold.test])):
        names = (_name(data, label) for label in untested.tolist())
        description += f"; these classes cover too little ground to be tested: {listing(names)}"
    return fold.train, fold.test, f"{description}."


def check_overlap(train: Dataset, test: Dataset) -> list[str]:
    """Notes on test pixels whose windows reach training windows. Shared pixels are an error."""
    if train.scene is None or test.scene is None:
        return []
    footprint = overlap.with_footprint(train.layout, train.scene)
    n_shared, n_close = overlap.count_overlap(footprint, test.scene)
    if n_shared:
        raise ValueError(
            f"{n_shared:,} pixels are labelled in both the training and the test map, which would "
            "flatter every method; set them to 0 in one of the maps"
        )
    return overlap.describe_overlap(0, n_close, len(test.scene.positions))


def label_map(data: Dataset, classes: Sequence[Any] | np.ndarray) -> np.ndarray:
    """Height x width indices into `classes` (labels, or their names), with -1 for none."""
    scene, known = _scene(data), {str(label): at for at, label in enumerate(classes)}
    labels, places = np.unique(targets.require_target(data), return_inverse=True)
    indices = [
        known.get(_name(data, label), known.get(str(label), -1)) for label in labels.tolist()
    ]
    result = np.full(scene.shape, -1, np.int32)
    result[tuple(scene.positions.T)] = np.array(indices)[places]
    return result


def class_map(model: Model, data: Dataset) -> np.ndarray:
    """The index among the model's classes for every pixel of the cube, with -1 for no data."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* pixels are left out")
        return classify_cube(model, _scene(data).cube)


def _scene(data: Dataset) -> Scene:
    if data.scene is None:
        raise ValueError("the data are rows of features, with no place in a cube; give a cube")
    return data.scene


def _window(data: Dataset) -> int:
    return data.layout.window or 1


def _name(data: Dataset, label: int) -> str:
    return (data.layout.class_names or {}).get(label, str(label))
