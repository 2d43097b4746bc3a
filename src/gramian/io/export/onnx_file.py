"""A model as an ONNX file: its input, its outputs and its metadata."""

import json
import warnings
from typing import Any

import numpy as np
from onnx import helper
from sklearn.base import is_regressor

from gramian import __version__
from gramian.io.export.graph import IR_VERSION, OPSET, Graph, Value, describe
from gramian.io.export.onnx_answers import answer, filled
from gramian.io.export.onnx_expansion import float32_input_suffices
from gramian.io.export.onnx_spectra import preprocessed
from gramian.io.export.parts import Parts
from gramian.io.model_file import Model

_NOT_FINITE = "a row has NaN or infinity, or the kernel overflows on it"


def onnx_bytes(model: Model, parts: Parts, double: bool) -> bytes:
    if not (double or float32_input_suffices(parts)):
        double = True
        warnings.warn(
            "the ONNX input is float64, because rounding rows to float32 could change this "
            "model's answers",
            stacklevel=3,
        )
    graph, classes = Graph(), _classes(parts.core)
    X = graph.variable(np.float64 if double else np.float32, "X")

    def work(block: Value) -> dict[str, Value]:
        if parts.spectra is None:
            x = checked = filled(block.cast(), parts.filling)
        else:  # spectra may have no gaps
            checked = block.cast()
            x = filled(preprocessed(checked, parts.spectra), parts.filling)
        found = answer(x, parts, not double)
        name = "prediction" if classes is None else "scores"
        values = found.scores
        if found.probabilities is not None:
            name, values = "probabilities", found.probabilities
        results = {name: values + _zero_if_finite(checked.sum() + found.scores.sum())}
        if found.winners is None:
            return results
        return {"label": found.winners.by("Unsqueeze", [1]), **results}

    outputs = []
    for name, value in graph.in_blocks(X, work).items():
        shape = ["rows"] if name == "label" else _shape(name, parts)
        value = value.take(0) if len(shape) == 1 else value
        if name == "label":
            assert classes is not None
            value = graph.constant(classes, classes.dtype).take(value, 0)
        graph.nodes.append(helper.make_node("Identity", [value.name], [name]))
        outputs.append(describe(graph.variable(value.dtype, name), shape))
    inputs = [describe(X, ["rows", parts.width if parts.libsvm_rows is None else "features"])]
    title = "Blend" if parts.members else type(parts.core).__name__
    proto = helper.make_model(
        helper.make_graph(graph.nodes, title, inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="gramian",
        producer_version=__version__,
    )
    helper.set_model_props(proto, _metadata(model, classes))
    return bytes(proto.SerializeToString())


def _zero_if_finite(totals: Value) -> Value:
    """ONNX cannot raise an error, but an index out of range does, and names its node."""
    wrong = (totals - totals).then("IsNaN", dtype=bool).cast(np.int64)
    return totals.graph.constant([0], np.float64).then("Gather", wrong, name=_NOT_FINITE)


def _classes(core: Any) -> np.ndarray | None:
    if is_regressor(core):
        return None
    labels = getattr(core, "classes_", np.array([-1, 1])).tolist()
    classes = np.array(labels)
    if classes.dtype.kind in "biuf":
        return classes
    return np.array(
        [each.decode() if isinstance(each, bytes) else str(each) for each in labels], object
    )


def _shape(name: str, parts: Parts) -> list[Any]:
    core = parts.core
    if name == "prediction":
        return ["rows"] if getattr(parts.record, "flat", True) else ["rows", len(core.intercept_)]
    k = len(getattr(core, "classes_", (-1, 1)))
    if name == "scores" and getattr(core, "decision_function_shape", None) == "ovo" and k > 2:
        return ["rows", len(core.intercept_)]
    return ["rows"] if name == "scores" and k == 2 else ["rows", k]


def _metadata(model: Model, classes: np.ndarray | None) -> dict[str, str]:
    layout, names = model.layout, model.layout.class_names or model.spellings
    facts = {
        "feature_names": layout.feature_names,
        "target_name": layout.target_name,
        "classes": None if classes is None else classes.tolist(),
        "class_names": {str(label): text for label, text in names.items()} or None,
        "bands": layout.bands,
        "image_shape": layout.image_shape,
        "pixel_range": layout.pixel_range,
    }
    plain = {name: value for name, value in facts.items() if value is not None}
    return {name: json.dumps(value, ensure_ascii=False) for name, value in plain.items()}
