"""The learners other than the five SVMs, the search and the comparison."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import sklearn.svm
from sklearn.base import clone, is_regressor
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import AdaBoostClassifier
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import gramian
from benchmarks.logistic import Intelex
from benchmarks.sweep.cases import Case, Steps
from benchmarks.sweep.learner_peers import (
    ForkedSearch,
    OnSigns,
    PlainFisher,
    PlainNetwork,
    scale_gamma,
)
from benchmarks.sweep.shapes import SHAPES, Problem, model_steps
from gramian.studies.methods import Task, make_steps

Peers = Callable[[Any, Problem], dict[str, Any]]  # from our model and its problem


def _as_ours(model: Any, regressor: Any) -> Any:
    return regressor if is_regressor(model) else OnSigns(regressor)


def _ridges(model: Any, problem: Problem) -> dict[str, Any]:
    ridge = (Ridge if is_regressor(model) else RidgeClassifier)(1 / model.C)
    if model.kernel == "linear":
        return {"Ridge": ridge.set_params(tol=1e-6)}
    gamma = 1 / problem.X.shape[1] if model.kernel == "laplacian" else scale_gamma(problem.X)
    kernel = {"kernel": model.kernel, "gamma": gamma, "coef0": model.coef0}
    if model.n_centers == "auto":
        return {"KernelRidge": _as_ours(model, KernelRidge(1 / model.C, **kernel))}
    features = Nystroem(n_components=model.n_centers, random_state=0, **kernel)
    return {"Nystroem, Ridge": make_pipeline(features, ridge)}


def _discriminants(model: Any, _: Problem) -> dict[str, Any]:
    if model.kernel == "linear":
        return {f"LDA, {s}": LinearDiscriminantAnalysis(solver=s) for s in ("svd", "lsqr")}
    return {"SciPy": PlainFisher(model.C)}


def _logistics(model: Any, problem: Problem) -> dict[str, Any]:
    """At this tolerance their objectives end no nearer the minimum than ours."""
    limits = {"tol": 1e-5, "max_iter": 2000}
    settings = {"alpha": 1 / model.C, **limits}
    peers = {"newton-cg": LogisticRegression(solver="newton-cg", **settings)}
    if model.kernel != "linear":
        count = len(problem.labels) // 2 if model.n_centers == "auto" else model.n_centers
        features = Nystroem(gamma=scale_gamma(problem.X), n_components=count, random_state=0)
        return {"Nystroem, newton-cg": make_pipeline(features, peers["newton-cg"])}
    if problem.X.shape[1] > 500 and isinstance(problem.X, np.ndarray):
        return peers  # L-BFGS, intelex's too, takes longer on these
    if problem.X.shape[1] * (problem.labels.max() + 1) < 200:
        peers["newton-cholesky"] = LogisticRegression(solver="newton-cholesky", **settings)
    if Intelex:
        return peers | {"intelex": Intelex(C=model.C, **limits)}
    return peers | {"lbfgs": LogisticRegression(**settings)}


def _networks(model: Any, _: Problem) -> dict[str, Any]:
    return {"KMeans, Ridge": _as_ours(model, PlainNetwork(model.n_centers))}


def _boosters(model: Any, _: Problem) -> dict[str, Any]:
    """AdaBoostClassifier fits one learner a round, where ours fits one a class."""
    learner = model.estimator or gramian.RBFNetworkClassifier(
        n_centers=model.n_centers, max_iter=model.max_iter
    )
    return {"AdaBoostClassifier": AdaBoostClassifier(learner, n_estimators=30, random_state=0)}


def _grid_search(model: Any, problem: Problem) -> ForkedSearch:
    """Over the given grid, or else a customary one."""
    inner = getattr(model, "estimator", gramian.SVC())
    name, gamma = type(inner).__name__, scale_gamma(problem.X)
    grid = model.grid or {"C": np.logspace(-1, 3, 5), "gamma": gamma * 4.0 ** np.arange(-2, 3)}
    if name == "LogisticClassifier":
        inner = LogisticRegression(tol=1e-5, max_iter=2000)
        grid = {"alpha": 1 / np.array(grid["C"])}
    elif name == "LSSVC":
        inner = OnSigns(KernelRidge(kernel="rbf"))
        grid = {"regressor__alpha": 1 / np.array(grid["C"]), "regressor__gamma": grid["gamma"]}
    elif name == "RBFNetworkClassifier":
        grid = {"n_centers": [10, 30, 90], "C": [1, 100, 10_000]}
    elif name == "AdaBoostReg":
        grid = {"n_centers": [10, 20, 40], "softness": [0.02, 0.1, 0.5]}
    else:
        inner = getattr(sklearn.svm, name)()
    return ForkedSearch(inner, grid, n_jobs=2)


def _searches(model: Any, problem: Problem) -> dict[str, Any]:
    return {"GridSearchCV": _grid_search(model, problem)}


def _case(model: Any, peers: Peers, shape: str, size: int, name: str = "") -> Case:
    def entrants(size: int) -> dict[str, Steps]:
        problem = SHAPES[shape][1](size)
        models = {"gramian": clone(model), **peers(model, problem)}
        return {name: model_steps(each, problem) for name, each in models.items()}

    return Case(f"`{name or ' '.join(repr(model).split())}`, {shape}", size, entrants)


def _cases(model: Any, peers: Peers, sizes: dict[str, int], name: str = "") -> list[Case]:
    return [_case(model, peers, shape, size, name) for shape, size in sizes.items()]


def _comparison(size: int) -> dict[str, Steps]:
    X, y = (part[:size] for part in SHAPES["plain"][1](size)[:2])
    methods = "svm", "lssvm", "logistic"

    def by_hand() -> None:
        train, test, known, truth = train_test_split(X, y, random_state=0, stratify=y)
        for method in methods:
            search = _grid_search(make_steps(method, Task.CLASSIFICATION)[1], Problem(X, y, y))
            search.fit(train, known).score(test, truth)

    ours = partial(gramian.compare, X, y, list(methods))
    return {"gramian": {"run": ours}, "GridSearchCV": {"run": by_hand}}


_SQUARE = {"plain": 400, "tiny": 30, "wide": 100, "200 classes": 300, "sparse": 300, "weights": 300}
_LINEAR = {"tiny": 30, "wide": 30, "embeddings": 200, "long": 20_000, "200 classes": 600}
_GRID = {"C": [1, 10, 100], "gamma": [0.01, 0.02, 0.04, 0.08]}
_PLAIN_NETWORK = {"n_centers": 25, "max_iter": 0}
_AUTO = make_steps("auto", Task.CLASSIFICATION)[1]

CASES = [
    *_cases(gramian.LSSVC(), _ridges, _SQUARE),
    *(_case(gramian.LSSVC(C=C), _ridges, "plain", 300) for C in (1e-3, 1e6)),
    *(_case(gramian.LSSVC(kernel=k), _ridges, "plain", 300) for k in ("poly", "laplacian")),
    *_cases(gramian.LSSVC(kernel="linear"), _ridges, _LINEAR | {"sparse": 800}),
    *_cases(gramian.LSSVC(n_centers=300), _ridges, {"plain": 3000, "sparse": 800}),
    *_cases(gramian.LSSVR(), _ridges, {"plain": 300, "tiny": 30}),
    _case(gramian.LSSVR(kernel="linear"), _ridges, "weights", 10_000),
    _case(gramian.LSSVR(n_centers=300), _ridges, "long", 5000),
    *_cases(gramian.RFMClassifier(), lambda *_: {}, {"plain": 400, "tiny": 30, "sparse": 300}),
    *_cases(gramian.KernelFisher(), _discriminants, {"plain": 300, "tiny": 30, "200 classes": 300}),
    *_cases(gramian.KernelFisher(kernel="linear"), _discriminants, {"plain": 10_000, "tiny": 30}),
    *_cases(gramian.LogisticClassifier(), _logistics, _LINEAR | {"sparse": 800, "1 in 200": 5000}),
    *_cases(gramian.LogisticClassifier(), _logistics, {"noisy labels": 3000, "weights": 3000}),
    *(_case(gramian.LogisticClassifier(C=C), _logistics, "plain", 3000) for C in (1e-3, 1e4)),
    _case(gramian.LogisticClassifier(kernel="rbf"), _logistics, "plain", 150),
    _case(gramian.LogisticClassifier(kernel="rbf", n_centers=300), _logistics, "plain", 2000),
    *_cases(
        gramian.RBFNetworkClassifier(**_PLAIN_NETWORK),
        _networks,
        {"plain": 3000, "tiny": 30, "wide": 100, "200 classes": 1200, "sparse": 800},
    ),
    _case(gramian.RBFNetworkRegressor(**_PLAIN_NETWORK), _networks, "long", 10_000),
    *_cases(gramian.AdaBoostReg(n_centers=20), _boosters, {"noisy labels": 300, "long": 500}),
    _case(gramian.AdaBoostReg(DecisionTreeClassifier(max_depth=3)), _boosters, "long", 1000),
    _case(
        gramian.Tuned(gramian.SVC(), _GRID, scale=False), _searches, "tiny", 30, "Tuned(SVC, grid)"
    ),
    _case(
        gramian.Tuned(gramian.LSSVC(), _GRID, scale=False),
        _searches,
        "plain",
        200,
        "Tuned(LSSVC, grid)",
    ),
    *_cases(gramian.Tuned(gramian.SVC()), _searches, {"tiny": 30, "sparse": 30}, "Tuned(SVC)"),
    _case(gramian.Tuned(gramian.SVR()), _searches, "long", 30, "Tuned(SVR)"),
    _case(gramian.Tuned(gramian.LogisticClassifier()), _searches, "plain", 500, "Tuned(logistic)"),
    _case(gramian.Tuned(gramian.RBFNetworkClassifier()), _searches, "plain", 100, "Tuned(rbfnet)"),
    _case(gramian.Tuned(gramian.AdaBoostReg()), _searches, "plain", 40, "Tuned(adaboost)"),
    _case(_AUTO, _searches, "plain", 200, "AutoClassifier"),
    Case("`compare`, three methods", 100, _comparison),
]
