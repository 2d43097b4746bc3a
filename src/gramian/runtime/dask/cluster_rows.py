"""Rows that stay on a Dask cluster, where each worker sums over its own."""

from collections import OrderedDict
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from gramian.runtime.blocks import Summand, added
from gramian.runtime.dask.cluster import Cluster, Parcel, Shared, active_cluster, whole_worker
from gramian.runtime.dask.collections import (
    DaskRows,
    Probe,
    add_block,
    is_dask,
    probe_of,
    stacked,
    unchanged,
)
from gramian.runtime.threads import Workers, spans

_BLOCK_ENTRIES = 1 << 24  # small partitions are joined up to about this, to save tasks
_REMEMBERED = 4  # arrays of targets or weights
_FAN_IN = 4


def as_row_blocks(X: Any, *, numbers: bool = False) -> Any:
    """A `RowBlocks` for a Dask array or data frame, on the active cluster if any. Else X itself.

    With `numbers`, the blocks are arrays that are known to be finite.
    """
    if not is_dask(X):
        return X
    if (cluster := active_cluster()) is None:
        return DaskRows(X, numbers)
    return ClusterRows(X, numbers, cluster)


class ClusterRows(DaskRows):
    """Each worker gets a run of blocks. If it dies, Dask computes them again on another.

    The runs never change, so neither does the order of any sum.
    """

    def __init__(self, X: Any, numbers: bool, cluster: Cluster) -> None:
        self._cluster = cluster
        self._sent: OrderedDict[int, tuple[np.ndarray, list[Any]]] = OrderedDict()
        super().__init__(X, numbers)
        homes, (n_rows, width) = cluster.workers, self.shape

        def place(each: tuple[slice, Any]) -> tuple[int, int]:
            middle = (each[0].start + each[0].stop) // 2
            return middle * len(homes) // n_rows, middle * width // _BLOCK_ENTRIES

        pairs = list(zip(self._runs, self._parts, strict=True))
        self._runs, self._parts, self._homes = [], [], []
        for (home, _), group in groupby(pairs, place):
            runs, parts = zip(*group, strict=True)
            self._runs.append(slice(runs[0].start, runs[-1].stop))
            self._parts.append(cluster.submit(homes[home], stacked, list(parts)))
            self._homes.append(homes[home])

    def _hold(self, parts: list[Any]) -> list[Any]:
        from dask import delayed

        # Held rows stay put, but the labels came from another compute, so try one partition twice.
        compute = self._cluster.client.compute
        (probe,) = self._cluster.gather([compute(delayed(probe_of)(parts[0]))])
        first, *rest = compute(parts)
        return [self._cluster.submit(None, unchanged, probe, first), *rest]

    def _guard(self, parts: list[Any], probes: list[Probe]) -> list[Any]:
        # A held partition is computed again if its worker dies.
        pairs = zip(probes, parts, strict=True)
        return [self._cluster.submit(None, unchanged, probe, part) for probe, part in pairs]

    def _each(self, calls: list[tuple[Callable[[Any], Any], Any]]) -> list[Any]:
        return self._cluster.gather([self._cluster.submit(None, *call) for call in calls])

    def _pieces(self, values: np.ndarray) -> list[Any]:
        """Send each block its share, unless a recent pass did. Solvers change none in place."""
        if (key := id(values)) not in self._sent:
            places = zip(self._homes, self._runs, strict=True)
            pieces = [self._cluster.submit(home, np.array, values[run]) for home, run in places]
            self._sent[key] = values, pieces  # holding the array keeps its id from reuse
        self._sent.move_to_end(key)
        if len(self._sent) > _REMEMBERED:
            self._sent.popitem(last=False)
        return self._sent[key][1]

    def total(self, summand: Summand, by_row: Sequence[np.ndarray], workers: Workers) -> list[Any]:
        submit, shared = self._cluster.submit, Shared(self._cluster, summand)
        cut = [self._pieces(values) for values in by_row]
        by_home: dict[str, Any] = {}
        for number, (home, block) in enumerate(zip(self._homes, self._parts, strict=True)):
            given = shared.on(home), [pieces[number] for pieces in cut]
            by_home[home] = submit(home, _add_on_worker, *given, by_home.get(home), block)
        sums = list(by_home.values())
        while len(sums) > 1:
            sums = [submit(None, added, sums[some]) for some in spans(len(sums), _FAN_IN)]
        # The caller may write to these, and an array from the network can be read-only.
        return [np.array(s) if np.ndim(s) else s for s in self._cluster.gather(sums)[0]]


def _add_on_worker(summand: Parcel, by_row: list[np.ndarray], sums: Any, block: Any) -> list[Any]:
    with whole_worker(), Workers() as workers:
        return add_block(summand.value, by_row, workers, sums, block)
