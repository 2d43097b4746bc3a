"""The preprocessing of spectra in ONNX. It mirrors `SpectraMap.apply`."""

from functools import reduce

import numpy as np

from gramian.features.spectra import FLAT, SpectraMap
from gramian.io.export.graph import Value


def preprocessed(x: Value, spectra: SpectraMap) -> Value:
    """From float64 rows of `spectra.n_inputs` columns, to rows of `spectra.n_outputs`."""
    x.graph.holds(4 * spectra.n_inputs)
    x, width = x.take(spectra.bands), spectra.n_outputs
    if spectra.scatter is not None:
        level = x.sum() / width
        x = x - level
        if spectra.reference is None:
            scale = (x.reduce("SumSquare") / width).then("Sqrt")
        else:
            scale = x @ spectra.slope_weights[:, None]
        x = x / scale.where(scale.then("Abs") > level.then("Abs") * FLAT, np.ones(1))
        if spectra.reference is not None:
            x = x + spectra.reference.mean()
    if spectra.trends is not None:
        x = x - x @ spectra.trends @ spectra.trends.T
    if (stencils := spectra.stencils) is None:
        return x
    # ONNX Runtime has no convolution in float64.
    size, half = len(stencils), len(stencils) // 2
    terms = (x.columns(at, width - size + at + 1) * w for at, w in enumerate(stencils[half]))
    first = x.columns(0, size) @ stencils[:half].T
    last = x.columns(width - size, width) @ stencils[-half:].T
    return first.join(reduce(Value.__add__, terms), last)
