"""The table of methods that turn training pairs into a distance. See docs/verification.md."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from sklearn.base import clone

from gramian.estimators.logistic import LogisticClassifier
from gramian.estimators.networks.adaboost import AdaBoostReg
from gramian.estimators.svm.svc import SVC
from gramian.verification.evidence import Evidence, Groups
from gramian.verification.scorer import Scorer
from gramian.verification.thresholds import FEW_IDENTITIES

_EM_STEPS = 4


class Setting(NamedTuple):
    """`method` is a name in `METHODS`, or a classifier. A method ignores what it does not use."""

    method: Any
    scale: bool = False
    n_components: int | None = None
    shrinkage: float | None = None
    power: float | None = None
    screen: bool = False


@dataclass(frozen=True)
class Lesson:
    """What a method learns from: these `columns` among the first `width` of the evidence."""

    evidence: Evidence
    setting: Setting
    width: int
    columns: np.ndarray
    outside: bool  # whether rows have directions that the evidence lacks, and that should count
    seed: int

    def part(self, matrix: np.ndarray) -> np.ndarray:
        return matrix[np.ix_(self.columns, self.columns)]

    def shrunk(self, matrix: np.ndarray) -> np.ndarray:
        return matrix + self.ridge(np.trace(matrix) / len(matrix)) * np.eye(len(matrix))

    def ridge(self, mean_variance: float) -> float:
        """Never 0, even if the samples of each identity are equal."""
        spread = self.evidence.once(
            "spread", lambda: float(np.var(self.evidence.Z[:1000], 0).mean())
        )
        least = 1e-10 * max(mean_variance, spread) or 1.0
        return max((self.setting.shrinkage or 0.0) * mean_variance, least)

    def widened(self, values: np.ndarray) -> np.ndarray:
        """With a line of zeros for each column that is left out."""
        wide = np.zeros((self.width, *values.shape[1:]))
        wide[self.columns] = values
        return wide

    def once(self, name: str, compute: Callable[[], Any]) -> Any:
        return self.evidence.once((name, self.columns.tobytes()), compute)


def euclidean(lesson: Lesson) -> Scorer:
    return Scorer("root", lesson.widened(np.ones(len(lesson.columns))))


def weighted(lesson: Lesson) -> Scorer:
    same, different = (gaps[lesson.columns] for gaps in lesson.evidence.gaps)
    gains = np.maximum(different - same, 0)
    weights = (gains / gains.max()) ** lesson.setting.power if gains.any() else np.ones(len(gains))
    return Scorer("root", lesson.widened(np.sqrt(weights / weights.mean())))


def least_squares(lesson: Lesson) -> Scorer:
    """Ridge regression of 0 for same and 1 for different, the two kinds weighing alike."""
    same, different = (gaps[lesson.columns] for gaps in lesson.evidence.gaps)
    mean = (same + different) / 2
    covariance = lesson.part(lesson.evidence.gap_products) - np.outer(mean, mean)
    slopes = np.linalg.solve(lesson.shrunk(covariance), (different - same) / 4)
    return _linear(lesson, slopes, 0.5 - slopes @ mean)


def _linear(lesson: Lesson, slopes: np.ndarray, offset: float) -> Scorer:
    return Scorer("absolute", np.ones(lesson.width), lesson.widened(slopes), float(offset))


def mahalanobis(lesson: Lesson) -> Scorer:
    """|a - b|^2 after whitening within identities."""
    scatter = lesson.evidence.same_scatter
    variances, vectors = lesson.once("whitening", lambda: np.linalg.eigh(lesson.part(scatter)))
    # Directions of no variance within identities are left as they are, and the others shrink.
    factors = (1 + np.maximum(variances, 0) / lesson.ridge(variances.mean())) ** -0.5
    if not lesson.outside:
        return Scorer("squared", lesson.widened(vectors * factors))
    vectors = lesson.widened(vectors)
    change = (vectors * factors) @ vectors.T - np.eye(lesson.width)
    return Scorer("squared", change, in_place=True)


def cosine(lesson: Lesson) -> Scorer:
    """1 - cos(a, b) of whitened rows, which is |a - b|^2 for points of length sqrt(1 / 2)."""
    return replace(mahalanobis(lesson), length=0.5**0.5)


def kissme(lesson: Lesson) -> Scorer:
    """Koestinger et al. 2012: e'(inv(S0) - inv(S1))e, without its negative eigenvalues."""
    same = lesson.part(lesson.evidence.same_scatter)
    ridge = lesson.shrunk(same) - same
    metric = np.linalg.inv(same + ridge)
    metric -= np.linalg.inv(lesson.part(lesson.evidence.different_scatter) + ridge)
    gains, vectors = np.linalg.eigh(metric)
    kept = (gains > 0) | (gains == gains[-1])
    return Scorer("squared", lesson.widened(vectors[:, kept] * np.sqrt(np.abs(gains[kept]))))


def plda_steps(groups: Groups, floor: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Ever likelier covariances within and between identities, by EM, for rows of mean 0."""
    sizes, means, scatter = groups.sizes[:, None], groups.means, groups.scatter
    least = floor * np.eye(len(scatter))
    within = scatter / max(1, sizes.sum() - len(sizes)) + least
    between = means.T @ means / len(means)
    while True:
        yield within, between
        ratios, V = linalg.eigh(between, within)  # V' within V = I, and V' between V is diagonal
        ratios, back, turned = np.maximum(ratios, 0), within @ V, means @ V
        trust = ratios / (ratios + 1 / sizes)
        identities, doubt = trust * turned, ratios * (1 - trust)
        rest = (turned - identities) * np.sqrt(sizes)
        between = back @ (identities.T @ identities + np.diag(doubt.sum(0))) @ back.T / len(sizes)
        within = back @ (rest.T @ rest + np.diag((sizes * doubt).sum(0))) @ back.T
        within = (scatter + within) / sizes.sum() + least


def plda(lesson: Lesson) -> Scorer:
    """Ioffe 2006: minus the log of the likelihood ratio of one identity to two."""

    def estimate() -> tuple[np.ndarray, np.ndarray]:
        sizes, means, scatter = lesson.evidence.groups
        groups = Groups(sizes, means[:, lesson.columns], lesson.part(scatter))
        return next(islice(plda_steps(groups, lesson.ridge(0.0)), _EM_STEPS, None))

    within, between = map(lesson.shrunk, lesson.once("plda", estimate))
    q, V = linalg.eigh(between, within)
    q = np.maximum(q, 0)
    offset = np.sum(np.log1p(2 * q) / 2 - np.log1p(q))
    turn = lesson.widened(V * np.sqrt(q / (2 + 4 * q)))
    return Scorer("squared", turn, -1 / (1 + q), float(offset))


def _fit_on_gaps(lesson: Lesson, classifier: Any, most_pairs: int) -> tuple[Any, np.ndarray]:
    """The classifier, fitted to tell 1 for same from 0, and the factors on its features."""
    evidence, rng = lesson.evidence, np.random.default_rng(lesson.seed)
    most_pairs = min(most_pairs, max(1000, (1 << 23) // lesson.width))
    # As many of each kind, where there are many.
    most_pairs = min(most_pairs, max(1000, 2 * int(np.bincount(evidence.pairs.same).min())))
    first, second, same = evidence.pairs.only(evidence.pairs.at_most(most_pairs, rng))
    gaps = np.abs(evidence.Z[first, : lesson.width] - evidence.Z[second, : lesson.width])
    unit = np.sqrt(gaps[:, lesson.columns].var(axis=0).mean()) or 1.0
    factors = lesson.widened(np.full(len(lesson.columns), 1 / unit))
    own = classifier.get_params()
    seeds = {k: lesson.seed for k, v in own.items() if k.endswith("random_state") and v is None}
    return classifier.set_params(**seeds).fit(gaps * factors, same.astype(np.int64)), factors


def logistic(lesson: Lesson) -> Scorer:
    C = 1e-2 / max(lesson.setting.shrinkage or 0.0, 1e-8)
    fitted, factors = _fit_on_gaps(lesson, LogisticClassifier(C=C), 20_000)
    return _linear(lesson, -(fitted.coef_[0] * factors)[lesson.columns], -fitted.intercept_[0])


def _by_classifier(lesson: Lesson, classifier: Any, most_pairs: int = 4000) -> Scorer:
    fitted, factors = _fit_on_gaps(lesson, classifier, most_pairs)
    return Scorer("classifier", factors, classifier=fitted)


def svm(lesson: Lesson) -> Scorer:
    # A wide kernel: beyond the training pairs, a narrow one falls back to its bias.
    C, gamma = 1 / max(lesson.setting.shrinkage or 0.0, 1e-6), 0.1 / len(lesson.columns)
    return _by_classifier(lesson, SVC(C=C, gamma=gamma))


@dataclass(frozen=True)
class Method:
    """`turns` says that the method gives the same distance on any orthogonal axes."""

    learn: Callable[[Lesson], Scorer]
    shrinkages: tuple[float, ...] = ()
    powers: tuple[float, ...] = ()
    turns: bool = False
    is_cheap: bool = True  # whether a distance needs no classifier
    needs_squares: bool = True  # matrices of features x features


METHODS = {
    "cosine": Method(cosine, (0.01, 0.3, 3.0, 100.0), turns=True),
    "plda": Method(plda, (0.001, 0.3), turns=True),
    "kissme": Method(kissme, (0.001, 0.3), turns=True),
    "least-squares": Method(least_squares, (0.01, 1.0, 30.0)),
    "weighted": Method(weighted, powers=(0.25, 1.0, 3.0), needs_squares=False),
    "euclidean": Method(euclidean, needs_squares=False),
    "mahalanobis": Method(mahalanobis, (100.0, 3.0, 0.3, 0.01), turns=True),
    "logistic": Method(logistic, (0.1, 10.0), is_cheap=False, needs_squares=False),
    "svm": Method(svm, (0.3, 10.0), is_cheap=False, needs_squares=False),
    "adaboost": Method(
        lambda lesson: _by_classifier(lesson, AdaBoostReg(n_estimators=10), 2000),
        is_cheap=False,
        needs_squares=False,
    ),
}
_GIVEN = Method(
    lambda lesson: _by_classifier(lesson, clone(lesson.setting.method)),
    is_cheap=False,
    needs_squares=False,
)


def automatic_methods(n_identities: int) -> tuple[str, ...]:
    """What "auto" tries. It leaves the first only for one that is clearly better."""
    # A few identities show how each one varies, but not where their centre lies or how they
    # differ: strangers would be squeezed into the few directions that those span.
    if n_identities < FEW_IDENTITIES:
        return "mahalanobis", "euclidean"
    return "cosine", "plda", "kissme", "least-squares", "weighted", "euclidean"


def method_of(method: Any) -> Method:
    return METHODS[method] if isinstance(method, str) else _GIVEN
