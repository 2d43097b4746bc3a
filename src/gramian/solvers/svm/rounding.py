"""How far rounding in the kernel values may have moved a problem's residuals."""

import numpy as np

from gramian.kernels.gram import Gram
from gramian.solvers.svm.decomposition import highest
from gramian.solvers.svm.dual import Conditions, Dual

_PROBES = 24


def worst_case(gram: Gram, dual: Dual) -> np.ndarray:
    """For each problem, the error if every rounding went the same way."""
    roughness = gram.roughness[dual.rows]
    return dual.maxima(roughness) * dual.sums(roughness * np.abs(dual.beta)) + _storage(dual)


def likely(gram: Gram, dual: Dual, now: Conditions) -> float:
    """The error on the free variables, if roundings are independent."""
    roughness = gram.roughness[dual.rows]
    typical = roughness[now.free].max() if now.free.any() else roughness.min()
    # Roughness bounds each error; the usual one is a fraction of that.
    return float(typical * np.linalg.norm(roughness * dual.beta) / 4 + _storage(dual)[0])


def _storage(dual: Dual) -> np.ndarray:
    return 4 * np.finfo(np.float64).eps * dual.maxima(np.abs(dual.target))


def is_harmless(gram: Gram, dual: Dual, now: Conditions, target: float) -> bool:
    """Whether the gap, which seems to meet `target`, is truly within twice that.

    Equal rows and equal distances round alike, so no formula will do: the error is measured, on
    variables that nearly violate the conditions and on the roughest rows.
    """
    if worst_case(gram, dual)[0] <= target / 2:
        return True
    roughness, support = gram.roughness[dual.rows], np.flatnonzero(dual.beta)
    probes = np.union1d(highest(now.violation, _PROBES), highest(roughness, _PROBES // 4))
    truth = gram.exact_product(dual.beta[support], dual.rows[support], dual.rows[probes])
    error = dual.target[probes] - truth - dual.residual[probes]
    allowance = 2 * np.max(np.abs(error) / np.maximum(roughness[probes], 1e-300)) * roughness
    top = np.maximum.reduceat(now.gain + allowance, dual.edges[:-1])
    bottom = np.minimum.reduceat(now.loss - allowance, dual.edges[:-1])
    return bool((top - bottom).max() <= 2 * target)
