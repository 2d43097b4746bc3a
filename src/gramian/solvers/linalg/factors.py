"""Factors of a symmetric matrix H, made by blocks: threads share them, and Ctrl-C is heard."""

from functools import cached_property, partial

import numpy as np
from numpy.typing import DTypeLike
from scipy import linalg

from gramian.runtime.threads import Workers, spans
from gramian.solvers.linalg import blas

BLOCK = 256


def _bands(start: int, stop: int) -> list[slice]:
    """The rows from `start` to `stop` as tasks, a whole number of blocks each."""
    # Their size ignores the number of threads, since BLAS rounds differently in other shapes.
    return [slice(start + s.start, start + s.stop) for s in spans(stop - start, 2 * BLOCK)]


def _invert(W: np.ndarray, workers: Workers) -> None:
    """Turn a lower triangle into its inverse, with zeros above it."""

    def combine(block: slice, panel: np.ndarray, rows: slice) -> None:
        for part in spans(rows.stop - rows.start, BLOCK):
            lines = slice(rows.start + part.start, rows.start + part.stop)
            known = W[lines, block.stop : lines.stop]
            np.matmul(known, panel[: known.shape[1]], out=W[lines, block])

    # LAPACK inverts a triangle slowly, which shows in a small matrix.
    for block in spans(len(W), BLOCK if len(W) > 2 * BLOCK else 64)[::-1]:
        W[block, block.stop :], W[block, block] = 0, np.tril(W[block, block])
        blas.invert_triangle(W[block, block])
        panel = W[block.stop :, block] @ -W[block, block]
        workers.map(partial(combine, block, panel), _bands(block.stop, len(W))[::-1])


def _divide(B: np.ndarray, L: np.ndarray) -> None:
    """B = B @ inv(L.T), by halves, since BLAS multiplies several times as fast as it divides."""
    if (half := len(L) // 2) < 32 or len(B) < 128:
        blas.divide(B, L, transposed=True)
        return
    _divide(B[:, :half], L[:half, :half])
    blas.subtract_product(B[:, half:], B[:, :half], L[half:, :half])
    _divide(B[:, half:], L[half:, half:])


class Cholesky:
    """H = L L'. It overwrites H, of which only the lower triangle is read."""

    def __init__(self, H: np.ndarray, workers: Workers) -> None:
        self._triangle, self._workers, self._inverted = H, workers, False

        def eliminate(block: slice, rows: slice) -> None:
            done = slice(block.start)
            blas.subtract_product(H[rows, block], H[rows, done], H[block, done])
            _divide(H[rows, block], H[block, block])

        for block in spans(len(H), BLOCK):
            blas.subtract_square(corner := H[block, block], H[block, : block.start])
            if not blas.cholesky(corner):
                raise linalg.LinAlgError("the matrix is not positive definite")
            if block.stop < len(H):
                workers.map(partial(eliminate, block), _bands(block.stop, len(H)))

    @property
    def upper(self) -> np.ndarray:
        """L', in the order in which LAPACK reads it. What lies below its diagonal means nothing."""
        assert not self._inverted
        return self._triangle.T

    def solve(self, right: np.ndarray) -> np.ndarray:
        """right @ inv(H), in float64."""
        T = self._triangle
        # Scaling keeps very large and very small right sides within the range of float32.
        sizes = np.abs(right).max(axis=1, keepdims=True) + np.finfo(np.float64).tiny
        x = np.ascontiguousarray(right / sizes, T.dtype)

        def run(lines: slice) -> None:
            if self._inverted:
                x[lines] = x[lines] @ T.T @ T
            else:
                blas.divide(x[lines], T, transposed=True)
                blas.divide(x[lines], T, transposed=False)

        self._workers.map(run, _right_sides(len(x), len(T)))
        return x * sizes

    def _inverse_triangle(self) -> np.ndarray:
        """W = inv(L), so that inv(H) = W'W. It takes the place of L."""
        if not self._inverted:
            _invert(self._triangle, self._workers)
            self._inverted = True
        return self._triangle

    def inverse_diagonal(self, start: int = 0) -> np.ndarray:
        """diag(inv(H))[start:], which depends on L[start:, start:] alone."""
        if start and not self._inverted:
            W = self._triangle[start:, start:].copy()
            _invert(W, self._workers)
        else:
            W = self._inverse_triangle()[start:, start:]
        diagonal = np.zeros(len(W))
        for rows in spans(len(W), BLOCK):
            part = W[rows, : rows.stop]
            diagonal[: rows.stop] += np.einsum("ij,ij->j", part, part)
        return diagonal

    def inverse_block(self, ids: np.ndarray, dtype: DTypeLike = np.float64) -> np.ndarray:
        """inv(H)[ids, ids]. It is quickest for consecutive ids."""
        W = self._inverse_triangle()[ids.min() :]
        columns = slice(ids[0], ids[-1] + 1) if np.all(np.diff(ids) == 1) else ids
        total = np.zeros((len(ids), len(ids)), W.dtype)
        for rows in spans(len(W), max(BLOCK, int(2e10 / len(ids) ** 2))):
            self._workers.check()
            part = W[rows, columns]
            total += part.T @ part
        return total.astype(dtype, copy=False)


def cholesky_with_jitter(H: np.ndarray, jitters: np.ndarray, workers: Workers) -> Cholesky:
    """The factor of H + diag(jitter), for the first line of `jitters` that allows one.

    It overwrites H, as `Cholesky` does, and takes no second matrix.
    """
    # A factorisation that fails spoils the lower triangle, so the upper one keeps a copy.
    blocks, diagonal = spans(len(H), BLOCK) if len(jitters) > 1 else [], H.diagonal().copy()
    corners = [H[block, block].copy() for block in blocks]
    for block in blocks[:-1]:
        H[block, block.stop :] = H[block.stop :, block].T
    for jitter in jitters:
        H.flat[:: len(H) + 1] = diagonal + jitter
        try:
            return Cholesky(H, workers)
        except linalg.LinAlgError:
            for block, corner in zip(blocks, corners, strict=True):
                H[block, block], H[block.stop :, block] = corner, H[block, block.stop :].T
    raise linalg.LinAlgError("the normal equations are singular")


class PivotedLU:
    """For a float64 H that is not positive definite. It overwrites H, as `Cholesky` does."""

    def __init__(self, H: np.ndarray, workers: Workers) -> None:
        self._workers, self._packed, self._order = workers, H, np.arange(len(H))
        for block in spans(len(H), BLOCK):
            H[block, block] = np.tril(H[block, block]) + np.tril(H[block, block], -1).T
            H[block, block.stop :] = H[block.stop :, block].T

        def update(block: slice, upper: np.ndarray, rows: slice) -> None:
            blas.subtract_product(H[rows, block.stop :], H[rows, block], upper)

        for block in spans(len(H), BLOCK):
            panel, swaps, singular = linalg.lapack.dgetrf(H[block.start :, block])
            if singular:
                raise linalg.LinAlgError("the matrix is singular")
            for row, other in enumerate(swaps + block.start, block.start):
                H[[row, other]] = H[[other, row]]
                self._order[[row, other]] = self._order[[other, row]]
            H[block.start :, block] = panel
            upper = H[block, block.stop :].T.copy()
            blas.divide(upper, self._unit_lower(block), transposed=True)
            H[block, block.stop :] = upper.T
            workers.map(partial(update, block, upper), _bands(block.stop, len(H)))

    def _unit_lower(self, block: slice) -> np.ndarray:
        return np.tril(self._packed[block, block], -1) + np.eye(block.stop - block.start)

    def solve(self, right: np.ndarray) -> np.ndarray:
        """right @ inv(H)."""
        divide = partial(linalg.solve_triangular, self._packed, check_finite=False)

        def run(lines: slice) -> np.ndarray:
            return divide(divide(right[lines, self._order].T, lower=True, unit_diagonal=True)).T

        return np.vstack(self._workers.map(run, _right_sides(len(right), len(self._order))))

    @cached_property
    def _inverse(self) -> np.ndarray:
        inverse = np.eye(len(self._order))
        for rows in spans(len(inverse), 2 * BLOCK):
            inverse[rows] = self.solve(inverse[rows])
        return inverse

    def inverse_diagonal(self, start: int = 0) -> np.ndarray:
        if not start:
            return self._inverse.diagonal()
        size = len(self._order)
        return self.solve(np.eye(size - start, size, start)).diagonal(start)

    def inverse_block(self, ids: np.ndarray) -> np.ndarray:
        return self._inverse[np.ix_(ids, ids)]


def _right_sides(count: int, size: int) -> list[slice]:
    return spans(count, int(np.clip(5e9 / size**2, 16, 512)))


def solve_symmetric(H: np.ndarray, right: np.ndarray, workers: Workers) -> np.ndarray:
    """right @ inv(H), whether or not H is positive definite."""
    try:
        return Cholesky(H.copy(), workers).solve(right)
    except linalg.LinAlgError:
        return PivotedLU(H.copy(), workers).solve(right)
