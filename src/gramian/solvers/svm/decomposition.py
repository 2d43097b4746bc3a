"""Large problems, by way of small ones: working sets, and shelving of settled variables."""

import math

import numpy as np

from gramian.kernels.gram import Gram
from gramian.runtime.memory import working_memory
from gramian.solvers.svm.budget import Effort
from gramian.solvers.svm.dual import Conditions, Dual
from gramian.solvers.svm.smo import Smo, step_cost

_ROUND_COST = 1e-4  # Python's share of a round
_LARGEST_BLOCK = 8192  # variables; beyond it, serial SMO steps cost more than they save


def small_size(gram: Gram) -> int:
    """Up to this many variables, plain SMO on all of them is the quickest way."""
    quickest = min(5000, int(math.sqrt(0.05 / gram.value_cost))) if gram.row_source else 256
    return min(quickest, _largest_block(gram))


def _largest_block(gram: Gram) -> int:
    affordable = math.isqrt(working_memory(gram.workers.count) // gram.dtype.itemsize)
    return min(affordable, _LARGEST_BLOCK)


def improve(gram: Gram, dual: Dual, now: Conditions, target: float, effort: Effort) -> None:
    """One round of progress towards a gap of `target`, leaving every residual up to date."""
    gap, n_free = float(now.gap[0]), int(np.count_nonzero(now.free))
    effort.work += _ROUND_COST + dual.size * 1e-8
    near = _unsettled(dual, now, target / effort.limits.tol)
    largest = _largest_block(gram)
    if _worth_shelving(dual, near):
        active = np.flatnonzero(near)
        part = dual.subset(active)
        catch_up = gram.product_cost(max(n_free, 100), dual.size - part.size)
        _descend(gram, part, target, effort, 4 * catch_up + max(effort.work / 2, 2e-3))
        _write_back(gram, dual, active, part, effort)
    elif dual.size <= min(largest, max(small_size(gram), (2 if gram.row_source else 1.2) * n_free)):
        _optimise_block(gram, dual, now, target, effort)
    else:
        cheap = gram.row_source is not None and n_free < 1000
        chosen = _working_set(dual, now, n_free, largest, effort.steps, cheap)
        part = dual.subset(chosen)
        _optimise_block(gram, part, Conditions(part), max(target, gap / 10), effort, True)
        _write_back(gram, dual, chosen, part, effort)


def _descend(gram: Gram, dual: Dual, target: float, effort: Effort, budget: float) -> None:
    """Improve until the target is met or the budget gone: the shelved may have woken by then."""
    end = effort.work + budget
    while (
        (now := Conditions(dual)).gap[0] > target and effort.work < end and not effort.exhausted()
    ):
        improve(gram, dual, now, target, effort)


def _unsettled(dual: Dual, now: Conditions, unit: float) -> np.ndarray:
    """The variables that may yet move, judged by how much the residuals may yet change."""
    near = now.violation >= -0.3 * min(now.gap[0], 2 * unit)
    near[dual.edges[:-1]] = True  # no group may be left empty
    return near


def _worth_shelving(dual: Dual, near: np.ndarray) -> bool:
    return dual.size > 256 and int(np.count_nonzero(near)) < 0.6 * dual.size


def highest(values: np.ndarray, count: int) -> np.ndarray:
    """The positions of the `count` highest values, with ties taken evenly from the whole array."""
    if len(values) <= count:
        return np.arange(len(values))
    threshold = np.sort(values)[-count]
    above, level = np.flatnonzero(values > threshold), np.flatnonzero(values == threshold)
    wanted = count - len(above)
    return np.concatenate((above, level[np.arange(wanted) * len(level) // wanted]))


def _working_set(
    dual: Dual, now: Conditions, n_free: int, largest: int, seed: int, cheap: bool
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
        for excess in now.gain[members] - now.bottom[group], now.top[group] - now.loss[members]:
            wanted = excess > 0
            if crowded:
                # The worst of each side are always taken, so that every round makes progress.
                chosen[members.start + excess.argmax()] = True
                wanted &= ~now.free[members] & (now.violation[members] > 0)
            movable = np.flatnonzero(wanted)
            chosen[members.start + movable[highest(excess[movable], each - scattered)]] = True
            if scattered:
                wrong = movable[now.violation[members][movable] > 0]
                chosen[members.start + wrong[:: len(wrong) // scattered + 1]] = True
    free = np.flatnonzero(now.free & ~chosen)
    if len(free) > (places := largest - int(np.count_nonzero(chosen))):
        free = free[_draw(now.violation[free], places, seed)]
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
    gram: Gram, dual: Dual, now: Conditions, target: float, effort: Effort, once: bool = False
) -> None:
    """Run SMO on all of `dual` until the target is met, or another approach is worth a look."""
    smo, per_step = Smo(gram, dual, now), step_cost(dual.size, gram.dtype)
    per_row = dual.size * gram.value_cost
    rows_cost = per_row * (
        max(float(now.free.sum()), dual.size / 8) if gram.row_source else dual.size
    )
    effort.work += rows_cost
    patience = max(4 * rows_cost, 1e-3)
    end = effort.work + max(8 * patience, effort.work / 2)
    while True:
        # A run is short enough for Ctrl-C, even if every step needs new rows.
        steps = min(patience / per_step, 0.3 / (per_step + per_row), effort.steps_left)
        taken = int(smo.run(now, target, max(int(steps), 1))[0])
        effort.steps += max(taken, 1)
        effort.work += _ROUND_COST + taken * per_step
        now = Conditions(dual)
        if now.gap[0] <= target or effort.work > end or effort.exhausted():
            return
        if not once and _worth_shelving(dual, _unsettled(dual, now, target / effort.limits.tol)):
            return


def _write_back(gram: Gram, dual: Dual, indices: np.ndarray, part: Dual, effort: Effort) -> None:
    change = part.beta - dual.beta[indices]
    moved = np.flatnonzero(change)
    rest = np.ones(dual.size, bool)
    rest[indices] = False
    others = np.flatnonzero(rest)
    dual.beta[indices], dual.residual[indices] = part.beta, part.residual
    dual.residual[others] -= gram.product(change[moved], part.rows[moved], dual.rows[others])
    effort.work += gram.product_cost(len(moved), len(others))
