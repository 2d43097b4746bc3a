"""Many classes as binary problems: setting them up in batches, and reading their votes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy import sparse

from gramian.kernels.cpu.gram import CpuGram
from gramian.kernels.gram import read_only
from gramian.runtime import costs
from gramian.runtime.progress import Report
from gramian.solvers.calibration import fit_sigmoids
from gramian.solvers.svm.budget import Limits
from gramian.solvers.svm.decomposition import small_size
from gramian.solvers.svm.problems import BinaryProblems, Machines, classify_along

# Takes the operator, some problems, their numbers and a report; returns machines and scores.
Fit = Callable[[CpuGram, BinaryProblems, np.ndarray, Report | None], tuple[Machines, np.ndarray]]
FOLDS = 5


class Coding:
    """The binary problems of one-vs-one, in LIBSVM's order, or of one-vs-rest.

    A side is a set of rows: side c is class c, and side n_classes + c is all the other classes.
    """

    def __init__(self, labels: np.ndarray, n_classes: int, against_rest: bool) -> None:
        self._labels, self.n_classes, self._against_rest = labels, n_classes, against_rest
        self._order = np.argsort(labels, kind="stable")
        counts = np.bincount(labels, minlength=n_classes)
        ends = np.cumsum(counts).tolist()
        self._members = [self._order[a:b] for a, b in zip([0, *ends], ends, strict=False)]
        classes = np.arange(n_classes)
        if against_rest:
            self.sides = np.column_stack((classes, n_classes + classes))
        else:
            self.sides = np.column_stack(class_pairs(n_classes))
        self.sizes = self.totals(None).astype(np.int64)

    def totals(self, weights: np.ndarray | None) -> np.ndarray:
        """The weight on each side of each problem."""
        per_class = np.bincount(self._labels, weights, self.n_classes)
        return np.concatenate((per_class, per_class.sum() - per_class))[self.sides]

    def largest_nu(self, weights: np.ndarray) -> np.ndarray:
        """For each problem; 1 where a side is empty."""
        totals = self.totals(weights)
        live = self.sizes.min(axis=1) > 0
        return np.divide(2 * totals.min(1), totals.sum(1), out=np.ones(len(live)), where=live)

    def rows(self, numbers: np.ndarray) -> np.ndarray:
        members, k = self._members, self.n_classes
        return np.concatenate(
            [
                members[side] if side < k else np.flatnonzero(self._labels != side - k)
                for side in self.sides[numbers].ravel().tolist()
            ]
        )

    def compact(self, coef: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
        """The support vectors in order of class, and their coefficients as LIBSVM lays them out.

        That is one line for each of a vector's rival classes or, against the rest, for each class.
        """
        supports = np.zeros(len(self._labels), bool)
        supports[coef.indices] = True
        support = self._order[supports[self._order]]
        position = np.empty(len(supports), np.int64)
        position[support] = np.arange(len(support))
        line = np.repeat(np.arange(coef.shape[0]), coef.indptr[1:] - coef.indptr[:-1])
        if not self._against_rest:
            first, second = self.sides[line].T
            line = np.where(self._labels[coef.indices] == first, second - 1, first)
        lines = np.zeros((self.n_classes - (not self._against_rest), len(support)))
        lines[line, position[coef.indices]] = coef.data
        return support, lines


@lru_cache(2)
def class_pairs(n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    classes = np.arange(n_classes)
    first, second = np.nonzero(classes[:, None] < classes)
    return read_only(first), read_only(second)


def _batches(gram: CpuGram, sizes: np.ndarray, live: np.ndarray) -> list[np.ndarray]:
    """Runs of problems: a large one alone, small ones together for a few hundredths of a second."""
    numbers, sizes = np.flatnonzero(live), sizes[live]
    cost = sizes**2 * (gram.value_cost + costs.SMO_BLOCK_VALUE) / 4 + sizes * costs.SETUP_VARIABLE
    share = np.clip(
        cost.sum() / (2 * gram.workers.count), 2 * costs.USUAL_TASK, 20 * costs.USUAL_TASK
    )
    alone = sizes > (small_size(gram) if gram.row_source else 0)
    slot = (np.cumsum(cost) - cost) // share
    return np.split(numbers, 1 + np.flatnonzero((slot[1:] != slot[:-1]) | alone[1:] | alone[:-1]))


@dataclass
class _Progress:
    """Adds up how far the batches have got, each by its share of the variables."""

    report: Report | None
    shares: np.ndarray

    def __post_init__(self) -> None:
        self._done = np.zeros(len(self.shares))

    def of(self, batch: int, first: float, last: float) -> Report | None:
        if self.report is None:
            return None
        report = self.report

        def tell(fraction: float) -> None:
            self._done[batch] = max(self._done[batch], first + (last - first) * fraction)
            report(float(self._done @ self.shares))

        return tell


def fit_all(
    gram: CpuGram,
    coding: Coding,
    weights: np.ndarray,
    fit: Fit,
    *,
    start: sparse.csr_array | None = None,
    folds: np.ndarray | None = None,
    report: Report | None = None,
) -> tuple[Machines, np.ndarray]:
    """Fit every problem and, given `folds`, a sigmoid on its out-of-fold scores.

    Returns the machines, and a (slope, offset) for each or for none.
    """
    sizes, live = coding.sizes.sum(axis=1), coding.sizes.min(axis=1) > 0
    stages = 1 if folds is None else 1 + FOLDS
    gram = gram.stored_if_cheaper(np.tile(sizes[live], stages))
    batches = _batches(gram, sizes, live)
    progress = _Progress(report, np.array([sizes[b].sum() for b in batches]) / sizes[live].sum())

    def run(batch: int) -> tuple[Machines, np.ndarray]:
        numbers = batches[batch]
        rows = coding.rows(numbers)
        problems = BinaryProblems(rows, coding.sizes[numbers], weights[rows])
        if start is not None:
            problems = replace(problems, start=start[np.repeat(numbers, sizes[numbers]), rows])
        machines, scores = fit(gram, problems, numbers, progress.of(batch, 0, 1 / stages))
        sigmoids = np.empty((0, 2))
        if folds is not None:
            # A start costs one product a problem, which only a large problem repays.
            warm = machines.coef.toarray()[0, rows] if len(numbers) == 1 else None
            for fold in range(FOLDS):
                held = folds[rows] == fold
                part = replace(problems, weights=problems.weights * ~held, start=warm)
                tell = progress.of(batch, (1 + fold) / stages, (2 + fold) / stages)
                scores[held] = fit(gram, part, numbers, tell)[1][held]
            sigmoids = fit_sigmoids(scores, problems.sides, problems.weights)
        if tell := progress.of(batch, 0, 1):
            tell(1.0)
        return machines, sigmoids

    parts = gram.workers.map(run, range(len(batches)))
    machines = Machines.join([machines for machines, _ in parts])
    sigmoids = np.concatenate([sigmoids for _, sigmoids in parts])
    return (machines, sigmoids) if live.all() else _with_walkovers(machines, sigmoids, coding, live)


def fit_along(
    gram: CpuGram,
    coding: Coding,
    rows: np.ndarray,
    weights: np.ndarray,
    Cs: Sequence[float],
    limits: Limits,
) -> list[Machines]:
    """C-SVC for each of the rising `Cs`, on the `rows` of `gram` that `coding` describes."""
    sizes, live = coding.sizes.sum(axis=1), coding.sizes.min(axis=1) > 0

    def run(numbers: np.ndarray) -> list[Machines]:
        members = coding.rows(numbers)
        problems = BinaryProblems(rows[members], coding.sizes[numbers], weights[members])
        return classify_along(gram, problems, Cs, limits)

    parts = gram.workers.map(run, _batches(gram, sizes, live))
    path = [Machines.join(list(batches)) for batches in zip(*parts, strict=True)]
    return [m if live.all() else _with_walkovers(m, np.empty(0), coding, live)[0] for m in path]


def _with_walkovers(
    machines: Machines, sigmoids: np.ndarray, coding: Coding, live: np.ndarray
) -> tuple[Machines, np.ndarray]:
    """Put in the problems with an empty side, which the other side always wins."""

    def widen(values: np.ndarray, rest: object) -> np.ndarray:
        out = np.empty((len(live), *values.shape[1:]), values.dtype)
        out[:], out[live] = rest, values
        return out

    coef = machines.coef
    starts = np.concatenate(([0], np.cumsum(widen(np.diff(coef.indptr), 0))))
    widened = Machines(
        sparse.csr_array((coef.data, coef.indices, starts), (len(live), coef.shape[1])),
        widen(machines.bias, np.sign(coding.sizes[:, 0] - coding.sizes[:, 1])),
        widen(machines.margin, np.inf),
        widen(machines.gap, 0),
        widen(machines.steps, 0),
        widen(machines.status, 0),
        widen(machines.is_float32, True),
    )
    return widened, widen(sigmoids, (-50, 0)) if len(sigmoids) else sigmoids


def _per_class(for_first: np.ndarray, for_second: np.ndarray, n_classes: int) -> np.ndarray:
    """Sum two pairs x rows arrays into classes x rows, crediting each pair's first and second."""
    dtype = np.int16 if for_first.dtype == bool else np.float64
    totals = np.zeros((n_classes, for_first.shape[1]), dtype)
    start = 0
    for first in range(n_classes - 1):
        stop = start + n_classes - 1 - first
        totals[first] += for_first[start:stop].sum(axis=0, dtype=dtype)
        totals[first + 1 :] += for_second[start:stop]
        start = stop
    return totals


def votes(scores: np.ndarray, n_classes: int) -> np.ndarray:
    """How many pairs each class wins, from pairs x rows scores; classes x rows."""
    wins = scores > 0
    if scores.size <= 1 << 16 and scores.shape[1] <= 8:  # one pass beats a loop over the classes
        first, second = class_pairs(n_classes)
        winners = np.where(wins.T, first, second)
        return np.array([np.bincount(row, minlength=n_classes) for row in winners]).T
    return _per_class(wins, ~wins, n_classes)


def narrowest_wins(scores: np.ndarray, n_classes: int) -> np.ndarray:
    """Each class's worst score against any rival, which is positive only if it beats them all."""
    worst, start = np.full((n_classes, scores.shape[1]), np.inf), 0
    for first in range(n_classes - 1):
        mine = scores[start : (start := start + n_classes - 1 - first)]
        np.minimum(worst[first], mine.min(axis=0), out=worst[first])
        np.minimum(worst[first + 1 :], -mine, out=worst[first + 1 :])
    return worst


def graded_votes(scores: np.ndarray, n_classes: int) -> np.ndarray:
    """`votes`, plus each class's summed scores squashed into (-1/3, 1/3) to break ties."""
    confidence = _per_class(scores, -scores, n_classes)
    tally = _per_class(scores >= 0, scores < 0, n_classes)  # scikit-learn's rule for a score of 0
    return tally + confidence / (3 * (np.abs(confidence) + 1))
