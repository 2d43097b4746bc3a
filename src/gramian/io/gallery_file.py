"""Changing a gallery's file so that nothing is lost, whoever else is changing it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from gramian.io.atomic import check_output, remove_leftovers
from gramian.io.model_file import Model, load_model, save, stored_class

if TYPE_CHECKING:
    from gramian.verification.gallery import Gallery


def load_gallery(path: str | os.PathLike[str]) -> Model:
    """The `Model` in a file whose estimator must be a `Gallery`."""
    model = load_model(path)
    if not model.is_gallery:
        raise ValueError(
            f"{path} holds a {type(model.estimator).__name__}, not a gallery; give a file that "
            "gramian enroll made, or a new name for it to make"
        )
    return model


def protect_gallery(path: Path) -> None:
    """Refuse `path` as an output if it is a gallery, whose people may be stored nowhere else."""
    if stored_class(path) == "Gallery":
        raise ValueError(
            f"{path} is a gallery, and its people would be lost; give -o another name, or add to "
            "it with gramian enroll"
        )


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait until no other process is changing `path`. Readers need no lock.

    The lock is on a hidden file beside it, since saving replaces the file itself. The system
    releases it when a process dies.
    """
    check_output(path)
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is a stream or a device; a gallery needs an ordinary file")
    path = path.resolve()
    with FileLock(path.with_name(f".{path.name}.lock")):
        remove_leftovers(path)  # They could hold people who have since been removed.
        yield


@contextmanager
def edit_gallery(path: str | os.PathLike[str]) -> Iterator[Gallery]:
    """Yield the gallery in a file, and save it if the block succeeds. Other writers wait.

    Yields
    ------
    gallery : the `Gallery` in the file.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> who = np.repeat(np.arange(30), 4)
    >>> X = rng.normal(size=(30, 16))[who] + rng.normal(0, 0.1, (120, 16))
    >>> verifier = gramian.PairVerifier("euclidean").fit(X[:80], who[:80])
    >>> gramian.save(gramian.Gallery(verifier).enroll(X[80:84], "ann"), "staff.gramian")
    >>> with edit_gallery("staff.gramian") as gallery:
    ...     gallery = gallery.enroll(X[84:88], "bo")
    >>> gramian.load("staff.gramian").names_.tolist()
    ['ann', 'bo']
    """
    Path(path).stat()  # A wrong name must not leave a lock file behind.
    with locked(Path(path)):
        model = load_gallery(path)
        yield model.estimator
        save(model, path)
