"""The linear models' ways with many features, each against a plain solution."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score

from gramian import LSSVC, LSSVR, LogisticClassifier, Tuned
from gramian.estimators.least_squares import base
from gramian.solvers.linear import fit
from gramian.solvers.lssvm import dual, primal


def words(n_rows, width, n_classes=3):
    rng = np.random.default_rng(0)
    X = sparse.random_array((n_rows, width), density=12 / width, format="csr", rng=rng)
    return X, (X @ rng.normal(size=(width, n_classes))).argmax(axis=1), rng.lognormal(size=n_rows)


def forbid_factors(monkeypatch):
    monkeypatch.delattr(dual, "DualFactored")
    monkeypatch.delattr(primal, "PrimalFactored")


@pytest.mark.parametrize("width", [1500, 30_000])
def test_large_sparse_least_squares_needs_no_factorisation(width, monkeypatch):
    X, y, weights = words(3000, width)
    weights[::50] = 0
    forbid_factors(monkeypatch)
    model = LSSVC(kernel="linear", C=0.3).fit(X, y, weights)
    plain = Ridge(1 / 0.3, tol=1e-12).fit(X, 2 * np.eye(3)[y] - 1, weights)
    assert_allclose(model.decision_function(X), plain.predict(X), atol=1e-6)
    assert_allclose((model.dual_coef_ @ model.support_vectors_).toarray(), plain.coef_, atol=1e-6)


@pytest.mark.parametrize("steps", [2, 5000])
@pytest.mark.parametrize("shape", [(150, 40), (40, 150)])
def test_steps_or_the_factorisation_after_them_give_the_same_model(steps, shape, monkeypatch):
    rng = np.random.default_rng(1)
    X = rng.normal(size=shape) + 1e4
    y = np.column_stack((X[:, 0] + rng.normal(size=len(X)), np.full(len(X), 3.0)))
    monkeypatch.setattr(base, "steps_worth_trying", lambda *_: steps)
    assert_allclose(LSSVR(kernel="linear").fit(X, y).predict(X), Ridge().fit(X, y).predict(X), 1e-8)


def test_steps_fit_and_tune_what_memory_could_not_factorise(monkeypatch, set_memory):
    X, y, _ = words(6000, 9000)
    set_memory(50_000_000)
    forbid_factors(monkeypatch)
    tuned = Tuned(LSSVR(kernel="linear"), {"C": [0.5]}, KFold(2), scale=False).fit(X, y)
    plain = cross_val_score(Ridge(2, tol=1e-10), X, y, cv=KFold(2))
    assert_allclose(tuned.best_score_, plain.mean(), atol=1e-6)
    with pytest.raises(ValueError, match="MB of memory"):
        tuned.best_estimator_.predict_interval(X[:1])


@pytest.mark.parametrize("offset", [0, 20, 1e7])
def test_the_primal_form_is_exact_near_the_origin_and_far_from_it(offset):
    rng = np.random.default_rng(2)
    X, weights = rng.normal(size=(9000, 20)), rng.lognormal(size=9000)
    y = X[:, :2] + rng.normal(size=(9000, 2))
    model = LSSVR(kernel="linear").fit(X + offset, y, weights)
    assert_allclose(model.coef_, Ridge().fit(X, y, weights).coef_, atol=1e-9)


@pytest.mark.filterwarnings("error")
def test_an_overflow_in_any_row_of_the_primal_form_names_the_remedy():
    with pytest.raises(ValueError, match="scaling"):
        LSSVR(kernel="linear").fit([[1.0], [2.0], [1e200]], [0, 1, 2])


@pytest.mark.parametrize("n_classes", [2, 3])
def test_logistic_regression_in_the_span_of_wide_rows(n_classes, monkeypatch):
    rng = np.random.default_rng(3)
    X, y = rng.normal(size=(120, 600)) + 3, rng.integers(n_classes, size=120)
    X[1], widths, weights = X[0], [], rng.lognormal(size=120)
    design_for = fit.design_for
    noted = lambda rows, *rest: widths.append(rows.shape[1]) or design_for(rows, *rest)  # noqa: E731
    monkeypatch.setattr(fit, "design_for", noted)
    model = LogisticClassifier(tol=1e-12).fit(X, y, weights)
    plain = LogisticRegression(solver="newton-cg", tol=1e-12).fit(X, y, weights)
    assert_allclose(model.coef_, plain.coef_, atol=1e-6)
    assert_allclose(model.predict_proba(X), plain.predict_proba(X), atol=1e-6)
    # One vast column would drown the others in the rows' products.
    LogisticClassifier().fit(X * np.r_[1e8, np.ones(599)], y)
    assert widths == [118, 600]


@pytest.mark.parametrize("n_classes", [3, 7])
def test_logistic_regression_on_many_sparse_columns(n_classes):
    X, y, weights = words(2500, 20_000, n_classes)
    model = LogisticClassifier(tol=1e-12).fit(X, y, weights)
    plain = LogisticRegression(solver="newton-cg", tol=1e-10).fit(X, y, weights)
    assert_allclose(model.coef_, plain.coef_, atol=1e-4)
