"""Python values, estimators among them, to and from the JSON of a model file's manifest.

JSON's own types stand for themselves. Every other value is an object with a "type" field.
"""

import math
from collections.abc import Callable
from dataclasses import fields
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from gramian.io.models import records
from gramian.io.models.array_store import STORABLE_KINDS
from gramian.io.models.records import ESTIMATORS, RECORDS, UnknownNameError, class_named, is_listed

type Node = dict[str, Any]
type StoreArray = Callable[[np.ndarray], Node]
type FetchArray = Callable[[Node], np.ndarray]

# What scikit-learn hangs on an estimator for pickles and later fits. No prediction reads it.
_FOR_FITTING = ("_metadata_request", "_skl_callbacks", "_sklearn_version")
_CSR_CLASSES = {"csr_array": sparse.csr_array, "csr_matrix": sparse.csr_matrix}
_CSR_PARTS = ("data", "indices", "indptr")


def encode(value: Any, store: StoreArray, where: str) -> Any:
    """Turn `value` into JSON, passing its arrays to `store`. `where` names it in errors."""

    def part(item: Any) -> Any:
        return encode(item, store, where)

    match value:
        # First, because NumPy's float64 and str_ are also Python's float and str.
        case np.generic() if value.dtype.kind in STORABLE_KINDS:
            return {"type": "scalar", **store(np.asarray(value))}
        case float() if not math.isfinite(value):
            return {"type": "float", "value": repr(value)}
        case None | bool() | int() | float() | str():
            return value
        case list():
            return [part(item) for item in value]
        case tuple():
            return {"type": "tuple", "items": part(list(value))}
        case dict():
            return {"type": "dict", "items": [part(list(pair)) for pair in value.items()]}
        case np.ndarray() if value.dtype.kind in STORABLE_KINDS:
            return {"type": "array", **store(value)}
        case np.ndarray() if value.dtype == object:
            return {"type": "objects", "shape": list(value.shape), "items": part(list(value.flat))}
        case sparse.csr_array() | sparse.csr_matrix():
            kind = "csr_array" if isinstance(value, sparse.csr_array) else "csr_matrix"
            parts = {name: store(getattr(value, name)) for name in _CSR_PARTS}
            return {"type": kind, "shape": [int(size) for size in value.shape], **parts}
        case np.random.RandomState() if isinstance(state := value.get_state(), tuple):
            return {"type": "random_state", "state": part(list(state))}
        case BaseEstimator() if is_listed(value, ESTIMATORS):
            return _encode_estimator(value, store)
        case _ if is_listed(value, RECORDS):
            name = type(value).__name__
            return {"type": "record", "class": name, "fields": _encode_fields(value, store, name)}
    kind = f"{type(value).__module__}.{type(value).__qualname__}"
    found = f"the callable {getattr(value, '__name__', kind)}" if callable(value) else f"a {kind}"
    raise ValueError(
        f"cannot save {where}: it is {found}, and a model file holds only data and the classes "
        f"{', '.join(f'{home}.{name}' for name, home in ESTIMATORS.items())}; use pickle instead"
    )


def decode(node: Any, fetch: FetchArray) -> Any:
    """Rebuild the value that `encode` described, taking its arrays from `fetch`."""
    if isinstance(node, list):
        return [decode(item, fetch) for item in node]
    if not isinstance(node, dict):
        return node
    match node["type"]:
        case "float":
            return float(node["value"])
        case "tuple":
            return tuple(decode(node["items"], fetch))
        case "dict":
            return dict(decode(node["items"], fetch))
        case "scalar":
            return fetch(node)[()]
        case "array":
            return fetch(node)
        case "objects":
            return np.fromiter(decode(node["items"], fetch), dtype=object).reshape(node["shape"])
        case "csr_array" | "csr_matrix":
            return _decode_csr(node, fetch)
        case "random_state":
            return _decode_random_state(decode(node["state"], fetch))
        case "recipe":
            cls = class_named(node["class"], ESTIMATORS)
            return records.make_unfitted(cls, _decode_each(node["params"], fetch))
        case "record":
            cls = class_named(node["class"], RECORDS)
            return records.make_record(cls, _decode_each(node["fields"], fetch))
        case "estimator":
            return _decode_estimator(node, fetch)
    raise UnknownNameError(f"a value of type {node['type']!r}")


def _encode_fields(record: Any, store: StoreArray, owner: str) -> Node:
    held = ((field, getattr(record, field.name)) for field in fields(record))
    return {
        field.name: encode(value, store, f"{owner}.{field.name}")
        for field, value in held
        if not (value is field.default is None)
    }


def _encode_estimator(model: Any, store: StoreArray) -> Node:
    owner, record = type(model).__name__, records.record_of(model)
    params = model.get_params(deep=False)

    def each(values: dict[str, Any]) -> Node:
        return {
            name: _encode_if_plain(value, store)
            if name in getattr(model, "_search_parameters", ())
            else encode(value, store, f"{owner}.{name}")
            for name, value in values.items()
        }

    node = {"type": "estimator", "class": owner, "params": each(params)}
    node["record"] = _encode_fields(record, store, owner)
    # What would not load must not replace an earlier file.
    taken = _names_in_use(records.make_fitted(type(model), record, params))
    if added := {name: value for name, value in model.__getstate__().items() if name not in taken}:
        _check_hide_nothing(model, added)
        node["attributes"] = each(added)
    return node


def _names_in_use(model: Any) -> set[str]:
    """Any other attribute is the user's, such as a note or the choice of `set_output`."""
    recorded = records.record_type_of(type(model)).attribute_names().values()
    return {*vars(model), *recorded, *_FOR_FITTING}


def _check_hide_nothing(model: Any, attributes: dict[str, Any]) -> None:
    reserved = set(dir(type(model)))
    for name in attributes:
        if name in reserved or name.startswith("__"):
            raise ValueError(f"the attribute {name!r} would hide part of {type(model).__name__}")


def _encode_if_plain(value: Any, store: StoreArray) -> Any:
    """What only a search needs: estimators as recipes, plain data as it is, and the rest None."""
    if is_listed(value, ESTIMATORS):
        params = {k: _encode_if_plain(v, store) for k, v in value.get_params(deep=False).items()}
        return {"type": "recipe", "class": type(value).__name__, "params": params}
    if isinstance(value, list | tuple) and any(isinstance(item, BaseEstimator) for item in value):
        return [_encode_if_plain(item, store) for item in value]
    try:
        encode(value, lambda array: {}, "")
    except ValueError:
        return None
    return encode(value, store, "")


def _decode_each(nodes: Node, fetch: FetchArray) -> dict[str, Any]:
    return {name: decode(node, fetch) for name, node in nodes.items()}


def _decode_estimator(node: Node, fetch: FetchArray) -> Any:
    cls = class_named(node["class"], ESTIMATORS)
    record = records.make_record(records.record_type_of(cls), _decode_each(node["record"], fetch))
    model = records.make_fitted(cls, record, _decode_each(node["params"], fetch))
    added = _decode_each(node.get("attributes", {}), fetch)
    _check_hide_nothing(model, added)
    if planted := added.keys() & _names_in_use(model):
        raise ValueError(f"{sorted(planted)} would replace part of {node['class']}")
    vars(model).update(added)
    return model


def _decode_csr(node: Node, fetch: FetchArray) -> Any:
    """Compiled code follows these indices without bounds checks, so every one is checked here."""
    data, indices, indptr = (fetch(node[name]) for name in _CSR_PARTS)
    n_rows, n_columns = node["shape"]
    if not (
        data.dtype.kind in "biuf"
        and indices.dtype.kind == indptr.dtype.kind == "i"
        and indptr.shape == (n_rows + 1,)
        and indptr[0] == 0
        and data.shape == indices.shape == (indptr[-1],)
        and np.all(indptr[:-1] <= indptr[1:])
        and np.all((indices >= 0) & (indices < n_columns))
    ):
        raise ValueError("a sparse matrix has indices that do not fit its shape")
    matrix = _CSR_CLASSES[node["type"]]((data, indices, indptr), shape=(n_rows, n_columns))
    matrix.sum_duplicates()
    return matrix


def _decode_random_state(state: list[Any]) -> np.random.RandomState:
    _, key, position, *_ = state
    if not 0 <= position <= len(key) == 624:
        raise ValueError("a random state's position lies outside its key")
    generator = np.random.RandomState(0)
    generator.set_state(tuple(state))
    return generator
