"""Rows of features and their labels, from named arrays."""

import math
import warnings
from collections.abc import Iterator, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from gramian.io.arrays import roles
from gramian.io.arrays.roles import Stored
from gramian.io.arrays.stored_rows import Spool, require_room, wants_passes
from gramian.io.dataset import Dataset, Layout, Request, locate_columns
from gramian.io.text.labels import integers_if_whole

_BLOCK_VALUES = 2**22


@dataclass(frozen=True)
class Rows:
    """A file's features, found but not yet read. `column` is the target's, if it is among them."""

    stored: Mapping[str, Stored]
    request: Request
    name: str
    labels: tuple[str, Stored] | None
    column: int | None
    transposed: bool

    def read(self) -> Dataset:
        array = self.stored[self.name]
        matrix = array.blocks and len(array.shape) == 2 and "image_shape" not in self.stored
        size = 8 * math.prod(array.shape)
        if matrix and size and wants_passes(self.request, size):
            return self._in_passes()
        X = array.load()
        if array.mapped:
            require_room("its rows", X.nbytes)
            X = np.array(X, copy=self.column is None)  # taking a column out makes the copy
        if self.transposed:
            X = X.T if sparse.issparse(X) else np.moveaxis(X, -1, 0)
        return self._with_labels(self._features(X))

    def _in_passes(self) -> Dataset:
        """A first pass gathers a target that is among the columns, and so finds the rows to use."""
        n_rows, chunks = self.stored[self.name].shape[0], self.chunks()
        data = replace(next(chunks), X=np.arange(n_rows))
        if data.y is not None:
            data = replace(data, y=np.concatenate([data.y, *(chunk.y for chunk in chunks)]))
        data = self._with_labels(data)
        wanted, spool, start = np.zeros(n_rows, bool), Spool(), 0
        wanted[data.X] = True
        for chunk in self.chunks():
            spool.add(chunk.X[wanted[start : (start := start + len(chunk.X))]])
        return replace(data, X=spool.rows())

    def _with_labels(self, data: Dataset) -> Dataset:
        request, n_rows = self.request, data.X.shape[0]
        if request.labelled and self.labels is not None:
            name, array = self.labels
            values = array.load()
            if values.dtype == object:  # the lines of a text file
                data = replace(data, y_written=_label_lines(values, name, n_rows))
            else:
                data = replace(data, y=_labels(values, name, n_rows))
            if name in self.stored and not roles.is_labels(name):
                data = replace(data, layout=replace(data.layout, target_name=name))
        asked = request.groups is not None
        wanted = request.groups if asked else request.like and request.like.groups_name
        if asked or (wanted and request.labelled):
            with nullcontext() if asked else suppress(ValueError):  # a later file may lack them
                name = roles.named(self.stored, self.name, wanted, "--groups")
                groups = _column(self.stored[name].load(), name, "group", n_rows)
                data = replace(data, groups=groups, layout=replace(data.layout, groups_name=name))
        return _labelled_rows(data, request.like)

    def chunks(self) -> Iterator[Dataset]:
        """The features a block at a time, where the file allows that."""
        array = self.stored[self.name]
        if array.blocks is None or len(array.shape) < 2 or 0 in array.shape:
            return iter([self.read()])
        n_rows = max(1, _BLOCK_VALUES // math.prod(array.shape[1:]))
        return map(self._features, array.blocks(n_rows))

    def _features(self, X: Any) -> Dataset:
        like, y = self.request.like, None
        if X.dtype.kind not in "biuf":
            raise ValueError(f"{self.name} must be numbers, but is {X.dtype}; save it as numbers")
        if X.ndim == 1:
            one_row = like is not None and like.n_features == len(X) and self.labels is None
            X = X[None] if one_row else X[:, None]
        X, shape = _flattened(X, like) if X.ndim > 2 else (X, self._image_shape(X.shape[1]))
        X = sparse.csr_array(X) if sparse.issparse(X) else _native(X)
        names = self._feature_names(X.shape[1])
        if self.column is not None:
            if self.request.labelled:
                y = _labels(X[:, [self.column]], "the target", X.shape[0])
            X, shape = X[:, np.delete(np.arange(X.shape[1]), self.column)], None
            names = names and names[: self.column] + names[self.column + 1 :]
        wanted = like and like.feature_names
        if names and wanted and wanted != names:
            X, names, shape = X[:, locate_columns(wanted, names)], wanted, None
        return Dataset(
            X, y, Layout(X.shape[1], names, target_position=self.column, image_shape=shape)
        )

    def _feature_names(self, n_features: int) -> list[str] | None:
        if "feature_names" not in self.stored:
            return None
        names = self.stored["feature_names"].load()
        if names.size != n_features:
            raise ValueError(f"feature_names has shape {names.shape}; give {n_features} names")
        return _text(names.ravel()).astype(str).tolist()

    def _image_shape(self, n_features: int) -> tuple[int, ...] | None:
        """The array image_shape, if it describes these rows as grey or colour pictures."""
        if "image_shape" not in self.stored or self.stored["image_shape"].length not in (2, 3):
            return None
        sides = self.stored["image_shape"].load().ravel()
        if sides.dtype.kind not in "iuf" or not (np.isfinite(sides) & (sides >= 1)).all():
            return None
        shape = tuple(map(int, sides))
        return _as_picture(shape) if math.prod(shape) == n_features else None


def find(
    stored: Mapping[str, Stored], request: Request, beside: Mapping[str, Stored] | None
) -> Rows:
    """The rows in `stored`. `beside` has the arrays of the file given as --labels."""
    name = roles.features_name(stored, request)
    array, like = stored[name], request.like
    lengths = (array.shape[0], array.shape[-1]) if array.matlab else array.shape[:1]
    source = stored if beside is None else beside
    labels, column = None, None
    if request.target is None:
        part = roles.split_name(name)[1]
        others = {n: a for n, a in source.items() if n != name and roles.split_name(n)[1] == part}
        if beside is not None and len(beside) == 1:
            labels = "the file of labels", next(iter(beside.values()))
        elif found := roles.labels_name(others, lengths, request):
            labels = found, source[found]
        elif beside is not None:
            raise ValueError(
                f"none of the arrays in {request.labels} has a label for each of {lengths[0]} "
                f"rows; choose with --target NAME (it has {roles.describe(beside)})"
            )
        elif like and not like.feature_names and array.shape[1:] == ((like.n_features or 0) + 1,):
            column = like.target_position
    elif beside is not None or (column := _position(stored, array, request.target)) is None:
        found = roles.named(source, name, request.target, "--target")
        labels = found, source[found]
    transposed = array.matlab and column is None and _by_last_axis(array, labels, like)
    if transposed:
        warnings.warn(f"the samples of {name!r} are taken along its last axis", stacklevel=2)
    return Rows(stored, request, name, labels, column, transposed)


def _position(stored: Mapping[str, Stored], array: Stored, target: str | int) -> int | None:
    """The column of a matrix that `target` gives, by position or among feature_names."""
    if len(array.shape) != 2 or target in stored:
        return None
    width = array.shape[1]
    if str(target).removeprefix("-").isdecimal():
        if not -width <= int(target) < width:
            raise ValueError(f"it has no column {target}; give --target from 0 to {width - 1}")
        return int(target) % width
    if "feature_names" in stored:
        names = _text(stored["feature_names"].load().ravel()).tolist()
        return names.index(target) if target in names[:width] else None
    if len(stored) == 1:
        raise ValueError(f"its columns have no names; give --target from 0 to {width - 1}")
    return None


def _by_last_axis(array: Stored, labels: tuple[str, Stored] | None, like: Layout | None) -> bool:
    shape = array.shape
    if like is not None and like.n_features != math.prod(shape[1:]):
        return like.n_features == math.prod(shape[:-1])
    if like is not None or labels is None:
        return False
    sides = labels[1].shape if labels[1].length is None else (labels[1].length,)
    return shape[0] not in sides and shape[-1] in sides


def _flattened(X: np.ndarray, like: Layout | None) -> tuple[np.ndarray, tuple[int, ...] | None]:
    """A stack as rows, and the shape of its members if they are pictures."""
    channels_first = X.ndim == 4 and X.shape[1] in (1, 3) and X.shape[3] not in (1, 3)
    # A model of rows that were flattened elsewhere saw them in the order that they are stored.
    if channels_first and (like is None or like.image_shape):
        X = np.moveaxis(X, 1, -1)
    shape = _as_picture(X.shape[1:])
    if shape and like and like.image_shape not in (None, shape):
        raise ValueError(
            f"its images have shape {shape}, but the model takes {like.image_shape}; resize them"
        )
    return X.reshape(len(X), math.prod(X.shape[1:])), shape


def _as_picture(shape: tuple[int, ...]) -> tuple[int, ...] | None:
    return {(): shape, (1,): shape[:2], (3,): shape}.get(shape[2:])


def _native(values: np.ndarray) -> np.ndarray:
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def _text(values: np.ndarray) -> np.ndarray:
    return np.char.decode(values, "utf-8") if values.dtype.kind == "S" else values


def _labels(values: Any, name: str, n_rows: int) -> np.ndarray:
    values = values.toarray() if sparse.issparse(values) else values
    if values.ndim == 2 and min(values.shape) > 1 and n_rows in values.shape:
        values = _from_one_hot(values if len(values) == n_rows else values.T, name)
    return _column(values, name, "target", n_rows)


def _from_one_hot(values: np.ndarray, name: str) -> np.ndarray:
    hot = values == 1
    if not ((hot.sum(axis=1) == 1).all() and np.isin(values[~hot], (0, -1)).all()):
        raise ValueError(
            f"{name} has {values.shape[1]} values for each row, and is not one-hot; "
            "save one target for each row"
        )
    return hot.argmax(axis=1)


def _column(values: np.ndarray, name: str, role: str, n_rows: int) -> np.ndarray:
    if values.shape not in ((n_rows,), (n_rows, 1), (1, n_rows)):
        raise ValueError(
            f"{name} has shape {values.shape}; give one {role} for each of {n_rows} rows"
        )
    if values.dtype.kind not in "biufSUO":
        raise ValueError(f"{name} must be numbers or text, not {values.dtype}; save it as those")
    return _text(_native(np.array(values).ravel()))


def without_rows(data: Dataset, unlabelled: np.ndarray) -> Dataset:
    """`data` without the rows that the mask `unlabelled` marks, which a note counts."""
    if not (count := unlabelled.sum()):
        return data
    warnings.warn(f"skipped {count} of {len(unlabelled)} rows with no label", stacklevel=2)
    return data.take(np.flatnonzero(~unlabelled))


def _label_lines(lines: np.ndarray, name: str, n_rows: int) -> np.ndarray:
    """A text file's line for each row. Blank lines and a header go only if they are too many."""
    if np.count_nonzero(lines != "") >= n_rows + _has_header(lines):
        lines = lines[lines != ""]
    named = len(lines) == n_rows + 1 and _has_header(lines)
    if len(lines) - named != n_rows:
        raise ValueError(
            f"{name} has {len(lines)} lines; give one target for each of {n_rows} rows, with at "
            "most a header above them"
        )
    return lines[named:]


def _has_header(lines: np.ndarray) -> bool:
    """Whether the first line could be one, as no other repeats it."""
    return len(lines) > 1 and lines[0] not in lines[1:]


def _labelled_rows(data: Dataset, like: Layout | None) -> Dataset:
    """`data` without the rows that have no label. Lines of text are read as a table's target is."""
    if data.y_written is None:
        if data.y is None:
            return data
        if data.y.dtype.kind != "f":
            return without_rows(data, data.y == "")
        data = without_rows(data, np.isnan(data.y))
        return replace(data, y=integers_if_whole(data.y))

    import pyarrow as pa  # Arrays of labels do without it.

    from gramian.io.tables.target import has_label, marks_of_no_label, read_labels

    cells, known = pa.array(data.y_written, pa.string()), (like and like.cased_labels) or []
    present = has_label(cells, marks_of_no_label(cells))
    data = without_rows(data, ~present.to_numpy(zero_copy_only=False))
    y, written, cased = read_labels(cells.filter(present), ".", known)
    layout = replace(data.layout, cased_labels=known or cased or None)
    return replace(data, y=y, y_written=written, layout=layout)
