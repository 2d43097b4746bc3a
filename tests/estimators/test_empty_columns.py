"""Sparse rows cost what their features cost, however high those are numbered."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone

import gramian
from gramian.kernels.columns import folded, narrowed, widened

USED = np.array([3, 900, 70_000, 2**23, 2**24])
WIDTH = 2**24 + 1
MODELS = [
    *(
        machine(kernel=kernel, gamma=0.3)
        for machine in (
            gramian.SVC,
            gramian.LSSVR,
            gramian.KernelFisher,
            gramian.LogisticClassifier,
        )
        for kernel in ("linear", "rbf")
    ),
    gramian.SVR(kernel="laplacian", gamma=0.3),
    gramian.OneClassSVM(gamma=0.3),
    gramian.LSSVC(gamma=0.3, n_centers=30),
    gramian.LSSVC(gamma=0.3, n_centers=30, landmarks="kmeans"),
    gramian.LogisticClassifier(solver="adam", epochs=3),
    gramian.RBFNetworkRegressor(max_iter=3),
    gramian.AdaBoostReg(n_estimators=3, max_iter=2),
]


def rows(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(150, 5)) * (rng.random((150, 5)) < 0.8)
    return X, np.digitize(X[:, 0] + X[:, 3], [-0.5, 0.5])


def outputs(model, X):
    return getattr(model, "decision_function", model.predict)(X)


@pytest.mark.parametrize("model", MODELS, ids=str)
def test_the_model_is_that_of_the_features_that_occur(model, tmp_path):
    (X, y), (new, _), path = rows(0), rows(1), tmp_path / "model.gramian"
    X[:, 4] = 0  # only new rows hold this one
    expected = outputs(clone(model).fit(sparse.csr_array(X), y), new)

    def round_trip():
        gramian.save(clone(model).fit(widened(X, USED, WIDTH), y), path)
        return outputs(gramian.load(path), widened(new, USED, WIDTH))

    assert_allclose(round_trip(), expected, atol=1e-3)
    tracemalloc.start()  # after any compiling
    try:
        round_trip()
        assert tracemalloc.get_traced_memory()[1] < 10e6
    finally:
        tracemalloc.stop()
    assert path.stat().st_size < 1e5


def test_gamma_and_the_fitted_shapes_count_all_the_columns():
    (X, y), used = rows(0), USED % 20_000
    wide = widened(X, np.sort(used), 20_000)
    model = gramian.SVC().fit(wide, y)
    assert_allclose(model.gamma_, 1 / (20_000 * wide.toarray().var()))
    assert model.shape_fit_ == wide.shape
    assert (model.support_vectors_ != wide[model.support_]).nnz == 0
    coef = gramian.LogisticClassifier().fit(wide, y).coef_
    assert coef.shape == (3, 20_000)
    assert_allclose(coef[:, np.sort(used)], gramian.LogisticClassifier().fit(X, y).coef_)


@pytest.mark.parametrize("width", [8, 50_000])
def test_narrowing_and_folding(width):
    X = rows(0)[0]
    wide, used = widened(X, np.array([0, 2, 3, 5, 7]), width), np.array([2, 4, 5])
    assert_allclose(narrowed(wide, used).toarray(), wide.toarray()[:, used])
    assert_allclose(folded(wide, used).toarray()[:, -1], np.linalg.norm(X[:, ::2], axis=1))
