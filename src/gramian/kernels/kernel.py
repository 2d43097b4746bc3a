"""A named kernel with its parameters, its plain formula, and its default scale."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from gramian.kernels.columns import columns_to_keep, narrowed, occurring
from gramian.kernels.curves import KERNELS
from gramian.kernels.curves.base import Curve, Pairing
from gramian.runtime.blocks import RowBlocks
from gramian.runtime.threads import Workers, spans

type Matrix = np.ndarray | sparse.csr_array | sparse.csr_matrix


@dataclass(frozen=True)
class Kernel:
    name: str
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0

    @property
    def pairing(self) -> Pairing:
        return KERNELS[self.name][0]

    @property
    def curve(self) -> Curve:
        return KERNELS[self.name][1]

    @property
    def is_definite(self) -> bool:
        """Whether every Gram matrix is positive semidefinite."""
        return self.curve.is_definite(self.canonical.coef0)

    @property
    def is_linear(self) -> bool:
        return self.name == "linear"

    @property
    def canonical(self) -> Kernel:
        """The same kernel, with the parameters that its curve ignores at their neutral values."""
        own = {name: getattr(self, name) for name in self.curve.parameters}
        return Kernel(self.name, **{"degree": self.curve.degree, **own})

    def __call__(self, X: Matrix, Z: Matrix) -> np.ndarray:
        """K(X, Z) by the plain formula in float64: the yardstick for the fast paths' rounding."""
        X, Z = X.astype(np.float64, copy=False), Z.astype(np.float64, copy=False)
        if sparse.issparse(X) and columns_to_keep(Z) is not None:
            used = np.union1d(occurring(X), occurring(Z))
            X, Z = narrowed(X, used), narrowed(Z, used)
        if self.pairing == Pairing.ABSOLUTE:
            paired = _absolute_distances(X, Z)
        elif self.curve.has_cusp and isinstance(X, np.ndarray) and isinstance(Z, np.ndarray):
            paired = cdist(X, Z, "sqeuclidean")
        else:
            if self.pairing == Pairing.SQUARED and isinstance(Z, np.ndarray):
                X, Z = X - Z[0], Z - Z[0]
            paired = dense_rows(X @ Z.T, slice(None))
            if self.pairing == Pairing.SQUARED:
                paired = squared_norms(X)[:, None] + squared_norms(Z) - 2 * paired
        if self.pairing != Pairing.DOT:
            paired = np.maximum(paired, 0)
        own = self.canonical
        return self.curve.plain(own.gamma * paired + own.coef0, own.degree)


def squared_norms(X: Matrix) -> np.ndarray:
    return (
        np.einsum("ij,ij->i", X, X)
        if isinstance(X, np.ndarray)
        else X.power(2) @ np.ones(X.shape[1])
    )


def _absolute_distances(X: Matrix, Z: Matrix) -> np.ndarray:
    if isinstance(X, np.ndarray):
        return cdist(X, Z, "cityblock")
    Z = sparse.csr_array(Z)
    # Columns that Z never uses add the same amount to a row's distance from all of Z.
    used = np.unique(Z.indices)
    shared = X[:, used].toarray()
    rest = abs(X) @ np.ones(X.shape[1]) - np.abs(shared).sum(axis=1)
    return cdist(shared, Z[:, used].toarray(), "cityblock") + rest[:, None]


def dense_rows(X: Matrix, rows: slice | np.ndarray) -> np.ndarray:
    part = X[rows]
    return part if isinstance(part, np.ndarray) else part.toarray()


def chunks(X: Matrix) -> list[slice]:
    """Runs of rows whose float64 copies stay in the processor's cache."""
    return spans(X.shape[0], max(1, (1 << 17) // X.shape[1]))


def variance(X: Matrix, weights: np.ndarray) -> float:
    """The variance of all the entries of X, each row counted by its weight."""
    total = weights.sum() * X.shape[1]
    if not isinstance(X, np.ndarray):
        entry_weights = np.repeat(weights, np.diff(X.indptr))
        mean = entry_weights @ X.data / total
        zeros = weights @ (X.shape[1] - np.diff(X.indptr))
        return float((entry_weights @ (X.data - mean) ** 2 + zeros * mean**2) / total)
    # Sums about a value near the mean cannot cancel, whatever offset the data have.
    pivot = X[:: max(1, len(X) // 64)].mean(dtype=np.float64)
    uniform = weights.min() == weights.max()
    first = second = 0.0
    for rows in chunks(X):
        centred = np.subtract(X[rows], pivot, dtype=np.float64, order="C")
        weighted = centred if uniform else centred * weights[rows, None]
        first += weighted.sum()
        second += np.vdot(weighted, centred)
    count = X.size if uniform else total
    spread = second / count - (first / count) ** 2
    return 0.0 if spread <= (1e-15 * pivot) ** 2 < np.inf else float(spread)


def _moments(pivot: float, X: Matrix, weights: np.ndarray, *, workers: Workers) -> list[float]:
    if not (total := weights.sum()):
        return [0.0, 0.0]
    offset = float(weights @ X.sum(axis=1, dtype=np.float64)) / total / X.shape[1] - pivot
    return [total * offset, total * (variance(X, weights) + offset**2)]


def _variance_in_passes(rows: RowBlocks, weights: np.ndarray) -> float:
    pivot = float(rows.take(np.array([weights.argmax()])).mean(dtype=np.float64))
    with Workers(1) as workers:
        first, second = rows.total(partial(_moments, pivot), [weights], workers) / weights.sum()
    return max(0.0, float(second - first**2))


def default_gamma(name: str, X: Matrix | RowBlocks, weights: np.ndarray) -> float:
    """What `gamma="scale"` means: typical pairs of rows get an exponent of about -2 or -1."""
    spread = _variance_in_passes(X, weights) if isinstance(X, RowBlocks) else variance(X, weights)
    if KERNELS[name][0] == Pairing.ABSOLUTE:
        spread **= 0.5
    return 1.0 / (X.shape[1] * spread) if spread != 0 else 1.0


def resolve_gamma(
    name: str, gamma: float | str, X: Matrix | RowBlocks, weights: np.ndarray
) -> float:
    if gamma != "scale":
        return 1.0 / X.shape[1] if gamma == "auto" else float(gamma)
    with np.errstate(over="ignore", invalid="ignore"):
        return default_gamma(name, X, weights)
