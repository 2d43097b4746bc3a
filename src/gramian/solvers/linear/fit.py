"""From rows and labels to each output's weights, for one value of C after another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from gramian.kernels.cpu.gram import StoredGram
from gramian.kernels.kernel import Matrix, chunks
from gramian.runtime.threads import Workers
from gramian.solvers.linear import neuron
from gramian.solvers.linear.descent import Descent, QuasiNewton, Search
from gramian.solvers.linear.design import check_size, design_for
from gramian.solvers.linear.kernel_features import kernel_features, row_products
from gramian.solvers.linear.objective import Objective, keeps_residuals
from gramian.solvers.linear.twins import twin_basis

_ABSENT = -1e6  # the score of a class without weight, whose best one is minus infinity
_MOST_SPANNING_ROWS = 2000  # the products of more would cost as much as the steps that they save
_FEWEST_SPANNED_ENTRIES = 50_000
_LARGEST_SPANNED = 1e7  # of C w |x|^2; beyond it, the rounding of the rows' products would show


class Fit(NamedTuple):
    coef: np.ndarray  # outputs x features
    intercepts: np.ndarray
    curve: np.ndarray  # summed over the problems, if there is one a class
    gap: float = 0.0  # the worst problem's
    held_out_curve: np.ndarray | None = None


@dataclass
class Problem:
    X: Matrix
    labels: np.ndarray
    weights: np.ndarray  # all positive
    n_classes: int
    against_rest: bool
    workers: Workers

    def __post_init__(self) -> None:
        self._present = np.bincount(self.labels, minlength=self.n_classes) > 0
        if self._present.sum() < 2:
            raise ValueError(
                "All the samples with positive weights belong to the same class, so there is "
                "nothing to separate."
            )
        self._labels = (np.cumsum(self._present) - 1)[self.labels]
        self._outputs = 1 if self.n_classes == 2 else int(self._present.sum())
        self._joint = self._outputs > 1 and not self.against_rest

    def minimise(
        self, search: type[Search], values_of_C: Sequence[float], tol: float, max_iter: int
    ) -> Iterator[Fit]:
        """The optimum for each C in turn, each started from the last."""
        X, n_rows = self.X, self.X.shape[0]
        wide = isinstance(X, np.ndarray) and X.size > _FEWEST_SPANNED_ENTRIES
        wide = wide and n_rows <= min(_MOST_SPANNING_ROWS, X.shape[1] / 1.5)
        if wide and search is QuasiNewton and np.count_nonzero(X[::8]) > X[::8].size / 4:
            assert isinstance(X, np.ndarray)
            K, origin = row_products(X, self.workers)
            size = K.diagonal().max()
            if size > 1e-100 and max(values_of_C) * self.weights.max() * size < _LARGEST_SPANNED:
                return self._in_span(K, origin, values_of_C, tol, max_iter)
        many = search is QuasiNewton and self._outputs > 2 and not isinstance(X, np.ndarray)
        if many and (basis := twin_basis(X)) is not None:
            fits = replace(self, X=X @ basis.T)._descend(search, values_of_C, tol, max_iter)
            return (fit._replace(coef=np.ascontiguousarray(fit.coef @ basis)) for fit in fits)
        return self._descend(search, values_of_C, tol, max_iter)

    def _in_span(self, K: np.ndarray, origin: np.ndarray, *settings: Any) -> Iterator[Fit]:
        """The optimum is a sum of the rows, so it can be sought in as many dimensions as rows."""
        features = kernel_features(StoredGram(K, self.workers))
        for fit in replace(self, X=features.rows)._descend(QuasiNewton, *settings):
            centres, dual_coef = features.expansion(fit.coef)
            coef = np.zeros((len(dual_coef), len(origin)))
            by_row = np.zeros((len(dual_coef), len(K)))
            by_row[:, centres] = dual_coef
            for rows in chunks(self.X):
                coef += by_row[:, rows] @ (self.X[rows] - origin)
            yield fit._replace(coef=coef, intercepts=fit.intercepts - coef @ origin)

    def _descend(
        self, search: type[Search], values_of_C: Sequence[float], tol: float, max_iter: int
    ) -> Iterator[Fit]:
        outputs, total = self._outputs if self._joint else 1, self.weights.sum()
        design, shares = (
            design_for(self.X, self.weights, outputs, self.workers),
            self.weights / total,
        )
        starts: list[np.ndarray | None] = [None] * (self._outputs // outputs)

        def solve(task: tuple[int, float]) -> Descent:
            own, C = task
            labels = self._labels if len(starts) == 1 else (self._labels == own).astype(np.int64)
            objective = Objective(design, labels, shares, outputs, 1 / (C * total))
            start = starts[own]
            descent = search(objective, tol).run(
                objective.start() if start is None else start, max_iter
            )
            starts[own] = descent.W
            return descent

        for C in values_of_C:
            descents = self.workers.map(solve, [(own, C) for own in range(len(starts))])
            curve = np.zeros(max(len(descent.curve) for descent in descents))
            for _, own_curve, _ in descents:
                curve += own_curve + own_curve[-1:] * (len(curve) - len(own_curve))
            found = design.coef_and_intercepts(np.vstack([descent.W for descent in descents]))
            yield Fit(*self._for_all_classes(*found), curve, max(d.gap for d in descents))

    def train(self, C: float, squared: bool, schedule: neuron.Schedule) -> Fit:
        """By Adam, which runs for its epochs and makes no claim to the optimum."""
        check_size(max(float(self.X.max()), -float(self.X.min())))
        classes = np.arange(self._outputs) if self._outputs > 1 else 1
        Y, layer = 1.0 * (self._labels[:, None] == classes), neuron.Layer(self._joint, squared)
        W, curve, held_out = neuron.train(self.X, Y, self.weights, C, layer, schedule, self.workers)
        found = self._for_all_classes(W[:, :-1].copy(), W[:, -1].copy())
        return Fit(*found, curve, held_out_curve=held_out if len(held_out) else None)

    def _for_all_classes(
        self, coef: np.ndarray, intercepts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        if self._present.all():
            return coef, intercepts
        all_coef = np.zeros((self.n_classes, coef.shape[1]))
        all_intercepts = np.full(self.n_classes, _ABSENT)
        all_coef[self._present], all_intercepts[self._present] = coef, intercepts
        return all_coef, all_intercepts


def descent_bytes(n_rows: int, width: int, outputs: int, against_rest: bool) -> int:
    """About the most memory that `Problem.minimise` takes on account of its outputs."""
    if against_rest:  # a class at a time
        return outputs * 32 * width
    rows = n_rows if keeps_residuals(n_rows, outputs) else 0
    return outputs * (24 * rows + 200 * width + 16_000)
