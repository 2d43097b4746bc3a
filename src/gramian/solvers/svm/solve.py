"""Solve duals to a stated gap: choose the method and the precision, and say how it ended."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from gramian.kernels.cpu.gram import CpuGram
from gramian.runtime.progress import Report
from gramian.solvers.svm import coordinate, newton, rounding
from gramian.solvers.svm.budget import Budget, Limits
from gramian.solvers.svm.decomposition import improve, small_size
from gramian.solvers.svm.dual import KKT, Dual
from gramian.solvers.svm.smo import Smo

Scale = Callable[[Dual, KKT], np.ndarray]  # what `tol` is relative to, for each problem
_NARROW = 64  # features; with so few, Newton's steps cost little more than a sweep
_TINY = 300  # rows; so few are solved far beyond `tol`, since that costs next to nothing


class Status(IntEnum):
    CONVERGED = 0
    STEP_LIMIT = 1
    TIME_LIMIT = 2
    ROUNDING = 3  # the gap is down to what float64 can resolve, but that is more than `tol`
    UNBOUNDED = 4  # a hard margin does not exist
    NO_MARGIN = 5  # nu is so small that the margin shrinks to nothing


@dataclass
class Outcome:
    """One entry a problem, but for `bias`, which has one a group."""

    bias: np.ndarray
    gap: np.ndarray  # relative, like `tol`
    steps: np.ndarray
    status: np.ndarray
    is_float32: bool  # whether float32 kernel values were good enough throughout


def solve(
    gram: CpuGram, dual: Dual, scale: Scale, limits: Limits, report: Report | None
) -> Outcome:
    """Optimise `dual`, whose residuals are up to date, in place.

    If it holds several problems, none exceeds `small_size`.
    """
    sizes = dual.starts[1:] - dual.starts[:-1]
    # No fit may hang, so there is always a limit; only indefinite kernels are known to reach it.
    max_steps = (
        max(10**7, 1000 * int(sizes.max())) if limits.max_steps is None else limits.max_steps
    )
    steps, kkt = np.zeros(len(sizes), np.int64), KKT(dual)
    started = Budget(limits, gram.workers, max_steps)
    if gram.row_source and sizes.max() <= small_size(gram) and not started.exhausted():
        goal = limits.tol * scale(dual, kkt)
        aim = 1e-7 * goal if len(gram) <= _TINY else np.where(kkt.gap > goal, 0.9 * goal, np.inf)
        steps = Smo(gram, dual, kkt).run(kkt, aim, np.minimum(2000 + 5 * sizes, max_steps))
        kkt = KKT(dual)

    units = scale(dual, kkt)
    status, is_float32 = np.zeros(len(sizes), np.int64), gram.dtype == np.float32
    outcome = Outcome(kkt.bias, kkt.gap / units, steps, status, is_float32)
    done = np.maximum(kkt.gap, 2 * rounding.worst_case(gram, dual)) <= limits.tol * units
    if limits.hard_margin:
        done &= ~dual.maxima(_at_cap(dual))
    for number in np.flatnonzero(~done).tolist():
        budget = Budget(limits, gram.workers, max_steps, int(steps[number]))
        run = _Run(gram, dual.problem(number), scale, budget, report if len(sizes) == 1 else None)
        status[number] = run.finish()
        outcome.bias[number * dual.groups : (number + 1) * dual.groups] = run.kkt.bias
        outcome.gap[number], steps[number] = run.gap / run.unit, budget.steps
        outcome.is_float32 &= run.gram.dtype == np.float32
    return outcome


def _at_cap(dual: Dual) -> np.ndarray:
    return (dual.beta != 0) & ((dual.beta == dual.lower) | (dual.beta == dual.upper))


class _Run:
    """One problem, from wherever it stands to the end."""

    def __init__(
        self, gram: CpuGram, dual: Dual, scale: Scale, budget: Budget, report: Report | None
    ) -> None:
        self.gram, self.dual, self.budget = gram, dual, budget
        self._scale, self._report = scale, report
        self._cached = gram.cached(dual.rows)
        self._look()
        self._first_gap = self.gap

    def _look(self) -> None:
        self.kkt = KKT(self.dual)
        self.gap = float(self.kkt.gap[0])
        self.unit = float(self._scale(self.dual, self.kkt)[0])
        self.target = self.budget.limits.tol * self.unit
        self.noise = rounding.likely(self.gram, self.dual, self.kkt)

    def _use_float64(self) -> None:
        if self.gram.dtype != np.float64:
            self.gram = self.gram.exact()
            self._cached = self.gram.cached(self.dual.rows)
        self.dual.refresh(self.gram)
        self._look()

    def finish(self) -> Status:
        self._descend()
        if self.gram.dtype == np.float32 and not self.budget.exhausted():
            met = self.gap <= self.target
            if not (met and rounding.is_harmless(self.gram, self.dual, self.kkt, self.target)):
                self._use_float64()
                self._descend()
        if self.gram.dtype == np.float64 and self.noise > self.target / 100:
            self._use_float64()  # the updates have drifted by a few times the noise
            self._descend()
            self.gap = max(self.gap, self.noise)
        return self._status()

    def _status(self) -> Status:
        hard = self.budget.limits.hard_margin
        if hard and (self._diverges() or (self.gap <= self.target and _at_cap(self.dual).any())):
            return Status.UNBOUNDED
        if self.gap <= self.target and self.noise <= max(self.target, self._float32_slack()):
            return Status.CONVERGED
        if self.budget.steps_left <= 0:
            return Status.STEP_LIMIT
        return Status.TIME_LIMIT if self.budget.exhausted() else Status.ROUNDING

    def _float32_slack(self) -> float:
        return np.inf if self.gram.dtype == np.float32 and not self.budget.exhausted() else 0.0

    def _diverges(self) -> bool:
        """The objective is a lower bound on |w|^2 / 2, so a huge one rules out any real margin."""
        dual = self.dual
        ceiling = (dual.upper - dual.lower).max() * np.abs(dual.target).max() / 100
        return self.gram.dtype == np.float64 and bool(dual.objective()[0] > ceiling)

    def _descend(self) -> None:
        """Improve until the gap is down to the target or to the rounding noise."""
        budget, dual = self.budget, self.dual
        waited_from, patience, failures = budget.work, 1.0, 0
        features = self.gram.features
        if features and dual.size > small_size(self.gram) / 2:
            # For long linear problems, SMO is the last resort.
            patience = 0.0 if features.width <= _NARROW else 0.1
            if patience and self.gap > self.target:
                self._sweep(features.width)
        while self.gap > (aim := max(self.target, self.noise)) and not budget.exhausted():
            if failures == 3 or (budget.limits.hard_margin and self._diverges()):
                return
            # Newton's method gets its turn once SMO keeps returning to the same variables, and
            # has cost as much as Newton's would.
            stalled = features is not None or budget.steps > 25 * np.count_nonzero(dual.beta)
            price = newton.expected_cost(self.gram, dual.size, int(self.kkt.free.sum()))
            if stalled and budget.work - waited_from >= patience * price:
                if self.gram.dtype == np.float32:
                    self._use_float64()
                seconds = 20 * price * max(patience, 1)
                failures += not newton.polish(
                    self.gram, dual, self.kkt, self.target, budget, seconds
                )
                waited_from, patience = budget.work, 2 * max(patience, 1)
            else:
                improve(self._cached, dual, self.kkt, aim, budget)
            self._look()
            self._tell()

    def _sweep(self, width: int) -> None:
        if self.gram.dtype == np.float32:
            self._use_float64()
        gram, size = self.gram, self.dual.size
        instead = newton.expected_cost(gram, size, min(size // 4, 2 * width))
        seconds = min(instead / 4, 40 * gram.product_cost(size, size))
        coordinate.ascend(gram, self.dual, self.kkt, self.target, self.budget, seconds)
        self._look()

    def _tell(self) -> None:
        if self._report and self.gap > self.target:
            calm = np.mean(self.kkt.violation <= self.target)
            closed = math.log(self._first_gap / self.gap) / math.log(
                1 + self._first_gap / self.target
            )
            self._report((float(calm) ** 3 + max(closed, 0.0)) / 2)
