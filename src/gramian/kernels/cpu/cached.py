"""The kernel cache: an operator for one problem, that keeps the rows it has computed.

Free variables move in every round, so their rows are worth keeping where values are costly.
"""

from typing import override

import numpy as np

from gramian.kernels.cpu import tiles
from gramian.kernels.cpu.gram import CpuGram, gather, scratch_array
from gramian.kernels.gram import read_only
from gramian.runtime import costs
from gramian.runtime.jit import as_written, compiled, raw
from gramian.runtime.simd import DOUBLE_LANES, load_double, load_wide, padded, store
from gramian.runtime.threads import spans


@compiled
def _add_lines(
    lines: np.ndarray,
    slots: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
    first: int,
    last: int,
) -> None:
    as_written()
    count, stride = slots.size, lines.shape[1]
    lines, slots, weights, out = raw((lines, slots, weights, out))
    for k in range(count):
        for at in range(first, last, DOUBLE_LANES):
            line = load_double(lines, slots[k] * stride + at)
            store(out, at, load_wide(out, at) + line * weights[k])


class CachedGram(CpuGram):
    value_cost = costs.CACHED_VALUE

    def __init__(self, gram: CpuGram, rows: np.ndarray, capacity: int) -> None:
        self._gram, self._rows, self._capacity, self._used = gram, rows, capacity, 0
        self.workers, self.dtype = gram.workers, gram.dtype
        self.diagonal, self.rounding_error = gram.diagonal, gram.rounding_error
        self.typical_value = gram.typical_value
        self._slot, self._column = np.full(len(gram), -1), np.empty(len(gram), np.int64)
        self._column[rows] = np.arange(len(rows))

    def _keep(self, rows: np.ndarray) -> None:
        missing = np.unique(rows[self._slot[rows] < 0])[: self._capacity - self._used]
        if not len(missing):
            return
        if not self._used:
            stride = padded(len(self._rows), self.dtype)
            room = scratch_array(self.workers, "rows", self._capacity * stride, self.dtype)
            self._lines, self._fill = room.reshape(-1, stride), self._gram.filler(self._rows)
        self._fill(missing, self._lines[self._used : self._used + len(missing)])
        self._slot[missing] = np.arange(self._used, self._used + len(missing))
        self._used += len(missing)

    @override
    def fill(self, rows: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
        # Many of a block's new rows will never move, so they are kept only if that is cheap.
        if len(columns) * 4 > len(self._rows):
            self._keep(rows)
        slots = self._slot[rows]
        if self._used:
            gather(read_only(self._lines), np.maximum(slots, 0), self._column[columns], out)
        if len(new := np.flatnonzero(slots < 0)):
            fill = self._gram.filler(columns)
            for part in spans(len(new), 512):
                block = tiles.empty_block(len(new[part]), len(columns), self.dtype)
                fill(rows[new[part]], block)
                out[new[part]] = block

    @override
    def product(self, weights: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        self._keep(rows)
        known = self._slot[rows] >= 0
        total = np.zeros(padded(len(self._rows), self.dtype))
        if known.any():
            operands = self._lines, self._slot[rows[known]], weights[known], total
            shares = tiles.tasks(len(total), len(rows) * self.value_cost, 1024, self.workers)
            self.workers.map(lambda part: _add_lines(*operands, part.start, part.stop), shares)
        total = total[self._column[columns]]
        if not known.all():
            total += self._gram.product(weights[~known], rows[~known], columns)
        return total

    @override
    def exact(self) -> CpuGram:
        return self._gram.exact()
