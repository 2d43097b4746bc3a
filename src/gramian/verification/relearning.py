"""The verifier of a gallery that learns from its own people, made afresh from their features."""

from copy import copy
from typing import Any

import numpy as np
from sklearn.base import clone

from gramian.features.images.transformers import ImageFeatures
from gramian.runtime.threads import Workers
from gramian.verification.fitting import fit_record, untrained_record
from gramian.verification.inputs import check_vectors, lack_of_pairs
from gramian.verification.pairs import Corpus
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
    with Workers(old.n_jobs) as workers:
        new = copy(old).set_params(**clone(old).get_params(deep=False))  # a fresh RandomState
        if lack_of_pairs(owners):
            record = untrained_record(new, features.shape[1])
        else:
            record = fit_record(new, Corpus(features, owners, owners), workers, insist=False)
    return type(old).from_record(record, **new.get_params(deep=False))
