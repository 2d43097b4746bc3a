"""Thresholds for a target rate of false accepts, erring on the safe side.

Pairs that share an identity are not independent, so the distances are worth fewer independent
trials than there are of them. A threshold is the largest at which, for that many trials, the true
rate is under the target with the stated confidence.
"""

import numpy as np
from scipy import optimize, special

_CONFIDENCE = 0.7
LOW_SHARE = 0.05  # the quantile by which sets of impostors' distances are compared
_FEWEST = 50  # low distances from which to judge how they cluster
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
        refused = self.distances[int(allowed / n * len(self.distances))]
        # Far enough below that no rounding lets in a distance equal to it.
        margin = 1e-9 * (abs(refused) + abs(self.distances[len(self.distances) // 2] - refused))
        return float(refused - max(margin, 1e-300))

    def table(self) -> np.ndarray:
        """Lines of a rate and its threshold, for falling rates as far as they are supported."""
        lines = []
        for rate in RATES[RATES <= 0.1]:
            if not self.supports(rate):
                break
            lines.append((rate, self.threshold(rate)))
        return np.array(lines).reshape(-1, 2)
