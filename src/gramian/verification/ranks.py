"""Error rates of identification: where each probe's own identity ranks, and who is accepted."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gramian.verification.rates import checked_distances, checked_threshold, thresholds_between
from gramian.verification.splits import checked_count, checked_identities


class Ranks(NamedTuple):
    """What a search found for each probe.

    `rank` is the place of the probe's own identity, from 1. It is 0 for a stranger, and `depth` + 1
    if the identity is not among the best `depth`. `nearest` is the distance of the best match.

    Examples
    --------
    >>> ranks = gramian.metrics.Ranks(np.array([1, 2, 0]), np.array([0.2, 0.5, 0.7]), depth=2)
    >>> gramian.metrics.cmc_curve(ranks)
    array([0.5, 1. ])
    """

    rank: np.ndarray
    nearest: np.ndarray
    depth: int


class OpenSetCurve(NamedTuple):
    """FPIR and DIR at each threshold, from accepting nobody to accepting everybody."""

    fpir: np.ndarray
    dir: np.ndarray
    thresholds: np.ndarray


def probe_ranks(distances: ArrayLike, identities: ArrayLike, names: ArrayLike) -> Ranks:
    """From probes x `names` distances. A probe whose identity is not in `names` is a stranger.

    Of tied identities, the earlier in `names` ranks first.

    Returns
    -------
    ranks : a `Ranks` with an entry for each probe.

    Examples
    --------
    >>> distances = [[0.2, 0.9], [0.5, 0.6], [0.7, 0.8]]
    >>> ranks = gramian.metrics.probe_ranks(distances, ["ann", "bo", "eve"], ["ann", "bo"])
    >>> ranks.rank
    array([1, 2, 0])
    """
    distances, own = checked_distances(distances), _places(identities, names)
    shape = (len(own), len(np.asarray(names)))
    if distances.shape != shape:
        raise ValueError(
            f"distances has shape {distances.shape}, but {shape[0]} probes and {shape[1]} names "
            f"need {shape}"
        )
    true = distances[np.arange(len(own)), own][:, None]
    ahead = (distances < true) | ((distances == true) & (np.arange(shape[1]) < own[:, None]))
    return Ranks(np.where(own < 0, 0, 1 + ahead.sum(axis=1)), distances.min(axis=1), shape[1])


def gallery_ranks(gallery: Any, X: Any, identities: ArrayLike, depth: int = 20) -> Ranks:
    """Search a `Gallery` for the rows of `X`, keeping only the best `depth` matches of each.

    Returns
    -------
    ranks : a `Ranks` with an entry for each row.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> who = np.repeat(np.arange(30), 4)
    >>> X = rng.normal(size=(30, 16))[who] + rng.normal(0, 0.1, (120, 16))
    >>> verifier = gramian.PairVerifier("euclidean").fit(X[:80], who[:80])
    >>> gallery = gramian.Gallery(verifier).fit(X[80::2], who[80::2])
    >>> gramian.metrics.gallery_ranks(gallery, X[[81, 0]], who[[81, 0]]).rank
    array([1, 0])
    """
    checked_identities(identities, X)
    own = _places(identities, gallery.names_)
    depth = min(checked_count(depth, "depth"), len(gallery))
    matched, distances = gallery.matches(X, k=depth)
    return ranks_among(matched, distances, gallery.names_, own)


def ranks_among(matched: np.ndarray, distances: np.ndarray, names: Any, own: np.ndarray) -> Ranks:
    """From the result of `Gallery.matches` and each probe's index into `names`, or -1."""
    found, depth = matched == np.asarray(names, object)[own][:, None], matched.shape[1]
    rank = np.where(found.any(axis=1), found.argmax(axis=1), depth) + 1
    return Ranks(np.where(own < 0, 0, rank), distances[:, 0].astype(float), depth)


def cmc_curve(ranks: Ranks) -> np.ndarray:
    """Entry r - 1 is the share of enrolled probes whose own identity is among the best r.

    Returns
    -------
    shares : ndarray of shape (ranks.depth,)

    Examples
    --------
    >>> distances = [[0.2, 0.9], [0.5, 0.6], [0.7, 0.8]]
    >>> ranks = gramian.metrics.probe_ranks(distances, ["ann", "bo", "eve"], ["ann", "bo"])
    >>> gramian.metrics.cmc_curve(ranks)
    array([0.5, 1. ])
    """
    rank = ranks.rank[_enrolled(ranks)]
    return np.bincount(rank, minlength=ranks.depth + 1)[1 : ranks.depth + 1].cumsum() / len(rank)


def false_positive_identification_rate(ranks: Ranks, threshold: float) -> float:
    """FPIR: the share of strangers' probes that are given a name.

    Returns
    -------
    rate : a share from 0 to 1.

    Examples
    --------
    >>> distances = [[0.2, 0.9], [0.5, 0.6], [0.7, 0.8]]
    >>> ranks = gramian.metrics.probe_ranks(distances, ["ann", "bo", "eve"], ["ann", "bo"])
    >>> gramian.metrics.false_positive_identification_rate(ranks, threshold=0.6)
    0.0
    """
    return float(np.mean(ranks.nearest[_strangers(ranks)] <= checked_threshold(threshold)))


def identification_rate(ranks: Ranks, threshold: float) -> float:
    """DIR: the share of enrolled probes that are both ranked first and accepted.

    Returns
    -------
    rate : a share from 0 to 1.

    Examples
    --------
    >>> distances = [[0.2, 0.9], [0.5, 0.6], [0.7, 0.8]]
    >>> ranks = gramian.metrics.probe_ranks(distances, ["ann", "bo", "eve"], ["ann", "bo"])
    >>> gramian.metrics.identification_rate(ranks, threshold=0.6)
    0.5
    """
    named = (ranks.rank == 1) & (ranks.nearest <= checked_threshold(threshold))
    return float(np.mean(named[_enrolled(ranks)]))


def identification_rate_at_fpir(ranks: Ranks, fpir: float) -> float:
    """DIR at the most lenient threshold whose FPIR on these probes is at most `fpir`.

    Returns
    -------
    rate : a share from 0 to 1.

    Examples
    --------
    >>> distances = [[0.2, 0.9], [0.5, 0.6], [0.7, 0.8]]
    >>> ranks = gramian.metrics.probe_ranks(distances, ["ann", "bo", "eve"], ["ann", "bo"])
    >>> gramian.metrics.identification_rate_at_fpir(ranks, fpir=0.01)
    0.5
    """
    if not 0 <= fpir <= 1:
        raise ValueError(f"fpir is a share from 0 to 1, such as 0.01 for 1%, not {fpir!r}")
    curve = open_set_curve(ranks)
    return float(curve.dir[curve.fpir.searchsorted(fpir, "right") - 1])


def open_set_curve(ranks: Ranks) -> OpenSetCurve:
    """FPIR and DIR at minus infinity and at each distance where either rises.

    Returns
    -------
    fpir, dir, thresholds : a named tuple of arrays of one length.

    Examples
    --------
    >>> distances = [[0.2, 0.9], [0.5, 0.6], [0.7, 0.8]]
    >>> ranks = gramian.metrics.probe_ranks(distances, ["ann", "bo", "eve"], ["ann", "bo"])
    >>> gramian.metrics.open_set_curve(ranks).dir
    array([0. , 0.5, 0.5])
    """
    n_enrolled = np.count_nonzero(_enrolled(ranks))
    right, wrong = (np.sort(ranks.nearest[rows]) for rows in (ranks.rank == 1, _strangers(ranks)))
    thresholds = thresholds_between(right, wrong)
    fpir = wrong.searchsorted(thresholds, "right") / len(wrong)
    return OpenSetCurve(fpir, right.searchsorted(thresholds, "right") / n_enrolled, thresholds)


def _enrolled(ranks: Ranks) -> np.ndarray:
    if not _checked(ranks).rank.any():
        raise ValueError("every probe is a stranger; this rate needs probes of enrolled identities")
    return ranks.rank > 0


def _strangers(ranks: Ranks) -> np.ndarray:
    if _checked(ranks).rank.all():
        raise ValueError("no probe is a stranger; FPIR needs probes of identities not enrolled")
    return ranks.rank == 0


def _checked(ranks: Ranks) -> Ranks:
    if not isinstance(ranks, Ranks):
        raise ValueError(
            f"ranks must be the result of probe_ranks or gallery_ranks, not {type(ranks).__name__}"
        )
    return ranks


def _places(identities: ArrayLike, names: ArrayLike) -> np.ndarray:
    """Each identity's index into `names`, or -1."""
    wanted, known = checked_identities(identities).tolist(), np.asarray(names, object).tolist()
    if np.ndim(names) != 1 or not known:
        raise ValueError("nobody is enrolled: names must list at least one identity")
    places = {name: place for place, name in enumerate(known)}
    if len(places) < len(known):
        raise ValueError("names has repeats; give each identity one column, its least distance")
    texts = set(map(str, known))
    for identity in dict.fromkeys(wanted):
        if identity not in places and str(identity) in texts:
            raise ValueError(
                f"the identity {identity!r} is enrolled as another type; give the identities and "
                "the names both as text or both as numbers"
            )
    return np.array([places.get(identity, -1) for identity in wanted])
