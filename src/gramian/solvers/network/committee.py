"""Networks as the learners of boosting. All classes, and a few rounds, share a hidden layer."""

import numpy as np

from gramian.runtime.threads import serially
from gramian.solvers.network.refine import Objective, refine, ridge_solution
from gramian.solvers.network.rows import Rows
from gramian.solvers.network.units import Layer, Units, row_runs

ROUNDS_A_LAYER = 5
_WORTH_THREADS = 2e6  # products in one problem's normal equations


class Committee:
    """`learn` suits `boosting.boost`. A learner's output is its network's, clipped to [-1, 1]."""

    def __init__(
        self,
        rows: Rows,
        signs: np.ndarray,
        total_weight: float,
        *,
        n_units: int,
        C: float,
        gamma: float | None,
        steps: int,
        rng: np.random.Generator,
    ) -> None:
        self._rows, self._signs, self._total_weight = rows, signs, total_weight
        self._n_units, self._C, self._gamma, self._steps, self._rng = n_units, C, gamma, steps, rng
        self.layers: list[Units] = []
        self.coef: list[np.ndarray] = []  # for each round, problems x units with the bias last

    def _new_layer(self, going: np.ndarray, weights: np.ndarray) -> None:
        """Placed and refined where the problems' weights now lie."""
        rows = self._rows
        labels = self._signs.argmax(axis=0) if len(self._signs) > 1 else 1 * (self._signs[0] > 0)
        start = rows.starting_units(weights, self._n_units, self._gamma, self._rng, labels)
        objective = Objective(rows, self._signs[going].T, weights, self._C)
        units = refine(objective, start, [self._steps])[self._steps].units
        self.layers.append(units)
        self._table = Layer(units, rows.origin).table(rows.X, rows.workers)

    def learn(self, number: int, going: np.ndarray, weights: np.ndarray) -> np.ndarray:
        weights = weights * self._total_weight
        if number % ROUNDS_A_LAYER == 0:
            self._new_layer(going, weights.mean(axis=0))
        G, roots = self._table, np.sqrt(weights)
        pulls = (weights * self._signs[going]) @ G

        def solve(line: int) -> np.ndarray:
            scatter = np.zeros((G.shape[1], G.shape[1]))
            for run in row_runs(*G.shape):
                weighted = G[run] * roots[line, run, None]
                scatter += weighted.T @ weighted
            return ridge_solution(scatter, pulls[line], self._C, self._rows.workers)

        coef = np.zeros((len(self._signs), G.shape[1]))
        spread = self._rows.workers.map if G.size * G.shape[1] > _WORTH_THREADS else serially
        coef[going] = spread(solve, range(len(going)))
        self.coef.append(coef)
        return np.clip(coef[going] @ G.T, -1, 1)


def vote(values: np.ndarray, coef: np.ndarray, votes: np.ndarray) -> np.ndarray:
    """Rows x problems sums of votes, from the `Layer` values of all layers side by side."""
    n_rounds, n_problems, width = coef.shape
    sums = np.zeros((len(values), n_problems))
    for layer, first in enumerate(range(0, n_rounds, ROUNDS_A_LAYER)):
        rounds = slice(first, first + ROUNDS_A_LAYER)
        lines = coef[rounds].reshape(-1, width)
        outputs = values[:, layer * (width - 1) : (layer + 1) * (width - 1)] @ lines[:, :-1].T
        outputs = np.clip(outputs + lines[:, -1], -1, 1).reshape(len(values), -1, n_problems)
        sums += np.einsum("irp,rp->ip", outputs, votes[rounds])
    return sums
