"""A piecewise-linear map of each column, and then perhaps a matrix that mixes the columns."""

from functools import cached_property
from typing import Annotated

import numpy as np

from gramian.kernels.kernel import Matrix, dense_rows
from gramian.runtime.jit import compiled, raw
from gramian.runtime.records import Floats2D, Record, require

type _Finite2D = Annotated[Floats2D, lambda values: values.size and np.isfinite(values).all()]


class ColumnMap(Record):
    """Column j goes through the points (knots[j], values[j]), and is level beyond them.

    The knots of a line never fall, and their number is a power of two.
    """

    knots: _Finite2D
    values: _Finite2D
    mixing: _Finite2D | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        (width, count), knots = self.knots.shape, self.knots
        require(self.values.shape == knots.shape and count.bit_count() == 1, "knots and values")
        require((knots[:, :-1] <= knots[:, 1:]).all(), "knots")
        require(self.mixing is None or len(self.mixing) == width, "columns and their mixing")

    @property
    def n_inputs(self) -> int:
        return len(self.knots)

    @property
    def n_outputs(self) -> int:
        return len(self.knots) if self.mixing is None else self.mixing.shape[1]

    @cached_property
    def gaps(self) -> np.ndarray:
        """From each knot to the next, or 1 where that is nothing."""
        gaps = np.diff(self.knots, append=self.knots[:, -1:])
        return np.where(gaps > 0, gaps, 1.0)

    @cached_property
    def steps(self) -> np.ndarray:
        """From each value to the next."""
        return np.diff(self.values, append=self.values[:, -1:])

    @cached_property
    def _tables(self) -> tuple[np.ndarray, ...]:
        parts = self.knots, self.gaps, self.values, self.steps
        return tuple(np.array(part, order="C") for part in parts)

    def apply(self, X: Matrix) -> np.ndarray:
        rows = np.array(dense_rows(X, slice(None)), np.float64, order="C")
        require(rows.shape[1] == self.n_inputs, "knots and columns")
        _interpolate(rows, *self._tables)
        return rows if self.mixing is None else rows @ self.mixing


@compiled
def _interpolate(
    rows: np.ndarray, knots: np.ndarray, gaps: np.ndarray, values: np.ndarray, steps: np.ndarray
) -> None:
    (n_rows, width), count = rows.shape, knots.shape[1]
    rows, knots, gaps, values, steps = raw((rows, knots, gaps, values, steps))
    for row in range(n_rows):
        for column in range(width):
            x, at, stride = rows[row * width + column], column * count, count >> 1
            while stride:
                at += stride * (knots[at + stride] <= x)
                stride >>= 1
            fraction = (x - knots[at]) / gaps[at]
            fraction = 0.0 if fraction < 0.0 else 1.0 if fraction > 1.0 else fraction
            rows[row * width + column] = values[at] + fraction * steps[at]
