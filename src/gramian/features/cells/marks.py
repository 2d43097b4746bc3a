"""The marks of a missing value, and the categories that only look like them."""

from collections.abc import Callable
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# In lower case. "none" is missing among numbers and dates only, as it is often a category.
MISSING = frozenset(
    [
        *("", "?", "-", "--", "\u2013", "\u2014", ".", "\\n", "(null)", "missing"),
        *("na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "<na>", "#n/a", "#na"),
    ]
)
MISSING_NUMBER = MISSING | {"none"}

_LONGEST_MARK = max(len(mark.encode()) for mark in MISSING_NUMBER)
_MANY = 2048  # cells, from which a shortcut pays
_SAMPLE_ROWS = 20_000
_FEWEST_EMPTY = 3
# By a spelling of NA, the codes that it may be one of: regions, elements and languages.
_CODES = {"NA": "^[A-Z]{2,5}$", "Na": "^[A-Z][a-z]?$", "na": "^[a-z]{2}$"}
_NO_CODES = pa.array(["yes", "no", "true", "false", "male", "low", "high"])


def tidy(cells: pa.Array, missing: frozenset[str] = MISSING_NUMBER) -> pa.Array:
    """Strip strings, and put null for those that are `missing` in any case.

    Returns
    -------
    pyarrow.StringArray

    Examples
    --------
    >>> tidy(pa.array([" a", "N/A"])).to_pylist()
    ['a', None]
    """

    def tidied(cells: pa.Array) -> pa.Array:
        cells = pc.utf8_trim_whitespace(cells)
        return pc.if_else(pc.is_in(pc.utf8_lower(cells), pa.array(sorted(missing))), None, cells)

    if len(cells) < _MANY:
        return tidied(cells)
    _, offsets, data = cells.buffers()
    offsets = offsets[4 * cells.offset :]
    bounds = np.frombuffer(offsets, np.int32, len(cells) + 1).astype(np.intp)
    text = np.frombuffer(data or b"", np.uint8)
    if cells.null_count or bounds[0] == bounds[-1]:
        return of_each(tidied, cells)
    rows = _suspects(text, bounds, missing)
    if 2 * len(rows) > len(cells):
        return of_each(tidied, cells)
    before = cells.take(rows)
    after = of_each(tidied, before)
    if pc.not_equal(before, after).true_count:
        return of_each(tidied, cells)
    if not after.null_count:
        return cells
    # Nothing is stripped, so the strings need no copy.
    valid = np.ones(len(cells), bool)
    valid[rows] = after.is_valid().to_numpy(zero_copy_only=False)
    validity = pa.py_buffer(np.packbits(valid, bitorder="little"))
    return pa.Array.from_buffers(cells.type, len(cells), [validity, offsets, data])


def _suspects(text: np.ndarray, bounds: np.ndarray, missing: frozenset[str]) -> np.ndarray:
    """The rows that `tidy` could change, going by each one's length and its first and last byte."""
    starts = np.minimum(np.diff(bounds), _LONGEST_MARK + 1) << 8
    starts |= text.take(bounds[:-1], mode="clip")
    suspect = _odd_starts(missing).take(starts, mode="clip")
    # As int8, the bytes of other scripts are negative, and some of their characters are spaces.
    if text[bounds[0] : bounds[-1]].view(np.int8).min() <= ord(" "):
        suspect |= text.take(bounds[1:] - 1, mode="clip").view(np.int8) <= ord(" ")
    return np.flatnonzero(suspect)


@cache
def _odd_starts(missing: frozenset[str]) -> np.ndarray:
    """By a cell's length and first byte, whether it could be a mark or start with a space."""
    odd = np.zeros((_LONGEST_MARK + 2, 256), bool)
    odd[0] = odd[:, : ord(" ") + 1] = odd[:, 128:] = True
    for mark in map(str.encode, missing - {""}):
        odd[len(mark), [mark[0], mark.upper()[0]]] = True
    return odd


def of_each(function: Callable[[pa.Array], pa.Array], cells: pa.Array) -> pa.Array:
    """Apply a function that acts cell by cell. Where cells recur, it sees each just once.

    Returns
    -------
    pyarrow.Array
        What `function(cells)` is.

    Examples
    --------
    >>> of_each(pc.utf8_upper, pa.array(["a", "b"])).to_pylist()
    ['A', 'B']
    """
    if len(cells) < _MANY or len(pc.unique(cells[:_MANY])) > _MANY // 4:
        return function(cells)
    coded = pc.dictionary_encode(cells)
    found = function(coded.dictionary)
    return cells if found.equals(coded.dictionary) else found.take(coded.indices)


def categories_among_marks(cells: pa.Array) -> frozenset[str]:
    """Find the marks that name a category in a sample of a text column.

    Any that is declared does. `NA` does among codes like it, or if empty cells are the only other
    gaps, and `-` does beside `+`.

    Returns
    -------
    frozenset of str
        Some of `MISSING`. The sample need not hold them.

    Examples
    --------
    >>> categories_among_marks(pa.array(["EU", "AS", "NA"]))
    frozenset({'na'})
    """
    if pa.types.is_dictionary(cells.type):
        declared = pc.utf8_lower(pc.utf8_trim_whitespace(cells.dictionary.cast(pa.string())))
        return (MISSING - {""}).intersection(declared.to_pylist())
    texts, counts = pc.value_counts(cells[:_SAMPLE_ROWS]).flatten()
    texts = pc.utf8_trim_whitespace(texts)
    lowered = pc.utf8_lower(texts)
    is_mark = pc.is_in(lowered, pa.array(sorted(MISSING)))
    marks = dict(zip(*(part.filter(is_mark).to_pylist() for part in (texts, counts)), strict=True))
    others = texts.filter(pc.invert(is_mark))
    codes = others.filter(pc.invert(pc.is_in(pc.utf8_lower(others), _NO_CODES)))
    among_codes = any(
        2 * pc.match_substring_regex(codes, form).true_count > len(others)
        for spelling, form in _CODES.items()
        if spelling in marks or not marks.keys() & _CODES
    )
    beside_gaps = marks.keys() == {"", "NA"} and min(marks.values()) >= _FEWEST_EMPTY
    beside_plus = pc.index(others, "+").as_py() >= 0
    return frozenset(["na"] * (among_codes or beside_gaps) + ["-"] * beside_plus)
