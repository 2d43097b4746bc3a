"""Rows far from the rest get the scores of the model's own formula."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

import gramian
from gramian import LSSVC, SVC, SVR, KernelFisher, OneClassSVM
from gramian.runtime.threads import Workers
from gramian.solvers.svm.tournament import Tournament
from tests.support import onnx_runtime


def rows(width, wild, share=0.02, seed=0, density=1.0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(1700, width)) * (rng.random((1700, width)) < density)
    y = np.digitize(X[:, 1:20].sum(axis=1), [-0.5, 0.5])
    X[rng.random(len(X)) < share, 0] += wild
    return X[:1300], y[:1300], X[1300:]


def by_formula(model, X):
    vectors, kernel = sparse.csr_array(model.support_vectors_).toarray(), model.kernel
    if kernel == "poly":
        K = (model.gamma_ * X @ vectors.T) ** 3
    else:
        metric = "sqeuclidean" if kernel == "rbf" else "cityblock"
        K = np.exp(-model.gamma_ * cdist(X, vectors, metric))
    return K @ model.to_record().expansion.weights.T + model.intercept_


def raw_scores(model, X):
    return model._apply(X, np.transpose)


@pytest.mark.parametrize("machine", [SVC, SVR, OneClassSVM, LSSVC, KernelFisher])
@pytest.mark.parametrize(("width", "wild"), [(20, 999_999), (150, 9999), (150, 1e9)])
@pytest.mark.parametrize("seed", range(2))
def test_a_code_for_missing_values_in_some_rows(machine, width, wild, seed):
    X, y, new = rows(width, wild, 0.015, seed)
    model = machine(gamma="auto").fit(X, y)
    assert_allclose(raw_scores(model, new), by_formula(model, new), rtol=0, atol=1e-3)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
def test_wide_sparse_rows(kernel):
    X, y, new = rows(300, 99_999, density=0.015)
    model = SVC(kernel=kernel, gamma=0.1).fit(sparse.csr_array(X), y)
    scores = raw_scores(model, sparse.csr_array(new))
    assert_allclose(scores, by_formula(model, new), rtol=0, atol=1e-3)


def test_a_polynomial_on_rows_far_beyond_the_training_rows():
    X, y, new = rows(30, 0)
    model, new[::7] = SVC(kernel="poly").fit(X, y), 100 * new[::7]
    assert model.to_record().expansion.is_float32
    assert_allclose(raw_scores(model, new), by_formula(model, new), rtol=0, atol=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_a_tournament_agrees_with_the_formula(seed):
    X, y, new = rows(150, 99_999, seed=seed)
    model = SVC(gamma="auto").fit(X, y)
    new[:, 0], choose = new[:, 0] % 10 + 99_994, model.score_reader().chooser()
    with Workers(1) as workers:
        tournament = Tournament(model.to_record().expansion, model.n_support_, workers)
        winners = tournament.winners(new, model.classes_, choose, workers)
    assert_array_equal(winners, choose(by_formula(model, new).T))


@pytest.mark.parametrize("share", [0.003, 0.02])
def test_an_exported_model(share, tmp_path):
    X, y, new = rows(150, 999_999, share)
    model, new[::5, 0] = SVR(gamma="auto").fit(X, y), new[::5, 0] % 1 + 999_999
    gramian.export(model, tmp_path / "model.onnx")
    session = onnx_runtime().InferenceSession(tmp_path / "model.onnx")
    (given,) = session.get_inputs()
    scores = session.run(None, {given.name: new.astype("f8" if "double" in given.type else "f4")})
    assert_allclose(scores[0].ravel(), by_formula(model, new)[:, 0], rtol=0, atol=1e-3)
