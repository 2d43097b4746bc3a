"""`Gallery`: who is this, if anyone?"""

import threading
import warnings
from copy import copy
from typing import Annotated, Any, Self

import numpy as np

from gramian.estimators import validation
from gramian.estimators.fitted import Fitted, Recorded
from gramian.runtime.records import array_of, require
from gramian.runtime.threads import Workers
from gramian.verification import relearning
from gramian.verification.contents import Contents
from gramian.verification.inputs import RATE, as_names, lack_of_pairs, number_names
from gramian.verification.nearest import Nearest, find_nearest
from gramian.verification.open_set import Verdict, find_threshold, first_format_threshold
from gramian.verification.verifier import PairVerifier

_RULES = {
    "fpir": RATE,
    "verifier": (lambda v: isinstance(v, PairVerifier), "a PairVerifier"),
    "learn": validation.FLAG,
}
_CANNOT_FORGET = {
    False: "The samples are removed, but the verifier was fitted on them and is not fitted again, "
    "so it keeps a likeness of them. To erase that too, make the gallery again from the others' "
    "samples, with gramian enroll or learn=True.",
    True: "The samples are removed, but this gallery is from an earlier release and cannot forget "
    "what its verifier learnt. If that was fitted on them, a likeness can still be recovered. To "
    "erase it, enroll the others' samples in a new gallery, and delete this file.",
}
_EDITING = threading.Lock()  # not a gallery's own, since a lock cannot be copied or pickled


class GalleryRecord(Fitted):
    verifier_: PairVerifier
    contents: Contents
    # With `learn`, the samples as the verifier's `features` give them.
    features: Annotated[np.ndarray, array_of("biuf", 2)] | None = None
    # The rate at which the threshold of a format 1 file holds, until the gallery changes.
    first_format_fpir: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        verifier, (count, width) = self.verifier_.to_record(), self.contents.points.shape
        n_features = len(verifier.axes.mean)
        require(self.n_features_in_ == verifier.n_features_in_, "rows and verifier")
        require(width == verifier.scorer.width(n_features), "samples and verifier")
        if self.features is not None:
            require(self.features.shape == (count, n_features), "samples and features")


class Gallery(Recorded):
    """Enrolled identities, and a threshold at which few strangers pass for one of them.

    Parameters
    ----------
    verifier : PairVerifier
        Without `learn` it must be fitted, and stays as it was at the first enrolment.
    fpir : float
        The false-positive identification rate not to exceed: the share of strangers given a name.
    learn : bool
        Fit a copy of the verifier on the enrolled, afresh at every change, so that nothing of a
        removed identity remains. The gallery then keeps each sample's features.

    Attributes
    ----------
    names_, counts_
        The identities in the order of enrolment, and how many samples each has.
    samples_ : two arrays
        Each sample as the verifier's `embed` gives it, and its identity's place in `names_`.
    threshold_ : float
        It follows every change. It is minus infinity if none is safe, and nobody is then named.
    verifier_ : PairVerifier

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> who = np.repeat(np.arange(30), 4)
    >>> X = rng.normal(size=(30, 16))[who] + rng.normal(0, 0.1, (120, 16))
    >>> verifier = gramian.PairVerifier("euclidean").fit(X[:80], who[:80])
    >>> gallery = gramian.Gallery(verifier, fpir=0.3).fit(X[80::2], who[80::2])
    >>> gallery.identify(X[[81, 0]]).tolist()
    [20, None]
    """

    _search_parameters = ("verifier",)  # `verifier_` is what is saved
    record_type = GalleryRecord
    _contents: Contents

    def __init__(self, verifier: PairVerifier, fpir: float = 0.01, *, learn: bool = False) -> None:
        self.verifier, self.fpir, self.learn = verifier, fpir, learn

    def __sklearn_is_fitted__(self) -> bool:
        return "_contents" in vars(self)

    def _held(self) -> Contents:
        validation.check_parameters(self, _RULES)
        if self.__sklearn_is_fitted__():
            return self._contents
        return Contents.of([], np.empty((0, 0)), np.empty(0, np.int64))

    def _fitted_verifier(self) -> PairVerifier:
        verifier: PairVerifier = vars(self).get("verifier_", self.verifier)
        if not hasattr(verifier, "threshold_"):
            raise ValueError(
                "The gallery's verifier is not fitted. Pass PairVerifier().fit(X, identities), "
                "or enrol with learn=True."
            )
        return verifier

    def fit(self, X: Any, names: Any) -> Self:
        """Enrol just these.

        Returns
        -------
        self : this gallery.
        """
        self.__dict__ = type(self)(**self.get_params(deep=False)).enroll(X, names).__dict__
        return self

    def enroll(self, X: Any, names: Any) -> Self:
        """Add samples, of new identities or of known ones. One name may serve all the rows.

        Returns
        -------
        self : this gallery.
        """
        with _EDITING:
            old, begun = self._held(), self.__sklearn_is_fitted__()
            if self._learns() and not begun:
                verifier, rows = relearning.begin(self.verifier, X)
            else:
                rows = (verifier := copy(self._fitted_verifier()))._rows(X)
            known = {name: number for number, name in enumerate(old.names)}
            owners = number_names(as_names(names, len(rows), "names"), known)
            if not self.learn:
                verifier._foreign(rows)
                grown = old.plus(list(known), verifier._points(rows), owners)
                self._change(verifier, grown, len(old.points))
            elif not begun and (lack := lack_of_pairs(owners)):
                raise ValueError(lack)
            else:
                kept = rows.copy() if not begun else np.vstack((vars(self)["_features"], rows))
                self._relearn(verifier, list(known), kept, np.concatenate((old.owners, owners)))
                self.verifier_._foreign(rows)
        return self

    def remove(self, *names: Any) -> Self:
        """Forget identities and all their samples: all of them or, if one is unknown, none.

        A warning says if a verifier that is not fitted again has learnt from them.

        Returns
        -------
        self : this gallery.
        """
        with _EDITING:
            old = self._held()
            if not names:
                raise ValueError("Give the names to remove.")
            if unknown := [name for name in names if name not in old.names]:
                raise ValueError(f"{unknown[0]!r} is not enrolled.")
            gone = np.isin(np.arange(len(old.names)), list(map(old.names.index, names)))
            shrunk, leaving, verifier = old.without(gone), gone[old.owners], self.verifier_
            if self._learns():
                self._relearn(
                    verifier, shrunk.names, vars(self)["_features"][~leaving], shrunk.owners
                )
                return self
            if verifier._is_first_format or verifier._learnt_from(old.points[leaving]):
                warnings.warn(_CANNOT_FORGET[verifier._is_first_format], stacklevel=2)
            self._change(verifier, shrunk, len(shrunk.points))
        return self

    def _learns(self) -> bool:
        if self.__sklearn_is_fitted__() and self.learn != (vars(self).get("_features") is not None):
            raise ValueError("learn cannot change after the first enrolment. Make a new gallery.")
        return self.learn

    def _relearn(
        self, verifier: PairVerifier, names: list[Any], rows: np.ndarray, owners: np.ndarray
    ) -> None:
        verifier = relearning.relearnt(verifier, rows, owners)
        self._change(verifier, Contents.of(names, verifier._points(rows), owners), 0, rows)

    def _change(
        self, verifier: PairVerifier, held: Contents, n_met: int, rows: np.ndarray | None = None
    ) -> None:
        """In one step, so that another thread never meets one verifier with another's points."""
        self.__dict__ = self.get_params(deep=False) | {
            "verifier_": verifier,
            "n_features_in_": verifier.n_features_in_,
            "_contents": held.with_rivals(verifier, self.fpir, n_met),
            "_features": rows,
        }

    def _snapshot(self) -> Self:
        """The gallery as it is, whatever another thread does to it."""
        frozen = object.__new__(type(self))
        frozen.__dict__ = self.__dict__
        return frozen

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
        threshold, note = self._snapshot()._verdict()
        if note:
            warnings.warn(note, stacklevel=2)
        return threshold

    def _verdict(self) -> Verdict:
        if not (held := self._held()).names:
            return Verdict(-np.inf)
        kept: dict[float, Verdict] = held.verdicts
        if self.fpir not in kept:
            unchanged = vars(self).get("_first_format_fpir") == self.fpir
            find = first_format_threshold if unchanged else find_threshold
            kept[self.fpir] = find(held, self.verifier_, float(self.fpir))
        return kept[self.fpir]

    def _search(self, X: Any, k: int) -> tuple[np.ndarray, np.ndarray]:
        held, verifier = self._held(), self._fitted_verifier()
        probes, foreign = verifier._embed_checked(X)
        found = Nearest.nobody(len(probes), k)
        with Workers(verifier.n_jobs) as workers:
            find_nearest(verifier.scorer, probes, held.points, held.owners, found, workers)
        found.owners[foreign], found.sums[foreign] = -1, np.inf
        return found.owners, verifier.scorer.finish(found.sums)

    def identify(self, X: Any) -> np.ndarray:
        """For each row the name of the nearest identity, or None if that is too far.

        Returns
        -------
        names : ndarray of shape (n_samples,), of objects
        """
        owners, distances = (now := self._snapshot())._search(X, 1)
        return _named(now._held(), np.where(distances[:, 0] <= now.threshold_, owners[:, 0], -1))

    def matches(self, X: Any, k: int = 5) -> tuple[np.ndarray, np.ndarray]:
        """Names and distances, rows x k, of the nearest identities, whatever the threshold.

        An identity's distance is that of its nearest sample. None and inf fill any spare places,
        and all those of a row that the verifier refuses, such as an uncropped photo.

        Returns
        -------
        names, distances : ndarray of shape (n_samples, k), the nearest first
        """
        if not validation.whole(1)[0](k):
            raise ValueError(f"k must be an integer of 1 or more, not {k!r}.")
        owners, distances = (now := self._snapshot())._search(X, int(k))
        return _named(now._held(), owners), distances

    def distances(self, X: Any) -> np.ndarray:
        """Rows x identities, in the order of `names_`.

        Returns
        -------
        distances : ndarray of shape (n_samples, n_identities)
        """
        verifier = (now := self._snapshot())._fitted_verifier()
        probes, foreign = verifier._embed_checked(X)
        out = now._held().distances(verifier, probes)
        out[foreign] = np.inf
        return out

    @classmethod
    def from_record(cls, record: GalleryRecord, **parameters: Any) -> Self:
        gallery = super().from_record(record, **parameters | {"verifier": record.verifier_})
        validation.check_parameters(gallery, _RULES)
        gallery._learns()
        return gallery


def _named(held: Contents, owners: np.ndarray) -> np.ndarray:
    """The owner -1 is None."""
    names = (held.names[owner] if owner >= 0 else None for owner in owners.ravel().tolist())
    return np.fromiter(names, object, owners.size).reshape(owners.shape)
