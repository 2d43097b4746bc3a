"""Bad input gets an error that names the cause, and leaves the model as it was."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError

from gramian import SVC, SVR, NuSVC
from tests.support import (
    MACHINES,
    every_classifier,
    every_machine,
    every_regressor,
    problem,
    scores,
)

BAD_PARAMETERS = {
    "C": [0, -1, np.nan, "1", None],
    "nu": [0, 1.1],
    "epsilon": [-1, np.inf],
    "kernel": ["gaussian", None, np.eye(2)],
    "degree": [-1, 2.5],
    "gamma": [-1, np.inf, "big"],
    "coef0": [np.nan],
    "tol": [0],
    "max_iter": [-2, 1.5],
    "max_time": [0, np.nan],
    "n_jobs": [0, 1.5],
    "multiclass": ["all"],
    "probability": ["yes"],
    "class_weight": ["auto", [1, 2], {0: -1}, {0: np.nan}, {"0": 2}],
    "random_state": ["seed"],
}


@pytest.mark.parametrize(
    ("machine", "name"),
    [(m, name) for m in MACHINES for name in BAD_PARAMETERS if name in m().get_params()],
)
def test_a_bad_parameter_is_named(machine, name):
    for value in BAD_PARAMETERS[name]:
        with pytest.raises(ValueError, match=name):
            machine(**{name: value}).fit(*problem(machine))


@every_machine
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity")])
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array, pd.DataFrame])
def test_a_bad_feature_is_located(machine, value, word, form):
    X, y = problem(machine)
    model = machine().fit(X, y)
    X[7, 2] = value
    for use in model.predict, lambda X: model.fit(X, y):
        with pytest.raises(ValueError, match=f"X contains {word} at row 7, column 2"):
            use(form(X))


@every_machine
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_bad_weight_is_located(machine, value):
    with pytest.raises(ValueError, match=r"sample_weight contains \w+ at row 7"):
        machine().fit(*problem(machine), np.where(np.arange(80) == 7, value, 1))


@pytest.mark.parametrize("machine", MACHINES[:4])
@pytest.mark.parametrize("value", [np.nan, np.inf, None, pd.NA])
def test_a_bad_target_is_located(machine, value):
    X, y = problem(machine)
    with pytest.raises(ValueError, match=r"y contains .* at row 7"):
        machine().fit(X, [*y[:7], value, *y[8:]])


@every_classifier
@pytest.mark.parametrize("row", [0, 7])
@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_a_missing_text_label_is_located(machine, row, dtype):
    X, y = problem(machine)
    labels = pd.Series(np.array(["no", "yes"])[y], dtype=dtype)
    labels[row] = None
    with pytest.raises(ValueError, match=f"y .* at row {row}"):
        machine().fit(X, labels)


@every_machine
@pytest.mark.parametrize(
    ("options", "named"),
    [({"degree": 400, "gamma": 10}, "degree=400"), ({"gamma": 1e200}, "gamma=1e\\+200")],
)
def test_an_overflow_names_the_parameter(machine, options, named):
    with pytest.raises(ValueError, match=named):
        machine(kernel="poly", **options).fit(*problem(machine))


@every_machine
def test_rows_that_overflow(machine):
    X, y = problem(machine)
    with pytest.raises(ValueError, match="overflows"):
        machine().fit(X * 1e200, y)
    with pytest.raises(ValueError, match="overflows"):
        machine(kernel="poly").fit(X, y).predict(X * 1e200)


@pytest.mark.parametrize("machine", [SVC, SVR])
@pytest.mark.parametrize("n_rows", [40, 1500])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
def test_a_hard_margin_that_does_not_exist(machine, n_rows, kernel):
    X, y = problem(machine, n_rows, noise=2)
    if kernel == "rbf" or n_rows < 100:
        X[y.argmin()] = X[y.argmax()]
    with pytest.raises(ValueError, match="cannot be separated"):
        machine(C=np.inf, kernel=kernel).fit(X, y)


def test_an_infeasible_nu_gives_the_largest_feasible_one():
    X, y = problem(NuSVC, 70)[0], np.arange(70) < 9
    with pytest.raises(ValueError, match=r"largest feasible nu is 0\.2571\."):
        NuSVC().fit(X, y)
    assert NuSVC(nu=0.2571).fit(X, y).fit_status_ == 0
    assert NuSVC(class_weight="balanced").fit(X, y).fit_status_ == 0


@every_classifier
def test_one_class_only(machine):
    X, y = problem(machine)
    with pytest.raises(ValueError, match="got 1 class"):
        machine().fit(X, 0 * y)
    with pytest.raises(ValueError, match="same class"):
        machine().fit(X, y, sample_weight=y)


@every_classifier
def test_an_identifier_as_the_target_is_refused_before_memory_is_taken(machine):
    X, _ = problem(machine, 20_000)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="identifier"):
            machine().fit(X, np.arange(len(X)))
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


@every_regressor
def test_text_as_a_regression_target(machine):
    with pytest.raises(ValueError, match="must be numbers"):
        machine().fit([[0], [1]], ["low", "high"])


@every_machine
def test_kernel_values_of_the_wrong_shape(machine):
    X, y = problem(machine)
    with pytest.raises(ValueError, match="square"):
        machine(kernel="precomputed").fit(X, y)
    with pytest.raises(ValueError, match="must return the shape"):
        machine(kernel=lambda X, Z: X).fit(X, y)
    with pytest.raises(ValueError, match="expecting 80 features"):
        machine(kernel="precomputed").fit(X @ X.T, y).predict(X)


@every_machine
def test_a_kernel_matrix_that_is_not_symmetric(machine):
    X, y = problem(machine)
    K = X @ problem(machine, seed=1)[0].T
    with pytest.raises(ValueError, match="symmetric"):
        machine(kernel="precomputed").fit(K, y)


@every_machine
def test_a_failed_fit_leaves_the_model_as_it_was(machine):
    X, y = problem(machine)
    model, overflowing = machine(kernel="poly", gamma=1.0), 1e100 * X[:, :3]
    with pytest.raises(ValueError, match="overflows"):
        model.fit(overflowing, y)
    with pytest.raises(NotFittedError):
        model.predict(X)
    before = scores(model.fit(X, y), X)
    with pytest.raises(ValueError, match="overflows"):
        model.set_params(degree=4).fit(overflowing, y + 1)
    assert_array_equal(scores(model, X), before)
