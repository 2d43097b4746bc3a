"""Regularised radial basis function networks."""

import math
from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin, clone

from gramian.estimators import validation
from gramian.estimators.fitted import Classes, Fitted
from gramian.estimators.footprint import check_footprint
from gramian.estimators.networks.base import (
    RULES,
    Network,
    NetworkModel,
    counting_weights,
    one_against_rest,
)
from gramian.estimators.path import Fold, HeldOut, Trial
from gramian.estimators.search_space import Axis
from gramian.kernels.columns import columns_to_keep, folded
from gramian.kernels.kernel import Matrix
from gramian.runtime.records import Count, Floats2D, Vector, require
from gramian.runtime.threads import Workers
from gramian.solvers.lssvm import codes
from gramian.solvers.network.refine import Objective, refine
from gramian.solvers.network.units import Layer, Units

_DESCRIPTION = """f(x) = b + sum_k w_k exp(-gamma_k |x - c_k|^2) is fitted to minimise
    |w|^2 / 2 + C / 2 sum (y - f(x))^2. The centres c_k start from k-means, and they and the widths
    are then refined by gradient. All outputs share them.

    Parameters
    ----------
    n_centers : int or "auto"
        The number of units. "auto" is the root of the number of rows, or more with many classes.
    C : float
        Inverse regularisation.
    gamma : float or "nearest"
        The widths to start from. With "nearest", each unit's standard deviation is the distance to
        the nearest other centre. A number rescales these to be the geometric mean of gamma_k.
    max_iter : int
        Steps of refinement. Fewer regularise more, and 0 keeps the k-means centres.
    random_state : int, RandomState or None
        Seeds k-means.
    n_jobs : int or None
        Threads. None is all that the process may use."""

_ATTRIBUTES = """Attributes
    ----------
    centers_, gammas_, n_centers_
        Each unit's c_k and gamma_k, and their number.
    weights_, intercept_
        w, as outputs x units, and b.
    loss_curve_, n_iter_
        The objective over C and the total weight, at the start and after each step."""


class _Solution(NamedTuple):
    units: Units
    origin: np.ndarray
    weights: np.ndarray
    bias: np.ndarray
    curve: list[float]


class RBFNetworkRecord(Fitted):
    network: Network
    weights_: Floats2D
    intercept_: Vector
    loss_curve_: Vector
    n_iter_: Count

    def __post_init__(self) -> None:
        super().__post_init__()
        count, width = self.network.centres.shape
        require(width == self.n_features_in_, "centres and rows")
        require(self.weights_.shape == (len(self.intercept_), count), "weights and units")


class RBFClassifierRecord(RBFNetworkRecord):
    classes_: Classes

    def __post_init__(self) -> None:
        super().__post_init__()
        outputs = codes.code_length("ovr", len(self.classes_))
        require(len(self.intercept_) == outputs, "classes and outputs")


class RBFRegressorRecord(RBFNetworkRecord):
    flat: bool  # whether y had no columns

    def __post_init__(self) -> None:
        super().__post_init__()
        outputs = len(self.intercept_)
        require(outputs == 1 if self.flat else outputs, "targets and intercepts")


class BaseRBFNetwork(NetworkModel):
    def _axes(self, trial: Trial, spread: float) -> dict[str, Axis]:
        return {
            "n_centers": replace(super()._axes(trial, spread)["n_centers"], refine=True),
            "C": Axis(100, 20, (0,), -3, 3),
            # Stopping early regularises too, and one descent passes all the shorter ones.
            "max_iter": Axis(30, 3, (-1, 0, 1), -2, 2, whole=True),
        }

    def _usual_centres(self, n_rows: int, n_classes: int) -> int:
        return min(math.ceil(math.sqrt(n_rows * n_classes / 2)), max(300, 2 * n_classes))

    def _read_target(self, y: Any, n_rows: int) -> np.ndarray:
        """`y` as a `Trial` holds it."""
        raise NotImplementedError

    def _outputs_and_weights(
        self, y: np.ndarray, classes: Any, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Rows x outputs targets, and the rows' weights with any class's factor."""
        raise NotImplementedError

    def _held_out(self, scores: np.ndarray, classes: Any) -> HeldOut:
        raise NotImplementedError

    def _networks(
        self,
        X: Matrix,
        y: np.ndarray,
        classes: Any,
        weights: np.ndarray,
        steps: Collection[int],
        workers: Workers,
    ) -> dict[int, _Solution]:
        targets, weights = self._outputs_and_weights(y, classes, counting_weights(weights))
        if not weights.all():
            X, y, targets, weights = (each[weights > 0] for each in (X, y, targets, weights))
        rows, count = self._prepare(X, 2 if classes is None else len(classes), workers)
        gamma, labels = self._starting_gamma(), None if classes is None else y
        start = rows.starting_units(weights, count, gamma, self._generator(), labels)
        objective = Objective(rows, targets, weights, float(self.C))
        networks = {}
        for n_steps, (units, curve) in refine(objective, start, steps).items():
            coef, bias, value = objective.output_weights(units)
            networks[n_steps] = _Solution(units, rows.origin, coef, bias, curve or [value])
        return networks

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to `y`. A row's weight multiplies its squared error.

        Returns
        -------
        self : the fitted estimator

        Examples
        --------
        >>> model = gramian.RBFNetworkClassifier().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])
        >>> model.classes_.tolist()
        ['a', 'b']
        """
        validation.check_parameters(self, RULES)
        with validation.replacing_fit(self), Workers(self.n_jobs) as workers:
            X = validation.check_rows(self, X, reset=True)
            y = self._read_target(y, X.shape[0])
            weights = validation.check_weights(sample_weight, X.shape[0])
            classes, steps = getattr(self, "classes_", None), int(self.max_iter)
            used = columns_to_keep(X)
            network = self._networks(folded(X, used), y, classes, weights, [steps], workers)[steps]
            self._keep_units(network.units, network.origin, used)
            self.weights_, self.intercept_ = network.weights, network.bias
            self.loss_curve_, self.n_iter_ = np.array(network.curve), len(network.curve) - 1
        return self

    def _path_parameters(self, trial: Trial) -> tuple[str, ...]:
        return ("max_iter",)

    def _path(self, trial: Trial, settings: Sequence[dict[str, Any]]) -> list[list[HeldOut]]:
        steps = [setting.get("max_iter", self.max_iter) for setting in settings]
        for n_steps in steps:
            validation.check_parameters(copy(self).set_params(max_iter=n_steps), RULES)

        X = folded(trial.X, columns_to_keep(trial.X))

        def run(fold: Fold) -> list[HeldOut]:
            (train, test), workers = fold, trial.workers
            data = X[train], trial.y[train], trial.classes, trial.weights[train]
            # A RandomState of the user's is copied, as a refit's clone would copy it.
            networks, outputs = clone(self)._networks(*data, steps, workers), []
            for units, origin, weights, bias, _ in map(networks.__getitem__, steps):
                values = Layer(units, origin).table(X[test], workers)
                outputs.append(self._held_out(values[:, :-1] @ weights.T + bias, trial.classes))
            return outputs

        return [list(by_fold) for by_fold in zip(*trial.workers.map(run, trial.folds), strict=True)]

    def _scores(self, values: np.ndarray) -> np.ndarray:
        return values[:, :-1] @ self.weights_.T + self.intercept_


class RBFNetworkClassifier(ClassifierMixin, BaseRBFNetwork):
    __doc__ = f"""A regularised RBF network, with a target of 1 or -1 for each class.

    {_DESCRIPTION}
    class_weight : dict, "balanced" or None
        A factor on the weight of each class's rows.

    {_ATTRIBUTES}

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = gramian.RBFNetworkClassifier(n_centers=6).fit(X, y)
    >>> model.predict(X[[0, 60, 120]]).tolist()
    [0, 1, 2]
    >>> model.centers_.shape
    (6, 4)
    """

    record_type = RBFClassifierRecord
    class_weight: Any

    def __init__(
        self,
        *,
        n_centers: int | str = "auto",
        C: float = 100.0,
        gamma: float | str = "nearest",
        max_iter: int = 30,
        class_weight: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_centers, self.C, self.gamma, self.max_iter = n_centers, C, gamma, max_iter
        self.class_weight, self.random_state, self.n_jobs = class_weight, random_state, n_jobs

    def _read_target(self, y: Any, n_rows: int) -> np.ndarray:
        self.classes_, labels = validation.encode_labels(validation.check_column(self, y, n_rows))
        return labels

    def _outputs_and_weights(
        self, y: np.ndarray, classes: Any, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        check_footprint(self, len(y), 0, len(classes))
        return one_against_rest(y, classes, weights, self.class_weight)

    def _held_out(self, scores: np.ndarray, classes: Any) -> HeldOut:
        decision = scores[:, 0] if len(classes) == 2 else scores
        return HeldOut(classes[codes.winners(decision)], decision)

    def decision_function(self, X: Any) -> np.ndarray:
        """Score each row. The largest score is predicted.

        With two classes there is one score a row, which is positive for the second.

        Returns
        -------
        scores : ndarray of shape (n_samples,) or (n_samples, n_classes)

        Examples
        --------
        >>> model = gramian.RBFNetworkClassifier().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])
        >>> (model.decision_function([[0.5], [4.5]]) > 0).tolist()
        [False, True]
        """
        return self._by_units(X, lambda values: self._answer(values).decision)

    def predict(self, X: Any) -> np.ndarray:
        """Predict the class of each row.

        Returns
        -------
        labels : ndarray of shape (n_samples,)

        Examples
        --------
        >>> model = gramian.RBFNetworkClassifier().fit([[0], [1], [4], [5]], ["a", "a", "b", "b"])
        >>> model.predict([[0.5], [4.5]]).tolist()
        ['a', 'b']
        """
        return self._by_units(X, lambda values: self._answer(values).predictions)

    def _answer(self, values: np.ndarray) -> Any:
        return self._held_out(self._scores(values), self.classes_)


class RBFNetworkRegressor(RegressorMixin, BaseRBFNetwork):
    __doc__ = f"""A regularised RBF network, for one target or several.

    {_DESCRIPTION}

    {_ATTRIBUTES}

    Examples
    --------
    >>> X = np.linspace(0, 3, 40)[:, None]
    >>> model = gramian.RBFNetworkRegressor(n_centers=5).fit(X, X[:, 0] ** 2)
    >>> model.predict([[1], [2]]).round().tolist()
    [1.0, 4.0]
    """

    record_type = RBFRegressorRecord

    def __init__(
        self,
        *,
        n_centers: int | str = "auto",
        C: float = 100.0,
        gamma: float | str = "nearest",
        max_iter: int = 30,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_centers, self.C, self.gamma, self.max_iter = n_centers, C, gamma, max_iter
        self.random_state, self.n_jobs = random_state, n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _read_target(self, y: Any, n_rows: int) -> np.ndarray:
        y = validation.check_targets(self, y, n_rows)
        self._flat = y.ndim == 1
        return y

    def _outputs_and_weights(
        self, y: np.ndarray, classes: Any, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return y.reshape(len(y), -1), weights

    def _held_out(self, scores: np.ndarray, classes: Any) -> HeldOut:
        return HeldOut(scores[:, 0] if scores.shape[1] == 1 else scores)

    def predict(self, X: Any) -> np.ndarray:
        """Predict the target of each row. The result has columns if `y` had.

        Returns
        -------
        values : ndarray of shape (n_samples,) or (n_samples, n_targets)

        Examples
        --------
        >>> X = np.linspace(0, 3, 40)[:, None]
        >>> model = gramian.RBFNetworkRegressor().fit(X, X[:, 0] ** 2)
        >>> model.predict([[1], [2]]).round().tolist()
        [1.0, 4.0]
        """
        scores = self._by_units(X, self._scores)
        return scores[:, 0] if self._flat else scores
