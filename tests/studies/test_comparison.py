import json
import time
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from numba.core.compiler_lock import global_compiler_lock
from scipy import sparse, stats
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

import gramian
from gramian.runtime.clock import working_time
from gramian.studies.methods import Task, suited_methods

RNG = np.random.default_rng(0)
Y = np.arange(120) % 2
X = RNG.normal(size=(120, 3)) + Y[:, None]
PEERS = {"bayes": GaussianNB(), "near": KNeighborsClassifier(1), "dummy": DummyClassifier()}


class Spy(ClassifierMixin, BaseEstimator):
    """Keeps the rows that it is shown, and always answers the first class."""

    fitted: ClassVar[list] = []
    asked: ClassVar[list] = []

    def __init__(self, error=None):
        self.error = error

    def fit(self, X, y):
        if self.error:
            raise self.error("no luck")
        self.classes_ = np.unique(y)
        self.fitted.append((X, y))
        return self

    def predict(self, X):
        self.asked.append(X)
        return np.full(X.shape[0], self.classes_[0])


@pytest.fixture(autouse=True)
def _forget():
    Spy.fitted.clear()
    Spy.asked.clear()


def by_name(result):
    return {outcome.name: outcome for outcome in result.findings.outcomes}


def test_a_named_method_is_tuned_on_the_training_rows_alone():
    result = gramian.compare(X[:80], Y[:80], ["lssvm"], test=(X[80:], Y[80:]))
    model = gramian.Tuned(gramian.LSSVC()).fit(X[:80], Y[:80])
    outcome = by_name(result)["lssvm"]
    np.testing.assert_allclose(outcome.probabilities, model.predict_proba(X[80:]))
    assert outcome.scores["accuracy"] == model.score(X[80:], Y[80:])
    assert outcome.n_vectors == 80
    assert set(outcome.seconds) == {"tuning", "fitting", "predicting"}


def test_p_values_are_corrected_over_all_pairs():
    result = gramian.compare(X, Y, PEERS, test_size=0.5)
    best, second, last = result.findings.outcomes

    def exact(a, b):
        wins, losses = (
            (p.predicted == p.truth) > (q.predicted == q.truth) for p, q in [(a, b), (b, a)]
        )
        return stats.binomtest(wins.sum(), wins.sum() + losses.sum()).pvalue

    assert (best.p_value, last.name) == (None, "dummy")
    assert last.p_value == pytest.approx(3 * exact(best, last))
    assert second.p_value == pytest.approx(exact(best, second))
    assert exact(best, last) < 0.05 < last.p_value
    assert result.answer.endswith("cannot tell it apart from near and dummy.")
    clear = gramian.compare(X + 9 * Y[:, None], Y, PEERS, test_size=0.5)
    assert clear.answer.endswith("It is significantly better than dummy.")


def test_repeated_splits_follow_nadeau_and_bengio():
    outcomes = by_name(gramian.compare(X, Y, {k: PEERS[k] for k in ("bayes", "near")}, n_splits=6))
    bayes, near = (np.array(outcomes[name].split_scores) for name in ("bayes", "near"))
    factor = np.sqrt(1 / 6 + 30 / 90)
    statistic = np.mean(bayes - near) / (np.std(bayes - near, ddof=1) * factor)
    assert outcomes["near"].p_value == pytest.approx(2 * stats.t.sf(statistic, 5))
    expected = stats.t.interval(0.95, 5, near.mean(), near.std(ddof=1) * factor)
    assert outcomes["near"].scores["accuracy_interval"] == pytest.approx(list(expected))


def test_splits_that_agree_do_not_count_a_row_twice():
    result = gramian.compare(X[:20] + 99 * Y[:20, None], Y[:20], GaussianNB(), n_splits=30)
    expected = stats.binomtest(20, 20).proportion_ci(method="wilson")
    assert result.findings.outcomes[0].scores["accuracy_interval"] == pytest.approx(list(expected))


def test_regression():
    y = X[:, 0] + 0.3 * X[:, 1] ** 2
    result = gramian.compare(X, y, [DummyRegressor(), LinearRegression(), "logistic"])
    line, dummy, logistic = result.findings.outcomes
    squares = [(outcome.truth - outcome.predicted) ** 2 for outcome in (line, dummy)]
    assert dummy.p_value == pytest.approx(stats.ttest_rel(*squares).pvalue)
    assert line.scores["r2_interval"][0] < line.scores["r2"] < line.scores["r2_interval"][1]
    assert "only classifies" in logistic.failure


def test_groups_stay_together_in_outer_and_inner_splits():
    groups = np.repeat(np.arange(30), 4)
    rows, labels = np.column_stack([groups, X[groups]]), Y[groups]
    result = gramian.compare(rows, labels, gramian.Tuned(Spy(), scale=False), groups=groups)
    (trained, _), tested = Spy.fitted[-1], Spy.asked[-1]
    assert set(trained[:, 0]) == set(groups) - set(tested[:, 0])
    assert len(Spy.fitted) > 5
    for fold, _ in Spy.fitted:
        assert set(np.unique(fold[:, 0], return_counts=True)[1]) == {4}
    assert "whole groups" in result.findings.test_name


def test_failures_are_reported_and_the_rest_go_on():
    result = gramian.compare(X, Y, {"bad": Spy(RuntimeError), "good": GaussianNB()})
    assert [(o.name, o.failure) for o in result.findings.outcomes] == [
        ("good", None),
        ("bad", "RuntimeError: no luck"),
    ]
    assert "bad failed: RuntimeError: no luck" in repr(result)
    frame = result.to_frame()
    assert frame.loc["good", "accuracy_low"] < frame.loc["good", "accuracy"]
    assert np.isnan(frame.loc["bad", "accuracy"])
    with pytest.raises(ValueError, match=r"every method failed.*no luck"):
        gramian.compare(X, Y, [Spy(ValueError)])
    with pytest.raises(KeyboardInterrupt):
        gramian.compare(X, Y, [Spy(KeyboardInterrupt), GaussianNB()])


def test_every_method_meets_the_same_noise_whether_the_rows_are_sparse_or_dense():
    gramian.compare(X, Y, [Spy(), Spy()], noise=True)
    gramian.compare(sparse.coo_matrix(X), Y, [Spy()], noise=True)
    asked = [rows.toarray() if sparse.issparse(rows) else rows for rows in Spy.asked]
    first, second, third = np.reshape(asked, (3, -1, 30, 3))
    assert len(np.unique(first, axis=0)) > 21
    np.testing.assert_array_equal(first, second)
    np.testing.assert_array_equal(first, third)


def test_sizes_are_drawn_from_the_training_rows():
    outcome = gramian.compare(X, Y, Spy(), test_size=20, sizes=True).findings.outcomes[0]
    assert outcome.sizes.levels.tolist() == [2, 5, 10, 25, 100]
    (whole, _), *samples = Spy.fitted
    assert [len(y) for _, y in samples] == np.repeat([2, 5, 10, 25], 3).tolist()
    for rows, y in samples:
        assert set(rows[:, 0]) <= set(whole[:, 0])
        assert np.ptp(np.bincount(y, minlength=2)) <= 1
    assert outcome.sizes.scores[-1].tolist() == [outcome.scores["accuracy"]] * 3


def test_tiny_data_with_a_class_of_one_row():
    y = ["a", "a", "a", "b", "b", "c"]
    result = gramian.compare(X[:6], y, "svm,logistic", n_splits=2, noise=True, sizes=True)
    record = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert record["classes"] == ["a", "b", "c"]
    assert [method["failure"] for method in record["methods"]] == [None, None]
    assert record["methods"][0]["classes"][2]["recall"] is None


def test_the_answer_says_when_nothing_was_learnt():
    assert "commonest class (50.0%)" in gramian.compare(X, Y, DummyClassifier()).answer
    assert "answering the mean" in gramian.compare(X, X[:, 0], DummyRegressor()).answer
    assert "always answering" not in gramian.compare(X, X[:, 0], LinearRegression()).answer


def test_a_pipeline_gets_its_frame():
    frame = pd.DataFrame({"word": np.array(["no", "yes"])[Y], "x": X[:, 0]}, index=Y + 5)
    encoder = make_column_transformer((OneHotEncoder(), ["word"]))
    result = gramian.compare(frame, pd.Series(Y), make_pipeline(encoder, DecisionTreeClassifier()))
    assert result.findings.outcomes[0].scores["accuracy"] == 1


def test_the_recorded_call_repeats_the_study():
    tree = ExtraTreeClassifier(max_depth=3)
    result = gramian.compare(X, Y, {"it's": tree}, n_splits=3, random_state=np.int64(4))
    names = {"gramian": gramian, "X": X, "y": Y, "ExtraTreeClassifier": ExtraTreeClassifier}
    again = eval(result.findings.command, names)
    assert by_name(again)["it's"].scores == by_name(result)["it's"].scores
    assert tree.random_state is None
    assert not hasattr(tree, "classes_")


def test_the_default_methods_suit_the_size_and_the_task():
    assert len(suited_methods(Task.CLASSIFICATION, 300, 10)[0]) == 10
    names, notes = suited_methods(Task.REGRESSION, 50_000, 10)
    assert names == ["auto", "svm", "svm-linear", "lssvm", "rfm"]
    for name in "svm-poly", "logistic", "kfd", "rbfnet", "adaboost":
        assert name in " ".join(notes)
    names, notes = suited_methods(Task.CLASSIFICATION, 1_000_000, 10)
    assert names == ["auto", "svm-linear", "lssvm", "logistic", "kfd"]
    assert notes[0] == "Left out svm: slow beyond 200,000 training rows; --methods overrides."


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["svn"]}, "no method 'svn'"),
        ({"methods": [GaussianNB]}, "an estimator such as"),
        ({"methods": []}, "no methods"),
        ({"test_size": 1.0}, "test size"),
        ({"methods": GaussianNB(), "image": (2, 2)}, "4 pixels"),
        ({"task": "classify"}, "'classification' or"),
        ({"n_splits": 0}, "number of splits"),
        ({"test": (X, Y)}, "are the training rows"),
        ({"test": (X[:9, :2], Y[:9])}, "same columns"),
        ({"test": (X[:9], Y[:9]), "n_splits": 2}, "nothing to split"),
        ({"groups": np.zeros(120)}, "only one group"),
        ({"split": "blocks"}, "only a cube"),
        ({"random_state": None}, "random_state"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        gramian.compare(X, Y, **options)


def test_the_clock_stands_still_during_compilation():
    with global_compiler_lock:
        before = working_time()
        time.sleep(0.001)
        assert working_time() == before
    assert working_time() > before


def test_timings_stay_out_of_the_model_file(tmp_path):
    model = gramian.Tuned(gramian.LSSVC()).fit(X, Y)
    gramian.save(model, tmp_path / "model")
    assert min(model.search_time_, model.refit_time_) > 0
    assert not hasattr(gramian.load(tmp_path / "model"), "search_time_")


def test_the_default_model_is_the_same_by_name_and_as_an_estimator():
    groups = np.arange(len(Y)) // 4
    outcomes = by_name(gramian.compare(X, Y, ["auto", gramian.AutoClassifier()], groups=groups))
    named, given = outcomes["auto"], outcomes["AutoClassifier"]
    np.testing.assert_allclose(given.probabilities, named.probabilities)
    assert "tuning" in given.seconds
