"""Recursive feature machines: least squares on a metric that is learnt from gradients."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state

from gramian.estimators.fitted import Fitted
from gramian.estimators.least_squares.base import BaseLSSVM, Task
from gramian.estimators.least_squares.lssvm import LSSVC, LSSVR, LSSVCRecord, LSSVRRecord
from gramian.estimators.path import Fold, HeldOut, Trial
from gramian.estimators.search_space import CUBIC, Axis, SearchSpace, Sizes
from gramian.estimators.validation import POSITIVE, check_by_rules, one_of, replacing_fit, whole
from gramian.kernels.curves import KERNELS
from gramian.kernels.curves.base import Pairing
from gramian.kernels.mapped import LinearMap, MappedExpansion
from gramian.runtime.blocks import RowBlocks, Summand
from gramian.runtime.records import Count, Finite, require
from gramian.runtime.threads import Workers
from gramian.solvers.metric import GAMMA, Metric, learn_metric
from gramian.solvers.sampling import stratified_sample

_METRIC_ROWS = 2000
_SIZES = Sizes(1000, CUBIC.fit, 1000)  # small, since folds in metrics of their own share no work
_RULES = {
    "kernel": one_of(*(name for name, (pairing, _) in KERNELS.items() if pairing != Pairing.DOT)),
    "gamma": POSITIVE,
    "metric": one_of("diagonal", "full"),
    "max_rounds": whole(0),
}

_DETAILS = f"""Each round fits least squares, and takes the average outer product of the fit's
    gradients as the next metric. The rounds use up to {_METRIC_ROWS:,} rows, and stop when the
    error on a held-out quarter no longer falls. The last fit uses all the rows. The columns need
    no scaling.

    Parameters
    ----------
    C : float
        Inverse regularisation of the last fit.
    kernel : {{"laplacian", "matern12", "matern32", "matern52", "rbf"}}
        The kernel of the distances in the metric. The rounds of "laplacian" use "matern12".
    gamma : float
        The kernel's scale in the last fit. The metric puts a typical pair of rows 1 apart.
    metric : {{"diagonal", "full"}}
        A weight for each column, or a matrix that also mixes the columns.
    max_rounds : int
        The most times that the metric is replaced. With 0, the columns are only scaled.
    n_centers, landmarks, part_size, n_jobs
        As in `LSSVR`.
    random_state : int or RandomState
        Seeds the choice of rows for the metric, and the landmarks."""

_ATTRIBUTES = """feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the squared gradient, by the standardised columns.
    n_rounds_ : int
        How many rounds led to the metric that was kept.
    n_centers_, optimality_gap_
        As in `LSSVR`."""


class MetricRecord(Fitted):
    expansion: MappedExpansion
    importances: Finite  # of the map's columns
    n_rounds_: Count

    def __post_init__(self) -> None:
        super().__post_init__()
        require(len(self.importances) == len(self.expansion.map.columns), "importances and metric")


def _summand_of_mapped(linear: LinearMap, summand: Summand, X: Any, *rest: Any, **more: Any) -> Any:
    return summand(linear.apply(X), *rest, **more)


class _MappedRows(RowBlocks):
    def __init__(self, rows: RowBlocks, linear: LinearMap) -> None:
        self._rows, self._linear, self.shape = rows, linear, (rows.shape[0], linear.n_outputs)

    def take(self, rows: np.ndarray) -> Any:
        return self._linear.apply(self._rows.take(rows))

    def total(self, summand: Summand, by_row: Sequence[np.ndarray], workers: Workers) -> list[Any]:
        return self._rows.total(partial(_summand_of_mapped, self._linear, summand), by_row, workers)


class BaseRFM(BaseLSSVM):
    """It learns a linear map, and fits a plain least-squares SVM to the mapped rows."""

    _plain_type: ClassVar[Any]
    degree, coef0 = 3, 0.0
    metric: str
    max_rounds: int

    def _check_settings(self) -> None:
        check_by_rules(self, _RULES)
        super()._check_settings()

    def _plain(self) -> Any:
        own = self.get_params(deep=False)
        del own["metric"], own["max_rounds"]
        return clone(self._plain_type(**own))

    def _learn(self, X: Any, task: Task, given: np.ndarray, workers: Workers) -> Metric:
        """From a sample of the rows that have weight, in a fit that is `given` these weights."""
        weights = given * self._class_factors(task, given)
        seed = check_random_state(self._plain().random_state or 0).randint(2**31)
        rows = np.flatnonzero(weights)
        strata = 0 * rows if task.labels is None else task.labels[rows]
        rows = rows[stratified_sample(strata, _METRIC_ROWS, np.random.default_rng(seed))]
        targets = task.targets.of(slice(None), rows)
        if task.labels is None:  # or the target in the smallest unit would decide
            targets = (
                targets / np.where((ranges := np.ptp(targets, axis=1)) > 0, ranges, 1)[:, None]
            )
        sample = X.take(rows) if isinstance(X, RowBlocks) else X[rows]
        settings = self.kernel, self.metric == "full", self.max_rounds, np.random.default_rng(seed)
        return learn_metric(sample, targets, weights[rows], *settings, workers)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn the metric, and fit to `y` in it. A row's weight multiplies its squared error.

        Returns
        -------
        self : the fitted estimator

        Examples
        --------
        >>> model = gramian.RFMRegressor().fit([[0, 7], [1, 7], [2, 7], [3, 7]], [0, 1, 4, 9])
        >>> model.feature_importances_
        array([1., 0.])
        """
        with self._solving(), replacing_fit(self):
            X = self._check_rows_or_blocks(X)
            X = X if isinstance(X, RowBlocks) else self._widened(X)
            task = self._read_task(y, sample_weight, X.shape[0])
            with Workers(self.n_jobs) as workers:
                linear, importances, n_rounds = self._learn(X, task, task.weights, workers)
            rows = _MappedRows(X, linear) if isinstance(X, RowBlocks) else linear.apply(X)
            y = (
                self._shaped(task.targets.values)
                if task.labels is None
                else task.classes[task.labels]
            )
            plain = self._plain().fit(rows, y, task.weights)
            self.n_centers_, self.optimality_gap_ = plain.n_centers_, plain.optimality_gap_
            self._importances, self.n_rounds_ = importances, n_rounds
            self._hold(MappedExpansion(0 * plain.intercept_, linear, plain._expansion))
        return self

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of the squared gradient, by the standardised columns."""
        self._check_fitted()
        linear = self._expansion.map  # type: ignore[attr-defined]
        return np.bincount(linear.columns, self._importances, linear.n_inputs)

    def _refuse_closed_form(self, *arguments: Any, **options: Any) -> NoReturn:
        """Raise ValueError. The metric has seen the rows, so their residuals are not held out."""
        raise ValueError(
            "A learnt metric has seen the training rows, so there is no closed form for held-out "
            "residuals or intervals. Use sklearn.model_selection.cross_val_predict."
        )

    loo_residuals = kfold_residuals = _refuse_closed_form

    def _search_space(self) -> SearchSpace:
        def axes(trial: Trial, spread: float) -> dict[str, Axis]:
            C = super(BaseRFM, self)._search_space().axes(trial, spread)["C"]
            # These kernels are far less sensitive to their width than to C.
            return {"C": replace(C, refine=False), "gamma": Axis(GAMMA, 4, (0,), -3, 4)}

        return SearchSpace(axes, _SIZES, 2.3, scales_columns=True)

    def _path_parameters(self, trial: Trial) -> tuple[str, ...]:
        return ("C", "gamma") if super()._path_parameters(trial) else ()

    def _path(self, trial: Trial, settings: Sequence[dict[str, Any]]) -> list[list[HeldOut]]:
        """Each fold learns a metric from its training rows, once for all C and gamma."""
        models = [clone(self).set_params(**setting) for setting in settings]
        for model in models:
            model._check_settings()
        task, own = self._trial_task(trial), self.get_params(deep=False)
        key = repr({name: own[name] for name in own if name not in ("C", "gamma")})

        def run(fold: Fold) -> list[HeldOut]:
            if (known := (key, fold.train.tobytes())) not in trial.cache:
                given = task.weights * np.bincount(fold.train, minlength=len(trial.y))
                with self._solving():
                    trial.cache[known] = self._learn(trial.X, task, given, trial.workers).map
            rows = trial.cache[known].apply(trial.X)
            mapped = Trial(rows, trial.y, trial.classes, trial.weights, [fold], trial.workers)
            found: dict[int, HeldOut] = {}
            for gamma in {model.gamma for model in models}:
                alike = {at: {"C": m.C} for at, m in enumerate(models) if m.gamma == gamma}
                outputs = self._plain().set_params(gamma=gamma)._path(mapped, [*alike.values()])
                found |= {at: output for at, (output,) in zip(alike, outputs, strict=True)}
            return [found[at] for at in range(len(models))]

        return [list(each) for each in zip(*trial.workers.map(run, trial.folds), strict=True)]


class RFMClassifierRecord(MetricRecord, LSSVCRecord):
    pass


class RFMClassifier(BaseRFM, LSSVC):
    __doc__ = f"""A recursive feature machine: `LSSVC` on a metric that it learns.

    {_DETAILS}
    class_weight : dict, "balanced" or None
        A factor on the weight of each class's rows.

    Attributes
    ----------
    {_ATTRIBUTES}

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 6))
    >>> model = gramian.RFMClassifier().fit(X, np.abs(X[:, 2]) > 0.7)
    >>> int(model.feature_importances_.argmax())
    2
    """

    record_type: ClassVar[Any] = RFMClassifierRecord
    _plain_type, multiclass = LSSVC, "ovr"

    def __init__(
        self,
        *,
        C: float = 10.0,
        kernel: str = "laplacian",
        gamma: float = GAMMA,
        metric: str = "diagonal",
        max_rounds: int = 5,
        class_weight: Any = None,
        n_centers: int | str | None = "auto",
        landmarks: str = "uniform",
        part_size: int | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.C, self.kernel, self.gamma, self.metric = C, kernel, gamma, metric
        self.max_rounds, self.class_weight, self.n_centers = max_rounds, class_weight, n_centers
        self.landmarks, self.part_size = landmarks, part_size
        self.random_state, self.n_jobs = random_state, n_jobs


class RFMRegressorRecord(MetricRecord, LSSVRRecord):
    pass


class RFMRegressor(BaseRFM, LSSVR):
    __doc__ = f"""A recursive feature machine: `LSSVR` on one learnt metric for all its targets.

    {_DETAILS}

    Attributes
    ----------
    {_ATTRIBUTES}

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 6))
    >>> model = gramian.RFMRegressor().fit(X, np.sin(2 * X[:, 4]))
    >>> bool(model.feature_importances_[4] > 0.99)
    True
    """

    record_type: ClassVar[Any] = RFMRegressorRecord
    _plain_type = LSSVR
    predict_interval = BaseRFM._refuse_closed_form

    def __init__(
        self,
        *,
        C: float = 10.0,
        kernel: str = "laplacian",
        gamma: float = GAMMA,
        metric: str = "diagonal",
        max_rounds: int = 5,
        n_centers: int | str | None = "auto",
        landmarks: str = "uniform",
        part_size: int | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.C, self.kernel, self.gamma, self.metric = C, kernel, gamma, metric
        self.max_rounds, self.n_centers, self.landmarks = max_rounds, n_centers, landmarks
        self.part_size, self.random_state, self.n_jobs = part_size, random_state, n_jobs
