"""Blocks, products and expansions equal the plain formula, in every storage and precision."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from gramian.kernels import curves
from gramian.kernels.build import build_gram
from gramian.kernels.cpu.gram import StoredGram
from gramian.kernels.cpu.points import Storage, choose_encoding
from gramian.kernels.expansion import KernelExpansion
from gramian.kernels.kernel import Kernel, default_gamma
from gramian.runtime.threads import Workers
from tests.support import KERNELS, SHAPES, dense, plain_kernel, rows_of

N_ROWS = 1050
TOLERANCE = {np.float32: 2e-5, np.float64: 1e-12}
precisions = pytest.mark.parametrize("dtype", TOLERANCE)


@pytest.fixture
def workers():
    with Workers(2) as workers:
        yield workers


@pytest.fixture(params=SHAPES, scope="module", name="X")
def rows_of_each_shape(request):
    return rows_of(request.param, N_ROWS)


@pytest.fixture(params=[*KERNELS, "matern32"])
def kernel(request, X):
    return Kernel(request.param, default_gamma(request.param, X, np.ones(N_ROWS)), 3, 0.5)


def assert_close(actual, expected, dtype):
    assert_allclose(actual, expected, rtol=0, atol=TOLERANCE[dtype] * np.abs(expected).max())


def test_the_shapes_reach_every_storage():
    encodings = [choose_encoding(Kernel("rbf", 0.01), rows_of(shape, N_ROWS)) for shape in SHAPES]
    assert {encoding.storage for encoding in encodings} == set(Storage)
    assert encodings[-1].used is not None


@precisions
def test_blocks_and_products(X, kernel, dtype, workers):
    gram = build_gram(kernel, X, workers, centre=False, exact=dtype is np.float64)
    assert gram.dtype == dtype
    rng = np.random.default_rng(0)
    for n_rows, n_columns in (1, 1), (7, 129), (530, 67):
        rows, columns = rng.integers(N_ROWS, size=n_rows), rng.integers(N_ROWS, size=n_columns)
        columns[0] = rows[0]
        K, weights = plain_kernel(kernel, X[rows], X[columns]), rng.uniform(-1, 2, n_rows)
        assert_close(gram.block(rows, columns), K, dtype)
        assert_close(gram.diagonal[rows[0]], K[0, 0], dtype)
        assert_close(gram.product(weights, rows, columns), weights @ K, dtype)
        assert_close(gram.exact_product(weights, rows, columns), weights @ K, np.float64)


@precisions
def test_expansions_of_few_and_of_many_rows(X, kernel, dtype, workers):
    rng = np.random.default_rng(0)
    centres, new = X[:150], X[100:400]
    weights, bias = rng.normal(size=(3, 150)) * (rng.random((3, 150)) < 0.6), rng.normal(size=3)
    expansion = KernelExpansion(
        bias, sparse.csr_array(weights), None, kernel, centres, dtype is np.float32
    )
    expected = plain_kernel(kernel, new, centres) @ weights.T + bias
    for count in 1, 8, 9, 300:
        actual = expansion.apply(new[:count], np.transpose, workers)
        assert_close(actual, expected[:count], dtype)


def test_a_stored_gram_holds_the_same_values(workers):
    X, kernel, everything = rows_of("wide", 600), Kernel("rbf", 0.003), np.arange(600)
    stored, K = StoredGram.of(build_gram(kernel, X, workers)), plain_kernel(kernel, X, X)
    assert_close(stored.block(everything, everything), K, np.float64)
    assert_close(stored.product(X[:, 0].copy(), everything, everything), X[:, 0] @ K, np.float64)


@pytest.mark.parametrize("name", ["linear", "rbf"])
@pytest.mark.parametrize("n_rows", [3, 60])
def test_ridge_systems(name, n_rows, workers):
    X, kernel = rows_of("narrow", n_rows), Kernel(name, 0.3)
    solve = build_gram(kernel, X, workers, centre=False).ridge_solver(np.arange(n_rows), 0.1)
    right = np.random.default_rng(0).normal(size=(n_rows, 2))
    system = plain_kernel(kernel, X, X) + 0.1 * np.eye(n_rows)
    assert_allclose(system @ solve(right), right, atol=1e-9)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_default_gamma_counts_rows_by_weight(form):
    X, counts = rows_of("mostly zero", 30), np.arange(30) % 4
    repeated = np.repeat(dense(X), counts, axis=0)
    assert default_gamma("rbf", form(X), 1.0 * counts) == pytest.approx(1 / 200 / repeated.var())


@pytest.mark.parametrize("name", curves.KERNELS)
@pytest.mark.parametrize("width", [3, 200])
def test_each_curve_in_the_table_compiles_to_its_definition(name, width):
    X, ids = np.random.default_rng(0).normal(size=(40, width)), np.arange(40)
    kernel = Kernel(name, 0.5 / width, 2, 0.7)
    with Workers(1) as workers:
        gram = build_gram(kernel, X, workers, centre=False)
        np.testing.assert_allclose(gram.block(ids, ids), kernel(X, X), atol=1e-11)
    np.testing.assert_allclose(gram.diagonal, kernel(X, X).diagonal(), atol=1e-11)


@pytest.mark.parametrize("name", ["matern12", "matern32", "matern52"])
@pytest.mark.parametrize("shape", SHAPES)
def test_matern_kernels_are_within_their_stated_rounding(name, shape, workers):
    X, ids = rows_of(shape, N_ROWS), np.arange(40)
    kernel = Kernel(name, default_gamma(name, X, np.ones(N_ROWS)))
    gram = build_gram(kernel, X, workers)
    for own in gram, gram.exact():
        error = np.abs(own.block(ids, ids) - plain_kernel(kernel, X[ids], X[ids]))
        assert (error <= 10 * np.outer(*[own.rounding_error[ids]] * 2)).all()
    assert error.max() < 1e-6


@pytest.mark.parametrize("name", ["rbf", "matern12", "matern32", "matern52"])
def test_a_curves_derivative_is_its_slope(name):
    curve, t = Kernel(name).curve, np.geomspace(0.01, 20, 9)
    slope = (curve.plain(t + 1e-6, 1) - curve.plain(t - 1e-6, 1)) / 2e-6
    assert_allclose(curve.derivative(t), slope, rtol=1e-5)
