"""A cube or a label map, whatever file holds it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np


@dataclass(frozen=True)
class Raster:
    """Height x width x bands of numbers, to be read a box at a time.

    Attributes
    ----------
    box : gives the values in a slice of rows and one of columns. Masked values are missing.
    files : those that hold it, with the values' own first.
    no_data : the value that stands for a missing one.
    envi_place : an ENVI header's georeferencing fields, as written.
    gdal_place : a GeoTIFF's georeferencing, as `rasterio.open` takes it.
    label_map : a map that is stored in the same file as the cube.
    """

    shape: tuple[int, int, int]
    box: Callable[[slice, slice], np.ndarray]
    files: tuple[Path, ...]
    no_data: float | None = None
    bad_bands: tuple[int, ...] = ()
    class_names: Mapping[int, str] = field(default_factory=dict)
    envi_place: Mapping[str, str] = field(default_factory=dict)
    gdal_place: Mapping[str, Any] = field(default_factory=dict)
    label_map: Self | None = None

    def read(self, rows: slice, columns: slice, bands: list[int]) -> np.ndarray:
        """A box of the given bands, as floats with NaN for whatever is missing."""
        stored = self.box(rows, columns)
        if len(bands) < self.shape[2]:
            stored = stored[:, :, bands]
        plain = np.ma.getdata(stored)
        values = np.array(plain, dtype=np.result_type(plain.dtype, np.float32), order="C")
        if np.ma.is_masked(stored):
            values[np.ma.getmask(stored)] = np.nan
        if plain.dtype.kind == "f":
            values[np.isinf(values)] = np.nan
        if self.no_data is not None:
            # Rounded as the values are: a header writes float32's lowest as -3.4028235e+38.
            with np.errstate(over="ignore"):
                values[values == values.dtype.type(self.no_data)] = np.nan
        return values


def is_transparency(band: np.ndarray) -> bool:
    """Whether a band that is flagged as alpha is mostly either clear or fully opaque.

    The flag says little, as GDAL gives it to the fourth of any four bands of bytes.
    """
    opaque = band.max()
    return opaque in (1, 255, 65535) and 2 * np.sum(band == opaque) > np.count_nonzero(band)
