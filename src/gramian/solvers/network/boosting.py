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

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gramian.runtime.jit import compiled

# Takes the round, the problems still going and their weights (problems x rows, each line summing
# to 1). It fits a learner to each, and returns the learners' outputs, in [-1, 1], at the rows.
Learn = Callable[[int, np.ndarray, np.ndarray], np.ndarray]

_LARGEST_VOTE = 10.0  # that of a learner with an error of 1 in 22,000
_SMALLEST_VOTE = 1e-3


class Boosted(NamedTuple):
    votes: np.ndarray  # rounds x problems; 0 for a learner of no use
    curve: list[float]  # after each round, the mean over problems of sum_i d_i exp(z_i)
    influence: np.ndarray  # problems x rows


@compiled
def _best_vote(
    shares: np.ndarray,
    agreement: np.ndarray,
    margins: np.ndarray,
    burdens: np.ndarray,
    emphasis: np.ndarray,
    softness: float,
    total: float,
    terms: np.ndarray,
) -> float:
    """Newton's method on one problem's loss, kept within a bracket around a minimum."""
    low, high, vote = 0.0, math.inf, 1e-9
    for _ in range(60):
        scale, lowest = 1 / (total + vote), math.inf
        for i in range(shares.size):
            burden = burdens[i] + vote * emphasis[i]
            terms[i] = margins[i] + vote * agreement[i] + softness * scale * burden * burden
            lowest = min(lowest, terms[i])
        weight = gain = square = drift = 0.0
        for i in range(shares.size):
            share = shares[i] * math.exp(max((lowest - terms[i]) / 2, -200.0))
            influence = (burdens[i] + vote * emphasis[i]) * scale
            rate = agreement[i] + softness * influence * (2 * emphasis[i] - influence)  # -2 z'
            weight, gain, square = weight + share, gain + share * rate, square + share * rate * rate
            drift += share * (emphasis[i] - influence) * (emphasis[i] - influence)
        gain /= weight
        curvature = (square / weight - gain * gain) / 2 - 2 * softness * scale * drift / weight
        low, high = (vote, high) if gain > 0 else (low, vote)
        last, ahead = vote, min(vote + gain / max(curvature, 1e-12), _LARGEST_VOTE)
        vote = ahead if low < ahead < high or ahead == vote else (low + high) / 2
        if abs(vote - last) < 5e-4:
            break
    return vote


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

    def _after(self, votes: np.ndarray, agreement: np.ndarray) -> tuple[np.ndarray, ...]:
        """The loss, the next round's u, and mu, if learners with these y h got these votes."""
        influence = (self.burdens + votes * self.emphasis) / (self.totals + votes)
        z = self.margins + votes * agreement + self.softness * (self.totals + votes) * influence**2
        lowest = z.min(axis=1, keepdims=True)
        terms = np.exp(np.maximum((lowest - z) / 2, -200))
        sums = (terms @ self.shares)[:, None]
        return np.log(sums) - lowest / 2, terms / sums, influence

    def best_votes(self, agreement: np.ndarray) -> np.ndarray:
        terms, lines = np.empty(len(self.shares)), (self.margins, self.burdens, self.emphasis)
        by_line = zip(agreement, *lines, self.softness[:, 0], self.totals[:, 0], strict=True)
        return np.array([[_best_vote(self.shares, *line, terms)] for line in by_line])

    def advance(self, votes: np.ndarray, agreement: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        loss, emphasis, influence = self._after(votes, agreement)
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
        agreement = np.ascontiguousarray(agreement)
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
