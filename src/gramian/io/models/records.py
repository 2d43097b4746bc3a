"""The one table from a stored name to its class, and each storable estimator's record."""

from dataclasses import MISSING, fields
from importlib import import_module
from typing import Annotated, Any, Literal

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

import gramian
from gramian.estimators.fitted import Fitted
from gramian.estimators.validation import RULES
from gramian.runtime.records import (
    Count,
    array_of,
    check_fields,
    check_values,
    conforms_to,
    require,
)

# The only classes that a file can name, and the module of each, which is imported when needed.
# Stored files depend on these names and on the records' fields. Add a class, or a field with a
# default; to rename or remove either takes a new format and a converter.
ESTIMATORS = {
    **{name: "gramian" for name in gramian.__all__ if name[0].isupper()},
    "LibsvmRows": "gramian.io.models.libsvm.steps",
    "LibsvmSVC": "gramian.io.models.libsvm.steps",
    "Pipeline": "sklearn.pipeline",
    "StandardScaler": "sklearn.preprocessing",
}
# The records that an estimator's own record may hold.
RECORDS = {
    "Kernel": "gramian.kernels.kernel",
    "GivenExpansion": "gramian.kernels.expansion",
    "KernelExpansion": "gramian.kernels.expansion",
    "LinearExpansion": "gramian.kernels.expansion",
    "LinearMap": "gramian.kernels.mapped",
    "MappedExpansion": "gramian.kernels.mapped",
    "PartitionedExpansion": "gramian.kernels.partition",
    "Network": "gramian.estimators.networks.base",
    "SpectraMap": "gramian.features.spectra",
    "Compression": "gramian.features.outliers",
    "Vocabulary": "gramian.features.tables.encoding",
    "Calibration": "gramian.tuning.calibration",
    "ColumnMap": "gramian.features.column_map",
    "LogTarget": "gramian.tuning.auto.log_target",
    "Member": "gramian.tuning.auto.blend",
    "Scaling": "gramian.tuning.scaling",
    "PairCalibration": "gramian.verification.calibration",
    "Contents": "gramian.verification.contents",
    "Familiar": "gramian.verification.familiar",
    "Axes": "gramian.verification.scorer",
    "Scorer": "gramian.verification.scorer",
}

# The parameters that a prediction reads without checking them. A name means one thing everywhere.
_PARAMETERS = {
    "n_jobs": RULES["n_jobs"][0],
    "cells": conforms_to(Count),
    "far": conforms_to(float),
    "gamma": conforms_to(str | float),
    **dict.fromkeys(("fixed", "keep", "drop"), conforms_to(list[Any])),
    "steps": conforms_to(list[tuple[str, BaseEstimator | Literal["passthrough"] | None]]),
}


class UnknownNameError(ValueError):
    """The file names a class, parameter, field or kind of value that this release lacks."""


type _Moment = Annotated[np.ndarray, array_of("f", 1)] | None


class _ScalerRecord(Fitted):
    mean_: _Moment
    var_: _Moment
    scale_: _Moment
    n_samples_seen_: float | np.ndarray


# A pipeline's fitted steps are among its parameters.
_FOREIGN: dict[type, type[Fitted]] = {Pipeline: Fitted, StandardScaler: _ScalerRecord}


def class_named(name: str, table: dict[str, str]) -> Any:
    if name not in table:
        raise UnknownNameError(f"the class {name!r}")
    return getattr(import_module(table[name]), name)


def is_listed(value: Any, table: dict[str, str]) -> bool:
    return (name := type(value).__name__) in table and class_named(name, table) is type(value)


def record_type_of(cls: Any) -> type[Fitted]:
    return _FOREIGN.get(cls) or cls.record_type


def make_record(cls: Any, values: dict[str, Any]) -> Any:
    if unknown := values.keys() - {field.name for field in fields(cls)}:
        raise UnknownNameError(f"the field {min(unknown)!r} of {cls.__name__}")
    required = {f.name for f in fields(cls) if f.default is f.default_factory is MISSING}
    if missing := required - values.keys():
        raise ValueError(f"{cls.__name__} lacks {min(missing)}")
    check_fields(record := cls(**values))  # a plain dataclass, such as Kernel, checks nothing
    return record


def make_unfitted(cls: Any, parameters: dict[str, Any]) -> Any:
    try:
        return cls(**parameters)
    except TypeError as error:
        raise UnknownNameError(f"other parameters ({error})") from error


def record_of(model: Any) -> Fitted:
    _check_usable(model)
    if type(model) in _FOREIGN:
        return _FOREIGN[type(model)].of(model)
    return model.to_record()


def make_fitted(cls: Any, record: Fitted, parameters: dict[str, Any]) -> Any:
    model = make_unfitted(cls, parameters)
    check_values(cls.__name__, _PARAMETERS, parameters)
    if cls in _FOREIGN:
        record.restore(model)
    else:
        model = cls.from_record(record, **parameters)
    _check_usable(model)
    return model


def _check_usable(model: Any) -> None:
    # A pipeline's cache folder holds pickles, which a later fit would load.
    if isinstance(model, Pipeline) and model.memory is not None:
        raise ValueError("a model file cannot hold Pipeline.memory; set it to None")
    try:
        check_is_fitted(model)
    except NotFittedError:
        raise NotFittedError(f"the {type(model).__name__} is not fitted; call fit first") from None
    if isinstance(model, StandardScaler):
        for used, part in (model.with_mean, model.mean_), (model.with_std, model.scale_):
            require(not used or np.shape(part) == (model.n_features_in_,), "scaling and features")
