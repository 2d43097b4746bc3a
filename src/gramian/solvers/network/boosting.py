"""AdaBoost with a soft margin (Raetsch, Onoda & Mueller 2001), on many binary problems at once.

Let row i have the share d_i of the given weight, and in round r the weight d_i u_ri. With votes b_r
that sum to B, its margin is rho_i = y_i sum_r b_r h_r(x_i) and its influence is
mu_i = sum_r b_r u_ri / B, which averages 1. Each vote minimises

    log sum_i d_i exp(z_i),   z_i = -(rho_i + s B mu_i^2) / 2,

and the next u is proportional to exp(z). A row that has long had much weight is thus excused.
A rare class has much weight without being wrong, so s = (4 p (1 - p))^2 softness, where p is
the share of the positive rows. A class that only its class weight makes light is not rare: it is
meant to be given up, so p is then taken without class weights.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

# Takes the round, the problems still going and their weights (problems x rows, each line summing
# to 1). It fits a learner to each, and returns the learners' outputs, in [-1, 1], at the rows.
Learn = Callable[[int, np.ndarray, np.ndarray], np.ndarray]

_LARGEST_VOTE = 10.0  # that of a learner with an error of 1 in 22,000
_SMALLEST_VOTE = 1e-3


class Boosted(NamedTuple):
    votes: np.ndarray  # rounds x problems; 0 for a learner of no use
    curve: list[float]  # after each round, the mean over problems of sum_i d_i exp(z_i)
    influence: np.ndarray  # problems x rows


class _State:
    """Of the problems still going, one a line."""

    def __init__(self, signs: np.ndarray, shares: np.ndarray, softness: np.ndarray) -> None:
        self.shares, self.softness = shares, softness[:, None]
        self.margins, self.burdens = np.zeros((2, *signs.shape))  # rho, and B mu
        self.emphasis = np.ones_like(self.margins)  # u
        self.totals = np.zeros((len(signs), 1))  # B

    def keep(self, lines: np.ndarray) -> None:
        for name in "softness", "margins", "burdens", "emphasis", "totals":
            setattr(self, name, getattr(self, name)[lines])

    def after(self, votes: np.ndarray, agreement: np.ndarray) -> tuple[np.ndarray, ...]:
        """The loss, the next round's u, and mu, if learners with these y h got these votes."""
        influence = (self.burdens + votes * self.emphasis) / (self.totals + votes)
        z = self.margins + votes * agreement + self.softness * (self.totals + votes) * influence**2
        lowest = z.min(axis=1, keepdims=True)
        terms = np.exp(np.maximum((lowest - z) / 2, -200))
        sums = (terms @ self.shares)[:, None]
        return np.log(sums) - lowest / 2, terms / sums, influence

    def best_votes(self, agreement: np.ndarray) -> np.ndarray:
        """Newton's method on each line, kept within a bracket around a minimum."""
        low, high = np.zeros_like(self.totals), np.full_like(self.totals, np.inf)
        votes = low + 1e-9
        for _ in range(60):
            _, emphasis, influence = self.after(votes, agreement)
            rates = agreement + self.softness * influence * (2 * self.emphasis - influence)  # -2 z'
            weighted = emphasis * rates
            gain = (weighted @ self.shares)[:, None]
            bend = ((weighted * rates) @ self.shares)[:, None] - gain**2
            drift = (emphasis * (self.emphasis - influence) ** 2) @ self.shares
            bend = bend / 2 - 2 * self.softness * drift[:, None] / (self.totals + votes)
            low, high = np.where(gain > 0, votes, low), np.where(gain > 0, high, votes)
            ahead = np.minimum(votes + gain / np.maximum(bend, 1e-12), _LARGEST_VOTE)
            inside = ((low < ahead) & (ahead < high)) | (ahead == votes)
            last, votes = votes, np.where(inside, ahead, (low + high) / 2)
            if np.abs(votes - last).max() < 5e-4:
                break
        return votes

    def advance(self, votes: np.ndarray, agreement: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        loss, emphasis, influence = self.after(votes, agreement)
        self.margins += votes * agreement
        self.burdens += votes * self.emphasis
        self.totals, self.emphasis = self.totals + votes, emphasis
        return loss[:, 0], influence


def eased(softness: float, signs: np.ndarray, *weightings: np.ndarray) -> np.ndarray:
    """Each problem's s, by whichever weighting of the rows leaves it the most even."""
    skew = np.min([np.abs(signs @ weights) / weights.sum() for weights in weightings], axis=0)
    return softness * (1 - skew**2) ** 2


def boost(
    signs: np.ndarray,
    weights: np.ndarray,
    softness: np.ndarray,
    n_rounds: int,
    learn: Learn,
    patience: int,
) -> Boosted:
    """`signs` is problems x rows, each 1 or -1. `softness` is from `eased`.

    A problem ends with a perfect learner, or after `patience` useless ones in a row.
    """
    state = _State(signs, weights / weights.sum(), softness)
    going, idle = np.arange(len(signs)), np.zeros(len(signs), np.int64)
    losses, influence = np.zeros(len(signs)), np.ones(signs.shape)
    all_votes, curve = [], []
    for number in range(n_rounds):
        agreement = signs[going] * learn(number, going, state.emphasis * state.shares)
        votes = state.best_votes(agreement)
        useless = votes[:, 0] < _SMALLEST_VOTE
        if number:  # the first learner is always kept, so that there is a model
            votes[useless] = 0
        idle[going] = (idle[going] + 1) * useless
        all_votes.append(np.bincount(going, votes[:, 0], len(signs)))
        losses[going], influence[going] = state.advance(votes, agreement)
        curve.append(float(np.exp(losses).mean()))
        perfect = (votes[:, 0] > 0.99 * _LARGEST_VOTE) & (agreement.min(axis=1) > 0)
        state.keep(unfinished := ~perfect & (idle[going] < patience))
        if not len(going := going[unfinished]):
            break
    used = 1 + max(number for number, votes in enumerate(all_votes) if votes.any())
    return Boosted(np.array(all_votes[:used]), curve[:used], influence)
