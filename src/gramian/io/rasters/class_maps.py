"""Writing a class map as ENVI or GeoTIFF, in the place of the cube that it came from."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gramian.io.atomic import check_output, replacing
from gramian.io.rasters import envi, geotiff, places
from gramian.io.rasters.raster import Raster

ENVI_SUFFIXES = (".hdr", ".img", ".dat")
GEOTIFF_SUFFIXES = (".tif", ".tiff")
LARGEST_LABEL = 2**16 - 1  # Both formats keep a colour for every value up to the largest.

_LIST_MARKS = str.maketrans(",{}\n\r", ";()  ")


@dataclass(frozen=True)
class Legend:
    """Each class's pixel value, name, and red, green and blue from 0 to 255. No data is 0."""

    labels: Sequence[int]
    names: Sequence[str]
    colours: Sequence[tuple[int, ...]]

    def pixels(self, indices: np.ndarray) -> np.ndarray:
        values = np.array([*self.labels, 0])  # The index -1 takes the last.
        return values.astype(np.min_scalar_type(values.max()))[indices]


def check_destination(path: Path, inputs: Iterable[Path]) -> None:
    """Raise ValueError now if a map could not be written to `path` without harm."""
    inputs = list(inputs)
    check_output(path, inputs)
    if path.suffix.lower() in GEOTIFF_SUFFIXES:
        geotiff.require_rasterio()
    elif path.suffix.lower() in ENVI_SUFFIXES:
        header, data = _pair(path)
        for file in header, data:
            check_output(file, inputs)
        for other in envi.data_files_of(header):
            if other != data and envi.header_of(other) in (header, None):
                raise ValueError(
                    f"{header} would also be taken for the header of {other}; "
                    "choose another name for the output"
                )


def writer(path: Path, legend: Legend, cube: Raster) -> Callable[[np.ndarray], None]:
    """What writes a map of `cube`. Georeferencing that cannot be converted fails here, early."""
    if path.suffix.lower() in GEOTIFF_SUFFIXES:
        return partial(_write_geotiff, path, legend, places.for_gdal(cube))
    return partial(_write_envi, path, legend, places.for_envi(cube))


def _write_envi(path: Path, legend: Legend, place: Mapping[str, str], indices: np.ndarray) -> None:
    pixels, n_values = legend.pixels(indices), max(legend.labels) + 1
    names = ["Unclassified", *(f"Unused {value}" for value in range(1, n_values))]
    colours = np.full((n_values, 3), 255)  # No data is white, since a class may be black.
    for label, name, colour in zip(legend.labels, legend.names, legend.colours, strict=True):
        names[label], colours[label] = name.translate(_LIST_MARKS), colour
    fields = {
        "samples": pixels.shape[1],
        "lines": pixels.shape[0],
        "bands": 1,
        "header offset": 0,
        "file type": "ENVI Classification",
        "data type": 1 if pixels.dtype == np.uint8 else 12,
        "interleave": "bsq",
        "byte order": 0,
        "data ignore value": 0,
        "classes": n_values,
        **place,
        # A line a class, because GDAL stops reading a header at a very long line.
        "class names": [f"\n {name}" for name in names],
        "class lookup": [f"\n {red},{green},{blue}" for red, green, blue in colours],
    }
    header, data = _pair(path)
    with replacing(header) as header_file, replacing(data) as data_file:
        header_file.write(envi.header_text(fields).encode())
        data_file.write(pixels.astype(pixels.dtype.newbyteorder("<")).tobytes())


def _write_geotiff(
    path: Path, legend: Legend, place: Mapping[str, Any], indices: np.ndarray
) -> None:
    pixels = legend.pixels(indices)
    size = {"height": pixels.shape[0], "width": pixels.shape[1], "count": 1, "dtype": pixels.dtype}
    colours = dict(zip(legend.labels, legend.colours, strict=True))
    tags = dict(zip((f"{geotiff.CLASS_TAG}{n}" for n in legend.labels), legend.names, strict=True))
    with geotiff.using_rasterio() as rasterio, rasterio.MemoryFile() as memory:
        with memory.open(driver="GTiff", nodata=0, compress="deflate", **size, **place) as raster:
            raster.write_colormap(1, {0: (255, 255, 255, 0), **colours})
            raster.update_tags(1, **tags)
            raster.write(pixels, 1)
        with replacing(path) as file:
            file.write(memory.read())


def _pair(path: Path) -> tuple[Path, Path]:
    if path.suffix.lower() != ".hdr":
        return envi.header_of(path) or path.with_suffix(".hdr"), path
    named = Path(path.stem).suffix.lower() in envi.DATA_SUFFIXES[1:]  # as in map.img.hdr
    return path, path.with_suffix("" if named else ".img")
