"""Sequential minimal optimisation of small problems, with second-order selection.

Fan, Chen and Lin (2005): raise the variable i with the best gain, and lower the j for which the
exact step along that pair helps most. Both scans are branch-free: a variable that cannot move
has an infinite offset. Kernel rows are computed when first used.
"""

from typing import Any, NamedTuple

import numpy as np

from gramian.kernels.cpu.gram import CpuGram
from gramian.kernels.cpu.row_cache import RowCache, add_row
from gramian.runtime import costs
from gramian.runtime.jit import as_written, compiled, inlined, raw
from gramian.runtime.simd import (
    DOUBLE_LANES,
    aligned_empty,
    filled,
    lane_numbers,
    largest,
    load_double,
    load_narrow,
    load_wide,
    maximum,
    narrow_lanes,
    padded,
    store,
    where_greater,
    wide_lanes,
)
from gramian.solvers.svm.dual import KKT, Dual, Variables, offsets

# As in successive over-relaxation, going past each pair's optimum saves about a fifth of the
# steps. Small problems keep exact steps, and with them their exact answers.
_OVERSHOOT, _EXACT_STEPS = 1.4, 300


class _Goals(NamedTuple):
    centre: np.ndarray  # of each group's residuals
    unit: np.ndarray  # of each problem's residuals; the rest are per problem too
    gap: np.ndarray
    steps: np.ndarray  # allowed on entry, taken on return


def step_cost(size: float, dtype: np.dtype) -> float:
    """Rough seconds for one step among `size` variables."""
    return costs.SMO_STEP + size * dtype.itemsize * costs.SMO_SCANNED_BYTE


@inlined
def _position(best: Any, where: Any) -> tuple[Any, Any]:
    """The largest lane of `best`, and the last position at which it was met."""
    value = largest(best)
    return value, np.int64(largest(where_greater(value, best, 0.0, where)))


@compiled
def _optimise(
    cache: RowCache,
    diagonal: np.ndarray,
    v: Variables,
    goals: _Goals,
    work: np.ndarray,
    exact: np.ndarray,
    flatness: float,
) -> None:
    as_written()
    n_problems = goals.steps.size
    cache, diagonal, v, goals, work, exact = raw((cache, diagonal, v, goals, work, exact))
    K, lanes, wide = cache.values, narrow_lanes(work), wide_lanes(work)
    for problem in range(n_problems):
        first_group = problem * v.groups
        first, last = v.edges[first_group], v.edges[first_group + v.groups]
        size, unit = last - first, goals.unit[problem]
        stride = (size + wide - 1) // wide * wide
        if problem:
            for t in range(size):
                cache.slots[t] = -1
            cache.state[0] = cache.state[1] = 0

        # `work` has a line of residuals, one of diagonals, and two of offsets for each group.
        # `exact` has the starting beta, then room for the change in the residuals.
        for t in range(stride):
            work[t], work[stride + t], exact[stride + t] = 0, 1, 0
            for group in range(v.groups):
                gain_at = (2 + 2 * group) * stride + t
                work[gain_at], work[gain_at + stride] = -np.inf, np.inf
                if v.edges[first_group + group] <= first + t < v.edges[first_group + group + 1]:
                    work[t] = (v.residual[first + t] - goals.centre[first_group + group]) / unit
                    work[stride + t], exact[t] = diagonal[v.rows[first + t]], v.beta[first + t]
                    up, down = offsets(v, first + t)
                    work[gain_at], work[gain_at + stride] = up / unit, down / unit

        steps = optimal = row_i = row_j = 0
        group = 0
        move = 0.0
        zero = filled(load_narrow(work, 0), 0.0)
        while optimal < v.groups and steps < goals.steps[problem]:
            group = (group + 1) % v.groups
            gains = (2 + 2 * group) * stride
            losses = gains + stride
            best, where, here = zero - np.inf, zero, lane_numbers(zero)
            for t in range(0, stride, lanes):
                residual = load_narrow(work, t)
                if move:
                    residual = (
                        residual - (load_narrow(K, row_i + t) - load_narrow(K, row_j + t)) * move
                    )
                    store(work, t, residual)
                gain = residual + load_narrow(work, gains + t)
                where = where_greater(best, gain, where, here)
                best = maximum(best, gain)
                here = here + lanes
            top, i = _position(best, where)
            move = 0.0
            optimal += 1
            if not top > -np.inf:
                continue
            if cache.slots[i] < 0:
                add_row(cache, v.rows, first, last, i, stride)
            row_i, own = cache.slots[i] * stride, work[stride + i]
            best, where, here, gap = zero, zero, lane_numbers(zero), zero
            for t in range(0, stride, lanes):
                # Rounded as the gain was, so that i cannot seem to lose less than it gains.
                loss = load_narrow(work, t) + load_narrow(work, losses + t)
                excess = maximum(top - loss, 0.0)
                curvature = load_narrow(work, stride + t) + own - load_narrow(K, row_i + t) * 2.0
                benefit = excess * excess / maximum(curvature, flatness)
                where = where_greater(best, benefit, where, here)
                best, gap = maximum(best, benefit), maximum(gap, excess)
                here = here + lanes
            most, j = _position(best, where)
            if not (largest(gap) * unit > goals.gap[problem] and most > 0):
                continue
            if cache.slots[j] < 0:
                add_row(cache, v.rows, first, last, j, stride)
            row_j = cache.slots[j] * stride

            # A step ends at a bound, or at zero, where the slope of |beta| changes.
            beta_i, beta_j = v.beta[first + i], v.beta[first + j]
            end_i = 0.0 if beta_i < 0 else v.upper[first + i]
            end_j = 0.0 if beta_j > 0 else v.lower[first + j]
            pair_curvature = np.float64(own) + work[stride + j] - 2.0 * K[row_i + j]
            slope = (top - (work[j] + work[losses + j])) * unit
            step = slope / (pair_curvature if pair_curvature > flatness else flatness)
            if size > _EXACT_STEPS:
                step *= _OVERSHOOT
            step = step if step < end_i - beta_i else end_i - beta_i
            step = step if step < beta_j - end_j else beta_j - end_j
            reach = step * (1 + 1e-12)  # what rounding leaves short of an end is at that end
            v.beta[first + i] = end_i if reach >= end_i - beta_i else beta_i + step
            v.beta[first + j] = end_j if reach >= beta_j - end_j else beta_j - step
            for t in (i, j):
                up, down = offsets(v, first + t)
                work[gains + t], work[losses + t] = up / unit, down / unit
            move, optimal = step / unit, 0
            steps += 1
        goals.steps[problem] = steps

        # The working residuals have drifted; these come from each variable's whole change.
        for i in range(size):
            change = v.beta[first + i] - exact[i]
            if change:
                for t in range(0, stride, DOUBLE_LANES):
                    row = load_double(K, cache.slots[i] * stride + t)
                    store(exact, stride + t, load_wide(exact, stride + t) + row * change)
        for t in range(size):
            v.residual[first + t] -= exact[stride + t]


class Smo:
    """Optimises `dual` in place, in as many runs as are asked for."""

    def __init__(self, gram: CpuGram, dual: Dual, kkt: KKT) -> None:
        """With several problems, `gram` must have a `row_source`."""
        self._gram, self._dual = gram, dual
        size = int((dual.starts[1:] - dual.starts[:-1]).max())
        stride = padded(size, gram.dtype)
        self._cache = cache = gram.row_cache(size)
        self._work = aligned_empty((2 + 2 * dual.groups) * stride, gram.dtype)
        self._exact = aligned_empty(2 * stride, np.float64)
        # Free variables are sure to move, and rows come more cheaply together than one by one.
        wanted = np.arange(size) if gram.row_source is None else np.flatnonzero(kkt.free)
        if len(dual.starts) == 2 and (gram.row_source is None or len(wanted) * size > 1e5):
            block = cache.values[: len(wanted) * stride].reshape(-1, stride)
            gram.fill(dual.rows[wanted], dual.rows, block)
            cache.slots[wanted], cache.state[0] = np.arange(len(wanted)), len(wanted)

    def run(self, kkt: KKT, gap: np.ndarray | float, steps: np.ndarray | int) -> np.ndarray:
        """Aim for `gap` within `steps`, for each problem; return the steps taken."""
        gram, dual = self._gram, self._dual
        precision = float(np.finfo(gram.dtype).eps)
        unit = np.where(kkt.gap > 0, kkt.gap, 1.0)
        gap = np.maximum(gap, 50 * precision * unit)  # less would be lost to rounding
        goals = _Goals(kkt.middle, unit, gap, np.full(len(unit), steps, np.int64))
        variables = dual.variables
        flatness = precision * gram.typical_value
        _optimise(self._cache, gram.diagonal, variables, goals, self._work, self._exact, flatness)
        return goals.steps
