"""A table's target column as labels."""

import warnings
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gramian.features.cells import numbers, spellings
from gramian.features.cells.column_types import NUMBER, CellError, as_text, convert
from gramian.features.cells.marks import MISSING_NUMBER, tidy
from gramian.io.dataset import listing
from gramian.io.text.labels import CODE, MAX_NUMERIC_CLASSES, integers_if_whole

_MOST_CLASSES = 256
_NO_LABEL = frozenset(["", "?"])


def marks_of_no_label(cells: pa.Array) -> frozenset[str]:
    """Choose the marks of a row without a label, from a sample of the column.

    NA and its kin are missing among numbers. Among words, or where declared, they are classes.

    Returns
    -------
    frozenset of str

    Examples
    --------
    >>> sorted(marks_of_no_label(pa.array(["EU", "NA"])))
    ['', '?']
    """
    if pa.types.is_dictionary(cells.type) or _is_number(cells.type):
        return _NO_LABEL
    distinct = tidy(pc.unique(as_text(cells))).drop_null()
    numeric = pc.or_(*(numbers.fit(distinct, mark) for mark in ".,"))
    numeric = pc.or_(numeric, pc.match_substring_regex(distinct, numbers.OPEN_TOP))
    return MISSING_NUMBER if len(distinct) > 1 and numeric.false_count == 0 else _NO_LABEL


def has_label(cells: pa.Array, marks: frozenset[str]) -> pa.Array:
    """Tell which cells are neither null nor one of the `marks`.

    Returns
    -------
    pyarrow.BooleanArray

    Examples
    --------
    >>> has_label(pa.array(["a", " ?"]), frozenset("?")).to_pylist()
    [True, False]
    """
    if pa.types.is_dictionary(cells.type):
        if (is_label := has_label(cells.dictionary, marks)).false_count:
            return is_label.take(cells.indices).fill_null(False)
        return cells.is_valid()
    if _is_number(cells.type):
        return pc.invert(cells.is_null(nan_is_null=True))
    return tidy(as_text(cells), marks).is_valid()


def read_labels(
    cells: pa.Array, mark: str | None, cased: Iterable[str] = (), packed: bool = False
) -> tuple[np.ndarray, np.ndarray | None, list[str]]:
    """Read a target column that has no gaps. The labels in `cased` are known to be classes.

    A dictionary array declares its classes, unless it is merely `packed`.

    Returns
    -------
    y : ndarray
        Numbers if all can be, and otherwise texts, with one spelling for each class.
    written : ndarray of str or None
        The same as text, with numbers as they were written. Typed measurements have none.
    cased : list of str
        The classes that differ from another only in case.

    Examples
    --------
    >>> read_labels(pa.array(["+1", "(1)"]), ".")
    (array([ 1, -1]), array(['+1', '(1)'], dtype=object), [])
    """
    if _are_measurements(cells):
        # By way of text, 0.1 in single precision stays 0.1.
        exact = cells if cells.type == pa.float64() else as_text(cells).cast(pa.float64())
        return exact.to_numpy(zero_copy_only=False, writable=True), None, []
    declared = pa.types.is_dictionary(cells.type) and not packed
    coded = pc.dictionary_encode(cells)
    rows = coded.indices.to_numpy().astype(np.intp)
    counts = np.bincount(rows, minlength=len(coded.dictionary))
    if not counts.all():  # A dictionary may have values that no row has.
        rows = (np.cumsum(counts > 0) - 1)[rows]
    written = pc.utf8_trim_whitespace(as_text(coded.dictionary.filter(counts > 0)))
    texts = written.to_numpy(zero_copy_only=False)
    # 10% and $5 are more often the names of classes than amounts, and so is 3+ among few.
    names = f"^{CODE}$|[%$€£¥₽]" + f"|{numbers.OPEN_TOP}" * (len(texts) <= MAX_NUMERIC_CLASSES)
    if not pc.match_substring_regex(written, names).true_count:
        with suppress(CellError):
            if not (values := convert(written, NUMBER, mark)).null_count:
                return integers_if_whole(values.to_numpy())[rows], texts[rows], []
    uses: Counter[str] = Counter()
    for text, count in zip(texts, counts[counts > 0].tolist(), strict=True):
        uses[text] += count
    usual = spellings.usual_spellings(uses, declared, cased)
    labels = np.array([usual[text] for text in texts], dtype=object)[rows]
    cased = spellings.differing_in_case(usual.values())
    if variants := [text for text in uses if usual[text] != text]:
        warnings.warn(
            f"labels that differ only in case or spacing are one class: {listing(variants, 5)} "
            f"are read as {listing(map(usual.get, variants), 5)}",
            stacklevel=2,
        )
    if cased and not declared:
        warnings.warn(f"{listing(cased, 5)} are taken as different classes", stacklevel=2)
    return labels, labels, cased


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind)


def _are_measurements(cells: pa.Array) -> bool:
    """Whether they are finite floats, and too varied to be classes, whose spelling would matter."""
    if not pa.types.is_floating(cells.type):
        return False
    values = cells.to_numpy()
    first = np.unique(values[: 10 * _MOST_CLASSES])
    n_fractions = np.count_nonzero(first > np.floor(first))
    return bool(n_fractions > _MOST_CLASSES and np.isfinite(values).all())
