"""Plots of verification and identification: distances, and the errors that a threshold trades."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from gramian.report import style
from gramian.report.curves import Series
from gramian.verification import ranks as ranking
from gramian.verification import rates
from gramian.verification.ranks import Ranks

Thresholds = float | Mapping[str, float] | None
Searches = Ranks | Mapping[str, Ranks | None]

_STEPS = 400  # of a drawn curve along each axis, however many pairs there are
# Where there is no room for all, the earlier are kept.
_DET_TICKS = (0.01, 0.5, 0.1, 1e-3, 1e-4, 1e-6, 1e-8, 0.9, 0.99)


def distance_distributions(
    distances: ArrayLike,
    same: ArrayLike,
    ax: Axes | None = None,
    *,
    threshold: float | None = None,
    names: tuple[str, str] = ("Same identity", "Different identities"),
) -> Axes:
    """Histograms of the two kinds of distance, each as shares of its own kind.

    Returns
    -------
    ax : the Matplotlib axes that were drawn on.

    Examples
    --------
    >>> distances, same = [0.1, 0.6, 0.4, 0.9], [True, True, False, False]
    >>> ax = gramian.plot.distance_distributions(distances, same, threshold=0.5)
    """
    distances, same = rates.checked_pairs(distances, same)
    finite = np.isfinite(distances)
    if not finite.any():
        raise ValueError("there is no finite distance to draw")
    ax = style.axes(ax)
    # A few far pairs would squeeze the overlap into one bin, so the last bin takes them all.
    kinds = [distances[same], distances[~same]]
    top = max(np.quantile(part, 0.995) for kind in kinds if len(part := kind[kind < np.inf]))
    n_bins = int(np.clip(np.sqrt(2 * len(distances)), 10, 40))
    edges = np.histogram_bin_edges(np.minimum(distances[finite], top), n_bins)
    for kind, name, look in zip(kinds, style.literals(names), style.lines(2), strict=True):
        if len(kind):
            shares = np.histogram(np.minimum(kind, top), edges)[0] / len(kind)
            colour, dashes = look["color"], look["linestyle"]
            ax.stairs(shares, edges, color=colour, fill=True, alpha=0.2, linewidth=0)
            ax.stairs(shares, edges, color=colour, linestyle=dashes, linewidth=1.4, label=name)
    if threshold is not None and np.isfinite(rates.checked_threshold(threshold)):
        ax.axvline(threshold, color=style.INK, linestyle=":", linewidth=1.2, label="Threshold")
    ax.set(xlabel="Distance", ylabel="Share of its kind")
    ax.xaxis.set_major_locator(MaxNLocator(5))
    ax.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(style.percentage)
    return _finish(ax, "y")


def det_curve(
    distances: Series, same: ArrayLike, ax: Axes | None = None, *, threshold: Thresholds = None
) -> Axes:
    """FRR against FAR on normal-deviate axes, where Gaussian distances give a straight line.

    Returns
    -------
    ax : the Matplotlib axes that were drawn on.

    Examples
    --------
    >>> distances, same = [0.1, 0.6, 0.4, 0.9], [True, True, False, False]
    >>> ax = gramian.plot.det_curve(distances, same, threshold=0.5)
    """
    curves = _each(distances, threshold, lambda values: rates.det_curve(values, same))
    least, ax = _least_rate(len(np.asarray(same)) - np.count_nonzero(same)), style.axes(ax)
    crossings = [np.maximum(far, frr).min() for _, _, (far, frr, _), _ in curves]
    marked = [max(_point(curve, at)) for _, _, curve, at in curves if at is not None]
    worst = max([*crossings, *marked], default=0)
    most = 0.6 if worst < 0.4 else 0.9 if worst < 0.8 else 0.99
    lows = least, _least_rate(np.count_nonzero(same))

    def deviate(share: Any) -> Any:
        return ndtri(np.clip(share, 1e-12, 1 - 1e-12))

    for which, axis, low in zip("xy", (ax.xaxis, ax.yaxis), lows, strict=True):
        getattr(ax, f"set_{which}scale")("function", functions=(deviate, ndtr))
        ticks: list[float] = []
        room = (deviate(most) - deviate(low)) / (6.5 if which == "x" else 10)
        for tick in _DET_TICKS:
            if low <= tick <= most and (abs(deviate(np.array(ticks)) - deviate(tick)) > room).all():
                ticks.append(tick)
        ticks.sort()
        axis.set_ticks(ticks, [_tick(tick) for tick in ticks])
        axis.set_minor_locator(NullLocator())
    ax.set(xlim=(lows[0], most), ylim=(lows[1], most))
    ax.plot([max(lows), most], [max(lows), most], color=style.MUTED, linewidth=0.6)
    ax.set(xlabel="False-accept rate", ylabel="False-reject rate")
    return _draw(ax, curves, named=isinstance(distances, Mapping))


def roc_curve(
    distances: Series, same: ArrayLike, ax: Axes | None = None, *, threshold: Thresholds = None
) -> Axes:
    """The true-accept rate against FAR, which is on a logarithmic axis.

    Returns
    -------
    ax : the Matplotlib axes that were drawn on.

    Examples
    --------
    >>> distances, same = [0.1, 0.6, 0.4, 0.9], [True, True, False, False]
    >>> ax = gramian.plot.roc_curve(distances, same, threshold=0.5)
    """
    curves = _each(distances, threshold, lambda values: rates.roc_curve(values, same))
    ax = _share_against_rate(ax, len(np.asarray(same)) - np.count_nonzero(same))
    ax.set(xlabel="False-accept rate", ylabel="True-accept rate")
    return _draw(ax, curves, named=isinstance(distances, Mapping))


def open_set_curve(
    ranks: Searches, ax: Axes | None = None, *, threshold: Thresholds = None
) -> Axes:
    """The detection-and-identification rate against FPIR, which is on a logarithmic axis.

    Returns
    -------
    ax : the Matplotlib axes that were drawn on.

    Examples
    --------
    >>> distances = [[0.2, 0.9], [0.5, 0.6], [0.7, 0.8]]
    >>> ranks = gramian.metrics.probe_ranks(distances, ["ann", "bo", "eve"], ["ann", "bo"])
    >>> ax = gramian.plot.open_set_curve(ranks, threshold=0.4)
    """
    curves = _each(ranks, threshold, ranking.open_set_curve)
    counts = [np.count_nonzero(search.rank == 0) for _, search, _ in style.series(ranks)]
    ax = _share_against_rate(ax, max(counts, default=1))
    ax.set(xlabel="Strangers given a name (FPIR)", ylabel="Named rightly (DIR)")
    return _draw(ax, curves, named=isinstance(ranks, Mapping))


def cmc_curve(ranks: Searches, ax: Axes | None = None) -> Axes:
    """The share of enrolled probes whose own identity is among the best matches, by rank.

    Returns
    -------
    ax : the Matplotlib axes that were drawn on.

    Examples
    --------
    >>> distances = [[0.2, 0.9], [0.5, 0.6], [0.7, 0.8]]
    >>> ranks = gramian.metrics.probe_ranks(distances, ["ann", "bo", "eve"], ["ann", "bo"])
    >>> ax = gramian.plot.cmc_curve(ranks)
    """
    curves = [(name, ranking.cmc_curve(found), look) for name, found, look in style.series(ranks)]
    ax = style.axes(ax)
    for name, shares, look in curves:
        places, every = np.arange(1, len(shares) + 1), max(1, len(shares) // 20)
        ax.plot(places, shares, label=name, markevery=every, clip_on=False, **look)
    ax.set_ylim(max(0, min(0.95, ax.get_ylim()[0])), 1)
    ax.set(xlabel="Rank", ylabel="Found by this rank")
    deepest = max((len(shares) for _, shares, _ in curves), default=1)
    ticks = np.asarray(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True).tick_values(0, deepest))
    ax.set_xticks([1, *ticks[(ticks > 1) & (ticks <= deepest)]])
    ax.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter(style.percentage)
    return style.finish(ax, ranks)


def _each(values: Any, threshold: Thresholds, curve_of: Any) -> list[tuple[str, Any, Any, Any]]:
    """The name, look, curve and threshold of each series."""
    named = values if isinstance(values, Mapping) else {"": values}
    keys = [key for key, value in named.items() if value is not None]
    marks = threshold if isinstance(threshold, Mapping) else dict.fromkeys(keys, threshold)
    if unknown := [key for key in marks if key not in named]:
        raise ValueError(f"there is a threshold for {unknown[0]!r}, but no curve of that name")
    return [
        (name, look, curve_of(value), marks.get(key))
        for key, (name, value, look) in zip(keys, style.series(values), strict=True)
    ]


def _point(curve: Any, threshold: float) -> tuple[float, float]:
    at = curve.thresholds.searchsorted(rates.checked_threshold(threshold), "right") - 1
    return curve[0][at], curve[1][at]


def _least_rate(n_trials: Any) -> float:
    """Where an axis of rates begins: just under one error. A rate of 0 is drawn there."""
    return min(0.005, 0.5 / max(1, n_trials))


def _tick(share: float) -> str:
    return f"{np.format_float_positional(100 * share, 7, trim='-')}%"


def _share_against_rate(ax: Axes | None, n_trials: Any) -> Axes:
    ax, least = style.axes(ax), _least_rate(n_trials)
    powers = np.arange(0, np.log10(least), -1)
    ticks = 10 ** powers[:: -(-len(powers) // 5)]
    ax.set(xscale="log", xlim=(least, 1), ylim=(0, 1))
    ax.set_xticks(ticks, [_tick(tick) for tick in ticks])
    ax.xaxis.set_minor_locator(NullLocator())
    ax.yaxis.set_major_formatter(style.percentage)
    return ax


def _draw(ax: Axes, curves: list[tuple[str, Any, Any, Any]], *, named: bool) -> Axes:
    """Draw on axes whose scales and limits are set. What lies beyond them runs along the edge."""
    limits = np.array([ax.get_xlim(), ax.get_ylim()]).T
    to_unit = ax.transScale + ax.transLimits
    ring: dict[str, Any] = {"marker": "o", "markersize": 7, "markerfacecolor": "white"}
    ring |= {"markeredgewidth": 1.5, "linestyle": "", "clip_on": False, "zorder": 4}
    for name, look, curve, threshold in curves:
        points = np.column_stack(curve[:2])
        # Both rates are monotonic, so a search finds where each crosses a line of a fine grid.
        grid = to_unit.inverted().transform(np.linspace([0, 0], [1, 1], _STEPS))
        signs = np.where(points[-1] >= points[0], 1, -1)
        kept = [(signs[k] * curve[k]).searchsorted(signs[k] * grid[:, k]) for k in (0, 1)]
        ends = np.concatenate([*kept, [0, len(points)]])
        shown = points[np.unique(np.clip([ends - 1, ends], 0, len(points) - 1))]
        marker = look["marker"] if named else ""
        line = look | {"marker": marker, "markevery": 0.2, "zorder": 3, "label": name}
        ax.plot(*np.maximum(shown, limits[0]).T, **line)
        if threshold is not None:
            ax.plot(*np.clip(_point(curve, threshold), *limits), color=look["color"], **ring)
    if any(threshold is not None for *_, threshold in curves):
        colour = style.INK if named else curves[0][1]["color"]
        ring["clip_on"] = True  # or the empty line would count in the figure's extent
        ax.plot([], [], color=colour, label="Threshold", **ring)
    return _finish(ax, "both")


def _finish(ax: Axes, grid: str) -> Axes:
    style.tidy(ax, grid)
    # One bare array has a name that shows as nothing.
    entries = zip(*ax.get_legend_handles_labels(), strict=True)
    if shown := [entry for entry in entries if entry[1] != style.literal("")]:
        style.legend_below(ax, [entry[0] for entry in shown], [entry[1] for entry in shown], 36)
    return ax
