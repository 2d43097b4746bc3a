"""Identities with samples, for the tests of verification."""

import numpy as np


def people(n_people, n_samples, width, seed=0, noise=0.5):
    """Samples vary most along the same few directions for everybody, whatever the seed."""
    shared, rng = np.random.default_rng(width), np.random.default_rng(seed)
    turn = np.linalg.qr(shared.normal(size=(width, width)))[0]
    y = np.repeat(np.arange(n_people), n_samples)
    variation = rng.normal(size=(len(y), width)) * np.geomspace(0.2, 3, width) @ turn
    return rng.normal(size=(n_people, width))[y] + noise * variation, y


def all_pairs(X, y):
    first, second = np.triu_indices(len(y), 1)
    return X[first], X[second], y[first] == y[second]
