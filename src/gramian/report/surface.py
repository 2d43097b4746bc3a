"""What a search tried, and how each setting scored."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.ticker import MaxNLocator
from matplotlib.tri import Triangulation

from gramian.report import style

_SCORE = "Cross-validated score"
_RING: dict[str, Any] = {
    "marker": "o",
    "markersize": 12,
    "markerfacecolor": "none",
    "markeredgecolor": "#d55e00",
    "markeredgewidth": 1.8,
    "clip_on": False,
    "zorder": 4,
}


@dataclass(frozen=True)
class _Parameter:
    """`places` has each candidate's position on an axis, and `words` names them if not numbers."""

    name: str
    places: np.ndarray
    words: list[str] | None = None

    @property
    def logarithmic(self) -> bool:
        least, most = self.places.min(), self.places.max()
        return not self.words and self.name != "degree" and 0 < 4 * least <= most

    def label(self, ax: Axes, which: str) -> None:
        axis = ax.xaxis if which == "x" else ax.yaxis
        axis.set_label_text(style.literal(self.name))
        if self.words:
            axis.set_ticks(range(len(self.words)), style.literals(self.words, 16))
            if which == "x" and sum(map(len, self.words)) > 32:
                axis.set_tick_params(labelrotation=90)
        elif self.logarithmic:
            style.log_axis(ax, which, self.places)
        else:
            axis.set_major_locator(MaxNLocator(5, integer=bool(np.all(self.places % 1 == 0))))


def _parameter(name: str, values: list[Any]) -> _Parameter:
    if all(
        isinstance(v, Real) and not isinstance(v, bool) and np.isfinite(float(v)) for v in values
    ):
        return _Parameter(name, np.array(values, float))
    words = list(dict.fromkeys(map(str, values)))
    return _Parameter(name, np.array([words.index(str(value)) for value in values], float), words)


def tuning_surface(search: Any, ax: Axes | None = None) -> Axes:
    """The scores of a fitted `Tuned` or `GridSearchCV`, or of its `cv_results_`.

    The axes are the two parameters that varied most, and each dot is the best score there over
    any others. Only candidates with the winner's estimator and scaling, and with one number of
    rows, are comparable and shown. A ring marks the winner. For a blend, that is its leading
    member.

    Returns
    -------
    ax : the Matplotlib axes that were drawn on.

    Examples
    --------
    >>> X = np.linspace(0, 6, 30)[:, None]
    >>> y = np.sin(X[:, 0])
    >>> ax = gramian.plot.tuning_surface(gramian.Tuned(gramian.LSSVR()).fit(X, y))
    """
    results = getattr(search, "cv_results_", search)
    if not isinstance(results, Mapping) or not {"params", "mean_test_score"} <= set(results):
        raise ValueError("pass a fitted Tuned or GridSearchCV with one score, or its cv_results_")
    ax = style.axes(ax)
    scores = np.asarray(results["mean_test_score"], float)
    if not np.isfinite(scores).any():
        ax.text(0.5, 0.5, "The search scored nothing", ha="center", transform=ax.transAxes)
        ax.set_axis_off()
        return ax
    winner = int(np.argmin(results.get("rank_test_score", -np.nan_to_num(scores, nan=-np.inf))))
    titles = []
    if "estimator" in results and results["estimator"][winner] == "Blend":
        winner, scores = _leading_member(results, scores, winner)
        titles.append(
            f"Leading member: {results['estimator'][winner]}, {results['scaling'][winner]}"
        )
    shown = _comparable(results, scores, winner)
    # The winner comes last, since it may belong to a later stage than the scores shown.
    settings = [results["params"][at] for at in (*shown, winner)]
    names = sorted({name for setting in settings for name in setting})
    parameters = [_parameter(name, [setting.get(name) for setting in settings]) for name in names]
    varied = [parameter for parameter in parameters if np.ptp(parameter.places[:-1]) > 0]
    varied.sort(key=lambda parameter: -len(set(parameter.places)))
    if not varied:
        shown = np.flatnonzero(np.isfinite(scores))
        varied = [_parameter("Candidate", _kinds(results, [*shown, winner]))]
    elif "n_rows" in results and results["n_rows"][shown[0]] < max(results["n_rows"]):
        titles.append(f"Searched on a sample of {results['n_rows'][shown[0]]:,} rows")
    if titles:
        ax.set_title("\n".join(titles), size=8, color=style.MUTED)
    if len(varied) == 1:
        _profile(ax, varied[0], scores[shown])
    else:
        across, up = sorted(varied[:2], key=lambda parameter: parameter.name)
        _surface(ax, across, up, scores[shown])
    return ax


def _leading_member(
    results: Mapping[str, Any], scores: np.ndarray, blend: int
) -> tuple[int, np.ndarray]:
    """Its own row, and the scores of only those rows that have its view and its parameters."""
    settings, own = results["params"], results["params"][blend]
    alike = np.array([each.keys() == own.keys() for each in settings])
    alike &= (results["scaling"] == results["scaling"][blend]) & (np.arange(len(alike)) != blend)
    leader = max(at for at in np.flatnonzero(alike) if settings[at] == own)
    return int(leader), np.where(alike, scores, np.nan)


def _kinds(results: Mapping[str, Any], candidates: list[int]) -> list[str]:
    keys = [key for key in ("estimator", "scaling") if len(set(results.get(key, ()))) > 1]
    return [", ".join(str(results[key][at]) for key in keys) or "the only one" for at in candidates]


def _comparable(results: Mapping[str, Any], scores: np.ndarray, winner: int) -> np.ndarray:
    """The candidates like the winner, from the stage that tried most of them."""
    alike = np.isfinite(scores)
    for key in ("estimator", "scaling"):
        if key in results and np.isfinite(scores[winner]):
            alike &= np.asarray(results[key]) == results[key][winner]
    rows = np.asarray(results.get("n_rows", np.zeros(len(scores))))
    stages, counts = np.unique(rows[alike], return_counts=True)
    return np.flatnonzero(alike & (rows == stages[::-1][counts[::-1].argmax()]))


def _best_at_each(places: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    distinct, which = np.unique(places, axis=0, return_inverse=True)
    best = np.full(len(distinct), -np.inf)
    np.maximum.at(best, which.ravel(), scores)
    return distinct, best


def _profile(ax: Axes, parameter: _Parameter, scores: np.ndarray) -> None:
    places, best = _best_at_each(parameter.places[:-1], scores)
    ax.plot(places, best, "o" if parameter.words else "o-", c=style.colours(1)[0], markersize=4)
    chosen = parameter.places[-1]
    ax.plot(chosen, np.interp(chosen, places, best), **_RING)
    parameter.label(ax, "x")
    ax.margins(0.1)
    ax.set_ylabel(_SCORE)
    style.tidy(ax)


def _surface(ax: Axes, across: _Parameter, up: _Parameter, scores: np.ndarray) -> None:
    places, best = _best_at_each(np.column_stack([across.places, up.places])[:-1], scores)
    x, y = places.T
    across.label(ax, "x")
    up.label(ax, "y")
    # The view is fixed here, since the shading's own coordinates must not count towards it.
    ax.update_datalim(np.column_stack([across.places, up.places]))
    ax.margins(0.07)
    ax.set(xlim=ax.get_xlim(), ylim=ax.get_ylim())
    # Hopeless settings would use up the colours that the good ones need.
    floor = np.quantile(best, 0.25) if np.quantile(best, 0.25) < best.max() else best.min()
    floor = min(floor, best.max() - 1e-3 * (abs(best.max()) or 1))
    shade: dict[str, Any] = {"cmap": "cividis", "norm": Normalize(floor, best.max())}
    # Interpolating between raw values would warp the shading on logarithmic axes.
    drawn = ax.transScale.transform(places)
    unit = (drawn - drawn[0]) / np.ptp(drawn, axis=0)
    if not (across.words or up.words) and np.linalg.matrix_rank(unit, 1e-2) == 2:
        mesh = Triangulation(drawn[:, 0], drawn[:, 1], Triangulation(*unit.T).triangles)
        levels, to_screen = np.linspace(floor, best.max(), 9), ax.transLimits + ax.transAxes
        ax.tricontourf(mesh, best, levels, extend="both", transform=to_screen, **shade)
    edges = np.where(shade["norm"](best) > 0.5, style.INK, "white").tolist()
    dots = ax.scatter(x, y, 22, best, edgecolors=edges, linewidths=0.7, zorder=3, **shade)
    ax.plot(across.places[-1], up.places[-1], **_RING)
    bar = ax.figure.colorbar(
        dots,
        ax.inset_axes((1.03, 0, 0.04, 1)),
        ticks=MaxNLocator(6, steps=[1, 2, 5, 10]),
        label=_SCORE,
        extend="min" if best.min() < floor else "neither",
    )
    bar.outline.set_visible(False)
    style.tidy(ax, None)
