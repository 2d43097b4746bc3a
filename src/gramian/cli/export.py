"""``gramian export``."""

from pathlib import Path
from typing import Annotated

import typer

from gramian.cli import options, output


def export(
    model_path: options.ModelPath,
    destination: Annotated[
        Path,
        typer.Option(
            "--output", "-o", metavar="FILE", help="An .onnx, .model (LIBSVM) or .gramian file."
        ),
    ],
    format: Annotated[
        str | None, options.option("NAME", "onnx, libsvm or gramian, whatever FILE ends with.")
    ] = None,
    double: Annotated[
        bool, typer.Option("--double", help="Give an ONNX model a float64 input.")
    ] = False,
) -> None:
    """Write a model for ONNX runtimes or LIBSVM, or a LIBSVM model as Gramian's."""
    import gramian

    for path in gramian.export(model_path, destination, format, double=double):
        output.say(f"Wrote {path}")
