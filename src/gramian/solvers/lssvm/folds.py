"""Held-out scores: in closed form from one factorisation, or by a fit on the training rows."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gramian.runtime.threads import Workers
from gramian.solvers.lssvm.system import (
    TOLERANCE,
    Factored,
    MakeSystem,
    Solution,
    System,
    Targets,
    spread,
)

# Only searches use float32 here, and a hundredth of a typical residual moves no score.
_SEARCH_TOLERANCE = 10 * TOLERANCE

# A last step that a model learns from its training rows. For their targets Y, weights W and
# fitted values F, it gets Y W (Y - F)', the sums Y W 1 and a fold's scores, and gives new scores.
Finish = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


class Tests(NamedTuple):
    """The test rows of many folds, end to end. A fold trains on all the rows that it leaves."""

    rows: np.ndarray
    folds: np.ndarray  # each entry's fold, rising; -1 for a fold that leaves nothing out

    def only(self, chosen: np.ndarray) -> Tests:
        return Tests(self.rows[chosen], self.folds[chosen])

    def runs(self) -> list[slice]:
        edges = [0, *(np.flatnonzero(np.diff(self.folds)) + 1).tolist(), len(self.folds)]
        return [slice(start, stop) for start, stop in pairwise(edges)]


def held_out_scores(
    make: MakeSystem,
    targets: Targets,
    weights: np.ndarray,
    values_of_C: Sequence[float],
    tests: Tests,
    workers: Workers,
    finish: Finish | None = None,
) -> np.ndarray:
    """Values of C x outputs x test entries. A row of weight 0 is scored but never trained on."""
    out = np.zeros((len(values_of_C), len(targets.values), len(tests.rows)))

    def run(job: tuple[slice, np.ndarray, Tests, slice]) -> None:
        part, rows, some, entries = job
        if not len(rows):
            return
        system, places = make(rows), np.full(len(weights), -1)
        places[rows] = np.arange(len(rows))
        places = np.where(some.folds < 0, -1, places[some.rows])
        own, truth = targets.of(part, rows), targets.of(part, some.rows)
        for index, C in enumerate(values_of_C):
            for factored in system.factors(1 / (C * weights[rows])):
                solution = factored.solve(own)
                scores = _scores(system, factored, solution, own, some, places)
                # The outputs of a code of classes share one unit.
                axis = 1 if targets.values.dtype.kind == "f" else None
                scale = np.minimum(spread(own), np.sqrt(np.mean((truth - scores) ** 2, axis=axis)))
                error = factored.error(solution, own)
                del factored  # before the next one takes its memory
                if np.all(error <= _SEARCH_TOLERANCE * scale):
                    break
            if finish:
                pulls = solution.coef / C
                scores = _finished(finish, own, weights[rows], pulls, scores, some, places)
            out[index, part, entries] = scores

    # With each fold's rows side by side, its block of the inverse is a product of slices.
    fold_of = np.full(len(weights), -1)
    fold_of[tests.rows] = tests.folds
    order = np.argsort(fold_of, kind="stable")
    order, runs = order[weights[order] > 0], tests.runs()
    refits = sum((1 - (run.stop - run.start) / len(weights)) ** 3 for run in runs[:64])
    # The closed form costs about 2.4 factorisations of all the rows, so few folds are refitted.
    for entries in [slice(None)] if refits > 2.4 or tests.folds[0] < 0 else runs:
        some, rows = tests, order
        if entries != slice(None):
            some = Tests(tests.rows[entries], np.full(entries.stop - entries.start, -1))
            rows = order[~np.isin(order, some.rows)]
        jobs = [(part, targets.trains_on(part, rows), some, entries) for part in targets.parts()]
        workers.map(run, jobs)
    return out


def _finished(
    finish: Finish,
    targets: np.ndarray,
    weights: np.ndarray,
    pulls: np.ndarray,
    scores: np.ndarray,
    tests: Tests,
    places: np.ndarray,
) -> np.ndarray:
    """`pulls` are the weighted residuals of the fit on all the system's rows."""
    everyone, out = targets @ pulls.T, np.empty_like(scores)
    for run in tests.runs():
        inside = places[run] >= 0
        at, left = places[run][inside], weights.copy()
        left[at] = 0
        # Without a fold, Y Q Y' loses a[fold] inv(Q[fold, fold]) a[fold]'.
        lost = (targets[:, at] - scores[:, run][:, inside]) @ pulls[:, at].T
        out[:, run] = finish(everyone - lost, targets @ left, scores[:, run])
    return out


def _scores(
    system: System,
    factored: Factored,
    solution: Solution,
    targets: np.ndarray,
    tests: Tests,
    places: np.ndarray,
) -> np.ndarray:
    """`places` gives each test entry's place among the system's rows, or -1."""
    scores, inside = np.zeros((len(targets), len(places))), places >= 0
    if not inside.all():
        scores[:, ~inside] = system.scores(solution, tests.rows[~inside])
    folds = tests.folds - tests.folds[0]
    sizes, held = np.bincount(folds), np.bincount(folds, inside)
    emptied = held == len(system.rows)  # such a fold leaves nothing to train on
    alone = inside & ((sizes == 1) & ~emptied)[folds]
    if alone.any():
        first = int((at := places[alone]).min())
        scores[:, alone] = (
            targets[:, at] - solution.coef[:, at] / factored.diagonal(first)[at - first]
        )
    starts = np.cumsum(sizes) - sizes
    for fold in np.flatnonzero((sizes > 1) & (held > 0) & ~emptied):
        entries = np.arange(starts[fold], starts[fold] + sizes[fold])
        within, others = entries[inside[entries]], entries[~inside[entries]]
        at = places[within]
        scores[:, within] = targets[:, at] - factored.fold_residuals(solution.coef, at)
        if len(others):
            # A row whose target is its own held-out score pulls on nothing, as if it were gone.
            mended = targets.copy()
            mended[:, at] = scores[:, within]
            scores[:, others] = system.scores(factored.solve(mended), tests.rows[others])
    scores[:, emptied[folds]] = 0
    return scores
