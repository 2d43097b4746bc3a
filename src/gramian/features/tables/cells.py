"""The cells of a data frame's column as numbers, days or categories.

Cells that are not typed already are read once for each distinct value.
"""

import re
import unicodedata
import warnings
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

_BLANKS = ("", "?")
_NOT_NUMBERS = (*_BLANKS, "na", "n/a", "#n/a", "nan", "null", "none", "nat")
_TRUTHS = {"false": "0", "true": "1"}
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    r"(\d{4}[-/]\d\d?[-/]\d\d?|\d{4}-(0[1-9]|1[0-2])|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|"
    rf"\d\d?[- ]{_MONTH}[- ]\d{{4}}|{_MONTH} \d\d?,? \d{{4}})([ t]\d.*)?"
)
_DRESSED_NUMBER = re.compile(r"[-+]?[$€£]? ?\d[\d,. ]*[%$€£]?")
_FEW = 10  # distinct numbers that may as well be the codes of categories
ISO = "ISO8601"


def key_of(cell: Any) -> str:
    """A cell as categories are compared: without case or extra spaces, and 7.0 as 7."""
    if isinstance(cell, bytes):
        cell = cell.decode(errors="backslashreplace")
    elif isinstance(cell, float | np.floating) and float(cell).is_integer():
        cell = int(cell)
    key = " ".join(unicodedata.normalize("NFKC", str(cell)).casefold().split())
    return "" if key in _BLANKS else key


def categories(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each row's index into the column's keys, and those. The key of a missing cell is empty."""
    try:
        codes, values = pd.factorize(column)
    except (TypeError, NotImplementedError) as error:
        raise TypeError(
            f"Column {column.name!r} cannot be read ({error}): each cell of the argument must be "
            "a string, a number or a date. Convert the column, or drop it."
        ) from None
    keys = [*map(key_of, values.tolist()), *[""] * bool((codes < 0).any())]
    merged, distinct = pd.factorize(np.array(keys, dtype=object))
    return merged[codes], distinct


def kind_of(column: pd.Series) -> tuple[str, str]:
    """ "number", "date" or "text", and the format of dates that are written as text."""
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return "text", ISO
    if dtype.kind in "biufm":
        return "number", ISO
    if dtype.kind == "M" or isinstance(dtype, pd.PeriodDtype):
        return "date", ISO
    if dtype.kind == "c":
        raise ValueError(f"Complex data not supported: convert or drop column {column.name!r}.")
    if _holds_floats(column):
        return "number", ISO
    codes, keys = categories(column.iloc[:: len(column) // 20_000 + 1])
    counts, (values, words) = np.bincount(codes), _parse_numbers(keys)
    numeric, present = ~np.isnan(values), ~np.isnan(values) | words
    n_rows, n_words = counts[present].sum(), counts[words].sum()
    if not n_rows:  # the sample has missed whatever there is
        rest = column.dropna()
        return kind_of(rest) if 0 < len(rest) < len(column) else ("number", ISO)
    dates = np.array([bool(_DATE.fullmatch(key)) for key in keys])
    if counts[dates].sum() > 0.8 * n_rows:
        return "date", _date_format(column)
    # A few words among numbers are mistakes, which `numbers` will name. But 1, 2, 3+ are grades.
    stray = n_words <= max(1, 0.01 * n_rows) and n_words <= 0.25 * n_rows
    outnumbered = n_words < (0.5 if words.sum() <= 5 else 0.1) * n_rows and numeric.sum() > _FEW
    dressed = present.sum() > _FEW and all(map(_DRESSED_NUMBER.fullmatch, keys[words]))
    return "number" if stray or outnumbered or dressed else "text", ISO


def numbers(column: pd.Series) -> np.ndarray:
    """float64, with NaN where a cell is missing. A duration is in seconds."""
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    if column.dtype.kind in "biuf" or _holds_floats(column):
        values = column.to_numpy(np.float64, na_value=np.nan)
    else:
        codes, keys = categories(column)
        parsed, words = _parse_numbers(keys)
        remedy = "Correct it or, if the column holds categories, train with .astype('category')"
        _refuse(column, words[codes], "a number", remedy)
        values = parsed[codes]
    _refuse(column, np.isinf(values), "a finite number", "Correct it, or make it NaN")
    return values


def days(column: pd.Series, date_format: str) -> np.ndarray:
    """Days since 1970, with NaN where a cell is missing. Times with a zone count in UTC."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind == "M":
        return _since_1970(pd.to_datetime(column, utc=True))
    codes, keys = categories(column)
    values = _parse_days(keys, date_format)
    if date_format != ISO:
        values = np.where(np.isnan(values), _parse_days(keys, ISO), values)
    wrong = np.isnan(values) & ~np.isin(keys, _NOT_NUMBERS)
    _refuse(column, wrong[codes], "a date", "Correct it, or convert the column with to_datetime")
    return values[codes]


def _holds_floats(column: pd.Series) -> bool:
    kinds = "floating", "integer", "mixed-integer-float", "decimal", "boolean"
    return column.dtype == object and pd.api.types.infer_dtype(column) in kinds


def _parse_numbers(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each key's value or NaN, and which keys are words: neither numbers nor missing."""
    texts = pd.Series(keys, dtype=object).replace(_TRUTHS)
    readable = pd.to_numeric(texts, errors="coerce").notna().to_numpy()
    values = np.full(len(keys), np.nan)
    values[readable] = texts[readable].to_numpy().astype(np.float64)  # pandas rounds less well
    return values, ~readable & ~texts.isin(_NOT_NUMBERS).to_numpy()


def _parse_days(keys: np.ndarray, date_format: str) -> np.ndarray:
    texts = pd.Series([key.upper() if _DATE.fullmatch(key) else None for key in keys], dtype=object)
    return _since_1970(pd.to_datetime(texts, format=date_format, errors="coerce", utc=True))


def _since_1970(times: pd.Series) -> np.ndarray:
    stamps = times.to_numpy("datetime64[us]", na_value=np.datetime64("NaT", "us"))
    return (stamps - np.datetime64(0, "us")) / np.timedelta64(1, "D")


def _date_format(column: pd.Series) -> str:
    keys = np.array([key for key in categories(column)[1] if _DATE.fullmatch(key)], dtype=object)
    if keys[0][:4].isdigit():
        return ISO
    with warnings.catch_warnings(action="ignore"):
        examples = (keys[0].title(), keys[len(keys) // 2].title(), keys[-1].title())
        guesses = {
            guess_datetime_format(text, first) for text in examples for first in (True, False)
        }
    readings = {form: _parse_days(keys, form) for form in sorted(filter(None, guesses))}
    most = max((np.isfinite(values).sum() for values in readings.values()), default=0)
    best = {v.tobytes(): form for form, v in readings.items() if np.isfinite(v).sum() == most}
    if len(best) != 1:
        raise ValueError(
            f"Column {column.name!r} holds dates such as {keys[0]!r}, which could have the day or "
            "the month first, or be of any century. Convert it with pandas.to_datetime."
        )
    return str(*best.values())


def _refuse(column: pd.Series, wrong: np.ndarray, expected: str, remedy: str) -> None:
    if wrong.any():
        at = int(wrong.argmax())
        raise ValueError(
            f"Column {column.name!r} has {str(column.iloc[at])[:40]!r} in row {column.index[at]}, "
            f"where {expected} belongs. {remedy}."
        )
