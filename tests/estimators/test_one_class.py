"""At most the share nu of the training rows is flagged."""

import numpy as np
import pytest

import gramian
from gramian import OneClassSVM
from tests.support import onnx_runtime


def rows(count):
    return np.random.default_rng(count).standard_t(5, size=(count, 9))


@pytest.mark.parametrize("count", [400, 2500])
@pytest.mark.parametrize("nu", [0.001, 0.02, 0.3])
@pytest.mark.parametrize(
    "kernel", [{}, {"gamma": 2.0}, {"kernel": "laplacian"}, {"kernel": "linear"}], ids=str
)
@pytest.mark.parametrize("unit", [None, 1e-3, 50])
def test_the_flagged_share_of_the_weight(count, nu, kernel, unit):
    X = rows(count) + 3
    weights = unit and unit * np.random.default_rng(0).exponential(size=count)
    model = OneClassSVM(nu=nu, **kernel).fit(X, sample_weight=weights)
    assert np.average(model.predict(X) == -1, weights=weights) <= nu
    assert model.predict(np.full((1, 9), -100.0)) == -1


def test_nearly_that_share_is_flagged_where_few_rows_lie_on_the_boundary():
    X = rows(2500)[:, :2]
    assert 0.09 < np.mean(OneClassSVM(nu=0.1).fit(X).predict(X) == -1) <= 0.1


@pytest.mark.parametrize("count", [400, 2500])
@pytest.mark.parametrize("nu", [0.001, 0.05])
def test_saved_and_exported_models_flag_as_few(count, nu, tmp_path):
    X = rows(count)
    model = OneClassSVM(nu=nu).fit(X)
    gramian.save(model, tmp_path / "model.gramian")
    assert np.mean(gramian.load(tmp_path / "model.gramian").predict(X) == -1) <= nu
    gramian.export(model, tmp_path / "model.onnx")
    session = onnx_runtime().InferenceSession(tmp_path / "model.onnx")
    (given,) = session.get_inputs()
    labels = session.run(None, {given.name: X.astype("f8" if "double" in given.type else "f4")})[0]
    assert np.mean(labels == -1) <= nu
