"""The kernel Fisher discriminant against a plain generalised eigensolve, and against refitting."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, optimize, sparse
from scipy.special import log_softmax
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneOut, ShuffleSplit
from sklearn.utils.estimator_checks import parametrize_with_checks

import gramian
from gramian import LSSVC, KernelFisher, Tuned
from gramian.cli.app import main
from gramian.estimators.path import Fold, Trial
from gramian.runtime.threads import Workers
from gramian.solvers.calibration import fit_softmax
from tests.least_squares import plain_outputs, some_weights
from tests.support import blobs, plain_kernel

both_regularizers = pytest.mark.parametrize("regularizer", ["kernel", "identity"])


@parametrize_with_checks(
    [
        KernelFisher(),
        KernelFisher(regularizer="identity"),
        KernelFisher(kernel="linear"),
        KernelFisher(kernel="precomputed"),
    ],
    expected_failed_checks=lambda model: (
        {"check_decision_proba_consistency": "it passes rows, not a kernel matrix"}
        if model.kernel == "precomputed"
        else {}
    ),
    xfail_strict=True,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def plain_fisher(model, X, y, Z):
    """Eigenvalues, and the projections and class scores of Z, from B a = l (N + R / C) a."""
    K, sizes = plain_kernel(model, X, X), np.bincount(y)
    means = np.array([K[y == c].mean(axis=0) for c in range(len(sizes))])
    within, between = K - means[y], means - K.mean(axis=0)
    penalty = K if model.regularizer == "kernel" else np.eye(len(K))
    B, N = between.T * sizes @ between, within.T @ within + penalty / model.C
    spectrum, basis = linalg.eigh(K)
    basis = basis[:, spectrum > 1e-10 * spectrum[-1]]
    values, vectors = linalg.eigh(basis.T @ B @ basis, basis.T @ N @ basis)
    best = slice(-1, -len(sizes), -1)
    a = basis @ vectors[:, best] * np.sqrt(len(K))
    a *= np.sign(between[-1] @ a)
    projections = (plain_kernel(model, Z, X) - K.mean(axis=0)) @ a
    distances = ((projections[:, None] - between @ a) ** 2).sum(axis=2)
    return values[best], projections, np.log(sizes) - distances / 2


def uneven_blobs(n_rows, n_classes, **options):
    X, y = blobs(n_rows, n_classes + 1, **options)
    return X, y % n_classes


@both_regularizers
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "laplacian"])
@pytest.mark.parametrize(("n_classes", "C"), [(2, 1), (4, 0.01), (4, 100)])
def test_it_equals_the_generalised_eigensolve(regularizer, kernel, n_classes, C):
    X, y = uneven_blobs(90, n_classes)
    (X, Z), y = np.split(X + 0.5, [70]), y[:70]
    model = KernelFisher(C=C, kernel=kernel, coef0=1, regularizer=regularizer).fit(X, y)
    values, projections, scores = plain_fisher(model, X, y, Z)
    assert_allclose(model.eigenvalues_, values, 1e-5)
    assert_allclose(model.transform(Z), projections, 1e-4, 1e-4)
    assert_array_equal(model.predict(Z), scores.argmax(axis=1))
    expected = log_softmax(scores / model.temperature_, axis=1)
    assert_allclose(model.predict_log_proba(Z), expected, 1e-4, 1e-4)


def test_a_large_fit_in_float32_is_as_accurate():
    X, y = uneven_blobs(1150, 3, width=20, spread=0.5)
    model = KernelFisher(C=3).fit(X[:1100], y[:1100])
    # The projections are an affine function of the one-vs-all scores.
    scores = plain_outputs(model, X[:1100], np.eye(3)[y[:1100]], X)
    fitted = scores @ np.linalg.lstsq(scores, model.transform(X))[0]
    assert_allclose(model.transform(X), fitted, atol=1e-3)
    assert_allclose(
        [model.transform(X[:1100])[y[:1100] == c].mean(0) for c in range(3)],
        model.means_,
        atol=1e-3,
    )


def test_with_two_classes_it_is_the_least_squares_score():
    X, y = uneven_blobs(60, 2)
    ours, theirs = KernelFisher(C=5).fit_transform(X, y), LSSVC(C=5).fit(X, y).decision_function(X)
    assert np.corrcoef(ours[:, 0], theirs)[0, 1] == pytest.approx(1)


@pytest.mark.parametrize("width", [2, 6])
def test_the_linear_kernel_gives_linear_discriminant_analysis(width):
    X, y = uneven_blobs(200, 4, width=width)
    model = KernelFisher(kernel="linear", C=1e8).fit(X, y)
    peer = LinearDiscriminantAnalysis(solver="eigen").fit(X, y)
    scores = model.decision_function(X)
    assert_allclose(log_softmax(scores, axis=1), peer.predict_log_proba(X), atol=1e-5)
    assert_allclose(X @ model.coef_.T + model.intercept_, model.transform(X), atol=1e-9)
    assert_allclose(model.transform(X)[:, width:], 0, atol=1e-6)


def test_n_components_limits_transform_alone():
    X, y = blobs(80, 4)
    frame = pd.DataFrame(X, columns=list("abcde"))
    model = KernelFisher(n_components=2).set_output(transform="pandas").fit(frame, y)
    whole, table = KernelFisher().fit(X, y), model.transform(frame)
    assert list(table.columns) == ["kernelfisher0", "kernelfisher1"]
    assert_allclose(table, whole.transform(X)[:, :2])
    assert_allclose(model.predict_proba(frame), whole.predict_proba(X))


@pytest.mark.parametrize("kernel", ["rbf", "linear", "sigmoid"])
@pytest.mark.parametrize("n_rows", [40, 300])
def test_the_temperature_suits_rows_left_out(kernel, n_rows):
    X, y = blobs(n_rows, 3)
    model = KernelFisher(C=20, kernel=kernel).fit(X, y)
    Y = 2 * np.eye(3)[y] - 1
    peer = LSSVC(C=20, kernel=kernel)
    rule = np.linalg.lstsq(peer.fit(X, y).decision_function(X), model.decision_function(X))[0]
    scores = (Y - peer.loo_residuals(X, y)) @ rule
    wanted = (n_rows * np.eye(3)[y] + 1 / 3) / (n_rows + 1)
    loss = lambda t: -np.vdot(wanted, log_softmax(scores / np.exp(t), axis=1))  # noqa: E731
    best = np.exp(optimize.minimize_scalar(loss, bounds=(-5, 20)).x)
    # Beyond 256 rows, only a sample is left out.
    assert model.temperature_ == pytest.approx(best, rel=1e-3 if n_rows < 256 else 0.2)


def test_scores_that_mislead_give_flat_probabilities():
    scores = np.array([[1.0, -1.0], [-1.0, 1.0]])
    assert 0 < fit_softmax(scores, np.array([1, 0]), np.ones(2), offsets=False)[0] < 0.01


@both_regularizers
@pytest.mark.parametrize("weight", [1, 0.5, 100])
def test_probabilities_hold_on_new_rows_when_the_training_rows_collapse(regularizer, weight):
    X, y = blobs(900, 3, width=20, spread=0.4)
    model = KernelFisher(C=1e5, regularizer=regularizer).fit(X[:200], y[:200], weight)
    p = model.predict_proba(X[200:])
    assert model.score(X[:200], y[:200]) == 1
    assert p.max(axis=1).mean() < model.score(X[200:], y[200:]) + 0.05
    assert log_loss(y[200:], p) < 0.85  # guessing gives 1.1
    assert_array_equal(p.argmax(axis=1), model.predict(X[200:]))


SPLITTERS = {
    "closed form": KFold(5, shuffle=True, random_state=0),
    "two folds": KFold(2),
    "one row each": LeaveOneOut(),
    "rows unused": ShuffleSplit(2, test_size=6, train_size=18, random_state=0),
}


@pytest.mark.parametrize("splitter", SPLITTERS)
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"kernel": "linear"},
        {"class_weight": "balanced"},
        {"class_weight": {"a": 0.2}},
        {"regularizer": "identity", "kernel": "linear", "class_weight": {"b": 3}},
    ],
    ids=str,
)
def test_the_path_equals_refitting(splitter, n_classes, options):
    X, y = uneven_blobs(30, n_classes)
    model, names = KernelFisher(gamma=0.2, **options), np.array(list("abcd"))[:n_classes]
    folds = [Fold(np.sort(a), np.sort(b)) for a, b in SPLITTERS[splitter].split(X)][:6]
    weights, settings = some_weights(30), [{"C": 0.3}, {"C": 200}]
    with Workers(1) as workers:
        path = model._path(Trial(X, y, names, weights, folds, workers), settings)
    for setting, outputs in zip(settings, path, strict=True):
        for (train, test), output in zip(folds, outputs, strict=True):
            fitted = clone(model).set_params(**setting)
            fitted.fit(X[train], names[y[train]], weights[train])
            assert_allclose(output.decision, fitted.decision_function(X[test]), 1e-6, 1e-6)
            assert_array_equal(output.predictions, fitted.predict(X[test]))


@both_regularizers
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_path_never_predicts_a_class_that_a_fold_lacks(regularizer, n_classes):
    X, y = blobs(50, n_classes - 1, spread=3)
    y[:4] = n_classes - 1
    folds = [Fold(*fold) for fold in KFold(5).split(X)]
    with Workers(1) as workers:
        trial = Trial(X, y, np.arange(n_classes), np.ones(50), folds, workers)
        output = KernelFisher(regularizer=regularizer)._path(trial, [{}])[0][0]
    assert_array_equal(output.predictions, np.arange(10) % (n_classes - 1))
    assert np.isfinite(output.decision).all()


@both_regularizers
def test_tuned_scores_as_a_grid_search_does(regularizer):
    X, y = blobs(60, 3, spread=0.7)
    model, grid = KernelFisher(regularizer=regularizer), {"C": [1, 100], "gamma": [0.1]}
    ours = Tuned(model, grid, cv=KFold(5), scale=False).fit(X, y)
    theirs = GridSearchCV(model, grid, cv=KFold(5)).fit(X, y)
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])


@both_regularizers
def test_every_form_of_kernel_and_of_rows_gives_one_model(regularizer):
    X, y = blobs(50, 3)
    named = KernelFisher(gamma=0.2, regularizer=regularizer).fit(X, y)
    values, rows = lambda A, B: plain_kernel(named, A, B), sparse.csr_array(X)
    rows.indices, rows.indptr = rows.indices.astype(np.int64), rows.indptr.astype(np.int64)
    for kernel, fit_on, asked in [
        (values, X, X),
        ("precomputed", values(X, X), values(X, X)),
        ("rbf", rows, X),
        ("rbf", X, rows),
    ]:
        model = clone(named).set_params(kernel=kernel).fit(fit_on, y)
        assert_allclose(model.predict_proba(asked), named.predict_proba(X), atol=1e-8)


@both_regularizers
def test_the_model_file_keeps_it(tmp_path, regularizer):
    X, y = blobs(40, 3)
    model = KernelFisher(regularizer=regularizer, n_components=1).fit(X, y)
    gramian.save(model.set_output(transform="pandas"), tmp_path / "model")
    loaded = gramian.load(tmp_path / "model")
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    pd.testing.assert_frame_equal(loaded.transform(X), model.transform(X))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("means_", np.ones((3, 1))),
        ("priors_", np.zeros(3)),
        ("temperature_", 0.0),
        ("_n_features_out", 3),
    ],
)
def test_a_model_whose_parts_disagree_is_not_saved(tmp_path, name, value):
    model = KernelFisher().fit(*blobs(20, 3))
    setattr(model, name, value)
    with pytest.raises(ValueError, match=r"do not fit together|wrong type, shape or value"):
        gramian.save(model, tmp_path / "model")


@both_regularizers
def test_the_command_line_trains_it(tmp_path, regularizer):
    X, y = blobs(90, 3, spread=3)
    np.savez(data := tmp_path / "data.npz", X=X[:60], y=y[:60])
    options = "--method", "kfd", "--set", f"regularizer={regularizer}"
    assert main(["train", str(data), *options, "-o", str(tmp_path / "model")]) == 0
    assert np.mean(gramian.load(tmp_path / "model").predict(X[60:]) == y[60:]) > 0.9


def test_calibration_keeps_the_accuracy_where_some_classes_lie_far_away():
    rng = np.random.default_rng(0)
    y = rng.choice(4, 3300, p=[0.5, 0.2, 0.15, 0.15])
    X = np.array([[0, 0], [3, 0], [0, 60], [60, 60]])[y] + rng.normal(size=(3300, 2))
    X[np.flatnonzero(y == 2)[0]] = 0, 0  # one mistake with a huge score
    tuned = Tuned(KernelFisher(kernel="linear"), {"C": [1]}, scale=False).fit(X[:300], y[:300])
    assert tuned.score(X[300:], y[300:]) > tuned.best_estimator_.score(X[300:], y[300:]) - 0.02
