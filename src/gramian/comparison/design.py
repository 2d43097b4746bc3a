"""The design of a comparison: its data, its splits, and what a reader must be told of them."""

from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

from gramian.comparison.splits import Part, Split, random_split, share_held_out
from gramian.estimators.validation import check_column
from gramian.features.tables.input import as_frame_if_mixed, with_vectors_spread
from gramian.io.dataset import Dataset, Layout, listing, locate_columns
from gramian.studies.scenes import check_overlap, split_scene
from gramian.studies.wording.figures import counted
from gramian.tuning.spatial import block_side

DEFAULT_TEST_SIZE = 0.25
_KINDS = ("auto", "random", "blocks")


@dataclass(frozen=True)
class Design:
    """`unit` names the sets of test rows that the statistics take as independent, if not rows.

    `leaks` say what flatters the scores, and belong beside the answer.
    """

    splits: list[Split]
    description: str
    unit: str | None = None
    notes: list[str] = field(default_factory=list)
    leaks: list[str] = field(default_factory=list)


def as_dataset(X: Any, y: Any = None, groups: Any = None, like: Layout | None = None) -> Dataset:
    """Whatever `compare` takes as a data set. A frame stays one, with the columns of `like`."""
    if isinstance(X, Dataset):
        if y is not None:
            raise ValueError("a data set holds its own target; leave out y, and write methods=...")
        return X if groups is None else replace(X, groups=_groups(groups, X.X))
    names, X = None, with_vectors_spread(as_frame_if_mixed(X), known=like and like.feature_names)
    if hasattr(X, "iloc") and X.ndim == 2:
        names = list(map(str, X.columns))
        if like and like.feature_names and like.feature_names != names:
            X, names = X.iloc[:, locate_columns(like.feature_names, names)], like.feature_names
    else:
        X = sparse.csr_array(X) if sparse.issparse(X) else np.asarray(X)
    if X.ndim != 2 or 0 in X.shape:
        raise ValueError(
            f"X must have one row of features a sample, but has the shape {X.shape}; "
            "flatten images with X.reshape(len(X), -1)"
        )
    if y is None:
        raise ValueError("compare needs the target y, or a data set from gramian.read")
    y = check_column(None, y, X.shape[0])
    return Dataset(X, y, Layout(X.shape[1], names), groups=_groups(groups, X))


def _groups(groups: Any, X: Any) -> np.ndarray | None:
    if groups is None:
        return None
    groups = np.asarray(groups)
    if groups.shape != (X.shape[0],):
        raise ValueError(f"groups has the shape {groups.shape}; give one for each row of X")
    return groups.astype(str) if groups.dtype == object else groups


def make_design(
    data: Dataset,
    test: Dataset | None,
    test_size: float | None,
    n_splits: int,
    kind: str,
    classify: bool,
    seed: int,
    copies: np.ndarray | None = None,
) -> Design:
    """The arguments are those of `compare`. Rows that share a number in `copies` stay together."""
    if kind not in _KINDS:
        raise ValueError(f"the split must be one of {', '.join(_KINDS)}, not {kind!r}")
    if not isinstance(n_splits, Integral) or n_splits < 1:
        raise ValueError(f"the number of splits must be 1 or more, not {n_splits!r}")
    if test is not None:
        if test_size is not None or n_splits > 1 or kind != "auto":
            raise ValueError(
                "the test rows are given, so there is nothing to split; leave out --test-size, "
                "--splits and --split"
            )
        return _given(data, test)
    share = share_held_out(DEFAULT_TEST_SIZE if test_size is None else test_size, len(data.y))
    if kind == "blocks" or (kind == "auto" and data.layout.window):
        return _blocks(data, share, n_splits, seed)

    rng = np.random.default_rng(seed)
    tested = data if copies is None else replace(data, groups=copies)
    splits = [random_split(tested, share, classify, rng) for _ in range(n_splits)]
    splits = [Split(Part(data, split.train.rows), split.test) for split in splits]
    how = "of whole groups" if data.groups is not None else "stratified" if classify else "of rows"
    notes, leaks = [], []
    if data.layout.window:
        leaks.append(
            "These scores are too high: on a random split, the windows of test pixels overlap "
            "those of training pixels, so the features leak. Leave out --split random for a fair "
            "test on separate blocks."
        )
    elif data.scene is not None:
        notes.append(
            "Test pixels lie among training pixels of the same fields, so the scores hold for "
            "this scene and not for new ground; --split blocks tests on separate areas."
        )
    description = f"{counted(n_splits, 'random split')}, {how}: {_sizes(splits)}"
    return Design(splits, description, None if tested.groups is None else "group", notes, leaks)


def _sizes(splits: list[Split]) -> str:
    train, test = np.mean([[len(split.train), len(split.test)] for split in splits], axis=0)
    about = "about " * (len({len(split.test) for split in splits}) > 1)
    return f"{about}{counted(train, 'row')} to tune and train on, and {test:,.0f} held out"


def _given(data: Dataset, test: Dataset) -> Design:
    if test.X.shape[1] != data.X.shape[1]:
        raise ValueError(
            f"the test rows have {test.X.shape[1]} features and the training rows "
            f"{data.X.shape[1]}; give both the same columns"
        )
    if _same_rows(data.X, test.X):
        raise ValueError(
            "the test rows are the training rows, so the scores would mean nothing; give other "
            "rows, or leave out --test to hold some out"
        )
    notes, leaks, unit = [], check_overlap(data, test), None if test.groups is None else "group"
    if data.groups is not None and test.groups is None:
        notes.append("The test rows have no groups, so the statistics take them as independent.")
    elif data.groups is not None:
        shared = np.intersect1d(data.groups.astype(str), test.groups.astype(str))
        if len(shared):
            leaks.append(
                f"The test rows share groups with the training rows ({listing(shared, 5)}), so "
                "the scores do not hold for new groups."
            )
    if test.scene is not None and test.groups is None:
        test, unit = _in_blocks(test), "block"
    splits = [Split(Part(data), Part(test))]
    return Design(splits, f"given: {_sizes(splits)}", unit, notes, leaks)


def _same_rows(first: Any, second: Any) -> bool:
    if first.shape != second.shape or sparse.issparse(first) != sparse.issparse(second):
        return False
    if sparse.issparse(first):
        return not (first != second).nnz
    first, second = np.asarray(first), np.asarray(second)
    if object in (first.dtype, second.dtype):
        return all(str(a) == str(b) for a, b in zip(first.flat, second.flat, strict=True))
    return np.array_equal(first, second, equal_nan=True)


def _blocks(data: Dataset, share: float, n_splits: int, seed: int) -> Design:
    if data.scene is None:
        raise ValueError("only a cube can be split into blocks; leave out --split")
    if data.groups is not None:
        raise ValueError("a split by blocks cannot keep groups together; leave out one of the two")
    parts = [split_scene(data, share, (seed + number) % 2**32) for number in range(n_splits)]
    tested = _in_blocks(data)
    splits = [Split(Part(data, train), Part(tested, test)) for train, test, _ in parts]
    description = f"{counted(n_splits, 'spatial split')}: {_sizes(splits)}. {parts[0][2]}"
    return Design(splits, description.rstrip("."), "block")


def _in_blocks(data: Dataset) -> Dataset:
    """Neighbouring pixels err together, so the statistics take the squares of a grid as groups."""
    assert data.scene is not None
    cells = data.scene.positions // block_side(data.scene.positions, data.layout.window or 1)
    return replace(data, groups=cells[:, 0] * (cells[:, 1].max() + 1) + cells[:, 1])
