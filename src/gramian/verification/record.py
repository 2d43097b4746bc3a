"""What a verifier's fit leaves."""

from typing import Annotated, Any

import numpy as np

from gramian.estimators.fitted import Estimator, Fitted
from gramian.runtime.records import Count, Floats2D, Indices, array_of, require
from gramian.verification.calibration import PairCalibration
from gramian.verification.familiar import Familiar
from gramian.verification.scorer import Axes, Scorer


class VerifierRecord(Fitted):
    n_features_in_: Count
    features_: Estimator | None
    axes: Axes
    scorer: Scorer
    familiar: Familiar | None = None

    threshold_: float
    calibration: PairCalibration
    prior: Annotated[float, lambda share: 0 < share < 1]
    # Of one row of each training identity, by which to know it again.
    marks: Annotated[Floats2D, lambda marks: marks.shape[1] == 2] | None = None
    # Format 1 kept no marks, and had this threshold as a gallery's last resort.
    safest: float | None = None

    method_: str
    best_params_: dict[str, Any]
    cv_results_: dict[str, Any] | None = None
    refitted_: bool | None = None
    validation_eer_: float | None
    validation_frr_: float | None
    screened_: Indices
    dropped_pairs_: Annotated[np.ndarray, array_of("i", 1, 2)] | None = None
    suspect_rows_: Indices | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        basis, scorer, count = self.axes.basis, self.scorer, len(self.axes.mean)
        require(self.features_ is not None or count == self.n_features_in_, "axes and features")
        n_axes = count if basis is None else basis.shape[1]
        require(len(scorer.turn) <= n_axes, "axes and their weights")
        require(not scorer.in_place or basis is not None, "axes and their weights")
        width = scorer.width(count)
        lengths = [width] if scorer.form == "absolute" else [0, width]
        require(width > 0 and len(scorer.weights) in lengths, "weights and features")
        require((self.marks is None) != (self.safest is None), "marks and thresholds")
        require(self.familiar is None or len(self.familiar.mean) == count, "limits and features")


def marks_of(points: np.ndarray) -> np.ndarray:
    """Two numbers a point, which tell it from any other."""
    return np.asarray(points @ np.sin(np.outer(np.arange(1, points.shape[1] + 1), [1.0, 2.0])))
