"""One stage of a search: some rows and their folds, on which candidates are scored."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from gramian.estimators.low_rank import LowRankModel
from gramian.estimators.path import Fold, HeldOut, Trial
from gramian.estimators.validation import class_weights
from gramian.tuning.scaling import Moments, Scaling
from gramian.tuning.scoring import Judge, margin_brier, outputs_of, refit


@dataclass
class Candidate:
    estimator: Any
    scaling: str
    settings: dict[str, Any]
    position: dict[str, float] | None = None  # on the automatic search's lattice
    scores: list[float] = field(default_factory=list)  # one a fold; empty if it failed
    brier: float = np.nan  # of its calibrated margins, if it is an automatic search's classifier
    outputs: list[HeldOut] | None = None  # kept only while it may yet win
    failure: Exception | None = None
    seconds: float = 0.0
    n_rows: int = 0

    @property
    def score(self) -> float:
        mean = float(np.mean(self.scores)) if self.scores else np.nan
        return -np.inf if np.isnan(mean) else mean

    @property
    def merit(self) -> float:
        """What candidates are ranked by.

        Accuracy moves a row at a time, so among the many near-equal settings of an automatic
        search its best is mostly luck. The Brier score also weighs how close each call was.
        """
        return self.score if np.isnan(self.brier) else 1 - self.brier

    def model(self) -> Any:
        return clone(self.estimator).set_params(**clone(self.settings, safe=False))


def best_of(candidates: list[Candidate]) -> Candidate:
    """The highest merit and, among those equal but for rounding, the first."""
    top = max(candidate.merit for candidate in candidates)
    slack = 1e-12 * abs(top) if np.isfinite(top) else 0
    return next(candidate for candidate in candidates if candidate.merit >= top - slack)


class Stage:
    """`raw` holds the rows unscaled, and its y is scaled by `target` if there is one."""

    def __init__(
        self,
        raw: Trial,
        target: Scaling | None,
        judge: Judge,
        deadline: float,
        on_step: Callable[[], None],
        unitless: np.ndarray | None = None,
    ) -> None:
        self.raw, self._target, self._judge = raw, target, judge
        self._deadline, self._on_step = deadline, on_step
        self.moments = Moments.of(raw.X, raw.weights, unitless)
        self.truth = self._unscaled(raw.y) if raw.classes is None else raw.classes[raw.y]
        self.tried: list[Candidate] = []
        self.cut_short = False
        self._trials = {"none": raw}

    def _unscaled(self, y: np.ndarray) -> np.ndarray:
        return y if self._target is None else self._target.undo(y)

    def trial(self, scaling: str) -> Trial:
        if scaling not in self._trials:
            X = self.moments.scaling(scaling).apply(self.raw.X)
            self._trials[scaling] = replace(self.raw, X=X)
        return self._trials[scaling]

    def weights_for(self, model: Any) -> np.ndarray:
        """The rows' weights, times their classes' if the model weights those."""
        raw, given = self.raw, getattr(model, "class_weight", None)
        if raw.classes is None or not (given == "balanced" or isinstance(given, dict)):
            return raw.weights
        return raw.weights * class_weights(given, raw.classes, raw.y, raw.weights)[raw.y]

    def run(self, candidates: list[Candidate]) -> list[Candidate]:
        """Score the candidates, or as many as time allows; return those."""
        groups: dict[str, list[Candidate]] = {}
        for number, candidate in enumerate(candidates):
            shared = self._path_parameters(candidate.model())
            own = {k: v for k, v in candidate.settings.items() if k not in shared}
            key = repr((id(candidate.estimator), candidate.scaling, own)) if shared else str(number)
            groups.setdefault(key, []).append(candidate)
            self.trial(candidate.scaling).grams  # noqa: B018  (made once, before the threads)

        def step(number: int) -> None:
            if (number or self.tried) and time.monotonic() > self._deadline:
                self.cut_short = True
                return
            group, start = batches[number], time.perf_counter()
            self._score(group)
            for candidate in group:
                candidate.seconds = (time.perf_counter() - start) / len(group)
                candidate.n_rows = len(self.truth)
            for candidate in group:
                if candidate is not best_of(group):
                    candidate.outputs = None
            self._on_step()

        batches = list(groups.values())
        self.raw.workers.map(step, range(len(batches)))
        done = [candidate for candidate in candidates if candidate.n_rows]
        self.tried += done
        return done

    def _path_parameters(self, model: Any) -> tuple[str, ...]:
        if self._judge.needs_models:
            return ()
        try:
            if isinstance(model, LowRankModel) and not model._has_path(len(self.truth)):
                return ()
        except (TypeError, ValueError):  # bad settings, which the fit itself will name
            return ()
        return getattr(model, "_path_parameters", ())

    def _score(self, group: list[Candidate]) -> None:
        try:
            results = self._held_out(group, self.trial(group[0].scaling))
        except ValueError as error:  # settings that these rows do not allow
            if len(group) == 1:
                group[0].failure = error
                return
            for candidate in group:
                self._score([candidate])
            return
        for candidate, (outputs, scores) in zip(group, results, strict=True):
            self._record(candidate, outputs, scores)

    def _record(self, candidate: Candidate, outputs: list[HeldOut], scores: list[float]) -> None:
        weights = self.raw.weights if self._judge.is_given else self.weights_for(candidate.model())
        candidate.outputs = [o._replace(predictions=self._unscaled(o.predictions)) for o in outputs]
        candidate.scores = scores or self._judge.of_outputs(
            candidate.outputs, self.raw, self.truth, weights
        )
        automatic = candidate.position is not None and not self._judge.is_given
        if automatic and self.raw.classes is not None:
            candidate.brier = margin_brier(candidate.outputs, self.raw, weights)

    def _held_out(
        self, group: list[Candidate], trial: Trial
    ) -> list[tuple[list[HeldOut], list[float]]]:
        """Each candidate's outputs by fold and, if the judge needs real models, its scores."""
        model = group[0].model()
        if shared := self._path_parameters(model):
            settings = [{k: v for k, v in c.settings.items() if k in shared} for c in group]
            return [(outputs, []) for outputs in model._path(trial, settings)]

        def run(fold: Fold) -> tuple[HeldOut, list[float]]:
            fitted, X = refit(model, trial, fold)
            output = outputs_of(fitted, X, trial.classes)
            if not self._judge.needs_models:
                return output, []
            shown = fitted if self._target is None else _InUsersUnits(fitted, self._target)
            return output, [self._judge.of_model(shown, X, self.truth[fold.test])]

        results = trial.workers.map(run, trial.folds)
        return [([output for output, _ in results], [s for _, score in results for s in score])]

    def rescore(self, candidate: Candidate) -> None:
        """Score again, with each fold's scaling fitted on its training rows alone."""
        raw = self.raw

        def run(fold: Fold) -> tuple[list[HeldOut], list[float]]:
            moments = Moments.of(raw.X[fold.train], raw.weights[fold.train], self.moments.unitless)
            scaling = moments.scaling(candidate.scaling)
            trial = replace(raw, X=scaling.apply(raw.X), folds=[fold])
            return self._held_out([candidate], trial)[0]

        results = raw.workers.map(run, raw.folds)
        outputs = [output for outputs, _ in results for output in outputs]
        self._record(candidate, outputs, [score for _, scores in results for score in scores])


class _InUsersUnits:
    """A regressor fitted to a scaled target, as a scorer should see it."""

    def __init__(self, model: Any, target: Scaling) -> None:
        self._model, self._target = model, target

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def predict(self, X: Any) -> np.ndarray:
        return self._target.undo(self._model.predict(X))

    def score(self, X: Any, y: np.ndarray) -> float:
        return float(self._model.score(X, self._target.apply(y)))
