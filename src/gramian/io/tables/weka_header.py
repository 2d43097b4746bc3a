"""The declarations at the top of an ARFF or KEEL file.

The ARFF library knows no dates or ranges, cuts the fractions off integers, and takes each
declaration in one spelling only.
"""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from typing import TYPE_CHECKING, Any

from gramian.io.dataset import fold_name, listing, locate_columns
from gramian.io.tables.roles import Roles

if TYPE_CHECKING:
    import pyarrow as pa

QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""

_BEFORE_COMMENT = re.compile(rf"(?:{QUOTED}|[^%])*+")
_KEYWORD = re.compile(r"@(relation|attribute|input|output|data)s?\b\s*(.*)", re.IGNORECASE)
_TYPE = r"\{.*\}|(?:numeric|real|integer|string)\b.*|date\b(?! +(?:numeric|real|integer|date)\b).*"
# KEEL leaves a name with spaces unquoted.
_ATTRIBUTE = re.compile(rf"({QUOTED}|[^{{]+?(?=[\s{{]))\s*({_TYPE})", re.IGNORECASE)

# Dates are declared in the letters of Java's SimpleDateFormat.
_DATE_FIELDS = {
    "yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d",
    "d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "mm": "%M", "ss": "%S", "SSS": "%f",
    "a": "%p", "EEEE": "%A", "EEE": "%a", "Z": "%z", "X": "%z", "XX": "%z", "XXX": "%z",
}  # fmt: skip


@dataclass(frozen=True)
class Attribute:
    """`kind` is numeric, string, date or nominal. Only a nominal attribute lists `values`."""

    name: str
    kind: str
    values: Sequence[str] = ()
    date_format: str = ""

    def to_array(self, cells: Sequence[Any]) -> pa.Array:
        import pyarrow as pa

        if self.kind == "date":
            return pa.array(_dates(cells, self.name, self.date_format), pa.timestamp("us"))
        column = pa.array(cells, pa.float64() if self.kind == "numeric" else pa.string())
        return self.coded(column) if self.values else column

    def coded(self, cells: pa.Array) -> pa.Array:
        """Strings as a dictionary of all the listed values, with null for any other."""
        import pyarrow as pa
        import pyarrow.compute as pc

        listed = pa.array(self.values, pa.string())
        return pa.DictionaryArray.from_arrays(pc.index_in(cells, listed), listed)


@dataclass(frozen=True)
class Header:
    attributes: list[Attribute]
    roles: Roles
    data_line: int

    def strict_lines(self) -> Iterator[str]:
        """The header in a form that the library reads rightly."""
        yield "@relation table"
        for at, attribute in enumerate(self.attributes):
            listed = ",".join(map(_quoted, attribute.values))
            kind = f"{{{listed}}}" if listed else attribute.kind.replace("date", "string")
            yield f"@attribute a{at} {kind}"
        yield "@data"


def read_header(texts: Iterator[bytes]) -> tuple[Header, Iterator[bytes]]:
    """The header of a file that comes in blocks of lines, and the blocks of its rows."""
    declared: dict[str, list[str]] = {"relation": [], "attribute": [], "input": [], "output": []}
    latest, number = declared["relation"], 0
    for stream in map(io.BytesIO, texts):
        for line in map(without_comment, map(bytes.decode, stream)):
            number += 1
            if not (match := _KEYWORD.fullmatch(line)):
                if latest and _continues(latest[-1], line, latest is declared["attribute"]):
                    latest[-1] = f"{latest[-1]} {line}".strip()
            elif match[1].lower() != "data":
                (latest := declared[match[1].lower()]).append(match[2])
            elif declared["attribute"]:
                attributes = list(map(_attribute, declared["attribute"]))
                header = Header(attributes, _roles(attributes, declared), number)
                return header, chain([f"{match[2]}\n".encode() + stream.read()], texts)
    raise ValueError("it is not laid out as @relation, @attribute and @data; correct it")


def without_comment(line: str) -> str:
    return (_BEFORE_COMMENT.match(line)[0] if "%" in line else line).strip()  # type: ignore[index]


def split_values(text: str, also: str = "") -> list[str]:
    """The values between commas, and `also` other marks. Those with spaces come back quoted."""
    if also:
        return re.findall(rf"{QUOTED}|[^,{also}]+", text)
    values = map(str.strip, re.findall(rf",(\s*(?:{QUOTED})\s*(?=,|$)|[^,]*)", "," + text))
    return [
        _quoted(value) if re.fullmatch(r"""[^'"{}\s]+\s[^'"{}]+""", value) else value
        for value in values
    ]


def _continues(declaration: str, line: str, is_attribute: bool) -> bool:
    if not is_attribute:
        return not declaration or declaration.endswith(",")
    is_date_format = declaration.lower().endswith("date") and line.startswith(("'", '"'))
    return is_date_format or not _ATTRIBUTE.fullmatch(declaration)


def _attribute(declaration: str) -> Attribute:
    if not (match := _ATTRIBUTE.fullmatch(declaration)):
        name, kind = re.findall(rf"({QUOTED}|[^\s{{]*)\s*(.*)", declaration)[0]
        raise ValueError(
            f"the attribute {_unquoted(name)!r} is {kind[:60]!r}; make it numeric, string, date "
            "or a list of values in braces"
        )
    name, kind = _unquoted(match[1]), match[2].lower()
    if kind.startswith("{"):
        # In {a b, c} Weka sees three values and KEEL two, and the rows show which was meant.
        inside = match[2][1:-1]
        values = map(_unquoted, filter(None, split_values(inside, r"\s") + split_values(inside)))
        return Attribute(name, "nominal", list(dict.fromkeys(values)) or [""])
    if kind.startswith("date"):
        return Attribute(name, "date", date_format=_unquoted(match[2][4:].strip()))
    return Attribute(name, "string" if kind.startswith("string") else "numeric")


def _roles(attributes: list[Attribute], declared: dict[str, list[str]]) -> Roles:
    names = [attribute.name for attribute in attributes]
    if len(set(names)) < len(names):
        name = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"more than one attribute is named {name!r}; rename them")
    folded = set(map(fold_name, names))

    def find(role: str) -> list[int]:
        listed = ",".join(declared[role])
        wanted = [_unquoted(name) for name in split_values(listed) if name]
        if len(wanted) == 1 and wanted[0] not in names:
            wanted = list(map(_unquoted, split_values(listed, r"\s")))
        if unknown := [name for name in wanted if fold_name(name) not in folded]:
            raise ValueError(f"@{role}s names {listing(unknown)}, which no attribute is called")
        return locate_columns(wanted, names)

    inputs, outputs = find("input"), find("output")
    others = sorted(set(range(len(names))) - {*inputs, *outputs}) if inputs else []
    return Roles(outputs, others) if outputs else Roles(others)


def _quoted(text: str) -> str:
    return "'" + re.sub(r"(['\\])", r"\\\1", text) + "'"


def _unquoted(text: str) -> str:
    def unescaped(escape: re.Match[str]) -> str:
        known = re.fullmatch(r"\\([0-7]{1,3}|u.{4}|[tnrbf])", escape[0])
        return escape[0].encode().decode("unicode_escape") if known else escape[1]

    if not re.fullmatch(QUOTED, text):
        return text
    return re.sub(r"\\([0-7]{1,3}|u[0-9a-f]{4}|.)", unescaped, text[1:-1])


def _dates(cells: Iterable[str | None], name: str, declared: str) -> list[datetime | None]:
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

    return [parse(text) if text else None for text in cells]
