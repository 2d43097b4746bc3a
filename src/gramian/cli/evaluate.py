"""``gramian evaluate``."""

import json
from typing import Annotated

import typer

from gramian.cli import options, output


def evaluate(
    model_path: options.ModelPath,
    data: options.DataPath,
    as_json: Annotated[bool, typer.Option("--json", help="Print the scores as JSON.")] = False,
    *,
    reading: options.Reading,
) -> None:
    """Score a model on labelled rows."""
    from gramian.io.formats import read
    from gramian.io.model_file import load_model
    from gramian.studies import evaluation

    model = load_model(model_path)
    dataset = read(data, part="test", like=model.layout, **reading.arguments())
    if reading.target is None and model.layout.target_position is None:
        output.note_target(dataset.layout)
    scores = evaluation.evaluate(model, dataset, progress=output.wants_progress())
    if as_json:
        output.say(json.dumps(scores))
    else:
        output.say_scores(scores)
