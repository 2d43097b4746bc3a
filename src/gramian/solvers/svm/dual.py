"""The dual problem that every support vector machine reduces to, and its KKT conditions.

    maximise  target.beta - epsilon |beta|_1 - beta' K beta / 2
    subject to  lower <= beta <= upper,  and a fixed sum of beta over each group of variables

with lower <= 0 <= upper. The residual is target - K beta. Raising a variable gains its residual
(less or plus epsilon) and lowering it loses that, so beta is optimal when, in each group, the best
gain does not exceed the least loss. The excess is the gap, and any value between is the bias.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from gramian.kernels.gram import Gram
from gramian.runtime.jit import as_written, compiled, inlined, raw


@dataclass
class Dual:
    """One or more problems over the same Gram operator, their variables laid end to end."""

    rows: np.ndarray  # each variable's row of K
    target: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    beta: np.ndarray  # feasible throughout; its start fixes the sums
    residual: np.ndarray
    edges: np.ndarray  # group g has the variables edges[g]:edges[g + 1]
    groups: int = 1  # in each problem
    epsilon: float = 0.0

    @property
    def size(self) -> int:
        return len(self.rows)

    @property
    def starts(self) -> np.ndarray:
        """The edges between problems."""
        return self.edges[:: self.groups]

    @property
    def variables(self) -> Variables:
        return Variables(*vars(self).values())

    def _with(self, index: slice | np.ndarray, edges: np.ndarray) -> Self:
        arrays = self.rows, self.target, self.lower, self.upper, self.beta, self.residual
        rows, target, lower, upper, beta, residual = (array[index] for array in arrays)
        shape = edges, self.groups, self.epsilon
        return type(self)(rows, target, lower, upper, beta, residual, *shape)

    def problem(self, number: int) -> Self:
        """One problem, sharing this one's arrays."""
        edges = self.edges[number * self.groups : (number + 1) * self.groups + 1]
        return self._with(slice(edges[0], edges[-1]), edges - edges[0])

    def subset(self, indices: np.ndarray) -> Self:
        """A copy with only these variables, given in rising order. The rest stay fixed."""
        return self._with(indices, np.searchsorted(indices, self.edges))

    def spread(self, values: np.ndarray) -> np.ndarray:
        """One value a group, as something that broadcasts over the variables."""
        return values if len(values) == 1 else np.repeat(values, self.edges[1:] - self.edges[:-1])

    def group_sums(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.edges[:-1], dtype=np.float64)

    def sums(self, values: np.ndarray) -> np.ndarray:
        """The sum of `values` over each problem."""
        return np.add.reduceat(values, self.starts[:-1], dtype=np.float64)

    def maxima(self, values: np.ndarray) -> np.ndarray:
        return np.maximum.reduceat(values, self.starts[:-1])

    def restore_sums(self, sums: np.ndarray) -> None:
        """Bring beta within its bounds and to these group sums, moving few inactive variables.

        The residuals are stale afterwards.
        """
        np.clip(self.beta, self.lower, self.upper, out=self.beta)
        for group, wanted in enumerate(sums):
            members = slice(self.edges[group], self.edges[group + 1])
            beta, lower, upper = self.beta[members], self.lower[members], self.upper[members]
            missing = wanted - beta.sum()
            room = np.abs((upper if missing > 0 else lower) - beta)
            to_zero = np.where(beta * missing < 0, np.abs(beta), 0)
            inside = (beta > lower) & (beta < upper)
            for share in np.minimum(room, np.abs(beta)) * inside, to_zero, room:
                if share.sum() >= abs(missing) or share is room:
                    beta += share * (missing / (share.sum() or 1))
                    break
        np.clip(self.beta, self.lower, self.upper, out=self.beta)

    def refresh(self, gram: Gram) -> None:
        """Compute the residuals from scratch."""
        self.residual[:] = self.target
        for number in np.flatnonzero(self.maxima(self.beta != 0)):
            members = slice(self.starts[number], self.starts[number + 1])
            rows, beta = self.rows[members], self.beta[members]
            support = np.flatnonzero(beta)
            self.residual[members] -= gram.product(beta[support], rows[support], rows)

    def objective(self) -> np.ndarray:
        gain = self.beta * (self.target + self.residual) / 2
        return self.sums(gain - self.epsilon * np.abs(self.beta))


class Variables(NamedTuple):
    """A `Dual`, as compiled code takes it."""

    rows: np.ndarray
    target: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    beta: np.ndarray
    residual: np.ndarray
    edges: np.ndarray
    groups: int
    epsilon: float


@inlined
def offsets(v: Variables, t: int) -> tuple[float, float]:
    """What to add to a residual for its gain, and for its loss; infinite where it cannot move."""
    beta, epsilon = v.beta[t], v.epsilon
    gain, loss = epsilon if beta < 0 else -epsilon, -epsilon if beta > 0 else epsilon
    return gain if beta < v.upper[t] else -np.inf, loss if beta > v.lower[t] else np.inf


@compiled
def _measure(v: Variables, slopes: np.ndarray, free: np.ndarray, summary: np.ndarray) -> None:
    as_written()
    size, groups = free.size, v.edges.size - 1
    v, slopes, free, summary = raw((v, slopes, free, summary))
    for group in range(groups):
        top, bottom, total, count = -np.inf, np.inf, 0.0, 0
        for t in range(v.edges[group], v.edges[group + 1]):
            up, down = offsets(v, t)
            gain, loss = v.residual[t] + up, v.residual[t] + down
            slopes[t], slopes[size + t] = gain, loss
            top, bottom = gain if gain > top else top, loss if loss < bottom else bottom
            free[t] = inside = (up == down) & (v.beta[t] != 0)
            if inside:
                total, count = total + gain, count + 1
        # A group whose variables can only rise, or only fall, has one end.
        middle = bottom if top == -np.inf else top if bottom == np.inf else (top + bottom) / 2
        summary[4 * group], summary[4 * group + 1], summary[4 * group + 2] = top, bottom, middle
        summary[4 * group + 3] = total / count if count else middle


class KKT:
    """How far a `Dual` is from optimal. Make a new one whenever the `Dual` changes.

    Each variable has a `gain`, a `loss` and may be `free`. Each group has a `top` gain, a `bottom`
    loss, their `middle`, and a `bias`: the mean over its free variables, or else the middle.
    Each problem has a `gap`.
    """

    def __init__(self, dual: Dual) -> None:
        slopes, summary = np.empty((2, dual.size)), np.empty((len(dual.edges) - 1, 4))
        self._dual, self.free = dual, np.empty(dual.size, bool)
        _measure(dual.variables, slopes, self.free.view(np.uint8), summary)
        self.gain, self.loss = slopes
        self.top, self.bottom, self.middle, self.bias = summary.T.copy()
        gap = np.maximum(self.top - self.bottom, 0)
        self.gap = gap if dual.groups == 1 else np.maximum(gap[::2], gap[1::2])

    @cached_property
    def violation(self) -> np.ndarray:
        """How far each variable is on the wrong side of the bias; negative where it is inactive."""
        bias = self._dual.spread(self.bias)
        return np.maximum(self.gain - bias, bias - self.loss)
