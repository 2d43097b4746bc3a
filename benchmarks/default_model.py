"""The default model, beside boosted trees on tables and PLS on spectra.

`PEERS=lightgbm,catboost` in the environment runs only those peers on the tables.
"""

import os
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import gramian
from benchmarks import default_peers
from benchmarks.data import Split, load
from benchmarks.timing import geometric_mean, heading, race, row, seconds

_PEERS = {"lightgbm": "LightGBM", "catboost": "CatBoost", "xrfm": "xRFM"}
_WHOLE = "adult", "shuttle", "letter", "california_housing"


def _read(path: Path) -> tuple[np.ndarray, np.ndarray, bool]:
    with np.load(path) as file:
        return file["X"].astype(float), file["y"], bool(file["regression"])


def _fitted(data: Split, regression: bool) -> Any:
    return (gramian.AutoRegressor if regression else gramian.AutoClassifier)().fit(data.X, data.y)


def _timed(job: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return job(*arguments), time.perf_counter() - start


def _error(answers: np.ndarray, truth: np.ndarray, regression: bool) -> float:
    return np.sqrt(np.mean((answers - truth) ** 2)) if regression else np.mean(answers != truth)


def _warm_up() -> None:
    X = np.random.default_rng(0).normal(size=(1400, 4))
    _fitted(Split(X, X[:, 0] * X[:, 1] > X[:, 2], X, X), False)


def _against_trees(title: str, paths: list[Path]) -> None:
    peers = os.environ.get("PEERS", ",".join(_PEERS)).split(",")
    names = ["Gramian", *(_PEERS[peer] for peer in peers)]
    columns = "LightGBM's error", "Gramian", *names[2:], "`rfm`", "Validation over test"
    heading(title, "Table", "Rows x columns", *columns)
    _warm_up()
    ratios, times = [], []
    for path in paths:
        X, y, regression = _read(path)
        half = len(y) // 2
        data = Split(X[:half], y[:half], X[half:], y[half:])
        model, spent = _timed(_fitted, data, regression)
        rfm = gramian.Tuned(gramian.RFMRegressor() if regression else gramian.RFMClassifier())
        runs = [
            (model.predict(data.X_test), spent),
            *(_timed(getattr(default_peers, peer), data, regression) for peer in peers),
            _timed(lambda own, data: own.fit(data.X, data.y).predict(data.X_test), rfm, data),
        ]
        errors = np.array([_error(answers, data.y_test, regression) for answers, _ in runs])
        # Two rows' worth on each error rate keeps a handful of mistakes from setting a ratio.
        slack = 0 if regression else 2 / len(data.y_test)
        own = np.delete(errors + slack, 1) / (errors[1] + slack)
        ratios.append([*own, (model.validation_error_ + slack) / (errors[0] + slack)])
        times.append([spent for _, spent in runs])
        shape = f"{half:,} x {X.shape[1]}"
        row(path.stem, shape, f"{errors[1]:.4g}", *(f"{ratio:.2f}" for ratio in ratios[-1]))
    means = (f"**{geometric_mean(column):.2f}**" for column in np.transpose(ratios))
    row("Geometric mean", "", "", *means)
    ours, lightgbm, *others = map(seconds, np.sum(times, axis=0))
    row("Seconds in all", "", lightgbm, ours, *others, "")


def tables(folder: Path) -> None:
    _against_trees("Tables", sorted(folder.glob("tables/*.npz")))


def other_tables(folder: Path) -> None:
    _against_trees("Tables that nothing was tuned to", sorted(folder.glob("other_tables/*.npz")))


def _alone(make: Callable[[], Split], regression: bool) -> tuple[float, float, float]:
    """The test error, the seconds to fit, and the process's peak GB as Linux reports it."""
    data = make()
    _warm_up()
    model, spent = _timed(_fitted, data, regression)
    error = _error(model.predict(data.X_test), data.y_test, regression)
    return error, spent, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def _in_own_process(make: Callable[[], Split], regression: bool) -> tuple[float, float, float]:
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(_alone, make, regression).result()


def _numbered(folder: Path, name: str) -> Split:
    data = load(folder, name)
    if name == "california_housing":
        return data
    number = np.unique(data.y).searchsorted
    return data._replace(y=number(data.y), y_test=number(data.y_test))


def whole_tables(folder: Path) -> None:
    columns = "Error: LightGBM", "Gramian", "Seconds: LightGBM", "Gramian", "Gramian's GB"
    heading("Whole tables", "Table", *columns)
    for name in _WHOLE:
        make, regression = partial(_numbered, folder, name), name == "california_housing"
        error, spent, memory = _in_own_process(make, regression)
        answers, theirs = _timed(default_peers.lightgbm, data := make(), regression)
        errors = _error(answers, data.y_test, regression), error
        row(name, *(f"{e:.4g}" for e in errors), seconds(theirs), seconds(spent), f"{memory:.1f}")


def _noisy(n_rows: int) -> Split:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows + 20_000, 20))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + np.abs(X[:, 3]) + rng.normal(size=len(X))
    return Split(X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:])


def noisy_regression(folder: Path) -> None:
    heading("A regression of 20 columns, with noise of 1", "Rows", "RMSE", "Seconds", "GB")
    for n_rows in 50_000, 1_000_000:
        error, spent, memory = _in_own_process(partial(_noisy, n_rows), True)
        row(f"{n_rows:,}", f"{error:.3f}", seconds(spent), f"{memory:.1f}")


def spectra(folder: Path) -> None:
    heading("Spectra", "Set", "Rows x bands", "PLS", "Gramian", "Ratio", "Gramian's seconds")
    _warm_up()
    ratios = []
    for path in sorted(folder.glob("spectra/*.npz")):
        X, y, regression = _read(path)
        orders = [
            np.arange(len(y)),
            *(np.random.default_rng(s).permutation(len(y)) for s in (1, 2, 3, 4)),
        ]
        runs, spent = [], 0.0
        for order in orders:
            known, held = np.split(order, [int(0.7 * len(y))])
            data = Split(X[known], y[known], X[held], y[held])
            model, own = _timed(_fitted, data, regression)
            runs.append((default_peers.pls(data, regression), model.predict(X[held]), y[held]))
            spent += own / len(orders)
        *answers, truth = np.hstack(runs)
        theirs, ours = (_error(each, truth, regression) for each in answers)
        ratios += [ours / theirs] * regression
        figures = f"{theirs:.3g}", f"{ours:.3g}", f"{ours / theirs:.2f}", seconds(spent)
        row(path.stem, f"{len(known)} x {X.shape[1]}", *figures)
    row("Geometric mean of the regressions", "", "", "", f"**{geometric_mean(ratios):.2f}**", "")


def blend_prediction(folder: Path) -> None:
    columns = "Members", "All test rows: ms", "Over the leading member", "One row: ms"
    heading("Prediction by a blend", "Table", *columns)
    for name in "california", "german", "segment", "spambase":
        X, y, regression = _read(folder / "tables" / f"{name}.npz")
        half = len(y) // 2
        model, new = _fitted(Split(X[:half], y[:half], X, y), regression), X[half:]
        view = model.to_record().members[0].view
        jobs = {
            "all": partial(model.predict, new),
            "leader": partial(
                lambda m, v, X: m.predict(v.apply(X)), model.best_estimator_, view, new
            ),
            "one": partial(model.predict, new[:1]),
        }
        times = race(jobs)[0]
        ratio, (whole, one) = times["all"] / times["leader"], (times["all"], times["one"])
        row(name, len(model.weights_), seconds(1e3 * whole), f"{ratio:.1f}", seconds(1e3 * one))
