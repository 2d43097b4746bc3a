"""Figures as functions. Each draws on Matplotlib axes, given or new, and returns them."""

from gramian.report.boundaries import decision_boundary, probability_surface, regression_tube
from gramian.report.curves import cost_curves, noise_curves, size_curves
from gramian.report.error_curves import (
    cmc_curve,
    det_curve,
    distance_distributions,
    open_set_curve,
    roc_curve,
)
from gramian.report.maps import class_map
from gramian.report.mistakes import confusion, montage, predicted_against_true, residuals
from gramian.report.scores import calibration, class_bars, ranking
from gramian.report.surface import tuning_surface

__all__ = [
    "calibration",
    "class_bars",
    "class_map",
    "cmc_curve",
    "confusion",
    "cost_curves",
    "decision_boundary",
    "det_curve",
    "distance_distributions",
    "montage",
    "noise_curves",
    "open_set_curve",
    "predicted_against_true",
    "probability_surface",
    "ranking",
    "regression_tube",
    "residuals",
    "roc_curve",
    "size_curves",
    "tuning_surface",
]
