"""Reading, saving, export, features, verification, error rates, plots and the report."""

import pickle
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import arff
import joblib
import numpy as np
import pandas as pd
import sklearn.metrics
from matplotlib.figure import Figure
from onnxruntime import InferenceSession
from PIL import Image
from pyarrow import csv, parquet
from python_calamine import CalamineWorkbook
from scipy import ndimage, signal
from scipy.io import arff as scipy_arff
from scipy.io import loadmat
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.datasets import load_svmlight_file
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import OneHotEncoder, normalize

import gramian
from benchmarks.sweep import files
from benchmarks.sweep.cases import Case, Steps
from benchmarks.sweep.shapes import clouds
from gramian import metrics, plot

Entrants = dict[str, Steps]


def _pictures(folder: Path) -> np.ndarray:
    return np.array([np.asarray(Image.open(path)).ravel() for path in folder.glob("*/*")])


def _sheet(path: Path) -> Any:
    return CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python()


# The libraries' calls alone: they find no header, check no type and mostly give no matrix.
_READERS: dict[str, dict[str, Callable[[Path], Any]]] = {
    ".csv": {"Arrow": csv.read_csv},
    ".parquet": {"Arrow": parquet.read_table},
    ".xlsx": {"calamine": _sheet},
    ".arff": {"SciPy": scipy_arff.loadarff, "liac-arff": lambda path: arff.loads(path.read_text())},
    ".npy": {"NumPy": np.load},
    ".npz": {"NumPy": lambda path: dict(np.load(path))},
    ".mat": {"SciPy": loadmat},
    ".svm": {"scikit-learn": load_svmlight_file},
    "": {"Pillow": _pictures},
}


def _reading(write: Callable[[int], Path], size: int) -> Entrants:
    path = write(size)
    readers = {"gramian": gramian.read, **_READERS[path.suffix]}
    return {name: {"read": partial(read, path)} for name, read in readers.items()}


def _table_case(name: str, suffix: str, size: int, make: Any = files.numbers) -> Case:
    return Case(f"`read`, {name}", size, partial(_reading, partial(files.table_file, suffix, make)))


def _fitted(size: int, classes: int) -> tuple[Any, np.ndarray]:
    X, y, *_ = clouds(size, width=100, classes=classes, flipped=0.3)
    return gramian.SVC().fit(X[:size], y[:size]), X[size:]


def _saving(classes: int, size: int) -> Entrants:
    model, path = _fitted(size, classes)[0], files.scratch("model")
    ways = {
        "gramian": (gramian.save, gramian.load),
        "joblib": (joblib.dump, joblib.load),
        "pickle": (
            lambda model, path: path.write_bytes(pickle.dumps(model)),
            lambda path: pickle.loads(path.read_bytes()),
        ),
    }
    return {
        name: {"save": partial(save, model, path), "load": partial(load, path)}
        for name, (save, load) in ways.items()
    }


def _export(size: int) -> Entrants:
    model = _fitted(size, 3)[0]
    paths = {"ONNX": files.scratch("m.onnx"), "LIBSVM": files.scratch("m.model")}
    steps = {name: partial(gramian.export, model, path) for name, path in paths.items()}
    return {"gramian": {**steps, "load LIBSVM": partial(gramian.load, paths["LIBSVM"])}}


def _exported(size: int) -> Entrants:
    model, X = _fitted(size, 3)
    (path,) = gramian.export(model, files.scratch("m.onnx"), double=True)
    sessions: list[InferenceSession] = []  # opened after the fork, which its threads would not pass

    def run(rows: np.ndarray) -> Any:
        sessions[:] = sessions or [InferenceSession(path)]
        return sessions[0].run(None, {"X": rows})

    return {
        name: {"predict": partial(predict, X), "one row": partial(predict, X[:1])}
        for name, predict in {"gramian": model.predict, "onnxruntime": run}.items()
    }


def _transforming(transformer: Any, X: Any) -> Steps:
    return {
        "fit": partial(transformer.fit, X),
        "transform": partial(transformer.transform, X),
        "one row": partial(transformer.transform, X[:1]),
    }


def _table_features(make: Callable[[int], pd.DataFrame], size: int) -> Entrants:
    X = make(size).drop(columns="label")
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    texts = ("text", encoder, make_column_selector(dtype_exclude="number"))
    theirs = ColumnTransformer([texts], remainder=SimpleImputer())
    ours = gramian.TableFeatures()
    return {"gramian": _transforming(ours, X), "scikit-learn": _transforming(theirs, X)}


def _upright(image: np.ndarray) -> np.ndarray:
    places = np.indices(image.shape).reshape(2, -1)
    centre = np.average(places, 1, image.ravel())
    spread = np.cov(places, aweights=image.ravel())
    shear = np.array([[1, 0], [spread[0, 1] / spread[0, 0], 1]])
    offset = centre - shear @ image.shape / 2
    return ndimage.affine_transform(image, shear, offset, order=1)


def _plain_gradients(X: np.ndarray, side: int, deskew: bool) -> np.ndarray:
    images = X.reshape(-1, side, side).astype(np.float32)
    images = np.array([*map(_upright, images)]) if deskew else images
    down, across = np.gradient(images, axis=(1, 2))
    turns, lengths = np.arctan2(down, across) * (4 / np.pi), np.hypot(down, across)
    pooling = ndimage.gaussian_filter1d(np.eye(side, dtype=np.float32), side / 16)
    pooling = pooling[np.linspace(1, side - 2, 8, dtype=int)]
    shares = (np.maximum(1 - abs((turns - way + 4) % 8 - 4), 0) for way in range(8))
    pooled = np.stack([pooling @ (lengths * share) @ pooling.T for share in shares], 1)
    return np.sqrt(normalize(pooled.reshape(len(X), -1), "l1"))


def _image_features(kind: str, side: int, size: int) -> Entrants:
    X = np.random.default_rng(4).integers(256, size=(size, side * side), dtype=np.uint8)
    ours = getattr(gramian, kind)((side, side)).fit(X)
    theirs = partial(_plain_gradients, side=side, deskew=ours.deskew)
    return {
        name: {"transform": partial(transform, X), "one row": partial(transform, X[:1])}
        for name, transform in {"gramian": ours.transform, "SciPy": theirs}.items()
    }


def _spectra_features(size: int) -> Entrants:
    def by_scipy(rows: np.ndarray) -> np.ndarray:
        centred = rows - rows.mean(axis=1, keepdims=True)
        return signal.savgol_filter(centred / centred.std(axis=1, keepdims=True), 11, 2, 1)

    X = np.random.default_rng(4).normal(size=(size, 700)).cumsum(axis=1)
    ours = gramian.SpectraFeatures("snv", derivative=1).fit(X)
    return {
        name: {"transform": partial(transform, X), "one row": partial(transform, X[:1])}
        for name, transform in {"gramian": ours.transform, "SciPy": by_scipy}.items()
    }


def _verifier(size: int) -> Entrants:
    """The peer learns one distance and no threshold. Scores are equal-error rates."""
    X, names = files.people(size + 2000)
    first, second = np.arange(size, size + 1996), np.arange(size + 2, size + 1998)
    A, B, same = X[first], X[second], names[first] == names[second]
    ours, theirs = gramian.PairVerifier(), LinearDiscriminantAnalysis(solver="eigen")

    def cosine(A: np.ndarray, B: np.ndarray) -> np.ndarray:
        return -np.sum(normalize(theirs.transform(A)) * normalize(theirs.transform(B)), axis=1)

    def steps(model: Any, distance: Any) -> Steps:
        return {
            "fit": partial(model.fit, X[:size], names[:size]),
            "distance": partial(distance, X[:size], X[1 : size + 1]),
            "one pair": partial(distance, A[:1], B[:1]),
            "score": lambda: metrics.equal_error_rate(distance(A, B), same),
        }

    return {"gramian": steps(ours, ours.distance), "LDA": steps(theirs, cosine)}


def _gallery(size: int) -> Entrants:
    """The peers get the same embedding, and set no threshold for strangers."""
    X, names = files.people(size + 2000)
    verifier = gramian.PairVerifier("cosine").fit(X[size:], names[size:])
    X, names, probes = X[:size], names[:size], X[:1000] + 0.3
    gallery, index = gramian.Gallery(verifier), NearestNeighbors(n_neighbors=1)
    points = verifier.embed(X)

    def steps(enroll: Any, identify: Any) -> dict[str, Any]:
        many, one = partial(identify, probes), partial(identify, probes[:1])
        return {"enroll": enroll, "identify 1,000": many, "identify one": one}

    def change() -> float:
        return gallery.remove(0).enroll(X[:5], 0).threshold_

    ours = steps(partial(gallery.fit, X, names), gallery.identify)
    return {
        "gramian": {**ours, "remove and enroll one": change},
        "NearestNeighbors": steps(
            lambda: index.fit(verifier.embed(X)), lambda X: index.kneighbors(verifier.embed(X))
        ),
        "NumPy": steps(
            partial(verifier.embed, X), lambda X: (verifier.embed(X) @ points.T).argmax(axis=1)
        ),
    }


def _pairs(size: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(5)
    same = rng.random(size) < 0.1
    return rng.normal(size=size) - 3 * same, same


def _rates(size: int) -> Entrants:
    distances, same = _pairs(size)
    table, own = distances.reshape(-1, 100), np.arange(size // 100) % 100
    ours = {
        "ROC": partial(metrics.roc_curve, distances, same),
        "EER": partial(metrics.equal_error_rate, distances, same),
        "ranks": lambda: metrics.cmc_curve(metrics.probe_ranks(table, own, range(100))),
    }
    theirs = {
        "ROC": partial(sklearn.metrics.roc_curve, same, -distances),
        "EER": partial(sklearn.metrics.det_curve, same, -distances),
        "ranks": partial(sklearn.metrics.top_k_accuracy_score, own, -table),
    }
    return {"gramian": ours, "scikit-learn": theirs}


def _drawn(function: Any, *arguments: Any) -> None:
    figure = Figure()
    function(*arguments, figure.add_subplot())
    figure.savefig(files.scratch("figure.png"))


def _plots(size: int) -> Entrants:
    X, y, values, _ = clouds(size // 2, width=2)
    model, many = gramian.SVC(probability=True).fit(X[:500], y[:500]), np.arange(size) % 200
    arguments = {
        plot.decision_boundary: (model, X, y),
        plot.calibration: (y, model.predict_proba(X), model.classes_),
        plot.confusion: (many, (many + y) % 200),
        plot.residuals: (values, values + X[:, 0]),
        plot.det_curve: _pairs(size),
        plot.distance_distributions: _pairs(size),
    }
    return {"gramian": {f.__name__: partial(_drawn, f, *own) for f, own in arguments.items()}}


def _report(size: int) -> Entrants:
    X, y, *_ = clouds(size // 2 + 250, classes=10)
    study = gramian.compare(X[:500], y[:500], ["logistic", "lssvm"], test=(X[500:], y[500:]))
    return {"gramian": {"to_html": partial(study.to_html, files.scratch("report.html"))}}


def _wide(width: int) -> pd.DataFrame:
    return files.numbers(60, width)


CASES = [
    _table_case("long CSV", ".csv", 100_000),
    _table_case("wide CSV", ".csv", 1000, _wide),
    _table_case("CSV of text", ".csv", 30_000, files.mixed),
    _table_case("Parquet", ".parquet", 100_000),
    _table_case("wide Parquet", ".parquet", 1000, _wide),
    _table_case("Excel", ".xlsx", 1000),
    _table_case("ARFF", ".arff", 5000),
    *(_table_case(suffix, suffix, 50_000) for suffix in (".npy", ".npz", ".mat")),
    Case("`read`, svmlight", 1000, partial(_reading, files.svmlight_file)),
    Case("`read`, pictures", 200, partial(_reading, files.picture_folder)),
    *(Case(f"Model file, {count} classes", 1000, partial(_saving, count)) for count in (3, 100)),
    Case("`export`", 500, _export),
    Case("`predict` beside its export", 500, _exported),
    Case("`TableFeatures`, text", 5000, partial(_table_features, files.mixed)),
    Case("`TableFeatures`, wide", 1000, partial(_table_features, _wide)),
    Case("`ImageFeatures`", 200, partial(_image_features, "ImageFeatures", 28)),
    Case("`PhotoFeatures`", 20, partial(_image_features, "PhotoFeatures", 100)),
    Case("`SpectraFeatures`", 500, _spectra_features),
    Case("`PairVerifier`", 1000, _verifier),
    Case("`Gallery`", 10_000, _gallery),
    Case("`metrics`", 100_000, _rates),
    Case("`plot`", 20_000, _plots),
    Case("The report", 20_000, _report),
]
