"""Fits on landmarks: beside scikit-learn's Nystroem on MNIST, and on millions of rows."""

import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline

from benchmarks.data import load
from benchmarks.timing import heading, row, seconds
from gramian import LSSVC


def _measured(job: Callable[[], Any]) -> tuple[str, str]:
    """Its seconds, and how many MB the process grew by at most. tracemalloc would slow it."""
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.02):
            sizes.append(process.memory_info().rss)

    watcher, start = threading.Thread(target=watch), time.perf_counter()
    watcher.start()
    job()
    spent = time.perf_counter() - start
    done.set()
    watcher.join()
    return seconds(spent), f"{(max(sizes) - sizes[0]) / 1e6:.0f}"


def nystrom(folder: Path) -> None:
    heading("MNIST, 5,000 landmarks", "Model", "C", "Fit, s", "MB", "Accuracy")
    data = load(folder, "mnist")
    X, X_test = data.X.astype(np.float32), data.X_test.astype(np.float32)
    LSSVC(n_centers=1100).fit(X[:1200], data.y[:1200])
    features = Nystroem(gamma=1 / (X.shape[1] * X.var()), n_components=5000, random_state=0)
    for name, C, model in [
        ("LSSVC", 1, LSSVC(n_centers=5000)),
        ("LSSVC", 10, LSSVC(n_centers=5000, C=10)),
        ("Nystroem, RidgeClassifier", 10, make_pipeline(features, RidgeClassifier(alpha=0.1))),
    ]:
        cost = _measured(lambda model=model: model.fit(X, data.y))
        row(name, C, *cost, f"{model.score(X_test, data.y_test):.2%}")


def _synthetic(n_rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, 28), np.float32)
    signal = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3] ** 2 - 1
    return X, signal + rng.standard_normal(n_rows) / 2 > 0


def millions(folder: Path) -> None:
    heading("28 synthetic columns, 2,000 landmarks", "Rows", "Fit, s", "MB", "Accuracy")
    model, test = LSSVC(n_centers=2000), _synthetic(20_000, 1)
    model.fit(*_synthetic(2100, 0))
    for n_rows in 500_000, 5_000_000:
        X, y = _synthetic(n_rows, 0)
        row(
            f"{n_rows:,}", *_measured(lambda X=X, y=y: model.fit(X, y)), f"{model.score(*test):.2%}"
        )
