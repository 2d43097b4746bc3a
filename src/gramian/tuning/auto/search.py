"""The default search: plain models and models on views are tuned on few rows, and then blended."""

from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, override

import numpy as np
from sklearn.base import clone

from gramian.estimators.least_squares.lssvm import LSSVC, LSSVR
from gramian.estimators.logistic import LogisticClassifier
from gramian.estimators.svm.svc import SVC
from gramian.estimators.svm.svr import SVR
from gramian.tuning import passes, space
from gramian.tuning.auto import recipes
from gramian.tuning.auto.log_target import LogTarget, find_log_target
from gramian.tuning.auto.recipes import EXACT_ROWS, Recipe
from gramian.tuning.auto.stage import View, ViewStage
from gramian.tuning.auto.weights import Panel
from gramian.tuning.calibration import Calibration
from gramian.tuning.candidate import Candidate, best_of
from gramian.tuning.folds import enough_folds, restrict
from gramian.tuning.local_search import LocalSearch
from gramian.tuning.search import Search
from gramian.tuning.stage import Stage, weights_for

_SCOUT_ROWS = 1300  # just enough for each fold to be solved in float32
PART_ROWS = 2500
_THOROUGH_ROWS = 2500  # with more, a fold's fifth of the rows makes little difference
_FEWEST_ROWS = 20
_MOST_CLASSES = 100
_MOST_COLUMNS = 1024
_MOST_HINGE_ROWS = 60_000
_WIDE = 300  # columns
_COSTLY = 10_000_000  # rows x columns
_ENOUGH_HELD_OUT = 3000
# Of the least loss: a plain model goes on to more rows within the first, and is searched afresh
# on those within the second.
_IN_REACH, _CONTENDS = 1.15, 1.03


@dataclass
class Choice:
    """A member of the winning blend, still to be fitted on all the rows."""

    candidate: Candidate
    weight: float
    view: View | None  # None if the candidate has a plain scaling
    calibration: Calibration | None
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
        if self.judge.needs_models:
            self.judge = self.judge.on_outputs(
                self._trial(self._leading_rows(_SCOUT_ROWS)), self.target
            )
        if not self._has_views():
            return super().run(estimators, None)
        first = self.stage(self._affordable(estimators[0], self._about(_SCOUT_ROWS), False), False)
        if not first.raw.folds:
            self.stages.clear()
            return super().run(estimators, None)
        numbers = sorted(enough_folds(first.raw, self._held_by_scouts(len(first.truth))))
        first.raw.folds = [first.raw.folds[at] for at in numbers]
        plain = self._screen(first)
        if plain.outputs is None or self._is_flawless(first, plain):
            return self._conclude(self._searched() or plain)
        if self.judge.needs_models:
            self.notes.append("The scorer reads the model itself, so no blend could be scored.")
            return self._conclude(self._searched() or plain)
        return self._conclude(self._with_views(plain))

    def _held_by_scouts(self, n_rows: int) -> float:
        """Where more rows will confirm a choice, three of the five folds are enough to make it."""
        return 0.55 * n_rows if n_rows < self.n_rows else np.inf

    def _screen(self, stage: Stage) -> Candidate:
        """A short search of the plain family that is quickest on all the rows."""
        is_quick = self.data.classes is not None and self.n_rows <= space.MANY_ROWS
        kinds = {type(estimator): estimator for estimator in self._estimators}
        first = (is_quick and kinds.get(SVC)) or kinds.get(LSSVC) or kinds.get(LSSVR)
        first = clone(first or self._estimators[0])
        searches = [
            LocalSearch.over_usual_ranges(stage, first, scaling, ())
            for scaling in self.scalings(stage, first, ())
        ]
        for each in searches:
            each.cover(gamma=[0], C=[0, 1])
        leader = max(searches, key=lambda each: each.merit)
        leader.ascend(1, rounds=3)
        best = best_of(leader.tried)
        if LogisticClassifier in kinds and best.scores:
            rival = LocalSearch.over_usual_ranges(
                stage, clone(kinds[LogisticClassifier]), best.scaling, ()
            )
            rival.cover(C=[0, 1, 2])
            return best_of([best, *rival.tried])
        if LSSVR in kinds and best.scores:
            linear = clone(kinds[LSSVR]).set_params(kernel="linear")
            rival = LocalSearch.over_usual_ranges(stage, linear, best.scaling, ())
            rival.cover(C=[-1, 0, 1, 3, 5])
            best = best_of([*rival.tried, best])
        if SVR in kinds and EXACT_ROWS < self.n_rows <= space.MANY_ROWS and best.scores:
            # Noise makes most rows support vectors, so on many rows SVR must earn its time.
            rival = LocalSearch.over_usual_ranges(stage, kinds[SVR], best.scaling, ())
            rival.cover(gamma=[(best.position or {}).get("gamma", -2)], C=[0, 1])
            if rival.merit > best.merit + 0.05 * min(abs(1 - best.merit), abs(best.merit)):
                return best_of(rival.tried)
        return best

    def _searched(self) -> Candidate | None:
        """The winner of the plain models' whole search, unless time ends that before it leads."""
        if self.budget.is_spent():
            self.stages[0].cut_short = True
            return None
        found, screened = self._search(self._estimators, None), best_of(self.stages[0].tried)
        return None if self.stages[-1].cut_short and found.merit < screened.merit else found

    def _with_views(self, plain: Candidate) -> Candidate:
        scout, scouts = self._scout(plain.n_rows)
        if self._views_cost_too_much(scout, plain, scouts):
            return self._searched() or plain
        shortlist, last = self._shortlist(scout, plain, scouts), self._last_stage()
        finalists = [self._at_scale(each) for each in shortlist]
        if len(last.run(finalists)) < len(finalists) or not all(c.outputs for c in finalists):
            plain.estimator = self._at_scale(plain).estimator
            return self._best(scout, shortlist, plain)
        at = shortlist.index(plain) if plain in shortlist else None
        if at is None or not self._contends(last, finalists, at):
            return self._best(last, finalists, None if at is None else finalists[at])
        plain = self._searched() or finalists[at]
        own = self._on(last, plain)
        if own is None or np.less(*self._panel(last, [finalists[at], own]).losses):
            return self._best(last, finalists, finalists[at])
        finalists[at] = own
        return plain if (winner := self._best(last, finalists, own)) is own else winner

    def _views_cost_too_much(self, stage: Stage, plain: Candidate, scouts: list[Candidate]) -> bool:
        """On wide rows they are far slower than an SVM, and less sure. They must be well ahead."""
        width = self.data.X.shape[1]
        is_wide = self.n_rows * width >= _COSTLY or (width > _WIDE and self.bands is None)
        if not (is_wide and isinstance(plain.estimator, SVC | LogisticClassifier)):
            return False
        losses = self._panel(stage, [plain, *scouts]).losses
        return bool(losses[0] <= _IN_REACH * losses.min())

    def _has_views(self) -> bool:
        classes, width = self.data.classes, self.data.X.shape[1]
        if len(self.order) < _FEWEST_ROWS or (classes is not None and len(classes) > _MOST_CLASSES):
            return False
        return self.bands is not None or width <= _MOST_COLUMNS

    def _is_flawless(self, stage: Stage, plain: Candidate) -> bool:
        """Whether it classifies every held-out row rightly, which no blend could better."""
        if len(stage.truth) < self.n_rows:
            return False
        pairs = zip(plain.outputs or (), stage.raw.folds, strict=True)
        return all(np.array_equal(own.predictions, stage.truth[fold.test]) for own, fold in pairs)

    @cached_property
    def _class_weight(self) -> Any:
        return getattr(self._estimators[0], "class_weight", None)

    def _recipes(self) -> list[Recipe]:
        data, weights, log = self.data, weights_for(self._estimators[0], self.data), None
        shared = {"n_jobs": self._estimators[0].n_jobs}
        if data.classes is None:
            squares, hinge = LSSVR(**shared), None
            if self.target is not None:
                log = find_log_target(data.y[self.order], float(self.target.apply(np.zeros(1))[0]))
        else:
            shared["class_weight"] = self._class_weight
            squares, hinge = LSSVC(**shared), SVC(**shared)
            hinge = hinge if self.n_rows <= _MOST_HINGE_ROWS else None
        order, found = self.order[weights[self.order] > 0], []
        if (units := self.units) is not None:  # copies would pass for a target without noise
            weights = np.bincount(units, weights)[units]
            order = order[np.sort(np.unique(units[order], return_index=True)[1])]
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
        on_step = lambda _: self.on_step()  # noqa: E731
        stage = ViewStage(raw, self.target, self.judge, self.budget, on_step, self.unitless)
        numbers = [usable[at] for at in numbers]
        stage.views = {name: view.of_folds(numbers) for name, view in self._views.items()}
        # Balanced class weights would differ with the class of each row that is left out.
        if self.units is not None and not isinstance(self._class_weight, str):
            stage.units = self.units[rows]
        self.stages.append(stage)
        return stage

    def _scout(self, n_rows: int) -> tuple[ViewStage, list[Candidate]]:
        """The best settings of each recipe, as far as time allows."""
        found: list[Recipe] = []
        self.data.workers.attempt(lambda: found.extend(self._recipes()), self.budget.is_spent)
        self.stages[0].cut_short |= not found
        self._views = {recipe.name: recipe.view for recipe in found}
        stage, best = self._view_stage(n_rows, self._held_by_scouts(n_rows)), []
        for recipe in found:
            search = LocalSearch(stage, recipe.estimator, recipe.name, recipe.axes)
            search.cover()
            search.ascend(1, rounds=recipe.rounds)
            if search.tried and (own := best_of(search.tried)).scores:
                best.append(own)
        return stage, best

    def _panel(self, stage: Stage, candidates: list[Candidate]) -> Panel:
        outputs: Any = [candidate.outputs for candidate in candidates]
        if (target := self.target) is not None:
            outputs = [
                [o._replace(predictions=target.apply(o.predictions)) for o in own]
                for own in outputs
            ]
        return Panel(outputs, stage.raw, weights_for(self._estimators[0], stage.raw))

    def _shortlist(
        self, stage: Stage, plain: Candidate, scouts: list[Candidate]
    ) -> list[Candidate]:
        """Those worth scoring on more rows, as far as their final fits leave time."""
        candidates = [plain, *scouts]
        panel = self._panel(stage, candidates)
        weights = panel.choose()
        # An SVM is quick, and gains more from many rows than a fit in parts does.
        if isinstance(plain.estimator, SVC) or panel.losses[0] <= _IN_REACH * panel.losses.min():
            weights[0] = max(weights[0], 1e-9)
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
        stage.thorough, stage.refits = self.n_rows <= _THOROUGH_ROWS, not is_exact
        return stage

    def _at_scale(self, candidate: Candidate) -> Candidate:
        """The same settings, unscored, with a solver that suits all the rows."""
        estimator = candidate.estimator
        is_cubic = isinstance(estimator, LSSVC | LSSVR) and estimator.kernel != "linear"
        # Parts keep every row, twice over. Landmarks need none of them in memory.
        has_room = passes.can_hold(self.n_rows, 4 * self.data.X.shape[1])
        if is_cubic and self.n_rows > EXACT_ROWS and has_room:
            estimator = clone(estimator).set_params(part_size=PART_ROWS)
        return Candidate(estimator, candidate.scaling, candidate.settings, candidate.position)

    def _contends(self, stage: Stage, finalists: list[Candidate], plain: int) -> bool:
        """Whether the plain models might win, given the search that `Tuned` would give them."""
        estimator = finalists[plain].estimator
        if self.n_rows > EXACT_ROWS and isinstance(estimator, LSSVC | LSSVR):
            return False  # on so many rows, that search would be left with the slow SVR
        losses = self._panel(stage, finalists).losses
        margin = _CONTENDS if self.n_rows <= EXACT_ROWS else 1
        return bool(losses[plain] <= margin * losses.min())

    def _on(self, stage: Stage, candidate: Candidate) -> Candidate | None:
        """The candidate with outputs on this stage's folds, if it can get them."""
        if candidate.outputs is None:
            return None
        again = Candidate(clone(candidate.estimator), candidate.scaling, candidate.settings, {})
        return again if stage.run([again]) and again.scores else None

    def _best(self, stage: ViewStage, finalists: list[Candidate], plain: Any) -> Candidate:
        """The blend of the finalists, unless the `plain` one among them does as well."""
        panel = self._panel(stage, finalists)
        weights = panel.choose()
        ranking = [at for at in np.argsort(-weights, kind="stable") if weights[at]]
        leader, residuals = finalists[ranking[0]], panel.crossed(weights)
        blend = Candidate(leader.estimator, leader.scaling, leader.settings, {}, name="Blend")
        blend.n_rows = len(stage.truth)
        with suppress(ValueError):  # predictions that the scorer does not allow
            stage.record(blend, panel.as_outputs(residuals), [])
        if plain in finalists:
            loses = self.judge.is_given and plain.score > blend.score
            at = finalists.index(plain)
            # Only a member has slopes, so alone it would not do what it does here.
            as_alone = not panel.calibrations or panel.calibrations[at].slopes is None
            if loses or (as_alone and (ranking == [at] or panel.ties(at, residuals))):
                return finalists[at]
        stage.tried.append(blend)
        for at in ranking:
            view, log = stage.views.get((member := finalists[at]).scaling), None
            if view is not None and view.log_target is not None:
                log = stage.unbiased(view.log_target, member.outputs or [])
            own = panel.calibrations[at] if panel.calibrations else None
            choice = Choice(self._at_scale(member), float(weights[at]), view, own, log)
            self.choices.append(choice)
        return blend
