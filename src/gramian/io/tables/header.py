"""Where a grid's table starts, and whether its first row holds names."""

import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from gramian.features.cells.dates import looks_like_date
from gramian.features.cells.marks import MISSING_NUMBER
from gramian.features.cells.numbers import looks_like_number
from gramian.io.dataset import Request, fold_name, listing
from gramian.io.tables.columns import is_position, roles_by_position
from gramian.io.tables.roles import Roles
from gramian.io.text.labels import fold

Row = tuple[int, list[str]]

_UNNAMED = "Unnamed: 0"  # what pandas calls a first column that it wrote without a name


@dataclass(frozen=True)
class Start:
    """The data begin at `line`, with `width` cells a row. The table is the `columns` among them."""

    line: int
    width: int
    columns: list[int]
    names: list[str] | None
    roles: Roles | None = None


def find_start(head: Sequence[Row], request: Request) -> Start:
    """Read the top of a grid, given as its first rows with their line numbers."""
    stripped = [(line, list(map(str.strip, cells))) for line, cells in head]
    rows = [row for row in stripped if any(row[1])]
    if not rows:
        raise ValueError("it has no rows; give a file with data")
    width = _usual_width(rows)
    rows = _below_titles(rows, width, request)
    (line, first), below = rows[0], [cells for _, cells in rows[1:] if len(cells) == width]
    if len(first) == width - 1 and not any(map(_is_value, first)) and below:
        if not any(cells[-1] for cells in below):
            first = [*first, ""]
        elif len({cells[0] for cells in below}) == len(below):
            first = ["", *first]  # R leaves out the name of its row names
    if len(first) != width and not (len(first) > width and not any(first[width:])):
        width, below = len(first), []  # Reading the rows then names the first that differs.
    used = [at for at in range(width) if first[at] or any(cells[at] for cells in below)]
    columns = _without_margins(used, width, request)
    header = request.header
    if header is None:
        top = [first[at] for at in columns]
        under = list(zip(*below, strict=True)) or [()] * width
        header = _has_header(top, [under[at] for at in columns], request)
    if not header:
        return Start(line, width, columns, None)
    names = [first[at] for at in used]
    after = next((number for number, _ in head if number > line), None)
    if after is None:
        raise ValueError("it has a header but no rows; give a file with data")
    return Start(after, width, used, [names[0] or _UNNAMED, *names[1:]])


def numbers_rows(name: str) -> bool:
    return fold_name(name) == fold_name(_UNNAMED)


def _usual_width(rows: Sequence[Row]) -> int:
    counts = Counter(len(cells) for _, cells in rows)
    return max(counts, key=lambda width: (width > 1, counts[width]))


def _below_titles(rows: list[Row], width: int, request: Request) -> list[Row]:
    """A title is shorter than the table's rows, or mostly empty and above a row of names."""
    filled = [sum(map(bool, cells)) for _, cells in rows]
    start = next(
        (at for at, (_, cells) in enumerate(rows) if _is_full(cells, width, max(filled))), 0
    )
    cells = rows[start][1]
    if start == 0 and len(cells) == width:
        return rows
    named = request.header
    if named is None:
        named = _could_be_names(cells, [row for _, row in rows[start + 1 :]])
    if not named:
        plain = (at for at in range(start) if not _is_title_of_data(rows, at, width))
        start = next(plain, start)
    elif len(cells) != width and start + 1 < len(rows) and _all_words(rows[start + 1][1]):
        start += 1
    if start:
        warnings.warn(
            f"the table starts at line {rows[start][0]}; what is above it is taken as a title",
            stacklevel=2,
        )
    return rows[start:]


def _is_title_of_data(rows: list[Row], at: int, width: int) -> bool:
    """With no header, a lone word in a full-width row could be data that is mostly missing."""
    (line, cells), below = rows[at], rows[at + 1 :]
    apart = below[0][0] > line + 1 or _holds_values([row[0] for _, row in below])
    return _is_note(cells, width) or (apart and _is_word(cells[0]) and not any(cells[1:]))


def _is_full(cells: list[str], width: int, most_filled: int) -> bool:
    filled = sum(map(bool, cells))
    if len(cells) != width and _is_note(cells, width):
        return False
    # Two cells are what a line such as "Exported by, Ann" has.
    enough = filled == most_filled or (2 * filled > most_filled and (filled > 2 or not cells[0]))
    return len(cells) >= width - 1 and enough


def _is_note(cells: list[str], width: int) -> bool:
    lone = not any(cells[1:]) and not _is_value(cells[0])
    return len(cells) != width and (lone or cells[0].startswith("#"))


def _all_words(cells: list[str]) -> bool:
    return all(map(_is_word, cells))


def _could_be_names(cells: list[str], below: list[list[str]]) -> bool:
    if sum(map(_is_word, cells)) <= 2 * sum(map(_is_value, cells)):
        return False
    return not _recurs(
        cells, list(zip(*(row for row in below if len(row) == len(cells)), strict=True))
    )


def _recurs(cells: list[str], columns: Sequence[Sequence[str]]) -> bool:
    """In a table of categories, a row's values come again, and names do not."""
    pairs = zip(cells, columns, strict=False)
    again = sum(bool(cell) and fold(cell) in map(fold, set(column)) for cell, column in pairs)
    return 2 * again >= sum(map(bool, cells))


def _without_margins(used: list[int], width: int, request: Request) -> list[int]:
    """Without names, an empty column at the edge may be a feature that is missing in every row."""
    columns = list(range(used[0], used[-1] + 1))
    if like := request.like:
        extra = (like.target_position, like.groups_position, *(like.dropped_positions or []))
        if width <= (like.n_features or 0) + sum(at is not None for at in extra):
            return list(range(width))
    return columns


def _is_value(cell: str) -> bool:
    return looks_like_number(cell) or looks_like_date(cell)


def _is_word(cell: str) -> bool:
    return cell.lower() not in MISSING_NUMBER and not _is_value(cell)


def _holds_values(column: Sequence[str]) -> bool:
    present = [cell for cell in column[:20] if cell.lower() not in MISSING_NUMBER]
    return 2 * sum(map(_is_value, present)) > len(present)


def _has_header(first: list[str], below: Sequence[Sequence[str]], request: Request) -> bool:
    """Tell names from data, and refuse to guess: a wrong guess would drop or invent a row."""
    like, folded = request.like, set(map(fold_name, first))
    wanted = set(map(fold_name, (like and like.feature_names) or []))
    if (wanted and wanted <= folded) or any(map(_is_word, wanted & folded)):
        return True
    for column in request.target, request.groups, request.id:
        if column is not None and not is_position(column) and fold_name(str(column)) in folded:
            return True
    words = [at for at, cell in enumerate(first) if _is_word(cell)]
    if words and not any(map(_is_value, first)):
        return _words_are_names(first, below, request)

    named = (request.target, request.groups, request.id)
    if any(column is not None and not is_position(column) for column in named):
        return False
    target, groups, _ = roles_by_position(None, len(first), request)
    odd = [first[at] for at in words if at not in (target, groups) and _holds_values(below[at])]
    counting = [cell for cell in first if cell]
    if odd:
        doubt = f"it has numbers, but also {listing(odd)} above columns of numbers"
    elif len(counting) > 2 and counting == [str(at) for at in range(len(counting))]:
        doubt = "it counts 0, 1, 2 as default column names do"
    elif target not in words or target is None:
        return False
    elif like and like.target_position is not None:
        # The training table has settled what this column is called, if anything.
        return first[target] == like.target_name
    else:
        label, labels = fold_name(first[target]), list(map(fold_name, below[target]))
        if labels and all(map(_is_value, below[target])):
            return len(set(first)) == len(first)
        # A label that stands alone among repeated ones may well be the name of its column.
        if label in labels or len(set(labels)) * 2 > len(labels) or not labels:
            return False
        doubt = f"{first[target]!r} occurs in no other row"
    raise ValueError(
        f"the first row could be a header or data, since {doubt}; pass --header or --no-header"
    )


def _words_are_names(first: list[str], below: Sequence[Sequence[str]], request: Request) -> bool:
    pairs = list(zip(first, below, strict=True))
    if any(_is_word(cell) and _holds_values(column) for cell, column in pairs):
        return True
    like = request.like
    if like and like.types and not like.feature_names and not below[0]:
        return False
    # Above numbers there are gaps only, and a header has one just in its first cell.
    gaps = any(_holds_values(column) for _, column in pairs[not first[0] :])
    return not gaps and not _recurs(first, below)
