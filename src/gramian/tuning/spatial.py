"""Holding out blocks of pixels, with a buffer so that no window is shared with training.

Two windows of side w share a pixel if their centres are less than w apart in both row and column.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from scipy.spatial import KDTree

from gramian.estimators.path import Fold

_BLOCKS_ACROSS = 8
_WINDOWS_ACROSS = 4  # in the smallest block, so that the buffer does not swallow it
_TRIES = 8
_PIXELS_TO_TRY = 200_000
_LEAST_SHARE = 0.25  # of its training pixels that a class keeps, whatever the buffer would take


def gaps(positions: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The rows or columns, whichever are more, from each position to the nearest of `others`."""
    return KDTree(others, balanced_tree=False).query(positions, p=np.inf)[0]


def block_side(positions: np.ndarray, window: int) -> int:
    extent = np.ptp(positions, axis=0) + 1
    return max(_WINDOWS_ACROSS * window, int(np.sqrt(extent.prod()) / _BLOCKS_ACROSS))


def spatial_split(
    positions: np.ndarray, y: np.ndarray, window: int, share: float, seed: int
) -> Fold | None:
    """About `share` of each class held out, or None if the pixels lie too close together."""
    return next(iter(_best_folds(positions, y, window, [0, share], seed)), None)


def spatial_folds(
    positions: np.ndarray, y: np.ndarray, window: int, count: int, seed: int
) -> list[Fold]:
    """At most `count` folds, each with every class in training. No pixel is held out twice."""
    return _best_folds(positions, y, window, np.linspace(0, 1, count + 1).tolist(), seed)


def _best_folds(
    positions: np.ndarray, y: np.ndarray, window: int, cuts: list[float], seed: int
) -> list[Fold]:
    """Of a few random orders of the blocks, the one that serves the classes best."""
    y, rng = np.unique(y, return_inverse=True)[1], np.random.default_rng(seed)
    members = np.split(np.argsort(y, kind="stable"), np.cumsum(np.bincount(y))[:-1])
    tries = np.clip(_PIXELS_TO_TRY // (len(y) * (len(cuts) - 1) ** 2), 1, _TRIES)

    def merit(folds: list[Fold]) -> float:
        # The geometric mean of the classes' pixels on both sides, which the poorest rule.
        counts = [np.bincount(y[part], minlength=len(members)) for fold in folds for part in fold]
        return float(np.log1p(10 * np.array(counts)).sum())

    def attempt() -> list[Fold]:
        progress = _progress(positions, members, window, rng)
        return list(_folds(positions, members, window, progress, cuts))

    return max((attempt() for _ in range(tries)), key=merit)


def _progress(
    positions: np.ndarray, members: list[np.ndarray], window: int, rng: np.random.Generator
) -> np.ndarray:
    """How far through its class each pixel comes, from 0 to 1, on one tour of the blocks."""
    side = block_side(positions, window)
    cells = (positions - positions.min(axis=0) + rng.integers(side, size=2)) // side
    blocks = np.unique(cells[:, 0] * (cells[:, 1].max() + 1) + cells[:, 1], return_inverse=True)[1]
    turn = rng.permutation(blocks.max() + 1)[blocks]
    direction, progress = rng.choice([-1, 1]), np.empty(len(positions))
    for rows in members:
        own, extent = direction * positions[rows].T, np.ptp(positions[rows], axis=0)
        # A field of about one block is cut once, across its length, to lose least to the buffer.
        along = int(extent[1] > 1.2 * extent[0])
        keys = (
            (own[1 - along], own[along]) if extent.max() < 1.5 * side else (*own[::-1], turn[rows])
        )
        progress[rows[np.lexsort(keys)]] = (np.arange(len(rows)) + 0.5) / len(rows)
    return progress


def _folds(
    positions: np.ndarray,
    members: list[np.ndarray],
    window: int,
    progress: np.ndarray,
    cuts: list[float],
) -> Iterator[Fold]:
    for start, stop in pairwise(cuts):
        held = (start <= progress) & (progress < stop)
        if not held.any():
            continue
        # Each class keeps its pixels that lie farthest from the held-out ones, which give way.
        distance, kept = gaps(positions, positions[held]), []
        for rows in members:
            n_kept = max(1, int(_LEAST_SHARE * np.count_nonzero(~held[rows])))
            kept.append(rows[np.argsort(-distance[rows], kind="stable")[:n_kept]])
        close = np.concatenate(kept)
        if len(close := close[distance[close] < window]):
            held[held] = gaps(positions[held], positions[close]) >= window
            distance = gaps(positions, positions[held])
        if held.any():
            yield Fold(np.flatnonzero(distance >= window), np.flatnonzero(held))
