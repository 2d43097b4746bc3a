"""``gramian evaluate``."""

import json
from pathlib import Path
from typing import Annotated, Any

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
    groups: Annotated[
        str | None,
        options.option("COLUMN", "Rows that match here err together. By default, as in training."),
    ] = None,
    *,
    reading: options.Reading,
) -> None:
    """Score a model, a gallery or a verifier on labelled rows."""
    from gramian.io.formats import read
    from gramian.io.model_file import load_model
    from gramian.studies import evaluation

    if report is not None:
        options.check_destination(report, model_path, data, reading.labels, kind="report")
    cautions = output.keep_warnings()
    model, progress = load_model(model_path), output.wants_progress()
    # By name, so that other models need not wait for those classes to load.
    recognises = type(model.estimator).__name__ in ("Gallery", "PairVerifier")
    passes: Any = False if recognises else "auto"
    asked: dict[str, Any] = reading.arguments() | {"groups": groups, "in_passes": passes}
    dataset = read(data, part="test", like=model.layout, **asked)
    options.check_labelled(dataset, data)
    if reading.target is None and model.layout.target_position is None:
        output.note_target(dataset.layout)
    title = f"{model_path.name} on {data.name}"
    if recognises:
        from gramian.studies.recognition import recognise

        found = recognise(model, dataset, progress=progress)
        scores = found.scores
        if report is not None:
            from gramian.studies.wording.recognition_report import write_recognition_report

            write_recognition_report(
                found, report, title=title, command=context.obj, notes=cautions
            )
    elif report is None:
        scores = evaluation.evaluate(model, dataset, progress=progress)
    else:
        from gramian.report.page import write_report
        from gramian.studies.wording.findings import findings_of

        findings = findings_of(model, dataset, title=title, command=context.obj, progress=progress)
        scores = findings.outcomes[0].scores
        findings.notes[:0] = cautions
        write_report(findings, report)
    if report is not None:
        output.note(f"the report is in {report}")
    if as_json:
        output.say(json.dumps(scores))
    elif recognises:
        _say_recognition(scores)
    else:
        output.say_scores(scores)


def _say_recognition(scores: dict[str, Any]) -> None:
    from gramian.studies.wording.recognition import (
        SCORE_HEADER,
        answer,
        facts,
        gallery_rows,
        verifier_rows,
    )

    output.say(f"{answer(scores)}\n")
    rows = gallery_rows(scores) + verifier_rows(scores)
    output.say_table([SCORE_HEADER, *rows])
    output.say("")
    output.say_fields(facts(scores))
    if confusions := scores.get("confusions"):
        output.say("\nCommonest wrong names")
        output.say_fields({output.name_confusion(pair): pair["rows"] for pair in confusions}, "  ")
