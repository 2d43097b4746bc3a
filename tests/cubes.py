"""A small scene, and the libraries' own writers for it."""

import numpy as np
import rasterio
from spectral.io import envi

UTM = {"crs": "EPSG:32616", "transform": rasterio.Affine(20, 0, 500000, 0, -20, 4480000)}
MAP_INFO = ["UTM", 1, 1, 500000, 4480000, 20, 20, 16, "North", "WGS-84"]


def scene(labels=(2, 5, 9)):
    """A 24 x 18 x 6 cube of three upright fields, and its map with the top row unlabelled."""
    rng = np.random.default_rng(0)
    fields = np.broadcast_to(np.arange(18) // 6, (24, 18))
    cube = rng.integers(100, 900, (3, 6))[fields] + rng.integers(0, 20, (24, 18, 6))
    truth = np.array(labels)[fields]
    truth[0] = 0
    return cube.astype(np.int16), truth


def write_envi(header, values, fields=None, **options):
    envi.save_image(
        str(header), np.atleast_3d(values), metadata=fields or {}, force=True, **options
    )
    return header


def write_tiff(path, values, mask=None, **options):
    bands = np.moveaxis(np.atleast_3d(values), 2, 0)
    size = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    with rasterio.open(path, "w", "GTiff", dtype=bands.dtype, **size, **UTM | options) as file:
        file.write(bands)
        if mask is not None:
            file.write_mask(mask)
    return path


def windows_touch(first, second, window):
    """Whether any pixel lies in the windows of both sets of positions, found by listing them."""
    reach = range(-(window // 2), window // 2 + 1)
    one, other = (
        {
            (row + down, column + across)
            for row, column in part
            for down in reach
            for across in reach
        }
        for part in (first.tolist(), second.tolist())
    )
    return bool(one & other)
