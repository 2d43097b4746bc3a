"""Gram operators: "this block of K" and "K times this vector", however K is held."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from gramian.kernels.cpu.features import Features
from gramian.kernels.kernel import Matrix
from gramian.runtime import costs
from gramian.runtime.threads import Workers

type Solve = Callable[[np.ndarray], np.ndarray]


def read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view


class Gram(ABC):
    """A symmetric kernel matrix. Rows and columns are named by int64 arrays, repeats allowed."""

    workers: Workers
    dtype: np.dtype
    diagonal: np.ndarray
    rounding_error: np.ndarray  # that of K[i, j] is about the product of entries i and j
    value_cost: float  # rough seconds to compute one value
    is_definite: bool = True  # False if K may well have negative eigenvalues
    features: Features | None = None  # Z with K = Z Z', if the kernel is linear

    def __len__(self) -> int:
        return len(self.diagonal)

    @cached_property
    def typical_value(self) -> float:
        """The size of an ordinary diagonal entry; never zero."""
        sizes = np.abs(self.diagonal[:: len(self) // 255 + 1])
        return float(np.sort(sizes)[len(sizes) // 2] or np.abs(self.diagonal).max() or 1.0)

    @cached_property
    def is_bounded(self) -> bool:
        """Whether every row has the value 1 with itself, as with a kernel of distances."""
        return bool(np.allclose(self.diagonal, 1, atol=1e-3))

    @abstractmethod
    def block(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """K[rows, columns], in `dtype`."""

    @abstractmethod
    def product(self, weights: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """weights @ K[rows, columns], summed in float64."""

    @abstractmethod
    def exact(self) -> Gram:
        """The same matrix in float64."""

    @abstractmethod
    def cached(self, rows: np.ndarray) -> Gram:
        """For one problem on these rows: an operator with a kernel cache, if values are costly.

        It replaces the last one that this thread made.
        """

    @abstractmethod
    def stored_if_cheaper(self, sizes: np.ndarray, support_share: float = 0.1) -> Gram:
        """This operator, or all its values in memory if that is quicker for SVMs of these sizes."""

    def exact_product(
        self, weights: np.ndarray, rows: np.ndarray, columns: np.ndarray
    ) -> np.ndarray:
        """`product` in float64 for a few columns, cheaper than making `exact()` for it."""
        return self.exact().product(weights, rows, columns)

    def products(self, weights: sparse.csr_array, columns: np.ndarray) -> np.ndarray:
        """weights @ K[:, columns] for sparse weights of outputs x all rows, in float64."""
        rows = np.unique(weights.indices).astype(np.int64)
        return weights[:, rows] @ self.block(rows, columns).astype(np.float64)

    def primal(
        self, centres: Matrix, weights: sparse.csr_array, bias: np.ndarray
    ) -> tuple[Matrix, np.ndarray]:
        """With `features`: the w and the bias, about the true origin, of an expansion in K."""
        raise NotImplementedError

    def product_cost(self, n_rows: float, n_columns: float) -> float:
        return n_rows * n_columns * self.value_cost

    def ridge_cost(self, n_rows: float) -> float:
        return n_rows**2 * (self.value_cost + costs.WRITTEN_VALUE + n_rows * costs.RIDGE_FLOP)

    def ridge_size(self, n_rows: int) -> int:
        """The side of the matrix that `ridge_solver` factorises."""
        return n_rows

    def ridge_solver(self, rows: np.ndarray, ridge: float) -> Solve:
        """A function that solves (K[rows, rows] + ridge I) x = b, for b of several columns."""
        return self._cholesky(self.block(rows, rows), ridge)

    def _cholesky(self, matrix: np.ndarray, ridge: float) -> Solve:
        matrix = np.ascontiguousarray(matrix, np.float64)
        matrix.ravel()[:: len(matrix) + 1] += ridge
        if len(matrix) > 1000:
            with self.workers.threaded_blas():
                factor, failed = linalg.lapack.dpotrf(matrix.T, True, False, True)
        else:
            factor, failed = linalg.lapack.dpotrf(matrix.T, True, False, True)
        if failed:
            raise linalg.LinAlgError("the matrix is not positive definite")
        return lambda right: linalg.lapack.dpotrs(factor, right, True)[0]
