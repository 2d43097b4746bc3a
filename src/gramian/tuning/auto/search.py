"""The default search: plain models and models on views are tuned on few rows, and then blended."""

from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, override

import numpy as np
from sklearn.base import clone

from gramian.estimators.least_squares.lssvm import LSSVC, LSSVR
from gramian.estimators.svm.svc import SVC
from gramian.estimators.svm.svr import SVR
from gramian.estimators.validation import class_weights
from gramian.tuning import passes, space
from gramian.tuning.auto import recipes
from gramian.tuning.auto.log_target import LogTarget, find_log_target
from gramian.tuning.auto.recipes import Recipe
from gramian.tuning.auto.stage import View, ViewStage
from gramian.tuning.auto.weights import Panel
from gramian.tuning.candidate import Candidate, best_of
from gramian.tuning.folds import enough_folds, restrict
from gramian.tuning.judge import Judge
from gramian.tuning.local_search import LocalSearch
from gramian.tuning.search import Search
from gramian.tuning.stage import Stage

_SCOUT_ROWS = 1300  # just enough for each fold to be solved in float32
EXACT_ROWS = 6000
PART_ROWS = 2500
_FEWEST_ROWS = 20
_MOST_CLASSES = 100
_MOST_COLUMNS = 1024
_MOST_HINGE_ROWS = 60_000
_ENOUGH_HELD_OUT = 3000
# Of the least loss: a plain model goes on to more rows within the first, and is searched afresh
# on those within the second.
_IN_REACH, _CONTENDS = 1.25, 1.02


@dataclass
class Choice:
    """A member of the winning blend, still to be fitted on all the rows."""

    candidate: Candidate
    weight: float
    view: View | None  # None if the candidate has a plain scaling
    softmax: np.ndarray | None
    log_target: LogTarget | None


@dataclass
class BlendSearch(Search):
    """`run` gives the plain winner, or else a candidate that stands for the `choices`."""

    units: np.ndarray | None = None  # as in `Trial`
    bands: slice | None = None  # the columns that are spectra
    choices: list[Choice] = field(default_factory=list)
    _views: dict[str, View] = field(default_factory=dict)
    _estimators: list[Any] = field(default_factory=list)

    @override
    def run(self, estimators: list[Any], grid: Any) -> Candidate:
        self._estimators = estimators
        if not self._has_views():
            return super().run(estimators, None)
        first = self.stage(self._affordable(estimators[0], self._about(_SCOUT_ROWS), False), False)
        if not first.raw.folds:
            self.stages.clear()
            return super().run(estimators, None)
        plain = best_of(self._race(first, estimators, False).tried)
        whole = len(first.truth) == self.n_rows
        if plain.outputs is None or (whole and self._is_flawless(first, plain)):
            return self._conclude(plain)
        stage, scouts = self._scout(len(first.truth))
        if not scouts:
            return self._conclude(plain)
        carried = plain if whole else self._plain_to_carry(first) or plain
        finalists = self._shortlist(stage, carried, scouts)
        last = self._last_stage()
        fresh = [self._at_scale(each) for each in finalists if not (whole and each is plain)]
        if len(last.run(fresh)) < len(fresh) or not all(each.scores for each in fresh):
            return self._conclude(self._best(stage, finalists, plain, plain))
        finalists = [plain, *fresh] if whole and plain in finalists else fresh
        own = next((each for each in finalists if each.scaling not in self._views), None)
        if not whole and own is not None and self._deserves_search(last, own, finalists):
            plain, at = self._search(estimators, None), finalists.index(own)
            own = finalists[at] = self._on(last, plain) or own
        elif not whole and own is not None:
            plain = own
        return self._conclude(self._best(last, finalists, own, plain))

    def _has_views(self) -> bool:
        data = self.data
        if len(self.order) < _FEWEST_ROWS or len(getattr(data, "classes", None) if data.classes is not None else ()) > _MOST_CLASSES:
            return False
        return self.bands is not None or data.X.shape[1] <= _MOST_COLUMNS

    def _is_flawless(self, stage: Stage, plain: Candidate) -> bool:
        """Whether it classifies every held-out row rightly, which no blend could better."""
        pairs = zip(plain.outputs or (), stage.raw.folds, strict=True)
        return all(np.array_equal(own.predictions, stage.truth[fold.test]) for own, fold in pairs)

    @cached_property
    def _class_weight(self) -> Any:
        return getattr(self._estimators[0], "class_weight", None)

    def _recipes(self) -> list[Recipe]:
        data, weights, log = self.data, self.data.weights, None
        shared = {"n_jobs": self._estimators[0].n_jobs}
        if data.classes is None:
            squares, hinge = LSSVR(**shared), None
            if self.target is not None:
                log = find_log_target(data.y[self.order], float(self.target.apply(np.zeros(1))[0]))
        else:
            shared["class_weight"] = self._class_weight
            squares, hinge = LSSVC(**shared), SVC(**shared)
            hinge = hinge if self.n_rows <= _MOST_HINGE_ROWS else None
            if self._class_weight is not None:
                weights = weights * class_weights(self._class_weight, data.classes, data.y, weights)[data.y]
        order, found = self.order[weights[self.order] > 0], []
        if self.bands is not None:
            X = data.X[order[:_SCOUT_ROWS]]
            found = recipes.spectra_recipes(X, self.bands, weights[order].mean(), squares)
        # Spectra are mostly too few to learn a metric of so many columns from.
        if data.X.shape[1] <= min(_MOST_COLUMNS, len(order) / 4 if found else np.inf):
            found += recipes.table_recipes(data, order, weights, log, (squares, hinge))
        return found

    def _view_stage(self, n_rows: int, n_held_out: float = np.inf) -> ViewStage:
        data, rows = self.data, self._leading_rows(n_rows)
        raw, classify = self._trial(rows), data.classes is not None
        usable = [at for at, f in enumerate(data.folds) if restrict([f], rows, data.y, classify)]
        numbers = sorted(enough_folds(raw, n_held_out))
        raw.folds = [raw.folds[at] for at in numbers]
        stage = ViewStage(
            raw, self.target, Judge(None), self.budget, lambda _: self.on_step(), self.unitless
        )
        numbers = [usable[at] for at in numbers]
        stage.views = {name: view.of_folds(numbers) for name, view in self._views.items()}
        # Balanced class weights would differ with the class of each row that is left out.
        if self.units is not None and not isinstance(self._class_weight, str):
            stage.units = self.units[rows]
        if not self.judge.is_given:  # or its scores would not compare with the others'
            self.stages.append(stage)
        return stage

    def _scout(self, n_rows: int) -> tuple[ViewStage, list[Candidate]]:
        """The best settings of each recipe, as far as time allows."""
        found: list[Recipe] = []
        self.data.workers.attempt(lambda: found.extend(self._recipes()), self.budget.is_spent)
        self.stages[0].cut_short |= not found
        self._views = {recipe.name: recipe.view for recipe in found}
        stage, best = self._view_stage(n_rows), []
        for recipe in found:
            search = LocalSearch(stage, recipe.estimator, recipe.name, recipe.axes)
            search.cover()
            search.ascend(1, rounds=6)
            if search.tried and (own := best_of(search.tried)).scores:
                best.append(own)
        self.stages[0].cut_short |= stage.cut_short
        return stage, best

    def _plain_to_carry(self, stage: Stage) -> Candidate | None:
        """The best plain candidate among the families that can take all the rows."""

        def best(*kinds: type) -> Candidate | None:
            own = [c for c in stage.tried if isinstance(c.estimator, kinds) and c.outputs]
            return best_of(own) if own else None

        if self.n_rows <= EXACT_ROWS:
            return None
        squares, hinge = best(LSSVC, LSSVR), best(SVC, SVR)
        if squares is None or hinge is None or self.n_rows > space.MANY_ROWS:
            return squares or hinge
        if self.data.classes is not None:
            return hinge
        # Noise makes most rows support vectors, so SVR must earn its time.
        panel = self._panel(stage, [hinge, squares])
        return hinge if panel.losses[0] < 0.95 * panel.losses[1] else squares

    def _panel(self, stage: Stage, candidates: list[Candidate]) -> Panel:
        outputs: Any = [candidate.outputs for candidate in candidates]
        if (target := self.target) is not None:
            outputs = [
                [o._replace(predictions=target.apply(o.predictions)) for o in own] for own in outputs
            ]
        return Panel(outputs, stage.raw, stage.weights_for(self._estimators[0]))

    def _shortlist(self, stage: Stage, plain: Candidate, scouts: list[Candidate]) -> list[Candidate]:
        """Those worth scoring on more rows, as far as their final fits leave time."""
        candidates = [plain, *scouts]
        panel = self._panel(stage, candidates)
        weights = panel.choose(least_gain=0.001)
        weights[0] = max(weights[0], 1e-9 * (panel.losses[0] <= _IN_REACH * panel.losses.min()))
        chosen = [candidates[at] for at in np.argsort(-weights, kind="stable") if weights[at]]
        if self.budget.max_time < np.inf:
            seconds = np.cumsum([self._refit_seconds(stage, each) for each in chosen])
            count = max(1, int(np.count_nonzero(seconds < self.budget.spare / 1.5)))
            chosen, self.budget.refit = chosen[:count], seconds[count - 1]
        return chosen

    def _refit_seconds(self, stage: Stage, candidate: Candidate) -> float:
        model, trained = self._at_scale(candidate).model(), len(stage.raw.folds[0].train)
        growth = space.refit_growth(model, trained, self.n_rows)
        if getattr(model, "part_size", None):
            growth = (PART_ROWS / trained) ** 2.3 * 2 * self.n_rows / PART_ROWS
        return 2 * candidate.seconds / len(stage.raw.folds) * growth

    def _last_stage(self) -> ViewStage:
        is_exact = self.n_rows <= EXACT_ROWS
        n_rows = self._about(space.LANDMARK_ROWS)
        stage = self._view_stage(n_rows, np.inf if is_exact else _ENOUGH_HELD_OUT)
        stage.thorough, stage.refits = True, not is_exact
        return stage

    def _at_scale(self, candidate: Candidate) -> Candidate:
        """The same settings, unscored, with a solver that suits all the rows."""
        estimator = candidate.estimator
        is_cubic = isinstance(estimator, LSSVC | LSSVR) and estimator.kernel != "linear"
        if is_cubic and self.n_rows > EXACT_ROWS:
            # Parts keep every row, twice over. Landmarks need none of them in memory.
            if passes.can_hold(self.n_rows, 4 * self.data.X.shape[1]):
                estimator = clone(estimator).set_params(part_size=PART_ROWS)
        return Candidate(estimator, candidate.scaling, candidate.settings, candidate.position)

    def _deserves_search(self, stage: Stage, plain: Candidate, finalists: list[Candidate]) -> bool:
        """Whether the plain models might win, given the search that `Tuned` would give them."""
        losses = self._panel(stage, finalists).losses
        in_parts = getattr(plain.estimator, "part_size", None) is not None
        close = losses[finalists.index(plain)] <= _CONTENDS * losses.min()
        return close and not in_parts and not self.budget.is_spent()

    def _on(self, stage: Stage, candidate: Candidate) -> Candidate | None:
        """The candidate with outputs on this stage's folds, if it can get them."""
        if candidate.outputs is None:
            return None
        if candidate.n_rows == len(stage.truth) and len(candidate.outputs) == len(stage.raw.folds):
            return candidate
        again = Candidate(candidate.estimator, candidate.scaling, candidate.settings, {})
        return again if stage.run([again]) and again.scores else None

    def _best(
        self, stage: ViewStage, finalists: list[Candidate], own: Candidate | None, plain: Candidate
    ) -> Candidate:
        """The blend of the finalists, or else `plain`, which is `own` among them."""
        panel = self._panel(stage, finalists)
        weights = panel.choose()
        residuals = panel.crossed(weights)
        ranking = [at for at in np.argsort(-weights, kind="stable") if weights[at]]
        blend = self._scored(stage, finalists[ranking[0]], panel.as_outputs(residuals))
        if own in finalists:
            if plain is own and plain.scaling not in self._views and self.judge.is_given:
                plain = self._rejudged(stage, plain)
            is_alone = ranking == [finalists.index(own)]
            loses = self.judge.is_given and plain.score > blend.score
            if is_alone or loses or panel.ties(finalists.index(own), residuals):
                self.stage_of(blend).tried.remove(blend)
                return plain
        elif not blend.scores:  # the scorer needs a real model
            self.stage_of(blend).tried.remove(blend)
            return plain if plain.n_rows == self.n_rows else self._search(self._estimators, None)
        for at in ranking:
            view = stage.views.get((candidate := finalists[at]).scaling)
            log = view and view.log_target and stage.unbiased(view.log_target, candidate.outputs or [])
            softmax = panel.softmaxes[at] if panel.softmaxes else None
            self.choices.append(Choice(candidate, float(weights[at]), view, softmax, log))
        return blend

    def _rejudged(self, stage: Stage, plain: Candidate) -> Candidate:
        """The plain candidate with the user's score, which only the plain stages give."""
        if any(plain is each for own in self.stages for each in own.tried):
            return plain
        outputs = plain.outputs or []
        if self.target is not None:
            outputs = [o._replace(predictions=self.target.apply(o.predictions)) for o in outputs]
        return replace(self._scored(stage, plain, outputs))

    def _scored(self, stage: Stage, leader: Candidate, outputs: list[Any]) -> Candidate:
        """A candidate with these outputs, on a stage of its own under the user's scorer."""
        judge = copy(self.judge)
        judge.always_pools = judge.needs_models
        final = Stage(stage.raw, self.target, judge, self.budget, self._after_step, self.unitless)
        blend = Candidate(leader.estimator, leader.scaling, leader.settings, {}, name="Blend")
        blend.n_rows = len(stage.truth)
        try:
            final.record(blend, outputs, [])
        except ValueError as error:
            blend.failure, blend.scores = error, []
        final.tried.append(blend)
        self.stages.append(final)
        return blend
