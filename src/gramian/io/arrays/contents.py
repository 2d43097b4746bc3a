"""What named arrays mean: rows of features, or a cube and its label map."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse

from gramian.io.arrays import roles, rows
from gramian.io.arrays.roles import Stored
from gramian.io.dataset import Request, Unread, listing
from gramian.io.rasters.raster import Raster


def read(
    path: Path, stored: Mapping[str, Stored], request: Request, beside: Mapping[str, Stored] | None
) -> Unread | Raster:
    """`beside` has the arrays of the file given as --labels, if it is a file of arrays."""
    name = _cube_name(stored, request, beside or {})
    if name is None:
        found = rows.find(stored, request, beside)
        return Unread(found.read, found.chunks)
    cube = _raster(path, stored, name)
    maps = [other for other, array in stored.items() if array.shape == cube.shape[:2]]
    if not request.labelled or request.labels is not None:
        return cube
    maps = maps or _maps(stored)  # One of another size gets its own message later.
    if not maps and request.target is None:
        return cube
    return replace(cube, label_map=_label_map(path, stored, _choose_map(maps, request)))


def read_map(path: Path, stored: Mapping[str, Stored], request: Request) -> Raster:
    if not (maps := _maps(stored)):
        raise ValueError(f"it has no label map of height x width, only {roles.describe(stored)}")
    return _label_map(path, stored, _choose_map(maps, request))


def has_test_part(stored: Mapping[str, Stored]) -> bool:
    train, test = (roles.of_part(stored, part) for part in ("train", "test"))
    if train.keys() != test.keys() and len(test) > 1:
        return True
    sides = {array.shape[:2] for array in stored.values() if len(array.shape) == 3}
    maps = [name.lower() for name, array in stored.items() if array.shape in sides]
    return all(any(part in name for name in maps) for part in ("train", "test"))


def _cube_name(
    stored: Mapping[str, Stored], request: Request, beside: Mapping[str, Stored]
) -> str | None:
    """Which array is a cube. One with a label for each of its rows is a stack of images."""
    own = {**roles.of_part(stored, request.part), **{n: stored[n] for n in stored if n == "cube"}}
    names = [name for name in own if roles.split_name(name)[0] == "x"] or list(own)
    names = [name for name in names if len(own[name].shape) == 3 and own[name].shape[2] > 1]
    if len(names) > 1 and "cube" not in names:
        raise ValueError(f"it has several cubes ({listing(names)}); name the one to use 'cube'")
    if not names:
        return None
    if "cube" in names:
        return "cube"
    if request.like is not None and (request.like.bands or request.like.image_shape):
        return names[0] if request.like.bands else None
    is_stack = _is_stack(names[0], own[names[0]], beside if request.labels else own, request)
    return None if is_stack else names[0]


def _is_stack(name: str, array: Stored, others: Mapping[str, Stored], request: Request) -> bool:
    height, width, n_bands = array.shape
    if any(other.shape in ((height, width), (height, width, 1)) for other in others.values()):
        return False
    for other, labels in others.items():
        if request.labels is not None and labels.length is not None and len(others) == 1:
            return True
        if roles.is_labels(other) or other == request.target or request.labels is not None:
            lengths = (height, n_bands) if array.matlab else (height,)
            one_hot = len(labels.shape) == 2 and labels.shape[0] == height
            if labels.length in lengths or (one_hot and _is_one_hot(labels)):
                return True
        elif labels.length == height != n_bands:  # One for each band would be wavelengths.
            return True
    like = request.like
    if like is not None and like.n_features == width * n_bands:
        return True
    return roles.split_name(name)[0] in roles.IMAGES and request.labels is None


def _is_one_hot(labels: Stored) -> bool:
    return bool(((labels.load() == 1).sum(axis=1) == 1).all())


def _maps(stored: Mapping[str, Stored]) -> list[str]:
    return [
        name
        for name, array in stored.items()
        if len(array.shape) >= 2 and min(array.shape[:2]) > 1 and array.shape[2:] in ((), (1,))
    ]


def _choose_map(names: list[str], request: Request) -> str:
    if request.target is not None:
        if request.target not in names:
            raise ValueError(
                f"it has no label map {request.target!r}; its maps are {listing(names) or 'none'}"
            )
        return str(request.target)
    chosen = [name for name in names if request.part in name.lower()] or names
    if len(chosen) > 1:
        raise ValueError(
            f"it has several maps ({listing(chosen)}); name the labels with --target NAME"
        )
    return chosen[0]


def _raster(path: Path, stored: Mapping[str, Stored], name: str) -> Raster:
    array = stored[name]
    values = array.load()
    values = np.atleast_3d(values.toarray() if sparse.issparse(values) else values)
    if values.dtype.kind not in "biuf":
        raise ValueError(f"{name} must be real numbers, not {values.dtype}; save it as numbers")

    def box(rows: slice, columns: slice) -> np.ndarray:
        # A new mapping each time, so that the pages of earlier boxes do not stay in memory.
        return (np.atleast_3d(array.load()) if array.mapped else values)[rows, columns]

    return Raster(values.shape, box, (path,))


def _label_map(path: Path, stored: Mapping[str, Stored], name: str) -> Raster:
    raster = _raster(path, stored, name)
    if "class_names" not in stored:
        return raster
    names = stored["class_names"].load().ravel().astype(str).tolist()
    # Names are indexed by label, unless they are one too few for that: then 0 has none.
    first = int(len(names) == np.nan_to_num(raster.box(slice(None), slice(None))).max())
    return replace(raster, class_names=dict(enumerate(names, first)))
