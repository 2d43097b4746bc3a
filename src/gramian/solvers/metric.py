"""A metric learnt from gradients: the recursive feature machine (Radhakrishnan et al., 2024).

Each round fits least squares in the current metric. The next metric is the average outer product
of that function's gradients, so directions in which the function is level stop counting.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gramian.kernels.build import build_gram
from gramian.kernels.columns import narrowed, occurring
from gramian.kernels.curves.base import Pairing
from gramian.kernels.gradients import Gradients
from gramian.kernels.kernel import Kernel, Matrix, dense_rows
from gramian.kernels.mapped import LinearMap
from gramian.runtime import memory
from gramian.runtime.blocks import total_over
from gramian.runtime.threads import Workers, spans
from gramian.solvers.lssvm.dual import DualSystem

GAMMA = 0.3  # for rows whose typical pair is 1 apart
_FIRST_RIDGE = 0.1
_PROBES = 300  # rows at which gradients are taken
_DENSE_ENTRIES = 1 << 22
_LEAST_GAIN = 0.005  # of the held-out error, for a round to count


class Metric(NamedTuple):
    map: LinearMap  # it puts a typical pair of rows 1 apart
    importances: np.ndarray  # of the map's columns; they sum to 1, unless the fit is level
    n_rounds: int


class _Problem(NamedTuple):
    """Distinct rows in a random order. The first `n_train` are fitted, and the rest held out."""

    X: Matrix
    targets: np.ndarray  # outputs x rows
    weights: np.ndarray
    n_train: int


class _Round(NamedTuple):
    error: float  # held out, over that of predicting the mean
    coef: np.ndarray
    map: LinearMap


def learn_metric(
    X: Matrix,
    targets: np.ndarray,
    weights: np.ndarray,
    kernel_name: str,
    is_full: bool,
    max_rounds: int,
    rng: np.random.Generator,
    workers: Workers,
) -> Metric:
    """The metric of the last round that lowered the held-out error. All `weights` are positive."""
    # The gradients of an L1 kernel are slow to find columns that matter only together.
    is_l1, width = Kernel(kernel_name).pairing == Pairing.ABSOLUTE, X.shape[1]
    kernel = Kernel("matern12" if is_l1 else kernel_name, GAMMA)
    used = np.arange(width) if isinstance(X, np.ndarray) else occurring(X).astype(np.int64)
    X = X if len(used) == width else narrowed(X, used)
    problem = _distinct(X.astype(np.float64, copy=False), targets, weights, rng)
    spreads = _spreads(problem.X)
    if not len(columns := np.flatnonzero(spreads)) or not problem.n_train:
        return Metric(LinearMap(width, used[:1], np.ones(1)), np.zeros(1), 0)
    spreads = spreads[columns]
    if is_full:
        size, remedy = f"{len(columns):,} columns", 'Use metric="diagonal".'
        memory.require(8 * (12 + workers.count) * len(columns) ** 2, "A full metric", size, remedy)

    # Columns may each have a unit of their own, or share one, as pixels do.
    standard = LinearMap(len(used), columns, 1 / spreads)
    starts = [standard]
    if spreads.max() > 1.5 * spreads.min():
        starts.append(replace(standard, scales=np.full(len(columns), 1 / spreads.max())))
    fits = (_fit(problem, each, kernel, _FIRST_RIDGE, workers) for each in starts)
    best = min(fits, key=lambda each: each.error)
    for n_rounds in range(max_rounds + 1):
        product = _outer_product(problem, best, kernel, spreads, is_full, workers)
        diagonal = product.diagonal() if is_full else product
        if n_rounds == max_rounds or not diagonal.any():
            break
        if is_full:
            new = replace(standard, mixing=_root(product / diagonal.max()))
        else:
            new = replace(standard, scales=np.sqrt(product / diagonal.max()) / spreads)
        # The ridge stands for the ratio of noise to signal, which the last error estimates.
        fitted = _fit(problem, new, kernel, float(np.clip(0.3 * best.error, 1e-3, 0.5)), workers)
        if not fitted.error < (1 - _LEAST_GAIN) * best.error:
            break
        best = fitted
    found = _normalised(best.map, problem.X, 1) if is_l1 else best.map
    found = replace(found, n_inputs=width, columns=used[columns])
    return Metric(found, diagonal / (diagonal.sum() or 1), n_rounds)


def _distinct(
    X: Matrix, targets: np.ndarray, weights: np.ndarray, rng: np.random.Generator
) -> _Problem:
    """Copies of a row become one, with their mean target, so none is both fitted and held out."""
    if X.shape[0] * X.shape[1] <= max(_DENSE_ENTRIES, 3 * X.size):
        X = np.ascontiguousarray(dense_rows(X, slice(None)))
    keys = (X * np.sin(1 + np.arange(X.shape[1]))).sum(axis=1)
    _, first, groups = np.unique(keys, return_index=True, return_inverse=True)
    order, totals = rng.permutation(len(first)), np.bincount(groups, weights)
    centred = targets - targets[:, :1]  # which leaves a constant target exactly level
    means = np.array([np.bincount(groups, weights * line) for line in centred]) / totals
    n_train = len(order) * 3 // 4
    return _Problem(X[first[order]], means[:, order], totals[order] / totals.mean(), n_train)


def _spreads(X: Matrix) -> np.ndarray:
    """Each column's standard deviation, less the pull of its few most extreme values.

    A column with only two values has half their gap, or a rare one would outweigh all the others.
    """
    if not isinstance(X, np.ndarray):
        return np.sqrt(np.maximum(X.power(2).mean(axis=0) - X.mean(axis=0) ** 2, 0))
    least, low, high, most = np.quantile(X, [0, 0.01, 0.99, 1], axis=0, method="nearest")
    gaps = np.where(least < most, most - least, 1)
    shares = (np.where(low < high, X.clip(low, high), X) - low) / gaps  # safe to square
    is_binary = ((least == X) | (most == X)).all(axis=0)
    return np.where(is_binary, (most - least) / 2, shares.std(axis=0) * gaps)


def _normalised(linear: LinearMap, X: Matrix, power: int) -> LinearMap:
    """The map rescaled so that a typical pair of these shuffled rows is 1 apart, in this norm."""
    distances = (abs(linear.apply(X[1:] - X[:-1])) ** power).sum(axis=1) ** (1 / power)
    return replace(linear, scales=linear.scales / (np.median(distances) or distances.max() or 1))


def _fit(
    problem: _Problem, linear: LinearMap, kernel: Kernel, ridge: float, workers: Workers
) -> _Round:
    X, targets, weights, n = problem
    linear = _normalised(linear, X, 2)
    system = DualSystem(build_gram(kernel, linear.apply(X), workers), np.arange(n))
    solution = next(system.factors(ridge / weights[:n])).solve(targets[:, :n])
    guesses = system.scores(solution, np.arange(n, len(weights))), targets.mean(1, keepdims=True)
    error, plain = (np.sum((each - targets[:, n:]) ** 2 @ weights[n:]) for each in guesses)
    return _Round(float(error / (plain or 1)), solution.coef, linear)


def _outer_product(
    problem: _Problem,
    fitted: _Round,
    kernel: Kernel,
    spreads: np.ndarray,
    is_full: bool,
    workers: Workers,
) -> np.ndarray:
    """The weighted sum of g g', or its diagonal, for gradients g by the standardised columns."""
    linear, n = fitted.map, problem.n_train
    gradients = Gradients(kernel, linear.apply(problem.X[:n]), fitted.coef, workers)

    def add(run: slice) -> list[np.ndarray]:
        found = gradients.at(np.arange(run.start, run.stop)) * np.sqrt(problem.weights[run, None])
        found = found.reshape(-1, linear.n_outputs)
        found = found if linear.mixing is None else found @ linear.mixing.T
        found *= linear.scales * spreads
        return [found.T @ found if is_full else np.einsum("ij,ij->j", found, found)]

    size = int(np.clip(_DENSE_ENTRIES // (len(spreads) * len(fitted.coef)), 1, 50))
    return np.asarray(total_over(add, spans(min(n, _PROBES), size), workers)[0])


def _root(product: np.ndarray) -> np.ndarray:
    """W with W W' = product, less the directions that hardly count."""
    values, vectors = np.linalg.eigh(product)
    kept = values > 1e-10 * values[-1]
    return np.asarray(vectors[:, kept] * np.sqrt(values[kept]))
