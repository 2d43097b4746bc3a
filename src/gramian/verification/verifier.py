"""`PairVerifier`: are these two vectors of the same identity?"""

import warnings
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.utils.validation import check_is_fitted

from gramian.estimators import validation
from gramian.estimators.fitted import Recorded
from gramian.estimators.validation import FLAG, NONE, NOT_NEGATIVE, either, one_of, whole
from gramian.runtime import memory
from gramian.runtime.threads import Workers
from gramian.verification.calibration import PairCalibration
from gramian.verification.familiar import Familiar
from gramian.verification.fitting import fit_record, takes_pictures
from gramian.verification.inputs import (
    RATE,
    as_names,
    check_same,
    check_vectors,
    lack_of_pairs,
    number_names,
)
from gramian.verification.learners import METHODS
from gramian.verification.pairs import Corpus
from gramian.verification.record import VerifierRecord, marks_of
from gramian.verification.recurrence import with_recurrences
from gramian.verification.scorer import Axes, Scorer

_AUTO = one_of("auto")
_RULES = {
    "method": either(
        one_of("auto", *METHODS),
        (lambda v: isinstance(v, BaseEstimator) and is_classifier(v), "a classifier"),
    ),
    "far": RATE,
    "features": either(NONE, (lambda v: hasattr(v, "transform"), "a transformer")),
    "n_components": either(either(_AUTO, NONE), whole(1)),
    "scale": either(_AUTO, FLAG),
    "shrinkage": either(_AUTO, NOT_NEGATIVE),
    "power": either(_AUTO, NOT_NEGATIVE),
    "screen": FLAG,
    "refit": either(_AUTO, FLAG),
    "trim": (lambda v: isinstance(v, Real) and 0 <= float(v) <= 0.5, "a share from 0 to 0.5"),
    "max_pairs": whole(1),
}


class PairVerifier(Recorded):
    """A learnt distance, and the threshold below which two vectors are of one identity.

    It applies to identities that it has never seen, so its settings, its threshold and its
    probabilities are all fixed on identities that were held out from fitting.

    Parameters
    ----------
    method : str or classifier
        "cosine" or "mahalanobis" (after whitening within identities), "plda", "kissme",
        "least-squares", "weighted" or "euclidean"; "auto" to choose among those; or "logistic",
        "svm", "adaboost" or any classifier, which is given |a - b|.
    far : float
        The false-accept rate not to exceed: the share of pairs of two identities that pass.
    features : transformer or None
        Applied to every row first, such as `PhotoFeatures`. It is fitted without labels.
    n_components : int, None or "auto"
        How many principal components to use. None is the features themselves.
    scale : bool or "auto"
        Whether to standardise each feature. "auto" tries it if their units differ widely.
    shrinkage : float or "auto"
        The ridge, as a share of the mean variance.
    power : float or "auto"
        For "weighted": the power of the mean difference that weights a feature.
    screen : bool
        Leave out features, or components, that do not differ more between identities than within.
    trim : float
        Against wrong labels: the share of each kind of pair to leave out as fitting worst.
    refit : bool or "auto"
        Whether the final distance is fitted on all the identities, or on three quarters as those
        behind the threshold were. "auto" takes all unless that would move the distance's scale.
    max_pairs : int
        The most pairs of each kind to learn from. Beyond that they are sampled.
    random_state : int, RandomState or None
    n_jobs : int or None
        Threads. None is all that the process may use.

    Attributes
    ----------
    threshold_ : float
    method_, best_params_, cv_results_
        What was chosen, and each setting that was tried with its mean EER.
    refitted_ : bool
    validation_eer_, validation_frr_ : float
        The equal-error rate, and the false-reject rate at the threshold, on held-out identities.
    weights_, intercept_, components_
        The distance's weights and constant, and the principal axes if there are any.
    screened_ : array
        The features or components that screening left out.
    dropped_pairs_ : array
        What trimming left out: pairs of rows after `fit`, places after `fit_pairs`.
    suspect_rows_ : array
        After `fit`, the rows that lost most of their pairs with their own identity.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> who = np.repeat(np.arange(30), 4)
    >>> X = rng.normal(size=(30, 16))[who] + rng.normal(0, 0.1, (120, 16))
    >>> verifier = gramian.PairVerifier("euclidean").fit(X[:80], who[:80])
    >>> verifier.verify(X[[80, 80]], X[[81, 84]])
    array([ True, False])
    """

    _search_parameters = ("method", "features")  # what predictions need is in the fitted state
    record_type = VerifierRecord
    _axes: Axes
    _scorer: Scorer
    _familiar: Familiar | None
    _calibration: PairCalibration
    _prior: float
    _marks: np.ndarray
    _safest: float | None
    threshold_: float
    validation_eer_: float | None

    def __init__(
        self,
        method: Any = "auto",
        far: float = 0.01,
        *,
        features: Any = None,
        n_components: int | str | None = "auto",
        scale: bool | str = "auto",
        shrinkage: float | str = "auto",
        power: float | str = "auto",
        screen: bool = False,
        trim: float = 0.0,
        refit: bool | str = "auto",
        max_pairs: int = 100_000,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.method, self.far, self.features = method, far, features
        self.n_components, self.scale, self.shrinkage = n_components, scale, shrinkage
        self.power, self.screen, self.trim, self.max_pairs = power, screen, trim, max_pairs
        self.refit, self.random_state, self.n_jobs = refit, random_state, n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = True
        return tags

    def _check_parameters(self) -> None:
        validation.check_parameters(self, _RULES)

    def fit(self, X: Any, identities: Any) -> Self:
        """Learn from rows and the identity of each.

        Returns
        -------
        self : this verifier.
        """
        self._check_parameters()
        with validation.replacing_fit(self), Workers(self.n_jobs) as workers:
            X = check_vectors(self, X, reset=True)
            owners = number_names(as_names(identities, len(X), "identities"), {})
            if lack := lack_of_pairs(owners):
                raise ValueError(lack)
            fit_record(self, Corpus(self._fit_features(X), owners, owners), workers).restore(self)
        return self

    def fit_pairs(self, A: Any, B: Any, same: Any) -> Self:
        """Learn from pairs: `same[i]` says whether `A[i]` and `B[i]` are of one identity.

        Returns
        -------
        self : this verifier.
        """
        self._check_parameters()
        with validation.replacing_fit(self), Workers(self.n_jobs) as workers:
            A, B = check_vectors(self, A, reset=True), check_vectors(self, B, reset=False)
            if len(A) != len(B):
                raise ValueError(
                    f"A has {len(A)} rows and B has {len(B)}. A pair takes one of each."
                )
            corpus = Corpus.of_pairs(A, B, check_same(same, len(A)))
            corpus = replace(corpus, X=self._fit_features(corpus.X))
            fit_record(self, with_recurrences(corpus, workers), workers).restore(self)
        return self

    def _fit_features(self, X: np.ndarray) -> np.ndarray:
        self.features_ = None if self.features is None else clone(self.features).fit(X)
        return self._described(X)

    def _described(self, X: np.ndarray) -> np.ndarray:
        if self.features_ is None:
            return X
        found = self.features_.transform(X)
        described = np.asarray(found.toarray() if sparse.issparse(found) else found)
        validation.check_finite(described, "from features")
        return described

    @property
    def scorer(self) -> Scorer:
        check_is_fitted(self)
        return self._scorer

    @property
    def components_(self) -> np.ndarray | None:
        """Components x features, or None if the distance uses the features themselves."""
        basis = self._axes.basis
        return None if basis is None else basis.T

    @property
    def intercept_(self) -> float:
        return self.scorer.offset

    @property
    def weights_(self) -> np.ndarray:
        """How much each feature counts. See docs/verification.md for each method's meaning."""
        return self.scorer.feature_weights(self._axes)

    def embed(self, X: Any) -> np.ndarray:
        """The rows as the points that the distance compares.

        Returns
        -------
        points : ndarray with a row for each sample
        """
        return self._points(self._rows(X))

    def _rows(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._described(check_vectors(self, X, reset=False))

    def _points(self, rows: np.ndarray) -> np.ndarray:
        with Workers(self.n_jobs) as workers:
            return self.scorer.embed(self._axes, rows, workers)

    def _foreign(self, rows: np.ndarray) -> np.ndarray:
        """A mask of the described rows that the distance does not hold for."""
        if self._familiar is None:
            return np.zeros(len(rows), bool)
        return self._familiar.refused(rows, takes_pictures(self.features_))

    def _embed_checked(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        """The points, and which of them must match nothing."""
        return self._points(rows := self._rows(X)), self._foreign(rows)

    @property
    def _is_first_format(self) -> bool:
        """Whether it was saved by a release that kept no `_marks` and did not model thresholds."""
        return self._safest is not None

    def _learnt_from(self, points: np.ndarray) -> bool:
        """Whether these points include a row by which a training identity is known."""
        marks = marks_of(points)
        slack = 1e-6 * np.linalg.norm(points, axis=1)
        return bool((KDTree(self._marks).query(marks)[0] <= slack).any())

    def distance(self, A: Any, B: Any) -> np.ndarray:
        """Between `A[i]` and `B[i]`; small is alike. A single row is set against all the others.

        It is infinite for a row unlike any that were fitted on, such as an uncropped photo.

        Returns
        -------
        distances : ndarray of shape (n_pairs,)
        """
        (A, foreign_a), (B, foreign_b) = self._embed_checked(A), self._embed_checked(B)
        if len(A) != len(B) and 1 not in (len(A), len(B)):
            raise ValueError(
                f"A has {len(A)} rows and B has {len(B)}. Give as many of each, or use "
                "distance_matrix for every row against every other."
            )
        rows = np.arange(max(len(A), len(B)))
        with Workers(self.n_jobs) as workers:
            sums = self.scorer.paired_sums(A, rows % len(A), B, rows % len(B), workers)
        return np.where(foreign_a | foreign_b, np.inf, self.scorer.finish(sums))

    def distance_matrix(self, A: Any, B: Any) -> np.ndarray:
        """Rows of A x rows of B.

        Returns
        -------
        distances : ndarray of shape (len(A), len(B))
        """
        (A, foreign_a), (B, foreign_b) = self._embed_checked(A), self._embed_checked(B)
        out = self._matrix(A, B)
        out[foreign_a] = out[:, foreign_b] = np.inf
        return out

    def _matrix(self, A: np.ndarray, B: np.ndarray) -> np.ndarray:
        what = f"{len(A):,} x {len(B):,} distances"
        remedy = "Pass fewer rows, or use a Gallery, which keeps only the best matches."
        memory.require(8 * len(A) * len(B), "Verifier", what, remedy, fraction=0.9)
        with Workers(self.n_jobs) as workers:
            return self.scorer.matrix(A, B, workers)

    def verify(self, A: Any, B: Any) -> np.ndarray:
        """For each pair, whether it is accepted as one identity.

        Returns
        -------
        accepted : ndarray of shape (n_pairs,), of booleans
        """
        return self._accepts(self.distance(A, B))

    def _accepts(self, distances: np.ndarray) -> np.ndarray:
        if self._is_first_format and not (self._calibration.thresholds[:, 0] <= self.far).any():
            warnings.warn(
                f"An earlier release fitted this verifier on too few identities for "
                f"far={self.far:g}, so it may accept many more impostors. Fit it again, or make "
                "the gallery again from the samples.",
                stacklevel=3,
            )
        return np.asarray(distances <= self.threshold_)

    def probability(self, A: Any, B: Any, prior: float | None = None) -> np.ndarray:
        """That each pair is of one identity, if that share `prior` of all pairs are.

        The default is a half or, after `fit_pairs`, the share among the pairs that were given.

        Returns
        -------
        probabilities : ndarray of shape (n_pairs,)
        """
        if prior is not None and not RATE[0](prior):
            raise ValueError(f"prior must be a share between 0 and 1, not {prior!r}.")
        return self._probabilities(self.distance(A, B), prior)

    def _probabilities(self, distances: np.ndarray, prior: float | None = None) -> np.ndarray:
        (slope, offset), compared = self._calibration.sigmoid, np.isfinite(distances)
        odds = slope * np.where(compared, distances, 0) - offset + logit(prior or self._prior)
        return np.asarray(expit(odds) * compared)
