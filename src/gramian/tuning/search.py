"""A whole search: over estimators and scalings, on growing subsamples, to one winner."""

from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid
from sklearn.utils import get_tags

from gramian.estimators.path import Trial
from gramian.kernels.curves import KERNELS
from gramian.kernels.curves.base import Pairing
from gramian.runtime.clock import working_time
from gramian.tuning import space
from gramian.tuning.budget import TimeBudget
from gramian.tuning.candidate import Candidate, best_of
from gramian.tuning.folds import enough_folds, restrict
from gramian.tuning.judge import Judge
from gramian.tuning.local_search import LocalSearch, challenge, search_in_full
from gramian.tuning.pipelines import GivenRows, as_given, fit_with_weights
from gramian.tuning.scaling import Scaling
from gramian.tuning.space import landmarks_for, open_parameters, sizes_for
from gramian.tuning.stage import Stage

_MOST_REFITS = 50
_PILOT_ROWS = 600
_DOUBT = 3
_ENOUGH_HELD_OUT = 8000  # rows, where each further fold would cost a fit on landmarks


@dataclass
class Search:
    data: Trial  # every row, unscaled but for the target
    order: np.ndarray  # the rows to use; each subsample is a leading part of them
    target: Scaling | None
    scale: str | bool
    fixed: Collection[str]
    judge: Judge
    budget: TimeBudget
    on_step: Callable[[], None]
    notes: list[str]
    unitless: np.ndarray | None = None  # as in `Moments`
    sample_of: int | None = None  # how many rows there are, if `data` is only a sample
    stages: list[Stage] = field(default_factory=list)
    _stand_in: Any = None  # the leading estimator, on fewer landmarks
    _corrections: dict[tuple[int, int], float] = field(default_factory=dict)  # of refit times

    @property
    def n_rows(self) -> int:
        return self.sample_of or len(self.order)

    def _leading_rows(self, n_rows: int) -> np.ndarray:
        rows = np.sort(self.order[:n_rows])
        if self.data.classes is None:
            return rows
        # A class's kernel values then lie together in memory.
        return rows[np.argsort(self.data.y[rows], kind="stable")]

    def _trial(self, rows: np.ndarray, pairwise: bool = False) -> Trial:
        data = self.data
        X = data.X[rows][:, rows] if pairwise else data.X[rows]
        folds = restrict(data.folds, rows, data.y, data.classes is not None)
        return replace(data, X=X, y=data.y[rows], weights=data.weights[rows], folds=folds)

    def stage(self, n_rows: int, pairwise: bool) -> Stage:
        raw = self._trial(self._leading_rows(n_rows), pairwise)
        self.stages.append(
            Stage(raw, self.target, self.judge, self.budget, self._after_step, self.unitless)
        )
        self.stages[-1].must_score = len(self.stages) == 1
        return self.stages[-1]

    def _after_step(self, stage: Stage) -> None:
        self.on_step()
        if self.budget.max_time == np.inf or not ((best := stage.best) and best.scores):
            return
        # The search's own timings give the refit's within a factor of about three. Once that
        # could end the search, a fit on a quarter of the rows corrects them.
        guess = (
            best.seconds / 2 * space.refit_growth(self._final(best), len(stage.truth), self.n_rows)
        )
        key = id(best.estimator), len(stage.truth)
        if key not in self._corrections and replace(self.budget, refit=_DOUBT * guess).left < 0:
            self._corrections[key] = 1.0
            if 0.1 < guess < _DOUBT * self.budget.allowance:
                self._corrections[key] = self._timed_refit(stage, best) / guess
        if key in self._corrections:
            self.budget.refit = guess * self._corrections[key]

    def _timed_refit(self, stage: Stage, best: Candidate) -> float:
        """The seconds that the final fit should take, by a real one on fewer rows."""
        rows, data = np.sort(self.order[: max(self.n_rows // 4, len(stage.truth) // 2)]), self.data
        if get_tags(best.estimator).input_tags.pairwise:
            return 0.0
        X, y = data.X[rows], data.y[rows] if data.classes is None else data.classes[data.y[rows]]
        X = as_given(X) if best.scaling == "none" else stage.moments.scaling(best.scaling).apply(X)
        start = working_time()
        with suppress(ValueError):
            fit_with_weights(best.model(), X, y, data.weights[rows])
        growth = space.refit_growth(self._final(best), len(rows), self.n_rows)
        return (working_time() - start) * growth

    def _final(self, candidate: Candidate) -> Any:
        model = candidate.model()
        return (
            model.set_params(n_centers="auto") if candidate.estimator is self._stand_in else model
        )

    def _affordable(self, estimator: Any, n_rows: int, pairwise: bool) -> int:
        """At most `n_rows`, and few enough for several steps to fit in the time budget."""
        if self.budget.max_time == np.inf or n_rows <= 2 * _PILOT_ROWS:
            return n_rows
        pilot = self.stage(_PILOT_ROWS, pairwise)
        if pilot.raw.folds:
            scaling = self.scalings(pilot, estimator, ())[-1]
            LocalSearch.over_usual_ranges(pilot, estimator, scaling, self.fixed).cover(gamma=[0])
        self.stages.pop()
        if not (seconds := sum(candidate.seconds for candidate in pilot.tried)):
            return n_rows
        affordable = _PILOT_ROWS * np.sqrt(max(self.budget.left, 0) / 3 / seconds)
        return int(np.clip(affordable, _PILOT_ROWS, n_rows))

    def scalings(self, stage: Stage, estimator: Any, grid_names: Collection[str]) -> list[str]:
        given = get_tags(estimator).input_tags.pairwise or callable(
            getattr(estimator, "kernel", None)
        )
        given = given or isinstance(stage.raw.X, GivenRows)
        needless = given or space.scales_columns(estimator)
        if self.scale is False or (needless and self.scale == "auto"):
            return ["none"]
        if self.scale != "auto":
            return [str(self.scale)]
        kinds = ["shared"] if stage.moments.are_alike() else ["shared", "columns"]
        # A width that the user chose may well be meant for the rows as they are.
        chosen = "gamma" in grid_names or "gamma" not in open_parameters(estimator, self.fixed)
        return ["none", *kinds] if chosen and "gamma" in estimator.get_params() else kinds

    def run(self, estimators: list[Any], grid: Any) -> Candidate:
        """The winner. It has no scores if there are no usable folds."""
        winner = self._search(estimators, grid)
        return self._conclude(winner) if winner.n_rows else winner

    def _search(self, estimators: list[Any], grid: Any) -> Candidate:
        n_rows, estimators = len(self.order), self._suited(estimators)
        first, pairwise = n_rows, get_tags(estimators[0]).input_tags.pairwise
        if grid is None:
            first = self._about(sizes_for(estimators[0]).first)
            first = self._affordable(estimators[0], first, pairwise)
        stage = self.stage(first, pairwise)
        if not stage.raw.folds:
            self.notes.append("There are too few rows to hold any out, so nothing was tuned.")
            scaling = self.scalings(stage, estimators[0], ())[-1]
            return Candidate(estimators[0], scaling, {} if grid is None else ParameterGrid(grid)[0])
        if grid is None:
            stage.must_score = True
            return self._automatic(stage, estimators, pairwise)
        return self._exhaustive(stage, estimators, list(ParameterGrid(grid)))

    def _conclude(self, winner: Candidate) -> Candidate:
        if winner.n_rows < self.n_rows:
            rows = f"{winner.n_rows:,} of the {self.n_rows:,} rows"
            self.notes.append(f"Settings were chosen and scored on {rows}.")
        winner = self._confirm(winner)
        if self._stand_in is not None and winner.estimator is self._stand_in:
            self.notes.append(f"The search used {winner.estimator.n_centers:,} landmarks.")
            winner.estimator = clone(winner.estimator).set_params(n_centers="auto")
        return winner

    def _about(self, n_rows: int) -> int:
        """So many rows, or all if there are hardly more."""
        return len(self.order) if len(self.order) <= 1.2 * n_rows else n_rows

    def _suited(self, estimators: list[Any]) -> list[Any]:
        if len(estimators) == 1:
            return estimators
        limits = space.most_rows(estimators, self.n_rows, self.sample_of is not None)
        pairs = list(zip(estimators, limits, strict=True))
        suited = [estimator for estimator, limit in pairs if self.n_rows <= limit]
        for estimator, limit in pairs:
            if suited and self.n_rows > limit:
                name = type(estimator).__name__
                self.notes.append(f"{name} was left out: it is slow beyond {limit:,} rows.")
        return suited or estimators

    def _exhaustive(self, stage: Stage, estimators: list[Any], points: list[dict]) -> Candidate:
        names = {name for point in points for name in point}
        candidates = [
            Candidate(estimator, scaling, point)
            for estimator in estimators
            for scaling in self.scalings(stage, estimator, names)
            for point in points
        ]
        return best_of(stage.run(candidates))

    def _race(self, stage: Stage, estimators: list[Any], pairwise: bool) -> LocalSearch:
        """The search of the family that does best."""
        first, *rivals = estimators
        leader = search_in_full(stage, first, self.scalings(stage, first, ()), self.fixed)
        for rival in rivals:
            scalings, best = self.scalings(stage, rival, ()), best_of(leader.tried)
            fewer = self._fewer_rows(stage, rival, pairwise)
            other = challenge(stage, rival, scalings, self.fixed, best, fewer)
            leader = other if other.merit > leader.merit else leader
        return leader

    def _automatic(self, stage: Stage, estimators: list[Any], pairwise: bool) -> Candidate:
        leader = self._race(stage, estimators, pairwise)
        winner = best_of(leader.tried)

        if winner.scores and not stage.cut_short and self._needs_landmark_stage(winner.model()):
            return self._on_landmarks(leader, winner)

        # More rows mostly favour a narrower kernel and a larger C, so the next stage looks there.
        largest = self._about(sizes_for(winner.estimator).search)
        if largest > 1.2 * len(stage.truth) and winner.scores and not stage.cut_short:
            closer = leader.on(later := self.stage(largest, pairwise))
            ahead = {
                name: [at, at + 0.5] if leader.axes[name].refine else [at]
                for name, at in (winner.position or {}).items()
            }
            closer.cover(**ahead)
            if later.tried and best_of(later.tried).scores:
                winner = best_of(later.tried)
        return winner

    def _fewer_rows(self, stage: Stage, rival: Any, pairwise: bool) -> Stage | None:
        """Half the rows, for a family that is slow on all those of the stage."""
        if len(stage.truth) <= 1.2 * sizes_for(rival).first or self.budget.is_spent():
            return None
        fewer = self.stage(len(stage.truth) // 2, pairwise)
        return fewer if fewer.raw.folds else None

    def _needs_landmark_stage(self, model: Any) -> bool:
        many = self.sample_of or self.n_rows > space.MANY_ROWS
        return bool(landmarks_for(model, self.n_rows) and (many or model.n_centers != "auto"))

    def _on_landmarks(self, leader: LocalSearch, winner: Candidate) -> Candidate:
        """Few landmarks want a wider kernel than an exact fit does, and many rows another C."""
        stage = self.stage(self._about(space.LANDMARK_ROWS), False)
        stage.raw.folds = [stage.raw.folds[at] for at in enough_folds(stage.raw, _ENOUGH_HELD_OUT)]
        estimator = winner.estimator
        if estimator.n_centers == "auto":  # half the landmarks cost a quarter of the time
            half = max(1, (landmarks_for(estimator, self.n_rows) or 0) // 2)
            estimator = self._stand_in = clone(estimator).set_params(n_centers=half)
        closer = LocalSearch(stage, estimator, leader.scaling, leader.axes)
        closer.cover(**{name: [at] for name, at in (winner.position or {}).items()})
        closer.ascend(1, rounds=6)
        return best if closer.tried and (best := best_of(closer.tried)).scores else winner

    def stage_of(self, candidate: Candidate) -> Stage:
        return next(s for s in self.stages if any(c is candidate for c in s.tried))

    def _confirm(self, winner: Candidate) -> Candidate:
        tried = [candidate for stage in self.stages for candidate in stage.tried]
        failures = [candidate.failure for candidate in tried if candidate.failure]
        if winner.score == -np.inf:
            raise failures[0] if failures else ValueError("The scorer gave NaN for every setting.")
        if failures:
            self.notes.append(f"{len(failures)} of {len(tried)} settings failed: {failures[0]}")
        if any(stage.cut_short for stage in self.stages):
            self.notes.append(f"The time budget ended the search after {len(tried)} settings.")
        # The search scaled all rows at once, to share kernel values among the folds. One shared
        # factor only renames gamma and C, but a factor a column has seen the held-out rows.
        sees = winner.scaling == "columns" or (winner.scaling == "shared" and _sees_origin(winner))
        if sees and winner.name is None:
            stage = self.stage_of(winner)
            if len(stage.raw.folds) > _MOST_REFITS:
                self.notes.append("With so many folds, the scaling was not refitted in each.")
            elif not stage.rescore(winner):
                self.notes.append("For want of time, the scaling was not refitted in each fold.")
        return winner


def _sees_origin(candidate: Candidate) -> bool:
    kernel: Any = getattr(candidate.model(), "kernel", None)
    return kernel not in list(KERNELS) or (KERNELS[kernel][0] == Pairing.DOT and kernel != "linear")
