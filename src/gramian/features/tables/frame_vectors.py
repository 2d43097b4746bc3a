"""A data frame's columns of vectors, as a column for each item."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from gramian.features.cells import vectors
from gramian.features.cells.column_types import CellError

_SAMPLE_ROWS = 1000


def spread_vectors(
    frame: pd.DataFrame, whole: Sequence[Any] = (), known: Sequence[str] | None = None
) -> pd.DataFrame:
    """Replace each column of lists, arrays or text like "[1, 2]" by name[0], name[1] and so on.

    The columns in `whole`, given by name or position, stay as they are. Where the names of
    training are `known`, those say which columns hold vectors.

    Returns
    -------
    pandas.DataFrame
        `frame` itself if it has no vectors.

    Examples
    --------
    >>> spread_vectors(pd.DataFrame({"at": [[1, 2]]})).columns.tolist()
    ['at[0]', 'at[1]']
    """
    names = list(map(str, frame.columns))
    if known is None:
        lengths = _find_lengths(frame, names, whole)
    else:
        needed = vectors.lengths_named(set(known) - set(names))
        lengths = {at: needed[name] for at, name in enumerate(names) if name in needed}
    pieces: list[pd.DataFrame] = []
    start = 0
    for at, length in lengths.items():
        try:
            items = vectors.spread(_cells(frame.iloc[:, at]), length)
        except CellError as error:
            row = frame.index[error.row]
            raise ValueError(f"In column {names[at]!r}, row {row}, {error}.") from None
        own = pd.DataFrame(items.T, frame.index, vectors.item_names(names[at], length), copy=False)
        pieces += frame.iloc[:, start:at], own
        start = at + 1
    return pd.concat([*pieces, frame.iloc[:, start:]], axis=1) if pieces else frame


def _find_lengths(frame: pd.DataFrame, names: list[str], whole: Sequence[Any]) -> dict[int, int]:
    positions = [column for column in whole if not isinstance(column, str)]
    lengths = {}
    for at, dtype in enumerate(frame.dtypes):
        asked = names[at] in whole or at in positions or at - len(names) in positions
        if asked or dtype.kind not in "OU" or isinstance(dtype, pd.CategoricalDtype):
            continue
        column = frame.iloc[:, at]
        head = column.iloc[:_SAMPLE_ROWS].dropna()
        head = head if len(head) else column.dropna().iloc[:_SAMPLE_ROWS]
        if not vectors.holds_vectors(_cells(head.iloc[:20])):
            continue
        found = vectors.lengths_in(cells := _cells(head))
        if found and not (found[1:] and vectors.recur(cells)):
            lengths[at] = found[0]
    shifted = (at < p if p >= 0 else at > p + len(names) for p in positions for at in lengths)
    if any(shifted):
        raise ValueError("X has vectors, which become several columns. Give keep and drop by name.")
    return lengths


def _cells(column: pd.Series) -> pa.Array:
    """Lists and arrays as lists of floats, and any other cells as text."""
    cells = column.astype(object).where(column.notna(), None).tolist()
    if any(isinstance(cell, list) or getattr(cell, "ndim", 0) for cell in cells):
        try:
            flat = [None if cell is None else np.asarray(cell, float).ravel() for cell in cells]
            return pa.array(flat, pa.large_list(pa.float64()))
        except TypeError, ValueError:
            pass  # As text, the cell at fault can be named.
    texts = (b"" if cell is None else str(cell).encode(errors="replace") for cell in cells)
    return pa.array(texts, pa.string())
