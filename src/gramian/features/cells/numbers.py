"""Numbers as people write them. Cells are Arrow strings."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gramian.features.cells.marks import of_each

# The top of a count, such as 3+. Among other numbers it is its bound.
OPEN_TOP = r"(?i)^(?:(?:≥|>=) ?([0-9]+)|([0-9]+)(?: ?\+| or more))$"

_SPACES = " '\u2019\u00a0\u202f\u2009"
_MINUS = "[-\u2212]"
_FEW = 256  # cells that show what a long column is like
_OTHER = {".": ",", ",": "."}


def _pattern(mark: str) -> str:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{_OTHER[mark]}{_SPACES}][0-9]{{3}})+)"
    digits = rf"(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?"
    before, after = "(?:[$€£¥] ?)?", f"(?:[{_SPACES}]?[$€£¥₽%])?"
    # Accounts write a negative as (2.16) or 2.16-. But 5,- is a price without cents.
    forms = (
        rf"(?:\+|{_MINUS})?[$€£¥]?{digits}",
        rf"\( ?{before}{digits}{after} ?\)",
        rf"(?:{whole}|{whole}?[{mark}][0-9]+){after} ?{_MINUS}",
    )
    return f"^{before}(?:{'|'.join(forms)}){after}$"


_PATTERNS = {mark: _pattern(mark) for mark in _OTHER}
_MATCHERS = {mark: re.compile(pattern).match for mark, pattern in _PATTERNS.items()}


def looks_like_number(cell: str, marks: str = ".,") -> bool:
    """Tell whether a cell is a number under any of these decimal marks.

    Returns
    -------
    bool

    Examples
    --------
    >>> looks_like_number("(1,5)"), looks_like_number("1,5", ".")
    (True, False)
    """
    return any(_MATCHERS[mark](cell) for mark in marks)


def plain(cells: pa.Array) -> pa.Array | None:
    """Read cells that are all finite and need no tidying, which is the quick case.

    Returns
    -------
    pyarrow.DoubleArray or None
        None for any other cells.

    Examples
    --------
    >>> plain(pa.array(["1.5", "2e3"])).to_pylist()
    [1.5, 2000.0]
    """
    try:
        if len(cells) > _FEW:  # Arrow words an error for every cell that fails
            pc.cast(cells[:_FEW], pa.float64())
        values = pc.cast(cells, pa.float64())
    except pa.ArrowInvalid:
        return None
    return values if np.isfinite(values.to_numpy(zero_copy_only=False)).all() else None


def fit(cells: pa.Array, mark: str) -> pa.Array:
    """Tell which tidy cells are numbers where `mark` is the decimal mark.

    Returns
    -------
    pyarrow.BooleanArray

    Examples
    --------
    >>> fit(pa.array(["1,5", "1.5"]), ",").to_pylist()
    [True, False]
    """
    return of_each(lambda some: pc.match_substring_regex(some, _PATTERNS[mark]), cells)


def parse(cells: pa.Array, mark: str | None) -> pa.Array:
    """Read tidy cells as floats. Without a decimal `mark`, a cell with a comma is no number.

    Returns
    -------
    pyarrow.DoubleArray
        With null for each cell that is no number.

    Examples
    --------
    >>> parse(pa.array(["(2.16)", "45%", "3+", "many"]), ".").to_pylist()
    [-2.16, 0.45, 3.0, None]
    """
    good = fit(cells, mark or ".")
    if good.false_count:
        cells = pc.replace_substring_regex(cells, OPEN_TOP, r"\1\2")
        good = fit(cells, mark or ".")
    if mark is None:
        good = pc.and_not(good, pc.match_substring(cells, ","))
    digits = pc.replace_substring(pc.if_else(good, cells, None), "\u2212", "-")
    digits = pc.replace_substring_regex(digits, f"[$€£¥₽%{_OTHER[mark or '.']}{_SPACES}]", "")
    if pc.or_(pc.starts_with(digits, "("), pc.ends_with(digits, "-")).true_count:
        digits = pc.replace_substring_regex(digits, r"^\((.*)\)$|^(.*)-$", r"-\1\2")
    values = pc.cast(pc.replace_substring(digits, ",", "."), pa.float64())
    # A spreadsheet shows the number 0.45 as 45%.
    return pc.if_else(pc.match_substring(cells, "%"), pc.divide(values, 100.0), values)
