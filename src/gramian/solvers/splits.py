"""Where the target changes along each column, as the splits of a small random forest show it.

The trees predict nothing and are not kept. Each split lengthens the interval that it cuts, by the
root of the squared error that it saves.
"""

import math

import numpy as np

from gramian.runtime.jit import compiled, inlined, raw, subroutine
from gramian.runtime.threads import Workers

_N_TREES = 20
_MOST_ROWS = 2000  # of a tree
_LEAF_ROWS = 3


def split_gains(
    bins: np.ndarray,
    n_bins: int,
    targets: np.ndarray,
    weights: np.ndarray,
    rng: np.random.Generator,
    workers: Workers,
) -> np.ndarray:
    """Columns x bins: the gain from each bin to the next. `bins` is rows x columns, in uint8."""
    (n_rows, width), n_outputs = bins.shape, targets.shape[1]
    gains, size = np.zeros((width, n_bins)), min(n_rows, _MOST_ROWS)
    tried = max(1, round(min(0.4 * width, 3.5 * math.sqrt(width))))
    # A first output of ones counts the rows.
    counted = np.column_stack((np.ones(n_rows), targets))
    sums, nodes = np.zeros((n_bins + 2, n_outputs + 1)), np.empty(2 * size + 2, np.int64)
    for sample in rng.choice(n_rows, (_N_TREES, size), p=weights / weights.sum()):
        workers.check()
        own, order = np.ascontiguousarray(bins[sample].T), np.arange(size)
        columns, draws = np.arange(width), rng.random(size + 7 * tried)
        _grow(own, counted[sample], order, columns, tried, draws, sums, nodes, gains)
    return gains


@inlined
def _explained(sums: np.ndarray, at: int, stride: int) -> float:
    total = 0.0
    for output in range(1, stride):
        total += sums[at + output] * sums[at + output]
    return total / sums[at]


@subroutine
def _best_cut(
    bins: np.ndarray,
    at: int,
    targets: np.ndarray,
    stride: int,
    order: np.ndarray,
    start: int,
    stop: int,
    sums: np.ndarray,
) -> tuple[float, int, int]:
    """The explained squares of one column's best split, and the occupied bins on either side.

    The first two lines of `sums` are for the two sides, and the others, all 0, for the bins.
    """
    lowest, highest = 255, 0
    for output in range(2 * stride):
        sums[output] = 0.0
    for place in range(start, stop):
        row = order[place]
        own = int(bins[at + row])
        lowest, highest = (own if own < lowest else lowest), (own if own > highest else highest)
        for output in range(stride):
            sums[(own + 2) * stride + output] += targets[row * stride + output]
    for line in range(lowest + 2, highest + 3):
        for output in range(stride):
            sums[stride + output] += sums[line * stride + output]
    best, below, above, last = 0.0, 0, 0, 0
    for own in range(lowest, highest + 1):
        line = (own + 2) * stride
        if sums[line]:
            if sums[0] >= _LEAF_ROWS and sums[stride] >= _LEAF_ROWS:
                explained = _explained(sums, 0, stride) + _explained(sums, stride, stride)
                if explained > best:
                    best, below, above = explained, last, own
            last = own
            for output in range(stride):
                sums[output] += sums[line + output]
                sums[stride + output] -= sums[line + output]
                sums[line + output] = 0.0
    return best, below, above


@compiled
def _grow(
    bins: np.ndarray,
    targets: np.ndarray,
    order: np.ndarray,
    columns: np.ndarray,
    tried: int,
    draws: np.ndarray,
    sums: np.ndarray,
    nodes: np.ndarray,
    gains: np.ndarray,
) -> None:
    """Add one tree's splits to `gains`. `nodes` is a stack of the runs of `order` to split."""
    (width, size), stride, n_bins, n_draws = (
        bins.shape,
        targets.shape[1],
        gains.shape[1],
        draws.size,
    )
    bins, targets, order, columns = raw((bins, targets, order, columns))
    draws, sums, nodes, gains = raw((draws, sums, nodes, gains))
    nodes[0], nodes[1], top, drawn = 0, size, 2, 0
    while top:
        top -= 2
        start, stop, squares = nodes[top], nodes[top + 1], 0.0
        if stop - start < 2 * _LEAF_ROWS:
            continue
        for output in range(stride):
            sums[output] = 0.0
            for place in range(start, stop):
                value = targets[order[place] * stride + output]
                sums[output] += value
                squares += value * value * (output > 0)
        whole = _explained(sums, 0, stride)
        if squares - whole < 1e-5 * (stop - start):
            continue
        best, chosen, below, above = whole + 1e-7, -1, 0, 0
        for count in range(tried):
            other, drawn = count + np.int64(draws[drawn] * (width - count)), (drawn + 1) % n_draws
            column = columns[other]
            columns[other], columns[count] = columns[count], column
            found = _best_cut(bins, column * size, targets, stride, order, start, stop, sums)
            if found[0] > best:
                (best, below, above), chosen = found, column
        if chosen < 0:
            continue
        for own in range(below, above):
            gains[chosen * n_bins + own] += math.sqrt(best - whole) / (above - below)
        middle = start
        for place in range(start, stop):
            if bins[chosen * size + order[place]] <= below:
                order[middle], order[place] = order[place], order[middle]
                middle += 1
        nodes[top], nodes[top + 1], nodes[top + 2], nodes[top + 3] = start, middle, middle, stop
        top += 4
