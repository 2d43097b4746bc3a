"""The verifier of a gallery that learns from its own people, made afresh from their features."""

from typing import Any

import numpy as np
from sklearn.base import clone

from gramian.features.images.transformers import ImageFeatures
from gramian.runtime.threads import Workers
from gramian.verification.calibration import uncalibrated
from gramian.verification.inputs import check_vectors, lack_of_pairs
from gramian.verification.learners import Setting
from gramian.verification.pairs import Corpus
from gramian.verification.scorer import Axes, Scorer
from gramian.verification.training import Learnt
from gramian.verification.verifier import PairVerifier


def begin(recipe: PairVerifier, X: Any) -> tuple[PairVerifier, np.ndarray]:
    """A copy that knows only the form of the rows, and their features."""
    verifier = clone(recipe)
    verifier._check_parameters()
    if not isinstance(verifier.features, ImageFeatures | None):
        raise ValueError(
            "With learn=True, features must be None, ImageFeatures or PhotoFeatures, which "
            "learn nothing. Others would remember a removed identity; apply them beforehand."
        )
    return verifier, verifier._fit_features(check_vectors(verifier, X, reset=True))


def relearnt(old: PairVerifier, features: np.ndarray, owners: np.ndarray) -> PairVerifier:
    """A copy that knows only these samples. If they are too few for its method, it is Euclidean."""
    new: PairVerifier = clone(old)
    kept = vars(old).keys() & {"n_features_in_", "feature_names_in_", "features_"}
    new.__dict__.update({name: vars(old)[name] for name in kept})
    if not lack_of_pairs(owners):
        with Workers(new.n_jobs) as workers:
            new._fit(Corpus(features, owners, owners), workers, insist=False)
        return new
    ones = np.ones(width := features.shape[1])
    plain = Learnt(Axes(np.zeros(width), ones, None), Scorer("root", ones), np.arange(width), width)
    new._keep(plain, Setting("euclidean"))
    new.__dict__.update(uncalibrated(), _prior=0.5, _marks=np.empty((0, 2)), _familiar=None)
    return new
