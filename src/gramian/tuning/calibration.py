"""From a fitted classifier's scores to calibrated probabilities, and to the choice of a class."""

from typing import Any

import numpy as np

from gramian.runtime.records import Finite, Record, Vector, require
from gramian.solvers.calibration import apply_softmax
from gramian.tuning.pipelines import last_step
from gramian.tuning.scoring import evidence_of


class Calibration(Record):
    """The classes' log-odds are `softmax[0]` * evidence + `softmax[1:]`."""

    softmax: Vector
    offsets: Finite | None = None  # to the log-odds, for the choice of a class
    reads_last_step: bool = True  # whether a pipeline's evidence is its last step's
    slopes: Finite | None = None  # a factor on each class's evidence, in a member of a blend

    def __post_init__(self) -> None:
        super().__post_init__()
        for each in self.offsets, self.slopes:
            require(each is None or len(each) == self.n_classes, "offsets and classes")

    @property
    def n_classes(self) -> int:
        return len(self.softmax) - 1

    def reads_evidence(self, model: Any) -> bool:
        """Whether the model has evidence of its own. Otherwise its decisions serve."""
        return hasattr(last_step(model)[1] if self.reads_last_step else model, "_evidence")

    def _sloped(self, evidence: np.ndarray) -> np.ndarray:
        return evidence if self.slopes is None else evidence * self.slopes

    def apply(self, evidence: np.ndarray) -> np.ndarray:
        return apply_softmax(self._sloped(evidence), self.softmax)

    def probabilities(self, model: Any, X: Any) -> np.ndarray:
        return self.apply(evidence_of(model, X, self.reads_last_step))

    def odds(self, model: Any, X: Any) -> np.ndarray:
        """Rows x classes log-odds, with the offsets."""
        shifts = self.softmax[1:] + (0 if self.offsets is None else self.offsets)
        return self.softmax[0] * self._sloped(evidence_of(model, X, self.reads_last_step)) + shifts

    def winners(self, model: Any, X: Any) -> np.ndarray:
        lead = self.probabilities if self.offsets is None else self.odds
        return lead(model, X).argmax(axis=1)
