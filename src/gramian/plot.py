"""Figures as functions. Each draws on Matplotlib axes, given or new, and returns them."""

from gramian.report.boundaries import decision_boundary, probability_surface, regression_tube
from gramian.report.curves import cost_curves, noise_curves, size_curves
from gramian.report.maps import class_map
from gramian.report.mistakes import confusion, montage, predicted_against_true, residuals
from gramian.report.scores import calibration, class_bars, ranking
from gramian.report.surface import tuning_surface

__all__ = [
    "calibration",
    "class_bars",
    "class_map",
    "confusion",
    "cost_curves",
    "decision_boundary",
    "montage",
    "noise_curves",
    "predicted_against_true",
    "probability_surface",
    "ranking",
    "regression_tube",
    "residuals",
    "size_curves",
    "tuning_surface",
]
