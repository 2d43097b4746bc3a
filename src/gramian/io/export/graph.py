"""ONNX graphs, written as array arithmetic."""

from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from gramian.io.export.parts import refusal

OPSET, IR_VERSION = 17, 8
_MOST_BYTES = 2**31 - 2**24  # a protocol buffer holds under 2 GiB
_BLOCK_ENTRIES = 1 << 20


def tensor_type(dtype: Any) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


class Value:
    """A tensor. Numbers and arrays that meet one become constants of its type."""

    __array_ufunc__ = None  # so that NumPy never treats it as an element

    def __init__(self, graph: Graph, name: str, dtype: Any) -> None:
        self.graph, self.name, self.dtype = graph, name, np.dtype(dtype)

    def then(self, operator: str, *others: Any, dtype: Any = None, **attributes: Any) -> Value:
        inputs = [self, *(self.graph.constant(other, self.dtype) for other in others)]
        return self.graph.add(operator, inputs, [dtype or self.dtype], **attributes)[0]

    def by(self, operator: str, *integers: Any, **attributes: Any) -> Value:
        """An operator whose other inputs are axes, shapes or indices."""
        others = (self.graph.constant(each, np.int64) for each in integers)
        return self.then(operator, *others, **attributes)

    def __add__(self, other: Any) -> Value:
        return self.then("Add", other)

    def __sub__(self, other: Any) -> Value:
        return self.then("Sub", other)

    def __mul__(self, other: Any) -> Value:
        return self.then("Mul", other)

    def __truediv__(self, other: Any) -> Value:
        return self.then("Div", other)

    def __matmul__(self, other: Any) -> Value:
        return self.then("MatMul", other)

    def __neg__(self) -> Value:
        return self.then("Neg")

    def __gt__(self, other: Any) -> Value:
        return self.then("Greater", other, dtype=bool)

    def __ge__(self, other: Any) -> Value:
        return self.then("GreaterOrEqual", other, dtype=bool)

    def cast(self, dtype: Any = np.float64) -> Value:
        return (
            self if self.dtype == dtype else self.then("Cast", dtype=dtype, to=tensor_type(dtype))
        )

    def take(self, indices: Any, axis: int = 1) -> Value:
        return self.by("Gather", indices, axis=axis)

    def columns(self, start: Any, stop: Any) -> Value:
        return self.by("Slice", [start], [stop], [1])

    def join(self, *others: Any, axis: int = 1) -> Value:
        return self.then("Concat", *others, axis=axis) if others else self

    def sum(self, axis: int = 1, keep: bool = True) -> Value:
        return self.by("ReduceSum", [axis], keepdims=int(keep))

    def reduce(self, kind: str, axis: int = 1, keep: bool = True) -> Value:
        return self.then(f"Reduce{kind}", axes=[axis], keepdims=int(keep))

    def argmax(self) -> Value:
        """The first of each row's largest."""
        return self.then("ArgMax", dtype=np.int64, axis=1, keepdims=0)

    def where(self, condition: Any, other: Any) -> Value:
        """This where `condition` holds, and `other` elsewhere."""
        graph = self.graph
        inputs = [graph.constant(condition, bool), self, graph.constant(other, self.dtype)]
        return graph.add("Where", inputs, [self.dtype])[0]


class Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._numbers, self._bytes, self._row_entries = count(), 0, 1

    def variable(self, dtype: Any, name: str | None = None) -> Value:
        return Value(self, name or f"v{next(self._numbers)}", dtype)

    def constant(self, array: Any, dtype: Any) -> Value:
        if isinstance(array, Value):
            return array
        array, value = np.asarray(array, dtype), self.variable(dtype)
        self.require_room(array.nbytes)
        self._bytes += array.nbytes
        self.constants.append(numpy_helper.from_array(array, value.name))
        return value

    def require_room(self, n_bytes: int) -> None:
        if self._bytes + n_bytes > _MOST_BYTES:
            raise refusal(
                f"to ONNX a model that needs {(self._bytes + n_bytes) / 1e9:,.1f} GB or more as "
                "dense arrays, since a file holds 2 GB",
                "use a linear kernel, or LIBSVM's format, which is sparse",
            )

    def holds(self, entries: int) -> None:
        """Note that a tensor has so many entries for each row."""
        self._row_entries = max(self._row_entries, entries)

    def add(self, operator: str, inputs: Sequence[Value], dtypes: Any, **more: Any) -> list[Value]:
        outputs = [self.variable(dtype) for dtype in dtypes]
        reads, writes = ([value.name for value in side] for side in (inputs, outputs))
        self.nodes.append(helper.make_node(operator, reads, writes, **more))
        return outputs

    def pruned(self, outputs: Sequence[Value]) -> tuple[list[Any], list[Any]]:
        """Take away the nodes and constants so far, and return those that `outputs` need."""
        needed, nodes = {value.name for value in outputs}, []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                nodes.append(node)
        constants = [each for each in self.constants if each.name in needed]
        self.nodes, self.constants = [], []
        return nodes[::-1], constants

    def in_blocks(self, X: Value, work: Callable[[Value], dict[str, Value]]) -> dict[str, Value]:
        """`work` on blocks of rows, so that memory does not grow with rows x vectors.

        Its results are matrices. This must be the first thing in the graph.
        """
        block = self.variable(X.dtype)
        results = {name: each.then("Identity") for name, each in work(block).items()}
        nodes, constants = self.pruned(list(results.values()))
        outputs = [describe(each, [None, None]) for each in results.values()]
        body = helper.make_graph(nodes, "block", [describe(block, [None] * 2)], outputs, constants)
        # Few rows would leave a matrix product waiting on memory.
        most = max(_BLOCK_ENTRIES // self._row_entries, min(64, (1 << 23) // self._row_entries), 1)

        shape = X.then("Shape", dtype=np.int64)
        n_rows, width = shape.take([0], 0), shape.take([1], 0)
        n_blocks = ((n_rows + (most - 1)) / most).then("Max", [1])
        size = ((n_rows + n_blocks - 1) / n_blocks).then("Max", [1])
        pads = self.constant([0, 0], np.int64).join(n_blocks * size - n_rows, [0], axis=0)
        blocks = X.by("Pad", pads).by("Reshape", n_blocks.join(size, width, axis=0))
        dtypes = [each.dtype for each in results.values()]
        stacked = self.add("Scan", [blocks], dtypes, body=body, num_scan_inputs=1)
        rows = [each.then("Flatten", axis=2).by("Slice", [0], n_rows, [0]) for each in stacked]
        return dict(zip(results, rows, strict=True))


def describe(value: Value, shape: Sequence[Any]) -> Any:
    kind = TensorProto.STRING if value.dtype == object else tensor_type(value.dtype)
    return helper.make_tensor_value_info(value.name, kind, shape)
