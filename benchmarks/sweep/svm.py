"""The five support vector machines on every shape, kernel and C."""

from functools import partial
from typing import Any

import numpy as np
import sklearn.svm
from sklearn.metrics.pairwise import laplacian_kernel

import gramian
from benchmarks.svm import intelex
from benchmarks.sweep.cases import Case, Steps
from benchmarks.sweep.shapes import SHAPES, model_steps


def _entrants(machine: str, shape: str, settings: dict[str, Any], size: int) -> dict[str, Steps]:
    problem = SHAPES[shape][1](size)
    entrants = {"gramian": model_steps(getattr(gramian, machine)(**settings), problem)}
    theirs = {**settings, "cache_size": 2000}
    if settings.get("kernel") == "laplacian":
        theirs["kernel"] = partial(laplacian_kernel, gamma=1 / problem.X.shape[1])
    elif hasattr(intelex, machine):
        entrants["intelex"] = model_steps(getattr(intelex, machine)(**theirs), problem, np.float32)
    entrants["scikit-learn"] = model_steps(getattr(sklearn.svm, machine)(**theirs), problem)
    return entrants


def _case(machine: str, shape: str = "plain", **settings: Any) -> Case:
    arguments = ", ".join(f"{key}={value!r}" for key, value in settings.items())
    entrants = partial(_entrants, machine, shape, settings)
    return Case(f"`{machine}({arguments})`, {shape}", SHAPES[shape][0], entrants)


CASES = [
    *(_case("SVC", shape) for shape in SHAPES),
    *(_case("SVC", kernel=kernel) for kernel in ("linear", "poly", "sigmoid", "laplacian")),
    *(_case("SVC", shape, kernel="linear") for shape in ("wide", "embeddings", "sparse")),
    *(_case("SVC", C=C) for C in (1e-3, 1e4)),
    _case("SVC", gamma=3.0),
    _case("SVC", probability=True),
    *(_case("NuSVC", shape) for shape in ("plain", "embeddings")),
    _case("NuSVC", nu=0.1),
    *(_case("SVR", shape) for shape in ("plain", "tiny", "wide", "embeddings", "sparse")),
    _case("SVR", kernel="linear"),
    _case("SVR", C=100),
    _case("NuSVR"),
    *(_case("OneClassSVM", shape) for shape in ("plain", "wide", "sparse")),
]
