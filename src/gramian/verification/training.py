"""Fitting distances to one sample of a corpus, with trimming against wrong labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gramian.runtime.threads import Workers
from gramian.verification.evidence import MOST_COMPONENTS, Evidence, find_axes
from gramian.verification.learners import Lesson, Setting, method_of
from gramian.verification.pairs import Sample
from gramian.verification.scorer import Axes, Scorer

_TRIM_ROUNDS = 3


class Learnt(NamedTuple):
    axes: Axes
    scorer: Scorer
    columns: np.ndarray  # those that screening kept
    width: int  # of those that it saw


def axes_needed(setting: Setting) -> int:
    """How many principal axes the setting needs; 0 for the features themselves."""
    return setting.n_components or (MOST_COMPONENTS if method_of(setting.method).turns else 0)


class Trainer:
    """The `settings` share their axes and statistics wherever they can."""

    def __init__(
        self,
        X: np.ndarray,
        sample: Sample,
        settings: Sequence[Setting],
        seed: int,
        workers: Workers,
    ) -> None:
        self._X, self._sample, self._seed, self._workers = X[sample.rows], sample, seed, workers
        self._most = max(map(axes_needed, settings))
        self._views: dict[tuple[bool, bool], tuple[Axes, Evidence]] = {}
        self.kept: np.ndarray | None = None  # the pairs that trimming left

    def _view(self, setting: Setting) -> tuple[Axes, Evidence]:
        if (key := (setting.scale, bool(axes_needed(setting)))) not in self._views:
            rng, (_, pairs, owners, _) = np.random.default_rng(self._seed), self._sample
            axes = find_axes(self._X, setting.scale, self._most * key[1], rng)
            Z = axes.coordinates(axes.centred(self._X))
            self._views[key] = axes, Evidence(Z, pairs, owners, self._workers)
        axes, evidence = self._views[key]
        if (kept := self.kept) is not None:
            return axes, evidence.once(kept.tobytes(), lambda: evidence.only(kept))
        return axes, evidence

    def learn(self, setting: Setting) -> Learnt:
        axes, evidence = self._view(setting)
        width = min(setting.n_components or evidence.Z.shape[1], evidence.Z.shape[1])
        columns = evidence.useful_columns(width) if setting.screen else np.arange(width)
        outside = setting.n_components is None and width < len(axes.mean)
        lesson = Lesson(evidence, setting, width, columns, outside, self._seed)
        return Learnt(axes, method_of(setting.method).learn(lesson), columns, width)

    def distances(self, learnt: Learnt) -> np.ndarray:
        """Of all the training pairs."""
        points = learnt.scorer.embed(learnt.axes, self._X, self._workers)
        return learnt.scorer.paired(points, *self._sample.pairs[:2], self._workers)

    def trim(self, setting: Setting, share: float) -> None:
        """From now on, learn without the share of each kind of pair that fits this setting worst.

        Each round chooses afresh among all the pairs, so an early mistake is not final.
        """
        same = self._sample.pairs.same
        for _ in range(_TRIM_ROUNDS if share else 0):
            misfit = self.distances(self.learn(setting)) * np.where(same, 1, -1)
            self.kept = np.ones(len(same), bool)
            for kind in np.flatnonzero(same), np.flatnonzero(~same):
                worst = np.argsort(-misfit[kind], kind="stable")[: int(share * len(kind))]
                self.kept[kind[worst]] = False
