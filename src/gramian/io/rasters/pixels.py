"""From a cube to rows of features, a strip at a time."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import replace
from numbers import Integral

import numpy as np

from gramian.io.dataset import Dataset, Layout, Request, Scene, listing
from gramian.io.rasters.places import same_place
from gramian.io.rasters.raster import Raster
from gramian.io.text.labels import has_fractions

MAX_WINDOW = 51
_STRIP_VALUES = 2**23


def read(cube: Raster, label_map: Raster | None, request: Request) -> Dataset:
    """The labelled pixels of `cube` in row order or, without a map, all that have data."""
    if label_map is None and request.labelled:
        raise ValueError("the cube has no label map; give the map's file with --labels")
    layout = layout_of(cube, request)
    labels = None
    wanted = np.ones(cube.shape[:2], bool)
    if label_map is not None:
        labels = _labels(cube, label_map)
        wanted = _chosen(labels, layout.classes, strict=request.classes is not None)
    if request.like is None:
        layout = _without_empty_bands(cube, layout, wanted)
        if layout.n_bands and (n_dropped := layout.n_bands - len(layout.bands or ())):
            _note(f"{n_dropped} of {layout.n_bands} bands are left out: {dropped_bands(layout)}")

    X, positions, filled = None, np.empty((np.count_nonzero(wanted), 2), np.int64), 0
    for places, rows in strips(cube, layout, wanted):
        X = np.empty((len(positions), rows.shape[1]), rows.dtype) if X is None else X
        X[filled : filled + len(rows)], positions[filled : filled + len(rows)] = rows, places
        filled += len(rows)
    note_missing(filled, len(positions), "pixels" if labels is None else "labelled pixels")
    assert X is not None
    scene = Scene(cube, positions[:filled])
    y = None if labels is None else labels[tuple(scene.positions.T)]
    if y is not None and label_map is not None and request.like is None:
        layout = replace(layout, class_names=_names(label_map, np.unique(y).tolist()))
    data = Dataset(X[:filled], y, layout, scene=scene)
    if y is not None and layout.pixels is not None:
        from gramian.io.rasters.overlap import count_overlap, describe_overlap, trained_on

        seen = trained_on(layout, scene)
        if request.part == "test" and 0 < seen.sum() < filled:
            _note(f"{seen.sum():,} pixels are left out of the test, as they were trained on")
            data = data.take(~seen)
        for note in describe_overlap(*count_overlap(layout, data.scene or scene), len(data.y)):
            _note(note)
    return data


def layout_of(cube: Raster, request: Request) -> Layout:
    """Which bands, window and classes to use: those that were asked for, or the model's."""
    n_bands = cube.shape[2]
    if request.like is not None:
        if any(item is not None for item in (request.classes, request.drop_bands, request.window)):
            raise ValueError("like sets the classes, bands and window; leave those arguments out")
        return _matching(cube, request.like)
    window = request.window
    if window is not None and window not in range(1, MAX_WINDOW + 1, 2):
        raise ValueError(f"--window must be an odd number from 1 to {MAX_WINDOW}, not {window!r}")
    dropped = _whole_numbers(request.drop_bands, "--drop-bands") or []
    if outside := [band for band in dropped if not 0 <= band < n_bands]:
        raise ValueError(f"it has no band {outside[0]}; --drop-bands counts 0 to {n_bands - 1}")
    layout = Layout(
        None,
        n_bands=n_bands,
        window=int(window) if window and window > 1 else None,
        classes=_whole_numbers(request.classes, "--classes"),
    )
    return _with_bands(layout, sorted({*range(n_bands)} - {*dropped, *cube.bad_bands}))


def strips(
    cube: Raster, layout: Layout, wanted: np.ndarray | None = None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The positions and features of the `wanted` pixels that have data, by default all of them."""
    for corner, values, chosen in _boxes(cube, layout, wanted, (layout.window or 1) // 2):
        valid = ~np.isnan(values).any(axis=2)
        places = np.argwhere(valid & chosen)
        if layout.window is None:
            yield places + corner, values[valid & chosen]
        else:
            from gramian.features.windows import window_features

            yield places + corner, window_features(values, valid, places, layout.window)


def note_missing(n_valid: int, n_wanted: int, kind: str) -> None:
    """Count the pixels that were left out for lack of data, and refuse if that was all of them."""
    if not n_valid:
        raise ValueError(
            f"all {n_wanted:,} {kind} have no data in some band; check the file, or train with "
            "--drop-bands for the bands that have gaps"
        )
    if n_valid < n_wanted:
        _note(
            f"{n_wanted - n_valid:,} of {n_wanted:,} {kind} are left out, because they have no "
            "data in some band"
        )


def dropped_bands(layout: Layout) -> str:
    """The bands that are not used, as ``--drop-bands`` would take them."""
    return _ranges(np.setdiff1d(np.arange(layout.n_bands or 0), layout.bands or []))


def _ranges(numbers: np.ndarray) -> str:
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1) if len(numbers) else []
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs)


def _note(text: str) -> None:
    warnings.warn(text, stacklevel=4)


def _boxes(
    cube: Raster, layout: Layout, wanted: np.ndarray | None, margin: int
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Boxes that cover `wanted` with a margin: their corners, values and wanted pixels."""
    height, width, n_bands = cube.shape
    wanted = np.broadcast_to(True, (height, width)) if wanted is None else wanted
    step = max(1, _STRIP_VALUES // (width * max(n_bands, layout.n_features or 0)))
    needed = np.flatnonzero(wanted.any(axis=1))
    for run in np.split(needed, np.flatnonzero(np.diff(needed) > 2 * margin + 1) + 1):
        for top in range(run[0], run[-1] + 1, step):
            bottom = min(top + step, run[-1] + 1)
            if not len(used := np.flatnonzero(wanted[top:bottom].any(axis=0))):
                continue
            rows = slice(max(top - margin, 0), min(bottom + margin, height))
            columns = slice(max(used[0] - margin, 0), min(used[-1] + 1 + margin, width))
            chosen = wanted[rows, columns].copy()
            chosen[: top - rows.start] = chosen[bottom - rows.start :] = False
            values = cube.read(rows, columns, layout.bands or [])
            yield np.array([rows.start, columns.start]), values, chosen


def _whole_numbers(values: Iterable[int] | None, flag: str) -> list[int] | None:
    if values is None:
        return None
    items = list(values) if isinstance(values, Iterable) else [values]
    if not all(isinstance(item, Integral) for item in items):
        raise ValueError(f"{flag} takes a list of whole numbers, not {values!r}")
    return sorted({int(item) for item in items})


def _with_bands(layout: Layout, bands: list[int]) -> Layout:
    if not bands:
        raise ValueError("every band is dropped, marked as bad or empty; keep at least one")
    return replace(layout, bands=bands, n_features=len(bands) * (2 if layout.window else 1))


def _matching(cube: Raster, like: Layout) -> Layout:
    """`like` as it applies to `cube`. A model of a table takes all bands, or the good ones."""
    n_bands = cube.shape[2]
    if like.bands is None:
        good = sorted({*range(n_bands)} - {*cube.bad_bands})
        bands = good if len(good) == like.n_features else list(range(n_bands))
        if like.n_features in (None, len(bands)):
            like = _with_bands(replace(like, n_bands=n_bands), bands)
    if like.n_bands != n_bands:
        raise ValueError(
            f"it has {n_bands} bands, but the model takes {like.n_bands or like.n_features}; "
            "give a cube with the bands of the training file"
        )
    if len(bad := np.intersect1d(like.bands or [], cube.bad_bands)):
        raise ValueError(
            f"it marks bands as bad that the model uses; train with --drop-bands {_ranges(bad)}"
        )
    return like


def _without_empty_bands(cube: Raster, layout: Layout, wanted: np.ndarray) -> Layout:
    """Leave out the bands that no wanted pixel has, which would leave no pixel valid."""
    bands = np.array(layout.bands)
    seen = np.zeros(len(bands), bool)
    for _, values, chosen in _boxes(cube, layout, wanted, 0):
        seen |= ~np.isnan(values[chosen]).all(axis=0)
        if seen.all():
            break
    return _with_bands(layout, bands[seen].tolist()) if seen.any() else layout


def _labels(cube: Raster, label_map: Raster) -> np.ndarray:
    """The map as whole numbers, with 0 where it has no data."""
    height, width, n_bands = label_map.shape
    name = f"the label map in {label_map.files[0].name}"
    if n_bands != 1:
        raise ValueError(f"{name} has {n_bands} bands; give a map with one band of class numbers")
    if (height, width) != cube.shape[:2]:
        raise ValueError(
            f"{name} is {height} x {width} pixels, but the cube is "
            f"{' x '.join(map(str, cube.shape))} (height x width x bands); give a map and a cube "
            "of one size, with their axes in that order"
        )
    if not same_place(cube, label_map):
        raise ValueError(
            f"{name} is georeferenced differently from the cube; resample it onto the cube's grid"
        )
    values = np.nan_to_num(label_map.read(slice(0, height), slice(0, width), [0])[:, :, 0])
    if has_fractions(values) or values.min() < 0:
        odd = values[(values < 0) | (values != np.round(values))][0]
        raise ValueError(f"{name} holds {odd:g}; number the classes from 1, with 0 for unlabelled")
    return values.astype(np.int64)


def _chosen(labels: np.ndarray, classes: list[int] | None, strict: bool) -> np.ndarray:
    present = np.unique(labels[labels > 0]).tolist()
    if not present:
        raise ValueError("its label map is 0 (unlabelled) everywhere; give a map with classes")
    if classes is None:
        return labels > 0
    absent = sorted({*classes} - {*present})
    if (strict and absent) or len(absent) == len(classes):
        raise ValueError(
            f"its label map has no class {listing(absent)}; its classes are {listing(present, 30)}"
        )
    return np.isin(labels, classes)


def _names(label_map: Raster, classes: list[int]) -> dict[int, str] | None:
    """Each class's name, with its number added where two would share one."""
    if not label_map.class_names:
        return None
    names = [label_map.class_names.get(label) or str(label) for label in classes]
    return {
        label: name if names.count(name) == 1 else f"{name} ({label})"
        for label, name in zip(classes, names, strict=True)
    }
