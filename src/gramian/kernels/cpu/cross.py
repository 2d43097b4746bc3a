"""The kernel values of any rows with fixed centres, a tile at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gramian.kernels.cpu import tiles
from gramian.kernels.cpu.points import Encoding, encode
from gramian.kernels.kernel import Matrix
from gramian.runtime.threads import Workers, spans


@dataclass
class CrossGram:
    """Rows x centres. It holds no threads, so it can be sent to a cluster's workers."""

    encoding: Encoding
    centres: Matrix
    dtype: Any

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_columns"}

    @cached_property
    def _columns(self) -> tiles.Columns:
        with Workers(1) as workers:
            points = encode(self.encoding, self.centres, self.dtype, workers)
        return tiles.Columns(points, np.arange(len(points)))

    def tiles(self, X: Matrix, workers: Workers) -> Iterator[tuple[slice, np.ndarray]]:
        """Runs of rows, and their kernel values with the centres. Each overwrites the last."""
        n_centres, width = self.centres.shape
        points = encode(self.encoding, X, self.dtype, workers)
        # Few enough rows for a tile to stay in the cache, unless the centres do not.
        height = 512 if width > 64 else max(128, (1 << 18) // n_centres)
        room = tiles.empty_block(min(height, len(points)), n_centres, points.dtype)
        for run in spans(len(points), height):
            workers.check()
            K = room[: run.stop - run.start]
            self._columns.fill(points, np.arange(run.start, run.stop), K)
            yield run, K[:, :n_centres]
