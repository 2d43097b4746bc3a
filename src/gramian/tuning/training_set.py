"""From what the user gives to `fit`, to the rows and folds of a search."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_outlier_detector, is_regressor
from sklearn.utils import check_random_state, get_tags

from gramian.estimators import validation
from gramian.estimators.path import Fold
from gramian.features.outliers import Compression, find_compression
from gramian.features.tables.input import quoted
from gramian.features.tables.transformer import TableFeatures
from gramian.runtime.blocks import RowBlocks
from gramian.runtime.threads import Workers
from gramian.tuning import copies, folds, passes, preparation
from gramian.tuning.pipelines import as_given
from gramian.tuning.scaling import Moments, Scaling
from gramian.tuning.wild_targets import FEWEST_REAL, describe_wild_rows, wild_rows

_MOST_NAMED = 3  # cells, in a note


@dataclass
class TrainingSet:
    """`y` and `weights` are of all the rows. `X` is just `rows`, where there are `blocks`."""

    X: Any  # prepared, but not scaled
    y: np.ndarray  # targets, or each row's index into `classes`
    classes: np.ndarray | None
    weights: np.ndarray
    order: np.ndarray  # of X's rows of positive weight, as from `dealing_order`
    left_out: np.ndarray  # the rows that weigh nothing, on account of a wild value
    rows: Any = field(default_factory=lambda: slice(None))
    blocks: RowBlocks | None = None
    table: TableFeatures | None = None
    compression: Compression | None = None
    folds: list[Fold] = field(default_factory=list)
    # Which rows must be held out together, unless the user has chosen the folds.
    units: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def n_outputs(self) -> int:
        return self.y[0].size if self.classes is None else len(self.classes)

    def leave_out(self, rows: np.ndarray) -> None:
        self.left_out, self.weights = np.union1d(self.left_out, rows), self.weights.copy()
        self.weights[rows] = 0
        self.order = self.order[self.weights[self.rows][self.order] > 0]

    def scaling(self, kind: str) -> Scaling | None:
        if kind == "none":
            return None
        return Moments.of(as_given(self.X), self.weights[self.rows], self.unitless).scaling(kind)

    @property
    def unitless(self) -> np.ndarray | None:
        return None if self.table is None else self.table.to_record().unitless


def prepare(
    tuned: Any,
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    names: Sequence[str] | None,
    workers: Workers,
) -> TrainingSet:
    """This sets `n_features_in_` and `feature_names_in_` of `tuned`."""
    estimators, table = tuned._estimators(), None
    X = passes.held_or_blocks(tuned, X, estimators)
    if not isinstance(X, RowBlocks):
        X, table = preparation.training_table(tuned, X, y, estimators)
    y, classes = _targets(tuned, y, X.shape[0])
    weights = validation.check_weights(sample_weight, len(y))
    if groups is not None and len(groups) != len(y):
        raise ValueError(f"groups has {len(groups)} values for {len(y)} rows.")
    order = folds.dealing_order(y, classes is not None, check_random_state(tuned.random_state))
    order = order[weights[order] > 0]
    data = TrainingSet(X, y, classes, weights, order, np.zeros(0, np.int64), table=table)
    if is_regressor(tuned) and tuned.scale is not False:
        _leave_out_wild_targets(data)
    sample = None
    if isinstance(X, RowBlocks):
        passes.check_room_beside(len(y), data.n_outputs)
        sample = passes.Sample.leading(data.order, X.shape[1])
        data.blocks, data.rows, data.order = X, sample.rows, sample.order
        data.X, data.table = preparation.training_table(tuned, X.take(data.rows), None, estimators)

    classify, own_y = classes is not None, data.y[data.rows]
    ours, key, together = folds.are_ours(tuned.cv, groups), None, None
    known: Any = getattr(tuned, "feature_names_in_", names)
    if ours and known is not None:
        kept = [at for at, name in enumerate(known) if {at, at - len(known), name} & {*tuned.keep}]
        key = copies.find_key(as_given(data.X), known, own_y, classify, kept)
    if data.table is not None:
        _fit_table(data, [] if key is None else [key.position], names, workers)
    if (
        ours
        and (together := copies.find_copies(as_given(data.X), own_y, classify, key)) is not None
    ):
        data.notes.append(copies.describe(together, None if key is None else known[key.position]))
    if tuned.scale is not False and not preparation.is_verbatim(data.X, estimators):
        _compress_wild_cells(data)

    if ours:
        data.units = np.arange(len(own_y)) if together is None else together
    if sample is None:
        X = as_given(data.X)
        data.folds, notes = folds.make_folds(tuned.cv, X, y, groups, order, classify, together)
    else:
        data.folds, notes = sample.folds(tuned.cv, y, groups, classify, together)
    data.notes += notes
    return data


def _targets(tuned: Any, y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray | None]:
    if get_tags(tuned).target_tags.multi_output:
        return validation.check_targets(tuned, y, n_rows), None
    y = validation.check_column(tuned, y, n_rows)
    if is_classifier(tuned):
        classes, labels = validation.encode_labels(y)
        return labels, classes
    if is_outlier_detector(tuned) and not set(found := dict.fromkeys(y.tolist())) <= {1, -1}:
        raise ValueError(
            f"y must be 1 for each inlier and -1 for each outlier, as the estimator predicts them, "
            f"but it has {quoted(found, 4)}."
        )
    return validation.as_numbers(y), None


def _leave_out_wild_targets(data: TrainingSet) -> None:
    X, used = as_given(data.X), np.sort(data.order)
    if len(wild := wild_rows(X, data.y, used)):
        data.notes.append(describe_wild_rows(wild, data.y))
        data.y = data.y.copy()
        data.y[wild] = np.median(data.y[used], axis=0)
        data.leave_out(wild)


def _fit_table(
    data: TrainingSet, keys: list[int], names: Sequence[str] | None, workers: Workers
) -> None:
    table, X, y = data.table, data.X, data.y[data.rows]
    assert table is not None
    if data.blocks is not None:
        data.X = passes.prepare_sample(table, X, y, keys, data.blocks, workers)
    else:
        table._leave_out(X, y, keys)
        encoding = table.to_record()
        data.X = encoding.expand(encoding.read(X))
    if names is not None:
        table._rename(names)
    data.notes[:0] = table.notes_


def _compress_wild_cells(data: TrainingSet) -> None:
    used = np.sort(data.order)
    X = data.X if len(used) == data.X.shape[0] else data.X[used]
    if (compression := find_compression(X)) is None:
        return
    rows, columns, values = compression.cells(X)
    rows = np.arange(len(data.y))[data.rows][used[rows]]
    table = None if data.table is None else data.table.to_record()
    # A lone wild cell teaches nothing, and even drawn in it would tilt a linear model.
    lone = np.unique(
        rows[
            np.unique_all(columns).counts[np.searchsorted(compression.columns, columns)]
            < FEWEST_REAL
        ]
    )
    if data.classes is not None:
        lone = lone[np.bincount(data.y)[data.y[lone]] > 2 * len(lone) + 10]
    if len(lone) <= 2 + len(used) / 100:
        data.leave_out(lone)
    named = []
    for row, column, value in list(zip(rows, columns, values, strict=True))[:_MOST_NAMED]:
        if table is not None and column < len(table.measured):
            column = table.measured[column]
        is_date = table is not None and column in table.dates
        names = getattr(table, "feature_names_in_", None)
        name = column if names is None else repr(names[column])
        named.append(f"{'the date' if is_date else f'{value:.10g}'} at row {row}, column {name}")
    more = f"; and {len(rows) - _MOST_NAMED:,} more" * (len(rows) > _MOST_NAMED)
    data.notes.append(
        "Cells far from all others in their column were kept from setting its scale: "
        f"{'; '.join(named)}{more} (rows count from 0)."
    )
    data.X, data.compression = compression.apply(data.X), compression
