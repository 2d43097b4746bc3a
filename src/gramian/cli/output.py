"""Results go to standard output; notes and progress go to standard error."""

import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from gramian.studies.wording import format_interval, format_number, format_table

if TYPE_CHECKING:
    from gramian.io.dataset import Dataset, Layout
    from gramian.studies.summary import Summary


def say(text: str) -> None:
    # Flushed here so that a closed pipe is met while Typer can still end quietly.
    print(text, flush=True)


def note(text: str, kind: str = "note") -> None:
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


def describe_search(summary: "Summary") -> dict[str, str | None]:
    """What tuning chose and how it scored, as fields to print."""
    search = summary.search
    if search is None:
        return {}
    score = None
    if search.score is not None:
        value = format_share(search.score) if "accuracy" in search.metric else f"{search.score:.4f}"
        score = f"{search.metric} {value}"
    return {
        "Tuned": format_settings(search.settings) or None,
        "Scaling": search.scaling,
        "Validation score": score or "not measured",
    }


def format_error(error: float | None, regression: bool) -> str:
    if error is None:
        return "not measured"
    return f"RMSE {error:.6g}" if regression else f"{error:.2%}"


def describe_target(layout: "Layout") -> str | None:
    """A table's target column, in words."""
    if layout.target_position is None:
        return None
    name = "" if layout.target_name is None else f" ({layout.target_name!r})"
    return f"column {layout.target_position}{name}"


def note_target(layout: "Layout") -> None:
    if target := describe_target(layout):
        note(f"the target is {target}; --target chooses another")


def note_task(data: "Dataset") -> None:
    from gramian.studies import targets
    from gramian.studies.methods import Task

    if targets.infer_task(data) == Task.REGRESSION:
        note(
            f"the target has fractions or more than {targets.MAX_NUMERIC_CLASSES} distinct "
            "values, so this is regression; --task classification overrides"
        )
