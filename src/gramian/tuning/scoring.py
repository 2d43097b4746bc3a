"""Held-out outputs: refitting where there is no path, their Brier score, and calibration."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from gramian.estimators.path import Fold, HeldOut, Trial
from gramian.solvers.calibration import apply_softmax, fit_softmax
from gramian.solvers.svm.multiclass import graded_votes
from gramian.tuning.pipelines import as_given, fit_with_weights, last_step


def evidence_of(model: Any, X: Any, into_pipeline: bool = True) -> np.ndarray:
    """What to calibrate for a fitted classifier: rows x classes."""
    if into_pipeline and isinstance(model, Pipeline) and hasattr(last_step(model)[1], "_evidence"):
        return evidence_of(model[-1], model[:-1].transform(X) if len(model) > 1 else X)
    if hasattr(model, "_evidence"):
        return as_columns(model._evidence(X))
    if hasattr(model, "decision_function"):
        return as_columns(per_class(model.decision_function(X), model, len(model.classes_)))
    if hasattr(model, "predict_proba"):
        return np.log(model.predict_proba(X) + 1e-3)
    return 1.0 * (model.predict(X)[:, None] == model.classes_)


def per_class(decision: Any, model: Any, n_classes: int) -> Any:
    """A `decision_function` with a score for each class, where it has one for each pair."""
    if decision is None or decision.ndim == 1:
        return decision
    shape = getattr(last_step(model)[1], "decision_function_shape", None)
    in_pairs = shape == "ovo" or decision.shape[1] != n_classes
    one_vs_rest = getattr(last_step(model)[1], "multiclass", None) == "ovr"
    return graded_votes(decision.T, n_classes).T if in_pairs and not one_vs_rest else decision


def held_out_rows(trial: Trial) -> np.ndarray:
    return np.concatenate([fold.test for fold in trial.folds])


def as_columns(scores: np.ndarray) -> np.ndarray:
    return np.column_stack((-scores / 2, scores / 2)) if scores.ndim == 1 else scores


def held_out_evidence(outputs: list[HeldOut]) -> list[np.ndarray]:
    chosen = [output.decision if output.evidence is None else output.evidence for output in outputs]
    return [as_columns(np.asarray(evidence)) for evidence in chosen]


def refit(estimator: Any, trial: Trial, fold: Fold) -> tuple[Any, Any]:
    """A clone fitted on the fold's training rows, and the test rows as it takes them."""
    train, test = as_given(trial.X[fold.train]), as_given(trial.X[fold.test])
    if get_tags(estimator).input_tags.pairwise:
        train, test = train[:, fold.train], test[:, fold.train]
    y = trial.y[fold.train] if trial.classes is None else trial.classes[trial.y[fold.train]]
    return fit_with_weights(clone(estimator), train, y, trial.weights[fold.train]), test


def outputs_of(model: Any, X: Any, classes: np.ndarray | None) -> HeldOut:
    decision = model.decision_function(X) if hasattr(model, "decision_function") else None
    if classes is None:
        return HeldOut(model.predict(X), decision)
    known = np.searchsorted(classes, model.classes_)
    decision = per_class(decision, model, len(known))

    def widen(values: np.ndarray, missing: Any) -> np.ndarray:
        """A column for every class, though the fold's training rows may lack some."""
        wide = np.full((len(values), len(classes)), missing, np.float64)
        wide[:, known] = values
        return wide

    evidence = evidence_of(model, X)
    evidence = widen(evidence, evidence.min(axis=1, keepdims=True) - 1)
    own = widen(model.predict_proba(X), 0) if hasattr(model, "predict_proba") else None
    return HeldOut(
        model.predict(X), decision if len(known) == len(classes) else evidence, own, evidence
    )


def margin_brier(outputs: list[HeldOut], trial: Trial, weights: np.ndarray) -> float:
    """The Brier score of "the true class leads", with its lead mapped through the best sigmoid."""
    rows = held_out_rows(trial)
    evidence, truth = (
        np.concatenate(held_out_evidence(outputs)),
        (np.arange(len(rows)), trial.y[rows]),
    )
    own, evidence[truth] = evidence[truth], -np.inf
    lead = own - evidence.max(axis=1)
    # The steepest slope allowed still tells a wide margin from a narrow one.
    shares = weights[rows] + 1e-300
    slopes = np.geomspace(0.05, 12, 40) / (np.average(np.abs(lead), 0, shares) or 1.0)
    return float(np.average(expit(-slopes[:, None] * lead) ** 2, 1, shares).min())


def calibrate(
    outputs: list[HeldOut], trial: Trial, weights: np.ndarray, without: np.ndarray | None = None
) -> np.ndarray:
    """The softmax that suits these out-of-fold outputs, but for the rows `without`."""
    rows = held_out_rows(trial)
    evidence = np.concatenate(held_out_evidence(outputs))
    used = (weights[rows] > 0) & ~np.isin(rows, [] if without is None else without)
    if not used.any():
        return uncalibrated(evidence.shape[1])
    # Repeated splits hold a row out many times, but it is still one row's worth of evidence.
    each = weights[rows] / np.bincount(rows)[rows]
    return fit_softmax(evidence[used], trial.y[rows[used]], each[used])


def uncalibrated(n_classes: int) -> np.ndarray:
    """A softmax for want of held-out rows: a score at the margin gets about 90%."""
    return np.r_[2.0, np.zeros(n_classes)]


def crossed_probabilities(
    outputs: list[HeldOut], trial: Trial, weights: np.ndarray, numbers: Iterable[int]
) -> np.ndarray:
    """Some folds' probabilities, by a calibration that has not seen their rows."""
    theta = calibrate(
        outputs, trial, weights, np.concatenate([trial.folds[n].test for n in numbers])
    )
    return apply_softmax(np.concatenate(held_out_evidence([outputs[n] for n in numbers])), theta)
