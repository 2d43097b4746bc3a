"""One model's results, as the records that a report is drawn from."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier

from gramian.features.images.transformers import ImageFeatures
from gramian.io.dataset import Dataset
from gramian.io.model_file import Model
from gramian.report.records import Findings, Outcome
from gramian.studies import columns, scenes
from gramian.studies.evaluation import Answers, ask, in_patches, score
from gramian.studies.prediction import spell, steps_of
from gramian.studies.wording.figures import counted, format_interval
from gramian.studies.wording.summary import count_vectors, members_of, solution_of, summarise
from gramian.tuning.tuned import Tuned


def findings_of(
    model: Model,
    data: Dataset,
    *,
    title: str,
    command: str | None = None,
    name: str | None = None,
    image: tuple[int, int] | None = None,
    progress: bool = False,
) -> Findings:
    """Evaluate `model` on `data`, for a report.

    `image` is the (height, width) of rows that are pictures, if the model has no `ImageFeatures`.
    """
    answers, summary = ask(model, in_patches(data), progress=progress), summarise(model)
    outcome = outcome_of(name or model.method or summary.steps[-1], model, answers)
    outcome = replace(outcome, class_map=class_map_of(model, data, answers))
    facts = {"Scored on": describe_rows(data), "Estimator": ", then ".join(summary.steps)}
    if summary.solution:
        facts["Solution"] = summary.solution
    if model.n_rows:
        facts["Trained on"] = counted(model.n_rows, "row")
    if kinds := summary.table and columns.count_kinds(summary.table):
        facts["Columns"] = kinds
    seed = getattr(steps_of(model.estimator)[-1], "random_state", None)
    return Findings(
        title,
        f"{outcome.name} {describe_score(outcome.scores)}.",
        [outcome],
        answers.names,
        facts,
        summary.notes,
        command=command,
        seed=seed if isinstance(seed, int) else None,
        images=images_of(data.X, image or image_shape(model.estimator)),
        label_map=label_map_of(data, answers),
    )


def outcome_of(name: str, model: Model, answers: Answers) -> Outcome:
    """The record of a fitted model, whose `answers` are from `evaluation.ask`."""
    search = steps_of(model.estimator)[-1]
    members = members_of(search)
    chosen = search if members else steps_of(getattr(search, "best_estimator_", search))[-1]
    settings = {} if members else dict(getattr(search, "best_params_", {}))
    costs: dict[str, Any] = {}
    if isinstance(search, Tuned) and not members:
        settings["scaling"] = search.scaling_
        if hasattr(search, "estimators_") or len(set(search.cv_results_["estimator"])) > 1:
            settings["estimator"] = type(chosen).__name__
    if isinstance(search, Tuned):
        costs["Search: one less the best validation score so far"] = search.cost_curve_
    costs["Fit: the training objective"] = getattr(chosen, "loss_curve_", ())
    times = {"tuning": "search_time_", "fitting": "refit_time_"}
    seconds = {part: getattr(search, key) for part, key in times.items() if hasattr(search, key)}
    return Outcome(
        name,
        scores=score(answers),
        split_scores=[answers.merit],
        settings=settings,
        seconds={**seconds, "predicting": answers.seconds},
        n_vectors=count_vectors(chosen),
        solution=solution_of(chosen),
        truth=answers.truth,
        predicted=answers.predicted,
        probabilities=answers.probabilities,
        costs={title: np.asarray(curve, float) for title, curve in costs.items() if len(curve)},
        search=getattr(search, "cv_results_", None),
        members=members,
    )


def describe_score(scores: dict[str, Any], n_splits: int = 1) -> str:
    """The headline score and its interval, to follow a method's name."""
    rows = counted(scores["rows"], "row")
    rows = f"on {rows}" if n_splits == 1 else f"on average over {n_splits} test parts of {rows}"
    if "accuracy" in scores:
        key, words, style = "accuracy", "an accuracy", ".1%"
    elif scores["r2"] is not None:
        key, words, style = "r2", "an R2", ".3f"
    else:
        key, words, style = "rmse", "an RMSE", ".4g"
    ends = scores[f"{key}_interval"]
    interval = f"95% interval {format_interval(ends, style)}" if ends else "too few for an interval"
    return f"has {words} of {scores[key]:{style}} {rows} ({interval})"


def describe_rows(data: Dataset) -> str:
    n_rows, n_features = data.X.shape
    groups = "" if data.groups is None else f", in {counted(len(np.unique(data.groups)), 'group')}"
    return f"{counted(n_rows, 'row')} of {counted(n_features, 'feature')}{groups}"


def label_map_of(data: Dataset, answers: Answers) -> np.ndarray | None:
    """`Findings.label_map`, or None unless the rows are pixels of a cube."""
    return scenes.label_map(data, answers.names) if data.scene and answers.names else None


def class_map_of(model: Model, data: Dataset, answers: Answers) -> np.ndarray | None:
    """`Outcome.class_map`, or None unless the rows are pixels of a cube."""
    if not (data.scene and answers.names and is_classifier(model.estimator)):
        return None
    places = [answers.names.index(name) for name in spell(model, model.estimator.classes_)]
    return np.array([*places, -1], np.int32)[scenes.class_map(model, data)]


def image_shape(estimator: Any) -> tuple[int, int] | None:
    """The shape of the pictures that `estimator` takes, if it begins with `ImageFeatures`."""
    first = steps_of(estimator)[0]
    return first.shape if isinstance(first, ImageFeatures) else None


def images_of(X: Any, shape: tuple[int, int] | None) -> np.ndarray | None:
    """The rows as `Findings.images`."""
    if shape is None:
        return None
    return (X.toarray() if sparse.issparse(X) else np.asarray(X)).reshape(X.shape[0], *shape)
