"""What the machines offer beyond scikit-learn's: limits, warm starts, margins and bounds."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from gramian import SVC, SVR, NuSVC, NuSVR
from tests.support import (
    assert_optimal,
    blobs,
    every_classifier,
    every_machine,
    optimality_gap,
    problem,
    scores,
)


def test_xor_has_the_textbook_solution():
    X, y = [[1, 1], [-1, -1], [1, -1], [-1, 1]], [-1, -1, 1, 1]
    model = SVC(kernel="poly", degree=2, gamma=1, coef0=1, C=np.inf).fit(X, y)
    assert_allclose(model.dual_coef_, [np.array(y) / 8])
    assert_allclose(model.intercept_, 0, atol=1e-9)
    assert_allclose(model.margin_, 2 * np.sqrt(2))
    assert model.loo_bound_ == 1


@pytest.mark.parametrize("n_rows", [50, 3000])
@pytest.mark.parametrize("unit", [1e-4, 1, 1e4])
def test_the_hard_margin_is_the_distance_between_the_classes(n_rows, unit):
    X = np.random.default_rng(0).normal(size=(n_rows, 3))
    X[:, 0] += 0.05 * np.sign(X[:, 0])
    X[:2] = [[0.05, 0, 0], [-0.05, 0, 0]]
    model = SVC(kernel="linear", C=np.inf).fit(X * unit, X[:, 0] > 0)
    assert_allclose(model.margin_, 0.1 * unit, rtol=3e-3)
    assert np.min(model.decision_function(X * unit) * np.sign(X[:, 0])) > 0.998


@pytest.mark.parametrize(("machine", "tube"), [(SVR, 0.1), (NuSVR, 0)])
def test_regression_without_a_limit_on_C_fits_every_row(machine, tube):
    X, y = problem(machine)
    assert np.abs(machine(C=np.inf, gamma=1).fit(X, y).predict(X) - y).max() < tube + 1e-3


@pytest.mark.parametrize("machine", [SVC, NuSVC, SVR, NuSVR])
def test_the_margin_is_two_over_the_length_of_w(machine):
    model = machine(kernel="linear").fit(*problem(machine, 90, 3, noise=0.2))
    assert_allclose(model.margin_, 2 / np.linalg.norm(model.coef_, axis=1), rtol=1e-6)


def test_the_support_vectors_bound_the_leave_one_out_errors():
    X, y = problem(SVC, 60, noise=0.3)
    model = SVC(C=10, gamma=0.1)
    wrong = np.flatnonzero(cross_val_predict(model, X, y, cv=LeaveOneOut()) != y)
    model.fit(X, y)
    assert set(wrong) <= set(model.support_)
    assert 0 < len(wrong) / 60 <= model.loo_bound_ == len(model.support_) / 60 < 0.6


@every_machine
@pytest.mark.parametrize("n_rows", [100, 6000])
def test_max_iter_stops_the_fit_and_says_so(machine, n_rows):
    with pytest.warns(ConvergenceWarning, match="max_iter=5.*gap reached") as caught:
        model = machine(max_iter=5).fit(*problem(machine, n_rows))
    assert caught[0].filename == __file__
    assert model.fit_status_ == 1
    assert np.max(model.n_iter_) == 5
    assert np.max(model.optimality_gap_) > model.tol


def test_max_iter_may_be_any_size():
    assert SVC(max_iter=10**30).fit(*problem(SVC)).fit_status_ == 0


def test_the_gap_reported_is_the_gap_reached():
    X, y = problem(SVC, 500)
    with pytest.warns(ConvergenceWarning):
        model = SVC(max_iter=100).fit(X, y)
    assert_allclose(model.optimality_gap_, optimality_gap(model, X, y), rtol=1e-6)


@every_machine
def test_max_time_stops_the_fit_with_a_usable_model(machine):
    X, y = problem(machine, 8000, noise=3)
    with pytest.warns(ConvergenceWarning, match="max_time=1e-09.*gap reached"):
        model = machine(max_time=1e-9, gamma=5).fit(X, y)
    assert model.fit_status_ == 1
    assert np.isfinite(scores(model, X[:50])).all()


@every_machine
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_warm_start_saves_steps_and_reaches_the_optimum(machine, n_classes):
    X, y = problem(machine, 600, n_classes, noise=0.3)
    model = machine(warm_start=True)
    cold = np.sum(model.fit(X, y).n_iter_)
    assert np.sum(model.fit(X, y).n_iter_) < cold / 4
    name = "nu" if hasattr(model, "nu") else "C"
    for value in 0.7, 0.3:
        assert_optimal(model.set_params(**{name: value}).fit(X, y), X, y)


@every_machine
def test_a_warm_start_from_other_data_does_no_harm(machine):
    model = machine(warm_start=True)
    for seed, (n_rows, n_classes) in enumerate([(90, 2), (90, 2), (90, 3), (90, 3), (60, 3)]):
        X, y = problem(machine, n_rows, n_classes, seed=seed)
        weights = 1.0 * (np.arange(n_rows) % 7 != seed)
        assert_optimal(model.fit(X, y, weights), X, y, weights)


@every_machine
def test_only_verbose_draws_a_bar(machine, capsys):
    X, y = problem(machine, 90, 3)
    machine().fit(X, y)
    assert capsys.readouterr() == ("", "")
    machine(verbose=True).fit(X, y)
    out, err = capsys.readouterr()
    assert not out
    assert f"Fitting {machine.__name__}" in err
    assert "100%" in err


@every_machine
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
def test_a_model_answers_from_its_fitted_state_alone(machine, kernel):
    X, y = problem(machine, 1100, 3)
    training_rows = X.copy()
    model = machine(kernel=kernel).fit(training_rows, y)
    before = scores(model, X)
    training_rows[:] = 0
    model.set_params(kernel="precomputed", gamma=9, degree=1, coef0=4)
    if hasattr(model, "multiclass"):
        model.set_params(multiclass="ovr")
    assert_array_equal(scores(model, X), before)
    assert_array_equal(scores(pickle.loads(pickle.dumps(model)), X), before)


@every_machine
@pytest.mark.parametrize("shape", ["narrow", "mostly zero", "wide", "wide sparse"])
def test_a_row_scores_the_same_alone_as_in_company(machine, shape):
    X, y = problem(machine, 1100, shape=shape)
    model = machine().fit(X, y)
    alone = [scores(model, X[row : row + 1])[0] for row in range(10)]
    assert_allclose(alone, scores(model, X)[:10], atol=model.tol)


@every_classifier
def test_break_ties_follows_the_decision_function(machine):
    X, y = blobs(120, 6, spread=0.3)
    new, model = blobs(2000, 6, seed=1)[0], machine(kernel="linear").fit(X, y)
    by_scores = model.decision_function(new).argmax(axis=1)
    assert np.any(model.predict(new) != by_scores)
    assert_array_equal(model.set_params(break_ties=True).predict(new), by_scores)


@pytest.mark.parametrize(
    "model", [SVC(), SVC(kernel="linear"), SVC(probability=True), SVR()], ids=repr
)
def test_the_memory_of_a_prediction_does_not_grow_with_the_rows(model):
    model.set_params(n_jobs=1).fit(*blobs(300, 10, width=8, spread=3))
    X = blobs(400_000, 10, width=8, spread=3)[0].astype(np.float32)
    model.predict(X[:70_000])

    def peak_beyond_output(rows):
        tracemalloc.start()
        try:
            output = model.predict(rows)
            return tracemalloc.get_traced_memory()[1] - output.nbytes
        finally:
            tracemalloc.stop()

    assert peak_beyond_output(X) < 1.1 * peak_beyond_output(X[:131_072]) + 1e5
