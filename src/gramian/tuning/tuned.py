"""`Tuned`: prepare, scale, search, refit and calibrate, as one estimator."""

import math
from collections.abc import Collection, Sequence
from itertools import count
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import MetaEstimatorMixin, is_classifier, is_regressor
from sklearn.model_selection import ParameterGrid
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import UNUSED

from gramian.estimators import validation
from gramian.estimators.fitted import Fitted
from gramian.estimators.path import Trial
from gramian.features.tables.transformer import COLUMNS
from gramian.runtime.clock import working_time
from gramian.runtime.dask.cluster_rows import as_row_blocks
from gramian.runtime.dask.collections import gathered, is_dask
from gramian.runtime.progress import progress_bar
from gramian.runtime.threads import Workers
from gramian.tuning import passes, results
from gramian.tuning.budget import TimeBudget
from gramian.tuning.calibration import Calibration
from gramian.tuning.candidate import Candidate
from gramian.tuning.context import workers_for
from gramian.tuning.judge import Judge
from gramian.tuning.pipelines import GivenRows, as_given, fit_with_weights, last_step, takes_weights
from gramian.tuning.predictor import Predictor
from gramian.tuning.record import TunedRecord
from gramian.tuning.scaling import Step, target_scaling
from gramian.tuning.scoring import uncalibrated
from gramian.tuning.search import Search
from gramian.tuning.space import open_parameters, suits_one_thread
from gramian.tuning.training_set import TrainingSet, prepare

_RULES = {
    "scale": validation.either(
        validation.one_of("auto", "columns", "shared"), (lambda v: v is False, "False")
    ),
    "fixed": (lambda v: isinstance(v, list | tuple | set), "a list of parameter names"),
    "keep": COLUMNS,
    "drop": COLUMNS,
}


class Tuned(MetaEstimatorMixin, Predictor):
    """An estimator that chooses its own scaling and settings, and calibrates its probabilities.

    X may be a data frame with text, dates and missing values, or an array with NaN. Very many
    rows, and `RowBlocks` of them, are searched on a sample and refitted in passes.

    Parameters
    ----------
    estimator : estimator, or list of them
        Given several, the best by validation score is kept.
    grid : dict of lists, list of such dicts, or None
        The settings to try, all of them on all rows. None searches `C`, `gamma`, `degree`,
        `epsilon` and `nu` on ranges set by the data, on subsamples if the data are large.
    cv : int, splitter, iterable of splits, or None
        As in scikit-learn. None is five shuffled, stratified folds, or fewer for small classes.
    scale : {"auto", "columns", "shared"} or False
        One factor a column, one for all, or whichever validates better. Unless False, a
        regression target is scaled too. Settings refer to the scaled data.
    scoring : str, callable or None
        Any scikit-learn scorer. None is accuracy, with the estimator's class weights, or R2.
        For a score of labels such as "f1", `predict` uses the cut-off that validates best.
    fixed : list of str
        Parameters for the automatic search to leave alone, besides all that differ from their
        defaults.
    keep, drop : lists of column names or positions
        Columns to use although they look like identifiers, and columns to leave out.
    max_time : float or None
        Seconds for the search, which ends sooner if the whole fit would otherwise take over
        1.2 x `max_time` + 2. The final fit always runs to its optimum, on all rows.
    random_state : int, RandomState or None
        Seeds the folds and subsamples.
    n_jobs : int or None
        Threads. None is all that the process may use.
    verbose : bool
        Draw progress bars on standard error.

    Attributes
    ----------
    best_estimator_ : estimator
        The winner, refitted on all rows. It takes prepared and scaled rows.
    table_ : TableFeatures or None
        What prepares the rows. None for sparse rows, precomputed kernels and pipelines.
    best_params_, best_index_, best_score_, cv_results_
        As in `GridSearchCV`. `best_score_` is NaN if there were too few rows for folds.
    threshold_ : float
        For two classes, the probability above which `predict` gives the second.
    offsets_ : array
        What `predict` adds to each class's log-probability before it takes the largest.
    validation_error_ : float or None
        The error rate, or the root mean squared error, of the out-of-fold predictions.
    scaling_ : {"none", "shared", "columns"}
    cost_curve_ : array
        After each step of the search, one less the best score so far.
    notes_ : list of str
        Whatever the search did differently from the usual, and why.
    search_time_, refit_time_ : float
        Seconds, without compilation. A model that was saved or pickled lacks them.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> y = X[:, 0] * X[:, 1] > 0
    >>> gramian.Tuned(gramian.SVC()).fit(X[:150], y[:150]).score(X[150:], y[150:]) > 0.9
    True
    """

    record_type: ClassVar[type[Fitted]] = TunedRecord
    _search_parameters = ("estimator", "grid", "cv", "scoring")  # not needed to predict
    __metadata_request__fit: ClassVar = {"column_names": UNUSED}

    def __init__(
        self,
        estimator: Any,
        grid: Any = None,
        cv: Any = None,
        scale: str | bool = "auto",
        scoring: Any = None,
        *,
        fixed: Collection[str] = (),
        keep: Collection[str | int] = (),
        drop: Collection[str | int] = (),
        max_time: float | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.estimator, self.grid, self.cv = estimator, grid, cv
        self.scale, self.scoring, self.fixed = scale, scoring, fixed
        self.keep, self.drop = keep, drop
        self.max_time, self.random_state = max_time, random_state
        self.n_jobs, self.verbose = n_jobs, verbose

    def __getstate__(self) -> dict[str, Any]:
        # Timings would make the same fit write a different file each time.
        timings = "search_time_", "refit_time_"
        return {k: v for k, v in super().__getstate__().items() if k not in timings}

    def _estimators(self) -> list[Any]:
        several = isinstance(self.estimator, list | tuple)
        return list(self.estimator) if several else [self.estimator]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inner = get_tags(getattr(self, "best_estimator_", None) or self._estimators()[0])
        tags.estimator_type, tags.target_tags.required = inner.estimator_type, True
        tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
        tags.target_tags.multi_output = (
            inner.estimator_type == "regressor" and inner.target_tags.multi_output
        )
        tags.input_tags.sparse = inner.input_tags.sparse
        tags.input_tags.pairwise = inner.input_tags.pairwise
        tags.input_tags.allow_nan = not inner.input_tags.pairwise
        return tags

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        column_names: Sequence[str] | None = None,
    ) -> Self:
        """Search and refit. Rows that share a value of `groups` are held out together.

        `column_names` are those of an array, for notes and warnings to use.

        Returns
        -------
        self : the fitted estimator
        """
        self._check_settings()
        budget = TimeBudget(self.max_time or math.inf)
        alone = not is_dask(X) and suits_one_thread(self._estimators(), getattr(X, "shape", ()))
        with validation.replacing_fit(self), workers_for(1 if alone else self.n_jobs) as workers:
            X, y, groups = as_row_blocks(X), gathered(y), gathered(groups)
            data = prepare(self, X, y, sample_weight, groups, column_names, workers)
            self._fit(data, workers, budget)
        return self

    def _check_settings(self) -> None:
        validation.check_parameters(self, _RULES)
        estimators = self._estimators()
        if not estimators or not all(
            hasattr(e, "fit") and not isinstance(e, type) for e in estimators
        ):
            raise ValueError(f"Tuned needs an estimator such as SVC(), not {self.estimator!r}.")
        if len({get_tags(e).estimator_type for e in estimators}) > 1:
            raise ValueError("The estimators must be all classifiers or all regressors.")
        if self.scoring is None and not (is_classifier(self) or is_regressor(self)):
            raise ValueError(f"{self.estimator!r} has no score of its own: give scoring, and y.")
        try:
            ParameterGrid({} if self.grid is None else self.grid)
        except TypeError as error:
            raise ValueError(f"grid must be lists of values by name. {error}") from None

    def _able(self, data: TrainingSet) -> list[Any]:
        """The estimators for whose search and final fit there is memory."""
        able, n_rows = self._estimators(), int(np.count_nonzero(data.weights))
        if data.classes is not None:
            able = passes.with_room_for_classes(able, data.X, n_rows, data.n_outputs, data.notes)
        if data.blocks is not None:
            return passes.able_to_fit(able, len(data.y), data.X.shape[1], data.notes)
        # A grid may change what a fit needs.
        return passes.able_to_fit(able, n_rows, None, data.notes) if self.grid is None else able

    def _fit(self, data: TrainingSet, workers: Workers, budget: TimeBudget) -> None:
        estimators, classes, weights = self._able(data), data.classes, data.weights
        self.table_, self.notes_ = data.table, data.notes
        self._compression = data.compression
        self._rows_as_given = isinstance(data.X, GivenRows)
        if classes is not None:
            self.classes_ = classes
        # An epsilon that the user fixed is in the target's own units.
        in_own_units = any(
            "epsilon" in last_step(e)[1].get_params()
            and "epsilon" not in open_parameters(e, self.fixed)
            for e in estimators
        )
        scaled = is_regressor(self) and self.scale is not False and not in_own_units
        target = target_scaling(data.y, weights) if scaled else None
        y = data.y if target is None else target.apply(data.y)
        trial = Trial(data.X, y[data.rows], classes, weights[data.rows], data.folds, workers)
        judge = Judge(self.scoring)
        if np.ptp(weights[weights > 0]) and not judge.takes_weights:
            self.notes_.append("The scorer takes no sample_weight, so it weighs all rows alike.")
        with progress_bar("Searching", enabled=bool(self.verbose)) as report:
            steps, usual = count(1), 10 * len(estimators)
            search = self._new_search(
                data,
                trial,
                data.order,
                target,
                self.scale,
                self.fixed,
                judge,
                budget,
                lambda: report(1 - math.exp(-2 * next(steps) / usual)),
                self.notes_,
                data.unitless,
                None if data.blocks is None else int(np.count_nonzero(weights)),
            )
            winner = search.run(estimators, self.grid)
        self._note_search(search, winner)
        search.stages.clear()
        searched, self._target = working_time(), target
        self._fit_winner(winner, search, data, y if classes is None else classes[y])
        self.search_time_, self.refit_time_ = searched - budget.start, working_time() - searched
        self.notes_ += budget.overrun()

    def _new_search(self, data: TrainingSet, *arguments: Any) -> Search:
        return Search(*arguments)

    def _fit_winner(self, winner: Candidate, search: Any, data: TrainingSet, y: np.ndarray) -> None:
        self._scaling = data.scaling(winner.scaling)
        self.best_estimator_ = self._refit(winner.model(), self._scaling, data, y)

    def _note_search(self, search: Search, winner: Candidate) -> None:
        tried = [candidate for stage in search.stages for candidate in stage.tried]
        self.cv_results_, self.cost_curve_ = results.table(tried, winner), results.cost_curve(tried)
        self.best_params_, self.scaling_ = dict(winner.settings), winner.scaling
        self.best_score_, self.best_index_, self.validation_error_ = math.nan, None, None
        self._calibration = None
        if is_classifier(self):
            self._calibration = Calibration(uncalibrated(len(self.classes_)))
        if winner.outputs is None:
            return
        stage = search.stage_of(winner)
        self.best_score_ = winner.score
        self.best_index_ = next(at for at, candidate in enumerate(tried) if candidate is winner)
        if is_classifier(self):
            self._calibration = Calibration(*stage.calibrate(winner, thorough=True))
        self.validation_error_ = results.validation_error(stage, winner)

    def _refit(self, model: Any, view: Step | None, data: TrainingSet, y: np.ndarray) -> Any:
        """Fit the model on all the rows, as they are after this last step."""
        X, weights = as_given(data.X), data.weights
        if data.blocks is not None:
            steps = [step for step in (data.compression, view) if step]
            X = passes.PreparedRows(data.blocks, self.table_, steps)
            X = X.as_needed_by(model, data.n_outputs, self.notes_)
        elif view is not None:
            X = view.apply(X)
        if len(data.left_out) and not takes_weights(model):
            kept = np.delete(np.arange(len(y)), data.left_out)
            X, y, weights = GivenRows(X)[kept].X, y[kept], weights[kept]
        own = model.get_params(deep=False)
        if "n_jobs" in own and own["n_jobs"] is None:
            model.set_params(n_jobs=self.n_jobs)
        loud = self.verbose and "verbose" in own and type(model).__module__.startswith("gramian.")
        if loud:
            model.set_params(verbose=True)
        fit_with_weights(model, X, y, weights)
        return model.set_params(verbose=own["verbose"]) if loud else model
