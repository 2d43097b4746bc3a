"""Dates as people write them. Cells are tidy Arrow strings."""

import re

import pyarrow as pa
import pyarrow.compute as pc

ORDERS = ("dmy", "mdy")
DATE_TYPE = pa.timestamp("us")

_TIME = (
    r"(?:(?:T|,? +)\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?(?: ?(?:z|utc|gmt|[+-][\d:]+))?)?$"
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


def looks_like_date(cell: str) -> bool:
    return _is_date(cell) is not None


def fit(cells: pa.Array) -> pa.Array:
    """Which cells have the form of a date."""
    return pc.match_substring_regex(cells, _DATE)


def order_of(dates: pa.Array) -> tuple[str | None, str | None]:
    """The order of day and month that the dates show, or else one that reads both ways."""
    dates = dates.filter(pc.match_substring_regex(dates, _YEAR_LAST))
    parts = pc.extract_regex(dates, _YEAR_LAST)
    first, second = (pc.cast(part, pa.int8()).to_numpy() for part in parts.flatten())
    days_first, days_second = (first > 12).sum(), (second > 12).sum()
    if days_first or days_second:
        return ORDERS[int(days_second > days_first)], None
    return None, dates[int((first != second).argmax())].as_py() if (first != second).any() else None


def parse(cells: pa.Array, order: str | None) -> pa.Array:
    """Timestamps, in UTC where there is an offset, with null for a cell that is no date."""
    import pandas as pd

    distinct = pc.unique(cells)
    distinct = distinct.filter(fit(distinct))
    if order is None:  # Only 03/03/2024 and its like read one way.
        parts = pc.extract_regex(distinct, _YEAR_LAST).flatten()
        distinct = distinct.filter(pc.fill_null(pc.equal(*parts), True))
    month_day = r"\1-\2" if order == "mdy" else r"\2-\1"
    texts = distinct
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
