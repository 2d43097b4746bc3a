"""How far rounding in the kernel values may have moved a problem's residuals."""

import numpy as np

from gramian.kernels.gram import Gram
from gramian.solvers.svm.decomposition import highest
from gramian.solvers.svm.dual import KKT, Dual

_PROBES = 24


def worst_case(gram: Gram, dual: Dual) -> np.ndarray:
    """For each problem, the error if every rounding went the same way."""
    errors = gram.rounding_error[dual.rows]
    return dual.maxima(errors) * dual.sums(errors * np.abs(dual.beta)) + _storage(dual)


def likely(gram: Gram, dual: Dual, kkt: KKT) -> float:
    """The error on the free variables, if roundings are independent."""
    errors = gram.rounding_error[dual.rows]
    typical = errors[kkt.free].max() if kkt.free.any() else errors.min()
    # Each error is bounded so; the usual one is a fraction of that.
    return float(typical * np.linalg.norm(errors * dual.beta) / 4 + _storage(dual)[0])


def _storage(dual: Dual) -> np.ndarray:
    return 4 * np.finfo(np.float64).eps * dual.maxima(np.abs(dual.target))


def is_harmless(gram: Gram, dual: Dual, kkt: KKT, target: float) -> bool:
    """Whether the gap, which seems to meet `target`, is truly within twice that.

    Equal rows and equal distances round alike, so no formula will do: the error is measured, on
    variables that nearly violate the KKT conditions and on the rows that round worst.
    """
    if worst_case(gram, dual)[0] <= target / 2:
        return True
    errors, support = gram.rounding_error[dual.rows], np.flatnonzero(dual.beta)
    probes = np.union1d(highest(kkt.violation, _PROBES), highest(errors, _PROBES // 4))
    truth = gram.exact_product(dual.beta[support], dual.rows[support], dual.rows[probes])
    error = dual.target[probes] - truth - dual.residual[probes]
    allowance = 2 * np.max(np.abs(error) / np.maximum(errors[probes], 1e-300)) * errors
    top = np.maximum.reduceat(kkt.gain + allowance, dual.edges[:-1])
    bottom = np.minimum.reduceat(kkt.loss - allowance, dual.edges[:-1])
    return bool((top - bottom).max() <= 2 * target)
