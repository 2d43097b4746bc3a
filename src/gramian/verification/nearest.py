"""The identities nearest to each probe, exactly, in memory that does not grow with the gallery."""

from typing import NamedTuple

import numpy as np

from gramian.runtime.simd import aligned_empty, padded
from gramian.runtime.threads import Workers, spans
from gramian.verification import loops
from gramian.verification.scorer import Scorer

_FEW_PROBES = 4  # so few are not worth a float32 copy of the gallery
_TILE_ROWS = 512


class Nearest(NamedTuple):
    """Probes x k, the nearest first. Where there are too few, inf and -1 fill the rest."""

    sums: np.ndarray  # what `Scorer.finish` turns into distances
    owners: np.ndarray

    @classmethod
    def nobody(cls, n_probes: int, k: int) -> Nearest:
        return cls(np.full((n_probes, k), np.inf), np.full((n_probes, k), -1))

    def of(self, rows: slice | np.ndarray) -> Nearest:
        return Nearest(self.sums[rows], self.owners[rows])


def find_nearest(
    scorer: Scorer,
    probes: np.ndarray,
    enrolled: np.ndarray,
    owners: np.ndarray,
    found: Nearest,
    workers: Workers,
    barred: np.ndarray | None = None,
) -> None:
    """Bring `found` up to date with the `enrolled` points. A probe skips its `barred` owner."""
    barred = np.full(len(probes), -1) if barred is None else barred
    breadth = int(np.clip((1 << 19) // probes.shape[1], 256, 1024))
    if len(probes) <= _FEW_PROBES:
        breadth = 1 << 18

    def exactly(rows: slice) -> None:
        for columns in spans(len(enrolled), breadth):
            workers.check()
            sums = np.ascontiguousarray(scorer.block_sums(probes[rows], enrolled[columns], workers))
            loops.keep_nearest(sums, owners[columns], barred[rows], *found.of(rows))

    def by_bounds(rows: slice) -> None:
        screen = _Screen(scorer, probes[rows], barred[rows], found.of(rows))
        for columns in spans(len(enrolled), breadth):
            workers.check()
            screen.meet(enrolled[columns], owners[columns])

    if scorer.is_product and len(probes) > _FEW_PROBES:
        # A task copies the whole gallery, a tile at a time, so tasks are as few as will do.
        most = max(256, min(8192, (1 << 22) // probes.shape[1]))
        n_tasks = workers.count * -(-len(probes) // (most * workers.count))
        workers.map(by_bounds, spans(len(probes), max(32, -(-len(probes) // n_tasks))))
    else:
        workers.map(exactly, spans(len(probes), 32 if scorer.form == "classifier" else 256))


class _Screen:
    """A float32 product bounds each distance from below. Few pairs then need float64."""

    def __init__(
        self, scorer: Scorer, probes: np.ndarray, barred: np.ndarray, found: Nearest
    ) -> None:
        self._scorer, self._found = scorer, found
        self._probes = probes, scorer.own_terms(probes), barred
        sample = probes[:: len(probes) // 64 + 1]
        self._origin = np.median(sample, axis=0)
        self._scale = float(np.median(np.abs(sample - self._origin).max(axis=1))) or 1.0
        # The most that rounding can take from a product, as a share of its terms' sizes.
        self._slack = (probes.shape[1] + 8) * 2.0**-23
        self._left = np.empty((len(probes), probes.shape[1] + 1), np.float32)
        self._floors = self._pack(probes, self._probes[1], self._left)
        self._left[:, :-1] *= 2
        self._left[:, -1] = -1
        self._room = aligned_empty(_TILE_ROWS * 1024, np.float32)

    def _pack(self, points: np.ndarray, own: np.ndarray, out: np.ndarray) -> np.ndarray:
        """Write the scaled points, and return a lower bound on each one's share of a distance."""
        with np.errstate(over="ignore", invalid="ignore"):
            near = (points - self._origin) / self._scale
            lengths, own = np.einsum("ij,ij->i", near, near), own / self._scale**2
            floors = lengths + own - self._slack * (lengths + np.abs(own)) - 1e-30
            # A point too far off for float32 is bounded by nothing.
            wild = ~(lengths + np.abs(own) < 1e30)
            near[wild], floors[wild] = 0, -1e36
        out[: len(points), :-1] = near
        return np.asarray(floors)

    def meet(self, points: np.ndarray, owners: np.ndarray) -> None:
        own = self._scorer.own_terms(points)
        right = np.zeros((padded(len(points), np.float32), points.shape[1] + 1), np.float32)
        right[: len(points), -1] = self._pack(points, own, right)
        right[len(points) :, -1] = 1e37
        for rows in spans(len(self._left), _TILE_ROWS):
            left = self._left[rows]
            promise = self._room[: len(left) * len(right)].reshape(len(left), len(right))
            np.matmul(left, right.T, out=promise)
            probes = tuple(part[rows] for part in self._probes)
            sides = probes, (points, own, owners)
            loops.check_promising(
                promise, self._floors[rows], self._scale**2, *sides, *self._found.of(rows)
            )
