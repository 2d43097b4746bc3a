"""Compiled kernel values, for rows against a panel of other rows.

A panel holds as many rows as a wide vector has lanes, transposed: one vector a feature, and a
last one for the rows' own terms. Each stored entry of a row then costs one vector operation, so
zeros cost nothing, and the curve is applied before the sum leaves the registers.
"""

from typing import NamedTuple

import numpy as np

from gramian.kernels.curves import apply_curve
from gramian.kernels.curves.base import Formula, Pairing
from gramian.runtime.jit import as_written, compiled, raw, subroutine
from gramian.runtime.simd import (
    DOUBLE_LANES,
    filled,
    load_double,
    load_wide,
    magnitude,
    store,
    wide_lanes,
)

TILE_ROWS = 128
_DOT, _SQUARED = int(Pairing.DOT), int(Pairing.SQUARED)


class Rows(NamedTuple):
    """Rows in CSR form. If `full`, every entry is stored and `columns` is empty.

    `cuts` is `starts` made finer: it splits each row into `bands` runs of columns.
    """

    values: np.ndarray
    columns: np.ndarray
    starts: np.ndarray
    own: np.ndarray
    width: int
    cuts: np.ndarray
    bands: int
    full: bool


class Weights(NamedTuple):
    """A CSR matrix of outputs x rows, its columns sorted, with room for a cursor an output."""

    values: np.ndarray
    columns: np.ndarray
    starts: np.ndarray
    cursors: np.ndarray


@subroutine
def pack(points: Rows, ids: np.ndarray, first: int, last: int, panels: np.ndarray) -> None:
    """Lay the rows `ids[first:last]` out as consecutive panels."""
    as_written()
    lanes = wide_lanes(panels)
    size = (points.width + 1) * lanes
    zero = filled(load_wide(panels, 0), 0.0)
    for position in range(last - first):
        base = position // lanes * size + position % lanes
        if position % lanes == 0:
            for at in range(base, base + size, lanes):
                store(panels, at, zero)
        row = ids[first + position]
        start = points.starts[row]
        for k in range(start, points.starts[row + 1]):
            column = k - start if points.full else points.columns[k]
            panels[base + column * lanes] = points.values[k]
        panels[base + size - lanes] = points.own[row]


@subroutine
def fill(
    formula: Formula,
    points: Rows,
    ids: np.ndarray,
    first: int,
    last: int,
    panels: np.ndarray,
    count: int,
    out: np.ndarray,
    at: int,
    stride: int,
) -> None:
    """From `out[at]` on, one line each for rows `ids[first:last]` against `count` packed rows."""
    as_written()
    lanes = wide_lanes(panels)
    values, columns = points.values, points.columns
    bands, zero = points.bands, filled(load_wide(panels, 0), 0.0)
    for column in range(0, count, lanes):
        base = column * (points.width + 1)
        for band in range(bands):
            for position in range(first, last):
                row, place = ids[position], at + (position - first) * stride + column
                start, stop = points.cuts[row * bands + band], points.cuts[row * bands + band + 1]
                total, feature = zero, base
                if formula.pairing == _DOT:
                    for k in range(start, stop):
                        total = total + load_wide(panels, base + columns[k] * lanes) * values[k]
                    if band:  # added last, so that most of the rounding is of small numbers
                        total = total + load_wide(out, place)
                    if band < bands - 1:
                        store(out, place, total)
                        continue
                    own = load_wide(panels, base + points.width * lanes)
                    total = total + (own + points.own[row])
                elif formula.pairing == _SQUARED:
                    for k in range(start, stop):
                        difference = values[k] - load_wide(panels, feature)
                        total = total + difference * difference
                        feature += lanes
                else:
                    for k in range(start, stop):
                        total = total + magnitude(values[k] - load_wide(panels, feature))
                        feature += lanes
                store(out, place, apply_curve(formula, total))


@subroutine
def combine(
    weights: Weights,
    first: int,
    last: int,
    tile: np.ndarray,
    stride: int,
    out: np.ndarray,
    shape: tuple[int, int],
    at: int,
) -> None:
    """out[:, at : at + stride] += weights[:, first:last] @ tile, summed in float64.

    Successive calls must walk through the rows in order, from 0.
    """
    as_written()
    for output in range(shape[0]):
        start = weights.cursors[output] if first else weights.starts[output]
        stop = start
        while stop < weights.starts[output + 1] and weights.columns[stop] < last:
            stop += 1
        weights.cursors[output] = stop
        if stop > start:
            for column in range(0, stride, DOUBLE_LANES):
                place = output * shape[1] + at + column
                total = load_wide(out, place)
                for k in range(start, stop):
                    line = (weights.columns[k] - first) * stride
                    total = total + load_double(tile, line + column) * weights.values[k]
                store(out, place, total)


@compiled
def panel_product(
    formula: Formula,
    left: Rows,
    rows: np.ndarray,
    right: Rows,
    columns: np.ndarray,
    weights: Weights,
    panel: np.ndarray,
    tile: np.ndarray,
    out: np.ndarray,
    at: int,
) -> None:
    """out[:, at:] += weights @ K(left[rows], right[columns]), a cache-sized tile at a time."""
    as_written()
    n_rows, n_columns, shape = rows.size, columns.size, out.shape
    left, rows, right, columns = raw((left, rows, right, columns))
    weights, panel, tile, out = raw((weights, panel, tile, out))
    lanes, origin = wide_lanes(panel), np.int64(0)
    for column in range(0, n_columns, lanes):
        end = column + lanes if column + lanes < n_columns else n_columns
        pack(right, columns, column, end, panel)
        for first in range(0, n_rows, TILE_ROWS):
            last = first + TILE_ROWS if first + TILE_ROWS < n_rows else n_rows
            fill(formula, left, rows, first, last, panel, lanes, tile, origin, lanes)
            combine(weights, first, last, tile, lanes, out, shape, at + column)


@compiled
def panel_block(
    formula: Formula, points: Rows, ids: np.ndarray, panels: np.ndarray, out: np.ndarray
) -> None:
    """out = K(points[ids], the packed rows) or, if `out` is empty, pack points[ids] instead.

    The two jobs share a function because each one more costs the first fit a fifth of a second.
    """
    count, width, origin = ids.size, out.shape[1], np.int64(0)
    points, ids, panels, out = raw((points, ids, panels, out))
    if width:
        fill(formula, points, ids, origin, count, panels, width, out, origin, width)
    else:
        pack(points, ids, origin, count, panels)
