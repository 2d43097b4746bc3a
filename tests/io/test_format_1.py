"""Files written in format 1 must open in every release, so those in format_1/ never change."""

from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gramian

X = np.sin(np.arange(60.0) ** 2).reshape(30, 2)
LABELS = np.array(["low", "middle", "high"])[np.digitize(X.sum(axis=1), [-0.5, 0.5])]
PEOPLE = X[:, 0].argsort().argsort() // 3

# How each stored model was fitted.
RECIPES = {
    "pipeline": lambda: make_pipeline(
        StandardScaler(), gramian.SVC(probability=True, random_state=0)
    ).fit(X, LABELS),
    "sparse_linear_svr": lambda: gramian.SVR(kernel="linear").fit(sparse.csr_array(X), X[:, 0]),
    "one_class": lambda: gramian.OneClassSVM().fit(X),
    "lssvr": lambda: gramian.LSSVR().fit(X, X[:, 0]),
    "logistic": lambda: gramian.LogisticClassifier().fit(X, LABELS),
    "tuned": lambda: gramian.Tuned(gramian.LSSVC(), {"C": [10]}, cv=3).fit(X, LABELS),
    "kernel_fisher": lambda: gramian.KernelFisher().fit(X, LABELS),
    "rbf_network": lambda: gramian.RBFNetworkClassifier(max_iter=0).fit(X, LABELS),
    "rbf_regressor": lambda: gramian.RBFNetworkRegressor(max_iter=0).fit(X, X[:, 0]),
    "adaboost": lambda: gramian.AdaBoostReg(n_estimators=6, max_iter=0).fit(X, LABELS),
    "adaboost_clones": lambda: gramian.AdaBoostReg(gramian.LSSVC(), n_estimators=2).fit(X, LABELS),
    "low_rank": lambda: gramian.LSSVC(n_centers=10, landmarks="kmeans").fit(X, LABELS),
    "photos": lambda: gramian.PhotoFeatures((6, 10)).fit(X.reshape(1, 60)),
    "verifier": lambda: gramian.PairVerifier("plda", 0.3, shrinkage=0.1).fit(X, PEOPLE),
    "gallery": lambda: gramian.Gallery(RECIPES["verifier"](), 0.3).enroll(X[::2], PEOPLE[::2]),
    "images": lambda: gramian.ImageFeatures((6, 10)).fit(X.reshape(1, 60)),
}


@pytest.mark.parametrize(
    ("name", "method"),
    [
        ("pipeline", "predict_proba"),
        ("sparse_linear_svr", "predict"),
        ("one_class", "decision_function"),
        ("lssvr", "predict"),
        ("logistic", "predict_proba"),
        ("tuned", "predict_proba"),
        ("kernel_fisher", "predict_proba"),
        ("rbf_network", "decision_function"),
        ("rbf_regressor", "predict"),
        ("adaboost", "decision_function"),
        ("adaboost_clones", "decision_function"),
        ("low_rank", "decision_function"),
        ("photos", "transform"),
        ("gallery", "distances"),
        ("images", "transform"),
    ],
)
def test_a_stored_model_answers_as_a_fresh_fit_does(name, method):
    stored = gramian.load(Path(__file__).parent / "format_1" / f"{name}.gramian")
    rows = X.reshape(-1, stored.n_features_in_)
    expected = getattr(RECIPES[name](), method)(rows)
    np.testing.assert_allclose(getattr(stored, method)(rows), expected, atol=0.05)


def test_a_stored_gallery_keeps_its_thresholds():
    stored = gramian.load(Path(__file__).parent / "format_1" / "gallery.gramian")
    fresh = RECIPES["gallery"]()
    assert stored.identify(X).tolist() == fresh.identify(X).tolist()
    expected = fresh.verifier_.probability(X, X[::-1])
    np.testing.assert_allclose(stored.verifier_.probability(X, X[::-1]), expected, atol=0.05)
