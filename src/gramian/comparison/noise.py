"""Noise added to held-out rows, at given signal-to-noise ratios."""

import math
from collections.abc import Callable, Collection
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


def signal_power(X: Any, unused: Collection[int] = ()) -> float:
    """The mean square of the numbers outside the columns `unused`.

    Raises ValueError if noise cannot be added to `X`.
    """
    X, _ = _numbers(X, unused)
    n_entries = math.prod(X.shape)
    if sparse.issparse(X) and n_entries > _MOST_SPARSE_ENTRIES:
        raise ValueError(
            f"noise would fill all {n_entries:,} entries of the sparse test rows, and the limit is "
            f"{_MOST_SPARSE_ENTRIES:,}; use fewer test rows, or leave out --noise"
        )
    total = 0.0
    for rows in _batches(X):
        squares = _dense(X[rows]) ** 2
        total, n_entries = total + np.nansum(squares), n_entries - np.isnan(squares).sum()
    return float(total / max(n_entries, 1))


def _numbers(X: Any, unused: Collection[int]) -> tuple[Any, list[int]]:
    """The columns that take noise, as a matrix, and their positions if `X` is a frame."""
    if not hasattr(X, "iloc"):
        return X, []
    kinds = [dtype.kind for dtype in X.infer_objects().dtypes]
    places = [at for at, kind in enumerate(kinds) if kind in "fiu" and at not in unused]
    if not places:
        raise ValueError("noise needs a column of numbers, and there is none; leave out --noise")
    return X.iloc[:, places].to_numpy(np.float64, na_value=np.nan), places


def predict_noisy(
    predict: Callable[[Any], np.ndarray],
    X: Any,
    kind: str,
    seed: list[int],
    unused: Collection[int] = (),
) -> np.ndarray:
    """Predictions as `DECIBELS` x rows. One draw, which `seed` fixes, is scaled to each level."""
    rng = np.random.default_rng([*seed, list(KINDS).index(kind)])
    numbers, places = _numbers(X, unused)
    amplitudes = np.sqrt(signal_power(numbers) / 10 ** (np.array(DECIBELS) / 10))
    parts = []
    for rows in _batches(X):
        clean = _dense(numbers[rows])
        noise = KINDS[kind](rng, clean.shape)
        parts.append([predict(_like(X, rows, places, clean + size * noise)) for size in amplitudes])
    return np.concatenate(parts, axis=1)


def _batches(X: Any) -> list[slice]:
    return spans(X.shape[0], max(1, _BATCH_ENTRIES // X.shape[1]))


def _dense(X: Any) -> np.ndarray:
    """As floats, so that whole numbers neither wrap around nor round the noise away."""
    return np.asarray(X.toarray() if sparse.issparse(X) else X, np.float64)


def _like(X: Any, rows: slice, places: list[int], values: np.ndarray) -> Any:
    if not hasattr(X, "iloc"):
        return values
    if len(places) == X.shape[1]:
        return type(X)(values, columns=X.columns)
    frame = X.iloc[rows].copy()
    for at, column in zip(places, values.T, strict=True):
        frame.isetitem(at, column)
    return frame
