"""Seeded data of many shapes, and the steps by which an estimator is timed on them."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import is_regressor

from benchmarks.sweep.cases import Steps


class Problem(NamedTuple):
    """Half of the rows are to fit, and half to predict."""

    X: Any
    labels: np.ndarray
    values: np.ndarray  # a target for regression
    weights: np.ndarray | None = None


def clouds(
    size: int, width: int = 30, classes: int = 3, rare: float = 1.0, flipped: float = 0.0
) -> Problem:
    """Three clusters a class, in up to 12 hidden dimensions. `rare` scales the last class."""
    rng, hidden, count = np.random.default_rng(7), min(width, 12), 2 * size
    centres = rng.normal(size=(classes, 3, hidden)) * (1.1 if hidden > 5 else 2.5)
    mixing = rng.normal(size=(hidden, width)) / np.sqrt(hidden)
    shares = np.r_[np.ones(classes - 1), rare]
    labels = rng.choice(classes, count, p=shares / shares.sum())
    Z = centres[labels, rng.integers(3, size=count)] + rng.normal(size=(count, hidden))
    X = Z @ mixing + 0.3 * rng.standard_normal((count, width), np.float32)
    values = np.sin(Z[:, 0]) + Z[:, 1] * Z[:, -1] / 4 + rng.normal(size=count) / 4
    wrong = rng.random(count) < flipped
    return Problem(X / X.std(), np.where(wrong, rng.integers(classes, size=count), labels), values)


def weighted(size: int) -> Problem:
    return clouds(size)._replace(weights=np.random.default_rng(8).lognormal(size=2 * size))


def documents(size: int, width: int = 50_000, classes: int = 4) -> Problem:
    """Unit rows of about 60 words each, common ones by Zipf's law and a few of the class's own."""
    rng, count = np.random.default_rng(9), 2 * size
    labels = rng.integers(classes, size=count)
    words = (width ** rng.random((count, 80))).astype(np.int32)
    words[:, :6] = rng.integers(400, size=(count, 6)) + 1000 + 300 * labels[:, None]
    starts = np.arange(count + 1, dtype=np.int32) * 80
    X = sparse.csr_matrix((np.ones(words.size), words.ravel(), starts), (count, width))
    X.sum_duplicates()
    X.data[:] = np.repeat(np.diff(X.indptr) ** -0.5, np.diff(X.indptr))
    return Problem(X, labels, labels + rng.normal(size=count) / 4)


# Each shape's smaller size, and how to make it.
SHAPES: dict[str, tuple[int, Callable[[int], Problem]]] = {
    "plain": (1500, clouds),
    "tiny": (30, clouds),
    "wide": (150, partial(clouds, width=10_000)),
    "embeddings": (600, partial(clouds, width=768, classes=10)),
    "long": (6000, partial(clouds, width=3, classes=2)),
    "200 classes": (1200, partial(clouds, classes=200)),
    "1 in 200": (5000, partial(clouds, classes=2, rare=0.005)),
    "noisy labels": (1500, partial(clouds, flipped=0.4)),
    "sparse": (800, documents),
    "weights": (1500, weighted),
}


def model_steps(model: Any, problem: Problem, dtype: type = np.float64) -> Steps:
    size, X = len(problem.labels) // 2, problem.X.astype(dtype)
    y = problem.values if is_regressor(model) else problem.labels
    train, test, one = X[:size], X[size:], X[size : size + 1]
    weights = {} if problem.weights is None else {"sample_weight": problem.weights[:size]}
    steps = {
        "fit": lambda: model.fit(train, y[:size], **weights),
        "predict": lambda: model.predict(test),
        "one row": lambda: model.predict(one),
    }
    if hasattr(model, "score"):
        steps["score"] = lambda: model.score(test[:2000], y[size : size + 2000])
    return steps
