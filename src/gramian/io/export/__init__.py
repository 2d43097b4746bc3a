"""Models for other tools: ONNX and LIBSVM. See docs/export.md."""

import os
import warnings
from collections.abc import Iterable
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from gramian.io.atomic import check_output, replacing
from gramian.io.export.libsvm_files import libsvm_files
from gramian.io.export.parts import refusal, take_apart
from gramian.io.gallery_file import protect_gallery
from gramian.io.model_file import Model, load_model, save
from gramian.io.models.libsvm.beside import files_beside
from gramian.io.models.libsvm.machine import recognises

_FORMATS = {
    ".onnx": "onnx",
    ".model": "libsvm",
    ".libsvm": "libsvm",
    ".svm": "libsvm",
    ".gramian": "gramian",
}


def export(
    model: Any, path: str | os.PathLike[str], format: str | None = None, *, double: bool = False
) -> list[Path]:
    """Write a fitted model for another tool, and return the files written.

    Raises ValueError, and writes nothing, if the format cannot express the model.

    Parameters
    ----------
    model : a fitted estimator or Pipeline, or the path of a Gramian or LIBSVM model file.
    format : "onnx", "libsvm" or "gramian". By default it follows from the suffix of `path`.
    double : give an ONNX model a float64 input, even where float32 would be accurate.

    Returns
    -------
    paths : the files that were written.

    Examples
    --------
    >>> model = gramian.SVC().fit([[0.0], [1.0]], [0, 1])
    >>> [path.name for path in gramian.export(model, "svm.model", "libsvm")]
    ['svm.model']
    """
    path, inputs = Path(path), list[Path]()
    format = format or _FORMATS.get(path.suffix.lower())
    if format not in _FORMATS.values():
        raise ValueError(
            f"cannot tell the format for {path}; end its name with .onnx, .model (LIBSVM) or "
            ".gramian, or give the format as onnx, libsvm or gramian"
        )
    if double and format != "onnx":
        raise ValueError("double applies only to ONNX; leave it out")
    if format == "onnx" and find_spec("onnx") is None:
        raise ValueError("writing ONNX needs the onnx package; pip install onnx")
    if isinstance(model, str | os.PathLike):
        source = Path(model)
        inputs = [source, *(files_beside(source) if recognises(source) else ())]
    check_output(path, inputs)
    protect_gallery(path)
    model = load_model(inputs[0]) if inputs else model
    model = model if isinstance(model, Model) else Model.of(model)
    if format == "gramian":
        save(model, path)
        return [path]

    parts = take_apart(model.estimator)
    if model.layout.window:
        raise refusal("a cube's window features", "train without --window")
    if (bands := model.layout.bands) and len(bands) != model.layout.n_bands:
        warnings.warn(
            f"the exported model takes only the {len(bands)} bands in use; gramian inspect lists "
            "those to leave out",
            stacklevel=2,
        )
    files: dict[Path, Iterable[bytes]]
    if format == "onnx":
        from gramian.io.export.onnx_file import onnx_bytes

        files = {path: [onnx_bytes(model, parts, double)]}
    else:
        texts = libsvm_files(model, parts, path)
        files = {name: map(str.encode, lines) for name, lines in texts.items()}
        # An earlier model's file would be read as part of this one.
        if stale := [each for each in files_beside(path) if each not in files]:
            raise ValueError(
                f"{stale[0]} would be taken as part of {path}; remove it, or choose another name"
            )
    _write_together(files, inputs)
    return [path, *(name for name in files if name != path)]


def _write_together(files: dict[Path, Iterable[bytes]], inputs: list[Path]) -> None:
    """No file takes its name until all are safely written."""
    for path in files:
        check_output(path, inputs)
    with ExitStack() as stack:
        for path, pieces in files.items():
            file = stack.enter_context(replacing(path))
            file.writelines(pieces)
            file.flush()  # so that a full disk shows before any renaming
