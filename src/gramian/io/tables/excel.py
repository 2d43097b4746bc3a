"""Workbooks of Excel and LibreOffice: .xlsx, .xlsm, .xlsb, .xls and .ods."""

import warnings
from datetime import timedelta
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile, is_zipfile

from gramian.io.dataset import Request, listing
from gramian.io.tables.grid import Table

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
    except PasswordError:
        raise ValueError("it has a password; save a copy without one") from None
    except (BadZipFile, CalamineError) as error:
        raise ValueError(
            f"it cannot be read as a workbook ({error}); save the table alone as .xlsx or .csv"
        ) from error
    _make_plain(rows)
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
