"""Which candidates join a blend, and with what weights, by their held-out predictions.

The loss is the squared error, of the target or of the calibrated probabilities. The weights are
not negative and sum to 1, so a blend's loss is w'Gw, where G holds the products of the residuals.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from scipy.optimize import nnls

from gramian.estimators.path import HeldOut, Trial
from gramian.solvers.calibration import fit_slopes
from gramian.tuning.auto.blend import LEAST_PROBABILITY
from gramian.tuning.calibration import Calibration
from gramian.tuning.scoring import calibrate, held_out_evidence, held_out_rows

MOST_MEMBERS = 4
_PRIOR_ROWS = 10  # the prior on the weights is worth so many rows
_LEAST_GAIN = 0.003  # of the loss, for a member to earn its time
_TIE = 0.005
_MOST_RUNS = 5
_RARE = 0.05  # of the largest class's rows


def _calibration(outputs: list[HeldOut], trial: Trial, weights: np.ndarray) -> Calibration:
    softmax, rows = calibrate(outputs, trial, weights), held_out_rows(trial)
    sizes = np.unique_counts(labels := trial.y[rows]).counts
    if len(sizes) <= 2 or sizes.min() > _RARE * sizes.max() or not weights[rows].any():
        return Calibration(softmax)
    counts = weights[rows] * (len(np.unique(rows)) / weights[rows].sum())
    evidence = held_out_evidence(outputs)
    if (slopes := fit_slopes(np.concatenate(evidence), labels, counts, softmax)) is not None:
        sloped = [o._replace(evidence=e * slopes) for o, e in zip(outputs, evidence, strict=True)]
        softmax = calibrate(sloped, trial, weights)
    return Calibration(softmax, slopes=slopes)


class Panel:
    """Several candidates' outputs on the same folds, in the units of the trial's target."""

    def __init__(self, outputs: Sequence[list[HeldOut]], trial: Trial, weights: np.ndarray) -> None:
        rows, self._trial = held_out_rows(trial), trial
        self._shares, self._n_rows = weights[rows] / weights[rows].sum(), len(np.unique(rows))
        self.calibrations: list[Calibration] = []
        if trial.classes is None:
            truth = trial.y[rows, None]
            guesses = [np.concatenate([o.predictions for o in own])[:, None] for own in outputs]
        else:
            truth = np.eye(len(trial.classes))[trial.y[rows]]
            self.calibrations = [_calibration(own, trial, weights) for own in outputs]
            evidence = (np.concatenate(held_out_evidence(own)) for own in outputs)
            guesses = list(map(Calibration.apply, self.calibrations, evidence, strict=True))
        self._truth, self._residuals = truth, np.array(guesses) - truth
        self._products = self._products_on(slice(None))
        # Where a few rows make most of the loss, those few are all the evidence for the weights.
        terms = self._shares * (self._residuals[self.losses.argmin()] ** 2).sum(axis=1)
        telling = terms.sum() ** 2 / (terms @ terms) if terms @ terms else len(rows)
        self._prior = _PRIOR_ROWS / telling * len(rows) / self._n_rows

    @property
    def losses(self) -> np.ndarray:
        return self._products.diagonal()

    def _products_on(self, rows: slice) -> np.ndarray:
        own = self._residuals[:, rows] * np.sqrt(self._shares[rows, None])
        own = own.reshape(len(own), -1)
        return np.asarray(own @ own.T)

    def _solve(self, products: np.ndarray, among: list[int]) -> tuple[np.ndarray, float]:
        """The weights of all the candidates, and their loss with the prior's."""
        G, weights = products[np.ix_(among, among)], np.zeros(len(products))
        least = G.diagonal().min() + 1e-30
        # With few rows, this makes the weights fall as the cube of the loss.
        prior = self._prior * least * np.minimum(G.diagonal() / least, 1e3) ** 3
        G = G + np.diag(prior + 1e-9 * G.diagonal() + 1e-30)
        # Scaled to sum to 1, the least w'Gw - 2 sum(w) is also the least w'Gw on the simplex.
        root = np.linalg.cholesky(G / G.diagonal().min())
        own = nnls(root.T, np.linalg.solve(root, np.ones(len(G))))[0]
        weights[among] = (own := own / own.sum())
        return weights, float(own @ G @ own)

    def choose(self) -> np.ndarray:
        """Drop the member that adds least, until each one left adds enough."""
        weights, loss = self._solve(self._products, list(range(len(self._products))))
        while len(among := np.flatnonzero(weights).tolist()) > 1:
            others = ([at for at in among if at != dropped] for dropped in among)
            best = min((self._solve(self._products, own) for own in others), key=lambda s: s[1])
            if len(among) <= MOST_MEMBERS and best[1] > (1 + _LEAST_GAIN) * loss:
                break
            weights, loss = best
        return weights

    def crossed(self, weights: np.ndarray) -> np.ndarray:
        """The blend's residuals, each run of folds under weights fitted on the other rows."""
        edges = np.cumsum([0, *(len(fold.test) for fold in self._trial.folds)])
        edges = edges[np.unique(np.linspace(0, len(edges) - 1, _MOST_RUNS + 1).astype(int))]
        edges = edges if len(edges) > 2 else np.linspace(0, edges[-1], _MOST_RUNS + 1).astype(int)
        among, residuals = np.flatnonzero(weights).tolist(), np.empty_like(self._truth)
        runs = [slice(*ends) for ends in pairwise(edges)]
        products = [self._products_on(run) for run in runs]
        for at, run in enumerate(runs):
            own = self._solve(np.sum(products[:at] + products[at + 1 :], axis=0), among)[0]
            residuals[run] = np.tensordot(own, self._residuals[:, run], 1)
        return residuals

    def ties(self, candidate: int, residuals: np.ndarray) -> bool:
        """Whether a blend with these residuals gains no more on the candidate than luck might."""
        gains = (self._residuals[candidate] ** 2 - residuals**2).sum(axis=1)
        gain = self._shares @ gains
        doubt = np.sqrt(self._shares**2 @ (gains - gain) ** 2 * len(gains) / self._n_rows)
        # Mixing anything into the best model shows some gain, so that takes firmer proof.
        errors = 2 if self.losses[candidate] == self.losses.min() else 0.5
        return bool(gain <= max(_TIE * self.losses[candidate], errors * doubt))

    def as_outputs(self, residuals: np.ndarray) -> list[HeldOut]:
        classes, edges = self._trial.classes, np.cumsum([len(f.test) for f in self._trial.folds])
        parts = np.split(self._truth + residuals, edges[:-1])
        if classes is None:
            return [HeldOut(part[:, 0]) for part in parts]
        logs = [np.log(part.clip(0) + LEAST_PROBABILITY) for part in parts]
        return [
            HeldOut(
                classes[own.argmax(axis=1)], own @ [-1, 1] if len(classes) == 2 else own, None, own
            )
            for own in logs
        ]
