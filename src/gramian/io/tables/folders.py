"""A folder that holds one table in several files, or its training and test rows apart."""

import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from gramian.io.arrays.roles import best_part, part_named
from gramian.io.dataset import Request, listing
from gramian.io.pictures.files import is_picture
from gramian.io.tables import delta, excel
from gramian.io.tables.grid import Block, Body, Table

PARQUET_SUFFIXES = (".parquet", ".pq", ".parq")
# A folder's table is in the first of these kinds of file that it has. The rest are notes or copies.
_KINDS = (PARQUET_SUFFIXES, (".csv", ".tsv"), (".arff",), excel.SUFFIXES)


def parts_in(folder: Path) -> list[Path]:
    """List the files that hold a folder's table, whichever rows they are for.

    Returns
    -------
    list of Path
        Empty for a folder of pictures, which may have a table of notes on them.
    """
    files = list(_walk(folder))
    kinds = ([file for file in files if _suffix(file) in suffixes] for suffixes in _KINDS)
    parts = next(filter(None, kinds), [])
    inside = (file for pattern in ("*", "*/*", "*/*/*", "*/*/*/*") for file in folder.glob(pattern))
    return [] if not parts or any(map(is_picture, inside)) else parts


def parts_for(folder: Path, wanted: str) -> list[Path]:
    """List the files that best serve as the `wanted` rows, "train" or "test".

    Returns
    -------
    list of Path
        All of `parts_in`, unless names such as train/ or val-00000.parquet set some apart.
    """
    splits: dict[str, list[Path]] = {}
    for part in parts_in(folder):
        names = (name for name in part.relative_to(folder).parts if "=" not in name)
        splits.setdefault(next(filter(None, map(_split_named, names)), ""), []).append(part)
    chosen = splits[best_part(splits, wanted)]
    if len(splits) > 1:
        shown = listing(part.relative_to(folder).as_posix() for part in chosen)
        warnings.warn(f"of its files, only {shown} are read", stacklevel=2)
    return chosen


def read(read_file: Callable[[Path, Request], Any], folder: Path, request: Request) -> Table:
    """Join the files of a format other than Parquet, each of which has its own header.

    Returns
    -------
    Table
    """
    from gramian.io.tables.source import start_of

    first, *others = parts = parts_for(folder, request.part)
    if keyed := [part.parent for part in parts if "=" in str(part.parent.relative_to(folder))]:
        raise ValueError(
            f"a folder such as {keyed[0].name} stands for a column, which only Parquet tables may "
            "do; write the table as Parquet, or as one file"
        )
    table: Table = read_file(first, request)

    def named(part: Path, blocks: Callable[[], Iterator[Block]]) -> Iterator[Block]:
        name = part.relative_to(folder).as_posix()
        try:
            for block in blocks():
                yield Block(block.columns, partial(_place_in, name, block.place))
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from error

    def later_blocks(part: Path, body: Body) -> Iterator[Block]:
        later = read_file(part, request)
        own = start_of(later, request)
        if (own.names, own.width, own.columns) != (start.names, start.width, start.columns):
            raise ValueError(
                f"its columns are not those of {first.name}; keep the parts of one table in a "
                "folder, or give the name of one file"
            )
        return later.blocks(replace(body, line=own.line))

    def blocks(body: Body) -> Iterator[Block]:
        yield from named(first, partial(table.blocks, body))
        for part in others:
            yield from named(part, partial(later_blocks, part, body))

    start = start_of(table, request)
    return replace(table, blocks=blocks)


def _place_in(name: str, place: Callable[[int], str], row: int) -> str:
    return f"{name}: {place(row)}"


def _walk(folder: Path) -> Iterator[Path]:
    if table := delta.table_around(folder):
        yield from (part for part in delta.live_parts(table) if part.is_relative_to(folder))
        return
    if (folder / ".hoodie").is_dir() or any(folder.glob("metadata/*.metadata.json")):
        raise ValueError(
            "it is a Hudi or Iceberg table, whose files may hold old rows; write its rows out as "
            "plain Parquet"
        )
    for path in sorted(folder.glob("*"), key=_by_numbers):
        if path.name.startswith((".", "_", "~$")):
            continue
        if not path.is_dir():
            # Spark writes a text file of no bytes for a part with no rows.
            if _suffix(path) in PARQUET_SUFFIXES or (path.is_file() and path.stat().st_size):
                yield path
        elif not folder.resolve().is_relative_to(path.resolve()) and (
            "=" in path.name or _split_named(path.name) or _suffix(folder) in PARQUET_SUFFIXES
        ):
            yield from _walk(path)


def _by_numbers(path: Path) -> list[Any]:
    """So that part-10 follows part-9."""
    return [int(run) if run.isdecimal() else run for run in re.split(r"(\d+)", path.name)]


def _suffix(path: Path) -> str:
    return Path(re.sub(r"\.(gz|bz2)$", "", path.name.lower())).suffix


def _split_named(name: str) -> str:
    return next(filter(None, map(part_named, re.findall("[a-z]+", name.lower()))), "")
