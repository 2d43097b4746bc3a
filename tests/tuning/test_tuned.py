import numpy as np
import pytest
from sklearn import svm
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits, load_iris, make_classification, make_friedman1
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, recall_score
from sklearn.model_selection import StratifiedKFold
from sklearn.utils.estimator_checks import parametrize_with_checks

import gramian
from gramian import LSSVC, LSSVR, SVC, SVR, LogisticClassifier, OneClassSVM, Tuned
from gramian.solvers.calibration import apply_softmax, fit_softmax

CLASSIFIERS = [SVC(), LSSVC(), LogisticClassifier()]


@parametrize_with_checks(
    [Tuned(SVC(), {"C": [1, 10]}), Tuned(SVR(), {"C": [1, 10]}), Tuned(LSSVC())]
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_probabilities_are_as_good_as_scikit_learns():
    X, y = load_digits(return_X_y=True)
    tuned = Tuned(SVC(), {"C": [10]}, scale=False).fit(X[:1200:2], y[:1200:2])
    peer = CalibratedClassifierCV(svm.SVC(C=10), ensemble=False).fit(X[:1200:2], y[:1200:2])
    ours, theirs = (log_loss(y[1::2], model.predict_proba(X[1::2])) for model in (tuned, peer))
    assert ours < 1.02 * theirs


def test_the_softmax_recovers_known_odds():
    rng = np.random.default_rng(0)
    evidence, truth = rng.normal(size=(20000, 3)), np.array([1.5, 0.5, 0, -0.5])
    labels = (apply_softmax(evidence, truth).cumsum(1) < rng.random((20000, 1))).sum(1)
    np.testing.assert_allclose(fit_softmax(evidence, labels, np.ones(20000)), truth, atol=0.05)


@pytest.mark.parametrize("estimator", CLASSIFIERS)
def test_class_weights_are_respected(estimator):
    X, y = make_classification(1200, 5, weights=[0.9], class_sep=0.5, random_state=0)
    recalls = []
    for weight in None, "balanced":
        tuned = Tuned(clone(estimator).set_params(class_weight=weight)).fit(X[:400], y[:400])
        assert (tuned.predict(X) == tuned.predict_proba(X).argmax(1)).all()
        recalls.append(recall_score(y[400:], tuned.predict(X[400:])))
    assert recalls[1] > recalls[0] + 0.15


@pytest.mark.parametrize("estimator", CLASSIFIERS)
@pytest.mark.parametrize(
    ("counts", "note"),
    [((1, 1, 1), "nothing was tuned"), ((3, 3, 3), "used 3"), ((20, 20, 1), "never held out")],
)
def test_small_classes(estimator, counts, note):
    y = np.repeat(["a", "b", "c"], counts)
    X = np.random.default_rng(0).normal(size=(len(y), 3)) + 20 * (y[:, None] == ["a", "b", "c"])
    tuned = Tuned(estimator).fit(X, y)
    assert note in " ".join(tuned.notes_)
    assert tuned.score(X[:-1], y[:-1]) == 1
    np.testing.assert_allclose(tuned.predict_proba(X).sum(1), 1)


@pytest.mark.parametrize("estimator", CLASSIFIERS)
def test_a_class_of_no_weight_leaves_the_others_alone(estimator):
    X, y = load_iris(return_X_y=True)
    tuned = Tuned(estimator).fit(X, y, sample_weight=y != 0)
    assert tuned.score(X[y != 0], y[y != 0]) > 0.93


@pytest.mark.parametrize("estimator", CLASSIFIERS)
@pytest.mark.parametrize("names", [["c", "a", "b"], [7, -1, 1]])
def test_scores_do_not_depend_on_what_the_classes_are_called(estimator, names):
    X, y = load_iris(return_X_y=True)
    tuned = Tuned(estimator, {"C": [10]}).fit(X, np.array(names)[y])
    assert tuned.best_score_ > 0.9
    assert tuned.validation_error_ == pytest.approx(1 - tuned.best_score_)


def test_a_scorer_of_probabilities_gets_calibrated_ones():
    X, y = load_iris(return_X_y=True)
    assert -0.25 < Tuned(SVC(), scoring="neg_log_loss").fit(X, y).best_score_ < -0.03


def test_several_targets():
    X, y = make_friedman1(200, 5, random_state=0)
    Y = np.column_stack((y, 1e6 * X[:, 0]))
    assert Tuned(LSSVR()).fit(X[:150], Y[:150]).score(X[150:], Y[150:]) > 0.95


def test_a_novelty_detector_is_tuned_against_labels():
    X = np.random.default_rng(0).normal(size=(300, 2))
    y = np.where(np.hypot(*X.T) < 2, 1, -1)
    assert Tuned(OneClassSVM(), scoring="accuracy").fit(X, y).score(X, y) > 0.9
    with pytest.raises(ValueError, match="give scoring"):
        Tuned(OneClassSVM()).fit(X, y)


def test_the_result_does_not_depend_on_the_threads():
    X, y = load_iris(return_X_y=True)
    one, three = (Tuned(CLASSIFIERS, n_jobs=n).fit(X, y) for n in (1, 3))
    assert one.cv_results_["params"] == three.cv_results_["params"]
    np.testing.assert_allclose(one.predict_proba(X), three.predict_proba(X), atol=1e-9)


@pytest.mark.parametrize("estimator", [*CLASSIFIERS, CLASSIFIERS, SVR(), LSSVR()])
def test_saving_leaves_out_only_what_the_search_needs(estimator, tmp_path):
    X, y = load_iris(return_X_y=True)
    tuned = Tuned(estimator, cv=StratifiedKFold(3)).fit(X, y)
    gramian.save(tuned, tmp_path / "model")
    loaded = gramian.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict(X), tuned.predict(X))
    assert (loaded.cv, loaded.best_params_) == (None, tuned.best_params_)
    assert repr(loaded.estimator) == repr(estimator)


def test_a_foreign_winner_is_refused_by_name(tmp_path):
    tuned = Tuned(LogisticRegression(), {"alpha": [1]}).fit(*load_iris(return_X_y=True))
    with pytest.raises(ValueError, match="LogisticRegression"):
        gramian.save(tuned, tmp_path / "model")


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Tuned(SVC), "needs an estimator"),
        (Tuned([SVC(), SVR()]), "all classifiers or all regressors"),
        (Tuned(SVC(), scale="rows"), "'scale' parameter"),
        (Tuned(SVC(), {"c": [1]}), "Invalid parameter 'c'"),
        (Tuned(SVC(), {"C": 1}), "grid must be"),
        (Tuned(SVC(), {"C": [-1]}), "'C' parameter"),
        (Tuned(SVC(), scoring=["f1", "accuracy"]), "one scorer"),
    ],
)
def test_mistakes_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*load_iris(return_X_y=True))
    assert not hasattr(model, "classes_")
