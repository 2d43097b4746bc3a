"""The parts of a `PartitionedExpansion` in ONNX. Each row meets only its own part's centres."""

import numpy as np

from gramian.io.export.graph import Value
from gramian.io.export.parts import refusal
from gramian.kernels.curves.base import Pairing
from gramian.kernels.kernel import dense_rows
from gramian.kernels.partition import PartitionedExpansion


def part_scores(x: Value, expansion: PartitionedExpansion) -> Value:
    """Rows x outputs, without the trend."""
    graph, parts, kernel = x.graph, expansion.parts, expansion.trend.kernel
    if any(part.kernel != kernel for part in parts):
        raise refusal("parts whose kernels differ")
    size = max(part.centres.shape[0] for part in parts)
    widths = expansion.n_features, len(expansion.bias)
    graph.require_room(8 * len(parts) * size * sum(widths))
    graph.holds(size * max(widths))
    cells = _cells(x, expansion)
    # A smaller part is padded with centres that have no weight.
    centres, weights = (np.zeros((len(parts), size, width)) for width in widths)
    for at, part in enumerate(parts):
        count = part.centres.shape[0]
        centres[at, :count] = dense_rows(part.centres, slice(None))
        weights[at, :count] = part.weights.toarray().T

    def own(by_part: np.ndarray) -> Value:
        return graph.constant(by_part, np.float64).take(cells, 0)

    kernel = kernel.canonical
    if kernel.pairing == Pairing.DOT:
        t = (own(centres) @ x.by("Unsqueeze", [2])).take(0, 2) * kernel.gamma + kernel.coef0
    else:
        norm = "L1" if kernel.pairing == Pairing.ABSOLUTE else "SumSquare"
        t = (own(centres) - x.by("Unsqueeze", [1])).reduce(norm, 2, keep=False) * kernel.gamma
    K = kernel.curve.symbolic(t, kernel.degree).by("Unsqueeze", [1])
    return (K @ own(weights)).take(0) + own(np.array([part.bias for part in parts]))


def _cells(x: Value, expansion: PartitionedExpansion) -> Value:
    """Each row's part. Once a row has reached it, further steps leave `first` as it is."""
    graph, count = x.graph, len(expansion.parts)
    normals = graph.constant(dense_rows(expansion.normals, slice(None)), np.float64)
    cuts = graph.constant(expansion.cuts, np.float64)
    first = (x.take(0) > np.inf).cast(np.int64)
    stop = first + count
    for _ in range((count - 1).bit_length()):
        middle = (first + stop) / 2
        later = (x * normals.take(middle - 1, 0)).sum(keep=False) > cuts.take(middle - 1, 0)
        first, stop = middle.where(later, first), stop.where(later, middle)
    return first
