"""What a row at the top of a grid looks like beside the rows below it: names, units or data."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from gramian.features.cells.dates import looks_like_date
from gramian.features.cells.marks import MISSING_NUMBER
from gramian.features.cells.numbers import looks_like_number
from gramian.io.text.decoding import is_number
from gramian.io.text.labels import fold

type Row = tuple[int, list[str]]  # its line, and its cells
type Below = Sequence[Sequence[str]]  # a column of cells for each cell of a row

_UNIT = re.compile(
    r"\(.*\)|\[.*\]|.{0,6}[%°/²³$€£].{0,6}|[kMcdmµun]?(m|g|s|l|L|V|A|W|J|N|K|Pa|Hz|mol)"
    r"|h|min|sec|days?|years?|deg ?[CF]?|ppm|bar|rpm|lbs?|ft|USD|EUR"
)


def is_value(cell: str) -> bool:
    return looks_like_number(cell) or looks_like_date(cell)


def is_word(cell: str) -> bool:
    return cell.lower() not in MISSING_NUMBER and not is_value(cell)


def n_filled(cells: Iterable[str]) -> int:
    return sum(map(bool, cells))


def columns_of(rows: Iterable[Row], width: int) -> Below:
    """The columns of those rows that have `width` cells."""
    whole = (cells for _, cells in rows if len(cells) == width)
    return list(zip(*whole, strict=True)) or [()] * width


def holds_values(column: Sequence[str]) -> bool:
    present = [cell for cell in column[:20] if cell.lower() not in MISSING_NUMBER]
    return 2 * sum(map(is_value, present)) > len(present)


def holds_categories(column: Sequence[str]) -> bool:
    return any(column) and 2 * len(set(column)) <= len(column)


def n_recurring(cells: Sequence[str], below: Below) -> int:
    pairs = zip(cells, below, strict=False)
    return sum(bool(cell) and fold(cell) in map(fold, set(column)) for cell, column in pairs)


def recurs(cells: Sequence[str], below: Below) -> bool:
    """In a table of categories, a row's values come again, and names do not."""
    return 2 * n_recurring(cells, below) >= n_filled(cells)


def are_units(cells: Sequence[str], below: Below) -> bool:
    if any(map(is_value, cells)):
        return False
    units = (at for at, cell in enumerate(cells[: len(below)]) if _UNIT.fullmatch(cell))
    n_units = sum(holds_values(below[at]) for at in units)
    return n_units > 0 and 2 * n_units >= sum(map(is_word, cells)) and not recurs(cells, below)


def are_axis(cells: Sequence[str], below: Below) -> bool | None:
    """Whether numbers name the columns, as wavelengths and years do. None if that is in doubt.

    Such numbers are in order, or far above the data. So are some rows, and it takes more to tell.
    """
    pairs = list(zip(cells, below, strict=False))
    places = [at for at, (cell, _) in enumerate(pairs) if is_number(cell.replace(",", "."))]
    places = places[:: 1 + len(places) // 64]
    axis = np.array([_number(cells[at]) for at in places])
    if len(axis) < 3 or not below[0] or not np.isfinite(axis).all():
        return False
    in_order = _order(axis) >= 0.9
    if not (in_order or _is_far_above(axis, np.array([_number(below[at][0]) for at in places]))):
        return False
    rows = np.array([list(map(_number, below[at][:100])) for at in places]).T
    data, many = np.ma.masked_invalid(rows), len(rows) >= 10
    if not data.count() or max(rows.shape) < 5:
        return False
    if not in_order:
        are_codes = len(set(axis)) == len(axis) > 3 and not (axis % 1).any()
        return many and are_codes and _is_far_above(axis, rows)

    low, high = data.min(0 if many else None), data.max(0 if many else None)
    outside = np.ma.filled((axis < 2 * low - high) | (axis > 2 * high - low), False).mean() >= 0.8
    rounder = data.count() >= 20 and not (axis % 1).any() and (data % 1 != 0).mean() >= 0.9
    alone_even = len(axis) > 3 and _is_even(axis) and not any(map(_is_even, rows))
    orders = np.array(list(map(_order, rows)))
    alone_ordered = np.mean(orders >= 0.75) <= 0.1 + 1 / len(axis)
    named = any(
        holds_values(column) or (holds_categories(column) and cell not in column)
        for cell, column in pairs
        if not is_number(cell) and is_word(cell)
    )
    # A few numbers fall in order by chance.
    if len(axis) < 6 and not (outside or rounder or (named and alone_even)):
        return False
    beyond_chance = len(axis) >= 16 and many and 0.4 < orders.mean() < 0.62
    far = _is_far_above(axis, rows)
    n_signs = sum([named, outside or rounder, far, alone_ordered, alone_even, beyond_chance])
    return None if n_signs == 1 and many and len(axis) >= 8 else bool(n_signs >= 2)


def _is_far_above(axis: np.ndarray, data: np.ndarray) -> bool:
    return bool(np.mean(abs(axis) > 10 * np.nanmax(abs(data), initial=0)) >= 0.8)


def _number(cell: str) -> float:
    return float(plain) if is_number(plain := cell.replace(",", ".")) else np.nan


def _order(numbers: np.ndarray) -> float:
    """The share of the steps that go the usual way. Where two detectors overlap, one does not."""
    steps = np.diff(numbers)
    return max(np.mean(steps > 0), np.mean(steps < 0))


def _is_even(numbers: np.ndarray) -> bool:
    steps = np.diff(numbers)
    return bool(np.mean(abs(steps - np.median(steps)) < 0.05 * abs(np.median(steps))) >= 0.9)
