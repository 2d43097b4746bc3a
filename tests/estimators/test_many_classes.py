"""Thousands of classes fit in little memory, or are refused before any is taken."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC as ForeignSVC  # noqa: N811

from gramian import (
    LSSVC,
    SVC,
    AdaBoostReg,
    KernelFisher,
    LogisticClassifier,
    NuSVC,
    RBFNetworkClassifier,
)
from gramian.estimators.footprint import peak_bytes
from gramian.solvers.linear import curvature, objective


def clusters(n_classes, each=3):
    rng, y = np.random.default_rng(0), np.arange(n_classes * each) % n_classes
    return rng.normal(size=(n_classes, 6))[y] + rng.normal(size=(len(y), 6)) / 20, y


@pytest.fixture
def peak():
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()


@pytest.mark.parametrize(
    "model",
    [
        *(each() for each in (SVC, NuSVC, LSSVC, KernelFisher, RBFNetworkClassifier, AdaBoostReg)),
        SVC(multiclass="ovr"),
        LSSVC(kernel="linear"),
        LogisticClassifier(kernel="rbf"),
        LogisticClassifier(solver="adam"),
    ],
    ids=str,
)
def test_ten_thousand_classes_are_refused_with_the_estimate(model, peak):
    with pytest.raises(ValueError, match=r"needs about [\d,.]+ GB of memory for 10,000 classes"):
        model.fit(*clusters(10_000))
    assert peak() < 20e6


def test_logistic_regression_never_holds_the_scores_of_all_rows(peak):
    X, y = clusters(4000, 2)
    with pytest.warns(ConvergenceWarning):
        LogisticClassifier(max_iter=1, n_jobs=1).fit(X, y)
    assert peak() < 4 * 4000 * len(y)


def test_scores_that_are_computed_again_give_the_same_optimum(monkeypatch):
    X, y = clusters(40, 20)
    kept = LogisticClassifier(tol=1e-12).fit(X, y)
    for module in objective, curvature:
        monkeypatch.setattr(module, "keeps_residuals", lambda *_: False)
    assert_allclose(LogisticClassifier(tol=1e-12).fit(X, y).coef_, kept.coef_, atol=1e-4)


def test_a_foreign_estimator_has_no_estimate():
    assert peak_bytes(ForeignSVC(), 30_000, 6, 10_000) == 0 < peak_bytes(SVC(), 30_000, 6, 10_000)
