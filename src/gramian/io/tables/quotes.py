"""The quotes of a text table: where they let a row end, and whether any is a stray.

CSV parsers take whatever follows an opening quote as one cell, and so lose rows in silence.
"""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from gramian.io.text.decoding import is_number

MAX_ROW_BYTES = 2**26

_TAIL_BYTES = 2**14
_QUOTE, _LINE_END = b'"\n'
_INSIDE = r'[^"]*+(?:""[^"]*+)*+'


def whole_rows(
    blocks: Iterable[bytes], separator: str, longest: int = MAX_ROW_BYTES
) -> Iterator[bytes]:
    """Blocks of whole lines, cut again so that none ends inside quotes.

    If a quote stays open, the last block ends inside it, for `check_quotes` to name the line.
    """
    rest = b""
    for block in blocks:
        text = rest + block
        end = _last_row_end(text, separator)
        if end:
            yield text[:end]
        if len(rest := text[end:]) > longest:
            yield rest
            raise ValueError(f"it has a row of more than {longest >> 20} MiB, which is the limit")
    if rest:
        yield rest


def check_quotes(text: bytes, separator: str, width: int, line: int, n_rows: int = 0) -> None:
    """Refuse a quote that is never closed, and a cell that is really the rows between two strays.

    `text` starts at `line` of a table with `width` columns, and may be known to have `n_rows`.
    """
    if n_rows == count_lines(text) and _last_row_end(text, separator) == len(text):
        return
    ends = _cell_ends(separator)
    one_line = rf'(?: *+"[^"\n]*+(?:""[^"\n]*+)*+"|(?! *+"))[^{ends}]*+[{ends}]'
    several = rf' *+"({_INSIDE})(?:(")[ \t]*(?=[{ends}]))?'
    cells = re.compile(f"(?:{one_line})*+(?:{several})?".encode())
    for first, last in _suspect_spans(text, separator, width):
        for cell in cells.finditer(text, first, last):
            if cell[1] is None:
                continue
            start, end = text.rfind(b"\n", 0, cell.start(1)) + 1, text.find(b"\n", cell.end())
            if not cell[2] or _are_rows(text[start:end], separator, width):
                line += text.count(b"\n", 0, start)
                raise ValueError(f"line {line} opens a quote that is never closed; correct it")


def may_follow_spaces(text: bytes, separator: str) -> bool:
    """Whether there could be a space between a separator and the quote that opens a cell."""
    codes = np.frombuffer(text, np.uint8)
    is_quote = codes == _QUOTE
    if not (is_quote[1:] & (codes[:-1] == ord(" "))).any():
        return False
    return not _stand_at_edges(codes, np.flatnonzero(is_quote), separator)


def count_lines(text: bytes) -> int:
    """Several times as fast as `bytes.count`."""
    parts = np.array_split(np.frombuffer(text, np.uint8), 1 + len(text) // 2**17)  # in the cache
    return sum(int(np.count_nonzero(part == _LINE_END)) for part in parts)


def _cell_ends(separator: str) -> str:
    return re.escape("\n" + separator + "\t" * (separator == " "))


def _last_row_end(text: bytes, separator: str) -> int:
    if b'"' not in text:
        return len(text)
    ends = _cell_ends(separator)
    # A quote within a cell, as in 5" disk, opens nothing.
    cell = rf'(?: *+"{_INSIDE}"|(?! *+"))[^{ends}]*+'
    rows = re.compile(rf'(?:[^"]*\n|{cell}(?:(?!\n)[{ends}]{cell})*+\n)*+'.encode())
    # Nothing is open after a lone quote that follows a letter, so the scan may start there.
    closing = re.compile(rf'[^{ends} "]"[{ends}]'.encode())
    if known := closing.search(text, max(0, len(text) - _TAIL_BYTES)):
        end = rows.match(text, known.end()).end()  # type: ignore[union-attr]
        if end > known.end():
            return end
    return rows.match(text).end()  # type: ignore[union-attr]


def _suspect_spans(text: bytes, separator: str, width: int) -> Iterable[tuple[int, int]]:
    """The stretches of whole rows that are worth checking cell by cell, which is slow."""
    codes = np.frombuffer(text, np.uint8)
    marks = np.flatnonzero((codes == _QUOTE) | (codes == _LINE_END) | (codes == ord(separator)))
    kinds = codes[marks]
    is_quote = kinds == _QUOTE
    if not _stand_at_edges(codes, marks[is_quote], separator):
        return [(0, len(text))]
    ends = np.flatnonzero(kinds == _LINE_END)
    n_quotes = np.cumsum(is_quote, dtype=np.int32)[ends]
    n_separators = np.diff(ends - n_quotes, prepend=-1) - 1
    filled = np.diff(marks[ends], prepend=-1) > 1
    ends, joined = marks[ends[filled]], n_quotes[filled] & 1 == 1
    # Two strays join neighbouring lines that each have the table's shape.
    shaped = (n_separators[filled] == width - 1) | (separator == " ")
    suspects = ends[:-1][joined[:-1] & shaped[:-1] & shaped[1:]]
    starts = np.append(0, ends[~joined] + 1)
    rows = np.unique(np.searchsorted(starts, suspects, "right"))
    return zip(starts[rows - 1].tolist(), starts[rows].tolist(), strict=True)


def _stand_at_edges(codes: np.ndarray, quotes: np.ndarray, separator: str) -> bool:
    """Whether the quotes open and close cells in turn. A doubled one closes and opens again."""
    is_edge = np.zeros(256, bool)
    is_edge[[_QUOTE, _LINE_END, ord(separator)]] = True
    beside = np.append(codes[quotes[::2] - 1], codes[quotes[1::2] + 1])
    return len(quotes) % 2 == 0 and bool(is_edge[beside].all())


def _are_rows(text: bytes, separator: str, width: int) -> bool:
    """Whether nearly every line has the table's shape, and more do than would in prose."""
    lines = [line for line in text.replace(b'"', b"").decode().split("\n") if line.strip()]
    split = (line.split(None if separator == " " else separator) for line in lines)
    rows = [cells for cells in split if len(cells) == width]
    if len(rows) < max(2, 0.9 * len(lines)):
        return False
    numbers = ([is_number(cell.strip().replace(",", ".")) for cell in row] for row in rows)
    n_numeric = sum(map(all, zip(*numbers, strict=True)))
    return (width > 1 and len(rows) >= 10) or n_numeric * len(rows) > 2
