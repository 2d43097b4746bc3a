"""``gramian train``."""

import ast
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from gramian.cli import options, output
from gramian.estimators.table import DEFAULT_METHOD, METHODS
from gramian.studies.methods import find_method

_WORDS = {"true": True, "false": False, "none": None, "inf": float("inf")}


def train(
    context: typer.Context,
    data: options.DataPath,
    model_path: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")
    ],
    method: Annotated[
        str, typer.Option(metavar="|".join(METHODS), help="The kind of model; auto blends a few.")
    ] = DEFAULT_METHOD,
    assignments: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="NAME=VALUE",
            help="Fix a setting, such as C=10; the others are tuned. Repeatable.",
        ),
    ] = None,
    scheduler: options.Scheduler = None,
    *,
    training: options.Training,
    selecting: options.Selecting,
    reading: options.Reading,
) -> None:
    """Scale, tune and train a model on a data file or a folder of pictures."""
    find_method(method)
    settings = dict(map(_parse_setting, assignments or []))
    arguments = training.arguments()
    choices = selecting.arguments()
    options.check_destination(model_path, data, reading.labels, kind="model")
    options.connect(context, scheduler)

    import gramian
    from gramian.io.dataset import listing
    from gramian.io.formats import read
    from gramian.io.model_file import save
    from gramian.studies.wording.summary import summarise

    dataset = read(data, **reading.arguments(), **choices, in_passes="auto")
    options.check_labelled(dataset, data)
    if reading.target is None:
        output.note_target(dataset.layout)
    if training.task is None and dataset.scene is None and dataset.files is None:
        output.note_task(dataset)
    start = time.perf_counter()
    model = gramian.train(dataset, method, settings, **arguments, progress=output.wants_progress())
    seconds = time.perf_counter() - start
    save(model, model_path)

    summary = summarise(model)
    for note in summary.notes:
        output.note(note)
    n_rows, n_features = dataset.X.shape
    rows = f"rows of {n_features:,} features"
    if dataset.files is not None:
        rows = f"pictures of {output.describe_pictures(model.layout)}"
    output.say(f"Trained {method} on {n_rows:,} {rows} in {seconds:.1f} s")
    output.say_fields(
        {
            "Estimator": ", then ".join(summary.steps),
            **output.describe_search(summary),
            "Classes": summary.classes and f"{len(summary.classes)}: {listing(summary.classes)}",
            "Solution": summary.solution,
            "Support vectors": summary.n_support,
            "Training error": output.format_error(model.training_error, summary.regression),
            "Saved to": model_path,
        }
    )
    output.say_members(summary)


def _parse_setting(assignment: str) -> tuple[str, Any]:
    name, _, text = (part.strip() for part in assignment.partition("="))
    if not name or not text:
        raise ValueError(f"--set takes NAME=VALUE, such as C=10, not {assignment!r}")
    if text.lower() in _WORDS:
        return name, _WORDS[text.lower()]
    try:
        return name, ast.literal_eval(text)
    except SyntaxError, TypeError, ValueError:
        return name, text
