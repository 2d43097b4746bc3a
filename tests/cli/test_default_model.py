"""`gramian train` with no options, and what the other commands say of its blends."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import gramian
from gramian.cli.app import main
from tests.blends import spectra, steps_and_waves

X, HEIGHT = steps_and_waves(400)
KIND = np.where(np.median(HEIGHT) < HEIGHT, "high", "low")
TABLE = pd.DataFrame(X).add_prefix("x")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A table of numbers and one of classes, each with its test rows and its model."""
    folder = tmp_path_factory.mktemp("blends")
    for name, y in {"height": HEIGHT, "kind": KIND}.items():
        TABLE.assign(y=y)[:200].to_csv(folder / f"{name}.csv", index=False)
        TABLE.assign(y=y)[200:].to_csv(folder / f"{name}_test.csv", index=False)
        assert main(["train", str(folder / f"{name}.csv"), "-o", str(folder / name)]) == 0
    return folder


def write_spectra(name, n_rows, seed):
    bands, amount = spectra(n_rows, seed)
    table = pd.DataFrame(bands, columns=1100 + 2.5 * np.arange(bands.shape[1]))
    table.assign(amount=amount).to_csv(name, index=False)


def members_in(text):
    lines = re.search(r"^Members.*\n((?:.+\n)+)", text, re.MULTILINE)[1].splitlines()
    header, *rows = (re.split("  +", line) for line in lines)
    return [dict(zip(header, row, strict=True)) for row in rows]


def rmse(run, model, data):
    return json.loads(run(f"evaluate {model} {data} --json").out)["rmse"]


def test_a_blend_wins_and_is_the_python_estimators(run, folder):
    run(f"train {folder}/height.csv -o plain --method lssvm")
    test = folder / "height_test.csv"
    assert rmse(run, folder / "height", test) < 0.6 * rmse(run, "plain", test)
    own = gramian.AutoRegressor().fit(X[:200], HEIGHT[:200])
    predicted = np.array(run(f"predict {folder}/height {test}").lines[1:], float)
    assert_allclose(predicted, own.predict(X[200:]), atol=1e-4)


def test_train_and_inspect_list_the_members_of_the_same_file(run, folder):
    trained = run(f"train {folder}/height.csv -o again")
    assert Path("again").read_bytes() == (folder / "height").read_bytes()
    model = gramian.load("again")
    assert len(model.weights_) > 1
    for text in trained.out, run("inspect again").out:
        assert re.search(rf"Solution +blend of {len(model.weights_)}\n", text)
        assert re.search(rf"Validation score +r2 {model.best_score_:.4f}\n", text)
        assert not re.search("^(Support vectors|Scaling|Tuned|Settings)", text, re.MULTILINE)
        members = members_in(text)
        assert [row["View"] for row in members] == model.views_
        for row, own, weight in zip(members, model.estimators_, model.weights_, strict=True):
            assert (row["Estimator"], row["Kernel"]) == (type(own).__name__, own.kernel)
            assert (row["Weight"], row["Vectors"]) == (f"{weight:.1%}", str(len(own.support_)))
            assert row["Settings"].startswith(f"C={own.C:.4g}, gamma={own.gamma_:.4g}")
    assert text.endswith("does not apply\n")


def test_probabilities_and_the_report_of_a_blend(run, folder):
    model, test = gramian.load(folder / "kind"), folder / "kind_test.csv"
    assert model.cv_results_["estimator"][model.best_index_] == "Blend"
    run(f"predict {folder}/kind {test} --proba -o out.csv")
    table = pd.read_csv("out.csv")
    assert table["prediction"].tolist() == model.predict(X[200:]).tolist()
    assert_allclose(table.iloc[:, 1:], model.predict_proba(X[200:]), atol=1e-6)
    run(f"evaluate {folder}/kind {test} --report report.html")
    page = Path("report.html").read_text(encoding="utf-8")
    assert "The members of auto" in page
    assert f"{model.weights_[0]:.1%}" in page
    assert "Leading member" in page


def test_compare_counts_the_vectors_of_every_member(run, folder):
    command = f"compare {folder}/height.csv --test {folder}/height_test.csv --methods lssvm,auto"
    auto, plain = json.loads(run(f"{command} --json").out)["methods"]
    model = gramian.load(folder / "height")
    assert (auto["name"], auto["settings"], plain["members"]) == ("auto", {}, None)
    assert auto["rmse"] == pytest.approx(rmse(run, folder / "height", folder / "height_test.csv"))
    assert [member["weight"] for member in auto["members"]] == pytest.approx(model.weights_)
    assert auto["n_vectors"] == sum(len(own.support_) for own in model.estimators_) > 200


def test_spectra_are_recognised_unless_the_user_says_otherwise(run):
    write_spectra("nir.csv", 50, 0)
    write_spectra("test.csv", 50, 1)
    found = run("train nir.csv -o found")
    assert "50 rows of 60 features" in found.out
    assert "60 columns were recognised as spectra" in found.err
    assert {"SNV", "first derivative", "second derivative"} & {
        row["View"] for row in members_in(found.out)
    }
    assert "spectra" not in run("train nir.csv -o told --spectra").err
    assert rmse(run, "told", "test.csv") == rmse(run, "found", "test.csv")
    assert "spectra" not in run("train nir.csv -o plain --no-spectra").err
    assert "SNV" not in gramian.load("plain").cv_results_["scaling"]
    assert rmse(run, "found", "test.csv") < 0.5 * rmse(run, "plain", "test.csv")


def test_compare_passes_spectra_to_the_default_model_alone(run):
    write_spectra("nir.csv", 50, 0)
    found = run("compare nir.csv --methods auto,lssvm")
    assert "auto: 60 columns were recognised as spectra" in found.err
    assert members_in(found.out)
    plain = run("compare nir.csv --methods auto,lssvm --no-spectra")
    assert "spectra" not in plain.err
    assert "failed" not in plain.out


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train pets.csv -o new --spectra --method svm", "--spectra does not go with --method svm"),
        ("train pets.csv -o new --no-spectra --set C=1", "--no-spectra does not go with --set C"),
        ("train pets.csv -o new --spectra --image 1x2", "does not go with pictures"),
        ("train words.csv -o new --spectra", "numeric columns"),
        ("compare pets.csv --spectra --methods svm", "--methods that lack auto"),
        ("compare pets.csv --spectra --image 1x2", "does not go with pictures"),
    ],
)
def test_spectra_where_they_cannot_apply(run, write_pets, command, message):
    write_pets()
    Path("words.csv").write_text("size,kind\n" + "small,cat\nlarge,dog\n" * 15)
    assert message in run(command, 2).err.splitlines()[-1]


def test_options_reach_the_default_model(run, folder):
    table = pd.read_csv(folder / "kind.csv")[:90]
    table.assign(owner=np.arange(90) // 3, row=np.arange(90)).to_csv("owned.csv", index=False)
    run(
        "train owned.csv -o model --target y --groups owner --drop x4 --keep row --seed 5 "
        "--class-weight high=2,low=1 --scoring f1_macro --max-time 600 --set cv=3 --set n_jobs=1"
    )
    model = gramian.load("model")
    expected = {"cv": 3, "n_jobs": 1, "random_state": 5, "scoring": "f1_macro", "max_time": 600}
    assert isinstance(model, gramian.AutoClassifier)
    assert expected.items() <= model.get_params().items()
    assert all(own.class_weight == {"high": 2, "low": 1} for own in model.estimators_)
    assert gramian.load_model("model").layout.feature_names == ["x0", "x1", "x2", "x3", "row"]
    assert not model.table_.to_record().unused
