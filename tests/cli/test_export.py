import json
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

from tests.support import onnx_runtime


def test_onnx_has_the_files_labels_and_names(pets, run):
    assert run("export model -o pets.onnx").lines == ["Wrote pets.onnx"]
    session = onnx_runtime().InferenceSession("pets.onnx")
    assert session.run(["label"], {"X": pets.X.astype(np.float32)})[0].tolist() == pets.labels
    names = session.get_modelmeta().custom_metadata_map["feature_names"]
    assert json.loads(names) == ["width", "height"]
    run("export model -o again --format onnx")
    assert Path("again").read_bytes() == Path("pets.onnx").read_bytes()


def test_every_command_takes_a_libsvm_model(pets, run):
    notes = run("export model -o pets.model").err
    assert "svm-scale -r pets.model.range" in notes
    assert "0 = cat" in notes
    run("export pets.model -o pets.gramian")
    for name in "pets.model", "pets.gramian":
        assert run(f"predict {name} pets.csv --target kind").lines[1:] == pets.labels
        assert json.loads(run(f"evaluate {name} pets.csv --json").out)["accuracy"] == 1
        assert "cat" in run(f"inspect {name}").out


@pytest.mark.parametrize("first", [0, 1])
def test_features_keep_the_training_files_numbers(run, write_pets, first):
    X, labels = write_pets()
    dump_svmlight_file(X, np.equal(labels, "cat"), "pets.svm", zero_based=not first)
    run("train pets.svm -o model --method svm")
    run("export model -o pets.model")
    assert Path("pets.model.range").read_text().splitlines()[2].split()[0] == str(first)
    ours, theirs = (
        np.loadtxt(run(f"predict {name} pets.svm --proba").lines[1:], delimiter=",")
        for name in ("model", "pets.model")
    )
    np.testing.assert_allclose(ours, theirs, atol=1e-6)


def test_mistakes(pets, run, monkeypatch):
    assert "cannot tell the format" in run("export model -o pets.bin", 2).err
    assert "also an input" in run("export model -o model --format libsvm", 2).err
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert "pip install onnx" in run("export model -o pets.onnx", 2).err
