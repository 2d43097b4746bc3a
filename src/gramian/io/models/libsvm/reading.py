"""A LIBSVM model file, with the files beside it, as a fitted pipeline."""

import io
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.pipeline import Pipeline

import gramian
from gramian.estimators.kernel_model import as_users_sparse
from gramian.io.models.libsvm import beside
from gramian.io.models.libsvm.machine import Machine, parse
from gramian.io.models.libsvm.steps import LibsvmRows, LibsvmSVC
from gramian.io.text.decoding import as_utf8
from gramian.kernels.expansion import KernelExpansion, LinearExpansion
from gramian.tuning.scaling import Scaling


def read_pipeline(path: Path) -> Pipeline:
    """`LibsvmRows`, and then one of the five machines."""
    machine = _parsed(path, "LIBSVM model file", parse)
    ranges = beside.Ranges(None, None)
    if found := [each for each in beside.range_paths(path) if each.exists()]:
        ranges = _parsed(found[0], "range file", beside.parse_ranges)
        if found[0] != beside.range_paths(path)[0]:
            warnings.warn(f"rows are scaled by {found[0]}; give them unscaled", stacklevel=2)
    if ranges.target is not None:
        if not machine.kind.endswith("SVR"):
            raise ValueError(f"{found[0]} scales a target, but {path} is no regression; move it")
        coef = machine.coef / ranges.target.factor
        machine = replace(machine, coef=coef, bias=ranges.target.undo(machine.bias))
    if machine.labels is not None and (names := beside.labels_path(path)).exists():
        labels = machine.labels
        classes = _parsed(names, "list of labels", lambda text: beside.parse_labels(text, labels))
        machine = replace(machine, labels=classes)
    rows, machine = _rows_for(machine, ranges.features)
    return Pipeline([("rows", rows), ("machine", _estimator(machine))])


def _parsed[T](path: Path, what: str, parser: Callable[[list[str]], T]) -> T:
    try:
        # An unended last line stays so, since it shows that the file was cut short.
        text = b"".join(as_utf8(iter([path.read_bytes()]), None)).decode()
        return parser(io.StringIO(text, newline=None).readlines())
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{path} is not a {what} that Gramian can use ({error}); copy or write it again"
        ) from error


def _rows_for(machine: Machine, scaling: Scaling | None) -> tuple[LibsvmRows, Machine]:
    """The first step, and the machine with vectors as wide as that step's output."""
    vectors = machine.vectors
    first, end = machine.first_index, machine.first_index + vectors.shape[1]
    if scaling is not None:
        first, end = 0 if scaling.factor[0] else first, max(end, len(scaling.factor))
        padded = np.pad([scaling.shift, scaling.factor], ((0, 0), (0, end - len(scaling.factor))))
        scaling = Scaling(*padded[:, first:])
    record = LibsvmRows.record_type(width_=end - first, first_index_=first, scaling=scaling)
    rows = LibsvmRows.from_record(record)
    parts = vectors.data, vectors.indices + (machine.first_index - first), vectors.indptr
    vectors = sparse.csr_array(parts, (vectors.shape[0], rows.width_ + 1))
    vectors.eliminate_zeros()
    return rows, replace(machine, vectors=vectors)


def _estimator(machine: Machine) -> Any:
    kernel, (count, width) = machine.kernel, machine.vectors.shape
    cls, sign, counts = getattr(gramian, machine.kind), 1.0, None
    # The file does not say how the model was trained.
    params: dict[str, Any] = dict.fromkeys(
        {"C", "nu", "epsilon", "tol"} & cls().get_params().keys()
    )
    params |= {"kernel": kernel.name, "degree": kernel.degree, "coef0": kernel.coef0}
    if not kernel.is_linear:
        params["gamma"] = kernel.gamma
    own: dict[str, Any] = {"offset_": -machine.bias} if machine.kind == "OneClassSVM" else {}
    if machine.labels is not None:
        order = np.argsort(machine.labels)
        machine, k = machine.reordered(order), len(order)
        sign, counts = (-1.0, None) if k == 2 else (1.0, machine.counts)
        if k > 2 and (order != np.arange(k)).any():
            cls, own["tie_order_"] = LibsvmSVC, np.argsort(order)
        params["probability"] = machine.sigmoids is not None
        A, B = (machine.sigmoids if params["probability"] else np.empty((0, 2))).T.copy()
        own |= {"classes_": machine.labels, "against_rest": False, "probA_": A, "probB_": B}
    mostly_zero = 3 * machine.vectors.nnz < count * width
    vectors = as_users_sparse(machine.vectors) if mostly_zero else machine.vectors.toarray()
    bias = sign * machine.bias
    terms = KernelExpansion(bias, sign * machine.coef, counts, kernel, vectors, is_float32=False)
    record = cls.record_type(
        expansion=LinearExpansion(bias, terms.weights @ vectors, terms)
        if kernel.is_linear
        else terms,
        n_features_in_=width,
        shape_fit_=(count, width),
        support_=np.arange(count, dtype=np.int32),
        n_support_=np.array([count] if machine.counts is None else machine.counts, np.int32),
        **own,
    )
    return cls.from_record(record, **params)
