"""From rows x pairs scores to votes and probabilities, in ONNX."""

import numpy as np

from gramian.io.export.graph import Value
from gramian.io.models.libsvm.machine import pair_numbers


def _places(k: int) -> np.ndarray:
    """Classes x classes indices into the values for first classes, and then those for second."""
    return pair_numbers(k) + np.tri(k, k, -1, np.int64) * (k * (k - 1) // 2)


def _by_class(firsts: Value, seconds: Value, k: int) -> Value:
    """Rows x classes x rivals, from what each pair means for its first class and its second."""
    firsts.graph.holds(2 * k * k)
    return firsts.join(seconds).take(_places(k)[~np.eye(k, dtype=bool)].reshape(k, k - 1))


def votes(scores: Value, k: int) -> tuple[Value, Value]:
    """As `multiclass.votes` and `multiclass.graded_votes`."""
    plain, tally = (
        _by_class(wins, -wins + 1, k).sum(2, keep=False)
        for wins in ((scores > 0).cast(), (scores >= 0).cast())
    )
    confidence = _by_class(scores, -scores, k).sum(2, keep=False)
    return plain, tally + confidence / ((confidence.then("Abs") + 1) * 3)


def narrowest_wins(scores: Value, k: int) -> Value:
    return _by_class(scores, -scores, k).reduce("Min", 2, keep=False)


def normalised(values: Value) -> Value:
    return values / values.sum()


def coupled(pairwise: Value, k: int) -> Value:
    """As `calibration.couple`."""
    pairwise = pairwise.then("Clip", 1e-7, 1 - 1e-7)
    if k == 2:
        return pairwise.join(-pairwise + 1)
    pairwise.graph.holds(2 * k * k)
    r = pairwise.join(-pairwise + 1).take(_places(k)) * (1 - np.eye(k))
    Q = (r * r).sum() * np.eye(k) - r * r.then("Transpose", perm=[0, 2, 1])
    # ONNX has no solver. Q + 1 is positive definite, so Gauss-Jordan needs no pivoting.
    system = Q.by("Pad", [0, 0, 0, 0, 0, 1]) + 1
    for at, unit in enumerate(np.eye(k)):
        column = system.take([0], 2)
        system = system.by("Slice", [1], [k + 1], [2])
        system = system - (column - unit[:, None]) * (system.take([at]) / column.take([at]))
    return normalised(system.take(0, 2).then("Max", 1e-15))


def agreeing(probabilities: Value, winners: Value, k: int) -> Value:
    """As `calibration.agree_with`."""
    graph, winners = probabilities.graph, winners.by("Unsqueeze", [1])
    chosen = winners.then("Equal", np.arange(k), dtype=bool)
    own = probabilities.where(chosen, 0).sum()
    inputs = [probabilities.where(chosen.then("Not"), -1), graph.constant([k - 1], np.int64)]
    rivals = graph.add("TopK", inputs, [np.float64, np.int64], axis=1)[0]
    level = ((rivals.by("CumSum", 1) + own) / np.arange(2, k + 1)).reduce("Max")
    pooled = (level * (1 + 1e-6)).where(chosen, probabilities.then("Min", level))
    agrees = probabilities.argmax().by("Unsqueeze", [1]).then("Equal", winners, dtype=bool)
    return probabilities.where(agrees, normalised(pooled))
