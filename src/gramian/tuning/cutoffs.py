"""Where `predict` draws the line between classes, so that a scorer such as F1 is at its best.

The most probable class is the best answer only for accuracy. For any other score of labels,
`predict` takes the largest of the calibrated log-odds plus an offset for each class.
"""

from collections.abc import Callable, Iterable

import numpy as np
from scipy.special import expit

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
    # Cut-offs are spaced by the share of rows that they flag, around the second class's own.
    leads, prior = np.unique(odds[:, 1] - odds[:, 0], return_counts=True), rarity[0] - rarity[1]
    cuts = np.r_[leads[0][0] - 1, (leads[0][1:] + leads[0][:-1]) / 2, leads[0][-1] + 1]
    below = np.r_[0, np.cumsum(leads[1])] / len(odds)

    def flagging(logits: np.ndarray) -> np.ndarray:
        """The offsets that flag the shares of rows with these logits."""
        nearest = np.abs(below - expit(-logits)[:, None]).argmin(axis=1)
        return np.column_stack((0 * logits, -cuts[nearest]))

    logits = prior + np.sign(-prior or 1) * np.array([-1.5, -0.8, -0.4, 0, 0.4, 0.8, 1.4, 2, 2.7])
    best = best_of(choices := flagging(logits))
    if thorough:
        near = logits[(choices == best).all(axis=1).argmax()]
        best = best_of(flagging(near + np.linspace(-0.3, 0.3, 5)))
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
