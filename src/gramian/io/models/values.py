"""Python values, estimators among them, to and from the JSON of a model file's manifest.

JSON's own types stand for themselves. Every other value is an object with a "type" field.
"""

import math
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

import gramian
from gramian.estimators.kernel_model import require
from gramian.estimators.table import METHODS, home_of
from gramian.io.models.array_store import STORABLE_KINDS
from gramian.io.models.stored_state import check_kinds

Node = dict[str, Any]
StoreArray = Callable[[np.ndarray], Node]
FetchArray = Callable[[Node], np.ndarray]

# The only classes that a file can name, and the module that exports each. Stored files depend on
# these names: add a method or a public class, but never rename or remove one.
CLASSES = {
    **dict(home_of(entry) for m in METHODS.values() for entry in (*m.classifiers, *m.regressors)),
    **{name: "gramian" for name in gramian.__all__ if name[0].isupper()},
    "LibsvmRows": "gramian.io.models.libsvm.steps",
    "LibsvmSVC": "gramian.io.models.libsvm.steps",
    "Pipeline": "sklearn.pipeline",
    "StandardScaler": "sklearn.preprocessing",
}
# What scikit-learn hangs on an estimator to steer later fits. No prediction reads it.
FOR_FITTING = ("_metadata_request", "_skl_callbacks")
_CSR_CLASSES = {"csr_array": sparse.csr_array, "csr_matrix": sparse.csr_matrix}
_CSR_PARTS = ("data", "indices", "indptr")


class UnknownNameError(ValueError):
    """The file names a class, parameter or kind of value that this release lacks."""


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
        case BaseEstimator() if _is_listed(type(value)):
            return _encode_estimator(value, store)
    kind = f"{type(value).__module__}.{type(value).__qualname__}"
    found = f"the callable {getattr(value, '__name__', kind)}" if callable(value) else f"a {kind}"
    raise ValueError(
        f"cannot save {where}: it is {found}, and a model file holds only data and the classes "
        f"{', '.join(f'{module}.{name}' for name, module in CLASSES.items())}; use pickle instead"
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
            return _decode_recipe(node, fetch)
        case "estimator":
            return _decode_estimator(node, fetch)
    raise UnknownNameError(f"a value of type {node['type']!r}")


def _listed_class(name: str) -> type:
    return getattr(import_module(CLASSES[name]), name)


def _is_listed(cls: type) -> bool:
    return cls.__name__ in CLASSES and _listed_class(cls.__name__) is cls


def _fitted_state(model: Any) -> dict[str, Any]:
    left_out = {*model.get_params(deep=False), "_sklearn_version", *FOR_FITTING}
    return {name: value for name, value in model.__getstate__().items() if name not in left_out}


def _encode_estimator(model: Any, store: StoreArray) -> Node:
    class_name, state = type(model).__name__, _fitted_state(model)
    _check_attribute_names(model, state)
    _check_usable(model)

    def field(name: str, value: Any) -> Any:
        if name in getattr(model, "_search_parameters", ()):
            return _encode_if_plain(value, store)
        return encode(value, store, f"{class_name}.{name}")

    def fields(values: dict[str, Any]) -> Node:
        return {name: field(name, value) for name, value in values.items()}

    node = {"params": fields(model.get_params(deep=False)), "state": fields(state)}
    check_kinds(model)  # what would not load must not replace an earlier file
    return {"type": "estimator", "class": class_name, **node}


def _encode_if_plain(value: Any, store: StoreArray) -> Any:
    """What only a search needs: estimators as recipes, plain data as it is, and the rest None."""
    if isinstance(value, BaseEstimator) and _is_listed(type(value)):
        params = {k: _encode_if_plain(v, store) for k, v in value.get_params(deep=False).items()}
        return {"type": "recipe", "class": type(value).__name__, "params": params}
    if isinstance(value, list | tuple) and any(isinstance(item, BaseEstimator) for item in value):
        return [_encode_if_plain(item, store) for item in value]
    try:
        encode(value, lambda array: {}, "")
    except ValueError:
        return None
    return encode(value, store, "")


def _decode_recipe(node: Node, fetch: FetchArray) -> Any:
    if node["class"] not in CLASSES:
        raise UnknownNameError(f"the class {node['class']!r}")
    params = {name: decode(value, fetch) for name, value in node["params"].items()}
    try:
        return _listed_class(node["class"])(**params)
    except TypeError as error:
        raise UnknownNameError(f"other parameters ({error})") from error


def _decode_estimator(node: Node, fetch: FetchArray) -> Any:
    model = _decode_recipe(node, fetch)
    state = {name: decode(value, fetch) for name, value in node["state"].items()}
    _check_attribute_names(model, state)
    vars(model).update(state)
    # What __getstate__ drops is derived from the rest, and so is trusted without a check.
    if planted := state.keys() - _fitted_state(model).keys():
        raise ValueError(f"{sorted(planted)} is not fitted state of {node['class']}")
    check_kinds(model)
    _check_usable(model)
    if isinstance(model, StandardScaler):
        for used, part in (model.with_mean, model.mean_), (model.with_std, model.scale_):
            require(not used or np.shape(part) == (model.n_features_in_,), "scaling and features")
    if hasattr(model, "_check_state"):
        model._check_state()
    return model


def _check_attribute_names(model: Any, state: dict[str, Any]) -> None:
    reserved = set(dir(type(model)))
    for name in state:
        if name in reserved or name.startswith("__"):
            raise ValueError(f"the attribute {name!r} would hide part of {type(model).__name__}")


def _check_usable(model: Any) -> None:
    # A pipeline's cache folder holds pickles, which a later fit would load.
    if isinstance(model, Pipeline) and model.memory is not None:
        raise ValueError("a model file cannot hold Pipeline.memory; set it to None")
    try:
        check_is_fitted(model)
    except NotFittedError:
        raise NotFittedError(f"the {type(model).__name__} is not fitted; call fit first") from None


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
