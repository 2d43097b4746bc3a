"""From a data set to a model that knows its own columns and errors."""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.pipeline import Pipeline

from gramian.estimators.table import DEFAULT_METHOD
from gramian.features.tables.transformer import counted_already
from gramian.io.arrays.stored_rows import StoredRows
from gramian.io.dataset import Dataset
from gramian.io.model_file import Model
from gramian.io.pictures.files import with_pictures
from gramian.io.rasters.overlap import with_footprint
from gramian.studies import columns, picture_features, targets
from gramian.studies.evaluation import evaluate
from gramian.studies.methods import Spectra, Task, make_steps
from gramian.tuning.spatial import spatial_folds

_SPATIAL_FOLDS = 5
_USUAL_SCORINGS = {
    Task.CLASSIFICATION: ("balanced_accuracy", "f1_macro", "roc_auc_ovr", "neg_log_loss"),
    Task.REGRESSION: ("r2", "neg_mean_absolute_error"),
}


def train(
    data: Dataset,
    method: str = DEFAULT_METHOD,
    settings: Mapping[str, Any] | None = None,
    *,
    task: Task | None = None,
    class_weight: str | Mapping[Any, float] | None = None,
    image: tuple[int, int] | None = None,
    spectra: Spectra = "auto",
    scoring: str | None = None,
    max_time: float | None = None,
    keep: Collection[str | int] = (),
    drop: Collection[str | int] = (),
    seed: int = 0,
    progress: bool = False,
) -> Model:
    """Tune `method` on `data`, as ``gramian train`` does. The result can be passed to `save`.

    The model's estimator is an `AutoClassifier` or `AutoRegressor`. With another method, a fixed
    parameter or pictures it is a plain `Tuned`, and with `image` a Pipeline that ends in one.
    Validation keeps the rows of each of `data.groups` together. With window features it holds out
    blocks of pixels whose windows share nothing with the training pixels'.

    Without `image`, a folder's pictures are described by edges or by pixels, whichever validates
    best. Read other pictures with ``like=model.layout``, which has the size and colour chosen.

    Parameters
    ----------
    settings : parameters to fix. The search chooses those that are left open.
    task : by default this is inferred from the target.
    class_weight : "balanced", or a weight by class.
    image : (height, width), to pass the rows through `ImageFeatures`.
    spectra : whether each row is a spectrum, for the default model. "auto" tells from the data.
    scoring : the name of the scikit-learn scorer that the search maximises.
    max_time : seconds after which the search stops, and the best candidate so far is fitted.
    keep, drop : columns for `Tuned` to use or to leave out, besides those that `read` settled.
    progress : whether to draw bars on standard error.

    Returns
    -------
    model : a record of the fitted `estimator`, the `layout` of its data, its `training_error` and
        `validation_error`, and `notes` on how pictures were described or pixels held out.

    Examples
    --------
    >>> digits = gramian.datasets.load_digits().take(slice(0, None, 25))
    >>> model = gramian.train(digits, "lssvm", {"C": 10})
    >>> model.n_rows, model.validation_error < 0.3
    (200, True)
    """
    if data.scene is not None:
        if image is not None or task == Task.REGRESSION:
            flag = "--task regression" if image is None else "--image"
            raise ValueError(f"{flag} does not apply to a cube's classes of pixels; leave it out")
        task = Task.CLASSIFICATION
    if image is not None and isinstance(data.X, StoredRows):
        data = replace(data, X=data.X.gathered())
    data, notes = columns.as_declared(data), []
    if pictures := data.files is not None:
        targets.require_target(data)
        task = task or Task.CLASSIFICATION
        if image is not None or task == Task.REGRESSION:
            data = picture_features.as_rows(data, image)
        else:
            best = picture_features.describe(data, settings or {}, seed)
            data, image, settings = (
                best.data,
                best.image,
                {**(best.edges or {}), **(settings or {})},
            )
            notes.append(f"The pictures are described by {best.words}.")
    task = targets.infer_task(data) if task is None else Task(task)
    regression = task == Task.REGRESSION
    y = targets.regression_target(data) if regression else targets.class_labels(data)
    spellings = {} if regression else targets.class_spellings(data)

    if scoring is not None:
        _check_scoring(scoring, y, task)
    settings = dict(settings or {})
    if settings.get("kernel") == "precomputed" and sparse.issparse(data.X):
        raise ValueError("a precomputed kernel must be dense; give it as an .npz or CSV file")
    if class_weight is not None:
        if regression:
            raise ValueError("regression has no classes to weight; leave out --class-weight")
        if not isinstance(class_weight, str):
            class_weight = targets.weights_by_class(class_weight, y)
        settings["class_weight"] = class_weight
    options = {"scoring": scoring, "max_time": max_time, "random_state": seed, "verbose": progress}
    features, tuned = make_steps(
        method, task, settings, image=image, pictures=pictures, spectra=spectra, **options
    )
    if features is None:
        tuned.set_params(keep=columns.kept(data, keep), drop=columns.positions(data, drop))

    # Image features learn nothing from the rows, so computing them once flatters no fold.
    X = data.X if features is None else features.fit_transform(data.X)
    if data.scene is not None and data.layout.window:
        notes += _fit_by_blocks(tuned, X, y, data.scene.positions, data.layout.window, seed)
    else:
        names = data.feature_names if features is None else None
        tuned.fit(X, y, groups=data.groups, column_names=names or None)
    tuned.set_params(verbose=False)
    # Timings would make the same command write a different file each time.
    del tuned.cv_results_["seconds"]
    model = Model(
        tuned if features is None else Pipeline([("features", features), ("tuned", tuned)]),
        with_pictures(data, image)
        if data.scene is None
        else with_footprint(data.layout, data.scene),
        method,
        n_rows=len(y),
        validation_error=tuned.validation_error_,
        spellings=spellings,
        notes=notes,
    )
    with counted_already():  # categories that the search's sample lacked are no surprise
        scores = evaluate(model, data, progress=progress)
    return replace(model, training_error=scores["rmse" if regression else "error_rate"])


def _fit_by_blocks(
    tuned: Any, X: np.ndarray, y: np.ndarray, positions: np.ndarray, window: int, seed: int
) -> list[str]:
    """Fit with folds of spatial blocks, and return the notes on them."""
    asked = tuned.cv
    count = _SPATIAL_FOLDS if asked is None else asked
    if not isinstance(count, int) or count < 2:
        raise ValueError(f"with --window, cv is a number of spatial folds from 2, not {asked!r}")
    folds = spatial_folds(positions, y, window, count, seed)
    # The folds are as large as the labels, and of no use in the model file.
    tuned.set_params(cv=folds).fit(X, y).set_params(cv=asked)
    if not folds:
        return []
    n_held = len(np.unique(y[np.concatenate([fold.test for fold in folds])]))
    note = f"Validation held out spatial blocks, with a buffer of {window - 1} pixels."
    if n_missing := len(tuned.classes_) - n_held:
        note += f" Classes that cover too little ground ({n_missing}) were never held out."
    return [note]


def _check_scoring(name: str, y: np.ndarray, task: Task) -> None:
    """Try the scorer on a model that ignores its rows, so that a misfit shows before the search."""
    if name not in get_scorer_names():
        similar = get_close_matches(str(name), get_scorer_names(), cutoff=0.5)
        examples = ", ".join(similar or _USUAL_SCORINGS[task])
        raise ValueError(f"there is no scoring {name!r}; use scikit-learn's, such as {examples}")
    X = np.zeros((len(y), 1))
    dummy = (DummyRegressor() if task == Task.REGRESSION else DummyClassifier()).fit(X, y)
    try:
        with warnings.catch_warnings(action="ignore"):
            get_scorer(name)(dummy, X, y)
    except (AttributeError, TypeError, ValueError) as error:
        raise ValueError(
            f"the scoring {name!r} does not suit this target ({error}); "
            f"for {task}, try {', '.join(_USUAL_SCORINGS[task])}"
        ) from error
