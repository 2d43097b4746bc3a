"""Losses on rows x outputs scores."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_softmax, softmax


@dataclass(frozen=True)
class SquaredLoss:
    """`targets` is rows x outputs."""

    is_quadratic = True

    def __call__(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """Each row's loss."""
        return np.asarray(np.square(scores - targets).sum(axis=1) / 2)

    def slopes(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return np.asarray(scores - targets)

    def curvatures(self, scores: np.ndarray) -> np.ndarray:
        """Each row's second derivative, as one number for all the outputs."""
        return np.ones(len(scores))


@dataclass(frozen=True)
class LogisticLoss:
    """`targets` is rows x outputs, true for the row's class. Outputs share a softmax if `joint`."""

    joint: bool
    is_quadratic = False

    def __call__(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        if self.joint:
            return np.asarray(-(log_softmax(scores, axis=1) * targets).sum(axis=1))
        return np.asarray(np.logaddexp(0, np.where(targets, -scores, scores)).sum(axis=1))

    def _chances(self, scores: np.ndarray) -> np.ndarray:
        return np.asarray(softmax(scores, axis=1) if self.joint else expit(scores))

    def slopes(self, scores: np.ndarray, targets: np.ndarray) -> np.ndarray:
        return np.asarray(self._chances(scores) - targets)

    def curvatures(self, scores: np.ndarray) -> np.ndarray:
        chances = self._chances(scores)
        return np.asarray(np.maximum((chances * (1 - chances)).mean(axis=1), 1e-6))


Loss = SquaredLoss | LogisticLoss
