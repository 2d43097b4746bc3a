"""Targets as text and as numbers."""

import re
import unicodedata

import numpy as np

from gramian.io.text.decoding import is_number

MAX_NUMERIC_CLASSES = 30  # more whole numbers than this are measurements

# Beyond this, float64 no longer tells neighbouring whole numbers apart.
_LARGEST_EXACT = 2**53

# A leading zero or a very long run of digits marks a code, which a number would not preserve.
CODE = r"[+-]?(0\d+|\d{16,})"


def parse_targets(texts: list[str]) -> np.ndarray:
    """Read labels as numbers if every one is a number, and otherwise keep the texts.

    Returns
    -------
    ndarray

    Examples
    --------
    >>> parse_targets(["+1", "-1"])
    array([ 1, -1])
    """
    if all(is_number(text) and not re.fullmatch(CODE, text) for text in texts):
        return integers_if_whole(np.array(texts, dtype=np.float64))
    return np.array(texts, dtype=object)


def fold(text: str) -> str:
    """Drop a text's case, its spacing and the form of its accents.

    Returns
    -------
    str

    Examples
    --------
    >>> fold(" Big  CAT")
    'big cat'
    """
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def integers_if_whole(values: np.ndarray) -> np.ndarray:
    """Make floats integers where nothing is lost, so that the class 1 is not shown as 1.0.

    Returns
    -------
    ndarray

    Examples
    --------
    >>> integers_if_whole(np.array([1.0, 2.0]))
    array([1, 2])
    """
    if has_fractions(values) or not np.all(np.abs(values) < _LARGEST_EXACT):
        return values
    return values.astype(np.int64)


def has_fractions(values: np.ndarray) -> bool:
    """Tell whether some values are floats that are not whole.

    Returns
    -------
    bool

    Examples
    --------
    >>> has_fractions(np.array([1.0, 2.5]))
    True
    """
    return values.dtype.kind == "f" and not np.array_equal(values, np.round(values))


def is_numeric(values: np.ndarray) -> bool:
    """Tell whether values are integers or floats.

    Returns
    -------
    bool

    Examples
    --------
    >>> is_numeric(np.array(["1"]))
    False
    """
    return values.dtype.kind in "iuf"


def as_numbers(values: np.ndarray) -> np.ndarray:
    """Read labels as numbers. The top of a count, such as 3+, is its bound.

    Returns
    -------
    ndarray of float64
        With NaN in place of text that is not a number.

    Examples
    --------
    >>> as_numbers(np.array(["2", "3+", "many"]))
    array([ 2.,  3., nan])
    """
    if values.dtype.kind in "biuf":
        return values.astype(np.float64)
    texts = (str(value).removesuffix("+") for value in values)
    return np.array([float(text) if is_number(text) else np.nan for text in texts])
