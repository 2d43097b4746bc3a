"""Intervals and paired tests on held-out rows. Rows that share a group are never independent."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import stats

LEVEL = 0.05
_QUANTILE = 1 - LEVEL / 2


def group_sums(values: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """One total for each independent unit: a group, or without groups a row."""
    if groups is None:
        return values
    return np.bincount(np.unique(groups, return_inverse=True)[1], values)


def variance_of_mean(values: np.ndarray, groups: np.ndarray | None) -> tuple[float, int]:
    """The cluster-robust variance of the mean of `values`, and its degrees of freedom."""
    sums = group_sums(values - values.mean(), groups)
    if len(sums) == 1:
        return math.inf, 0
    # A large group pulls the mean towards itself, and leaves fewer groups that count (Kish).
    shares = group_sums(np.ones(len(values)), groups) / len(values)
    freedom = max(1, round(1 / float(shares @ shares)) - 1)
    return float(sums @ (sums / (1 - shares))) / len(values) ** 2, freedom


def patches(positions: np.ndarray) -> np.ndarray:
    """For each pixel, one of eight compact patches of equal count, to take as its group.

    Errors are alike over whole fields. Smaller patches would share those, and so seem too sure.
    """
    groups = np.zeros(len(positions), np.intp)
    for step in 1, 2, 4:
        for group in np.unique(groups):
            own = np.flatnonzero(groups == group)
            along = positions[own, np.ptp(positions[own], axis=0).argmax()]
            groups[own[np.argsort(along, kind="stable")[(len(own) + 1) // 2 :]]] += step
    return groups


def margin(variance: float, freedom: int) -> float:
    """Half the width of Student's interval."""
    return float(stats.t.ppf(_QUANTILE, freedom)) * math.sqrt(variance) if freedom else math.inf


def wilson(share: float, n_rows: float, quantile: float | None = None) -> list[float]:
    """Wilson's interval for a share of independent rows."""
    extra = (quantile or float(stats.norm.ppf(_QUANTILE))) ** 2 / n_rows
    centre, half = share + extra / 2, math.sqrt(extra * share * (1 - share) + extra**2 / 4)
    low, high = (centre - half) / (1 + extra), (centre + half) / (1 + extra)
    # Rounding must not put a share of 0 or 1 outside its own interval.
    return [min(share, max(0.0, low)), max(share, min(1.0, high))]


def share_interval(right: np.ndarray, groups: np.ndarray | None) -> list[float]:
    """Wilson's interval; with groups, for as many independent rows as would vary as much."""
    share, n_rows = float(right.mean()), len(right)
    if groups is None:
        return wilson(share, n_rows)
    variance, freedom = variance_of_mean(right.astype(float), groups)
    if not freedom:
        return [0.0, 1.0]
    if share in (0, 1):  # nothing shows how alike a group's rows are, so each group counts once
        return wilson(share, freedom + 1)
    spread = share * (1 - share)
    return wilson(share, spread / max(variance, spread / n_rows), margin(1, freedom))


def ratio_interval(
    above: np.ndarray, below: np.ndarray, groups: np.ndarray | None
) -> list[float] | None:
    """For mean(above) / mean(below), by the delta method on its logarithm. None is unbounded."""
    top, bottom = float(above.mean()), float(below.mean())
    if not bottom:
        return None
    half = margin(*variance_of_mean(above / (top or 1) - below / bottom, groups))
    if half > math.log(1e12):
        return None
    return [top / bottom * math.exp(-half), top / bottom * math.exp(half)]


def mcnemar(differences: np.ndarray, groups: np.ndarray | None) -> float:
    """The exact two-sided p-value. `differences` are 1, 0 or -1: one method's hit less another's.

    Each unit's total is as likely to have either sign. For single rows that is McNemar's test.
    """
    totals = np.rint(group_sums(differences.astype(float), groups)).astype(np.int64)
    chances = np.ones(1)  # of each possible sum of the positive totals
    for size, count in zip(
        *np.unique(np.abs(totals[totals != 0]), return_counts=True), strict=True
    ):
        part = np.zeros(size * count + 1)
        part[::size] = stats.binom.pmf(np.arange(count + 1), count, 0.5)
        chances = np.convolve(chances, part)
    lesser = min(totals[totals > 0].sum(), -totals[totals < 0].sum())
    return min(1.0, 2 * float(chances[: lesser + 1].sum()))


def student(mean: float, variance: float, freedom: int) -> float:
    """The two-sided p-value of a mean difference."""
    if not mean or not freedom:
        return 1.0
    return 2 * float(stats.t.sf(abs(mean) / math.sqrt(variance), freedom)) if variance else 0.0


def resampled_variance(scores: Sequence[float] | np.ndarray, test_per_train: float) -> float:
    """Nadeau and Bengio's variance of the mean score of overlapping random splits."""
    return float(np.var(scores, ddof=1)) * (1 / len(scores) + test_per_train)


def holm(p_values: Sequence[float]) -> list[float]:
    """The p-values corrected for their number, in the order given."""
    order = np.argsort(p_values, kind="stable")
    scaled = np.asarray(p_values, float)[order] * np.arange(len(order), 0, -1)
    return np.minimum(1, np.maximum.accumulate(scaled))[np.argsort(order)].tolist()
