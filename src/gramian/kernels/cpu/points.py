"""Rows of data, centred, scaled and laid out for whichever way of computing suits their shape."""

import math
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

import numpy as np
from scipy import sparse

from gramian.kernels.columns import narrowed, occurring
from gramian.kernels.cpu.panels import Rows
from gramian.kernels.curves import number_of
from gramian.kernels.curves.base import Formula, Pairing
from gramian.kernels.kernel import Kernel, Matrix, chunks, dense_rows
from gramian.runtime.jit import as_written, compiled, raw
from gramian.runtime.simd import WIDE_BYTES
from gramian.runtime.threads import Workers

_SAMPLE_ROWS = 63
_SPARSE = 0.4  # below this share of nonzeros, skipping zeros beats BLAS
_FAR = 1e7  # of gamma |x|^2; beyond it, |x|^2 - 2 x.z + |z|^2 cancels even in float64
_NO_COLUMNS = np.empty(0, np.int32)
PANEL_WIDTH = 128  # up to this many features, a panel stays in the first-level cache


class Storage(Enum):
    DIFFERENCES = auto()  # panels of x - z, which cannot cancel
    NONZEROS = auto()  # panels of x.z that skip zeros
    MATRIX = auto()  # BLAS products, for wide dense rows
    INVERTED = auto()  # an inverted index, for wide sparse rows


@dataclass(frozen=True)
class Encoding:
    """How rows become points: (x - shift) * scale, in some storage. The scale is a power of two."""

    kernel: Kernel
    storage: Storage
    shift: np.ndarray
    scale: float
    bands: int = 1  # a wide panel is read a band of columns at a time, to stay in the cache
    used: np.ndarray | None = None  # the columns worth keeping, of very many; `shift` is of these
    curved: bool = True  # False gives the curve's argument, less any constant, as the value

    @cached_property
    def formula(self) -> Formula:
        kernel, scale = self.kernel.canonical, self.scale
        pairing, stretch = kernel.pairing, kernel.curve.stretch
        factor = kernel.gamma / scale / (1 if pairing == Pairing.ABSOLUTE else scale) * stretch
        if pairing == Pairing.SQUARED and self.storage != Storage.DIFFERENCES:
            pairing, factor = Pairing.DOT, -2 * factor  # x.z - |x|^2 / 2 - |z|^2 / 2
        if not self.curved:
            return Formula(int(pairing), number_of(Kernel("linear").curve), 1, factor, 0.0)
        offset = float(kernel.coef0 * stretch)
        return Formula(int(pairing), number_of(kernel.curve), int(kernel.degree), factor, offset)


def choose_encoding(kernel: Kernel, X: Matrix, centre: bool = False) -> Encoding:
    """The encoding that suits X. Distances are always centred, and dot products if `centre`."""
    n_rows, width = X.shape
    centre = centre or kernel.pairing != Pairing.DOT
    unit = kernel.gamma if kernel.pairing == Pairing.ABSOLUTE else math.sqrt(kernel.gamma)
    scale = 1.0 if kernel.is_linear else 2.0 ** math.frexp(unit)[1]
    wanted = 15 if width > 2000 and n_rows <= 1000 else _SAMPLE_ROWS  # or it would rival the fit
    picks = np.arange(0, n_rows, n_rows // wanted + 1)
    sample = X[picks]
    stored = np.count_nonzero(sample) if isinstance(sample, np.ndarray) else sample.nnz
    sparse_enough = 0.1 if kernel.pairing == Pairing.ABSOLUTE or width > 4096 else 0.02
    if width > 2 * PANEL_WIDTH and stored < sparse_enough * len(picks) * width:
        return _inverted_encoding(kernel, X, sparse.csr_array(sample), centre, scale)

    sample = dense_rows(sample, slice(None)).astype(np.float64)
    shift = np.zeros(width)
    if centre:
        # The median centres about as well as the mean, and turns a column's usual value into 0.
        median = np.sort(sample, axis=0)[len(picks) // 2]
        # A column with many zeros is within a few deviations of 0 already, and may keep them.
        zeros, usual = (sample == 0).sum(axis=0), (sample == median).sum(axis=0)
        shift = np.where(zeros >= np.maximum(len(picks) / 8, usual), 0, median)
        if np.count_nonzero(sample != shift) > _SPARSE * sample.size:
            shift = median
    sample -= shift
    density = np.count_nonzero(sample) / sample.size
    narrow = width <= PANEL_WIDTH
    if kernel.pairing == Pairing.ABSOLUTE or kernel.curve.has_cusp:
        return Encoding(kernel, Storage.DIFFERENCES, shift, scale)
    if kernel.pairing == Pairing.SQUARED:
        cancels = kernel.gamma * np.einsum("ij,ij->i", sample, sample).max() > 1e4
        if cancels or (narrow and width * (1 - 2 * density) <= 16):
            return Encoding(kernel, Storage.DIFFERENCES, shift, scale)
    if narrow or (density <= _SPARSE and width <= 4096):
        # Each band has a fixed cost a row, so the sparser the rows, the wider a band should be.
        bands = math.ceil(width / max(PANEL_WIDTH * 256 / WIDE_BYTES, 36 / max(density, 0.01)))
        return Encoding(kernel, Storage.NONZEROS, shift, scale, bands)
    return Encoding(kernel, Storage.MATRIX, shift, scale)


def _inverted_encoding(
    kernel: Kernel, X: Matrix, sample: Matrix, centre: bool, scale: float
) -> Encoding:
    assert not isinstance(sample, np.ndarray)
    used = occurring(X) if not isinstance(X, np.ndarray) and X.shape[1] > X.size else None
    sample = narrowed(sample, used)
    shift = np.zeros(sample.shape[1])
    if centre:
        # Centring fills a column in, so it is kept for those that are nearly full already.
        columns, counts = np.unique(sample.indices, return_counts=True)
        full = columns[counts == sample.shape[0]]
        shift[full] = np.median(sample[:, full].toarray(), axis=0) if len(full) else 0
    return Encoding(kernel, Storage.INVERTED, shift, scale, used=used)


@dataclass(frozen=True)
class Points:
    encoding: Encoding
    rows: Rows
    sizes: np.ndarray  # each point's |x|^2, or |x|_1 where the kernel pairs rows that way

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def dtype(self) -> np.dtype:
        return self.rows.values.dtype

    @cached_property
    def entries(self) -> float:
        """The mean number of stored values a point."""
        return self.rows.values.size / max(1, len(self))

    @cached_property
    def matrix(self) -> Matrix:
        values, columns, starts, _, width, *_ = self.rows
        if self.rows.full:
            return values.reshape(len(self), width)
        return sparse.csr_array((values, columns, starts), shape=(len(self), width))


def encode(encoding: Encoding, X: Matrix, dtype: type | np.dtype, workers: Workers) -> Points:
    """The rows of X as points. X may be dense or sparse in any storage, and is not changed."""
    with np.errstate(over="ignore", invalid="ignore"):
        if encoding.storage == Storage.INVERTED:
            values, columns, cuts, sizes = _encode_sparse(encoding, X, dtype)
        else:
            values, columns, cuts, sizes = _encode_dense(encoding, X, dtype, workers)
        own = np.zeros(len(sizes), dtype)
        if encoding.kernel.pairing != Pairing.DOT and encoding.storage != Storage.DIFFERENCES:
            own[:] = sizes if encoding.kernel.pairing == Pairing.ABSOLUTE else -0.5 * sizes
    width = X.shape[1] if encoding.used is None else len(encoding.used)
    starts = np.ascontiguousarray(cuts[:: encoding.bands])
    full = encoding.storage in (Storage.DIFFERENCES, Storage.MATRIX)
    return Points(
        encoding, Rows(values, columns, starts, own, width, cuts, encoding.bands, full), sizes
    )


def encode_own(encoding: Encoding, X: Matrix, dtype: type, workers: Workers) -> Points:
    """`encode` for the rows that `encoding` was chosen for, whose sample may miss far ones."""
    points = encode(encoding, X, dtype, workers)
    by_products = encoding.storage in (Storage.NONZEROS, Storage.MATRIX)
    distances = encoding.kernel.pairing == Pairing.SQUARED
    if by_products and distances and points.sizes.max() * abs(encoding.formula.factor) > _FAR:
        return encode(replace(encoding, storage=Storage.DIFFERENCES, bands=1), X, dtype, workers)
    return points


def diagonal_and_rounding_error(points: Points, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """K[i, i], and the root of its rounding error, for points like these but of other `sizes`."""
    kernel, formula = points.encoding.kernel, points.encoding.formula
    # Rounding grows with the length of a sum.
    summing = 1 + np.sqrt(points.entries) / 4 / points.encoding.bands
    with np.errstate(over="ignore", invalid="ignore"):
        size = abs(formula.factor) * sizes
        if kernel.pairing != Pairing.DOT:
            diagonal = np.ones(len(sizes))
            exact_pairing = points.encoding.storage == Storage.DIFFERENCES
            squared = kernel.pairing == Pairing.SQUARED
            ulps = 2 + (np.sqrt(size) if exact_pairing and squared else size * summing / 2)
            if kernel.curve.has_cusp and not exact_pairing:
                ulps = np.sqrt(2 * ulps / np.finfo(points.dtype).eps)
        else:
            curve, degree = kernel.curve, formula.degree
            diagonal = curve.plain((size + formula.offset) / curve.stretch, degree)
            ulps = curve.rounding(size + abs(formula.offset), summing, degree)
    return diagonal, np.sqrt(ulps * (float(np.finfo(points.dtype).eps) / 2))


@compiled
def _drop_zeros(
    part: np.ndarray, bands: int, values: np.ndarray, columns: np.ndarray, ends: np.ndarray
) -> int:
    as_written()
    count, (n_rows, width) = 0, part.shape
    part, values, columns, ends = raw((part, values, columns, ends))
    for row in range(n_rows):
        for band in range(bands):
            for column in range(band * width // bands, (band + 1) * width // bands):
                value = part[row * width + column]
                values[count], columns[count] = value, column
                count += value != 0
            ends[row * bands + band] = count
    return count


def _encode_dense(
    encoding: Encoding, X: Matrix, dtype: type | np.dtype, workers: Workers
) -> tuple[np.ndarray, ...]:
    n_rows, width = X.shape
    keep_all = encoding.storage != Storage.NONZEROS
    everything = np.empty((n_rows if keep_all else 0, width), dtype)
    sizes, bands = np.empty(n_rows), encoding.bands
    cuts = np.arange(n_rows * bands + 1) * width
    ends = cuts[1:].reshape(n_rows, bands)
    # Values that float32 can hold are scaled after rounding, which halves the traffic.
    scale_late = 2.0**-30 < encoding.scale < 2.0**30

    def run(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        part = everything[rows] if keep_all else np.empty((rows.stop - rows.start, width), dtype)
        with np.errstate(over="ignore", invalid="ignore"):
            if scale_late:
                np.subtract(dense_rows(X, rows), encoding.shift, out=part)
                part *= encoding.scale
            else:
                part[:] = (dense_rows(X, rows) - encoding.shift) * encoding.scale
            if encoding.kernel.pairing == Pairing.ABSOLUTE:
                sizes[rows] = np.abs(part).sum(axis=1)
            else:
                sizes[rows] = np.einsum("ij,ij->i", part, part)
        if keep_all:
            return part, _NO_COLUMNS
        values, columns = np.empty(part.size, dtype), np.empty(part.size, np.int32)
        count = _drop_zeros(part, bands, values, columns, ends[rows].ravel())
        return values[:count].copy(), columns[:count].copy()

    runs = chunks(X)
    parts = workers.map(run, runs) if len(runs) > 2 else [run(rows) for rows in runs]
    if keep_all or not runs:
        return everything.ravel(), _NO_COLUMNS, cuts, sizes
    for rows in runs[1:]:
        ends[rows] += ends[rows.start - 1, -1]
    values, columns = (np.concatenate(pieces) for pieces in zip(*parts, strict=True))
    return values, columns, cuts, sizes


def _encode_sparse(encoding: Encoding, X: Matrix, dtype: type | np.dtype) -> tuple[np.ndarray, ...]:
    matrix = sparse.csr_array(X, dtype=np.float64)
    if len(shifted := np.flatnonzero(encoding.shift)):
        n_rows = matrix.shape[0]
        moved = shifted if encoding.used is None else encoding.used[shifted]
        pattern = np.tile(moved, n_rows), np.arange(n_rows + 1) * len(shifted)
        shifts = np.tile(encoding.shift[shifted], n_rows)
        matrix = matrix - sparse.csr_array((shifts, *pattern), shape=matrix.shape)
    values = (matrix.data * encoding.scale).astype(dtype)
    terms = np.zeros(len(values) + 1)  # the spare one is for empty rows at the end
    size = np.abs if encoding.kernel.pairing == Pairing.ABSOLUTE else np.square
    size(values, out=terms[:-1], dtype=np.float64)
    sizes = np.add.reduceat(terms, matrix.indptr[:-1])
    sizes[matrix.indptr[1:] == matrix.indptr[:-1]] = 0
    columns, starts = matrix.indices, matrix.indptr
    if encoding.used is not None:
        kept = narrowed(sparse.csr_array((values, columns, starts), matrix.shape), encoding.used)
        values, columns, starts = kept.data, kept.indices, kept.indptr
    return values, columns.astype(np.int32), starts.astype(np.int64), sizes
