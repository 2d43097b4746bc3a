"""The folds of a search, and their restriction to a subsample."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv

from gramian.estimators.path import Fold
from gramian.solvers.multiclass import deal_folds

_USUAL = 5


def dealing_order(y: np.ndarray, classify: bool, rng: np.random.RandomState) -> np.ndarray:
    """A random order of the rows in which every leading part has the classes in proportion."""
    shuffled = rng.permutation(len(y))
    if not classify:
        return shuffled
    by_class, counts = shuffled[np.argsort(y[shuffled], kind="stable")], np.bincount(y)
    rank = np.arange(len(y)) - np.repeat(np.cumsum(counts) - counts, counts)
    # Each class's first few rows lead, so that no subsample lacks a rare class.
    place = np.where(rank < _USUAL, rank - _USUAL, rank / np.repeat(counts, counts))
    return by_class[np.argsort(place, kind="stable")]


def make_folds(
    cv: Any, X: Any, y: np.ndarray, groups: Any, order: np.ndarray, classify: bool
) -> tuple[list[Fold], list[str]]:
    """The folds, and notes on any departure from the usual. `order` is from `dealing_order`."""
    notes = []
    if groups is not None and (cv is None or isinstance(cv, Integral)):
        n_groups = len(np.unique(groups))
        if n_groups < 2:
            raise ValueError("groups has only one value, so no group can be held out.")
        if n_groups < int(cv or _USUAL):
            notes.append(f"There are only {n_groups} groups, so the search used {n_groups} folds.")
        count = min(int(cv or _USUAL), n_groups)
        stratify = classify and np.bincount(y).min() >= count
        cv = (StratifiedGroupKFold if stratify else GroupKFold)(count)
    if cv is None:
        return _usual_folds(y, order, classify)
    splits = check_cv(cv, y, classifier=classify).split(X, y, groups)
    everything = np.arange(len(y))
    return [Fold(*(np.sort(everything[part]) for part in split)) for split in splits], notes


def _usual_folds(y: np.ndarray, order: np.ndarray, classify: bool) -> tuple[list[Fold], list[str]]:
    counts = np.bincount(y) if classify else np.array([len(y) // 2])
    counts = counts[counts > 0]
    count = min(_USUAL, int(np.sort(counts)[len(counts) // 2]) if len(counts) else 0)
    small = "Most classes have" if classify else "There are"
    if count < 2:
        return [], []
    notes = [f"{small} too few rows for {_USUAL} folds, so the search used {count}."] * (
        count < _USUAL
    )
    number = deal_folds(y if classify else np.zeros(len(y), np.int64), order, count)
    if classify and (counts == 1).any():
        notes.append(f"Classes of one row ({np.sum(counts == 1)}) were never held out.")
    parts = [(np.flatnonzero(number != f), np.flatnonzero(number == f)) for f in range(count)]
    return [Fold(*part) for part in parts], notes


def restrict(folds: list[Fold], rows: np.ndarray, y: np.ndarray, classify: bool) -> list[Fold]:
    """The folds within `rows`, as positions in it. Those that cannot be fitted are left out."""
    position, kept = np.full(len(y), -1), []
    position[rows] = np.arange(len(rows))
    for fold in folds:
        train, test = (np.sort(position[part][position[part] >= 0]) for part in fold)
        if len(train) and len(test) and not (classify and np.ptp(y[rows[train]]) == 0):
            kept.append(Fold(train, test))
    return kept
