"""Scoring a gallery or a verifier on labelled rows."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from gramian import metrics
from gramian.io.dataset import Dataset, listing
from gramian.io.model_file import Model
from gramian.io.text.labels import is_numeric, parse_targets
from gramian.runtime.progress import progress_bar
from gramian.studies import statistics
from gramian.studies.columns import require_vectors
from gramian.studies.evaluation import commonest_confusions
from gramian.studies.galleries import already_held, finite, names_of
from gramian.verification.gallery import Gallery
from gramian.verification.pairs import sample_pairs
from gramian.verification.ranks import Ranks, ranks_among
from gramian.verification.scoring import MOST_PAIRS, PairDistances, distances_of
from gramian.verification.splits import owners_of
from gramian.verification.verifier import PairVerifier

_DEPTH = 20  # ranks of the CMC; keeping no more bounds the memory
_PROBES_PER_STEP = 4096


@dataclass(frozen=True)
class Recognition:
    """The scores, and what their plots need. A bare verifier has no `ranks`."""

    scores: dict[str, Any]
    pairs: PairDistances
    ranks: Ranks | None = None


def evaluate_gallery(model: Model, data: Dataset, *, progress: bool = False) -> dict[str, Any]:
    """The scores that ``gramian evaluate --json`` prints for a `Gallery` or a `PairVerifier`.

    docs/error-rates.md lists them. Intervals are 95%, as [low, high], and allow for the likeness
    of one identity's rows. A score that the rows cannot give is None.

    Returns
    -------
    scores : a dict of the scores by name.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> who = np.repeat(np.arange(30), 4)
    >>> X = rng.normal(size=(30, 16))[who] + rng.normal(0, 0.1, (120, 16))
    >>> verifier = gramian.PairVerifier("euclidean").fit(X[:80], who[:80])
    >>> gramian.save(verifier, "verifier.gramian")
    >>> np.savez("new.npz", X=X[80:], y=who[80:])
    >>> evaluate_gallery(gramian.load_model("verifier.gramian"), gramian.read("new.npz"))["eer"]
    0.0
    """
    return recognise(model, data, progress=progress).scores


def recognise(model: Model, data: Dataset, *, progress: bool = False) -> Recognition:
    """Apply a gallery, or a verifier, to the labelled rows of `data`."""
    if not isinstance(model.estimator, Gallery | PairVerifier):
        raise ValueError(f"a {type(model.estimator).__name__} is neither a gallery nor a verifier")
    data = require_vectors(data)
    labels = names_of(data).astype(str)
    owners = owners_of(labels, data.X)
    with warnings.catch_warnings():
        # The reader has already matched the columns by name.
        warnings.filterwarnings("ignore", "X does not have valid feature names")
        if isinstance(model.estimator, PairVerifier):
            if len(owners) < 2:
                raise ValueError("a verifier is scored on pairs of rows, but there is only one row")
            return _verify(model.estimator, data.X, owners)
        fresh = _not_enrolled(model.estimator, data.X, labels)
        X = data.X if fresh.all() else data.X[fresh]
        scores, ranks = _identify(model.estimator, X, labels[fresh], progress)
        scores["copies"] = int(np.sum(~fresh))
        verified = _verify(model.estimator.verifier_, X, owners_of(labels[fresh], X))
    return Recognition(scores | verified.scores, verified.pairs, ranks)


def _identify(
    gallery: Gallery, X: Any, labels: np.ndarray, progress: bool
) -> tuple[dict[str, Any], Ranks]:
    names = np.asarray(gallery.names_, object)
    own, threshold = _enrolled_as(labels, names), gallery.threshold_
    known = own >= 0
    if not known.any():
        warnings.warn(
            f"none of the labels ({listing(np.unique(labels), 3)}) is enrolled "
            f"({listing(names, 3)}), so every row counts as a stranger",
            stacklevel=4,
        )
    matched, distances = _search(gallery, X, progress)
    ranks = ranks_among(matched, distances, names, own)
    accepted, first = ranks.nearest <= threshold, ranks.rank == 1
    everyone, wrong = np.ones(len(own), bool), accepted & ~first
    scores: dict[str, Any] = {
        "enrolled_identities": len(gallery),
        "enrolled_probes": int(known.sum()),
        "stranger_probes": int((~known).sum()),
        "strangers": len(np.unique(labels[~known])),
        "threshold": finite(threshold),
        "target_fpir": float(gallery.fpir),
    }
    for key, hits, rows in [
        ("accuracy", np.where(known, accepted & first, ~accepted), everyone),
        ("rank_1", first, known),
        ("identification_rate", accepted & first, known),
        ("misidentification_rate", wrong, known),
        ("fpir", accepted, ~known),
    ]:
        scores[key] = scores[f"{key}_interval"] = None
        if rows.any():
            scores[key] = float(hits[rows].mean())
            scores[f"{key}_interval"] = statistics.share_interval(hits[rows], labels[rows])
    both = known.any() and not known.all()
    at_target = metrics.identification_rate_at_fpir(ranks, gallery.fpir) if both else None
    scores["identification_rate_at_target_fpir"] = at_target
    scores["cmc"] = metrics.cmc_curve(ranks).tolist() if known.any() else None
    texts, places = np.unique([*labels[wrong], *map(str, matched[wrong, 0])], return_inverse=True)
    truth, given = places.reshape(2, -1)
    scores["confusions"] = commonest_confusions(truth, given, texts.tolist())
    return scores, ranks


def _enrolled_as(labels: np.ndarray, names: np.ndarray) -> np.ndarray:
    """Each written label's index into `names`, or -1.

    "7" and "7.0" both meet the number 7, but a code such as "007" meets only the same text.
    """
    places: dict[Any, int] = {str(name): place for place, name in enumerate(names)}
    places |= {name: place for place, name in enumerate(names)}

    def place_of(label: str) -> int:
        if label in places:
            return places[label]
        parsed = parse_targets([label])
        return places.get(parsed.item(), -1) if is_numeric(parsed) else -1

    distinct, inverse = np.unique(labels, return_inverse=True)
    return np.array([place_of(label) for label in distinct.tolist()])[inverse]


def _search(gallery: Gallery, X: Any, progress: bool) -> tuple[np.ndarray, np.ndarray]:
    n_rows, depth, parts = X.shape[0], min(_DEPTH, len(gallery)), []
    with progress_bar("Identifying", enabled=progress) as report, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* match nobody")  # the pairs' test counts them all
        for start in range(0, n_rows, _PROBES_PER_STEP):
            parts.append(gallery.matches(X[start : start + _PROBES_PER_STEP], k=depth))
            report((start + _PROBES_PER_STEP) / n_rows)
    return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])


def _not_enrolled(gallery: Gallery, X: Any, labels: np.ndarray) -> np.ndarray:
    """A mask of the rows that can test a gallery. A copy of an enrolled row would always pass."""
    if not len(gallery):
        raise ValueError("nobody is enrolled in the gallery; add identities with gramian enroll")
    fresh = ~already_held(gallery, X, _enrolled_as(labels, gallery.names_))
    if not fresh.any():
        raise ValueError("every row is enrolled already; test on samples that were not enrolled")
    return fresh


def _verify(verifier: PairVerifier, X: Any, owners: np.ndarray) -> Recognition:
    pairs = sample_pairs(owners, MOST_PAIRS, np.random.default_rng(0))
    distances, same = distances_of(verifier, X, pairs), pairs.same
    accepted, both = verifier._accepts(distances), same.any() and not same.all()
    sides = owners[pairs.first], owners[pairs.second]
    scores: dict[str, Any] = {
        "rows": len(owners),
        "identities": int(owners.max() + 1),
        "method": verifier.method_,
        "same_pairs": int(same.sum()),
        "different_pairs": int((~same).sum()),
        "verifier_threshold": finite(verifier.threshold_),
        "target_far": float(verifier.far),
        "eer": metrics.equal_error_rate(distances, same) if both else None,
        **dict.fromkeys(["far", "far_interval", "frr", "frr_interval"]),
    }
    if not same.all():
        scores["far"] = float(accepted[~same].mean())
        scores["far_interval"] = _pair_interval(accepted[~same], *(side[~same] for side in sides))
    if same.any():
        scores["frr"] = float(np.mean(~accepted[same]))
        scores["frr_interval"] = statistics.share_interval(~accepted[same], sides[0][same])
    return Recognition(scores, PairDistances(distances, same))


def _pair_interval(hits: np.ndarray, first: np.ndarray, second: np.ndarray) -> list[float]:
    """As `statistics.share_interval`, for pairs: two are dependent if they share an identity."""
    share = float(hits.mean())
    sums = statistics.group_sums(np.tile(hits - share, 2), np.concatenate([first, second]))
    n_identities, spread = len(sums), share * (1 - share)
    if n_identities < 3:
        return [0.0, 1.0]
    if not spread:  # nothing shows how alike the pairs are, so only disjoint ones count
        return statistics.wilson(share, n_identities // 2)
    # Each identity's total counts its pairs' covariances. Those of one couple of identities are
    # counted twice, which errs on the wide side.
    variance = float(sums @ sums) * n_identities / (n_identities - 2) / len(hits) ** 2
    n_independent = spread / max(variance, spread / len(hits))
    return statistics.wilson(share, n_independent, statistics.margin(1, n_identities - 1))
