"""GeoTIFF rasters, through rasterio."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from gramian.io.dataset import Layout, Request
from gramian.io.rasters.raster import Raster, is_transparency

# Band tags such as CLASS_3=Wheat name a map's classes.
CLASS_TAG = "CLASS_"

_SAMPLE_SIDE = 1024


def recognises(head: bytes) -> bool:
    return head.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"))


def require_rasterio() -> Any:
    try:
        import rasterio
    except ImportError:
        raise ValueError("GeoTIFF needs rasterio; run: pip install rasterio") from None
    return rasterio


@contextmanager
def using_rasterio() -> Iterator[Any]:
    rasterio = require_rasterio()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rasterio.errors.NotGeoreferencedWarning)
        try:
            yield rasterio
        except rasterio.errors.RasterioError as error:
            cause = error.__cause__ or error
            raise ValueError(f"rasterio failed ({cause}); check that the file is whole") from error


def read(path: Path, request: Request) -> Raster:
    with using_rasterio() as rasterio, rasterio.open(path.resolve(), driver="GTiff") as file:
        if "complex" in file.dtypes[0]:
            raise ValueError("it holds complex numbers; save their magnitudes instead")
        masking = {flag.name for flags in file.mask_flag_enums for flag in flags}
        has_mask = "per_dataset" in masking and "alpha" not in masking
        alpha = _transparency_band(file, request.like)
        bands = [band for band in file.indexes if band != alpha]
        tags = {name.removeprefix(CLASS_TAG): value for name, value in file.tags(1).items()}
        shape, no_data, place = (file.height, file.width, len(bands)), file.nodata, place_of(file)

    def box(rows: slice, columns: slice) -> np.ndarray:
        # Opened anew each time, which also empties GDAL's cache of blocks.
        with using_rasterio() as rasterio, rasterio.open(path.resolve(), driver="GTiff") as file:
            window = rasterio.windows.Window.from_slices(rows, columns)
            values = np.moveaxis(file.read(bands, window=window), 0, 2)
            masks = [file.read_masks(1, window=window)] if has_mask else []
            masks += [file.read(alpha, window=window)] if alpha else []
            if not masks:
                return values
            hidden = ~np.all(masks, axis=0)[:, :, None]
            return np.ma.masked_array(values, np.broadcast_to(hidden, values.shape))

    names = {int(label): name for label, name in tags.items() if label.isdecimal()}
    return Raster(shape, box, (path,), no_data=no_data, class_names=names, gdal_place=place)


def read_map(path: Path, request: Request) -> Raster:
    return read(path, replace(request, like=None))  # the model's bands are not the map's


def _transparency_band(file: Any, like: Layout | None) -> int | None:
    """The number of the band that only hides pixels. A model's count of bands settles a doubt."""
    flagged = [band for band in file.indexes if file.colorinterp[band - 1].name == "alpha"]
    n_wanted = like and (like.n_bands or like.n_features)
    if not flagged or n_wanted == file.count:
        return None
    if like is not None and like.n_bands == file.count - 1:
        return flagged[-1]
    sample = file.read(flagged[-1], out_shape=tuple(np.minimum(file.shape, _SAMPLE_SIDE)))
    return flagged[-1] if is_transparency(sample) else None


def place_of(file: Any) -> dict[str, Any]:
    """An open raster's georeferencing, as the arguments that would write it."""
    points, points_crs = file.gcps
    place = {
        "crs": file.crs or points_crs,
        "transform": None if file.transform.is_identity else file.transform,
        "gcps": points or None,
        "rpcs": file.rpcs,
    }
    return {name: value for name, value in place.items() if value is not None}
