"""Numbers as people write them, and the marks of a missing value. Cells are Arrow strings."""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gramian.io.text.decoding import is_number

# In lower case. "none" is missing among numbers and dates only, as it is often a category.
MISSING = frozenset(
    [
        *("", "?", "-", "--", "\u2013", "\u2014", ".", "\\n", "(null)", "missing"),
        *("na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "<na>", "#n/a", "#na"),
    ]
)
MISSING_NUMBER = MISSING | {"none"}

_ORNAMENT = r"\s*[$€£¥₽%]\s*"
_SPACES = " '\u2019\u00a0\u202f\u2009"
_FEW = 256  # cells that show what a long column is like
_OTHER = {".": ",", ",": "."}


def _pattern(mark: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{_OTHER[mark]}{_SPACES}][0-9]{{3}})+)"
    digits = rf"(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?"
    return rf"^(?:[$€£¥] ?)?[+\-\u2212]?[$€£¥]?{digits}(?:[{_SPACES}]?[$€£¥₽%])?$".replace(
        r"\u2212", "\u2212"
    )


_PATTERNS = {mark: _pattern(mark) for mark in _OTHER}
_ANY_NUMBER = re.compile("|".join(_PATTERNS.values()))


def looks_like_number(cell: str) -> bool:
    return is_number(cell) or _ANY_NUMBER.match(cell) is not None


def fits_comma(cell: str) -> bool:
    """Whether a cell is a number where the decimal mark is a comma."""
    return re.match(_PATTERNS[","], cell) is not None


def tidy(cells: pa.Array, missing: frozenset[str] = MISSING_NUMBER) -> pa.Array:
    """Stripped, with null for a missing value."""

    def tidied(cells: pa.Array) -> pa.Array:
        cells = pc.utf8_trim_whitespace(cells)
        return pc.if_else(pc.is_in(pc.utf8_lower(cells), pa.array(sorted(missing))), None, cells)

    return of_each(tidied, cells)


def of_each(function: Callable[[pa.Array], pa.Array], cells: pa.Array) -> pa.Array:
    """`function(cells)`, which acts cell by cell. Where cells recur it sees each just once."""
    if len(cells) < 8 * _FEW or len(pc.unique(cells[: 8 * _FEW])) > 2 * _FEW:
        return function(cells)
    coded = pc.dictionary_encode(cells)
    found = function(coded.dictionary)
    return cells if found.equals(coded.dictionary) else found.take(coded.indices)


def plain(cells: pa.Array) -> pa.Array | None:
    """The cells as floats if all are finite and need no tidying, which is the quick case."""
    try:
        if len(cells) > _FEW:  # Arrow words an error for every cell that fails
            pc.cast(cells[:_FEW], pa.float64())
        values = pc.cast(cells, pa.float64())
    except pa.ArrowInvalid:
        return None
    return values if np.isfinite(values.to_numpy(zero_copy_only=False)).all() else None


def fit(cells: pa.Array, mark: str) -> pa.Array:
    """Which tidy cells are numbers where `mark` is the decimal mark."""
    return of_each(lambda some: pc.match_substring_regex(some, _PATTERNS[mark]), cells)


def parse(cells: pa.Array, mark: str | None) -> pa.Array:
    """Tidy cells as floats, with null for any that is no number. Without `mark`, commas are not."""
    good = fit(cells, mark or ".")
    if mark is None:
        good = pc.and_not(good, pc.match_substring(cells, ","))
    digits = pc.replace_substring(pc.if_else(good, cells, None), "\u2212", "-")
    digits = pc.replace_substring_regex(digits, f"{_ORNAMENT}|[{_OTHER[mark or '.']}{_SPACES}]", "")
    digits = pc.replace_substring(digits, ",", ".")
    # A spreadsheet shows the number 0.45 as 45%.
    share = pc.ends_with(cells, "%")
    values = pc.cast(digits, pa.float64())
    return pc.if_else(share, pc.divide(values, 100.0), values)
