"""A verifier's thresholds and probabilities, from the distances of held-out identities."""

import warnings
from typing import Annotated, Any

import numpy as np

from gramian.runtime.records import Floats2D, Record, Vector
from gramian.solvers.calibration import fit_sigmoids
from gramian.verification.pairs import Pairs
from gramian.verification.rates import equal_error_rate
from gramian.verification.scorer import Scorer
from gramian.verification.selection import HeldOut
from gramian.verification.thresholds import (
    LOW_SHARE,
    RATES,
    Impostors,
    Separation,
    caution,
    safe_threshold,
)


class PairCalibration(Record):
    """What a verifier's distances mean. All but the `sigmoid` serves galleries."""

    sigmoid: Annotated[Vector, lambda parts: len(parts) == 2]  # Platt's A and B
    thresholds: Annotated[Floats2D, lambda lines: lines.shape[1] == 2]  # by falling rate
    low: float  # a low quantile of held-out impostors' distances
    optimism: float  # how much higher that quantile is among the training rows


def calibrate(
    splits: list[HeldOut], seen: HeldOut, far: float, scorer: Scorer, points: np.ndarray
) -> dict[str, Any]:
    """A verifier's fields. `seen` has the training pairs. `points` are some embedded rows."""
    distances, same, first, second = map(np.concatenate, zip(*splits, strict=True))
    impostors = Impostors(distances[~same], first[~same], second[~same])
    chosen = Pairs(first, second, same).at_most(20_000, np.random.default_rng(0))
    sides = np.bincount(~same[chosen])
    genuine, others = np.split(distances[chosen], [sides[0]])
    model = Separation.of(genuine, others, impostors.n_identities, scorer, points)

    def threshold_at(rate: float) -> float:
        return safe_threshold(impostors, rate, model, model.threshold(rate))

    threshold, low = threshold_at(far), float(np.quantile(impostors.distances, LOW_SHARE))
    if threshold == -np.inf:
        warnings.warn(
            "Different identities lie as close as the samples of one, so no threshold is safe "
            "and no pair is accepted. Check the labels, or use features that tell them apart.",
            stacklevel=4,
        )
    elif not impostors.supports(far):
        ending = caution(impostors, far, "they support is")
        warnings.warn(f"The data are too few to support far={far:g}, {ending}", stacklevel=4)
    rates = RATES[RATES <= 0.1]
    return {
        "threshold_": threshold,
        "validation_eer_": float(np.mean([equal_error_rate(*split[:2]) for split in splits])),
        "validation_frr_": float(np.mean(distances[same] > threshold)),
        "calibration": PairCalibration(
            fit_sigmoids(-distances[chosen], sides[None], np.repeat(1 / sides, sides))[0],
            np.column_stack((rates, list(map(threshold_at, rates)))),
            low,
            max(0.0, float(np.quantile(seen.distances[~seen.same], LOW_SHARE)) - low),
        ),
    }


def uncalibrated() -> dict[str, Any]:
    """The same fields, for a verifier that has seen no pairs and so accepts none."""
    return {
        "threshold_": -np.inf,
        "calibration": PairCalibration(np.zeros(2), np.empty((0, 2)), 0.0, 0.0),
        **dict.fromkeys(("validation_eer_", "validation_frr_")),
    }
