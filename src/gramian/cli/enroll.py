"""``gramian enroll``."""

from pathlib import Path
from typing import Annotated

import typer

from gramian.cli import options, output
from gramian.cli.options import option
from gramian.studies.wording.figures import counted

_METHODS = (
    "auto, cosine, mahalanobis, plda, kissme, least-squares, weighted, euclidean, logistic, svm, "
    "adaboost"
)


def enroll(
    data: options.DataPaths,
    gallery: Annotated[
        Path, typer.Option("--output", "-o", metavar="GALLERY", help="The file to make or add to.")
    ],
    name: Annotated[
        str | None,
        typer.Option("--name", metavar="NAME", help="The person, if the samples have no labels."),
    ] = None,
    train: Annotated[
        Path | None, option("DATA", "Learn to compare from these other people, not from DATA.")
    ] = None,
    verifier: Annotated[
        Path | None, option("FILE", "Use this saved verifier, or this gallery's, and fit none.")
    ] = None,
    method: Annotated[str | None, option("M", f"How to compare: {_METHODS}.")] = None,
    far: Annotated[
        float | None, option("RATE", "The share of impostors that verify may accept (0.01).")
    ] = None,
    fpir: Annotated[
        float | None, option("RATE", "The share of strangers that identify may name (0.01).")
    ] = None,
    image: Annotated[
        str | None, option("HxW", "Rows are greyscale pictures of this size, or are brought to it.")
    ] = None,
    drop: Annotated[
        str | None, option("COLUMNS", "A table's columns to leave out, such as notes,3.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, max=2**32 - 1, help="The seed of all random choices.")
    ] = None,
    *,
    reading: options.ReadingRows,
) -> None:
    """Make a gallery of people, or add to one."""
    shape = None if image is None else options.parse_shape(image)
    options.check_destination(gallery, *data, train, kind="gallery")

    from gramian.studies import enrolment, galleries

    setup = enrolment.Setup(train, verifier, method, far, fpir, shape, seed)
    given = {**reading.arguments(), "drop": options._parse_columns(drop)}
    done = enrolment.enroll(gallery, data, name, setup, **given)
    if done.created and reading.target is None:
        output.note_target(done.model.layout)
    if done.n_repeats:
        output.note(f"left out {counted(done.n_repeats, 'sample')} that the gallery already held")
    people = f"{done.n_new_people:,} new {'person' if done.n_new_people == 1 else 'people'}"
    output.say(f"Enrolled {counted(done.n_samples, 'sample')}, with {people}")
    fields = output.describe_gallery(done.model) | galleries.refusals(done.model)
    output.say_fields({**fields, "Saved to": gallery})
