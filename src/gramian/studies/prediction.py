"""Applying a model to rows that have been read to match its layout, or to a whole cube."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from gramian.features.tables.transformer import counted_already, one_warning
from gramian.io.dataset import Dataset, Request
from gramian.io.model_file import Model
from gramian.io.rasters import pixels
from gramian.io.rasters.raster import Raster
from gramian.runtime.progress import progress_bar
from gramian.studies.galleries import identification_columns

# Enough rows to keep every core busy, and few enough for the bar to move.
_ROWS_PER_STEP = 8192


def predict(model: Model, X: Any, *, progress: bool = False) -> np.ndarray:
    """One prediction for each row of `X`."""
    if model.is_verifier:
        raise ValueError(
            "a verifier names nobody; compare samples with gramian verify, or make a gallery "
            "with gramian enroll --verifier"
        )
    if not hasattr(model.estimator, "predict"):
        raise ValueError(f"a {type(model.estimator).__name__} cannot predict; give another model")
    return _in_steps(model.estimator.predict, X, "Predicting", progress)


def prediction_columns(
    model: Model, X: Any, *, proba: bool = False, progress: bool = False
) -> dict[str, Sequence[Any]]:
    """The columns of ``gramian predict``: the prediction and, if asked, each class's chance."""
    estimator, chances = model.estimator, None
    if proba:
        require_probabilities(model)
    if proba and predicts_likeliest(estimator):
        chances = _in_steps(estimator.predict_proba, X, "Predicting", progress)
        predicted = estimator.classes_[chances.argmax(axis=1)]
    else:
        predicted = predict(model, X, progress=progress)
    columns = {"prediction": _as_written(model, predicted)}
    if model.layout.class_names:
        columns["name"] = spell(model, predicted)
    if proba and chances is None:
        with counted_already():
            chances = _in_steps(estimator.predict_proba, X, "Probabilities", progress)
    if chances is not None:
        labels = _as_written(model, estimator.classes_)
        for label, column in zip(labels, chances.T, strict=True):
            columns[f"probability_{label}"] = column
    return columns


def row_columns(
    model: Model, data: Dataset, *, proba: bool = False, progress: bool = False
) -> dict[str, Sequence[Any]]:
    """`prediction_columns` after each picture's file. A gallery identifies the rows."""
    if model.is_gallery:
        if proba:
            raise ValueError("a gallery gives distances; leave out --proba, or use identify --top")
        return with_ids(data, identification_columns(model.estimator, data))
    files = {} if data.files is None else {"file": data.files}
    columns = prediction_columns(model, data.X, proba=proba, progress=progress)
    return with_ids(data, {**files, **columns})


def chunk_columns(
    model: Model, chunks: Iterable[Any], *, proba: bool = False, progress: bool = False
) -> Iterator[dict[str, Sequence[Any]]]:
    """`row_columns` for each data set of `read_chunks`. One warning covers them all."""
    with one_warning():
        for data in chunks:
            yield row_columns(model, data, proba=proba, progress=progress)


def with_ids(data: Dataset, columns: dict[str, Sequence[Any]]) -> dict[str, Sequence[Any]]:
    """`columns` after the data's key column, if there is one."""
    if data.id_name is None:
        return columns
    return {f"id_{data.id_name}" if data.id_name in columns else data.id_name: data.ids, **columns}


def pixel_columns(
    model: Model, cube: Raster, *, proba: bool = False, progress: bool = False
) -> Iterator[dict[str, Sequence[Any]]]:
    """`prediction_columns` after a row and a column, for each strip's pixels that have data."""
    for positions, X in _strips(model, cube, progress):
        place = {"row": positions[:, 0].tolist(), "column": positions[:, 1].tolist()}
        yield {**place, **prediction_columns(model, X, proba=proba)}


def classify_cube(model: Model, cube: Raster, *, progress: bool = False) -> np.ndarray:
    """Height x width indices into the model's classes, with -1 where the cube has no data."""
    classes = require_classes(model)
    indices = np.full(cube.shape[:2], -1, np.int32)
    for positions, X in _strips(model, cube, progress):
        indices[tuple(positions.T)] = np.searchsorted(classes, predict(model, X))
    return indices


def steps_of(estimator: Any) -> list[Any]:
    """The steps of a pipeline, however nested, or else the estimator alone."""
    if not isinstance(estimator, Pipeline):
        return [estimator]
    steps = (step for _, step in estimator.steps if step not in (None, "passthrough"))
    return [inner for step in steps for inner in steps_of(step)] or [estimator]


def predicts_likeliest(estimator: Any) -> bool:
    """Whether `predict` is the argmax of `predict_proba`, so that one pass gives both."""
    offsets = getattr(steps_of(estimator)[-1], "offsets_", None)  # a `Tuned` classifier's
    return offsets is not None and not offsets.any()


def require_classes(model: Model) -> np.ndarray:
    if not is_classifier(model.estimator):
        raise ValueError("only classifiers give a class map; write the predictions as CSV")
    return model.estimator.classes_


def require_probabilities(model: Model) -> None:
    if not is_classifier(model.estimator):
        raise ValueError("only classifiers give probabilities; leave out --proba")
    if not hasattr(model.estimator, "predict_proba"):
        raise ValueError(
            "the model has no probabilities; fit it with probability=True or inside Tuned, "
            "or use gramian train"
        )


def spell(model: Model, labels: np.ndarray) -> Sequence[str]:
    """Predictions or classes as text: by name, or as the training file wrote them."""
    if names := model.layout.class_names:
        return [names.get(label, str(label)) for label in labels]
    return _as_written(model, labels)


def _as_written(model: Model, labels: np.ndarray) -> Sequence[str]:
    return [model.spellings.get(label) or str(label) for label in labels]


def _strips(model: Model, cube: Raster, progress: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    height, width, _ = cube.shape
    layout, n_valid = pixels.layout_of(cube, Request(like=model.layout)), 0
    with progress_bar("Predicting", enabled=progress) as report:
        for positions, X in pixels.strips(cube, layout):
            if len(X):
                yield positions, X
                n_valid += len(X)
                report((positions[-1, 0] + 1) / height)
    pixels.note_missing(n_valid, height * width, "pixels")


def _in_steps(
    function: Callable[[Any], np.ndarray], X: Any, description: str, progress: bool
) -> np.ndarray:
    n_rows, parts = X.shape[0], []
    bar = progress_bar(description, enabled=progress)
    with one_warning(), bar as report, warnings.catch_warnings():
        # The reader has already matched the columns by name.
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        for start in range(0, n_rows, _ROWS_PER_STEP):
            parts.append(function(X[start : start + _ROWS_PER_STEP]))
            report((start + _ROWS_PER_STEP) / n_rows)
    return np.concatenate(parts)
