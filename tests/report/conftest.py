"""Findings with every part filled in, at any size."""

import numpy as np
import pytest

from gramian.report.records import Curve, Findings, Outcome


def _outcome(name, classes, truth, error, rng):
    n_classes, n_rows = len(classes), len(truth)
    predicted = np.where(rng.random(n_rows) < error, rng.integers(n_classes, size=n_rows), truth)
    sure = rng.uniform(0.55, 1, n_rows).astype(np.float32)
    probabilities = np.repeat((1 - sure[:, None]) / (n_classes - 1), n_classes, axis=1)
    probabilities[np.arange(n_rows), predicted] = sure
    accuracy = float(np.mean(truth == predicted))
    rows = np.bincount(truth, minlength=n_classes)
    recalls = np.bincount(truth[truth == predicted], minlength=n_classes) / np.maximum(rows, 1)
    grid = [{"C": C, "gamma": gamma} for C in (1, 10, 100) for gamma in (0.01, 0.04, 0.16)]
    return Outcome(
        name,
        scores={
            "accuracy": accuracy,
            "accuracy_interval": [accuracy - 0.02, accuracy + 0.02],
            "balanced_accuracy": recalls.mean(),
            "kappa": 0.8,
            "log_loss": None,
            "classes": [
                {"label": label, "rows": n, "recall": recall, "precision": None, "f1": 0.5}
                for label, n, recall in zip(classes, rows, recalls, strict=True)
            ],
        },
        p_value=None if error <= 0.1 else 0.0004,
        settings=grid[4],
        seconds={"tuning": 12.34, "fitting": 0.25, "predicting": 1e-4},
        n_vectors=1234,
        truth=truth,
        predicted=predicted,
        probabilities=probabilities,
        costs={"Best error so far": error + 1 / np.arange(2, 30)},
        search={"params": grid, "mean_test_score": rng.uniform(0.7, 0.9, 9)},
        noise={"impulse": Curve(np.array([16, 28, 40]), np.sort(rng.uniform(0.5, 0.9, (3, 2)), 0))},
        sizes=Curve(np.array([9, 90, 900]), np.array([[np.nan] * 2, [0.6, 0.7], [accuracy] * 2])),
        class_map=rng.integers(-1, n_classes, (20, 30)),
    )


def make_findings(classes, methods, n_rows=300):
    rng = np.random.default_rng(0)
    truth = np.arange(n_rows) % len(classes)
    outcomes = [
        _outcome(name, classes, truth, 0.1 + 0.07 * at, rng) for at, name in enumerate(methods)
    ]
    return Findings(
        title=f"About {classes[0]}",
        answer=f"{methods[0]} is best.",
        outcomes=[*outcomes, Outcome("broken", failure=f"no rows of {classes[0]}")],
        classes=classes,
        facts={"Target": classes[0]},
        notes=[f"{classes[0]} is rare"],
        test_name="McNemar's test",
        command=f"gramian compare {classes[0]}",
        seed=0,
        images=rng.integers(0, 256, (n_rows, 6, 6), np.uint8),
        label_map=np.arange(600).reshape(20, 30) % len(classes),
    )


@pytest.fixture(scope="session")
def findings_of():
    return make_findings
