"""Columns that are multiples of each other, as the words that only one text holds are.

Under a ridge penalty their weights keep the columns' proportions, so one column can stand for all.
"""

import numpy as np
from scipy import sparse

from gramian.kernels.kernel import Matrix

_ALIKE = 1e-13  # between projections of columns of length 1


def twin_basis(X: Matrix) -> sparse.csr_array | None:
    """Orthonormal lines B with X B' B = X, or None if they are nearly as many as the columns."""
    assert not isinstance(X, np.ndarray)
    with np.errstate(over="ignore"):
        lengths = np.sqrt(np.bincount(X.indices, X.data**2, X.shape[1]))
    used = np.flatnonzero(lengths)
    if not len(used) or lengths[used].min() < 1e-100 or lengths.max() > 1e100:
        return None
    directions = np.random.default_rng(0).uniform(-1, 1, (X.shape[0], 2))
    keys = (X.T @ directions)[used] / lengths[used, None]
    signs = np.where(keys[:, 0] < 0, -1.0, 1.0)
    keys *= signs[:, None]
    order = np.argsort(keys[:, 0])
    steps = np.abs(np.diff(keys[order], axis=0))
    starts = np.flatnonzero(np.r_[True, (steps[:, 0] > _ALIKE) | (steps[:, 1] > _ALIKE), True])
    if len(starts) > 0.9 * len(used):
        return None
    values = (signs * lengths[used])[order]
    values /= np.repeat(np.sqrt(np.add.reduceat(values**2, starts[:-1])), np.diff(starts))
    return sparse.csr_array((values, used[order], starts), (len(starts) - 1, X.shape[1]))
