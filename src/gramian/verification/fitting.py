"""A verifier's fit: choose a setting, learn its distance, and calibrate on held-out identities."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from gramian.features.images.transformers import ImageFeatures
from gramian.runtime.threads import Workers
from gramian.verification.calibration import calibrate, uncalibrated
from gramian.verification.familiar import Familiar
from gramian.verification.learners import Setting, method_of
from gramian.verification.pairs import Corpus, Sample
from gramian.verification.record import VerifierRecord, marks_of
from gramian.verification.scorer import Axes, Scorer
from gramian.verification.selection import Validation, candidates
from gramian.verification.training import Learnt, Trainer

_EUCLIDEAN = Setting("euclidean")
_TUNED = ("scale", "n_components", "shrinkage", "power")


def takes_pictures(features: Any) -> bool:
    steps = getattr(features, "steps", [(None, features)])
    return isinstance(steps[0][1], ImageFeatures)


def fit_record(
    verifier: Any, corpus: Corpus, workers: Workers, insist: bool = True
) -> VerifierRecord:
    """The `verifier` gives the parameters, and the fitted features that made the corpus's rows.

    Unless it is to `insist` on its method, too few identities get the Euclidean distance.
    """
    seed = int(check_random_state(verifier.random_state).randint(2**31))
    folds = Validation(corpus, float(verifier.trim), seed, workers)
    setting, cv_results = _choose(verifier, folds)
    sizes = max(20_000, (1 << 24) // corpus.X.shape[1]), int(verifier.max_pairs)
    n_pairs = int(np.clip(100 / verifier.far, 4e5, 4e6))
    if not method_of(setting.method).is_cheap:  # a classifier's distances are costly
        n_pairs //= 4
    held_out = folds.held_out(setting, sizes, n_pairs)
    if not held_out and not insist:
        setting = _EUCLIDEAN
    if not held_out and setting != _EUCLIDEAN:
        raise ValueError(
            "This distance would be learnt from the only identities there are, so no threshold "
            "could be trusted. It needs four identities, two of them with two samples. Add "
            'some, or use method="auto" with its default settings, which then learns nothing.'
        )
    refitted = setting == _EUCLIDEAN or (
        folds.has_settled(setting, sizes) if verifier.refit == "auto" else bool(verifier.refit)
    )

    def train(sample: Sample) -> Trainer:
        trainer = Trainer(corpus.X, sample, [setting], seed, workers)
        trainer.trim(setting, float(verifier.trim))
        return trainer

    sample = corpus.sample(np.ones(len(corpus.X), bool), *sizes, np.random.default_rng(seed))
    trainer = train(sample)
    dropped = _dropped(sample, trainer.kept)
    if not refitted:
        trainer = train(sample := folds.first_training_sample(sizes))
    distance = _distance(verifier, learnt := trainer.learn(setting), setting)
    seen = folds.described(sample, trainer.distances(learnt))
    firsts = np.unique(corpus.owners, return_index=True)[1]
    some, marked = (
        learnt.scorer.embed(distance["axes"], rows, workers)
        for rows in (corpus.X[:: len(corpus.X) // 1000 + 1], corpus.X[firsts])
    )
    familiar = None
    if takes_pictures(verifier.features_):
        familiar = Familiar.of_pictures(corpus.X, corpus.owners)
    elif learnt.scorer.has_centre:
        familiar = Familiar.of_vectors(corpus.X, learnt.axes)
    return VerifierRecord(
        **distance,
        **dropped,
        **calibrate(held_out or [seen], seen, float(verifier.far), learnt.scorer, some),
        prior=0.5 if corpus.given is None else float(corpus.given.same.mean()),
        marks=marks_of(marked),
        familiar=familiar,
        cv_results_=cv_results,
        refitted_=refitted,
    )


def untrained_record(verifier: Any, width: int) -> VerifierRecord:
    """The Euclidean distance of `width` features, at which no pair is accepted."""
    ones = np.ones(width)
    plain = Learnt(Axes(np.zeros(width), ones, None), Scorer("root", ones), np.arange(width), width)
    distance = _distance(verifier, plain, _EUCLIDEAN)
    return VerifierRecord(**distance, **uncalibrated(), prior=0.5, marks=np.empty((0, 2)))


def _choose(verifier: Any, folds: Validation) -> tuple[Setting, dict[str, Any]]:
    settings = candidates(folds.corpus, verifier.method, verifier.get_params(deep=False))
    choice = folds.choose(settings) if len(settings) > 1 else (0, np.array([np.nan]))
    if choice is None:  # too few identities to hold any out
        plain = [s for s in settings if s == _EUCLIDEAN]
        settings, choice = (plain or settings)[:1], (0, np.array([np.nan]))
    return settings[choice[0]], {
        "method": [_name(setting.method) for setting in settings],
        "params": list(map(_parameters, settings)),
        "mean_eer": choice[1],
    }


def _distance(verifier: Any, learnt: Learnt, setting: Setting) -> dict[str, Any]:
    """The record's fields that lead from a row to a distance."""
    axes, scorer, columns, width = learnt
    basis = None if axes.basis is None else np.ascontiguousarray(axes.basis[:, :width])
    return {
        "n_features_in_": verifier.n_features_in_,
        "feature_names_in_": getattr(verifier, "feature_names_in_", None),
        "features_": verifier.features_,
        "axes": Axes(axes.mean, axes.factors, basis),
        "scorer": scorer,
        "method_": _name(setting.method),
        "best_params_": _parameters(setting),
        "screened_": np.setdiff1d(np.arange(width), columns),
    }


def _dropped(sample: Sample, kept: np.ndarray | None) -> dict[str, Any]:
    """The record's fields that tell what trimming left out."""
    first, second, same = sample.pairs
    dropped = np.zeros(len(same), bool) if kept is None else ~kept
    if sample.given is not None:
        return {"dropped_pairs_": np.sort(sample.given[dropped])}
    ends = np.column_stack((first, second))
    lost, had = (
        np.bincount(ends[kind].ravel(), None, len(sample.rows)) for kind in (same & dropped, same)
    )
    return {
        "dropped_pairs_": np.sort(sample.rows[ends[dropped]], axis=1),
        "suspect_rows_": sample.rows[2 * lost > had],
    }


def _name(method: Any) -> str:
    return method if isinstance(method, str) else type(method).__name__


def _parameters(setting: Setting) -> dict[str, Any]:
    values = {name: getattr(setting, name) for name in _TUNED}
    return {k: v for k, v in values.items() if v is not None or k == "n_components"}
