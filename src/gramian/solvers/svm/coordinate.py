"""Dual coordinate ascent on w itself, for linear kernels (Hsieh et al. 2008).

A sweep costs one pass over the data, so wide and sparse problems end long before a working set
would. Single variables cannot keep a group's sum, so the sums are held by the method of
multipliers, whose multiplier is the bias.
"""

import numpy as np

from gramian.kernels.cpu.features import add_row, dot_row
from gramian.kernels.cpu.panels import Rows
from gramian.kernels.gram import Gram
from gramian.runtime import costs
from gramian.runtime.jit import compiled, raw
from gramian.solvers.svm.budget import Budget
from gramian.solvers.svm.dual import KKT, Dual, Variables, offsets


@compiled
def _sweep(
    points: Rows,
    diagonal: np.ndarray,
    v: Variables,
    order: np.ndarray,
    w: np.ndarray,
    bias: np.ndarray,
    excess: np.ndarray,
    penalty: float,
    slack: float,
) -> tuple[int, float]:
    """Visit `order`, and keep at its front the variables within `slack` of moving.

    Returns their number, and the largest violation met.
    """
    kept, worst, count = 0, 0.0, order.size
    points, diagonal, v, order, w, bias, excess = raw((points, diagonal, v, order, w, bias, excess))
    for position in range(count):
        t = order[position]
        group = 0 if t < v.edges[1] else 1
        beta, row = v.beta[t], v.rows[t]
        residual = v.target[t] - dot_row(points, row, w) - bias[group] - penalty * excess[group]
        up, down = offsets(v, t)
        rise, fall = residual + up, -(residual + down)
        violation = rise if rise > fall else fall
        if violation > -slack:
            order[kept] = t
            kept += 1
        if violation > 0:
            worst = violation if violation > worst else worst
            step = violation / (diagonal[row] + penalty)
            if rise > 0:
                end = 0.0 if beta < 0 else v.upper[t]
                v.beta[t] = beta + step if beta + step < end else end
            else:
                end = 0.0 if beta > 0 else v.lower[t]
                v.beta[t] = beta - step if beta - step > end else end
            add_row(points, row, v.beta[t] - beta, w)
            excess[group] += v.beta[t] - beta
    return kept, worst


def ascend(gram: Gram, dual: Dual, kkt: KKT, target: float, budget: Budget, seconds: float) -> None:
    """Try to reach a gap of `target` within so many `seconds` of work. `gram` is in float64."""
    features = gram.features
    assert features is not None
    sums, bias, excess = dual.group_sums(dual.beta), kkt.bias.copy(), np.zeros(dual.groups)
    w, variables = features.combination(dual.beta, dual.rows), dual.variables
    penalty, shuffler = 0.1 * gram.typical_value, np.random.default_rng(0)
    order, slack, end = np.arange(dual.size), np.inf, budget.work + seconds
    a_visit = costs.SWEEP_VARIABLE + costs.SWEEP_ENTRY * features.entries
    review = float(kkt.gap[0]) / 20
    while budget.work < end and not budget.exhausted():
        shuffler.shuffle(order)
        complete = len(order) == dual.size
        kept, worst = _sweep(
            features.rows, gram.diagonal, variables, order, w, bias, excess, penalty, slack
        )
        budget.work += costs.SWEEP + len(order) * a_visit
        budget.steps += 1
        bias += penalty * excess
        worst = max(worst, float(np.abs(excess).max()) * penalty)
        order, slack = order[:kept], worst
        if worst < target / 3 and complete:
            break
        if worst < max(review, target / 3):  # the inactive variables may now violate KKT
            order, review = np.arange(dual.size), worst / 10
    dual.restore_sums(sums)
    dual.refresh(gram)
