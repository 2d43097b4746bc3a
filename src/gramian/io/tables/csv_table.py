"""Text tables: their separator, and their cells a block at a time."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from gramian.io.dataset import Request
from gramian.io.tables.grid import HEAD_ROWS, Block, Body, Table, block_of_lines, check_unpacked
from gramian.io.text.decoding import is_number, utf8_pieces
from gramian.io.text.unpacking import open_unpacked

SUFFIXES = (".csv", ".tsv")
MAX_ROW_BYTES = 2**26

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
    for text in _texts(path, request.encoding, _SEPARATORS):
        top += text
        if top.count(b"\n") > _DIALECT_ROWS or len(top) > _BLOCK_BYTES:
            break
    if b"\0" in top:
        raise ValueError(
            "it holds zero bytes, so it is not plain text; save it as UTF-8, or name its "
            "encoding, as in --encoding utf-16-le"
        )
    separator = _given_separator(request.separator) or _find_separator(top, request)
    # The lines above the body are in no block.
    if b'"' in top:
        widths = Counter(line.count(separator.encode()) + 1 for line in top.splitlines())
        _check_quotes(top, separator, widths.most_common(1)[0][0], 1)
    head = list(islice(_rows(top, separator, 1), HEAD_ROWS))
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
    # Words have spaces too, so spaces must split nearly every row.
    if best == " " and agreeing(" ") < 0.8 * len(samples[" "]) - 1:
        best = max(_SEPARATORS.strip(" "), key=agreeing)
    return best if agreeing(best) else ","


def _texts(path: Path, encoding: str | None, separators: str, width: int = 1) -> Iterator[bytes]:
    """The file as UTF-8 with plain line ends, in pieces that end where a row does."""
    pieces: list[bytes] = []
    size, wanted, total, stored = 0, _FIRST_BYTES, 0, path.stat().st_size
    # Each block costs some calls a column, so a wide table starts with a larger one.
    wanted = min(max(wanted, width * _FIRST_BYTES // 64), _BLOCK_BYTES)
    with open_unpacked(path) as file:
        for piece in utf8_pieces(file, encoding):
            pieces.append(piece)
            size += len(piece)
            if size < wanted or piece.endswith(b"\r"):
                continue
            if (total := total + size) > 3 * stored:  # more than a change of encoding explains
                check_unpacked(total)
            text = _plain_ends(b"".join(pieces))
            end = _last_row_end(text, separators)
            pieces, size, wanted = [text[end:]], 0, min(4 * wanted, _BLOCK_BYTES)
            if end:
                yield text[:end]
            elif len(text) > MAX_ROW_BYTES:
                if b"\n" in text:  # the caller can name the line of a quote that stays open
                    yield text[: text.rfind(b"\n") + 1]
                raise ValueError(
                    f"it has a row of more than {MAX_ROW_BYTES >> 20} MiB, which is the limit; "
                    "check that its quotes pair up"
                )
    if rest := _plain_ends(b"".join(pieces)):
        yield rest if rest.endswith(b"\n") else rest + b"\n"


def _plain_ends(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _last_row_end(text: bytes, separators: str) -> int:
    end = text.rfind(b"\n") + 1
    while (opening := _open_quote(text, end, separators)) is not None:
        end = text.rfind(b"\n", 0, opening) + 1
    return end


def _open_quote(text: bytes, end: int, separators: str) -> int | None:
    """Where a cell starts that is still inside its quotes at `end`."""
    if text.find(b'"', 0, end) < 0 or text.count(b'"', 0, end) % 2 == 0:
        return None
    # A quote within a cell, as in 5" disk, opens nothing.
    quoted = re.compile(rf'(?<![^\n {separators}])"(?:[^"]++|"")*+("?)'.encode())
    return next((m.start() for m in quoted.finditer(text, 0, end) if not m[1]), None)


def _check_quotes(text: bytes, separator: str, width: int, line: int) -> None:
    """Refuse a cell of several lines that is really the rows between two stray quotes."""
    ends = re.escape("\n" + separator + "\t" * (separator == " "))
    one_line = rf'(?: *+"[^"\n]*+(?:""[^"\n]*+)*+"|(?! *+"))[^{ends}]*+[{ends}]'
    several = rf' *+"([^"]*+(?:""[^"]*+)*+)(?:(")[ \t]*(?=[{ends}]))?'
    for cell in re.finditer(f"(?:{one_line})*+(?:{several})?".encode(), text):
        if cell[1] is None:
            continue
        start, end = text.rfind(b"\n", 0, cell.start(1)) + 1, text.find(b"\n", cell.end())
        if not cell[2] or _are_rows(text[start:end], separator, width):
            line += text.count(b"\n", 0, start)
            raise ValueError(f"line {line} opens a quote that is never closed; correct it")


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
    line = 1
    for text in _texts(path, encoding, separator, body.width):
        while line < body.line and text:
            text, line = text.partition(b"\n")[2], line + 1
        if _open_quote(text, len(text), separator) is not None:
            _check_quotes(text, separator, body.width, line)
        if text:
            yield text, line
            line += int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))


def _block(text: bytes, separator: str, line: int, body: Body) -> Block:
    import pyarrow as pa

    def place(row: int) -> str:
        return f"line {next(islice(_rows(text, separator, line), row, None))[0]}"

    quoted = b'"' in text
    # Arrow takes a quote after a space as part of the cell.
    if body.width > 1 and not (quoted and (separator == " " or f'{separator} "'.encode() in text)):
        regular = text
        if separator == " ":
            regular = b"\n".join(b" ".join(row.split()) for row in text.split(b"\n"))
        for numbers in (body.numbers, set()) if body.numbers else (set(),):
            with suppress(pa.ArrowInvalid):
                columns = _parse(regular, separator, quoted, body, numbers)
                # As numbers, a blank row could not be told from a row of NA.
                if not numbers or not all(columns[at].null_count for at in numbers):
                    if quoted and len(columns[0]) < text.count(b"\n"):
                        _check_quotes(text, separator, body.width, line)
                    return Block(columns, place)
    if quoted:
        _check_quotes(text, separator, body.width, line)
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
                "remove notes, and give every row the same columns"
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
