"""Error rates of verification. A pair is accepted when its distance is at most the threshold."""

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class DetCurve(NamedTuple):
    """The two error rates at each threshold, from accepting nothing to accepting everything."""

    far: np.ndarray
    frr: np.ndarray
    thresholds: np.ndarray


class RocCurve(NamedTuple):
    """As `DetCurve`, with the true-accept rate, 1 - FRR."""

    far: np.ndarray
    tar: np.ndarray
    thresholds: np.ndarray


def false_accept_rate(distances: ArrayLike, same: ArrayLike, threshold: float) -> float:
    """FAR: the share of the pairs of different identities that are accepted.

    Returns
    -------
    rate : a share from 0 to 1.

    Examples
    --------
    >>> distances, same = [0.1, 0.6, 0.4, 0.9], [True, True, False, False]
    >>> gramian.metrics.false_accept_rate(distances, same, threshold=0.5)
    0.5
    """
    distances, same = checked_pairs(distances, same)
    return float(np.mean(_of_kind(distances, same, kind=False) <= checked_threshold(threshold)))


def false_reject_rate(distances: ArrayLike, same: ArrayLike, threshold: float) -> float:
    """FRR: the share of the pairs of one identity that are rejected.

    Returns
    -------
    rate : a share from 0 to 1.

    Examples
    --------
    >>> distances, same = [0.1, 0.6, 0.4, 0.9], [True, True, False, False]
    >>> gramian.metrics.false_reject_rate(distances, same, threshold=0.7)
    0.0
    """
    distances, same = checked_pairs(distances, same)
    return float(np.mean(_of_kind(distances, same, kind=True) > checked_threshold(threshold)))


def equal_error_rate(distances: ArrayLike, same: ArrayLike) -> float:
    """EER: where FAR meets FRR, interpolated between thresholds. Tied distances move together.

    Returns
    -------
    rate : a share from 0 to 1.

    Examples
    --------
    >>> distances, same = [0.1, 0.6, 0.4, 0.9], [True, True, False, False]
    >>> gramian.metrics.equal_error_rate(distances, same)
    0.5
    """
    alike, apart = sorted_kinds(distances, same)

    def rates(threshold: float, side: Literal["left", "right"]) -> tuple[float, float]:
        accepted = [int(part.searchsorted(threshold, side)) for part in (apart, alike)]
        return accepted[0] / len(apart), 1 - accepted[1] / len(alike)

    def first_crossed(part: np.ndarray) -> float:
        # FAR - FRR never falls as the threshold rises, so bisection finds where it reaches 0.
        low, high = 0, len(part) - 1  # at either kind's last distance, FAR is 1 or FRR is 0
        while low < high:
            middle = (low + high) // 2
            far, frr = rates(part[middle], "right")
            low, high = (low, middle) if far >= frr else (middle + 1, high)
        return part[low]

    threshold = min(first_crossed(alike), first_crossed(apart))
    (far_before, frr_before), (far, frr) = rates(threshold, "left"), rates(threshold, "right")
    short, over = frr_before - far_before, far - frr
    return far_before + (far - far_before) * short / (short + over)


def det_curve(distances: ArrayLike, same: ArrayLike) -> DetCurve:
    """FAR and FRR at minus infinity and at each distinct distance, in rising order.

    Returns
    -------
    far, frr, thresholds : a named tuple of arrays of one length.

    Examples
    --------
    >>> distances, same = [0.1, 0.6, 0.4, 0.9], [True, True, False, False]
    >>> gramian.metrics.det_curve(distances, same).frr
    array([1. , 0.5, 0.5, 0. , 0. ])
    """
    alike, apart = sorted_kinds(distances, same)
    thresholds = thresholds_between(alike, apart)
    rejected = len(alike) - alike.searchsorted(thresholds, "right")
    far = apart.searchsorted(thresholds, "right") / len(apart)
    return DetCurve(far, rejected / len(alike), thresholds)


def roc_curve(distances: ArrayLike, same: ArrayLike) -> RocCurve:
    """FAR and the true-accept rate at the thresholds of `det_curve`.

    Returns
    -------
    far, tar, thresholds : a named tuple of arrays of one length.

    Examples
    --------
    >>> distances, same = [0.1, 0.6, 0.4, 0.9], [True, True, False, False]
    >>> gramian.metrics.roc_curve(distances, same).tar
    array([0. , 0.5, 0.5, 1. , 1. ])
    """
    far, frr, thresholds = det_curve(distances, same)
    return RocCurve(far, 1 - frr, thresholds)


def thresholds_between(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Minus infinity, then the distinct values of two sorted arrays."""
    merged = np.concatenate([[-np.inf], first, second])
    merged.sort(kind="stable")  # which merges sorted runs in linear time
    return merged[np.append(True, merged[1:] != merged[:-1])]


def sorted_kinds(distances: ArrayLike, same: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The distances of the same pairs and of the different pairs, each in rising order."""
    distances, same = checked_pairs(distances, same)
    alike, apart = _of_kind(distances, same, kind=True), _of_kind(distances, same, kind=False)
    alike.sort()
    apart.sort()
    return alike, apart


def checked_pairs(distances: ArrayLike, same: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """A float64 distance and a boolean for each pair."""
    distances, same = checked_distances(distances), np.asarray(same)
    if distances.ndim != 1 or distances.shape != same.shape:
        raise ValueError(
            f"distances has shape {distances.shape} and same has shape {same.shape}; "
            "give one distance and one True or False for each pair"
        )
    if same.dtype != bool:
        valid = (same == 1) | (same == (0 if (same == 0).any() else -1))
        if not valid.all():
            at = int(valid.argmin())
            raise ValueError(
                f"same[{at}] is {same.tolist()[at]!r}; give True or 1 for a pair of one identity, "
                "and False or 0 for a pair of two"
            )
    return distances, same if same.dtype == bool else same == 1


def checked_distances(distances: ArrayLike) -> np.ndarray:
    """As float64. Plus infinity is allowed, for a pair that could not be compared."""
    values = np.asarray(distances)
    if values.dtype.kind not in "biuf":
        raise ValueError(f"distances must be real numbers, not of type {values.dtype}")
    values = values.astype(float, copy=False)
    if values.size and not values.min() > -np.inf:
        at = tuple(np.argwhere(~(np.atleast_1d(values) > -np.inf))[0].tolist())
        raise ValueError(
            f"distances[{', '.join(map(str, at))}] is {np.atleast_1d(values)[at]}; "
            "leave out the pairs that have no distance, or give them inf"
        )
    return values


def checked_threshold(threshold: float) -> float:
    if np.ndim(threshold) or np.asarray(threshold).dtype.kind not in "iuf" or np.isnan(threshold):
        raise ValueError(f"threshold must be one number, not {threshold!r}")
    return float(threshold)


def _of_kind(distances: np.ndarray, same: np.ndarray, *, kind: bool) -> np.ndarray:
    chosen = distances.compress(same if kind else ~same)
    if not len(chosen):
        whose = "one identity" if kind else "different identities"
        raise ValueError(f"there is no pair of {whose}: same is never {kind}")
    return chosen
