import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import gramian
from gramian import SVC, load, save
from gramian.io.dataset import Layout
from gramian.io.model_file import Model, ModelFileError, load_model
from tests.alterations import entries_of, npy, write

X = np.random.default_rng(0).normal(size=(45, 3))
Y = np.digitize(X[:, 0] + X[:, 1], [-0.5, 0.5])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.gramian"


def rewrite(path, change):
    """Let `change(manifest, entries)` edit a model file."""
    manifest, entries = entries_of(path)
    change(manifest, entries)
    write(path, manifest, entries, zipfile.ZIP_DEFLATED)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_estimators_answer_the_same_after_loading(path, name, kernel, container):
    model = getattr(gramian, name)(kernel=kernel).fit(container(X), Y)
    save(model, path)
    loaded = load(path)
    assert type(loaded) is type(model)
    assert loaded.get_params() == model.get_params()
    method = "predict" if name.endswith("SVR") else "decision_function"
    np.testing.assert_array_equal(getattr(loaded, method)(X), getattr(model, method)(X))


def test_precomputed_kernel(path):
    model = SVC(kernel="precomputed").fit(X @ X.T, Y)
    save(model, path)
    np.testing.assert_array_equal(load(path).predict(X @ X.T), model.predict(X @ X.T))


def test_pipeline_with_names_text_labels_and_probabilities(path):
    frame, labels = (
        pd.DataFrame(X, columns=["a", "b", "c"]),
        pd.Series(Y).map(dict(enumerate("xyz"))),
    )
    svc = SVC(probability=True, class_weight={"x": 2}, random_state=np.random.RandomState(0))
    model = make_pipeline(StandardScaler(), "passthrough", svc).fit(frame, labels)
    save(model, path)
    loaded = load_model(path)
    assert loaded.layout == Layout(3, ["a", "b", "c"])
    assert loaded.estimator.predict(frame).tolist() == model.predict(frame).tolist()
    np.testing.assert_array_equal(loaded.estimator.predict_proba(frame), model.predict_proba(frame))


def test_the_record_of_training_is_kept(path):
    model = Model(SVC().fit(X, Y), Layout(3, list("abc"), "y", 3), "svm", 45, 0.1, 0.2, {1: "+1"})
    save(model, path)
    assert repr(load_model(path)) == repr(model)


def test_the_manifest_is_strict_json_and_the_file_is_reproducible(path, tmp_path):
    model = SVC(C=np.inf).fit([[0], [1]], [0, 1])
    save(model, path)
    save(model, tmp_path / "again")
    assert path.read_bytes() == (tmp_path / "again").read_bytes()
    with zipfile.ZipFile(path) as archive:
        manifest = json.loads(archive.read("manifest.json"), parse_constant=pytest.fail)
    assert (manifest["format_version"], manifest["model"]["class"]) == (2, "SVC")
    assert np.isinf(load(path).C)


def dot_product(A, B):
    return A @ B.T


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: SVC(kernel=dot_product).fit(X, Y), "SVC.kernel: it is the callable dot_product"),
        (SVC, "SVC is not fitted"),
        (lambda: make_pipeline(StandardScaler(), SVC().fit(X, Y)), "StandardScaler is not fitted"),
        (lambda: make_pipeline(MinMaxScaler(), SVC()).fit(X, Y), "MinMaxScaler"),
        (lambda: make_pipeline(SVC().fit(X, Y), memory="cache"), "Pipeline.memory"),
        (lambda: svm.SVC().fit(X, Y), "it is a sklearn.svm"),
        (lambda: "model.gramian", "needs an estimator"),
    ],
)
def test_refusals_write_nothing(path, tmp_path, make, message):
    with pytest.raises(ValueError, match=message):
        save(make(), path)
    assert list(tmp_path.iterdir()) == []


def test_damage_anywhere_is_reported_or_harmless(path):
    save(StandardScaler().fit(X), path)
    intact, expected, n_reported = path.read_bytes(), load(path).transform(X), 0
    for at in range(0, len(intact), 7):
        for content in (intact[:at], intact[:at] + bytes([intact[at] ^ 0x55]) + intact[at + 1 :]):
            path.write_bytes(content)
            try:
                np.testing.assert_array_equal(load(path).transform(X), expected)
            except ModelFileError:
                n_reported += 1
    assert n_reported > len(intact) / 7


@pytest.mark.parametrize(
    ("keys", "value", "message"),
    [
        (["format_version"], 3, "newer format 3.*upgrade"),
        (["format"], "other", "not a Gramian model"),
        (["model"], [1], "no estimator"),
        (["model", "class"], "os.system", "class 'os.system'"),
        (["model", "params", "future"], 1, "future.*upgrade"),
        (["model", "record", "future"], 1, "future.*upgrade"),
        (["model", "record", "expansion", "class"], "SVC", "class 'SVC'"),
        (["model", "record", "expansion", "fields", "cache"], [], "field 'cache'"),
        (["model", "attributes"], {"predict": 1}, "'predict' would hide"),
        (["model", "attributes"], {"__dict__": 1}, "'__dict__' would hide"),
        (["model", "attributes"], {"kernel": "linear"}, "'kernel'. would replace"),
        (["model", "attributes"], {"_expansion": 1}, "'_expansion'. would replace"),
        (["model", "attributes"], {"feature_names_in_": 1}, "would replace"),
        (["model", "record", "classes_", "shape"], [2], r"shape \(3,\), but \(2,\) is declared"),
        (["model", "record", "classes_", "dtype"], "|O", "declared as object"),
        (["model", "record", "classes_", "file"], "nowhere.npy", "missing"),
    ],
)
def test_edited_manifests_are_refused(path, keys, value, message):
    def change(node, entries):
        for key in keys[:-1]:
            node = node[key]
        node[keys[-1]] = value

    save(SVC().fit(X, Y), path)
    rewrite(path, change)
    with pytest.raises(ModelFileError, match=message):
        load(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (npy(np.arange(3, dtype=np.int64)) + bytes(10_000), "holds 10024 bytes, but 24"),
        (npy(np.arange(3, dtype=object)), "holds object values"),
    ],
    ids=["oversized", "pickled"],
)
def test_arrays_must_be_as_declared(path, content, message):
    def change(manifest, entries):
        entries[manifest["model"]["record"]["classes_"]["file"]] = content

    save(SVC().fit(X, Y), path)
    rewrite(path, change)
    with pytest.raises(ModelFileError, match=message):
        load(path)


def test_the_estimator_checks_its_own_state(path):
    def change(manifest, entries):
        node = manifest["model"]["record"]["expansion"]["fields"]["bias"]
        node["shape"], entries[node["file"]] = [1], npy(np.zeros(1))

    save(SVC().fit(X, Y), path)
    rewrite(path, change)
    with pytest.raises(ModelFileError, match="damaged"):
        load(path)


@pytest.mark.parametrize(
    ("part", "values"),
    [
        ("indices", [0, 2]),
        ("indices", [-1, 1]),
        ("indptr", [0, 3, 2]),
        ("indptr", [0, 1, 3]),
        ("indptr", [1, 1, 2]),
    ],
)
def test_sparse_indices_are_checked(path, part, values):
    def change(manifest, entries):
        entries[manifest["model"]["attributes"]["matrix_"][part]["file"]] = npy(np.int32(values))

    carrier = StandardScaler().fit(X)
    carrier.matrix_ = sparse.csr_array(np.eye(2))
    save(carrier, path)
    rewrite(path, change)
    with pytest.raises(ModelFileError, match="sparse matrix"):
        load(path)
