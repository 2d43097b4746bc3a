"""What a support vector classifier makes of its machines' scores, fitted or in a search."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from gramian.estimators.path import Fold, HeldOut, Trial
from gramian.estimators.svm.base import require_bounded
from gramian.estimators.validation import class_weights
from gramian.kernels.cpu.gram import CpuGram
from gramian.runtime.threads import spans
from gramian.solvers.svm import multiclass
from gramian.solvers.svm.budget import Limits


@dataclass(frozen=True)
class ScoreReader:
    """Each method takes machines x rows scores. With two classes, positive is the second."""

    n_classes: int
    against_rest: bool
    break_ties: bool
    shape: str

    def chooser(self) -> Callable[[np.ndarray], np.ndarray]:
        """The function from scores to the indices of their classes."""
        if self.break_ties and self.shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        if self.n_classes == 2:
            return lambda scores: (scores[0] >= 0).astype(np.intp)
        if self.against_rest:
            return lambda scores: scores.argmax(axis=0)
        count = multiclass.graded_votes if self.break_ties else multiclass.votes
        return lambda scores: count(scores, self.n_classes).argmax(axis=0)

    def decision(self, scores: np.ndarray) -> np.ndarray:
        if self.n_classes == 2:
            return scores[0]
        if self.against_rest or self.shape == "ovo":
            return scores.T
        return multiclass.graded_votes(scores, self.n_classes).T

    def evidence(self, scores: np.ndarray) -> np.ndarray:
        """Margins, one a class: unlike counts of votes, they say how sure the machines are."""
        if self.n_classes == 2 or self.against_rest:
            return self.decision(scores)
        return multiclass.narrowest_wins(scores, self.n_classes).T


def held_out_along(
    gram: CpuGram,
    trial: Trial,
    Cs: list[float],
    class_weight: Any,
    reader: ScoreReader,
    limits: Limits,
) -> list[list[HeldOut]]:
    """The path of C-SVC: one list for each C, with one entry a fold."""
    classes, rising, choose = trial.classes, sorted(set(Cs)), reader.chooser()
    assert classes is not None
    sign = -1.0 if reader.n_classes == 2 else 1.0

    def run(fold: Fold) -> list[HeldOut]:
        labels, own = trial.y[fold.train], trial.weights[fold.train]
        weights = own * class_weights(class_weight, classes, labels, own)[labels]
        kept = np.flatnonzero(weights)
        if len(np.unique(labels[kept])) < 2:
            raise ValueError("A fold's training rows of positive weight are all of one class.")
        coding = multiclass.Coding(labels[kept], reader.n_classes, reader.against_rest)
        path = multiclass.fit_along(gram, coding, fold.train[kept], weights[kept], rising, limits)
        for machines in path:
            require_bounded(machines)

        # The fits share most of their support vectors, so one pass scores them all.
        coef = sparse.vstack([machines.coef for machines in path], format="csr")
        bias = np.concatenate([machines.bias for machines in path])[:, None]
        scorer = gram if all(machines.is_float32.all() for machines in path) else gram.exact()
        pieces = []
        for part in spans(len(fold.test), int(np.clip((1 << 22) // len(bias), 64, 1024))):
            scores = np.split(sign * (scorer.products(coef, fold.test[part]) + bias), len(path))
            pieces.append([(choose(s), reader.decision(s), reader.evidence(s)) for s in scores])
        outputs = []
        for parts in zip(*pieces, strict=True):
            chosen, decision, evidence = map(np.concatenate, zip(*parts, strict=True))
            outputs.append(HeldOut(classes[chosen], decision, None, evidence))
        return outputs

    by_fold = trial.workers.map(run, trial.folds)
    return [[outputs[rising.index(C)] for outputs in by_fold] for C in Cs]
