"""A low-rank fit has no closed-form folds, so a search must refit it."""

import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV, StratifiedKFold

from gramian import LSSVC, KernelFisher, LogisticClassifier, Tuned


@pytest.mark.parametrize("family", [LSSVC, KernelFisher, LogisticClassifier])
def test_a_grid_over_a_low_rank_model_equals_refits(family):
    X, y = make_classification(240, 8, n_informative=6, n_clusters_per_class=4, random_state=0)
    X, y = X[y.argsort()], y[y.argsort()]  # the search's order, so the landmarks are the same
    model, grid, cv = family(kernel="rbf", n_centers=20), {"C": [1, 100]}, StratifiedKFold(3)
    ours = Tuned(model, grid, cv, scale=False).fit(X, y).cv_results_["mean_test_score"]
    assert_allclose(ours, GridSearchCV(model, grid, cv=cv).fit(X, y).cv_results_["mean_test_score"])
