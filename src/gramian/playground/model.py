"""The playground's points and settings, and the model that they give. It knows no window."""

import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn import datasets

from gramian.estimators.table import METHODS, make_estimator
from gramian.kernels.curves import KERNELS
from gramian.studies.methods import Task
from gramian.studies.xor import make_xor

EXTENT = 3.0  # the plane runs this far from 0 each way, so that its points need no scaling
CLASSES = ("blue", "orange", "green")
_REACH = 0.25  # how near a click must be to the point that it removes
_PATIENCE = 1.0  # seconds, for the solvers that can be stopped
_N_POINTS = 100
_START = {"kernel": "rbf", "C": 10.0, "gamma": 1.0, "epsilon": 0.2, "n_centers": 8}

Points = tuple[np.ndarray, np.ndarray]


def _moons() -> Points:
    X, labels = datasets.make_moons(_N_POINTS, noise=0.18, random_state=0)
    return (X - [0.5, 0.25]) * [1.5, 2], labels


def _rings() -> Points:
    X, labels = datasets.make_circles(_N_POINTS, noise=0.1, factor=0.45, random_state=0)
    return 2.1 * X, labels


def _xor() -> Points:
    X, labels = make_xor(_N_POINTS)
    return 1.3 * X, labels


def _spirals() -> Points:
    labels, radius = np.arange(_N_POINTS) % 3, np.linspace(0.4, 2.6, _N_POINTS)
    angle = 1.5 * radius + labels * 2 * np.pi / 3
    noise = np.random.default_rng(0).normal(0, 0.1, (_N_POINTS, 2))
    return radius[:, None] * np.column_stack([np.cos(angle), np.sin(angle)]) + noise, labels


def _along(function: Callable[[np.ndarray], np.ndarray], outliers: int = 0) -> Points:
    rng = np.random.default_rng(0)
    x = rng.uniform(-2.8, 2.8, _N_POINTS // 2)
    y = function(x) + rng.normal(0, 0.2, len(x))
    y[:outliers] -= 2.5 * np.sign(y[:outliers])
    return np.column_stack([x, y]), np.zeros(len(x), int)


PRESETS: dict[Task, dict[str, Callable[[], Points]]] = {
    Task.CLASSIFICATION: {"moons": _moons, "rings": _rings, "xor": _xor, "spirals": _spirals},
    Task.REGRESSION: {
        "sinc": lambda: _along(lambda x: 3 * np.sinc(x) - 0.8),
        "wave": lambda: _along(lambda x: 1.5 * np.sin(2 * x)),
        "step": lambda: _along(lambda x: 1.3 * np.sign(x)),
        "outliers": lambda: _along(lambda x: 0.7 * x, outliers=5),
    },
}


def list_methods() -> list[str]:
    """One method for each estimator: here the kernel is a choice of its own, and none is tuned."""
    first: dict[tuple[str, ...], str] = {}
    for name, method in METHODS.items():
        if len(method.classifiers) == 1:
            first.setdefault(method.classifiers, name)
    return list(first.values())


@dataclass(frozen=True)
class Attempt:
    """A fit and what to say of it. Without a `model`, `remark` says why there is none."""

    model: Any = None
    summary: str = ""
    remark: str = ""


@dataclass
class Sandbox:
    """Each task keeps its own points: their places, and their indices into `CLASSES`."""

    task: Task = Task.CLASSIFICATION
    method: str = "svm"
    settings: dict[str, Any] = field(default_factory=_START.copy)
    points: dict[Task, Points] = field(
        default_factory=lambda: {task: next(iter(own.values()))() for task, own in PRESETS.items()}
    )

    def choose_task(self, task: Task) -> None:
        self.task = task
        if not self.offers(self.method):
            self.method = next(filter(self.offers, list_methods()))

    def offers(self, method: str) -> tuple[str, ...]:
        """The estimators of `method` for this task, of which there may be none."""
        family = METHODS[method]
        return family.regressors if self.task == Task.REGRESSION else family.classifiers

    def load(self, preset: str) -> None:
        self.points[self.task] = PRESETS[self.task][preset]()

    def clear(self) -> None:
        self.points[self.task] = np.empty((0, 2)), np.empty(0, int)

    def add(self, x: float, y: float, label: int) -> None:
        places, labels = self.points[self.task]
        self.points[self.task] = np.vstack([places, [x, y]]), np.append(labels, label)

    def remove(self, x: float, y: float) -> None:
        """Take away the nearest point, if it is near."""
        places, labels = self.points[self.task]
        distances = np.hypot(*(places - [x, y]).T)
        if distances.min(initial=np.inf) <= _REACH:
            kept = np.arange(len(labels)) != distances.argmin()
            self.points[self.task] = places[kept], labels[kept]

    def rows(self) -> Points:
        """X and y."""
        places, labels = self.points[self.task]
        return (places[:, :1], places[:, 1]) if self.task == Task.REGRESSION else (places, labels)

    def _estimator(self) -> Any:
        return make_estimator(self.offers(self.method)[0])

    def in_effect(self) -> dict[str, Any]:
        """The settings that make a difference to this method."""
        own = set(self._estimator().get_params())
        if "kernel" in own:
            curve = KERNELS[self.settings["kernel"]][1]
            own -= {"n_centers", "gamma"} - {*curve.parameters}
        return {name: value for name, value in self.settings.items() if name in own}

    def fit(self) -> Attempt:
        """Fit to the points. An estimator's errors are raised, and its warnings are the remark."""
        (X, y), regression = self.rows(), self.task == Task.REGRESSION
        if not len(y):
            return Attempt(remark="Click to add points, or choose a data set.")
        if regression and len(y) < 2:
            return Attempt(remark="Add a second point.")
        if not regression and len(set(y)) < 2:
            return Attempt(remark="Choose another class, and add a point of it.")
        model, fixed = self._estimator(), {"max_time": _PATIENCE}
        if self.settings["kernel"] == "poly":
            fixed["coef0"] = METHODS["svm-poly"].settings["coef0"]
        fixed = {name: value for name, value in fixed.items() if name in model.get_params()}
        with warnings.catch_warnings(record=True, action="always") as caught:
            start = time.perf_counter()
            model.set_params(**fixed, **self.in_effect()).fit(X, y)
            milliseconds = 1000 * (time.perf_counter() - start)
        predicted = model.predict(X)
        if regression:
            quality = f"RMSE {np.sqrt(np.mean((predicted - y) ** 2)):.3f} on them"
        else:
            quality = f"{np.sum(predicted != y)} on the wrong side"
        summary = f"{len(y)} points, {quality}, fitted in {milliseconds:.0f} ms"
        return Attempt(model, summary, str(caught[0].message) if caught else "")
