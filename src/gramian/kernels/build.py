"""From a kernel and the training rows to the Gram operator that suits them."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from gramian.kernels.columns import widened
from gramian.kernels.cpu.computed import ComputedGram
from gramian.kernels.cpu.linear import LinearGram
from gramian.kernels.cpu.points import Storage, choose_encoding, encode
from gramian.kernels.kernel import Kernel, Matrix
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
    encoding = choose_encoding(kernel, X, centre and linear)
    kind = LinearGram if linear else ComputedGram
    if X.shape[0] > _SMALL and not exact and not (linear and X.shape[0] > 5 * _SMALL):
        gram = kind(encoding, X, np.float32, workers)
        if gram.rounding_error.max() < 1e4 and gram.typical_value > 1e-15:
            return gram
    gram = kind(encoding, X, np.float64, workers)
    if not gram.rounding_error.max() < 1e120:
        raise overflow_error(kernel)
    return gram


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
    storage = Storage.INVERTED if gram.encoding.storage == Storage.INVERTED else Storage.MATRIX
    encoding = replace(gram.encoding, storage=storage, bands=1)
    w = weights @ encode(encoding, centres, np.float64, gram.workers).matrix
    return widened(w, encoding.used, centres.shape[1]), bias - w @ encoding.shift
