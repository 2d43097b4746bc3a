"""J(W) = sum_i v_i (-log p_i[y_i]) + ridge |w|^2 / 2, where the weights v sum to 1.

p is the softmax of the scores. A single output is the score of class 1 against a 0 for class 0.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gramian.runtime.jit import as_written, compiled, raw
from gramian.runtime.simd import (
    exp2,
    load_narrow,
    magnitude,
    maximum,
    narrow_lanes,
    store,
    where_greater,
)
from gramian.solvers.linear.design import MANY_OUTPUTS, Design, whole_vectors

_LOG2_E = math.log2(math.e)


@compiled
def _residuals(Z: np.ndarray, labels: np.ndarray, weights: np.ndarray, terms: np.ndarray) -> None:
    """Turn scores into v (p - y). A row's loss is terms[0] + log1p(terms[1])."""
    as_written()
    outputs, count = Z.shape
    Z, labels, weights, terms = raw((Z, labels, weights, terms))
    first = 1 if outputs == 1 else 0
    for row in range(0, count, narrow_lanes(Z)):
        label = load_narrow(labels, row) - first
        zero = label * 0.0
        top = zero if first else load_narrow(Z, row)
        for c in range(outputs):
            top = maximum(top, load_narrow(Z, c * count + row))
        # The other classes are summed apart from the row's own, so that 1 - p never cancels.
        own_score, own, others = zero, zero, zero
        if first:
            own = exp2((zero - top) * _LOG2_E)
            others = where_greater(label, -0.5, own, 0.0)
        for c in range(outputs):
            score, away = load_narrow(Z, c * count + row), magnitude(label - c)
            power = exp2((score - top) * _LOG2_E)
            store(Z, c * count + row, power)
            own_score = where_greater(away, 0.5, own_score, score)
            own = where_greater(away, 0.5, own, power)
            others = others + where_greater(away, 0.5, power, 0.0)
        share = load_narrow(weights, row) / (own + others)
        for c in range(outputs):
            power = load_narrow(Z, c * count + row)
            error = where_greater(magnitude(label - c), 0.5, power, zero - others)
            store(Z, c * count + row, error * share)
        store(terms, row, top - own_score)
        store(terms, count + row, (own - 1.0) + others)


def keeps_residuals(n_rows: int, outputs: int) -> bool:
    return outputs < MANY_OUTPUTS or n_rows * outputs <= 1 << 24


class Point(NamedTuple):
    W: np.ndarray
    value: float
    gradient: np.ndarray
    residuals: Callable[[slice], np.ndarray]  # v (p - y) of a part, as outputs x padded rows


class Objective:
    """Products are in `dtype`, which starts as the design's quick one. Sums are in float64."""

    def __init__(
        self, design: Design, labels: np.ndarray, weights: np.ndarray, outputs: int, ridge: float
    ) -> None:
        self.design, self.labels, self.outputs, self.ridge = design, labels, outputs, ridge
        self.weights = np.zeros(whole_vectors(design.n_rows))
        self.weights[: design.n_rows] = weights
        self.cost = design.n_rows * design.row_cost
        self.evaluations = 0
        self.use(design.quick_dtype)

    def use(self, dtype: type) -> None:
        self.dtype = dtype
        self.rounding = 1e-6 if dtype == np.float32 else 1e-13  # of the value, relative
        self._labels: np.ndarray = np.zeros(len(self.weights), dtype)
        self._labels[: len(self.labels)] = self.labels
        self._weights: np.ndarray = self.weights.astype(dtype, copy=False)

    def start(self) -> np.ndarray:
        """The best model that ignores X."""
        odds = np.log(np.bincount(self.labels, self.weights[: len(self.labels)]))
        W = np.zeros((self.outputs, self.design.width))
        W[:, -1] = odds[1] - odds[0] if self.outputs == 1 else odds - odds.mean()
        return W

    def __call__(self, W: np.ndarray) -> Point:
        design = self.design
        design.workers.check()
        self.evaluations += 1
        score = design.scorer(W, self.dtype)

        keep, kept = keeps_residuals(design.n_rows, self.outputs), dict[int, np.ndarray]()
        labels, weights = self._labels, self._weights

        def errors(part: slice) -> tuple[float, np.ndarray]:
            R = score(part)
            rows = slice(part.start, part.start + R.shape[1])
            terms = np.empty((2, R.shape[1]), R.dtype)
            _residuals(R, labels[rows], weights[rows], terms)
            losses = np.log1p(terms[1], out=terms[1])
            losses += terms[0]
            return self.weights[rows] @ losses, R

        def visit(part: slice) -> tuple[float, np.ndarray]:
            loss, R = errors(part)
            if keep:
                kept[part.start] = R
            return loss, design.pull_back(R, part)

        gradient = self.ridge * W
        gradient[:, -1] = 0
        penalty, total = np.vdot(gradient, W) / 2, 0.0
        for loss, pull in design.each_part(visit, self.cost):
            total += loss
            gradient += pull
        residuals = (lambda part: kept[part.start]) if keep else lambda part: errors(part)[1]
        return Point(W, float(total + penalty), gradient, residuals)
