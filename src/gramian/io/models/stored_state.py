"""What kind of value each name in a model file must hold.

A name means one thing in every class, so one table serves them all. Whether the sizes fit
together is for each class's `_check_state` to say.
"""

from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from gramian.estimators.validation import NOT_NEGATIVE, POSITIVE, RULES, one_of

Test = Callable[[Any], Any]


def _of(*types: type) -> Test:
    return lambda value: isinstance(value, types)


def _any(*tests: Test) -> Test:
    return lambda value: any(test(value) for test in tests)


def _optional(test: Test) -> Test:
    return lambda value: value is None or test(value)


def _each(test: Test) -> Test:
    return lambda value: isinstance(value, list | tuple) and all(map(test, value))


def _record(*tests: Test) -> Test:
    return lambda value: (
        isinstance(value, list | tuple)
        and len(value) == len(tests)
        and all(test(item) for test, item in zip(tests, value, strict=True))
    )


def _dict(keys: Test, values: Test) -> Test:
    return lambda value: (
        isinstance(value, dict) and all(keys(k) and values(v) for k, v in value.items())
    )


def _array(kinds: str, *ndims: int) -> Test:
    return lambda value: (
        isinstance(value, np.ndarray) and value.dtype.kind in kinds and value.ndim in ndims
    )


def _floats(*ndims: int) -> Test:
    return lambda value: _array("f", *ndims)(value) and value.dtype == np.float64


def _count(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and 0 <= int(value) < 2**63


def _number(value: Any) -> bool:
    return isinstance(value, Real) and not (isinstance(value, int) and abs(value) >= 2**63)


def _labels(value: Any) -> bool:
    if _array("O", 1)(value):
        return all(map(_LABEL, value)) and len(set(map(_TEXT, value))) < 2
    return _array("biufSUMm", 1)(value)


def _classes(value: Any) -> bool:
    return _labels(value) and (value[:-1] < value[1:]).all()


def _finite(value: Any) -> bool:
    return _VECTOR(value) and np.isfinite(value).all()


def _matrix(value: Any) -> bool:
    return (isinstance(value, np.ndarray) or sparse.issparse(value)) and (
        value.ndim == 2 and value.dtype == np.float64
    )


_FLAG, _TEXT, _MODEL = _of(bool, np.bool_), _of(str), _of(BaseEstimator)
_LABEL = _of(str, bytes, Real, np.generic)
_VECTOR, _INDICES = _floats(1), _array("i", 1)
_SCALING = _optional(
    _any(_record(_finite, _finite), _record(_finite, _finite, _optional(_INDICES)))
)
_STEP = _optional(_any(_MODEL, lambda value: isinstance(value, str) and value == "passthrough"))

# For each class or base class, the attributes that its answers rest on.
_REQUIRED: dict[str, dict[str, Test]] = {
    **{name: {"n_features_in_": _count} for name in ("NetworkModel", "ImageFeatures")},
    "ClassifierMixin": {"classes_": _classes},
    "Pipeline": {"steps": _each(_record(_TEXT, _STEP))},
    "StandardScaler": dict.fromkeys(("mean_", "scale_"), _optional(_array("f", 1))),
    "KernelModel": {
        "_kernel": _record(_TEXT, _count, _number),
        "_planes": _optional(_matrix),
        "intercept_": _VECTOR,
    },
    "BaseSVC": {"n_support_": _INDICES, "probA_": _VECTOR, "probB_": _VECTOR},
    "OneClassSVM": {"offset_": _VECTOR},
    "KernelFisher": {"means_": _floats(2), "priors_": _VECTOR, "_n_features_out": _count},
    "RBFNetworkRegressor": {"_flat": _FLAG},
    "AdaBoostReg": {"estimator_weights_": _floats(2), "_present": _array("b", 1)},
    "Tuned": {
        "best_estimator_": _MODEL,
        "best_params_": _of(dict),
        "best_score_": _number,
        "cv_results_": _of(dict),
        "scaling_": one_of("none", "shared", "columns")[0],
        "validation_error_": _optional(_number),
        "notes_": _each(_TEXT),
        "_scaling": _SCALING,
        "_target": _SCALING,
        "_softmax": _optional(_VECTOR),
    },
    "LibsvmRows": {"_scaling": _SCALING, "first_index_": _count},
    "TableFeatures": {
        "kinds_": _array("U", 1),
        "n_missing_": _INDICES,
        "fill_values_": _array("f", 1),
        "flagged_": _INDICES,
        "categories_": _dict(_count, _labels),
        "_pooled": _dict(_count, _array("u", 1)),
        "_shares": _dict(_count, _VECTOR),
        "_dates": _dict(_count, _record(_optional(_TEXT), POSITIVE[0])),
        "_is_plain": _FLAG,
    },
    "PairVerifier": {
        "n_features_in_": _count,
        "features_": _optional(_MODEL),
        "method_": _TEXT,
        "best_params_": _of(dict),
        "_axes": _record(_VECTOR, _VECTOR, _optional(_floats(2))),
        "_scorer": _record(
            _TEXT, _floats(1, 2), _VECTOR, _number, _optional(_MODEL), _FLAG, _number
        ),
        "_sigmoid": _VECTOR,
        "_thresholds": _floats(2),
        "validation_eer_": _optional(_number),
        **dict.fromkeys(("threshold_", "_low", "_flattery", "_prior"), _number),
    },
    "Gallery": {
        "_contents": _record(
            _of(list), _floats(2), _INDICES, _VECTOR, _INDICES, _floats(2), _array("i", 2)
        )
    },
}

# Those that only some fits leave.
_IF_PRESENT: dict[str, Test] = {
    "n_features_in_": _count,
    "feature_names_in_": lambda value: _labels(value) and all(map(_TEXT, value)),
    "classes_": _classes,
    "n_jobs": RULES["n_jobs"][0],
    "cells": _count,
    "n_centers_": _optional(_count),
    "gamma_": _optional(NOT_NEGATIVE[0]),
    "gamma": _any(_TEXT, _number),
    "loo_bound_": _number,
    "optimality_gap_": _optional(_any(_number, _array("f", 0, 1))),
    "fixed": _of(list, tuple),
    "shape_fit_": _each(_count),
    "support_": _INDICES,
    "support_vectors_": _matrix,
    "dual_coef_": _matrix,
    "code_": _array("if", 2),
    "_absent": _array("b", 1),
    "centers_": _matrix,
    "weights_": _floats(2),
    "_coef": _floats(3),
    "estimators_": _each(_each(_optional(_MODEL))),
    "table_": _optional(_MODEL),
    "temperature_": _number,
    "_offsets": _optional(_finite),
    "_compression": _optional(_record(_INDICES, _finite, _finite, _finite)),
    **dict.fromkeys(("_safest", "_first_format_fpir"), _number),
    "_marks": _floats(2),
    "_familiar": _optional(_record(_VECTOR, _VECTOR, _floats(2), _number, _number)),
    "_features": _optional(_array("f", 2)),
    **dict.fromkeys(("intercept_", "gammas_", "_origin"), _VECTOR),
    **dict.fromkeys(("_single", "_flat", "_against_rest"), _FLAG),
}

# The fields of `Layout` and `Model`, any of which may be None unless it has another default.
_POSITIONS = ("target_position", "groups_position", "first_index")
_RECORDS: dict[str, Test] = {
    **dict.fromkeys((*_POSITIONS, "n_features", "n_bands", "window", "n_rows"), _count),
    **dict.fromkeys(("target_name", "groups_name", "decimal", "date_order", "method"), _TEXT),
    **dict.fromkeys(("feature_names", "types", "kept", "cased_labels"), _each(_TEXT)),
    **dict.fromkeys(("bands", "dropped_positions"), _each(_count)),
    "image_shape": _any(_record(_count, _count), _record(_count, _count, _count)),
    **dict.fromkeys(("training_error", "validation_error", "checksum"), _number),
    "classes": _each(_number),
    "class_names": _dict(_LABEL, _TEXT),
    "spared_marks": _dict(_count, _each(_TEXT)),
    "pixels": _array("iu", 2),
    "pixel_range": _record(_number, _number),
    "float_white": POSITIVE[0],
}


def check_kinds(model: BaseEstimator) -> None:
    """Raise ValueError unless a loaded estimator's attributes are there, and of their kinds."""
    state, owner = vars(model), type(model).__name__
    for base in type(model).__mro__:
        required = _REQUIRED.get(base.__name__, {})
        if missing := required.keys() - state.keys():
            raise ValueError(f"{owner} lacks {min(missing)}")
        _check(state, required, owner)
    _check(state, _IF_PRESENT, owner)


def check_record(values: Mapping[str, Any], group: str) -> None:
    """The same for the fields of the manifest's `layout` or `training`."""
    tests = {name: _optional(test) for name, test in _RECORDS.items()}
    _check(values, {**tests, "spellings": _dict(_LABEL, _TEXT), "notes": _each(_TEXT)}, group)


def _check(values: Mapping[str, Any], tests: Mapping[str, Test], owner: str) -> None:
    for name, value in values.items():
        if name in tests and not tests[name](value):
            raise ValueError(f"{owner}.{name} has a wrong type, shape or value")
