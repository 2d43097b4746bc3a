"""A path on landmarks equals refits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gramian import LSSVC, LSSVR, KernelFisher, LogisticClassifier, Tuned
from gramian.estimators.path import Fold, Trial
from gramian.runtime.threads import Workers


@pytest.mark.parametrize("family", [LSSVC, KernelFisher, LogisticClassifier])
def test_a_grid_over_a_low_rank_model_equals_refits(family):
    X, y = make_classification(240, 8, n_informative=6, n_clusters_per_class=4, random_state=0)
    X, y = X[y.argsort()], y[y.argsort()]  # the search's order, so the landmarks are the same
    model, grid, cv = family(kernel="rbf", n_centers=20), {"C": [1, 100]}, StratifiedKFold(3)
    ours = Tuned(model, grid, cv, scale=False).fit(X, y).cv_results_["mean_test_score"]
    refits = GridSearchCV(model, grid, cv=cv).fit(X, y).cv_results_["mean_test_score"]
    # Logistic fits from two starts stop at different points within `tol`, which may turn one row.
    assert_allclose(ours, refits, atol=1.01 / len(y) * (family is LogisticClassifier))


def assert_path_equals_refits(model, X, y, values_of_C, atol):
    weights, rows = 1.0 + np.arange(len(y)) % 3, np.arange(len(y))
    folds = [Fold(rows[rows % 4 != at], rows[rows % 4 == at]) for at in range(2)]
    classes, before = np.unique(y) if is_classifier(model) else None, dict(vars(model))
    with Workers() as workers:
        trial = Trial(X, y, classes, weights, folds, workers)
        assert model._path_parameters(trial) == ("C",)
        path = model._path(trial, [{"C": C} for C in values_of_C])
    assert vars(model) == before
    for C, outputs in zip(values_of_C, path, strict=True):
        for (train, test), held in zip(folds, outputs, strict=True):
            refit = clone(model).set_params(C=C).fit(X[train], y[train], weights[train])
            found = held.predictions if classes is None else held.decision
            expected = getattr(refit, "decision_function", refit.predict)(X[test])
            assert_allclose(found, expected, atol=atol * np.abs(expected).max())


@pytest.mark.parametrize("is_wide", [False, True])
@pytest.mark.parametrize(
    ("model", "atol"),
    [
        (LSSVR(landmarks="kmeans"), 3e-3),
        (LSSVC(class_weight="balanced"), 3e-3),
        (LSSVC(multiclass="ovo", landmarks="entropy"), 3e-3),
        (KernelFisher(), 3e-3),
        (LogisticClassifier(kernel="rbf"), 3e-2),
        (LogisticClassifier(kernel="rbf", multiclass="ovr", class_weight={0: 3}), 3e-2),
    ],
)
def test_each_value_of_C_gives_the_outputs_of_its_refit(model, atol, is_wide):
    X, y = make_classification(400, 8, n_informative=6, n_classes=3, random_state=0)
    y = y if is_classifier(model) else 100 * np.sin(X[:, 0])
    if is_wide:
        X = sparse.hstack((sparse.csr_array((400, 50_000)), sparse.csr_array(X)), "csr")
    model = clone(model).set_params(n_centers=30, gamma=0.05)
    assert_path_equals_refits(model, X, y, [10, 0.1, 1, 10], atol)


def test_an_infinite_C_is_exact_beside_values_that_take_landmarks(set_memory):
    X, y = make_classification(300, 8, random_state=0)
    set_memory(4e6)
    model = LogisticClassifier(kernel="rbf", gamma=0.05)
    assert clone(model).fit(X, y).n_centers_
    results = Tuned(model, {"C": [1, np.inf]}, scale=False).fit(X, y).cv_results_
    alone = Tuned(model, {"C": [1]}, scale=False).fit(X, y).cv_results_
    assert results["mean_test_score"][0] == alone["mean_test_score"][0]


@pytest.mark.parametrize("model", [LSSVC(n_centers=20), LSSVC()])
def test_a_pipeline_follows_the_path_of_its_last_step(model):
    X, y = make_classification(240, 8, n_informative=6, random_state=0)
    X, y, cv = X[y.argsort()], y[y.argsort()], StratifiedKFold(3)
    pipeline, grid = make_pipeline(StandardScaler(), model), {"lssvc__C": [1, 100]}
    ours = Tuned(pipeline, grid, cv, scale=False).fit(X, y).cv_results_
    theirs = GridSearchCV(pipeline, grid, cv=cv).fit(X, y).cv_results_
    assert_allclose(ours["mean_test_score"], theirs["mean_test_score"])
