"""A score or a cost against something that changes: iterations, noise, training rows."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from gramian.report import style

Series = ArrayLike | Mapping[str, ArrayLike | None]


def cost_curves(costs: Series, ax: Axes | None = None) -> Axes:
    """Cost against iteration: one array, such as `loss_curve_`, or several by name.

    Returns
    -------
    ax : the Matplotlib axes that were drawn on.

    Examples
    --------
    >>> ax = gramian.plot.cost_curves({"adam": [0.7, 0.4, 0.3], "cg": [0.7, 0.3, 0.2]})
    """
    ax = style.axes(ax)
    for name, values, look in style.series(costs):
        values = np.asarray(values, float)
        if values.ndim != 1:
            raise ValueError("a cost curve has one value an iteration; pass several by name")
        every = max(1, len(values) // 10)
        ax.plot(np.arange(1, len(values) + 1), values, label=name, markevery=every, **look)
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    lowest, highest = ax.dataLim.intervaly
    if 0 < 100 * lowest < highest:
        powers = np.arange(np.ceil(np.log10(lowest)), np.floor(np.log10(highest)) + 1)
        style.log_axis(ax, "y", 10**powers)
    ax.set(xlabel="Iteration", ylabel="Cost")
    return style.finish(ax, costs)


def noise_curves(
    decibels: ArrayLike, scores: Series, ax: Axes | None = None, *, measure: str = "Accuracy"
) -> Axes:
    """Scores against the signal-to-noise ratio. Each is one value, or a row of repeats, a level.

    Returns
    -------
    ax : the Matplotlib axes that were drawn on.

    Examples
    --------
    >>> ax = gramian.plot.noise_curves([16, 28, 40], {"svm": [0.7, 0.9, 0.95]})
    """
    ax = _spread(np.asarray(decibels, float), scores, ax, measure)
    ax.set_xlabel("Signal-to-noise ratio (dB)")
    return ax


def size_curves(
    sizes: ArrayLike, scores: Series, ax: Axes | None = None, *, measure: str = "Accuracy"
) -> Axes:
    """Scores against the number of training rows. Each is one value, or a row of repeats, a size.

    The line joins the means, and the band spans the repeats. Those that are NaN are left out.

    Returns
    -------
    ax : the Matplotlib axes that were drawn on.

    Examples
    --------
    >>> ax = gramian.plot.size_curves([50, 500], [[0.7, 0.8], [0.9, 0.92]])
    """
    sizes = np.asarray(sizes, float)
    ax = _spread(sizes, scores, ax, measure)
    style.log_axis(ax, "x", sizes)
    ax.set_xlabel("Training rows")
    return ax


def _spread(levels: np.ndarray, scores: Series, ax: Axes | None, measure: str) -> Axes:
    ax = style.axes(ax)
    order = np.argsort(levels)
    for name, values, look in style.series(scores):
        values = np.asarray(values, float)
        if values.shape[:1] != levels.shape:
            raise ValueError(f"there are {levels.size} levels, but scores of shape {values.shape}")
        repeats = values.reshape(len(levels), -1)[order]
        known = np.isfinite(repeats).any(axis=1)
        at, repeats = levels[order][known], np.ma.masked_invalid(repeats[known])
        ax.plot(at, repeats.mean(axis=1), label=name, **look)
        if len(at) and repeats.shape[1] > 1:
            least, most = repeats.min(axis=1), repeats.max(axis=1)
            ax.fill_between(at, least, most, color=look["color"], alpha=0.13, linewidth=0)
    style.label_scores(ax.yaxis, measure)
    return style.finish(ax, scores)
