"""From a method's name to its steps, and which methods suit some data."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Any, Literal

import gramian
from gramian.estimators.table import DEFAULT_METHOD, METHODS, Method, make_estimator
from gramian.studies.wording.figures import in_words


class Task(StrEnum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"


type Spectra = Literal["auto"] | bool

_REMEDY = "--methods overrides"

# Settings that belong to the search and to the image features, and not to an estimator.
_SEARCH_SETTINGS = ("scale", "cv", "grid", "n_jobs", "verbose")
_IMAGE_SETTINGS = ("deskew", "cells", "ink", "n_jobs")
# Any other setting would mean something different to each member of the default model.
_AUTO_SETTINGS = ("class_weight", "cv", "n_jobs", "verbose")


def find_method(name: str) -> Method:
    if name not in METHODS:
        raise ValueError(f"there is no method {name!r}; choose one of {', '.join(METHODS)}")
    return METHODS[name]


def parse_methods(text: str) -> list[str]:
    """The names in a list such as "svm,kfd"."""
    names = [name.strip() for name in text.split(",")]
    for name in names:
        find_method(name)
    return names


def suited_methods(task: Task, n_rows: int, n_features: int) -> tuple[list[str], list[str]]:
    """The methods that a comparison runs by default, and notes on those that it leaves out."""
    names, reasons = [], defaultdict(list)
    for name, method in METHODS.items():
        if task == Task.REGRESSION and not method.regressors:
            reasons["for classification only"].append(name)
        elif n_rows > method.most_rows:
            reasons[f"slow beyond {method.most_rows:,} training rows; {_REMEDY}"].append(name)
        elif n_rows * n_features > method.most_entries:
            limit = f"{method.most_entries:,} training values (rows x features)"
            reasons[f"slow beyond {limit}; {_REMEDY}"].append(name)
        else:
            names.append(name)
    return names, [f"Left out {in_words(own)}: {reason}." for reason, own in reasons.items()]


def make_steps(
    method: str,
    task: Task,
    settings: Mapping[str, Any] | None = None,
    *,
    image: tuple[int, int] | None = None,
    pictures: bool = False,
    spectra: Spectra = "auto",
    **search_options: Any,
) -> tuple[Any, Any]:
    """The unfitted `ImageFeatures` (None without `image`) and `Tuned` of `method` for `task`.

    Each of `settings` is fixed wherever it applies. `search_options` go to `Tuned`. That is an
    `AutoClassifier` or `AutoRegressor` by default, unless the rows are `pictures`.
    """
    settings = {**find_method(method).settings, **(settings or {})}
    estimators = _estimators(method, task)
    parameters = [name for estimator in estimators for name in estimator.get_params()]
    known = sorted({*parameters, *_SEARCH_SETTINGS, *(_IMAGE_SETTINGS if image else ())})
    for name in settings:
        if name not in known:
            raise ValueError(
                f"{method} has no setting {name!r} for {task}; choose from {', '.join(known)}"
            )

    def among(names: Iterable[str]) -> dict[str, Any]:
        return {name: settings[name] for name in names if name in settings}

    obstacle = _obstacle_to_auto(method, settings, pictures or image is not None)
    if obstacle is None:
        auto = gramian.AutoRegressor if task == Task.REGRESSION else gramian.AutoClassifier
        return None, auto(**{**search_options, **settings}, spectra=spectra)
    refuse_spectra(spectra, obstacle)

    fixed = among(name for name in parameters if name not in _SEARCH_SETTINGS)
    shared = {"random_state": search_options.get("random_state", 0), **among(["n_jobs"]), **fixed}
    for estimator in estimators:
        own = estimator.get_params()
        estimator.set_params(**{name: value for name, value in shared.items() if name in own})

    # Image features share one unit, so scaling them one by one is not worth a search.
    options = {"scale": "shared" if image else "auto", **search_options, **among(_SEARCH_SETTINGS)}
    options["scale"] = False if options["scale"] in (None, "none") else options["scale"]
    if not _is_grid(options.get("grid", {})):
        raise ValueError(
            f"a grid is lists by name, such as {{'C': [1, 10]}}, not {options['grid']}"
        )
    candidates = estimators if len(estimators) > 1 else estimators[0]
    features = gramian.ImageFeatures(image, **among(_IMAGE_SETTINGS)) if image else None
    return features, gramian.Tuned(candidates, fixed=tuple(fixed), **options)


def _obstacle_to_auto(method: str, settings: Iterable[str], pictures: bool) -> str | None:
    """What asks for a search of plain estimators, with no views and no blend."""
    if method != DEFAULT_METHOD:
        return f"--method {method}"
    if pictures:
        return "pictures"
    return next((f"--set {name}" for name in settings if name not in _AUTO_SETTINGS), None)


def refuse_spectra(spectra: Spectra, obstacle: str) -> None:
    if spectra != "auto":
        raise ValueError(
            f"--{'' if spectra else 'no-'}spectra does not go with {obstacle}, since only the "
            "default model looks for spectra; leave it out"
        )


def _is_grid(value: Any) -> bool:
    return isinstance(value, Mapping) and all(isinstance(v, list | tuple) for v in value.values())


def _estimators(method: str, task: Task) -> list[Any]:
    family = find_method(method)
    names = family.regressors if task == Task.REGRESSION else family.classifiers
    if not names:
        raise ValueError(
            f"{method} only classifies, but this is regression; choose another --method, or pass "
            "--task classification if the target holds classes"
        )
    return [make_estimator(name) for name in names]
