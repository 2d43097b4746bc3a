"""Which categories, and which columns' gaps, get a column of their own."""

import zlib
from collections.abc import Iterable
from typing import Annotated, Any

import numpy as np
from scipy import special

from gramian.estimators.fitted import Texts
from gramian.runtime.records import Finite, Record, array_of, require

MOST_INDICATORS = 5000
MOST_INDICATOR_CELLS = 1 << 27  # a gigabyte
_FEWEST_GAPS = 5
_CHANCE = 0.01  # that a table whose gaps mean nothing gets an indicator of them


class Vocabulary(Record):
    """A text column's `own` categories, and the checksums of those that are `pooled`.

    `shares` has the share of the training rows in each of the former, and then in the pool if
    there is one. The empty category is a missing cell. Case is folded, but for the keys in `cased`.
    """

    own: Texts
    pooled: Annotated[np.ndarray, array_of("u", 1)]
    shares: Finite
    cased: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        width = len(self.own) + bool(len(self.pooled))
        require(len(self.shares) == width, "categories and their shares")

    @classmethod
    def of(cls, keys: np.ndarray, counts: np.ndarray, cased: np.ndarray, n_own: int) -> Vocabulary:
        """The `n_own` commonest, by name where they tie, so that the rows' order is no matter."""
        by_name = np.argsort(keys)
        own = np.zeros(len(keys), bool)
        own[np.argsort(-counts[by_name], kind="stable")[:n_own]] = True
        first, rest = by_name[own], by_name[~own]
        totals = np.append(counts[first], [counts[rest].sum()] * bool(len(rest)))
        pooled = np.unique(_checksums(keys[rest]))
        return cls(keys[first], pooled, totals / counts.sum(), tuple(cased))

    def locate(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each key's column, which is NaN if there is none, and whether training never saw it."""
        places = {key: at for at, key in enumerate(self.own)}
        columns = np.array([places.get(key, np.nan) for key in keys], np.float64)
        others = np.isnan(columns)
        unseen = others.copy()
        unseen[others] = ~np.isin(_checksums(keys[others]), self.pooled)
        if len(self.pooled):
            columns[others & ~(unseen & (keys == ""))] = len(self.own)
        return columns, unseen


def _checksums(keys: Iterable[str]) -> np.ndarray:
    return np.array([zlib.crc32(key.encode(errors="replace")) for key in keys], np.uint32)


def allot(counts: list[np.ndarray], fewest: list[int], most: int, n_rows: int) -> list[int]:
    """How many categories of each text column get a column: the commonest, within the limits."""
    ranked = [np.sort(c[c >= least])[::-1][:most] for c, least in zip(counts, fewest, strict=True)]
    room = max(min(MOST_INDICATORS, MOST_INDICATOR_CELLS // n_rows) - len(counts), 2 * len(counts))
    if sum(map(len, ranked)) <= room:
        return list(map(len, ranked))
    owners = np.repeat(range(len(ranked)), list(map(len, ranked)))
    winners = np.argsort(-np.concatenate(ranked), kind="stable")[:room]
    return np.bincount(owners[winners], minlength=len(ranked)).tolist()


def telling_gaps(gaps: np.ndarray, y: Any) -> np.ndarray:
    """Which columns of the mask `gaps` go with the target, by a chi-squared test.

    The others would only be noise in a kernel's distances. With no target, common gaps count.
    """
    n_rows, counts = len(gaps), gaps.sum(axis=0)
    enough = np.minimum(counts, n_rows - counts) >= _FEWEST_GAPS
    if y is None or not enough.any() or np.shape(y)[:1] != (n_rows,):
        return enough & (counts >= 0.05 * n_rows)
    targets = np.asarray(y).reshape(n_rows, -1).T
    level, telling = _CHANCE / (enough.sum() * len(targets)), np.zeros(len(counts), bool)
    for strata in map(_strata, targets):
        sizes = np.bincount(strata)
        for at in np.flatnonzero(enough):
            share = counts[at] / n_rows
            excess = np.bincount(strata[gaps[:, at]], minlength=len(sizes)) - share * sizes
            statistic = (excess**2 / sizes).sum() / (share * (1 - share))
            telling[at] |= special.chdtrc(len(sizes) - 1, statistic) < level
    return telling


def _strata(y: np.ndarray) -> np.ndarray:
    """Classes as they are, and a measurement by its quarters."""
    values, strata = np.unique(y.astype(str) if y.dtype == object else y, return_inverse=True)
    if y.dtype.kind != "f" or len(values) <= 10:
        return strata
    return np.unique(np.digitize(y, np.quantile(y, [0.25, 0.5, 0.75])), return_inverse=True)[1]
