"""``gramian identify``."""

from pathlib import Path
from typing import Annotated

import typer

from gramian.cli import options, output


def identify(
    gallery: options.GalleryPath,
    data: options.DataPaths,
    top: Annotated[
        int | None,
        typer.Option(metavar="K", min=1, help="Add the K nearest people, accepted or not."),
    ] = None,
    destination: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write here, not to standard output."),
    ] = None,
    key: options.Key = None,
    *,
    reading: options.ReadingRows,
) -> None:
    """Write who each row or picture is as CSV. A stranger's name is empty."""
    from gramian.io.dataset import Request
    from gramian.io.gallery_file import load_gallery
    from gramian.studies import galleries, prediction

    if destination is not None:
        options.check_destination(destination, gallery, *data, kind="table")
    model = load_gallery(gallery)
    request = Request(part="test", like=model.layout, labelled=False, id=key, **reading.arguments())
    probes = galleries.read_rows(data, request)
    columns = galleries.identification_columns(model.estimator, probes, top)
    output.write_table(destination, [prediction.with_ids(probes, columns)])
