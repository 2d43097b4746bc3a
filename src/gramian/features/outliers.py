"""Wild cells: a few values that an empty gap parts from all the rest of their column.

A real heavy tail thins out gradually, leaves no such gap, and is left alone.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from gramian.kernels.kernel import Matrix
from gramian.runtime.records import Indices, Record, Vector, require, rises

GAP = 10.0  # the nearest wild cell is this much further from the median than any other cell
_MOST_WILD = 0.05  # of the cells that differ from the median
_FEWEST = 10  # cells that differ from the median, for a column to show a scale of its own
_SAMPLE = 500
# In units of the other cells' reach: where compression starts, and where the wildest cell lands.
_KNEE, _END = 1.25, 2.5


class Compression(Record):
    """In each of `columns`, what lies outside `low` to `high` shrinks by `slope`.

    Unlike clipping, this keeps the order of the values, in case they were real.
    """

    columns: Indices
    low: Vector
    high: Vector
    slope: Vector

    def __post_init__(self) -> None:
        super().__post_init__()
        same = len(self.columns) == len(self.low) == len(self.high) == len(self.slope) > 0
        require(same, "compression and its columns")

    def fits(self, width: int) -> bool:
        return rises(self.columns, width)

    def apply(self, X: Matrix) -> Matrix:
        X = X.astype(np.float64)
        if isinstance(X, np.ndarray):
            X[:, self.columns] = self._compressed(X[:, self.columns], slice(None))
        else:
            entries = np.flatnonzero(np.isin(X.indices, self.columns))
            at = np.searchsorted(self.columns, X.indices[entries])
            X.data[entries] = self._compressed(X.data[entries], at)
        return X

    def undo(self, X: Matrix) -> Matrix:
        return replace(self, slope=1 / self.slope).apply(X)

    def _compressed(self, values: np.ndarray, at: np.ndarray | slice) -> np.ndarray:
        inside = np.clip(values, self.low[at], self.high[at])
        return inside + (values - inside) * self.slope[at]

    def cells(self, X: Matrix) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The row, column and value of each cell that is changed, column by column."""
        found = []
        part = X[:, self.columns] if isinstance(X, np.ndarray) else _by_column(X, self.columns)
        for at, column in enumerate(self.columns):
            rows, values = _entries(part, at)
            wild = (values < self.low[at]) | (values > self.high[at])
            found.append((rows[wild], np.full(wild.sum(), column), values[wild]))
        rows, columns, values = map(np.concatenate, zip(*found, strict=True))
        return rows, columns, values


def find_compression(X: Matrix) -> Compression | None:
    """What tames the wild cells of X, if there are any. NaN is passed over."""
    if X.shape[0] <= _FEWEST:
        return None
    columns, extent, suspect, thin = _screen(X) if isinstance(X, np.ndarray) else _screen_sparse(X)
    part = X if isinstance(X, np.ndarray) else _by_column(X, columns[suspect])
    centre, reach = np.zeros(len(columns)), extent.copy()
    for number, at in enumerate(np.flatnonzero(suspect)):
        values = _entries(part, int(at) if part is X else number)[1].astype(np.float64)
        if part is not X and 2 * len(values) > X.shape[0]:
            values = np.pad(values, (0, X.shape[0] - len(values)))
        values = values[~np.isnan(values)]
        if part is X or len(values) == X.shape[0]:
            centre[at] = np.median(values)
        distances = np.abs(values[values != centre[at]] - centre[at])
        extent[at], thin[at] = distances.max(initial=0), len(distances) < _FEWEST
        reach[at] = extent[at] if thin[at] else _reach(distances)
    # A thin column, with few cells off its median, has no scale but that of the others.
    if (widest := reach[~thin].max(initial=0)) > 0:
        reach[thin & (extent > GAP**3 * widest)] = widest
    if not (wild := reach < extent).any():
        return None
    centre, knee, extent = centre[wild], _KNEE * reach[wild], extent[wild]
    low, high = centre - knee, centre + knee
    if not isinstance(X, np.ndarray):  # zeros must stay zeros
        low, high = np.minimum(low, 0), np.maximum(high, 0)
    slope = (_END / _KNEE - 1) * knee / (extent - knee)
    return Compression(columns[wild], low, high, slope.astype(np.float64))


def _reach(distances: np.ndarray) -> float:
    """The largest of the distances from the median that are not wild."""
    count = 1 + max(1, int(_MOST_WILD * len(distances)))
    top = np.sort(np.partition(distances, -count)[-count:])
    for below in top[:-1][top[1:] / GAP > top[:-1]]:
        # Among very many rows, a far cell hardly moves the deviation.
        squares = (distances / top[-1]) ** 2
        if squares[distances > below].sum() > squares[distances <= below].sum():
            return float(below)
    return float(top[-1])


def _screen(X: np.ndarray) -> tuple[np.ndarray, ...]:
    """The columns, their extent from the middle, which need a closer look, and which are thin."""
    sample = np.sort(X[:: len(X) // _SAMPLE + 1].astype(np.float64), axis=0)  # NaN sorts last
    last = np.maximum(np.count_nonzero(~np.isnan(sample), axis=0) - 1, 0)
    places = np.round(np.outer([0.15, 0.5, 0.85], last)).astype(np.intp)
    low, middle, high = np.take_along_axis(sample, places, 0)
    ends = np.fmin.reduce(X).astype(np.float64), np.fmax.reduce(X).astype(np.float64)
    with np.errstate(over="ignore", invalid="ignore"):
        extent = np.nan_to_num(np.maximum(middle - ends[0], ends[1] - middle), posinf=0)
    # A middling distance among the cells that differ is within the reach of the tame ones.
    distances = np.sort(np.nan_to_num(np.abs(sample - middle)), axis=0)
    counts = np.count_nonzero(distances, axis=0)
    usual = np.take_along_axis(distances, len(sample) - 1 - counts[None] // 2, 0)[0]
    usual = np.maximum(usual * (counts >= _FEWEST), np.maximum(middle - low, high - middle))
    return np.arange(X.shape[1]), extent, extent / GAP > usual, extent == 0


def _screen_sparse(X: sparse.csr_array) -> tuple[np.ndarray, ...]:
    """The same for the columns that occur."""
    columns, at = occurring(X)
    sizes, extent = np.abs(X.data), np.zeros(len(columns))
    np.maximum.at(extent, at, sizes)
    counts = np.bincount(at, minlength=len(columns))
    large = np.bincount(at, sizes >= extent[at] / GAP, len(columns))
    few = (large <= np.maximum(1, _MOST_WILD * counts)) & (counts >= _FEWEST)
    return columns, extent, few | (2 * counts > X.shape[0]), counts < _FEWEST


def occurring(X: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Columns that include all with entries, and each entry's place among them."""
    if X.shape[1] <= max(X.nnz // 8, 1 << 16):
        return np.arange(X.shape[1]), X.indices
    return np.unique(X.indices, return_inverse=True)


def _by_column(X: sparse.csr_array, columns: np.ndarray) -> sparse.csc_array:
    """`X[:, columns]`, in time that does not grow with the width."""
    entries = np.flatnonzero(np.isin(X.indices, columns))
    rows = np.searchsorted(X.indptr, entries, "right") - 1
    places = rows, np.searchsorted(columns, X.indices[entries])
    return sparse.csc_array((X.data[entries], places), (X.shape[0], len(columns)))


def _entries(X: np.ndarray | sparse.csc_array, at: int) -> tuple[np.ndarray, np.ndarray]:
    """A column's rows and values."""
    if isinstance(X, np.ndarray):
        return np.arange(len(X)), X[:, at]
    run = slice(X.indptr[at], X.indptr[at + 1])
    return X.indices[run], X.data[run]
