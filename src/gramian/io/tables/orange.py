"""Orange's headers: a row of types and a row of roles below the names, or marks such as cD#kind."""

import re
from collections.abc import Sequence

from gramian.features.cells.marks import MISSING
from gramian.io.tables.first_rows import Row, columns_of, holds_values, recurs
from gramian.io.tables.roles import Roles
from gramian.io.text.decoding import is_number

_TYPES = {
    **dict.fromkeys(["c", "continuous", "n", "numeric", "t", "time"], "value"),
    **dict.fromkeys(["d", "discrete", "categorical"], "category"),
    **dict.fromkeys(["s", "string", "text", "basket"], "string"),
}
_ROLES = {"c", "class", "m", "meta", "i", "ignore", "w", "weight"}
_MARKED = re.compile(r"(?:([cmiw]?)([CDTS]?)|([CDTS])([cmiw]))#(?<!^#)([^\W_].*)")
_ITEM = re.compile(r"(?:\\.|\S)+")


def read_declarations(rows: Sequence[Row], columns: list[int]) -> tuple[int, Roles | None]:
    """How many of the rows below a header declare its `columns`, and what they declare."""
    if not rows or any(map(is_number, rows[0][1])):
        return 0, None
    width = max(columns[-1] + 1, len(rows[-1][1]))
    types, flags = ([*cells, *[""] * width] for _, cells in [*rows, (0, [])][:2])
    types, flags = [types[at] for at in columns], [flags[at] for at in columns]
    if _are_flags(types) and "class" in types:  # The row of types is blank.
        return 1, _roles([""] * len(types), types)
    kinds = [_TYPES.get(kind.lower(), "category" if " " in kind else kind) for kind in types]
    n_known = sum(kind in ("", *_TYPES.values()) for kind in kinds)
    is_explicit = not {"class", "meta", "ignore"}.isdisjoint(flags) and 2 * n_known > len(kinds)
    if not is_explicit and n_known < len(kinds):
        return 0, None
    n_rows = 2 if is_explicit or (any(flags) and _are_flags(flags)) else 1
    whole = columns_of(rows[n_rows:], width)
    below = [whole[at] for at in columns]
    if recurs(types, below) or (n_rows == 2 and not is_explicit and recurs(flags, below)):
        return 0, None
    # Single letters are also what many a table of categories holds.
    is_likely = n_rows == 2 or "value" in kinds or max(map(len, types)) > 1 or set(types) == {"d"}
    if not is_explicit and not (
        is_likely and any(below) and all(map(_describes, types, below, strict=True))
    ):
        return 0, None
    return n_rows, _roles(kinds, flags if n_rows == 2 else [""] * len(kinds))


def read_marks(names: list[str], wanted: list[str] | None) -> tuple[list[str], Roles | None]:
    """The names without their marks, and what those declare. A model has `wanted` names."""
    marks = [_MARKED.fullmatch(name) for name in names]
    flags = [(mark and (mark[1] or mark[4])) or "" for mark in marks]
    bare = [mark[5] if mark else name for mark, name in zip(marks, names, strict=True)]
    # With no role among them, they may be names such as the note C#4.
    if not (set(wanted) <= set(bare) and not set(wanted) <= set(names) if wanted else any(flags)):
        return names, None
    kinds = [_TYPES.get((mark[2] or mark[3] or "").lower(), "") if mark else "" for mark in marks]
    return bare, _roles(kinds, flags)


def _describes(declared: str, column: Sequence[str]) -> bool:
    """A type with spaces is a list of the column's values."""
    present = [cell for cell in column if cell.lower() not in MISSING and cell != "~"]
    if " " in declared:
        return {item.replace("\\", "") for item in _ITEM.findall(declared)}.issuperset(present)
    return _TYPES.get(declared.lower()) != "value" or not present or holds_values(present)


def _are_flags(cells: list[str]) -> bool:
    """Roles, and notes of the form key=value."""
    return all(item in _ROLES or "=" in item for cell in cells for item in _ITEM.findall(cell))


def _roles(kinds: list[str], flags: list[str]) -> Roles:
    initials = [{item[0] for item in _ITEM.findall(cell) if item in _ROLES} for cell in flags]
    return Roles(
        targets=[at for at, found in enumerate(initials) if "c" in found],
        ignored=[at for at, found in enumerate(initials) if found and "c" not in found],
        categories=[at for at, kind in enumerate(kinds) if kind == "category"],
    )
