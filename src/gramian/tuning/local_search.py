"""One estimator's automatic search: a coarse grid, then uphill until no neighbour is better."""

from collections.abc import Collection, Iterable, Mapping
from itertools import product
from typing import Any

import numpy as np

from gramian.estimators.search_space import Axis
from gramian.tuning.candidate import Candidate, best_of
from gramian.tuning.scaling import target_scaling
from gramian.tuning.space import axes_for
from gramian.tuning.stage import Stage

Position = dict[str, float]


class LocalSearch:
    """For one estimator under one scaling."""

    def __init__(
        self, stage: Stage, estimator: Any, scaling: str, axes: Mapping[str, Axis]
    ) -> None:
        self._stage, self._estimator, self.scaling, self.axes = stage, estimator, scaling, axes
        self._seen: set[tuple[float, ...]] = set()
        self.tried: list[Candidate] = []

    @classmethod
    def over_usual_ranges(
        cls, stage: Stage, estimator: Any, scaling: str, fixed: Collection[str]
    ) -> LocalSearch:
        trial = stage.seen_by_last_step(estimator, scaling)
        spread = 1.0
        if trial.classes is None:
            spread /= float(target_scaling(trial.y, trial.weights).factor.mean())
        axes = axes_for(estimator, fixed, trial, spread)
        return cls(stage, estimator, scaling, axes)

    def on(self, stage: Stage) -> LocalSearch:
        """The same lattice, afresh on other rows."""
        return LocalSearch(stage, self._estimator, self.scaling, self.axes)

    @property
    def merit(self) -> float:
        return best_of(self.tried).merit if self.tried else -np.inf

    def _fresh(self, positions: Iterable[Position]) -> dict[tuple[float, ...], Candidate]:
        """Those that are new and within the limits."""
        fresh: dict[tuple[float, ...], Candidate] = {}
        for position in positions:
            key = tuple(position[name] for name in self.axes)
            inside = all(
                a.lowest <= p <= a.highest for a, p in zip(self.axes.values(), key, strict=True)
            )
            if inside and key not in self._seen and key not in fresh:
                settings = {a.prefix + n: a.value(position[n]) for n, a in self.axes.items()}
                fresh[key] = Candidate(self._estimator, self.scaling, settings, position)
        return fresh

    def _try(self, positions: Iterable[Position]) -> bool:
        """Score the fresh ones; say whether there were any."""
        fresh = self._fresh(positions)
        self._seen.update(fresh)
        done = self._stage.run(list(fresh.values()))
        self.tried += done
        return bool(done)

    def cover(self, **ranges: Iterable[float]) -> None:
        """Try the whole of the first ranges, or of those given."""
        values = [ranges.get(name, axis.first) for name, axis in self.axes.items()]
        self._try(dict(zip(self.axes, point, strict=True)) for point in product(*values))

    def _around(self, step: float, only: str | None = None) -> list[Position]:
        best, around = best_of(self.tried).position or {}, []
        for name, axis in self.axes.items():
            wanted = only in (None, name) and (step == 1 or axis.refine)
            for move in (-step, step) if wanted else ():
                around.append({**best, name: best[name] + move})
                # A wider kernel needs a larger C for the same fit, so the ridge is diagonal.
                if name == "gamma" and "C" in best and step == 1:
                    around.append({**around[-1], "C": best["C"] - move})
        return sorted(around, key=lambda position: position.get("C", 0))

    def ascend(self, step: float, rounds: int = 30, only: str | None = None) -> None:
        """Try the best point's neighbours, and so on: a best on an edge widens the range."""
        for _ in range(rounds if self.tried else 0):
            before = self.merit
            if not self._try(self._around(step, only)):
                return
            if self.merit - before < 0.005 * min(abs(1 - before), abs(before)):
                return  # a plateau


def _trails(merit: float, leader: float) -> bool:
    """By over a fifth of the leader's error: more than other settings are likely to make up."""
    return merit < leader - 0.2 * min(abs(1 - leader), abs(leader))


def search_in_full(
    stage: Stage, estimator: Any, scalings: list[str], fixed: Collection[str]
) -> LocalSearch:
    """Search under each scaling, and go on with the best."""
    searches = [
        LocalSearch.over_usual_ranges(stage, estimator, scaling, fixed) for scaling in scalings
    ]
    for each in searches:
        each.cover(gamma=[0])
    top = max(each.merit for each in searches)
    close = [each for each in searches if not _trails(each.merit, top)]
    for each in close:
        each.cover()
    chosen = max(close, key=lambda each: each.merit)
    chosen.ascend(1)
    chosen.ascend(0.5, rounds=1)
    return chosen


def challenge(
    stage: Stage,
    estimator: Any,
    scalings: list[str],
    fixed: Collection[str],
    leader: Candidate,
    fewer: Stage | None = None,
) -> LocalSearch:
    """Search another family briefly, from the leader's scaling and width.

    C is chosen on the `fewer` rows, if those are given. For least squares it is the ratio of signal
    to noise, which more rows do not change.
    """
    scaling = leader.scaling if leader.scaling in scalings else scalings[-1]
    rival = LocalSearch.over_usual_ranges(stage, estimator, scaling, fixed)
    width = (leader.position or {}).get("gamma")
    if "gamma" in rival.axes and width is None:
        return search_in_full(stage, estimator, scalings, fixed)
    scout = rival if fewer is None or "C" not in rival.axes else rival.on(fewer)
    scout.cover(gamma=[width or 0])
    scout.ascend(1, rounds=2, only="C")
    if scout is not rival and scout.tried:
        rival.cover(**{name: [at] for name, at in (best_of(scout.tried).position or {}).items()})
    if not _trails(rival.merit, leader.merit):
        rival.ascend(0.5, rounds=3, only="gamma")
    return rival
