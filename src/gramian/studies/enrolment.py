"""Making a gallery's file, and adding and removing people, as ``gramian enroll`` does."""

import os
import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

import gramian
from gramian.io.dataset import Dataset, Layout, Request, listing
from gramian.io.gallery_file import edit_gallery, load_gallery, locked
from gramian.io.model_file import Model, load_model, save
from gramian.io.pictures.files import layout_of, reshaped, with_pictures
from gramian.studies.galleries import already_held, as_enrolled, names_of, read_rows, verifier_of
from gramian.verification.gallery import Gallery
from gramian.verification.verifier import PairVerifier

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Setup:
    """How to make a new gallery. None is the default.

    An existing gallery takes a new `fpir`, and must already agree with whatever else is given.

    The verifier is read from the file `verifier`, or is fitted on the people in `train`, or else
    on the enrolled, afresh at every change.
    `image` is the (height, width) of rows that are greyscale pictures.
    """

    train: Path | None = None
    verifier: Path | None = None
    method: str | None = None
    far: float | None = None
    fpir: float | None = None
    image: tuple[int, int] | None = None
    seed: int | None = None


@dataclass(frozen=True)
class Enrolment:
    """What `enroll` did. `n_repeats` samples were left out because the gallery held them."""

    model: Model
    created: bool
    n_samples: int
    n_new_people: int
    n_repeats: int


def enroll(
    path: PathLike,
    sources: PathLike | Sequence[PathLike],
    name: str | None = None,
    setup: Setup | None = None,
    **reading: Any,
) -> Enrolment:
    """Add the samples in a file, a folder or several pictures to the gallery at `path`, or make it.

    `name` is the person, where the samples have no labels. `reading` has options of
    `gramian.read`. Concurrent calls take turns, and one that fails changes nothing.

    Returns
    -------
    enrolment : a record of the gallery's `model`, whether it was `created`, and the counts
        `n_samples`, `n_new_people` and `n_repeats`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> who = np.repeat(np.arange(30), 4)
    >>> X = rng.normal(size=(30, 16))[who] + rng.normal(0, 0.1, (120, 16))
    >>> np.savez("people.npz", X=X, y=who)
    >>> enroll("staff.gramian", "people.npz").n_new_people
    30
    """
    path, setup, request = Path(path), setup or Setup(), Request(**reading)
    paths = [Path(sources)] if isinstance(sources, str | os.PathLike) else list(map(Path, sources))
    _check_request(setup, name)
    for source in paths:
        if source != Path("-"):
            source.stat()
    with locked(path):
        created, data = not path.exists(), None
        if not created:
            model = load_gallery(path)
            _check_agreement(model, setup, request, f"{path} already exists")
        else:
            model, data = _start(paths, name, setup, request)
        data = data or read_rows(paths, replace(request, like=model.layout))
        gallery, n_people = model.estimator, len(model.estimator)
        gallery.fpir = setup.fpir or gallery.fpir
        names = as_enrolled(gallery, _names(data, name))
        n_samples = _add(gallery, data.X, names)
        if n_samples or setup.fpir:
            save(model, path)
    return Enrolment(model, created, n_samples, len(gallery) - n_people, len(names) - n_samples)


def remove(path: PathLike, names: Iterable[str]) -> Gallery:
    """Erase people from the gallery at `path`: all of them or, if one is unknown, none.

    Returns
    -------
    gallery : the `Gallery` as it was saved.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> who = np.repeat(np.arange(30), 4)
    >>> X = rng.normal(size=(30, 16))[who] + rng.normal(0, 0.1, (120, 16))
    >>> np.savez("people.npz", X=X, y=who)
    >>> enrolment = enroll("staff.gramian", "people.npz")
    >>> len(remove("staff.gramian", ["7", "8"]))
    28
    """
    with edit_gallery(path) as gallery:
        leaving = as_enrolled(gallery, list(dict.fromkeys(map(str, names))))
        if unknown := [name for name in leaving if name not in gallery]:
            raise ValueError(
                f"{path} holds nobody named {listing(unknown)}, so nothing was removed; "
                f"it holds {listing(gallery.names_) or 'nobody'}"
            )
        gallery.remove(*leaving)
    return gallery


def _check_request(setup: Setup, name: str | None) -> None:
    if setup.train is not None and setup.verifier is not None:
        raise ValueError("--verifier is fitted already; leave out --train or --verifier")
    for flag, rate in ("--far", setup.far), ("--fpir", setup.fpir):
        if rate is not None and not 0 < rate < 1:
            raise ValueError(f"{flag} is a share between 0 and 1, such as 0.01, not {rate:g}")
    if name is not None and not name.strip():
        raise ValueError("--name is empty, as a stranger's is; give the person's name")


def _start(
    paths: list[Path], name: str | None, setup: Setup, request: Request
) -> tuple[Model, Dataset | None]:
    """An empty gallery, and the samples to enrol if they had to be read for it."""
    if setup.verifier is not None:
        model = load_model(setup.verifier)
        model = Model(verifier_of(model), model.layout, n_rows=model.n_rows)
        fixed = replace(setup, verifier=None)
        _check_agreement(model, fixed, request, f"{setup.verifier} is fitted already")
    elif setup.train is not None:
        model = fit_verifier(others := _read_first([setup.train], setup, request), setup)
        model = replace(model, layout=replace(model.layout, checksum=_checksum(others)))
    elif name is not None:
        raise ValueError(
            "a new gallery learns to tell people apart from several of them, and --name gives "
            "one; add --train DATA or --verifier FILE, or check the gallery's name"
        )
    else:
        model = _new_verifier(data := _read_first(paths, setup, request), setup)
        return replace(model, estimator=Gallery(model.estimator, learn=True)), data
    return replace(model, estimator=Gallery(model.estimator)), None


def fit_verifier(data: Dataset, setup: Setup) -> Model:
    """A verifier of the identities in `data`. Grey pictures pass through `PhotoFeatures`."""
    model = _new_verifier(data, setup)
    model.estimator.fit(data.X, names_of(data))
    return replace(model, n_rows=data.X.shape[0])


def _new_verifier(data: Dataset, setup: Setup) -> Model:
    names_of(data)  # It refuses data without names.
    shape = setup.image or data.layout.image_shape
    features = gramian.PhotoFeatures(shape) if shape and len(shape) == 2 else None
    given = _given(method=setup.method, far=setup.far, random_state=setup.seed)
    verifier = PairVerifier(features=features, **given)
    return Model(verifier, with_pictures(data, setup.image))


def _read_first(paths: list[Path], setup: Setup, request: Request) -> Dataset:
    """Read the data that set a gallery's layout."""
    if setup.image is not None and paths[0].is_dir():
        request = replace(request, like=layout_of(setup.image))
    data = read_rows(paths, request)
    if data.files is None or data.layout.image_shape is None:
        return data
    return reshaped(data, data.layout.image_shape[:2])


def _given(**values: Any) -> Mapping[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _checksum(data: Dataset) -> int:
    values = data.X.data if sparse.issparse(data.X) else data.X
    return zlib.crc32(np.ascontiguousarray(values).data)


def _check_agreement(model: Model, setup: Setup, request: Request, fact: str) -> None:
    """Refuse what would be ignored. What is true already passes, so a command can be repeated."""
    verifier, layout = verifier_of(model), model.layout
    held: dict[str, tuple[Any, ...]] = {
        "method": (verifier.method_, verifier.method),
        "far": (verifier.far,),
        "image": (layout.image_shape,),
        "seed": (verifier.random_state,),
    }
    flags = [name for name, own in held.items() if getattr(setup, name) not in (None, *own)]
    if setup.verifier is not None:
        other = verifier_of(load_model(setup.verifier))
        if (other.method_, other.threshold_) != (verifier.method_, verifier.threshold_):
            flags.append("verifier")
    if setup.train is not None and not _was_fitted_on(layout, setup, request):
        flags.append("train")
    if flags:
        listed = ", ".join(f"--{flag}" for flag in flags)
        raise ValueError(
            f"{fact}, with another {listed}, and keeps its settings; leave out {listed}, or "
            "make a new gallery from the data"
        )


def _was_fitted_on(layout: Layout, setup: Setup, request: Request) -> bool:
    if layout.checksum is None or setup.train is None:
        return False
    return layout.checksum == _checksum(_read_first([setup.train], setup, request))


def _names(data: Dataset, name: str | None) -> np.ndarray:
    if name is None:
        if data.y is None:
            raise ValueError(
                "the samples have no names; pass --name NAME, or give a table with a column of "
                "names, or a folder with a subfolder for each person"
            )
        names = names_of(data)
        if blank := [row for row, text in enumerate(names) if not text.strip()]:
            raise ValueError(f"the name in row {blank[0]} (counting from 0) is empty; fill it in")
        return names
    if data.y is not None and (own := set(names_of(data))) != {name}:
        raise ValueError(
            f"the samples have names of their own ({listing(sorted(own), 3)}); leave out --name, "
            "or give one person's samples with no subfolders and no column of names"
        )
    return np.full(data.X.shape[0], name, dtype=object)


def _add(gallery: Gallery, X: Any, names: np.ndarray) -> int:
    """Enrol the rows that the gallery does not hold under the same name, and count them."""
    numbers = {name: number for number, name in enumerate(gallery.names_)}
    new = ~already_held(gallery, X, np.array([numbers.get(name, -1) for name in names]))
    if new.any():
        gallery.enroll(X if new.all() else X[new], names[new])
    return int(new.sum())
