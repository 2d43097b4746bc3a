"""Scoring a model on labelled rows."""

import math
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import is_regressor

from gramian.features.tables.transformer import counted_already
from gramian.io.dataset import Dataset, listing
from gramian.io.model_file import Model
from gramian.io.text.labels import as_numbers, is_numeric
from gramian.runtime.clock import working_time
from gramian.studies import statistics, targets
from gramian.studies.prediction import _in_steps, predict, predicts_likeliest, spell

# A novelty detector has no `classes_`; it answers -1 for outliers and 1 for the rest.
_NOVELTY_CLASSES = np.array([-1, 1])
_N_CONFUSIONS = 5
_LEAST_CHANCE = np.finfo(float).eps  # keeps the log loss finite


@dataclass(frozen=True)
class Answers:
    """What a model said of labelled rows, and the `seconds` that predicting took.

    For a classifier `truth` and `predicted` are indices into `names`, and `probabilities` has a
    column for each name. In regression they are targets, and `names` is None.
    """

    truth: np.ndarray
    predicted: np.ndarray
    names: list[str] | None = None
    probabilities: np.ndarray | None = None
    groups: np.ndarray | None = None
    seconds: float = 0.0

    @property
    def losses(self) -> np.ndarray:
        """Each row's squared error, or 1 for a wrong class and 0 for the right one."""
        if self.names is None:
            return (self.truth - self.predicted) ** 2
        return (self.truth != self.predicted).astype(float)

    @property
    def merit(self) -> float:
        """The accuracy or R2. R2 is NaN if the targets are all equal."""
        if self.names is not None:
            return float(np.mean(self.truth == self.predicted))
        return float(1 - self.losses.mean() / self.truth.var()) if np.ptp(self.truth) else math.nan


def evaluate(model: Any, data: Dataset, *, progress: bool = False) -> dict[str, Any]:
    """The scores that ``gramian evaluate --json`` prints.

    `model` comes from `train` or `load_model`, or is a fitted estimator. Intervals are 95%, as
    [low, high], and allow for `data.groups`, or in a scene for neighbouring pixels. A score that
    cannot be had, or would divide by zero, is None.

    Returns
    -------
    scores : a dict with "rows". A classifier also has "accuracy", "accuracy_interval",
        "balanced_accuracy", "kappa", "log_loss", "error_rate", "errors", "classes" and
        "confusions"; a regressor has "r2", "rmse" and "mae", each with its "_interval".

    Examples
    --------
    >>> digits = gramian.datasets.load_digits()
    >>> model = gramian.train(digits.take(slice(0, None, 25)), "lssvm")
    >>> scores = gramian.evaluate(model, digits.take(slice(1, None, 25)))
    >>> scores["rows"], scores["accuracy"] > 0.7
    (200, True)
    """
    if not isinstance(model, Model):  # a bare estimator, as `load` gives
        model = Model.of(model)
    return score(ask(model, in_patches(data), progress=progress))


def in_patches(data: Dataset) -> Dataset:
    """`data` with groups of neighbouring pixels, if it is a scene that has no groups."""
    if data.scene is None or data.groups is not None:
        return data
    return replace(data, groups=statistics.patches(data.scene.positions))


def ask(
    model: Model, data: Dataset, *, classes: np.ndarray | None = None, progress: bool = False
) -> Answers:
    """Apply `model` to `data`. `classes`, in order, may hold more than the model has seen."""
    estimator = model.estimator
    if is_regressor(estimator):
        truth, start = targets.regression_target(data), working_time()
        predicted = predict_checked(model, data.X, None, progress=progress)
        return Answers(truth, predicted, groups=data.groups, seconds=working_time() - start)

    own = getattr(estimator, "classes_", _NOVELTY_CLASSES)
    classes = own if classes is None else classes
    truth, strangers = _class_indices(data, classes)
    names, columns = [*spell(model, classes), *strangers], np.searchsorted(classes, own)

    def chances(label: str) -> np.ndarray:
        wide = np.zeros((len(truth), len(names)))
        wide[:, columns] = _in_steps(estimator.predict_proba, data.X, label, progress)
        return wide

    start, probabilities = working_time(), None
    if predicts_likeliest(estimator):
        probabilities = chances("Predicting")
        predicted = probabilities.argmax(axis=1)
    else:
        predicted = predict_checked(model, data.X, classes, progress=progress)
    seconds = working_time() - start
    if probabilities is None and hasattr(estimator, "predict_proba"):
        with counted_already():
            probabilities = chances("Probabilities")
    if probabilities is not None and not np.isfinite(probabilities).all():
        probabilities = None
    return Answers(truth, predicted, names, probabilities, data.groups, seconds)


def predict_checked(
    model: Model, X: Any, classes: np.ndarray | None, *, progress: bool = False
) -> np.ndarray:
    """For each row, an index into `classes` or, without them, a finite target."""
    predicted = predict(model, X, progress=progress)
    if predicted.size != X.shape[0]:
        raise ValueError("the model gives several values a row, but only one can be scored")
    if classes is not None:
        return np.searchsorted(classes, predicted.ravel())
    if not np.isfinite(predicted).all():
        raise ValueError("the model predicts NaN or infinity; scale the data or the target")
    return predicted.ravel().astype(float)


def score(answers: Answers) -> dict[str, Any]:
    """The scores that `evaluate` describes."""
    truth, predicted, names = answers.truth, answers.predicted, answers.names
    if names is None:
        return _regression_scores(answers)
    errors, classes = int(np.sum(truth != predicted)), _scores_by_class(truth, predicted, names)
    present, claimed = (np.bincount(part, minlength=len(names)) for part in (truth, predicted))
    by_chance = int(present @ claimed) / len(truth) ** 2
    log_loss = None
    if answers.probabilities is not None:
        given = answers.probabilities[np.arange(len(truth)), truth]
        log_loss = abs(float(np.log(np.clip(given, _LEAST_CHANCE, 1)).mean()))
    return {
        "rows": len(truth),
        "accuracy": answers.merit,
        "accuracy_interval": statistics.share_interval(truth == predicted, answers.groups),
        "balanced_accuracy": float(np.mean([c["recall"] for c in classes if c["rows"]])),
        "kappa": (answers.merit - by_chance) / (1 - by_chance) if by_chance < 1 else None,
        "log_loss": log_loss,
        "error_rate": errors / len(truth),
        "errors": errors,
        "classes": classes,
        "confusions": commonest_confusions(truth, predicted, names),
    }


def _regression_scores(answers: Answers) -> dict[str, Any]:
    truth, squares, groups = answers.truth, answers.losses, answers.groups
    sizes, ones = np.abs(truth - answers.predicted), np.ones(len(truth))
    r2 = None if math.isnan(answers.merit) else answers.merit
    unexplained = statistics.ratio_interval(squares, (truth - truth.mean()) ** 2, groups)
    mean_square = statistics.ratio_interval(squares, ones, groups)
    return {
        "rows": len(truth),
        "r2": r2,
        "r2_interval": None if r2 is None else unexplained and [1 - u for u in unexplained[::-1]],
        "rmse": math.sqrt(squares.mean()),
        "rmse_interval": mean_square and [math.sqrt(end) for end in mean_square],
        "mae": float(sizes.mean()),
        "mae_interval": statistics.ratio_interval(sizes, ones, groups),
    }


def _scores_by_class(
    truth: np.ndarray, predicted: np.ndarray, names: list[str]
) -> list[dict[str, Any]]:
    """Each class against the rest. Its "accuracy" counts the other classes' rows as well."""
    present, claimed, found = (
        np.bincount(indices, minlength=len(names)).tolist()
        for indices in (truth, predicted, truth[truth == predicted])
    )
    return [
        {
            "label": name,
            "rows": n_present,
            "precision": n_found / n_claimed if n_claimed else None,
            "recall": n_found / n_present if n_present else None,
            "f1": 2 * n_found / (n_present + n_claimed) if n_present + n_claimed else None,
            "accuracy": 1 - (n_present + n_claimed - 2 * n_found) / len(truth),
        }
        for name, n_present, n_claimed, n_found in zip(names, present, claimed, found, strict=True)
    ]


def commonest_confusions(
    truth: np.ndarray, predicted: np.ndarray, names: list[str]
) -> list[dict[str, Any]]:
    wrong = truth != predicted
    codes, counts = np.unique(truth[wrong] * len(names) + predicted[wrong], return_counts=True)
    pairs = np.column_stack(np.divmod(codes, len(names)))
    return [
        {"label": names[pairs[at, 0]], "predicted": names[pairs[at, 1]], "rows": int(counts[at])}
        for at in np.argsort(-counts, kind="stable")[:_N_CONFUSIONS]
    ]


def _class_indices(data: Dataset, classes: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Each row's index into `classes` followed by the labels that they lack, and those labels.

    Labels are compared as numbers if the classes are numbers, and otherwise as text.
    """
    y = targets.require_target(data)
    if is_numeric(classes):
        labels = y if is_numeric(y) else as_numbers(y)
    else:
        labels, classes = targets.written_labels(data).astype(str), classes.astype(str)
        labels = targets.spelled_as(labels, classes)
    known = {label: index for index, label in enumerate(classes.tolist())}
    distinct = np.unique(labels)
    indices = np.array([known.get(label, -1) for label in distinct.tolist()])
    indices = indices[np.searchsorted(distinct, labels)]
    unknown = indices < 0
    strangers, places = np.unique(targets.written_labels(data, unknown), return_inverse=True)
    indices[unknown] = len(classes) + places
    if unknown.all():
        raise ValueError(
            f"none of the labels ({listing(strangers, 5)}) is a class of the model "
            f"({listing(classes, 5)}); check the file and its --target"
        )
    if unknown.any():
        warnings.warn(
            f"{unknown.sum()} rows count as errors because the model does not know their labels: "
            f"{listing(strangers, 5)}",
            stacklevel=4,
        )
    return indices, strangers.tolist()
