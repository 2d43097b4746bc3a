"""The rows of one square block of K, each computed when compiled code first asks for it."""

from typing import NamedTuple

import numpy as np

from gramian.kernels.cpu.panels import Rows, fill, pack
from gramian.kernels.curves.base import Formula
from gramian.runtime.jit import as_written, subroutine


class RowSource(NamedTuple):
    """Where rows come from: the `stored` matrix if its `width` is not 0, or else the points."""

    formula: Formula
    points: Rows
    stored: np.ndarray
    width: int


class RowCache(NamedTuple):
    """Row i of the block is line `slots[i]` of `values`, or is missing if that is -1."""

    source: RowSource
    panels: np.ndarray
    values: np.ndarray
    slots: np.ndarray
    state: np.ndarray  # the number of lines in use, and whether `panels` is packed


@subroutine
def add_row(cache: RowCache, ids: np.ndarray, first: int, last: int, i: int, stride: int) -> None:
    """Compute row i of the block of `ids[first:last]` into the next line, `stride` long."""
    as_written()
    formula, points, stored, width = cache.source
    at = cache.state[0] * stride
    cache.slots[i] = cache.state[0]
    cache.state[0] += 1
    if width:
        for t in range(stride):
            inside = first + t < last
            cache.values[at + t] = stored[ids[first + i] * width + ids[first + t]] if inside else 0
    else:
        if not cache.state[1]:
            pack(points, ids, first, last, cache.panels)
            cache.state[1] = 1
        row = first + i
        fill(formula, points, ids, row, row + 1, cache.panels, stride, cache.values, at, stride)
