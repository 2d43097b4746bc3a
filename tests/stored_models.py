"""The files of tests/io/format_N, each beside a .json file of some rows and its answers to them.

To store a new class, add it to `EXAMPLES` and run `python -m tests.stored_models`. That writes only
the files that are missing, since a stored file never changes.
"""

import json
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gramian
from gramian import LSSVC, LSSVR, SVC, Gallery, PairVerifier, Tuned
from gramian.io.model_file import FORMAT_VERSION
from tests.people import people

FOLDER = Path(__file__).parent / "io"
NEWEST = f"format_{FORMAT_VERSION}"
NAMES = sorted(f"{path.parent.name}/{path.stem}" for path in FOLDER.glob("format_*/*.gramian"))

_OF_ROWS = ("predict", "predict_proba", "decision_function", "transform", "identify", "distances")
_OF_PAIRS = ("distance", "verify", "probability")


def path_of(name):
    return FOLDER / f"{name}.gramian"


def answers_of(model, rows):
    """What each of the model's methods gives. A dict of rows is a table's columns."""
    X = pd.DataFrame(rows) if isinstance(rows, dict) else np.array(rows)
    calls = {**dict.fromkeys(_OF_ROWS, (X,)), **dict.fromkeys(_OF_PAIRS, (X, X[::-1]))}
    return {
        method: np.asarray(getattr(model, method)(*arguments)).tolist()
        for method, arguments in calls.items()
        if callable(getattr(model, method, None))
    }


def recorded(name):
    return json.loads((FOLDER / f"{name}.json").read_text())


X = np.random.default_rng(0).normal(size=(36, 3)).round(2)
Y = np.digitize(X[:, 0] + X[:, 1], [-0.5, 0.5])
TARGET = X[:, 0] + np.sin(X[:, 1])
WILD = np.vstack((X[:-1], [0, 0, 1e4]))
STEPS = np.digitize(X[:, 0], [-0.5, 0.5])
SPECTRA = np.random.default_rng(0).normal(size=(36, 12)).cumsum(axis=1).round(2)
PEAKS = (SPECTRA[:, 3] - SPECTRA[:, 8]) / SPECTRA.std(axis=1)
PICTURES = np.random.default_rng(0).integers(0, 256, (12, 36))
FACES, OWNERS = people(12, 3, 4, noise=0.2)
TABLE = pd.DataFrame(
    {
        "size": np.where(Y == 0, np.nan, X[:, 0]),
        "price": [f"{value:.1f}".replace(".", ",") for value in X[:, 1]],
        "genotype": np.array(["AA", "Aa", "aa"])[Y],
        "town": ["Leeds", "York"] * 17 + ["Hull", "Ely"],
        "day": [f"{13 + at % 7}/01/2024" for at in range(36)],
    }
)


def _fitted(model, rows=X, y=Y):
    """What makes the fitted model, and some rows for it to answer."""
    return lambda: (model.fit(rows, y), rows[:4])


def _from_libsvm():
    """Labels that are not in order make a `LibsvmSVC`, and the range file gives a scaling."""
    with TemporaryDirectory() as folder:
        path = Path(folder) / "svc.model"
        gramian.export(make_pipeline(StandardScaler(), SVC()).fit(X, Y), path)
        path.write_text(path.read_text().replace("label 0 1 2", "label 2 0 1"))
        return gramian.load(path), X[:4]


_GRID = {"C": [1, 10]}
EXAMPLES = {
    "adaboost": _fitted(gramian.AdaBoostReg(n_estimators=2, n_centers=3)),
    "adaboost_clones": _fitted(gramian.AdaBoostReg(SVC(), n_estimators=2), y=Y > 0),
    "auto_classifier": _fitted(gramian.AutoClassifier(scoring="f1_macro"), y=STEPS),
    "auto_regressor": _fitted(gramian.AutoRegressor(), y=np.exp(TARGET + X[:, 0])),
    "auto_spectra": _fitted(gramian.AutoRegressor(spectra=True), SPECTRA, PEAKS),
    "gallery": _fitted(Gallery(PairVerifier("cosine"), 0.2, learn=True), FACES, OWNERS),
    "images": _fitted(gramian.ImageFeatures((6, 6), cells=1), PICTURES, None),
    "kernel_fisher": _fitted(gramian.KernelFisher()),
    "libsvm": _from_libsvm,
    "logistic": _fitted(gramian.LogisticClassifier()),
    "low_rank": _fitted(LSSVC(n_centers=8)),
    "lssvr": _fitted(LSSVR(), y=X[:, :2] ** 2),
    "nu_svc": _fitted(gramian.NuSVC(nu=0.3, multiclass="ovr", probability=True, random_state=0)),
    "nu_svr": _fitted(gramian.NuSVR(kernel="poly", degree=2), y=TARGET),
    "one_class": _fitted(gramian.OneClassSVM(nu=0.3)),
    "parts": _fitted(LSSVR(C=100, n_centers=4, part_size=20), y=TARGET),
    "photos": _fitted(gramian.PhotoFeatures((6, 6), cells=1), PICTURES, None),
    "precomputed": _fitted(SVC(kernel="precomputed"), X @ X.T),
    "rbf_network": _fitted(gramian.RBFNetworkClassifier(n_centers=4, max_iter=2)),
    "rbf_regressor": _fitted(gramian.RBFNetworkRegressor(n_centers=4, max_iter=2), y=TARGET),
    "rfm_classifier": _fitted(gramian.RFMClassifier()),
    "rfm_regressor": _fitted(gramian.RFMRegressor(kernel="matern12", metric="full"), y=TARGET),
    "scaled": _fitted(make_pipeline(StandardScaler(), SVC(probability=True, random_state=0))),
    "sparse_linear_svr": lambda: (
        gramian.SVR(kernel="linear").fit(sparse.csr_array(X), TARGET),
        X[:4],
    ),
    "spectra": _fitted(gramian.SpectraFeatures("msc", derivative=1), PICTURES, None),
    "tuned_regressor": _fitted(Tuned(LSSVR(), _GRID, cv=2), WILD, TARGET),
    "tuned_table": _fitted(Tuned(SVC(), _GRID, cv=2, scoring="f1_macro"), TABLE),
    "verifier": _fitted(PairVerifier("svm", far=0.2, max_pairs=30), FACES, OWNERS),
}


def store_missing():
    for name, make in EXAMPLES.items():
        if not (path := path_of(f"{NEWEST}/{name}")).exists():
            model, rows = make()
            rows = rows.to_dict("list") if isinstance(rows, pd.DataFrame) else rows.tolist()
            record = {"rows": rows, "answers": answers_of(model, rows)}
            gramian.save(model, path)
            path.with_suffix(".json").write_text(json.dumps(record) + "\n")


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore"):
        store_missing()
