"""Pairs of rows, sampled without listing them all, and their division by identity."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from gramian.solvers.kmeans import distinct_rows

N_FOLDS = 4


class Pairs(NamedTuple):
    first: np.ndarray
    second: np.ndarray
    same: np.ndarray

    def only(self, chosen: np.ndarray) -> Pairs:
        return Pairs(self.first[chosen], self.second[chosen], self.same[chosen])

    @property
    def has_both_kinds(self) -> bool:
        return bool(self.same.any() and not self.same.all())

    def at_most(self, limit: int, rng: np.random.Generator) -> np.ndarray:
        """The places of so many pairs of each kind."""
        kinds = np.flatnonzero(self.same), np.flatnonzero(~self.same)
        return np.concatenate([kind[_some(len(kind), limit, rng)] for kind in kinds])


def _some(count: int, limit: int, rng: np.random.Generator) -> np.ndarray:
    """All the numbers below `count` or, if they are too many, one from each of `limit` runs."""
    if count <= limit:
        return np.arange(count)
    edges = np.linspace(0, count, limit + 1).astype(np.int64)
    return rng.integers(edges[:-1], edges[1:])


def sample_pairs(owners: np.ndarray, limit: int, rng: np.random.Generator) -> Pairs:
    """At most `limit` pairs of rows with one owner, then as many with two. No pair is repeated."""
    order = np.argsort(owners, kind="stable")
    places, ends = np.arange(len(order)), np.searchsorted(owners[order], owners[order], "right")
    firsts, seconds = [], []
    # In this order, a row's later partners are the rest of its owner's, and then all the others.
    for starts, stops in (places + 1, ends), (ends, len(order)):
        totals = np.cumsum(stops - starts)
        ranks = _some(int(totals[-1]) if len(totals) else 0, limit, rng)
        first = np.searchsorted(totals, ranks, "right")
        firsts.append(order[first])
        seconds.append(order[(stops - totals)[first] + ranks] if len(ranks) else ranks)
    same = np.repeat([True, False], list(map(len, firsts)))
    return Pairs(np.concatenate(firsts), np.concatenate(seconds), same)


class Sample(NamedTuple):
    """Some rows of a corpus, and pairs that count from the first of those."""

    rows: np.ndarray
    pairs: Pairs
    owners: np.ndarray | None  # each row's identity, where every pair of rows has a known kind
    given: np.ndarray | None  # otherwise, each pair's place among those that were given


@dataclass(frozen=True)
class Corpus:
    """What a verifier learns from. Rows of one `unit` are held out together."""

    X: np.ndarray
    owners: np.ndarray
    units: np.ndarray
    given: Pairs | None = None

    @classmethod
    def of_pairs(cls, A: np.ndarray, B: np.ndarray, same: np.ndarray) -> Self:
        """Equal rows are one sample, and samples that "same" pairs link are one identity."""
        X = np.vstack((A, B))
        rows, places = distinct_rows(X)
        given = Pairs(places[: len(A)], places[len(A) :], same)
        owners, linked = components(given.only(same), len(rows)), components(given, len(rows))
        if np.bincount(owners).max() > 0.75 * len(rows):  # wrong labels have chained them all
            owners = np.arange(len(rows))
        # Where pairs seldom share rows, holding out whole clusters of them loses none.
        units = linked if np.bincount(linked).max() <= 0.1 * len(rows) else owners
        return cls(X[rows], owners, units, given)

    def sample(
        self, inside: np.ndarray, most_rows: int, most_pairs: int, rng: np.random.Generator
    ) -> Sample:
        """Of the rows that the mask `inside` marks, with `most_pairs` of each kind."""
        if self.given is None:
            rows = _thinned(np.flatnonzero(inside), self.owners, most_rows, rng)
            owners = self.owners[rows]
            return Sample(rows, sample_pairs(owners, most_pairs, rng), owners, None)
        chosen = np.flatnonzero(inside[self.given.first] & inside[self.given.second])
        limit = most_pairs if inside.sum() <= most_rows else min(most_pairs, most_rows // 4)
        chosen = chosen[self.given.only(chosen).at_most(limit, rng)]
        first, second, same = self.given.only(chosen)
        rows, places = np.unique(np.concatenate((first, second)), return_inverse=True)
        return Sample(rows, Pairs(places[: len(same)], places[len(same) :], same), None, chosen)

    def held_out_rows(self, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Masks of about a quarter of the units, without end. Each round covers all of them."""
        sizes = np.bincount(self.units)
        n_folds = max(1, min(N_FOLDS, len(sizes) // 2, int(np.count_nonzero(sizes > 1))))
        while True:
            # Units that hold a pair are dealt first, so that every fold gets one.
            shuffled = rng.permutation(len(sizes))
            folds = np.empty(len(sizes), np.int64)
            folds[shuffled[np.argsort(sizes[shuffled] < 2, kind="stable")]] = (
                np.arange(len(sizes)) % n_folds
            )
            yield from (folds[self.units] == fold for fold in range(n_folds))


def components(pairs: Pairs, n_rows: int) -> np.ndarray:
    links = sparse.coo_array((np.ones(len(pairs.same)), pairs[:2]), (n_rows, n_rows))
    return np.asarray(connected_components(links, directed=False)[1], np.int64)


def _thinned(
    rows: np.ndarray, owners: np.ndarray, limit: int, rng: np.random.Generator
) -> np.ndarray:
    """At most `limit` rows: fewer of each identity while that leaves four, then fewer of those."""
    if len(rows) <= limit:
        return rows
    rows = rng.permutation(rows)
    sizes = np.bincount(owners[rows])
    turns = rng.random(len(sizes))
    # Identities of one row give no "same" pair, so they must not crowd out the others.
    turns[sizes > 1] *= min(1.0, 2 * sizes[sizes > 1].sum() / len(rows))
    rows = rows[np.argsort(turns[owners[rows]], kind="stable")]
    keys = turns[owners[rows]]
    ranks = np.arange(len(rows)) - np.searchsorted(keys, keys)
    return np.sort(rows[np.argsort(np.maximum(ranks, 3), kind="stable")[:limit]])
