"""Stratified orders, samples and folds. Labels number the classes from 0.

All of them line the rows up class by class, each class in the order `shuffled`, and deal from that.
"""

import numpy as np

_MOST_LEADING = 2000  # rows, which leaves most of a first subsample to the classes' true shares


def by_class(labels: np.ndarray, shuffled: np.ndarray) -> np.ndarray:
    narrow = labels.astype(np.min_scalar_type(labels.max()))  # which NumPy sorts in linear time
    return shuffled[np.argsort(narrow[shuffled], kind="stable")]


def _ranks(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each place in `by_class`, its rank within the class, and the class's size."""
    counts = np.bincount(labels)
    ranks = np.arange(len(labels)) - np.repeat(np.cumsum(counts) - counts, counts)
    return ranks, np.repeat(counts, counts)


def stratified_order(labels: np.ndarray, shuffled: np.ndarray, n_leading: int) -> np.ndarray:
    """An order of the rows in which every leading part has the classes in proportion.

    Each class's first `n_leading` rows come before all others, so that no part lacks a rare class.
    """
    rows, (ranks, sizes) = by_class(labels, shuffled), _ranks(labels)
    leads = ranks < n_leading
    if leads.sum() > _MOST_LEADING:  # classes of one row teach a search nothing
        leads &= sizes > 1
    spread = np.where(sizes > 1, ranks / sizes, np.argsort(shuffled)[rows] / len(labels))
    return rows[np.argsort(np.where(leads, ranks - n_leading, spread), kind="stable")]


def stratified_sample(strata: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """The positions of `size` items in proportion to the strata, but at least one of each."""
    shuffled, (ranks, sizes) = rng.permutation(len(strata)), _ranks(strata)
    # Sainte-Lague's apportionment, with each stratum's first seat given beforehand.
    turn = np.empty(len(strata))
    turn[by_class(strata, shuffled)] = np.where(ranks == 0, 0, (ranks + 0.5) / sizes)
    count = max(size, int(np.count_nonzero(ranks == 0)))
    return np.sort(shuffled[np.argsort(turn[shuffled], kind="stable")[:count]])


def deal_folds(labels: np.ndarray, shuffled: np.ndarray, count: int) -> np.ndarray:
    """A fold for each row, evenly within classes; -1 for a class's only row."""
    folds = np.empty(len(labels), np.int64)
    folds[by_class(labels, shuffled)] = np.arange(len(labels)) % count
    return np.where(np.bincount(labels)[labels] > 1, folds, -1)
