"""The kernel Fisher discriminant, by optimal scoring (Hastie, Buja and Tibshirani 1995).

Regress the class indicators Y (classes x rows) on the kernel, with weights W and fitted values F.
With R = Y W (Y - F)' and D the classes' total weights, solve R t = r D t. Then t'F is a
discriminant, and its ratio of between-class to regularised within-class scatter is (1 - r) / r.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import linalg

from gramian.kernels.cpu.gram import StoredGram
from gramian.kernels.gram import Gram
from gramian.runtime.threads import spans
from gramian.solvers.calibration import fit_softmax
from gramian.solvers.linalg.factors import BLOCK
from gramian.solvers.low_rank.fit import LowRankProblem
from gramian.solvers.low_rank.squares import as_fitted, solve_squares
from gramian.solvers.lssvm.dual import DualSystem
from gramian.solvers.lssvm.fit import Fitted
from gramian.solvers.lssvm.system import MakeSystem, Solution
from gramian.solvers.sampling import by_class

_FLOOR = 1e-13  # a smaller share of the scatter is rounding
# The temperature is fitted on half the rows, within these bounds. Leaving out each of the last m
# of n rows costs (m / n)^3 of a factorisation.
_PROBED = 256, 2500
_KNEE = 16.0  # log-odds beyond this count by their logarithm
_MOST_COPIES = 30  # larger mean weights than this are not taken to count rows


class Discriminants(NamedTuple):
    """Projections, best first, with mean 0 and a regularised within-class variance of 1."""

    directions: np.ndarray  # discriminants x classes, to apply to the fitted indicators
    means: np.ndarray  # classes x discriminants
    priors: np.ndarray
    ratios: np.ndarray

    def decide(self, indicators: np.ndarray) -> np.ndarray:
        return decide(self.directions @ indicators, self.means, self.priors)


def discriminants(residual: np.ndarray, totals: np.ndarray) -> Discriminants:
    """From R and D. A class with no weight adds no discriminant."""
    present, priors = np.flatnonzero(totals), totals / (totals.sum() or 1.0)
    scoring, rest = np.zeros((len(totals), max(len(present) - 1, 0))), np.empty(0)
    if len(present) > 1:
        # Constant scores separate nothing. The reflection's other columns span those of mean 0.
        root = np.sqrt(priors[present])
        mirror = root + np.eye(1, len(root))[0]
        basis = (np.eye(len(root)) - np.outer(mirror / mirror[0], mirror))[:, 1:] / root[:, None]
        reduced = basis.T @ residual[np.ix_(present, present)] @ basis / totals.sum()
        if not np.isfinite(reduced).all():
            raise linalg.LinAlgError("the scatter is not finite")
        rest, vectors = np.linalg.eigh((reduced + reduced.T) / 2)
        scoring[present] = basis @ vectors
        last = (np.abs(scoring[::-1]) > 1e-6).argmax(axis=0)
        scoring *= np.sign(scoring[::-1][last, np.arange(len(rest))])
    # Only a kernel that is not positive definite takes either share outside [0, 1].
    within, between = np.maximum(np.abs([rest, 1 - rest]), _FLOOR)
    ratios = between / within
    directions = (scoring / np.sqrt(within * between)).T
    order = np.argsort(-ratios, kind="stable")
    means = scoring * np.sqrt(ratios)
    return Discriminants(directions[order], means[:, order], priors, ratios[order])


def decide(projections: np.ndarray, means: np.ndarray, priors: np.ndarray) -> np.ndarray:
    """Classes x rows: the log posterior of unit Gaussians about the means, but for a constant."""
    present = priors > 0
    offsets = np.log(np.where(present, priors, 1)) - (means**2).sum(axis=1) / 2
    scores = means @ projections + offsets[:, None]
    if present.any() and not present.all():
        scores[~present] = scores[present].min(axis=0) - 1
    return scores


def damp(scores: np.ndarray) -> np.ndarray:
    """Scores in the same order, fit to be calibrated by one slope.

    Where classes lie far apart, a few mistakes have huge scores. They would flatten the slope until
    the offsets of a calibration decided every close call.
    """
    return -np.log1p((scores.max(axis=0) - scores) / _KNEE)


def finish_fold(residual: np.ndarray, totals: np.ndarray, indicators: np.ndarray) -> np.ndarray:
    return discriminants(residual, totals).decide(indicators)


def fit_fisher(
    make: MakeSystem, indicators: np.ndarray, ridge: np.ndarray, own: np.ndarray
) -> tuple[Fitted, Discriminants, float]:
    """The fitted indicators, their discriminants, and the temperature that suits new rows.

    `own` are the rows' weights before any class's factor.
    """
    labels = indicators.argmax(axis=0)
    order, count = _probes_last(labels)
    Y = indicators.take(order, axis=1).astype(np.float64)
    labels, ridge, own = labels[order], ridge[order], own[order]
    solution = make(order).solve(Y, ridge, count)
    found = discriminants(Y @ solution.coef.T, Y @ (1 / ridge))  # both times C, which cancels

    copies = _copies(own)
    held_out = _left_out(solution, Y, ridge, copies)
    temperature = _temperature(found, held_out, labels, 1 / ridge, copies, slice(-count, None))
    coef = solution.coef.take(np.argsort(order, kind="stable"), axis=1)
    fitted = Fitted(np.arange(len(order)), coef, solution.bias, solution.primal_coef, solution.gap)
    return fitted, found, temperature


def fit_on_landmarks(
    problem: LowRankProblem,
    labels: np.ndarray,
    weights: np.ndarray,
    own: np.ndarray,
    landmarks: np.ndarray,
    rng: np.random.Generator,
) -> tuple[Fitted, Discriminants, float]:
    """As `fit_fisher`, for a problem whose targets are the indicators."""
    fit, kept, copies = next(solve_squares(problem, rng)), np.flatnonzero(weights), _copies(own)
    # A landmark that is left out keeps its own basis function, which no new row has.
    kept = others if len(others := kept[~np.isin(kept, landmarks)]) else kept
    found = discriminants(-fit.crossed, np.bincount(labels, weights, len(fit.bias)))
    order, count = _probes_last(labels[kept])
    probes = np.sort(kept[order[-count:]])
    held_out = problem.left_out_scores(fit, probes, copies[probes])
    return as_fitted(fit), found, _temperature(found, held_out, labels, weights, copies, probes)


def _copies(own: np.ndarray) -> np.ndarray:
    counts = np.all(own == np.round(own)) and own.mean() <= _MOST_COPIES
    return own if counts else np.ones(len(own))


def _temperature(
    found: Discriminants,
    held_out: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    copies: np.ndarray,
    probes: slice | np.ndarray,
) -> float:
    """`held_out` has the fitted indicators of the `probes`, each left out."""
    # A class's only row says nothing of new rows, which meet a model that has seen the class.
    used = (np.bincount(labels, copies) > 1)[labels[probes]]
    labels, shares, copies = (each[probes][used] for each in (labels, weights, copies))
    present = found.priors > 0
    places = np.cumsum(present)[labels] - 1
    if not used.any():
        return 1.0
    scores = found.decide(held_out)[present][:, used]
    # Unlike an offset for each class, a temperature changes no prediction.
    return float(1 / fit_softmax(scores.T, places, shares, count=copies.sum(), offsets=False)[0])


def _probes_last(labels: np.ndarray) -> tuple[np.ndarray, int]:
    """An order of the rows that ends in an even sample of each class, and that sample's size."""
    count = min(len(labels), int(np.clip(len(labels) // 2, *_PROBED)))
    probed = np.zeros(len(labels), bool)
    rows = by_class(labels, np.arange(len(labels)))
    probed[rows[np.arange(count) * len(labels) // count]] = True
    return np.argsort(probed, kind="stable"), count


def _left_out(
    solution: Solution, Y: np.ndarray, ridge: np.ndarray, copies: np.ndarray
) -> np.ndarray:
    """The fitted indicators of each probed row, from a fit that lacks one of its copies."""
    assert solution.diagonal is not None
    last = slice(-len(solution.diagonal), None)
    # The leverage h is 1 - ridge Q_ii, and the residual grows by 1 / (1 - h / copies).
    slack = (copies[last] - 1 + ridge[last] * solution.diagonal) / copies[last]
    return Y[:, last] - solution.coef[:, last] * ridge[last] / np.where(slack, slack, _FLOOR)


class KernelColumns:
    """K's columns as features, for the identity regulariser. A weight repeats a column."""

    def __init__(self, gram: Gram, weights: np.ndarray) -> None:
        self._columns = np.flatnonzero(weights)
        self._root, workers = np.sqrt(weights[self._columns]), gram.workers
        everything, exact, bands = np.arange(len(gram)), gram.exact(), spans(len(gram), 2 * BLOCK)
        self._features = Z = np.empty((len(gram), len(self._columns)))
        products = np.empty((len(gram), len(gram)))

        def compute(rows: slice) -> None:
            Z[rows] = exact.block(everything[rows], self._columns) * self._root

        def multiply(pair: tuple[slice, slice]) -> None:
            products[pair] = square = Z[pair[0]] @ Z[pair[1]].T
            products[pair[::-1]] = square.T

        workers.map(compute, bands)
        self._centre = weights @ Z / weights.sum()  # the bias is free, and the rest keeps digits
        Z -= self._centre
        if max(Z.max(), -Z.min()) > 1e120:
            raise linalg.LinAlgError("the products of the columns overflow")
        workers.map(multiply, [(a, b) for at, a in enumerate(bands) for b in bands[: at + 1]])
        self.make: MakeSystem = partial(DualSystem, StoredGram(products, workers))

    def expand(self, fitted: Fitted) -> Fitted:
        """A fit on all the rows, as an expansion in the kernel itself."""
        primal_coef = fitted.coef @ self._features
        bias = fitted.bias - primal_coef @ self._centre
        return Fitted(self._columns, primal_coef * self._root, bias, None, fitted.gap)
