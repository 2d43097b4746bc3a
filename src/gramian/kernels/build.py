"""From a kernel and the training rows to the Gram operator that suits them."""

import numpy as np

from gramian.kernels.cpu.computed import ComputedGram
from gramian.kernels.cpu.linear import LinearGram
from gramian.kernels.cpu.points import choose_encoding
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
