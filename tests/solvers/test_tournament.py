"""The tournament names the same class as the full vote."""

import numpy as np
import pytest
from scipy import sparse

from gramian import SVC
from gramian.runtime.threads import Workers
from gramian.solvers.svm.tournament import Tournament
from tests.support import SHAPES, blobs, rows_of, target_for


def assert_equals_the_full_vote(model, X):
    expansion, choose = model.to_record().expansion, model.score_reader().chooser()
    with Workers() as workers:
        expected = expansion.apply(X, lambda scores: model.classes_[choose(scores)], workers)
        tournament = Tournament(expansion, model.n_support_, workers)
        assert np.array_equal(tournament.winners(X, model.classes_, choose, workers), expected)
    assert np.array_equal(model.predict(X), expected)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("kernel", ["poly", "rbf", "laplacian"])
@pytest.mark.parametrize("break_ties", [False, True])
def test_any_layout(shape, kernel, break_ties):
    X = rows_of(shape, 1000)
    y = np.array(list("abcdefgh"))[target_for(SVC, X, 8)]
    model = SVC(kernel=kernel, C=10, coef0=1, break_ties=break_ties).fit(X[:300], y[:300])
    assert_equals_the_full_vote(model, X)


def test_a_class_without_support_vectors_and_sparse_rows():
    X, y = blobs(600, 12)
    model, new = SVC().fit(X, y, y != 4), sparse.csr_array(blobs(3000, 12)[0])
    assert_equals_the_full_vote(model, new)
