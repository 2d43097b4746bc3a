"""Exported models, run by onnxruntime, against the models themselves."""

import json
import warnings
from dataclasses import replace

import numpy as np
import onnx
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone, is_regressor
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import gramian
from gramian import (
    LSSVC,
    LSSVR,
    SVC,
    SVR,
    AdaBoostReg,
    KernelFisher,
    LogisticClassifier,
    NuSVC,
    NuSVR,
    OneClassSVM,
    RBFNetworkClassifier,
    RBFNetworkRegressor,
    RFMClassifier,
    RFMRegressor,
    SpectraFeatures,
    Tuned,
)
from gramian.io.export import graph
from gramian.kernels.curves import KERNELS
from gramian.solvers.svm.multiclass import votes
from tests.stored_models import path_of, recorded
from tests.support import onnx_runtime

NAMES = np.array(["007", "NA", "b", "née", "x", "y"])


def rows(n_classes, n_rows=90):
    """Overlapping classes, and new rows spread so widely that votes tie."""
    rng = np.random.default_rng(0)
    y = np.arange(n_rows) % n_classes
    X = rng.normal(size=(n_rows, 4)) + rng.normal(size=(n_classes, 4))[y]
    return X + 1, NAMES[y], 1.5 * rng.normal(size=(300, 4)) + 1


@pytest.fixture
def exported(tmp_path):
    def session(model, **options):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "the ONNX input is float64")
            (path,) = gramian.export(model, tmp_path / "model.onnx", **options)
        onnx.checker.check_model(path, full_check=True)
        onnxruntime = onnx_runtime()
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads, settings.log_severity_level = 1, 4
        return onnxruntime.InferenceSession(path, settings)

    return session


def as_input(session, X):
    return X.astype(np.float32 if session.get_inputs()[0].type == "tensor(float)" else np.float64)


def outputs(session, X):
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, {"X": as_input(session, X)}), strict=True))


def assert_same(session, model, X, tolerance=1e-4):
    found = outputs(session, X)
    if is_regressor(model):
        name, expected = "prediction", model.predict(X)
    else:
        assert found["label"].tolist() == model.predict(X).tolist()
        chances = hasattr(model, "predict_proba")
        name = "probabilities" if chances else "scores"
        expected = model.predict_proba(X) if chances else model.decision_function(X)
    assert found[name].shape == expected.shape
    assert session.get_outputs()[-1].shape[1:] == list(expected.shape[1:])
    np.testing.assert_allclose(
        found[name], expected, rtol=0, atol=tolerance * (expected.std() or 1)
    )


def tuned(estimator, **options):
    return Tuned(estimator, {}, cv=3, scale="columns", **options)


CLASSIFIERS = [
    *(SVC(kernel=name, coef0=0.5) for name in KERNELS),
    SVC(probability=True),
    SVC(probability=True, multiclass="ovr"),
    SVC(break_ties=True),
    SVC(decision_function_shape="ovo"),
    NuSVC(),
    *(LSSVC(multiclass=code) for code in ("ovr", "ovo", "moc", "ecoc")),
    KernelFisher(),
    RFMClassifier(),
    LSSVC(n_centers=20, landmarks="kmeans"),
    LSSVC(n_centers=20, multiclass="ovo"),
    KernelFisher(n_centers=20),
    LogisticClassifier(kernel="rbf", n_centers=20),
    LogisticClassifier(),
    LogisticClassifier(kernel="rbf", multiclass="ovr"),
    RBFNetworkClassifier(max_iter=2),
    AdaBoostReg(n_estimators=7, max_iter=1),
    AdaBoostReg(LSSVC(), n_estimators=2),
    *map(tuned, (SVC(), LSSVC(), KernelFisher(), LogisticClassifier())),
    tuned(make_pipeline(StandardScaler(), SVC())),
    make_pipeline(StandardScaler(with_mean=False), "passthrough", tuned(SVC(kernel="poly"))),
]


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("model", CLASSIFIERS, ids=lambda model: " ".join(repr(model).split()))
def test_classifiers(exported, model, n_classes):
    X, y, new = rows(n_classes)
    model = clone(model).fit(X, y)
    assert_same(exported(model), model, new)


@pytest.mark.parametrize(
    "model",
    [SVC(probability=True), LSSVC(multiclass="ecoc"), KernelFisher(), AdaBoostReg(n_estimators=2)],
)
def test_a_class_without_weight(exported, model):
    X, y, new = rows(5)
    model = clone(model).fit(X, y, sample_weight=1.0 * (y != "NA"))
    assert_same(exported(model), model, new)


def test_tied_votes_go_where_predict_sends_them(exported):
    X, y, new = rows(6)
    model = SVC(kernel="linear", decision_function_shape="ovo").fit(X, y)
    tally = np.sort(votes(model.decision_function(new).T, 6), axis=0)
    assert (tally[-1] == tally[-2]).sum() > 5
    assert_same(exported(model, double=True), model, new, 1e-10)


@pytest.mark.parametrize(
    "model",
    [
        *(SVR(), SVR(epsilon=1e9), NuSVR(), tuned(SVR()), OneClassSVM()),
        *(LSSVR(), LSSVR(n_centers=20), RBFNetworkRegressor()),
        *(tuned(RFMRegressor()), RFMRegressor(part_size=40)),
        RFMRegressor(kernel="matern32", metric="full", n_centers=20),
    ],
)
def test_regression_and_novelty(exported, model):
    X, _, new = rows(3)
    model = clone(model).fit(X, 1e6 + 30 * np.sin(X[:, 0]))
    assert_same(exported(model), model, new)


@pytest.mark.filterwarnings("ignore:.*missing")
@pytest.mark.parametrize("before", ["passthrough", StandardScaler()])
def test_gaps_are_filled_and_flagged_and_dropped_columns_ignored(exported, before):
    X, y, new = rows(3)
    X[y == "NA", 1] = X[::11, 2] = np.nan
    new[np.random.default_rng(0).random(new.shape) < 0.2] = np.nan
    model = make_pipeline(before, tuned(SVC(), drop=[0])).fit(X, y)
    assert model[-1].table_.flagged_.tolist() == [1]
    assert_same(exported(model), model, new)


def test_text_columns_are_refused_by_name(tmp_path):
    X, y, _ = rows(2)
    model = tuned(SVC()).fit(pd.DataFrame({"size": X[:, 0], "town": np.char.add("x", y)}), y)
    with pytest.raises(ValueError, match="text columns 'town'"):
        gramian.export(model, tmp_path / "model.onnx")


@pytest.mark.parametrize(
    "first",
    [
        SpectraFeatures("snv", derivative=2, window=5, bands=np.arange(2, 17)),
        SpectraFeatures("msc", detrend=1, derivative=1, window=9),
    ],
)
def test_spectra(exported, first, tmp_path):
    X = np.random.default_rng(0).normal(size=(80, 19)).cumsum(axis=1)
    X[-1] = 0.1
    model = make_pipeline(first, tuned(LSSVR())).fit(X[:50], X[:50, 9] - X[:50, 5])
    assert_same(exported(model), model, X, 1e-8)
    with pytest.raises(ValueError, match="SpectraFeatures to LIBSVM"):
        gramian.export(model, tmp_path / "spectra.model")
    late = make_pipeline(StandardScaler(), first, LSSVR()).fit(X, X[:, 0])
    with pytest.raises(ValueError, match="after another step"):
        exported(late)


@pytest.mark.parametrize("double", [False, True])
@pytest.mark.parametrize("name", ["auto_classifier", "auto_regressor", "auto_spectra"])
def test_blends(exported, name, double):
    model, rng = gramian.load(path_of(name := f"format_2/{name}")), np.random.default_rng(0)
    X = np.repeat(recorded(name)["rows"], 75, axis=0)
    X += rng.normal(size=X.shape) * np.resize([0, 0.3, 1, 1, 100], (300, 1))
    X[rng.random(X.shape) < 0.05] = np.nan
    with warnings.catch_warnings(action="ignore"):
        assert_same(exported(model, double=double), model, X, 1e-8 if double else 1e-4)


@pytest.mark.parametrize("name", ["auto_classifier", "auto_spectra", "parts"])
def test_libsvm_gets_no_blend_and_no_parts(name, tmp_path):
    with pytest.raises(ValueError, match=r"(blend|parts) to LIBSVM.*--method svm"):
        gramian.export(path_of(f"format_2/{name}"), tmp_path / "x.model")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("part_size", [20, 45, 89])
@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "matern32", "poly"])
def test_parts(exported, kernel, part_size):
    X, _, new = rows(3)
    model = LSSVC(C=100, kernel=kernel, coef0=1, n_centers=3, part_size=part_size)
    model.fit(sparse.csr_array(X) if part_size == 45 else X, X[:, 0] // 1)
    assert all(part.weights.nnz for part in model.to_record().expansion.parts)
    assert_same(exported(model), model, new, 1e-5)


def test_several_targets(exported):
    X, _, new = rows(3)
    model = tuned(LSSVR()).fit(X, X[:, :2] * [1, 100])
    assert_same(exported(model), model, new)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly", "linear"])
def test_sparse_models_count_columns_that_no_vector_uses(exported, kernel):
    X, y, new = rows(3)
    model = SVC(kernel=kernel).fit(sparse.csr_array(X * (X > 1) * [1, 0, 1, 1]), y)
    assert_same(exported(model), model, new)


@pytest.mark.parametrize(
    "model",
    [
        SVC(gamma=0.3),
        SVC(kernel="linear"),
        LogisticClassifier(),
        RBFNetworkClassifier(),
        tuned(SVC()),
    ],
)
def test_timestamps_get_a_float64_input(exported, tmp_path, model):
    (X, y, new), offset = rows(2), [1.7e9, 0, 0, 0]
    assert exported(clone(model).fit(X, y)).get_inputs()[0].type == "tensor(float)"
    model = clone(model).fit(X + offset, y)
    with pytest.warns(UserWarning, match="input is float64"):
        gramian.export(model, tmp_path / "model.onnx")
    assert_same(exported(model), model, new + offset)


@pytest.mark.parametrize("size", [1e-60, 1e60])
def test_values_beyond_float32_get_a_float64_input(exported, size):
    X, y, new = rows(2)
    model = tuned(SVC()).fit(size * X, y)
    assert_same(exported(model), model, size * new)


def test_clusters_very_many_widths_apart(exported):
    X, y, new = rows(2)
    X[::3, 0] += 1e9
    new[::3, 0] += 1e9
    model = SVC(gamma=0.3).fit(X, y)
    assert_same(exported(model), model, new)


def test_float32_kernel_values_only_where_they_are_accurate(exported, tmp_path):
    X, y, new = rows(5)
    new[0] = 1e30
    for C, expected in (1, True), (1e7, False):
        model = SVC(C=C, gamma=0.1 if expected else 0.001).fit(X, y)
        record = model.to_record()
        rough = replace(record.expansion, is_float32=True)  # as after a large fit
        session = exported(SVC.from_record(replace(record, expansion=rough)))
        nodes = onnx.load(tmp_path / "model.onnx").graph.node
        (body,) = (node.attribute[0].g for node in nodes if node.op_type == "Scan")
        assert (
            any(each.data_type == onnx.TensorProto.FLOAT for each in body.initializer) == expected
        )
        assert_same(session, model, new)


def test_large_C(exported):
    X, y, new = rows(2)
    model = LSSVC(C=1e8, gamma=0.005).fit(X, y)
    assert_same(exported(model), model, new)


@pytest.mark.parametrize("n_rows", [0, 1, 64, 65, 299])
def test_any_number_of_rows(exported, monkeypatch, n_rows):
    monkeypatch.setattr(graph, "_BLOCK_ENTRIES", 1)
    X, y, new = rows(3)
    model = SVC().fit(X, y)
    labels = outputs(exported(model), new[:n_rows])["label"]
    assert labels.tolist() == model.predict(new)[:n_rows].tolist()


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_row_that_is_not_finite_gets_no_label(exported, value):
    X, y, new = rows(3)
    session, new[7, 1] = exported(SVC().fit(X, y)), value
    with pytest.raises(Exception, match="NaN or infinity"):
        outputs(session, new)


@pytest.mark.parametrize("classes", [[-1, 2**40], [False, True], [1.0, 3.0]])
def test_labels_keep_their_type_and_features_their_names(exported, classes):
    X, y, _ = rows(2)
    y = np.array(classes)[1 * (y == "NA")]
    model = SVC().fit(frame := pd.DataFrame(X, columns=list("abcé")), y)
    session = exported(model)
    np.testing.assert_array_equal(outputs(session, X)["label"], model.predict(frame), strict=True)
    assert json.loads(session.get_modelmeta().custom_metadata_map["feature_names"]) == list("abcé")


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (SVC(kernel="precomputed"), "precomputed kernel"),
        (SVC(kernel=lambda A, B: A @ B.T), "callable kernel"),
        (make_pipeline(PCA(2), SVC()), "a PCA"),
        (make_pipeline(KernelFisher(), SVC()), "after a KernelFisher"),
        (make_pipeline(gramian.ImageFeatures((10, 10)), SVC()), "image features"),
        (AdaBoostReg(DecisionTreeClassifier(), n_estimators=1), "DecisionTreeClassifier"),
    ],
)
def test_refusals_name_the_step_and_write_nothing(tmp_path, model, cause):
    X, y, _ = rows(2, 100)
    with pytest.raises(ValueError, match=cause):
        gramian.export(model.fit(np.abs(X @ X.T), y), tmp_path / "model.onnx", double=True)
    assert not list(tmp_path.iterdir())


def test_a_model_too_large_for_a_file_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(graph, "_MOST_BYTES", 1000)
    with pytest.raises(ValueError, match="holds 2 GB"):
        gramian.export(SVC().fit(*rows(2)[:2]), tmp_path / "model.onnx")
