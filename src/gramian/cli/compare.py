"""``gramian compare``."""

import json
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gramian.cli import options, output
from gramian.estimators.table import METHODS
from gramian.studies.methods import Task, parse_methods

if TYPE_CHECKING:
    from gramian.io.dataset import Dataset


class SplitKind(StrEnum):
    AUTO = "auto"
    RANDOM = "random"
    BLOCKS = "blocks"


def compare(
    context: typer.Context,
    data: options.DataPath,
    test: Annotated[
        Path | None, typer.Option(metavar="DATA", help="Score on these rows, and split none off.")
    ] = None,
    test_labels: Annotated[
        Path | None, typer.Option(metavar="MAP", help="Score on this second label map of a cube.")
    ] = None,
    methods: Annotated[
        str | None,
        typer.Option(
            metavar="M,M", help=f"Of {', '.join(METHODS)}. By default, all that suit the data."
        ),
    ] = None,
    test_size: Annotated[
        float | None,
        typer.Option(metavar="F", help="The share of rows to hold out (0.25), or their number."),
    ] = None,
    splits: Annotated[
        int, typer.Option(metavar="N", min=1, help="Average over this many random splits.")
    ] = 1,
    split: Annotated[
        SplitKind, typer.Option(help="How to split a cube; auto is blocks if there is a --window.")
    ] = SplitKind.AUTO,
    noise: Annotated[
        bool, typer.Option("--noise", help="Also score with noise of 16 to 40 dB on the test rows.")
    ] = False,
    sizes: Annotated[
        bool, typer.Option("--sizes", help="Also train on 0.25, 5, 10 and 25% of the rows.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the results as JSON.")] = False,
    report: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE.html", help="Write a report with plots."),
    ] = None,
    scheduler: options.Scheduler = None,
    *,
    training: options.Training,
    selecting: options.Selecting,
    reading: options.Reading,
) -> None:
    """Tune several methods, and say which to use and how sure that is."""
    names = None if methods is None else parse_methods(methods)
    arguments, choices = training.arguments(), selecting.arguments()
    if report is not None:
        options.check_destination(report, data, test, test_labels, reading.labels, kind="report")
    options.connect(context, scheduler)

    from gramian.comparison import study
    from gramian.io.formats import read
    from gramian.studies import picture_features

    cautions = output.keep_warnings()
    dataset = read(data, **reading.arguments(), **choices)
    if reading.target is None:
        output.note_target(dataset.layout)
    options.check_labelled(dataset, data)
    if dataset.files is not None:
        dataset = picture_features.as_rows(dataset, arguments["image"])
        arguments["task"] = training.task or Task.CLASSIFICATION
    elif training.task is None and dataset.scene is None:
        output.note_task(dataset)
    held_out = None
    resplit = test_size is not None or splits > 1 or split != SplitKind.AUTO
    if test is not None or test_labels is not None:
        given = {**reading.arguments(), "labels": test_labels}
        if test is None:  # --target names the training map, which the same file may hold
            given["target"] = None
        held_out = _read_test(test or data, dataset, given, selecting.groups)
    elif reading.target is None and reading.labels is None and _has_test_part(data):
        if resplit:
            output.note("only the file's training part is split; its test part is not used")
        else:
            held_out = _read_test(data, dataset, reading.arguments(), selecting.groups)

    result = study.compare(
        dataset,
        methods=names,
        test=held_out,
        test_size=test_size,
        n_splits=splits,
        split=split.value,
        noise=noise,
        sizes=sizes,
        random_state=arguments.pop("seed"),
        verbose=output.wants_progress(),
        title=data.name,
        command=context.obj,
        **arguments,
    )
    for note in result.findings.notes:
        output.note(note)
    result.findings.notes.extend(dict.fromkeys(cautions))
    try:
        output.say(json.dumps(result.to_dict(), allow_nan=False) if as_json else result.to_text())
    finally:  # a closed pipe must not cost the report
        if report is not None:
            result.to_html(report)
            output.note(f"the report is in {report}")


def _has_test_part(path: Path) -> bool:
    from gramian.io.arrays.files import has_test_part
    from gramian.io.pictures.files import parts_of

    return {*parts_of(path)} > {"train"} if path.is_dir() else has_test_part(path)


def _read_test(path: Path, data: Dataset, given: dict[str, Any], groups: str | None) -> Dataset:
    from gramian.io.formats import read

    if groups is not None:
        try:
            return read(path, part="test", like=data.layout, groups=groups, **given)
        except ValueError:
            pass  # test rows need no groups, and any other fault shows again below
    return read(path, part="test", like=data.layout, **given)
