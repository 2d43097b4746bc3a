"""What a search leaves: the steps from a row to its answer, and an account of the search."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from gramian.estimators.fitted import Classes, Estimator, Fitted
from gramian.features.outliers import Compression
from gramian.features.tables.transformer import TableFeatures
from gramian.runtime.records import Count, require
from gramian.tuning.calibration import Calibration
from gramian.tuning.scaling import Scaling


class TunedRecord(Fitted):
    # A row passes through these in order. Each must also have its place in `io/export/parts.py`.
    rows_as_given: bool  # if so, it goes straight to the estimator
    table_: TableFeatures | None
    compression: Compression | None
    scaling: Scaling | None
    best_estimator_: Estimator
    calibration: Calibration | None
    target: Scaling | None

    classes_: Classes | None = None
    scaling_: str
    best_params_: dict[str, Any]
    best_score_: float
    best_index_: Count | None
    validation_error_: float | None
    cv_results_: dict[str, Any]
    cost_curve_: np.ndarray | None = None
    notes_: list[str]

    def __post_init__(self) -> None:
        super().__post_init__()
        width = self.n_features_in_
        require(width or self.rows_as_given, "rows and features")
        if self.table_ is not None:
            encoding = self.table_.to_record()
            require(encoding.n_features_in_ == width, "preparation and features")
            width = len(encoding.unitless)
        for step in self.compression, self.scaling:
            require(step is None or (width and step.fits(width)), "scaling and features")
        classifies = is_classifier(self.best_estimator_)
        require((self.calibration is not None) == classifies, "calibration and task")
        if self.calibration is not None:
            fits = self.classes_ is not None and len(self.classes_) == self.calibration.n_classes
            require(fits and self.calibration.slopes is None, "calibration and classes")
