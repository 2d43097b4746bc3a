"""What `Tuned` reaches with default settings, on held-out rows."""

import time
from pathlib import Path
from typing import Any

import numpy as np
import sklearn.svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV

import gramian
from benchmarks.data import Split, load
from benchmarks.timing import heading, row

SETS = ("digits5000", "spambase", "satimage", "banana", "letter")


def _ours(model: Any, data: Split) -> list[float]:
    start = time.perf_counter()
    model.fit(data.X, data.y)
    spent = time.perf_counter() - start
    loss = log_loss(data.y_test, model.predict_proba(data.X_test))
    return [100 * model.score(data.X_test, data.y_test), loss, spent]


def _grid_search(data: Split) -> list[float]:
    unit = 1 / (data.X.shape[1] * data.X.var())
    grid = {"C": [0.3, 1, 3, 10, 100], "gamma": [unit * 2.5**power for power in range(-2, 3)]}
    search = GridSearchCV(sklearn.svm.SVC(cache_size=2000), grid, n_jobs=-1).fit(data.X, data.y)
    calibrated = CalibratedClassifierCV(search.best_estimator_, n_jobs=-1).fit(data.X, data.y)
    loss = log_loss(data.y_test, calibrated.predict_proba(data.X_test))
    return [100 * search.score(data.X_test, data.y_test), loss]


def accuracy(folder: Path) -> None:
    figures = "accuracy %", "log loss", "seconds"
    columns = [f"5 x 5 grid: {figure}" for figure in figures[:2]]
    columns += [f"`Tuned(SVC())`: {figure}" for figure in figures]
    heading("`Tuned(SVC())`, on held-out rows", "Set", *columns)

    def report(name: str, values: Any) -> None:
        digits = 2, 3, 2, 3, 1
        row(name, *(f"{value:.{places}f}" for value, places in zip(values, digits, strict=True)))

    table = []
    for name in SETS:
        data = load(folder, name)
        ours = _ours(gramian.Tuned(gramian.SVC()), data)
        table.append(_grid_search(data) + ours)
        report(name, table[-1])
    report("Mean", np.mean(table, axis=0))
