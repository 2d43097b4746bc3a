"""One stage of a search: some rows and their folds, on which candidates are scored."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from gramian.estimators.path import Fold, HeldOut, Trial
from gramian.estimators.validation import class_weights
from gramian.runtime.clock import working_time
from gramian.runtime.dask.cluster import Shared, active_cluster
from gramian.runtime.threads import Workers
from gramian.tuning.budget import TimeBudget
from gramian.tuning.candidate import Candidate, best_of
from gramian.tuning.judge import Judge, unequal
from gramian.tuning.pipelines import GivenRows, last_step, through_head
from gramian.tuning.scaling import Moments, Scaling
from gramian.tuning.scoring import (
    calibrate,
    held_out_evidence,
    margin_brier,
    outputs_of,
    per_class,
    refit,
)

# Up to these, a path takes less time than its journey to a worker and back.
_QUICK_ROWS, _QUICK_ENTRIES, _QUICK_SETTINGS = 400, 200_000, 200
_MOST_HEADS = 10  # folds for which a pipeline's transformed rows are kept
_GRACE = 0.5  # seconds


def weights_for(model: Any, trial: Trial) -> np.ndarray:
    """The rows' weights, times their classes' if the model weights those."""
    given = getattr(last_step(model)[1], "class_weight", None)
    if trial.classes is None or not (given == "balanced" or isinstance(given, dict)):
        return trial.weights
    return trial.weights * class_weights(given, trial.classes, trial.y, trial.weights)[trial.y]


class Stage:
    """`raw` holds the rows unscaled, and its y is scaled by `target` if there is one."""

    def __init__(
        self,
        raw: Trial,
        target: Scaling | None,
        judge: Judge,
        budget: TimeBudget,
        on_step: Callable[[Stage], None],
        unitless: np.ndarray | None = None,
    ) -> None:
        self.raw, self._target, self._judge = raw, target, judge
        self._budget, self._on_step, self._unitless = budget, on_step, unitless
        self.truth = self._unscaled(raw.y) if raw.classes is None else raw.classes[raw.y]
        self.tried: list[Candidate] = []
        self.cut_short = False
        self.must_score = False  # whether its first step runs, however late it is
        self._trials = {"none": raw}
        self._heads: dict[Any, list[Trial]] = {}
        self.best: Candidate | None = None

    @cached_property
    def moments(self) -> Moments:
        return Moments.of(self.raw.X, self.raw.weights, self._unitless)

    def __getstate__(self) -> dict[str, Any]:
        """What a worker of a cluster needs, with the rows only once."""
        own = {name: vars(self)[name] for name in ("_target", "_judge", "_unitless", "truth")}
        return own | {"raw": vars(replace(self.raw)) | {"workers": None}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, raw=Trial(**state["raw"] | {"workers": Workers()}))
        self._trials, self._heads = {"none": self.raw}, {}

    @cached_property
    def _copy_on_cluster(self) -> Shared | None:
        cluster = active_cluster()
        return None if cluster is None else Shared(cluster, partial(_on_worker, self))

    def _remote_for(self, candidates: list[Candidate]) -> Shared | None:
        """This stage on the active cluster, unless the candidates are quicker to score here."""
        X = self.raw.X
        small = X.shape[0] <= _QUICK_ROWS and X.size <= _QUICK_ENTRIES
        if small and len(candidates) <= _QUICK_SETTINGS:
            kinds = {id(candidate.estimator): candidate for candidate in candidates}.values()
            if all(self._path_parameters(candidate.estimator) for candidate in kinds):
                return None
        return self._copy_on_cluster

    def _unscaled(self, y: np.ndarray) -> np.ndarray:
        return y if self._target is None else self._target.undo(y)

    def trial(self, scaling: str) -> Trial:
        if scaling not in self._trials:
            X = self.moments.scaling(scaling).apply(self.raw.X)
            self._trials[scaling] = replace(self.raw, X=X)
        return self._trials[scaling]

    def seen_by_last_step(self, estimator: Any, scaling: str) -> Trial:
        trial = self.trial(scaling)
        if not isinstance(estimator, Pipeline):
            return replace(trial, X=np.ones((1, 1))) if isinstance(trial.X, GivenRows) else trial
        return through_head(estimator, trial, Fold(trial.folds[0].train, np.zeros(0, np.int64)))

    def run(self, candidates: list[Candidate]) -> list[Candidate]:
        """Score the candidates, or as many as time allows; return those."""
        if candidates and (remote := self._remote_for(candidates)):
            self._run_on(remote, self._groups(candidates))
        else:
            self._run_here(self._groups(candidates))
        done = [candidate for candidate in candidates if candidate.n_rows]
        self.cut_short |= len(done) < len(candidates)
        self.tried += done
        self._forget_losers()
        return done

    def _forget_losers(self) -> None:
        """Outputs take rows x classes, and only the best of each kind may yet win."""
        kinds: dict[Any, list[Candidate]] = {}
        for candidate in self.tried:
            kinds.setdefault((id(candidate.estimator), candidate.scaling), []).append(candidate)
        for kind in kinds.values():
            top = max(candidate.merit for candidate in kind)
            for candidate in kind:
                if candidate.merit < top - 1e-11 * abs(top):
                    candidate.outputs = None

    def _finished(self, group: list[Candidate]) -> None:
        self.best = best_of([*group, *filter(None, [self.best])])
        self._on_step(self)

    def _groups(self, candidates: list[Candidate]) -> list[list[Candidate]]:
        """Those of a group share a path."""
        groups: dict[str, list[Candidate]] = {}
        for number, candidate in enumerate(candidates):
            shared = self._path_parameters(candidate.preview())
            shared = (
                ()
                if isinstance(candidate.estimator, Pipeline) and self._heads_for(candidate) is None
                else shared
            )
            own = {k: v for k, v in candidate.settings.items() if k not in shared}
            key = repr((id(candidate.estimator), candidate.scaling, own)) if shared else str(number)
            groups.setdefault(key, []).append(candidate)
        return list(groups.values())

    def _must_run(self, number: int) -> bool:
        return self.must_score and not (number or self.tried)

    def _run_here(self, groups: list[list[Candidate]]) -> None:
        def step(number: int) -> None:
            late = (lambda: False) if self._must_run(number) else self._budget.is_spent
            if self.raw.workers.attempt(partial(self._step, groups[number]), late):
                self._finished(groups[number])

        for group in groups:
            if not isinstance((trial := self.trial(group[0].scaling)).X, GivenRows):
                trial.grams  # noqa: B018  (made once, before the threads)
        self.raw.workers.map(step, range(len(groups)))

    def _run_on(self, remote: Shared, groups: list[list[Candidate]]) -> None:
        # Long paths and narrow kernels are slowest, and must not be left to finish alone.
        if self._budget.max_time == np.inf:
            groups = sorted(groups, key=len)[::-1]

        def tasks() -> Iterator[tuple[Any, ...]]:
            for number, group in enumerate(groups):
                if (seconds := np.inf if self._must_run(number) else self._budget.left) < 0:
                    return
                yield Stage._step_within, group, seconds

        for number, scored in remote.cluster.map(remote, tasks()):
            if scored:
                for candidate, own in zip(groups[number], scored, strict=True):
                    for name in "scores", "brier", "outputs", "failure", "seconds", "n_rows":
                        setattr(candidate, name, getattr(own, name))
                self._finished(groups[number])

    def _step_within(self, group: list[Candidate], seconds: float) -> list[Candidate] | None:
        """The group with its scores, or None if it was given up."""
        in_time = self.raw.workers.attempt(partial(self._step, group), TimeBudget(seconds).is_spent)
        return group if in_time else None

    def _step(self, group: list[Candidate]) -> None:
        start = working_time()
        self._score(group)
        seconds, best = (working_time() - start) / len(group), best_of(group)
        for candidate in group:
            candidate.seconds, candidate.n_rows = seconds, len(self.truth)
            if candidate is not best:
                candidate.outputs = None

    def _path_parameters(self, model: Any, trial: Trial | None = None) -> tuple[str, ...]:
        trial = trial or self.raw
        if isinstance(model, Pipeline):
            name, last = model.steps[-1]
            unseen = replace(trial, X=np.ones((1, 1)))  # the rows are not yet transformed
            own = () if isinstance(last, Pipeline) else self._path_parameters(last, unseen)
            return tuple(f"{name}__{parameter}" for parameter in own)
        if self._judge.needs_models or not hasattr(model, "_path_parameters"):
            return ()
        try:
            return tuple(model._path_parameters(trial))
        except TypeError, ValueError:  # bad settings, which the fit itself will name
            return ()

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
            try:
                self.record(candidate, outputs, scores)
            except ValueError as error:  # predictions that the scorer does not allow
                candidate.failure, candidate.scores, candidate.outputs = error, [], None

    def record(self, candidate: Candidate, outputs: list[HeldOut], scores: list[float]) -> None:
        """Score its outputs. `scores` are those of real models, if the judge needs any."""
        weights = (
            self.raw.weights if self._judge.is_given else weights_for(candidate.preview(), self.raw)
        )
        candidate.outputs = [o._replace(predictions=self._unscaled(o.predictions)) for o in outputs]
        automatic = candidate.position is not None and self.raw.classes is not None
        if automatic and self._judge.wants_cutoff and not self._judge.needs_models:
            self.calibrate(candidate, thorough=False)
        candidate.scores = self._judge.of_outputs(
            candidate.outputs, self.raw, self.truth, weights, scores
        )
        if automatic:
            candidate.brier = self._brier(candidate, outputs)

    def _brier(self, candidate: Candidate, outputs: list[HeldOut]) -> float:
        """What ranks an automatic search's classifier, or NaN where its score does."""
        if self._judge.is_given:
            return np.nan
        return margin_brier(outputs, self.raw, weights_for(candidate.preview(), self.raw))

    def calibrate(
        self, candidate: Candidate, *, thorough: bool
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """A classifier's softmax and offsets. With offsets, its predictions become theirs."""
        outputs, raw = candidate.outputs, self.raw
        assert outputs is not None
        assert raw.classes is not None
        softmax = calibrate(outputs, raw, weights_for(candidate.preview(), self.raw))
        if not self._judge.wants_cutoff:
            return softmax, None
        offsets = self._judge.offsets(outputs, softmax, raw, thorough=thorough)
        odds = (softmax[0] * own + softmax[1:] + offsets for own in held_out_evidence(outputs))
        candidate.outputs = [
            output._replace(predictions=raw.classes[own.argmax(axis=1)])
            for output, own in zip(outputs, odds, strict=True)
        ]
        return softmax, offsets

    def _heads_for(self, candidate: Candidate) -> list[Trial] | None:
        """Each fold as a pipeline's last step sees it, if that step can be searched alone."""
        pipeline, trial = candidate.estimator, self.trial(candidate.scaling)
        name, last = pipeline.steps[-1]
        routed = get_config()["enable_metadata_routing"] and (trial.weights != 1).any()
        if (
            type(pipeline) is not Pipeline
            or not hasattr(last, "_path")
            or get_tags(last).input_tags.pairwise
            or not all(key.startswith(f"{name}__") for key in candidate.settings)
            or len(trial.folds) > _MOST_HEADS
            or routed
            or self._judge.needs_models
        ):
            return None
        if (key := (id(pipeline), candidate.scaling)) not in self._heads:
            with suppress(ValueError):  # the refit meets it again, and records it
                head = partial(through_head, pipeline, trial)
                self._heads[key] = trial.workers.map(head, trial.folds)
        return self._heads.get(key)

    def _held_out(
        self, group: list[Candidate], trial: Trial
    ) -> list[tuple[list[HeldOut], list[float]]]:
        """Each candidate's outputs by fold and, if the judge needs real models, its scores."""
        model = group[0].model()
        if isinstance(model, Pipeline):
            whole = trial is self.trial(group[0].scaling)
            if heads := whole and self._heads_for(group[0]):
                return self._held_out_after(heads, group)
        elif shared := self._path_parameters(model, trial):
            settings = [{k: v for k, v in c.settings.items() if k in shared} for c in group]
            k = 0 if trial.classes is None else len(trial.classes)
            return [
                ([o._replace(decision=per_class(o.decision, model, k)) for o in outputs], [])
                for outputs in model._path(trial, settings)
            ]
        if len(group) > 1:  # the rows, as the model sees them, have ruled its path out
            return [self._held_out([candidate], trial)[0] for candidate in group]

        def run(fold: Fold) -> tuple[HeldOut, list[float]]:
            fitted, X = refit(model, trial, fold)
            output = outputs_of(fitted, X, trial.classes)
            if not self._judge.needs_models:
                return output, []
            shown = fitted if self._target is None else _InUsersUnits(fitted, self._target)
            truth, weights = self.truth[fold.test], unequal(trial.weights, fold.test)
            try:
                return output, [self._judge.of_model(shown, X, truth, weights)]
            except ValueError:
                if not self._judge.pools(trial):
                    raise
                return output, [np.nan]

        results = trial.workers.map(run, trial.folds)
        return [([output for output, _ in results], [s for _, score in results for s in score])]

    def _held_out_after(
        self, heads: list[Trial], group: list[Candidate]
    ) -> list[tuple[list[HeldOut], list[float]]]:
        name, last = group[0].estimator.steps[-1]
        own = [
            Candidate(last, "none", {k[len(name) + 2 :]: v for k, v in c.settings.items()})
            for c in group
        ]
        by_fold = self.raw.workers.map(partial(self._held_out, own), heads)
        return [([fold[at][0][0] for fold in by_fold], []) for at in range(len(group))]

    def rescore(self, candidate: Candidate) -> bool:
        """Score again, with each fold's scaling fitted on its training rows, if there is time."""
        late = partial(self._budget.is_spent, _GRACE)
        return self.raw.workers.attempt(partial(self._rescore, candidate), late)

    def _rescore(self, candidate: Candidate) -> None:
        folds, bare = range(len(self.raw.folds)), replace(candidate, outputs=None)
        if remote := self._remote_for([candidate]):
            tasks = ((Stage._on_own_scaling, bare, at) for at in folds)
            found = dict(remote.cluster.map(remote, tasks))
            results = [found[at] for at in folds]
        else:
            results = self.raw.workers.map(partial(self._on_own_scaling, candidate), folds)
        outputs = [output for outputs, _ in results for output in outputs]
        self.record(candidate, outputs, [score for _, scores in results for score in scores])

    def _on_own_scaling(self, candidate: Candidate, at: int) -> tuple[list[HeldOut], list[float]]:
        raw, fold = self.raw, self.raw.folds[at]
        moments = Moments.of(raw.X[fold.train], raw.weights[fold.train], self._unitless)
        trial = replace(raw, X=moments.scaling(candidate.scaling).apply(raw.X), folds=[fold])
        return self._held_out([candidate], trial)[0]


def _on_worker(stage: Stage, task: tuple[Any, ...]) -> Any:
    """A task is a method, and its arguments."""
    with stage.raw.workers:
        return task[0](stage, *task[1:])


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
