"""Whether a column holds numbers, text or dates, how it writes them, and its values."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gramian.io.dataset import Layout, Request
from gramian.io.tables import cell_dates, cell_numbers
from gramian.io.tables.cell_numbers import tidy

NUMBER, TEXT, DATE = "number", "text", "date"

# More distinct numbers than this are measurements, and not categories such as 2, 3, 4 and "more".
_MOST_CATEGORIES = 10
_WITH_UNIT = r"^[<>~(]? ?[+-]?\d[\d.,]*(?: ?[\pL°/²³]{1,5}|\)|-)?$"


class CellError(ValueError):
    """A cell that its column's type does not allow. The caller knows the line of `row`."""

    def __init__(self, row: int, fault: str) -> None:
        super().__init__(fault)
        self.row = row


@dataclass(frozen=True)
class ColumnType:
    """`style` is the decimal mark or the date order that the cells show. If they show none,
    `doubt` is a cell that reads both ways. `kind` is None for a column with no values."""

    kind: str | None
    style: str | None = None
    doubt: str | None = None
    has_commas: bool = False


def is_text(cells: pa.Array) -> bool:
    return pa.types.is_string(cells.type)


def infer(cells: pa.Array, kind: str | None = None) -> ColumnType:
    """What a sample of a column shows. `kind` is given where it is already known."""
    if kind == TEXT:
        return ColumnType(TEXT)
    if not is_text(cells):
        return ColumnType(kind or _declared_kind(cells.type))
    if kind != DATE and cell_numbers.plain(cells) is not None:
        pointed = cells.filter(pc.match_substring(cells, "."))
        if not len(pointed):
            return ColumnType(kind or (TEXT if _has_codes(cells) else NUMBER))
        if not all(map(cell_numbers.fits_comma, pointed[:20].to_pylist())):
            return ColumnType(NUMBER, ".")
    values = tidy(cells).drop_null()
    if not len(values):
        return ColumnType(kind)
    if kind is None and _are_words(values[:100]) and _are_words(pc.unique(values)):
        return ColumnType(TEXT)
    point, comma = (cell_numbers.fit(values, mark) for mark in ".,")
    kind = kind or _written_kind(values, pc.or_(point, comma))
    if kind == DATE:
        return ColumnType(DATE, *cell_dates.order_of(values.filter(cell_dates.fit(values))))
    if kind == TEXT:
        return ColumnType(TEXT)
    has_commas = pc.any(pc.match_substring(values, ",")).as_py()
    for_point, for_comma = pc.and_not(point, comma).true_count, pc.and_not(comma, point).true_count
    if for_point or for_comma:
        return ColumnType(NUMBER, "." if for_point >= for_comma else ",", None, has_commas)
    marked = values.filter(pc.and_(point, pc.match_substring_regex(values, "[.,]")))
    return ColumnType(NUMBER, None, marked[0].as_py() if len(marked) else None, has_commas)


def _are_words(values: pa.Array) -> bool:
    """Whether none of them could be a number, with or without a unit, or a date."""
    if pc.match_substring_regex(values, _WITH_UNIT).true_count:
        return False
    kinds = cell_numbers.fit(values, "."), cell_numbers.fit(values, ","), cell_dates.fit(values)
    return not any(fitting.true_count for fitting in kinds)


def _declared_kind(declared: pa.DataType) -> str | None:
    kinds = pa.types
    if kinds.is_integer(declared) or kinds.is_floating(declared) or kinds.is_decimal(declared):
        return NUMBER
    if kinds.is_date(declared) or kinds.is_timestamp(declared):
        return DATE
    return None if kinds.is_null(declared) else TEXT


def _has_codes(numbers: pa.Array) -> bool:
    padded = pc.any(pc.match_substring_regex(numbers, r"^0\d+$")).as_py()
    return bool(padded) and not pc.any(pc.match_substring_regex(numbers, "[.,]")).as_py()


def _written_kind(values: pa.Array, numeric: pa.Array) -> str:
    """A column of numbers with stray words is NUMBER, so that reading it names the first one."""
    if 2 * cell_dates.fit(values).true_count > len(values):
        return DATE
    numbers, words = values.filter(numeric), values.filter(pc.invert(numeric))
    if _has_codes(numbers):
        return TEXT
    n_numbers, n_words = len(pc.unique(numbers)), len(pc.unique(words))
    mostly = len(numbers) > len(words)
    if (
        len(words) <= max(mostly, len(values) / 10)
        or (n_numbers > _MOST_CATEGORIES and n_words <= max(3, n_numbers / 10))
        or (mostly and pc.any(pc.match_substring_regex(numbers, "[.,]")).as_py())
    ):
        return NUMBER
    measured = pc.all(pc.match_substring_regex(words, _WITH_UNIT)).as_py()
    spaced = pc.any(pc.match_substring_regex(words, "[ .,(]")).as_py()
    return NUMBER if measured and spaced and n_words > 2 * _MOST_CATEGORIES else TEXT


def settle(
    found: Mapping[str, ColumnType], request: Request, separator: str | None
) -> dict[str, str | None]:
    """The style of each column, by its description: from the option, its own cells, the other
    columns or the training file, in that order."""
    like = request.like or Layout(None)
    asked = {NUMBER: request.decimal, DATE: request.date_order}
    trained = {NUMBER: like.decimal, DATE: like.date_order}
    shown = {kind: {c.style for c in found.values() if c.kind == kind} - {None} for kind in asked}
    styles: dict[str, str | None] = {}
    unsure = None
    for name, column in found.items():
        kind, doubt = column.kind or NUMBER, column.doubt
        if kind == TEXT:
            styles[name] = None
            continue
        shared = next(iter(shown[kind])) if len(shown[kind]) == 1 else None
        style = asked[kind] or column.style or shared
        if style is None and kind == NUMBER and doubt and not column.has_commas:
            # Only files that could hold decimal commas use points for thousands.
            style = "." if separator in (",", None) else trained[kind]
            if style is None:
                style, unsure = ".", unsure or f"{doubt!r} in {name}"
        styles[name] = style = style or trained[kind]
        if style is None and doubt:
            choice = "--date-order dmy or mdy" if kind == DATE else "--decimal point or comma"
            raise ValueError(
                f"{name}: {doubt!r} can be read in two ways, and no row settles which; "
                f"pass {choice}"
            )
    if unsure and separator == ";":
        warnings.warn(
            f"{unsure} is read with a decimal point; if points separate thousands, "
            "pass --decimal comma",
            stacklevel=2,
        )
    return styles


def convert(cells: pa.Array, kind: str, style: str | None) -> pa.Array:
    """A column as floats, timestamps or strings, with null for a missing value."""
    if kind == TEXT:
        # A declared category may be called NA.
        declared = pa.types.is_dictionary(cells.type)
        return tidy(as_text(cells), frozenset([""]) if declared else cell_numbers.MISSING)
    if is_text(cells) and kind == NUMBER and style != ",":
        values = cell_numbers.plain(cells)
        if values is not None:
            return values
    if cells.type == pa.float64() and kind == NUMBER:
        values = cells
    elif _declared_kind(cells.type) == kind:
        values = pc.cast(
            cells, pa.float64() if kind == NUMBER else cell_dates.DATE_TYPE, safe=False
        )
    elif kind == NUMBER and pa.types.is_boolean(cells.type):
        values = pc.cast(cells, pa.float64())
    else:
        values = _parse(as_text(cells), kind, style)
    if kind == NUMBER and (infinite := np.isinf(values.to_numpy(zero_copy_only=False))).any():
        row = int(infinite.argmax())
        raise CellError(row, f"{str(cells[row])!r} is not a finite number; correct or empty it")
    return values


def _parse(cells: pa.Array, kind: str, style: str | None) -> pa.Array:
    cells = tidy(cells)
    values = (cell_numbers.parse if kind == NUMBER else cell_dates.parse)(cells, style)
    if values.null_count == cells.null_count:
        return values
    row = pc.index(pc.and_(values.is_null(), cells.is_valid()), True).as_py()
    cell = cells[row].as_py()
    remedy = "correct or empty it, or train with --text or --drop for this column"
    if kind == NUMBER and cell_numbers.looks_like_number(cell):
        remedy = "use one decimal mark throughout, and name it with --decimal point or comma"
    elif kind == DATE and cell_dates.looks_like_date(cell):
        remedy = "correct it, or name the order of day and month with --date-order dmy or mdy"
    raise CellError(row, f"{cell[:40]!r} is not a {kind} like the rest of the column; {remedy}")


def as_text(cells: pa.Array) -> pa.Array:
    """Any column as strings, with "" for null."""
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
    try:
        return pc.fill_null(pc.cast(cells, pa.string()), "")
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise CellError(
            0, f"it holds {cells.type}, not numbers, text or dates; leave it out with --drop"
        ) from error
