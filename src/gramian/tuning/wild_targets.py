"""Wild values in a regression's target, which are mistakes unless the features foretell them."""

from typing import Any

import numpy as np
from scipy import stats

from gramian.features.outliers import find_compression
from gramian.runtime.blocks import RowBlocks
from gramian.tuning.copies import as_matrix
from gramian.tuning.pipelines import GivenRows

FEWEST_REAL = 3  # wild values in a column, for anything to be learnt from them
_CHANCE = 0.001  # that mistakes pass for real values
_OTHER_ROWS = 2000


def wild_rows(X: Any, y: np.ndarray, used: np.ndarray) -> np.ndarray:
    """Those of the `used` rows to leave out."""
    targets = y.reshape(len(y), -1)[used]
    if (compression := find_compression(targets)) is None:
        return np.zeros(0, np.int64)
    rows, columns, values = compression.cells(targets)
    mistakes, rows = np.ones(len(rows), bool), used[rows]
    for own in (columns == column for column in compression.columns):
        mistakes[own] = not _stand_apart(X, len(y), rows[own], values[own])
    return np.unique(rows[mistakes])


def describe_wild_rows(rows: np.ndarray, y: np.ndarray) -> str:
    targets = y.reshape(len(y), -1)
    furthest = np.abs(targets[rows] - np.median(targets, axis=0)).argmax(axis=1)
    named = [
        f"{targets[row, at]:.10g} at row {row}" for row, at in zip(rows, furthest, strict=True)
    ]
    more = f"; and {len(rows) - 3:,} more" * (len(rows) > 3)
    return (
        "Rows whose target is far from all others, with nothing in their features to explain it, "
        f"were left out: {'; '.join(named[:3])}{more} (rows count from 0)."
    )


def _stand_apart(X: Any, n_rows: int, rows: np.ndarray, targets: np.ndarray) -> bool:
    """Whether some feature is distributed otherwise in these rows, by Kolmogorov's test."""
    if len(rows) < FEWEST_REAL:
        return False
    rng, own = np.random.default_rng(0), slice(_OTHER_ROWS // 10)
    rows, targets = rows[own], targets[own]
    others = rng.permutation(np.setdiff1d(np.arange(n_rows), rows))[:_OTHER_ROWS]
    both = np.r_[rows, others]
    if isinstance(X, RowBlocks):
        X, both = X.take(np.sort(both)), np.argsort(np.argsort(both))
    part = as_matrix(GivenRows(X)[both].X)
    if not isinstance(part, np.ndarray):
        used, counts = np.unique_counts(part[: len(rows)].indices)
        part = part[:, used[np.argsort(-counts)[:1000]]].toarray()
    # A code for "missing" that fills the whole row is no evidence.
    part = part[:, (part[: len(rows)] != targets[:, None]).any(axis=0)]
    if not part.size:
        return False
    # Ties are broken at random, so that under chance the ranks are uniform.
    shuffled = rng.permutation(len(part))
    ranks = np.argsort(np.argsort(part[shuffled], axis=0, kind="stable"), axis=0)
    shares = (np.sort(ranks[shuffled < len(rows)], axis=0) + 0.5) / len(part)
    steps = np.arange(len(rows))[:, None] / len(rows)
    distance = max((shares - steps).max(), (steps + 1 / len(rows) - shares).max())
    return bool(stats.kstwo.sf(distance, len(rows)) * part.shape[1] < _CHANCE)
