"""How a tabular format hands over its cells.

A format's `read(path, request)` in `FORMATS` returns a `Table`, and does no more. The header, the
target, groups, identifiers, types, missing values, limits, matching to a model's columns and
streaming are then the same for every format. Give its `Format` the options `OPTIONS`.

- A grid that people lay out, such as a sheet: `Table.from_rows(rows)`.
- Named, typed columns, as in Parquet and ARFF: `Table.from_columns(names, blocks)`.

A format raises ValueError for a damaged file, also from within `blocks`; the caller adds the path.
One that unpacks a whole file calls `check_unpacked` first.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    import pyarrow as pa

OPTIONS = ("target", "groups", "header", "drop", "keep", "decimal", "date_order", "id")

MAX_UNPACKED_BYTES = 2**36


@dataclass(frozen=True)
class Table:
    """Rows of cells, not yet interpreted."""

    blocks: Callable[[], Iterator[pa.Table | pa.RecordBatch]]
    names: list[str] | None = None
    rows: Iterable[Sequence[Any]] | None = None
    target: str | None = None

    @classmethod
    def from_rows(cls, rows: Iterable[Sequence[Any]]) -> Self:
        """A grid, from its very first row, so that messages can number the rows as a sheet does.

        It may have a title, blank rows, empty columns and rows of unequal length, and a header or
        none. A cell is None, a str, bool, int or float, or a date, time or duration of `datetime`.
        """
        return cls(lambda: iter(()), rows=rows)

    @classmethod
    def from_columns(
        cls,
        names: Sequence[str],
        blocks: Callable[[], Iterator[pa.Table | pa.RecordBatch]],
        target: str | None = None,
    ) -> Self:
        """Named columns. Each call of `blocks` yields all the rows again, some thousands at a time.

        A block has an Arrow array for each name, in order, with null or NaN for a missing value.
        Numbers, dates and timestamps are taken as such, and booleans as text. A dictionary array
        declares categories, which stay text even if they look like numbers. Strings are
        interpreted as a CSV file's cells are. Any other type is an error if the column is used.
        `target` names the default target, if the file declares one.
        """
        return cls(blocks, list(names), target=target)


def check_unpacked(n_bytes: int) -> None:
    """Refuse a file that declares, or has reached, more than the limit once unpacked."""
    if n_bytes > MAX_UNPACKED_BYTES:
        raise ValueError(
            f"it unpacks to more than {MAX_UNPACKED_BYTES >> 30} GiB, which is the limit; "
            "split it into smaller files"
        )
