"""The five support vector machines, each stated as a `Dual` and read back as a model."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np
from scipy import sparse

from gramian.kernels.cpu.gram import CpuGram
from gramian.runtime.progress import Report
from gramian.solvers.svm.budget import Limits
from gramian.solvers.svm.dual import KKT, Dual
from gramian.solvers.svm.solve import Outcome, Status, solve

# Coefficients beyond this, in units of the kernel's values, are lost in float64's rounding.
_HARD_MARGIN = 1e11
_SMALLEST_RHO = 1e-7


@dataclass
class Machines:
    """Fitted binary problems. Machine p scores a row x by coef[p] @ K(rows, x) + bias[p]."""

    coef: sparse.csr_array
    bias: np.ndarray
    margin: np.ndarray
    gap: np.ndarray
    steps: np.ndarray
    status: np.ndarray
    is_float32: np.ndarray  # whether float32 kernel values are good enough

    @classmethod
    def join(cls, parts: list[Machines]) -> Machines:
        if len(parts) == 1:
            return parts[0]
        coef = sparse.vstack([part.coef for part in parts], format="csr")
        names = [field.name for field in fields(cls)[1:]]
        return cls(coef, *(np.concatenate([getattr(p, name) for p in parts]) for name in names))


def _machines(
    gram: CpuGram, dual: Dual, outcome: Outcome, bias: np.ndarray, unit: np.ndarray | None = None
) -> Machines:
    """Read the machines off a solved dual, each with its scores divided by `unit`."""
    unit = np.ones(len(bias)) if unit is None else unit
    support = np.flatnonzero(dual.beta != 0)
    starts, beta = np.searchsorted(support, dual.starts), dual.beta[support]
    owner = np.repeat(np.arange(len(bias)), starts[1:] - starts[:-1])
    coef = sparse.csr_array(
        (beta / unit[owner], dual.rows[support], starts), (len(bias), len(gram))
    )
    squared_norm = np.bincount(owner, beta * (dual.target - dual.residual)[support], len(bias))
    with np.errstate(divide="ignore"):
        margin = 2 * unit / np.sqrt(np.maximum(squared_norm, 0.0))
    is_float32 = np.full(len(bias), outcome.is_float32)
    return Machines(
        coef, bias / unit, margin, outcome.gap, outcome.steps, outcome.status, is_float32
    )


def _reach(gram: CpuGram, dual: Dual) -> np.ndarray:
    """The most that one ordinary row can add to a score."""
    return np.maximum(dual.maxima(dual.upper - dual.lower) * gram.typical_value, 1e-300)


def _begin(gram: CpuGram, dual: Dual, sums: np.ndarray, start: np.ndarray) -> None:
    dual.beta[:] = start
    have = dual.group_sums(start)
    dual.beta *= dual.spread(np.divide(sums, have, out=np.ones(len(sums)), where=sums * have > 0))
    for bound in dual.lower, dual.upper:  # what rounding leaves just inside would count as free
        np.copyto(dual.beta, bound, where=np.abs(dual.beta - bound) <= 1e-9 * np.abs(bound))
    dual.restore_sums(sums)
    dual.refresh(gram)


def _fill(dual: Dual, sums: np.ndarray, priority: np.ndarray | None = None) -> None:
    """Meet the sums by putting variables at their bounds, those of highest priority first."""
    capacity = dual.upper - dual.lower
    for group, total in enumerate(sums):
        order = np.arange(dual.edges[group], dual.edges[group + 1])
        if priority is not None:
            order = order[np.argsort(-priority[order])]
        before = np.cumsum(capacity[order]) - capacity[order]
        dual.beta[order] = np.sign(total) * np.clip(abs(total) - before, 0, capacity[order])


def _fill_likely_first(gram: CpuGram, dual: Dual, sums: np.ndarray) -> None:
    """`_fill`, from the rows that a sample of an even solution scores worst."""
    priority = None
    if len(dual.starts) == 2 and dual.size >= 1000:
        capacity = dual.upper + dual.lower
        even = capacity * dual.spread(sums / dual.group_sums(capacity))
        sample = np.arange(0, dual.size, dual.size // 200)
        priority = -np.sign(capacity) * gram.product(even[sample], dual.rows[sample], dual.rows)
    _fill(dual, sums, priority)
    dual.refresh(gram)


def _signed_dual(rows: np.ndarray, sides: np.ndarray, bounds: np.ndarray, groups: int) -> Dual:
    """Problems of `sides[p, 0]` variables in [0, bound], then `sides[p, 1]` in [-bound, 0]."""
    signs = np.repeat(np.tile([1.0, -1.0], len(sides)), sides.ravel())
    ends = signs * bounds
    edges = np.concatenate(([0], np.cumsum(sides.ravel() if groups == 2 else sides.sum(axis=1))))
    lower, upper = np.minimum(ends, 0), np.maximum(ends, 0)
    return Dual(rows, signs, lower, upper, np.zeros(len(rows)), signs.copy(), edges, groups)


def _bounds(gram: CpuGram, C: float, weights: np.ndarray, size: float = 1.0) -> np.ndarray:
    if np.inf > C:
        return C * weights
    return np.where(weights > 0, _HARD_MARGIN * size / gram.typical_value, 0.0)


@dataclass(frozen=True)
class BinaryProblems:
    """Problem p has `sides[p, 0]` positive rows and then `sides[p, 1]` negative ones in `rows`."""

    rows: np.ndarray
    sides: np.ndarray
    weights: np.ndarray  # one for each entry of `rows`; a row of weight 0 is only scored
    start: np.ndarray | None = None


def classify(
    gram: CpuGram, problems: BinaryProblems, C: float, limits: Limits, report: Report | None = None
) -> tuple[Machines, np.ndarray]:
    """C-SVC. Also returns the score of every entry of `problems.rows` in its own problem."""
    dual = _signed_dual(problems.rows, problems.sides, _bounds(gram, C, problems.weights), 1)
    if problems.start is not None:
        _begin(gram, dual, np.zeros(len(problems.sides)), problems.start)
    machines = _solve_classifier(gram, dual, limits, report)
    return machines, dual.target - dual.residual + dual.spread(machines.bias)


def _solve_classifier(gram: CpuGram, dual: Dual, limits: Limits, report: Report | None) -> Machines:
    outcome = solve(gram, dual, lambda d, _: np.minimum(10 * _reach(gram, d), 1.0), limits, report)
    return _machines(gram, dual, outcome, outcome.bias)


def classify_along(
    gram: CpuGram, problems: BinaryProblems, Cs: Sequence[float], limits: Limits
) -> list[Machines]:
    """C-SVC for rising `Cs`. Wider bounds leave a solution feasible, so each starts the next."""
    dual, path = _signed_dual(problems.rows, problems.sides, problems.weights, 1), []
    for C in Cs:
        ends = dual.target * _bounds(gram, C, problems.weights)
        dual.lower[:], dual.upper[:] = np.minimum(ends, 0), np.maximum(ends, 0)
        path.append(_solve_classifier(gram, dual, replace(limits, hard_margin=np.inf == C), None))
    return path


def classify_nu(
    gram: CpuGram,
    problems: BinaryProblems,
    shares: np.ndarray,
    limits: Limits,
    report: Report | None = None,
) -> tuple[Machines, np.ndarray]:
    """nu-SVC, where each side of problem p sums to `shares[p]` of the lighter side's weight."""
    dual = _signed_dual(problems.rows, problems.sides, problems.weights, 2)
    dual.target[:] = 0
    totals = shares * dual.group_sums(problems.weights).reshape(-1, 2).min(axis=1)
    sums = np.outer(totals, [1, -1]).ravel()
    if problems.start is None:
        _fill_likely_first(gram, dual, sums)
    else:
        _begin(gram, dual, sums, problems.start)

    def rho(part: Dual, bias: np.ndarray) -> np.ndarray:
        return np.maximum((bias[1::2] - bias[::2]) / 2, _SMALLEST_RHO * _reach(gram, part))

    def vanished(part: Dual, kkt: KKT) -> np.ndarray:
        # In raw units, a dot product's true margin can be as small.
        most = (kkt.bias[1::2] - kkt.bias[::2]) / 2 + kkt.gap
        return (most < _SMALLEST_RHO * _reach(gram, part)) & gram.is_bounded

    def scale(part: Dual, kkt: KKT) -> np.ndarray:
        # Far from the optimum rho can be anything; the gap then stands in for it.
        unit = np.minimum(np.maximum(rho(part, kkt.bias), kkt.gap), 10 * _reach(gram, part))
        return np.where(vanished(part, kkt), 2 * unit / limits.tol, unit)

    outcome = solve(gram, dual, scale, limits, report)
    outcome.status[vanished(dual, KKT(dual))] = Status.NO_MARGIN
    bias, unit = (outcome.bias[::2] + outcome.bias[1::2]) / 2, rho(dual, outcome.bias)
    sizes = problems.sides.sum(axis=1)
    scores = (np.repeat(bias, sizes) - dual.residual) / np.repeat(unit, sizes)
    return _machines(gram, dual, outcome, bias, unit), scores


def regress(
    gram: CpuGram,
    y: np.ndarray,
    weights: np.ndarray,
    C: float,
    limits: Limits,
    *,
    epsilon: float = 0.0,
    nu: float | None = None,
    rows: np.ndarray | None = None,
    start: np.ndarray | None = None,
    report: Report | None = None,
) -> Machines:
    """epsilon-SVR or, given `nu`, nu-SVR, on some rising `rows` of `gram` or on all."""
    n = len(y)
    if rows is None:
        gram, rows = gram.stored_if_cheaper(np.array([n]), 0.5), np.arange(n)
    centre = float(np.sort(y)[n // 2])
    target = y - centre
    spread = float(np.abs(target).mean()) or 1.0
    bounds = _bounds(gram, C, weights, spread)
    if nu is None:
        edges = np.array([0, n])
        dual = Dual(rows, target, -bounds, bounds, np.zeros(n), target.copy(), edges, 1, epsilon)
        if start is not None:
            _begin(gram, dual, np.zeros(1), start)
    else:
        # Each row has a variable above the tube and one below; the two biases are its edges.
        dual = _signed_dual(np.tile(rows, 2), np.array([[n, n]]), np.tile(bounds, 2), 2)
        dual.target[:] = dual.residual[:] = np.tile(target, 2)
        sums = nu * bounds.sum() / 2 * np.array([1, -1])
        if start is None:
            _fill(dual, sums)  # the two variables of a row cancel, so the residuals stand
        else:
            _begin(gram, dual, sums, np.concatenate((np.maximum(start, 0), np.minimum(start, 0))))

    def scale(part: Dual, kkt: KKT) -> np.ndarray:
        error = np.abs(part.residual[:n] - kkt.bias.mean()).mean()
        return np.minimum(np.clip(3 * error, spread / 100, spread), _reach(gram, part))

    outcome = solve(gram, dual, scale, limits, report)
    machines = _machines(gram, dual, outcome, outcome.bias.mean(keepdims=True) + centre)
    if nu is not None:
        machines.coef.sum_duplicates()
        machines.coef.eliminate_zeros()
    return machines


def enclose(
    gram: CpuGram,
    weights: np.ndarray,
    nu: float,
    limits: Limits,
    start: np.ndarray | None = None,
    report: Report | None = None,
) -> Machines:
    """The one-class SVM. Its margin is the distance from the origin to the boundary."""
    gram = gram.stored_if_cheaper(np.array([len(weights)]), nu / 2)
    dual = _signed_dual(np.arange(len(weights)), np.array([[len(weights), 0]]), weights, 1)
    dual.target[:] = 0
    sums = np.array([nu * weights.sum()])
    if start is None:
        _fill_likely_first(gram, dual, sums)
    else:
        _begin(gram, dual, sums, start)
    ordinary = min(weights.mean(), sums[0]) * gram.typical_value

    def scale(_: Dual, kkt: KKT) -> np.ndarray:
        # Under a narrow kernel and a small nu, all the scores are far below an ordinary term.
        least = nu * ordinary if gram.is_bounded else ordinary
        return np.clip(np.abs(kkt.bias), least, ordinary)

    outcome = solve(gram, dual, scale, limits, report)
    # Rows on the boundary lie within the gap of it, on either side. All but nu must be inside, and
    # by so much that no rounding in a prediction puts them out.
    outermost = np.argsort(-dual.residual)
    inside = outermost[np.cumsum(weights[outermost]) > sums[0] * (1 + 1e-12)]
    if len(inside):
        size, room = np.abs(outcome.bias), scale(dual, KKT(dual)) / 2
        if not outcome.is_float32:  # less will do, and this is the same for weights as for repeats
            room = np.minimum(room, np.maximum(size, sums * gram.typical_value / 100) / 100)
        edge = dual.residual[inside[0]] + limits.tol * room + 1e-12 * size
        outcome.bias = np.maximum(outcome.bias, edge)
    machines = _machines(gram, dual, outcome, outcome.bias)
    finite = np.isfinite(machines.margin)
    machines.margin = np.where(finite, machines.margin, 0) * np.abs(outcome.bias) / 2
    return machines
