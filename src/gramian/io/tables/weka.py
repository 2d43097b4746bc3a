"""ARFF, the format of Weka and OpenML."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from gramian.io.dataset import Request
from gramian.io.tables.grid import Table
from gramian.io.text.unpacking import open_text

if TYPE_CHECKING:
    import pyarrow as pa

SUFFIXES = (".arff",)

_BLOCK_CELLS = 2**19
_BLOCK_CHARACTERS = 2**22
_OPENING = re.compile(rb"(\xef\xbb\xbf)?(\s|%[^\r\n]*+)*+@relation\s", re.IGNORECASE)
_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)", re.IGNORECASE)
_BEFORE_COMMENT = re.compile(rf"(?:{_QUOTED}|[^%])*+")

# Dates are declared in the letters of Java's SimpleDateFormat.
_DATE_FIELDS = {
    "yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d",
    "d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "ss": "%S", "SSS": "%f",
    "a": "%p", "EEEE": "%A", "EEE": "%a", "Z": "%z", "X": "%z", "XX": "%z", "XXX": "%z",
}  # fmt: skip


def recognises(head: bytes) -> bool:
    return _OPENING.match(head) is not None


def read(path: Path, request: Request) -> Table:
    def blocks() -> Iterator[pa.Table]:
        import pyarrow as pa

        with _decoding(path, request) as (columns, quick, rows):
            yield from quick
            while block := list(islice(rows, max(1, _BLOCK_CELLS // len(columns)))):
                cells = zip(columns.values(), zip(*block, strict=True), strict=True)
                yield pa.table([convert(values) for convert, values in cells], list(columns))

    with _decoding(path, request) as (columns, _, _):
        return Table.from_columns(list(columns), blocks)


@contextmanager
def _decoding(
    path: Path, request: Request
) -> Iterator[tuple[dict[str, Any], Iterator[pa.Table], Iterator[Any]]]:
    """Each attribute's name with what makes its values an Arrow array; the first rows, in blocks,
    for as long as they are plain CSV; and then the other rows."""
    import arff

    columns: dict[str, Any] = {}
    number, line = 0, ""
    unread: deque[str] = deque()

    def quick(file: IO[str], attributes: list[Any]) -> Iterator[pa.Table]:
        nonlocal number
        while block := file.readlines(_BLOCK_CHARACTERS):
            if (table := _as_csv("".join(block), attributes)) is None:
                unread.extend(block)
                return
            number += len(block)
            yield table

    def lines(file: IO[str]) -> Iterator[str]:
        nonlocal number, line
        while line := unread.popleft() if unread else file.readline():
            number, line = number + 1, line.strip()
            if "%" in line:
                line = _BEFORE_COMMENT.match(line)[0].strip()  # type: ignore[index]
            yield _declaration(line, columns) if line.startswith("@") and in_header else line

    with open_text(path, request.encoding) as file:
        try:
            in_header = True
            found = arff.load(lines(file), return_type=arff.DENSE_GEN)
            in_header = False
            yield columns, quick(file, found["attributes"]), found["data"]
        except arff.ArffException as error:
            remedies = {
                arff.BadNominalValue: "has a value that its attribute does not list",
                arff.BadNumericalValue: "has a word for a numeric attribute",
                arff.BadDataFormat: f"does not have the {len(columns)} values declared",
            }
            fault = remedies.get(type(error), "is not laid out as @relation, @attribute and @data")
            raise ValueError(f"line {number} ({line[:60]!r}) {fault}; correct it") from error


def _as_csv(text: str, attributes: list[Any]) -> pa.Table | None:
    """Rows of numbers and listed values without quotes, which Arrow reads ten times as fast."""
    import pyarrow as pa
    from pyarrow import csv

    listed = {name: set(kind) for name, kind in attributes if isinstance(kind, list)}
    if any(kind == "STRING" for _, kind in attributes) or any(mark in text for mark in "'\"%{\\"):
        return None
    types = {name: pa.string() if name in listed else pa.float64() for name, _ in attributes}
    try:
        table = csv.read_csv(
            pa.py_buffer(text.encode()),
            csv.ReadOptions(column_names=list(types), block_size=max(2**19, 2**9 * len(types))),
            convert_options=csv.ConvertOptions(
                column_types=types, null_values=["?", ""], strings_can_be_null=True
            ),
        )
    except pa.ArrowInvalid:
        return None
    columns = dict(zip(types, table.columns, strict=True))
    for name, allowed in listed.items():
        columns[name] = coded = columns[name].combine_chunks().dictionary_encode()
        if not allowed.issuperset(coded.dictionary.to_pylist()):
            return None
    return pa.table(columns)


def _declaration(line: str, columns: dict[str, Any]) -> str:
    """Add an attribute to `columns`, and declare it in a form that the library reads rightly.

    The library knows no dates or ranges, cuts the fractions off integers, and needs single spaces.
    """
    import pyarrow as pa

    if line.lower().startswith("@relation"):
        return "@relation table"
    if not (match := _ATTRIBUTE.fullmatch(line)):
        return line if line.lower().startswith("@data") else ""
    name, kind = _unquoted(match[1]), match[2]
    word = re.split(r"[\s\[]", kind)[0].lower()
    if name in columns:
        raise ValueError(f"more than one attribute is named {name!r}; rename them")
    if kind.startswith("{"):
        columns[name] = lambda values: pa.array(values, pa.string()).dictionary_encode()
    elif word in ("numeric", "real", "integer"):
        columns[name], kind = lambda values: pa.array(values, pa.float64()), "numeric"
    elif word == "string":
        columns[name], kind = lambda values: pa.array(values, pa.string()), word
    elif word == "date":
        columns[name], kind = _date_reader(name, _unquoted(kind[4:].strip())), "string"
    else:
        raise ValueError(
            f"the attribute {name!r} is {kind!r}; make it numeric, nominal, string or date"
        )
    return f"@attribute a{len(columns)} {kind}"


def _unquoted(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text[1:-1]) if re.fullmatch(_QUOTED, text) else text


def _date_reader(name: str, declared: str) -> Callable[[Iterable[str | None]], pa.Array]:
    import pyarrow as pa

    pattern = re.sub(
        r"'([^']*)'|([A-Za-z])\2*",
        lambda run: run[1] if run[2] is None else _DATE_FIELDS.get(run[0], run[0]),
        declared,
    )

    # Python needs a year with a day. Only a leap year has every day.
    year = " 1904" if "%d" in pattern and "%y" not in pattern.lower() else ""

    def parse(text: str) -> datetime:
        try:
            if not pattern:
                return datetime.fromisoformat(text)
            return datetime.strptime(text + year, pattern + (year and " %Y"))
        except ValueError, re.error:
            raise ValueError(
                f"{text!r} in {name!r} is not a date of the form {declared or 'ISO 8601'}; "
                "correct the value or the declaration"
            ) from None

    return lambda values: pa.array(
        [parse(text) if text else None for text in values], pa.timestamp("us")
    )
