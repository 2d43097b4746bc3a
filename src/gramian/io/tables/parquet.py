"""Apache Parquet: one file, or a folder of parts as Spark, Dask and pandas write it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

import numpy as np

from gramian.io.arrays.stored_rows import require_room
from gramian.io.dataset import Request, listing
from gramian.io.tables import delta, folders
from gramian.io.tables.grid import Table

if TYPE_CHECKING:
    import pyarrow as pa

SUFFIXES = folders.PARQUET_SUFFIXES

_BLOCK_CELLS = 2**21
_TICKS_A_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_SPARK_VECTOR = ["type", "size", "indices", "values"]
# A column of strings that takes fewer bytes a row is stored as codes, and has few distinct values.
_CODE_BYTES = 2


def recognises(head: bytes) -> bool:
    return head.startswith(b"PAR1\x15")


def read(path: Path, request: Request) -> Table:
    import pyarrow as pa

    with _explaining():
        source = _Source(path, request)
        names = list(source.plain([pa.nulls(0, kind) for kind in source.schema.types]))

    def blocks() -> Iterator[pa.RecordBatch]:
        with _explaining():
            for columns in source.batches(max(1, int(_BLOCK_CELLS / source.cells_a_row()))):
                yield pa.record_batch(source.plain(columns))

    def positions(chosen: set[str]) -> frozenset[int]:
        return frozenset(at for at, name in enumerate(names) if name in chosen)

    table = Table.from_columns(names, blocks)
    return replace(
        table, n_rows=source.n_rows, keys=positions(source.keys), packed=positions(source.packed)
    )


class _Source:
    """The parts under one schema, and how to make their columns plain ones.

    `pyarrow.dataset` is not used: it reads a whole file ahead, and takes the key zip=007 for 7.
    """

    def __init__(self, path: Path, request: Request) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        self.parts = folders.parts_for(path, request.part) if path.is_dir() else [path]
        schemas: list[pa.Schema] = []
        self.n_rows = 0
        for part in self.parts:
            with pq.ParquetFile(part) as file:
                if not schemas:
                    self.footer = file.metadata
                schemas.append(file.schema_arrow)
                groups = map(file.metadata.row_group, range(file.num_row_groups))
                self.n_rows += sum(group.num_rows for group in groups)
        own = schemas[0].names
        if len(set(own)) < len(own):
            raise ValueError(f"some of its columns share a name ({listing(own)}); rename them")
        pandas = schemas[0].pandas_metadata or {}
        index = {name for name in pandas.get("index_columns", ()) if isinstance(name, str)}
        for part, schema in zip(self.parts, schemas, strict=True):
            odd = (set(schema.names) ^ set(own)) - index
            if odd and not delta.table_around(part.parent):  # which may gain columns
                raise ValueError(
                    f"{part.name} and {self.parts[0].name} differ in the columns "
                    f"{listing(sorted(odd))}; keep the parts of one table in a folder"
                )
        unused = index - _asked_for(request)
        schema = pa.unify_schemas(schemas, promote_options="permissive")
        types = dict(zip(schema.names, schema.types, strict=True))
        self.folder_keys = [_folder_keys(part.relative_to(path)) for part in self.parts]
        added = {
            name: pa.string() for keys in self.folder_keys for name in keys if name not in types
        }
        self.keys = {*index, *added}
        self.categorical = {
            column.get("field_name")
            for column in pandas.get("columns", ())
            if column.get("pandas_type") == "categorical"
        }
        self.packed = self._stored_as_codes(types) - self.categorical
        types |= dict.fromkeys(self.packed, pa.dictionary(pa.int32(), pa.string())) | added
        self.schema = pa.schema(field for field in types.items() if field[0] not in unused)

    def _stored_as_codes(self, types: dict[str, pa.DataType]) -> set[str]:
        import pyarrow as pa

        strings = {name for name, kind in types.items() if kind in (pa.string(), pa.large_string())}
        if not (strings and self.footer.num_row_groups):
            return set()
        chunks = map(self.footer.row_group(0).column, range(self.footer.num_columns))
        return strings & {
            chunk.path_in_schema
            for chunk in chunks
            if chunk.total_uncompressed_size < _CODE_BYTES * chunk.num_values
        }

    def cells_a_row(self) -> float:
        """With each item of a list as a cell, in the first file's row group that has the most."""
        most: float = max(1, len(self.schema))
        nested = any(getattr(kind, "storage_type", kind).num_fields for kind in self.schema.types)
        for group in map(self.footer.row_group, range(self.footer.num_row_groups * nested)):
            chunks = list(map(group.column, range(group.num_columns)))
            paths = {chunk.path_in_schema: chunk for chunk in chunks}
            sparse = (
                paths.get(path.partition(".indices.")[0] + ".size")
                for path in paths
                if ".indices." in path
            )
            sizes = [size.statistics.max or 0 for size in sparse if size and size.statistics]
            stored = sum(chunk.num_values for chunk in chunks) / max(1, group.num_rows)
            most = max(most, stored + sum(sizes))
        return most

    def batches(self, n_rows: int) -> Iterator[list[pa.Array]]:
        import pyarrow as pa
        import pyarrow.parquet as pq

        fields = list(zip(self.schema.names, self.schema.types, strict=True))
        coded = {name for name, kind in fields if isinstance(kind, pa.DictionaryType)}
        for part, keys in zip(self.parts, self.folder_keys, strict=True):
            footer = self.footer if part is self.parts[0] else pq.read_metadata(part)
            packed = [name for name in self.packed if name in footer.schema.names]
            with pq.ParquetFile(
                part, metadata=footer, read_dictionary=packed, pre_buffer=False, buffer_size=2**16
            ) as file:
                for batch in file.iter_batches(n_rows, columns=self.schema.names):
                    found = dict(zip(batch.schema.names, batch.columns, strict=True))
                    for name in coded & found.keys():  # Arrow does not check a file's codes.
                        found[name].validate(full=True)
                    for name in (name for name, _ in fields if name not in found):
                        found[name] = pa.repeat(keys.get(name), len(batch))
                    yield [
                        found[name] if found[name].type == kind else found[name].cast(kind)
                        for name, kind in fields
                    ]

    def plain(self, columns: list[pa.Array]) -> dict[str, pa.Array]:
        named = zip(self.schema.names, columns, strict=True)
        pairs = [pair for name, column in named for pair in self._columns(name, column)]
        if len(found := dict(pairs)) < len(pairs):
            raise ValueError("a column has the name that a struct's field would get; rename it")
        return found

    def _columns(self, name: str, column: pa.Array) -> Iterator[tuple[str, pa.Array]]:
        import pyarrow as pa

        kind = column.type
        if isinstance(column, pa.DoubleArray) and name not in self.categorical:
            yield name, column
        elif pa.types.is_struct(kind) and kind.names == _SPARK_VECTOR:
            yield name, _dense_vectors(column)
        elif pa.types.is_struct(kind):
            for field, child in zip(kind, column.flatten(), strict=True):
                yield from self._columns(f"{name}.{field.name}", child)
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


def _dense_vectors(vectors: pa.StructArray) -> pa.Array:
    """Spark's vectors as lists. A sparse one has a size, and the places of its values."""
    import pyarrow as pa

    _, sizes, places, values = vectors.flatten()
    counts = values.value_lengths().fill_null(0).to_numpy()
    lengths = np.maximum(sizes.fill_null(0).to_numpy(), counts)
    offsets, rows = np.append(0, lengths.cumsum()), np.repeat(np.arange(len(counts)), counts)
    within = np.arange(len(rows)) - (counts.cumsum() - counts)[rows]
    within[sizes.is_valid().to_numpy(zero_copy_only=False)[rows]] = places.flatten().to_numpy()
    if ((within < 0) | (within >= lengths[rows])).any():
        raise ValueError("a sparse vector has an index beyond its size; write it again")
    require_room("its sparse vectors, written out,", 8 * int(offsets[-1]))
    items = np.zeros(offsets[-1])
    items[offsets[rows] + within] = values.flatten().to_numpy(zero_copy_only=False)
    return pa.LargeListArray.from_arrays(offsets, items)


def _asked_for(request: Request) -> set[Any]:
    """The columns that an option or the model names."""
    like = request.like
    known = [*(like.feature_names or ()), like.target_name] if like else []
    return {request.target, request.groups, request.id, *(request.keep or ()), *known}


def _folder_keys(relative: Path) -> dict[str, str | None]:
    """Columns that are kept as the names of folders, as in year=2024/part-0.parquet."""
    pairs = (folder.split("=", 1) for folder in relative.parent.parts if "=" in folder)
    return {
        unquote(name): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for name, value in pairs
    }


@contextmanager
def _explaining() -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except (pa.ArrowException, OSError) as error:
        reason = str(error).strip().splitlines()[0]
        raise ValueError(f"it cannot be read as Parquet ({reason}); write it again") from error
