"""The piecewise-linear map of each column in ONNX. It mirrors `ColumnMap.apply`."""

import numpy as np

from gramian.features.column_map import ColumnMap
from gramian.io.export.graph import Value


def interpolated(x: Value, columns: ColumnMap) -> Value:
    """A binary search finds each cell's knot, so that no tensor is rows x knots."""
    graph, (width, count) = x.graph, columns.knots.shape
    graph.holds(4 * max(width, columns.n_outputs))
    knots, gaps, values, steps = (
        graph.constant(table.ravel(), np.float64)
        for table in (columns.knots, columns.gaps, columns.values, columns.steps)
    )
    at = graph.constant(count * np.arange(width), np.int64)
    for stride in count >> np.arange(1, count.bit_length()):
        at = at + (x >= knots.take(at + stride, 0)).cast(np.int64) * stride
    fractions = ((x - knots.take(at, 0)) / gaps.take(at, 0)).then("Clip", 0, 1)
    x = values.take(at, 0) + fractions * steps.take(at, 0)
    return x if columns.mixing is None else x @ columns.mixing
