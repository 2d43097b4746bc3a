"""The five methods on banana, and soft against plain boosting when labels are wrong."""

from pathlib import Path

import numpy as np
from sklearn.ensemble import AdaBoostClassifier
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.tree import DecisionTreeClassifier

import gramian
from benchmarks.data import load
from benchmarks.timing import heading, lead, race, row, seconds
from gramian import AdaBoostReg, RBFNetworkClassifier

_SPLITS = 20


def _banana(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    with np.load(folder / "banana.npz") as file:
        return file["X"].astype(float), file["y"]


def _errors(accuracies: list[float]) -> str:
    return f"{100 - 100 * np.mean(accuracies):.1f} ± {100 * np.std(accuracies, ddof=1):.1f}"


def banana(folder: Path) -> None:
    heading("Banana, 400 rows to train", "Method", "Test error, %")
    methods = ["svm", "svm-poly", "kfd", "rbfnet", "adaboost"]
    study = gramian.compare(*_banana(folder), methods, test_size=4900, n_splits=_SPLITS)
    for outcome in study.findings.outcomes:
        row(outcome.name, _errors(outcome.split_scores))


def wrong_labels(folder: Path) -> None:
    heading("Banana, 10% of labels flipped: test error, %", "Learner", "AdaBoostReg", "Plain")
    X, y = _banana(folder)
    network, tree = RBFNetworkClassifier(max_iter=10), DecisionTreeClassifier(max_depth=4)
    pairs = {
        "Shared RBF networks (the default)": (AdaBoostReg(), AdaBoostReg(softness=0)),
        "RBFNetworkClassifier(max_iter=10)": (AdaBoostReg(network), _plain(network)),
        "Trees of depth 4": (AdaBoostReg(tree), _plain(tree)),
    }
    splits = list(StratifiedShuffleSplit(_SPLITS, train_size=400, random_state=0).split(X, y))
    flips = np.where(np.arange(400) < 40, -1, 1)  # the training rows come shuffled
    for name, models in pairs.items():
        accuracies = (
            [m.fit(X[train], y[train] * flips).score(X[test], y[test]) for train, test in splits]
            for m in models
        )
        row(name, *map(_errors, accuracies))


def _plain(learner: object) -> AdaBoostClassifier:
    return AdaBoostClassifier(learner, n_estimators=30, random_state=0)


def boosting(folder: Path) -> None:
    columns = "Data", "Gramian, s", "AdaBoostClassifier, s", "Lead", "Accuracy", "Peer's accuracy"
    heading("30 rounds over RBF networks of 30 centres", *columns)
    for name in "banana", "spambase", "satimage", "digits5000":
        data = load(folder, name)
        models = {
            "gramian": AdaBoostReg(n_centers=30),
            "peer": _plain(RBFNetworkClassifier(n_centers=30, max_iter=15)),
        }
        times, fitted = race({k: lambda m=m, d=data: m.fit(d.X, d.y) for k, m in models.items()})
        accuracies = (f"{m.score(data.X_test, data.y_test):.2%}" for m in fitted.values())
        row(name, *map(seconds, times.values()), f"{lead(times):.1f}", *accuracies)
