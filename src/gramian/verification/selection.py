"""Choosing a setting on held-out identities, and the distances that they then show."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr

from gramian.runtime.threads import Workers, serially
from gramian.verification.evidence import MOST_COMPONENTS, find_axes
from gramian.verification.learners import Setting, automatic_methods, method_of
from gramian.verification.pairs import N_FOLDS, Corpus, Sample
from gramian.verification.rates import equal_error_rate
from gramian.verification.thresholds import LOW_SHARE
from gramian.verification.training import Trainer, axes_needed

MOST_SQUARED = 4096  # features, for a method that works with features x features matrices
_SIZES = (12, 36, 108, 324)
_SEARCH_ROWS, _SEARCH_PAIRS = 20_000, 20_000  # to train on; a fifth as many rows are held out


class HeldOut(NamedTuple):
    """Pairs of rows whose identities the distance had not seen."""

    distances: np.ndarray
    same: np.ndarray
    first_owners: np.ndarray
    second_owners: np.ndarray


def candidates(corpus: Corpus, method: Any, given: dict[str, Any]) -> list[Setting]:
    """Every setting worth trying. `given` has "auto" for each parameter that is open."""

    def choices(name: str, usual: Any) -> Any:
        return usual if isinstance(given[name], str) else [given[name]]

    X, n_identities = corpus.X, int(corpus.owners.max()) + 1
    deviations = X[:: len(X) // 1000 + 1].std(axis=0, dtype=np.float64)
    mixed = deviations.max() > 10 * deviations[deviations > 0].min(initial=np.inf)
    automatic = isinstance(method, str) and method == "auto"
    settings = []
    for name in automatic_methods(n_identities) if automatic else [method]:
        entry, plain = method_of(name), name == "euclidean" and not automatic
        grid = product(
            choices("scale", [False, True] if mixed and not plain else [False]),
            choices("n_components", [None] if plain else _sizes(name, *X.shape)),
            choices("shrinkage", entry.shrinkages) if entry.shrinkages else [None],
            choices("power", entry.powers) if entry.powers else [None],
        )
        settings += [Setting(name, *point)._replace(screen=bool(given["screen"])) for point in grid]
    if usable := [setting for setting in settings if _fits(setting, X.shape[1])]:
        return usable
    raise ValueError(
        f"{method} takes at most {MOST_SQUARED:,} features or components, and there are "
        f'{X.shape[1]:,}. Set n_components to a smaller number, or to "auto".'
    )


def _sizes(method: Any, n_rows: int, n_features: int) -> list[int | None]:
    """The numbers of principal components to try. None is all the features."""
    if method in ("euclidean", "weighted", "mahalanobis"):
        return [None]
    sizes: list[int | None] = [k for k in _SIZES if k < 0.6 * min(n_features, n_rows)]
    # Of these, only the cosine can use features that it has too few rows to learn about.
    if method == "cosine" or n_features <= min(n_rows / 4, MOST_COMPONENTS):
        sizes.append(None)
    return sizes[-3:][::-1] or [min(n_features, _SIZES[0])]


def _fits(setting: Setting, n_features: int) -> bool:
    entry = method_of(setting.method)
    return (
        entry.turns
        or not entry.needs_squares
        or (setting.n_components or n_features) <= MOST_SQUARED
    )


@dataclass
class Validation:
    corpus: Corpus
    trim: float
    seed: int
    workers: Workers

    def _splits(self, count: int, train: tuple[int, int], test: tuple[int, int]) -> Iterator[Any]:
        """Training and held-out samples, of at most so many rows and pairs of each kind."""
        rng = np.random.default_rng(self.seed)
        for held in islice(self.corpus.held_out_rows(rng), count):
            split = self.corpus.sample(~held, *train, rng), self.corpus.sample(held, *test, rng)
            if all(sample.pairs.has_both_kinds for sample in split):
                yield split

    def _each(self, function: Callable[[Any], Any], splits: Iterator[Any]) -> list[Any]:
        """Small splits share the threads. Large ones take turns, to bound the memory."""
        if self.corpus.X.size > 1 << 22:
            return serially(function, splits)  # type: ignore[arg-type]
        return self.workers.map(function, list(splits))

    def __post_init__(self) -> None:
        # Few rows of many features lose nothing on their own axes, where every split is cheaper.
        self._compact = X = self.corpus.X
        if len(X) <= min(X.shape[1] / 2, MOST_COMPONENTS):
            axes = find_axes(X, False, len(X), np.random.default_rng(self.seed))
            self._compact = axes.coordinates(axes.centred(X))

    def _distances(self, train: Sample, test: Sample, settings: list[Setting]) -> list[np.ndarray]:
        trainers, views, distances = dict[int, Trainer](), dict[int, Any](), []
        for setting in settings:
            self.workers.check()
            X = self._compact if axes_needed(setting) and not setting.scale else self.corpus.X
            if id(X) not in trainers:
                trainers[id(X)] = Trainer(X, train, settings, self.seed, self.workers)
                trainers[id(X)].trim(setting, self.trim)
            axes, scorer, *_ = trainers[id(X)].learn(setting)
            if id(axes) not in views:
                views[id(axes)] = (centred := axes.centred(X[test.rows])), axes.coordinates(centred)
            points = scorer.points(axes, *views[id(axes)])
            distances.append(scorer.paired(points, *test.pairs[:2], self.workers))
        return distances

    def choose(self, settings: list[Setting]) -> tuple[int, np.ndarray] | None:
        """The winner's place and each setting's mean EER. None if nobody can be held out."""

        def run(split: tuple[Sample, Sample]) -> list[tuple[float, float]]:
            same = split[1].pairs.same
            return [_errors(distances, same) for distances in self._distances(*split, settings)]

        n_units = self.corpus.units.max() + 1
        count = 2 * N_FOLDS if n_units < 100 else N_FOLDS if n_units < 1000 else 3
        sizes = (_SEARCH_ROWS, _SEARCH_PAIRS), (_SEARCH_ROWS // 5, _SEARCH_PAIRS // 2)
        if not (results := self._each(run, self._splits(count, *sizes))):
            return None
        rates, merits = np.array(results).transpose(2, 1, 0)  # settings x splits
        usual = sum(setting.method is settings[0].method for setting in settings)
        leader, rival = merits[:usual].mean(axis=1).argmin(), merits.mean(axis=1).argmin()
        gains = merits[leader] - merits[rival]
        # Among dozens of settings on a few identities, one leads by luck.
        clear = gains.mean() > 1.5 * gains.std() / np.sqrt(max(1, len(gains) - 1))
        return int(rival if clear else leader), rates.mean(axis=1)

    def held_out(self, setting: Setting, train: tuple[int, int], n_pairs: int) -> list[HeldOut]:
        """By split, about `n_pairs` of each kind in all. Few identities meet in many splits."""

        def run(split: tuple[Sample, Sample]) -> HeldOut:
            return self.described(split[1], self._distances(*split, [setting])[0])

        n_units = self.corpus.units.max() + 1
        lossy = self.corpus.given is not None and len(self.corpus.X) < 20_000
        count = N_FOLDS * (6 if n_units < 60 or lossy else 2 if n_units < 300 else 1)
        return self._each(run, self._splits(count, train, (train[0], n_pairs // count)))

    def first_training_sample(self, train: tuple[int, int]) -> Sample:
        return next(self._splits(6 * N_FOLDS, train, (train[0], 1)))[0]

    def has_settled(self, setting: Setting, train: tuple[int, int]) -> bool:
        """Whether a threshold from the splits would also hold for a fit on all the identities.

        An overfitted distance changes its scale with more of them. So each split is also fitted
        without a third of its own, and the same impostors are measured both ways.
        """
        corpus, rng = self.corpus, np.random.default_rng(self.seed)
        kept = rng.permutation(corpus.units.max() + 1)[corpus.units] % 3 > 0

        def run(split: tuple[Sample, Sample]) -> list[np.ndarray]:
            more, test = split
            inside = np.bincount(more.rows, minlength=len(kept)) * kept > 0
            fewer = corpus.sample(inside, *train, np.random.default_rng(self.seed))
            samples = (fewer, more) if fewer.pairs.has_both_kinds else ()
            return [self._distances(each, test, [setting])[0][~test.pairs.same] for each in samples]

        count = N_FOLDS * 2 if corpus.units.max() < 100 else 2
        results = self._each(run, self._splits(count, train, (_SEARCH_ROWS // 5, _SEARCH_PAIRS)))
        if not (results := [result for result in results if result]):
            return False
        before, after = map(np.concatenate, zip(*results, strict=True))
        slips = np.mean(after < np.quantile(before, LOW_SHARE)) > 1.15 * LOW_SHARE
        return bool(not slips and before.std() / 1.5 <= after.std() <= 1.5 * before.std())

    def described(self, sample: Sample, distances: np.ndarray) -> HeldOut:
        owners, (first, second, same) = self.corpus.owners[sample.rows], sample.pairs
        return HeldOut(distances, same, owners[first], owners[second])


def _errors(distances: np.ndarray, same: np.ndarray) -> tuple[float, float]:
    """The EER, and the figure to rank by, which also tells apart settings that make no error."""
    rate, near, far = equal_error_rate(distances, same), distances[same], distances[~same]
    if_gaussian = ndtr((near.mean() - far.mean()) / (near.std() + far.std() or 1.0))
    return rate, float(np.sqrt(rate + 0.1 * if_gaussian))  # the root evens out the splits' noise
