"""A stage whose candidates see the rows through views, each learnt without the rows it scores."""

from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, override

import numpy as np

from gramian.estimators.least_squares.lssvm import LSSVC
from gramian.estimators.path import HeldOut, Trial
from gramian.features.column_map import ColumnMap
from gramian.features.spectra import SpectraMap
from gramian.solvers.lssvm.codes import make_code
from gramian.tuning.auto.log_target import LogTarget
from gramian.tuning.candidate import Candidate
from gramian.tuning.scoring import held_out_rows, margin_brier
from gramian.tuning.stage import Stage, weights_for


@dataclass(frozen=True)
class View:
    final: ColumnMap | SpectraMap  # for the fit on all the rows
    by_fold: list[Any] | None = None  # None if the view learns nothing from the target
    log_target: LogTarget | None = None

    def of_folds(self, numbers: list[int]) -> View:
        return replace(self, by_fold=self.by_fold and [self.by_fold[at] for at in numbers])


class ViewStage(Stage):
    """A candidate's `scaling` may name one of the `views`.

    `units` are as in `Trial`. A learnt view uses them only if `thorough`, as they double its cost.
    """

    views: dict[str, View]
    units: np.ndarray | None = None
    thorough = False
    refits = False  # whether to refit each fold, with no path: that stores no kernel values

    @override
    def __getstate__(self) -> dict[str, Any]:
        own = "views", "units", "thorough", "refits"
        return super().__getstate__() | {name: getattr(self, name) for name in own}

    @override
    def trial(self, scaling: str) -> Trial:
        return self.raw if scaling in self.views else super().trial(scaling)

    @override
    def _path_parameters(self, model: Any, trial: Trial | None = None) -> tuple[str, ...]:
        return () if self.refits else super()._path_parameters(model, trial)

    @override
    def _held_out(
        self, group: list[Candidate], trial: Trial
    ) -> list[tuple[list[HeldOut], list[float]]]:
        if (view := self.views.get(group[0].scaling)) is None:
            return super()._held_out(
                group, replace(trial, units=self.units) if self.thorough else trial
            )
        log, maps = view.log_target, view.by_fold or [view.final] * len(trial.folds)
        y = trial.y if log is None else log.apply(trial.y)
        units = self.units if self.thorough or view.by_fold is None else None

        def run(pairs: list[tuple[Any, Any]]) -> list[tuple[list[HeldOut], list[float]]]:
            X, folds = pairs[0][0].apply(trial.X), [fold for _, fold in pairs]
            return Stage._held_out(self, group, replace(trial, X=X, y=y, folds=folds, units=units))

        runs = groupby(zip(maps, trial.folds, strict=True), lambda pair: id(pair[0]))
        parts = trial.workers.map(run, [list(pairs) for _, pairs in runs])
        results = [[output for part in parts for output in part[at][0]] for at in range(len(group))]
        if log is not None:
            results = [[o._replace(decision=o.predictions) for o in own] for own in results]
            results = [_raised(own, self.unbiased(log, own)) for own in results]
        return [(own, []) for own in results]

    @override
    def _brier(self, candidate: Candidate, outputs: list[HeldOut]) -> float:
        """Whatever the scorer, a classifier is of most use to a blend if its margins are sound."""
        if candidate.name is not None:
            return super()._brier(candidate, outputs)
        raw, weights = self.raw, weights_for(candidate.preview(), self.raw)
        assert raw.classes is not None
        if not isinstance(candidate.estimator, LSSVC):
            return margin_brier(outputs, raw, weights)
        # Its outputs estimate 2p - 1. Their own Brier score is steadier than that of their margins.
        rows, code = held_out_rows(raw), make_code("ovr", len(raw.classes))
        decisions = np.concatenate([output.decision for output in outputs]).reshape(len(rows), -1)
        squares = ((decisions - code[raw.y[rows]]) ** 2).mean(axis=1) / 4
        return float(np.average(squares, weights=weights[rows] + 1e-300))

    def unbiased(self, log: LogTarget, outputs: list[HeldOut]) -> LogTarget:
        """The outputs' decisions are the logarithms."""
        rows, logs = held_out_rows(self.raw), np.concatenate([o.decision for o in outputs])
        return log.unbiased(logs, self.raw.y[rows], self.raw.weights[rows])


def _raised(outputs: list[HeldOut], log: LogTarget) -> list[HeldOut]:
    return [output._replace(predictions=log.undo(output.predictions)) for output in outputs]
