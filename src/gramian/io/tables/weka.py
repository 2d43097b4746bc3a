"""ARFF, the format of Weka and OpenML, and KEEL's dialect of it."""

import io
import re
from collections.abc import Iterator
from copy import replace
from functools import partial
from itertools import batched, chain
from pathlib import Path
from typing import TYPE_CHECKING

from gramian.io.dataset import Request
from gramian.io.tables.grid import Table
from gramian.io.tables.weka_header import (
    QUOTED,
    Attribute,
    Header,
    read_header,
    split_values,
    without_comment,
)
from gramian.io.text.unpacking import read_blocks

if TYPE_CHECKING:
    import pyarrow as pa

SUFFIXES = (".arff",)

_BLOCK_CELLS = 2**19
_OPENING = re.compile(rb"[\x80-\xff]{0,3}(\s|%[^\r\n]*+)*+@(relation|attribute)\s", re.IGNORECASE)
_STRICT_ROW = re.compile(rf"""(?:[^'" \t]++|{QUOTED}|(?<=,)\s++|\s++(?=,))*+""")
_KEEL_NULL = re.compile(rb"<null>(?<![^\s,]<null>)(?=[\s,])", re.IGNORECASE)
_COMMENT_LINE = re.compile(rb"\n%.*")


def recognises(head: bytes) -> bool:
    return _OPENING.match(head.replace(b"\0", b"")) is not None


def read(path: Path, request: Request) -> Table:
    header, _ = read_header(read_blocks(path, request.encoding))
    names = [attribute.name for attribute in header.attributes]
    table = Table.from_columns(names, partial(_blocks, path, request.encoding))
    return replace(table, roles=header.roles)


def _blocks(path: Path, encoding: str | None) -> Iterator[pa.Table]:
    header, texts = read_header(read_blocks(path, encoding))
    line = header.data_line
    lists_null = any("<null>" in attribute.values for attribute in header.attributes)
    for text in texts:
        if b"<" in text and not lists_null:
            text = _KEEL_NULL.sub(b"?", text)
        if (table := _as_csv(text, header.attributes)) is None:
            yield from _as_arff(text, header, line)
        elif table.num_rows:
            yield table
        line += text.count(b"\n")


def _as_csv(text: bytes, attributes: list[Attribute]) -> pa.Table | None:
    """Rows of numbers and listed values, which Arrow reads ten times as fast as the ARFF library.

    Whatever Arrow takes otherwise than ARFF means it is neither a number nor in a list.
    """
    import pyarrow as pa
    from pyarrow import compute, csv

    if any(attribute.kind in ("string", "date") for attribute in attributes):
        return None
    if b"%" in text:
        text = _COMMENT_LINE.sub(b"", b"\n" + text)
    types = {one.name: pa.string() if one.values else pa.float64() for one in attributes}
    quote = next((mark for mark in "'\"" if mark.encode() in text), False)
    try:
        table = csv.read_csv(
            pa.py_buffer(text),
            csv.ReadOptions(column_names=list(types), block_size=max(2**19, 2**9 * len(types))),
            csv.ParseOptions(quote_char=quote),
            csv.ConvertOptions(
                column_types=types,
                null_values=["?", " ?", ""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    columns = table.columns
    for at, attribute in enumerate(attributes):
        if attribute.values:
            cells = columns[at].combine_chunks()
            if not quote and b" " in text:
                cells = compute.ascii_trim_whitespace(cells)
            columns[at] = attribute.coded(cells)
            if columns[at].null_count > cells.null_count:
                return None
    return pa.table(columns, list(types))


def _as_arff(text: bytes, header: Header, first_line: int) -> Iterator[pa.Table]:
    import arff
    import pyarrow as pa

    attributes, number, line = header.attributes, first_line, ""

    def rows() -> Iterator[str]:
        nonlocal number, line
        for number, line in enumerate(io.StringIO(text.decode()), first_line):  # noqa: B007
            if (line := without_comment(line)) and line.lower() != "@end":
                yield _strict(line, len(attributes))

    try:
        found = arff.load(chain(header.strict_lines(), rows()), return_type=arff.DENSE_GEN)
        for block in batched(found["data"], max(1, _BLOCK_CELLS // len(attributes)), strict=False):
            columns = zip(attributes, zip(*block, strict=True), strict=True)
            yield pa.table({one.name: one.to_array(values) for one, values in columns})
    except arff.ArffException as error:
        faults = {
            arff.BadNominalValue: "has a value that its attribute does not list",
            arff.BadNumericalValue: "has a word for a numeric attribute",
            arff.BadDataFormat: f"does not have the {len(attributes)} values declared",
        }
        fault = faults.get(type(error), "has a weight, or a quote or a brace out of place")
        raise ValueError(f"line {number} ({line[:60]!r}) {fault}; correct it") from error


def _strict(row: str, width: int) -> str:
    """The row with a comma between values. Weka also takes spaces, and a comma at the end."""
    if row.startswith("{") and row.endswith("}") and "," not in row:
        pairs = batched(split_values(row[1:-1], r"\s"), 2, strict=False)
        return "{" + ",".join(map(" ".join, pairs)) + "}"
    if row.startswith("{") or (row.count(",") == width - 1 and _STRICT_ROW.fullmatch(row)):
        return row
    for values in split_values(row), split_values(row.rstrip(", \t")), split_values(row, r"\s"):
        if len(values) == width:
            return ",".join(values)
    return row
