import csv
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from gramian.io.model_file import load_model


def write(name, pixels):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.asarray(pixels, np.uint8)).save(name)


def bars(count, seed=0):
    """Pictures of 12 x 12 with a bar across (class 0) or down (class 1)."""
    X, y = np.random.default_rng(seed).integers(20, size=(count, 12, 12)), np.arange(count) % 2
    X[y == 0, 5:7, 2:10] = X[y == 1, 2:10, 5:7] = 255
    return X, y


def predictions(result):
    return {row["file"]: row["prediction"] for row in csv.DictReader(result.lines)}


def test_classes_that_differ_only_in_colour(run):
    rng = np.random.default_rng(0)
    # These two have the same grey.
    for label, colour in {"01": (200, 50, 50), "1": (50, 126, 50)}.items():
        for number in range(10):
            part = "train" if number < 6 else "test"
            write(f"all/{part}/{label}/{number}.png", colour + rng.integers(30, size=(40, 40, 1)))
    assert "in colour" in run("train all -o model --method lssvm").out
    assert json.loads(run("evaluate model all --json").out)["accuracy"] == 1
    files = ["all/test/1/9.png", "all/test/01/8.png"]
    assert predictions(run(f"predict model {' '.join(files)}")) == dict(
        zip(files, ["1", "01"], strict=True)
    )
    assert "lssvm" in run("compare all --methods lssvm").out
    assert "does not go with pictures" in run("train all -o other --spectra", status=2).err
    assert "has no labels" in run("train all/test/1 -o other", status=2).err


def test_a_folder_of_shapes_is_described_by_its_edges(run):
    for number, (pixels, label) in enumerate(zip(*bars(12), strict=True)):
        write(f"bars/{label}/{number}.png", pixels)
    assert "edges" in run("train bars -o model --method lssvm").err
    write("new/a.png", 255 - np.kron(bars(2, seed=1)[0][1], np.ones((5, 5))))
    assert predictions(run("predict model new")) == {"new/a.png": "1"}


@pytest.mark.parametrize("by_option", [True, False])
def test_a_model_of_rows_takes_pictures_on_its_own_scale(run, by_option):
    X, y = bars(12)
    shape = {} if by_option else {"image_shape": [12, 12]}
    np.savez("rows.npz", X=X.reshape(12, -1) / 255, y=y, **shape)
    run(f"train rows.npz -o model --method lssvm {'--image 12x12' * by_option}")
    assert load_model("model").layout.pixel_range == (0, 1)
    for number, (pixels, label) in enumerate(zip(*bars(6, seed=1), strict=True)):
        write(f"bars/{label}/{number}.png", np.kron(pixels, np.ones((3, 3))))
    assert json.loads(run("evaluate model bars --json").out)["accuracy"] == 1


def test_a_model_of_a_table_refuses_pictures(run, pets):
    write("a.png", np.zeros((1, 2)))
    assert "not trained on pictures" in run("predict model a.png", status=2).err
