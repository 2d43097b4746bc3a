"""A data frame's column as numbers, days or categories, by the rules that read files."""

import unicodedata
from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from gramian.features.cells import column_types, marks, spellings
from gramian.features.cells.column_types import DATE, NUMBER, TEXT, CellError

_BLANKS = ("", "?")
_TRUTHS = pa.array(["false", "true"])
_BINARY = pa.array(["false", "true", "0", "1"])
_SAMPLE_ROWS = 20_000


def _text_of(cell: Any) -> str:
    """Without extra spaces, and 7.0 as 7."""
    if isinstance(cell, bytes):
        cell = cell.decode(errors="backslashreplace")
    elif isinstance(cell, float | np.floating) and float(cell).is_integer():
        cell = int(cell)
    return " ".join(unicodedata.normalize("NFKC", str(cell)).split())


def _key_of(cell: Any, cased: Collection[str] = ()) -> str:
    """A cell as categories are compared: without case, unless that gives one of `cased`.

    Saved models hold checksums of these keys, so the rule cannot change.
    """
    key = (text := _text_of(cell)).casefold()
    return text if key in cased else "" if key in _BLANKS else key


def _distinct(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Each row's index into the distinct cells, and those. A missing cell is empty."""
    try:
        codes, values = pd.factorize(column)
    except (TypeError, NotImplementedError) as error:
        raise TypeError(
            f"Column {column.name!r} cannot be read ({error}): each cell of the argument must be "
            "a string, a number or a date. Convert the column, or drop it."
        ) from None
    if (gaps := codes < 0).any():
        return np.where(gaps, len(values), codes), [*values.tolist(), ""]
    return codes, values.tolist()


def cased_keys(column: pd.Series) -> np.ndarray:
    """Find the keys under which a training column has several categories that differ in case.

    Returns
    -------
    ndarray of str

    Examples
    --------
    >>> cased_keys(pd.Series(["AA", "Aa", "b"])).tolist()
    ['aa']
    """
    codes, cells = _distinct(column)
    uses: Counter[str] = Counter()
    for cell, count in zip(cells, np.bincount(codes).tolist(), strict=True):
        uses[_text_of(cell)] += count
    apart = spellings.kept_apart(uses, isinstance(column.dtype, pd.CategoricalDtype))
    return np.array(sorted(set(map(_key_of, apart))), dtype=object)


def categories(column: pd.Series, cased: Collection[str] = ()) -> tuple[np.ndarray, np.ndarray]:
    """Code a column's categories. Case counts only for those whose keys are `cased`.

    Returns
    -------
    codes : ndarray of shape (n_rows,)
        Each row's index into `keys`.
    keys : ndarray of str
        The key of a missing cell is empty.

    Examples
    --------
    >>> categories(pd.Series(["Yes", None, "yes "]))
    (array([0, 1, 0]), array(['yes', ''], dtype=object))
    """
    codes, cells = _distinct(column)
    cased = set(cased)
    merged, keys = pd.factorize(np.array([_key_of(cell, cased) for cell in cells], dtype=object))
    return merged[codes], keys


def as_categorical(column: pd.Series) -> pd.Series:
    """Declare a column of strings to be categories, each under its usual spelling.

    Returns
    -------
    pandas.Series

    Examples
    --------
    >>> as_categorical(pd.Series(["Yes", "yes", "Yes", "1"])).cat.categories.tolist()
    ['1', 'Yes']
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column
    column = column.astype("category")
    usual = spellings.usual_spellings({str(k): n for k, n in column.value_counts().items()})
    return column.map(lambda cell: usual[str(cell)], na_action="ignore").astype("category")


def kind_of(column: pd.Series) -> tuple[str, str | None]:
    """Tell what a column holds, by its dtype or else by its cells.

    Returns
    -------
    kind : {"number", "date", "text"}
    style : str or None
        The decimal mark, or the order of day and month, if the cells show one.

    Examples
    --------
    >>> kind_of(pd.Series(["1,5", "2"]))
    ('number', ',')
    """
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return TEXT, None
    if dtype.kind in "biufm" or _holds_floats(column):
        return NUMBER, None
    if dtype.kind == "M" or isinstance(dtype, pd.PeriodDtype):
        return DATE, None
    if dtype.kind == "c":
        raise ValueError(f"Complex data not supported: convert or drop column {column.name!r}.")
    found = column_types.infer(_strings(column.iloc[:: len(column) // _SAMPLE_ROWS + 1]))
    if len(column) >= _SAMPLE_ROWS and (found.kind is None or found.doubt or found.kind == DATE):
        found = column_types.infer(_strings(column), found.kind)
    if found.kind == DATE and found.doubt:
        raise ValueError(
            f"Column {column.name!r} holds dates such as {found.doubt!r}, which could have the "
            "day or the month first. Convert it with pandas.to_datetime."
        )
    # Plain numbers say nothing about what a comma means in a later frame.
    return found.kind or NUMBER, found.style if found.kind == DATE or found.has_commas else None


def numbers(column: pd.Series, mark: str | None = None) -> np.ndarray:
    """Read a column as numbers. A duration is in seconds.

    Returns
    -------
    ndarray of float64
        With NaN where a cell is missing.

    Examples
    --------
    >>> numbers(pd.Series(["45%", "(2)", "NA"]))
    array([ 0.45, -2.  ,   nan])
    """
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if column.dtype.kind not in "biuf" and not _holds_floats(column):
        remedy = "Correct it or, if the column holds categories, train with .astype('category')"
        return _converted(column, NUMBER, mark, remedy)
    values = column.to_numpy(np.float64, na_value=np.nan)
    if (infinite := np.isinf(values)).any():
        remedy = "Correct it, or make it NaN"
        raise _refusal(column, int(infinite.argmax()), "a finite number", remedy)
    return values


def days(column: pd.Series, order: str | None = None) -> np.ndarray:
    """Read a column as days since 1970. Times with a zone count in UTC.

    Returns
    -------
    ndarray of float64
        With NaN where a cell is missing.

    Examples
    --------
    >>> days(pd.Series(["1970-02", "03/01/1970"]), "dmy")
    array([31.,  2.])
    """
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind == "M":
        times = pd.to_datetime(column, utc=True)
        stamps = times.to_numpy("datetime64[us]", na_value=np.datetime64("NaT", "us"))
    else:
        remedy = "Correct it, or convert the column with to_datetime"
        stamps = _converted(column, DATE, order, remedy)
    return (stamps - np.datetime64(0, "us")) / np.timedelta64(1, "D")


def _holds_floats(column: pd.Series) -> bool:
    kinds = "floating", "integer", "mixed-integer-float", "decimal", "boolean"
    return column.dtype == object and pd.api.types.infer_dtype(column) in kinds


def _strings(column: pd.Series, kind: str | None = None) -> pa.Array:
    """The cells as a file has them. Alone or among numbers, true and false are 1 and 0."""
    codes, cells = _distinct(column)
    texts = pa.array([_text_of(cell).encode(errors="replace") for cell in cells], pa.string())
    lowered = pc.utf8_lower(marks.tidy(texts))
    truths = pc.index_in(lowered, _TRUTHS)
    if kind == NUMBER or pc.is_in(lowered.drop_null(), _BINARY).false_count == 0:
        texts = pc.coalesce(truths.cast(pa.string()), texts)
    return texts.take(codes)


def _converted(column: pd.Series, kind: str, style: str | None, remedy: str) -> np.ndarray:
    cells = _strings(column, kind)
    try:
        values = column_types.convert(cells, kind, style or column_types.infer(cells, kind).style)
    except CellError as error:
        raise _refusal(column, error.row, f"a {kind}", remedy) from None
    return values.to_numpy(zero_copy_only=False)


def _refusal(column: pd.Series, at: int, expected: str, remedy: str) -> ValueError:
    return ValueError(
        f"Column {column.name!r} has {str(column.iloc[at])[:40]!r} in row {column.index[at]}, "
        f"where {expected} belongs. {remedy}."
    )
