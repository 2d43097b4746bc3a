"""The least-squares SVM's closed forms equal refits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import (
    KFold,
    LeaveOneOut,
    RepeatedKFold,
    ShuffleSplit,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_predict,
)

from gramian import LSSVC, LSSVR
from gramian.estimators.path import Fold, Trial
from gramian.runtime.threads import Workers
from tests.least_squares import both_models, every_code, raw_outputs, some_weights
from tests.support import blobs, plain_kernel, problem, scores

SPLITTERS = {
    "leave one out": LeaveOneOut(),
    "two folds": KFold(2, shuffle=True, random_state=0),
    "six folds": KFold(6, shuffle=True, random_state=0),
    "folds of one and two rows": KFold(30, shuffle=True, random_state=0),
    "repeated": RepeatedKFold(n_splits=4, n_repeats=2, random_state=0),
    "rows left over": ShuffleSplit(3, test_size=0.2, train_size=0.6, random_state=0),
    "time series": TimeSeriesSplit(2),
}


def assert_path_equals_refits(model, X, y, splitter, values_of_C=(0.5, 20), atol=1e-7):
    weights, before = some_weights(len(y)), dict(vars(model))
    folds = [Fold(np.sort(train), np.sort(test)) for train, test in splitter.split(X, y)]
    names, labels = np.unique(y, return_inverse=True) if isinstance(model, LSSVC) else (None, y)
    with Workers() as workers:
        trial = Trial(X, labels, names, weights, folds, workers)
        path = model._path(trial, [{"C": C} for C in values_of_C])
    assert vars(model) == before
    for C, outputs in zip(values_of_C, path, strict=True):
        for (train, test), held in zip(folds, outputs, strict=True):
            refit = clone(model).set_params(C=C).fit(X[train], y[train], weights[train])
            found = held.predictions if names is None else held.decision
            assert_allclose(found, scores(refit, X[test]), atol=atol)
            if names is not None and atol < 1e-6:
                assert_array_equal(held.predictions, refit.predict(X[test]))


@both_models
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("splitter", SPLITTERS)
def test_the_path_equals_refits_on_any_folds(machine, kernel, splitter):
    X, y = problem(machine, 40, 3)
    assert_path_equals_refits(machine(kernel=kernel, gamma=0.3), X, y, SPLITTERS[splitter])


@every_code
@pytest.mark.parametrize("class_weight", ["balanced", {"a": 3, "c": 0}])
@pytest.mark.parametrize(
    ("splitter", "kernel"),
    [("leave one out", "rbf"), ("six folds", "rbf"), ("six folds", "linear")],
)
def test_the_path_follows_codes_and_class_weights(code, class_weight, splitter, kernel):
    X, y = blobs(30, 4)
    model = LSSVC(kernel=kernel, gamma=0.2, multiclass=code, class_weight=class_weight)
    assert_path_equals_refits(model, X, np.array([*"abcd"])[y], SPLITTERS[splitter], [3])


def test_the_path_takes_an_indefinite_kernel():
    X, y = problem(LSSVR, 300)
    model = LSSVR(kernel="sigmoid", gamma=0.5, coef0=-1)
    assert_path_equals_refits(model, X, y, SPLITTERS["six folds"], [7], atol=1e-5)


@both_models
@pytest.mark.parametrize("splitter", [KFold(5), ShuffleSplit(1, test_size=0.1, random_state=0)])
def test_a_large_path_leaves_float32_when_it_must(machine, splitter):
    X, y = problem(machine, 1200, 3)
    assert_path_equals_refits(machine(gamma=0.2), X, y, splitter, [1, 3e3, 1e6], atol=2e-3)


@pytest.mark.parametrize("options", [{"robust": "huber"}, {"n_vectors": 5}, {"kernel": np.dot}])
def test_options_without_a_closed_form_offer_no_path(options):
    X, y = blobs(10, 2)
    trial = Trial(X, y, np.arange(2), np.ones(10), [Fold(*np.split(np.arange(10), 2))], Workers(1))
    assert LSSVC()._path_parameters(trial) == ("C",)
    assert LSSVC(**options)._path_parameters(trial) == ()


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "precomputed"])
def test_regression_residuals_equal_refits(kernel):
    X, y = problem(LSSVR, 30)
    Y, weights = np.column_stack((y, 100 + y**2)), some_weights(30) * (np.arange(30) != 4)
    model = LSSVR(kernel=kernel, gamma=0.3, C=5)
    X = plain_kernel(LSSVR(gamma=0.3), X, X) if kernel == "precomputed" else X
    for cv, found in [
        (LeaveOneOut(), model.loo_residuals(X, Y, weights)),
        (KFold(7), model.kfold_residuals(X, Y, 7, weights)),
    ]:
        refits = cross_val_predict(model, X, Y, cv=cv, params={"sample_weight": weights})
        assert_allclose(found, Y - refits, atol=1e-8)
    assert not hasattr(model, "n_features_in_")


@every_code
def test_classification_residuals_equal_refits(code):
    X, y = blobs(48, 4)
    model = LSSVC(gamma=0.2, C=5, multiclass=code)
    found = model.kfold_residuals(X, y, 6)
    for train, test in StratifiedKFold(6).split(X, y):
        targets = model.fit(X[train], y[train]).code_[y[test]]
        expected = (targets - raw_outputs(model, X[test])) * (targets != 0)
        assert_allclose(found[test], expected, atol=1e-8)


def test_residuals_are_refused_where_they_have_no_closed_form():
    X, y = problem(LSSVR, 20)
    with pytest.raises(ValueError, match="each row once"):
        LSSVR().kfold_residuals(X, y, ShuffleSplit(3, random_state=0))
    with pytest.raises(ValueError, match="no closed form"):
        LSSVR(robust="huber").loo_residuals(X, y)
    with pytest.raises(ValueError, match="two folds"):
        LSSVR().loo_residuals(X[:1], y[:1])
