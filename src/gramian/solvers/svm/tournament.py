"""One-vs-one prediction that scores only the pairs which decide it.

A class that beats every rival has the most votes, whatever happens in the other pairs. So each
row plays the pairs of one likely class, which need only a fraction of the support vectors. If
that class loses, its strongest rival plays next. The few rows left unsettled get a full vote.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from gramian.kernels.cpu import tiles
from gramian.kernels.cpu.panels import Weights
from gramian.kernels.cpu.points import Points, encode
from gramian.kernels.expansion import Expansion, KernelExpansion, in_batches
from gramian.kernels.kernel import Matrix, dense_rows
from gramian.runtime import costs
from gramian.runtime.threads import Workers
from gramian.solvers.svm.multiclass import class_pairs

_ROWS_A_CLASS = 40  # with fewer, most lanes of a panel would be idle


def worth_a_tournament(expansion: Expansion, n_classes: int, n_rows: int) -> bool:
    if not isinstance(expansion, KernelExpansion) or n_rows < _ROWS_A_CLASS * n_classes:
        return False
    # A class's pairs hold 2 / n_classes of the coefficients, and about as many support vectors.
    n_weights = 2 * expansion.weights.nnz / n_classes
    a_round = expansion.cost(n_rows, min(0.75 * n_weights, expansion.weights.shape[1]), n_weights)
    return expansion.cost(n_rows) > max(2 * a_round, costs.TOURNAMENT_CLASS * min(n_classes, 20))


@dataclass
class _Pairs:
    """One class's pairs, signed so that a positive score is a win for it."""

    rivals: np.ndarray
    centres: np.ndarray
    weights: Weights
    bias: np.ndarray


class Tournament:
    def __init__(self, expansion: Expansion, counts: np.ndarray, workers: Workers) -> None:
        """`counts` says how many of the centres, which are in order of class, each class has."""
        assert isinstance(expansion, KernelExpansion)
        self._expansion, self._centres = expansion, expansion.encoded(expansion.dtype, workers)
        k, n_centres = len(counts), len(self._centres)
        self._pairs = self._split(expansion.weights, expansion.bias, k)
        shares: np.ndarray = np.repeat(1 / np.maximum(counts, 1), counts).astype(expansion.dtype)
        ends = np.concatenate(([0], np.cumsum(counts)))
        averaging = sparse.csr_array((shares, np.arange(n_centres), ends), (k, n_centres))
        means = dense_rows(averaging @ self._centres.matrix, slice(None))
        self._means = np.ascontiguousarray(means.T)
        self._handicaps = np.where(counts > 0, (means**2).sum(axis=1) / 2, np.inf)

    @staticmethod
    def _split(weights: sparse.csr_array, bias: np.ndarray, k: int) -> list[_Pairs]:
        first, second = class_pairs(k)
        number = np.zeros((k, k), np.int64)
        number[first, second] = number[second, first] = np.arange(len(first))
        rivals = np.nonzero(~np.eye(k, dtype=bool))[1].reshape(k, k - 1)
        numbers = np.take_along_axis(number, rivals, 1)
        signs = np.where(rivals > np.arange(k)[:, None], 1.0, -1.0)
        twice = weights[numbers.ravel()]
        values, split = twice.data * np.repeat(signs.ravel(), np.diff(twice.indptr)), []
        for own in range(k):
            starts = twice.indptr[own * (k - 1) : (own + 1) * (k - 1) + 1].astype(np.int64)
            entries = slice(starts[0], starts[-1])
            used = np.zeros(weights.shape[1], bool)
            used[twice.indices[entries]] = True
            columns = (np.cumsum(used) - 1)[twice.indices[entries]]
            mine = Weights(values[entries], columns, starts - starts[0], np.empty(k - 1, np.int64))
            split.append(
                _Pairs(rivals[own], np.flatnonzero(used), mine, signs[own] * bias[numbers[own]])
            )
        return split

    def winners(
        self,
        X: Matrix,
        names: np.ndarray,
        vote: Callable[[np.ndarray], np.ndarray],
        workers: Workers,
    ) -> np.ndarray:
        """The name of each row's class. `vote` chooses one from the scores of all the pairs."""

        def play(batch: Matrix) -> np.ndarray:
            points = encode(self._centres.encoding, batch, self._centres.dtype, workers)
            with np.errstate(over="ignore", invalid="ignore"):
                players = (points.matrix @ self._means - self._handicaps).argmax(axis=1)
            near = points.sizes <= self._expansion.reach
            open_rows = np.flatnonzero(near)
            for _ in range(4 if len(open_rows) else 0):
                open_rows = self._round(points, players, open_rows, workers)
                if len(open_rows) < len(self._pairs) * _ROWS_A_CLASS / 4:
                    break
            if len(open_rows := np.union1d(open_rows, np.flatnonzero(~near))):
                players[open_rows] = self._expansion.apply(batch[open_rows], vote, workers)
            return names[players]

        size = max((1 << 23) // int(1 + self._centres.entries + len(names)), 4096)
        return in_batches(play, X, min(size, 1 << 16))

    def _round(
        self, points: Points, players: np.ndarray, rows: np.ndarray, workers: Workers
    ) -> np.ndarray:
        """Replace each beaten player by its strongest rival, and return those rows."""
        playing = players[rows]

        def play(own: int) -> np.ndarray:
            pairs, mine = self._pairs[own], rows[playing == own]
            scores = tiles.product(
                pairs.weights, self._centres, pairs.centres, points, mine, workers
            )
            scores += pairs.bias[:, None]
            beaten = np.flatnonzero(~((scores > 0) & (scores < np.inf)).all(axis=0))
            players[mine[beaten]] = pairs.rivals[scores[:, beaten].argmin(axis=0)]
            return mine[beaten]

        return np.concatenate(workers.map(play, np.unique(playing).tolist()))
