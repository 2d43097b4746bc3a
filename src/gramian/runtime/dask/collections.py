"""Dask arrays and data frames as rows in blocks. Dask is imported only when one is given."""

import math
import re
import sys
import zlib
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from gramian.runtime import memory
from gramian.runtime.blocks import RowBlocks, Summand, added, cut
from gramian.runtime.dask.cluster import Shared, active_cluster, perform
from gramian.runtime.threads import Workers

_SHUFFLE = re.compile("diskshuffle|p2pshuffle|shuffle.transfer|hash.?join")  # in the names of tasks
_PROBED_ROWS = 32

type Probe = tuple[tuple[int, ...], np.ndarray]


def is_dask(X: Any) -> bool:
    return "dask" in sys.modules and hasattr(type(X), "__dask_graph__")


def gathered(X: Any) -> Any:
    """A Dask collection's values, if there is room for them. Anything else as it is."""
    if not is_dask(X):
        return X
    from dask import compute, delayed

    if not hasattr(X, "dtypes"):
        _require_room(X.size)  # NaN if it is not known yet
    parts = _runs_of_rows(X)
    probes = compute(*map(delayed(probe_of), parts))
    _require_room(sum(math.prod(shape) for shape, _ in probes))
    return stacked(list(map(unchanged, probes, compute(*parts), strict=True)))


def _require_room(n_values: float) -> None:
    remedy = "LSSVC, LSSVR, KernelFisher and LogisticClassifier with n_centers train in passes."
    memory.require(16 * n_values, "This", "all of a Dask collection at once", remedy)


def by_partition(work: Callable[[Any], np.ndarray], X: Any) -> np.ndarray:
    """Stack `work` over X's partitions, on the active cluster if any. Only its results move."""
    from dask import compute, delayed

    function, items = partial(_on_partition, work), list(enumerate(partitions(X)))
    if (cluster := active_cluster()) is None:
        results = compute(*(delayed(function)(item) for item in items), scheduler="synchronous")
    else:
        sent = Shared(cluster, function).on(None)
        results = cluster.values(cluster.client.compute([delayed(perform)(sent, i) for i in items]))
    if not (results := [result for result in results if result is not None]):
        raise ValueError("X is empty: none of its partitions has a row.")
    return np.concatenate(results)


def _on_partition(work: Callable[[Any], np.ndarray], item: tuple[int, Any]) -> np.ndarray | None:
    try:
        return work(item[1]) if item[1].shape[0] else None
    except ValueError as error:  # which counts rows from the partition's first
        raise ValueError(f"In partition {item[0]} of X: {error}") from error


def partitions(X: Any) -> list[Any]:
    """Delayed runs of whole rows, in order."""
    if X.ndim != 2:
        raise ValueError(f"X must have two dimensions, rows and columns, not {X.ndim}.")
    return _runs_of_rows(X)


def _runs_of_rows(X: Any) -> list[Any]:
    _require_steady_order(X)
    if hasattr(X, "dtypes"):
        return list(X.to_delayed())
    if np.isnan(X.shape[1:]).any():
        X = X.copy().compute_chunk_sizes()
    return list(X.rechunk(dict.fromkeys(range(1, X.ndim), -1)).to_delayed().ravel())


def _require_steady_order(X: Any) -> None:
    """Shuffled rows come in a new order each time, so they would meet the wrong labels."""
    from dask.task_spec import Alias, DataNode, TaskRef
    from dask.utils import key_split

    graph = (X.optimize(fuse=False) if hasattr(X, "dtypes") else X).__dask_graph__()
    # Persisted partitions keep the names of the tasks that made them.
    tasks = (key for key, node in graph.items() if not isinstance(node, Alias | DataNode | TaskRef))
    if any(_SHUFFLE.search(name) for name in set(map(key_split, tasks))):
        raise ValueError(
            "A Dask merge, sort or shuffle gives its rows in a different order each time. Call "
            "persist() on that data frame, or write it to Parquet, and take X and y from that."
        )


def probe_of(block: Any) -> Probe:
    """The shape, and enough values to show whether another compute gives the same rows."""
    shape = block.shape
    if block.ndim > 1 and shape[1] > 1 and shape[0] > _PROBED_ROWS:
        block = cut(block, np.linspace(0, shape[0] - 1, _PROBED_ROWS, dtype=int))
    values = np.array(block.sum(axis=1) if sparse.issparse(block) else block).ravel()
    if values.dtype == object:  # whose missing values do not equal themselves
        values = np.array([zlib.crc32(repr(value).encode()) for value in values])
    return shape, values


def unchanged(probe: Probe, block: Any) -> Any:
    """X and y are computed apart, so rows that move between computes meet the wrong labels."""
    (shape, before), (new_shape, now) = probe, probe_of(block)
    if shape != new_shape:
        raise ValueError("A partition changed its length between passes. Persist X and y first.")
    if before.dtype.kind == "f":  # sums may round differently on other threads
        slack = np.finfo(before.dtype).eps ** 0.5 * np.ptp(np.nan_to_num(before)) if len(now) else 0
        same = np.allclose(before, now, rtol=1e-6, atol=slack, equal_nan=True)
    else:
        same = before.tobytes() == now.tobytes()
    if not same:
        raise ValueError(
            "A Dask partition gives other rows, or another order, each time it is computed. Call "
            "persist() on that collection, or write it to Parquet, and take X and y from that."
        )
    return block


class DaskRows(RowBlocks):
    """Partitions that are computed afresh in this process, one at a time, on each pass."""

    def __init__(self, X: Any, numbers: bool) -> None:
        from dask import delayed

        parts = partitions(X)
        if numbers:
            parts = list(map(delayed(partial(_as_numbers, _number_type(X))), parts))
        self._parts = self._hold(parts)
        found = self._each([(partial(_survey, numbers), part) for part in self._parts])
        probes = [probe for probe, _ in found]
        self._parts = self._guard(self._parts, probes)
        starts = np.cumsum([0, *(shape[0] for shape, _ in probes)]).tolist()
        self.shape = starts[-1], probes[0][0][1]
        if 0 in self.shape:
            raise ValueError(f"X is empty: its shape is {self.shape}.")
        for start, (_, fault) in zip(starts, found, strict=False):
            if fault is not None:
                raise ValueError(
                    f"Input X contains {fault[0]} at row {start + fault[1]}, column {fault[2]}. "
                    "Fill in or remove such values."
                )
        runs = [slice(*ends) for ends in pairwise(starts)]
        self._parts = [p for p, run in zip(self._parts, runs, strict=True) if run.stop > run.start]
        self._runs = [run for run in runs if run.stop > run.start]

    def _hold(self, parts: list[Any]) -> list[Any]:
        return parts

    def _guard(self, parts: list[Any], probes: list[Probe]) -> list[Any]:
        from dask import delayed

        pairs = zip(probes, parts, strict=True)
        return [delayed(partial(unchanged, probe))(part) for probe, part in pairs]

    def _each(self, calls: list[tuple[Callable[[Any], Any], Any]]) -> list[Any]:
        """The result of each function on its partition."""
        from dask import compute, delayed

        return list(compute(*(delayed(f)(part) for f, part in calls), scheduler="synchronous"))

    def take(self, rows: np.ndarray) -> Any:
        wanted = np.split(rows, np.searchsorted(rows, [run.start for run in self._runs[1:]]))
        calls: list[Any] = [
            (partial(cut, rows=own - run.start), part)
            for own, run, part in zip(wanted, self._runs, self._parts, strict=True)
            if len(own) or (run.start == 0 and not len(rows))
        ]
        return stacked(self._each(calls))

    def total(self, summand: Summand, by_row: Sequence[np.ndarray], workers: Workers) -> list[Any]:
        from dask import delayed

        sums: Any = None
        for run, part in zip(self._runs, self._parts, strict=True):
            own = [values[run] for values in by_row]
            sums = delayed(partial(add_block, summand, own, workers))(sums, part)
        return list(sums.compute(scheduler="synchronous"))


def add_block(
    summand: Summand, by_row: Sequence[np.ndarray], workers: Workers, sums: Any, block: Any
) -> list[Any]:
    own = summand(block, *by_row, workers=workers)
    return added([own] if sums is None else [sums, own])


def stacked(blocks: Sequence[Any]) -> Any:
    if len(blocks) == 1:
        return blocks[0]
    if hasattr(blocks[0], "iloc"):
        from dask.dataframe.dispatch import concat  # unlike pandas's, it unites categories

        return concat(list(blocks), uniform=True)
    return sparse.vstack(blocks, "csr") if sparse.issparse(blocks[0]) else np.concatenate(blocks)


def _number_type(X: Any) -> Any:
    types = dict(X.dtypes) if hasattr(X, "columns") and X.ndim == 2 else {None: X.dtype}
    for name, dtype in types.items():
        if dtype.kind not in "fiub":
            what = "X" if name is None else f"its column {name!r}"
            raise ValueError(
                f"A Dask collection must hold only numbers, but {what} has the type {dtype}. "
                "Encode it, leave it out, or wrap the estimator in Tuned."
            )
    plain = all(isinstance(dtype, np.dtype) and dtype.itemsize <= 8 for dtype in types.values())
    return np.result_type(bool, *set(types.values())) if plain else np.float64


def _as_numbers(dtype: Any, block: Any) -> Any:
    if sparse.issparse(block):
        block = sparse.csr_array(block, dtype=np.float64, copy=True)
        block.sum_duplicates()
        return block
    return np.ascontiguousarray(block.astype(dtype) if hasattr(block, "iloc") else block, dtype)


def _survey(numbers: bool, block: Any) -> tuple[Probe, tuple[str, int, int] | None]:
    """A probe, and the first value that is not finite with its place."""
    if not numbers or np.isfinite(block.data if sparse.issparse(block) else block).all():
        return probe_of(block), None
    rows, columns, values = sparse.find(block.astype(np.float64))
    first = int(np.argmin(np.isfinite(values)))
    what = "NaN" if np.isnan(values[first]) else "infinity"
    return probe_of(block), (what, int(rows[first]), int(columns[first]))
