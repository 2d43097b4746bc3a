"""The commands on files that are larger than memory, which is limited to a few megabytes."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import gramian
from gramian.io.arrays.stored_rows import StoredRows
from gramian.io.tables import parquet
from tests.many_rows import lower_row_limits

LIMIT = 1.5e6
X = np.random.default_rng(0).normal(size=(5000, 40)).round(3) * np.r_[1, 1, [0.01] * 38]
Y = (X[:, 0] * X[:, 1] > 0).astype(int)


@pytest.fixture(autouse=True)
def _small_limits(monkeypatch):
    lower_row_limits(monkeypatch)
    monkeypatch.setattr(parquet, "_BLOCK_CELLS", 50_000)


def write(name):
    frame = pd.DataFrame(X).add_prefix("x")
    frame.loc[::40, "x5"] = np.nan
    frame["town"] = np.array(["ash", "elm", None])[np.arange(5000) % 3]
    frame["label"] = Y
    if name.endswith(".npy"):
        np.save(name, np.column_stack([frame.iloc[:, :40], Y]))
    elif name.endswith(".csv"):
        frame.to_csv(name, index=False)
    elif name.endswith(".parquet"):
        frame.to_parquet(name)
    else:
        Path(name).mkdir()
        for part in range(2):
            frame[2500 * part :][:2500].to_parquet(f"{name}/part-{part}.parquet")


@pytest.mark.parametrize("name", ["big.parquet", "parts", "big.csv", "big.npy"])
def test_a_file_larger_than_memory_gives_the_same_model(name, run, set_memory):
    write(name)
    train = f"train {name} --target -1 --method lssvm --set C=100 --set gamma=0.01 -o"
    run(f"{train} held")
    expected = [
        run(f"{c} held {name} {o}").out for c, o in [("evaluate", "--json"), ("predict", "")]
    ]
    rows = gramian.read(name, -1).X

    set_memory(1e7)  # which leaves the sample as it was
    assert isinstance(gramian.read(name, -1, in_passes="auto").X, StoredRows)
    run(f"{train} passes")
    held, model = gramian.load("held"), gramian.load("passes")
    assert_allclose(model.predict_proba(rows), held.predict_proba(rows), atol=5e-3)
    assert_array_equal(model.table_.n_missing_, held.table_.n_missing_)

    set_memory(LIMIT)
    scores = json.loads(run(f"evaluate held {name} --json").out)
    assert scores["classes"] == json.loads(expected[0])["classes"]
    assert run(f"predict held {name}").out == expected[1]
    with pytest.raises(ValueError, match=r"need about .* there are 1.5 MB; .*in_passes=True"):
        gramian.read(name, -1)


def test_the_default_method_trains_in_passes_and_says_so(run, set_memory):
    write("big.parquet")
    set_memory(LIMIT)
    trained = run("train big.parquet -o model")
    assert "SVC was left out" in trained.err
    count = gramian.load("model").best_estimator_.n_centers_
    for out in trained.out, run("inspect model").out:
        assert f"low-rank, {count} landmarks" in out
        assert "Support vectors" not in out
    assert json.loads(run("evaluate model big.parquet --json").out)["accuracy"] > 0.8
    for command in "train big.parquet -o svm --method svm", "compare big.parquet":
        refusal = run(command, 2).err.splitlines()[-1]
        assert "there are 1.5 MB" in refusal
        assert "--method lssvm" in refusal
    assert not Path("svm").exists()


def test_a_small_model_is_said_to_be_exact(run, write_pets):
    write_pets()
    for out in run("train pets.csv -o model --method lssvm").out, run("inspect model").out:
        assert ["Solution", "exact"] in [line.split() for line in out.splitlines()]
