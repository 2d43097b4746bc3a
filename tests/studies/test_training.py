import re

import numpy as np
import pytest
from sklearn import metrics

import gramian
from gramian import evaluate, train
from gramian.estimators.table import METHODS
from gramian.io.dataset import Dataset, Layout
from gramian.io.model_file import Model
from gramian.studies.methods import Task, make_steps
from gramian.studies.prediction import predict
from gramian.studies.targets import infer_task
from gramian.studies.wording.summary import count_vectors, summarise

X = np.random.default_rng(0).normal(size=(60, 2))
SIDES = np.where(X[:, 0] > 0, 1, -1)


def dataset(y, X=X):
    return Dataset(X, np.asarray(y), Layout(X.shape[1]))


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (np.arange(30), Task.CLASSIFICATION),
        (np.arange(31), Task.REGRESSION),
        ([1.0, 2.0], Task.CLASSIFICATION),
        ([1.0, 2.5], Task.REGRESSION),
        ([True, False], Task.CLASSIFICATION),
        (["0", "1", "other"], Task.CLASSIFICATION),
        ([f"{code:03}" for code in range(40)], Task.CLASSIFICATION),
    ],
)
def test_the_task_follows_from_the_target(y, task):
    assert infer_task(dataset(y)) == task


@pytest.mark.parametrize("y", [["1.5", "2.5", "NA"], ["1,5", "2,5"], [*map(str, range(40)), "?"]])
def test_measurements_with_a_stray_word_do_not_become_classes(y):
    with pytest.raises(ValueError, match="looks like measurements"):
        infer_task(dataset(y))


@pytest.mark.parametrize("method", METHODS)
def test_every_method_classifies(method):
    assert evaluate(train(dataset(SIDES), method), dataset(SIDES))["accuracy"] > 0.9


@pytest.mark.parametrize("method", [name for name in METHODS if METHODS[name].regressors])
def test_methods_regress(method):
    assert evaluate(train(dataset(X[:, 0]), method), dataset(X[:, 0]))["r2"] > 0.9


def test_settings_override_the_method_and_the_seed_is_passed_on():
    assert make_steps("svm-poly", Task.REGRESSION)[1].estimator.coef0 == 1
    _, tuned = make_steps("svm-poly", Task.CLASSIFICATION, {"coef0": 2}, random_state=7)
    estimator = tuned.estimator
    assert (estimator.kernel, estimator.coef0, estimator.random_state) == ("poly", 2, 7)


def test_a_setting_goes_to_the_steps_that_have_it():
    settings = {"epsilon": 0.3, "C": 2, "scale": False, "deskew": False, "n_jobs": 1}
    features, tuned = make_steps("auto", Task.REGRESSION, settings, image=(4, 4))
    svr, lssvr = tuned.estimator
    assert (svr.epsilon, svr.C, lssvr.C, tuned.scale, features.deskew) == (0.3, 2, 2, False, False)
    assert {step.n_jobs for step in (features, tuned, svr, lssvr)} == {1}
    assert set(tuned.fixed) == {"epsilon", "C"}


def test_what_is_set_stays_fixed_even_at_its_default_and_the_rest_is_tuned():
    tuned = train(dataset(SIDES), "svm", {"C": 1.0}).estimator
    assert tuned.best_estimator_.C == 1
    assert {params.get("C", 1) for params in tuned.cv_results_["params"]} == {1}
    assert len({params["gamma"] for params in tuned.cv_results_["params"]}) > 1


def test_scores_by_class_match_scikit_learn():
    truth = np.random.default_rng(3).integers(3, size=len(X))
    model = Model.of(gramian.SVC(C=10).fit(X, truth))
    predicted, scores = model.estimator.predict(X), evaluate(model, dataset(truth))
    precision, recall, _, rows = metrics.precision_recall_fscore_support(
        truth, predicted, average=None
    )
    accuracy = [np.mean((truth == label) == (predicted == label)) for label in range(3)]
    expected = {"rows": rows, "precision": precision, "recall": recall, "accuracy": accuracy}
    for name, values in expected.items():
        np.testing.assert_allclose([entry[name] for entry in scores["classes"]], values)
    matrix = metrics.confusion_matrix(truth, predicted)
    listed = [matrix[int(pair["label"]), int(pair["predicted"])] for pair in scores["confusions"]]
    assert listed == [pair["rows"] for pair in scores["confusions"]]
    assert listed == sorted(matrix[~np.eye(3, dtype=bool)], reverse=True)[:5]


def test_the_training_error_is_that_of_the_fitted_model():
    y = np.random.default_rng(1).integers(2, size=len(X))
    model = train(dataset(y), "svm-linear")
    assert model.training_error == np.mean(model.estimator.predict(X) != y) > 0
    assert model.validation_error == model.estimator.validation_error_ > 0


def test_regression_scores():
    model = train(dataset(X[:, 0]), "lssvm")
    truth, predicted = X[:, 1], model.estimator.predict(X)
    scores = evaluate(model, dataset(truth))
    assert {key: scores[key] for key in ("rows", "r2", "rmse", "mae")} == pytest.approx(
        {
            "rows": 60,
            "r2": metrics.r2_score(truth, predicted),
            "rmse": np.sqrt(np.mean((truth - predicted) ** 2)),
            "mae": np.mean(np.abs(truth - predicted)),
        }
    )
    assert evaluate(model, dataset([1.5], X[:1]))["r2"] is None


def test_fractions_can_be_classes_on_request():
    model = train(dataset(SIDES / 2), "lssvm", task=Task.CLASSIFICATION)
    assert model.estimator.classes_.tolist() == ["-0.5", "0.5"]
    assert model.training_error < 0.1


def test_class_weights_may_name_classes_as_text():
    model = train(dataset(SIDES), "svm", class_weight={"+1": 3.0, "-1": 0.5})
    assert model.estimator.best_estimator_.class_weight == {1: 3.0, -1: 0.5}


def test_progress_is_drawn_but_not_kept_in_the_model(capsys):
    model = train(dataset(SIDES), "svm", progress=True)
    assert "Predicting" in capsys.readouterr().err
    assert not model.estimator.verbose


def test_labels_are_compared_across_types():
    numbers, texts = dataset(SIDES), dataset(SIDES.astype(str))
    expected = evaluate(train(numbers, "lssvm"), numbers)
    assert (
        evaluate(train(numbers, "lssvm"), texts)
        == evaluate(train(texts, "lssvm"), numbers)
        == expected
    )


def test_unknown_labels_count_as_errors_with_a_warning():
    model = train(dataset(SIDES), "lssvm")
    with pytest.warns(UserWarning, match="1 rows .* '7'"):
        scores = evaluate(model, dataset([1, 7], np.array([[1.0, 0], [1, 0]])))
    assert scores["accuracy"] == 0.5
    by_class = [
        (entry["label"], entry["precision"], entry["recall"]) for entry in scores["classes"]
    ]
    assert by_class == [("-1", None, None), ("1", 0.5, 1), ("7", None, 0)]
    with pytest.raises(ValueError, match="none of the labels"):
        evaluate(model, dataset(SIDES + 10))


def test_long_inputs_are_predicted_in_order():
    model = train(dataset(X[:, 0]), "lssvm")
    rows = np.random.default_rng(2).normal(size=(20_000, 2))
    np.testing.assert_allclose(predict(model, rows), model.estimator.predict(rows), atol=1e-4)


def test_a_bare_estimator_is_evaluated_as_its_model_is():
    model = train(dataset(SIDES), "lssvm")
    assert evaluate(model.estimator, dataset(SIDES)) == evaluate(model, dataset(SIDES))


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        ({}, gramian.AutoClassifier),
        ({"settings": {"cv": 3, "n_jobs": 1, "class_weight": "balanced"}}, gramian.AutoClassifier),
        ({"settings": {"C": 1}}, gramian.Tuned),
        ({"settings": {"scale": "auto"}}, gramian.Tuned),
        ({"settings": {"grid": {"C": [1]}}}, gramian.Tuned),
        ({"image": (4, 4)}, gramian.Tuned),
        ({"pictures": True}, gramian.Tuned),
    ],
)
def test_a_fixed_parameter_or_pictures_ask_for_the_plain_search(options, kind):
    assert type(make_steps("auto", Task.CLASSIFICATION, **options)[1]) is kind


@pytest.mark.parametrize("kind", [gramian.LSSVR, gramian.RFMRegressor])
def test_a_model_in_parts_is_not_described_by_its_landmarks(kind):
    model = kind(part_size=40).fit(X, X[:, 0])
    summary = summarise(Model.of(model))
    assert re.fullmatch(r"in \d+ parts", summary.solution)
    assert summary.n_support is None
    assert count_vectors(model) >= len(X) + model.n_centers_
