"""Thresholds for a target rate of false accepts, erring on the safe side.

Pairs that share an identity are not independent, so the distances are worth fewer independent
trials than there are of them. A threshold is the largest at which, for that many trials, the true
rate is under the target with the stated confidence. Where the trials are too few for that, a model
of the distances reaches below those that were seen.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from gramian.verification.scorer import Scorer

_CONFIDENCE = 0.7
LOW_SHARE = 0.05  # the quantile by which sets of impostors' distances are compared
_FEWEST = 50  # low distances from which to judge how they cluster
FEW_IDENTITIES = 16  # fewer prove no rate, however many samples they have
# What is assumed before any pair is seen: that identities differ in only so many directions. It
# counts as much as `_PRIOR_WEIGHT` identities.
_PRIOR_DIRECTIONS, _PRIOR_WEIGHT = 5, 2
RATES = np.array([step * 10.0**power for power in range(-1, -10, -1) for step in (5, 2, 1)])


class Impostors:
    """Distances between different identities, with the two identities of each."""

    def __init__(self, distances: np.ndarray, first: np.ndarray, second: np.ndarray) -> None:
        order = np.argsort(distances)
        self.distances = distances[order]
        self._first, self._second = (
            np.minimum(first, second)[order],
            np.maximum(first, second)[order],
        )
        self._involved = np.bincount(np.concatenate((first, second)))
        self.n_identities = int(np.count_nonzero(self._involved))

    @property
    def closest(self) -> tuple[int, int]:
        return int(self._first[0]), int(self._second[0])

    def trials(self, rate: float) -> float:
        """How many independent trials would fix a rate like this one as surely."""
        total, n_owners = len(self.distances), len(self._involved)
        count = min(total, max(_FEWEST, int(rate * total)))
        first, second = self._first[:count], self._second[:count]
        by_pair = np.sum(np.unique(first * n_owners + second, return_counts=True)[1] ** 2.0)
        accepted = np.bincount(np.concatenate((first, second)), minlength=n_owners)
        by_identity = np.sum((accepted - self._involved * count / total) ** 2)
        # The variance of the count, as a multiple of what it would be with independent pairs.
        return float(total * count / max(by_pair, by_identity - by_pair))

    def supports(self, rate: float) -> bool:
        return bool((1 - rate) ** self.trials(rate) <= 1 - _CONFIDENCE)

    def proves(self, rate: float) -> bool:
        return self.n_identities >= FEW_IDENTITIES and self.supports(rate)

    def smallest_rate(self, above: float) -> float:
        """The first round rate beyond `above` that these support, or 1."""
        return next((float(r) for r in RATES[above < RATES][::-1] if self.supports(r)), 1.0)

    def threshold(self, rate: float) -> float:
        """Accept distances up to this. For a rate that is not supported, it is below them all."""
        n, allowed = self.trials(rate), 0.0

        def surplus(accepted: float) -> float:  # by Clopper and Pearson's upper bound
            return float(special.betainc(accepted + 1, n - accepted, rate)) - _CONFIDENCE

        if surplus(0) > 0:
            allowed = optimize.brentq(surplus, 0, n * rate) if surplus(n * rate) < 0 else n * rate
        return self.below(allowed / n)

    def below(self, share: float) -> float:
        """The largest threshold that accepts at most this share of these very distances."""
        refused = self.distances[int(share * len(self.distances))]
        # Far enough below that no rounding lets in a distance equal to it.
        margin = 1e-9 * (abs(refused) + abs(self.distances[len(self.distances) // 2] - refused))
        return float(refused - max(margin, 1e-300))


@dataclass(frozen=True)
class Separation:
    """A model in which an impostor's distance is a genuine one plus a gap between two identities.

    A gap is a sum of squares, so it has a gamma distribution. The gaps' mean is known from few
    identities, which turns that into an F distribution. `power` makes distances sums of squares.
    """

    genuine: np.ndarray  # evenly spaced quantiles, to the `power`
    gap: float
    n_directions: float
    n_identities: int
    power: int

    @classmethod
    def of(
        cls,
        genuine: np.ndarray,
        impostors: np.ndarray,
        n_identities: int,
        scorer: Scorer,
        points: np.ndarray,
    ) -> Separation:
        """From both kinds of the `scorer`'s distance, and some of the `points` that it compares."""
        power, prior = scorer.power, float(_PRIOR_DIRECTIONS)
        if scorer.is_product and (variances := points.var(axis=0)).any():
            # Coordinates of mixed units are worth as many as the loudest.
            prior = min(prior, 1 / np.square(variances / variances.sum()).sum())
        if power == 2:
            genuine, impostors = genuine**2, np.maximum(impostors, 0) ** 2
        # A wild row says nothing of how near two identities come.
        top = np.median(impostors) + 5 * abs(np.median(impostors) - np.quantile(genuine, LOW_SHARE))
        genuine, impostors = np.minimum(genuine, top), np.minimum(impostors, top)
        gap = float(impostors.mean() - genuine.mean())
        # A sum of k like squares has a variance of 2 / k times its squared mean.
        seen = max(impostors.var() - genuine.var(), 0) / gap / gap / 2 if gap > 0 else 0
        pooled = (n_identities > 2) * n_identities * seen + _PRIOR_WEIGHT / prior
        n_directions = min(points.shape[1], (n_identities - 2 + _PRIOR_WEIGHT) / pooled)
        quantiles = np.quantile(genuine, (np.arange(64) + 0.5) / 64)
        return cls(quantiles, gap, n_directions, n_identities, power)

    def threshold(self, rate: float) -> float:
        """Minus infinity if two identities lie no further apart than the samples of one."""
        if self.gap <= 0:
            return -np.inf
        freedoms = self.n_directions, self.n_directions * (self.n_identities - 1)
        starts = (self.genuine - self.genuine[0]) / self.gap

        def surplus(reach: float) -> float:
            return float(special.fdtr(*freedoms, np.maximum(reach - starts, 0)).mean() - rate)

        most = starts[-1] + 1
        reach = optimize.brentq(surplus, 0, most) if surplus(most) > 0 else most
        return float((self.genuine[0] + reach * self.gap) ** (1 / self.power))


def safe_threshold(
    impostors: Impostors, rate: float, model: Separation, modelled: float, optimism: float = 0.0
) -> float:
    """The counted threshold if it is proved, and otherwise the stricter of it and the `modelled`.

    A few very near impostors, or the `optimism` that was taken off them, do not push it to where
    hardly a genuine sample passes, unless the model agrees. Minus infinity accepts nothing.
    """
    useful = np.quantile(model.genuine, LOW_SHARE) ** (1 / model.power)
    useful = min(useful, modelled, impostors.below(min(5 * rate, 0.5)) + optimism)
    proved = impostors.proves(rate)
    counted = impostors.threshold(rate) if proved else min(modelled, impostors.below(rate / 2))
    threshold = float(max(counted, useful))
    return -np.inf if threshold < 0 <= model.genuine[0] else threshold


def caution(impostors: Impostors, rate: float, whose: str) -> str:
    """The end of a warning that `rate` is not supported."""
    smallest = impostors.smallest_rate(rate)
    reach = f" The smallest rate {whose} {smallest:g};" if smallest < 1 else ""
    return (
        "so the threshold is a cautious estimate, which may turn away genuine samples."
        f"{reach} {'more' if reach else 'More'} identities would allow a more lenient one."
    )
