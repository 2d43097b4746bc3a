"""Where `predict` draws the line between classes, so that a scorer such as F1 is at its best.

The most probable class is the best answer only for accuracy. For any other score of labels,
`predict` takes the largest of the calibrated log-odds plus an offset for each class.
"""

from collections.abc import Callable, Iterable

import numpy as np

_MOST_CLASSES = 12  # whose offsets are moved one by one

type Score = Callable[[np.ndarray], float]  # of each row's predicted class number


def fit_offsets(
    odds: np.ndarray, labels: np.ndarray, own: np.ndarray, score: Score, *, thorough: bool
) -> np.ndarray:
    """The best offsets for held-out rows x classes log-odds.

    `own` are those that restore the estimator's boundary before calibration.
    """
    k = odds.shape[1]

    def best_of(choices: Iterable[np.ndarray], middle: bool = True) -> np.ndarray:
        choices = list(choices)
        scores = np.nan_to_num([score((odds + c).argmax(axis=1)) for c in choices], nan=-np.inf)
        tied = np.flatnonzero(scores == scores.max())
        return choices[tied[len(tied) // 2 * middle]]

    # Minus the log of the priors is the Bayes rule for balanced accuracy, and F1's lies on the way.
    counts = np.bincount(labels, minlength=k)
    rarity = np.log(counts.max() / np.where(counts > 0, counts, counts.max()))
    if k > 2:
        best = best_of(share * rarity for share in np.linspace(0, 1.25, 6))
        for unit in np.eye(k)[counts > 0] if thorough and k <= _MOST_CLASSES else ():
            best = best_of((best + step * unit for step in (0, -1, 1, -2, 2)), middle=False)
        return best_of((best, own), middle=False)
    second, lead = np.array([0.0, 1.0]), rarity[1] - rarity[0]
    shifts, step = np.linspace(min(lead, 0) - 2, max(lead, 0) + 2, 9, retstep=True)
    best = best_of(shift * second for shift in shifts)
    if thorough:
        best = best_of(best + part * step * second for part in np.linspace(-2, 2, 5) / 3)
    return best_of((best, own - own[0]), middle=False)


def is_one_sided(labels: np.ndarray, score: Score) -> bool:
    """Whether one kind of error costs nothing, as for recall, so that no cut-off is the best."""
    perfect = score(labels)
    if np.unique(labels).size != 2:
        return False
    first, second = np.unique(labels)
    spoilt = (labels.copy(), labels.copy())
    spoilt[0][np.flatnonzero(labels == first)[1:]] = second
    spoilt[1][np.flatnonzero(labels == second)[1:]] = first
    return any(score(answers) >= perfect for answers in spoilt if (answers != labels).any())
