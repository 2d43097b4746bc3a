"""Rows that are read a block at a time, wherever they are kept."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from gramian.runtime.threads import Workers, spans

# Takes a block of rows, the same rows of some other arrays, and `workers` by name. It gives arrays
# or numbers, each to be summed over the blocks. It must pickle, and change none of its inputs.
Summand = Callable[..., Sequence[Any]]


def cut(X: Any, rows: Any) -> Any:
    """Rows by position, of a matrix or a data frame."""
    return getattr(X, "iloc", X)[rows]


class RowBlocks(ABC):
    """A table of numbers that need not fit in memory. Labels and weights are held apart from it."""

    shape: tuple[int, int]

    @abstractmethod
    def take(self, rows: np.ndarray) -> Any:
        """Some rows, by rising numbers, as an array or a CSR matrix."""

    @abstractmethod
    def total(self, summand: Summand, by_row: Sequence[np.ndarray], workers: Workers) -> list[Any]:
        """One pass over all the rows."""


class HeldRows(RowBlocks):
    """An array, a memory map, a CSR matrix or a data frame."""

    def __init__(self, X: Any) -> None:
        self.X, self.shape = X, X.shape

    def take(self, rows: np.ndarray) -> Any:
        return cut(self.X, rows)

    def total(self, summand: Summand, by_row: Sequence[np.ndarray], workers: Workers) -> list[Any]:
        return list(summand(self.X, *by_row, workers=workers))


def added(results: Iterable[Sequence[Any]]) -> list[Any]:
    """The sums, in order, of each thing that the results hold."""
    totals: list[Any] = []
    for result in results:
        totals = [a + b for a, b in zip(totals, result, strict=True)] if totals else list(result)
    return totals


def total_over(function: Callable[[Any], Any], items: Sequence[Any], workers: Workers) -> list[Any]:
    """`added` over `function(item)`, with few results held at a time."""
    waves = spans(len(items), max(8, 2 * workers.count))
    return added(result for wave in waves for result in workers.map(function, items[wave]))
