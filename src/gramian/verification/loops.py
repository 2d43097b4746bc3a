"""The compiled loops of verification. All arrays are C-ordered."""

import numpy as np

from gramian.runtime.jit import as_written, compiled, inlined_sum, raw, subroutine
from gramian.runtime.simd import (
    aligned_empty,
    filled,
    lanes,
    largest,
    load_wide,
    magnitude,
    padded,
    store,
    wide_lanes,
)

# `first` and `second` below are where two rows begin in flat arrays.


@inlined_sum
def _squared(A: np.ndarray, first: int, B: np.ndarray, second: int, width: int) -> float:
    total = 0.0
    for j in range(width):
        gap = A[first + j] - B[second + j]
        total += gap * gap
    return total


@inlined_sum
def _absolute(
    A: np.ndarray, first: int, B: np.ndarray, second: int, weights: np.ndarray, width: int
) -> float:
    total = 0.0
    for j in range(width):
        total += weights[j] * abs(A[first + j] - B[second + j])
    return total


@inlined_sum
def _with_own_terms(
    A: np.ndarray, first: int, B: np.ndarray, second: int, weights: np.ndarray, width: int
) -> float:
    total = 0.0
    for j in range(width):
        a, b = A[first + j], B[second + j]
        total += (a - b) * (a - b) + weights[j] * (a * a + b * b)
    return total


@compiled
def paired(
    A: np.ndarray,
    first: np.ndarray,
    B: np.ndarray,
    second: np.ndarray,
    weights: np.ndarray,
    absolute: bool,
    out: np.ndarray,
) -> None:
    """The sums of `Scorer`'s forms, for rows A[first[i]] and B[second[i]]."""
    width, weighted = A.shape[1], len(weights) > 0
    A, B, weights = raw((A, B, weights))
    for i in range(len(out)):
        a, b = first[i] * width, second[i] * width
        if absolute:
            out[i] = _absolute(A, a, B, b, weights, width)
        elif weighted:
            out[i] = _with_own_terms(A, a, B, b, weights, width)
        else:
            out[i] = _squared(A, a, B, b, width)


@compiled
def add_gaps(Z: np.ndarray, first: np.ndarray, second: np.ndarray, out: np.ndarray) -> None:
    """Add |Z[first[i]] - Z[second[i]]| to `out`, for every i."""
    width = Z.shape[1]
    Z, out = raw((Z, out))
    for i in range(len(first)):
        a, b = first[i] * width, second[i] * width
        for j in range(width):
            out[j] += abs(Z[a + j] - Z[b + j])


def as_panels(B: np.ndarray) -> np.ndarray:
    """B as panels x features x lanes, so that one vector holds a feature of many rows."""
    count, size = padded(len(B), np.float64), lanes(np.float64)
    whole = np.vstack((B, np.zeros((count - len(B), B.shape[1])))) if count > len(B) else B
    panels = aligned_empty(whole.size, np.float64).reshape(count // size, B.shape[1], size)
    panels[...] = whole.reshape(count // size, size, -1).transpose(0, 2, 1)
    return panels


@compiled
def absolute_block(A: np.ndarray, panels: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """out[i, j] = weights . |A[i] - B[j]|, for B `as_panels`."""
    as_written()
    (n_rows, width), stride = A.shape, out.shape[1]
    A, panels, weights, out = raw((A, panels, weights, out))
    size = wide_lanes(out)
    for column in range(0, stride, size):
        for row in range(n_rows):
            total = filled(load_wide(panels, 0), 0.0)
            for j in range(width):
                gap = load_wide(panels, column * width + j * size) - A[row * width + j]
                total = total + magnitude(gap) * weights[j]
            store(out, row * stride + column, total)


@subroutine
def _insert(
    best: np.ndarray, winners: np.ndarray, at: int, k: int, value: float, owner: int
) -> None:
    """Into the sorted list of k from `at`, in which an owner stands once."""
    place = at + k - 1
    for other in range(at, at + k):
        if winners[other] == owner:
            place = other
    if value < best[place]:
        while place > at and value < best[place - 1]:
            best[place], winners[place] = best[place - 1], winners[place - 1]
            place -= 1
        best[place], winners[place] = value, owner


@compiled
def keep_nearest(
    values: np.ndarray,
    owners: np.ndarray,
    barred: np.ndarray,
    best: np.ndarray,
    winners: np.ndarray,
) -> None:
    """Merge a block of distances into each row's lists, leaving out its `barred` owner."""
    k = best.shape[1]
    best, winners = raw((best, winners))
    for row in range(len(values)):
        for column in range(len(owners)):
            if values[row, column] < best[row * k + k - 1] and owners[column] != barred[row]:
                _insert(best, winners, row * k, k, values[row, column], owners[column])


@compiled
def check_promising(
    promise: np.ndarray,
    floors: np.ndarray,
    unit: float,
    probes: tuple[np.ndarray, np.ndarray, np.ndarray],
    enrolled: tuple[np.ndarray, np.ndarray, np.ndarray],
    best: np.ndarray,
    winners: np.ndarray,
) -> None:
    """`keep_nearest`, given only that distance[i, j] >= (floors[i] - promise[i, j]) * unit.

    A distance is |a - b|^2 plus a term of each row's own. It is worked out, in float64, only if the
    bound leaves it a chance. `probes` and `enrolled` are rows, their own terms, and their barred
    or real owners.
    """
    (A, own_a, barred), (B, own_b, owners) = probes, enrolled
    stride, width, k = promise.shape[1], A.shape[1], best.shape[1]
    promise, A, B, best, winners = raw((promise, A, B, best, winners))
    size = wide_lanes(promise)
    for row in range(len(floors)):
        needed = floors[row] - best[row * k + k - 1] / unit
        for start in range(0, len(owners), size):
            if largest(load_wide(promise, row * stride + start)) <= needed:
                continue
            for column in range(start, min(start + size, len(owners))):
                if promise[row * stride + column] <= needed or owners[column] == barred[row]:
                    continue
                value = _squared(A, row * width, B, column * width, width)
                _insert(
                    best, winners, row * k, k, value + own_a[row] + own_b[column], owners[column]
                )
                needed = floors[row] - best[row * k + k - 1] / unit
