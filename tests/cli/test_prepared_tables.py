import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gramian

N = 60
SIDE = np.arange(N) // (N // 2)


@pytest.fixture
def shop():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "n": range(N),
            "size": np.where(np.arange(N) == 4, np.nan, rng.normal(size=N)),
            "colour": np.array(["red", "blue"])[SIDE],
            "zip": rng.integers(10_000, 10_020, N),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.permutation(N), "D"),
            "kind": np.array(["cat", "dog"])[SIDE],
        }
    )
    frame.to_csv("shop.csv", index=False)
    return frame


def test_inspect_and_evaluate_show_the_preparation(run, shop):
    run("train shop.csv -o model --method logistic --text zip")
    shown = run("inspect model").out
    assert "1 number, 2 text and 1 date columns; 1 missing cell" in shown
    assert f"gaps filled with {shop['size'].mean():.6g}" in shown
    assert "2 categories: 'blue', 'red'" in shown
    assert "columns at 0," in shown
    shop.assign(kind=shop.kind.str.upper()).to_csv("loud.csv", index=False)
    assert json.loads(run("evaluate model loud.csv --json --report r.html").out)["accuracy"] > 0.9
    assert "1 number, 2 text" in Path("r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("header", [True, False])
def test_a_kept_counter_is_used(run, shop, header):
    shop[["n", "size", "kind"]].to_csv("few.csv", index=False, header=header)
    run("train few.csv -o model --method logistic --keep 0")
    assert gramian.load("model").validation_error_ < 0.1


def test_unseen_categories_are_counted_once(run, shop):
    run("train shop.csv -o model --method logistic")
    shop.assign(colour="teal").to_csv("new.csv", index=False)
    for command in "predict model new.csv --proba", "evaluate model new.csv":
        err = run(command).err
        assert err.count("never saw") == err.count(f"{N} cells of categories") == 1


@pytest.mark.parametrize("columns", [["n", "size", "colour", "day"], ["n", "size", "zip"]])
def test_a_model_of_a_frame_reads_files(run, shop, columns):
    model = gramian.Tuned(gramian.LogisticClassifier()).fit(shop[columns], shop.kind)
    gramian.save(model, "model")
    shop.drop(columns="n").to_csv("new.csv", index=False)
    assert run("predict model new.csv").lines[1:] == model.predict(shop).tolist()


def test_compare_takes_text_and_gaps(run, shop):
    done = run("compare shop.csv --methods logistic --noise")
    assert "failed" not in done.err + done.out
    assert "100.0%" in done.out
    assert "are the training rows" in run("compare shop.csv --test shop.csv", 2).err


def test_a_gallery_takes_complete_numbers_only(run, shop):
    assert "text or a date in 'colour', 'day'" in run("enroll shop.csv -o people", 2).err
    gap = "row 4 (counting from 0) has no value in column 'size'"
    assert gap in run("enroll shop.csv -o people --drop colour,day", 2).err
    assert not Path("people").exists()

    full = shop.fillna(0).assign(kind=[f"person {at // 6}" for at in range(N)])
    full.to_csv("full.csv", index=False)
    for _ in range(2):
        run("enroll full.csv -o people --drop colour,day --method euclidean")
    assert gramian.load("people").verifier_.n_features_in_ == 2
    for command in "identify people shop.csv", "verify people full.csv shop.csv":
        assert gap in run(command, 2).err

    before = Path("people").read_bytes()
    assert "is a gallery" in run("train shop.csv -o people", 2).err
    assert Path("people").read_bytes() == before
