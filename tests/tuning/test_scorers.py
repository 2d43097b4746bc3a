"""`predict` delivers what `scoring` asked for, whatever the size of the folds."""

import numpy as np
import pytest
from sklearn import metrics, svm
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import LeaveOneOut, TunedThresholdClassifierCV, cross_val_predict

import gramian
from gramian import LSSVR, SVC, SVR, LogisticClassifier, Tuned


def imbalanced(*shares):
    X, y = make_classification(
        4000, 6, n_informative=4, n_classes=len(shares), weights=list(shares), class_sep=0.5,
        n_clusters_per_class=1, flip_y=0.02, random_state=1,
    )  # fmt: skip
    return X[:1000], y[:1000], X[1000:], y[1000:]


def own_f1(model, X, y):
    return metrics.f1_score(y, model.predict(X))


@pytest.mark.parametrize("grid", [None, {"C": [1]}])
@pytest.mark.parametrize("scoring", ["f1", "balanced_accuracy", own_f1])
def test_the_cut_off_does_as_well_as_scikit_learns(scoring, grid):
    X, y, X_new, y_new = imbalanced(0.95, 0.05)
    model = Tuned(LogisticClassifier(), grid, scoring=scoring).fit(X, y)
    chances = model.predict_proba(X_new)[:, 1]
    metric = metrics.balanced_accuracy_score if scoring == "balanced_accuracy" else metrics.f1_score
    peer = TunedThresholdClassifierCV(LogisticRegression(), scoring=metrics.make_scorer(metric))
    best = metric(y_new, peer.fit(X, y).predict(X_new))
    assert model.score(X_new, y_new) == metric(y_new, model.predict(X_new)) > best - 0.05
    assert (model.predict(X_new) == (chances > model.threshold_)).all()
    assert (model.predict(X_new) == (model.decision_function(X_new) > 0)).all()
    assert chances.mean() == pytest.approx(y_new.mean(), abs=0.02)


def test_more_classes_get_offsets():
    X, y, X_new, y_new = imbalanced(0.9, 0.05, 0.05)
    plain, tuned = (Tuned(SVC(), scoring=s).fit(X, y) for s in (None, "balanced_accuracy"))
    before = metrics.balanced_accuracy_score(y_new, plain.predict(X_new))
    assert tuned.score(X_new, y_new) > before + 0.05
    assert not plain.offsets_.any()


def test_recall_is_not_won_by_flagging_every_row():
    X, y, X_new, _ = imbalanced(0.7, 0.3)
    assert 0.15 < Tuned(SVC(), scoring="recall").fit(X, y).predict(X_new).mean() < 0.5


def test_libsvm_export_keeps_the_cut_off_and_the_probabilities(tmp_path):
    X, y, X_new, _ = imbalanced(0.95, 0.05)
    model = Tuned(SVC(), {"C": [1]}, scale=False, scoring="balanced_accuracy").fit(X, y)
    gramian.export(model, tmp_path / "model.libsvm")
    exported = gramian.load(tmp_path / "model.libsvm")
    assert (exported.predict(X_new) == model.predict(X_new)).mean() > 0.999
    unflagged = model.predict(X_new) == 0
    chances = (m.predict_proba(X_new[unflagged]) for m in (exported, model))
    np.testing.assert_allclose(*chances, atol=1e-3)


def explained(model, X, y):
    return metrics.explained_variance_score(y, model.predict(X))


@pytest.mark.parametrize("scoring", ["explained_variance", explained])
def test_tiny_folds_are_pooled(scoring):
    X, y = np.hsplit(np.random.default_rng(0).normal(size=(20, 4)), [3])
    model = Tuned(Ridge(), cv=LeaveOneOut(), scale=False, scoring=scoring).fit(X, y[:, 0])
    pooled = cross_val_predict(Ridge(), X, y[:, 0], cv=LeaveOneOut())
    assert model.best_score_ == pytest.approx(metrics.explained_variance_score(y, pooled))
    assert Tuned(LSSVR(), cv=LeaveOneOut(), scoring=scoring).fit(X, y[:, 0]).best_score_ < 0.5


@pytest.mark.parametrize("scoring", ["roc_auc_ovr", "neg_log_loss"])
def test_scorers_that_want_every_class_pass_over_stray_labels(scoring):
    X, y, _, _ = imbalanced(0.4, 0.3, 0.3)
    y[:2] = 7, 8
    assert np.isfinite(Tuned(SVC(), {"C": [1]}, scoring=scoring).fit(X, y).best_score_)


def test_a_candidate_that_the_scorer_rejects_loses():
    X = np.random.default_rng(0).uniform(0, 6, (100, 1))
    model = Tuned(SVR(), scoring="neg_mean_squared_log_error").fit(X, np.exp(X[:, 0]))
    assert np.isnan(model.cv_results_["mean_test_score"]).any()
    assert model.best_score_ > -0.5


@pytest.mark.parametrize("kind", [SVC, svm.SVC])
@pytest.mark.parametrize("shares", [(0.4, 0.3, 0.3), (0.25,) * 4])
def test_scores_by_pair_are_read_as_such(kind, shares):
    X, y, X_new, _ = imbalanced(*shares)
    ovr, ovo = (
        Tuned(kind(decision_function_shape=shape), {"C": [1]}, scoring="top_k_accuracy").fit(X, y)
        for shape in ("ovr", "ovo")
    )
    assert ovo.best_score_ == ovr.best_score_
    np.testing.assert_allclose(ovo.predict_proba(X_new), ovr.predict_proba(X_new))


def test_weights_reach_just_the_scorers_that_take_them():
    X, y, _, _ = imbalanced(0.5, 0.5)
    weights = 1.0 + y

    def mean_weight(model, X, y, sample_weight=None):
        return np.mean(sample_weight)

    def best(scoring):
        return Tuned(SVC(), {"C": [1]}, scoring=scoring).fit(X, y, weights).best_score_

    assert best(mean_weight) == pytest.approx(weights.mean())
    assert best(metrics.make_scorer(lambda y, answers: np.mean(y))) == pytest.approx(y.mean())


@pytest.mark.filterwarnings("error::FutureWarning")
def test_scikit_learns_logistic_regression_is_searched_by_alpha():
    X, y, _, _ = imbalanced(0.5, 0.5)
    assert list(Tuned(LogisticRegression()).fit(X, y).best_params_) == ["alpha"]
    assert not Tuned(LogisticRegression(alpha=0.5)).fit(X, y).best_params_
