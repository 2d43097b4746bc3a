"""From a kernel and the training rows to the Gram operator that suits them."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from gramian.kernels.columns import widened
from gramian.kernels.cpu.linear import LinearGram
from gramian.kernels.cpu.points import Layout, choose_frame, encode
from gramian.kernels.gram import ComputedGram, Gram, StoredGram
from gramian.kernels.kernel import Kernel, Matrix
from gramian.runtime.memory import working_memory
from gramian.runtime.threads import Workers

_SMALL = 1000  # rows; with so few, float32 would save no time worth having


def build_gram(
    kernel: Kernel, X: Matrix, workers: Workers, *, centre: bool = True, exact: bool = False
) -> ComputedGram:
    """In float32 where its range allows, unless `exact`. Solvers move to float64 if they must.

    `centre` lets the linear kernel move the origin, which models with a free bias cannot notice.
    """
    if not np.isfinite(kernel.gamma):
        raise overflow_error(kernel)
    linear = kernel.is_linear
    frame, kind = choose_frame(kernel, X, centre and linear), LinearGram if linear else ComputedGram
    if X.shape[0] > _SMALL and not exact and not (linear and X.shape[0] > 5 * _SMALL):
        gram = kind(frame, X, np.float32, workers)
        if gram.roughness.max() < 1e4 and gram.typical_value > 1e-15:
            return gram
    gram = kind(frame, X, np.float64, workers)
    if not gram.roughness.max() < 1e120:
        raise overflow_error(kernel)
    return gram


def stored_if_cheaper(gram: Gram, sizes: np.ndarray, support_share: float = 0.1) -> Gram:
    """`gram`, or all its values in memory if that is quicker for SVMs of these sizes."""
    if gram.row_source or len(gram) ** 2 * gram.dtype.itemsize > working_memory():
        return gram
    assert isinstance(gram, ComputedGram)
    if isinstance(gram, LinearGram) and sizes.max() > max(1000, 10 * gram.points.entries):
        return gram
    rounds = 0.015 if gram.frame.layout == Layout.INVERTED else 0.004
    if gram.frame.layout == Layout.MATRIX:  # each round reads all the rows afresh
        rounds = rounds + sizes * gram.points.entries * 4e-9
    rows_used = np.minimum(sizes, 200 + sizes * support_share)
    on_demand = np.sum(sizes * rows_used * gram.value_cost + rounds)
    if isinstance(gram, LinearGram) and sizes.max() > 1000:
        on_demand *= 3  # it takes many more rounds, in float64
    at_once = len(gram) ** 2 * (gram.value_cost / 2 + 3e-9)
    return StoredGram.of(gram) if at_once <= on_demand else gram


def overflow_error(kernel: Kernel) -> ValueError:
    growing = [name for name in kernel.curve.parameters if name != "coef0"]
    settings = " or ".join(f"{name}={getattr(kernel, name):g}" for name in growing)
    remedy = f", or lower {settings}" if settings else ""
    return ValueError(
        f"The {kernel.name} kernel overflows on these rows. The dual coefficients or intercepts "
        f"are not finite with such values: scale X (with StandardScaler, say){remedy}."
    )


def sum_into_planes(
    gram: ComputedGram, centres: Matrix, weights: sparse.csr_array, bias: np.ndarray
) -> tuple[Matrix, np.ndarray]:
    """The w and the bias, about the true origin, of an expansion over a linear `gram`."""
    # Summing centred rows keeps a large offset from swamping w.
    layout = Layout.INVERTED if gram.frame.layout == Layout.INVERTED else Layout.MATRIX
    frame = replace(gram.frame, layout=layout, bands=1)
    w = weights @ encode(frame, centres, np.float64, gram.workers).matrix
    return widened(w, frame.used, centres.shape[1]), bias - w @ frame.shift
