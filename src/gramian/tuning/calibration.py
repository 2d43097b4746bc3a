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

    def __post_init__(self) -> None:
        super().__post_init__()
        fits = self.offsets is None or len(self.offsets) == self.n_classes
        require(fits, "offsets and classes")

    @property
    def n_classes(self) -> int:
        return len(self.softmax) - 1

    def reads_evidence(self, model: Any) -> bool:
        """Whether the model has evidence of its own. Otherwise its decisions serve."""
        return hasattr(last_step(model)[1] if self.reads_last_step else model, "_evidence")

    def probabilities(self, model: Any, X: Any) -> np.ndarray:
        return apply_softmax(evidence_of(model, X, self.reads_last_step), self.softmax)

    def odds(self, model: Any, X: Any) -> np.ndarray:
        """Rows x classes log-odds, with the offsets."""
        shifts = self.softmax[1:] + (0 if self.offsets is None else self.offsets)
        return self.softmax[0] * evidence_of(model, X, self.reads_last_step) + shifts

    def winners(self, model: Any, X: Any) -> np.ndarray:
        lead = self.probabilities if self.offsets is None else self.odds
        return lead(model, X).argmax(axis=1)
