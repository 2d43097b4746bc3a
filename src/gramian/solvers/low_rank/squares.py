"""Least squares on landmarks, for every output of a code."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from gramian.solvers.low_rank.fit import LARGEST_SCALE, LowRankFit, LowRankProblem
from gramian.solvers.low_rank.losses import SquaredLoss
from gramian.solvers.lssvm.fit import Fitted
from gramian.solvers.lssvm.system import Targets, spread

_MOST_STEPS = 100


def solve_squares(problem: LowRankProblem, rng: np.random.Generator) -> Iterator[LowRankFit]:
    """Until the outputs are within `TOLERANCE` of the optimum's, and 0.3% of the residuals."""
    return problem.solutions(1e-5, _MOST_STEPS, rng)


def as_fitted(fit: LowRankFit) -> Fitted:
    """Its gap is the outputs' root mean squared error, for targets of a spread of 1."""
    gap = math.sqrt(2 * fit.gap * min(fit.curve[-1] / len(fit.bias), LARGEST_SCALE))
    return Fitted(np.arange(fit.coef.shape[1]), fit.coef, fit.bias, None, gap)


def fit_squares(
    make: Callable[..., LowRankProblem],
    targets: Targets,
    weights: np.ndarray,
    values_of_C: Sequence[float],
    rng: np.random.Generator,
) -> list[Fitted]:
    """One fit for each of the rising `values_of_C`."""
    by_part = []
    for part in targets.parts():
        values, middle, size = targets.values[part], np.zeros(1), np.ones(1)
        if values.dtype.kind == "f":
            middle, size = np.average(values, 1, weights), spread(values[:, weights > 0])
            values = (values - middle[:, None]) / size[:, None]
        own = weights * (values[0] != 0) if targets.partial else weights
        if not own.any():  # a pair of classes that both have no weight
            values, own = 0 * values, weights
        fits = map(as_fitted, solve_squares(make(values.T, own, values_of_C, SquaredLoss()), rng))
        by_part.append(
            [f._replace(coef=f.coef * size[:, None], bias=f.bias * size + middle) for f in fits]
        )
    return [_joined(fits) for fits in zip(*by_part, strict=True)]


def _joined(fits: Sequence[Fitted]) -> Fitted:
    coef, bias = np.vstack([fit.coef for fit in fits]), np.concatenate([fit.bias for fit in fits])
    return fits[0]._replace(coef=coef, bias=bias, gap=max(fit.gap for fit in fits))
