"""A class of a few rows among very many is learnt by models that keep only some centres."""

import numpy as np
import pytest

from gramian import LSSVC, AdaBoostReg, KernelFisher, LogisticClassifier, RBFNetworkClassifier
from gramian.solvers.low_rank.landmarks import CHOICES, rows_of_rare_classes


def islands(n_rows, each, seed):
    """Two large classes, and five small ones on a ring about them."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    y = 1 * (X[:, 0] > 0)
    members = rng.choice(n_rows, 5 * each, replace=False)
    y[members] = 2 + np.arange(5 * each) % 5
    X[members] = X[members] / 4 + 8 * np.column_stack(
        (np.cos(1.25 * y[members]), np.sin(1.25 * y[members]), 0 * members)
    )
    return X, y


def least_recall(model):
    model.fit(*islands(20_000, 8, 0))
    X, y = islands(1000, 40, 1)
    return (np.bincount(y, model.predict(X) == y) / np.bincount(y)).min()


@pytest.mark.parametrize("machine", [LSSVC, KernelFisher, LogisticClassifier])
@pytest.mark.parametrize("choice", CHOICES)
def test_every_class_gets_landmarks(machine, choice):
    model = machine(kernel="rbf", C=10, n_centers=100, landmarks=choice)
    assert least_recall(model) > 0.9
    assert model.n_centers_ == 100


@pytest.mark.parametrize(
    "model", [RBFNetworkClassifier(n_centers=20), AdaBoostReg(n_centers=20, n_estimators=6)]
)
def test_every_class_gets_a_unit(model):
    assert least_recall(model) > 0.9


@pytest.mark.parametrize(("count", "expected"), [(3, 3), (11, 5), (40, 13)])
def test_rare_classes_share_the_landmarks_and_skip_rows_without_weight(count, expected):
    labels = np.repeat(np.arange(7), [1000, 1, 5, 5, 5, 5, 5])
    weights = 1.0 * (labels != 2)
    rows = rows_of_rare_classes(weights, labels, count, np.random.default_rng(0))
    assert len(rows) == expected
    assert weights[rows].all()
    assert len(set(labels[rows])) == min(count, 5)
