"""The logarithm of a skewed target, and the way back from it."""

from dataclasses import replace
from typing import Annotated

import numpy as np

from gramian.runtime.records import Record

type _Number = Annotated[float, np.isfinite]
_SKEWED = 1.0


class LogTarget(Record):
    """A model learns log(y - origin). Its output f gives origin + factor * exp(min(f, ceiling))."""

    origin: _Number
    ceiling: _Number
    factor: _Number = 1.0

    def apply(self, y: np.ndarray) -> np.ndarray:
        return np.asarray(np.log(np.maximum(y - self.origin, 1e-300)))

    def undo(self, outputs: np.ndarray) -> np.ndarray:
        return np.asarray(self.origin + self.factor * np.exp(np.minimum(outputs, self.ceiling)))

    def unbiased(self, outputs: np.ndarray, y: np.ndarray, weights: np.ndarray) -> LogTarget:
        """exp(f) is nearer the median than the mean, so held-out outputs set the factor."""
        raised = np.exp(np.minimum(outputs, self.ceiling))
        return replace(self, factor=float(weights @ (y - self.origin) / (weights @ raised)))


def find_log_target(y: np.ndarray, zero: float) -> LogTarget | None:
    """For a standardised target with a long upper tail. `zero` is where its own 0 now lies."""
    if not np.ptp(y) or _skewness(y) < _SKEWED:
        return None
    lowest = float(y.min())
    origins = [zero] if lowest > zero + 1e-9 else (lowest - 0.01 * 2.0 ** np.arange(8)).tolist()
    origin = min(origins, key=lambda origin: abs(_skewness(np.log(y - origin))))
    return LogTarget(origin, float(np.log(2 * (y.max() - origin))))


def _skewness(values: np.ndarray) -> float:
    centred = values - values.mean()
    return float(np.mean(centred**3) / np.mean(centred**2) ** 1.5)
