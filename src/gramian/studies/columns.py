"""What the studies need to know, and to say, about a table's columns."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from gramian.features.tables.input import as_numbers
from gramian.features.tables.transformer import TableFeatures
from gramian.io.dataset import Dataset, listing, locate_columns
from gramian.studies.wording.figures import counted, in_words


def positions(data: Dataset, columns: Iterable[str | int]) -> tuple[int, ...]:
    """Of `columns`, which are given by name, or as positions already."""
    names = data.feature_names or list(map(str, getattr(data.X, "columns", ())))
    found = (locate_columns([c], names)[0] if isinstance(c, str) else c for c in columns)
    return tuple(dict.fromkeys(found))


def kept(data: Dataset, others: Iterable[str | int]) -> tuple[int, ...]:
    """The positions of the columns that the reader was told to keep, and of `others`."""
    return positions(data, [*(data.layout.kept or ()), *others])


def as_declared(data: Dataset) -> Dataset:
    """With the reader's text columns as categories, so that none is taken for numbers again."""
    if not (hasattr(data.X, "iloc") and data.layout.types):
        return data
    from gramian.features.tables.frame_columns import as_categorical

    X = data.X.copy(deep=False)
    for name, kind in zip(X.columns, data.layout.types, strict=True):
        if kind == "text":
            X[name] = as_categorical(X[name])
    return replace(data, X=X)


def is_plain(X: Any) -> bool:
    """Whether `X` holds numbers only, and none is missing."""
    if sparse.issparse(X):
        return True
    values = as_numbers(X)
    return values is not None and not (values.dtype.kind == "f" and np.isnan(values.min()))


def require_vectors(data: Dataset) -> Dataset:
    """Refuse text, dates and gaps: a guessed value could make two people look alike."""
    if is_plain(data.X):
        return replace(data, X=data.X.to_numpy(np.float64)) if hasattr(data.X, "iloc") else data
    names: Any = data.feature_names or getattr(data.X, "columns", range(data.X.shape[1]))
    if hasattr(data.X, "iloc"):
        others = [n for n, t in zip(names, data.X.dtypes, strict=True) if t.kind not in "fiub"]
        if others:
            raise ValueError(
                f"samples are compared as vectors of numbers, but there is text or a date in "
                f"{listing(others)}; --drop leaves columns out, and --target gives the one of names"
            )
    gaps = np.argwhere(np.isnan(np.asarray(data.X, np.float64)))
    raise ValueError(
        f"row {gaps[0, 0]} (counting from 0) has no value in column {names[gaps[0, 1]]!r}, and "
        f"samples must be complete to be compared; fill in or remove the "
        f"{counted(len(np.unique(gaps[:, 0])), 'row')} with gaps"
    )


def describe_columns(table: TableFeatures) -> list[tuple[str, str, int, str]]:
    """The name, kind, missing cells and treatment of each column that is not used as it is."""
    changed = np.flatnonzero((table.kinds_ != "number") | (table.n_missing_ > 0)).tolist()
    return [
        (name, str(table.kinds_[at]), int(table.n_missing_[at]), _treatment(table, at))
        for at, name in zip(changed, table.to_record().names(changed), strict=True)
    ]


def _treatment(table: TableFeatures, at: int) -> str:
    kind, fill = table.kinds_[at], table.fill_values_[at]
    if kind == "text":
        own = [key for key in table.categories_[at] if key]
        parts = [f"{len(own):,} {'category' if len(own) == 1 else 'categories'}: {listing(own, 4)}"]
        if n_pooled := len(table.to_record().vocabularies[at].pooled):
            parts.append(f"{n_pooled:,} more pooled")
        return "; ".join(parts + ["missing is a category"] * bool(table.n_missing_[at]))
    if kind not in ("number", "date"):
        return "left out"
    if not table.n_missing_[at]:
        return "a point in time"
    shown = f"{fill:.6g}" if kind == "number" else np.datetime64(round(fill), "D")
    return f"gaps filled with {shown}" + ", and flagged" * (at in table.flagged_)


def count_kinds(table: TableFeatures) -> str | None:
    """Such as "4 number and 2 text columns; 19 missing cells". None for complete numbers."""
    if not describe_columns(table):
        return None
    counts = Counter(table.kinds_.tolist())
    used = [f"{n:,} {kind}" for kind in ("number", "text", "date") if (n := counts.pop(kind, 0))]
    n_used = table.n_features_in_ - counts.total()
    parts = [f"{in_words(used)} column{'s' * (n_used > 1)}"]
    if counts:
        parts.append(f"{counts.total():,} left out")
    if n_missing := int(np.delete(table.n_missing_, table.to_record().unused).sum()):
        parts.append(f"{counted(n_missing, 'missing cell')} in training")
    return "; ".join(parts)
