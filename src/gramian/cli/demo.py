"""``gramian demo``."""

import os
from collections.abc import Sequence
from enum import StrEnum
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gramian.cli import options, output

if TYPE_CHECKING:
    from gramian.studies.digits import Trial

_ITERATIONS = (1, 2, 5, 10, 20, 50, 100, 200)


class Demo(StrEnum):
    DIGITS = "digits"
    XOR = "xor"
    IRIS = "iris"


def demo(
    context: typer.Context,
    name: Annotated[Demo, typer.Argument(help="Which demonstration to run.")] = Demo.DIGITS,
    path: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="By default gramian-digits.html, gramian-xor.png or gramian-iris.png, with a "
            "number added if the name is taken.",
        ),
    ] = None,
    seed: options.Seed = 0,
) -> None:
    """Run a study of built-in data, and write its report or figure.

    digits compares LS-SVM with logistic regression on handwriting. xor shows why a kernel helps.
    iris trains one neuron.
    """
    from gramian.io.atomic import check_output
    from gramian.io.outputs.suffixes import check_suffix

    path = path or _unused(f"gramian-{name}", ".html" if name == Demo.DIGITS else ".png")
    check_output(path)
    if name == Demo.DIGITS:
        check_suffix(path, "report")
        _digits(seed, path, context.obj)
    else:
        (_xor if name == Demo.XOR else _iris)(seed, path)


def _unused(stem: str, ending: str) -> Path:
    """A name that the user did not choose must replace no file, nor follow a link to one."""
    paths = (Path(f"{stem}-{n}{ending}" if n > 1 else stem + ending) for n in count(1))
    return next(path for path in paths if not os.path.lexists(path))


def _xor(seed: int, path: Path) -> None:
    from gramian.report.style import save_figure
    from gramian.studies.xor import draw_xor, run_xor

    study = run_xor(seed)
    save_figure(draw_xor(study), path)
    output.say(f"XOR: trained on {len(study.y)} points, scored on {study.n_held_out} held out\n")
    shares = {name: right / study.n_held_out for name, right in study.right.items()}
    rows = ([name, output.format_share(share)] for name, share in shares.items())
    output.say_table([["Method", "Accuracy"], *rows])
    output.note(f"the figure is in {path}")


def _iris(seed: int, path: Path) -> None:
    from gramian.report.style import save_figure
    from gramian.studies.iris import draw_iris, run_iris

    study = run_iris(seed)
    save_figure(draw_iris(study), path)
    species, epochs = " against ".join(study.neuron.classes_), study.neuron.n_iter_
    output.say(f"Iris, {species}: one neuron, trained by Adam for {epochs:,} epochs\n")
    table: list[list[object]] = [["Flowers", "Rows", "Misclassified", "Accuracy", "Loss"]]
    for title, rows in ("Held out", study.held_out), ("Trained on", ~study.held_out):
        wrong = study.wrong[rows]
        accuracy = output.format_share(1 - wrong.mean())
        table.append([title, len(wrong), wrong.sum(), accuracy, f"{study.loss(rows):.4f}"])
    output.say_table(table)
    output.note(f"the figure is in {path}")


def _digits(seed: int, path: Path, command: str) -> None:
    from gramian.report.page import write_report
    from gramian.studies.digits import report_digits, run_digits

    trials = run_digits(seed, progress=output.wants_progress())
    try:
        _say_digits(trials)
    finally:  # a closed pipe must not cost the report
        write_report(report_digits(trials, seed, command), path)
        output.note(f"the report is in {path}")


def _say_digits(trials: Sequence[Trial]) -> None:
    output.say(
        f"Handwritten digits: tuned and trained on {trials[0].model.n_rows:,}, "
        f"scored on {trials[0].scores['rows']:,} held out\n"
    )
    columns = [_describe(trial) for trial in trials]
    titles = [title for title in columns[0] if any(column[title] for column in columns)]
    output.say_table([title, *(column[title] for column in columns)] for title in titles)
    output.say(
        "\nAn LS-SVM's cost is the best validation error so far, at each step of its search."
        "\nA logistic cost is the training objective, at each conjugate-gradient step."
    )
    output.note("for your own data, run: gramian train data.csv -o model.gramian")


def _describe(trial: Trial) -> dict[str, str]:
    """One column of the table, by the titles of its rows."""
    from gramian.studies.digits import NAMES

    scores, costs = trial.scores, trial.costs
    return {
        "Method": NAMES[trial.method],
        "Features": "ImageFeatures" if trial.image_features else "pixels",
        "Accuracy": output.format_share(scores["accuracy"]),
        **{f"  on {c['label']}": output.format_share(c["recall"]) for c in scores["classes"]},
        "Commonest mistake": next(map(output.name_confusion, scores["confusions"]), "none"),
        **{name: output.format_setting(trial.chosen.get(name, "")) for name in ("C", "gamma")},
        "Tuning and training": f"{trial.seconds:.1f} s",
        "Iterations": str(len(costs)),
        **{
            f"Cost after {n}": f"{costs[n - 1]:.4g}" if n <= len(costs) else "" for n in _ITERATIONS
        },
        "Final cost": f"{costs[-1]:.4g}",
    }
