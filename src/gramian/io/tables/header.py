"""Where a grid's table starts, and whether its first row holds names."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from gramian.features.cells.numbers import looks_like_number
from gramian.features.tables.identifiers import names_a_key
from gramian.io.dataset import Layout, Request, fold_name, listing
from gramian.io.tables import orange
from gramian.io.tables.columns import is_position, roles_by_position
from gramian.io.tables.first_rows import (
    Below,
    Row,
    are_axis,
    are_units,
    columns_of,
    holds_values,
    is_value,
    is_word,
    recurs,
)
from gramian.io.tables.roles import Roles
from gramian.io.tables.titles import count_notes, count_titles

_NAMES_ROWS = re.compile(r"(sample|name|date|time|timestamp|day|subject|file|filename)s?")
_NAMES_TARGET = re.compile(r"class|label|target|outcome|response")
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
    like, known = request.like, _known_names(request)
    if like and like.target_name == _name_of(len(rows[-1][1]) - 1):  # whose header was short too
        width = len(rows[-1][1])
    is_known = len(known) > 1 and known <= set(map(fold_name, rows[0][1]))
    start = 0 if is_known else count_titles(rows, width, request.header)
    is_orange = orange.read_declarations(rows[start + 1 :], list(range(width)))[1] is not None
    if request.header is not False and not is_orange:
        start += count_notes(rows[start:], width, known)
    if start:
        warnings.warn(
            f"the table starts at line {rows[start][0]}; what is above it is taken as a title",
            stacklevel=2,
        )
    (line, first), rest = rows[start], rows[start + 1 :]
    below = columns_of(rest, width)
    if request.header is not False and below[0]:
        first = _with_missing_name(first, below, request)
    if len(first) != width and not (len(first) > width and not any(first[width:])):
        width, below = len(first), [()] * len(first)  # Reading then names the first that differs.
    used = [at for at in range(width) if first[at] or any(below[at])]
    columns = _without_margins(used, width, request)
    header = request.header
    if header is None:
        top, under = [first[at] for at in columns], [below[at] for at in columns]
        header = is_orange or _has_header(top, under, request)
    if not header:
        return Start(line, width, columns, None)
    names = [first[used[0]] or _UNNAMED, *(first[at] for at in used[1:])]
    if (
        looks_like_number(bare := names[0].removeprefix("#").strip())
        and fold_name(names[0]) not in known
    ):
        names[0] = bare  # NumPy writes a header as a comment.
    n_more, roles = orange.read_declarations(rest, used)
    if roles is None:
        names, roles = orange.read_marks(names, like.feature_names if like else None)
        if n_more := bool(rest) and are_units(rest[0][1], columns_of(rest[1:21], width)):
            warnings.warn(f"line {rest[0][0]} is taken as units, and skipped", stacklevel=2)
    last = rows[start + n_more][0]
    after = next((number for number, _ in head if number > last), None)
    if after is None:
        raise ValueError("it has a header but no rows; give a file with data")
    return Start(after, width, used, names, roles)


def _usual_width(rows: Sequence[Row]) -> int:
    """Notes may outnumber a short table's rows, but they have fewer cells."""
    counts = Counter(len(cells) for _, cells in rows)
    return max(counts, key=lambda n: (n > 1, counts[n] * n * (counts[n] > 2), counts[n]))


def _name_of(position: int) -> str:
    return f"column {position}"


def _known_names(request: Request) -> set[str]:
    """The names that an option or the model says the header holds, folded."""
    named = (request.target, request.groups, request.id)
    given = [str(column) for column in named if column is not None and not is_position(column)]
    return set(map(fold_name, given + ((request.like and request.like.feature_names) or [])))


def _with_missing_name(first: list[str], below: Below, request: Request) -> list[str]:
    """Complete a header that is one name short, which is that of the row names or of the target."""
    width = len(below)
    last = max((at for at in range(width) if any(below[at])), default=0)
    is_short = len(first) == width - 1
    if is_short and last < width - 1:
        return [*first, ""]
    # In a sheet, a short row ends in an empty cell. A column of side remarks has gaps.
    is_padded = len(first) == width > 1 and not first[last] and first[last - 1] and all(below[last])
    if not (is_short or is_padded) or any(first[last:]):
        return first
    if any(map(is_value, first)):
        if not (are_axis(first, below) or are_axis(first, below[1:])):
            return first
    elif is_padded and not (
        request.header or _words_are_names(first[:last], below[:last], request)
    ):
        return first
    lead = next(at for at in range(width) if any(below[at]))
    if first[lead] and _starts_with_row_names(first[lead:last], below[lead:], request):
        return ["", *first] if is_short else first
    return [*first[:last], _name_of(last - lead), *first[last + 1 :]]


def _starts_with_row_names(names: list[str], below: Below, request: Request) -> bool:
    """R writes a name for each row, by default its number, and none for their column."""
    like = request.like or Layout(None)
    if like.target_name == _name_of(len(names)):
        return False
    cells, name = below[0], names[0]
    is_distinct = len(set(cells)) == len(cells) and all(cells)
    is_named = names_a_key(name) or _NAMES_ROWS.fullmatch(fold_name(name))
    if is_named and (len(set(below[1])) < len(cells) or re.fullmatch(r"-?\d*[.,]\d+", below[1][0])):
        return False
    if str(request.id) == "0":
        return True
    if is_distinct and all(map(str.isdecimal, cells)):
        if 0 in (like.dropped_positions or []) or all(int(a) < int(b) for a, b in pairwise(cells)):
            return True
    elif is_distinct and not any(map(looks_like_number, cells)):
        return True
    elif not _NAMES_TARGET.fullmatch(fold_name(names[-1])):
        return False
    raise ValueError(
        f"its header has {len(names)} names for {len(names) + 1} columns, and the first or last "
        "could lack one; add the name, or pass --id 0 if the first column only names the rows"
    )


def _without_margins(used: list[int], width: int, request: Request) -> list[int]:
    """Without names, an empty column at the edge may be a feature that is missing in every row."""
    columns = list(range(used[0], used[-1] + 1))
    if like := request.like:
        extra = (like.target_position, like.groups_position, *(like.dropped_positions or []))
        if width <= (like.n_features or 0) + sum(at is not None for at in extra):
            return list(range(width))
    return columns


def _has_header(first: list[str], below: Below, request: Request) -> bool:
    """Tell names from data, and refuse to guess: a wrong guess would drop or invent a row."""
    like, folded = request.like, set(map(fold_name, first if _known_names(request) else ()))
    wanted = set(map(fold_name, (like and like.feature_names) or []))
    if (wanted and wanted <= folded) or any(map(is_word, wanted & folded)):
        return True
    for column in request.target, request.groups, request.id:
        if column is not None and not is_position(column) and fold_name(str(column)) in folded:
            return True
    words = [at for at, cell in enumerate(first) if is_word(cell)]
    if words and not any(map(is_value, first)):
        return _words_are_names(first, below, request)

    dated = [column for cell, column in zip(first, below, strict=True) if _is_day(cell)]
    if len(dated) > 1 and all(
        holds_values(column) and not any(map(_is_day, column[:20])) for column in dated
    ):
        return True
    if is_axis := are_axis(first, below):
        return True
    named = (request.target, request.groups, request.id)
    if any(column is not None and not is_position(column) for column in named):
        return False
    target, groups, _ = roles_by_position(None, len(first), request)
    odd = [first[at] for at in words if at not in (target, groups) and holds_values(below[at])]
    counting = [cell for cell in first if cell]
    if odd:
        doubt = f"it has numbers, but also {listing(odd)} above columns of numbers"
    elif len(counting) > 2 and counting == [str(at) for at in range(len(counting))]:
        doubt = "it counts 0, 1, 2 as default column names do"
    elif is_axis is None:
        doubt = "its numbers are in order, as wavelengths are, and unlike the other rows"
    elif target not in words or target is None:
        return False
    elif like and like.target_position is not None:
        # The training table has settled what this column is called, if anything.
        return first[target] == like.target_name
    else:
        label, labels = fold_name(first[target]), list(map(fold_name, below[target]))
        if labels and all(map(is_value, below[target])):
            return len(set(first)) == len(first)
        # A label that stands alone among repeated ones may well be the name of its column.
        if label in labels or len(set(labels)) * 2 > len(labels) or not labels:
            return False
        doubt = f"{first[target]!r} occurs in no other row"
    raise ValueError(
        f"the first row could be a header or data, since {doubt}; pass --header or --no-header"
    )


def _is_day(cell: str) -> bool:
    return not looks_like_number(cell) and is_value(cell)


def _words_are_names(first: list[str], below: Below, request: Request) -> bool:
    pairs = list(zip(first, below, strict=True))
    if any(is_word(cell) and holds_values(column) for cell, column in pairs):
        return True
    like = request.like
    if like and like.types and not like.feature_names and not below[0]:
        return False
    # Above numbers there are gaps only, and a header has one just in its first cell.
    gaps = any(holds_values(column) for _, column in pairs[not first[0] :])
    return not gaps and not recurs(first, below)
