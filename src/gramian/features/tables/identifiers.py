"""Finding the columns that only tell rows apart: counters, keys and free text."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

_SAMPLE = 20_000  # rows that settle a text column
_END_ROWS = 4000
_FEWEST = 10  # among fewer rows, values are all different by chance
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\dA-Za-z_]+|#")
_KEY_WORDS = frozenset(["id", "uid", "uuid", "guid", "rowid", "identifier"])
# These name a key only as the whole name: a "body mass index" is a measurement.
_KEY_NAMES = re.compile(
    r"#|key|index|idx|unnamed|no|nr|num|number|serial|rownames?|"
    r"(row|record|case|sample|serial|s|sl|sr)( code)?( (no|nr|num|number|index|name|names))?|"
    r"(account|customer|invoice|order|patient|ticket) (no|nr|num|number|code|key)"
)
# Quantities that are often recorded at each of their whole values in turn.
_STEPPED = re.compile(
    r"(year|yr|quarter|month|week|day|date|hour|minute|second|time|timestamp|period|epoch|step|t|"
    r"age|dose|depth|distance|temp|temperature|angle|degree|frequency|wavelength|size|length|"
    r"height|width|weight|speed|rank|percent|percentile|count|score|price)s?"
)


def find_identifiers(table: Any, names: Sequence[str] | None = None) -> list[str]:
    """The `names` of those columns of a frame or an array that number or name its rows.

    Text columns must be text indeed: numbers and dates that are still strings look like keys.
    Without `names`, a frame's own are used, and an array's columns are "0", "1" and so on.

    Returns
    -------
    list of str

    Examples
    --------
    >>> find_identifiers(np.array([[1, 0.5], [2, 0.5], [3, 0.1]]), ["id", "size"])
    ['id']
    """
    is_array = isinstance(table, np.ndarray)
    if names is None:
        names = list(map(str, range(table.shape[1]) if is_array else table.columns))
    cells, alone = getattr(table, "iloc", table), len(names) == 1
    places = suspects(table) if is_array else range(len(names))
    return [names[at] for at in places if is_identifier(cells[:, at], names[at], alone)]


def suspects(values: np.ndarray) -> list[int]:
    """List an array's columns, but for those whose first rows have fractions and so are no keys.

    Returns
    -------
    list of int

    Examples
    --------
    >>> suspects(np.array([[0.5, 1.0]]))
    [1]
    """
    if values.dtype.kind != "f":
        return list(range(values.shape[1]))
    head = values[:_FEWEST]
    return np.flatnonzero(~(head > np.floor(head)).any(axis=0)).tolist()


def is_identifier(column: Any, name: str, alone: bool = False) -> bool:
    """Tell whether a column only numbers or names its rows.

    `alone` says that there is no other column, so that a counter must be the measurement.

    Returns
    -------
    bool

    Examples
    --------
    >>> is_identifier(np.arange(20), "n"), is_identifier(np.arange(20), "age")
    (True, False)
    """
    kind = column.dtype.kind
    if kind in "mMb" or len(column) < 3:
        return False
    if kind not in "iuf":
        return _is_text_key(column, names_a_key(name))
    if not isinstance(column, np.ndarray):
        column = column.to_numpy(np.float64, na_value=np.nan)
    head = column[:200]
    if alone or (head - np.floor(np.where(np.isinf(head), 0, head)) > 0).any():
        return False
    if names_a_key(name):
        values = _whole_and_sorted(column)
        return len(values) > 2 and 1 + int(np.count_nonzero(np.diff(values))) > 0.8 * len(values)
    if len(np.unique(head)) < len(head) or any(map(_STEPPED.fullmatch, _words(name))):
        return False
    return _counts_rows(_whole_and_sorted(column), len(column))


def names_a_key(name: str) -> bool:
    """Tell whether a column's name is one that keys have.

    Returns
    -------
    bool

    Examples
    --------
    >>> names_a_key("PatientID"), names_a_key("body mass index")
    (True, False)
    """
    words = _words(name)
    ends = {*words[:1], *words[-1:]}
    return bool(ends & _KEY_WORDS or _KEY_NAMES.fullmatch(" ".join(words)) or not name.strip())


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORDS.findall(name)]


def _whole_and_sorted(column: np.ndarray) -> np.ndarray:
    """The values that are present, or none unless all of them are whole numbers."""
    values = column[np.isfinite(column)].astype(np.float64, copy=False)
    return np.sort(values) if (values == np.floor(values)).all() else values[:0]


def _counts_rows(values: np.ndarray, n_rows: int) -> bool:
    """Whether sorted values are a counter, perhaps of a table that has since lost rows."""
    count, steps = len(values), np.diff(values)
    if count < max(_FEWEST, 0.9 * n_rows) or steps.min() != 1 or _are_times(values):
        return False
    span = values[-1] - values[0] + 1
    if span == count:
        return bool(values[0] in (0, 1) or count >= 3 * _FEWEST)
    # Independent measurements would have count**2 / (2 * span) ties: here ten or more.
    return bool(span <= min(10 * count, count**2 / 20))


def _are_times(values: np.ndarray) -> bool:
    """Years, days written as 20240131, or the seconds since 1970."""
    low, high = values[0], values[-1]
    if low >= 18000101 and high <= 21001231:
        return bool((values % 100 <= 31).all() and (values % 10000 <= 1231).all())
    return bool((low >= 1500 and high <= 2100) or (low >= 9e8 and high <= 2.2e9))


@lru_cache(1)
def _sampled(n_rows: int) -> np.ndarray:
    """The same for each column of a table, and rising, which is quicker to take."""
    return np.sort(np.random.default_rng(0).choice(n_rows, _SAMPLE, replace=False))


def _is_text_key(column: Any, named: bool) -> bool:
    import pandas as pd

    cells = pd.Series(column)
    if len(cells) > _SAMPLE:
        # A few categories show at the ends, which cost far less to take than a sample.
        ends = cells.array[:_END_ROWS], cells.array[-_END_ROWS:]
        if all(len(end.unique()) < (~end.isna()).sum() / 50 for end in ends):
            return False
        cells = cells.iloc[_sampled(len(cells))]
    present = cells.dropna()
    distinct = present.unique()
    if named:
        return len(distinct) > max(2, 0.8 * len(present))
    if len(distinct) < _FEWEST or len(distinct) <= 0.5 * len(present):
        return False
    wordy = np.mean([len(str(text).split()) for text in distinct[:200]]) >= 4
    return bool(wordy or len(distinct) >= 0.9 * len(cells))
