"""How a tabular format hands over its cells. reader.py makes data sets of them.

A format's `read(path, request)` in `FORMATS` returns a `Table`, and does no more. The header, the
target, groups, identifiers, types, missing values, limits, matching to a model's columns and
streaming are then the same for every format. Give its `Format` the options `OPTIONS`.

- A grid that people lay out, such as a sheet: `Table.from_rows(rows)`.
- Named, typed columns, as in Parquet and ARFF: `Table.from_columns(names, blocks)`.

A format raises ValueError for a damaged file, also from within `blocks`; the caller adds the path.
One that unpacks a whole file calls `text.unpacking.check_unpacked` first.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np

if TYPE_CHECKING:
    import pyarrow as pa

    from gramian.io.tables.roles import Roles

OPTIONS = ("target", "groups", "header", "drop", "keep", "text", "decimal", "date_order", "id")

MAX_ROWS = 10**8  # at once; chunks have no limit
MAX_COLUMNS = 10**5

HEAD_ROWS = 300
_BLOCK_ROWS = 2**16


@dataclass
class Body:
    """Which cells to give: `width` a row, from `line` on. Once the reader knows the columns that
    hold `numbers` it says so here, and a format may then parse those itself."""

    line: int
    width: int
    numbers: set[int] = field(default_factory=set)
    decimal: str = "."


@dataclass(frozen=True)
class Block:
    """Some rows, as an Arrow array for each column. `place` names a row's place in the file."""

    columns: list[pa.Array]
    place: Callable[[int], str]

    @property
    def n_rows(self) -> int:
        return len(self.columns[0])

    def filter(self, wanted: pa.BooleanArray) -> Block:
        """The block of just the `wanted` rows, which keep their places."""
        if wanted.false_count == 0:
            return self
        rows = np.flatnonzero(wanted.to_numpy(zero_copy_only=False))
        columns = [column.filter(wanted) for column in self.columns]
        return Block(columns, lambda row: self.place(int(rows[row])))


@dataclass(frozen=True)
class Table:
    """Rows of cells, not yet interpreted. It has `names`, or else a `head` of numbered rows.

    The columns at the positions `keys`, such as an index, are never the default target. Those that
    are `packed` hold plain strings, though they come as dictionary arrays. A format that knows its
    `n_rows` beforehand is read more quickly, and in half the memory.
    """

    blocks: Callable[[Body], Iterator[Block]]
    names: list[str] | None = None
    head: list[tuple[int, list[str]]] | None = None
    separator: str | None = None
    roles: Roles | None = None
    n_rows: int | None = None
    keys: frozenset[int] = frozenset()
    packed: frozenset[int] = frozenset()

    @classmethod
    def from_rows(cls, rows: Iterable[Sequence[Any]]) -> Self:
        """A grid, from its very first row, so that messages can number the rows as a sheet does.

        It may have a title, blank rows, empty columns and rows of unequal length, and a header or
        none. A cell is None, a str, bool, int or float, or a date, time or duration of `datetime`.
        """
        grid = list(rows)
        while grid and not any(map(_written, grid[-1])):
            grid.pop()
        width = max(map(len, grid), default=0)
        grid = [row if len(row) == width else [*row, *[None] * (width - len(row))] for row in grid]

        def blocks(body: Body) -> Iterator[Block]:
            for start in range(body.line - 1, len(grid), _BLOCK_ROWS):
                columns = map(_written_column, zip(*grid[start : start + _BLOCK_ROWS], strict=True))
                yield Block(list(columns), _numbering("row", range(start + 1, len(grid) + 1)))

        head = [list(map(_written, row)) for row in grid[:HEAD_ROWS]]
        return cls(blocks, head=list(enumerate(head, 1)))

    @classmethod
    def from_columns(
        cls,
        names: Sequence[str],
        blocks: Callable[[], Iterator[pa.Table | pa.RecordBatch]],
    ) -> Self:
        """Named columns. Each call of `blocks` yields all the rows again, some thousands at a time.

        A block has an Arrow array for each name, in order, with null or NaN for a missing value.
        Numbers, dates and timestamps are taken as such, and booleans as text. A dictionary array
        declares categories, which stay text even if they look like numbers. Strings are
        interpreted as a CSV file's cells are. Lists of numbers become a column for each item. Any
        other type is an error if the column is used.
        """

        def numbered(body: Body) -> Iterator[Block]:
            first = 1
            for part in blocks():
                yield Block(
                    list(map(_simple, part.columns)), _numbering("row", range(first, 2**62))
                )
                first += part.num_rows

        return cls(numbered, [name.strip() for name in names])


def block_of_lines(rows: Sequence[tuple[int, list[str]]], width: int) -> Block:
    import pyarrow as pa

    columns = [pa.array([cells[at] for _, cells in rows], pa.string()) for at in range(width)]
    return Block(columns, _numbering("line", [number for number, _ in rows]))


def _numbering(unit: str, numbers: Sequence[int]) -> Callable[[int], str]:
    return lambda row: f"{unit} {numbers[row]}"


def _written(cell: Any) -> str:
    """A cell as text that reads back as the same value."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return str(int(cell))
    return "" if cell is None else str(cell)


def _written_column(cells: Sequence[Any]) -> pa.Array:
    """`_written` of each cell. Arrow is quicker, and agrees where neither writes an exponent."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if set(map(type, cells)) <= {float, type(None)}:
        numbers = pa.array(cells, pa.float64())
        values = numbers.to_numpy(zero_copy_only=False)
        odd = (abs(values) >= 1e10) | ((abs(values) < 1e-4) & (np.signbit(values) | (values > 0)))
        texts = numbers.cast(pa.string()).fill_null("")
        own = pa.array([_written(cells[at]) for at in np.flatnonzero(odd).tolist()], pa.string())
        return pc.replace_with_mask(texts, pa.array(odd), own)
    return pa.array(list(map(_written, cells)), pa.string())


def _simple(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """One array, and of plain strings without nulls if it holds strings."""
    import pyarrow as pa

    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if column.type in (pa.string(), pa.large_string(), pa.string_view()):
        return column.cast(pa.string()).fill_null("")
    return column
