"""What named arrays mean: X and y, their training and test parts, or a cube and its labels."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from gramian.io.dataset import Dataset, Layout, Request, listing, locate_columns
from gramian.io.raster import Raster

# The name of a file's only array, where the format gives it none.
UNNAMED = "X"


@dataclass(frozen=True)
class Stored:
    """An array that is read when `load` is called or, if `mapped`, when its values are used."""

    shape: tuple[int, ...]
    load: Callable[[], np.ndarray]
    mapped: bool = False


def read(path: Path, stored: Mapping[str, Stored], request: Request) -> Dataset | Raster:
    suffix = f"_{request.part}" if f"X_{request.part}" in stored else ""
    name = _cube_name(stored, suffix, request)
    if name is None:
        if request.target is not None:
            raise ValueError(
                f"--target does not apply to {path.suffix or 'array'} files of rows; leave it out"
            )
        return _rows(stored, suffix, request)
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
        shapes = listing(f"{name} {array.shape}" for name, array in stored.items())
        raise ValueError(f"it has no label map of height x width, only {shapes}")
    return _label_map(path, stored, _choose_map(maps, request))


def _cube_name(stored: Mapping[str, Stored], suffix: str, request: Request) -> str | None:
    """Which array is a cube. One with a label for each of its rows is a stack of images."""
    names = [f"X{suffix}"] if f"X{suffix}" in stored else list(stored)
    names = [name for name in names if len(stored[name].shape) == 3 and stored[name].shape[2] > 1]
    if len(names) > 1 and "cube" not in names:
        raise ValueError(f"it has several cubes ({listing(names)}); name the one to use 'cube'")
    if not names:
        return None
    name = "cube" if "cube" in names else names[0]
    height, _, n_bands = stored[name].shape
    for target in (f"y{suffix}", "labels"):
        if target in stored and stored[target].shape in ((height,), (height, 1), (1, height)):
            return None
    # Applied to a model of rows, a bare X is more likely to be images that were not flattened.
    like = request.like
    if like and not like.bands and name == f"X{suffix}" and like.n_features != n_bands:
        return None
    return name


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
    values = np.atleast_3d(array.load())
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


def _rows(stored: Mapping[str, Stored], suffix: str, request: Request) -> Dataset:
    if f"X{suffix}" not in stored:
        raise ValueError(
            f"it has no array X or X_{request.part}, only {listing(stored)}; "
            "write it with numpy.savez(path, X=X, y=y)"
        )
    X = stored[f"X{suffix}"].load()
    X = np.array(X) if stored[f"X{suffix}"].mapped else X
    if X.ndim != 2 or X.dtype.kind not in "biuf":
        raise ValueError(
            f"X must be numbers with one row a sample, but is {X.dtype} of shape {X.shape}; "
            "flatten images with X.reshape(len(X), -1)"
        )
    y = groups = None
    if request.labelled and f"y{suffix}" in stored:
        y = _column(stored[f"y{suffix}"].load(), "y", "target", len(X))
    if request.groups is not None:
        spellings = f"{request.groups}{suffix}", str(request.groups)
        if (name := next((name for name in spellings if name in stored), None)) is None:
            raise ValueError(
                f"it has no array {request.groups!r}; give --groups one of {listing(stored)}"
            )
        groups = _column(stored[name].load(), request.groups, "group", len(X))
    layout = Layout(X.shape[1], image_shape=_image_shape(stored, X.shape[1]))
    if "feature_names" not in stored:
        return Dataset(X, y, layout, groups=groups)
    names = stored["feature_names"].load()
    if names.shape != (X.shape[1],):
        raise ValueError(f"feature_names has shape {names.shape}; give {X.shape[1]} names")
    feature_names = names.astype(str).tolist()
    wanted = request.like and request.like.feature_names
    if wanted and wanted != feature_names:
        X = X[:, locate_columns(wanted, feature_names)]
        return Dataset(X, y, Layout(X.shape[1], wanted), groups=groups)
    return Dataset(X, y, replace(layout, feature_names=feature_names), groups=groups)


def _image_shape(stored: Mapping[str, Stored], n_features: int) -> tuple[int, ...] | None:
    """The array image_shape, if it describes these rows as grey or colour pictures."""
    if "image_shape" not in stored or math.prod(stored["image_shape"].shape) not in (2, 3):
        return None
    sides = stored["image_shape"].load().ravel()
    if sides.dtype.kind not in "iuf" or not (np.isfinite(sides) & (sides >= 1)).all():
        return None
    shape = tuple(map(int, sides))
    if math.prod(shape) != n_features:
        return None
    return {(): shape, (1,): shape[:2], (3,): shape}.get(shape[2:])


def _column(values: np.ndarray, name: object, role: str, n_rows: int) -> np.ndarray:
    if values.shape not in ((n_rows,), (n_rows, 1), (1, n_rows)):
        raise ValueError(
            f"{name} has shape {values.shape}; give one {role} for each of {n_rows} rows"
        )
    return values.ravel().astype(str) if values.dtype.kind == "S" else values.ravel()
