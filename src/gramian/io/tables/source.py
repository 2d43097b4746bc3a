"""A table's own cells: below its header, without margins or blank rows, with vectors spread."""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gramian.features.cells import vectors
from gramian.features.cells.column_types import CellError, as_text, is_text
from gramian.io.dataset import Request, fold_name
from gramian.io.tables import grid
from gramian.io.tables.columns import Columns, is_position
from gramian.io.tables.default_target import default_target
from gramian.io.tables.grid import Block, Body, Table
from gramian.io.tables.header import Start, find_start

_SAMPLE_ROWS = 1000
_TOTALS = re.compile(r"((grand )?totals?|sum|summe|gesamt|итого|всего):?", re.IGNORECASE)
_NO_FEATURES = ("target", "groups", "id", "drop")


class Source:
    """Gives blocks of `width` columns, and restates the `request` by their positions.

    A column of vectors counts as one column for each item. Those at the positions `packed` are
    strings that come as dictionary arrays, without being declared as categories.
    """

    def __init__(self, table: Table, request: Request) -> None:
        self._table, self._start = table, start_of(table, request)
        start, self.n_blank = self._start, 0
        if start.names and (roles := table.roles or start.roles):
            request = roles.fill_in(request, start.names)
        self._body = Body(start.line, start.width)
        self._rest = self._own_blocks(self._body)
        self._head = deque(first_blocks(self._rest))
        if not self._head:
            raise ValueError("it has no rows; give a file with data")

        self._lengths = self._find_vectors(request)
        sizes = [self._lengths.get(at, 1) for at in range(len(start.columns))]
        self._offsets = [0, *accumulate(sizes)]
        self._origins = np.repeat(np.arange(len(sizes)), sizes).tolist()
        self.width = len(self._origins)
        self.packed = {self._offsets[at] for at in table.packed if at not in self._lengths}
        self.names = start.names and [
            item
            for at, name in enumerate(start.names)
            for item in (vectors.item_names(name, sizes[at]) if at in self._lengths else [name])
        ]
        self.request = self._with_target(self._restated(request))
        # With features alone, a row of bare separators is a row whose values are all missing.
        types = request.like and request.like.types
        self._skips_blank = bool(table.head) and not (types and len(types) == self.width)

    def blocks(self) -> Iterator[Block]:
        """All the rows, once. `n_blank` counts the rows that are skipped."""
        while block := self._head.popleft() if self._head else next(self._rest, None):
            filled = self._filled(block)
            self.n_blank += block.n_rows - filled.n_rows
            yield self._spread(filled)

    def again(self) -> Iterator[Block]:
        """The same rows in another pass."""
        blocks = self._own_blocks(Body(self._start.line, self._start.width))
        return (self._spread(self._filled(block)) for block in blocks)

    def shown(self, blocks: Sequence[Block], at: int) -> pa.Array:
        """The cells that show a column's type. Of packed ones, the first rows and each value."""
        pieces = [block.columns[at] for block in blocks]
        if at in self.packed:
            pieces = [
                *(as_text(cells[:_SAMPLE_ROWS]) for cells in pieces),
                *(as_text(cells[_SAMPLE_ROWS:].unique()) for cells in pieces),
            ]
        return pa.concat_arrays(pieces) if len(pieces) > 1 else pieces[0]

    def expect_numbers(self, positions: Iterable[int], decimal: str) -> None:
        """Let the format parse these columns itself in the blocks to come."""
        own = {self._origins[at] for at in positions} - self._lengths.keys()
        self._body.decimal = decimal
        self._body.numbers = {self._start.columns[at] for at in own}

    def _own_blocks(self, body: Body) -> Iterator[Block]:
        start = self._start
        margins = sorted(set(range(start.width)) - set(start.columns))
        for block in self._table.blocks(body):
            for at in margins:
                if (row := pc.index(_is_filled(block.columns[at]), True).as_py()) >= 0:
                    raise ValueError(
                        f"{block.place(row)} has a value in column {at}, which has no name and is "
                        "empty above; name the column or remove the value"
                    )
            yield Block([block.columns[at] for at in start.columns], block.place)

    def _filled(self, block: Block) -> Block:
        columns = block.columns
        if self._skips_blank and all(map(is_text, columns)) and _is_filled(columns[0]).false_count:
            block = block.filter(reduce(pc.or_, map(_is_filled, columns)))
        if self._table.head and block.n_rows > 2:
            _refuse_totals(block)
        roles = self._start.roles
        return Block(roles.declare(block.columns), block.place) if roles else block

    def _spread(self, block: Block) -> Block:
        columns = list(block.columns)
        for at in sorted(self._lengths, reverse=True):
            try:
                items = vectors.spread(columns[at], self._lengths[at])
            except CellError as error:
                where = f"{block.place(error.row)}, {self._describe(at)}"
                raise ValueError(f"{where}: {error}") from error
            columns[at : at + 1] = map(pa.array, items)
        return Block(columns, block.place)

    def _describe(self, at: int) -> str:
        return Columns(self._start.names, 0, [], None).describe(at)

    def _sample(self, at: int) -> pa.Array:
        """The first cells of one of the file's own columns."""
        pieces = [block.columns[at][:_SAMPLE_ROWS] for block in self._head]
        cells = pa.concat_arrays(pieces) if len(pieces) > 1 else pieces[0]
        return as_text(cells) if at in self._table.packed else cells

    def _find_vectors(self, request: Request) -> dict[int, int]:
        """The length of the vectors in each of the file's columns that is to be spread."""
        names, like = self._start.names, request.like
        columns = range(len(self._start.columns))
        first = self._head[0].columns
        suspects = (at for at in columns if vectors.may_hold_vectors(first[at]))
        found = {
            at: self._lengths_in(at) for at in suspects if vectors.holds_vectors(self._sample(at))
        }
        # A position counts each item of a typed list, but text as the one cell that it is.
        typed = {
            at: n[0] for at, n in found.items() if len(n) == 1 and not is_text(self._sample(at))
        }
        self._counted = [
            (at, item) for at in columns for item in (range(typed[at]) if at in typed else [None])
        ]
        if like and names and like.feature_names:
            return self._vectors_as_trained(names, found, request)
        named = (self._locate(column) for column in _named(request, *_NO_FEATURES, "text"))
        whole = {at for at, item in filter(None, named) if item is None}
        lengths = {}
        for at in sorted(found.keys() - whole):
            is_label = at == columns[-1] and request.target is None and request.labelled
            if not found[at] or ((is_label or found[at][1:]) and vectors.recur(self._sample(at))):
                continue
            if len(found[at]) == 1:
                lengths[at] = found[at][0]
            elif not like:
                raise ValueError(
                    f"{self._describe(at)} holds vectors of {found[at][0]} to {found[at][-1]} "
                    "items; make them all one length, or name the column in --drop or --text"
                )
        if like:  # Without names, only the width shows whether training took text for vectors.
            width = len(columns) + sum(lengths.values()) - len(lengths) - (request.id is not None)
            others = 1 + (like.groups_position is not None) + len(like.dropped_positions or [])
            if width > (like.n_features or width) + others:
                return {at: n for at, n in lengths.items() if at in typed}
        return lengths

    def _lengths_in(self, at: int) -> list[int]:
        """Those in the first rows that have any."""
        if lengths := vectors.lengths_in(self._sample(at)):
            return lengths
        blocks = self._own_blocks(Body(self._start.line, self._start.width))
        return next(filter(None, (vectors.lengths_in(block.columns[at]) for block in blocks)), [])

    def _vectors_as_trained(
        self, names: list[str], found: dict[int, list[int]], request: Request
    ) -> dict[int, int]:
        """Those whose items the model takes, even if this file's are all missing."""
        like: Any = request.like
        used = {*like.feature_names, like.target_name or "", like.groups_name or ""} - {*names}
        needed = {fold_name(name): n for name, n in vectors.lengths_named(used).items()}
        lengths = {}
        for at, name in enumerate(names if needed else ()):
            if length := needed.get(fold_name(name)):
                lengths[at] = own = next(iter(found.get(at, ())), length)
                if not length <= own <= length + len(like.dropped_positions or []):
                    raise ValueError(
                        f"the vectors in {name!r} have {own} items, but the model takes {length}; "
                        "give vectors like those of the training file"
                    )
        return lengths

    def _locate(self, column: str | int) -> tuple[int, int | None] | None:
        """The file's column that an option means, and which item of it, if not all."""
        names = self._start.names or []
        if isinstance(column, str) and fold_name(column) in map(fold_name, names):
            return Columns(names, len(names), [], None).find(column, "")[0], None
        if is_position(column) and -len(self._counted) <= int(column) < len(self._counted):
            return self._counted[int(column)]
        return None

    def _restated(self, request: Request) -> Request:
        def restate(columns: Any) -> Any:
            if not isinstance(columns, str | int):
                return columns and list(map(restate, columns))
            if (found := self._locate(columns)) is None:
                return columns
            at, item = found
            return self._offsets[at] + ((item or 0) if at in self._lengths else 0)

        options = (*_NO_FEATURES, "text", "keep") if self._lengths else ()
        return replace(request, **{name: restate(getattr(request, name)) for name in options})

    def _with_target(self, request: Request) -> Request:
        if not (self.names and request.labelled) or request.like or request.target is not None:
            return request

        def sample(at: int) -> pa.Array | None:
            return None if self._origins[at] in self._lengths else self._sample(self._origins[at])

        find = Columns(self.names, self.width, [], None).find
        options = ("groups", "id", "drop", "keep")
        taken = {at for name in options for at in find(getattr(request, name), f"--{name}")}
        taken |= {self._offsets[at] for at in self._table.keys}
        free = [at for at in range(self.width) if at not in taken]
        target = default_target(self.names, free, sample, request.keys_are_labels)
        return replace(request, target=target)


def start_of(table: Table, request: Request) -> Start:
    """Find where a table's data begin, and what its columns are called.

    Returns
    -------
    Start
    """
    names, head = table.names, table.head or []
    width = max((len(cells) for _, cells in head), default=len(names or []))
    if width > grid.MAX_COLUMNS:
        raise ValueError(
            f"it has {width:,} columns, and the limit is {grid.MAX_COLUMNS:,}; "
            "save such data as .npz or svmlight"
        )
    if names is not None:
        if request.header is False:
            raise ValueError("its columns always have names; leave out --no-header")
        return Start(1, width, list(range(width)), names)
    if request.header is None and len(head) > 1:
        pairs = zip(head[0][1], head[1][1], strict=False)
        if any(all(map(vectors.is_vector, pair)) for pair in pairs):  # A name is no vector.
            request = replace(request, header=False)
    return find_start(head, request)


def first_blocks(blocks: Iterator[Block]) -> list[Block]:
    """Take blocks until they have enough rows to show the columns' types.

    Returns
    -------
    list of Block
    """
    taken, n_rows = [], 0
    while n_rows < _SAMPLE_ROWS and (block := next(blocks, None)):
        taken.append(block)
        n_rows += block.n_rows
    return taken


def _named(request: Request, *options: str) -> Iterator[str | int]:
    for columns in (getattr(request, option) for option in options):
        yield from [columns] if isinstance(columns, str | int) else columns or []


def _is_filled(cells: pa.Array) -> pa.Array:
    return pc.not_equal(pc.utf8_trim_whitespace(cells), "")


def _refuse_totals(block: Block) -> None:
    """A spreadsheet's last row is often a sum. In a true class or category the word recurs."""
    last = block.n_rows - 1
    for cells in filter(is_text, [*block.columns[:2], block.columns[-1]]):
        word = cells[last].as_py() or ""
        if _TOTALS.fullmatch(word.strip()) and pc.index(cells, word).as_py() == last:
            raise ValueError(
                f"{block.place(last)} looks like a row of totals ({word!r}); remove it, or "
                "rename that cell if the row is data"
            )
