"""What each family makes of its scores, in ONNX. Each function mirrors an estimator's methods."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor

from gramian.estimators.least_squares.fisher import KernelFisher
from gramian.estimators.least_squares.lssvm import LSSVC
from gramian.estimators.logistic import LogisticClassifier
from gramian.estimators.networks.adaboost import AdaBoostReg
from gramian.estimators.networks.base import Network, NetworkModel
from gramian.estimators.networks.rbf_network import RBFNetworkClassifier
from gramian.estimators.svm.classifier import BaseSVC
from gramian.estimators.svm.one_class import OneClassSVM
from gramian.features.outliers import Compression
from gramian.io.export.graph import Value
from gramian.io.export.onnx_columns import interpolated
from gramian.io.export.onnx_expansion import expansion_scores, kernel_values
from gramian.io.export.onnx_pairs import agreeing, coupled, narrowest_wins, normalised, votes
from gramian.io.export.onnx_spectra import preprocessed
from gramian.io.export.parts import Filling, Parts, refusal, take_apart
from gramian.kernels.kernel import Kernel
from gramian.solvers import fisher
from gramian.solvers.network.committee import ROUNDS_A_LAYER
from gramian.tuning.auto.blend import LEAST_PROBABILITY

_END = 2**62


@dataclass
class Answer:
    """`scores` is `decision_function`, or a regression's prediction, as rows x columns."""

    scores: Value
    winners: Value | None = None  # each row's index into the classes
    probabilities: Value | None = None
    evidence: Value | None = None  # what `Tuned` calibrates, where that is not `scores`


def filled(x: Value, filling: Filling | None) -> Value:
    if filling is None:
        return x
    used = x if len(filling.used) == filling.width else x.take(filling.used)
    values = x.graph.constant(filling.values, np.float64)
    used = values.where(used.then("IsNaN", dtype=bool), used)
    if not len(filling.flagged):
        return used
    return used.join(x.take(filling.flagged).then("IsNaN", dtype=bool).cast())


def answer(x: Value, parts: Parts, single: bool) -> Answer:
    """The model on `filled` float64 rows. `single` allows float32 where that is accurate."""
    if parts.libsvm_rows is not None:
        x, beyond = x.columns(0, parts.width), x.by("Pad", [0, 0, 0, 1]).columns(parts.width, _END)
        length = beyond.reduce("SumSquare").then("Sqrt") * (parts.scaling is None)
    if (compression := parts.compression) is not None:
        x = _compressed(x, compression, parts.core.n_features_in_)
    if parts.scaling is not None:
        x = (x - parts.scaling.shift) * parts.scaling.factor
    if parts.libsvm_rows is not None:
        x = x.join(length)
    if parts.columns is not None:
        x = interpolated(x, parts.columns)
    if parts.members:
        own = _blended(x, parts, single)
    else:
        own = _core_answer(x, parts.core, parts.record, single)
    if parts.target is not None:
        return Answer(own.scores / parts.target.factor + parts.target.shift)
    if parts.softmax is None:
        return own
    evidence = own.scores
    if parts.by_evidence and own.evidence is not None:
        evidence = own.evidence
    elif len(parts.core.classes_) == 2:
        evidence = evidence * [-0.5, 0.5]
    slopes = parts.softmax[0] * (1 if parts.slopes is None else parts.slopes)
    odds = evidence * slopes + parts.softmax[1:]
    probabilities = odds.then("Softmax", axis=1)
    winners = probabilities if parts.offsets is None else odds + parts.offsets
    return Answer(odds, winners.argmax(), probabilities)


def _blended(x: Value, parts: Parts, single: bool) -> Answer:
    terms = []
    for member, own in parts.members:
        found = answer(x if own.spectra is None else preprocessed(x, own.spectra), own, single)
        value = found.probabilities or found.scores
        if (log := member.log_target) is not None:
            value = value.then("Min", log.ceiling).then("Exp") * log.factor + log.origin
        terms.append(value * member.weight)
    total = reduce(Value.__add__, terms)
    if parts.softmax is None:
        return Answer(total)
    return Answer(total, evidence=(total + LEAST_PROBABILITY).then("Log"))


def _compressed(x: Value, compression: Compression, width: int) -> Value:
    low, high, slope = np.full(width, -np.inf), np.full(width, np.inf), np.ones(width)
    at = compression.columns
    low[at], high[at], slope[at] = compression.low, compression.high, compression.slope
    inside = x.then("Max", low).then("Min", high)
    return inside + (x - inside) * slope


def _core_answer(x: Value, model: Any, record: Any, single: bool) -> Answer:
    if isinstance(model, AdaBoostReg):
        return _largest(_boosted(x, record), model)
    if isinstance(model, NetworkModel):
        scores = _units(x, record.network) @ model.weights_.T + model.intercept_
    else:
        scores = expansion_scores(x, record, single)
    match model:
        case BaseSVC():
            return _support_vector_classes(scores, model)
        case LSSVC():
            return _largest(_decoded(scores, record.code_, record.absent), model)
        case KernelFisher():
            return _discriminant(scores, model)
        case LogisticClassifier():
            return _logistic(scores, model, record.against_rest)
        case RBFNetworkClassifier() | OneClassSVM():
            return _largest(scores, model)
    if not is_regressor(model):
        raise refusal(f"a {type(model).__name__}")
    return Answer(scores)


def _largest(scores: Value, model: Any) -> Answer:
    if is_classifier(model) and len(model.classes_) > 2:
        return Answer(scores, scores.argmax())
    return Answer(scores, (scores.take(0) > 0).cast(np.int64))


def _sigmoid(z: Value) -> Value:
    return ((-z).then("Exp") + 1).then("Reciprocal")


def _support_vector_classes(scores: Value, model: Any) -> Answer:
    k, reader = len(model.classes_), model.score_reader()
    reader.chooser()  # refuses the settings that `predict` does
    if k == 2:
        own = Answer(scores, (scores.take(0) >= 0).cast(np.int64))
    elif reader.against_rest:
        own = _largest(scores, model)
    else:
        plain, graded = votes(scores, k)
        if hasattr(model, "tie_order_"):
            plain = plain - np.argsort(model.tie_order_) / k
        winners = (graded if reader.break_ties else plain).argmax()
        decision = scores if reader.shape == "ovo" else graded
        own = Answer(decision, winners, evidence=narrowest_wins(scores, k))
    if len(model.probA_):
        binary = _sigmoid(scores * (model.probA_ if k == 2 else -model.probA_) - model.probB_)
        if reader.against_rest:
            probabilities = normalised(binary.then("Max", 1e-15))
        else:
            probabilities = normalised(coupled(binary, k).where(model.n_support_ > 0, 1e-15))
        assert own.winners is not None
        own.probabilities = agreeing(probabilities, own.winners, k)
    return own


def _decoded(scores: Value, code: np.ndarray, absent: np.ndarray) -> Value:
    if len(code) == 2 or np.array_equal(code > 0, np.eye(len(code))):
        return scores
    scores, used = scores.then("Clip", -1, 1), np.abs(code.T)
    distances = scores @ (2 * code.T) - (scores * scores) @ used
    return distances / used.sum(axis=0) - 1 - 5 * absent


def _discriminant(projections: Value, model: Any) -> Answer:
    present = model.priors_ > 0
    offsets = fisher.decide(np.zeros((len(model.intercept_), 1)), model.means_, model.priors_)
    scores = projections @ model.means_.T + offsets[:, 0]
    if not present.all():
        scores = scores.where(present, scores.take(np.flatnonzero(present)).reduce("Min") - 1)
    probabilities = (scores / model.temperature_).where(present, -np.inf).then("Softmax", axis=1)
    damped = -((scores.reduce("Max") - scores) / fisher._KNEE + 1).then("Log")
    decision = scores.take([1]) - scores.take([0]) if len(present) == 2 else scores
    return Answer(decision, probabilities.argmax(), probabilities, damped)


def _logistic(scores: Value, model: Any, against_rest: bool) -> Answer:
    own, odds = _largest(scores, model), scores
    if len(model.classes_) == 2:
        odds = scores * [0, 1]
    elif against_rest:  # the logarithm of each sigmoid
        odds = scores.then("Min", 0) - ((-scores.then("Abs")).then("Exp") + 1).then("Log")
    own.probabilities = odds.then("Softmax", axis=1)
    return own


def _units(x: Value, network: Network) -> Value:
    return kernel_values(x, Kernel("rbf"), network.centres, network.gammas)


def _boosted(x: Value, record: Any) -> Value:
    """Votes often tie but for rounding, so they are added in the estimator's own order."""
    weights, terms = record.estimator_weights_, []
    n_problems = weights.shape[1]
    if record.estimators_ is not None:
        for number, problem in np.argwhere(weights):
            winners = answer(x, take_apart(record.estimators_[number][problem]), False).winners
            assert winners is not None
            signs = winners.cast().by("Unsqueeze", [1]) * 2 - 1
            terms.append(signs * (weights[number] * (np.arange(n_problems) == problem)))
    else:
        values, count = _units(x, record.network), record.coef.shape[2] - 1
        for layer, first in enumerate(range(0, len(weights), ROUNDS_A_LAYER)):
            units, rounds = values.columns(layer * count, (layer + 1) * count), []
            for lines, own in list(zip(record.coef, weights, strict=True))[first:][:ROUNDS_A_LAYER]:
                rounds.append((units @ lines[:, :-1].T + lines[:, -1]).then("Clip", -1, 1) * own)
            terms.append(reduce(Value.__add__, rounds))
    means = reduce(Value.__add__, terms) / weights.sum(axis=0)
    return means.take(np.maximum(np.cumsum(record.present) - 1, 0)).where(record.present, -2)
