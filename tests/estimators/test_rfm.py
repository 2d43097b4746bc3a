"""Recursive feature machines, against plain NumPy versions and against refits."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.base import clone
from sklearn.model_selection import KFold
from sklearn.utils.estimator_checks import parametrize_with_checks

import gramian
from gramian import LSSVR, RFMClassifier, RFMRegressor, Tuned
from gramian.estimators.path import Fold, Trial
from gramian.kernels.gradients import Gradients
from gramian.kernels.kernel import Kernel
from gramian.runtime.blocks import HeldRows
from gramian.runtime.threads import Workers
from gramian.solvers.metric import GAMMA
from tests.support import scores

KERNELS = "laplacian", "matern12", "matern32", "matern52", "rbf"
MACHINES = RFMClassifier, RFMRegressor


def problem(machine=RFMRegressor, n_rows=300, width=8, seed=0):
    """Only the columns 1 and 3 matter."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, width))
    y = np.sin(2 * X[:, 1]) + np.abs(X[:, 3]) + 0.05 * rng.normal(size=n_rows)
    return X, y if machine is RFMRegressor else np.digitize(y, [0.4, 1.2])


def differences(function, X):
    """Rows x outputs x features."""
    steps = 1e-6 * np.eye(X.shape[1])
    return np.stack([(function(X + step) - function(X - step)) / 2e-6 for step in steps], axis=-1)


def plain_fit(kernel, X, y, ridge):
    ones = np.ones((len(X), 1))
    system = np.block([[kernel(X, X) + np.diag(ridge), ones], [ones.T, 0]])
    *alpha, bias = np.linalg.solve(system, np.append(y, 0))
    return lambda rows: kernel(rows, X) @ alpha + bias


@parametrize_with_checks([RFMClassifier(), RFMRegressor(), RFMRegressor(metric="full")])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", KERNELS[1:])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_gradients_are_central_differences(name, form):
    rng, kernel = np.random.default_rng(0), Kernel(name, 0.4)
    X, coef = rng.normal(size=(30, 5)) * (rng.random((30, 5)) < 0.6), rng.normal(size=(2, 30))
    with Workers(1) as workers:
        found = Gradients(kernel, form(X), coef, workers).at(np.arange(30)).swapaxes(0, 1)
    assert_allclose(found, differences(lambda rows: kernel(rows, X) @ coef.T, X), atol=1e-5)


@pytest.mark.parametrize(("name", "metric"), [("matern12", "diagonal"), ("matern32", "full")])
def test_a_round_and_the_last_fit_match_a_plain_version(name, metric):
    X, y = problem(n_rows=200)
    weights = np.random.default_rng(1).uniform(0.5, 1.5, 200)
    start, model = (
        RFMRegressor(kernel=name, metric=metric, max_rounds=count).fit(X, y, weights)
        for count in (0, 1)
    )
    first, second = (each.to_record().expansion.map.apply(np.eye(8)) for each in (start, model))
    # The rows that the rounds fit: three quarters, in a seeded order that ignores the given one.
    seed = np.random.RandomState(0).randint(2**31)
    order = np.argsort(X @ np.sin(np.arange(1, 9)))[np.random.default_rng(seed).permutation(200)]
    rows, kernel = order[:150], Kernel(name, GAMMA)
    fitted = plain_fit(kernel, X[rows] @ first, y[rows], 0.1 * weights.mean() / weights[rows])
    slopes = differences(lambda each: fitted(each @ first), X[rows]) / first.diagonal()
    product = slopes.T * weights[rows] @ slopes
    assert_allclose(start.feature_importances_, product.diagonal() / product.trace(), 1e-4)
    product = product if metric == "full" else np.diag(product.diagonal())
    root = second / first.diagonal()[:, None]
    assert_allclose(root @ root.T / np.sum(root**2), product / product.trace(), atol=1e-5)

    new, last = problem(seed=1)[0], plain_fit(kernel, X @ second, y, 1 / (model.C * weights))
    assert_allclose(model.predict(new), last(new @ second), atol=1e-6)


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("name", KERNELS)
def test_useless_columns_stop_counting(machine, name):
    (X, y), new = problem(machine), problem(machine, seed=1)
    model, unlearnt = (machine(kernel=name, max_rounds=count).fit(X, y) for count in (5, 0))
    assert model.feature_importances_[[1, 3]].sum() > 0.85
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert 1 - model.score(*new) < 0.8 * (1 - unlearnt.score(*new))


def test_columns_that_matter_only_together_are_found():
    X = problem(n_rows=1300, width=25)[0]
    y = X[:, 0] * X[:, 1] > 0
    assert RFMClassifier().fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > 0.93


@pytest.mark.parametrize(("name", "distance"), [("laplacian", "cityblock"), ("rbf", "euclidean")])
def test_a_typical_pair_of_rows_is_1_apart(name, distance):
    X, y = problem()
    centres = RFMRegressor(kernel=name).fit(1000 * X, y).to_record().expansion.inner.centres
    assert np.median(pdist(centres, distance)) == pytest.approx(1, abs=0.15)


def test_a_full_metric_finds_a_slanted_direction():
    X = problem(n_rows=800)[0]
    y = np.cos(X.sum(axis=1) / 2)
    models = (RFMRegressor(kernel="matern12", metric=kind) for kind in ("full", "diagonal"))
    full, diagonal = (1 - each.fit(X[:400], y[:400]).score(X[400:], y[400:]) for each in models)
    assert full < diagonal / 10


def test_the_rounds_stop_when_they_no_longer_help():
    X, y = problem()
    assert RFMRegressor(max_rounds=50).fit(X, y[::-1]).n_rounds_ < 4
    level = RFMRegressor().fit(X, np.full(300, 0.1))
    assert (level.n_rounds_, level.feature_importances_.sum()) == (0, 0)
    assert_allclose(RFMRegressor().fit(0 * X, y).predict(X), y.mean(), atol=0.5)


def test_units_and_constant_columns_do_not_matter():
    (X, y), (new, truth) = problem(), problem(seed=1)

    def changed(rows):
        return np.c_[(rows + 50) * np.logspace(-9, 9, 8)[::-1], np.ones(len(rows))]

    model = RFMRegressor().fit(changed(X), np.c_[y * 1e-6, X[:, 5] * 1e6])
    assert model.score(changed(new), np.c_[truth * 1e-6, new[:, 5] * 1e6]) > 0.95
    assert model.feature_importances_[8] == 0


def test_very_wide_sparse_rows():
    X, y = problem(n_rows=800)
    rng = np.random.default_rng(0)
    words = sparse.random_array((800, 10**7), density=3e-6, rng=rng) / 20
    rows = sparse.hstack((words, X), "csr")
    model = RFMRegressor(max_rounds=2).fit(rows[:400], y[:400])
    assert sparse.issparse(model.to_record().expansion.inner.centres)
    assert model.score(rows[400:], y[400:]) > 0.8
    assert model.feature_importances_[[-7, -5]].sum() > 0.8


def test_class_weights_are_weights_of_rows():
    X, y = problem(RFMClassifier)
    by_class = RFMClassifier(class_weight={0: 5, 1: 1, 2: 1}).fit(X, y)
    by_row = RFMClassifier().fit(X, y, np.where(y == 0, 5, 1))
    assert_allclose(scores(by_class, X), scores(by_row, X), atol=1e-8)


def test_many_rows_go_on_with_landmarks_and_threads_change_nothing():
    (X, y), new = problem(n_rows=3000), problem(seed=1)
    one, two = (RFMRegressor(n_centers=200, max_rounds=2, n_jobs=n).fit(X, y) for n in (1, 2))
    assert_array_equal(one.predict(X), two.predict(X))
    assert one.n_centers_ == 200
    assert one.score(*new) > 0.95
    assert_allclose(clone(one).fit(HeldRows(X), y).predict(X), one.predict(X), atol=1e-3)


def test_many_rows_may_be_fitted_in_parts(tmp_path):
    (X, y), (new, truth) = problem(n_rows=900), problem(seed=1)
    model = RFMRegressor(part_size=300).fit(X, y)
    assert len(model.to_record().expansion.inner.parts) > 3
    assert model.score(new, truth) > 0.97
    gramian.save(model, tmp_path / "model")
    assert_array_equal(gramian.load(tmp_path / "model").predict(new), model.predict(new))


def held_out(model, X, y, settings):
    classes = np.unique(y) if isinstance(model, RFMClassifier) else None
    folds = [Fold(*fold) for fold in KFold(3).split(X)]
    with Workers(2) as workers:
        trial = Trial(X, y, classes, 1 + np.arange(len(y)) % 3.0, folds, workers)
        return trial, [model._path(trial, part) for part in (settings[:2], settings[2:])]


@pytest.mark.parametrize(
    "model",
    [RFMClassifier(class_weight="balanced"), RFMRegressor(), RFMRegressor(n_centers=30)],
)
def test_the_path_equals_refits_and_learns_one_metric_a_fold(model):
    X, y = problem(type(model), 150)
    settings = [{"C": 1, "gamma": 0.1}, {"C": 30}, {"C": 3, "gamma": 1}]
    trial, (first, second) = held_out(model, X, y, settings)
    assert len(trial.cache) == 3
    for setting, outputs in zip(settings, first + second, strict=True):
        for (train, test), output in zip(trial.folds, outputs, strict=True):
            refit = clone(model).set_params(**setting).fit(X[train], y[train], trial.weights[train])
            found = output.predictions if output.decision is None else output.decision
            assert_allclose(found, scores(refit, X[test]), atol=1e-3)


def test_tuning_beats_one_width_and_leaves_the_scaling_to_the_metric():
    (X, y), new = problem(), problem(seed=1)
    model = Tuned(RFMRegressor()).fit(X, y)
    assert (model.scaling_, model.best_params_.keys()) == ("none", {"C", "gamma"})
    assert 1 - model.score(*new) < (1 - Tuned(LSSVR()).fit(X, y).score(*new)) / 5


@pytest.mark.parametrize(
    "setting", [{"kernel": "poly"}, {"gamma": "scale"}, {"metric": "all"}, {"max_rounds": -1}]
)
def test_bad_settings_are_named(setting):
    with pytest.raises(ValueError, match=f"'{min(setting)}' parameter of RFMRegressor"):
        RFMRegressor(**setting).fit(*problem())


def test_what_the_metric_rules_out_is_refused(tmp_path, set_memory):
    X, y = problem(n_rows=60)
    model = RFMRegressor().fit(X, y)
    for method in model.loo_residuals, model.kfold_residuals, model.predict_interval:
        with pytest.raises(ValueError, match="metric has seen"):
            method(X, y)
    with pytest.raises(ValueError, match="learnt metric to LIBSVM"):
        gramian.export(model, tmp_path / "rfm.model")
    set_memory(1e8)
    with pytest.raises(ValueError, match='metric="diagonal"'):
        RFMRegressor(metric="full").fit(*problem(n_rows=10, width=3000))
