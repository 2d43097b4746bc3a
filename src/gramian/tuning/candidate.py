"""One estimator with one choice of settings, and how it scored."""

from copy import copy
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from gramian.estimators.path import HeldOut


@dataclass(eq=False)
class Candidate:
    estimator: Any
    scaling: str
    settings: dict[str, Any]
    position: dict[str, float] | None = None  # on the automatic search's lattice
    scores: list[float] = field(default_factory=list)  # one a fold; empty if it failed
    brier: float = np.nan  # of its calibrated margins, if it is an automatic search's classifier
    outputs: list[HeldOut] | None = None  # kept only while it may yet win
    failure: Exception | None = None
    seconds: float = 0.0
    n_rows: int = 0
    name: str | None = None  # if it stands for more than its estimator, as a blend does

    @property
    def score(self) -> float:
        mean = float(np.mean(self.scores)) if self.scores else np.nan
        return -np.inf if np.isnan(mean) else mean

    @property
    def merit(self) -> float:
        """What candidates are ranked by.

        Accuracy moves a row at a time, so among the many near-equal settings of an automatic
        search its best is mostly luck. The Brier score also weighs how close each call was.
        """
        return self.score if np.isnan(self.brier) else 1 - self.brier

    def model(self) -> Any:
        return clone(self.estimator).set_params(**clone(self.settings, safe=False))

    def preview(self) -> Any:
        """A stand-in for `model`, far cheaper, whose own parameters may be read."""
        if isinstance(self.estimator, Pipeline):
            return self.model()
        preview = copy(self.estimator)
        vars(preview).update(self.settings)
        return preview


def best_of(candidates: list[Candidate]) -> Candidate:
    """The highest merit and, among those equal but for rounding, the first."""
    top = max(candidate.merit for candidate in candidates)
    slack = 1e-12 * abs(top) if np.isfinite(top) else 0
    return next(candidate for candidate in candidates if candidate.merit >= top - slack)
