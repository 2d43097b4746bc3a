"""The kernel Fisher discriminant's fit, beside `LSSVC` and an eigensolve, and its log loss."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import linalg
from scipy.special import expit, softmax
from sklearn.metrics import log_loss
from sklearn.metrics.pairwise import rbf_kernel

import gramian
from benchmarks.data import load
from benchmarks.timing import heading, race, row, seconds

SETS = "banana:400", "spambase:1000", "letter:2000", "digits5000", "satimage"


def _eigensolve(X: np.ndarray, y: np.ndarray, gamma: float) -> np.ndarray:
    """The leading solutions of B a = l (N + K) a. A little of I makes the right side definite."""
    _, labels, sizes = np.unique(y, return_inverse=True, return_counts=True)
    K = rbf_kernel(X, gamma=gamma)
    means = np.eye(len(sizes))[labels].T @ K / sizes[:, None]
    within, between = K - means[labels], means - K.mean(axis=0)
    N = within.T @ within + K + 1e-6 * np.eye(len(K))
    leading = len(K) - len(sizes) + 1, len(K) - 1
    return np.asarray(linalg.eigh(between.T * sizes @ between, N, subset_by_index=leading)[1])


def fisher_fit(folder: Path) -> None:
    columns = "Eigensolve", "LSSVC", "KernelFisher", "Eigensolve over it", "It over LSSVC"
    heading("One Fisher discriminant, default settings", "Set", *columns)
    for name in SETS:
        X, y, *_ = load(folder, name)
        jobs: dict[str, Any] = {
            "peer": partial(_eigensolve, X, y, 1 / (X.shape[1] * X.var())),
            "lssvc": partial(gramian.LSSVC().fit, X, y),
            "gramian": partial(gramian.KernelFisher().fit, X, y),
        }
        peer, lssvc, ours = race(jobs)[0].values()
        row(name, *map(seconds, (peer, lssvc, ours)), f"{peer / ours:.1f}", f"{ours / lssvc:.2f}")


def fisher_probabilities(folder: Path) -> None:
    columns = "Accuracy", "Temperature", "Log loss", "Log loss at temperature 1"
    heading("The Fisher discriminant on test rows", "Set", "C", *columns)
    for name in SETS:
        X, y, X_test, y_test = load(folder, name)
        for C in 1, 1000:
            model = gramian.KernelFisher(C=C).fit(X, y)
            scores = model.decision_function(X_test)
            plain = expit(scores) if scores.ndim == 1 else softmax(scores, axis=1)
            losses = [f"{log_loss(y_test, p):.3f}" for p in (model.predict_proba(X_test), plain)]
            accuracy = f"{100 * model.score(X_test, y_test):.1f}"
            row(name, C, accuracy, f"{model.temperature_:.3g}", *losses)
