"""Arguments that several commands share."""

import csv
import re
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gramian.studies.methods import Task

if TYPE_CHECKING:
    from gramian.io.dataset import Dataset

_DATA = "A table (CSV, Excel, Parquet, ARFF), arrays, svmlight, a cube or a folder of pictures"

ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")]
GalleryPath = Annotated[Path, typer.Argument(metavar="GALLERY", help="A file that enroll made.")]
DataPath = Annotated[Path, typer.Argument(metavar="DATA", help=f"{_DATA}.")]
DataPaths = Annotated[
    list[Path], typer.Argument(metavar="DATA", help=f"{_DATA}; or one or more pictures.")
]
Key = Annotated[
    str | None,
    typer.Option("--id", metavar="COLUMN", help="A table's column to copy into the output."),
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Spread the work over this trusted Dask cluster."),
]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The seed of all random choices.")]


def option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


@dataclass(frozen=True)
class ReadingRows:
    """How to read a file of rows. `arguments` gives them as `read` takes them."""

    target: Annotated[
        str | None, option("COLUMN", "The column to predict: a name, or a position from 0.")
    ] = None
    header: Annotated[
        bool | None,
        typer.Option(
            "--header/--no-header",
            help="Whether a table's first row holds names. Needed only where that is ambiguous.",
        ),
    ] = None
    encoding: Annotated[
        str | None,
        option("NAME", "A text file's encoding, if not UTF-8, UTF-16 or the Windows code page."),
    ] = None
    separator: Annotated[
        str | None,
        option("CHAR", "What separates cells, such as ';', tab or space. Needed only if in doubt."),
    ] = None
    decimal: Annotated[
        str | None, option("point|comma", "The decimal mark. Needed only where that is ambiguous.")
    ] = None
    date_order: Annotated[
        str | None,
        option("dmy|mdy", "How to read 01/02/2024. Needed only where that is ambiguous."),
    ] = None
    sheet: Annotated[
        str | None, option("NAME", "A workbook's sheet. Needed only where several have data.")
    ] = None
    first_index: Annotated[
        int | None,
        option(
            "0|1", "How an svmlight file numbers its features. Needed only where that is ambiguous."
        ),
    ] = None

    def arguments(self) -> dict[str, Any]:
        return dict(vars(self))


@dataclass(frozen=True)
class Reading(ReadingRows):
    """How to read any data file, cubes included."""

    labels: Annotated[
        Path | None,
        option("FILE", "The file of an array's labels, or a cube's map, in which 0 is unlabelled."),
    ] = None


@dataclass(frozen=True)
class Selecting:
    """What to take from a training file. A model remembers these, so other commands lack them."""

    groups: Annotated[
        str | None, option("COLUMN", "Validation keeps rows that match here together.")
    ] = None
    drop: Annotated[
        str | None, option("COLUMNS", "A table's columns to leave out, such as notes,3.")
    ] = None
    keep: Annotated[
        str | None, option("COLUMNS", "Columns to use even if they look like row identifiers.")
    ] = None
    text: Annotated[
        str | None, option("COLUMNS", "Columns to read as categories, even if they hold numbers.")
    ] = None
    classes: Annotated[
        str | None, option("LIST", "The labels to keep from a cube's map, such as 2,3,5.")
    ] = None
    drop_bands: Annotated[
        str | None, option("LIST", "A cube's bands to leave out, from 0, such as 103-107,219.")
    ] = None
    window: Annotated[
        int | None, option("N", "Add the mean spectrum of the N x N pixels around each one.")
    ] = None

    def arguments(self) -> dict[str, Any]:
        return {
            **vars(self),
            **{name: _parse_columns(getattr(self, name)) for name in ("drop", "keep", "text")},
            "classes": _parse_numbers(self.classes, "--classes"),
            "drop_bands": _parse_numbers(self.drop_bands, "--drop-bands"),
        }


@dataclass(frozen=True)
class Training:
    """How to tune. `arguments` gives them as `studies.training.train` takes them."""

    image: Annotated[
        str | None, option("HxW", "Rows are greyscale images: use their edges' directions.")
    ] = None
    spectra: Annotated[
        bool | None,
        typer.Option(
            "--spectra/--no-spectra",
            help="Whether each row is a spectrum. By default this is told from the data.",
        ),
    ] = None
    scoring: Annotated[
        str | None, option("NAME", "A scikit-learn scorer to tune for, not accuracy or r2.")
    ] = None
    max_time: Annotated[
        float | None, option("SECONDS", "End the search in time to finish in about this long.")
    ] = None
    task: Annotated[
        Task | None, typer.Option(help="By default this follows from the target's values.")
    ] = None
    class_weight: Annotated[
        str | None, option("WEIGHTS", "'balanced', or a list such as spam=5,ham=1.")
    ] = None
    seed: Seed = 0

    def arguments(self) -> dict[str, Any]:
        return {
            **vars(self),
            "image": None if self.image is None else parse_shape(self.image),
            "spectra": "auto" if self.spectra is None else self.spectra,
            "class_weight": _parse_weights(self.class_weight),
        }


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """`command` as Typer needs it: each field of a dataclass parameter is an option of its own."""
    own = signature(command).parameters
    groups: dict[str, Any] = {n: p.annotation for n, p in own.items() if is_dataclass(p.annotation)}
    expanded = [
        Parameter(item.name, Parameter.KEYWORD_ONLY, default=item.default, annotation=item.type)
        for group in groups.values()
        for item in fields(group)
    ]
    parameters = [*(p for name, p in own.items() if name not in groups), *expanded]

    @wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{item.name: given.pop(item.name) for item in fields(group)})
        command(**given)

    run.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def check_destination(path: Path, *inputs: Path | None, kind: str | None) -> None:
    """Refuse an output that cannot be written, or that would replace an input or a gallery.

    `kind` is that of `check_suffix`, or None if the caller checks the suffix itself.
    """
    from gramian.io.arrays.files import idx_labels
    from gramian.io.atomic import check_output
    from gramian.io.gallery_file import protect_gallery
    from gramian.io.outputs.suffixes import check_suffix
    from gramian.io.pictures.files import is_picture
    from gramian.io.rasters.envi import files_of
    from gramian.io.tables.folders import parts_in

    files = [file for source in inputs if source for file in files_of(source)]
    for source in filter(None, inputs):
        files += filter(None, [idx_labels(source), *parts_in(source)])
    within = any(path.resolve().is_relative_to(file.resolve()) for file in files)
    check_output(path, [path] if within and is_picture(path) else files)
    if kind != "gallery":
        protect_gallery(path)
    # A gallery that exists is changed in place, whatever its name.
    if kind is not None and not (kind == "gallery" and path.exists()):
        check_suffix(path, kind)


def connect(context: typer.Context, scheduler: str | None) -> None:
    """Use the cluster at that address, if there is one, until the command ends."""
    if scheduler is not None:
        from gramian.runtime.dask.cluster import connected

        context.with_resource(connected(scheduler))


def check_labelled(data: Dataset, path: Path) -> None:
    if data.files is not None and data.y is None:
        raise ValueError(f"{path} has no labels; put each class's pictures in a subfolder")


def parse_shape(text: str) -> tuple[int, int]:
    if not (sides := re.fullmatch(r"([1-9]\d*)[xX]([1-9]\d*)", text)):
        raise ValueError(f"--image takes the height and width, such as 28x28, not {text!r}")
    return int(sides[1]), int(sides[2])


def _parse_columns(text: str | None) -> list[str] | None:
    """A row of CSV, so that a name with a comma can be given in quotes."""
    return None if text is None else next(csv.reader([text], skipinitialspace=True), [])


def _parse_numbers(text: str | None, flag: str) -> list[int] | None:
    if text is None:
        return None
    numbers: list[int] = []
    for item in text.split(","):
        ends = re.fullmatch(r"\s*(\d+)\s*(?:-\s*(\d{1,6})\s*)?", item)
        if not ends or not (run := range(int(ends[1]), int(ends[2] or ends[1]) + 1)):
            raise ValueError(f"{flag} takes numbers and rising ranges, as in 2,5-8, not {text!r}")
        numbers.extend(run)
    return numbers


def _parse_weights(text: str | None) -> str | dict[str, float] | None:
    if text is None or text == "balanced":
        return text
    pairs = (item.rsplit("=", 1) for item in text.split(","))
    try:
        return {label.strip(): float(weight) for label, weight in pairs}
    except ValueError:
        raise ValueError(
            f"--class-weight takes 'balanced' or a list such as spam=5,ham=1, not {text!r}"
        ) from None
