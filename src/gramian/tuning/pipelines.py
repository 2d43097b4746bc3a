"""A `Pipeline` in a search: its last step, its weights, and the rows as the user gave them."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, indexable
from sklearn.utils.validation import has_fit_parameter

from gramian.estimators.path import Fold, Trial
from gramian.estimators.validation import check_rows


def last_step(estimator: Any) -> tuple[str, Any]:
    """The prefix of its parameters' names, and the estimator that predicts."""
    prefix = ""
    while isinstance(estimator, Pipeline):
        name, estimator = estimator.steps[-1]
        prefix += f"{name}__"
    return prefix, estimator


def takes_weights(model: Any) -> bool:
    return bool(has_fit_parameter(last_step(model)[1], "sample_weight"))


def fit_with_weights(model: Any, X: Any, y: Any, weights: np.ndarray) -> Any:
    """A pipeline's weights go where they are routed or, without routing, to its last step."""
    if (weights == 1).all():
        return model.fit(X, y)
    prefix = "" if get_config()["enable_metadata_routing"] else last_step(model)[0]
    return model.fit(X, y, **{f"{prefix}sample_weight": weights})


class GivenRows:
    """Whatever a pipeline takes, such as texts or a frame, so that `rows[indices]` picks some."""

    def __init__(self, X: Any) -> None:
        (self.X,) = indexable(X)
        shape = getattr(self.X, "shape", None) or (len(self.X),)
        self.shape, self.size = (*shape, 1)[:2], int(np.prod(shape))

    def __getitem__(self, rows: np.ndarray) -> GivenRows:
        return GivenRows(_safe_indexing(self.X, rows))


def as_given(X: Any) -> Any:
    return X.X if isinstance(X, GivenRows) else X


def through_head(pipeline: Pipeline, trial: Trial, fold: Fold) -> Trial:
    """The fold as the last step sees it, once the others are fitted on its training rows."""
    rows, head = np.r_[fold.train, fold.test], clone(pipeline[:-1])
    y = trial.y[fold.train] if trial.classes is None else trial.classes[trial.y[fold.train]]
    parts = [as_given(trial.X[part]) for part in fold if len(part)]
    if head.steps:  # `fit_transform` is not `transform` for a step such as TargetEncoder
        parts = [head.fit_transform(parts[0], y), *map(head.transform, parts[1:])]
    checker = clone(last_step(pipeline)[1])
    X = _stacked([check_rows(checker, part, reset=True) for part in parts])
    own = Fold(np.arange(len(fold.train)), np.arange(len(fold.train), len(rows)))
    return Trial(X, trial.y[rows], trial.classes, trial.weights[rows], [own], trial.workers)


def _stacked(parts: list[Any]) -> Any:
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts, dtype=np.float64)
    return sparse.csr_array(sparse.vstack(parts))
