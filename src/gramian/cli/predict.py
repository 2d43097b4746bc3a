"""``gramian predict``."""

from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from gramian.cli import options, output

_TABLE_SUFFIXES = ("", ".csv", ".txt", ".tsv", ".xlsx")


def predict(
    model_path: options.ModelPath,
    data: options.DataPaths,
    proba: Annotated[
        bool, typer.Option("--proba", help="Add a column of probabilities for each class.")
    ] = False,
    destination: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Write to a .csv, .tsv or .xlsx file. For a cube, .png, .hdr or .tif gives a map.",
        ),
    ] = None,
    key: options.Key = None,
    *,
    reading: options.Reading,
) -> None:
    """Write a prediction for each row, picture or pixel as CSV, or a cube's class map."""
    from gramian.io.dataset import Dataset, Request
    from gramian.io.formats import open_chunks
    from gramian.io.model_file import load_model
    from gramian.io.outputs.suffixes import check_suffix
    from gramian.studies import class_maps, prediction

    if reading.labels is not None:
        raise ValueError("predict takes no --labels; leave it out, or use gramian evaluate")
    if destination is not None:
        options.check_destination(destination, model_path, *data, kind=None)
    model, progress = load_model(model_path), output.wants_progress()
    request = Request(part="test", like=model.layout, labelled=False, id=key, **reading.arguments())
    chunks = open_chunks(data, request)
    found = next(chunks)
    suffix = "" if destination is None else destination.suffix.lower()
    if isinstance(found, Dataset):
        if suffix in class_maps.MAP_SUFFIXES and suffix != ".dat":
            raise ValueError(
                f"{data[0]} holds rows, and a class map needs a cube; write a .csv file"
            )
        if destination is not None:
            check_suffix(destination, "table")
        parts = prediction.chunk_columns(
            model, chain([found], chunks), proba=proba, progress=progress
        )
    elif destination is None or suffix in _TABLE_SUFFIXES:
        parts = prediction.pixel_columns(model, found, proba=proba, progress=progress)
    elif proba:
        raise ValueError(
            "a class map has no probabilities; leave out --proba, or write a .csv file"
        )
    else:
        class_maps.save_class_map(model, found, destination, progress=progress)
        return
    output.write_table(destination, parts)
