"""A table's target column as labels."""

import warnings
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gramian.features.cells import column_types, numbers
from gramian.features.cells.marks import MISSING_NUMBER, tidy
from gramian.io.dataset import listing
from gramian.io.text.labels import CODE, fold, integers_if_whole

_NO_LABEL = frozenset(["", "?"])
# Labels that are all this short, such as letters or genotypes, may differ by case alone.
_LONGEST_SYMBOL = 2


def marks_of_no_label(cells: pa.Array) -> frozenset[str]:
    """NA and its kin are missing among numbers. Among words, they are classes."""
    distinct = tidy(pc.unique(cells)).drop_null()
    numeric = pc.or_(*(numbers.fit(distinct, mark) for mark in ".,"))
    all_numbers = len(distinct) > 1 and numeric.false_count == 0
    return MISSING_NUMBER if all_numbers else _NO_LABEL


def has_label(cells: pa.Array, marks: frozenset[str]) -> pa.Array:
    coded = pc.dictionary_encode(cells)
    return tidy(coded.dictionary, marks).is_valid().take(coded.indices)


def read_labels(cells: pa.Array, mark: str | None) -> tuple[np.ndarray, np.ndarray]:
    """The targets, which are numbers if all can be, and the same as they were written."""
    coded = pc.dictionary_encode(cells)
    rows, distinct = coded.indices.to_numpy(), pc.utf8_trim_whitespace(coded.dictionary)
    texts = distinct.to_numpy(zero_copy_only=False)
    # 10% and $5 are more often the names of classes than amounts.
    if not pc.any(pc.match_substring_regex(distinct, f"^{CODE}$|[%$€£¥₽]")).as_py():
        try:
            values = column_types.convert(distinct, column_types.NUMBER, mark)
        except column_types.CellError:
            values = None
        if values is not None and not values.null_count:
            return integers_if_whole(values.to_numpy())[rows], texts[rows]
    texts = _one_spelling(texts.tolist(), np.bincount(rows).tolist())[rows]
    return texts, texts


def _one_spelling(texts: list[str], counts: list[int]) -> np.ndarray:
    """For each text, the commonest of those that differ from it only in case and spacing."""
    uses: Counter[str] = Counter()
    for text, count in zip(texts, counts, strict=True):
        uses[text] += count
    usual: dict[str, str] = {}
    for text in sorted(uses, key=lambda text: (-uses[text], text)):
        usual.setdefault(fold(text), text)
    variants = [text for text in uses if usual[fold(text)] != text]
    if not variants:
        return np.array(texts, dtype=object)
    pair = f"{variants[0]!r} and {usual[fold(variants[0])]!r}"
    if max(map(len, uses)) <= _LONGEST_SYMBOL:
        warnings.warn(f"short labels such as {pair} are taken as different classes", stacklevel=2)
        return np.array(texts, dtype=object)
    warnings.warn(
        f"labels that differ only in case or spacing are one class: {listing(variants, 5)} "
        f"are read as {listing((usual[fold(text)] for text in variants), 5)}",
        stacklevel=2,
    )
    return np.array([usual[fold(text)] for text in texts], dtype=object)
