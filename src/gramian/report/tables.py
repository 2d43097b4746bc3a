"""The report's tables. A column with nothing in it is left out."""

from collections.abc import Callable
from functools import partial
from numbers import Integral, Real
from typing import Any

from gramian.report import style
from gramian.report.records import Findings, Outcome, member_table
from gramian.report.shell import Table

_MOST_CLASSES = 30


def _percent(value: float, digits: int = 2) -> str:
    # Rounding must not turn a few mistakes into none.
    while value < 1 and round(100 * value, digits) == 100 and digits < 6:
        digits += 1
    return f"{100 * value:.{digits}f}%"


_rough_percent = partial(_percent, digits=1)


def _fixed(value: float) -> str:
    return f"{value:.3f}" if abs(value) < 100 else style.number(value)


def _seconds(value: float) -> str:
    if value < 0.001:
        return "< 1 ms"
    return f"{style.number(value)} s" if value >= 0.9995 else f"{1000 * value:.0f} ms"


def _p_value(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"{value:.3f}"


def _setting(value: Any) -> str:
    if isinstance(value, Real) and not isinstance(value, Integral):
        return f"{float(value):.4g}"
    return str(value)


def _between(form: Callable[[float], str]) -> Callable[[Any], str]:
    return lambda ends: "" if None in ends else " to ".join(map(form, ends))


# Heading, key of `Outcome.scores`, form.
_SCORES: list[tuple[str, str, Callable[[Any], str]]] = [
    ("Accuracy", "accuracy", _percent),
    ("95% interval", "accuracy_interval", _between(_rough_percent)),
    ("Balanced accuracy", "balanced_accuracy", _percent),
    ("Kappa", "kappa", _fixed),
    ("Log loss", "log_loss", _fixed),
    ("R²", "r2", _fixed),
    ("95% interval", "r2_interval", _between(_fixed)),
    ("RMSE", "rmse", style.number),
    ("MAE", "mae", style.number),
]
_MEANINGS = {
    "Balanced accuracy": "Balanced accuracy weighs every class equally.",
    "Kappa": "Kappa is 0 for guessing and 1 for no mistakes.",
    "Log loss": "Log loss scores the probabilities, and lower is better.",
    "R²": "R² is 1 for no error and 0 for predicting the mean.",
    "RMSE": "RMSE (root mean squared) and MAE (mean absolute) are errors in the target's units.",
}
Column = tuple[str, list[Any], Callable[[Any], str]]


def _filled(
    first: str, names: list[str], columns: list[Column]
) -> tuple[list[str], list[list[str]]]:
    """The header and the rows."""
    kept = [(first, names)] + [
        (heading, ["" if value is None or value != value else form(value) for value in values])
        for heading, values, form in columns
        if any(value is not None for value in values)
    ]
    rows = [list(row) for row in zip(*(cells for _, cells in kept), strict=True)]
    return [heading for heading, _ in kept], rows


def scores(findings: Findings, outcomes: list[Outcome]) -> Table:
    columns: list[Column] = [
        (heading, [outcome.scores.get(key) for outcome in outcomes], form)
        for heading, key, form in _SCORES
    ]
    columns.append(("p against best", [outcome.p_value for outcome in outcomes], _p_value))
    header, rows = _filled("Method", [outcome.name for outcome in outcomes], columns)
    meanings = [meaning for heading, meaning in _MEANINGS.items() if heading in header]
    if "p against best" in header:
        test = f" ({findings.test_name})" if findings.test_name else ""
        meanings.append(
            f"A p below 0.05 means that the gap to the best is unlikely to be luck{test}."
        )
    return Table(header, rows, " ".join(meanings), stacked=True)


def expenses(outcomes: list[Outcome]) -> Table | None:
    """Time, size and settings, if any is known."""
    columns: list[Column] = [
        (step.capitalize(), [outcome.seconds.get(step) for outcome in outcomes], _seconds)
        for step in ("tuning", "fitting", "predicting")
    ]
    settings = [
        ", ".join(f"{name}={_setting(value)}" for name, value in outcome.settings.items()) or None
        for outcome in outcomes
    ]
    columns.append(("Vectors", [outcome.n_vectors for outcome in outcomes], "{:,}".format))
    columns.append(("Solution", [outcome.solution for outcome in outcomes], str))
    columns.append(("Settings", settings, str))
    header, rows = _filled("Method", [outcome.name for outcome in outcomes], columns)
    caption = "Vectors are the training rows or centres that a model keeps in order to predict."
    if "Vectors" not in header:
        caption = ""
    if "Settings" in header and len(outcomes[0].split_scores) > 1:
        caption += " Settings are those of the first split; the rest are means."
    if len(header) == 1:
        return None
    return Table(header, rows, caption, stacked=True, wordy=("Settings",))


def members(outcome: Outcome) -> Table:
    header, *rows = member_table(outcome.members)
    header[0] = f"Member of {outcome.name}"
    caption = (
        f"The members of {outcome.name}, whose answers it averages with these weights. Each sees "
        "its own view of the columns, and its settings refer to that view."
    )
    return Table(header, rows, caption, stacked=True, wordy=("Settings",))


def by_class(outcome: Outcome) -> Table:
    classes = outcome.scores["classes"]
    subject = f"{outcome.name}, class by class."
    if len(classes) > _MOST_CLASSES:
        subject = (
            f"{outcome.name}: the {_MOST_CLASSES} of {len(classes)} classes with least recall."
        )
        classes = sorted(classes, key=lambda row: 2 if row["recall"] is None else row["recall"])
        classes = classes[:_MOST_CLASSES]
    columns: list[Column] = [("Rows", [round(row["rows"], 1) for row in classes], "{:,}".format)]
    for key in ("recall", "precision", "f1"):
        columns.append((key.capitalize(), [row.get(key) for row in classes], _rough_percent))
    return Table(
        *_filled("Class", [str(row["label"]) for row in classes], columns),
        f"{subject} Precision is the share of the rows given a class that belong to it. F1 is "
        "high only if recall and precision both are.",
    )
