"""The folds of a search, and their restriction to a subsample."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv

from gramian.estimators.path import Fold, Trial
from gramian.solvers.sampling import deal_folds, stratified_order

_USUAL = 5


def dealing_order(y: np.ndarray, classify: bool, rng: np.random.RandomState) -> np.ndarray:
    """A random order of the rows in which every leading part has the classes in proportion."""
    shuffled = rng.permutation(len(y))
    return stratified_order(y, shuffled, _USUAL) if classify else shuffled


def are_ours(cv: Any, groups: Any) -> bool:
    """Whether the user has left it open which rows are held out together."""
    return groups is None and (cv is None or (isinstance(cv, Integral) and int(cv) >= 2))


def make_folds(
    cv: Any,
    X: Any,
    y: np.ndarray,
    groups: Any,
    order: np.ndarray,
    classify: bool,
    copies: np.ndarray | None = None,
) -> tuple[list[Fold], list[str]]:
    """The folds, and notes on any departure from the usual. `order` is from `dealing_order`.

    Rows that share a number in `copies` share a fold. That is for folds that `are_ours`.
    """
    notes = []
    if copies is not None:
        return _usual_folds(y, order, classify, copies, int(cv or _USUAL))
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
        return _usual_folds(y, order, classify, np.arange(len(y)), _USUAL)
    splits = check_cv(cv, y, classifier=classify).split(X, y, groups)
    everything = np.arange(len(y))
    return [Fold(*(np.sort(everything[part]) for part in split)) for split in splits], notes


def _usual_folds(
    y: np.ndarray, order: np.ndarray, classify: bool, copies: np.ndarray, wanted: int
) -> tuple[list[Fold], list[str]]:
    # The first row of each set of copies is dealt, and the others follow it.
    leaders = order[np.sort(np.unique(copies[order], return_index=True)[1])]
    labels = y[leaders] if classify else np.zeros(len(leaders), np.int64)
    counts = np.bincount(labels) if classify else np.array([len(leaders) // 2])
    # The class of the middle row decides, among the classes that can be validated.
    sizes = np.sort(counts[counts > 1])
    if len(sizes) == 0:
        return [], []
    count = min(wanted, int(np.repeat(sizes, sizes)[sizes.sum() // 2]))
    small = "Most classes have" if classify else "There are"
    notes = [f"{small} too few rows for {wanted} folds, so the search used {count}."] * (
        count < wanted
    )
    if classify and (counts == 1).any():
        notes.append(f"Classes of one row ({np.sum(counts == 1)}) were never held out.")
    fold_of = np.full(len(y), -1)
    fold_of[copies[leaders]] = deal_folds(labels, np.arange(len(leaders)), count)
    number = fold_of[copies]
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


def enough_folds(trial: Trial, n_rows: float) -> list[int]:
    """The numbers of as few of the largest folds as hold out so many rows, and every class."""
    numbers = sorted(range(len(trial.folds)), key=lambda at: -len(trial.folds[at].train))
    held = np.zeros(0, np.int64)
    for count, number in enumerate(numbers, 1):
        held = np.union1d(held, trial.folds[number].test)
        complete = trial.classes is None or np.isin(trial.y, trial.y[held]).all()
        if complete and len(held) >= n_rows:
            return numbers[:count]
    return numbers
