"""Approximate inverse Hessians of the objective, from the cheapest to the exact, and their choice.

The Hessian is sum_i v_i (diag p_i - p_i p_i') (x) x_i x_i' + ridge. Adding one vector to every
class changes no probability, so steps are kept to those that sum to zero over the classes.
"""

from collections import deque
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

import numpy as np
from scipy import linalg

from gramian.runtime import costs
from gramian.runtime.memory import working_memory
from gramian.runtime.threads import spans
from gramian.solvers.linalg.factors import cholesky_with_jitter
from gramian.solvers.linear.contests import contest_inverse
from gramian.solvers.linear.design import Design, dense_square_cost, whole_vectors
from gramian.solvers.linear.objective import Objective, Point, keeps_residuals

Inverse = Callable[[np.ndarray], np.ndarray]
_FREE = costs.NEWTON_STEP  # a Hessian this cheap is computed exactly at every step
_JITTERS = np.array([[1e-14], [1e-11], [1e-8], [1e-5], [1.0]])  # shares of the diagonal
_STEPS_AHEAD = 100  # about as many follow a Hessian that leaves out blocks
_ROWS_PER_UNKNOWN = 8  # the fewest that a sampled Hessian may use


class NeedsFloat64Error(Exception):
    """float32 cannot resolve this Hessian."""


def _curvatures(objective: Objective, point: Point, part: slice) -> np.ndarray:
    """v p (1 - p), as outputs x padded rows."""
    sizes, own = (
        np.abs(point.residuals(part)),
        objective.weights[part.start : whole_vectors(part.stop)],
    )
    weights = np.maximum(own, 1e-30).astype(sizes.dtype)
    # The floor keeps products with it from being subnormal, which is slow.
    return np.maximum(sizes * (1 - sizes / weights), weights * 1e-14 * (own > 0))


def _all_curvatures(objective: Objective, point: Point) -> np.ndarray:
    return np.hstack([_curvatures(objective, point, part) for part in objective.design.parts])


def _sum_to_zero(step: np.ndarray) -> np.ndarray:
    return step - step.mean(axis=0) if len(step) > 1 else step


def diagonal_inverse(objective: Objective, point: Point, n_rows: int = 0) -> Inverse:
    """Treats the columns as uncorrelated about their means, which needs no centred copy."""
    design = objective.design

    def moments(part: slice) -> np.ndarray:
        own = _curvatures(objective, point, part)
        return np.array([design.pull_back(own, part), design.pull_back(own, part, True)], float)

    first, second = reduce(np.add, design.each_part(moments, objective.cost))
    total = first[:, -1] + 1e-300
    means = first / total[:, None]
    spread = np.maximum(second - means * first, 1e-6 * second)
    # Correlation gathers most of the spread into a few directions, and leaves little to the rest.
    curvature = spread / 10 + objective.ridge
    scales = np.divide(1, curvature, out=np.zeros_like(curvature), where=curvature > 0)
    scales /= max(1.0, np.mean(scales * (spread + objective.ridge)))
    scales[:, -1], means[:, -1] = 1 / total, 0

    def apply(gradient: np.ndarray) -> np.ndarray:
        step = gradient - means * gradient[:, -1:]
        step *= scales
        step[:, -1] -= np.vecdot(step, means)
        return _sum_to_zero(step)

    return apply


def _sample(design: Design, curvatures: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """At most about `count` rows, drawn by their effect, and the factors that unbias sums."""
    if count >= design.n_rows:
        return np.arange(design.n_rows), np.ones(design.n_rows)
    chances = curvatures[: design.n_rows] * design.leverages
    chances *= count / chances.sum()
    certain = chances >= 1
    # What the certain rows cannot use goes to the others.
    chances *= max(1, count - int(certain.sum())) / max(count - chances @ certain, 1e-9)
    np.minimum(chances, 1, out=chances)
    reached = np.cumsum(chances).astype(np.int64)
    rows = np.flatnonzero(np.concatenate((reached[:1] > 0, reached[1:] > reached[:-1])))
    return rows, 1 / chances[rows]


def _summed(
    objective: Objective, term: Callable[[slice], np.ndarray], count: int, size: int, cost: float
) -> np.ndarray:
    """The sum of size x size terms over runs of `count` rows, a few runs at a time."""
    runs = max(
        2 if cost > costs.USUAL_TASK / 2 else 1, -(-count // max(2 * size, (1 << 20) // size))
    )
    parts = spans(count, -(-count // runs))
    waves = (objective.design.map(term, parts[wave], cost) for wave in spans(len(parts), 4))
    terms = (each for wave in waves for each in wave)
    total = next(terms)
    for each in terms:
        total += each
    return total


def _block(objective: Objective, curvatures: np.ndarray, n_rows: int) -> np.ndarray:
    design = objective.design
    rows, factors = _sample(design, curvatures, n_rows)
    weights = curvatures[rows] * factors

    def term(part: slice) -> np.ndarray:
        return design.squares(rows[part], weights[part], objective.dtype)

    return _summed(objective, term, len(rows), design.width, len(rows) * design.square_cost)


def _factor(objective: Objective, H: np.ndarray) -> np.ndarray:
    """The upper Cholesky factor of H plus the ridge. H's lower triangle is read."""
    width, diagonal = objective.design.width, H.diagonal().astype(np.float64)
    diagonal.reshape(-1, width)[:, :-1] += objective.ridge
    diagonal[diagonal <= 0] = 1
    matrix: np.ndarray = H.astype(objective.dtype, order="C")
    matrix.ravel()[:: len(H) + 1] = diagonal
    is_float32 = objective.dtype == np.float32
    jitters = _JITTERS[: 1 if is_float32 else None] * diagonal
    try:
        factor = cholesky_with_jitter(matrix, jitters, objective.design.workers).upper
    except linalg.LinAlgError:
        if is_float32:
            raise NeedsFloat64Error from None
        return np.diag(np.sqrt(diagonal))  # separable classes leave nothing but rounding beside it
    if is_float32 and not (factor.diagonal() ** 2 > 1e-5 * diagonal).all():
        raise NeedsFloat64Error
    return factor


def _through(factors: list[np.ndarray]) -> Inverse:
    """One factor for all the unknowns, or one a class."""
    solve = linalg.get_blas_funcs("trsv", factors[:1])

    def apply(gradient: np.ndarray) -> np.ndarray:
        lines = gradient.astype(factors[0].dtype).reshape(len(factors), -1)
        for line, factor in zip(lines, factors, strict=True):
            line[:] = solve(factor, solve(factor, line, trans=1))
        return _sum_to_zero(lines.reshape(gradient.shape).astype(np.float64, copy=False))

    return apply


def shared_inverse(objective: Objective, point: Point, n_rows: int) -> Inverse:
    """Gives every class the mean of their blocks. For one output, this is Newton's method."""
    means = [_curvatures(objective, point, part).mean(axis=0) for part in objective.design.parts]
    block = _block(objective, np.concatenate(means), n_rows)
    factor = _factor(objective, block)
    if objective.outputs == 1:
        return _through([factor])
    # With a side for each class, products with the inverse are far quicker than solves.
    inverse = np.triu(linalg.get_lapack_funcs("trtri", [factor])(factor, overwrite_c=True)[0])
    return lambda gradient: _sum_to_zero(
        (gradient.astype(inverse.dtype) @ inverse @ inverse.T).astype(np.float64)
    )


def classwise_inverse(objective: Objective, point: Point, n_rows: int) -> Inverse:
    """Leaves out the blocks between classes."""

    def factor(curvatures: np.ndarray) -> np.ndarray:
        return _factor(objective, _block(objective, curvatures, n_rows))

    return _through(objective.design.workers.map(factor, list(_all_curvatures(objective, point))))


def full_inverse(objective: Objective, point: Point, n_rows: int) -> Inverse:
    design, k, width = objective.design, objective.outputs, objective.design.width
    curvatures = _all_curvatures(objective, point)[:, : design.n_rows]
    rows, factors = _sample(design, curvatures.sum(axis=0), n_rows)
    weights = objective.weights[rows]
    p = np.hstack([point.residuals(part) for part in design.parts])[:, rows].T / weights[:, None]
    p[np.arange(len(rows)), objective.labels[rows]] += 1
    roots = ((p + 1e-12) * np.sqrt(weights * factors)[:, None]).astype(objective.dtype)
    own_curvatures = (curvatures[:, rows] * factors).T.astype(objective.dtype)
    each = np.arange(k)

    def term(part: slice) -> np.ndarray:
        X = design.take(rows[part], objective.dtype)
        V = np.einsum("ik,ij->ikj", roots[part], X).reshape(len(X), -1)
        H = V.T @ V
        np.negative(H, out=H)
        # Where p is near 1, p - p^2 would cancel, so a class's own block is computed apart.
        np.einsum("ik,ij->ikj", own_curvatures[part], X, out=V.reshape(len(X), k, width))
        H.reshape(k, width, k, width)[each, :, each] = (V.T @ X).reshape(k, width, width)
        return H

    H = _summed(objective, term, len(rows), k * width, len(rows) * dense_square_cost(k * width))
    blocks = H.reshape(k, width, k, width)
    # Curvature along the shift of all classes makes H definite, and alters no step that is kept.
    blocks += blocks[each, :, each].sum(axis=0)[:, None] / k**2
    return _through([_factor(objective, H)])


class Method(NamedTuple):
    build: Callable[[Objective, Point, int], Inverse]
    fixed_cost: float
    row_cost: float
    fewest_rows: int
    use_cost: float = 0.0  # at each step; counted only where it can outweigh a gradient

    @property
    def cost(self) -> float:
        return self.fixed_cost + self.row_cost * self.fewest_rows


def _step_cost(objective: Objective) -> float:
    unknowns = objective.outputs * objective.design.width
    return objective.cost + costs.QUASI_NEWTON_STEP + unknowns * costs.QUASI_NEWTON_UNKNOWN


def _methods(objective: Objective) -> list[Method]:
    """Those that fit in memory, each closer to the Hessian than the last."""
    design, k = objective.design, objective.outputs
    methods = [Method(diagonal_inverse, 2 * objective.cost, 0.0, 0)]

    text_like = k > 1 and design.density < 0.05

    def offer(build: Callable[..., Inverse], count: int, size: int, row: float, rows: int) -> None:
        if 8 * (count + 4) * size**2 <= 2 * working_memory():
            factorising = size**2 * (costs.WRITTEN_VALUE + size * costs.HESSIAN_FLOP)
            fixed = count * (costs.ROUND + design.n_rows * costs.HESSIAN_SAMPLED_ROW + factorising)
            entry = (
                costs.WEIGHTED_VALUE * k
                if build is shared_inverse
                else costs.TRIANGULAR_SOLVE_ENTRY
            )
            use = count * size**2 * entry * text_like
            methods.append(Method(build, fixed, count * row, min(design.n_rows, rows), use))

    rows = _ROWS_PER_UNKNOWN * design.width
    offer(shared_inverse, 1, design.width, design.square_cost, max(rows, 2000))
    # Where the classes have features of their own, as in texts, the diagonal does better anyway.
    if methods[-1].use_cost > _step_cost(objective) / 2:
        methods.pop()
    if text_like and objective.ridge and keeps_residuals(design.n_rows, k):
        step = _step_cost(objective)
        methods.append(Method(contest_inverse, 4 * step, costs.CONTEST, 400, 0.8 * step))
    if k > 1 and keeps_residuals(design.n_rows, k):
        # Whole classes share threads better than the parts of a gradient do.
        offer(classwise_inverse, k, design.width, design.square_cost / 2, max(rows // 3, 500))
        offer(full_inverse, 1, k * design.width, dense_square_cost(k * design.width), k * rows // 2)
    return methods


class Curvature:
    """Spends about as much on Hessians as the search has spent, and has yet to spend, on steps.

    So an easy problem never pays for a large factorisation, and a hard one soon gets it.
    """

    def __init__(self, objective: Objective) -> None:
        self._objective, self._methods = objective, _methods(objective)
        self._step_cost = _step_cost(objective)
        self._built_at = self._built_value = 0.0
        self._values: deque[float] = deque(maxlen=5)
        self._settled = False
        self._method: Method | None = None
        self.inverse: Inverse
        self.is_whole = False  # the inverse leaves out no block of the Hessian
        self.is_exact = False  # nor any row

    def renew(self, point: Point, steps_left: float, *, forced: bool = False) -> bool:
        """Rebuild `inverse` if that is due, and say whether it was."""
        objective, n_rows = self._objective, self._objective.design.n_rows
        spent = objective.evaluations * self._step_cost
        since, allowance = spent - self._built_at, spent + 6 * self._step_cost
        # While the model ignores X, the classes' blocks differ only by a factor.
        choices = self._methods if point.W[:, :-1].any() else self._methods[:2]
        # Which contests stay close shows only once the objective has all but settled.
        self._values.append(point.value)
        self._settled |= len(self._values) == 5 and self._values[0] < 1.01 * point.value
        if not self._settled:
            choices = [m for m in choices if m.build is not contest_inverse]
        method = [m for m in choices if self._price(m) <= allowance or m is choices[0]][-1]
        free = method.row_cost > 0 and method.fixed_cost + method.row_cost * n_rows < _FREE
        if not (forced or free or self._repays(method, point, spent, steps_left)):
            return False
        affordable = (max(since, 2 * _FREE) - method.fixed_cost) / (method.row_cost or 1)
        rows = max(method.fewest_rows, int(affordable))
        self.inverse = method.build(objective, point, rows)
        self._method, self._built_at, self._built_value = method, spent, point.value
        whole = full_inverse if objective.outputs > 1 else shared_inverse
        self.is_whole = method.build is whole
        self.is_exact = self.is_whole and rows >= n_rows
        return True

    def _price(self, method: Method) -> float:
        """With wide sparse rows, using an inverse can cost many times as much as a gradient."""
        return method.cost + _STEPS_AHEAD * max(0.0, method.use_cost - self._step_cost / 2)

    def _repays(self, method: Method, point: Point, spent: float, steps_left: float) -> bool:
        if steps_left * self._step_cost < 1.5 * self._price(method):
            return False
        if method is not self._method:
            return True
        if method.build is shared_inverse and not self.is_whole:
            return False  # its flaw is that the classes differ, which no rebuild mends
        # The Hessian changes as the objective falls, and hardly at all once that has settled.
        stale = self._built_value > 1.1 * point.value
        wait = max(method.cost / 2, spent / 4) if stale else max(2 * method.cost, spent / 2)
        return spent - self._built_at >= wait
