"""Verification: every method on unseen faces, and galleries beside brute force."""

import tracemalloc
import warnings
from collections import defaultdict
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.neighbors import NearestNeighbors

from benchmarks.timing import heading, lead, race, row, seconds
from gramian import Gallery, PairVerifier, PhotoFeatures
from gramian.metrics import equal_error_rate
from gramian.verification.learners import METHODS


def _faces(folder: Path) -> tuple[dict[str, np.ndarray], np.ndarray, list[np.ndarray]]:
    """The rows by their kind of features, the people, and each split's training rows."""
    with np.load(folder / "orl_faces.npz") as file:
        X, y, shape = file["X"], file["y"], tuple(file["image_shape"].tolist())
    orders = (np.random.default_rng(seed).permutation(np.unique(y)) for seed in range(10))
    features = {"pixels": X, "PhotoFeatures": PhotoFeatures(shape).fit_transform(X)}
    return features, y, [np.isin(y, order[:20]) for order in orders]


def _percentages(results: list[Any]) -> list[str]:
    return [f"{100 * rate:.1f}" for rate in np.mean(results, axis=0)]


def faces(folder: Path) -> None:
    features, y, splits = _faces(folder)
    columns = [f"{name}: {rate}" for name in features for rate in ("EER", "FAR", "FRR")]
    heading("ORL faces, 20 people to train and 20 to test, %", "Method", *columns)
    plain = {"n_components": 40, "shrinkage": 0, "refit": True}
    entrants = {
        "euclidean, 40 components": PairVerifier("euclidean", **plain),
        "least-squares, 40 components, no ridge": PairVerifier("least-squares", **plain),
        **{method: PairVerifier(method) for method in ("auto", *METHODS)},
    }
    pairs = np.triu_indices(len(y) // 2, 1)

    def rates(verifier: PairVerifier, X: np.ndarray, known: np.ndarray) -> list[float]:
        with warnings.catch_warnings(action="ignore"):
            verifier.fit(X[known], y[known])
        distances = verifier.distance_matrix(X[~known], X[~known])[pairs]
        same, accepted = (y[~known, None] == y[~known])[pairs], distances <= verifier.threshold_
        return [
            equal_error_rate(distances, same),
            accepted[~same].mean(),
            1 - accepted[same].mean(),
        ]

    for name, verifier in entrants.items():
        results = [
            [rate for X in features.values() for rate in rates(verifier, X, known)]
            for known in splits
        ]
        row(name, *_percentages(results))


def face_galleries(folder: Path) -> None:
    columns = "Features", "Verifier fitted on", "Target FPIR", "FPIR", "Identified"
    heading("ORL galleries of 10 people with 5 pictures each, %", *columns)
    features, y, splits = _faces(folder)
    early = np.arange(len(y)) % 10 < 5
    for name, X in features.items():
        results = defaultdict(list)
        for seed, known in enumerate(splits):
            others = PairVerifier().fit(X[known], y[known])
            unseen = np.random.default_rng(seed).permutation(np.unique(y[~known]))
            for half in unseen[:10], unseen[10:]:
                member = np.isin(y, half)
                enrolled, returning = member & early, member & ~early
                with warnings.catch_warnings(action="ignore"):
                    own = PairVerifier().fit(X[enrolled], y[enrolled])
                    for (kind, verifier), fpir in product(
                        {"20 others": others, "the enrolled": own}.items(), (0.01, 0.1)
                    ):
                        names = Gallery(verifier, fpir).enroll(X[enrolled], y[enrolled]).identify(X)
                        named = np.not_equal(names[~known & ~member], None)
                        results[kind, fpir].append([named.mean(), (names == y)[returning].mean()])
        for (kind, fpir), rates in results.items():
            row(name, kind, f"{100 * fpir:g}", *_percentages(rates))


def _people(n_people: int, n_samples: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    rng, y = np.random.default_rng(seed), np.repeat(np.arange(n_people), n_samples)
    noise = rng.normal(size=(len(y), 128)) * np.geomspace(0.3, 2, 128)
    return (rng.normal(size=(n_people, 128))[y] + noise).astype(np.float32), y


def _megabytes(job: Callable[[], Any]) -> str:
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 1e6:.0f}"


def galleries(folder: Path) -> None:
    heading("128 features", "Job", "Peer", "Peer, s", "Gramian, s", "Ratio", "Gramian, MB")
    training, (X, y) = _people(1000, 20, 0), _people(50_000, 2, 1)
    probes = np.vstack((X[:10_000:2] + 0.3, _people(5000, 1, 2)[0]))

    def report(name: str, job: Callable[[], Any], peer_name: str = "-", peer: Any = None) -> None:
        times = race({"gramian": job, **({"peer": peer} if peer else {})})[0]
        ratio = f"{lead(times):.1f}" if peer else "-"
        row(
            name,
            peer_name,
            seconds(times.get("peer")),
            seconds(times["gramian"]),
            ratio,
            _megabytes(job),
        )

    fitted = {method: PairVerifier(method) for method in ("least-squares", "auto", "plda")}
    for method, verifier in fitted.items():
        report(f"Fit {method}, 20,000 rows of 1,000 people", lambda v=verifier: v.fit(*training))
    brute = NearestNeighbors(n_neighbors=1, algorithm="brute").fit(X)
    report("Enrol 100,000", lambda: Gallery(fitted["plda"]).enroll(X, y))
    gallery = Gallery(fitted["plda"]).enroll(X, y)
    for some in probes, probes[:1]:
        name = f"Identify {len(some):,} among 100,000"
        jobs = (
            (lambda some=some: gallery.identify(some)),
            (lambda some=some: brute.kneighbors(some)),
        )
        report(name, jobs[0], "NearestNeighbors", jobs[1])
    linear = PairVerifier("least-squares", n_components=None).fit(*training)
    A, B, weights = probes[:1000], X[:10_000], np.abs(linear.weights_)
    peer = lambda: cdist(A, B, "cityblock", w=weights)  # noqa: E731
    report(
        "Weighted absolute distances, 1,000 x 10,000",
        lambda: linear.distance_matrix(A, B),
        "cdist",
        peer,
    )
