"""Very many rows: a sample for the search, and blocks that are prepared as a fit reads them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from gramian.estimators import footprint, low_rank
from gramian.estimators.path import Fold
from gramian.features.tables.identifiers import is_identifier
from gramian.features.tables.input import as_numbers, as_table
from gramian.features.tables.record import column_name
from gramian.features.tables.transformer import TableFeatures, counted_already
from gramian.runtime import memory
from gramian.runtime.blocks import HeldRows, RowBlocks, Summand, added, cut
from gramian.runtime.threads import Workers, spans
from gramian.tuning import preparation, space
from gramian.tuning.folds import make_folds, restrict
from gramian.tuning.scaling import Steps, through

_BLOCK_CELLS = 1 << 22
_FEWEST_ROWS = 4096  # of a block, since each costs a sum of matrices of centres x centres
_HEAD_ROWS = 50_000
_HELD_TABLES = 16  # of held-out rows x classes, that a search holds at once
_SHARE = 0.8  # of the memory, that rows may take


def _bytes_to_hold(n_rows: int, width: int) -> int:
    """The rows in float64, and as much again for the fit."""
    return 16 * n_rows * width


def can_hold(n_rows: int, width: int) -> bool:
    return memory.fits(_bytes_to_hold(n_rows, width), _SHARE)


def held_or_blocks(tuned: Any, X: Any, estimators: list[Any]) -> Any:
    """X as `RowBlocks` if it is to be sampled. Its size decides, and not where it is kept."""
    if sparse.issparse(X) or len(getattr(X, "shape", ())) != 2:
        return X
    shape = X.shape
    fits, whole = can_hold(*shape), preparation.why_unprepared(X, estimators)
    if fits and all(isinstance(estimator, Pipeline) for estimator in estimators):
        whole = "a pipeline"
    # A grid is scored on all the rows wherever it can be.
    few = fits and (shape[0] <= space.MANY_ROWS or tuned.grid is not None)
    if not isinstance(X, RowBlocks):
        return X if few or whole else HeldRows(as_table(tuned, X, reset=True))
    if whole and not fits:
        raise ValueError(f"{_too_large(*shape)}, and {whole} cannot be read in passes.")
    return X.take(np.arange(shape[0])) if few or whole else X


def _too_large(n_rows: int, width: int) -> str:
    needed = _bytes_to_hold(n_rows, width) / _SHARE
    return f"{n_rows:,} rows of {width:,} features {memory.needs(needed)}"


def check_room_beside(n_rows: int, n_outputs: int) -> None:
    if (room := low_rank.room_for_landmarks(n_rows, n_outputs)) < 0:
        most = n_rows + room // low_rank.bytes_a_row(n_outputs)
        remedy = f"Train on at most {most:,} of them." if most > 0 else "Allow more memory."
        raise ValueError(
            f"Even in passes, {n_rows:,} rows {memory.needs(memory.share(1) - room)}. {remedy}"
        )


def _obstacle(estimator: Any, n_rows: int, width: int | None) -> str | None:
    """Why the final fit would run out of memory. `width` is that of rows still in blocks."""
    in_passes = width is not None and not can_hold(n_rows, width)
    if space.landmarks_for(estimator, n_rows, in_passes=in_passes):
        return None
    if width is not None and in_passes:
        return f"cannot train in passes: {_too_large(n_rows, width)}"
    needed = space.exact_bytes(estimator, n_rows)
    return None if memory.fits(needed) else f"is exact: {n_rows:,} rows {memory.needs(needed)}"


def able_to_fit(
    estimators: list[Any], n_rows: int, width: int | None, notes: list[str]
) -> list[Any]:
    """Those whose final fit has room. With none, a search would be in vain, and is refused."""
    obstacles = [_obstacle(estimator, n_rows, width) for estimator in estimators]
    if all(obstacles):
        kind = "LSSVC" if is_classifier(estimators[0]) else "LSSVR"
        raise ValueError(
            f"This {type(estimators[0]).__name__} {obstacles[0]}. {kind}() with its default "
            "landmarks would fit (--method lssvm)."
        )
    pairs = list(zip(estimators, obstacles, strict=True))
    notes += [f"{type(e).__name__} was left out: it needs more memory." for e, no in pairs if no]
    return [estimator for estimator, obstacle in pairs if not obstacle]


def with_room_for_classes(
    estimators: list[Any], X: Any, n_rows: int, n_classes: int, notes: list[str]
) -> list[Any]:
    """Those that can search and fit so many classes. With none, the estimate is the error."""
    width, n_searched = min(X.shape[1], X.size), min(n_rows, space.sizes_for(estimators[0]).first)
    outputs = _HELD_TABLES * 8 * n_searched * n_classes
    needed = [outputs + footprint.peak_bytes(e, n_rows, width, n_classes) for e in estimators]
    if min(needed) > (allowed := footprint.allowed_bytes(n_classes)) > 0 and n_classes > 2:
        raise ValueError(
            f"Tuning for {n_classes:,} classes in {n_rows:,} rows needs about "
            f"{min(needed) / 1e9:,.1f} GB of memory, and may take {allowed / 1e9:,.1f} GB. "
            "Is the target an identifier? If not, merge the rare classes."
        )
    pairs = [(e, n > max(allowed, min(needed))) for e, n in zip(estimators, needed, strict=True)]
    notes += [f"{type(e).__name__} was left out: it needs more memory." for e, no in pairs if no]
    return [estimator for estimator, too_large in pairs if not too_large]


@dataclass(frozen=True)
class Sample:
    """Some `rows` of all, rising, and their own `order` as from `dealing_order`."""

    rows: np.ndarray
    order: np.ndarray

    @classmethod
    def leading(cls, order: np.ndarray, width: int) -> Sample:
        room = memory.share(1 / 10) // _bytes_to_hold(1, width)
        first = order[: min(space.LANDMARK_ROWS, max(room, 1000))]
        return cls(rows := np.sort(first), np.searchsorted(rows, first))

    def folds(
        self, cv: Any, y: np.ndarray, groups: Any, classify: bool, copies: np.ndarray | None
    ) -> tuple[list[Fold], list[str]]:
        if cv is None or isinstance(cv, Integral):
            own = None if groups is None else np.asarray(groups)[self.rows]
            X, y = self.rows[:, None], y[self.rows]
            return make_folds(cv, X, y, own, self.order, classify, copies)
        # The user's splits number all the rows.
        folds, notes = make_folds(cv, np.empty((len(y), 0)), y, groups, self.order, classify)
        return restrict(folds, self.rows, y, classify), notes


def prepare_sample(
    table: TableFeatures, sample: Any, y: Any, keys: list[int], rows: RowBlocks, workers: Workers
) -> Any:
    """Fit `table` and expand the sample. Counters, gaps and infinity show only in all `rows`.

    The columns at `keys` are left out.
    """
    counters = []
    # The pass below refuses infinity, and knows its row among all.
    if hasattr(sample, "iloc"):
        sample = sample.replace([np.inf, -np.inf], 0) if as_numbers(sample) is not None else sample
    elif np.isinf(sample).any():
        sample = np.where(np.isinf(sample), 0, sample)
    table._leave_out(sample, y, keys)
    if hasattr(sample, "iloc") and sample.shape[1] - len(table.to_record().unused) > 1:
        head, kept = rows.take(np.arange(min(rows.shape[0], _HEAD_ROWS))), table._positions("keep")
        numbers = set(np.flatnonzero(table.kinds_ == "number").tolist()) - kept
        counters = [
            at
            for at in sorted(numbers)
            if (column := head.iloc[:, at]).dtype.kind in "iuf"
            if is_identifier(column, column_name(table, at))
        ]
    if counters:
        table._leave_out(sample, y, [*counters, *keys])
    gaps = rows.total(partial(_count_gaps, table), [np.arange(rows.shape[0])], workers)[0]
    table.n_missing_[[*table.to_record().measured, *table.categories_]] = gaps
    return _prepared(table, (), sample)


def _parts(X: Any, width: int) -> Iterator[tuple[slice, Any]]:
    for run in spans(X.shape[0], max(_FEWEST_ROWS, _BLOCK_CELLS // width)):
        yield run, cut(X, run)


def _count_gaps(table: TableFeatures, X: Any, numbers: np.ndarray, *, workers: Workers) -> Any:
    """Of the measured columns, and then of those of text."""
    parts = _parts(X, X.shape[1])
    return added([table.to_record().count_gaps(part, numbers[run])] for run, part in parts)


def _prepared(table: TableFeatures | None, steps: Steps, X: Any) -> Any:
    if table is not None:
        with counted_already():  # what the sample lacked is not new to training
            encoding = table.to_record()
            X = encoding.expand(encoding.read(X))
    return through(steps, X)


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

    def __init__(self, raw: RowBlocks, table: TableFeatures | None, steps: Steps) -> None:
        self._raw, self._prepare = raw, partial(_prepared, table, steps)
        self.shape = raw.shape[0], self.take(np.arange(1)).shape[1]

    def take(self, rows: np.ndarray) -> Any:
        return self._prepare(self._raw.take(rows))

    def total(self, summand: Summand, by_row: Sequence[np.ndarray], workers: Workers) -> list[Any]:
        prepared = partial(_sum_prepared, self._prepare, self.shape[1], summand)
        return self._raw.total(prepared, by_row, workers)

    def as_needed_by(self, model: Any, n_outputs: int, notes: list[str]) -> Any:
        """These blocks for a fit on landmarks, and otherwise all the rows at once."""
        n_rows, in_passes = self.shape[0], not can_hold(*self.shape)
        able_to_fit([model], *self.shape, [])
        if not (count := space.landmarks_for(model, n_rows, n_outputs, in_passes=in_passes)):
            return self.take(np.arange(n_rows))
        in_parts = getattr(model, "part_size", None)
        if (
            model.n_centers == "auto"
            and not in_parts
            and count < min(low_rank.USUAL_CENTRES, n_rows // 2)
        ):
            notes.append(f"There was memory for only {count:,} landmarks in the final fit.")
        return self
