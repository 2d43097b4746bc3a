"""Gaussian units, each with its own centre and width, and their values at rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from gramian.kernels.kernel import Matrix, dense_rows, squared_norms
from gramian.runtime.threads import Workers, spans

# No value is so small that its products are subnormal numbers, which are slow.
_LEAST_EXPONENT = {4: -30.0, 8: -150.0}


class Units(NamedTuple):
    """Centres are measured from an origin near the rows, so that distances keep their digits."""

    centres: np.ndarray
    gammas: np.ndarray

    def lines(self) -> np.ndarray:
        """Each unit's exponent, as a linear function of a lifted row."""
        lines = np.empty((len(self.gammas), self.centres.shape[1] + 2))
        np.multiply(self.centres, 2 * self.gammas[:, None], out=lines[:, :-2])
        lines[:, -2] = -self.gammas
        lines[:, -1] = lines[:, -2] * np.vecdot(self.centres, self.centres)
        return lines

    def columns(self, dtype: DTypeLike) -> np.ndarray:
        """`lines` as columns, and a last one of zeros: exp(0) is the bias's input."""
        columns = np.zeros((self.centres.shape[1] + 2, len(self.gammas) + 1), dtype)
        with np.errstate(over="ignore"):
            columns[:, :-1] = self.lines().T
        return columns


def lift(X: Matrix, origin: np.ndarray, dtype: type = np.float64) -> Matrix:
    """Rows [x, |x|^2, 1], with x measured from `origin`: one product then gives all exponents."""
    if sparse.issparse(X) and not origin.any():
        lengths = squared_norms(X)
        last = sparse.csr_array(np.column_stack((lengths, np.ones(len(lengths)))))
        return sparse.hstack((X, last), "csr")
    lifted: np.ndarray = np.empty((X.shape[0], X.shape[1] + 2), dtype)
    rows = lifted[:, :-2]
    with np.errstate(over="ignore"):
        np.subtract(dense_rows(X, slice(None)), origin, out=rows, casting="same_kind")
        lifted[:, -2], lifted[:, -1] = np.einsum("ij,ij->i", rows, rows), 1
    return lifted


def responses(lifted: Matrix, columns: np.ndarray) -> np.ndarray:
    """Rows x units, and a last column of ones."""
    with np.errstate(over="ignore", invalid="ignore"):
        exponents = lifted @ columns
    # fmax also catches the NaN of a row so distant that its length overflows.
    np.fmax(exponents, _LEAST_EXPONENT[exponents.itemsize], out=exponents)
    exponents[:, -1] = 0
    return np.exp(np.minimum(exponents, 0, out=exponents), out=exponents)


def row_runs(n_rows: int, n_units: int) -> list[slice]:
    """Tasks whose size ignores the number of threads, so that rounding does too."""
    return spans(n_rows, min(max((1 << 16) // n_units, 512), 4096))


class Layer:
    """Units made ready for new rows. Calling it gives their `responses`."""

    def __init__(self, units: Units, origin: np.ndarray) -> None:
        self._origin, self._columns = origin, units.columns(np.float64)

    def __call__(self, X: Matrix) -> np.ndarray:
        return responses(lift(X, self._origin), self._columns)

    def table(self, X: Matrix, workers: Workers) -> np.ndarray:
        """The same, by runs of rows that threads share."""
        out = np.empty((X.shape[0], self._columns.shape[1]))

        def run(rows: slice) -> None:
            out[rows] = self(X[rows])

        workers.map(run, row_runs(*out.shape))
        return out
