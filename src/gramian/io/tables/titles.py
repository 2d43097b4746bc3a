"""The titles and notes that people write above a table."""

from gramian.io.dataset import fold_name
from gramian.io.tables.first_rows import (
    Below,
    Row,
    are_axis,
    are_units,
    columns_of,
    holds_categories,
    holds_values,
    is_value,
    is_word,
    n_filled,
    n_recurring,
    recurs,
)

_MOST_FULL_NOTES = 8
_ENOUGH_COLUMNS = 64


def count_titles(rows: list[Row], width: int, header: bool | None) -> int:
    """A title is shorter than the table's rows, or mostly empty and above a row of names."""
    most = max(n_filled(cells) for _, cells in rows)
    start = next((at for at, (_, cells) in enumerate(rows) if _is_full(cells, width, most)), 0)
    if start == 0 and len(rows[0][1]) == width:
        return 0
    if not (_could_be_names(rows, start) if header is None else header):
        return next((at for at in range(start) if not _is_title_of_data(rows, at, width)), start)
    is_short = len(rows[start][1]) != width and start + 1 < len(rows)
    names_follow = is_short and all(map(is_word, rows[start + 1][1]))
    return start + (names_follow and _could_be_names(rows, start + 1))


def count_notes(rows: list[Row], width: int, known_names: set[str]) -> int:
    """Notes such as "Site, north, Batch, 2" may be as full as rows. The header is the last row of
    names above the data. `known_names` are folded names that it is expected to hold."""
    if width > _ENOUGH_COLUMNS:
        rows, width = [(line, cells[:_ENOUGH_COLUMNS]) for line, cells in rows], _ENOUGH_COLUMNS
    start = n_full = 0
    for at, (_, cells) in enumerate(rows[:-1]):
        if len(cells) < width - 1 or 2 * n_filled(cells) <= n_filled(rows[-1][1]):
            continue
        # The next few rows are enough to dismiss most rows of data.
        if at and _names_columns(cells, columns_of(rows[at + 1 : at + 11], width)):
            below = columns_of(rows[at + 1 :], width)
            if _names_columns(cells, below) and _are_notes(rows[:at], rows[at], below):
                start = at
        n_full += 1
        has_known = start == at and not known_names.isdisjoint(map(fold_name, cells))
        if has_known or n_full > _MOST_FULL_NOTES:
            break
    return start


def _names_columns(cells: list[str], below: Below) -> bool:
    """Words or wavelengths, all different, above every column but perhaps the outer two."""
    names = list(filter(None, cells))
    if len(set(names)) < len(names):
        return False
    if not (_mostly_words(cells) or are_axis(cells, below)):
        return False
    used = [at for at, column in enumerate(below) if any(column)]
    if not all(cells[at] for at in used[1:-1]) or n_filled(cells) < len(used) - 1:
        return False
    words = [cell * is_word(cell) for cell in cells]
    if n_recurring(words, below) or are_units(cells, below):
        return False
    numeric = [cell for cell, column in zip(words, below, strict=False) if holds_values(column)]
    return not numeric or 2 * n_filled(numeric) > len(numeric) or not _mostly_words(cells)


def _are_notes(above: list[Row], header: Row, below: Below) -> bool:
    numeric = [at for at, column in enumerate(below) if holds_values(column)]
    fewest = min(map(n_filled, zip(*below, strict=True)), default=0)
    full = [cells for _, cells in above if len(cells) == len(below) and n_filled(cells) >= fewest]
    for cells in full:
        numbers = [cells[at] for at in numeric]
        if (any(numbers) and not any(map(is_word, numbers))) if numeric else recurs(cells, below):
            return False
    # Below another row of names this could be an odd row of data, unless many columns deny it.
    n_telling = sum(at in numeric or holds_categories(column) for at, column in enumerate(below))
    adjacent = above[-1][0] + 1 == header[0]
    has_rival = any(
        _names_columns(cells, below) for _, cells in above if len(cells) >= len(below) - 1
    )
    return n_telling >= (2 + adjacent if has_rival else 1)


def _is_title_of_data(rows: list[Row], at: int, width: int) -> bool:
    """With no header, a lone word in a full-width row could be data that is mostly missing."""
    (line, cells), below = rows[at], rows[at + 1 :]
    apart = below[0][0] > line + 1 or holds_values([row[0] for _, row in below])
    return _is_remark(cells, width) or (apart and is_word(cells[0]) and not any(cells[1:]))


def _is_full(cells: list[str], width: int, most_filled: int) -> bool:
    filled = n_filled(cells)
    # Two cells are what a line such as "Exported by, Ann" has.
    enough = filled == most_filled or (2 * filled > most_filled and (filled > 2 or not cells[0]))
    return len(cells) >= width - 1 and enough and not _is_remark(cells, width)


def _is_remark(cells: list[str], width: int) -> bool:
    lone = not any(cells[1:]) and not is_value(cells[0])
    return len(cells) != width and (lone or cells[0].startswith("#"))


def _mostly_words(cells: list[str]) -> bool:
    some = cells[:_ENOUGH_COLUMNS]
    return sum(map(is_word, some)) > 2 * sum(map(is_value, some))


def _could_be_names(rows: list[Row], at: int) -> bool:
    cells = rows[at][1]
    below = columns_of(rows[at + 1 :], len(cells))
    return (_mostly_words(cells) and not recurs(cells, below)) or bool(are_axis(cells, below))
