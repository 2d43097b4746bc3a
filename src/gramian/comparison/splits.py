"""Which rows train and which test, and the subsamples of a size study."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from gramian.io.dataset import Dataset
from gramian.solvers.sampling import stratified_sample

SIZE_SHARES = (0.0025, 0.05, 0.1, 0.25)
_LEAST_REGRESSION_ROWS = 4


@dataclass(frozen=True)
class Part:
    """Some rows of a data set, or all if `rows` is None. Parts share the data until taken."""

    data: Dataset
    rows: np.ndarray | None = None

    @property
    def indices(self) -> np.ndarray:
        return np.arange(len(self.data.y)) if self.rows is None else self.rows

    def __len__(self) -> int:
        return len(self.indices)

    def take(self) -> Dataset:
        return self.data if self.rows is None else self.data.take(self.rows)


@dataclass(frozen=True)
class Split:
    train: Part
    test: Part


def share_held_out(test_size: float, n_rows: int) -> float:
    """`test_size`, which is a share or a number of rows, as a share."""
    if isinstance(test_size, Real) and 0 < float(test_size) < 1:
        return float(test_size)
    whole = isinstance(test_size, Integral) or (
        isinstance(test_size, float) and test_size.is_integer() and test_size > 1
    )
    if whole and 1 <= test_size < n_rows:
        return test_size / n_rows
    raise ValueError(
        f"the test size must be a share between 0 and 1, or a number of rows below {n_rows:,}, "
        f"not {test_size!r}"
    )


def random_split(data: Dataset, share: float, classify: bool, rng: np.random.Generator) -> Split:
    """Hold out `share` of the rows, or of the groups, leaving each class some to train on."""
    n_rows = len(data.y)
    strata = _strata(data.y, classify)
    units = np.arange(n_rows)
    if data.groups is not None:
        units = np.unique(data.groups, return_inverse=True)[1]
        strata = _rarest_in_group(strata, units)
    n_units, noun = len(strata), "row" if data.groups is None else "group"
    if len(np.unique(strata)) == n_units:
        if n_units == 1 or data.groups is None:
            raise ValueError(
                f"there is only one {noun}{' a class' * classify}, so none can be held out; give "
                "more data, or a test set with --test"
            )
        strata = np.zeros(n_units, np.int64)
    n_test = min(max(1, round(share * n_units)), n_units - 1)
    trains = np.isin(units, stratified_sample(strata, n_units - n_test, rng))
    return Split(Part(data, np.flatnonzero(trains)), Part(data, np.flatnonzero(~trains)))


def subsamples(
    train: Part, classify: bool, n_repeats: int, rng: np.random.Generator
) -> dict[int, list[Part]]:
    """By their number of rows, the parts of `train` that a size study fits, short of all of it."""
    rows = train.indices
    strata = _strata(train.data.y[rows], classify)
    least = len(np.unique(strata)) if classify else _LEAST_REGRESSION_ROWS
    sizes = sorted({max(least, math.floor(share * len(rows) + 0.5)) for share in SIZE_SHARES})
    return {
        size: [
            Part(train.data, rows[stratified_sample(strata, size, rng)]) for _ in range(n_repeats)
        ]
        for size in sizes
        if size < len(rows)
    }


def _strata(y: np.ndarray, classify: bool) -> np.ndarray:
    return np.unique(y, return_inverse=True)[1] if classify else np.zeros(len(y), np.int64)


def _rarest_in_group(strata: np.ndarray, units: np.ndarray) -> np.ndarray:
    """A stratum for each group: that of its rarest class, which is the likeliest to go missing."""
    rarity = np.argsort(np.argsort(np.bincount(strata), kind="stable"))
    rarest = np.full(units.max() + 1, len(rarity))
    np.minimum.at(rarest, units, rarity[strata])
    return rarest
