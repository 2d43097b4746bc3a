"""What the models made of Gaussian units share: their checks, their units and their predictions."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils import check_random_state
from sklearn.utils.metadata_routing import AutoRequestMixin
from sklearn.utils.validation import check_is_fitted

from gramian.estimators import validation
from gramian.estimators.fitted import Recorded
from gramian.estimators.path import Trial
from gramian.estimators.search_space import LINEAR_GROWTH, Axis, SearchSpace, Sizes
from gramian.kernels.columns import folded, occurring, widened
from gramian.kernels.expansion import in_batches
from gramian.kernels.kernel import Matrix, dense_rows
from gramian.runtime import memory
from gramian.runtime.records import FloatMatrix, Record, Vector, require
from gramian.runtime.threads import Workers
from gramian.solvers.lssvm import codes
from gramian.solvers.network.rows import Rows
from gramian.solvers.network.units import Layer, Units

RULES = {
    "n_centers": validation.either(validation.one_of("auto"), validation.whole(1)),
    "gamma": validation.either(validation.one_of("nearest"), validation.POSITIVE),
    "max_iter": validation.whole(0),
}

type Combine = Callable[[np.ndarray], np.ndarray]

_SMALL_SPARSE = 1 << 22  # entries; these are made dense, so both forms give identical models


def counting_weights(weights: np.ndarray) -> np.ndarray:
    """Weights as counts of rows. Shares, such as a booster gives, are scaled to a mean of 1."""
    return weights / min(1.0, weights[weights > 0].mean())


def one_against_rest(
    labels: np.ndarray, classes: np.ndarray, weights: np.ndarray, class_weight: Any
) -> tuple[np.ndarray, np.ndarray]:
    """Rows x outputs targets of 1 and -1, and the rows' weights times their classes'."""
    weights = weights * validation.class_weights(class_weight, classes, labels, weights)[labels]
    validation.check_two_classes(np.bincount(labels, weights))
    return codes.make_code("ovr", len(classes))[labels], weights


class Network(Record):
    """Gaussian units. Dense `centres` are met about their rows' `origin`; sparse ones have none."""

    centres: FloatMatrix
    gammas: Vector
    origin: Vector

    def __post_init__(self) -> None:
        super().__post_init__()
        count, width = self.centres.shape
        require(0 < len(self.gammas) == count, "centres and widths")
        dense = isinstance(self.centres, np.ndarray)
        require(len(self.origin) == width * dense, "origin and features")

    @cached_property
    def _layer(self) -> tuple[Layer, np.ndarray | None]:
        """The units, and the columns to which their rows are folded."""
        centres, origin, used = self.centres, self.origin, None
        if sparse.issparse(centres):
            used = occurring(centres)
            centres, origin = folded(centres, used).toarray(), np.zeros(len(used) + 1)
        return Layer(Units(centres - origin, self.gammas), origin), used

    def apply(self, X: Matrix, combine: Combine, workers: Workers) -> np.ndarray:
        """`combine` on the units' values at the rows of X, a batch at a time."""
        (layer, used), size = self._layer, (1 << 18) // max(self.centres.shape)
        X = folded(X, used)
        if sparse.issparse(X) and not self.origin.any():  # such rows stay sparse
            size = (1 << 18) // max(len(self.gammas), X.size // X.shape[0])
        return in_batches(lambda rows: combine(layer(rows)), X, max(64, size), workers.map)


class NetworkModel(AutoRequestMixin, Recorded):
    n_centers: int | str
    C: float
    gamma: float | str
    max_iter: int
    random_state: Any
    n_jobs: int | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _class_bytes(self, n_rows: int, n_features: int, n_classes: int) -> int:
        return 80 * n_classes * n_rows  # about ten tables of targets, weights and errors

    def _usual_centres(self, n_rows: int, n_classes: int) -> int:
        """What `n_centers="auto"` means."""
        raise NotImplementedError

    def _search_space(self) -> SearchSpace:
        sizes = Sizes(10_000, math.inf)  # the folds of a network share no work
        return SearchSpace(self._axes, sizes, LINEAR_GROWTH, is_python_bound=True)

    def _axes(self, trial: Trial, spread: float) -> dict[str, Axis]:
        n_rows = len(trial.y)
        usual = self._usual_centres(n_rows, 2 if trial.classes is None else len(trial.classes))
        most = max(0, math.log2(min(n_rows / 2, 4 * usual, 1000) / usual))
        return {"n_centers": Axis(usual, 2, (0,), -3, most, whole=True)}

    def _prepare(
        self, X: Matrix, n_classes: int, workers: Workers, bytes_a_value: int = 0
    ) -> tuple[Rows, int]:
        """The rows, and how many units they get. The fit keeps so many bytes a row and unit."""
        if sparse.issparse(X) and np.prod(X.shape) <= _SMALL_SPARSE:
            X = dense_rows(X, slice(None))
        rows = Rows(X, workers)
        usual = self._usual_centres(len(rows.distinct), n_classes)
        count = min(usual if self.n_centers == "auto" else int(self.n_centers), len(rows.distinct))
        # L-BFGS holds about 40 copies of the centres, and a wave of tasks 32 normal matrices.
        needed = count * (8 * (40 * X.shape[1] + 36 * count) + bytes_a_value * X.shape[0])
        what = f"{count:,} centres of {X.shape[1]:,} features"
        memory.require(needed, type(self).__name__, what, "Lower n_centers.", fraction=0.9)
        return rows, count

    def _starting_gamma(self) -> float | None:
        return None if isinstance(self.gamma, str) else float(self.gamma)

    def _generator(self) -> np.random.Generator:
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31))

    def _keep_units(self, units: Units, origin: np.ndarray, used: np.ndarray | None) -> None:
        """Units of rows that were `folded` to the `used` columns get sparse centres."""
        centres = units.centres + origin
        if used is not None:
            centres, origin = widened(centres[:, :-1], used, self.n_features_in_), np.empty(0)
        self._hold(Network(centres, units.gammas, origin))

    def _hold(self, network: Network) -> None:
        """Predictions read only the network. The public attributes show its arrays."""
        self._network, self.centers_, self.gammas_ = network, network.centres, network.gammas
        self.n_centers_ = len(network.gammas)

    @classmethod
    def from_record(cls, record: Any, **parameters: Any) -> Self:
        model = super().from_record(record, **parameters)
        if record.network is not None:
            model._hold(record.network)
        return model

    def _by_units(self, X: Any, combine: Combine) -> np.ndarray:
        check_is_fitted(self)
        X = validation.check_rows(self, X, reset=False)
        with Workers(self.n_jobs) as workers:
            return self._network.apply(X, combine, workers)
