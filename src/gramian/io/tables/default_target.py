"""Which column is the target when no option and no declaration names it."""

import re
import warnings
from collections.abc import Callable, Sequence
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gramian.features.cells.column_types import DATE, NUMBER, TEXT, CellError, convert, infer
from gramian.features.tables.identifiers import is_identifier, names_a_key
from gramian.io.dataset import listing

# What pandas, Arrow and Dask call an index that had no name.
_INDEX = re.compile(r"unnamed: ?0(\.\d+)?|__index_level_\d+__|__null_dask_index__", re.IGNORECASE)
_NUMBERING = re.compile(r"\d+(?:[.,]\d+)?")
_COMPARED = 32  # columns of a run
_FEW_VALUES = 10

# A column's first cells by its position, or None for an item of a vector.
type Sample = Callable[[int], pa.Array | None]


def names_an_index(name: str) -> bool:
    """Tell whether a name is one that a program made up for a table's row labels.

    Returns
    -------
    bool

    Examples
    --------
    >>> names_an_index("__index_level_0__")
    True
    """
    return _INDEX.fullmatch(name) is not None


def default_target(
    names: Sequence[str], free: Sequence[int], sample: Sample, keys_are_labels: bool = False
) -> int | None:
    """Choose the last of the `free` columns, unless it is an index or one of a run of features.

    With `keys_are_labels`, as in a gallery, a column that names each row is no index.

    Returns
    -------
    int or None
        The position, if there is any column to choose.

    Examples
    --------
    >>> default_target(["x1", "x2", "y"], range(3), lambda at: pa.array([0.5, 1.5]))
    2
    """

    def is_key(at: int) -> bool:
        kind, values = _read(sample(at))
        return not keys_are_labels and kind in (NUMBER, TEXT) and is_identifier(values, names[at])

    free = [at for at in free if not names_an_index(names[at])]
    while len(free) > 2 and names_a_key(names[free[-1]]) and is_key(free[-1]):
        free.pop()
    if not free:
        return None
    last, run = free[-1], _numbered_run(names, free, sample)
    others = sorted(set(free) - set(run)) if run else []
    labels = (at for at in others if _read(sample(at))[0] not in (None, DATE) and not is_key(at))
    outside = list(islice(labels, 11))
    if not outside or not _are_alike(run, sample):
        return last
    cause = f"the last column continues the run {names[run[0]]!r} to {names[last]!r}"
    if len(outside) > 1:
        raise ValueError(
            f"{cause}, so the target could be any of {listing(names[at] for at in outside)}; "
            "choose it with --target"
        )
    warnings.warn(
        f"the target is {names[outside[0]]!r}, since {cause}; --target overrides", stacklevel=2
    )
    return outside[0]


def _numbered_run(names: Sequence[str], free: Sequence[int], sample: Sample) -> list[int]:
    """The columns whose names differ from the last one's only in numbers, if enough do."""
    last = free[-1]
    if not _NUMBERING.search(names[last]):
        return []
    stem = _NUMBERING.split(names[last].casefold())
    run = [at for at in free if _NUMBERING.split(names[at].casefold()) == stem]
    # Of two, x1 and x2 are a run, but NO2 and NO3 are not.
    numbers = [int(re.findall(r"\d+", names[at])[-1]) for at in run[:3]]
    is_pair = run == free[-2:] and numbers in ([0, 1], [1, 2])
    return run if len(run) > 2 or is_pair or sample(last) is None else []


def _are_alike(run: Sequence[int], sample: Sample) -> bool:
    """Whether the run has one type, and its last column's values resemble another's."""
    if sample(run[-1]) is None:
        return True
    kind, last = _read(sample(run[-1]))
    spaced = np.unique(np.linspace(0, len(run) - 2, _COMPARED).astype(int))
    others = [found for at in spaced if (found := _read(sample(run[at])))[0] is not None]
    if len({kind, *(other for other, _ in others)} - {None}) > 1:
        return False
    if kind == TEXT:
        return any(not set(values).isdisjoint(last) for _, values in others)
    return kind != NUMBER or any(_resemble(last, values) for _, values in others)


def _resemble(last: np.ndarray, other: np.ndarray) -> bool:
    """Fractions, counts and a few codes are three kinds of number."""
    if not last.any():  # a corner of a picture, or a rare word
        return 2 * int(np.count_nonzero(other)) <= len(other) or len(np.unique(other)) <= 2
    whole, other_whole = (np.array_equal(values, values.round()) for values in (last, other))
    n_values = len(np.unique(last))
    is_code = whole and n_values <= _FEW_VALUES and 2 * n_values < len(np.unique(other))
    return whole == other_whole and not is_code


def _read(cells: pa.Array | None) -> tuple[str | None, np.ndarray]:
    """A column's type and the values that are present. The reader names its faults."""
    if cells is None:
        return NUMBER, np.empty(0)
    found = infer(cells)
    try:
        values = (
            convert(cells, found.kind or TEXT, found.style or ".") if found.kind != DATE else cells
        )
    except CellError:
        return found.kind, np.empty(0)
    if found.kind == NUMBER:
        values = values.filter(pc.is_finite(values))
    values = values.drop_null()
    return found.kind if len(values) else None, values.to_numpy(zero_copy_only=False)
