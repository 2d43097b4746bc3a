"""``gramian verify``."""

import json
from pathlib import Path
from typing import Annotated

import typer

from gramian.cli import options, output


def verify(
    gallery: Annotated[
        Path, typer.Argument(metavar="GALLERY", help="A gallery, or a saved verifier.")
    ],
    first: Annotated[Path, typer.Argument(metavar="A", help="A picture, a folder or a table.")],
    second: Annotated[
        Path, typer.Argument(metavar="B", help="As many samples as A, or any number if A has one.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print the answers as JSON.")] = False,
    *,
    reading: options.ReadingRows,
) -> None:
    """Say whether two samples are of the same person, enrolled or not."""
    from gramian.io.dataset import Request
    from gramian.io.model_file import load_model
    from gramian.studies import galleries

    model = load_model(gallery)
    galleries.verifier_of(model)
    request = Request(part="test", like=model.layout, labelled=False, **reading.arguments())
    sides = (galleries.read_rows([path], request) for path in (first, second))
    answers = galleries.verify(model, *sides)
    if as_json:
        output.say(json.dumps(answers))
        return
    threshold = _distance(answers["threshold"])
    rows = (
        [
            *(pair["a"], pair["b"], "same" if pair["same"] else "different"),
            *(_distance(pair["distance"]), threshold, output.format_share(pair["probability"])),
        ]
        for pair in answers["pairs"]
    )
    output.say_table([["A", "B", "Answer", "Distance", "Threshold", "Probability"], *rows])


def _distance(value: float | None) -> str:
    return "-" if value is None else f"{value:.4g}"
