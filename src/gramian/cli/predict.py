"""``gramian predict``."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from gramian.cli import options, output


def predict(
    model_path: options.ModelPath,
    data: options.DataPath,
    proba: Annotated[
        bool, typer.Option("--proba", help="Add a column of probabilities for each class.")
    ] = False,
    destination: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write here, not to standard output."),
    ] = None,
    *,
    reading: options.Reading,
) -> None:
    """Write a prediction for each row, as CSV."""
    from gramian.io.atomic import check_output, replacing
    from gramian.io.formats import read
    from gramian.io.model_file import load_model
    from gramian.io.predictions import write_csv
    from gramian.studies.prediction import prediction_columns

    if destination is not None:
        check_output(destination, [model_path, data])
    model = load_model(model_path)
    dataset = read(data, part="test", like=model.layout, labelled=False, **reading.arguments())
    columns = prediction_columns(model, dataset.X, proba=proba, progress=output.wants_progress())
    with nullcontext(sys.stdout.buffer) if destination is None else replacing(destination) as file:
        write_csv(file, columns)
        file.flush()
