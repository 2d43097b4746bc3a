"""The distances of pairs of labelled rows under a fitted verifier."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gramian.runtime.threads import Workers
from gramian.verification.pairs import Pairs, sample_pairs
from gramian.verification.splits import checked_count, owners_of
from gramian.verification.verifier import PairVerifier

MOST_PAIRS = 100_000


class PairDistances(NamedTuple):
    """What the error rates of verification take: `equal_error_rate(*pairs)`."""

    distances: np.ndarray
    same: np.ndarray


def pair_distances(
    verifier: PairVerifier,
    X: Any,
    identities: ArrayLike,
    *,
    limit: int = MOST_PAIRS,
    random_state: int = 0,
) -> PairDistances:
    """Every pair of two rows of `X` or, of a kind that has more than `limit`, a random sample.

    Returns
    -------
    distances, same : a named tuple of arrays with an entry for each pair.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> who = np.repeat(np.arange(30), 4)
    >>> X = rng.normal(size=(30, 16))[who] + rng.normal(0, 0.1, (120, 16))
    >>> verifier = gramian.PairVerifier("euclidean").fit(X[:80], who[:80])
    >>> pairs = gramian.metrics.pair_distances(verifier, X[80:], who[80:])
    >>> gramian.metrics.equal_error_rate(*pairs)
    0.0
    """
    if not isinstance(verifier, PairVerifier):
        raise ValueError(f"verifier must be a fitted PairVerifier, not {type(verifier).__name__}")
    generator = np.random.default_rng(random_state)
    pairs = sample_pairs(owners_of(identities, X), checked_count(limit, "limit"), generator)
    return PairDistances(distances_of(verifier, X, pairs), pairs.same)


def distances_of(verifier: PairVerifier, X: Any, pairs: Pairs) -> np.ndarray:
    """Each row is embedded once, however many pairs it is in."""
    points, foreign = verifier._embed_checked(X)
    with Workers(verifier.n_jobs) as workers:
        distances = verifier.scorer.paired(points, pairs.first, pairs.second, workers)
    return np.where(foreign[pairs.first] | foreign[pairs.second], np.inf, distances)
