"""Very many rows: a sample for the search, and blocks that are prepared as a fit reads them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier

from gramian.estimators.path import Fold
from gramian.features.tables import TableFeatures, counted_already
from gramian.features.tables_identifiers import is_identifier
from gramian.features.tables_input import as_numbers, as_table
from gramian.runtime import memory
from gramian.runtime.blocks import RowBlocks, Summand, added
from gramian.runtime.threads import Workers, spans
from gramian.tuning import preparation, space
from gramian.tuning.folds import make_folds, restrict
from gramian.tuning.scaling import Scaling

_BLOCK_CELLS = 1 << 22
_FEWEST_ROWS = 4096  # of a block, since each costs a sum of matrices of centres x centres
_HEAD_ROWS = 50_000


def _bytes_to_hold(n_rows: int, width: int) -> int:
    """The rows in float64, and as much again for the fit."""
    return 16 * n_rows * width


def can_hold(n_rows: int, width: int) -> bool:
    return _bytes_to_hold(n_rows, width) <= 0.8 * memory.memory_limit()


def _cut(X: Any, rows: Any) -> Any:
    return getattr(X, "iloc", X)[rows]


class HeldTable(RowBlocks):
    """An array, a memory map or a data frame."""

    def __init__(self, X: Any) -> None:
        self.X, self.shape = X, X.shape

    def take(self, rows: np.ndarray) -> Any:
        return _cut(self.X, rows)

    def total(self, summand: Summand, by_row: Sequence[np.ndarray], workers: Workers) -> list[Any]:
        return list(summand(self.X, *by_row, workers=workers))


def held_or_blocks(tuned: Any, X: Any, estimators: list[Any]) -> Any:
    """X as `RowBlocks` if it is to be sampled. Its size decides, and not where it is kept."""
    if sparse.issparse(X) or len(shape := getattr(X, "shape", ())) != 2:
        return X
    fits, whole = can_hold(*shape), preparation.why_unprepared(X, estimators)
    # A grid is scored on all the rows wherever it can be.
    few = fits and (shape[0] <= space.MANY_ROWS or tuned.grid is not None)
    if not isinstance(X, RowBlocks):
        return X if few or whole else HeldTable(as_table(tuned, X, reset=True))
    if whole and not fits:
        raise ValueError(f"{_too_large(*shape)}, and {whole} cannot be read in passes.")
    return X.take(np.arange(shape[0])) if few or whole else X


def _too_large(n_rows: int, width: int) -> str:
    return (
        f"{n_rows:,} rows of {width:,} features need about "
        f"{_bytes_to_hold(n_rows, width) / 0.8e9:,.1f} GB of memory at once; there are "
        f"{memory.memory_limit() / 1e9:,.1f} GB"
    )


def able_to_fit(estimators: list[Any], n_rows: int, width: int, notes: list[str]) -> list[Any]:
    """Those that have room for the rows or can do without. It is an error if there are none."""
    if can_hold(n_rows, width):
        return estimators
    able = [e for e in estimators if space.landmarks_for(e, n_rows, in_passes=True)]
    if not able:
        kind = "LSSVC" if is_classifier(estimators[0]) else "LSSVR"
        raise ValueError(
            f"This {type(estimators[0]).__name__} cannot train in passes: "
            f"{_too_large(n_rows, width)}. {kind} on landmarks would fit "
            f"(--method lssvm --set n_centers={max(1, min(1000, n_rows // 2))})."
        )
    names = (type(e).__name__ for e in estimators if not any(e is kept for kept in able))
    notes += [f"{name} was left out: it needs all the rows in memory." for name in names]
    return able


@dataclass(frozen=True)
class Sample:
    """Some `rows` of all, rising, and their own `order` as from `dealing_order`."""

    rows: np.ndarray
    order: np.ndarray

    @classmethod
    def leading(cls, order: np.ndarray, width: int) -> "Sample":
        room = memory.memory_limit() // (10 * _bytes_to_hold(1, width))
        first = order[: min(space.LANDMARK_ROWS, max(room, 1000))]
        return cls(rows := np.sort(first), np.searchsorted(rows, first))

    def folds(
        self, cv: Any, y: np.ndarray, groups: Any, classify: bool
    ) -> tuple[list[Fold], list[str]]:
        if cv is None or isinstance(cv, Integral):
            own = None if groups is None else np.asarray(groups)[self.rows]
            return make_folds(cv, self.rows[:, None], y[self.rows], own, self.order, classify)
        # The user's splits number all the rows.
        folds, notes = make_folds(cv, np.empty((len(y), 0)), y, groups, self.order, classify)
        return restrict(folds, self.rows, y, classify), notes


def prepare_sample(
    table: TableFeatures | None, sample: Any, y: Any, rows: RowBlocks, workers: Workers
) -> Any:
    """Fit `table` and expand the sample. Counters, gaps and infinity show only in all `rows`."""
    if table is None:
        return sample
    asked, counters = table.drop, []
    table.fit(sample, y)
    if hasattr(sample, "iloc") and sample.shape[1] - len(table._unused) > 1:
        head, kept = rows.take(np.arange(min(rows.shape[0], _HEAD_ROWS))), table._positions("keep")
        numbers = set(np.flatnonzero(table.kinds_ == "number").tolist()) - kept
        counters = [
            at
            for at in sorted(numbers)
            if (column := head.iloc[:, at]).dtype.kind in "iuf"
            if is_identifier(column, table._name(at))
        ]
    if counters:
        table.set_params(drop=[*asked, *counters]).fit(sample, y).set_params(drop=asked)
        table.kinds_[counters] = "identifier"
        table.notes_ = table._notes()
    gaps = rows.total(partial(_count_gaps, table), [np.arange(rows.shape[0])], workers)[0]
    table.n_missing_[table._measured] = gaps
    return _prepared(table, None, sample)


def _parts(X: Any, width: int) -> Iterator[tuple[slice, Any]]:
    for run in spans(X.shape[0], max(_FEWEST_ROWS, _BLOCK_CELLS // width)):
        yield run, _cut(X, run)


def _count_gaps(table: TableFeatures, X: Any, numbers: np.ndarray, *, workers: Workers) -> Any:
    measured = table._measured
    gaps = np.zeros(len(measured), np.int64)
    for run, part in _parts(X, X.shape[1]):
        values = None if table.categories_ or table._dates else as_numbers(part)
        with counted_already():
            values = table._read_columns(part) if values is None else values
        if np.isfinite(values).all():
            continue
        if len(places := np.argwhere(np.isinf(values := values[:, measured]))):
            row, name = numbers[run][places[0, 0]], table._name(measured[places[0, 1]])
            raise ValueError(
                f"Input X contains infinity at row {row}, column {name}. Correct or remove it."
            )
        gaps += np.isnan(values).sum(axis=0)
    return [gaps]


def _prepared(table: TableFeatures | None, scaling: Scaling | None, X: Any) -> Any:
    if table is not None:
        with counted_already():  # what the sample lacked is not new to training
            X = table._expand(table._read(X))
    return X if scaling is None else scaling.apply(X)


def _sum_prepared(
    prepare: Callable[[Any], Any],
    width: int,
    summand: Summand,
    X: Any,
    *by_row: np.ndarray,
    workers: Workers,
) -> list[Any]:
    return added(
        summand(prepare(part), *(values[run] for values in by_row), workers=workers)
        for run, part in _parts(X, width)
    )


class PreparedRows(RowBlocks):
    """The `raw` rows, expanded and scaled a block at a time, wherever they are kept."""

    def __init__(
        self, raw: RowBlocks, table: TableFeatures | None, scaling: Scaling | None
    ) -> None:
        self._raw, self._prepare = raw, partial(_prepared, table, scaling)
        self.shape = raw.shape[0], raw.shape[1] if table is None else len(table._unitless)

    def take(self, rows: np.ndarray) -> Any:
        return self._prepare(self._raw.take(rows))

    def total(self, summand: Summand, by_row: Sequence[np.ndarray], workers: Workers) -> list[Any]:
        prepared = partial(_sum_prepared, self._prepare, self.shape[1], summand)
        return self._raw.total(prepared, by_row, workers)

    def as_needed_by(self, model: Any) -> Any:
        """These blocks for a fit on landmarks, and otherwise all the rows at once."""
        n_rows = self.shape[0]
        able_to_fit([model], *self.shape, [])
        if space.landmarks_for(model, n_rows, in_passes=not can_hold(*self.shape)):
            return self
        return self.take(np.arange(n_rows))
