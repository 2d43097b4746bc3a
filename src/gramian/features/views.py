"""Views of a table: maps of its columns under which distance says more about the target."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import pdist

from gramian.features.column_map import ColumnMap
from gramian.kernels.kernel import Kernel
from gramian.runtime.threads import Workers
from gramian.solvers.likelihood import Metric, Places, fit_metric
from gramian.solvers.splits import split_gains

N_KNOTS = 64
SMOOTH_KERNEL = "matern32"
_TAILS = 2.0 ** -np.arange(7, 12)
_LEVELS = np.sort(np.r_[np.linspace(0, 1, N_KNOTS - 2 * len(_TAILS) - 2), _TAILS, 1 - _TAILS])
_SOFT_LIMIT = 6.0  # deviations, which a robust score approaches
_RANK_RANGE = 3.5  # ranks spread over this have a deviation of about 1
_RANK_SHARE = 0.7
_MOST_OUTPUTS = 16
_SAMPLE_ROWS = 200


class Knots(NamedTuple):
    """Each column's knots, and the steps between them that give robust scores or part ranks."""

    knots: np.ndarray
    robust: np.ndarray
    ranked: np.ndarray

    @classmethod
    def of(cls, X: np.ndarray) -> Knots:
        knots, robust, ranks = np.empty((3, X.shape[1], N_KNOTS))
        for at, column in enumerate(X.T.astype(np.float64, copy=False)):
            for out, own in zip((knots, robust, ranks), _scales(np.sort(column)), strict=True):
                out[at, : len(own)], out[at, len(own) :] = own, own[-1]
        robust, ranks = (np.diff(each, append=each[:, -1:]) for each in (robust, ranks))
        return cls(knots, robust, robust + _RANK_SHARE * (ranks - robust))

    def positions(self, X: np.ndarray) -> np.ndarray:
        """Each cell's place among its column's knots, from 0."""
        rises = np.diff(self.knots, append=self.knots[:, -1:]) > 0
        return self.view(Metric(1.0 * rises, None, 0)).apply(X)

    def span(self, positions: np.ndarray) -> np.ndarray:
        """How long each column is in part ranks, from the least of these cells to the greatest."""
        ends = np.array([positions.min(axis=0), positions.max(axis=0)])
        return np.asarray(np.ptp(Places.of(ends, N_KNOTS).mapped(self.ranked), axis=0), np.float64)

    def view(self, metric: Metric) -> ColumnMap:
        steps = metric.steps
        return ColumnMap(self.knots, np.cumsum(steps, axis=1) - steps, metric.mixing)


def _scales(column: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For a sorted column: its knots, and their robust scores and ranks."""
    starts = np.flatnonzero(np.r_[True, column[1:] > column[:-1]])
    knots = column[starts]
    ranks = (starts + np.r_[starts[1:], len(column)]) / (2 * len(column))
    if len(knots) <= 2:  # a rare indicator, divided by its deviation, would outweigh the others
        return knots, 2.0 * np.arange(len(knots)), 2.0 * np.arange(len(knots))
    if len(knots) > len(_LEVELS):
        kept = np.unique(np.searchsorted(ranks, _LEVELS).clip(0, len(knots) - 1))
        knots, ranks = knots[kept], ranks[kept]
    low, high = column[len(column) // 200], column[-1 - len(column) // 200]
    low, high = (low, high) if high > low else (knots[0], knots[-1])
    core = (column.clip(low, high) - low) / (high - low)
    mean, deviation = low + core.mean() * (high - low), core.std() * (high - low)
    # A knot beyond either end lets a trend go on for a while.
    knots = np.r_[knots[0] - 3 * deviation, knots, knots[-1] + 3 * deviation]
    ranks = np.r_[ranks[0] - 3 / _RANK_RANGE, ranks, ranks[-1] + 3 / _RANK_RANGE]
    scores = (knots - mean) / deviation
    return knots, scores / np.hypot(1, scores / _SOFT_LIMIT), _RANK_RANGE * ranks


class Lesson(NamedTuple):
    """The rows that a view learns from."""

    knots: Knots
    positions: np.ndarray
    targets: np.ndarray  # rows x outputs, of a spread near 1
    weights: np.ndarray
    rng: np.random.Generator
    workers: Workers

    def few_outputs(self) -> np.ndarray:
        """Random mixtures of many outputs change where they do, and cost less."""
        if (count := self.targets.shape[1]) <= _MOST_OUTPUTS:
            return self.targets
        basis = np.linalg.qr(self.rng.normal(size=(count, _MOST_OUTPUTS))).Q
        return np.asarray(self.targets @ basis)


def stretched(lesson: Lesson) -> Metric:
    """For the Laplacian kernel: each column is long where the target changes along it."""
    knots, positions, _, weights, rng, workers = lesson
    bins = np.round(positions).astype(np.uint8)
    steps = split_gains(bins, N_KNOTS, lesson.few_outputs(), weights, rng, workers)
    # Some length everywhere keeps apart the rows that no split happened to part.
    even = knots.ranked / (np.maximum(knots.span(positions)[:, None], 1.0))
    steps += 0.2 * even * (steps.sum(axis=1, keepdims=True) if steps.any() else 1)
    sample = Places.of(positions[rng.permutation(len(bins))[:_SAMPLE_ROWS]], N_KNOTS)
    typical = pdist(sample.mapped(steps), "cityblock").sum() * 2 / len(sample.knots) ** 2
    return Metric(2 * steps / (typical or 1), None, 0.16)


def ranked(lesson: Lesson) -> Metric:
    """For the smooth kernel: part ranks, with a learnt weight for each column and each step."""
    return _learnt(lesson, lesson.knots.ranked, mix=False)


def mixed(lesson: Lesson) -> Metric:
    """For the smooth kernel: robust scores under a learnt full metric."""
    return _learnt(lesson, lesson.knots.robust, mix=True)


def _learnt(lesson: Lesson, steps: np.ndarray, *, mix: bool) -> Metric:
    _, positions, _, weights, rng, workers = lesson
    curve, targets = Kernel(SMOOTH_KERNEL).curve, lesson.few_outputs()
    return fit_metric(curve, positions, targets, weights, steps, rng, workers, mix=mix)


def mean_metric(metrics: Sequence[Metric]) -> Metric:
    """Of those learnt from several samples. It is steadier than any of them."""
    steps, mixings, noises = zip(*metrics, strict=True)
    mixing = None if mixings[0] is None else np.mean(mixings, axis=0)
    return Metric(np.mean(steps, axis=0), mixing, float(np.exp(np.log(noises).mean())))
