"""Results go to standard output; notes and progress go to standard error."""

import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext, suppress
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gramian.io.atomic import naming_failure, replacing
from gramian.studies.wording.figures import format_interval, format_number, format_table

if TYPE_CHECKING:
    from gramian.io.dataset import Dataset, Layout
    from gramian.io.model_file import Model
    from gramian.studies.wording.summary import Summary

_STANDARD_OUTPUT = "standard output"


def say(text: str) -> None:
    # Flushed here so that a closed pipe is met while Typer can still end quietly.
    with naming_failure(_STANDARD_OUTPUT):
        print(text, flush=True)


def note(text: str, kind: str = "note") -> None:
    with suppress(OSError):  # a note that nobody can read must not cost the work
        print(f"{kind}: {' '.join(text.split())}", file=sys.stderr, flush=True)


def keep_warnings() -> list[str]:
    """A list that gathers the command's warnings from now on, for a report. They still show."""
    kept: list[str] = []

    def show(message: Any, *_: Any, **__: Any) -> None:
        kept.append(str(message))
        note(str(message))

    warnings.showwarning = show  # `main` puts the usual one back
    return kept


def wants_progress() -> bool:
    return sys.stderr.isatty()


def say_fields(fields: Mapping[str, Any], indent: str = "") -> None:
    """Print names and values in two columns, leaving out values that are None."""
    known = {name: value for name, value in fields.items() if value is not None}
    width = max(map(len, known), default=0)
    for name, value in known.items():
        say(f"{indent}{name:<{width}}  {value}")


def say_table(rows: Iterable[Sequence[Any]]) -> None:
    say(format_table(rows))


def write_table(destination: Path | None, parts: Iterable[Mapping[str, Sequence[Any]]]) -> None:
    """Write blocks of named columns as one table, by default as CSV to standard output."""
    from gramian.io.outputs.predictions import write_csv

    suffix = "" if destination is None else destination.suffix.lower()
    # The first block may copy a stream, and a full disk there is no fault of this output.
    later = iter(parts)
    parts = chain(list(islice(later, 1)), later)
    opened = nullcontext(sys.stdout.buffer) if destination is None else replacing(destination)
    with naming_failure(_STANDARD_OUTPUT), opened as file:
        if suffix == ".xlsx":
            from gramian.io.outputs.workbook import write_workbook

            write_workbook(file, parts)
        else:
            for number, columns in enumerate(parts):
                write_csv(file, columns, number == 0, "\t" if suffix == ".tsv" else ",")
        file.flush()


def say_scores(scores: Mapping[str, Any]) -> None:
    if "accuracy" in scores:
        right = f"{scores['rows'] - scores['errors']:,} of {scores['rows']:,} rows right"
        say(f"Accuracy {scores['accuracy']:.2%} ({right})")
        others = {
            "95% interval": format_interval(scores["accuracy_interval"], ".2%"),
            "Balanced accuracy": format_share(scores["balanced_accuracy"]),
            "Kappa": format_number(scores["kappa"]),
            "Log loss": format_number(scores["log_loss"]),
        }
        say_fields(others, "  ")
        say("")
        _say_classes(scores["classes"])
        if scores["confusions"]:
            say("\nCommonest confusions")
            say_fields({name_confusion(pair): pair["rows"] for pair in scores["confusions"]}, "  ")
    else:
        r2 = "undefined" if scores["r2"] is None else f"{scores['r2']:.4f}"
        errors = f"RMSE {scores['rmse']:.6g}, mean absolute error {scores['mae']:.6g}"
        say(f"R2 {r2} on {scores['rows']:,} rows ({errors})")
        say(f"  95% interval of R2  {format_interval(scores['r2_interval'])}")


def _say_classes(classes: Sequence[Mapping[str, Any]]) -> None:
    shares = ("precision", "recall", "accuracy", "f1")
    rows = ([c["label"], c["rows"], *(format_share(c[name]) for name in shares)] for c in classes)
    say_table([["Class", "Rows", "Precision", "Recall", "One-vs-rest accuracy", "F1"], *rows])


def name_confusion(confusion: Mapping[str, Any]) -> str:
    return f"{confusion['label']} taken for {confusion['predicted']}"


def format_share(share: float | None) -> str:
    return "-" if share is None else f"{share:.2%}"


def format_setting(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def format_settings(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={format_setting(value)}" for name, value in settings.items())


def describe_search(summary: Summary) -> dict[str, str | None]:
    """What tuning chose and how it scored, as fields to print."""
    search = summary.search
    if search is None:
        return {}
    score = None
    if search.score is not None:
        value = format_share(search.score) if "accuracy" in search.metric else f"{search.score:.4f}"
        score = f"{search.metric} {value}"
    chosen = {"Tuned": format_settings(search.settings) or None, "Scaling": search.scaling}
    return {**({} if summary.members else chosen), "Validation score": score or "not measured"}


def say_members(summary: Summary) -> None:
    from gramian.report.records import member_table

    if summary.members:
        say("\nMembers")
        say_table(member_table(summary.members))


def describe_gallery(model: Model) -> dict[str, str | None]:
    """A gallery or a verifier, as fields to print."""
    from gramian.io.dataset import listing
    from gramian.studies.galleries import verifier_of

    verifier, gallery = verifier_of(model), model.estimator
    fields: dict[str, str | None] = {}
    if gallery is not verifier:
        fields["People"] = f"{len(gallery):,}: {listing(gallery.names_, 5)}".removesuffix(": ")
        fields["Samples"] = f"{sum(gallery.counts_):,}"
    settings = format_settings(verifier.best_params_)
    fields["Method"] = f"{verifier.method_} ({settings})" if settings else verifier.method_
    fields["Pictures"] = describe_pictures(model.layout)
    fields["Validation EER"] = format_error(verifier.validation_eer_, regression=False)
    fields["Verify accepts"] = _describe_threshold(verifier.threshold_, "FAR", verifier.far)
    if gallery is not verifier and len(gallery):
        fields["Identify accepts"] = _describe_threshold(gallery.threshold_, "FPIR", gallery.fpir)
    return fields


def _describe_threshold(threshold: float, name: str, rate: float) -> str:
    return f"distances up to {threshold:.4g} (target {name} {100 * rate:g}%)"


def format_error(error: float | None, regression: bool) -> str:
    if error is None:
        return "not measured"
    return f"RMSE {error:.6g}" if regression else f"{error:.2%}"


def describe_target(layout: Layout) -> str | None:
    """A table's target column, in words."""
    if layout.target_position is None:
        return None
    name = "" if layout.target_name is None else f" ({layout.target_name!r})"
    return f"column {layout.target_position}{name}"


def describe_pictures(layout: Layout) -> str | None:
    if (shape := layout.image_shape) is None:
        return None
    return f"{shape[0]} x {shape[1]} pixels in {'colour' if len(shape) == 3 else 'grey'}"


def note_target(layout: Layout) -> None:
    if target := describe_target(layout):
        note(f"the target is {target}; --target chooses another")


def note_task(data: Dataset) -> None:
    from gramian.studies import targets
    from gramian.studies.methods import Task

    if targets.infer_task(data) == Task.REGRESSION:
        note(
            f"the target has fractions or more than {targets.MAX_NUMERIC_CLASSES} distinct "
            "values, so this is regression; --task classification overrides"
        )
