"""The model file: a zip of manifest.json and .npy arrays. See docs/model-file.md."""

import json
import os
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, fields, replace
from functools import partial
from pathlib import Path
from tokenize import TokenError
from typing import Any, Self
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from gramian import __version__
from gramian.features.cells.spellings import differing_in_case
from gramian.io.atomic import replacing
from gramian.io.dataset import Layout
from gramian.io.models import format_1
from gramian.io.models.array_store import read_array, write_array
from gramian.io.models.libsvm.machine import recognises
from gramian.io.models.records import UnknownNameError
from gramian.io.models.values import StoreArray, decode, encode
from gramian.runtime.records import Count, Label, check_fields

FORMAT_VERSION = 2

_MANIFEST = "manifest.json"
_MAX_MANIFEST_BYTES = 2**28

# What zipfile, json, NumPy and our own checks raise on contents that make no sense.
_SIGNS_OF_DAMAGE = (
    ArithmeticError,
    AttributeError,
    BadZipFile,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    SyntaxError,
    TokenError,
    TypeError,
    ValueError,
    zlib.error,
)


class ModelFileError(ValueError):
    """A model file is damaged, is of a newer format, or is not a model file."""


@dataclass(frozen=True)
class Model:
    """A fitted estimator, and what the commands need to know about its training.

    The errors are the share of rows misclassified, or the root mean squared error in regression.
    `spellings` maps a numeric class to the way the training file wrote it, such as 1 to "+1".
    `notes` say what `train` chose around the search, whose own are in the estimator.
    """

    estimator: Any
    layout: Layout
    method: str | None = None
    n_rows: Count | None = None
    training_error: float | None = None
    validation_error: float | None = None
    spellings: dict[Label, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    # By name, so that other models do not wait for these classes to load.
    @property
    def is_gallery(self) -> bool:
        return type(self.estimator).__name__ == "Gallery"

    @property
    def is_verifier(self) -> bool:
        return type(self.estimator).__name__ == "PairVerifier"

    @classmethod
    def of(cls, estimator: Any) -> Self:
        """Wrap an estimator that was fitted in Python, where only its columns are known."""
        if isinstance(estimator, Pipeline) and hasattr(estimator[0], "first_index_"):
            return cls(estimator, Layout(None, first_index=estimator[0].first_index_))  # LIBSVM's
        names = getattr(estimator, "feature_names_in_", None)
        n_features = getattr(estimator, "n_features_in_", None)
        layout = Layout(n_features, None if names is None else list(names))
        layout = _with_types(layout, estimator)
        classes = (str(label) for label in getattr(estimator, "classes_", ()))
        layout = replace(layout, cased_labels=differing_in_case(classes) or None)
        return cls(estimator, replace(layout, image_shape=_image_shape(estimator)))


def _with_types(layout: Layout, estimator: Any) -> Layout:
    """Have files read as the estimator's `TableFeatures` read its frame, if it has any."""
    first = estimator.steps[0][1] if isinstance(estimator, Pipeline) else estimator
    table = getattr(first, "table_", first)
    if not hasattr(table, "kinds_") or (encoding := table.to_record()).is_plain:
        return layout
    kinds, unused = table.kinds_.tolist(), set(encoding.unused)
    used = list(range(len(kinds)))
    if unused and layout.feature_names:
        used = [at for at in used if at not in unused]
        names = [layout.feature_names[at] for at in used]
        # Kept columns come as a frame, which alone may lack the others.
        layout = Layout(len(used), names, kept=names)
    from gramian.features.cells.marks import MISSING

    keys = (set(map(str.lower, table.categories_.get(at, ()))) for at in used)
    marks = (sorted(own & MISSING - {""}) for own in keys)
    return replace(
        layout,
        types=["text" if at in unused else kinds[at] for at in used],
        spared_marks={index: own for index, own in enumerate(marks) if own} or None,
    )


def _image_shape(estimator: Any) -> tuple[int, ...] | None:
    """The `shape` of the image features that see an estimator's rows first, if there are any."""
    if isinstance(estimator, Pipeline):
        return _image_shape(estimator.steps[0][1])
    if not isinstance(estimator, BaseEstimator):
        return None
    if hasattr(estimator, "shape"):
        return tuple(map(int, estimator.shape))
    return _image_shape(getattr(getattr(estimator, "verifier_", estimator), "features", None))


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator, a Pipeline or a `Model` to `path`.

    Raises ValueError, and writes nothing, if the model is not fitted or holds something that is
    not plain data, such as a callable kernel.

    Examples
    --------
    >>> model = gramian.SVC().fit([[0.0], [1.0]], ["low", "high"])
    >>> gramian.save(model, "model.gramian")
    """
    if not isinstance(model, Model):
        model = Model.of(model)
    if not isinstance(model.estimator, BaseEstimator):
        raise ValueError(f"save(model, path) needs an estimator, not {type(model.estimator)}")
    check_fields(model)
    check_fields(model.layout)
    _manifest(model, lambda array: {})  # A dry run, so that a refusal comes before any writing.
    private = model.is_gallery  # it may hold biometrics
    with replacing(Path(path), private=private) as file, ZipFile(file, "w") as archive:
        manifest = _manifest(model, partial(write_array, archive))
        archive.writestr(ZipInfo(_MANIFEST), json.dumps(manifest, indent=1, allow_nan=False))


def load(path: str | os.PathLike[str]) -> Any:
    """Return the fitted estimator in a model file. None of the file's contents is run as code.

    Returns
    -------
    estimator : the fitted estimator or Pipeline.

    Examples
    --------
    >>> model = gramian.SVC().fit([[0.0], [1.0]], ["low", "high"])
    >>> gramian.save(model, "model.gramian")
    >>> gramian.load("model.gramian").predict([[0.9]]).tolist()
    ['high']
    """
    return load_model(path).estimator


def load_model(path: str | os.PathLike[str]) -> Model:
    """Return the estimator in a model file together with the record of its training.

    Returns
    -------
    model : a record like the one that `train` returns. `evaluate` and `save` take it.

    Examples
    --------
    >>> model = gramian.SVC().fit([[0.0], [1.0]], ["low", "high"])
    >>> gramian.save(model, "model.gramian")
    >>> gramian.load_model("model.gramian").layout.n_features
    1
    """
    if recognises(Path(path)):
        from gramian.io.models.libsvm.reading import read_pipeline

        return Model.of(read_pipeline(Path(path)))
    with Path(path).open("rb") as file, _explaining_failure(path), ZipFile(file) as archive:
        manifest, uses, most_uses = _read_manifest(archive), Counter[str](), 1
        if manifest["format_version"] == 1:
            manifest, most_uses = format_1.convert(manifest), format_1.MOST_USES_OF_AN_ARRAY

        def fetch(description: dict[str, Any]) -> np.ndarray:
            # Otherwise a small file could fill the memory with copies of one array.
            uses[description["file"]] += 1
            if uses[description["file"]] > most_uses:
                raise ValueError(f"{description['file']} is used twice")
            return read_array(archive, description)

        def known_fields(cls: type, group: str) -> dict[str, Any]:
            names = {item.name for item in fields(cls)} & manifest[group].keys()
            return {name: decode(manifest[group][name], fetch) for name in names}

        estimator = decode(manifest["model"], fetch)
        if not isinstance(estimator, BaseEstimator):
            raise ValueError("it holds no estimator")
        check_fields(layout := Layout(**known_fields(Layout, "layout")))
        if (layout.n_features or 0) > getattr(estimator, "n_features_in_", 0):
            raise ValueError("its layout has more features than its estimator")
        if "image_shape" not in manifest["layout"]:
            layout = replace(layout, image_shape=_image_shape(estimator))
        check_fields(model := Model(estimator, layout, **known_fields(Model, "training")))
        return model


def stored_class(path: Path) -> str | None:
    """The name of the class in a model file, without loading it. None for any other file."""
    if not path.is_file():  # reading a pipe would consume it
        return None
    with suppress(*_SIGNS_OF_DAMAGE), ZipFile(path) as archive:
        return str(_read_manifest(archive)["model"]["class"])
    return None


def _manifest(model: Model, store: StoreArray) -> dict[str, Any]:
    training = {k: v for k, v in vars(model).items() if k not in ("estimator", "layout")}
    return {
        "format": "gramian",
        "format_version": FORMAT_VERSION,
        "gramian_version": __version__,
        "layout": {name: encode(value, store, name) for name, value in vars(model.layout).items()},
        "training": {name: encode(value, store, name) for name, value in training.items()},
        "model": encode(model.estimator, store, "the model"),
    }


def _read_manifest(archive: ZipFile) -> dict[str, Any]:
    if any(entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED) for entry in archive.infolist()):
        raise ValueError("an entry is neither stored nor deflated")
    if archive.getinfo(_MANIFEST).file_size > _MAX_MANIFEST_BYTES:
        raise ValueError(f"{_MANIFEST} is larger than {_MAX_MANIFEST_BYTES} bytes")
    with archive.open(_MANIFEST) as entry:
        manifest = json.loads(entry.read(_MAX_MANIFEST_BYTES))
    if manifest["format"] != "gramian" or manifest["format_version"] < 1:
        raise ValueError(f"{_MANIFEST} describes another format")
    if manifest["format_version"] > FORMAT_VERSION:
        raise UnknownNameError(f"the newer format {manifest['format_version']}")
    return manifest


@contextmanager
def _explaining_failure(path: str | os.PathLike[str]) -> Iterator[None]:
    try:
        yield
    except UnknownNameError as error:
        raise ModelFileError(
            f"{path} uses {error}, which Gramian {__version__} cannot read; upgrade Gramian"
        ) from error
    except MemoryError as error:
        raise ModelFileError(f"{path} declares arrays too large for the memory") from error
    except _SIGNS_OF_DAMAGE as error:
        cause = f"missing: {error.args[0]}" if isinstance(error, KeyError) else error
        raise ModelFileError(
            f"{path} is damaged or is not a Gramian model file ({cause}); "
            "check the name, or copy or train the model again"
        ) from error
