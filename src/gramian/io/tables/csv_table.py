"""Text tables: their separator, and their cells a block at a time."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import chain, islice, repeat
from pathlib import Path

from gramian.io.dataset import Request
from gramian.io.tables.grid import HEAD_ROWS, Block, Body, Table, block_of_lines
from gramian.io.tables.quotes import (
    MAX_ROW_BYTES,
    check_quotes,
    count_lines,
    may_follow_spaces,
    whole_rows,
)
from gramian.io.text.decoding import is_number
from gramian.io.text.unpacking import read_blocks

SUFFIXES = (".csv", ".tsv")

# In order of preference. Commas and spaces also occur in the cells of files split by the others.
_SEPARATORS = "\t;|, "
_NAMED = {"comma": ",", "semicolon": ";", "pipe": "|", "space": " ", "tab": "\t", "\\t": "\t"}
_FIRST_BYTES, _BLOCK_BYTES = 2**18, 2**23
_DIALECT_ROWS = 100
_REMARKS = ("#", "```")
_QUICK_MISSING = ["", "NA", "?", "NaN", "nan", "N/A", "NULL", "null"]


def recognises(head: bytes) -> bool:
    """Text with a separator in its first lines, other than ARFF, JSON and markup."""
    if head.startswith((b"\xff\xfe", b"\xfe\xff")):
        head = head.replace(b"\0", b"")
    head = head.lstrip()
    if b"\0" in head or head.startswith((b"%", b"@", b"{", b"[", b"<")):
        return False
    lines = head.splitlines()[:_DIALECT_ROWS]
    spaced = Counter(len(line.split()) for line in lines).most_common(1)
    if spaced and spaced[0][0] > 1 and 2 * spaced[0][1] > len(lines):
        return True
    if lines and all(is_number(line.decode("latin-1")) for line in lines[1:] or lines):
        return True  # the only feature of a later file
    return any(mark in line for line in lines for mark in _SEPARATORS.strip(" ").encode())


def read(path: Path, request: Request) -> Table:
    top = b""
    for text in read_blocks(path, request.encoding, repeat(_FIRST_BYTES), MAX_ROW_BYTES):
        top += text
        if top.count(b"\n") > _DIALECT_ROWS or len(top) > _BLOCK_BYTES:
            break
    if b"\0" in top:
        raise ValueError(
            "it holds zero bytes, so it is not plain text; save it as UTF-8, or name its "
            "encoding, as in --encoding utf-16-le"
        )
    separator = _given_separator(request.separator) or _find_separator(top, request)
    if b'"' in top:  # The lines above the body are in no block.
        texts = read_blocks(path, request.encoding, repeat(len(top)), MAX_ROW_BYTES)
        top = next(whole_rows(texts, separator))
        lines = top.split(b"\n", HEAD_ROWS)[:-1]
        widths = Counter(line.count(separator.encode()) + 1 for line in lines)
        check_quotes(top, separator, widths.most_common(1)[0][0], 1)
    head = list(islice(_rows(top, separator, 1), HEAD_ROWS))
    # R quotes the numbers that name its rows, and leaves their column out of the header.
    mark = re.escape(separator)
    numbered = re.match(rf'".*\n"\d+"{mark}(.*"{mark})?[^"]'.encode(), top)
    if numbered and len(head) > 1 and len(head[0][1]) == len(head[1][1]) - 1:
        head[0][1].insert(0, "")
    blocks = partial(_blocks, path, request.encoding, separator)
    return Table(blocks, head=head, separator=separator)


def _given_separator(given: str | None) -> str | None:
    if given is None:
        return None
    separator = _NAMED.get(given.lower(), given)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise ValueError(
            f"--separator takes one ASCII character other than a quote, or {', '.join(_NAMED)}, "
            f"not {given!r}"
        )
    return separator


def _find_separator(top: bytes, request: Request) -> str:
    """The separator under which most rows have the same number of cells."""
    samples: dict[str, list[list[str]]] = {}
    for separator in _SEPARATORS:
        samples[separator] = []
        # Only the first row matters under a separator that never occurs. Tabs count as spaces.
        occurs = separator.encode() in top or (separator == " " and b"\t" in top)
        with suppress(ValueError):
            for _, cells in islice(_rows(top, separator, 1), _DIALECT_ROWS if occurs else 1):
                samples[separator].append(cells)
    names = request.like and request.like.feature_names
    names = names and list({re.sub(r"\[\d+\]$", "", name) for name in names})  # items of a vector
    if names and samples["\t"][:1] == [names]:  # a lone column, whose commas separate nothing
        return "\t"

    def agreeing(separator: str) -> int:
        widths = Counter(len(cells) for cells in samples[separator] if len(cells) > 1)
        return max(widths.values(), default=0)

    best = max(_SEPARATORS, key=agreeing)
    if best == "," and agreeing(" ") == agreeing(",") > 0:
        last = samples[" "][-1]  # In "1,5 2,5 a" the commas are decimal.
        decimal = [
            is_number(cell.replace(",", ".")) and cell[-1] != "," for cell in last if "," in cell
        ]
        if len(decimal) and all(decimal) and "," not in last:
            return " "
    # Words have spaces too, so spaces must split nearly every row, and no quoted cells.
    other = max(_SEPARATORS.strip(" "), key=agreeing)
    quoted = any(mark.encode() in top for mark in (f'{other}"', f'"{other}')) and agreeing(
        other
    ) >= 0.8 * len(samples[other])
    if best == " " and (quoted or agreeing(" ") < 0.8 * len(samples[" "]) - 1):
        best = other
    return best if agreeing(best) else ","


def _rows(text: bytes, separator: str, first_line: int) -> Iterator[tuple[int, list[str]]]:
    """Each row with the number of its first line. This is slow, and takes rows of any length."""
    lines: Iterator[str] = map(bytes.decode, io.BytesIO(text))
    if separator == " ":
        lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = first_line
    try:
        for cells in reader:
            if len(cells) > 1 or (cells and (cells[0].strip() or b'""' in text)):
                yield line, cells
            line = first_line + reader.line_num
    except csv.Error as error:
        raise ValueError(f"line {line} is not CSV ({error}); correct it") from error


def _blocks(path: Path, encoding: str | None, separator: str, body: Body) -> Iterator[Block]:
    """Each block is parsed while the next is read and the one before it is used."""
    with ThreadPoolExecutor(1) as pool:
        waiting = None
        for text, line in _numbered_texts(path, encoding, separator, body):
            ready, waiting = waiting, pool.submit(_block, text, separator, line, body)
            if ready is not None:
                yield ready.result()
        if waiting is not None:
            yield waiting.result()


def _numbered_texts(
    path: Path, encoding: str | None, separator: str, body: Body
) -> Iterator[tuple[bytes, int]]:
    # Each block costs some calls a column, so a wide table starts with a larger one.
    first = _FIRST_BYTES * max(1, body.width // 64)
    sizes = chain((min(first << n, _BLOCK_BYTES) for n in (0, 2, 4)), repeat(_BLOCK_BYTES))
    line = 1
    for text in whole_rows(read_blocks(path, encoding, sizes, MAX_ROW_BYTES), separator):
        while line < body.line and text:
            text, line = text.partition(b"\n")[2], line + 1
        if text:
            yield text, line
            line += count_lines(text)


def _block(text: bytes, separator: str, line: int, body: Body) -> Block:
    import pyarrow as pa

    def place(row: int) -> str:
        return f"line {next(islice(_rows(text, separator, line), row, None))[0]}"

    quoted = b'"' in text
    # Arrow takes a quote after a space as part of the cell.
    if body.width > 1 and not (quoted and (separator == " " or may_follow_spaces(text, separator))):
        regular = text
        if separator == " ":
            regular = b"\n".join(b" ".join(row.split()) for row in text.split(b"\n"))
        for numbers in (body.numbers, set()) if body.numbers else (set(),):
            with suppress(pa.ArrowInvalid):
                columns = _parse(regular, separator, quoted, body, numbers)
                # As numbers, a blank row could not be told from a row of NA.
                if not numbers or not all(columns[at].null_count for at in numbers):
                    if quoted:
                        check_quotes(text, separator, body.width, line, len(columns[0]))
                    return Block(columns, place)
    if quoted:
        check_quotes(text, separator, body.width, line)
    rows = [
        (number, cells)
        for number, cells in _rows(text, separator, line)
        if len(cells) == body.width
        or (any(map(str.strip, cells)) and not cells[0].startswith(_REMARKS))
    ]
    for number, cells in rows:
        if len(cells) < body.width or any(map(str.strip, cells[body.width :])):
            raise ValueError(
                f"line {number} has {len(cells)} cells, but the table has {body.width} columns; "
                "remove notes and give every row the same columns, or name the --separator"
            )
    return block_of_lines(rows, body.width)


def _parse(text: bytes, separator: str, quoted: bool, body: Body, numbers: set[int]) -> list:
    import pyarrow as pa
    from pyarrow import csv as arrow_csv

    types = {str(at): pa.float64() if at in numbers else pa.string() for at in range(body.width)}
    table = arrow_csv.read_csv(
        pa.py_buffer(text),
        arrow_csv.ReadOptions(column_names=list(types), block_size=max(2**19, 2**9 * body.width)),
        arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=quoted),
        arrow_csv.ConvertOptions(
            column_types=types,
            null_values=_QUICK_MISSING,
            decimal_point=body.decimal,
            check_utf8=False,
        ),
    )
    return [
        column if at in numbers else column.combine_chunks()
        for at, column in enumerate(table.columns)
    ]
