"""Targets as text and as numbers."""

import re
import unicodedata

import numpy as np

from gramian.io.text.decoding import is_number

# Beyond this, float64 no longer tells neighbouring whole numbers apart.
_LARGEST_EXACT = 2**53

# A leading zero or a very long run of digits marks a code, which a number would not preserve.
CODE = r"[+-]?(0\d+|\d{16,})"


def parse_targets(texts: list[str]) -> np.ndarray:
    """Numbers if every one of `texts` is a number, and otherwise the texts themselves."""
    if all(is_number(text) and not re.fullmatch(CODE, text) for text in texts):
        return integers_if_whole(np.array(texts, dtype=np.float64))
    return np.array(texts, dtype=object)


def fold(text: str) -> str:
    """What is left of a text without its case, its spacing and the form of its accents."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def integers_if_whole(values: np.ndarray) -> np.ndarray:
    """Floats as integers where nothing is lost, so that the class 1 is not shown as 1.0."""
    if has_fractions(values) or not np.all(np.abs(values) < _LARGEST_EXACT):
        return values
    return values.astype(np.int64)


def has_fractions(values: np.ndarray) -> bool:
    return values.dtype.kind == "f" and not np.array_equal(values, np.round(values))


def is_numeric(values: np.ndarray) -> bool:
    return values.dtype.kind in "iuf"


def as_numbers(values: np.ndarray) -> np.ndarray:
    """`values` as float64, with NaN in place of text that is not a number."""
    if values.dtype.kind in "biuf":
        return values.astype(np.float64)
    return np.array([float(text) if is_number(text) else np.nan for text in map(str, values)])
