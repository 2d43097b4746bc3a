"""Apache Parquet: one file, or a folder of parts as Spark, Dask and pandas write it."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

import numpy as np

from gramian.io.arrays.roles import best_part, part_named
from gramian.io.dataset import Request, listing
from gramian.io.pictures.files import is_picture
from gramian.io.tables.grid import Table

if TYPE_CHECKING:
    import pyarrow as pa

SUFFIXES = (".parquet", ".pq", ".parq")

_BLOCK_CELLS = 2**21
_PROBE_ROWS = 1024
_TICKS_A_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def recognises(head: bytes) -> bool:
    return head.startswith(b"PAR1\x15")


def is_folder_of_parts(path: Path) -> bool:
    """A folder of pictures may have a Parquet file of notes on them, and is not one."""
    if not parts_in(path):
        return False
    files = (file for pattern in ("*", "*/*", "*/*/*") for file in path.glob(pattern))
    return not any(map(is_picture, files))


def read(path: Path, request: Request) -> Table:
    import pyarrow as pa

    with _explaining():
        source = _Source(path, request)
        nothing = [pa.nulls(0, kind) for kind in source.schema.types]
        names = list(source.plain(pa.RecordBatch.from_arrays(nothing, schema=source.schema)))

    def blocks() -> Iterator[pa.RecordBatch]:
        with _explaining():
            for batch in source.batches(max(1, _BLOCK_CELLS // max(1, len(names)))):
                yield pa.record_batch(source.plain(batch))

    return Table.from_columns(names, blocks, source.target)


class _Source:
    """The parts under one schema, and how to make their columns plain ones."""

    def __init__(self, path: Path, request: Request) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        self.parts = _of_split(parts_in(path), request.part) if path.is_dir() else [path]
        schemas = [pq.read_schema(part) for part in self.parts]
        own = schemas[0].names
        if len(set(own)) < len(own):
            raise ValueError(f"some of its columns share a name ({listing(own)}); rename them")
        pandas = schemas[0].pandas_metadata or {}
        index = {name for name in pandas.get("index_columns", ()) if isinstance(name, str)}
        for part, schema in zip(self.parts, schemas, strict=True):
            if odd := (set(schema.names) ^ set(own)) - index:
                raise ValueError(
                    f"{part.name} and {self.parts[0].name} differ in the columns "
                    f"{listing(sorted(odd))}; keep the parts of one table in a folder"
                )
        schema = pa.unify_schemas(schemas, promote_options="permissive")
        self.keys = [_folder_keys(part.relative_to(path), own) for part in self.parts]
        unused = index - _asked_for(request)
        fields = [field for field in schema if field.name not in unused]
        self.stored = [field.name for field in fields]
        keys = dict.fromkeys(name for keys in self.keys for name in keys)
        self.schema = pa.schema([*fields, *(pa.field(name, pa.string()) for name in keys)])
        self.categorical = {
            column.get("field_name")
            for column in pandas.get("columns", ())
            if column.get("pandas_type") == "categorical"
        }
        self.widths: dict[str, int] = {}
        self._measure_lists()
        # An index and a folder's keys come last, but are not what "the last column" means.
        last = [name for name in self.stored if name not in index][-1:]
        self.target = last[0] if last and last[0] != self.schema.names[-1] else None

    def batches(self, n_rows: int) -> Iterator[pa.RecordBatch]:
        import pyarrow as pa
        import pyarrow.parquet as pq

        for part, keys in zip(self.parts, self.keys, strict=True):
            with pq.ParquetFile(part, pre_buffer=False, buffer_size=2**16) as file:
                for batch in file.iter_batches(n_rows, columns=self.stored):
                    table = (
                        batch if batch.schema.names == self.stored else batch.select(self.stored)
                    )
                    for name in self.schema.names[len(self.stored) :]:
                        key = pa.scalar(keys.get(name), pa.string())
                        table = table.append_column(name, pa.repeat(key, len(table)))
                    yield table if table.schema == self.schema else table.cast(self.schema)

    def plain(self, table: pa.RecordBatch) -> dict[str, pa.Array]:
        pairs = [
            pair
            for name, column in zip(table.column_names, table.columns, strict=True)
            for pair in self._columns(name, column)
        ]
        if len(columns := dict(pairs)) < len(pairs):
            raise ValueError("a column has the name that a list's item would get; rename it")
        return columns

    def _columns(self, name: str, column: pa.Array) -> Iterator[tuple[str, pa.Array]]:
        import pyarrow as pa

        kind = column.type
        if pa.types.is_struct(kind):
            for field, child in zip(kind, column.flatten(), strict=True):
                yield from self._columns(f"{name}.{field.name}", child)
        elif name in self.widths:
            yield from _spread(name, column, self.widths[name])
        elif pa.types.is_decimal(kind):
            # By way of text, which rounds to the nearest float as a direct cast does not.
            text = column.cast(pa.string())
            yield name, text if kind.scale == 0 else text.cast(pa.float64())
        elif pa.types.is_duration(kind):  # Its unit differs from one writer to the next.
            ticks = column.cast(pa.int64()).to_numpy(zero_copy_only=False)
            yield name, pa.array(ticks / _TICKS_A_SECOND[kind.unit])
        elif name in self.categorical and not pa.types.is_dictionary(kind):
            yield name, column.cast(pa.string()).dictionary_encode()
        else:
            yield name, column.cast(pa.float32()) if pa.types.is_float16(kind) else column

    def _measure_lists(self) -> None:
        """The length of each column of numeric lists, such as embeddings, from its first one."""
        import pyarrow as pa
        import pyarrow.compute as pc

        lists = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
        names = {
            field.name
            for field in self.schema
            if isinstance(field.type, lists)
            and (pa.types.is_floating(item := field.type.value_type) or pa.types.is_integer(item))
        }
        for batch in self.batches(_PROBE_ROWS) if names else ():
            for name in sorted(names - self.widths.keys()):
                lengths = pc.list_value_length(batch[name]).drop_null().to_numpy()
                if lengths.any():
                    self.widths[name] = int(lengths[lengths > 0][0])
                    if len(set(lengths[lengths > 0])) > 1:  # Ragged: an error only if it is used.
                        names.remove(name)
                        del self.widths[name]
            if names == self.widths.keys():
                break


def _spread(name: str, lists: pa.Array, width: int) -> Iterator[tuple[str, pa.Array]]:
    """A column for each place in the lists. A null or empty list is missing in all of them."""
    import pyarrow as pa
    import pyarrow.compute as pc

    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    if (odd := lengths[(lengths != 0) & (lengths != width)]).size:
        raise ValueError(
            f"the lists in {name!r} have {width} and {odd[0]} items; make them all one length"
        )
    values = np.full((width, len(lists)), np.nan)
    values[:, lengths > 0] = lists.flatten().to_numpy(zero_copy_only=False).reshape(-1, width).T
    return ((f"{name}[{place}]", pa.array(row)) for place, row in enumerate(values))


def _asked_for(request: Request) -> set[Any]:
    """The columns that an option or the model names."""
    like = request.like
    known = [*(like.feature_names or ()), like.target_name] if like else []
    return {request.target, request.groups, request.id, *(request.keep or ()), *known}


def parts_in(folder: Path) -> list[Path]:
    """In the order of their numbers, so that part-10 follows part-9."""

    def key(path: Path) -> list[Any]:
        return [int(run) if run.isdecimal() else run for run in re.split(r"(\d+)", str(path))]

    files = (path for path in folder.glob("*") if not path.name.startswith((".", "_")))
    parts = []
    for path in files:
        if path.is_dir() and ("=" in path.name or folder.suffix.lower() in SUFFIXES):
            parts += parts_in(path)
        elif path.is_file() and path.suffix.lower() in SUFFIXES:
            parts.append(path)
    return sorted(parts, key=key)


def _of_split(parts: list[Path], wanted: str) -> list[Path]:
    """Files named as in train-00000.parquet and test-00000.parquet are not one table."""
    splits: dict[str, list[Path]] = {}
    for part in parts:
        words = re.findall("[a-z]+", part.stem.lower())
        splits.setdefault(next(filter(None, map(part_named, words)), ""), []).append(part)
    if len(splits) == 1:
        return parts
    chosen = splits[best_part(splits, wanted)]
    warnings.warn(f"of its files, only {listing(p.name for p in chosen)} are read", stacklevel=2)
    return chosen


def _folder_keys(relative: Path, own: list[str]) -> dict[str, str | None]:
    """Columns that are kept as the names of folders, as in year=2024/part-0.parquet."""
    pairs = (folder.split("=", 1) for folder in relative.parent.parts if "=" in folder)
    return {
        unquote(name): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for name, value in pairs
        if unquote(name) not in own
    }


@contextmanager
def _explaining() -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except (pa.ArrowException, OSError) as error:
        reason = str(error).strip().splitlines()[0]
        raise ValueError(f"it cannot be read as Parquet ({reason}); write it again") from error
