"""What `compare` returns."""

import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from gramian.report.records import Curve, Findings, Outcome, member_table
from gramian.studies.wording.figures import format_interval, format_number, format_table

_TIMES = ("tuning", "fitting", "predicting")
# By key: a column's heading and the style of its numbers.
_COLUMNS = {
    "accuracy": ("Accuracy", ".2%"),
    "accuracy_interval": ("95% interval", ".1%"),
    "balanced_accuracy": ("Balanced", ".2%"),
    "kappa": ("Kappa", ".3f"),
    "log_loss": ("Log loss", ".3f"),
    "r2": ("R2", ".4f"),
    "r2_interval": ("95% interval", ".3f"),
    "rmse": ("RMSE", ".5g"),
    "mae": ("MAE", ".5g"),
    "p_value": ("p", ".2g"),
    "n_vectors": ("Vectors", ","),
    "tuning_seconds": ("Tune s", ".2f"),
    "fitting_seconds": ("Fit s", ".2f"),
    "predicting_seconds": ("Predict s", ".2f"),
}


@dataclass(frozen=True, repr=False, eq=False)
class Comparison:
    """The result of `compare`. `findings` holds everything that the report shows.

    Examples
    --------
    >>> digits = gramian.datasets.load_digits().take(slice(0, None, 25))
    >>> gramian.compare(digits, methods=["lssvm"]).best
    'lssvm'
    """

    findings: Findings

    @property
    def answer(self) -> str:
        """Which method to use, and how sure that is."""
        return self.findings.answer

    @property
    def best(self) -> str:
        """The name of the method that scored highest."""
        return self.findings.outcomes[0].name

    def to_frame(self) -> Any:
        """A pandas frame with a row for each method, the best first.

        Returns
        -------
        frame : the scores, p-values, times and settings, indexed by the methods' names.
        """
        import pandas

        rows = []
        for outcome in self.findings.outcomes:
            row: dict[str, Any] = {"method": outcome.name}
            for key, value in _figures(outcome).items():
                if key.endswith("_interval"):
                    ends = (key.replace("interval", end) for end in ("low", "high"))
                    row.update(zip(ends, value or [math.nan] * 2, strict=True))
                elif not isinstance(value, list):
                    row[key] = math.nan if value is None else value
            rows.append({**row, "settings": outcome.settings, "failure": outcome.failure})
        return pandas.DataFrame(rows).set_index("method")

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write the report, as one file that opens offline."""
        from gramian.report.page import write_report

        write_report(self.findings, Path(path))

    def to_dict(self) -> dict[str, Any]:
        """What ``gramian compare --json`` prints. A figure that is not known is None.

        Returns
        -------
        record : a dict of JSON's own types, with "answer", "best", "methods" and "notes".
        """
        findings = self.findings
        shared = ("title", "classes", "facts", "notes", "test_name", "command", "seed")
        return _plain(
            {
                "answer": self.answer,
                "best": self.best,
                "methods": [_record(outcome) for outcome in findings.outcomes],
                **{name: getattr(findings, name) for name in shared},
            }
        )

    def to_text(self) -> str:
        """The answer and the tables, without the notes.

        Returns
        -------
        text : what ``gramian compare`` prints.
        """
        outcomes = self.findings.outcomes
        scored = [outcome for outcome in outcomes if outcome.failure is None]
        keys = [key for key in _COLUMNS if key in _figures(scored[0])]
        rows = ([o.name, *(_cell(key, _figures(o)[key]) for key in keys)] for o in scored)
        parts = [self.answer, format_table([["Method", *(_COLUMNS[k][0] for k in keys)], *rows])]
        parts += [f"{o.name} failed: {o.failure}" for o in outcomes if o.failure is not None]
        parts += [
            f"Members of {o.name}\n{format_table(member_table(o.members))}"
            for o in scored
            if o.members
        ]
        style = ".3f" if self.findings.classes is None else ".1%"
        for kind in scored[0].noise:
            curves = {outcome.name: outcome.noise[kind] for outcome in scored}
            parts.append(_curve_table(f"Noise, {kind} (dB)", curves, style))
        if sizes := {o.name: o.sizes for o in scored if o.sizes is not None}:
            parts.append(_curve_table("Training rows", sizes, style))
        lines = [f"Split: {self.findings.facts['Split']}."]
        if len(scored) > 1:
            lines.append(f"p is against {self.best}, by {self.findings.test_name}.")
        if solved := [f"{o.name} {o.solution}" for o in scored if o.solution]:
            lines.append(f"Solutions: {'; '.join(solved)}.")
        return "\n\n".join([*parts, "\n".join(lines)])

    def __repr__(self) -> str:
        return "\n".join([self.to_text(), *(f"Note: {note}" for note in self.findings.notes)])


def _figures(outcome: Outcome) -> dict[str, Any]:
    return {
        **outcome.scores,
        "p_value": outcome.p_value,
        "n_vectors": outcome.n_vectors,
        **{f"{part}_seconds": outcome.seconds.get(part) for part in _TIMES},
    }


def _cell(key: str, value: Any) -> str:
    return (format_interval if key.endswith("_interval") else format_number)(
        value, _COLUMNS[key][1]
    )


def _curve_table(heading: str, curves: dict[str, Curve], style: str) -> str:
    def cell(scores: np.ndarray) -> str:
        known = scores[np.isfinite(scores)]
        return format_number(known.mean() if len(known) else None, style)

    levels = next(iter(curves.values())).levels
    rows = ([name, *map(cell, curve.scores)] for name, curve in curves.items())
    return format_table([[heading, *(f"{level:,}" for level in levels)], *rows])


def _record(outcome: Outcome) -> dict[str, Any]:
    return {
        "name": outcome.name,
        "failure": outcome.failure,
        **_figures(outcome),
        "split_scores": outcome.split_scores,
        "settings": outcome.settings,
        "solution": outcome.solution,
        "members": [member._asdict() for member in outcome.members] or None,
        "noise": {kind: vars(curve) for kind, curve in outcome.noise.items()} or None,
        "sizes": outcome.sizes and vars(outcome.sizes),
    }


def _plain(value: Any) -> Any:
    """`value` in JSON's own types."""
    match value:
        case np.ndarray() | np.generic():
            return _plain(value.tolist())
        case dict():
            return {str(key): _plain(item) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
        case float() if not math.isfinite(value):
            return None
        case None | bool() | int() | float() | str():
            return value
    return repr(value)
