"""Exact support vector machines on many noisy rows, beside scikit-learn-intelex."""

import time
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.timing import heading, row, seconds

JOBS = (
    ("SVC", 200_000, {}),
    ("SVC", 50_000, {"C": 10}),
    ("SVC", 50_000, {"gamma": 0.2}),
    ("SVR", 50_000, {}),
)


class Fitted(NamedTuple):
    seconds: float
    peak: float  # of the whole process, in GB
    support: int
    free: int
    scores: np.ndarray  # of held-out rows


def noisy_rows(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """20 normal columns and a nonlinear target, whose sign is the class."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(count, 20))
    signal = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + np.abs(X[:, 3]) - 0.8
    return X, signal + np.tanh(X[:, 4:].sum(axis=1) / 2) / 2 + rng.normal(size=count) / 2


def _fit(library: str, machine: str, count: int, settings: dict[str, Any]) -> Fitted:
    (X, y), (held_out, _) = noisy_rows(count, 0), noisy_rows(10_000, 1)
    y = y > 0 if machine == "SVC" else y
    if library != "gramian":  # the peer gets its best case
        X, held_out = X.astype(np.float32), held_out.astype(np.float32)
        settings = {**settings, "cache_size": 2000}
    model = getattr(import_module(library), machine)(**settings).fit(X[:6000], y[:6000])
    start = time.perf_counter()
    model.fit(X, y)
    spent = time.perf_counter() - start
    # Unlike getrusage's figure, this one owes nothing to the parent process.
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9
    scores = getattr(model, "decision_function", model.predict)(held_out)
    free = np.count_nonzero(np.abs(model.dual_coef_) < model.C * (1 - 1e-6))
    return Fitted(spent, peak, len(model.support_), int(free), scores)


def fit_alone(library: str, *job: Any) -> Fitted:
    """In a new process, so that the peak memory is this fit's own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_fit, library, *job).result()


def large_svm(folder: Path) -> None:
    columns = "Fit: intelex", "gramian", "ratio", "Peak GB: intelex", "gramian", "Scores differ by"
    heading("Noisy rows of 20 columns", "Job", "Rows", "Support vectors", "Free", *columns)
    for job in JOBS:
        machine, count, settings = job
        ours = fit_alone("gramian", *job)
        cells = ["-", seconds(ours.seconds), "-", "-", f"{ours.peak:.2f}", "-"]
        if find_spec("sklearnex"):
            peer = fit_alone("sklearnex.svm", *job)
            cells[0], cells[2] = seconds(peer.seconds), f"**{peer.seconds / ours.seconds:.1f}**"
            cells[3], cells[5] = (
                f"{peer.peak:.2f}",
                f"{np.abs(ours.scores - peer.scores).max():.0e}",
            )
        arguments = ", ".join(f"{key}={value!r}" for key, value in settings.items())
        row(
            f"`{machine}({arguments})`",
            *(f"{n:,}" for n in (count, ours.support, ours.free)),
            *cells,
        )
