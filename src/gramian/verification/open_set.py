"""A gallery's threshold, at which few strangers pass for any of its identities."""

from typing import NamedTuple

import numpy as np

from gramian.runtime.threads import Workers
from gramian.verification.contents import Contents
from gramian.verification.pairs import sample_pairs
from gramian.verification.thresholds import (
    LOW_SHARE,
    Impostors,
    Separation,
    caution,
    safe_threshold,
)
from gramian.verification.verifier import PairVerifier

_MODELLED_IDENTITIES, _MODELLED_PROBES = 128, 500


class Verdict(NamedTuple):
    """A threshold, and what its user should be told. Minus infinity names nobody."""

    threshold: float
    note: str | None = None


def find_threshold(held: Contents, verifier: PairVerifier, fpir: float) -> Verdict:
    borrowed = _borrowed(held, verifier, fpir)
    if len(held.names) == 1:
        if borrowed == -np.inf:
            return Verdict(
                borrowed,
                "Nobody is named, since one identity does not show how near a stranger may come. "
                "Enrol another, or use a verifier that was fitted on more people.",
            )
        return Verdict(borrowed)
    optimism = _optimism(held, verifier)
    rivals, rate = _rivals(held, verifier, optimism, fpir)
    model = _separation(held, verifier, optimism)
    # A stranger has one chance with each identity.
    modelled = max(model.threshold(fpir / len(held.names)), borrowed)
    if (threshold := safe_threshold(rivals, rate, model, modelled, optimism)) == -np.inf:
        first, second = (held.names[owner] for owner in rivals.closest)
        return Verdict(
            threshold,
            f"Nobody is named, since different people, such as {first!r} and {second!r}, lie as "
            "close as the samples of one. Check the names, or use features that tell them apart.",
        )
    if rivals.supports(rate):
        return Verdict(threshold)
    return Verdict(
        threshold,
        f"The gallery and its verifier have seen too few identities to support fpir={fpir:g}, "
        + caution(rivals, fpir, "that it supports is about"),
    )


def first_format_threshold(held: Contents, verifier: PairVerifier, fpir: float) -> Verdict:
    """The threshold that a gallery had when an earlier release saved it."""
    threshold = _borrowed(held, verifier, fpir)
    safest = -np.inf if verifier._safest is None else verifier._safest
    if len(held.names) > 1:
        rivals, rate = _rivals(held, verifier, _optimism(held, verifier), fpir)
        safest = min(safest, rivals.threshold(0.0))
        if rivals.proves(rate):
            return Verdict(rivals.threshold(rate))
        if rivals.supports(rate):
            threshold = rivals.threshold(rate)
    threshold = safest if threshold == -np.inf else threshold
    if threshold <= find_threshold(held, verifier, min(3 * fpir, 0.9)).threshold:
        return Verdict(threshold)
    return Verdict(
        threshold,
        f"An earlier release set this gallery's threshold, which may name many more strangers "
        f"than fpir={fpir:g}. Make the gallery again from the samples; any enrolment or removal "
        "also sets a safer threshold.",
    )


def _borrowed(held: Contents, verifier: PairVerifier, fpir: float) -> float:
    """A stranger has one chance with each sample, so the rates of pairs add up at worst."""
    rates, thresholds = verifier._calibration.thresholds.T
    return float(next(iter(thresholds[rates <= fpir / len(held.points)]), -np.inf))


def _rivals(
    held: Contents, verifier: PairVerifier, optimism: float, fpir: float
) -> tuple[Impostors, float]:
    """The probes as strangers, and their rate: a true stranger meets one identity more."""
    distances = verifier.scorer.finish(held.rival_sums[:, 0]) - optimism
    rivals = Impostors(distances, held.owners[held.probes], held.rivals[:, 0])
    return rivals, fpir * (1 - 1 / len(held.names))


def _optimism(held: Contents, verifier: PairVerifier) -> float:
    """How much further apart these identities lie because the verifier was fitted on them."""
    pairs = sample_pairs(held.owners, 20_000, np.random.default_rng(0))
    with Workers(verifier.n_jobs) as workers:
        distances = verifier.scorer.paired(held.points, *pairs.only(~pairs.same)[:2], workers)
    excess = np.quantile(distances, LOW_SHARE) - verifier._calibration.low
    return float(np.clip(excess, 0, verifier._calibration.optimism))


def _separation(held: Contents, verifier: PairVerifier, optimism: float) -> Separation:
    """Of samples' distances from their own identity and from each other one."""
    rng, scorer = np.random.default_rng(0), verifier.scorer
    if len(held.names) > _MODELLED_IDENTITIES:
        held = held.without(rng.permutation(len(held.names)) >= _MODELLED_IDENTITIES)
    rows = rng.permutation(len(held.points))[:_MODELLED_PROBES]
    distances = held.distances(verifier, held.points[rows], rows)
    own = held.owners[rows, None] == np.arange(len(held.names))
    if not len(genuine := distances[own & np.isfinite(distances)]):
        with Workers(verifier.n_jobs) as workers:  # a lone sample has only itself to match
            genuine = scorer.paired(held.points, rows, rows, workers)
    form = scorer, held.points[rows]
    return Separation.of(genuine, distances[~own] - optimism, len(held.names), *form)
