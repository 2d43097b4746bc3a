"""Fits on landmarks equal the plain Nystrom model, however the rows are held."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.multiclass import OneVsRestClassifier

import gramian
from gramian import LSSVC, LSSVR, KernelFisher, LogisticClassifier
from gramian.estimators import low_rank
from gramian.kernels.build import build_gram
from gramian.kernels.kernel import Kernel
from gramian.runtime.blocks import HeldRows, RowBlocks, added
from gramian.runtime.threads import Workers
from gramian.solvers.low_rank.fit import LowRankProblem
from gramian.solvers.low_rank.losses import SquaredLoss
from tests.support import blobs, dense, plain_kernel, problem, scores

MODELS = [LSSVC(), LSSVR(), KernelFisher(), LogisticClassifier(kernel="rbf")]
every_model = pytest.mark.parametrize("model", MODELS, ids=lambda model: type(model).__name__)


def on_landmarks(model, count=30, **settings):
    return clone(model).set_params(n_centers=count, **settings)


def nystrom(model, X):
    """Features whose ridge is the model's penalty."""
    centres = model.support_vectors_
    sizes, directions = np.linalg.eigh(plain_kernel(model, centres, centres))
    real = sizes > 1e-12 * sizes[-1]
    return plain_kernel(model, X, centres) @ (directions[:, real] / np.sqrt(sizes[real]))


@pytest.fixture(params=["all rows", "a sample"])
def preconditioner(request, monkeypatch):
    count = 10**9 if request.param == "all rows" else 200
    monkeypatch.setattr(LowRankProblem, "_cheapest_sample", lambda self: count)


@pytest.mark.usefixtures("preconditioner")
@pytest.mark.parametrize(
    ("shape", "count", "settings"),
    [
        ("narrow", 40, {}),
        ("narrow", 200, {"C": 1e4}),
        ("narrow", 60, {"kernel": "poly", "coef0": 1}),
        ("narrow", 40, {"kernel": "laplacian", "landmarks": "entropy"}),
        ("mostly zero", 40, {"landmarks": "kmeans"}),
        ("wide sparse", 40, {"landmarks": "kmeans"}),
    ],
)
def test_regression_is_ridge_on_nystrom_features(shape, count, settings):
    X, y = problem(LSSVR, 1500, shape=shape)
    y, weights = np.column_stack((y + 1e6, 1e-3 * y**2)), np.arange(1500) % 5
    model = LSSVR(n_centers=count, **settings).fit(X, y, weights)
    features = nystrom(model, X)
    expected = Ridge(1 / model.C).fit(features, y, weights).predict(features)
    errors = np.sqrt(np.average((model.predict(X) - expected) ** 2, 0, weights))
    assert np.all(errors < 2e-3 * np.ptp(y, axis=0) / 2)
    assert model.n_centers_ == count
    if model.landmarks != "kmeans":
        assert weights[model.support_].all()
        assert_array_equal(dense(model.support_vectors_), X[model.support_])


@pytest.mark.parametrize(("width", "dtype"), [(None, np.float32), (2, np.float64)])
def test_float32_is_used_where_it_is_safe_and_gives_the_float64_model(width, dtype):
    X, y = problem(LSSVR, 1500, shape="wide")
    X = X[:, :width]
    model = LSSVR(C=100, n_centers=1010).fit(X, y)
    with Workers() as workers:
        gram = build_gram(Kernel("rbf", model.gamma_), model.support_vectors_, workers)
        posed = LowRankProblem(HeldRows(X), y[:, None], np.ones(len(y)), [100], SquaredLoss(), gram)
    assert posed._basis.dtype == dtype
    if dtype == np.float32:
        features = nystrom(model, X)
        assert_allclose(model.predict(X), Ridge(0.01).fit(features, y).predict(features), atol=2e-3)


@pytest.mark.usefixtures("preconditioner")
@pytest.mark.parametrize(("n_classes", "coding"), [(2, "ovr"), (4, "ovr"), (4, "multinomial")])
def test_logistic_regression_is_scikit_learns_on_nystrom_features(n_classes, coding):
    X, y = blobs(1200, n_classes)
    model = LogisticClassifier(kernel="rbf", C=10, multiclass=coding, n_centers=40).fit(X, y)
    peer, features = LogisticRegression(alpha=0.1, solver="newton-cholesky"), nystrom(model, X)
    peer = (OneVsRestClassifier(peer) if coding == "ovr" else peer).fit(features, y)
    assert np.abs(model.predict_proba(X) - peer.predict_proba(features)).mean() < 2e-3
    assert np.all(np.diff(model.loss_curve_) <= 0)


@pytest.mark.parametrize("model", [*MODELS, LSSVC(multiclass="ovo"), LSSVC(class_weight={0: 5})])
def test_landmarks_that_span_the_rows_give_the_exact_model(model):
    X, y = blobs(400, 3, width=2)
    model = clone(model).set_params(kernel="poly", degree=2, coef0=1)
    exact, low = clone(model).fit(X, y), on_landmarks(model).fit(X, y)
    assert (exact.n_centers_, low.n_centers_) == (None, 30)
    assert_allclose(scores(low, X), scores(exact, X), atol=0.02, rtol=0.02)


def test_fisher_probabilities_hold_on_new_rows_though_the_fit_is_close():
    X, y = blobs(2600, 3, width=20, spread=0.4)
    model = KernelFisher(C=1e4, n_centers=400).fit(X[:600], y[:600])
    confidence = model.predict_proba(X[600:]).max(axis=1).mean()
    assert confidence == pytest.approx(model.score(X[600:], y[600:]), abs=0.06)
    assert log_loss(y[600:], model.predict_proba(X[600:])) < 0.9


def test_entropy_spreads_the_landmarks_and_k_means_centres_them():
    X, y = blobs(3000, 2, width=2)
    fits = {name: LSSVC(n_centers=64, landmarks=name).fit(X, y) for name in low_rank.CHOICES}
    crowding, distance = {}, {}
    for name, fit in fits.items():
        crowding[name] = plain_kernel(fit, fit.support_vectors_, fit.support_vectors_).mean()
        distance[name] = -np.log(plain_kernel(fit, X, fit.support_vectors_).max(axis=1)).mean()
    assert crowding["entropy"] < 0.7 * crowding["uniform"]
    assert distance["kmeans"] < 0.8 * distance["uniform"]


class Pieces(RowBlocks):
    def __init__(self, X):
        self.X, self.shape = X, X.shape

    def take(self, rows):
        assert len(rows) < 200
        return self.X[rows]

    def total(self, summand, by_row, workers):
        runs = [slice(0, 1), slice(1, 50), slice(50, None)]
        return added(summand(self.X[r], *(a[r] for a in by_row), workers=workers) for r in runs)


@pytest.mark.parametrize("model", [*MODELS[:2], MODELS[3], LSSVR(kernel="linear")])
def test_rows_in_blocks_mapped_or_sparse_give_the_same_model(model, tmp_path):
    X, y = blobs(900, 3)
    weights = np.arange(900) % 4
    np.save(tmp_path / "X.npy", X)
    expected = scores(on_landmarks(model).fit(X, y, weights), X)
    for rows in Pieces(X), np.load(tmp_path / "X.npy", mmap_mode="r"), sparse.csr_array(X):
        assert_allclose(scores(on_landmarks(model).fit(rows, y, weights), X), expected, atol=1e-3)


@every_model
def test_threads_offsets_and_the_model_file_change_nothing(model, tmp_path):
    X, y = blobs(9000, 3)
    fitted = on_landmarks(model, gamma=0.2).fit(X, y)
    expected = scores(fitted, X)
    assert_array_equal(scores(clone(fitted).set_params(n_jobs=1).fit(X, y), X), expected)
    assert_allclose(scores(clone(fitted).fit(X + 1.7e9, y), X + 1.7e9), expected, atol=0.05)
    gramian.save(fitted, tmp_path / "model")
    assert_array_equal(scores(gramian.load(tmp_path / "model"), X), expected)


@every_model
@pytest.mark.parametrize("X", [np.ones((60, 2)), np.eye(3, dtype=bool)[np.arange(60) % 3]])
def test_repeated_rows_give_a_finite_model(model, X):
    assert np.isfinite(scores(on_landmarks(model).fit(X, np.arange(60) % 3), X)).all()


@pytest.mark.parametrize("model", [MODELS[0], *MODELS[2:], LSSVC(multiclass="ovo")])
def test_classes_without_weight_never_win(model):
    X, y = blobs(400, 4, spread=4)
    predicted = on_landmarks(model).fit(X, y, y > 1).predict(X)
    assert_array_equal(predicted[y > 1], y[y > 1])
    assert predicted.min() == 2


def test_memory_is_far_below_rows_times_centres():
    X, y = blobs(60_000, 2)
    LSSVC(n_centers=20).fit(X[:100], y[:100])
    tracemalloc.start()
    LSSVC(n_centers=400).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60_000 * 400


@every_model
def test_the_default_is_exact_until_rows_are_many_or_memory_is_short(model, set_memory):
    X, y = blobs(600, 2)
    assert clone(model).fit(X, y).n_centers_ is None
    set_memory(2 * 24 * 100**2)
    assert clone(model).fit(X, y).n_centers_ == 100
    assert clone(model).fit(X[:, :1], y).n_centers_ < 40
    with pytest.raises(ValueError, match=r"n_centers=500 needs .* Up to 8\d centres"):
        on_landmarks(model, 500).fit(X, y)
    set_memory(10e6)
    assert on_landmarks(model, None).fit(X, y).n_centers_ is None


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LSSVC(robust="huber"), "robust"),
        (LSSVR(C=np.inf), "C=inf"),
        (LSSVR(kernel="sigmoid"), "not positive definite"),
        (KernelFisher(regularizer="identity"), "identity"),
        (LogisticClassifier(kernel="rbf", solver="adam"), "adam"),
        (LSSVC(landmarks="best"), "'kmeans'"),
    ],
)
def test_settings_that_need_all_the_rows_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        on_landmarks(model).fit(*blobs(100, 2))
