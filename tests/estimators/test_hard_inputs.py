"""Awkward but legitimate data give the right model."""

import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel

from gramian import SVC, SVR, NuSVC, NuSVR
from tests.support import (
    KERNELS,
    assert_optimal,
    every_classifier,
    every_machine,
    every_regressor,
    optimality_gap,
    problem,
    scores,
)


def warnings_of_fit(model, X, y):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.fit(X, y)
    assert all(warning.category is ConvergenceWarning for warning in caught)
    assert bool(caught) == bool(model.fit_status_)
    return " ".join(str(warning.message) for warning in caught)


@every_machine
@pytest.mark.parametrize("gamma", ["scale", "auto"])
def test_a_polynomial_kernel_on_two_huge_rows(machine, gamma):
    X, y = np.array([[1e5, 1.1e5], [1.00001e5, 1.1e5]]), np.array([0, 1])
    model = machine(kernel="poly", gamma=gamma)
    said = warnings_of_fit(model, X, y)
    assert not said or "scal" in said.lower()
    assert np.isfinite(scores(model, X)).all()


@every_machine
def test_a_linear_kernel_on_raw_mixed_units(machine):
    X, y = load_breast_cancer(return_X_y=True)
    assert_optimal(machine(kernel="linear").fit(X, y), X, y)


@pytest.mark.parametrize("machine", [SVC, SVR, NuSVR])
def test_an_absurd_C_is_solved_or_says_how_far_it_got(machine):
    X, y = problem(machine, 150)
    model = machine(kernel="linear", C=1e14)
    said = warnings_of_fit(model, X, y)
    assert "gap reached" in said or optimality_gap(model, X, y) <= 2 * model.tol


@every_machine
@pytest.mark.parametrize("n_rows", [60, 1100])
def test_a_tolerance_beyond_the_arithmetic(machine, n_rows):
    X, y = problem(machine, n_rows)
    with pytest.warns(ConvergenceWarning, match="float64.*gap reached"):
        model = machine(tol=1e-30).fit(X, y)
    assert optimality_gap(model, X, y) < 1e-7


@every_machine
@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
@pytest.mark.parametrize(("n_rows", "shape"), [(100, "narrow"), (1100, "narrow"), (1100, "wide")])
def test_a_column_of_timestamps(machine, kernel, n_rows, shape):
    X, y = problem(machine, n_rows, shape=shape)
    stamped = X.copy()
    stamped[:, 0] += 1.7e9
    plain, moved = (machine(kernel=kernel, gamma=1 / X.shape[1], tol=1e-4) for _ in range(2))
    assert_allclose(scores(moved.fit(stamped, y), stamped), scores(plain.fit(X, y), X), atol=2e-3)


@pytest.mark.parametrize("machine", [SVC, NuSVC, SVR, NuSVR])
def test_timestamps_with_a_linear_kernel(machine):
    X, y = problem(machine)
    stamped = X + np.array([1.7e9, 0, 0, 0])
    plain, moved = machine(kernel="linear").fit(X, y), machine(kernel="linear").fit(stamped, y)
    assert_allclose(scores(moved, stamped), scores(plain, X), atol=1e-3)


@every_machine
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("n_rows", [20, 1100])
@pytest.mark.parametrize("flaw", ["opposite twins", "constant column", "all equal", "all zero"])
def test_degenerate_rows_give_a_finite_model(machine, kernel, n_rows, flaw):
    X, y = problem(machine, n_rows // 2)
    X, y = np.tile(X, (2, 1)), np.concatenate((y, 1 - y if flaw == "opposite twins" else y))
    if flaw == "constant column":
        X[:, 1] = 7
    elif flaw != "opposite twins":
        X[:] = 3.3 * (flaw == "all equal")
    model = machine(kernel=kernel)
    assert "early" not in warnings_of_fit(model, X, y)
    assert np.isfinite(scores(model, X)).all()


@every_classifier
@pytest.mark.parametrize("probability", [False, True])
def test_one_row_a_class_and_more_columns_than_rows(machine, probability):
    X = np.random.default_rng(0).normal(size=(4, 50))
    assert machine(probability=probability).fit(X, list("abcd")).predict(X).tolist() == list("abcd")


@every_regressor
def test_targets_far_from_zero(machine):
    X, y = problem(machine)
    assert_allclose(
        machine().fit(X, y + 1e9).predict(X) - 1e9, machine().fit(X, y).predict(X), atol=1e-4
    )


@every_regressor
def test_a_single_row_or_a_constant_target(machine):
    X, _ = problem(machine)
    assert_allclose(machine().fit(X[:1], [5.0]).predict(X), 5)
    assert_allclose(machine().fit(X, np.full(len(X), 5)).predict(X), 5)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_targets_all_within_epsilon(kernel):
    X, y = problem(SVR)
    model = SVR(kernel=kernel).fit(X, 3 + y / 1000)
    assert len(model.support_) == 0
    assert_allclose(model.predict(X), sklearn.svm.SVR().fit(X, 3 + y / 1000).predict(X))


def with_long_indices(X):
    X = sparse.csr_array(X)
    X.indices, X.indptr = X.indices.astype(np.int64), X.indptr.astype(np.int64)
    return X


def with_split_entries(X):
    X = sparse.csr_array(X)
    return sparse.csr_array(
        (np.repeat(X.data / 2, 2), np.repeat(X.indices, 2), 2 * X.indptr), X.shape
    )


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


FORMS = {
    "list": np.ndarray.tolist,
    "frame": pd.DataFrame,
    "nullable frame": lambda X: pd.DataFrame(X).astype("Int64"),
    "read-only": read_only,
    "Fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "long indices": with_long_indices,
    "split entries": with_split_entries,
    "csc": sparse.csc_matrix,
    "coo": sparse.coo_array,
    "sparse uint8": lambda X: sparse.csr_array(X.astype(np.uint8)),
    **{
        dtype: lambda X, dtype=dtype: X.astype(dtype)
        for dtype in ("uint8", "int64", "float16", "float32", "longdouble", ">f8", "object")
    },
}


@every_machine
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_rows_gives_the_same_answers(machine, kernel, form):
    X, y = problem(machine, 40)
    X = np.clip(np.round(100 * X), 0, 255)
    given, options = FORMS[form](X), {"kernel": kernel, "tol": 1e-6}
    usual, unusual = machine(**options).fit(X, y), machine(**options).fit(given, y)
    for model, rows in (usual, given), (unusual, given), (unusual, X):
        assert_allclose(scores(model, rows), scores(usual, X), rtol=1e-4, atol=1e-4)
    assert_array_equal(given.toarray() if sparse.issparse(given) else np.array(given, float), X)


@every_machine
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "laplacian"])
@pytest.mark.parametrize("dtype", [bool, np.uint8])
def test_many_small_integers_from_a_mapped_file(machine, kernel, dtype, tmp_path):
    X, y = problem(machine, 1100, noise=0.1)
    X = X > 0 if dtype is bool else np.clip(128 + 60 * X, 0, 255).astype(dtype)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    model, expected = machine(kernel=kernel).fit(mapped, y), machine(kernel=kernel).fit(1.0 * X, y)
    assert_allclose(scores(model, mapped), scores(expected, 1.0 * X), atol=1e-2)


@every_machine
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_large_sparse_and_dense_rows_mix(machine, kernel):
    X, y = problem(machine, 250, shape="wide sparse")
    full, options = X.toarray(), {"kernel": kernel, "tol": 1e-6}
    on_sparse, on_dense = (
        machine(**options).fit(with_long_indices(X), y),
        machine(**options).fit(full, y),
    )
    assert_allclose(scores(on_sparse, full), scores(on_dense, with_long_indices(X)), atol=1e-4)


@every_machine
def test_precomputed_and_callable_kernels_equal_the_named_one(machine):
    X, y = problem(machine, n_classes=3)
    new = problem(machine, seed=1)[0]
    expected = scores(machine(gamma="auto").fit(X, y), new)
    precomputed = machine(kernel="precomputed").fit(read_only(rbf_kernel(X)), y)
    assert_allclose(scores(precomputed, rbf_kernel(new, X)), expected, atol=1e-5)
    for form in np.asarray, np.ndarray.tolist, pd.DataFrame, sparse.coo_matrix:
        called = machine(kernel=rbf_kernel).fit(form(X), y)
        assert_allclose(scores(called, form(new)), expected, atol=1e-5)


@every_machine
def test_a_precomputed_matrix_that_is_no_kernel_does_not_hang(machine):
    _, y = problem(machine, 60)
    K, model = np.random.default_rng(0).normal(size=(60, 60)), machine(kernel="precomputed")
    warnings_of_fit(model, K + K.T, y)
    assert np.isfinite(scores(model, K + K.T)).all()


@every_classifier
@pytest.mark.parametrize(
    "labels",
    [
        ["no", "yes"],
        [False, True],
        [-7.0, 2.0],
        np.array([3, 255], np.uint8),
        pd.Series(["no", "yes"], dtype="category"),
        pd.Series(["no", "yes"], dtype="string"),
        pd.Series([3, 4], dtype="Int64"),
    ],
)
def test_labels_come_back_as_they_were_given(machine, labels):
    X, y = problem(machine)
    given = labels.iloc[y] if isinstance(labels, pd.Series) else [labels[i] for i in y]
    expected = np.asarray(labels)[machine().fit(X, y).predict(X)]
    assert machine().fit(X, given).predict(X).tolist() == expected.tolist()


@every_machine
def test_a_frames_column_names_are_kept_and_checked(machine):
    X, y = problem(machine)
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = machine().fit(frame, pd.Series(y))
    assert model.feature_names_in_.tolist() == list("abcd")
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[list("badc")])
    assert not hasattr(model.fit(X, y), "feature_names_in_")


@every_machine
def test_numpy_scalars_serve_as_parameters(machine):
    X, y = problem(machine)
    model = machine(
        kernel=np.str_("poly"), degree=np.int8(2), gamma=np.float32(0.5), n_jobs=np.int64(2)
    )
    assert_allclose(
        scores(model.fit(X, y), X), scores(machine(kernel="poly", degree=2, gamma=0.5).fit(X, y), X)
    )


@every_machine
@pytest.mark.parametrize("options", [{"gamma": 0}, {"kernel": "poly", "degree": 0}])
def test_a_constant_kernel_gives_a_constant_model(machine, options):
    X, y = problem(machine)
    model = machine(**options)
    assert "early" not in warnings_of_fit(model, X, y)
    assert np.ptp(scores(model, X)) < (1e-6 if is_classifier(model) else 1e-9)


def test_a_nu_far_below_the_error_rate_is_named():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 2))
    y = X[:, 0] + rng.normal(size=1200) > 0
    with pytest.warns(ConvergenceWarning, match="Raise nu"):
        assert NuSVC(nu=0.1).fit(X, y).fit_status_ == 1
    assert NuSVC(nu=0.6).fit(X, y).fit_status_ == 0
