"""LIBSVM model files, out and in, against LIBSVM itself."""

import json

import numpy as np
import pytest
from libsvm import svmutil
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import gramian
from gramian import (
    LSSVC,
    LSSVR,
    SVC,
    SVR,
    KernelFisher,
    LogisticClassifier,
    NuSVC,
    NuSVR,
    OneClassSVM,
    Tuned,
)
from tests.support import onnx_runtime

pytestmark = pytest.mark.filterwarnings("ignore:LIBSVM", "ignore:the ONNX input")


def rows(n_classes):
    """The labels first appear out of order, which is the order that LIBSVM keeps."""
    rng = np.random.default_rng(1)
    y = np.minimum(np.arange(100) % (n_classes + 1), n_classes - 1)
    X = rng.normal(size=(100, 4)) + rng.normal(size=(n_classes, 4))[y]
    new = 1.5 * rng.normal(size=(300, 4))
    return X * (X > -1), np.array([7, -1, 30, 2, 0])[y], new * (new > -1)


@pytest.fixture(autouse=True, scope="module")
def _serial_libsvm():
    with threadpool_limits(1, "openmp"):  # it would start threads for every row
        yield


@pytest.fixture
def path(tmp_path):
    return tmp_path / "x.model"


def by_libsvm(path, X, options=""):
    """Labels or targets, and values with any classes in rising order."""
    if (ranges := path.with_name(f"{path.name}.range")).exists():
        (lower, upper), table = (
            np.loadtxt(ranges, skiprows=1, max_rows=1),
            np.loadtxt(ranges, skiprows=2),
        )
        (low, high), used = table.T[1:], table[:, 0].astype(int) - 1
        raw, X = X[:, used], np.zeros_like(X)
        X[:, used] = lower + (upper - lower) * (raw - low) / (high - low)
    model = svmutil.svm_load_model(str(path))
    labels, _, values = svmutil.svm_predict([], X.tolist(), model, f"-q {options}")
    values = np.array(values)
    return np.array(labels), values[:, np.argsort(model.get_labels())] if options else values


def train_libsvm(path, X, y, options):
    svmutil.svm_save_model(str(path), svmutil.svm_train(y.tolist(), X.tolist(), f"-q {options}"))


def tuned(estimator):
    return Tuned(estimator, {}, cv=3, scale="columns")


ANY_CLASSES = [
    *(SVC(kernel=name, coef0=0.5) for name in ("rbf", "linear", "poly", "sigmoid")),
    NuSVC(nu=0.3),
    make_pipeline(StandardScaler(), SVC(kernel="poly")),
    make_pipeline(StandardScaler(), SVC(kernel="linear")),
    SVC(kernel="linear", multiclass="ovr"),
    KernelFisher(kernel="linear"),
    tuned(LogisticClassifier()),
]
TWO_CLASSES = [
    Tuned(SVC(), {}, scale=False, drop=[1]),
    LSSVC(),
    KernelFisher(),
    LSSVC(n_centers=20, landmarks="kmeans"),
    tuned(KernelFisher(n_centers=20)),
    LogisticClassifier(kernel="rbf", n_centers=20),
    *map(tuned, (SVC(), LSSVC(), KernelFisher())),
]


@pytest.mark.parametrize(
    ("model", "n_classes"),
    [*((model, 2) for model in ANY_CLASSES + TWO_CLASSES), *((model, 5) for model in ANY_CLASSES)],
)
def test_classifiers_go_out_and_come_back(path, model, n_classes):
    X, y, new = rows(n_classes)
    model = clone(model).fit(X, y)
    gramian.export(model, path)
    np.testing.assert_array_equal(by_libsvm(path, new)[0], model.predict(new))
    np.testing.assert_array_equal(gramian.load(path).predict(new), model.predict(new))


@pytest.mark.parametrize(
    ("model", "n_classes", "tolerance"),
    [
        (SVC(probability=True), 2, 1e-5),
        (SVC(probability=True), 5, 5e-3),  # LIBSVM couples the pairs only roughly
        (LogisticClassifier(), 5, 5e-3),
        (tuned(SVC()), 2, 1e-5),
        (KernelFisher(), 2, 1e-5),
        (LogisticClassifier(kernel="rbf"), 2, 1e-5),
    ],
)
def test_probabilities_go_out(path, model, n_classes, tolerance):
    X, y, new = rows(n_classes)
    gramian.export(model.fit(X, y), path)
    labels, chances = by_libsvm(path, new, "-b 1")
    agreed = labels == model.predict(new)
    assert agreed.mean() > 0.7
    np.testing.assert_allclose(chances[agreed], model.predict_proba(new)[agreed], atol=tolerance)


@pytest.mark.parametrize(
    "model",
    [
        *(SVR(), SVR(epsilon=1e4), NuSVR(), tuned(SVR()), OneClassSVM()),
        *(LSSVR(kernel="linear"), LSSVR(n_centers=20)),
    ],
)
def test_regression_and_novelty_go_out_and_come_back(path, model):
    X, _, new = rows(3)
    gramian.export(model.fit(sparse.csr_array(X), 500 + 30 * X[:, 0]), path)
    np.testing.assert_allclose(by_libsvm(path, new)[0], model.predict(new), rtol=1e-6)
    np.testing.assert_allclose(gramian.load(path).predict(new), model.predict(new), rtol=1e-6)


def test_calibration_of_many_classes_is_said_to_differ(path):
    X, y, new = rows(5)
    with pytest.warns(UserWarning, match="LIBSVM by votes"):
        gramian.export(model := tuned(SVC()).fit(X, y), path)
    assert np.mean(by_libsvm(path, new)[0] == model.predict(new)) > 0.9


def test_text_labels_get_numbers(path):
    X, y, new = rows(3)
    model = SVC().fit(X, np.char.add("é0", y.astype(str)))
    names = json.loads(gramian.export(model, path)[1].read_text("utf-8"))
    assert [names[f"{at:.0f}"] for at in by_libsvm(path, new)[0]] == model.predict(new).tolist()
    assert gramian.load(path).predict(new).tolist() == model.predict(new).tolist()


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (LSSVC(), "--method svm"),
        (SVC(kernel="laplacian"), "laplacian"),
        (gramian.RBFNetworkClassifier(max_iter=0), "RBFNetworkClassifier"),
    ],
)
def test_what_the_format_cannot_hold_is_refused(path, model, cause):
    with pytest.raises(ValueError, match=cause):
        gramian.export(make_pipeline(StandardScaler(), model).fit(*rows(3)[:2]), path)
    assert not list(path.parent.iterdir())


def test_files_appear_together_and_never_beside_an_earlier_models(path):
    X, y, _ = rows(2)
    scaled = make_pipeline(StandardScaler(), SVC()).fit(X, y)
    (ranges := path.with_name("x.model.range")).mkdir()
    with pytest.raises(ValueError, match="is a folder"):
        gramian.export(scaled, path)
    assert not path.exists()
    ranges.rmdir()
    assert gramian.export(scaled, path) == [path, ranges]
    with pytest.raises(ValueError, match="would be taken as part"):
        gramian.export(SVC().fit(X, y), path)
    with pytest.raises(ValueError, match="also an input"):
        gramian.export(path, ranges, "onnx")


@pytest.mark.parametrize(
    ("options", "n_classes"),
    [
        *((f"-s {kind} -n 0.3", 2) for kind in range(5)),
        *((f"-t {kernel} -r 0.5", 5) for kernel in range(4)),
    ],
)
def test_libsvms_models_answer_alike_in_every_format(path, options, n_classes):
    X, y, new = rows(n_classes)
    train_libsvm(path, X[:, :3], y, options)  # the new rows have a feature that the model lacks
    expected = by_libsvm(path, new)[0]
    copies = [path.with_name(name) for name in ("y.gramian", "y.model", "y.onnx")]
    for source, copy in zip([path, copies[0], path], copies, strict=True):
        gramian.export(source, copy)
    session = onnx_runtime().InferenceSession(copies[2])
    kind = np.float32 if session.get_inputs()[0].type == "tensor(float)" else np.float64
    for found in (
        gramian.load(path).predict(sparse.csr_array(new)),
        gramian.load(copies[0]).predict(sparse.csr_array(new)),
        by_libsvm(copies[1], new)[0],
        session.run(None, {"X": new.astype(kind)})[0],
    ):
        np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("n_classes", [2, 5])
def test_probabilities_come_in(path, n_classes):
    X, y, new = rows(n_classes)
    train_libsvm(path, X, y, "-b 1")
    (labels, chances), model = by_libsvm(path, new, "-b 1"), gramian.load(path)
    agreed = labels == model.predict(new)
    assert agreed.mean() > 0.7
    np.testing.assert_allclose(model.predict_proba(new)[agreed], chances[agreed], atol=5e-3)


TINY = """svm_type c_svc
kernel_type linear
nr_class 2
total_sv 2
rho 0
label 1 -1
nr_sv 1 1
SV
1 1:1 2:2
-1 1:-1
"""


def test_a_score_of_zero_goes_to_the_files_second_label(path):
    path.write_bytes(TINY.replace("\n", "\r\n").encode("utf-8-sig"))
    X = np.array([[0.0, 0], [1, -1], [1, 0]])
    assert gramian.load(path).predict(X).tolist() == [-1, -1, 1]


def test_a_tables_width_must_be_plausible(path):
    path.write_text(TINY)
    model, X = gramian.load(path), rows(2)[0]
    assert (model.predict(X * [1, 1, 0, 0]) == model.predict(X[:, :2])).all()
    for wrong, cause in (X, "far from empty"), (X[:, :1], "missing"):
        with pytest.raises(ValueError, match=cause):
            model.predict(wrong)


def test_ranges_of_features_and_target(path):
    path.write_text(TINY.replace("c_svc", "epsilon_svr"))
    path.with_suffix(".range").write_text("y\n-1 1\n10 30\nx\n-1 1\n1 0 4\n3 0 1\n")
    with pytest.warns(UserWarning, match="scaled by"):
        model = gramian.load(path)
    # Feature 1 becomes -0.5 and feature 2 is dropped, so the machine gives -1.
    np.testing.assert_allclose(model.predict([[1, 99, 5], [4, 0, 0]]), [10, 40])


@pytest.mark.parametrize(
    ("good", "bad", "cause"),
    [
        ("nr_sv 1 1", "nr_sv 3 -1", "nr_sv"),
        ("total_sv 2", "total_sv 99999999999", "total_sv"),
        ("nr_class 2", "nr_class 2000000000", "rho"),
        ("nr_class 2", "nr_class 1", "separates nothing"),
        ("label 1 -1", "label 1 1", "same label"),
        ("linear", "rbf", "gamma"),
        ("linear", "precomputed", "precomputed"),
        ("rho 0", "rho nan", "rho"),
        ("rho 0", "rho 0\nprobA 1", "probB"),
        ("2:2", "-2:2", "line 9"),
        ("2:2", "1:2", "line 9"),
        ("2:2", "2:inf", "line 9"),
        ("2:2", "2000000000:2", "limit"),
        ("-1 1:-1", "1:-1", "line 10"),
    ],
)
def test_damage_is_named(path, good, bad, cause):
    path.write_text(TINY.replace(good, bad))
    with pytest.raises(ValueError, match=cause):
        gramian.load(path)


def test_a_file_cut_anywhere_is_refused(path):
    for end in range(len(TINY) - 1):
        if not TINY[:end].endswith("\n-1 "):
            path.write_text(TINY[:end])
            with pytest.raises(ValueError, match=r"x\.model"):
                gramian.load(path)


@pytest.mark.parametrize("text", ["", "x\n1 1\n1 0 1\n", "x\n0 1\n-1 0 1\n", "x\n0 1\n1 0\n"])
def test_a_damaged_range_file_is_refused(path, text):
    path.write_text(TINY)
    path.with_name("x.model.range").write_text(text)
    with pytest.raises(ValueError, match="range file"):
        gramian.load(path)
