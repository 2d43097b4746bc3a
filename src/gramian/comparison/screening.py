"""What a comparison must settle on all the rows before it splits them."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from gramian.features.tables.identifiers import find_identifiers
from gramian.io.dataset import Dataset
from gramian.tuning import copies
from gramian.tuning.wild_targets import describe_wild_rows, wild_rows


def without_wild_targets(data: Dataset) -> tuple[Dataset, list[str]]:
    """One such target among the test rows would be all that their errors measure."""
    rows = np.arange(len(data.y))
    if not len(wild := wild_rows(data.X, data.y, rows)):
        return data, []
    return data.take(np.delete(rows, wild)), [describe_wild_rows(wild, data.y)]


def find_copies(
    data: Dataset, classify: bool, kept: Collection[int]
) -> tuple[Dataset, np.ndarray | None, list[int], list[str]]:
    """The data, a number for each set of copies, the position of any key column, and notes.

    Replicates that share a key become the data's groups, since no later fit sees that column.
    """
    if data.groups is not None:
        return data, None, [], []
    y = np.unique(data.y, return_inverse=True)[1] if classify else data.y
    names, X = data.feature_names or [], data.X
    key = copies.find_key(X, names, y, classify, kept)
    if hasattr(X, "iloc"):  # a row's number would hide that it is a copy
        identifiers = set(find_identifiers(X, names))
        X = X.iloc[:, [at for at, name in enumerate(names) if name not in identifiers] or [0]]
    if (numbers := copies.find_copies(X, y, classify, key)) is None:
        return data, None, [], []
    if key is None:
        return data, numbers, [], [copies.describe(numbers, None)]
    note = copies.describe(numbers, names[key.position])
    return replace(data, groups=numbers), None, [key.position], [note]
