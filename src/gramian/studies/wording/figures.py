"""Figures, lists and tables as text. The command line's help loads this, so it needs no NumPy."""

from collections.abc import Iterable, Sequence
from typing import Any


def format_number(value: float | None, style: str = ".4f") -> str:
    return "-" if value is None else format(value, style)


def format_interval(ends: Sequence[float] | None, style: str = ".4f") -> str:
    return "-" if ends is None else " to ".join(format(end, style) for end in ends)


def format_table(rows: Iterable[Sequence[Any]]) -> str:
    """Rows of cells as columns that line up."""
    texts = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    lines = ("   ".join(map(str.ljust, row, widths, strict=True)) for row in texts)
    return "\n".join(line.rstrip() for line in lines)


def in_words(names: Sequence[str]) -> str:
    """Such as "a, b and c"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if round(count) == 1 else 's'}"
