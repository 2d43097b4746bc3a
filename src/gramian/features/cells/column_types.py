"""Whether a column holds numbers, text or dates, how it writes them, and its values."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gramian.features.cells import dates, marks, numbers, spellings
from gramian.features.cells.marks import tidy

NUMBER, TEXT, DATE = "number", "text", "date"

# More distinct numbers than this are measurements, and not categories such as 2, 3, 4 and "more".
_MOST_CATEGORIES = 10
_WITH_UNIT = r"^[<>~(]? ?[+-]?\d[\d.,]*(?: ?[[:alpha:]/\x{80}-\x{2fff}]{1,5}|\)|-)?$"
# Every number and date starts so, and this pattern compiles many times as fast as theirs.
_HAS_FIGURES = r"^\W*\d|^[ADFJMNOSadfjmnos][a-zA-Z]{2,8}\W*\d"
_FRACTION = r"[.,]\d*[1-9]"
# An end of a scale: 3+, <1, 5 or more, 10+ years.
_BOUND = r"(?i)^[<>≤≥]=? ?\d+$|^\d+ ?(?:\+|(?:or |and )?(?:more|less|fewer|over|plus)\b)"


class CellError(ValueError):
    """A cell that its column's type does not allow. The caller knows the line of `row`.

    Examples
    --------
    >>> CellError(7, "it is no number").row
    7
    """

    def __init__(self, row: int, fault: str) -> None:
        super().__init__(fault)
        self.row = row


@dataclass(frozen=True)
class ColumnType:
    """`style` is the decimal mark or the date order that the cells show. If they show none,
    `doubt` is a cell that reads both ways. `kind` is None for a column with no values.

    Examples
    --------
    >>> infer(pa.array(["1,234", "5"]))
    ColumnType(kind='number', style=None, doubt='1,234', has_commas=True)
    """

    kind: str | None
    style: str | None = None
    doubt: str | None = None
    has_commas: bool = False


def is_text(cells: pa.Array) -> bool:
    """Tell whether cells are plain strings.

    Returns
    -------
    bool

    Examples
    --------
    >>> is_text(pa.array(["1"]))
    True
    """
    return pa.types.is_string(cells.type)


def infer(cells: pa.Array, kind: str | None = None) -> ColumnType:
    """Tell what a sample of a column shows. `kind` is given where it is already known.

    Returns
    -------
    ColumnType

    Examples
    --------
    >>> infer(pa.array(["2019-03", "NA"])).kind
    'date'
    """
    if kind == TEXT:
        return ColumnType(TEXT)
    if not is_text(cells):
        return ColumnType(kind or _declared_kind(cells.type))
    if kind != DATE and numbers.plain(cells) is not None:
        first = (cells[0].as_py() if len(cells) else None) or ""
        if "." in first and not numbers.looks_like_number(first, ","):  # the usual, quick case
            return ColumnType(NUMBER, ".")
        pointed = cells.filter(pc.match_substring(cells, "."))
        if not len(pointed):
            return ColumnType(kind or (TEXT if _has_codes(cells) else NUMBER))
        if not all(numbers.looks_like_number(cell, ",") for cell in pointed[:20].to_pylist()):
            return ColumnType(NUMBER, ".")
    values = tidy(cells).drop_null()
    if not len(values):
        return ColumnType(kind)
    if kind is None and _are_words(values[:100]) and _are_words(pc.unique(values)):
        return ColumnType(TEXT)
    point, comma = (numbers.fit(values, mark) for mark in ".,")
    kind = kind or _written_kind(values, pc.or_(point, comma))
    if kind == DATE:
        return ColumnType(DATE, *dates.order_of(values.filter(dates.fit(values))))
    if kind == TEXT:
        return ColumnType(TEXT)
    has_commas = _any(values, ",")
    for_point, for_comma = pc.and_not(point, comma).true_count, pc.and_not(comma, point).true_count
    if for_point or for_comma:
        return ColumnType(NUMBER, "." if for_point >= for_comma else ",", None, has_commas)
    marked = values.filter(pc.and_(point, pc.match_substring_regex(values, "[.,]")))
    return ColumnType(NUMBER, None, marked[0].as_py() if len(marked) else None, has_commas)


def needs_declaring(cells: pa.Array) -> bool:
    """Tell whether a sample of categories could be misread once they are plain strings: as
    numbers or dates or, if they are declared in several cases, as one.

    Returns
    -------
    bool

    Examples
    --------
    >>> needs_declaring(pa.array(["10", "20"])), needs_declaring(pa.array(["a", "b"]))
    (True, False)
    """
    declared = pa.types.is_dictionary(cells.type)
    values = tidy(pc.unique(as_text(cells.dictionary if declared else cells))).drop_null()
    return not _are_words(values) or bool(
        declared and spellings.differing_in_case(values.to_pylist())
    )


def _are_words(values: pa.Array) -> bool:
    """Whether none of them could be a number, with or without a unit, or a date."""
    if not len(values := values.filter(pc.match_substring_regex(values, _HAS_FIGURES))):
        return True
    if _any(values, _WITH_UNIT):
        return False
    kinds = numbers.fit(values, "."), numbers.fit(values, ","), dates.fit(values)
    return not any(fitting.true_count for fitting in kinds)


def _declared_kind(declared: pa.DataType) -> str | None:
    kinds = pa.types
    if kinds.is_integer(declared) or kinds.is_floating(declared) or kinds.is_decimal(declared):
        return NUMBER
    if kinds.is_date(declared) or kinds.is_timestamp(declared):
        return DATE
    return None if kinds.is_null(declared) else TEXT


def _has_codes(figures: pa.Array) -> bool:
    return _any(figures, r"^\(?0\d+\)?$") and not _any(figures, "[.,]")


def _written_kind(values: pa.Array, numeric: pa.Array) -> str:
    """A column of numbers with stray words is NUMBER, so that reading it names the first one."""
    if 2 * dates.fit(values).true_count > len(values) and not dates.has_seasons(values):
        return DATE
    figures, words = values.filter(numeric), values.filter(pc.invert(numeric))
    if _has_codes(figures):
        return TEXT
    n_figures, n_words = len(pc.unique(figures)), len(pc.unique(words))
    mostly = len(figures) > len(words)
    if n_figures > _MOST_CATEGORIES:
        if len(words) <= len(values) / 10 or n_words <= max(3, n_figures / 10):
            return NUMBER
    elif _any(words, _BOUND) and not _any(figures, _FRACTION):
        return TEXT
    if len(words) <= max(mostly, len(values) / 100) or (mostly and _any(figures, _FRACTION)):
        return NUMBER
    measured = pc.all(pc.match_substring_regex(words, _WITH_UNIT)).as_py()
    return NUMBER if measured and _any(words, "[ .,(]") and n_words > 2 * _MOST_CATEGORIES else TEXT


def _any(cells: pa.Array, pattern: str) -> bool:
    return pc.match_substring_regex(cells, pattern).true_count > 0


def convert(cells: pa.Array, kind: str, style: str | None, spared: Iterable[str] = ()) -> pa.Array:
    """Read a column's values. Among text, the `spared` marks are categories and not gaps.

    Returns
    -------
    pyarrow.Array
        Floats, timestamps or strings, with null for a missing value.

    Examples
    --------
    >>> convert(pa.array(["1,5", "?"]), NUMBER, ",").to_pylist()
    [1.5, None]
    """
    if kind == TEXT and pa.types.is_dictionary(cells.type):
        return tidy(as_text(cells.dictionary), frozenset([""])).take(cells.indices)
    if kind == TEXT:
        return tidy(as_text(cells), marks.MISSING.difference(spared))
    if is_text(cells) and kind == NUMBER and style != ",":
        values = numbers.plain(cells)
        if values is not None:
            return values
    if cells.type == pa.float64() and kind == NUMBER:
        values = cells
    elif _declared_kind(cells.type) == kind:
        values = pc.cast(cells, pa.float64() if kind == NUMBER else dates.DATE_TYPE, safe=False)
    elif kind == NUMBER and pa.types.is_boolean(cells.type):
        values = pc.cast(cells, pa.float64())
    else:
        values = _parse(as_text(cells), kind, style)
    if kind == NUMBER and (infinite := np.isinf(values.to_numpy(zero_copy_only=False))).any():
        row = int(infinite.argmax())
        raise CellError(row, f"{str(cells[row])!r} is not a finite number; correct or empty it")
    return values


def _parse(cells: pa.Array, kind: str, style: str | None) -> pa.Array:
    cells, parse = tidy(cells), numbers.parse if kind == NUMBER else dates.parse
    values = marks.of_each(lambda some: parse(some, style), cells)
    if values.null_count == cells.null_count:
        return values
    row = pc.index(pc.and_(values.is_null(), cells.is_valid()), True).as_py()
    cell = cells[row].as_py()
    remedy = "correct or empty it, or train with --text or --drop for this column"
    if kind == NUMBER and numbers.looks_like_number(cell):
        remedy = "use one decimal mark throughout, and name it with --decimal point or comma"
    elif kind == DATE and dates.looks_like_date(cell):
        remedy = "correct it, or name the order of day and month with --date-order dmy or mdy"
    raise CellError(row, f"{cell[:40]!r} is not a {kind} like the rest of the column; {remedy}")


def as_text(cells: pa.Array) -> pa.Array:
    """Write any column as strings.

    Returns
    -------
    pyarrow.StringArray
        With "" for null.

    Examples
    --------
    >>> as_text(pa.array([7, None])).to_pylist()
    ['7', '']
    """
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
    try:
        return pc.fill_null(pc.cast(cells, pa.string()), "")
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise CellError(
            0, f"it holds {cells.type}, not numbers, text or dates; leave it out with --drop"
        ) from error
