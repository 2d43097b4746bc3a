"""Small data on which the default model is a blend."""

import numpy as np


def steps_and_waves(n_rows, n_columns=5):
    """Only the first two columns matter, and one of those has a long tail."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns))
    y = np.sin(2 * X[:, 0] + X[:, 1]) + (X[:, 0] > 0.5) + rng.normal(0, 0.05, n_rows)
    X[:, 1] = np.exp(2 * X[:, 1])
    return X, y


def spectra(n_rows, seed):
    """Two peaks under scatter and a baseline, and the height of the second."""
    rng, bands = np.random.default_rng(seed), np.arange(60)
    amount = rng.random(n_rows)
    first, second = (np.exp(-(((bands - centre) / 6) ** 2)) for centre in (20, 40))
    X = (first + amount[:, None] * second) * rng.uniform(0.3, 3, (n_rows, 1))
    return X + 3 * rng.random((n_rows, 1)) + rng.normal(0, 0.001, X.shape), amount
