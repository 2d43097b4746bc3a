"""Vectors in one cell, such as embeddings: lists, tensors, or text like "[0.1, 0.2]"."""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gramian.features.cells import numbers
from gramian.features.cells.column_types import CellError, as_text, is_text
from gramian.features.cells.marks import MISSING_NUMBER, tidy

_SAMPLE = 20  # cells that show whether a column holds vectors
_LISTS = (
    pa.ListType,
    pa.LargeListType,
    pa.FixedSizeListType,
    pa.ListViewType,
    pa.LargeListViewType,
)
# What NumPy, PyTorch, Spark and R print around the numbers.
_CALLS = r"(?:np\.\w+|array|tensor|DenseVector|list|c)\(|\b(?:dtype|device|grad_fn)=[^,)]+"
_ITEM = r"(?:[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|nan)|na|none|null|\.\.\.)"
_ITEMS = re.compile(rf"{_ITEM}(?:[\s,;|]++{_ITEM})*+", re.IGNORECASE)
# Round brackets without a space after a comma are a negative amount, as in (1,234.50).
_BRACKETED = re.compile(
    r"\[.*\]|\{.*\}|\w+\(.*\)|\((?:.*, .*|[^,]*\.[^,]*(?:,[^,]*\.[^,]*)+)\)", re.S
)
_BRACKETS = re.compile(rf"{_CALLS}|[\[\](){{}}]")
_TWO_NUMBERS = re.compile(r"[\d.][\s,;|]+[+-]?\.?\d")
_PLAIN = re.compile(r"-?\d[\d.]*").fullmatch
_FEWEST_BARE = 5  # Fewer whole numbers without brackets may be a date or a telephone number.


def is_vector(text: str) -> bool:
    """Tell whether a text spells a list of numbers.

    Returns
    -------
    bool

    Examples
    --------
    >>> is_vector("52.1, 13.4"), is_vector("1,234.5")
    (True, False)
    """
    if _PLAIN(text):
        return False
    if _BRACKETED.fullmatch(text):
        inner = _BRACKETS.sub(" ", text).strip(" ,\t\r\n")
        return not inner or _ITEMS.fullmatch(inner) is not None
    if not (_TWO_NUMBERS.search(text) and _ITEMS.fullmatch(text)) or numbers.looks_like_number(
        text
    ):
        return False
    items = re.split(r"[\s,;|]+", text)
    if any(re.match(r"\+|0\d", item) for item in items) and ";" not in text:
        return False
    return len(items) >= _FEWEST_BARE or all("." in item for item in items)


def may_hold_vectors(cells: pa.Array) -> bool:
    """Tell quickly, by a column's type and first cell, whether `holds_vectors` could be true.

    Returns
    -------
    bool

    Examples
    --------
    >>> may_hold_vectors(pa.array(["1.5", "[1, 2]"]))
    False
    """
    if not isinstance(cells, pa.StringArray | pa.DictionaryArray):
        return not isinstance(cells, pa.NumericArray)
    first = (cells[0].as_py() if len(cells) else None) or ""
    if not isinstance(first, str) or _PLAIN(first):
        return False
    return first.strip().lower() in MISSING_NUMBER or is_vector(first.strip())


def holds_vectors(cells: pa.Array) -> bool:
    """Tell whether a column is typed as lists of numbers, or mostly spells such lists.

    Returns
    -------
    bool

    Examples
    --------
    >>> holds_vectors(pa.array(["[0.5 1.]", "NA"])), holds_vectors(pa.array(["(0, 5]"]))
    (True, False)
    """
    if not is_text(cells):
        return _is_numeric_list(cells.type)
    if not may_hold_vectors(cells):
        return False
    texts = tidy(cells).drop_null()[:_SAMPLE].to_pylist()
    if not 2 * sum(map(is_vector, texts)) > len(texts):
        return False
    return any(map(_BRACKETED.fullmatch, texts)) or len(lengths_in(pa.array(texts))) == 1


def recur(cells: pa.Array) -> bool:
    """Tell whether vectors are text with so few values that they may be names of categories.

    Returns
    -------
    bool

    Examples
    --------
    >>> recur(pa.array(["[1]", "[1, 2]"] * 5))
    True
    """
    return is_text(cells) and 2 * len(pc.unique(tidy(cells).drop_null())) <= len(cells)


def lengths_in(cells: pa.Array) -> list[int]:
    """List the lengths that a column's vectors have.

    Returns
    -------
    list of int
        Rising, and without 0, since an empty vector is a missing one.

    Examples
    --------
    >>> lengths_in(pa.array([[1, 2], None, [3, 4]]))
    [2]
    """
    counts, _ = _items(cells)
    return np.unique(counts[counts > 0]).tolist()


def spread(cells: pa.Array, length: int) -> np.ndarray:
    """Read vectors that all have the same length.

    Returns
    -------
    ndarray of shape (length, n_rows)
        A row for each place in the vectors, with NaN where a vector or an item is missing.

    Examples
    --------
    >>> spread(pa.array(["[1, 2]", ""]), 2).tolist()
    [[1.0, nan], [2.0, nan]]
    """
    counts, items = _items(cells)
    if is_text(items):
        items = _parse(items, counts)
    if (odd := np.flatnonzero((counts != 0) & (counts != length))).size:
        raise CellError(
            int(odd[0]),
            f"this vector has {counts[odd[0]]} items, and others have {length}; make them all one "
            "length, or leave the column out",
        )
    if not pa.types.is_floating(items.type):
        items = items.cast(pa.float64(), safe=False)
    rows = items.to_numpy(zero_copy_only=False).reshape(-1, length)
    if len(rows) < len(cells):
        rows, present = np.full((len(cells), length), np.nan), rows
        rows[counts > 0] = present
    values = np.empty((length, len(cells)))
    for start in range(0, len(cells), 256):  # a few rows at a time, which stay in the cache
        values[:, start : start + 256] = rows[start : start + 256].T
    return values


def item_names(name: str, length: int) -> list[str]:
    """Name the columns that a column of vectors becomes.

    Returns
    -------
    list of str

    Examples
    --------
    >>> item_names("point", 2)
    ['point[0]', 'point[1]']
    """
    return [f"{name}[{place}]" for place in range(length)]


def lengths_named(names: Iterable[str]) -> dict[str, int]:
    """Undo `item_names`.

    Returns
    -------
    dict
        By the name of each column of vectors, the least length that has all its items in `names`.

    Examples
    --------
    >>> lengths_named(["age", "point[0]", "point[1]"])
    {'point': 2}
    """
    lengths: dict[str, int] = {}
    for name in names:
        if found := name.endswith("]") and re.fullmatch(r"(.+)\[(\d+)\]", name):
            lengths[found[1]] = max(lengths.get(found[1], 0), int(found[2]) + 1)
    return lengths


def _is_numeric_list(kind: pa.DataType) -> bool:
    kind, types = getattr(kind, "storage_type", kind), pa.types
    if not isinstance(kind, _LISTS):
        return False
    tests = (
        types.is_floating,
        types.is_integer,
        types.is_decimal,
        types.is_boolean,
        _is_numeric_list,
    )
    return any(test(kind.value_type) for test in tests)


def _items(cells: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Each cell's number of items, and all the items in order. A tensor is taken row by row."""
    lists = getattr(cells, "storage", cells)
    if not isinstance(lists.type, _LISTS):
        lists = _split(as_text(lists))
    counts, items = pc.list_value_length(lists).fill_null(0).to_numpy(), lists.flatten()
    if _is_numeric_list(items.type):
        inner, items = _items(items)
        counts = np.diff(np.append(0, inner.cumsum())[np.append(0, counts.cumsum())])
    return counts, items


def _split(texts: pa.Array) -> pa.Array:
    texts = pc.utf8_trim(tidy(texts), "[]{} ")
    if _any(texts, r"[\[({]"):
        texts = pc.replace_substring_regex(texts, _BRACKETS.pattern, " ")
    # Where semicolons or spaces alone separate the items, a comma is the decimal mark.
    head = texts.drop_null()[:_SAMPLE]
    decimal = _any(head, r";|\d +-?\d") and not _any(head, r"\.|,\s")
    texts = pc.replace_substring(texts, ",", "." if decimal else " ")
    for separator in ";|":
        texts = (
            pc.replace_substring(texts, separator, " ") if _any(texts, f"[{separator}]") else texts
        )
    return pc.ascii_split_whitespace(tidy(texts, frozenset([""])))


def _parse(items: pa.Array, counts: np.ndarray) -> pa.Array:
    if (values := numbers.plain(items)) is not None:
        return values
    items = tidy(items)
    values = numbers.parse(items, ".")
    if (at := pc.index(pc.and_(values.is_null(), items.is_valid()), True).as_py()) < 0:
        return values
    item = items[at].as_py()
    fault = "was cut short with '...' when it was written; save all its items"
    if item != "...":
        fault = f"has {item[:40]!r}, which is not a finite number; correct or empty the cell"
    raise CellError(int(np.searchsorted(counts.cumsum(), at, "right")), f"this vector {fault}")


def _any(cells: pa.Array, pattern: str) -> bool:
    return pc.match_substring_regex(cells, pattern).true_count > 0
