"""An estimator's record: all that its fit leaves, by name. The model file and exports read it."""

from dataclasses import MISSING, fields
from functools import cache
from numbers import Real
from typing import Annotated, Any, ClassVar, Self, dataclass_transform

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from gramian.runtime.records import Count, Record, array_of


def _are_all(kind: Any, values: np.ndarray) -> bool:
    return all(isinstance(value, kind) for value in values)


def _are_labels(labels: np.ndarray) -> bool:
    if labels.dtype != object:
        return True
    return any(_are_all(kind, labels) for kind in (str, bytes, Real | np.generic))


type Estimator = Annotated[Any, lambda model: hasattr(model, "get_params")]
type Labels = Annotated[np.ndarray, array_of("biufSUMmO", 1), _are_labels]
type Classes = Annotated[Labels, lambda each: len(each) > 1 and (each[:-1] < each[1:]).all()]
type Texts = Annotated[np.ndarray, array_of("UO", 1), lambda texts: _are_all(str, texts)]


@dataclass_transform(frozen_default=True, eq_default=False, kw_only_default=True)
class Fitted(Record):
    """The field `name_` is the estimator's public attribute `name_`, and `name` is its `_name`.

    A public field with a default is left only by some fits: None stands for its absence.
    """

    _keywords_only: ClassVar[bool] = True

    n_features_in_: Count | None = None
    feature_names_in_: Texts | None = None

    @classmethod
    @cache
    def attribute_names(cls) -> dict[str, str]:
        return {f.name: f.name if f.name.endswith("_") else f"_{f.name}" for f in fields(cls)}

    @classmethod
    def of(cls, estimator: Any) -> Self:
        held = vars(estimator)
        return cls(**{field: held.get(name) for field, name in cls.attribute_names().items()})

    def restore(self, estimator: Any) -> None:
        optional = {f.name for f in fields(self) if f.default is not MISSING}
        for field, name in self.attribute_names().items():
            if (value := getattr(self, field)) is not None or name not in optional:
                setattr(estimator, name, value)


class Recorded(BaseEstimator):
    """An estimator whose fitted state is a `record_type`."""

    record_type: ClassVar[type[Fitted]]

    def to_record(self) -> Any:
        """Gather what the fit has left. The record shares the estimator's arrays.

        Returns
        -------
        record : an instance of `record_type`

        Examples
        --------
        >>> from gramian import SVC
        >>> SVC().fit([[0], [1]], ["a", "b"]).to_record().expansion.centres.shape
        (2, 1)

        Examples
        --------
        >>> model = gramian.SVC().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])
        >>> model.to_record().classes_.tolist()
        ['a', 'b']
        """
        check_is_fitted(self)
        return self.record_type.of(self)

    @classmethod
    def from_record(cls, record: Any, **parameters: Any) -> Self:
        """Make a fitted estimator from a record and the constructor's arguments.

        Returns
        -------
        estimator : an instance of this class

        Examples
        --------
        >>> from gramian import SVC
        >>> record = SVC().fit([[0], [1]], ["a", "b"]).to_record()
        >>> SVC.from_record(record).predict([[0.9]]).tolist()
        ['b']

        Examples
        --------
        >>> model = gramian.SVC().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])
        >>> gramian.SVC.from_record(model.to_record()).predict([[4.5]]).tolist()
        ['b']
        """
        model = cls(**parameters)
        record.restore(model)
        return model
