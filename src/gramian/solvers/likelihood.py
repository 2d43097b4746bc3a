"""A metric for a kernel of distances, by descent on a Gaussian process's marginal likelihood.

Each column is mapped by a rising piecewise-linear function, whose rise between two knots is a
"step". The steps are learnt, and perhaps also a matrix that mixes the mapped columns. With
H = K + noise, a = inv(H) Y and the amplitude profiled out, the gradient of the loss with respect
to K is (inv(H) - n a a' / sum(a Y)) / 2. Adam follows it over small batches of rows.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import linalg

from gramian.kernels.curves.base import Curve
from gramian.runtime.threads import Workers
from gramian.solvers.linalg.factors import Cholesky

_BATCH_ROWS = 256, 512  # the fewest and the most; an eighth of the rows lies between
_N_BATCHES = 24
_LEAST_NOISE = 1e-4  # which float32 can still factorise
_FIRST_GAMMA = 0.6  # for rows at a mean distance of 1


class Metric(NamedTuple):
    """Scaled so that the kernel's gamma is 1."""

    steps: np.ndarray  # columns x knots; the last of each line is 0
    mixing: np.ndarray | None  # columns x columns
    noise: float  # the ridge of a row of mean weight


@dataclass
class _Parameter:
    """Adam's state for some values, under a normal prior about 0 of this `precision`."""

    value: np.ndarray
    rate: float
    precision: float = 0.0
    pooled: bool = False  # whether values with slight gradients move less than the others
    _mean: np.ndarray | float = 0.0
    _square: np.ndarray | float = 0.0

    def descend(self, gradient: np.ndarray, number: int, share: float) -> None:
        """The batch of this `number` holds that `share` of the rows, and so of the prior."""
        gradient = gradient + share * self.precision * self.value
        square = gradient * gradient
        if self.pooled:
            square = (square + square.sum() / max(1, np.count_nonzero(square))) / 2
        self._mean = 0.6 * self._mean + 0.4 * gradient
        self._square = 0.9 * self._square + 0.1 * square
        size = np.sqrt(self._square / (1 - 0.9 ** (number + 1))) + 1e-3
        rate = self.rate * min(1, 2 * (1 - number / _N_BATCHES)) / (1 - 0.6 ** (number + 1))
        self.value = self.value - rate * self._mean / size


class Places(NamedTuple):
    """Where each cell lies: the knot below it, among all columns', and how far on to the next."""

    knots: np.ndarray
    fractions: np.ndarray

    @classmethod
    def of(cls, positions: np.ndarray, n_knots: int) -> Places:
        """`positions` count each column's knots from 0."""
        below = positions.astype(np.intp)
        return cls(below + n_knots * np.arange(below.shape[1]), positions - below)

    def mapped(self, steps: np.ndarray) -> np.ndarray:
        """The rows, centred, in float32."""
        values = np.cumsum(steps, axis=1) - steps
        rows = values.take(self.knots) + self.fractions * steps.take(self.knots)
        return np.asarray(rows - rows.mean(axis=0), np.float32)

    def by_step(self, by_cell: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """From the gradient of each mapped cell, that of each step."""
        whole, part = (
            np.bincount(self.knots.ravel(), each.ravel(), np.prod(shape)).reshape(shape)
            for each in (by_cell, by_cell * self.fractions)
        )
        return np.asarray(whole.sum(axis=1, keepdims=True) - whole.cumsum(axis=1) + part)


def squared_distances(rows: np.ndarray) -> np.ndarray:
    """Among centred rows, in their own precision."""
    squares = rows @ (-2 * rows.T)
    lengths = squares.diagonal() / -2
    squares += lengths
    squares += lengths[:, None]
    return np.asarray(np.maximum(squares, 0, out=squares))


def likelihood_gradients(
    curve: Curve, rows: np.ndarray, targets: np.ndarray, noise: np.ndarray, workers: Workers
) -> tuple[np.ndarray, float]:
    """Of minus the log-likelihood an output: by each cell of the rows, and by log(noise)."""
    t, count = squared_distances(rows), len(rows)
    H = curve.plain(t, curve.degree) + 1  # the constant stands for the bias
    H.ravel()[:: count + 1] += noise
    factor = Cholesky(H, workers)
    a = factor.solve(targets.T)
    G = factor.inverse_block(np.arange(count), H.dtype)
    G -= (a.T * (count / (np.vdot(a, targets.T) + 1e-12))).astype(H.dtype) @ a.astype(H.dtype)
    by_noise = float(G.diagonal() @ noise) / 2
    G *= curve.derivative(t)
    return 2 * (G.sum(axis=1)[:, None] * rows - G @ rows), by_noise


def fit_metric(
    curve: Curve,
    positions: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    steps: np.ndarray,
    rng: np.random.Generator,
    workers: Workers,
    *,
    mix: bool,
) -> Metric:
    """Start from these `steps`. Learn a factor a column, and the mixing or else each step."""
    width, n_knots = steps.shape
    sample = Places.of(positions[rng.permutation(len(positions))[:300]], n_knots).mapped(steps)
    steps = steps * np.sqrt(_FIRST_GAMMA) / (np.sqrt(squared_distances(sample)).mean() or 1)
    overall, log_noise = _Parameter(np.zeros(1), 0.1), _Parameter(np.log([0.1]), 0.3)
    by_column = _Parameter(np.zeros((width, 1)), 0.2, 1)
    by_step = _Parameter(np.zeros(steps.shape), 0.1, 1, pooled=True)
    mixing = _Parameter(np.zeros((width, width) if mix else 0, np.float32), 0.04, 20, pooled=True)

    def current() -> np.ndarray:
        return np.asarray(steps * np.exp(overall.value + by_column.value + by_step.value))

    for number in range(_N_BATCHES):
        workers.check()
        batch = rng.permutation(len(positions))[: np.clip(len(positions) // 8, *_BATCH_ROWS)]
        share, places = len(batch) / len(positions), Places.of(positions[batch], n_knots)
        own, mapped = weights[batch] / weights.mean(), places.mapped(now := current())
        rows = mapped + mapped @ mixing.value if mix else mapped
        noise = np.exp(log_noise.value) / own + _LEAST_NOISE
        centred = targets[batch] - np.average(targets[batch], 0, own)
        try:
            by_cell, by_noise = likelihood_gradients(curve, rows, centred, noise, workers)
        except linalg.LinAlgError:
            log_noise.value = np.log(4 * noise.min(keepdims=True))
            continue
        if mix:
            pulled = by_cell + by_cell @ mixing.value.T
            mixing.descend(mapped.T @ by_cell, number, share)
            by_cell = pulled
        else:
            by_step.descend(places.by_step(by_cell, steps.shape) * now, number, share)
        by_factor = np.einsum("ij,ij->j", by_cell, mapped)[:, None]
        by_column.descend(by_factor, number, share)
        overall.descend(by_factor.sum(axis=0), number, share)
        log_noise.descend(np.array([by_noise]), number, share)
    matrix = np.eye(width) + mixing.value if mix else None
    return Metric(current(), matrix, float(np.exp(log_noise.value[0])) + _LEAST_NOISE)
