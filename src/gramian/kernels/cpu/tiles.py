"""Blocks and products of kernel values between two sets of points, however they are stored."""

from typing import Any

import numpy as np
from scipy import sparse

from gramian.kernels.cpu import inverted, panels
from gramian.kernels.cpu.panels import Weights, combine
from gramian.kernels.cpu.points import PANEL_WIDTH, Points, Storage
from gramian.kernels.curves import apply_curve
from gramian.kernels.curves.base import Formula
from gramian.runtime import costs
from gramian.runtime.jit import as_written, compiled, raw
from gramian.runtime.simd import aligned_empty, lanes, load_wide, padded, store, wide_lanes
from gramian.runtime.threads import Workers, spans


def uses_panels(points: Points) -> bool:
    return points.encoding.storage in (Storage.DIFFERENCES, Storage.NONZEROS)


def value_cost(points: Points) -> float:
    """Rough seconds for one kernel value. Choices rest on such estimates, never on the clock."""
    if points.encoding.storage == Storage.INVERTED:
        nanoseconds = 1.0 + 0.03 * points.entries
    else:
        spills = uses_panels(points) and points.rows.width > PANEL_WIDTH
        nanoseconds = 0.4 + (0.04 if spills else 0.026) * points.entries
    return nanoseconds * costs.NANOSECOND * points.dtype.itemsize / 4


def product_cost(points: Points, n_rows: float, n_weights: float) -> float:
    """Rough seconds for one column of a `product`."""
    return n_rows * value_cost(points) + n_weights * costs.WEIGHTED_VALUE


def tasks(count: int, seconds_each: float, multiple: int, workers: Workers) -> list[slice]:
    """Split `count` items so that every thread gets a few tasks of a sensible length."""
    shortest, longest = costs.SHORTEST_TASK, costs.LONGEST_TASK
    seconds = count * seconds_each
    each = 6 if seconds < 0.01 else 2  # on a short job, a thread that wakes late still gets some
    share = min(each * workers.count, int(seconds / shortest)) if workers.count > 1 else 1
    size = -(-count // max(1, share, int(seconds / longest)))
    return spans(count, max(multiple, size + -size % multiple))


@compiled
def finish(formula: Formula, row_own: np.ndarray, column_own: np.ndarray, out: np.ndarray) -> None:
    as_written()
    n_rows, stride = out.shape
    row_own, column_own, out = raw((row_own, column_own, out))
    for row in range(n_rows):
        for column in range(0, stride, wide_lanes(out)):
            paired = load_wide(out, row * stride + column) + (
                load_wide(column_own, column) + row_own[row]
            )
            store(out, row * stride + column, apply_curve(formula, paired))


@compiled
def _combine(
    weights: Weights, first: int, last: int, tile: np.ndarray, out: np.ndarray, at: int
) -> None:
    combine(raw(weights), first, last, raw(tile), tile.shape[1], raw(out), out.shape, at)


def _lines(matrix: Any, ids: np.ndarray) -> Any:
    """`matrix[ids]`, without a copy if they are consecutive."""
    consecutive = len(ids) and ids[-1] - ids[0] == len(ids) - 1 and (ids[1:] > ids[:-1]).all()
    return matrix[ids[0] : ids[-1] + 1] if consecutive else matrix[ids]


class Columns:
    """Some points, packed once as the columns of any number of blocks."""

    def __init__(self, points: Points, ids: np.ndarray) -> None:
        self.count, self.stride = len(ids), padded(len(ids), points.dtype)
        self._packed: Any
        if uses_panels(points):
            self._packed = aligned_empty(self.stride * (points.rows.width + 1), points.dtype)
            nothing = np.empty((0, 0), points.dtype)
            panels.panel_block(points.encoding.formula, points.rows, ids, self._packed, nothing)
            return
        self._own = np.zeros(self.stride, points.dtype)
        self._own[: self.count] = points.rows.own[ids]
        self._packed = _lines(points.matrix, ids)
        if sparse.issparse(self._packed):
            self._packed = inverted.invert(self._packed, self.stride)

    def fill(self, left: Points, rows: np.ndarray, out: np.ndarray) -> None:
        """Write K(left[rows], these points) into `out`, which is `stride` wide."""
        formula = left.encoding.formula
        if uses_panels(left):
            panels.panel_block(formula, left.rows, rows, self._packed, out)
            return
        if left.encoding.storage == Storage.INVERTED:
            inverted.pair(formula.pairing, left.rows, rows, self._packed, out)
        else:
            with np.errstate(over="ignore", invalid="ignore"):
                np.matmul(_lines(left.matrix, rows), self._packed.T, out=out[:, : self.count])
            out[:, self.count :] = 0
        finish(formula, left.rows.own[rows], self._own, out)


def empty_block(n_rows: int, n_columns: int, dtype: np.dtype) -> np.ndarray:
    stride = padded(n_columns, dtype)
    return aligned_empty(n_rows * stride, dtype).reshape(n_rows, stride)


def fill_block(
    left: Points, rows: np.ndarray, columns: Columns, out: np.ndarray, workers: Workers
) -> None:
    """`columns.fill`, shared among the threads."""
    step = panels.TILE_ROWS  # fixed, since BLAS rounds differently in other shapes

    multiple = step if left.encoding.storage == Storage.MATRIX else 16

    def run(task: slice) -> None:
        for part in spans(task.stop - task.start, step):
            columns.fill(left, rows[task][part], out[task][part])

    workers.map(run, tasks(len(rows), columns.count * value_cost(left), multiple, workers))


def as_weights(weights: np.ndarray | sparse.csr_array) -> Weights:
    """One output's weights, or a sparse matrix of outputs x rows with sorted columns."""
    if isinstance(weights, np.ndarray):
        count = len(weights)
        return Weights(weights, np.arange(count), np.array([0, count]), np.empty(1, np.int64))
    columns, starts = weights.indices.astype(np.int64), weights.indptr.astype(np.int64)
    return Weights(weights.data, columns, starts, np.empty(weights.shape[0], np.int64))


def product(
    weights: Weights,
    left: Points,
    rows: np.ndarray,
    right: Points,
    columns: np.ndarray,
    workers: Workers,
) -> np.ndarray:
    """weights @ K(left[rows], right[columns]) in float64, with no block stored."""
    dtype, width = left.dtype, lanes(left.dtype)
    out = np.zeros((len(weights.cursors), padded(len(columns), dtype)))

    def by_panels(task: slice) -> None:
        mine = weights._replace(cursors=np.empty_like(weights.cursors))
        room = aligned_empty((panels.TILE_ROWS + left.rows.width + 1) * width, dtype)
        tile, panel = room[: panels.TILE_ROWS * width], room[panels.TILE_ROWS * width :]
        operands = left.rows, rows, right.rows, columns[task]
        panels.panel_product(left.encoding.formula, *operands, mine, panel, tile, out, task.start)

    def by_tiles(task: slice) -> None:
        mine = weights._replace(cursors=np.empty_like(weights.cursors))
        height, breadth = (64, 4096) if left.encoding.storage == Storage.INVERTED else (1024, step)
        for part in spans(task.stop - task.start, breadth):
            packed = Columns(right, columns[task][part])
            room = empty_block(min(height, len(rows)), packed.count, dtype)
            for lines in spans(len(rows), height):
                workers.check()
                tile = room[: lines.stop - lines.start]
                packed.fill(left, rows[lines], tile)
                at = task.start + part.start
                _combine(mine, lines.start, lines.stop, tile, out, at)

    seconds_each = product_cost(left, len(rows), len(weights.values))
    # BLAS rounds differently in other shapes, so they depend on the job and not on the threads.
    halves = len(columns) < 2048 and len(columns) * seconds_each > costs.USUAL_TASK
    step = padded(-(-len(columns) // (2 + 2 * (len(columns) > 1024))), dtype) if halves else 512
    if uses_panels(left):
        workers.map(by_panels, tasks(len(columns), seconds_each, width, workers))
    else:
        workers.map(by_tiles, tasks(len(columns), seconds_each, step, workers))
    return out[:, : len(columns)]
