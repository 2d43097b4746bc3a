"""Dates as people write them. Cells are tidy Arrow strings."""

import re

import pyarrow as pa
import pyarrow.compute as pc

ORDERS = ("dmy", "mdy")
DATE_TYPE = pa.timestamp("us")

_TIME = (
    r"(?:(?:T|,? +)(?:\d{1,2}(?:[:h]\d\d(?::\d\d(?:\.\d+)?)?)?|\d{4}|\d{6})"
    r"(?: ?[ap]m)?(?: ?(?:z|utc|gmt|[+-][\d:]+))?)?$"
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_FORMS = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"\d\d?[-/.]\d\d?[-/.]\d{4}",
    r"\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d",  # not 1.2.10, which is a version
    rf"{_DAY}[ -]{_MONTH},?[ -](?:\d\d){{1,2}}",
    rf"{_MONTH} {_DAY},? \d{{4}}",
)
_DATE = f"(?i)^(?:{'|'.join(_FORMS)}){_TIME}"
_is_date = re.compile(_DATE).match
_YEAR_LAST = r"^(?P<a>\d\d?)[-/.](?P<b>\d\d?)[-/.]"

_NAMES = "january february march april may june july august september october november december"
_YEAR, _NUMBERED = r"((?:1[6-9]|2[01])\d\d)", "(0?[1-9]|1[0-2])"
# Whole names and their short forms only, since "Marathon 2019" is no month.
_NAMED = rf"({'|'.join(f'{name}|{name[:3]}' for name in _NAMES.split())}|sept)\.?"
# Each way to write a month, and its first day in one of `_FORMS`. Not 2019.03, which is a number.
_MONTH_FORMS = {
    rf"{_YEAR}(?:[-/]| ?M){_NUMBERED}": r"\1-\2-01",
    rf"{_NUMBERED}[-/]{_YEAR}": r"\2-\1-01",
    rf"{_NAMED},?[-/ ]?{_YEAR}": r"01 \1 \2",
    rf"{_YEAR}[-/ ]{_NAMED}": r"01 \2 \1",
    rf"{_NAMED}-([0-5]\d|6[0-8])": r"01 \1 20\2",  # as Excel shows it
    rf"{_NAMED}-(\d\d)": r"01 \1 19\2",
}
_ANY_MONTH = f"(?i)^(?:{'|'.join(_MONTH_FORMS)})$"
_SEASON = r"^\d\d(?P<start>\d\d)[-/](?P<end>\d\d?)$"


def looks_like_date(cell: str) -> bool:
    """Tell whether a cell has the form of a day. A month, as often a column's name, has not.

    Returns
    -------
    bool

    Examples
    --------
    >>> looks_like_date("31 Jan 2024")
    True
    """
    return _is_date(cell) is not None


def fit(cells: pa.Array) -> pa.Array:
    """Tell which cells have the form of a day or of a year's month.

    Returns
    -------
    pyarrow.BooleanArray

    Examples
    --------
    >>> fit(pa.array(["2019-03", "2019"])).to_pylist()
    [True, False]
    """
    return pc.match_substring_regex(cells, f"{_DATE}|{_ANY_MONTH}")


def has_seasons(cells: pa.Array) -> bool:
    """Tell whether cells such as 2011-12 are spans of two years, or codes, and not months.

    Returns
    -------
    bool

    Examples
    --------
    >>> has_seasons(pa.array(["2010-11", "2011-12"]))
    True
    """
    parts = pc.extract_regex(pc.unique(cells), _SEASON).drop_null()
    start, end = (pc.cast(part, pa.int16()).to_numpy() for part in parts.flatten())
    spans = len(end) > 1 and ((start + 1) % 100 == end).all()
    return bool(spans or ((end < 1) | (end > 12)).sum() > 1)


def order_of(dates: pa.Array) -> tuple[str | None, str | None]:
    """Find the order of day and month that the dates show.

    Returns
    -------
    order : {"dmy", "mdy"} or None
    doubt : str or None
        If they show none, a date that reads both ways.

    Examples
    --------
    >>> order_of(pa.array(["01/02/2024", "13/02/2024"]))
    ('dmy', None)
    """
    dates = dates.filter(pc.match_substring_regex(dates, _YEAR_LAST))
    parts = pc.extract_regex(dates, _YEAR_LAST)
    first, second = (pc.cast(part, pa.int8()).to_numpy() for part in parts.flatten())
    days_first, days_second = (first > 12).sum(), (second > 12).sum()
    if days_first or days_second:
        return ORDERS[int(days_second > days_first)], None
    return None, dates[int((first != second).argmax())].as_py() if (first != second).any() else None


def parse(cells: pa.Array, order: str | None) -> pa.Array:
    """Read cells as times, in UTC where there is an offset. A month is its first day.

    Returns
    -------
    pyarrow.TimestampArray
        With null for each cell that is no date.

    Examples
    --------
    >>> print(parse(pa.array(["Mar 2019"]), None)[0])
    2019-03-01 00:00:00
    """
    import pandas as pd

    distinct = pc.unique(cells)
    distinct = distinct.filter(fit(distinct))
    if order is None:  # Only 03/03/2024 and its like read one way.
        parts = pc.extract_regex(distinct, _YEAR_LAST).flatten()
        distinct = distinct.filter(pc.fill_null(pc.equal(*parts), True))
    month_day = r"\1-\2" if order == "mdy" else r"\2-\1"
    texts = distinct
    if pc.match_substring_regex(texts, _ANY_MONTH).true_count:
        for form, day in _MONTH_FORMS.items():
            texts = pc.replace_substring_regex(texts, f"(?i)^{form}$", day)
    for form, iso in (
        (rf"{_YEAR_LAST}(\d{{4}})", rf"\3-{month_day}"),
        (rf"{_YEAR_LAST}([0-5]\d|6[0-8])", rf"20\3-{month_day}"),  # the pivot of POSIX
        (rf"{_YEAR_LAST}(\d\d)", rf"19\3-{month_day}"),
    ):
        texts = pc.replace_substring_regex(texts, form, iso)
    series = texts.to_pandas()
    times = pd.to_datetime(series, format="ISO8601", utc=True, errors="coerce").dt.as_unit("us")
    # The slow parser would swap a month of 13 with the day, so it sees names and am or pm only.
    wordy = (
        times.isna()
        & series.str.contains("[a-zA-Z,]")
        & ~series.str.match(r"\d{4}.(1[3-9]|[2-9]\d)")
    )
    if wordy.any():
        slow = pd.to_datetime(series[wordy], format="mixed", utc=True, errors="coerce")
        times[wordy] = slow.dt.as_unit("us")
    return pa.array(times.dt.tz_localize(None), DATE_TYPE).take(pc.index_in(cells, distinct))
