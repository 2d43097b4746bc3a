"""Each command in a fresh process, beside the script that a user would otherwise write."""

import os
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.sweep import files
from benchmarks.sweep.cases import Case, Megabytes, Steps

_ROWS = 1000
_ALL_START_UP = ("--help", "predict one row", "inspect", "export", "verify")  # timed at one size
_READ = "import joblib, pandas as pd; X = pd.read_csv('{}.csv'); y = X.pop('label')\n"
_LOAD = _READ + "model = joblib.load('model.joblib')\n"
_WRITE = "pd.DataFrame({{'prediction': {}}}).to_csv('out.csv', index=False)"
_SCALED = """from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
model = make_pipeline(StandardScaler(), SVC(C=1, gamma=0.05))
"""
_SEARCH = """from sklearn.model_selection import GridSearchCV, train_test_split
grid = {'svc__C': [0.1, 1, 10, 100], 'svc__gamma': [0.005, 0.05, 0.5]}
model = GridSearchCV(model, grid, n_jobs=-1)
"""
_FIT = "joblib.dump(model.fit(X, y), '{}.joblib')"
_COMPARE = """from sklearn.linear_model import LogisticRegressionCV
X, X_test, y, y_test = train_test_split(X, y, random_state=0)
for model in model, make_pipeline(StandardScaler(), LogisticRegressionCV()):
    print(model.fit(X, y).score(X_test, y_test))
"""
_NEIGHBOURS = """from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
model = make_pipeline(LinearDiscriminantAnalysis(), Normalizer(), KNeighborsClassifier(1))
"""


# A child starts from its parent's peak memory, so a small process stands between.
_LAUNCH = """import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.executable, sys.argv[1:], os.environ), 0)
print("", usage.ru_maxrss, file=sys.stderr)
sys.exit(status != 0)
"""


def _python(*words: str) -> Megabytes:
    # An installed package has its bytecode, as the script's libraries do.
    environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
    command, folder = [sys.executable, "-Sc", _LAUNCH, sys.executable, *words], files.scratch("")
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True)
    return Megabytes(int(done.stderr.split()[-1]) * 1024 / 1e6)


def _enroll() -> Megabytes:
    files.scratch("people.gallery").unlink(missing_ok=True)  # or it would be added to
    return _python("-m", "gramian", "enroll", "train.csv", "-o", "people.gallery")


def _entrants(jobs: dict[str, tuple[str, str | None]], size: int = _ROWS) -> dict[str, Steps]:
    """From each step's command, and its script if there is one."""
    jobs = {step: job for step, job in jobs.items() if size == _ROWS or step not in _ALL_START_UP}
    ours = {step: partial(_python, "-m", "gramian", *job[0].split()) for step, job in jobs.items()}
    theirs = {step: partial(_python, "-c", job[1]) for step, job in jobs.items() if job[1]}
    return {"gramian": ours, "script": theirs}


def _write(train: pd.DataFrame, test: pd.DataFrame) -> None:
    for name, rows in {"train": train, "test": test, "one": test[:1]}.items():
        files.write_csv(rows, files.scratch(f"{name}.csv"))


def _applying(size: int) -> dict[str, Steps]:
    table = files.numbers(3 * size)
    _write(table[:size], table[size:])
    predict = _WRITE.format("model.predict(X)")
    return _entrants(
        {
            "--help": ("--help", "import argparse; argparse.ArgumentParser().print_help()"),
            "train": (
                "train train.csv --method svm --set C=1 --set gamma=0.05 -o model.gramian",
                _READ.format("train") + _SCALED + _FIT.format("model"),
            ),
            "predict one row": ("predict model.gramian one.csv", _LOAD.format("one") + predict),
            "predict twice as many": (
                "predict model.gramian test.csv -o out.csv",
                _LOAD.format("test") + predict,
            ),
            "evaluate": (
                "evaluate model.gramian train.csv",
                _LOAD.format("train") + "from sklearn.metrics import classification_report\n"
                "print(classification_report(y, model.predict(X)))",
            ),
            "inspect": (
                "inspect model.gramian",
                "import joblib; print(joblib.load('model.joblib'))",
            ),
            "export": ("export model.gramian -o model.onnx", None),
        },
        size,
    )


def _searching(size: int) -> dict[str, Steps]:
    table = files.numbers(size)
    _write(table, table)
    search = _READ.format("train") + _SCALED + _SEARCH
    return _entrants(
        {
            "train": ("train train.csv -o tuned.gramian", search + _FIT.format("tuned")),
            "compare": ("compare train.csv --methods svm,logistic", search + _COMPARE),
        }
    )


def _recognising(size: int) -> dict[str, Steps]:
    X, names = files.people(size)
    table = pd.DataFrame(X.round(5)).add_prefix("x").assign(label=[f"p{name}" for name in names])
    held_out = np.arange(size) % 5 == 0
    _write(table[~held_out], table[held_out])
    entrants = _entrants(
        {
            "enroll": ("", _READ.format("train") + _NEIGHBOURS + _FIT.format("model")),
            "identify": (
                "identify people.gallery test.csv -o out.csv",
                _LOAD.format("test") + _WRITE.format("model.predict(X)"),
            ),
            "verify": (
                "verify people.gallery one.csv one.csv",
                _LOAD.format("one") + "Z = model[:-1].transform(X); print(Z @ Z.T)",
            ),
        },
        size,
    )
    return {**entrants, "gramian": {**entrants["gramian"], "enroll": _enroll}}


CASES = [
    Case("A given SVM", _ROWS, _applying),
    Case("A search", 150, _searching),
    Case("A gallery", _ROWS, _recognising),
]
