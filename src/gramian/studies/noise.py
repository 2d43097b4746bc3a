"""Noise added to held-out rows, at given signal-to-noise ratios."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from gramian.runtime.threads import spans

DECIBELS = (16, 20, 24, 28, 32, 36, 40)
IMPULSE_RATE = 0.05
_BATCH_ENTRIES = 1 << 22
_ENOUGH_ROWS, _ENOUGH_ENTRIES, _MOST_DRAWS = 5000, 4_000_000, 5
_MOST_SPARSE_ENTRIES = 10**8

Draw = Callable[[np.random.Generator, tuple[int, ...]], np.ndarray]


def _impulses(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    chance = rng.random(shape)
    signs = 1.0 * (chance < IMPULSE_RATE / 2) - (chance >= 1 - IMPULSE_RATE / 2)
    return signs / math.sqrt(IMPULSE_RATE)


# Each has mean 0 and power 1.
KINDS: dict[str, Draw] = {
    "Gaussian": lambda rng, shape: rng.standard_normal(shape),
    "uniform": lambda rng, shape: rng.uniform(-math.sqrt(3), math.sqrt(3), shape),
    "impulse": _impulses,
}


def count_draws(n_rows: int, n_features: int) -> int:
    """How often to draw noise for so many test rows: few give a ragged curve, but cost little."""
    enough = min(_ENOUGH_ROWS, _ENOUGH_ENTRIES / n_features)
    return min(_MOST_DRAWS, math.ceil(enough / n_rows))


def signal_power(X: Any) -> float:
    """The mean square of all entries. Raises ValueError if noise cannot be added to `X`."""
    n_entries = math.prod(X.shape)
    if sparse.issparse(X) and n_entries > _MOST_SPARSE_ENTRIES:
        raise ValueError(
            f"noise would fill all {n_entries:,} entries of the sparse test rows, and the limit is "
            f"{_MOST_SPARSE_ENTRIES:,}; use fewer test rows, or leave out --noise"
        )
    try:
        return sum(float(np.nansum(_dense(X[rows]) ** 2)) for rows in _batches(X)) / n_entries
    except (TypeError, ValueError) as error:
        raise ValueError(f"noise needs numeric features ({error}); leave out --noise") from error


def predict_noisy(
    predict: Callable[[Any], np.ndarray], X: Any, kind: str, seed: list[int]
) -> np.ndarray:
    """Predictions as `DECIBELS` x rows. One draw, which `seed` fixes, is scaled to each level."""
    rng = np.random.default_rng([*seed, list(KINDS).index(kind)])
    amplitudes = np.sqrt(signal_power(X) / 10 ** (np.array(DECIBELS) / 10))
    parts = []
    for rows in _batches(X):
        clean = _dense(X[rows])
        noise = KINDS[kind](rng, clean.shape)
        parts.append([predict(_like(X, clean + size * noise)) for size in amplitudes])
    return np.concatenate(parts, axis=1)


def _batches(X: Any) -> list[slice]:
    return spans(X.shape[0], max(1, _BATCH_ENTRIES // X.shape[1]))


def _dense(X: Any) -> np.ndarray:
    """As floats, so that whole numbers neither wrap around nor round the noise away."""
    return np.asarray(X.toarray() if sparse.issparse(X) else X, np.float64)


def _like(X: Any, values: np.ndarray) -> Any:
    return type(X)(values, columns=X.columns) if hasattr(X, "iloc") else values
