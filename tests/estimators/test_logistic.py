"""LogisticClassifier reaches scikit-learn's optimum, and keeps the estimator contract."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit, log_softmax
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import StratifiedKFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import gramian
from gramian import SVC, LogisticClassifier, RBFNetworkClassifier
from gramian.estimators.path import Fold, Trial
from gramian.runtime.threads import Workers
from gramian.solvers.linear import curvature
from gramian.solvers.linear.twins import twin_basis
from tests.support import blobs, plain_kernel, rows_of, target_for

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def objective(model, X, y, weights=None):
    weights = np.ones(len(y)) if weights is None else weights
    Z = X @ model.coef_.T + model.intercept_
    Z = np.c_[np.zeros(len(y)), Z] if Z.shape[1] == 1 else Z
    loss = -weights @ log_softmax(Z, axis=1)[np.arange(len(y)), y]
    alpha = model.alpha if isinstance(model, LogisticRegression) else 1 / model.C
    return (loss + alpha * (model.coef_**2).sum() / 2) / weights.sum()


def reference(X, y, weights=None, C=1.0, **settings):
    settings["alpha"] = 1 / C
    solver = "newton-cholesky" if X.shape[1] < 100 else "newton-cg"
    return LogisticRegression(solver=solver, tol=1e-9, max_iter=500, **settings).fit(X, y, weights)


def assert_optimal(model, X, y, weights=None):
    ours, best = objective(model, X, y, weights), reference(X, y, weights, C=model.C)
    assert model.coef_.shape == best.coef_.shape
    assert model.intercept_.shape == best.intercept_.shape
    assert ours <= objective(best, X, y, weights) * (1 + 1e-6)
    assert model.loss_curve_[-1] == pytest.approx(ours, rel=1e-8)


@pytest.mark.filterwarnings("default::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(
    [
        LogisticClassifier(),
        LogisticClassifier(multiclass="ovr"),
        LogisticClassifier(kernel="rbf", tol=1e-14),
        LogisticClassifier(solver="cg", tol=1e-14),
        LogisticClassifier(solver="adam", epochs=10, learning_rate=0.1),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("solver", ["auto", "cg"])
@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("shape", ["narrow", "mostly zero", "wide", "wide sparse"])
def test_the_optimum_in_every_layout(shape, n_classes, solver):
    X = rows_of(shape, 701)
    y = target_for(LogisticClassifier, X, n_classes)
    weights = np.random.default_rng(0).uniform(0.1, 3, len(y))
    model = LogisticClassifier(solver=solver).fit(X, y, weights)
    assert_optimal(model, X, y, weights)
    assert model.n_iter_ == len(model.loss_curve_) > 1
    assert np.all(np.diff(model.loss_curve_) <= 1e-6 * model.loss_curve_[1:])


@pytest.mark.parametrize("C", [1e-4, 1, 1e4])
@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
def test_raw_mixed_units(load, C):
    X, y = load(return_X_y=True)
    assert_optimal(LogisticClassifier(C=C).fit(X, y), X, y)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_signal_between_nearly_equal_columns_is_beyond_float32(n_classes):
    X, y = blobs(6000, n_classes, width=12, spread=0.4)
    hidden = X.copy()
    hidden[:, :3] = X[:, :3] * [1, 1, 0] + 1e5 * X[:, 2:3]
    model = LogisticClassifier(C=1e8).fit(hidden, y)
    assert model.loss_curve_[-1] == pytest.approx(objective(reference(X, y, C=1e8), X, y))


@pytest.mark.parametrize("shape", ["narrow", "mostly zero"])
def test_timestamps_give_the_same_model(shape):
    X = rows_of(shape, 400)
    X[:, 0] = np.random.default_rng(1).integers(-9, 9, len(X))
    y, offset = target_for(LogisticClassifier, X, 3), 1.7e9 * (np.arange(X.shape[1]) == 0)
    near, far = LogisticClassifier().fit(X, y), LogisticClassifier().fit(X + offset, y)
    assert_allclose(far.predict_proba(X + offset), near.predict_proba(X), atol=2e-3)


def test_a_tight_tol_on_nearly_separable_classes_moves_to_float64():
    X = rows_of("mostly zero", 500)
    y = target_for(LogisticClassifier, X, 6)
    model = LogisticClassifier(C=1e4, tol=1e-13).fit(X, y)
    errors = np.eye(6)[y] - model.predict_proba(X)
    assert_allclose(model.coef_, 1e4 * errors.T @ X, atol=1e-3)


def test_many_classes_on_any_number_of_threads():
    X, y = blobs(3000, 40, width=8)
    one, two = (LogisticClassifier(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2))
    assert_optimal(one, X, y)
    assert_array_equal(one.coef_, two.coef_)


def test_one_against_the_rest():
    X, y = load_iris(return_X_y=True)
    model = LogisticClassifier(multiclass="ovr").fit(X, y)
    one = LogisticRegression(alpha=1.0, solver="newton-cholesky", tol=1e-10)
    peer = OneVsRestClassifier(one).fit(X, y)
    assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=5e-4)
    total = sum(objective(each, X, 1 * (y == c)) for c, each in enumerate(peer.estimators_))
    assert model.loss_curve_[-1] == pytest.approx(total)


@pytest.mark.parametrize("class_weight", ["balanced", {0: 5, 1: 1, 2: 0.2}])
def test_class_weights(class_weight):
    X, y = (part[:120] for part in load_iris(return_X_y=True))
    model = LogisticClassifier(class_weight=class_weight).fit(X, y)
    peer = reference(X, y, class_weight=class_weight)
    assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=5e-4)


@pytest.mark.parametrize("settings", [{}, {"multiclass": "ovr"}, {"kernel": "rbf"}])
def test_a_class_without_weight_is_as_if_dropped(settings):
    X, y = blobs(120, 4)
    model = LogisticClassifier(**settings).fit(X, y, y != 1)
    dropped = LogisticClassifier(**settings).fit(X[y != 1], y[y != 1])
    assert_allclose(model.predict_proba(X), np.insert(dropped.predict_proba(X), 1, 0, axis=1))


@pytest.mark.parametrize("kernel", ["rbf", "poly", "laplacian"])
def test_a_kernel_model_is_stationary(kernel):
    X, y = blobs(150, 3, width=3)
    model = LogisticClassifier(kernel=kernel, C=3, coef0=1, tol=1e-12).fit(X, y)
    # At the optimum, f = C K (y - p) + b, and the errors sum to zero.
    errors = np.eye(3)[y] - model.predict_proba(X)
    expected = 3 * plain_kernel(model, X + 0.3, X) @ errors + model.intercept_
    assert_allclose(model.decision_function(X + 0.3), expected, atol=2e-3)
    assert_allclose(errors.sum(axis=0), 0, atol=1e-4)
    assert not hasattr(model, "coef_")


def test_given_kernels_equal_the_named_one():
    X, y = blobs(90, 2)
    K, weights = rbf_kernel(X), np.arange(90) % 4
    named = LogisticClassifier(kernel="rbf", gamma="auto").fit(X, y, weights).predict_proba(X)
    for kernel, rows in ("precomputed", K), (rbf_kernel, X):
        model = LogisticClassifier(kernel=kernel).fit(rows, y, weights)
        assert_allclose(model.predict_proba(rows), named, atol=1e-4)


def test_adams_first_step_is_the_learning_rate_downhill():
    X, y = blobs(40, 2)
    model = LogisticClassifier(solver="adam", epochs=1, batch_size=40).fit(X, y)
    assert_allclose(model.coef_[0], 1e-3 * np.sign((y - 0.5) @ X), rtol=1e-5)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_adam_nears_the_optimum(n_classes):
    X, y = blobs(200, n_classes, spread=0.5)
    model = LogisticClassifier(solver="adam", C=0.1, epochs=150, batch_size=50, learning_rate=0.01)
    model.fit(sparse.csr_array(X), y)
    assert model.loss_curve_[-1] == pytest.approx(objective(model, X, y))
    assert model.loss_curve_[-1] == pytest.approx(objective(reference(X, y, C=0.1), X, y), 2e-3)
    assert model.validation_loss_curve_ is None


def test_the_neuron_reports_squared_loss_on_both_sides_of_its_split():
    X, y = (part[:100] for part in load_iris(return_X_y=True))
    settings = {"epochs": 200, "batch_size": 20, "learning_rate": 0.02, "validation_fraction": 0.2}
    model = LogisticClassifier(solver="adam", loss="squared", C=np.inf, **settings).fit(X[:, :2], y)
    assert len(model.loss_curve_) == len(model.validation_loss_curve_) == 200
    overall = np.mean((expit(model.decision_function(X[:, :2])) - y) ** 2)
    assert 0.8 * model.loss_curve_[-1] + 0.2 * model.validation_loss_curve_[-1] == pytest.approx(
        overall
    )
    assert model.score(X[:, :2], y) >= 0.98


@pytest.mark.parametrize(
    "settings",
    [{}, {"multiclass": "ovr", "class_weight": "balanced"}, {"kernel": "rbf", "gamma": 0.2}],
)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_path_equals_refits(settings, n_classes):
    X, y = blobs(100, n_classes)
    weights, model = 1.0 + np.arange(100) % 5, LogisticClassifier(tol=1e-12, **settings)
    folds, grid = [Fold(*s) for s in StratifiedKFold(3).split(X, y)], [{"C": 10}, {"C": 0.1}]
    with Workers() as workers:
        path = model._path(Trial(X, y, np.arange(n_classes), weights, folds, workers), grid)
    for setting, outputs in zip(grid, path, strict=True):
        for (train, test), held_out in zip(folds, outputs, strict=True):
            refit = clone(model).set_params(**setting).fit(X[train], y[train], weights[train])
            assert_array_equal(held_out.predictions, refit.predict(X[test]))
            assert_allclose(held_out.decision, refit.decision_function(X[test]), atol=1e-3)
            assert_allclose(held_out.probabilities, refit.predict_proba(X[test]), atol=1e-4)


@pytest.mark.parametrize("settings", [{}, {"kernel": "rbf"}, {"solver": "adam", "epochs": 2}])
def test_saving_and_loading(settings, tmp_path):
    X, y = blobs(60, 3)
    model = LogisticClassifier(multiclass="ovr", **settings).fit(X, np.array(list("abc"))[y])
    gramian.save(model, tmp_path / "model.gramian")
    for copy in gramian.load(tmp_path / "model.gramian"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(copy.set_params(multiclass="multinomial").predict(X), model.predict(X))
        assert_array_equal(copy.predict_proba(X), model.predict_proba(X))


def test_a_record_whose_weights_do_not_fit_is_refused():
    record = LogisticClassifier().fit(*blobs(60, 3)).to_record()
    narrower = replace(record.expansion, coef=record.expansion.coef[:, :-1])
    with pytest.raises(ValueError, match="do not fit together"):
        replace(record, expansion=narrower)


@pytest.mark.parametrize("shape", ["narrow", "mostly zero"])
def test_every_form_of_the_same_rows(shape):
    X = (rows_of(shape, 300) > 0.1).astype(float)
    y = target_for(LogisticClassifier, X, 3)
    expected, long = LogisticClassifier().fit(X, y).predict_proba(X), sparse.csr_array(X)
    long.indices, long.indptr = np.int64(long.indices), np.int64(long.indptr)
    frozen = np.asfortranarray(X)
    frozen.flags.writeable = False
    for form in X.astype(bool), X.astype(np.uint8), X.astype(np.float32), frozen, long:
        assert_allclose(LogisticClassifier().fit(form, y).predict_proba(form), expected, atol=1e-6)


@pytest.mark.parametrize("solver", ["auto", "cg"])
@pytest.mark.parametrize("X", [np.ones((60, 3)), sparse.csr_array((60, 2000))])
@pytest.mark.parametrize("C", [1, np.inf])
def test_rows_that_say_nothing_give_the_prior(X, C, solver):
    model = LogisticClassifier(C=C, solver=solver).fit(X, np.repeat([0, 1, 2], [30, 20, 10]))
    assert_allclose(model.predict_proba(X)[0], [1 / 2, 1 / 3, 1 / 6], atol=1e-6)


@pytest.mark.parametrize("C", [1e8, np.inf])
def test_little_or_no_penalty_with_a_repeated_column(C):
    X, y = blobs(300, 3, spread=0.5)
    model = LogisticClassifier(C=C).fit(np.c_[X, X[:, 0]], y)
    assert model.loss_curve_[-1] == pytest.approx(objective(reference(X, y, C=1e12), X, y))


@pytest.mark.parametrize(
    ("settings", "spread", "message"),
    [
        ({"max_iter": 2}, 1, "max_iter=2.*gap"),
        ({"solver": "cg", "max_iter": 2}, 1, "solver='auto'"),
        ({"tol": 1e-300}, 1, "Rounding"),
        ({"C": np.inf}, 20, "separable"),
    ],
)
def test_a_fit_that_falls_short_says_why(settings, spread, message):
    X, y = blobs(200, 3, spread=spread)
    with pytest.warns(ConvergenceWarning, match=message):
        model = LogisticClassifier(**settings).fit(X, y)
    assert model.score(X, y) > 0.7


@pytest.mark.parametrize(
    ("settings", "scale", "message"),
    [
        ({"loss": "squared"}, 1, "needs solver='adam'"),
        ({"multiclass": "ovo"}, 1, "'multinomial' or 'ovr'"),
        ({"validation_fraction": 1}, 1, "below 1"),
        ({"solver": "adam", "validation_fraction": 0.001}, 1, "holds out none"),
        ({"kernel": "sigmoid", "gamma": 1}, 1, "positive semidefinite"),
        ({"kernel": "poly", "degree": 400, "gamma": 10}, 1, "degree=400"),
        ({"class_weight": {0: 0, 1: 1}}, 1, "same class"),
        ({}, 1e200, "Scale X"),
        ({"solver": "adam"}, 1e200, "Scale X"),
    ],
)
def test_errors_name_the_cause(settings, scale, message):
    X, y = blobs(40, 2)
    with pytest.raises(ValueError, match=message):
        LogisticClassifier(**settings).fit(scale * X, y)


def short_texts(n_rows=600, n_classes=12):
    """Each class has words of its own, and most words are in one text or come with another."""
    rng = np.random.default_rng(0)
    y = np.arange(n_rows) % n_classes
    words = np.column_stack(
        (2 * y + rng.integers(3, size=n_rows), rng.zipf(1.2, (n_rows, 4)) % 900)
    )
    X = sparse.csr_array((np.ones(words.size), (np.arange(words.size) // 5, words.ravel())))
    return sparse.hstack((X, -0.5 * X[:, ::2]), "csr") / 2, y


def test_columns_that_are_multiples_of_each_other_are_solved_as_one():
    X, y = short_texts()
    basis = twin_basis(X)
    assert basis.shape[0] < len(np.unique(X.indices)) / 1.5
    assert_allclose((X @ basis.T @ basis).toarray(), X.toarray(), atol=1e-14)
    model = LogisticClassifier(C=30, tol=1e-12).fit(X, y)
    assert_allclose(model.coef_, reference(X, y, C=30).coef_, atol=1e-4)


def test_many_classes_of_text_factorise_no_block_of_all_the_words(monkeypatch):
    monkeypatch.delattr(curvature, "_factor")
    X, y = short_texts(2500, 30)
    assert LogisticClassifier(C=1000).fit(X, y).n_iter_ < 300


def test_equal_texts_with_different_labels_do_not_stall_a_large_C():
    X, y = short_texts(1200, 20)
    X, y = sparse.vstack((X, X[:150]), "csr"), np.r_[y, (y[:150] + 1) % 20]
    model = LogisticClassifier(C=1e5).fit(X, y)
    assert model.n_iter_ < 250
    with pytest.warns(ConvergenceWarning):
        plain = LogisticClassifier(C=1e5, max_iter=1000, solver="cg").fit(X, y)
    assert 0.99 < objective(model, X, y) / objective(plain, X, y) <= 1


@pytest.mark.parametrize("machine", [LogisticClassifier, SVC, RBFNetworkClassifier])
def test_with_routing_on_weights_arrive_unasked(machine):
    X, y = short_texts(60, 2)
    weights = 1.0 + 5 * y
    with config_context(enable_metadata_routing=True):
        routed = make_pipeline(machine()).fit(X, y, sample_weight=weights)
    assert_allclose(routed.decision_function(X), machine().fit(X, y, weights).decision_function(X))
