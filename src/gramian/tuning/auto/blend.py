"""A fitted blend: each member's view of the rows, its estimator and its share of the answer."""

from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple

import numpy as np

from gramian.features.column_map import ColumnMap
from gramian.features.spectra import SpectraMap
from gramian.kernels.kernel import Matrix
from gramian.runtime.records import Record, require
from gramian.tuning.auto.log_target import LogTarget
from gramian.tuning.calibration import Calibration
from gramian.tuning.scaling import Scaling

LEAST_PROBABILITY = 1e-12


class Member(Record):
    """All of a member but its estimator."""

    name: str  # of its view
    view: ColumnMap | SpectraMap | Scaling
    weight: Annotated[float, lambda weight: 0 < weight <= 1]
    calibration: Calibration | None  # of a classifier
    log_target: LogTarget | None

    def check(self, width: int, estimator: Any, n_classes: int | None) -> None:
        """That it takes rows of this width to this estimator."""
        view = self.view
        if isinstance(view, Scaling):
            fits = view.fits(width) and estimator.n_features_in_ == width
        else:
            fits = (view.n_inputs, view.n_outputs) == (width, estimator.n_features_in_)
        require(fits, "views and features")
        own = len(estimator.classes_) if hasattr(estimator, "classes_") else None
        require(own == n_classes == getattr(self.calibration, "n_classes", None), "classes")


class Blend(NamedTuple):
    """It stands where a single estimator would, for the calibration and the target's scaling."""

    members: list[Member]
    estimators: list[Any]

    def _each(self, X: Matrix) -> Iterator[tuple[Member, Any, Matrix]]:
        for member, estimator in zip(self.members, self.estimators, strict=True):
            yield member, estimator, member.view.apply(X)

    def _evidence(self, X: Matrix) -> np.ndarray:
        """The logarithm of the members' mean probabilities."""
        total: Any = LEAST_PROBABILITY
        for member, estimator, rows in self._each(X):
            assert member.calibration is not None
            total = total + member.weight * member.calibration.probabilities(estimator, rows)
        return np.asarray(np.log(total))

    def predict(self, X: Matrix) -> np.ndarray:
        total: Any = 0.0
        for member, estimator, rows in self._each(X):
            own, log = estimator.predict(rows), member.log_target
            total = total + member.weight * (own if log is None else log.undo(own))
        return np.asarray(total)
