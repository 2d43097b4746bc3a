"""How far `SVC` stands from the machine's matrix-product rate, and how much of a fit is serial."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.data import load
from benchmarks.svm import HEADLINE
from benchmarks.timing import heading, race, row
from gramian import SVC
from gramian.runtime.threads import Workers

_THREADS = 16


def _needed_values(model: SVC, y: np.ndarray) -> int:
    """Kernel values that checking optimality takes: each pair's support vectors by its rows."""
    counts = np.unique(y, return_counts=True)[1]
    line, column = np.nonzero(model.dual_coef_)
    own = np.repeat(np.arange(len(counts)), model.n_support_)[column]
    return int(np.sum(counts[own] + counts[line + (line >= own)]))


def _best_speed_up(job: Callable[[], Any]) -> float:
    """Run the job's tasks one by one, and credit each `map` with what threads would save."""
    saved = 0.0

    def timed_map(workers: Workers, function: Callable[[Any], Any], items: Sequence[Any]) -> list:
        nonlocal saved
        before, results, work, longest = saved, [], 0.0, 0.0
        for item in items:
            saved, start = 0.0, time.perf_counter()
            results.append(function(item))
            spent = time.perf_counter() - start
            work, longest = work + spent, max(longest, spent - saved)
        saved = before + work - max(work / _THREADS, longest)
        return results

    with patch.object(Workers, "map", timed_map):
        start = time.perf_counter()
        job()
        spent = time.perf_counter() - start
    return spent / (spent - saved)


def headroom(folder: Path) -> None:
    square = np.ones((3000, 3000), np.float32)
    rate = 2 * 3000**3 / race({"product": lambda: square @ square})[0]["product"]
    columns = "Fit: share of the rate", "Predict: share", "Fit: two threads over one"
    heading(f"Against {rate / 1e9:.0f} GFLOP/s", "Set", *columns, f"At best on {_THREADS}")
    for name in HEADLINE:
        X, y, X_test, _ = load(folder, name)
        model = SVC(C=10)
        jobs = {"fit": partial(model.fit, X, y), "predict": partial(model.predict, X_test)}
        times, _ = race({**jobs, "alone": partial(SVC(C=10, n_jobs=1).fit, X, y)})
        values = {"fit": _needed_values(model, y), "predict": len(model.support_) * len(X_test)}
        shares = [f"{2 * X.shape[1] * values[job] / times[job] / rate:.0%}" for job in jobs]
        many = _best_speed_up(partial(SVC(C=10, n_jobs=_THREADS).fit, X, y))
        row(name, *shares, f"{times['alone'] / times['fit']:.1f}", f"{many:.1f}")
