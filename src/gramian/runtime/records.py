"""Frozen records of fitted state, which check their fields against their own annotations.

Compiled code trusts a record's number types and indices, and a record may come from a file. So
a field's annotation says all that can be said of it alone, and `__post_init__` adds how the
fields fit together. `Annotated[T, test]` is a T for which `test` is true.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import cache
from numbers import Integral, Real
from typing import (
    Annotated,
    Any,
    ClassVar,
    Literal,
    Union,
    dataclass_transform,
    get_args,
    get_origin,
    get_type_hints,
)

import numpy as np
from scipy import sparse

type Test = Callable[[Any], Any]


def array_of(kinds: str, *ndims: int) -> Test:
    """`kinds` are NumPy's letters, such as "iu" for integers of any size."""
    return lambda array: array.dtype.kind in kinds and array.ndim in ndims


def floats(*ndims: int) -> Test:
    return lambda array: array.dtype == np.float64 and array.ndim in ndims


type Count = Annotated[int, lambda count: count >= 0]
type Label = Annotated[Any, lambda label: isinstance(label, str | bytes | Real | np.generic)]
type Indices = Annotated[np.ndarray, array_of("i", 1)]
type Mask = Annotated[np.ndarray, array_of("b", 1)]
type Vector = Annotated[np.ndarray, floats(1)]
type Finite = Annotated[Vector, lambda vector: np.isfinite(vector).all()]
type Floats2D = Annotated[np.ndarray, floats(2)]
type FloatMatrix = Annotated[np.ndarray | sparse.csr_array | sparse.csr_matrix, floats(2)]


def _is_whole(value: Any) -> bool:
    return isinstance(value, int | Integral) and type(value) is not bool and abs(int(value)) < 2**63


_PLAIN: dict[Any, Test] = {
    Any: lambda value: True,
    bool: lambda value: isinstance(value, bool | np.bool_),
    int: _is_whole,
    float: lambda value: (
        _is_whole(value) if type(value) is int else isinstance(value, float | Real)
    ),
}


def conforms_to(hint: Any) -> Test:
    """The test of an annotation. NumPy's scalars count as Python's, and lists as tuples."""
    if hasattr(hint, "__value__"):  # made by a `type` statement
        return conforms_to(hint.__value__)
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        tests = conforms_to(arguments[0]), *arguments[1:]
        return lambda value: all(test(value) for test in tests)
    if origin is Literal:
        return lambda value: isinstance(value, str) and value in arguments
    if origin not in (Union, list, tuple, dict):
        return _PLAIN.get(hint, lambda value: isinstance(value, origin or hint))
    parts = [conforms_to(argument) for argument in arguments if argument is not ...]
    if origin is Union:
        return lambda value: any(test(value) for test in parts)
    if origin is dict:
        return lambda value: (
            isinstance(value, dict) and all(parts[0](k) and parts[1](v) for k, v in value.items())
        )
    if origin is list or ... in arguments:
        return lambda value: isinstance(value, list | tuple) and all(map(parts[0], value))
    return lambda value: (
        isinstance(value, list | tuple)
        and len(value) == len(parts)
        and all(test(item) for test, item in zip(parts, value, strict=True))
    )


@cache
def _field_tests(cls: type) -> dict[str, Test]:
    hints = get_type_hints(cls, include_extras=True)
    return {field.name: conforms_to(hints[field.name]) for field in fields(cls)}


def check_values(owner: str, tests: Mapping[str, Test], values: Mapping[str, Any]) -> None:
    for name, value in values.items():
        if name in tests and not tests[name](value):
            raise ValueError(f"{owner}.{name} has a wrong type, shape or value")


def check_fields(record: Any) -> None:
    """Raise ValueError unless the fields of a dataclass are as annotated."""
    cls: Any = type(record)
    check_values(cls.__name__, _field_tests(cls), vars(record))


def require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"the model's {what} do not fit together")


def rises(indices: np.ndarray, stop: int) -> bool:
    """Whether these are distinct places among `stop`, in order."""
    inside = not len(indices) or (indices[0] >= 0 and indices[-1] < stop)
    return bool(inside and (indices[:-1] < indices[1:]).all())


@dataclass_transform(frozen_default=True, eq_default=False)
class Record:
    """Each subclass is a frozen dataclass. What a `cached_property` derives is never stored."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    _keywords_only: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, eq=False, kw_only=cls._keywords_only)(cls)

    def __post_init__(self) -> None:
        check_fields(self)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}
