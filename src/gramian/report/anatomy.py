"""What a fitted model is made of, in the units of the user's own columns.

A Pipeline or a search fits its estimator to transformed rows, and perhaps to a scaled target.
Margins, tubes and support vectors belong to that estimator, so they are carried back out here.
"""

import warnings
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from sklearn import svm
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from gramian.estimators.least_squares.lssvm import LSSVR
from gramian.estimators.svm.base import BaseSVM
from gramian.estimators.svm.classifier import BaseSVC
from gramian.estimators.svm.svr import BaseSVR
from gramian.io.dataset import listing
from gramian.io.model_file import Model
from gramian.tuning.tuned import Tuned

_WITH_MARGINS = (BaseSVC, svm.SVC, svm.NuSVC, svm.LinearSVC)
_WITH_TUBES = (BaseSVR, svm.SVR, svm.NuSVR, svm.LinearSVR)
_SPARSE = (BaseSVM, svm.OneClassSVM, *_WITH_MARGINS, *_WITH_TUBES)
_EDGE = 0.01  # how far, in deviations of the target, a solver may leave a row from the tube's edge


class _Map(NamedTuple):
    inward: Callable[[Any], Any]
    outward: Callable[[Any], Any]


class Tube(NamedTuple):
    """`rows` are the support vectors among the rows given, or None if they are not all there."""

    name: str
    bounds: tuple[np.ndarray, np.ndarray] | None
    rows: np.ndarray | None


def _on_dense(function: Callable[[Any], Any], X: Any) -> Any:
    return function(_dense(X))


def _dense(values: Any) -> np.ndarray:
    return np.asarray(values.toarray() if sparse.issparse(values) else values, np.float64)


def _on_column(function: Callable[[Any], Any]) -> Callable[[np.ndarray], np.ndarray]:
    return lambda y: np.ravel(function(y[:, None]))


class Anatomy:
    """A fitted estimator or `Model`, and the rows `X` of `n_columns` that it is drawn with.

    `self.X` is an array of floats, and every method takes and gives rows like it. `core` is the
    estimator inside any wrappers.
    """

    def __init__(self, model: Any, X: Any, n_columns: int) -> None:
        record = model if isinstance(model, Model) else Model.of(model)
        self.model, self.spellings = record.estimator, record.spellings
        self.target_name = record.layout.target_name
        check_is_fitted(self.model)
        table = getattr(self.model, "table_", None)
        self._table: Any = None if table is None else table.to_record()
        if self._table is not None:
            X, record = self._used_columns(X, record)
        self._read_rows(X, n_columns, record)
        self._steps: list[_Map] = []
        self._target_steps: list[_Map] = []
        self.core = self.model
        while (inner := self._open(self.core)) is not None:
            self.core = inner

    def _used_columns(self, X: Any, record: Model) -> tuple[Any, Model]:
        """The rows and the layout without the columns that the model's preparation leaves out."""
        table = self._table
        if len(others := np.flatnonzero(np.isin(table.kinds_, ["text", "date"]))):
            raise ValueError(
                f"Only numbers can be drawn, but the model also uses text or dates: "
                f"{listing(table.names(others))}. Fit a model to the columns to draw."
            )
        used = table.measured
        names = None if table.feature_names_in_ is None else table.names(used)
        names = names or record.layout.feature_names
        if names and set(names) <= set(getattr(X, "columns", ())):
            X = X[[name for name in X.columns if name in names]].astype(np.float64)
        elif np.shape(X)[1:] == (table.n_features_in_,) and len(used) < table.n_features_in_:
            X = _dense(X)[:, used]
        layout = replace(record.layout, n_features=len(used), feature_names=names)
        return X, replace(record, layout=layout)

    def _read_rows(self, X: Any, n_columns: int, record: Model) -> None:
        try:
            self.X = _dense(X)
        except (TypeError, ValueError) as error:
            raise ValueError(f"X must hold only numbers to be drawn ({error}).") from None
        self.X = self.X[:, None] if self.X.ndim == 1 else self.X
        needs = f"This figure needs {n_columns} column{'s' * (n_columns > 1)}"
        remedy = "Choose the columns to draw, and fit a model to those alone."
        if self.X.ndim != 2 or self.X.shape[1] != n_columns:
            raise ValueError(f"{needs}, but X has the shape {self.X.shape}. {remedy}")
        if (fitted := record.layout.n_features) not in (None, n_columns):
            raise ValueError(f"{needs}, but the model was fitted to {fitted}. {remedy}")

        known, given = record.layout.feature_names, list(getattr(X, "columns", ()))
        if not all(isinstance(name, str) for name in given):
            given = []
        if known and given and sorted(known) != sorted(given):
            raise ValueError(
                f"X has the columns {listing(given)}, but the model needs {listing(known)}."
            )
        series = [X.name] if isinstance(getattr(X, "name", None), str) else []
        self.names = given or known or series or [f"feature {at}" for at in range(n_columns)]
        same = not known or known == self.names
        self._order = np.array(range(n_columns) if same else [*map(given.index, known or ())])
        self._with_gaps = self.X
        if self._table is not None:  # a row with a gap is drawn where the model puts it
            fills = self._table.fill_values_[self._table.measured][np.argsort(self._order)]
            self.X = np.where(np.isnan(self.X), fills, self.X)
        if not len(self.X) or not np.isfinite(self.X).all():
            raise ValueError("X must have at least one row, and no missing or infinite values.")

    def _open(self, wrapper: Any) -> Any:
        """The estimator inside `wrapper`, if any. What lies between them is noted."""
        if isinstance(wrapper, FrozenEstimator):
            return wrapper.estimator
        if isinstance(wrapper, Pipeline):
            # A step such as a resampler acts only in a fit, and has no `transform`.
            for step in (step for _, step in wrapper.steps[:-1] if hasattr(step, "transform")):
                undo = getattr(step, "inverse_transform", lambda rows: None)
                self._steps.append(_Map(step.transform, undo))
            return wrapper[-1]
        if isinstance(wrapper, TransformedTargetRegressor):
            both = wrapper.transformer_.transform, wrapper.transformer_.inverse_transform
            self._target_steps.append(_Map(*map(_on_column, both)))
            return wrapper.regressor_
        if isinstance(wrapper, Tuned):
            record = wrapper.to_record()
            if getattr(record, "members", None):  # no one member's margin or tube is a blend's
                return None
            if (table := record.table_) is not None and not table.to_record().is_plain:
                self._steps.append(_Map(table.transform, lambda rows: rows))
            for step in filter(None, (record.compression, record.scaling)):
                self._steps.append(_Map(partial(_on_dense, step.apply), step.undo))
            if record.target is not None:
                self._target_steps.append(_Map(record.target.apply, record.target.undo))
        return getattr(wrapper, "best_estimator_", None)

    def _as_fitted(self, rows: np.ndarray) -> Any:
        """In the model's order of columns, and named, since a step may pick columns by name."""
        rows = rows[:, self._order]
        if self._table is not None and self._table.unused:
            rows, used = np.zeros((len(rows), self._table.n_features_in_)), rows
            rows[:, self._table.measured] = used
        if (names := getattr(self.model, "feature_names_in_", None)) is not None:
            with suppress(ImportError):
                import pandas

                return pandas.DataFrame(rows, columns=names)
        return rows

    def ask(self, method: str, rows: np.ndarray) -> np.ndarray:
        """The whole model's answer, such as that of "predict"."""
        return np.asarray(_quietly(getattr(self.model, method), self._as_fitted(rows)))

    def _inward(self, rows: np.ndarray) -> Any:
        inner = self._as_fitted(rows)
        for step in self._steps:
            inner = _quietly(step.inward, inner)
        return inner

    def _outward(self, points: np.ndarray) -> np.ndarray | None:
        """The core's points as the user's, or None if a step cannot be undone."""
        outer: Any = points
        for step in reversed(self._steps):
            if outer is not None and outer.shape[1] == len(self._order):
                outer = _quietly(step.outward, _dense(outer))
            else:
                return None
        if outer is None or outer.shape[1] != len(self._order) or points.shape != outer.shape:
            return None
        return _dense(outer)[:, np.argsort(self._order)]

    def margins(self, rows: np.ndarray) -> np.ndarray | None:
        """Rows x classes, where 1 is the edge of a class's margin. None without margins."""
        if not isinstance(self.core, _WITH_MARGINS):
            return None
        machines, k = copy(self.core), len(self.core.classes_)
        machines.decision_function_shape = "ovo"
        scores = np.asarray(_quietly(machines.decision_function, self._inward(rows)))
        if k == 2:
            return np.column_stack([-scores, scores])
        against_rest = isinstance(machines, BaseSVC) and machines.to_record().against_rest
        if against_rest or isinstance(machines, svm.LinearSVC):
            return scores
        # A class is clear of its margin once it is clear in each of its pairs.
        table, (first, second) = np.full((len(rows), k, k), np.inf), np.triu_indices(k, 1)
        table[:, first, second], table[:, second, first] = scores, -scores
        return table.min(axis=2)

    @property
    def _flags(self) -> bool:
        return self._table is not None and bool(len(self._table.flagged_))

    def _vectors(self) -> np.ndarray | None:
        """The core's support vectors, unless it keeps every row."""
        chooses = isinstance(self.core, _SPARSE) or getattr(self.core, "n_vectors", None)
        vectors = _dense(getattr(self.core, "support_vectors_", ()))
        return vectors if chooses and vectors.size else None

    def _support_rows(self) -> np.ndarray | None:
        """The row of X that equals each support vector, if all are there."""
        if (vectors := self._vectors()) is None:
            return None
        rows, support = (
            _dense(self._inward(self._with_gaps if self._flags else self.X)),
            self.core.support_,
        )
        slack = 1e-6 * np.ptp(rows, axis=0).max() + 1e-12 * np.abs(rows).max()
        if support.max() < len(rows) and np.abs(rows[support] - vectors).max() <= slack:
            return np.asarray(support)
        distances, nearest = KDTree(rows).query(vectors, p=np.inf)
        return nearest if distances.max() <= slack else None

    def support_vectors(self) -> np.ndarray | None:
        """None for a dense model, and for vectors that cannot be placed among these columns."""
        if (vectors := self._vectors()) is None:
            return None
        if (placed := self._outward(vectors)) is not None:
            return placed
        rows = self._support_rows()
        return None if rows is None else self.X[rows]

    def centres(self) -> np.ndarray | None:
        """Those of an RBF network."""
        centres = getattr(self.core, "centers_", None)
        return self._outward(centres) if isinstance(centres, np.ndarray) else None

    def tube(self, y: np.ndarray, along: np.ndarray) -> Tube:
        """A regressor's epsilon tube or prediction interval at the rows `along`."""
        core, rows = self.core, self._support_rows()
        if not isinstance(core, _WITH_TUBES):
            bounds = None
            if isinstance(core, LSSVR):
                with suppress(ValueError):  # a pruned model, for one, has no intervals
                    bounds = self._as_targets(*core.predict_interval(self._inward(along)))
            return Tube("95% prediction interval", bounds, rows)

        half = None if "nu" in core.get_params() else core.epsilon
        if rows is not None:
            for step in self._target_steps:
                y = step.inward(y)
            errors, slack = (
                np.abs(y - _quietly(core.predict, self._inward(self.X))),
                _EDGE * y.std(),
            )
            # A nu machine does not keep its width, but its innermost vector lies on the edge.
            edge = errors[rows].min() if half is None else half
            inside = np.delete(errors, rows).max(initial=0) <= edge + slack
            # Other rows can share the training rows' x, and then their errors give them away.
            if errors[rows].min() >= edge - slack and (inside or half is not None):
                half = edge
            else:
                rows = None
        if half is None:
            return Tube("ε tube", None, rows)
        middle = _quietly(core.predict, self._inward(along))
        return Tube("ε tube", self._as_targets(middle - half, middle + half), rows)

    def _as_targets(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        low, high = np.ravel(low), np.ravel(high)
        for step in reversed(self._target_steps):
            low, high = step.outward(low), step.outward(high)
        return low, high


def _quietly(function: Callable[[Any], Any], rows: Any) -> Any:
    """The columns have been matched by name already, so warnings about names are noise."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "X (does not have valid|has) feature names")
        return function(rows)
