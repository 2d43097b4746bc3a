"""Workbooks of Excel and LibreOffice: .xlsx, .xlsm, .xlsb, .xls and .ods."""

import re
import warnings
import zlib
from datetime import timedelta
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile, is_zipfile

from gramian.io.dataset import Request, listing
from gramian.io.tables.grid import Table
from gramian.io.tables.merged_cells import Range, ranges_in_ods, unmerge

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

# A workbook is held in memory whole. A full sheet of 50 columns unpacks to about 2 GiB.
MAX_UNPACKED_BYTES = 2**32


def recognises(head: bytes) -> bool:
    marks = b"xl/", b"[Content_Types].xml", b"opendocument.spreadsheet"
    zipped = head.startswith(b"PK") and any(mark in head for mark in marks)
    return zipped or head.startswith(b"\xd0\xcf\x11\xe0")


def read(path: Path, request: Request) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook, PasswordError

    try:
        _check_size(path)
        # Given a stream, the library goes by the contents, so a wrong suffix does no harm.
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            sheet = _choose_sheet(book, request.sheet)
            rows = sheet.to_python(False, preserve_errors=True, empty_as_none=True)
            _make_plain(rows)
            # Merged cells leave gaps, and finding them takes a second pass.
            if any(None in row for row in rows) and (ranges := _merged(path, book, sheet.name)):
                unmerge(rows, ranges)
    except PasswordError:
        raise ValueError("it has a password; save a copy without one") from None
    except (BadZipFile, CalamineError, ParseError, zlib.error) as error:
        raise ValueError(
            f"it cannot be read as a workbook ({error}); save the table alone as .xlsx or .csv"
        ) from error
    return Table.from_rows(rows)


def _check_size(path: Path) -> None:
    if is_zipfile(path):
        with ZipFile(path) as archive:
            n_bytes = sum(entry.file_size for entry in archive.infolist())
        if n_bytes > MAX_UNPACKED_BYTES:
            raise ValueError(
                f"it unpacks to more than {MAX_UNPACKED_BYTES >> 30} GiB, which is the limit for "
                "a workbook; save the table as .csv"
            )


def _merged(path: Path, book: Any, name: str) -> list[Range]:
    if is_zipfile(path):
        with ZipFile(path) as archive:
            entries = archive.namelist()
            if "content.xml" in entries:
                if not _mentions(archive, "content.xml", b"-spanned"):
                    return []
                with archive.open("content.xml") as content:
                    return list(ranges_in_ods(content, name))
            sheets = [entry for entry in entries if re.search(r"worksheets/[^/]+\.xml$", entry)]
            if sheets and not any(_mentions(archive, entry, b"mergeCell ") for entry in sheets):
                return []
    return book.get_sheet_by_name(name, load_merged_cells=True).merged_cell_ranges


def _mentions(archive: ZipFile, entry: str, word: bytes) -> bool:
    """A search of the bytes, which takes a third of the time of parsing them."""
    with archive.open(entry) as file:
        end = b""
        while piece := file.read(2**18):
            if word in piece or word in end + piece[: len(word)]:
                return True
            end = piece[-len(word) :]
    return False


def _choose_sheet(book: Any, wanted: str | int | None) -> Any:
    from python_calamine import SheetTypeEnum, SheetVisibleEnum

    def load(name: str) -> Any:
        return book.get_sheet_by_name(name, load_merged_cells=False)

    entries = [entry for entry in book.sheets_metadata if entry.typ == SheetTypeEnum.WorkSheet]
    names = [entry.name for entry in entries]
    if wanted is not None:
        # A workbook cannot have two names that differ only in case.
        known = {str(position): name for position, name in enumerate(names)}
        if isinstance(wanted, str):
            known |= {name.casefold(): name for name in names}
        if (name := known.get(str(wanted).casefold())) is None:
            raise ValueError(f"it has no sheet {wanted!r}; give --sheet one of {listing(names)}")
        return load(name)
    visible = (entry.name for entry in entries if entry.visible == SheetVisibleEnum.Visible)
    sheets = [sheet for sheet in map(load, visible) if sheet.start is not None]
    tables = [sheet for sheet in sheets if min(sheet.height, sheet.width) > 1] or sheets
    if not tables:
        raise ValueError("its visible sheets are empty; give a file with data")
    if len(tables) > 1:
        raise ValueError(
            f"several sheets have data ({listing(sheet.name for sheet in tables)}); "
            "choose one with --sheet NAME"
        )
    if len(sheets) > 1:
        warnings.warn(f"the sheet {tables[0].name!r} is read; --sheet overrides", stacklevel=2)
    return tables[0]


def _make_plain(rows: list[list[Any]]) -> None:
    """Booleans as a sheet shows them, durations as seconds and error cells as empty."""
    from python_calamine import CellError

    errors, special = [], {bool, timedelta, CellError}
    for number, row in enumerate(rows, 1):
        if special.isdisjoint(map(type, row)):
            continue
        for column, cell in enumerate(row):
            if type(cell) is bool:
                row[column] = str(cell).upper()
            elif type(cell) is timedelta:
                row[column] = cell.total_seconds()
            elif type(cell) is CellError:
                errors.append(f"{cell.value} in row {number}")
                row[column] = None
    if errors:
        warnings.warn(
            f"error cells taken as missing: {len(errors):,}, from {errors[0]}", stacklevel=2
        )
