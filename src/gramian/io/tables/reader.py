"""From the cells of a table in any format to data sets."""

import math
import warnings
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gramian.features.cells import column_types, marks, vectors
from gramian.features.cells.column_types import (
    DATE,
    NUMBER,
    TEXT,
    CellError,
    ColumnType,
    as_text,
    is_text,
)
from gramian.features.tables.identifiers import find_identifiers
from gramian.io.arrays.stored_rows import Spool, require_room, wants_passes
from gramian.io.dataset import Dataset, Layout, Request, listing
from gramian.io.tables import grid
from gramian.io.tables.columns import choose_columns
from gramian.io.tables.default_target import names_an_index
from gramian.io.tables.grid import Block, Table
from gramian.io.tables.source import Source, first_blocks
from gramian.io.tables.styles import settle
from gramian.io.tables.target import has_label, marks_of_no_label, read_labels
from gramian.runtime import memory

_MARKS = {"point": ".", "comma": ",", ".": ".", ",": ",", None: None}
_FLOAT = pa.float64().id
_TILE_CELLS = 2**16  # so few that they are transposed in the cache


@dataclass(frozen=True)
class _Part:
    """A block's features as values and its groups and key as text, by position, and its labels."""

    n_rows: int
    features: dict[int, pa.Array]
    texts: dict[int, pa.Array]
    labels: pa.Array | None


class TableReader:
    """Settles a table's columns and types from its first rows, and holds the rest to them."""

    def __init__(self, table: Table, request: Request) -> None:
        if request.decimal not in _MARKS:
            raise ValueError(f"--decimal takes point or comma, not {request.decimal!r}")
        if request.date_order not in (None, "dmy", "mdy"):
            raise ValueError(f"--date-order takes dmy or mdy, not {request.date_order!r}")
        self.source = source = Source(table, replace(request, decimal=_MARKS[request.decimal]))
        self.request = request = source.request
        self.separator, self.n_rows = table.separator, table.n_rows
        self.columns = columns = choose_columns(source.names, source.width, request)
        self.features = columns.features
        self.target = columns.target if request.labelled else None
        self.groups = columns.groups if request.labelled or request.groups is not None else None
        self.kept = columns.find(request.keep, "--keep")
        if clash := [at for at in self.kept if at not in self.features]:
            raise ValueError(f"{columns.describe(clash[0])} is no feature; take it out of --keep")
        self.identifiers: list[int] | None = None
        self.no_label: frozenset[str] | None = None
        self.n_unlabelled = 0

        rest = self._labelled(source.blocks(), counting=True)
        if not (sample := first_blocks(rest)):
            lack = "no row has a label" if self.n_unlabelled else "it has no rows"
            raise ValueError(f"{lack}; give a file with data")
        self.blocks = chain(sample, rest)
        self._find_types(sample)
        decimal = "," if "," in self.styles.values() else "."
        numbers = (at for at in self.features if self.kinds[at] == NUMBER)
        source.expect_numbers(
            (at for at in numbers if (self.styles[at] or ".") == decimal), decimal
        )

    def read(self) -> Dataset:
        if self.n_rows and self.n_rows <= grid.MAX_ROWS and self._gives_array():
            n_bytes = 8 * self.n_rows * len(self.features)
            if memory.fits(2 * n_bytes) and not wants_passes(self.request, n_bytes):
                return self._read_in_place(np.empty((self.n_rows, len(self.features))))
        parts, n_rows, n_bytes = [], 0, 0
        for block in self.blocks:
            parts.append(self._convert(block))
            n_bytes += sum(map(_size, parts[-1].features.values()))
            n_rows += parts[-1].n_rows
            too_many = n_rows > grid.MAX_ROWS
            if wants_passes(self.request, math.inf if too_many else n_bytes):
                return self._in_passes(parts)
            # The parts, and the matrix that is made of them.
            require_room(f"its first {n_rows:,} rows alone", 2 * n_bytes)
            if too_many:
                raise ValueError(
                    f"it has more than {grid.MAX_ROWS:,} rows, which is the limit for reading "
                    "at once; use a sample of it"
                )
        self._note_skipped()
        return self._dataset(parts)

    def _read_in_place(self, X: np.ndarray) -> Dataset:
        """Each block goes straight to its rows of `X`, so that its memory serves the next."""
        parts, n_rows = [], 0
        for part in map(self._convert, self.blocks):
            _copy_rows(self._table_of([part]), X[n_rows:])
            parts.append(replace(part, features={}))
            n_rows += part.n_rows
        self._note_skipped()
        X = X[:n_rows]
        if left_out := set(self._find_identifiers(X)):
            X = X.compress([at not in left_out for at in self.features], axis=1)
            self.features = [at for at in self.features if at not in left_out]
        return self._dataset(parts, X)

    def _in_passes(self, parts: list[_Part]) -> Dataset:
        """The features of `parts` and of all later blocks go to disk. The rest stays in memory."""
        self._features_of(parts)
        spool = Spool(self._names_of(self.ambiguous))

        def store(part: _Part) -> _Part:
            spool.add(self._matrix([part]))
            return replace(part, features={})

        parts[:] = map(store, parts)
        parts += (store(self._convert(block)) for block in self.blocks)
        self._note_skipped()
        data = self._dataset(parts, spool.rows())
        parts.clear()
        pa.default_memory_pool().release_unused()
        return data

    def chunks(self) -> Iterator[Dataset]:
        for block in self.blocks:
            yield self._dataset([self._convert(block)])
        self._note_skipped()

    def _labelled(self, blocks: Iterator[Block], counting: bool = False) -> Iterator[Block]:
        """If labels are read, the blocks without the rows that have none."""
        for block in blocks:
            if (at := self.target) is not None and (n_rows := block.n_rows):
                with self._placing(block, at):
                    self.no_label = self.no_label or marks_of_no_label(
                        self.source.shown([block], at)
                    )
                block = block.filter(has_label(block.columns[at], self.no_label))
                self.n_unlabelled += counting * (n_rows - block.n_rows)
            if block.n_rows:
                yield block

    def _find_types(self, sample: Sequence[Block]) -> None:
        known = self._known_kinds()
        cells: Any = {at: self.source.shown(sample, at) for at in known}
        found = {at: column_types.infer(cells[at], known[at]) for at in known}
        if self.target is not None and found[self.target].kind != NUMBER:
            found[self.target] = ColumnType(TEXT)
        more = self._labelled(self.source.again())
        # Only later rows can settle a column that is empty so far, or reads both ways.
        while open_ := self._unsettled(found):
            if (block := next(more, None)) is None:
                break
            for at in open_:
                seen = column_types.infer(self.source.shown([block], at), found[at].kind)
                found[at] = seen if seen.style or found[at].kind is None else found[at]
        described = {self.columns.describe(at): found[at] for at in found}
        styles = settle(described, self.request, self.separator)
        self.styles = {at: styles[self.columns.describe(at)] for at in found}
        self.kinds = {at: column.kind or NUMBER for at, column in found.items()}
        # A file of plain numbers says nothing about what a comma means in a later one.
        commas = [at for at, column in found.items() if column.has_commas]
        self.decimal = self.request.decimal or (self.styles[commas[0]] if commas else None)
        orders = (self.styles[at] for at in found if self.kinds[at] == DATE)
        self.date_order = next(filter(None, orders), None)
        self._find_categories(Block(cells, sample[0].place))

    def _find_categories(self, sample: Block) -> None:
        """Of the text columns: their marks that are categories, those that are `ambiguous` as
        strings, and which of these the file or the user has `declared`."""
        like, asked = self.request.like, self.columns.find(self.request.text, "--text")
        self.spared: dict[int, Iterable[str]] = {}
        self.ambiguous, self.declared = set[int](), set[int]()
        for index, at in enumerate(self.features):
            if self.kinds[at] != TEXT:
                continue
            cells = sample.columns[at]
            with self._placing(sample, at):
                if column_types.needs_declaring(cells) or _spells_vectors(cells):
                    self.ambiguous.add(at)
                    if at in asked or pa.types.is_dictionary(cells.type):
                        self.declared.add(at)
            if like and like.types:
                self.spared[at] = (like.spared_marks or {}).get(index, ())
            elif is_text(cells) or pa.types.is_dictionary(cells.type):
                self.spared[at] = marks.categories_among_marks(cells)

    def _known_kinds(self) -> dict[int, str | None]:
        like = self.request.like
        kinds: dict[int, str | None] = dict.fromkeys(self.features)
        if like and like.types:
            kinds.update(zip(self.features, like.types, strict=True))
        elif like and (like.target_position is not None or not like.feature_names):
            kinds = dict.fromkeys(self.features, NUMBER)  # not fitted on a data frame
        for at in self.columns.find(self.request.text, "--text"):
            if at in kinds:
                kinds[at] = TEXT
        return kinds if self.target is None else {**kinds, self.target: None}

    def _unsettled(self, found: dict[int, ColumnType]) -> list[int]:
        settled = {column.kind for column in found.values() if column.style}
        settled |= {NUMBER} if self.request.decimal else set()
        settled |= {DATE} if self.request.date_order else set()
        return [
            at
            for at, column in found.items()
            if column.kind is None or (column.doubt and column.kind not in settled)
        ]

    @contextmanager
    def _placing(self, block: Block, at: int) -> Iterator[None]:
        try:
            yield
        except CellError as error:
            place = f"{block.place(error.row)}, {self.columns.describe(at)}"
            raise ValueError(f"{place}: {error}") from error

    def _values(self, block: Block, at: int) -> pa.Array:
        cells, reading = (
            block.columns[at],
            (self.kinds[at], self.styles[at], self.spared.get(at, ())),
        )
        if at in self.source.packed:
            with suppress(CellError):  # Only the rows can show where the fault is, if in any.
                return column_types.convert(cells.dictionary, *reading).take(cells.indices)
            cells = as_text(cells)
        try:
            return column_types.convert(cells, *reading)
        except CellError:
            with self._placing(block, at):  # only now, as a table may have thousands of columns
                raise

    def _convert(self, block: Block) -> _Part:
        features, texts = {at: self._values(block, at) for at in self.features}, {}
        if (key := self.columns.key) is not None:
            with self._placing(block, key):
                texts[key] = as_text(block.columns[key])
        if self.groups is not None:
            with self._placing(block, self.groups):
                texts[self.groups] = groups = pc.utf8_trim_whitespace(
                    as_text(block.columns[self.groups])
                )
                if self.request.groups is not None and (row := pc.index(groups, "").as_py()) >= 0:
                    raise CellError(row, "the group is empty; fill it in or remove the row")
        labels = None if self.target is None else block.columns[self.target]
        return _Part(block.n_rows, features, texts, labels)

    def _features_of(self, parts: Sequence[_Part]) -> Any:
        X = self._matrix(parts)
        if self.identifiers is None:
            self.identifiers = self._find_identifiers(X)
            if self.identifiers:
                self.features = [at for at in self.features if at not in self.identifiers]
                X = self._matrix(parts)
        return X

    def _dataset(self, parts: Sequence[_Part], X: Any = None) -> Dataset:
        X = self._features_of(parts) if X is None else X

        def objects(at: int | None) -> np.ndarray | None:
            return None if at is None else pa.chunked_array(p.texts[at] for p in parts).to_numpy()

        y = written = None
        layout = self._layout()
        if self.target is not None:
            labels = pa.concat_arrays([part.labels for part in parts])
            known = (self.request.like and self.request.like.cased_labels) or []
            style, packed = self.styles[self.target], self.target in self.source.packed
            y, written, cased = read_labels(labels, style, known, packed)
            layout = replace(layout, cased_labels=known or cased or None)
        key, names = self.columns.key, self.columns.names
        id_name = None if key is None else (names and names[key]) or "id"
        groups = objects(self.groups)
        return Dataset(X, y, layout, written, groups, ids=objects(key), id_name=id_name)

    def _gives_array(self) -> bool:
        kept = self.kept or (self.request.like and self.request.like.kept)
        return not kept and all(self.kinds[at] == NUMBER for at in self.features)

    def _table_of(self, parts: Sequence[_Part]) -> pa.Table:
        names = self._feature_names()
        return pa.concat_tables(
            pa.table([part.features[at] for at in self.features], names) for part in parts
        )

    def _matrix(self, parts: Sequence[_Part]) -> Any:
        values = self._table_of(parts)
        if not self._gives_array():
            return values.to_pandas(categories=self._names_of(self.declared))
        _copy_rows(values, X := np.empty(values.shape))
        return X

    def _feature_names(self) -> list[str]:
        """As in training. Columns without names are called by their positions there."""
        like, names = self.request.like, self.columns.names
        if like and like.feature_names:
            return like.feature_names
        if like:
            others = {like.target_position, like.groups_position, *(like.dropped_positions or [])}
            positions = (at for at in range(len(self.features) + len(others)) if at not in others)
            return [f"column {at}" for at in positions][: len(self.features)]
        return [names[at] if names else f"column {at}" for at in self.features]

    def _names_of(self, positions: Container[int]) -> list[str]:
        pairs = zip(self._feature_names(), self.features, strict=True)
        return [name for name, at in pairs if at in positions]

    def _find_identifiers(self, X: Any) -> list[int]:
        if self.request.like is not None:
            return []
        names = self._feature_names()
        found = {*find_identifiers(X, names), *filter(names_an_index, names)}
        pairs = zip(self.features, names, strict=True)
        left_out = {at: name for at, name in pairs if name in found and at not in self.kept}
        if not left_out or len(left_out) == len(names):
            return []
        warnings.warn(
            f"left out as row identifiers: {listing(left_out.values())}; --keep overrides",
            stacklevel=2,
        )
        return list(left_out)

    def _layout(self) -> Layout:
        columns, like, names = self.columns, self.request.like, self._feature_names()
        used = {*self.features, columns.target, columns.groups}
        spared = (sorted(self.spared.get(at, ())) for at in self.features)
        header = columns.names
        return Layout(
            n_features=len(self.features),
            feature_names=names if header else None,
            target_name=None if self.target is None or not header else header[self.target],
            target_position=self.target,
            groups_position=columns.groups,
            groups_name=None if columns.groups is None or not header else header[columns.groups],
            types=[self.kinds[at] for at in self.features],
            decimal=self.decimal,
            date_order=self.date_order,
            dropped_positions=[at for at in range(columns.width) if at not in used] or None,
            kept=like.kept if like else self._names_of(self.kept) or None,
            spared_marks={index: own for index, own in enumerate(spared) if own} or None,
        )

    def _note_skipped(self) -> None:
        if self.n_unlabelled:
            warnings.warn(f"rows skipped for having no label: {self.n_unlabelled:,}", stacklevel=2)
        if self.source.n_blank and not self.request.labelled:
            warnings.warn(f"blank rows skipped: {self.source.n_blank:,}", stacklevel=2)


def _spells_vectors(cells: pa.Array) -> bool:
    return vectors.holds_vectors(as_text(cells[:100]))


def _size(values: pa.Array) -> int:
    """`nbytes`, which is slow enough to matter in a table of thousands of columns."""
    return 8 * len(values) if values.type.id == _FLOAT else values.nbytes


def _copy_rows(values: pa.Table, X: np.ndarray) -> None:
    """Put columns of floats in the first rows of `X`, with NaN for null."""
    # Columns whose length is a power of two would compete for the same lines of the cache.
    start, n_rows = 0, max(256, _TILE_CELLS // X.shape[1]) | 8
    for tile in values.to_batches(n_rows):
        X[start : start + len(tile)] = tile.to_tensor(null_to_nan=True, row_major=False).to_numpy()
        start += len(tile)
