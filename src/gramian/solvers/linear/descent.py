"""Two searches for the minimum: preconditioned L-BFGS, and nonlinear conjugate gradient."""

import math
from abc import ABC, abstractmethod
from functools import partial
from typing import Any, NamedTuple, override

import numpy as np

from gramian.runtime import costs
from gramian.solvers.linalg.lbfgs import History
from gramian.solvers.linear.curvature import Curvature, NeedsFloat64Error, diagonal_inverse
from gramian.solvers.linear.objective import Objective, Point

_MEMORY = 8, 30  # the fewest and most past steps; more are kept where gradients cost more
_LONG = 20_000  # unknowns
_STRETCH = 1.35  # the loss flattens ahead of a step, so the quadratic model's is a little short
_FLOAT32_GAP = 1e-7  # float32 is trusted no nearer to the minimum than this
_MOST_IDLE = 15  # steps without a new lowest value, after which only rounding is at work
_VANISHED = 1e-12  # an unpenalised cost this low means that the classes are separable


class Descent(NamedTuple):
    W: np.ndarray
    curve: list[float]  # the objective after each step
    gap: float  # estimated distance of the objective from its minimum, relative; inf if it has none


def _slope(point: Point, direction: np.ndarray) -> float:
    return float(np.vdot(point.gradient, direction))


def line_search(
    objective: Objective, start: Point, direction: np.ndarray, length: float, flatness: float
) -> tuple[Point, float] | None:
    """A point that meets the strong Wolfe conditions, and its step length. None if stuck."""
    first = _slope(start, direction)
    low, low_slope, high, high_slope = 0.0, first, math.inf, math.nan
    best = None
    length = min(length, 2 * start.value / -first)  # the objective cannot fall below 0
    for _ in range(40 if objective.dtype == np.float64 else 12):
        point = objective(start.W + length * direction)
        slope, rise = _slope(point, direction), point.value - start.value
        # Near the minimum the slope is still accurate when the change of value is not.
        lower = rise <= 1e-4 * length * first + objective.rounding * start.value
        if lower and abs(slope) <= -flatness * first:
            return point, length
        if lower and slope < 0:
            low, low_slope, best = length, slope, (point, length)
        else:
            high, high_slope = length, slope
        if high == math.inf:
            length *= min(10.0, max(1.1, first / min(first - slope, first / 10)))
        else:
            share = low_slope / (low_slope - high_slope) if high_slope > 0 else 0.1
            if not lower and not low:  # far too long a step shows in the value, not the slope
                share = min(share, -first * length / (2 * (rise - first * length)))
            length = low + (high - low) * min(0.9, max(0.05, share))
    return best if best and best[0].value < start.value else None


class Search(ABC):
    flatness: float  # the share of the slope that a step may leave
    patience: int  # the fewest steps over which the objective must have levelled off

    def __init__(self, objective: Objective, tol: float) -> None:
        self.objective, self.tol = objective, tol
        self.gains: list[float] = []  # how far each step lowered the objective

    @abstractmethod
    def propose(self, point: Point, afresh: bool) -> tuple[np.ndarray, float]:
        """A direction, and a length to try. `afresh` discards what earlier steps taught."""

    @abstractmethod
    def learn(self, before: Point, after: Point, length: float) -> None:
        """Take note of the step just made along the last direction."""

    def run(self, W: np.ndarray, max_iter: int) -> Descent:
        """Convergence is only ever declared from a gradient in float64."""
        objective, afresh = self.objective, True
        point = objective(W)
        curve: list[float] = []
        lowest, idle = point.value, 0
        while True:
            is_float32 = objective.dtype == np.float32
            try:
                direction, length = self.propose(point, afresh)
            except NeedsFloat64Error:
                point, afresh = self._exactly(point), True
                continue
            slope = _slope(point, direction)
            gap = self._gap(point, abs(slope) * length / 2)
            enough = max(self.tol, _FLOAT32_GAP if is_float32 else 0)
            converged = gap <= enough and len(curve) >= self.patience
            done = converged or gap == math.inf or len(curve) >= max_iter or idle > _MOST_IDLE
            found = None
            if slope < 0 and not done:
                found = line_search(objective, point, direction, length, self.flatness)
            if found:
                after, length = found
                self.gains.append(-length * (slope + _slope(after, direction)) / 2)
                self.learn(point, after, length)
                point, afresh = after, False
                curve.append(point.value)
                lowest, idle = (point.value, 0) if point.value < lowest else (lowest, idle + 1)
            elif is_float32:
                point, afresh = self._exactly(point), not done
                lowest, idle = point.value, 0
            elif done:
                return Descent(point.W, [*curve[:-1], point.value], gap)
            elif afresh:  # no step is possible, so the past ones say nothing of what remains
                gap = abs(slope) * length / 2 / point.value
                return Descent(point.W, [*curve[:-1], point.value], gap)
            else:
                afresh = True

    def _gap(self, point: Point, promised: float) -> float:
        """`promised` is what the next step should gain."""
        if point.value < (0 if self.objective.ridge else _VANISHED):
            return math.inf
        # The slower the search, the more recent steps it takes to equal what remains.
        window = self.patience + len(self.gains) // 10
        recent = sum(self.gains[-window:]) if window else 0.0
        return max(promised, recent) / max(point.value, 1e-300)

    def _exactly(self, point: Point) -> Point:
        self.objective.use(np.float64)
        return self.objective(point.W)


class QuasiNewton(Search):
    """L-BFGS about an approximate Hessian. Where the exact one is cheap, it is Newton's method."""

    flatness, patience = 0.9, 0

    def __init__(self, objective: Objective, tol: float) -> None:
        super().__init__(objective, tol)
        self._curvature = Curvature(objective)
        size = objective.outputs * objective.design.width
        slots = int(np.clip(objective.cost / (size * costs.VECTOR_ENTRY), *_MEMORY))
        # Past steps only guide the next, and reading long ones costs more than a gradient.
        self._dtype: Any = objective.dtype if size > _LONG else np.float64
        self._new_history = partial(History, slots, size)
        self._history = self._new_history(self._dtype)
        self._moved = False

    def _steps_left(self, point: Point) -> float:
        """If the gains go on shrinking at their recent rate."""
        recent = self.gains[-2 - len(self.gains) // 4 :]
        if len(recent) < 2 or not 0 < recent[-1] < recent[0]:
            return math.inf
        rate = math.log(recent[0] / recent[-1]) / (len(recent) - 1)
        return math.log(recent[-1] / (self.tol * point.value + 1e-300)) / rate

    @override
    def propose(self, point: Point, afresh: bool) -> tuple[np.ndarray, float]:
        curvature = self._curvature
        renewed = (afresh or self._moved) and curvature.renew(
            point, self._steps_left(point), forced=afresh
        )
        self._moved = False
        if afresh and self.objective.dtype == np.float64 != self._dtype:
            self._dtype, self._history = np.float64, self._new_history(np.float64)
        # While the objective falls fast, past steps describe a curvature that is gone.
        falling = bool(self.gains) and self.gains[-1] > 0.01 * point.value
        if afresh or (renewed and (curvature.is_exact or (curvature.is_whole and falling))):
            self._history.clear()
        length = _STRETCH if falling and not self._history else 1.0
        return self._history.direction(point.gradient, curvature.inverse, _STRETCH), length

    @override
    def learn(self, before: Point, after: Point, length: float) -> None:
        self._history.add(after.W - before.W, after.gradient - before.gradient)
        self._moved = True


class ConjugateGradient(Search):
    """Polak and Ribiere's rule, restarted when it fails, on standardised columns."""

    flatness, patience = 0.1, 5

    @override
    def propose(self, point: Point, afresh: bool) -> tuple[np.ndarray, float]:
        if afresh:
            self._inverse = diagonal_inverse(self.objective, point)
        scaled = self._inverse(point.gradient)
        direction, size, length = -scaled, _slope(point, scaled), 1.0
        if not afresh:
            last, last_size, last_scaled, length = self._last
            conjugate = direction + max(0.0, size - _slope(point, last_scaled)) / last_size * last
            direction = conjugate if _slope(point, conjugate) < 0 else direction
        self._proposed = direction, size, scaled
        return direction, length

    @override
    def learn(self, before: Point, after: Point, length: float) -> None:
        self._last: tuple[np.ndarray, float, np.ndarray, float] = *self._proposed, length
