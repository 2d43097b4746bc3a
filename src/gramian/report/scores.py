"""Methods side by side: their scores overall and by class, and their probabilities."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from gramian.report import style
from gramian.report.curves import Series

_N_BINS, _FEWEST_IN_BIN = 10, 20


def ranking(
    scores: Mapping[str, float | None],
    intervals: Mapping[str, Sequence[float] | None] | None = None,
    ax: Axes | None = None,
    *,
    measure: str = "Accuracy",
) -> Axes:
    """A score by name, the highest on top, each with its (low, high) interval if it has one.

    Returns
    -------
    ax : the Matplotlib axes that were drawn on.

    Examples
    --------
    >>> ax = gramian.plot.ranking({"svm": 0.95, "kfd": 0.9}, {"svm": (0.92, 0.97)})
    """
    entries = [
        (name, score, look)
        for (name, score), look in zip(scores.items(), style.lines(len(scores)), strict=True)
        if score is not None and np.isfinite(score)
    ]
    if not entries:
        raise ValueError("there are no scores to rank")
    ax = style.axes(ax)
    entries.sort(key=lambda entry: -entry[1])
    for place, (name, score, look) in enumerate(entries):
        interval = (intervals or {}).get(name)
        if interval is not None:
            ax.plot(interval, [place, place], color=look["color"], linewidth=2)
        look.update(markersize=7, markeredgecolor="white")
        ax.plot(score, place, **look)
    ax.axvline(entries[0][1], color=style.MUTED, linewidth=0.7, linestyle=":", zorder=1)
    _name_rows(ax, [name for name, _, _ in entries])
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    style.label_scores(ax.xaxis, measure)
    style.tidy(ax, "x")
    return ax


def n_barred(n_classes: int, n_methods: int) -> int:
    """How many classes `class_bars` has room for."""
    return min(n_classes, 26, max(8, 90 // n_methods))


def class_bars(
    scores: Series, classes: Sequence[object], ax: Axes | None = None, *, measure: str = "Recall"
) -> Axes:
    """Bars of a share for each class: one array, or several by name.

    Of more classes than fit, those with the lowest scores in the first array are shown. If all
    are above 80%, the bars show what they lack of 100%, since their own lengths would look alike.

    Returns
    -------
    ax : the Matplotlib axes that were drawn on.

    Examples
    --------
    >>> ax = gramian.plot.class_bars({"svm": [0.9, 0.6], "kfd": [0.8, 0.7]}, ["cat", "dog"])
    """
    entries = [(name, np.array(values, float), look) for name, values, look in style.series(scores)]
    if not entries or any(values.shape != (len(classes),) for _, values, _ in entries):
        raise ValueError(f"give one score for each of the {len(classes)} classes")
    ax = style.axes(ax)
    shown, part = np.arange(len(classes)), ""
    if (room := n_barred(len(classes), len(entries))) < len(classes):
        shown = np.argsort(entries[0][1], kind="stable")[:room]
        part = f" ({room} of {len(classes)})"
    end = 1.0
    if 0.8 < (least := np.nanmin([values[shown] for _, values, _ in entries])) < 1:
        entries = [(name, 1 - values, look) for name, values, look in entries]
        measure, end = f"100% less {measure.lower()}", 1.05 * (1 - least)
    thickness = 0.76 / len(entries)
    for at, (name, values, look) in enumerate(entries):
        places = np.arange(len(shown)) + (at + 0.5) * thickness - 0.38
        bars = [
            [(0, y - half), (x, y - half), (x, y + half), (0, y + half)]
            for x, y in zip(np.nan_to_num(values[shown]), places, strict=True)
            for half in [0.4 * thickness]
        ]
        ax.add_collection(PolyCollection(bars, facecolors=look["color"], alpha=0.6, linewidths=0))
        look.update(linestyle="")
        ax.plot(values[shown], places, label=name, clip_on=False, **look)
    _name_rows(ax, [classes[at] for at in shown.tolist()])
    ax.set(xlim=(0, end), xlabel=style.literal(measure) + part)
    ax.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
    ax.xaxis.set_major_formatter(style.percentage)
    return style.finish(ax, scores, "x")


def _name_rows(ax: Axes, names: Sequence[object]) -> None:
    ax.set_yticks(range(len(names)), style.literals(names, 22))
    ax.tick_params("y", length=0, labelcolor=ax.yaxis.label.get_color())
    ax.set_ylim(len(names) - 0.5, -0.5)


def calibration(
    y_true: ArrayLike, probabilities: Series, classes: ArrayLike, ax: Axes | None = None
) -> Axes:
    """How often the likeliest class is right, against the probability that it was given.

    `probabilities` is rows x `classes`, as `predict_proba` gives it, or several such by name.

    Returns
    -------
    ax : the Matplotlib axes that were drawn on.

    Examples
    --------
    >>> chances = [[0.9, 0.1], [0.3, 0.7], [0.6, 0.4]]
    >>> ax = gramian.plot.calibration(["cat", "dog", "dog"], chances, ["cat", "dog"])
    """
    y_true, classes = np.asarray(y_true), np.asarray(classes)
    entries = [(name, np.asarray(table), look) for name, table, look in style.series(probabilities)]
    for _, table, _ in entries:
        if table.shape != (*y_true.shape, len(classes)):
            raise ValueError(
                f"the probabilities have shape {table.shape}; give one row for each of the "
                f"{len(y_true)} labels and one column for each of the {len(classes)} classes"
            )
    if not np.isin(classes, y_true).any():
        raise ValueError("none of the labels is among the classes; pass the model's classes_")
    ax = style.axes(ax)
    lowest = 0.5
    for name, table, look in entries:
        likeliest = table.argmax(axis=1)
        confidence = table[np.arange(len(table)), likeliest]
        claimed, found = _reliability(confidence, classes[likeliest] == y_true)
        ax.plot(claimed, found, label=name, clip_on=False, **look)
        lowest = min(lowest, claimed.min(), found.min())
    limits = (max(0, np.floor(10 * lowest - 0.2) / 10), 1)
    ax.plot(limits, limits, color=style.MUTED, linewidth=0.7, zorder=1)
    ax.set(xlim=limits, ylim=limits, xlabel="Probability given to the likeliest class")
    ax.set_ylabel("Share of those rows that are right")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(style.percentage)
    return style.finish(ax, probabilities, "both")


def _reliability(confidence: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The means of both in bins of confidence. A bin too thin to trust joins its neighbour."""
    if not np.all((confidence >= 0) & (confidence <= 1 + 1e-6)):
        raise ValueError("probabilities lie between 0 and 1; pass the output of predict_proba")
    bins = np.minimum(confidence * _N_BINS, _N_BINS - 1).astype(np.intp)
    sums = np.column_stack([np.bincount(bins, weights) for weights in (None, confidence, right)])
    groups = [np.zeros(3)]
    for row in sums:
        if groups[-1][0] >= _FEWEST_IN_BIN:
            groups.append(np.zeros(3))
        groups[-1] += row
    if len(groups) > 1 and groups[-1][0] < _FEWEST_IN_BIN:
        groups[-2:] = [groups[-2] + groups[-1]]
    rows, claimed, found = np.transpose(groups)
    return claimed / rows, found / rows
