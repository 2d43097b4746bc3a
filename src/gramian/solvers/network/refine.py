"""Fitting a network (Raetsch, Onoda & Mueller 2001).

E = sum_i v_i |y_i - f(x_i)|^2 / 2 + |w|^2 / (2 C). For any centres and widths the best w and b
follow from ridge regression, so L-BFGS moves only the centres and the logarithms of the widths.
"""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, optimize

from gramian.kernels.kernel import Matrix
from gramian.runtime.blocks import total_over
from gramian.runtime.memory import working_memory
from gramian.runtime.threads import Workers
from gramian.solvers.linalg.factors import cholesky_with_jitter
from gramian.solvers.network.rows import Rows, Start
from gramian.solvers.network.units import Units, lift, responses, row_runs

_LEAST_RIDGES = np.array([[1e-13], [1e-10], [1e-7]])  # of the total weight
_MOST_STRETCH = 8.0  # of log(gamma), either way; a wild trial step must not overflow


class Refined(NamedTuple):
    units: Units
    curve: list[float]  # E over the total weight, at the start and after each step


def ridge_solution(scatter: np.ndarray, pull: np.ndarray, C: float, workers: Workers) -> np.ndarray:
    """Solve (scatter + I / C) w = pull, in which the last line, the bias's, has no ridge."""
    # Units that nearly coincide leave the matrix singular, unless the ridge outweighs rounding.
    ridges = np.zeros((3, len(scatter)))
    ridges[:, :-1] = np.maximum(1 / C, _LEAST_RIDGES * scatter[-1, -1])
    try:
        factor = cholesky_with_jitter(scatter, ridges, workers)
    except linalg.LinAlgError:
        raise ValueError("The network's equations overflow. Scale X, y and the weights.") from None
    return np.asarray(linalg.lapack.dpotrs(factor.upper, pull)[0])


class Objective:
    """E as a function of the units. `targets` is rows x outputs."""

    def __init__(self, rows: Rows, targets: np.ndarray, weights: np.ndarray, C: float) -> None:
        self.rows, self.total_weight, self._C = rows, float(weights.sum()), C
        self._roots = np.sqrt(weights)[:, None]
        self._middle = np.average(targets, 0, weights)  # an offset would cost digits
        self._targets = (targets - self._middle) * self._roots

    def _total(self, function: Callable[[slice], Any], n_units: int) -> Any:
        """The sums, over runs of rows, of each thing that `function` returns."""
        runs, workers = row_runs(len(self._roots), n_units), self.rows.workers
        workers.check()
        return function(runs[0]) if len(runs) == 1 else total_over(function, runs, workers)

    def _solve(
        self, design: Callable[[slice], np.ndarray], n_units: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The best w with b last, and the right side of its equations."""

        def normal_equations(run: slice) -> tuple[np.ndarray, np.ndarray]:
            G = design(run)
            return G.T @ G, G.T @ self._targets[run]

        scatter, pull = self._total(normal_equations, n_units)
        return ridge_solution(scatter, pull, self._C, self.rows.workers), pull

    def output_weights(self, units: Units) -> tuple[np.ndarray, np.ndarray, float]:
        """The best w, as outputs x units, b, and E over the total weight, all in float64."""
        X, origin, columns = self.rows.X, self.rows.origin, units.columns(np.float64)
        design = lambda run: responses(lift(X[run], origin), columns) * self._roots[run]  # noqa: E731
        w, pull = self._solve(design, len(units.gammas))
        value = max(0.0, float(np.vdot(self._targets, self._targets) - np.vdot(w, pull)) / 2)
        return w[:-1].T.copy(), w[-1] + self._middle, value / self.total_weight

    def __call__(self, units: Units, lifted: Matrix) -> tuple[float, Units]:
        """E, and its slopes by the centres and by log(gamma)."""
        n_units, columns = len(units.gammas), units.columns(lifted.dtype)
        fits = 8 * len(self._roots) * n_units <= working_memory(self.rows.workers.count)
        kept: dict[int, np.ndarray] = {}

        def design(run: slice) -> np.ndarray:
            if (G := kept.pop(run.start, None)) is None:
                G = responses(lifted[run], columns) * self._roots[run]
                if fits:
                    kept[run.start] = G
            return G

        w, _ = self._solve(design, n_units)

        def slopes(run: slice) -> tuple[float, np.ndarray]:
            G = design(run)
            errors = G @ w - self._targets[run]
            G *= errors @ w.T  # now the slope of E by each exponent
            return np.vdot(errors, errors), lifted[run].T @ G.astype(lifted.dtype, copy=False)

        squares, by_column = self._total(slopes, n_units)
        by_line = by_column.T[:-1].astype(np.float64)
        by_centre = 2 * units.gammas[:, None] * (by_line[:, :-2] - by_line[:, -1:] * units.centres)
        by_width = np.vecdot(by_line, columns.T[:-1] if columns.itemsize == 8 else units.lines())
        value = (squares + np.vdot(w[:-1], w[:-1]) / self._C) / 2
        return float(value), Units(by_centre, by_width)


def refine(objective: Objective, begin: Start, steps: Collection[int]) -> dict[int, Refined]:
    """The units after each number of `steps`, all from one descent. No steps have no curve."""
    start, movable = begin
    if not max(steps):
        return {0: Refined(start, [])}
    lifted, count = objective.rows.lifted_for(start), len(start.gammas)
    reach = np.sqrt(0.5 / start.gammas)[:, None]  # a centre moves in units of its own deviation
    found: dict[int, Refined] = {}
    curve: list[float] = []
    latest: Any = None

    def evaluate(point: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal latest
        moves = point.reshape(count, -1)
        stretch = np.minimum(np.maximum(moves[:, -1], -_MOST_STRETCH), _MOST_STRETCH)
        units = Units(start.centres + reach * moves[:, :-1], start.gammas * np.exp(stretch))
        value, slopes = objective(units, lifted)
        latest = units, value / objective.total_weight
        if not curve:
            accept()
        gradient = np.empty_like(moves)
        np.multiply(slopes.centres, reach, out=gradient[:, :-1])
        gradient[:, -1] = slopes.gammas * (stretch == moves[:, -1])
        gradient[~movable] = 0
        first = objective.total_weight * curve[0] + 1e-300
        return value / first, gradient.ravel() / first

    def accept(*_: Any) -> None:
        """L-BFGS ends each step on the point that it evaluated last."""
        curve.append(latest[1])
        found.update({n: Refined(latest[0], list(curve)) for n in steps if n >= len(curve) - 1})

    point = np.zeros(start.centres.size + count)
    options = {"maxiter": max(steps), "ftol": 1e-7, "gtol": 1e-9}
    optimize.minimize(evaluate, point, (), "L-BFGS-B", True, callback=accept, options=options)
    return found
