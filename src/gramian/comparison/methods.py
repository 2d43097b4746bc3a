"""Who takes part in a comparison, and how each is fitted."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.pipeline import Pipeline

from gramian.estimators.table import DEFAULT_METHOD
from gramian.features.tables.transformer import TableFeatures
from gramian.io.dataset import Dataset
from gramian.io.model_file import Model
from gramian.studies.methods import Spectra, Task, find_method, parse_methods
from gramian.studies.prediction import steps_of
from gramian.studies.training import train
from gramian.tuning.tuned import Tuned


@dataclass(frozen=True)
class Recipe:
    """What all the fits of a study share. The fields are as in `training.train`.

    `prepare` says that a bare estimator cannot take the rows as they are.
    """

    task: Task
    seed: int
    class_weight: Any = None
    image: tuple[int, int] | None = None
    scoring: str | None = None
    max_time: float | None = None
    n_jobs: int | None = None
    spectra: Spectra = "auto"
    keep: tuple[int, ...] = ()
    drop: tuple[int, ...] = ()
    prepare: bool = False


def name_methods(methods: Any) -> dict[str, Any]:
    """`methods`, as `compare` takes them, by the names that its results will have."""
    if isinstance(methods, str):
        methods = parse_methods(methods)
    elif hasattr(methods, "fit"):
        methods = [methods]
    given = list(methods.values() if isinstance(methods, Mapping) else methods)
    if not given:
        raise ValueError("there are no methods to compare; name some, such as svm,lssvm")
    for method in given:
        if isinstance(method, str):
            find_method(method)
        elif isinstance(method, type) or not hasattr(method, "fit"):
            raise ValueError(f"a method is a name or an estimator such as SVC(), not {method!r}")
    if isinstance(methods, Mapping):
        return {str(name): method for name, method in methods.items()}
    named, seen = {}, Counter[str]()
    for method in given:
        if isinstance(method, str):
            named[method] = method
        else:
            seen.update([name := _class_name(method)])
            named[name if seen[name] == 1 else f"{name} {seen[name]}"] = method
    return named


def _class_name(estimator: Any) -> str:
    last = steps_of(estimator)[-1]
    inner = getattr(last, "estimator", None) if _searches(last) else None
    return type(last).__name__ + (f"({_class_name(inner)})" if hasattr(inner, "fit") else "")


def _searches(estimator: Any) -> bool:
    return isinstance(estimator, Tuned) or (
        hasattr(estimator, "cv") and hasattr(estimator, "refit")
    )


def takes_tables(method: Any) -> bool:
    """Whether a method is, or searches over, a Pipeline or a `Tuned`, which get the raw rows."""
    parts = (method, getattr(method, "estimator", None))
    return any(isinstance(part, Pipeline | Tuned) for part in parts)


def task_of(methods: Mapping[str, Any]) -> Task | None:
    """The task, if the user's own estimators agree on one."""
    own = [method for method in methods.values() if not isinstance(method, str)]
    if own and all(map(is_classifier, own)):
        return Task.CLASSIFICATION
    return Task.REGRESSION if own and all(map(is_regressor, own)) else None


def fit(method: Any, data: Dataset, recipe: Recipe) -> Model:
    """Tune a named method, or fit a copy of an estimator as it is."""
    if not isinstance(method, str):
        return Model(_fit_as_given(method, data, recipe), data.layout, n_rows=len(data.y))
    options = dict(vars(recipe))
    n_jobs = options.pop("n_jobs")
    del options["prepare"]
    if method != DEFAULT_METHOD:
        del options["spectra"]
    if isinstance(recipe.class_weight, Mapping):  # a split by groups may leave a class out
        present = set(np.unique(data.y).tolist())
        options["class_weight"] = {k: v for k, v in recipe.class_weight.items() if k in present}
    return train(data, method, {} if n_jobs is None else {"n_jobs": n_jobs}, **options)


def _fit_as_given(estimator: Any, data: Dataset, recipe: Recipe) -> Any:
    regression = recipe.task == Task.REGRESSION
    if not (is_regressor if regression else is_classifier)(estimator):
        raise ValueError(f"it is not a {'regressor' if regression else 'classifier'}")
    estimator = clone(estimator)
    if recipe.prepare and not takes_tables(estimator):
        table = TableFeatures(keep=recipe.keep, drop=recipe.drop)
        estimator = Pipeline([("table", table), ("estimator", estimator)])
    unseeded = [
        name
        for name, value in estimator.get_params().items()
        if name.rpartition("__")[2] == "random_state" and value is None
    ]
    estimator.set_params(**dict.fromkeys(unseeded, recipe.seed))
    last, prefix = estimator, ""
    while isinstance(last, Pipeline):
        name, last = last.steps[-1]
        prefix += f"{name}__"
    grouped = data.groups is not None and _searches(last)
    estimator.fit(data.X, data.y, **({f"{prefix}groups": data.groups} if grouped else {}))
    return estimator
