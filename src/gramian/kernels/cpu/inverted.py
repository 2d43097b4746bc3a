"""Pairing wide sparse rows through an index from each feature to the rows that hold it."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from gramian.kernels.cpu.panels import Rows
from gramian.kernels.curves.base import Pairing
from gramian.runtime.jit import as_written, compiled, raw
from gramian.runtime.simd import aligned_empty, load_wide, magnitude, store, wide_lanes

_COMMON = 1 / 12  # a feature in more rows than this is quicker as a dense line of SIMD vectors


class Index(NamedTuple):
    values: np.ndarray
    holders: np.ndarray
    starts: np.ndarray
    line: np.ndarray  # for each feature, its line of `common`, or -1
    common: np.ndarray


def invert(matrix: sparse.csr_array, stride: int) -> Index:
    by_feature = matrix.tocsc()
    starts = by_feature.indptr.astype(np.int64)
    features = np.flatnonzero(starts[1:] - starts[:-1] > _COMMON * stride)
    line = np.full(matrix.shape[1], -1, np.int32)
    line[features] = np.arange(len(features))
    common = aligned_empty(len(features) * stride, matrix.dtype).reshape(-1, stride)
    common[:] = 0
    common[:, : matrix.shape[0]] = by_feature[:, features].T.toarray()
    return Index(by_feature.data, by_feature.indices.astype(np.int32), starts, line, common)


def pair(pairing: int, left: Rows, rows: np.ndarray, index: Index, out: np.ndarray) -> None:
    """Sum x z over shared features or, for absolute differences, |x - z| - |x| - |z|."""
    out[:] = 0
    _pair(
        pairing == Pairing.ABSOLUTE, left, rows, index, np.empty(len(index.common), np.int64), out
    )


@compiled
def _pair(
    absolute: bool, left: Rows, rows: np.ndarray, index: Index, later: np.ndarray, out: np.ndarray
) -> None:
    as_written()
    n_rows, stride = out.shape
    left, rows, index, later, out = raw((left, rows, index, later, out))
    for position in range(n_rows):
        at, n_later = position * stride, 0
        for k in range(left.starts[rows[position]], left.starts[rows[position] + 1]):
            x, feature = left.values[k], left.columns[k]
            if index.line[feature] >= 0:
                later[n_later] = k
                n_later += 1
                continue
            for h in range(index.starts[feature], index.starts[feature + 1]):
                z = index.values[h]
                out[at + index.holders[h]] += abs(x - z) - abs(x) - abs(z) if absolute else x * z
        for column in range(0, stride, wide_lanes(out)):
            total = load_wide(out, at + column)
            for turn in range(n_later):
                x, line = left.values[later[turn]], index.line[left.columns[later[turn]]]
                zs = load_wide(index.common, line * stride + column)
                if absolute:
                    total = total + (magnitude(x - zs) - abs(x) - magnitude(zs))
                else:
                    total = total + zs * x
            store(out, at + column, total)
