"""A fitted model taken apart into the steps that an export must reproduce."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

from gramian.estimators.kernel_model import KernelModel
from gramian.estimators.networks.base import NetworkModel
from gramian.features.column_map import ColumnMap
from gramian.features.outliers import Compression
from gramian.features.spectra import SpectraFeatures, SpectraMap
from gramian.features.tables.record import TableEncoding
from gramian.features.tables.transformer import TableFeatures
from gramian.io.dataset import listing
from gramian.io.models.libsvm.steps import LibsvmRows
from gramian.kernels.curves import KERNELS
from gramian.kernels.expansion import GivenExpansion
from gramian.kernels.mapped import MappedExpansion
from gramian.kernels.partition import PartitionedExpansion
from gramian.tuning.auto.blend import Member
from gramian.tuning.auto.estimators import AutoClassifier, AutoRecord, AutoRegressor
from gramian.tuning.calibration import Calibration
from gramian.tuning.record import TunedRecord
from gramian.tuning.scaling import Scaling
from gramian.tuning.tuned import Tuned

_TUNED = Tuned, AutoClassifier, AutoRegressor


class Filling(NamedTuple):
    """Of `width` columns, the `used` have NaN replaced. Indicators for the `flagged` follow."""

    width: int
    used: np.ndarray
    values: np.ndarray  # one for each of the used
    flagged: np.ndarray
    had_gaps: bool


@dataclass
class Parts:
    """Rows are filled and scaled, the `core` scores them, and `softmax` or `target` finishes.

    A blend's rows are scored by its `members` instead. Its `core` only tells the task and classes.
    """

    core: Any = None
    record: Any = None  # the core's
    spectra: SpectraMap | None = None  # it comes before all else
    filling: Filling | None = None
    compression: Compression | None = None  # it comes before the scaling
    scaling: Scaling | None = None
    columns: ColumnMap | None = None  # a member's view, in place of the scaling
    softmax: np.ndarray | None = None
    slopes: np.ndarray | None = None  # on the evidence, before the softmax
    offsets: np.ndarray | None = None  # to the log-odds, for the choice of a class
    target: Scaling | None = None
    libsvm_rows: LibsvmRows | None = None  # it adds a last column, after the scaling
    by_evidence: bool = False  # whether `softmax` reads the core's evidence, or its decision
    tuned: bool = False
    members: Sequence[tuple[Member, Parts]] = ()

    @property
    def has_metric(self) -> bool:
        return isinstance(getattr(self.record, "expansion", None), MappedExpansion)

    @property
    def is_partitioned(self) -> bool:
        return isinstance(getattr(self.record, "expansion", None), PartitionedExpansion)

    @property
    def width(self) -> int:
        if self.spectra is not None:
            return self.spectra.n_inputs
        if self.filling is not None:
            return self.filling.width
        if self.members:
            return self.members[0][1].width
        if self.columns is not None:
            return self.columns.n_inputs
        return int(self.core.n_features_in_) - (self.libsvm_rows is not None)

    def scale(self, shift: Any, factor: Any) -> None:
        """Follow the scaling so far with another."""
        if (before := self.scaling) is not None:
            shift, factor = before.undo(shift), before.factor * factor
        self.scaling = Scaling(np.asarray(shift, np.float64), np.asarray(factor, np.float64))


def refusal(what: str, remedy: str = "use the .gramian file with gramian predict") -> ValueError:
    return ValueError(f"cannot export {what}; {remedy}")


def take_apart(estimator: Any) -> Parts:
    """Raises ValueError, naming the step, if the model is not plain arithmetic on numeric rows."""
    parts = Parts()
    _add(parts, estimator)
    if parts.core is None:
        raise refusal("a model that only transforms its rows", "end it with an estimator")
    return parts


def _add(parts: Parts, step: Any) -> None:
    name = type(step).__name__
    if parts.core is not None:
        raise refusal(f"a {name} after a {type(parts.core).__name__}")
    if type(step) is Pipeline:
        for _, inner in step.steps:
            if inner not in (None, "passthrough"):
                _add(parts, inner)
    elif type(step) is StandardScaler and parts.libsvm_rows is None:
        check_is_fitted(step)
        ones = np.ones(step.n_features_in_)
        parts.scale(
            step.mean_ if step.with_mean else 0 * ones, 1 / step.scale_ if step.with_std else ones
        )
    elif type(step) is SpectraFeatures:
        if any(value is not getattr(Parts, name) for name, value in vars(parts).items()):
            raise refusal("SpectraFeatures after another step", "make it the pipeline's first")
        parts.spectra = step.to_record().map_
    elif type(step) is LibsvmRows and parts.scaling is parts.filling is parts.spectra is None:
        parts.libsvm_rows = step
        parts.scaling = step.to_record().scaling
    elif type(step) is TableFeatures and parts.libsvm_rows is None:
        _add_table(parts, step.to_record())
    elif type(step) in _TUNED and not parts.tuned and parts.libsvm_rows is None:
        _add_tuned(parts, step.to_record())
    elif isinstance(step, KernelModel | NetworkModel) and type(step).__module__[:8] == "gramian.":
        record = step.to_record()
        if isinstance(given := getattr(record, "expansion", None), GivenExpansion):
            what = "a precomputed kernel" if given.values is None else "a callable kernel"
            raise refusal(what, f"train with one of {', '.join(KERNELS)}")
        parts.core, parts.record = step, record
    elif name in ("ImageFeatures", "PhotoFeatures"):
        raise refusal(f"image features ({name})", "train on the pixels, without them")
    else:
        raise refusal(f"a {name}")


def _add_tuned(parts: Parts, tuned: TunedRecord) -> None:
    if tuned.table_ is not None:
        _add_table(parts, tuned.table_.to_record())
    if (compression := tuned.compression) is not None:
        if (before := parts.scaling) is not None:  # the same change, in the units before it
            own = Scaling(before.shift[compression.columns], before.factor[compression.columns])
            low, high = own.undo(compression.low), own.undo(compression.high)
            compression = replace(compression, low=low, high=high)
        parts.compression = compression
    if tuned.scaling is not None:
        whole = tuned.scaling.whole(tuned.best_estimator_.n_features_in_)
        parts.scale(whole.shift, whole.factor)
    parts.tuned, parts.target = True, tuned.target
    _calibrate(parts, tuned.calibration, tuned.best_estimator_)
    _add(parts, tuned.best_estimator_)
    if isinstance(tuned, AutoRecord) and tuned.members:
        pairs = zip(tuned.members, tuned.estimators, strict=True)
        parts.members = [(member, _of_member(member, estimator)) for member, estimator in pairs]
        parts.by_evidence = True


def _calibrate(parts: Parts, calibration: Calibration | None, estimator: Any) -> None:
    if calibration is not None:
        parts.softmax, parts.offsets = calibration.softmax, calibration.offsets
        parts.slopes, parts.by_evidence = calibration.slopes, calibration.reads_evidence(estimator)


def _of_member(member: Member, estimator: Any) -> Parts:
    match view := member.view:
        case ColumnMap():
            parts = Parts(columns=view, tuned=True)
        case SpectraMap():
            parts = Parts(spectra=view, tuned=True)
        case _:
            parts = Parts(scaling=view.whole(estimator.n_features_in_), tuned=True)
    _calibrate(parts, member.calibration, estimator)
    _add(parts, estimator)
    return parts


def _add_table(parts: Parts, table: TableEncoding) -> None:
    for kind in "text", "date":
        if len(found := np.flatnonzero(table.kinds_ == kind)):
            raise refusal(
                f"the {kind} columns {listing(table.names(found))}",
                "drop them or turn them into numbers, and train again",
            )
    if parts.filling is not None:
        if table.is_plain:  # the first has left no gaps
            return
        raise refusal("two TableFeatures that both change the columns")
    used, values, flags = table.measured, table.fill_values_, (0, len(table.flagged_))
    if (before := parts.scaling) is not None:  # scaling keeps NaN, so it may as well come second
        values = before.undo(values)
        shift, factor = before.shift[used], before.factor[used]
        parts.scaling = Scaling(np.pad(shift, flags), np.pad(factor, flags, constant_values=1))
    had_gaps = bool(table.n_missing_[used].any())
    parts.filling = Filling(len(table.kinds_), used, values[used], table.flagged_, had_gaps)
