"""Asking a gallery who a row is, and a verifier whether two rows are one person."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gramian.io.dataset import Dataset, Request
from gramian.io.formats import open_all
from gramian.io.model_file import Model
from gramian.io.text.labels import integers_if_whole
from gramian.studies.columns import require_vectors
from gramian.studies.wording.figures import counted

if TYPE_CHECKING:
    from gramian.verification.gallery import Gallery
    from gramian.verification.verifier import PairVerifier

# A row's point depends on the rows that are multiplied with it, by at most this share.
_ROUNDING = 1e-5


def read_rows(paths: Sequence[Path], request: Request) -> Dataset:
    """One file or folder, or several pictures. A cube is refused."""
    found = open_all(paths, replace(request, keys_are_labels=True))
    if not isinstance(found, Dataset):
        raise ValueError(
            f"{paths[0]} holds a cube, not one row a sample; give a table of vectors or pictures"
        )
    return require_vectors(found)


def names_of(data: Dataset) -> np.ndarray:
    """The identities as text, the same from any format: 7, 7.0 and "7" are "7", but not "007"."""
    if data.y is None:
        where = "a subfolder for each person" if data.files is not None else "a column of names"
        raise ValueError(f"the data do not say who is who; give them {where}")
    y = integers_if_whole(data.y) if data.y.dtype.kind == "f" else data.y
    names = list(map(str, y.tolist()))
    if data.y_written is not None:
        whole = y.dtype.kind == "i"
        pairs = zip(names, data.y_written, strict=True)
        names = [name if whole and "." in written else written for name, written in pairs]
    return np.array(names, dtype=object)


def as_enrolled(gallery: Gallery, names: Sequence[str] | np.ndarray) -> np.ndarray:
    """Names in text as the gallery holds them, which may be numbers if Python enrolled them."""
    held = np.asarray(gallery.names_, dtype=object).tolist()
    whole = {f"{name:.0f}": name for name in held if isinstance(name, float) and name.is_integer()}
    known = whole | {str(name): name for name in held}
    numbered = bool(held) and all(isinstance(name, int) for name in held)

    def new(name: str) -> Any:
        return int(name) if numbered and name.isdecimal() and str(int(name)) == name else name

    return np.array([known[name] if name in known else new(name) for name in names], dtype=object)


def already_held(gallery: Gallery, X: Any, owners: np.ndarray) -> np.ndarray:
    """A mask of the rows that the gallery holds for their `owners`: places in `names_`, or -1."""
    held, held_owners = gallery.samples_
    repeated, rows = np.zeros(len(owners), bool), np.flatnonzero(owners >= 0)
    if not len(rows):
        return repeated
    points = gallery.verifier_.embed(X[rows])
    # Complex keys sort by owner and then along one direction, which puts a row beside its twin.
    direction = np.random.default_rng(0).normal(size=points.shape[1])
    keys = held_owners + 1j * (held @ direction)
    order = np.argsort(keys)
    places = np.searchsorted(keys[order], owners[rows] + 1j * (points @ direction))
    # Rows far from the origin are no copies merely because they differ in late digits.
    spread = np.ptp(held[:: len(held) // 1000 + 1], axis=0).max() or np.inf
    slack = _ROUNDING * np.minimum(np.abs(points).max(axis=1), spread)
    for side in places - 1, places:
        twins = order[np.clip(side, 0, len(order) - 1)]
        alike = np.abs(held[twins] - points).max(axis=1) <= slack
        repeated[rows] |= alike & (held_owners[twins] == owners[rows])
    return repeated


def verifier_of(model: Model) -> PairVerifier:
    """The verifier that a model is, or that its gallery uses."""
    if not (model.is_gallery or model.is_verifier):
        raise ValueError(
            f"the file holds a {type(model.estimator).__name__}, which cannot compare two samples; "
            "give a gallery that gramian enroll made, or a saved PairVerifier"
        )
    return model.estimator.verifier_ if model.is_gallery else model.estimator


def identification_columns(
    gallery: Gallery, data: Dataset, top: int | None = None
) -> dict[str, Sequence[Any]]:
    """The columns of ``gramian identify``. A stranger's prediction is empty.

    `top` adds that many nearest people, whether or not they are near enough to be accepted.
    """
    if not len(gallery):
        raise ValueError("the gallery is empty; add people with gramian enroll")
    count = min(top or 1, len(gallery))
    names, distances = gallery.matches(require_vectors(data).X, k=count)
    accepted = distances[:, 0] <= gallery.threshold_
    columns: dict[str, Any] = {} if data.files is None else {"file": data.files}
    columns["prediction"] = np.where(accepted, names[:, 0], "")
    columns["distance"] = distances[:, 0]
    for rank in range(count if top else 0):
        columns[f"match_{rank + 1}"] = np.where(np.isinf(distances[:, rank]), "", names[:, rank])
        columns[f"distance_{rank + 1}"] = distances[:, rank]
    return columns


def verify(model: Model, first: Dataset, second: Dataset) -> dict[str, Any]:
    """Compare two data sets row by row, or a single row with each row of the other.

    A pair names its samples "a" and "b" by their files, or else by their rows, counting from 0.
    """
    verifier, sizes = verifier_of(model), (first.X.shape[0], second.X.shape[0])
    if sizes[0] != sizes[1] and 1 not in sizes:
        raise ValueError(
            f"A has {counted(sizes[0], 'sample')} and B has {sizes[1]:,}; give as many of each to "
            "compare them in order, or a single one to compare with many"
        )
    samples, labels = (first.X, second.X), []
    for data, size in zip((first, second), sizes, strict=True):
        rows = np.arange(max(sizes)) % size
        labels.append((rows if data.files is None else data.files[rows]).tolist())
    distances = verifier.distance(*samples)
    columns = {
        "a": labels[0],
        "b": labels[1],
        "same": verifier._accepts(distances).tolist(),
        "distance": list(map(finite, distances.tolist())),
        "probability": verifier._probabilities(distances).tolist(),
    }
    pairs = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return {"threshold": finite(verifier.threshold_), "far": verifier.far, "pairs": pairs}


def finite(distance: float) -> float | None:
    """JSON has no infinity."""
    return float(distance) if np.isfinite(distance) else None


def refusals(model: Model) -> dict[str, str]:
    """The fields of a summary that say why nothing is accepted, where that is so."""
    fields = {}
    if verifier_of(model).threshold_ == -np.inf:
        fields["Verify accepts"] = "no pair, since the samples give no safe threshold"
    if model.is_gallery and len(model.estimator):
        threshold, note = model.estimator._verdict()
        if threshold == -np.inf:
            fields["Identify accepts"] = note
    return fields
