"""The report of a comparison or an evaluation: which sections it has, and what they say."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gramian.report import curves, maps, mistakes, scores, surface, tables
from gramian.report.records import Curve, Findings, Outcome
from gramian.report.shell import Facts, Figures, Notes, Picture, Section, write_page

_LARGEST_MAP = 700  # pixels a side; a page has no room to show more


def write_report(findings: Findings, path: str | Path) -> None:
    """Write one HTML file that opens offline. Sections with no data are left out.

    Examples
    --------
    >>> digits = gramian.datasets.load_digits().take(slice(0, None, 25))
    >>> write_report(gramian.compare(digits, methods=["lssvm"]).findings, "report.html")
    >>> "Class by class" in Path("report.html").read_text(encoding="utf-8")
    True
    """
    done = [outcome for outcome in findings.outcomes if outcome.failure is None]
    parts: dict[str, Callable[[Findings, list[Outcome]], list[Any]]] = {
        "Ranking" if len(findings.outcomes) > 1 else "Scores": _ranking,
        "What was tested": _setting,
        "Time, size and settings": _expenses,
        "Class by class": _by_class,
        "Confusions": _confusions,
        "Misclassified images": _montage,
        "Class maps": _maps,
        "Predictions and residuals": _regression,
        "Calibration": _calibration,
        "Noise in the test rows": _noise,
        "Fewer training rows": _sizes,
        "Tuning": _tuning,
        "Cost against iteration": _costs,
    }
    sections = [Section(heading, part(findings, done)) for heading, part in parts.items()]
    write_page(
        path,
        findings.title,
        findings.answer,
        sections,
        command=findings.command,
        seed=findings.seed,
    )


def _figures(pictures: list[Picture], caption: str) -> list[Any]:
    return [Figures(pictures, caption)] if pictures else []


def _measure(findings: Findings) -> str:
    return "R²" if findings.classes is None else "Accuracy"


def _named(done: list[Outcome], values: list[Any]) -> Any:
    """What the plots take: values by method or, since one method needs no legend, its value."""
    if len(done) == 1:
        return values[0]
    return {outcome.name: value for outcome, value in zip(done, values, strict=True)}


def _predicting(done: list[Outcome]) -> list[tuple[str, np.ndarray, np.ndarray]]:
    """The name, the truth and the predictions of each method that has them."""
    return [
        (outcome.name, outcome.truth, outcome.predicted)
        for outcome in done
        if outcome.truth is not None and outcome.predicted is not None
    ]


def _first_split(done: list[Outcome]) -> str:
    repeated = any(len(outcome.split_scores) > 1 for outcome in done)
    return " Only the first split is shown." if repeated else ""


def _ranking(findings: Findings, done: list[Outcome]) -> list[Any]:
    key = "r2" if findings.classes is None else "accuracy"
    values: dict[str, Any] = {outcome.name: outcome.scores.get(key) for outcome in done}
    blocks: list[Any] = []
    if sum(value is not None for value in values.values()) > 1:
        intervals = {outcome.name: outcome.scores.get(f"{key}_interval") for outcome in done}
        draw = partial(scores.ranking, values, intervals, measure=_measure(findings))
        blocks += _figures(
            [Picture(f"{_measure(findings)} on held-out rows", draw, 0.2 + 0.24 * len(done))],
            "Each mark is a method's score, and its line the 95% interval. Further right is "
            "better. All methods were scored on the same rows, so two can differ reliably even "
            "where their intervals overlap: the p-values in the table test that.",
        )
    if done:
        blocks.append(tables.scores(findings, done))
    if failed := [
        f"{o.name} failed: {o.failure}" for o in findings.outcomes if o.failure is not None
    ]:
        blocks.append(Notes(failed))
    return blocks


def _setting(findings: Findings, done: list[Outcome]) -> list[Any]:
    return [block for block in (Facts(findings.facts), Notes(findings.notes)) if block.entries]


def _expenses(findings: Findings, done: list[Outcome]) -> list[Any]:
    table = tables.expenses(done)
    return [table, *(tables.members(o) for o in done if o.members)] if table else []


def _by_class(findings: Findings, done: list[Outcome]) -> list[Any]:
    if not done or not done[0].scores.get("classes"):
        return []
    labels = [row["label"] for row in done[0].scores["classes"] if row["rows"]]
    found = [{row["label"]: row["recall"] for row in o.scores.get("classes", ())} for o in done]
    recalls = [[recall.get(label) for label in labels] if recall else None for recall in found]
    n_shown = scores.n_barred(len(labels), len(done))
    draw = partial(scores.class_bars, _named(done, recalls), labels)
    caption = (
        "Recall is the share of a class's held-out rows that were found. Where every bar would "
        "pass 80%, they show the share missed instead, as the axis says."
    )
    if len(done) > 1:
        caption += (
            " Within a class, the methods run from top to bottom in the order of the ranking."
        )
    if n_shown < len(labels):
        caption += f" These are the {n_shown} classes that {done[0].name} finds hardest."
    picture = Picture("Recall", draw, n_shown * (0.1 + 0.058 * len(done)) + 0.1)
    return [Figures([picture], caption), tables.by_class(done[0])]


def _confusions(findings: Findings, done: list[Outcome]) -> list[Any]:
    names = findings.classes
    if names is None:
        return []
    height = min(3.0, 0.9 + 0.3 * len(names))
    caption = (
        "Each row is a true class, and each column the class predicted. The darker a cell, the "
        "greater its share of its row, so colour off the diagonal is a mistake."
    )
    if len(names) > mistakes.MOST_CONFUSED:
        caption += " Each matrix shows only the classes that take part in most of its mistakes."
    return _figures(
        [
            Picture(name, partial(mistakes.confusion, truth, predicted, names=names), height)
            for name, truth, predicted in _predicting(done)
        ],
        caption + _first_split(done),
    )


def _montage(findings: Findings, done: list[Outcome]) -> list[Any]:
    if findings.images is None or findings.classes is None or not _predicting(done):
        return []
    name, truth, predicted = _predicting(done)[0]
    n_wrong = np.count_nonzero(truth != predicted)
    draw = partial(mistakes.montage, findings.images, truth, predicted, names=findings.classes)
    return _figures(
        [Picture(name, draw, 9)] if n_wrong else [],
        f"{n_wrong:,} of the {len(findings.images):,} held-out images were misclassified. Under "
        "each of those shown is its true class and, after the arrow, the class predicted."
        + _first_split(done),
    )


def _maps(findings: Findings, done: list[Outcome]) -> list[Any]:
    pictures: list[Picture] = []
    for title, indices in [
        ("True labels", findings.label_map),
        *((o.name, o.class_map) for o in done),
    ]:
        if indices is not None and findings.classes is not None:
            step = -(-max(indices.shape) // _LARGEST_MAP)
            legend = not pictures or len(findings.classes) <= 10
            draw = partial(maps.class_map, indices[::step, ::step], findings.classes, legend=legend)
            pictures.append(Picture(title, draw, 3.5))
    return _figures(
        pictures,
        "Each pixel has the colour of its class; white is unlabelled or has no data. A method's "
        "map includes the pixels that it was trained on, so judge accuracy by the ranking.",
    )


def _regression(findings: Findings, done: list[Outcome]) -> list[Any]:
    if findings.classes is not None:
        return []
    views = {"predictions": mistakes.predicted_against_true, "residuals": mistakes.residuals}
    return _figures(
        [
            Picture(f"{name}: {view}", partial(draw, truth, predicted))
            for name, truth, predicted in _predicting(done)
            for view, draw in views.items()
        ],
        "Perfect predictions lie on the line. A curve away from it is a pattern that the model "
        "missed, and a fan means that its errors grow with the value. Where there are too many "
        "rows for dots, darker cells hold more." + _first_split(done),
    )


def _calibration(findings: Findings, done: list[Outcome]) -> list[Any]:
    truths = [o.truth for o in done if o.probabilities is not None and o.truth is not None]
    if not truths or findings.classes is None:
        return []
    probabilities = _named(done, [outcome.probabilities for outcome in done])
    draw = partial(scores.calibration, truths[0], probabilities, np.arange(len(findings.classes)))
    return _figures(
        [Picture("Can the probabilities be trusted?", draw, 2.4)],
        "Rows are grouped by the probability given to their likeliest class. On the diagonal, an "
        "answer given 80% is right 80% of the time. Below it a method is too sure of itself, and "
        "above it too modest." + _first_split(done),
    )


def _aligned(done: list[Outcome], found: list[Curve | None]) -> tuple[np.ndarray, Any]:
    """Every level, and each method's scores at them, NaN where it has none."""
    levels = np.unique(np.concatenate([curve.levels for curve in found if curve]))

    def spread(curve: Curve) -> np.ndarray:
        repeats = np.reshape(curve.scores, (len(curve.levels), -1))
        groups = [repeats[np.equal(curve.levels, level)].ravel() for level in levels]
        table = np.full((len(levels), max(map(len, groups))), np.nan)
        for row, group in zip(table, groups, strict=True):
            row[: len(group)] = group
        return table

    return levels, _named(done, [spread(curve) if curve else None for curve in found])


def _noise(findings: Findings, done: list[Outcome]) -> list[Any]:
    pictures = []
    for kind in dict.fromkeys(kind for outcome in done for kind in outcome.noise):
        aligned = _aligned(done, [outcome.noise.get(kind) for outcome in done])
        draw = partial(curves.noise_curves, *aligned, measure=_measure(findings))
        pictures.append(Picture(f"{kind.capitalize()} noise", draw))
    return _figures(
        pictures,
        "The models were trained on clean rows and tested on noisy ones. The noise is strongest "
        "on the left, so a flat line is a robust method. Any band spans the repeats.",
    )


def _sizes(findings: Findings, done: list[Outcome]) -> list[Any]:
    found = [outcome.sizes for outcome in done]
    if not any(found):
        return []
    draw = partial(curves.size_curves, *_aligned(done, found), measure=_measure(findings))
    return _figures(
        [Picture(f"{_measure(findings)} against training rows", draw)],
        "Each mark is the mean over samples of the training rows, and the band runs from the "
        "worst sample to the best. A line that still climbs on the right would gain from more "
        "data. A missing mark is a size at which the method could not be fitted.",
    )


def _tuning(findings: Findings, done: list[Outcome]) -> list[Any]:
    return _figures(
        [
            Picture(outcome.name, partial(surface.tuning_surface, outcome.search), 1.9)
            for outcome in done
            if outcome.search and np.isfinite(outcome.search["mean_test_score"]).sum() > 1
        ],
        "Each dot is a setting that the search tried, scored by cross-validation on the training "
        "rows; the ring marks the one chosen. The automatic search for a classifier also weighs "
        "how close each call was, so its choice need not score highest. On a surface, lighter is "
        "better, the shading between dots is interpolated, and a dot shows its best score over "
        "any other parameters.",
    )


def _costs(findings: Findings, done: list[Outcome]) -> list[Any]:
    titles = dict.fromkeys(title for o in done for title, cost in o.costs.items() if len(cost) > 1)
    return _figures(
        [
            Picture(
                title,
                partial(curves.cost_curves, _named(done, [o.costs.get(title) for o in done])),
                1.7,
            )
            for title in titles
        ],
        "Lower is better. A curve that has levelled off had little to gain from more iterations. "
        "Each method has its own training objective, so compare those by shape, not by height.",
    )
