"""Where a raster lies on the ground: converting between ENVI's and GDAL's terms, and comparing."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gramian.io.rasters import envi, geotiff
from gramian.io.rasters.raster import Raster
from gramian.io.text.decoding import is_number

_TOLERANCE = 0.1  # of a pixel, since headers round their numbers
_ONE_PIXEL = {"samples": 1, "lines": 1, "bands": 1, "data type": 1, "interleave": "bsq"}


def for_gdal(raster: Raster) -> Mapping[str, Any]:
    if not raster.envi_place:
        return raster.gdal_place
    with geotiff.using_rasterio() as rasterio, tempfile.TemporaryDirectory() as folder:
        header = envi.header_text({**_ONE_PIXEL, **raster.envi_place})
        Path(folder, "place.hdr").write_text(header, encoding="utf-8")
        Path(folder, "place.img").write_bytes(bytes(8))
        with rasterio.open(Path(folder, "place.img"), driver="ENVI") as file:
            return geotiff.place_of(file)


def for_envi(raster: Raster) -> Mapping[str, str]:
    if not raster.gdal_place:
        return raster.envi_place
    size = {"width": 2, "height": 2, "count": 1, "dtype": "uint8"}
    with geotiff.using_rasterio() as rasterio, tempfile.TemporaryDirectory() as folder:
        rasterio.open(Path(folder, "place.img"), "w", "ENVI", **size, **raster.gdal_place).close()
        return envi.place_in(envi.read_fields(Path(folder, "place.hdr")))


def same_place(first: Raster, second: Raster) -> bool:
    """Whether rasters of one size cover the same ground, as far as both of them say."""
    if not all("map info" in r.envi_place or r.gdal_place for r in (first, second)):
        return True
    if first.envi_place and second.envi_place:
        (one, words), (other, other_words) = map(_map_info, (first, second))
        return words == other_words and _corners_agree(one, other, first.shape)
    places = for_gdal(first), for_gdal(second)
    systems = [place["crs"] for place in places if "crs" in place]
    if len(systems) == 2 and systems[0] != systems[1] and not _alike(*systems):
        return False
    grids = [np.reshape(place["transform"][:6], (2, 3)) for place in places if "transform" in place]
    return len(grids) < 2 or _corners_agree(grids[0], grids[1], first.shape)


def _alike(one: Any, other: Any) -> bool:
    """A coordinate system has many spellings, which differ in names and in the order of axes."""
    return bool(one.to_dict() == other.to_dict())


def _corners_agree(one: np.ndarray, other: np.ndarray, shape: tuple[int, ...]) -> bool:
    """Each grid is the 2 x 3 matrix from (column, row, 1) to the ground."""
    corners = np.array([[0, shape[1], 0], [0, 0, shape[0]], [1, 1, 1]])
    pixel = np.linalg.norm(one[:, :2], axis=0).min()
    return bool(np.abs((one - other) @ corners).max() <= _TOLERANCE * pixel)


def _map_info(raster: Raster) -> tuple[np.ndarray, list[str]]:
    """The grid, and the words that name the projection, its zone and its datum."""
    items = raster.envi_place["map info"].strip("{}").lower().replace(" ", "").split(",")
    options = dict(item.split("=", 1) for item in items if "=" in item)
    numbers = [*items[1:7], options.get("rotation", "0")]
    if len(numbers) < 7 or not all(map(is_number, numbers)):
        raise ValueError(f"the map info of {raster.files[-1].name} lacks numbers; correct it")
    column, row, east, north, across, down, angle = map(float, numbers)
    cosine, sine = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    steps = np.array([[cosine, sine], [sine, -cosine]]) * [across, down]
    origin = np.array([east, north]) - steps @ [column - 1, row - 1]
    words = [item.replace("-", "") for item in (items[0], *items[7:]) if "=" not in item]
    return np.column_stack([steps, origin]), words
