"""``gramian predict``."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from gramian.cli import options, output

_TEXT_SUFFIXES = ("", ".csv", ".txt")


def predict(
    model_path: options.ModelPath,
    data: options.DataPath,
    proba: Annotated[
        bool, typer.Option("--proba", help="Add a column of probabilities for each class.")
    ] = False,
    destination: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write here, not to standard output. For a cube, .png, .hdr or .tif gives a map.",
        ),
    ] = None,
    *,
    reading: options.Reading,
) -> None:
    """Write a prediction for each row or pixel as CSV, or a cube's class map."""
    from gramian.io.atomic import replacing
    from gramian.io.dataset import Dataset, Request
    from gramian.io.formats import open_data
    from gramian.io.model_file import load_model
    from gramian.io.predictions import write_csv
    from gramian.studies import class_maps, prediction

    if reading.labels is not None:
        raise ValueError("predict takes no --labels; leave it out, or use gramian evaluate")
    if destination is not None:
        options.check_destination(destination, model_path, data)
    model, progress = load_model(model_path), output.wants_progress()
    request = Request(part="test", like=model.layout, labelled=False, **reading.arguments())
    found = open_data(data, request)
    suffix = "" if destination is None else destination.suffix.lower()
    if isinstance(found, Dataset):
        if suffix in class_maps.MAP_SUFFIXES and suffix != ".dat":
            raise ValueError(f"{data} holds rows, and a class map needs a cube; write a .csv file")
        parts = iter(
            [prediction.prediction_columns(model, found.X, proba=proba, progress=progress)]
        )
    elif destination is None or suffix in _TEXT_SUFFIXES:
        parts = prediction.pixel_columns(model, found, proba=proba, progress=progress)
    elif proba:
        raise ValueError(
            "a class map has no probabilities; leave out --proba, or write a .csv file"
        )
    else:
        class_maps.save_class_map(model, found, destination, progress=progress)
        return
    with nullcontext(sys.stdout.buffer) if destination is None else replacing(destination) as file:
        for number, columns in enumerate(parts):
            write_csv(file, columns, header=number == 0)
        file.flush()
