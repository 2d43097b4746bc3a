"""Sigmoid neurons, or one softmax layer, trained by Adam on shuffled minibatches."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_softmax, softmax

from gramian.kernels.kernel import Matrix
from gramian.runtime.threads import Workers, spans


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int
    learning_rate: float
    validation_fraction: float
    seed: int


@dataclass(frozen=True)
class Layer:
    """Scores and 0/1 targets are rows x outputs."""

    joint: bool  # a softmax, and not a sigmoid for each output
    squared: bool

    def losses(self, Z: np.ndarray, Y: np.ndarray) -> np.ndarray:
        if self.squared:
            return ((self._outputs(Z) - Y) ** 2).sum(axis=1)
        terms = -Y * log_softmax(Z, axis=1) if self.joint else np.logaddexp(0, Z * (1 - 2 * Y))
        return terms.sum(axis=1)

    def slopes(self, Z: np.ndarray, Y: np.ndarray) -> np.ndarray:
        """The derivatives of `losses` by the scores."""
        p = self._outputs(Z)
        if not self.squared:
            return p - Y
        pulls = 2 * (p - Y) * p
        return pulls - p * (pulls.sum(axis=1, keepdims=True) if self.joint else pulls)

    def _outputs(self, Z: np.ndarray) -> np.ndarray:
        return softmax(Z, axis=1) if self.joint else expit(Z)


def _split(
    Y: np.ndarray, fraction: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Training and validation rows, in the classes' proportions. Each class keeps a row."""
    labels = Y @ np.arange(1, Y.shape[1] + 1)
    held = np.zeros(len(Y), bool)
    for label in np.unique(labels):
        members = rng.permutation(np.flatnonzero(labels == label))
        held[members[: min(round(fraction * len(members)), len(members) - 1)]] = True
    if fraction and not held.any():
        raise ValueError(
            f"validation_fraction={fraction:g} holds out none of these {len(Y)} rows. "
            "Raise it, or set it to 0."
        )
    return np.flatnonzero(~held), np.flatnonzero(held)


def train(
    X: Matrix,
    Y: np.ndarray,
    weights: np.ndarray,
    C: float,
    layer: Layer,
    schedule: Schedule,
    workers: Workers,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Outputs x (weights, intercept), then each epoch's cost and its loss on the held-out rows."""
    rng = np.random.default_rng(schedule.seed)
    rows, held = _split(Y, schedule.validation_fraction, rng)
    ridge, weights = 1 / (C * weights[rows].sum()), weights / weights[rows].mean()
    W, gradient, mean, square = np.zeros((4, X.shape[1] + 1, Y.shape[1]))
    costs, held_losses, step = [], [], 0
    for _ in range(schedule.epochs):
        order = rng.permutation(rows)
        for batch in spans(len(order), schedule.batch_size):
            workers.check()
            chosen, step = order[batch], step + 1
            inputs = X[chosen]
            slopes = layer.slopes(inputs @ W[:-1] + W[-1], Y[chosen])
            slopes *= weights[chosen, None] / len(chosen)
            gradient[:-1], gradient[-1] = inputs.T @ slopes + ridge * W[:-1], slopes.sum(axis=0)
            # Kingma and Ba (2015), with their constants.
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient**2 - square)
            size = np.sqrt(square / (1 - 0.999**step)) + 1e-8
            W -= schedule.learning_rate / (1 - 0.9**step) * mean / size
        losses = layer.losses(X @ W[:-1] + W[-1], Y)
        penalty = ridge * np.vdot(W[:-1], W[:-1]) / 2
        costs.append(np.average(losses[rows], weights=weights[rows]) + penalty)
        if len(held):
            held_losses.append(np.average(losses[held], weights=weights[held]))
    return W.T, np.array(costs), np.array(held_losses)
