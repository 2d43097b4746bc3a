"""The same jobs on Dask clusters of one and of two one-thread workers, on this machine."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client
from sklearn.base import clone

from benchmarks.data import load
from benchmarks.low_rank import _synthetic
from benchmarks.timing import heading, race, row, seconds
from gramian import LSSVC, SVC, Tuned


def _jobs(folder: Path) -> Iterator[tuple[str, Any, Any, np.ndarray, np.ndarray]]:
    """A name, a model, its rows and labels, and rows on which to compare the fitted models."""
    for name in "satimage", "digits5000", "letter":
        X, y, X_test, _ = load(folder, name)
        for count in 5, 8:  # two workers cannot share five equal tasks better than 5 to 3
            widths = np.geomspace(1 / 4, 4, count) / (X.shape[1] * X.var())
            given = Tuned(SVC(), {"C": [0.1, 1, 10, 100], "gamma": widths}, scale=False)
            yield f"`SVC`, 4 C x {count} widths, {name}", given, X, y, X_test
        yield f"`SVC`, automatic search, {name}", Tuned(SVC()), X, y, X_test
    X, y = _synthetic(500_000, 0)
    rows = da.from_array(X, (50_000, -1))
    yield "`LSSVC(n_centers=2000)`, 500,000 x 28", LSSVC(n_centers=2000), rows, y, X[:5000]


def _fit(client: Client, model: Any, X: Any, y: np.ndarray) -> Any:
    with client.as_current():
        return clone(model).fit(X, y)


def two_workers(folder: Path) -> None:
    columns = "One worker, s", "Two workers, s", "Ratio", "Same predictions"
    heading("One-thread Dask workers", "Job", *columns)
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}  # any free port
    with ExitStack() as stack:
        clients = {
            str(count): stack.enter_context(Client(n_workers=count, **options)) for count in (1, 2)
        }
        for name, model, X, y, X_test in _jobs(folder):
            for client in clients.values():  # loads the compiled code in every worker
                _fit(client, model, X[: len(y) // 8], y[: len(y) // 8])
            times, fits = race({n: partial(_fit, c, model, X, y) for n, c in clients.items()})
            same = np.mean(fits["1"].predict(X_test) == fits["2"].predict(X_test))
            ratio = f"**{times['1'] / times['2']:.2f}**"
            row(name, *map(seconds, times.values()), ratio, f"{same:.1%}")
