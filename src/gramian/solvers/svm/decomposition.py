"""Large problems, by way of small ones: working sets, and shrinking."""

import math

import numpy as np

from gramian.kernels.cpu.gram import CpuGram
from gramian.runtime import costs
from gramian.runtime.memory import working_memory
from gramian.solvers.svm.budget import Budget
from gramian.solvers.svm.dual import KKT, Dual
from gramian.solvers.svm.smo import Smo, step_cost

_LARGEST_BLOCK = 8192  # variables; beyond it, serial SMO steps cost more than they save


def small_size(gram: CpuGram) -> int:
    """Up to this many variables, plain SMO on all of them is the quickest way."""
    quickest = min(5000, int(math.sqrt(0.05 / gram.value_cost))) if gram.row_source else 256
    return min(quickest, _largest_block(gram))


def _largest_block(gram: CpuGram) -> int:
    affordable = math.isqrt(working_memory(gram.workers.count) // gram.dtype.itemsize)
    return min(affordable, _LARGEST_BLOCK)


def improve(gram: CpuGram, dual: Dual, kkt: KKT, target: float, budget: Budget) -> None:
    """One round of progress towards a gap of `target`, leaving every residual up to date."""
    gap, n_free = float(kkt.gap[0]), int(np.count_nonzero(kkt.free))
    budget.work += costs.ROUND + dual.size * costs.KKT_VARIABLE
    active = _active(dual, kkt, target / budget.limits.tol)
    largest = _largest_block(gram)
    if _should_shrink(dual, active):
        chosen = np.flatnonzero(active)
        part = dual.subset(chosen)
        catch_up = gram.product_cost(max(n_free, 100), dual.size - part.size)
        _descend(gram, part, target, budget, 4 * catch_up + max(budget.work / 2, costs.USUAL_TASK))
        _write_back(gram, dual, chosen, part, budget)
    elif dual.size <= min(largest, max(small_size(gram), (2 if gram.row_source else 1.2) * n_free)):
        _optimise_block(gram, dual, kkt, target, budget)
    else:
        cheap = gram.row_source is not None and n_free < 1000
        chosen = _working_set(dual, kkt, n_free, largest, budget.steps, cheap)
        part = dual.subset(chosen)
        _optimise_block(gram, part, KKT(part), max(target, gap / 10), budget, True)
        _write_back(gram, dual, chosen, part, budget)


def _descend(gram: CpuGram, dual: Dual, target: float, budget: Budget, seconds: float) -> None:
    """Improve for at most so many `seconds`, after which inactive variables need a new look."""
    end = budget.work + seconds
    while (kkt := KKT(dual)).gap[0] > target and budget.work < end and not budget.exhausted():
        improve(gram, dual, kkt, target, budget)


def _active(dual: Dual, kkt: KKT, unit: float) -> np.ndarray:
    """The variables that may yet move, judged by how much the residuals may yet change."""
    active = kkt.violation >= -0.3 * min(kkt.gap[0], 2 * unit)
    active[dual.edges[:-1]] = True  # no group may be left empty
    return active


def _should_shrink(dual: Dual, active: np.ndarray) -> bool:
    return dual.size > 256 and int(np.count_nonzero(active)) < 0.6 * dual.size


def highest(values: np.ndarray, count: int) -> np.ndarray:
    """The positions of the `count` highest values, with ties taken evenly from the whole array."""
    if len(values) <= count:
        return np.arange(len(values))
    threshold = np.sort(values)[-count]
    above, level = np.flatnonzero(values > threshold), np.flatnonzero(values == threshold)
    wanted = count - len(above)
    return np.concatenate((above, level[np.arange(wanted) * len(level) // wanted]))


def _working_set(
    dual: Dual, kkt: KKT, n_free: int, largest: int, seed: int, cheap: bool
) -> np.ndarray:
    """The worst violators on each side, and the free variables: without them progress is slow.

    The worst are often neighbours, and a few steps settle them all. So where a block is `cheap`,
    it takes more violators, and half of them from all over.
    """
    fresh = max(min(256, dual.size // 16), 64, n_free // 2, dual.size // 100)
    fresh = max(fresh, min(2000, dual.size // 20) * cheap)
    room = largest - dual.groups
    if crowded := n_free + fresh > room:
        fresh = min(fresh, max(room - n_free, room // 4))
    chosen = np.zeros(dual.size, bool)
    chosen[dual.edges[:-1]] = True
    each = fresh // (2 * dual.groups)
    scattered = each // 2 if cheap and not crowded else 0
    for group in range(dual.groups):
        members = slice(dual.edges[group], dual.edges[group + 1])
        for excess in kkt.gain[members] - kkt.bottom[group], kkt.top[group] - kkt.loss[members]:
            wanted = excess > 0
            if crowded:
                # The worst of each side are always taken, so that every round makes progress.
                chosen[members.start + excess.argmax()] = True
                wanted &= ~kkt.free[members] & (kkt.violation[members] > 0)
            movable = np.flatnonzero(wanted)
            chosen[members.start + movable[highest(excess[movable], each - scattered)]] = True
            if scattered:
                wrong = movable[kkt.violation[members][movable] > 0]
                chosen[members.start + wrong[:: len(wrong) // scattered + 1]] = True
    free = np.flatnonzero(kkt.free & ~chosen)
    if len(free) > (places := largest - int(np.count_nonzero(chosen))):
        free = free[_draw(kkt.violation[free], places, seed)]
    chosen[free] = True
    return np.flatnonzero(chosen)


def _draw(violation: np.ndarray, count: int, seed: int) -> np.ndarray:
    """A random `count` of some free variables, which leans a little towards the worst.

    The very worst share whatever smooth error there is. A block of them alone overcorrects it for
    all the others, and the rounds zigzag. A fair sample corrects it for all at once.
    """
    waits = np.random.default_rng(seed).exponential(size=len(violation))
    return highest((violation + violation.mean()) / waits, count)


def _optimise_block(
    gram: CpuGram, dual: Dual, kkt: KKT, target: float, budget: Budget, once: bool = False
) -> None:
    """Run SMO on all of `dual` until the target is met, or another approach is worth a look."""
    smo, per_step = Smo(gram, dual, kkt), step_cost(dual.size, gram.dtype)
    per_row = dual.size * gram.value_cost
    rows_cost = per_row * (
        max(float(kkt.free.sum()), dual.size / 8) if gram.row_source else dual.size
    )
    budget.work += rows_cost
    patience = max(4 * rows_cost, costs.USUAL_TASK / 2)
    end = budget.work + max(8 * patience, budget.work / 2)
    while True:
        # A run is short enough for Ctrl-C, even if every step needs new rows.
        steps = min(patience / per_step, 0.3 / (per_step + per_row), budget.steps_left)
        taken = int(smo.run(kkt, target, max(int(steps), 1))[0])
        budget.steps += max(taken, 1)
        budget.work += costs.ROUND + taken * per_step
        kkt = KKT(dual)
        if kkt.gap[0] <= target or budget.work > end or budget.exhausted():
            return
        if not once and _should_shrink(dual, _active(dual, kkt, target / budget.limits.tol)):
            return


def _write_back(gram: CpuGram, dual: Dual, indices: np.ndarray, part: Dual, budget: Budget) -> None:
    change = part.beta - dual.beta[indices]
    moved = np.flatnonzero(change)
    rest = np.ones(dual.size, bool)
    rest[indices] = False
    others = np.flatnonzero(rest)
    dual.beta[indices], dual.residual[indices] = part.beta, part.residual
    dual.residual[others] -= gram.product(change[moved], part.rows[moved], dual.rows[others])
    budget.work += gram.product_cost(len(moved), len(others))
