"""Pictures of a fitted model of one or two features: its boundary, tube or probabilities.

Each takes any fitted estimator, with its Pipeline or search if it has one, and any rows to show
with it. The view covers those rows, unless the axes have had their limits set.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba, to_rgba_array
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from scipy import ndimage
from sklearn.base import is_outlier_detector, is_regressor

from gramian.report import style
from gramian.report.anatomy import Anatomy

_NODES = 97  # along each side of the grid
_FINER = 4  # each cell that a boundary crosses is cut this many times each way
_PAD = 0.07
_TINT = 0.17
_MAX_CLASSES = 100
_SIDES = {-1: "outlier", 1: "inlier"}
_CONTOURS: tuple[Any, ...] = (0.5, 1.2, "solid"), (0.9, 0.7, "dotted")
_MARGIN: dict[str, Any] = {"linewidths": 1.0, "linestyles": "dashed"}


def decision_boundary(
    model: Any,
    X: Any,
    y: Any = None,
    ax: Axes | None = None,
    *,
    classes: Sequence[Any] | None = None,
    legend: bool = True,
) -> Axes:
    """Shade the region that `model` gives to each class, under the rows of two columns `X`.

    An SVM's margins are dashed and its support vectors ringed; an RBF network's centres are
    crossed. `classes` fixes the order of the colours, so that several figures agree.

    Returns
    -------
    ax : the Matplotlib axes that were drawn on.

    Examples
    --------
    >>> X, y = [[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1]
    >>> ax = gramian.plot.decision_boundary(gramian.SVC(C=10).fit(X, y), X, y)
    """
    parts = Anatomy(model, X, 2)
    if is_regressor(parts.model):
        raise ValueError("A regressor has no decision boundary. Use regression_tube.")
    y, view = _targets(y, parts), _view(ax, parts.X)
    nodes = _grid(view, _NODES)
    predicted = parts.ask("predict", nodes.reshape(-1, 2))
    labels = _Labels(parts, classes, y, predicted)
    leads = _leads(parts, labels, view, labels.indices(predicted).reshape(_NODES, _NODES))
    ax = style.axes(ax)
    _shade(ax, view, leads, labels.colours)

    keys = _scatter(ax, parts.X, y, labels)
    if y is None:
        tints = (Patch(color=to_rgba(colour, 2 * _TINT)) for colour in labels.colours)
        keys += zip(tints, labels.names, strict=True)
    if (margins := parts.margins(nodes.reshape(-1, 2))) is not None:
        owners = labels.indices(parts.model.classes_)
        for owner, scores in zip(owners, margins.T, strict=True):
            _level(ax, nodes, scores, 1, colors=[labels.colours[owner]], gid="margin", **_MARGIN)
        keys.append((Line2D([], [], color=style.MUTED, linewidth=1, linestyle="--"), "margin"))
    keys += _mark(ax, parts.support_vectors(), parts.centres(), len(parts.X))
    return _finish(ax, view, parts.names, keys if legend else [])


def probability_surface(model: Any, X: Any, y: Any = None, ax: Axes | None = None) -> Axes:
    """Colour the plane by `model`'s probabilities, under the rows of two columns `X`.

    With two classes the scale is the second's probability. With more, each place has the colour
    of its likeliest class, and the paler it is the less sure is the model.

    Returns
    -------
    ax : the Matplotlib axes that were drawn on.

    Examples
    --------
    >>> X, y = [[0, 0], [1, 0], [2, 2], [3, 2]], [0, 0, 1, 1]
    >>> ax = gramian.plot.probability_surface(gramian.LogisticClassifier().fit(X, y), X, y)
    """
    parts = Anatomy(model, X, 2)
    if not hasattr(parts.model, "predict_proba"):
        raise ValueError(
            f"This {type(parts.core).__name__} gives no probabilities. Fit a classifier inside "
            "Tuned, which calibrates them, or use decision_boundary."
        )
    y, view = _targets(y, parts), _view(ax, parts.X)
    nodes = _grid(view, 2 * _NODES)
    chances = parts.ask("predict_proba", nodes.reshape(-1, 2))
    k = chances.shape[1]
    labels = _Labels(parts, None, y, np.asarray(getattr(parts.model, "classes_", range(k))))
    tints = 1 - 0.6 * (1 - to_rgba_array(labels.colours[:k])[:, :3])
    ax = style.axes(ax)
    place: dict[str, Any] = {"extent": view.ravel(), "origin": "lower", "aspect": "auto"}
    if k == 2:
        scale = LinearSegmentedColormap.from_list("chance", [tints[0], "white", tints[1]])
        surface = chances[:, 1].reshape(nodes.shape[:2])
        image = ax.imshow(surface, scale, vmin=0, vmax=1, interpolation="bilinear", **place)
        ax.figure.colorbar(image, ax=ax, label=f"probability of {labels.names[1]}")
    else:
        sureness = (chances.max(axis=1, keepdims=True) - 1 / k) / (1 - 1 / max(k, 2))
        surface = np.clip(1 - sureness * (1 - tints[chances.argmax(axis=1)]), 0, 1)
        ax.imshow(surface.reshape(*nodes.shape[:2], 3), interpolation="bilinear", **place)

    keys = _scatter(ax, parts.X, y, labels)
    for level, width, dashes in _CONTOURS:
        for own in chances.T:
            _level(ax, nodes, own, level, colors=style.INK, linewidths=width, linestyles=dashes)
        line = Line2D([], [], color=style.INK, linewidth=width, linestyle=dashes)
        keys.append((line, f"{level:.0%} sure"))
    return _finish(ax, view, parts.names, keys)


def regression_tube(
    model: Any, X: Any, y: Any, ax: Axes | None = None, *, legend: bool = True
) -> Axes:
    """Draw `model`'s curve over the one column `X` and its targets `y`.

    An SVM gets its epsilon tube, and an LS-SVM its prediction interval. Support vectors are
    ringed if they are among the rows, and otherwise ticked along the curve.

    Returns
    -------
    ax : the Matplotlib axes that were drawn on.

    Examples
    --------
    >>> X = np.linspace(0, 6, 30)[:, None]
    >>> y = np.sin(X[:, 0])
    >>> ax = gramian.plot.regression_tube(gramian.SVR().fit(X, y), X, y)
    """
    parts, name = Anatomy(model, X, 1), getattr(y, "name", None)
    if not is_regressor(parts.model):
        raise ValueError("Only a regressor has a curve to draw. Use decision_boundary.")
    if (y := _targets(y, parts)) is None or y.dtype.kind not in "biuf" or not np.isfinite(y).all():
        raise ValueError("y must hold a number for each row, with none missing.")
    points = np.column_stack([parts.X, y])
    along = _sides(_view(ax, points), 600)[0][:, None]
    curve = _curve(parts, along)
    tube, colour = parts.tube(y.astype(float), along), style.colours(1)[0]
    # A polynomial may soar beyond the rows, so only the part between them widens the view.
    among = (along[:, 0] >= parts.X.min()) & (along[:, 0] <= parts.X.max())
    reach = (np.column_stack([along, edge])[among] for edge in tube.bounds or [curve])
    view, ax = _view(ax, np.vstack([points, *reach])), style.axes(ax)

    keys: list[tuple[Any, str]] = [(_dots(ax, points, len(points), style.MUTED, "o"), "rows")]
    keys.append((ax.plot(along, curve, color=colour, linewidth=2, gid="curve")[0], "prediction"))
    if tube.bounds is not None:
        shades: dict[str, Any] = {"fc": to_rgba(colour, _TINT), "ec": colour, **_MARGIN}
        band = ax.fill_between(along[:, 0], *tube.bounds, zorder=0.5, gid="tube", **shades)
        keys.append((band, tube.name))
    vectors, centres = (
        None if x is None else np.column_stack([x, _curve(parts, x)])
        for x in (parts.support_vectors(), parts.centres())
    )
    if tube.rows is None and vectors is not None:
        ticks = ax.scatter(
            vectors[:, 0],
            vectors[:, 1],
            s=120,
            marker="|",
            c=style.INK,
            lw=0.7,
            zorder=4,
            gid="ticks",
        )
        keys.append((ticks, f"support vectors ({len(vectors):,})"))
    keys += _mark(ax, None if tube.rows is None else points[tube.rows], centres, len(points))
    names = [*parts.names, parts.target_name or "target" if name is None else name]
    return _finish(ax, view, names, keys if legend else [])


def _curve(parts: Anatomy, rows: np.ndarray) -> np.ndarray:
    if (curve := parts.ask("predict", rows)).size != len(rows):
        raise ValueError("The model predicts several targets. Fit one to the target to be drawn.")
    return curve.ravel()


def _targets(y: Any, parts: Anatomy) -> Any:
    if y is not None and np.shape(y) not in ((len(parts.X),), (len(parts.X), 1)):
        raise ValueError(
            f"y needs one value for each of {len(parts.X):,} rows, not the shape {np.shape(y)}."
        )
    return None if y is None else np.ravel(np.asarray(y))


class _Labels:
    """The model's classes and any others among the rows, each with a name, colour and marker."""

    def __init__(self, parts: Anatomy, first: Any, y: Any, predicted: np.ndarray) -> None:
        own = getattr(parts.model, "classes_", None)
        spellings = parts.spellings
        if is_outlier_detector(parts.model):
            own, spellings = [1, -1], _SIDES
        groups = first, np.unique(predicted) if own is None else own, y
        found = (label for group in groups if group is not None for label in group)
        self._places = {label: at for at, label in enumerate(dict.fromkeys(found))}
        if (n := len(self._places)) > _MAX_CLASSES:
            raise ValueError(f"{n:,} classes are too many to draw. Does y hold the rows' classes?")
        self.names = style.literals(spellings.get(label, label) for label in self._places)
        self.colours, self.markers = style.colours(n), style.markers(n)

    def indices(self, labels: np.ndarray) -> np.ndarray:
        return np.fromiter(map(self._places.__getitem__, labels), np.intp, len(labels))


def _view(ax: Axes | None, points: np.ndarray) -> np.ndarray:
    """(left, right) and (bottom, top)."""
    low, high = points.min(axis=0), points.max(axis=0)
    pad = _PAD * np.where(high > low, high - low, np.maximum(np.abs(low), 1))
    view = np.column_stack([low - pad, high + pad])
    if ax is not None and not ax.get_autoscalex_on():
        view[0] = ax.get_xlim()
    if ax is not None and not ax.get_autoscaley_on():
        view[1] = ax.get_ylim()
    return view


def _sides(view: np.ndarray, n: int) -> list[np.ndarray]:
    return [np.linspace(low, high, n) for low, high in view]


def _grid(view: np.ndarray, n: int) -> np.ndarray:
    """n x n x (x, y), by rows of equal y."""
    return np.stack(np.meshgrid(*_sides(view, n)), axis=-1)


def _leads(
    parts: Anatomy, labels: _Labels, view: np.ndarray, coarse: np.ndarray
) -> dict[int, np.ndarray]:
    """For each class in view, a finer grid that is positive where it is predicted.

    Regions come from `predict`, since votes, thresholds and calibration all move a boundary away
    from the zero of a score. The model is asked again only where the class may change.
    """
    doubtful = ndimage.maximum_filter(coarse, 3) != ndimage.minimum_filter(coarse, 3)
    # A narrow kernel leaves islands around single rows that can fall between the nodes.
    cells = np.rint((parts.X - view[:, 0]) / np.diff(view).T * (_NODES - 1)).astype(np.intp)
    across, up = cells[((cells >= 0) & (cells < _NODES)).all(axis=1)][:1000].T
    doubtful[up, across] = doubtful[0, 0] = True
    n = (_NODES - 1) * _FINER + 1
    nearest = np.ix_(*[(np.arange(n) + _FINER // 2) // _FINER] * 2)
    regions, (up, across) = coarse[nearest], np.nonzero(doubtful[nearest])
    places = view[:, 0] + np.column_stack([across, up]) * np.diff(view).T / (n - 1)
    regions[up, across] = labels.indices(parts.ask("predict", places))
    present = np.flatnonzero(np.bincount(regions.ravel())).tolist()

    if len(present) == 2 and hasattr(parts.model, "decision_function"):
        # A score whose sign agrees with `predict` places the boundary between the nodes.
        scores, lead = (
            parts.ask("decision_function", places),
            np.where(regions == present[0], 1.0, -1),
        )
        if scores.ndim == 1 and np.ptp(np.sign(scores * lead[up, across])) == 0 and scores.all():
            lead[up, across] *= np.abs(scores)
            return {present[0]: lead, present[1]: -lead}
    # Blurring rounds off the grid's steps, and moves a straight edge nowhere.
    shares = np.array([ndimage.gaussian_filter(np.float32(regions == at), 1.2) for at in present])
    rivals = (np.delete(shares, at, axis=0).max(axis=0, initial=0) for at in range(len(shares)))
    return {at: own - rival for at, own, rival in zip(present, shares, rivals, strict=True)}


def _shade(ax: Axes, view: np.ndarray, leads: dict[int, np.ndarray], colours: list[str]) -> None:
    for count, (at, lead) in enumerate(leads.items(), 1):
        sides = _sides(view, len(lead))
        looks: dict[str, Any] = {"colors": [to_rgba(colours[at], _TINT)], "antialiased": True}
        ax.contourf(*sides, lead, [0, np.inf], zorder=0.5, **looks).set_gid("region")
        if count < len(leads) and lead.min() < 0 < lead.max():
            ax.contour(*sides, lead, [0], colors=style.INK, linewidths=1.3, zorder=6).set_gid(
                "boundary"
            )


def _level(
    ax: Axes, nodes: np.ndarray, values: np.ndarray, level: float, gid: str = "level", **looks: Any
) -> None:
    if values.min() < level < values.max():
        surface = values.reshape(nodes.shape[:2])
        ax.contour(nodes[0, :, 0], nodes[:, 0, 1], surface, [level], **looks).set_gid(gid)


def _area(n_rows: int) -> float:
    return float(np.clip(500 / np.sqrt(n_rows), 2, 36))


def _dots(ax: Axes, points: np.ndarray, n_rows: int, colour: str, marker: str) -> Any:
    edge = {"edgecolors": "white", "linewidths": 0.5 * (n_rows < 3000), "zorder": 3}
    looks: dict[str, Any] = {"marker": marker, "rasterized": n_rows > 5000, **edge}
    return ax.scatter(
        points[:, 0], points[:, 1], s=_area(n_rows), color=colour, gid="rows", **looks
    )


def _scatter(ax: Axes, X: np.ndarray, y: Any, labels: _Labels) -> list[tuple[Any, str]]:
    if y is None:
        return [(_dots(ax, X, len(X), style.MUTED, "o"), "rows")]
    indices, looks = labels.indices(y), zip(labels.colours, labels.markers, strict=True)
    dots = [_dots(ax, X[indices == at], len(X), *look) for at, look in enumerate(looks)]
    return list(zip(dots, labels.names, strict=True))


def _mark(
    ax: Axes, vectors: np.ndarray | None, centres: np.ndarray | None, n_rows: int
) -> list[tuple[Any, str]]:
    keys = []
    if vectors is not None:
        area, width = 3.4 * _area(n_rows), 0.7 if n_rows < 3000 else 0.25
        rings = ax.scatter(vectors[:, 0], vectors[:, 1], area, fc="none", ec=style.INK, lw=width)
        # Thousands of solid rings would merge, and hide the boundary.
        rings.set(gid="support vectors", zorder=4, alpha=min(1, max(0.15, 1500 / len(vectors))))
        keys.append((rings, f"support vectors ({len(vectors):,})"))
    if centres is not None:
        area = float(np.clip(400 / np.sqrt(len(centres)), 25, 110))
        crosses = ax.scatter(centres[:, 0], centres[:, 1], area, style.INK, marker="X", ec="white")
        crosses.set(gid="centres", zorder=5, linewidth=0.6)
        keys.append((crosses, f"centres ({len(centres):,})"))
    return keys


def _finish(ax: Axes, view: np.ndarray, names: list[str], keys: list[tuple[Any, str]]) -> Axes:
    ax.set_xlim(*view[0], auto=None)
    ax.set_ylim(*view[1], auto=None)
    ax.set(xlabel=style.literal(names[0]), ylabel=style.literal(names[1]))
    if keys:
        style.legend_below(ax, [key for key, _ in keys], [name for _, name in keys], drop=36)
    return ax
