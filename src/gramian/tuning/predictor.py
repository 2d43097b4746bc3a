"""How a fitted search answers: the rows are prepared and scaled, scored, and calibrated."""

from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import is_classifier, is_regressor
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from gramian.estimators.fitted import Recorded
from gramian.features.outliers import Compression
from gramian.features.tables.transformer import one_warning
from gramian.kernels.expansion import in_batches
from gramian.runtime.blocks import RowBlocks
from gramian.runtime.dask.collections import by_partition, gathered, is_dask
from gramian.runtime.threads import spans
from gramian.tuning import preparation
from gramian.tuning.calibration import Calibration
from gramian.tuning.judge import Judge
from gramian.tuning.scaling import Scaling, Steps, through


def _classifies(model: Any) -> bool:
    return bool(is_classifier(model))


class Predictor(Recorded):
    """The half of `Tuned` that reads only what the fit has left."""

    scoring: Any
    best_estimator_: Any
    classes_: np.ndarray
    _rows_as_given: bool
    _compression: Compression | None
    _scaling: Scaling | None
    _calibration: Calibration | None
    _target: Scaling | None

    def _steps(self) -> Steps:
        """What takes the table's output to the estimator's input."""
        return [step for step in (self._compression, self._scaling) if step is not None]

    @property
    def _model(self) -> Any:
        """What answers for the rows that have been through the steps."""
        return self.best_estimator_

    @property
    def offsets_(self) -> np.ndarray:
        zeros = np.zeros(len(self.classes_))
        offsets = getattr(self._calibration, "offsets", None)
        return zeros if offsets is None else offsets

    @property
    def threshold_(self) -> float:
        if len(offsets := self.offsets_) != 2:
            raise AttributeError("threshold_ is for two classes; see offsets_.")
        return float(expit(offsets[0] - offsets[1]))

    def _check_fitted(self) -> None:
        if "best_estimator_" not in vars(self):  # scikit-learn's check costs as much as a row
            check_is_fitted(self)

    def _apply(self, X: Any, work: Callable[[Any], np.ndarray]) -> np.ndarray:
        """`work` on the scaled rows, in batches so that memory does not grow with them."""
        self._check_fitted()
        if is_dask(X):
            return by_partition(lambda part: self._apply(part, work), X)
        if isinstance(X, RowBlocks):
            runs = spans(X.shape[0], max(256, (1 << 22) // X.shape[1]))
            with one_warning():
                parts = (X.take(np.arange(run.start, run.stop)) for run in runs)
                return np.concatenate([self._apply(part, work) for part in parts])
        if self._rows_as_given:
            return work(X)
        X, entries = preparation.rows_to_predict(self, X)
        size = min(max((1 << 23) // entries, 256), 1 << 16)
        steps = self._steps()
        return in_batches(lambda r: work(through(steps, preparation.expand(self, r))), X, size)

    def _probabilities(self, X: Any) -> np.ndarray:
        assert self._calibration is not None
        return self._calibration.probabilities(self._model, X)

    def predict(self, X: Any) -> np.ndarray:
        """Each row's class, or its predicted target.

        Returns
        -------
        answers : ndarray of shape (n_samples,) or (n_samples, n_targets)
        """
        self._check_fitted()
        model, calibration = self._model, self._calibration
        if calibration is not None:
            return self._apply(X, lambda rows: self.classes_[calibration.winners(model, rows)])
        predictions = self._apply(X, model.predict)
        return predictions if self._target is None else self._target.undo(predictions)

    @available_if(_classifies)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Calibrated probabilities. Their argmax is `predict`, but for any `offsets_`.

        Returns
        -------
        probabilities : ndarray of shape (n_samples, n_classes)
        """
        return self._apply(X, self._probabilities)

    @available_if(_classifies)
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`.

        Returns
        -------
        logarithms : ndarray of shape (n_samples, n_classes)
        """
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    @available_if(lambda model: not is_regressor(model))
    def decision_function(self, X: Any) -> np.ndarray:
        """Calibrated log-odds plus `offsets_`: one a class, or the second's of two.

        Returns
        -------
        odds : ndarray of shape (n_samples,) or (n_samples, n_classes)
        """

        def work(rows: Any) -> np.ndarray:
            if self._calibration is None:
                return np.asarray(self.best_estimator_.decision_function(rows))
            odds = self._calibration.odds(self._model, rows)
            return odds[:, 1] - odds[:, 0] if odds.shape[1] == 2 else odds

        return self._apply(X, work)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The score by `scoring`, or else accuracy or R2.

        Returns
        -------
        score : float
        """
        if self.scoring is not None:
            plain = copy(self)  # since a scorer may itself call `score`
            plain.scoring = None
            return Judge(self.scoring).of_model(plain, X, gathered(y), gathered(sample_weight))
        measure = r2_score if is_regressor(self) else accuracy_score
        return float(measure(gathered(y), self.predict(X), sample_weight=gathered(sample_weight)))
