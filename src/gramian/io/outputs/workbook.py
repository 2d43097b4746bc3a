"""Predictions as an Excel workbook."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from numbers import Real
from typing import Any, BinaryIO

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell

from gramian.io.text.decoding import is_number

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 2**20, 2**14, 2**15 - 1

# XML has no place for these characters. A workbook spells them, and so a literal _x0041_, by code.
_ESCAPED = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,14}")  # a cell keeps 15 digits


def write_workbook(file: BinaryIO, parts: Iterable[Mapping[str, Sequence[Any]]]) -> None:
    """Write blocks of named columns as one sheet. Text stays text, and is never a formula."""
    book, n_rows = Workbook(write_only=True), 1
    with closing(book.create_sheet("Predictions")) as sheet:
        for number, columns in enumerate(parts):
            n_rows += max(map(len, columns.values()))
            _require(n_rows <= MAX_ROWS, f"{MAX_ROWS:,} rows")
            _require(len(columns) <= MAX_COLUMNS, f"{MAX_COLUMNS:,} columns")
            if number == 0:
                sheet.append([_cell(sheet, name) for name in columns])
            values = (map(_as_number, v) if k == "prediction" else v for k, v in columns.items())
            for row in zip(*values, strict=True):
                sheet.append([_cell(sheet, value) for value in row])
    book.save(file)


def _require(fits: bool, limit: str) -> None:
    if not fits:
        raise ValueError(f"a workbook holds at most {limit}; write a .csv file")


def _as_number(label: Any) -> Any:
    """A number, unless that would lose how it is spelled, as with 007 or +1."""
    if _WHOLE.fullmatch(text := str(label)) or (is_number(text) and repr(float(text)) == text):
        return float(text)
    return label


def _cell(sheet: Any, value: Any) -> Any:
    if isinstance(value, Real) and math.isfinite(value):
        return value
    text = _ESCAPED.sub(lambda match: f"_x{ord(match[0]):04X}_", str(value))
    _require(len(text) <= MAX_CHARACTERS, f"{MAX_CHARACTERS:,} characters in a cell")
    cell = WriteOnlyCell(sheet, text)
    cell.data_type = "s"
    return cell
