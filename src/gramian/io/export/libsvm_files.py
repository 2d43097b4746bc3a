"""A model as a LIBSVM model file, and the files that go beside it."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier

from gramian.estimators.kernel_model import KernelModel
from gramian.estimators.least_squares.fisher import KernelFisher
from gramian.estimators.least_squares.lssvm import LSSVC
from gramian.estimators.logistic import LogisticClassifier
from gramian.estimators.svm.classifier import BaseSVC
from gramian.io.dataset import listing
from gramian.io.export.parts import Filling, Parts, refusal
from gramian.io.model_file import Model
from gramian.io.models.libsvm import beside
from gramian.io.models.libsvm.machine import KERNELS, TYPES, Machine, lines_of
from gramian.kernels.expansion import LinearExpansion
from gramian.kernels.kernel import Kernel, dense_rows
from gramian.solvers import fisher
from gramian.tuning.scaling import Scaling

_REMEDY = "export to .onnx, or train an SVC or SVR (gramian train --method svm)"


def libsvm_files(model: Model, parts: Parts, path: Path) -> dict[Path, Iterable[str]]:
    """The lines of each file."""
    core, name = parts.core, type(parts.core).__name__
    if parts.members or parts.is_partitioned:
        what = "a blend" if parts.members else "a model in parts"
        raise refusal(
            f"{what} to LIBSVM, which holds one machine on the columns as they are", _REMEDY
        )
    if not isinstance(core, KernelModel):
        raise refusal(f"a {name} to LIBSVM, whose vectors all have one width", _REMEDY)
    if parts.has_metric or parts.spectra is not None:
        what = "a learnt metric" if parts.has_metric else "SpectraFeatures"
        raise refusal(f"{what} to LIBSVM", "export to .onnx")
    if not _is_linear(parts) and (kernel := parts.record.expansion.kernel.name) not in KERNELS:
        raise refusal(f"the {kernel} kernel to LIBSVM", "export to .onnx, or use rbf")
    first_index = getattr(parts.libsvm_rows, "first_index_", model.layout.first_index)
    machine = replace(_machine(parts), first_index=0 if first_index == 0 else 1)
    files: dict[Path, Iterable[str]] = {}
    scaling = parts.scaling
    if parts.compression is not None:
        _note(
            "this model draws in cells that lie far outside their column's usual range and LIBSVM "
            "cannot, so rows with such cells may differ; .onnx is exact"
        )
    if parts.filling is not None:
        machine, scaling = _on_all_columns(machine, scaling, parts.filling)
    if scaling is not None and machine.kernel.name != "linear":
        machine, scaling = _without_shift_at_zero(machine, scaling)
        files[ranges := beside.range_paths(path)[0]] = beside.range_lines(
            scaling, machine.first_index
        )
        _note(f"LIBSVM needs its rows scaled first: svm-scale -r {ranges} DATA > SCALED")
    if machine.labels is not None:
        classes = parts.core.classes_
        labels = _as_integers(classes)
        if labels is None:
            labels = np.arange(len(classes))
            files[beside.labels_path(path)] = [beside.labels_text(labels, classes)]
            pairs = listing(f"{at} = {each}" for at, each in enumerate(classes))
            _note(f"LIBSVM's labels are whole numbers: {pairs}; see {beside.labels_path(path)}")
        machine = replace(machine, labels=labels[machine.labels])
    return {**files, path: lines_of(machine)}


def _is_linear(parts: Parts) -> bool:
    return isinstance(parts.record.expansion, LinearExpansion)


def _note(text: str) -> None:
    warnings.warn(text, stacklevel=4)


def _as_integers(classes: np.ndarray) -> np.ndarray | None:
    values = np.array(classes.tolist())
    if values.dtype.kind in "iuf" and np.all((values % 1 == 0) & (np.abs(values) < 2**31)):
        return values.astype(np.int64)
    return None


def _machine(parts: Parts) -> Machine:
    """Its labels are indices into the classes."""
    core, name = parts.core, type(parts.core).__name__
    kind = name
    # c_svc predicts as nu_svc does, on which LIBSVM's Python package crashes beyond two classes.
    if kind not in TYPES or len(core.intercept_) > 1:
        kind = "SVC" if is_classifier(core) else "SVR"
    bias, width = core.intercept_, core.n_features_in_ - (parts.libsvm_rows is not None)
    expansion = parts.record.expansion
    if not _is_linear(parts):
        kernel, weights = expansion.kernel, expansion.weights
        vectors = sparse.csr_array(core.support_vectors_)[:, :width]
    else:  # Each plane is one vector, which takes in the scaling.
        kernel, weights = Kernel("linear"), sparse.eye_array(len(bias), format="csr")
        vectors = sparse.csr_array(expansion.coef)[:, :width]
        if parts.scaling is not None:
            vectors = sparse.csr_array(vectors * parts.scaling.factor)
            bias = bias - vectors @ parts.scaling.shift
    if not is_classifier(core):
        if len(bias) > 1:
            raise refusal(f"{len(bias)} targets to LIBSVM", "export to .onnx, or fit one at a time")
        coef = weights.toarray()
        if not coef.size:  # a constant still needs a vector, to give the number of features
            coef, vectors = np.zeros((1, 1)), sparse.csr_array((1, width))
        if parts.target is not None:
            coef, bias = coef / parts.target.factor, parts.target.undo(bias)
        return Machine(kind, kernel, vectors, coef, bias)

    k = len(core.classes_)
    mix, offsets, sigmoids = _pair_scores(parts)
    weights, bias = sparse.csr_array(mix @ weights), mix @ bias + offsets
    if _is_linear(parts):
        first, second = np.triu_indices(k, 1)
        coef = np.zeros((k - 1, len(first)))
        coef[second - 1, np.arange(len(first))] = 1
        vectors, counts = sparse.csr_array(weights @ vectors), np.arange(k)[::-1]
    elif k > 2:
        coef, counts = dense_rows(core.dual_coef_, slice(None)), core.n_support_
    else:
        coef = weights.toarray()
        order = np.argsort(coef[0] <= 0, kind="stable")
        coef, vectors = coef[:, order], vectors[order]
        counts = np.bincount(coef[0] <= 0, minlength=2)
    machine = Machine(kind, kernel, vectors, coef, bias, np.arange(k), counts, sigmoids)
    if k == 2 and (parts.softmax is not None or not isinstance(core, BaseSVC)):
        # Here a score of exactly 0 goes to the first class, so the nudge is taken back.
        return replace(machine.reordered(np.array([1, 0])), bias=-bias)
    return machine.reordered(core.tie_order_) if hasattr(core, "tie_order_") else machine


def _pair_scores(parts: Parts) -> tuple[Any, np.ndarray, np.ndarray | None]:
    """Each pair's score as `mix` @ outputs + `offsets`, and its sigmoid."""
    core, softmax, k = parts.core, parts.softmax, len(parts.core.classes_)
    first, second = np.triu_indices(k, 1)
    # What the calibration adds to each pair's difference of evidence.
    lead = np.zeros(len(first)) if softmax is None else softmax[1 + first] - softmax[1 + second]
    # A cut-off moves the boundary, and the sigmoid moves back to keep the probabilities.
    moved = 0 * lead if parts.offsets is None else parts.offsets[first] - parts.offsets[second]
    lead = lead if softmax is None else (lead + moved) / softmax[0]

    def sigmoids(slope: float) -> np.ndarray:
        return np.column_stack((np.full(len(first), -slope), moved))

    if isinstance(core, BaseSVC) and not parts.record.against_rest:
        mix = (-1.0 if k == 2 else 1.0) * sparse.eye_array(len(first), format="csr")
        if softmax is None:
            if core.break_ties and k > 2:
                _note("LIBSVM gives tied votes to the first class, so those rows may differ")
            own = np.column_stack((core.probA_, core.probB_))
            return mix, lead, own if len(own) else None
        if k == 2:
            return mix, lead, sigmoids(softmax[0])
        _note(
            "this model predicts by calibrated probabilities and LIBSVM by votes, so the two can "
            "differ where three classes are close, and their probabilities differ; .onnx is exact"
        )
        # Between two leading classes, one's narrowest win is the other's narrowest loss.
        return mix, lead / 2 * parts.by_evidence, sigmoids(2 * softmax[0])

    # The rest choose the largest of one score a class, and so would a vote on their differences.
    is_fisher = isinstance(core, KernelFisher)
    damped = is_fisher and parts.by_evidence
    coded = isinstance(core, LSSVC) and not np.array_equal(core.code_ > 0, np.eye(k))
    if k > 2 and (
        not _is_linear(parts) or damped or coded or (is_fisher and parts.record.absent.any())
    ):
        raise refusal(
            f"this {type(core).__name__} of {k} classes to LIBSVM, which holds only one-vs-one "
            "machines",
            _REMEDY,
        )
    lines, offsets, slope = np.array([[-0.5], [0.5]]) if k == 2 else np.eye(k), np.zeros(k), None
    if is_fisher:
        lines, slope = core.means_, 1 / core.temperature_
        offsets = fisher.decide(np.zeros((lines.shape[1], 1)), lines, core.priors_)[:, 0]
    elif isinstance(core, LogisticClassifier) and (k == 2 or not parts.record.against_rest):
        slope = 1.0
    if softmax is not None:
        slope = softmax[0]
    if damped:
        lead, slope = np.sign(lead) * fisher._KNEE * np.expm1(np.abs(lead)), None
    if slope is None and (softmax is not None or hasattr(core, "predict_proba")):
        _note("LIBSVM cannot express this model's probabilities, so the file gives only labels")
    mix = sparse.csr_array(lines[first] - lines[second])
    return mix, offsets[first] - offsets[second] + lead, None if slope is None else sigmoids(slope)


def _on_all_columns(
    machine: Machine, scaling: Scaling | None, filling: Filling
) -> tuple[Machine, Scaling | None]:
    """Features keep their numbers. The range file omits unused ones, and svm-scale drops them."""
    if len(filling.flagged):
        raise refusal("to LIBSVM a model that learns from which values are missing", "use .onnx")
    if filling.had_gaps:
        _note(
            "LIBSVM has no missing values, and reads an absent one as 0: fill them in first with "
            "the columns' training means, as this model does, or use .onnx"
        )
    used, vectors = filling.used, machine.vectors
    if len(used) == filling.width:
        return machine, scaling
    shift, factor = np.zeros((2, filling.width))
    shift[used], factor[used] = (0, 1) if scaling is None else (scaling.shift, scaling.factor)
    entries = vectors.data, used[vectors.indices], vectors.indptr
    vectors = sparse.csr_array(entries, (vectors.shape[0], filling.width))
    return replace(machine, vectors=vectors), Scaling(shift, factor)


def _without_shift_at_zero(machine: Machine, scaling: Scaling) -> tuple[Machine, Scaling]:
    """svm-scale does not shift a feature 0 that a row leaves out, as it does all the others."""
    offset = scaling.shift[0] * scaling.factor[0]
    if machine.first_index or not offset:
        return machine, scaling
    if machine.kernel.name != "rbf" or abs(offset) > 100:  # more would cost svm-scale's digits
        _note("svm-scale skips a feature 0 that is left out, so write it in every row, even as 0:0")
        return machine, scaling
    vectors = machine.vectors
    moved = sparse.csr_array(vectors[:, [0]].toarray() + offset)
    vectors = sparse.csr_array(sparse.hstack((moved, vectors[:, 1:]), "csr"))
    return replace(machine, vectors=vectors), replace(scaling, shift=np.r_[0, scaling.shift[1:]])
