"""Products with CSR rows that end in an implied 1. With several outputs, each is a SIMD lane."""

from typing import NamedTuple

import numpy as np

from gramian.runtime.jit import as_written, compiled, inlined, raw
from gramian.runtime.simd import load_narrow, narrow_lanes, store


class Entries(NamedTuple):
    starts: np.ndarray  # int64
    columns: np.ndarray  # uint32
    values: np.ndarray  # float64


@compiled
def count_nonzeros(X: np.ndarray, counts: np.ndarray) -> None:
    (n_rows, width), X = X.shape, raw(X)
    for row in range(n_rows):
        count = 0
        for column in range(width):
            count += X[row * width + column] != 0
        counts[row] = count


@compiled
def copy_nonzeros(X: np.ndarray, entries: Entries) -> None:
    (n_rows, width), X = X.shape, raw(X)
    starts, columns, values = raw(entries)
    for row in range(n_rows):
        at, stop, column = starts[row], starts[row + 1], 0
        while at < stop and column < width:
            # Writing every value and keeping some is quicker than a branch on each.
            columns[at], values[at] = column, X[row * width + column]
            at += X[row * width + column] != 0
            column += 1


@compiled
def copy_rows(entries: Entries, rows: np.ndarray, out: np.ndarray) -> None:
    """Write some rows over the zeros of `out`."""
    as_written()
    count, width = out.shape
    (starts, columns, values), rows, out = raw((entries, rows, out))
    for k in range(count):
        out[k * width + width - 1] = 1
        for at in range(starts[rows[k]], starts[rows[k] + 1]):
            out[k * width + columns[at]] = values[at]


@compiled
def score_one(entries: Entries, w: np.ndarray, out: np.ndarray) -> None:
    as_written()
    n_rows, bias = entries.starts.size - 1, w[w.size - 1]
    (starts, columns, values), w, out = raw((entries, w, out))
    for row in range(n_rows):
        even, odd, at, stop = bias, 0.0, starts[row], starts[row + 1]
        while at + 1 < stop:
            even += values[at] * w[columns[at]]
            odd += values[at + 1] * w[columns[at + 1]]
            at += 2
        if at < stop:
            even += values[at] * w[columns[at]]
        out[row] = even + odd


@compiled
def pull_one(entries: Entries, residuals: np.ndarray, out: np.ndarray) -> None:
    as_written()
    n_rows, last = entries.starts.size - 1, out.size - 1
    (starts, columns, values), residuals, out = raw((entries, residuals, out))
    for row in range(n_rows):
        residual = residuals[row]
        out[last] += residual
        for at in range(starts[row], starts[row + 1]):
            out[columns[at]] += residual * values[at]


@compiled
def score_many(entries: Entries, W: np.ndarray, out: np.ndarray) -> None:
    """`W` is columns x lanes, and `out` rows x lanes."""
    as_written()
    n_rows, (width, stride) = entries.starts.size - 1, W.shape
    (starts, columns, values), W, out = raw((entries, W, out))
    for row in range(n_rows):
        for lane in range(0, stride, narrow_lanes(W)):
            even = load_narrow(W, (width - 1) * stride + lane)
            odd, at, stop = even * 0.0, starts[row], starts[row + 1]
            while at + 1 < stop:
                even = even + load_narrow(W, columns[at] * stride + lane) * values[at]
                odd = odd + load_narrow(W, columns[at + 1] * stride + lane) * values[at + 1]
                at += 2
            if at < stop:
                even = even + load_narrow(W, columns[at] * stride + lane) * values[at]
            store(out, row * stride + lane, even + odd)


@compiled
def pull_many(entries: Entries, residuals: np.ndarray, out: np.ndarray) -> None:
    """`residuals` is rows x lanes, and `out` columns x lanes."""
    as_written()
    n_rows, (width, stride) = entries.starts.size - 1, out.shape
    (starts, columns, values), residuals, out = raw((entries, residuals, out))
    for row in range(n_rows):
        for lane in range(0, stride, narrow_lanes(out)):
            residual = load_narrow(residuals, row * stride + lane)
            place = (width - 1) * stride + lane
            store(out, place, load_narrow(out, place) + residual)
            for at in range(starts[row], starts[row + 1]):
                place = columns[at] * stride + lane
                store(out, place, load_narrow(out, place) + residual * values[at])


@compiled
def score_fours(entries: Entries, W: np.ndarray, out: np.ndarray) -> None:
    """`score_many` for lanes in fours, whose `W` may fit the cache where whole vectors do not."""
    n_rows, (width, stride) = entries.starts.size - 1, W.shape
    (starts, columns, values), W, out = raw((entries, W, out))
    for row in range(n_rows):
        for lane in range(0, stride, 4):
            a = b = c = d = 0.0
            for at in range(starts[row], starts[row + 1]):
                place, value = columns[at] * stride + lane, values[at]
                a, b = a + W[place] * value, b + W[place + 1] * value
                c, d = c + W[place + 2] * value, d + W[place + 3] * value
            for step, total in enumerate((a, b, c, d)):
                out[row * stride + lane + step] = total + W[(width - 1) * stride + lane + step]


@inlined
def _add_four(out: np.ndarray, place: int, four: tuple[float, ...], factor: float) -> None:
    for step in range(4):
        out[place + step] += four[step] * factor


@compiled
def pull_fours(entries: Entries, residuals: np.ndarray, out: np.ndarray) -> None:
    """`pull_many` for lanes in fours."""
    n_rows, (width, stride) = entries.starts.size - 1, out.shape
    (starts, columns, values), R, out = raw((entries, residuals, out))
    for row in range(n_rows):
        for lane in range(0, stride, 4):
            first = row * stride + lane
            four = R[first], R[first + 1], R[first + 2], R[first + 3]
            _add_four(out, (width - 1) * stride + lane, four, 1.0)
            for at in range(starts[row], starts[row + 1]):
                _add_four(out, columns[at] * stride + lane, four, values[at])


@compiled
def add_squares(entries: Entries, rows: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """Add weight x x' for some rows, whose columns must rise, to the lower triangle of `out`."""
    as_written()
    count, width = rows.size, len(out)
    (starts, columns, values), rows, weights, out = raw((entries, rows, weights, out))
    last = (width - 1) * width
    for k in range(count):
        start = starts[rows[k]]
        out[last + width - 1] += weights[k]
        for at in range(start, starts[rows[k] + 1]):
            scaled, line = weights[k] * values[at], columns[at] * width
            out[last + columns[at]] += scaled
            for other in range(start, at + 1):
                out[line + columns[other]] += scaled * values[other]
