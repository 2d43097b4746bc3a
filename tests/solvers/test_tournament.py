"""The tournament names the same class as the full vote."""

import numpy as np
import pytest
from scipy import sparse

from gramian import SVC
from gramian.estimators.svm import svc
from tests.support import SHAPES, blobs, rows_of, target_for


def predictions(model, X, monkeypatch, *, by_tournament):
    monkeypatch.setattr(svc, "worth_a_tournament", lambda *_: by_tournament)
    return model.predict(X)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("kernel", ["poly", "rbf", "laplacian"])
@pytest.mark.parametrize("break_ties", [False, True])
def test_any_layout(shape, kernel, break_ties, monkeypatch):
    X = rows_of(shape, 1000)
    y = np.array(list("abcdefgh"))[target_for(SVC, X, 8)]
    model = SVC(kernel=kernel, C=10, coef0=1, break_ties=break_ties).fit(X[:300], y[:300])
    expected = predictions(model, X, monkeypatch, by_tournament=False)
    assert np.array_equal(predictions(model, X, monkeypatch, by_tournament=True), expected)


def test_a_class_without_support_vectors_and_sparse_rows(monkeypatch):
    X, y = blobs(600, 12)
    model, new = SVC().fit(X, y, y != 4), sparse.csr_array(blobs(3000, 12)[0])
    expected = predictions(model, new, monkeypatch, by_tournament=False)
    assert np.array_equal(predictions(model, new, monkeypatch, by_tournament=True), expected)
