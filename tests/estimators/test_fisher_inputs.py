"""The kernel Fisher discriminant on weights, awkward rows and mistakes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_breast_cancer
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel

from gramian import KernelFisher
from tests.support import blobs

X, y = blobs(60, 3, spread=2)


@pytest.fixture(params=["kernel", "identity"])
def model(request):
    return KernelFisher(regularizer=request.param)


def assert_coherent(model, rows):
    p = model.predict_proba(rows)
    assert np.isfinite(model.transform(rows)).all()
    assert np.isfinite(model.decision_function(rows)).all()
    assert_allclose(p.sum(axis=1), 1)
    assert_array_equal(model.classes_[p.argmax(axis=1)], model.predict(rows))


@pytest.mark.parametrize("kernel", ["rbf", "linear", "precomputed"])
def test_whole_weights_repeat_or_drop_rows(model, kernel):
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    rows, K = np.repeat(np.arange(len(y)), weights), rbf_kernel(X)
    given, repeated, asked = X, X[rows], X
    if kernel == "precomputed":
        given, repeated, asked = K, K[np.ix_(rows, rows)], K[:, rows]
    expected = model.set_params(kernel=kernel).fit(repeated, y[rows]).predict_proba(asked)
    assert_allclose(model.fit(given, y, weights).predict_proba(given), expected, atol=1e-6)
    assert_array_equal(model.support_, np.flatnonzero(weights))


def test_class_weights_are_weights_on_rows_with_a_mean_of_one(model):
    expected = model.set_params(gamma=0.1).fit(X, y, np.where(y == 1, 2, 0.5)).decision_function(X)
    assert_allclose(model.set_params(class_weight={1: 4}).fit(X, y).decision_function(X), expected)
    assert_allclose(model.priors_, [1 / 6, 4 / 6, 1 / 6])
    assert_coherent(model, X)


@pytest.mark.parametrize("absent", [0, 1, 2])
def test_a_class_without_weight_is_as_if_dropped(model, absent):
    kept = y != absent
    expected = model.fit(X[kept], y[kept]).predict_proba(X)
    assert_allclose(model.fit(X, y, kept).predict_proba(X), np.insert(expected, absent, 0, axis=1))
    assert_coherent(model, X)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly", "sigmoid"])
@pytest.mark.parametrize(
    ("rows", "labels"),
    [
        (np.vstack((X, X)), np.r_[y, (y + 1) % 3]),
        (np.ones((9, 2)), y[:9]),
        (np.column_stack((X, np.ones(60))), y),
        (X[:3], y[:3]),
        (X[:9], y[:9]),
        blobs(6, 2, width=50),
    ],
    ids=["contradictions", "all equal", "constant column", "one a class", "three a class", "wide"],
)
def test_degenerate_rows_give_a_finite_model(model, kernel, rows, labels):
    assert_coherent(model.set_params(kernel=kernel).fit(rows, labels), rows)


def test_one_row_a_class_is_recalled(model):
    assert_array_equal(model.fit(X[:3], y[:3]).predict(X[:3]), y[:3])


def test_timestamps_give_the_model_without_their_offset(model):
    rows = np.round(X * 64) / 64
    expected = model.set_params(gamma=0.1).fit(rows, y).predict_proba(rows)
    rows[:, 0] += 1.7e9
    assert_allclose(model.fit(rows, y).predict_proba(rows), expected, atol=1e-6)


def test_the_linear_kernel_on_raw_units_reaches_the_optimum():
    rows, labels = load_breast_cancer(return_X_y=True)
    model = KernelFisher(kernel="linear", C=1e10).fit(rows, labels)
    peer = LinearDiscriminantAnalysis(solver="lsqr").fit(rows, labels)
    assert_allclose(model.decision_function(rows), peer.decision_function(rows), atol=1e-2)


@pytest.mark.parametrize("C", [1e4, 1e8])
def test_a_large_C_gives_projections_with_the_stated_class_means(model, C):
    rows, labels = blobs(150, 3, width=2)
    projections = model.set_params(C=C).fit_transform(rows, labels)
    means = [projections[labels == c].mean(axis=0) for c in range(3)]
    assert_allclose(means, model.means_, atol=1e-2)


def test_a_tiny_C_still_ranks_equal_classes(model):
    assert model.set_params(C=1e-8).fit(X, y).score(X, y) > 0.9


def test_equations_beyond_float64_warn(model):
    with pytest.warns(ConvergenceWarning, match="gap reached.*Lower C"):
        model.set_params(C=1e16).fit(*blobs(150, 3, width=2))


def test_a_polynomial_of_large_values_is_solved(model):
    rows = np.array([[1e5, 1.1e5], [1.2e5, 0.9e5]])
    assert_array_equal(model.set_params(kernel="poly").fit(rows, [0, 1]).predict(rows), [0, 1])


@pytest.mark.parametrize("dtype", [np.uint8, bool])
def test_small_read_only_types_are_read_as_numbers(model, dtype):
    rows = np.asfortranarray(np.clip(X * 40, 0, 255).astype(dtype))
    rows.flags.writeable = False
    expected = model.fit(1.0 * rows, y).transform(1.0 * rows)
    assert_allclose(model.fit(rows, y).transform(rows), expected, atol=1e-8)


@pytest.mark.parametrize(
    ("options", "problem", "message"),
    [
        ({"C": np.inf}, (X, y), "C=inf.*finite C"),
        ({"regularizer": "K"}, (X, y), "'kernel' or 'identity'"),
        ({"n_components": 3}, (X, y), "3 classes give at most 2"),
        ({"n_components": 0}, (X, y), "n_components"),
        ({"kernel": "poly", "degree": 400, "gamma": 10}, (X, y), "degree=400"),
        ({"kernel": "poly", "degree": 70, "gamma": 10, "regularizer": "identity"}, (X, y), "scal"),
        ({}, (X, 0 * y), "1 class"),
        ({}, (X, y, y == 0), "same class"),
        ({}, (X, y, np.where(y == 2, np.nan, 1)), "sample_weight contains NaN at row 2"),
        ({}, (np.where(y[:, None] == 1, np.inf, X), y), "infinity at row 1, column 0"),
        ({}, (np.zeros((5000, 1)), np.arange(5000)), "identifier"),
    ],
)
def test_a_mistake_is_named_and_keeps_the_last_fit(model, options, problem, message):
    expected = model.fit(X, y).predict_proba(X)
    with pytest.raises(ValueError, match=message):
        model.set_params(**options).fit(*problem)
    assert_array_equal(model.predict_proba(X), expected)


def test_too_many_rows_are_refused_at_once(model, set_memory):
    set_memory(8e9)
    with pytest.raises(ValueError, match=r"KernelFisher needs about .* 100,000 rows"):
        model.set_params(n_centers=None).fit(*blobs(100_000, 2, width=1))
