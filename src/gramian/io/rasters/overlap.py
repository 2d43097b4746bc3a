"""Whether pixels that are to be tested were seen in training, themselves or through a window."""

import zlib
from dataclasses import replace

import numpy as np

from gramian.io.dataset import Layout, Scene
from gramian.io.rasters.raster import Raster
from gramian.tuning.spatial import gaps

_N_SAMPLES = 16


def with_footprint(layout: Layout, scene: Scene) -> Layout:
    """`layout` with a record of the pixels in `scene`, and of the cube that they lie in."""
    checksum = _checksum(scene.cube, layout, scene.positions)
    return replace(layout, pixels=scene.positions.astype(np.int32), checksum=checksum)


def count_overlap(layout: Layout, scene: Scene) -> tuple[int, int]:
    """How many pixels of `scene` are among `layout.pixels`, and how many more share a window."""
    distance = _distances(layout, scene)
    shared = distance == 0
    return int(shared.sum()), int(np.sum(~shared & (distance < (layout.window or 1))))


def trained_on(layout: Layout, scene: Scene) -> np.ndarray:
    """Whether each pixel of `scene` is among `layout.pixels`."""
    return _distances(layout, scene) == 0


def _distances(layout: Layout, scene: Scene) -> np.ndarray:
    """From each pixel to the nearest of `layout.pixels`. They are infinite in another cube."""
    if (
        layout.pixels is None
        or np.any(layout.pixels.max(axis=0) >= scene.shape)
        or _checksum(scene.cube, layout, layout.pixels) != layout.checksum
    ):
        return np.full(len(scene.positions), np.inf)
    return gaps(scene.positions, layout.pixels)


def describe_overlap(n_shared: int, n_close: int, n_pixels: int) -> list[str]:
    """A sentence on the counts from `count_overlap`, unless both are 0."""
    parts = [f"{n_shared:,} were trained on"] if n_shared else []
    if n_close:
        parts.append(f"{n_close:,} have windows that overlap those of training pixels")
    effect = "so the scores are likely to be higher than on new ground"
    return [f"Of the {n_pixels:,} test pixels, {' and '.join(parts)}, {effect}."] if parts else []


def _checksum(cube: Raster, layout: Layout, positions: np.ndarray) -> int:
    """Of the values at some of `positions`, so that a copy in another format is recognised."""
    checksum, bands = 0, [band for band in layout.bands or () if band < cube.shape[2]]
    for row, column in positions[:: max(1, len(positions) // _N_SAMPLES)].tolist():
        spectrum = cube.read(slice(row, row + 1), slice(column, column + 1), bands)
        checksum = zlib.crc32(spectrum.astype("<f4").tobytes(), checksum)
    return checksum
