"""Rows that are kept in a temporary file, so that a data file is parsed once for many passes."""

import threading
import weakref
from collections.abc import Sequence
from tempfile import TemporaryFile, gettempdir
from typing import Any

import numpy as np

from gramian.io.dataset import Request
from gramian.io.models.array_store import _narrowed
from gramian.runtime import memory
from gramian.runtime.blocks import RowBlocks, Summand, added, cut
from gramian.runtime.threads import Workers


def wants_passes(request: Request, n_bytes: float) -> bool:
    """Reading and then training hold several copies of features that take so many bytes."""
    if request.in_passes == "auto":
        return not memory.fits(n_bytes, 1 / 8)
    return bool(request.in_passes)


def require_room(rows: str, n_bytes: int) -> None:
    """For rows that are to be in memory all at once."""
    if not memory.fits(n_bytes):
        raise ValueError(
            f"{rows} {memory.needs(n_bytes)}; use fewer rows, or gramian train with --method "
            "lssvm and no --image, which reads them in passes, as read(in_passes=True) does"
        )


class Spool:
    """Arrays or data frames, one after another, in a file that has no name and so leaves no trace.

    The columns named in `texts` come back as categories, so that none is taken for numbers.
    """

    def __init__(self, texts: Sequence[str] = ()) -> None:
        self._file = TemporaryFile(prefix="gramian-")  # noqa: SIM115  (closed with this object)
        weakref.finalize(self, self._file.close)
        self._lock, self._types = threading.Lock(), dict.fromkeys(texts, "category")
        self._offsets, self.starts, self._width = [0], [0], 0
        self._dtype: np.dtype | None = None  # of arrays
        self._last: tuple[int, Any] = -1, None

    def add(self, X: Any) -> None:
        try:
            if isinstance(X, np.ndarray):
                self._dtype = X.dtype
                np.lib.format.write_array(self._file, _narrowed(X), allow_pickle=False)
            else:
                X.to_feather(self._file, compression="uncompressed")
            self._file.flush()
        except OSError as error:
            raise ValueError(
                f"its rows cannot be kept in {gettempdir()} ({error}); make room there, or set "
                "TMPDIR to a folder on a larger disk"
            ) from error
        self._offsets.append(self._file.tell())
        self.starts.append(self.starts[-1] + len(X))
        self._width = X.shape[1]

    def rows(self) -> StoredRows:
        return StoredRows(self, (self.starts[-1], self._width))

    def block(self, number: int) -> Any:
        """The last one is kept, since slices come in order. Callers must not change it."""
        with self._lock:
            if self._last[0] != number:
                self._last = number, self._load(*self._offsets[number : number + 2])
            return self._last[1]

    def _load(self, start: int, stop: int) -> Any:
        self._file.seek(start)
        if self._dtype is not None:
            return np.lib.format.read_array(self._file).astype(self._dtype, copy=False)
        import pyarrow as pa

        return pa.ipc.open_file(self._file.read(stop - start)).read_pandas()

    def joined(self, blocks: list[Any]) -> Any:
        if self._dtype is not None:
            return np.concatenate(blocks)
        import pandas as pd

        return pd.concat(blocks, ignore_index=True).astype(self._types)


class StoredRows(RowBlocks):
    """What `read(..., in_passes=True)` gives as `.X`. Indexing it by rows reads just those."""

    def __init__(self, spool: Spool, shape: tuple[int, int]) -> None:
        self._spool, self.shape = spool, shape

    def take(self, rows: np.ndarray) -> Any:
        starts, blocks = self._spool.starts, []
        ends = np.searchsorted(rows, starts)
        for number in np.flatnonzero(np.diff(ends)).tolist() or [0]:
            block = self._spool.block(number)
            own = rows[ends[number] : ends[number + 1]] - starts[number]
            blocks.append(cut(block, own))
        taken = self._spool.joined(blocks)
        return taken if isinstance(taken, np.ndarray) else taken.set_axis(rows)  # for messages

    def total(self, summand: Summand, by_row: Sequence[np.ndarray], workers: Workers) -> list[Any]:
        starts = self._spool.starts

        def of_block(number: int) -> Sequence[Any]:
            run = slice(*starts[number : number + 2])
            return summand(self[run], *(values[run] for values in by_row), workers=workers)

        return added(map(of_block, np.flatnonzero(np.diff(starts)).tolist()))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> Any:
        """By a slice, a mask or an array of numbers."""
        if isinstance(rows, slice):
            numbers = np.arange(*rows.indices(len(self)))
        elif isinstance(rows, tuple) or np.ndim(rows) != 1:
            raise TypeError("Rows on disk are indexed by a slice, a mask or an array of numbers.")
        else:
            numbers = np.arange(len(self))[rows]
        if (np.diff(numbers) > 0).all():
            return self.take(numbers)
        rising, places = np.unique(numbers, return_inverse=True)
        return cut(self.take(rising), places)

    def gathered(self) -> Any:
        """All the rows, for what cannot work in passes."""
        require_room(f"all {len(self):,} rows at once", 16 * self.shape[0] * self.shape[1])
        return self[:]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.gathered(), dtype)
