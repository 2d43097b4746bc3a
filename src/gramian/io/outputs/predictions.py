"""Predictions as CSV."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, BinaryIO

import numpy as np

from gramian.io.text.decoding import is_number

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_ROWS_PER_WRITE = 4096


def write_csv(
    file: BinaryIO, columns: Mapping[str, Sequence[Any]], header: bool = True, separator: str = ","
) -> None:
    """Write named columns as UTF-8 CSV that a spreadsheet can open safely."""
    n_rows = max(map(len, columns.values()))
    if header:
        _write_rows(file, [_cells(list(columns))], separator)
    for start in range(0, n_rows, _ROWS_PER_WRITE):
        block = (column[start : start + _ROWS_PER_WRITE] for column in columns.values())
        _write_rows(file, zip(*map(_cells, block), strict=True), separator)


def _write_rows(file: BinaryIO, rows: Iterable[Sequence[Any]], separator: str) -> None:
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
    file.write(text.getvalue().encode())


def _cells(values: Sequence[Any]) -> list[Any]:
    if isinstance(values, np.ndarray) and values.dtype == np.float64 and -np.inf not in values:
        return values.tolist()  # numbers are no formulas
    texts = list(map(str, values))
    inert = {text: _inert(text) for text in set(texts)}
    return list(map(inert.__getitem__, texts))


def _inert(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    # A lone sign, which is a common class label, is not a formula.
    if len(text) > 1 and text.startswith(_FORMULA_STARTS) and not is_number(text):
        return f"'{text}"
    return text
