"""Scoring held-out outputs with any scikit-learn scorer."""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.base import BaseEstimator
from sklearn.utils import ClassifierTags, RegressorTags

from gramian.estimators.path import HeldOut, Trial
from gramian.tuning import cutoffs
from gramian.tuning.pipelines import as_given
from gramian.tuning.scaling import Scaling
from gramian.tuning.scoring import crossed_probabilities, held_out_evidence, held_out_rows

_FEWEST_ROWS = 10  # of a fold that is scored by itself
# Means over rows, which mean the same on a fold of any size.
_ROW_MEANS = (
    metrics.accuracy_score,
    metrics.mean_absolute_error,
    metrics.mean_absolute_percentage_error,
    metrics.mean_squared_error,
    metrics.mean_squared_log_error,
)


class _Replay(BaseEstimator):
    """Stands in for a model before a scorer, with the outputs that it gave on `rows`.

    Only the `shown` classes are known to it, since a scorer wants rows of each of its classes.
    """

    def __init__(
        self,
        rows: Any,
        output: HeldOut,
        classes: Any,
        calibrate: Callable[[], np.ndarray],
        shown: Any = slice(None),
    ) -> None:
        self.rows, self.output, self.classes = rows, output, classes
        self.calibrate, self.shown = calibrate, shown
        self.classes_ = None if classes is None else classes[shown]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if self.classes is None:
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        else:
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        return tags

    def _for(self, X: Any) -> HeldOut:
        if X is not self.rows:
            raise AttributeError("Only the held-out rows have outputs.")
        return self.output

    def predict(self, X: Any) -> np.ndarray:
        return self._for(X).predictions

    def score(self, X: Any, y: np.ndarray, sample_weight: Any = None) -> float:
        measure = metrics.r2_score if self.classes is None else metrics.accuracy_score
        return float(measure(y, self.predict(X), sample_weight=sample_weight))

    def decision_function(self, X: Any) -> np.ndarray:
        if (decision := self._for(X).decision) is None:
            probabilities = self.predict_proba(X)
            return probabilities[:, 1] if probabilities.shape[1] == 2 else probabilities
        if decision.ndim == 1:
            return decision
        decision = decision[:, self.shown]
        return decision[:, 1] - decision[:, 0] if decision.shape[1] == 2 else decision

    def predict_proba(self, X: Any) -> np.ndarray:
        own = self._for(X).probabilities
        probabilities = self.calibrate() if own is None else own
        if isinstance(self.shown, slice):
            return probabilities
        probabilities = probabilities[:, self.shown] + 1e-300
        return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))


class Judge:
    """Scores folds: by `scoring`, or else by accuracy or R2."""

    def __init__(self, scoring: Any) -> None:
        if isinstance(scoring, list | tuple | set | dict):
            raise ValueError("scoring must be one scorer or its name, not several.")
        self._scorer: Any = None if scoring is None else metrics.check_scoring(scoring=scoring)
        self.is_given, self._replays = scoring is not None, False
        # A scorer of the user's own may look at anything in a model, so it must get a real one.
        self.needs_models = not isinstance(self._scorer, type(metrics.get_scorer("r2")) | None)
        metric: Any = getattr(self._scorer, "_score_func", self._scorer)
        self._metric = metric
        self.takes_weights = not self.is_given or "sample_weight" in signature(metric).parameters
        self.wants_cutoff = (
            self.is_given
            and self._metric is not metrics.accuracy_score
            and getattr(self._scorer, "_response_method", "predict") == "predict"
        )

    def on_outputs(self, trial: Trial, target: Scaling | None) -> Judge:
        """One that asks for no real models, unless the user's scorer fails on pooled outputs."""
        judge, classes = copy(self), trial.classes
        judge.needs_models, judge._replays = False, True
        if classes is None:
            truth = trial.y if target is None else target.undo(trial.y)
            outputs = [HeldOut(truth[fold.test]) for fold in trial.folds]
        else:
            truth, ones = classes[trial.y], trial.y[:, None] == np.arange(len(classes))
            decision = 2.0 * (ones[:, 1] if len(classes) == 2 else ones) - 1
            outputs = [HeldOut(truth[fold.test], decision[fold.test]) for fold in trial.folds]
        try:
            judge._pooled(outputs, trial, truth, trial.weights)
        except AttributeError, ValueError:
            return self
        return judge

    def of_model(self, model: Any, X: Any, truth: np.ndarray, weights: np.ndarray | None) -> float:
        """`weights` is None where all the rows of the search weigh the same."""
        if weights is None or not self.takes_weights:
            return float(self._scorer(model, X, truth))
        return float(self._scorer(model, X, truth, sample_weight=weights))

    def of_outputs(
        self,
        outputs: list[HeldOut],
        trial: Trial,
        truth: np.ndarray,
        weights: np.ndarray,
        by_models: list[float],
    ) -> list[float]:
        """A score for each fold. `truth` is y as the user gave it.

        `by_models` are the scores of the folds' real models, if the scorer needs those.
        """
        if self.pools(trial):
            # A scorer that wants more of a model than its outputs keeps its own scores.
            with suppress(*[AttributeError] * self.needs_models):
                return [self._pooled(outputs, trial, truth, weights)] * len(outputs)
        if self.needs_models:
            return by_models
        scores = []
        for number, (output, fold) in enumerate(zip(outputs, trial.folds, strict=True)):
            if not self.is_given:
                scores.append(_plain_score(output, fold.test, trial, truth, weights))
                continue
            crossed = partial(crossed_probabilities, outputs, trial, weights, [number])
            model = _Replay(fold.test[:, None], output, trial.classes, crossed)
            scores.append(self._replayed(model, fold.test, truth, weights))
        return scores

    def offsets(
        self,
        outputs: list[HeldOut],
        softmax: np.ndarray,
        trial: Trial,
        *,
        thorough: bool,
    ) -> np.ndarray:
        """What to add to each class's calibrated log-odds, for `predict` to suit the scorer."""
        classes, rows = trial.classes, held_out_rows(trial)
        assert classes is not None
        own, truth = -softmax[1:], classes[trial.y]
        model = self._pooled_model(outputs, trial, trial.weights)
        if (
            self.needs_models or self._replays
        ):  # such a scorer may ask for probabilities at every call
            model.output = model.output._replace(probabilities=model.calibrate())

        def score(numbers: np.ndarray) -> float:
            model.output = model.output._replace(predictions=classes[numbers])
            with suppress(ValueError):
                return self._replayed(model, rows, truth, trial.weights)
            return np.nan

        odds, labels = softmax[0] * np.concatenate(held_out_evidence(outputs)) - own, trial.y[rows]
        try:
            if score(labels) == score(0 * labels) == score(0 * labels + 1):
                return 0 * own  # it does not read the labels
            if cutoffs.is_one_sided(labels, score):
                return own
            return cutoffs.fit_offsets(odds, labels, own, score, thorough=thorough)
        except AttributeError:  # it needs a real model, and has validated that model's boundary
            return own

    def pools(self, trial: Trial) -> bool:
        """Whether the folds are too small to be scored one by one."""
        if self._replays:
            return True
        if self._metric in _ROW_MEANS or (not self.is_given and trial.classes is not None):
            return False
        if min(len(fold.test) for fold in trial.folds) < _FEWEST_ROWS:
            return True
        return trial.classes is not None and not all(
            np.bincount(trial.y[fold.test], minlength=len(trial.classes)).all()
            for fold in trial.folds
        )

    def _pooled(
        self, outputs: list[HeldOut], trial: Trial, truth: np.ndarray, weights: np.ndarray
    ) -> float:
        model, rows = self._pooled_model(outputs, trial, weights), held_out_rows(trial)
        if not self.is_given:
            return _plain_score(model.output, rows, trial, truth, weights)
        return self._replayed(model, rows, truth, weights)

    def _pooled_model(self, outputs: list[HeldOut], trial: Trial, weights: np.ndarray) -> _Replay:
        def crossed() -> np.ndarray:
            runs = np.array_split(np.arange(len(outputs)), min(5, len(outputs)))
            return np.concatenate([crossed_probabilities(outputs, trial, weights, r) for r in runs])

        parts: Any = (
            None if any(part is None for part in field) else np.concatenate(field)
            for field in zip(*outputs, strict=True)
        )
        rows = held_out_rows(trial)
        shown: Any = slice(None)
        X = as_given(trial.X[rows]) if self.needs_models or self._replays else rows[:, None]
        if trial.classes is not None and 1 < len(held := np.unique(trial.y[rows])) < len(
            trial.classes
        ):
            shown = held
        return _Replay(X, HeldOut(*parts), trial.classes, crossed, shown)

    def _replayed(
        self, model: _Replay, rows: np.ndarray, truth: np.ndarray, weights: np.ndarray
    ) -> float:
        return self.of_model(model, model.rows, truth[rows], unequal(weights, rows))


def unequal(weights: np.ndarray, rows: np.ndarray) -> np.ndarray | None:
    return weights[rows] if np.ptp(weights) else None


def _plain_score(
    output: HeldOut, rows: np.ndarray, trial: Trial, truth: np.ndarray, weights: np.ndarray
) -> float:
    y, w = truth[rows], weights[rows] + 1e-300
    if trial.classes is not None:
        return float(w @ (output.predictions == y) / w.sum())
    # Rows of equal targets have no spread of their own; all the rows lend one.
    own, own_weights = (y, w) if np.all(np.ptp(y, axis=0) > 0) else (truth, weights)
    spread = np.average((own - np.average(own, 0, own_weights)) ** 2, 0, own_weights)
    error = np.average((y - output.predictions.reshape(y.shape)) ** 2, 0, w)
    return float(np.mean(1 - error / np.where(spread > 0, spread, 1)))
