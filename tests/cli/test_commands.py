import json
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gramian


def test_train_predict_and_evaluate(run, pets):
    assert pets.training.err == "note: the target is column 2 ('kind'); --target chooses another\n"
    assert "20 rows of 2 features" in pets.training.out
    predicted = run("predict model pets.csv")
    assert (predicted.lines, predicted.err) == (["prediction", *pets.labels], "")
    assert "Accuracy 100.00%" in run("evaluate model pets.csv").out
    assert json.loads(run("evaluate model pets.csv --json").out)["accuracy"] == 1


@pytest.mark.filterwarnings("error")
def test_python_can_use_the_model_on_a_plain_array(pets):
    assert gramian.load("model").predict(pets.X).tolist() == pets.labels


def test_commands_can_use_a_model_from_python(run, pets):
    frame = pd.DataFrame(pets.X[:, ::-1], columns=["height", "width"])
    gramian.save(make_pipeline(StandardScaler(), gramian.SVC()).fit(frame, pets.labels), "model")
    predicted = run("predict model pets.csv")
    assert (predicted.lines[1:], predicted.err) == (pets.labels, "")
    scored = run("evaluate model pets.csv")
    assert "100.00%" in scored.out
    assert "'kind'" in scored.err
    assert "StandardScaler, then SVC" in run("inspect model").out


def test_reordered_columns_without_the_target(run, pets):
    pd.read_csv("pets.csv")[["height", "width"]].to_csv("new.csv", index=False)
    assert run("predict model new.csv -o out.csv").out == ""
    assert Path("out.csv").read_text().split() == ["prediction", *pets.labels]


@pytest.mark.parametrize(
    "classes",
    [("-1", "+1"), ("007", "7"), ("1.0", "2.00"), ("NA", "None"), ("[/b]", "[red]"), ("é", "猫")],
)
def test_labels_come_back_as_written(run, write_pets, classes):
    _, labels = write_pets(classes)
    assert classes[0] in run("train pets.csv -o model --method svm").out
    assert classes[1] in run("inspect model").out
    assert run("predict model pets.csv").lines[1:] == labels
    assert "100.00%" in run("evaluate model pets.csv").out


@pytest.mark.parametrize("method", ["svm", "lssvm", "logistic"])
def test_probabilities(run, write_pets, method):
    write_pets(("=cat", "dog"))
    run(f"train pets.csv -o model --method {method}")
    run("predict model pets.csv --proba -o out.csv")
    table = pd.read_csv("out.csv")
    assert list(table) == ["prediction", "probability_=cat", "probability_dog"]
    assert table["prediction"][:2].tolist() == ["'=cat", "dog"]
    np.testing.assert_allclose(table.iloc[:, 1:].sum(axis=1), 1)
    assert ((table["probability_dog"] > 0.5) == (table["prediction"] == "dog")).all()


def test_options_reach_the_estimator(run, pets):
    run(
        "train pets.csv -o model --method svm-poly --set C=inf --set degree=2 --set gamma=auto "
        "--set verbose=True --seed 5 --class-weight cat=2,dog=1 "
        "--scoring f1_macro --max-time 600"
    )
    expected = {
        "kernel": "poly",
        "C": np.inf,
        "degree": 2,
        "gamma": "auto",
        "verbose": False,
        "random_state": 5,
        "class_weight": {"cat": 2, "dog": 1},
    }
    tuned = gramian.load("model")
    assert expected.items() <= tuned.best_estimator_.get_params().items()
    assert (tuned.scoring, tuned.max_time, tuned.random_state) == ("f1_macro", 600, 5)
    assert "f1_macro 1.0000" in run("inspect model").out


def test_the_same_command_gives_the_same_file(run, pets):
    for name in ("first", "second"):
        run(f"train pets.csv -o {name}")
    assert Path("first").read_bytes() == Path("second").read_bytes()


def test_regression_is_announced_and_can_be_overridden(run, write_pets):
    _, labels = write_pets(("0.5", "1.50"))
    assert "regression" in run("train pets.csv -o model").err
    assert json.loads(run("evaluate model pets.csv --json").out)["r2"] > 0.9
    assert "RMSE" in run("inspect model").out
    assert "regression" not in run("train pets.csv -o model --task classification").err
    assert run("predict model pets.csv").lines[1:] == labels


def test_npz_trains_on_one_part_and_is_scored_on_the_other(run):
    X = np.array([[0, 0], [9, 0], [250, 250], [255, 250]], dtype=np.uint8)
    np.savez("data.npz", X_train=X, y_train=[3, 3, 8, 8], X_test=X[1:3], y_test=[3, 3])
    assert "4 rows" in run("train data.npz -o model").out
    assert run("predict model data.npz").lines == ["prediction", "3", "8"]
    assert json.loads(run("evaluate model data.npz --json").out)["accuracy"] == 0.5


def test_svmlight_with_a_wider_test_file(run):
    Path("train.svm").write_text("+1 1:5\n+1 1:6\n-1 2:5\n-1 2:6\n")
    Path("test.svm").write_text("-1 2:5 7:1\n+1 1:5\n")
    run("train train.svm -o model --method svm-linear")
    predicted = run("predict model test.svm")
    assert predicted.lines == ["prediction", "-1", "+1"]
    assert re.fullmatch("note: ignored 1 values .*\n", predicted.err)


def test_inspect_shows_settings_and_the_three_estimates_side_by_side(run, pets):
    *_, titles, values = (shown := run("inspect model")).lines
    tuned = gramian.load("model")
    share = f"{len(tuned.best_estimator_.support_) / 20:.2%}"
    assert re.split("  +", titles) == ["Training error", "Validation error", "#SV/n"]
    assert [cell.split()[0] for cell in re.split("  +", values)] == ["0.00%", "0.00%", share]
    assert re.search(r"kernel +rbf", shown.out)
    assert "'width', 'height'" in shown.out
    for report in shown.out, pets.training.out:
        assert f"gamma={tuned.best_params_['gamma']:.6g}" in report
        assert re.search(rf"Scaling +{tuned.scaling_}\nValidation score +accuracy 100.00%", report)


@pytest.mark.parametrize(
    ("method", "share"), [("lssvm", "100.00% (vacuous)"), ("logistic", "does not apply")]
)
def test_the_support_share_is_no_bound_for_other_methods(run, write_pets, method, share):
    write_pets()
    run(f"train pets.csv -o model --method {method}")
    assert run("inspect model").lines[-1].endswith(share)


def test_evaluate_lists_classes_and_confusions(run, pets):
    Path("test.csv").write_text("width,height,kind\n0,0,cat\n10,-10,cat\n10,-10,dog\n")
    rows = [line.split() for line in run("evaluate model test.csv").lines]
    assert ["cat", "2", "100.00%", "50.00%", "66.67%", "66.67%"] in rows
    assert rows[-1] == ["cat", "taken", "for", "dog", "1"]
    scores = json.loads(run("evaluate model test.csv --json").out)
    assert scores["confusions"] == [{"label": "cat", "predicted": "dog", "rows": 1}]


def test_the_units_of_a_fixed_gamma_are_told(run, pets):
    command = "train pets.csv -o model --method svm --set gamma=0.25 --set scale="
    assert "gamma=0.25 applies to features each divided" in run(command + "columns").err
    for unscaled in "false", "none":
        assert "gamma" not in run(command + unscaled).err
        assert "0.25, on the features as they are" in run("inspect model").out


def test_image_features_are_part_of_the_model(run):
    data = gramian.datasets.load_digits()
    parts = {"train": slice(0, None, 50), "test": slice(25, None, 50)}
    arrays = {f"{k}_{part}": getattr(data, k)[rows] for part, rows in parts.items() for k in "Xy"}
    np.savez("digits.npz", **arrays)
    trained = run("train digits.npz -o model --method lssvm --image 20x20 --set cells=5")
    assert "ImageFeatures, then LSSVC" in trained.out
    assert re.search(r"cells +5", run("inspect model").out)
    assert json.loads(run("evaluate model digits.npz --json").out)["accuracy"] > 0.88
    assert len(run("predict model digits.npz --proba").lines[0].split(",")) == 11


def test_groups_keep_similar_rows_from_flattering_validation(run):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(40, 3)), columns=list("abc"))
    table = table.assign(owner=range(40), kind=random.integers(2, size=40))
    table = pd.concat([table] * 4)
    table[list("abc")] += 0.01 * random.normal(size=(160, 3))
    table.to_csv("copies.csv", index=False)
    run("train copies.csv -o mixed --method svm")
    assert "3 features" in run("train copies.csv -o apart --method svm --groups owner").out
    assert gramian.load("mixed").best_score_ > 0.95 > 0.8 > gramian.load("apart").best_score_
    assert len(run("predict apart copies.csv").lines) == 161


def test_library_warnings_become_one_line_notes(run, pets):
    notes = run(
        "train pets.csv -o model --target kind --method svm --set max_iter=1"
    ).err.splitlines()
    assert {line[:5] for line in notes} == {"note:"}


def test_bars_are_drawn_on_a_terminal(run, pets, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    predicted = run("predict model pets.csv")
    assert "Predicting" in predicted.err
    assert predicted.lines == ["prediction", *pets.labels]


def test_version_and_help(run):
    assert run("--version").out == f"gramian {gramian.__version__}\n"
    assert "evaluate" in run("").out
    assert "svm-linear" in run("train --help").out
