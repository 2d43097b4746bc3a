"""`Gallery`: who is this, if anyone?"""

import threading
import warnings
from copy import copy
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator

from gramian.estimators import validation
from gramian.estimators.kernel_model import require
from gramian.runtime.threads import Workers, spans
from gramian.verification.inputs import RATE, as_names, number_names
from gramian.verification.nearest import Nearest, find_nearest
from gramian.verification.pairs import sample_pairs
from gramian.verification.thresholds import LOW_SHARE, Impostors
from gramian.verification.verifier import PairVerifier

_RULES = {"fpir": RATE, "verifier": (lambda v: isinstance(v, PairVerifier), "a PairVerifier")}
_EDITING = threading.Lock()  # not a gallery's own, since a lock cannot be copied or pickled


class _Contents(NamedTuple):
    """Replaced whole by each change, so that a failure or another thread never sees half of one.

    The `probes` are a random sample of the rows, which play strangers to the other identities.
    """

    names: list[Any]
    points: np.ndarray
    owners: np.ndarray  # each row's place in `names`
    lots: np.ndarray  # a random number a row; the lowest make it a probe
    probes: np.ndarray
    rival_sums: np.ndarray  # probes x 1: the nearest other identity, as in `Nearest`
    rivals: np.ndarray


class Gallery(BaseEstimator):
    """Enrolled identities, and a threshold at which few strangers pass for one of them.

    Parameters
    ----------
    verifier : a fitted `PairVerifier`
        It is not fitted again. The gallery keeps it as it was at the first enrolment.
    fpir : float
        The false-positive identification rate not to exceed: the share of strangers given a name.

    Attributes
    ----------
    names_, counts_
        The identities in the order of enrolment, and how many samples each has.
    samples_ : two arrays
        Each sample as the verifier's `embed` gives it, and its identity's place in `names_`.
    threshold_ : float
        It falls as the gallery grows.
    verifier_ : PairVerifier
    """

    _search_parameters = ("verifier",)  # `verifier_` is what is saved
    _contents: tuple[Any, ...]

    def __init__(self, verifier: PairVerifier, fpir: float = 0.01) -> None:
        self.verifier, self.fpir = verifier, fpir

    def __sklearn_is_fitted__(self) -> bool:
        return "_contents" in vars(self)

    def _held(self) -> _Contents:
        validation.check_parameters(self, _RULES)
        if self.__sklearn_is_fitted__():
            return _Contents(*self._contents)
        nothing = np.empty(0, np.int64)
        return _Contents([], np.empty((0, 0)), nothing, np.empty(0), nothing, *Nearest.nobody(0, 1))

    def _fitted_verifier(self) -> PairVerifier:
        verifier: PairVerifier = vars(self).get("verifier_", self.verifier)
        if not hasattr(verifier, "threshold_"):
            raise ValueError(
                "The gallery's verifier is not fitted. Pass PairVerifier().fit(X, identities)."
            )
        return verifier

    def fit(self, X: Any, names: Any) -> Self:
        """Enrol just these. The verifier must be fitted already."""
        self.__dict__.update(vars(type(self)(self.verifier, self.fpir).enroll(X, names)))
        return self

    def enroll(self, X: Any, names: Any) -> Self:
        """Add samples, of new identities or of known ones. One name may serve all the rows."""
        with _EDITING:
            old, verifier = self._held(), copy(self._fitted_verifier())
            added = verifier.embed(X)
            known = {name: number for number, name in enumerate(old.names)}
            owners = number_names(as_names(names, len(added), "names"), known)
            lots = np.random.default_rng([len(old.lots), len(known)]).random(len(added))
            grown = old._replace(
                names=list(known),
                points=np.vstack((old.points, added)) if len(old.points) else added,
                owners=np.concatenate((old.owners, owners)),
                lots=np.concatenate((old.lots, lots)),
            )
            contents = self._with_rivals(grown, verifier, len(old.points))
            self.verifier_, self.n_features_in_ = verifier, verifier.n_features_in_
            self._contents, self._derived = tuple(contents), dict[Any, float]()
        return self

    def remove(self, name: Any) -> Self:
        """Forget an identity and all its samples."""
        with _EDITING:
            old = self._held()
            if name not in old.names:
                raise ValueError(f"{name!r} is not enrolled.")
            gone = old.names.index(name)
            kept = old.owners != gone
            sound = kept[old.probes] & (old.rivals[:, 0] != gone)
            shrunk = _Contents(
                old.names[:gone] + old.names[gone + 1 :],
                old.points[kept],
                (old.owners - (old.owners > gone))[kept],
                old.lots[kept],
                (np.cumsum(kept) - 1)[old.probes[sound]],
                old.rival_sums[sound],
                (old.rivals - (old.rivals > gone))[sound],
            )
            contents = self._with_rivals(shrunk, self.verifier_, len(shrunk.points))
            self._contents, self._derived = tuple(contents), {}
        return self

    def _with_rivals(self, held: _Contents, verifier: PairVerifier, n_met: int) -> _Contents:
        """Choose the probes afresh. Those that `held` has have met its first `n_met` rows."""
        count = min(len(held.lots), int(np.clip(30 / self.fpir, 1000, 100_000)))
        probes = np.sort(np.argpartition(held.lots, count - 1)[:count]) if count else held.probes
        found, known = Nearest.nobody(count, 1), np.isin(probes, held.probes)
        places = np.searchsorted(held.probes, probes[known])
        found.sums[known], found.owners[known] = held.rival_sums[places], held.rivals[places]
        with Workers(verifier.n_jobs) as workers:
            for some, rows in (known, slice(n_met, None)), (~known, slice(None)):
                if some.any() and len(held.points[rows]):
                    part, ids = found.of(some), probes[some]
                    sides = held.points[ids], held.points[rows], held.owners[rows]
                    find_nearest(verifier.scorer, *sides, part, workers, held.owners[ids])
                    found.sums[some], found.owners[some] = part
        return held._replace(probes=probes, rival_sums=found.sums, rivals=found.owners)

    def __len__(self) -> int:
        return len(self._held().names)

    def __bool__(self) -> bool:
        return True

    def __contains__(self, name: object) -> bool:
        return name in self._held().names

    @property
    def names_(self) -> np.ndarray:
        return _named(self._held(), np.arange(len(self)))

    @property
    def counts_(self) -> np.ndarray:
        return np.bincount(self._held().owners, minlength=len(self))

    @property
    def samples_(self) -> tuple[np.ndarray, np.ndarray]:
        held = self._held()
        return held.points, held.owners

    @property
    def threshold_(self) -> float:
        return self._threshold(self._held())

    def _threshold(self, held: _Contents) -> float:
        if not held.names:
            return -np.inf
        kept = self.__dict__.setdefault("_derived", {})
        if (key := (self.fpir, len(held.names), len(held.points))) not in kept:
            kept[key] = self._find_threshold(held)
        return float(kept[key])

    def _find_threshold(self, held: _Contents) -> float:
        verifier, fpir = self.verifier_, float(self.fpir)
        met, safest, reach = held.rivals[:, 0] >= 0, verifier._safest, ""
        if met.any():
            distances = verifier.scorer.finish(held.rival_sums[met, 0]) - self._flattery(held)
            rivals = Impostors(distances, held.owners[held.probes[met]], held.rivals[met, 0])
            # A true stranger meets one identity more than these probes did.
            rate = fpir * (1 - 1 / len(held.names))
            if rivals.supports(rate):
                return rivals.threshold(rate)
            safest = min(safest, rivals.threshold(0.0))
            if (smallest := rivals.smallest_rate(fpir)) < 1:
                reach = f" The smallest rate that it supports is about {smallest:g}."
        # A stranger has one chance with each sample, so the rates of pairs add up at worst.
        rates, thresholds = verifier._thresholds.T
        if (enough := rates <= fpir / len(held.points)).any():
            return float(thresholds[enough][0])
        warnings.warn(
            f"The gallery and its verifier have seen too few identities to support fpir={fpir:g}, "
            f"so the threshold is the safest that they give.{reach}",
            stacklevel=4,
        )
        return safest

    def _flattery(self, held: _Contents) -> float:
        """How much further apart these identities lie because the verifier was fitted on them."""
        verifier = self.verifier_
        pairs = sample_pairs(held.owners, 20_000, np.random.default_rng(0))
        with Workers(verifier.n_jobs) as workers:
            distances = verifier.scorer.paired(held.points, *pairs.only(~pairs.same)[:2], workers)
        excess = np.quantile(distances, LOW_SHARE) - verifier._low
        return float(np.clip(excess, 0, verifier._flattery))

    def _search(self, held: _Contents, X: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
        verifier = self._fitted_verifier()
        probes = verifier.embed(X)
        found = Nearest.nobody(len(probes), k)
        with Workers(verifier.n_jobs) as workers:
            find_nearest(verifier.scorer, probes, held.points, held.owners, found, workers)
        return found.owners, verifier.scorer.finish(found.sums)

    def identify(self, X: Any) -> np.ndarray:
        """For each row the name of the nearest identity, or None if that is too far."""
        held = self._held()
        owners, distances = self._search(held, X, 1)
        return _named(held, np.where(distances[:, 0] <= self._threshold(held), owners[:, 0], -1))

    def matches(self, X: Any, k: int = 5) -> tuple[np.ndarray, np.ndarray]:
        """Names and distances, rows x k, of the nearest identities, whatever the threshold.

        An identity's distance is that of its nearest sample. None and inf fill any spare places.
        """
        if not validation.whole(1)[0](k):
            raise ValueError(f"k must be an integer of 1 or more, not {k!r}.")
        held = self._held()
        owners, distances = self._search(held, X, int(k))
        return _named(held, owners), distances

    def distances(self, X: Any) -> np.ndarray:
        """Rows x identities, in the order of `names_`."""
        held, verifier = self._held(), self._fitted_verifier()
        probes, order = verifier.embed(X), np.argsort(held.owners, kind="stable")
        out = np.empty((len(probes), len(held.names)))
        points, starts = (
            held.points[order],
            np.searchsorted(held.owners[order], range(out.shape[1])),
        )
        for rows in spans(len(probes), max(1, (1 << 24) // len(points))) if held.names else []:
            out[rows] = np.minimum.reduceat(verifier._matrix(probes[rows], points), starts, axis=1)
        return out

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in super().__getstate__().items() if k != "_derived"}

    def _check_state(self) -> None:
        """Compiled code trusts what is checked here."""
        self.verifier = verifier = self.verifier_
        held = self._held()
        count, width = len(held.points), verifier.scorer.width(len(verifier._axes[0]))
        require(held.points.shape == (count, width), "samples and verifier")
        require(held.points.dtype == held.rival_sums.dtype == np.float64, "number types")
        require(held.owners.dtype == held.rivals.dtype == np.int64, "number types")
        require(held.owners.shape == held.lots.shape == (count,), "samples and owners")
        require(np.array_equal(np.unique(held.owners), range(len(held.names))), "owners and names")
        require(held.rivals.shape == held.rival_sums.shape == (len(held.probes), 1), "probes")
        require((np.diff([-1, *held.probes, count]) > 0).all(), "probes and samples")
        require(((held.rivals >= -1) & (held.rivals < len(held.names))).all(), "rivals and names")
        require(len(set(held.names)) == len(held.names), "names")
        self._contents = tuple(held._replace(points=np.ascontiguousarray(held.points)))


def _named(held: _Contents, owners: np.ndarray) -> np.ndarray:
    """The owner -1 is None."""
    names = (held.names[owner] if owner >= 0 else None for owner in owners.ravel().tolist())
    return np.fromiter(names, object, owners.size).reshape(owners.shape)
