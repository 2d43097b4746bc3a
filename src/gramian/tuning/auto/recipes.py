"""The views and estimators that may join a blend, and the ranges of their settings."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from gramian.estimators.path import Fold, Trial
from gramian.estimators.search_space import Axis
from gramian.features import views
from gramian.features.spectra import SpectraFeatures
from gramian.kernels.kernel import dense_rows
from gramian.solvers.likelihood import Metric
from gramian.solvers.lssvm.codes import make_code
from gramian.tuning.auto.log_target import LogTarget
from gramian.tuning.auto.stage import View

EXACT_ROWS = 6000  # beyond these, least squares is fitted in parts
_MOST_MIXED = 300  # columns, since a full metric has their square of parameters
_LESSON_ROWS = 12_000
_SHARED_ROWS = 0.78  # of their training rows, that folds need in common to share a view
_PREPARATIONS: dict[str, dict[str, Any]] = {
    "spectra": {},
    "SNV": {"scatter": "snv"},
    "first derivative": {"derivative": 1},
    "second derivative": {"derivative": 2},
}

type Learner = Callable[[views.Lesson], Metric]


class Recipe(NamedTuple):
    name: str
    view: View
    estimator: Any
    axes: dict[str, Axis]
    rounds: int = 6  # of the local search


def table_recipes(
    data: Trial,
    order: np.ndarray,
    weights: np.ndarray,
    log: LogTarget | None,
    estimators: tuple[Any, Any],
) -> list[Recipe]:
    """Learn each view on each fold. `estimators` are by least squares and, or None, by the hinge.

    `order` is the rows to use, as from `stratified_order`, and `weights` include the classes'.
    """
    rows, (squares, hinge) = order[:_LESSON_ROWS], estimators
    X, y = dense_rows(data.X, rows), data.y[rows]
    knots, targets = views.Knots.of(X), _as_targets(y, data.classes)
    positions, runs = knots.positions(X), _shared_rows(data.folds, rows)
    # Each tree sees only a sample, which might otherwise lack the rare classes.
    rarity = np.ones(len(y)) if data.classes is None else np.bincount(y)[y] ** -0.5
    learners: dict[str, Learner] = {"stretched": views.stretched, "ranked": views.ranked}
    if 1 < X.shape[1] <= _MOST_MIXED:
        learners["mixed"] = views.mixed
    if log is not None:
        learners["ranked, log target"] = views.ranked
    logs = {name: log if name.endswith("log target") else None for name in learners}

    def learn(job: tuple[str, int]) -> Metric:
        own, log = runs[job[1]][0], logs[job[0]]
        wanted = targets[own] if log is None else log.apply(targets[own])
        rng = np.random.default_rng([job[1], *rows[:2].tolist()])
        shares = weights[rows[own]] * (rarity[own] if job[0] == "stretched" else 1)
        lesson = views.Lesson(knots, positions[own], wanted, shares, rng, data.workers)
        return learners[job[0]](lesson)

    jobs = [(name, at) for name in learners for at in range(len(runs))]
    found, recipes = dict(zip(jobs, data.workers.map(learn, jobs), strict=True)), []
    unit = 1 / weights[order].mean()
    for name in learners:
        metrics = [found[name, at] for at in range(len(runs))]
        mean, maps = views.mean_metric(metrics), map(knots.view, metrics)
        by_fold = [own for own, run in zip(maps, runs, strict=True) for _ in range(run[1])]
        view = View(knots.view(mean), by_fold, logs[name])
        is_sharp = name == "stretched"
        kernel = "laplacian" if is_sharp else views.SMOOTH_KERNEL
        # The settings are chosen on few rows. A rough kernel still finds what many more can show.
        kernel = "matern12" if name.startswith("ranked") and len(order) > EXACT_ROWS else kernel
        gamma = Axis(1, 2 if is_sharp else 3, (0,), -5, 4)
        C = Axis(unit / mean.noise, 3, (0,), -6, 7)
        estimator = clone(squares).set_params(kernel=kernel)
        # The likelihood has already set the smooth kernel's width and noise.
        rounds = 1 if kernel == views.SMOOTH_KERNEL else 2
        recipes.append(Recipe(name, view, estimator, {"C": C, "gamma": gamma}, rounds))
        if is_sharp and hinge is not None:
            axes = {"C": Axis(6 * unit, 3, (0,), -4, 4), "gamma": replace(gamma, origin=0.5)}
            recipes.append(Recipe(name, view, clone(hinge).set_params(kernel=kernel), axes, 2))
    return recipes


def _as_targets(y: np.ndarray, classes: np.ndarray | None) -> np.ndarray:
    if classes is None:
        return y[:, None]
    return make_code("ovr", len(classes))[y].astype(np.float64)


def _shared_rows(folds: list[Fold], rows: np.ndarray) -> list[tuple[np.ndarray, int]]:
    """For each run of folds: the places in `rows` on which all of them train, and its length."""
    runs: list[tuple[np.ndarray, int]] = []
    for fold in folds:
        train, test = (np.isin(rows, part) for part in fold)
        # A user's fold may train on no row that has weight, or only on its own test rows.
        own = next(each for each in (train & ~test, ~test, test) if each.any())
        if runs and (both := own & runs[-1][0]).sum() >= _SHARED_ROWS * own.sum():
            runs[-1] = both, runs[-1][1] + 1
        else:
            runs.append((own, 1))
    return [(np.flatnonzero(own), count) for own, count in runs]


def spectra_recipes(X: np.ndarray, bands: slice, mean_weight: float, squares: Any) -> list[Recipe]:
    """Spectra have little noise, so they want far less regularisation than tables do."""
    recipes, columns = [], np.arange(X.shape[1])[bands]
    window = min(11, len(columns) - 1 + len(columns) % 2)
    for name, options in _PREPARATIONS.items():
        if "derivative" in options and window < 3:
            continue
        features = SpectraFeatures(**options, window=max(window, 3), bands=columns).fit(X)
        view, gamma = View(features.map_), 1 / (features.map_.apply(X).var(axis=0).sum() or 1)
        C = Axis(1 / mean_weight, 10, (0, 2, 4, 6), -2, 11, refine=True)
        linear = {"C": replace(C, origin=gamma / mean_weight, highest=10)}
        recipes.append(Recipe(name, view, clone(squares).set_params(kernel="linear"), linear))
        curved = {"C": replace(C, first=(2, 4, 6)), "gamma": Axis(gamma, 4, (-4, -1), -6, 3)}
        recipes.append(Recipe(name, view, clone(squares), curved))
    return recipes
