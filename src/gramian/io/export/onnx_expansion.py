"""The kernel expansion in ONNX's standard operators, and the precision that it needs."""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from gramian.estimators.kernel_model import KernelRecord
from gramian.estimators.networks.base import NetworkModel
from gramian.io.export.graph import Value
from gramian.io.export.onnx_partition import part_scores
from gramian.io.export.parts import Parts, refusal
from gramian.kernels.curves.base import Pairing
from gramian.kernels.expansion import Expansion, KernelExpansion, LinearExpansion
from gramian.kernels.kernel import Kernel, Matrix, dense_rows, squared_norms
from gramian.kernels.mapped import MappedExpansion
from gramian.kernels.partition import PartitionedExpansion

_ROUNDING = 2.0**-24  # float32's
_TOLERANCE = 1e-4  # of the spread of the scores
_PROBES = 64


def kernel_values(
    x: Value, kernel: Kernel, centres: Matrix, gamma: Any, dtype: Any = np.float64
) -> Value:
    """Rows x centres. `gamma` is a number, or one for each centre."""
    count, width = centres.shape
    used = np.unique(centres.indices) if sparse.issparse(centres) else np.arange(width)  # type: ignore[union-attr]
    used = used if len(used) else np.arange(1)
    x.graph.require_room(np.dtype(dtype).itemsize * count * len(used))
    x.graph.holds(max(count, width))
    rest = None
    if len(used) < width:  # the other columns add the same to a row's distance from every centre
        unused = np.ones(width, bool)
        unused[used] = False
        rest, x, centres = x.where(unused, 0), x.take(used), centres[:, used]
    centres = dense_rows(centres, slice(None))

    kernel = kernel.canonical
    if kernel.pairing == Pairing.DOT:
        return kernel.curve.symbolic(x @ (gamma * centres.T) + kernel.coef0, kernel.degree)

    norm = "L1" if kernel.pairing == Pairing.ABSOLUTE else "SumSquare"
    origin = centres.mean(axis=0)
    lines = _lines(centres - origin, gamma)
    # The expansion |x|^2 - 2 x.z + |z|^2 cancels where centres lie very many widths apart.
    if kernel.pairing == Pairing.ABSOLUTE or kernel.curve.has_cusp or -lines[-1].min() > 1e7:
        x.graph.holds(centres.size)
        distances = (x.by("Unsqueeze", [1]) - centres).reduce(norm, 2, keep=False)
        distances = distances if rest is None else distances + rest.reduce(norm)
        return kernel.curve.symbolic(distances * gamma, kernel.degree).cast(dtype)
    x = x - origin
    lengths = x.reduce(norm) if rest is None else x.reduce(norm) + rest.reduce(norm)
    if dtype == np.float64:
        return kernel.curve.symbolic(x.join(lengths, lengths * 0 + 1) @ -lines, kernel.degree)
    # A distant row must give 0, and not infinity less infinity.
    x, lengths = x.then("Clip", -1e18, 1e18), lengths.then("Min", 1e37)
    lifted = x.join(lengths, lengths * 0 + 1).cast(dtype)
    # Subnormal values, which count for nothing here, would slow the next product many times over.
    return (lifted @ lines).then("Clip", -60, 0).then("Exp")


def _lines(centres: np.ndarray, gamma: Any) -> np.ndarray:
    """The exponents, as linear functions of [x, |x|^2, 1]."""
    return np.vstack((2 * centres.T, -np.ones(len(centres)), -squared_norms(centres))) * gamma


def expansion_scores(x: Value, record: KernelRecord, single: bool) -> Value:
    """Rows x outputs. `single` allows float32 where that is accurate."""
    return _scores(x, record.expansion, single, getattr(record, "offset_", None))


def _scores(x: Value, expansion: Expansion, single: bool, offset: np.ndarray | None) -> Value:
    bias = expansion.bias
    x.graph.holds(max(2 * len(bias), expansion.n_features))
    if isinstance(expansion, MappedExpansion):
        linear = expansion.map
        x = x.take(linear.columns) * linear.scales
        x = x if linear.mixing is None else x @ linear.mixing
        return _scores(x, expansion.inner, single, offset) + bias
    if isinstance(expansion, PartitionedExpansion):
        return _scores(x, expansion.trend, single, offset) + part_scores(x, expansion) + bias
    if isinstance(expansion, LinearExpansion):
        x.graph.require_room(8 * len(bias) * expansion.n_features)
        return x @ dense_rows(expansion.coef, slice(None)).T + bias
    if not isinstance(expansion, KernelExpansion):
        raise refusal(f"a {type(expansion).__name__}")
    kernel, centres, counts = expansion.kernel, expansion.centres, expansion.counts
    if not centres.shape[0]:
        return x.columns(0, 1) * 0 + bias
    single = single and _float32_kernel_suffices(expansion, offset)
    K = kernel_values(x, kernel, centres, kernel.gamma, np.float32 if single else np.float64)
    if counts is None or len(counts) <= 4:
        x.graph.require_room(8 * len(bias) * centres.shape[0])
        return (K @ expansion.weights.toarray().T).cast() + bias
    # Each vector serves only its own class's k - 1 pairs.
    coef, k = dense_rows(expansion.dual_coef, slice(None)), len(counts)
    sums = [
        K.columns(start, stop) @ coef[:, start:stop].T
        if stop > start
        else K.columns(0, 1) * np.zeros(k - 1)
        for start, stop in pairwise(np.r_[0, np.cumsum(counts)])
    ]
    table, (first, second) = Value.join(*sums).cast(), np.triu_indices(k, 1)
    halves = table.take(first * (k - 1) + second - 1), table.take(second * (k - 1) + first)
    return halves[0] + halves[1] + bias


def _probes(centres: Matrix) -> np.ndarray:
    """Rows like the training rows: some of the centres, and the one that rounds worst."""
    count = max(2, min(_PROBES, (1 << 22) // centres.shape[1]))
    evenly = np.arange(0, centres.shape[0], -(-centres.shape[0] // count))
    return dense_rows(centres, np.union1d(evenly, squared_norms(centres).argmax()))


def _is_small(error: np.ndarray, scores: np.ndarray) -> bool:
    """Both are rows x outputs."""
    return bool(np.all(np.abs(error).max(axis=0) <= _TOLERANCE * (scores.std() or 1)))


def _float32_kernel_suffices(expansion: KernelExpansion, offset: np.ndarray | None) -> bool:
    """Only where the model itself predicts in float32, and this formula is as good on trial."""
    kernel, centres = expansion.kernel, expansion.centres
    if not (expansion.is_float32 and kernel.name == "rbf" and isinstance(centres, np.ndarray)):
        return False
    if not 1e-15 < kernel.gamma < 1:
        return False
    centres = centres - centres.mean(axis=0)
    lines, x, weights = _lines(centres, kernel.gamma), _probes(centres), expansion.weights
    lifted = np.column_stack((x, squared_norms(x), np.ones(len(x))))
    exact, rough = (
        (weights.astype(kind) @ np.exp(lifted.astype(kind) @ lines.astype(kind)).T).T
        for kind in (np.float64, np.float32)
    )
    # The probes may have missed a distant centre, near which the exponent loses the most.
    worst = 4 * _ROUNDING * np.max(-lines[-1] * abs(weights).max(axis=0).toarray().ravel())
    error = 2 * np.maximum(np.abs(rough - exact), worst / 2)
    # However widely a one-class model's scores spread, its boundary rows are only just inside.
    if offset is not None and error.max() > _TOLERANCE * min(weights.max(), *offset):
        return False
    return _is_small(error, exact)


def float32_input_suffices(parts: Parts) -> bool:
    """Whether rounding a typical row to float32 leaves its scores as they are."""
    core = parts.core
    if parts.members:  # their trials know of no step before their views
        alone = parts.scaling is None and parts.spectra is None
        return alone and all(float32_input_suffices(own) for _, own in parts.members)
    # A learner's vote jumps at its boundary, and a part's score at its wall.
    if hasattr(core, "estimators_") or parts.is_partitioned:
        return False
    if parts.spectra is not None or parts.has_metric:  # either may magnify small differences
        return False
    if not _is_in_range(parts):
        return False
    if isinstance(core, NetworkModel):
        x = _probes(core.centers_)
        error = _ROUNDING * np.sqrt(squared_norms(_magnitudes(parts, x)).max() * core.gammas_.max())
        return bool(10 * error < _TOLERANCE)
    if isinstance(expansion := parts.record.expansion, LinearExpansion):
        coef = sparse.csr_array(expansion.coef)
        # The rows lie near the boundaries, so their terms are at least as large as the biases.
        terms = (
            np.abs(core.intercept_) + abs(coef) @ _magnitudes(parts, 0.0 * coef[[0]].toarray())[0]
        )
        if not len(getattr(core, "support_", ())):
            return _is_small(_ROUNDING * terms[None], np.zeros(1))
        x = _probes(core.support_vectors_)
        return _is_small(_ROUNDING * (abs(coef) @ _magnitudes(parts, x).T).T, (coef @ x.T).T)
    if not len(core.support_):
        return True
    kernel, centres, weights = expansion.kernel, expansion.centres, expansion.weights
    x, like = _probes(centres), np.asarray if isinstance(centres, np.ndarray) else sparse.csr_array
    steps = _ROUNDING * _magnitudes(parts, x) * np.random.default_rng(0).choice([-1, 1], x.shape)
    # A lone centre's peak is flat, and would hide the error from the trial below.
    widths = np.sqrt(kernel.gamma * squared_norms(steps).max())
    if kernel.pairing == Pairing.SQUARED and 10 * widths > _TOLERANCE:
        return False
    with np.errstate(all="ignore"):
        exact, rough = ((weights @ kernel(like(rows), centres).T).T for rows in (x, x + steps))
    return _is_small(rough - exact, exact)


def _is_in_range(parts: Parts) -> bool:
    """Whether the columns are neither too large for float32, nor too small."""
    if parts.columns is not None:
        sizes = np.abs(parts.columns.knots).max(axis=1)
    else:
        sizes = np.ones(1) if parts.scaling is None else np.abs(parts.scaling.factor)
    return bool(np.all(np.abs(np.log10(sizes[sizes > 0])) < 30))


def _magnitudes(parts: Parts, x: np.ndarray) -> np.ndarray:
    """The sizes of scaled rows' values before their shift, in the scaled units."""
    if (view := parts.columns) is not None:  # wherever each column is steepest
        sizes = (np.abs(view.steps) * (np.abs(view.knots) / view.gaps + 1)).max(axis=1)
        return np.ones_like(x) * (sizes if view.mixing is None else sizes @ np.abs(view.mixing))
    if parts.scaling is None:
        return np.abs(x)
    offset = parts.scaling.shift * parts.scaling.factor
    return np.abs(x + np.pad(offset, (0, x.shape[1] - len(offset))))
