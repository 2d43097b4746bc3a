"""A sheet's merged cells, of which a workbook stores the first alone."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import IO, Any
from xml.etree.ElementTree import iterparse

from gramian.io.tables.grid import HEAD_ROWS

# The row and column of the first cell and of the last, from 0.
type Range = tuple[tuple[int, int], tuple[int, int]]

_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def unmerge(rows: list[list[Any]], ranges: Sequence[Range]) -> None:
    """Give each merged cell's value to the rows and columns that it spans, in place.

    Rows and columns that hold nothing else stay empty, since they only make the cell larger.
    Titles stay as they are, and a header of two rows is gathered in the lower one.

    Examples
    --------
    >>> rows = [["u", "soil"], [1, "clay"], [2, None]]
    >>> unmerge(rows, [((1, 1), (2, 1))])
    >>> rows[2]
    [2, 'clay']
    """
    height, width = len(rows), len(rows[0])
    spans: list[tuple[Any, Sequence[int], Sequence[int]]] = []
    for (top, left), (bottom, right) in ranges:
        if top < height and left < width and rows[top][left] is not None:
            area = range(top, min(bottom + 1, height)), range(left, min(right + 1, width))
            spans.append((value := rows[top][left], *area))
            _fill(rows, None, *area)  # LibreOffice keeps what the merge hides.
            rows[top][left] = value
    n_filled = [width - row.count(None) for row in rows]
    used = [any(row[at] is not None for row in rows) for at in range(width)]
    spans = [
        (value, [at for at in down if n_filled[at]], [at for at in across if used[at]])
        for value, down, across in spans
    ]
    header = _first_full_row(n_filled, spans)
    grouping = {down[0] for _, down, across in spans if len(across) > 1 and down[0] < header}
    groups: dict[int, Any] = {}
    has_names = all(isinstance(cell, str | None) for cell in rows[header])
    for value, down, across in spans:
        is_title = isinstance(value, str) and n_filled[down[0]] == 1
        if down[0] in grouping and header in down:
            rows[down[0]][across[0]], rows[header][across[0]] = None, value
        elif len(across) > 1 and down[0] == header - 1:
            groups |= dict.fromkeys(across, value)
        elif down[0] == header and has_names:  # What lies below may be a row of units.
            _fill(rows, value, down[:1], across)
        elif len(across) == 1 or (down[0] >= header and not is_title):
            _fill(rows, value, down, across)
    names = rows[header]
    uses = Counter(names)
    for at, group in groups.items():
        if isinstance(names[at], str) and uses[names[at]] > 1:
            names[at] = f"{group} {names[at]}"


def _fill(rows: list[list[Any]], value: Any, down: Sequence[int], across: Sequence[int]) -> None:
    for row in down:
        for column in across:
            rows[row][column] = value


def _first_full_row(n_filled: list[int], spans: Sequence[tuple[Any, Any, Any]]) -> int:
    """The first of the rows that show the most cells. A wide cell counts once."""
    from_above = Counter(row for _, down, _ in spans for row in down[1:])
    return max(range(min(len(n_filled), HEAD_ROWS)), key=lambda at: n_filled[at] + from_above[at])


def ranges_in_ods(content: IO[bytes], sheet: str) -> Iterator[Range]:
    """Find a sheet's merged cells in an .ods file's content.xml, which calamine does not.

    Yields
    ------
    Range
    """

    def count(element: Any, what: str) -> int:
        return int(element.get(f"{_ODS}number-{what}", 1))

    row, wanted = 0, False
    for event, element in iterparse(content, ("start", "end")):
        if event == "start" and element.tag == f"{_ODS}table":
            row, wanted = 0, element.get(f"{_ODS}name") == sheet
        elif event == "end" and element.tag == f"{_ODS}table-row":
            column = 0
            for cell in element if wanted else ():
                height, width = count(cell, "rows-spanned"), count(cell, "columns-spanned")
                if height * width > 1:
                    yield (row, column), (row + height - 1, column + width - 1)
                column += count(cell, "columns-repeated")
            row += count(element, "rows-repeated")
            element.clear()
