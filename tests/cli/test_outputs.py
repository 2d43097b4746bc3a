"""Each output has the format that its name promises, and `evaluate` allows for groups."""

import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.callback import ScoringMonitor
from sklearn.pipeline import make_pipeline

import gramian
from gramian.io.outputs import workbook
from gramian.studies.statistics import share_interval


@pytest.mark.parametrize(
    ("classes", "cells"), [(("=A1", "007"), ("=A1", "007")), (("3", "-1"), (3, -1))]
)
def test_a_workbook_has_numbers_and_text_but_no_formulas(write_pets, run, classes, cells):
    write_pets(classes)
    run("train pets.csv -o model --method svm")
    keys = ["=1+1", "#N/A", "12", "a\x01b"] * 5
    pd.read_csv("pets.csv").assign(key=keys).to_csv("new.csv", index=False)
    run("predict model new.csv --proba --id key -o out.XLSX")
    header, *rows = openpyxl.load_workbook("out.XLSX").active
    assert [cell.value for cell in header[:2]] == ["key", "prediction"]
    assert [row[0].value for row in rows[:4]] == [*keys[:3], "a_x0001_b"]
    assert [row[1].value for row in rows] == list(cells) * 10
    assert {cell.data_type for row in rows for cell in row} == {"s", "n"}
    assert [row[2].value + row[3].value for row in rows] == pytest.approx([1] * 20)


def test_too_many_rows_leave_no_workbook(pets, run, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_ROWS", 20)
    assert "at most 20 rows" in run("predict model pets.csv -o out.xlsx", 2).err
    assert not Path("out.xlsx").exists()


def test_tsv_has_tabs(pets, run):
    run("predict model pets.csv --proba -o out.tsv")
    assert pd.read_csv("out.tsv", sep="\t")["prediction"].tolist() == pets.labels


@pytest.mark.parametrize(
    "command",
    [
        "predict model pets.csv -o out.parquet",
        "predict model pets.csv -o out.csv.gz",
        "identify model pets.csv -o out.json",
        "evaluate model pets.csv --report out.pdf",
        "compare pets.csv -o out.xlsx",
        "demo digits -o out.png",
        "train pets.csv -o out.onnx",
        "enroll pets.csv -o out.csv",
    ],
)
def test_a_name_of_another_format_is_refused(write_pets, run, command):
    gramian.save(gramian.SVC().fit(*write_pets()), "model")
    assert "end its name in" in run(command, 2).err
    assert not list(Path().glob("out*"))


@pytest.mark.parametrize("name", ["model.gramian", "model.libsvm"])
def test_requests_and_callbacks_are_not_fitted_state(write_pets, name):
    X, y = write_pets(classes=(1, 2))
    with config_context(enable_metadata_routing=True):
        model = make_pipeline(gramian.SVC().set_fit_request(sample_weight=True))
    model.set_callbacks(ScoringMonitor(scoring_train="accuracy"))
    gramian.export(model.fit(X, y), name)
    assert gramian.load(name).predict(X).tolist() == y


@pytest.mark.parametrize("suffix", ["csv", "npz"])
def test_evaluate_finds_the_groups_that_train_was_given(run, suffix):
    rng, patient = np.random.default_rng(0), np.arange(200) // 10
    x = rng.choice([-5, 5], 200) + rng.normal(size=200)

    def write(name, **columns):
        pd.DataFrame(columns).to_csv(f"{name}.csv", index=False)
        np.savez(name, X=columns.pop("x")[:, None], **columns)

    write("train", patient=patient, x=x, y=1 * (x > 0))
    write("test", x=x, y=1 * ((x > 0) == (patient > 3)), patient=patient)
    write("bare", x=x, y=1 * ((x > 0) == (patient > 3)))
    run(f"train train.{suffix} --groups patient --method logistic -o model")
    for name, groups in ("test", patient), ("bare", None):
        scores = json.loads(run(f"evaluate model {name}.{suffix} --json").out)
        assert scores["accuracy_interval"] == pytest.approx(share_interval(patient > 3, groups))


def test_a_scene_is_scored_by_patches_and_without_its_training_pixels(run):
    rng, rows = np.random.default_rng(0), np.indices((40, 20))[0]
    truth = 1 + rng.integers(2, size=rows.shape)
    np.save("cube.npy", 10 * truth[..., None] + rng.normal(size=(40, 20, 5)))
    np.save("train.npy", truth * (rows < 4))
    np.save("whole.npy", np.where(rows < 31, truth, 3 - truth))  # one field is all wrong
    run("train cube.npy --labels train.npy --method logistic -o model")
    scores = json.loads(run("evaluate model cube.npy --labels whole.npy --json").out)
    assert (scores["rows"], scores["accuracy"]) == (720, 0.75)
    assert np.ptp(scores["accuracy_interval"]) > 0.3  # 0.06 for independent pixels
