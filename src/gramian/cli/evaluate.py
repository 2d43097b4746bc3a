"""``gramian evaluate``."""

import json
from pathlib import Path
from typing import Annotated

import typer

from gramian.cli import options, output


def evaluate(
    context: typer.Context,
    model_path: options.ModelPath,
    data: options.DataPath,
    as_json: Annotated[bool, typer.Option("--json", help="Print the scores as JSON.")] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Also write a report with plots.")
    ] = None,
    *,
    reading: options.Reading,
) -> None:
    """Score a model on labelled rows."""
    from gramian.io.formats import read
    from gramian.io.model_file import load_model
    from gramian.studies import evaluation

    if report is not None:
        options.check_destination(report, model_path, data, reading.labels)
    cautions = output.keep_warnings()
    model, progress = load_model(model_path), output.wants_progress()
    dataset = read(data, part="test", like=model.layout, **reading.arguments())
    if reading.target is None and model.layout.target_position is None:
        output.note_target(dataset.layout)
    if report is None:
        scores = evaluation.evaluate(model, dataset, progress=progress)
    else:
        from gramian.report.page import write_report
        from gramian.studies.findings import findings_of

        title = f"{model_path.name} on {data.name}"
        findings = findings_of(model, dataset, title=title, command=context.obj, progress=progress)
        scores = findings.outcomes[0].scores
        findings.notes[:0] = cautions
        write_report(findings, report)
        output.note(f"the report is in {report}")
    if as_json:
        output.say(json.dumps(scores))
    else:
        output.say_scores(scores)
