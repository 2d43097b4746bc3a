"""From a model and a cube to the file of a class map."""

import os
from pathlib import Path

import numpy as np

from gramian.io.dataset import Request, listing
from gramian.io.formats import open_data
from gramian.io.model_file import Model
from gramian.io.rasters import class_maps
from gramian.io.rasters.raster import Raster
from gramian.io.text.labels import as_numbers
from gramian.studies.prediction import classify_cube, require_classes, spell

_PICTURE_SUFFIXES = (".png", ".svg", ".pdf")
MAP_SUFFIXES = (*_PICTURE_SUFFIXES, *class_maps.ENVI_SUFFIXES, *class_maps.GEOTIFF_SUFFIXES)


def save_class_map(
    model: Model,
    cube: Raster | str | os.PathLike[str],
    path: str | os.PathLike[str],
    *,
    progress: bool = False,
) -> np.ndarray:
    """Classify every pixel of `cube`, and write a picture, ENVI or GeoTIFF, as `path` ends.

    Returns
    -------
    indices : height x width indices into the model's classes, with -1 where there is no data.

    Examples
    --------
    >>> truth = np.repeat([[1, 2]], 32, axis=0).repeat(16, axis=1)
    >>> cube = truth[:, :, None] + np.random.default_rng(0).normal(0, 0.1, (32, 32, 3))
    >>> np.savez("scene.npz", cube=cube, gt=truth)
    >>> model = gramian.train(gramian.read("scene.npz").take(slice(0, None, 11)), "lssvm")
    >>> save_class_map(model, "scene.npz", "map.hdr")[0, ::16].tolist()
    [0, 1]
    """
    path, suffix = Path(path), Path(path).suffix.lower()
    if suffix not in MAP_SUFFIXES:
        raise ValueError(f"cannot write a map as {path}; end its name in {', '.join(MAP_SUFFIXES)}")
    if not isinstance(cube, Raster):
        found = open_data(Path(cube), Request(part="test", like=model.layout, labelled=False))
        if not isinstance(found, Raster):
            raise ValueError(f"{cube} holds rows of features, and a class map needs a cube")
        cube = found
    class_maps.check_destination(path, cube.files)
    names = spell(model, require_classes(model))
    if suffix in _PICTURE_SUFFIXES:
        indices = classify_cube(model, cube, progress=progress)
        _draw(path, indices, list(names))
        return indices

    legend = class_maps.Legend(_pixel_values(model), names, _colours(len(names)))
    write = class_maps.writer(path, legend, cube)
    indices = classify_cube(model, cube, progress=progress)
    write(indices)
    return indices


def _pixel_values(model: Model) -> list[int]:
    numbers = as_numbers(model.estimator.classes_)
    if not np.isin(numbers, np.arange(1, class_maps.LARGEST_LABEL + 1)).all():
        raise ValueError(
            f"a raster needs classes numbered from 1 to {class_maps.LARGEST_LABEL}, but the model "
            f"has {listing(model.estimator.classes_, 5)}; write a .png or CSV file instead"
        )
    return numbers.astype(int).tolist()


def _colours(count: int) -> list[tuple[int, ...]]:
    from gramian.report import style

    return [tuple(bytes.fromhex(colour[1:])) for colour in style.colours(count)]


def _draw(path: Path, indices: np.ndarray, names: list[str]) -> None:
    from matplotlib.figure import Figure

    from gramian.report import maps, style

    # The picture is cropped to what is drawn, so the legend below needs no room of its own.
    longest = np.clip(max(indices.shape) / 100, 7, 16)
    height, width = longest * np.array(indices.shape) / max(indices.shape)
    figure = Figure(figsize=(max(width, 5), max(height, 1)))
    maps.class_map(indices, names, figure.add_subplot())
    style.save_figure(figure, path)
