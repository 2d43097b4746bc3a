"""Minimising by passes, with the normal equations of some rows as the preconditioner.

If those are all the rows, a squared loss is solved in one step. With fewer this is the method of
Falkon (Rudi, Carratino & Rosasco 2017), but from a sample larger than the landmarks, which saves
passes. The sample's size is the one of least estimated cost.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from gramian.kernels.cpu.computed import ComputedGram
from gramian.runtime import costs
from gramian.runtime.blocks import RowBlocks
from gramian.runtime.memory import working_memory
from gramian.runtime.threads import spans
from gramian.solvers.linalg.factors import BLOCK, Cholesky, cholesky_with_jitter
from gramian.solvers.linalg.lbfgs import History
from gramian.solvers.low_rank.losses import Loss
from gramian.solvers.low_rank.passes import Basis, loss_sums, normal_matrix
from gramian.solvers.lssvm.system import TOLERANCE

BYTES_AN_ENTRY = 24  # of an m x m matrix: K and the normal matrix in float64, and a partial sum
LARGEST_SCALE = 0.04  # a mean squared loss beyond this, an output, allows no larger error
_SAMPLED_A_CLASS = 30  # rows, however rare the class is
_MEMORY = 30  # past steps
_STEPS_A_ROUND = 15  # before the preconditioner is renewed


class Point(NamedTuple):
    coef: np.ndarray  # features x outputs
    value: float
    gradient: np.ndarray
    crossed: np.ndarray  # as `loss_sums` gives it


class LowRankFit(NamedTuple):
    coef: np.ndarray  # outputs x landmarks
    bias: np.ndarray
    gap: float  # the objective's estimated distance from its minimum, relative
    curve: list[float]  # the objective over the total weight, after each step on all the rows
    crossed: np.ndarray


class LowRankProblem:
    """`gram` is that of the landmarks. `targets` is rows x outputs, of a size near 1.

    The `values_of_C` rise, and the solution for each is the start for the next.
    """

    def __init__(
        self,
        rows: RowBlocks,
        targets: np.ndarray,
        weights: np.ndarray,
        values_of_C: Sequence[float],
        loss: Loss,
        gram: ComputedGram,
        labels: np.ndarray | None = None,
    ) -> None:
        self._labels = labels
        self._rows, self._targets, self._loss, self._workers = rows, targets, loss, gram.workers
        self._unit = float(weights.max())  # so that no sum leaves the range of float32
        self._weights = weights / self._unit
        self._values_of_C = np.multiply(values_of_C, self._unit)
        self._C = self._values_of_C[0]
        self._sums: np.ndarray | None = None  # the normal matrix, where it serves every C
        everything = np.arange(len(gram))
        self._K = gram.exact().block(everything, everything)
        dtype = np.float32 if self._float32_suffices(gram) else np.float64
        means = self._K.mean(axis=0).astype(dtype).astype(np.float64)
        self._basis = Basis(gram.cross(dtype), means)
        self._rounding_error = float(np.median(gram.rounding_error) ** 2)
        self._value_cost = gram.value_cost * np.dtype(dtype).itemsize / gram.dtype.itemsize

    def _float32_suffices(self, gram: ComputedGram) -> bool:
        """Whether the normal matrix's least eigenvalue might stand clear of float32's rounding.

        If K's least eigenvalue is e, that one is about e^2 W / m + e / C, for a total weight W.
        """
        if gram.dtype != np.float32:
            return False
        size, total = len(gram), self._weights.sum()
        rounding = np.mean(gram.rounding_error**2) * np.std(self._K[:: size // 64 + 1]) * total
        rounding *= math.sqrt(size) / 100
        needed = min(math.sqrt(rounding * size / total), rounding * self._values_of_C[-1]) / 10
        shifted = self._K.astype(np.float32)
        shifted.ravel()[:: size + 1] -= max(needed, 1e-4 * gram.typical_value)
        shifted += np.float32(1e-6 * gram.typical_value)  # keeps slow subnormal numbers away
        try:
            Cholesky(shifted, self._workers)
        except linalg.LinAlgError:
            return False
        return True

    def _cheapest_sample(self) -> int:
        n_rows, size = np.count_nonzero(self._weights), len(self._K)
        flop = costs.FLOAT32_FLOP * np.dtype(self._basis.dtype).itemsize / 4
        a_value = self._value_cost + flop * (40 + 4 * self._targets.shape[1])

        def cost(count: int) -> float:
            """A step divides the error by about the root of the sample's rows a landmark."""
            passes = 2 if count == n_rows else 1 + math.log(1e6) / math.log(count / size / 2)
            passes *= 1 if self._loss.is_quadratic else 3
            return count * (size * flop + 3 * a_value) + passes * n_rows * a_value

        counts = [size << doublings for doublings in range(2, 9) if size << doublings < n_rows]
        return min([int(n_rows), *counts], key=cost)

    def _sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Weights on about so many rows that stand for those of all."""
        if count >= np.count_nonzero(self._weights):
            return self._weights
        rates = count / self._weights.sum()
        if self._labels is not None:
            totals = np.bincount(self._labels, self._weights)
            rates = np.maximum(rates, _SAMPLED_A_CLASS / np.maximum(totals, 1e-300))[self._labels]
        chances = np.minimum(1, self._weights * rates)
        drawn = rng.random(len(chances)) < chances
        return np.divide(self._weights, chances, out=np.zeros(len(drawn)), where=drawn)

    def _at(self, coef: np.ndarray, weights: np.ndarray) -> Point:
        summand = partial(loss_sums, self._basis, self._loss, coef)
        by_row = self._targets, weights
        value, gradient, crossed = self._rows.total(summand, by_row, self._workers)
        if not np.isfinite(value):
            raise ValueError("The kernel overflows on some rows of X. Scale X.")
        return self._penalised(Point(coef, value, gradient, crossed), 1 / self._C)

    def _penalised(self, point: Point, ridge: float) -> Point:
        coef, value, gradient, crossed = point
        pull = self._K @ coef[:-1] * ridge
        gradient = gradient + np.vstack((pull, np.zeros(coef.shape[1])))
        return Point(coef, value + np.vdot(pull, coef[:-1]) / 2, gradient, crossed)

    def _precondition(self, coef: np.ndarray, weights: np.ndarray, same: bool = False) -> None:
        """`same` says that only C has changed since the last call."""
        vars(self).pop("_factor", None)  # before the next one takes its memory
        if same and self._sums is not None:
            matrix = self._sums.copy()
        else:
            self._sums, summand = None, partial(normal_matrix, self._basis, self._loss, coef)
            (summed,) = self._rows.total(summand, [weights], self._workers)
            matrix = np.require(summed, None, ["C", "W"])
            reusable = self._loss.is_quadratic and self._values_of_C[-1] > self._C
            if reusable and matrix.nbytes <= working_memory(self._workers.count):
                self._sums = matrix.copy()
        for band in spans(len(self._K), BLOCK):
            matrix[band, :-1] += self._K[band] / self._C
        diagonal = matrix.diagonal()[:-1]
        least = 2 * np.finfo(self._basis.dtype).eps * (diagonal + diagonal.mean() + 1e-280)
        jitters = np.outer(4.0 ** np.arange(20), np.append(least, 0))  # the bias takes none
        self._factor = cholesky_with_jitter(matrix, jitters, self._workers)

    def _descend(
        self, point: Point, weights: np.ndarray, tol: float, max_steps: int
    ) -> tuple[Point, float, list[float]]:
        """L-BFGS. With the exact steps that a quadratic allows, that is conjugate gradients."""
        past = History(min(_MEMORY, max_steps), point.coef.size)
        stretch = None if self._loss.is_quadratic else 1.0
        values, floor = list[float](), 1e-8 * weights.sum()
        ceiling = (
            LARGEST_SCALE * point.coef.shape[1] * weights.sum()
            if self._loss.is_quadratic
            else np.inf
        )
        while True:
            direction = past.direction(point.gradient, lambda G: self._factor.solve(G.T).T, stretch)
            slope = float(np.vdot(point.gradient, direction))
            gap = abs(slope) / 2 / float(np.clip(point.value, floor, ceiling))
            if gap <= tol or len(values) >= max_steps:
                return point, gap, values
            if (after := self._step(point, direction, slope, weights)) is None:
                return point, gap, values
            past.add(after.coef - point.coef, after.gradient - point.gradient)
            point = after
            values.append(point.value)

    def _step(
        self, point: Point, direction: np.ndarray, slope: float, weights: np.ndarray
    ) -> Point | None:
        """None if only rounding is left."""
        length = 1.0
        for _ in range(8):
            trial = self._at(point.coef + length * direction, weights)
            rise = float(np.vdot(trial.gradient, direction)) - slope
            if slope >= 0 or rise <= 0:
                return None
            share = -slope / rise  # of the way to the trial, where the slope would be 0
            if self._loss.is_quadratic:
                ends: list[Any] = list(zip(point, trial, strict=True))
                coef, _, gradient, crossed = (a + share * (b - a) for a, b in ends)
                return Point(coef, max(0.0, point.value + share * slope / 2), gradient, crossed)
            if trial.value <= point.value or share >= 1:
                return trial
            length *= max(0.1, min(share, 0.5))
        return None

    def _shows_rounding(self, coef: np.ndarray) -> bool:
        """Whether float32 kernel values would show in the scores."""
        allowed = TOLERANCE if self._loss.is_quadratic else 10 * TOLERANCE
        return bool(self._rounding_error * np.linalg.norm(coef[:-1], axis=0).max() > allowed)

    def _use_float64(self) -> None:
        self._basis = Basis(replace(self._basis.kernel, dtype=np.float64), self._basis.means)

    def solutions(
        self, tol: float, max_steps: int, rng: np.random.Generator
    ) -> Iterator[LowRankFit]:
        """One for each value of C."""
        count, quadratic = self._cheapest_sample(), self._loss.is_quadratic
        point = self._start(sample := self._sample(count, rng))
        for C in self._values_of_C:
            if C != self._C:
                point, self._C = self._penalised(point, 1 / C - 1 / self._C), C
                self._precondition(point.coef, sample, same=True)
            curve = list[float]()
            while True:
                budget = min(_STEPS_A_ROUND + len(curve), max_steps - len(curve))
                point, gap, values = self._descend(point, self._weights, tol, budget)
                curve += values
                stuck = gap > tol and len(values) < budget
                if self._basis.dtype == np.float32 and (stuck or self._shows_rounding(point.coef)):
                    self._use_float64()
                    point = self._at(point.coef, self._weights)
                elif gap <= tol or stuck or len(curve) >= max_steps:
                    break
                elif quadratic and sample is self._weights:  # only rounding can be slowing it
                    self._use_float64()
                else:  # the sample has missed rows that matter, or the loss's curvature has changed
                    count *= 8 if quadratic else 2
                self._precondition(point.coef, sample := self._sample(count, rng))
            yield self._as_fit(point, gap, curve)

    def _start(self, sample: np.ndarray) -> Point:
        """A first point, and a preconditioner there, which cost few rows."""
        quadratic = self._loss.is_quadratic
        coef = np.zeros((len(self._K) + 1, self._targets.shape[1]))
        self._precondition(coef, sample)
        if sample is not self._weights or not quadratic:
            steps = 1 if quadratic else 8
            coef = self._descend(self._at(coef, sample), sample, 1e-3, steps)[0].coef
        if not quadratic:
            self._precondition(coef, sample)
        return self._at(coef, self._weights)

    def _as_fit(self, point: Point, gap: float, curve: list[float]) -> LowRankFit:
        total, (weights, bias) = self._weights.sum(), np.split(point.coef, [-1])
        curve = [value / total for value in curve or [point.value]]
        bias = bias[0] - self._basis.means @ weights
        return LowRankFit(weights.T.copy(), bias, gap, curve, point.crossed * self._unit)

    def left_out_scores(self, fit: LowRankFit, rows: np.ndarray, copies: np.ndarray) -> np.ndarray:
        """Outputs x `rows` of a squared loss, each fitted without one of that row's `copies`."""
        tiles = self._basis.kernel.tiles(self._rows.take(rows), self._workers)
        K = np.vstack([K.astype(np.float64) for _, K in tiles])
        scores = K @ fit.coef.T + fit.bias
        features = np.column_stack((K - self._basis.means, np.ones(len(K))))
        leverage = np.einsum("ij,ij->i", self._factor.solve(features), features)
        slack = np.maximum(1 - leverage * self._weights[rows] / copies, 1e-3)
        return np.asarray(self._targets[rows] - (self._targets[rows] - scores) / slack[:, None]).T
